"""What a new kind of device has to provide."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager

from avedge.media.medium import Piece
from avedge.text import printable


class Source(ABC):
    label: str  # for logs, so free of passwords
    reopens = True  # otherwise its end is the end of the input
    overflows = 0
    opened = ""  # the name of the device that the label last led to, where it is known

    @property
    def full_label(self) -> str:
        """With the device that was opened: "default" or "auto" may not be the one that the user thinks."""
        return f"{self.label} ({printable(self.opened)})" if self.opened else self.label

    @abstractmethod
    def open(self) -> AbstractContextManager[Iterator[Piece]]:
        """Pieces stamped by time.monotonic(). Only reading them may block for long. Either may raise DeviceError."""
