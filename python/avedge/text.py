"""Text from elsewhere, on its way to a terminal."""


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)
