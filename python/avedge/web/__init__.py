"""The page for watching, teaching and correcting."""
