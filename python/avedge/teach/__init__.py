"""Recording takes into a folder of clips, for the terminal and the page alike."""
