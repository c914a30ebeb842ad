"""What the study works on: each clip's command, person and local descriptors."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from avedge.arrays import Floats, Indices
from avedge.errors import ClipError, SettingError
from avedge.learn.studies.people import Split
from avedge.limits import MAX_COMMANDS
from avedge.media.medium import MEDIA

STREAMS = tuple(MEDIA)
LEAST_PEOPLE = 3  # one to test, and two to choose a kernel between them
_MOST_LISTED = 5


@dataclass(frozen=True)
class Corpus:
    names: tuple[str, ...]  # of the clips
    commands: tuple[str, ...]
    people: tuple[str, ...]
    command_of: Indices  # each clip
    person_of: Indices
    # A stream's descriptors end to end, which processes can share, and how many each clip has.
    streams: dict[str, tuple[Floats, Indices]]

    @classmethod
    def of(
        cls,
        bags: Mapping[str, Sequence[ArrayLike]],
        commands: Sequence[str],
        people: Sequence[str],
        names: Sequence[str] | None = None,
    ) -> Self:
        """`bags` has, for the voice, the gesture or both, each clip's array of [descriptors, dimensions]."""
        names = [str(index) for index in range(len(commands))] if names is None else names
        if not bags or bags.keys() - STREAMS or {*map(len, (*bags.values(), people, names))} != {len(commands)}:
            raise SettingError("give voice, gesture or both, with a bag of descriptors, a command and a person a clip")
        check_labels("the corpus", commands, people)
        streams = {stream: _joined(stream, bags[stream]) for stream in STREAMS if stream in bags}
        (known, command_of), (persons, person_of) = (np.unique(x, return_inverse=True) for x in (commands, people))
        return cls(tuple(names), tuple(map(str, known)), tuple(map(str, persons)), command_of, person_of, streams)

    def bags(self, stream: str) -> list[Floats]:
        descriptors, counts = self.streams[stream]
        return np.split(np.asarray(descriptors), np.cumsum(counts)[:-1])

    def taught(self, split: Split) -> NDArray[np.bool_]:
        return np.isin(self.person_of, split)

    def checksum(self) -> str:
        total = hashlib.sha256(repr((self.commands, self.people, list(self.streams))).encode())
        for array in (self.command_of, self.person_of, *(part for each in self.streams.values() for part in each)):
            total.update(array.tobytes())
        return total.hexdigest()

    def notes(self) -> list[str]:
        """What is uneven, and how it is treated."""
        takes = Counter(zip(self.person_of.tolist(), self.command_of.tolist(), strict=True))
        notes = []
        if missing := [
            f"{person} has no {command!r}"
            for p, person in enumerate(self.people)
            for c, command in enumerate(self.commands)
            if not takes[p, c]
        ]:
            notes.append(
                f"{listed(missing)}. Everyone is kept; where no training person gave a command, its test clips"
                " count as errors."
            )
        for stream, (_, counts) in self.streams.items():
            if empty := [self.names[index] for index in np.flatnonzero(counts == 0)]:
                notes.append(f"No {stream} was found in {listed(empty)}. Such a clip has an empty histogram.")
        if len(self.streams) == 1:
            notes.append(f"The clips have only {next(iter(self.streams))}, so the methods that fuse are left out.")
        return notes


def check_labels(source: str, commands: Sequence[object], people: Sequence[object]) -> None:
    if (count := len(set(people))) < LEAST_PEOPLE:
        raise ClipError(f"{source}: the study needs {LEAST_PEOPLE} people or more and it has {count}; record others")
    if not 2 <= (count := len(set(commands))) <= MAX_COMMANDS:
        raise ClipError(f"{source}: the study needs 2 to {MAX_COMMANDS} commands and it has {count}")


def _joined(stream: str, bags: Sequence[ArrayLike]) -> tuple[Floats, Indices]:
    arrays = [np.asarray(bag, np.float32) for bag in bags]
    if any(bag.ndim != 2 or bag.shape[1] != arrays[0].shape[1] or not np.isfinite(bag).all() for bag in arrays):
        raise SettingError(f"give each clip's {stream} as finite [descriptors, dimensions], with the same dimensions")
    return np.concatenate(arrays), np.array([len(bag) for bag in arrays])


def listed(items: Sequence[str]) -> str:
    rest = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")
