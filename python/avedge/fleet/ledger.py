"""`.pulled`: which takes came from a board, and under which label. It shows on which side a take was moved since."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_NAME = ".pulled"


class Label(NamedTuple):
    command: str
    person: str | None


class Ledger:
    """One line for each entry: a checksum, then the robot and the label as JSON. The first release wrote no label."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / _NAME
        self.checksums: set[str] = set()
        self._labels: dict[tuple[str, str], Label] = {}
        with suppress(FileNotFoundError):
            for line in self._path.read_text("utf-8", "replace").splitlines():
                checksum, _, rest = line.partition(" ")
                self.checksums.add(checksum)
                with suppress(ValueError, TypeError):
                    robot, command, person = json.loads(rest)
                    self._labels[checksum, robot] = Label(command, person)

    def label(self, checksum: str, robot: str) -> Label | None:
        """What the take had on that robot at the last pull."""
        return self._labels.get((checksum, robot))

    def note(self, checksum: str, robot: str, label: Label) -> None:
        if self.label(checksum, robot) != label:
            self._labels[checksum, robot] = label
            with self._path.open("a") as file:
                print(checksum, json.dumps([robot, *label]), file=file)
