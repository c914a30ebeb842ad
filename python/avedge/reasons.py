"""Why something gave no event, in the words that near misses and `classify` use."""

TOO_FAR = "not close enough to a command"
TOO_NOISY = "too much noise"
IN_SENTENCE = "part of a longer sentence"
MUTED = "muted"
ASLEEP = "no wake phrase before it"
OVERTAKEN = "a priority command came after it"
