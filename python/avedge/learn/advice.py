"""What training tells the user: doubtful takes, commands that are too alike, and what to record next."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from avedge.arrays import Indices
from avedge.learn.takes import Take
from avedge.media.clips import OTHER
from avedge.model.scorer import IGNORED, Rows

_POOR_CONDITION = 0.25
_POOR_ACCURACY = 0.6
_FEW_GESTURES = 7
_MOST_LISTED = 8
_THING = {"voice": "phrase", "gesture": "gesture"}
_POOR = {"voice": "is noisy or hard to make out", "gesture": "is dark, grainy or shaken"}


def on_takes(takes: list[Take]) -> list[str]:
    notes, firsts = [], dict[tuple[bytes, ...], Take]()
    for take in takes:
        first = firsts.setdefault(tuple(own.track.tobytes() for own, *_ in take.observations.values()), take)
        if first is not take and take.observations:
            notes.append(f"{take.clip.name}: is a copy of {first.clip.name}, which makes it too strict; record another")
        faults = [*take.gaps.values(), *["is clipped (lower the input volume)"] * take.clipped]
        faults += [_POOR[stream] for stream, (own, *_) in take.observations.items() if own.condition < _POOR_CONDITION]
        if faults and take.command != OTHER:
            notes.append(f"{take.clip.name}: {', and '.join(faults)}; record it again")
    return _shortened(notes)


def on_strays(takes: list[Take]) -> list[str]:
    remedy = "so that phrase was not learned; check its label, or record it twice if it is meant"
    return _shortened(
        [f"{take.clip.name}: its phrase is unlike every other take of {take.command!r}, {remedy}" for take in takes]
    )


def on_labels(stream: str, takes: list[Take], truths: Indices, evidence: Rows, names: list[str]) -> list[str]:
    """`evidence` is each take's, by heads that had not seen it."""
    right = np.mean((evidence.argmax(axis=1) == truths)[truths != IGNORED])
    if right < _POOR_ACCURACY:
        return [
            f"By {stream}, only {right:.0%} of the takes are like others of their command, so expect little from it;"
            " check the labels (folders are <command>/<person>), or make the commands more distinct"
        ]
    notes = []
    for take, truth, row in zip(takes, truths, evidence, strict=True):
        if row.argmax() != truth and row.max() > 0 and (truth == IGNORED or row.max() > row[truth] + 3):
            notes.append(f"{take.clip.name}: its {_THING[stream]} is like {names[row.argmax()]!r}; check its label")
        elif truth != IGNORED and row[truth] < min(-6, np.median(evidence.max(axis=1)) - 10):
            notes.append(
                f"{take.clip.name}: its {_THING[stream]} is unlike the other takes of {take.command!r}; check it"
            )
    return _shortened(notes)


def on_likeness(stream: str, names: tuple[str, ...], same: NDArray[np.bool_], classes: dict[str, Indices]) -> list[str]:
    notes = []
    for first, second in np.argwhere(np.triu(same, 1)):
        pair = f"{names[first]!r} and {names[second]!r}"
        if classes[stream][first] == classes[stream][second] and any(c[first] != c[second] for c in classes.values()):
            notes.append(f"{pair} share their {_THING[stream]}, so the other stream will part them")
        else:
            notes.append(f"{pair} are too alike in {stream}; give one of them another {_THING[stream]}")
    return _shortened(notes)


def next_steps(takes: list[Take], people: int) -> list[str]:
    counts = Counter(take.command for take in takes)
    notes = []
    if few := [repr(name) for name, count in counts.items() if count < 3 and name != OTHER]:
        notes.append(f"Record next: a third take of {', '.join(few)}")
    if people < 3:
        notes.append("Record next, if others will use it: takes by three or more people, as <command>/<person>/<file>")
    if OTHER not in counts:
        notes.append(f"Record next: similar words and everyday movements that it should ignore, under {OTHER}")
        if 0 < len({take.command for take in takes if "gesture" in take.observations}) < _FEW_GESTURES:
            notes.append(f"With so few gestures and no {OTHER}, similar movements will be taken for commands")
    return notes


def _shortened(notes: list[str]) -> list[str]:
    rest = len(notes) - _MOST_LISTED
    return notes if rest <= 1 else [*notes[:_MOST_LISTED], f"... and {rest} more like that"]
