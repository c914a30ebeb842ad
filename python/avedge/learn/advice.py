"""What training tells the user: doubtful takes, commands that are too alike, and what to record next."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from avedge.arrays import Doubles, Indices
from avedge.learn.takes import Take
from avedge.media.clips import FILLER, NO_COMMANDS, OTHER
from avedge.media.medium import PICTURE
from avedge.model.classifier import IGNORED
from avedge.model.decision import Commands
from avedge.rules import PRIORITY, WAKE
from avedge.stream import STREAMS
from avedge.stream.base import Stream

_POOR_QUALITY = 0.25
_POOR_ACCURACY = 0.6
_FEW_GESTURES = 7
_MOST_LISTED = 8
_COMMON_RAISE = 1.0  # in LLR
_SHORT_S = 0.25


def on_takes(takes: list[Take]) -> list[str]:
    notes, firsts = [], dict[tuple[bytes, ...], Take]()
    for take in takes:
        first = firsts.setdefault(tuple(own.embeddings.tobytes() for own in take.observations.values()), take)
        if first is not take and take.examples:
            notes.append(f"{take.clip.name}: is a copy of {first.clip.name}, which makes it too strict; record another")
        faults = [*take.gaps.values(), *(fault for own in take.lessons.values() for fault in own.faults)]
        faults += [
            STREAMS[stream].poor_reason for stream, own in take.observations.items() if own.quality < _POOR_QUALITY
        ]
        if faults and take.command != OTHER:
            notes.append(f"{take.clip.name}: {', and '.join(faults)}; record it again")
    return _shortened(notes)


def on_outliers(stream: str, takes: list[Take]) -> list[str]:
    noun = STREAMS[stream].noun
    remedy = f"so that {noun} was not learned; check its label, or record it twice if it is meant"
    return _shortened(
        [f"{take.clip.name}: its {noun} is unlike every other take of {take.command!r}, {remedy}" for take in takes]
    )


def on_labels(stream: str, takes: list[Take], truths: Indices, llrs: Doubles, names: list[str]) -> list[str]:
    """`llrs` are each take's, by SVMs that had not seen it."""
    right = np.mean((llrs.argmax(axis=1) == truths)[truths != IGNORED])
    if right < _POOR_ACCURACY:
        return [
            f"By {stream}, only {right:.0%} of the takes are like others of their command, so expect little from it;"
            " check the labels (folders are <command>/<person>), or make the commands more distinct"
        ]
    notes, noun = [], STREAMS[stream].noun
    for take, truth, row in zip(takes, truths, llrs, strict=True):
        if take.clip.typed or (truth != IGNORED and names[truth] == FILLER):
            continue
        if row.argmax() != truth and row.max() > 0 and (truth == IGNORED or row.max() > row[truth] + 3):
            notes.append(f"{take.clip.name}: its {noun} is like {names[row.argmax()]!r}; check its label")
        elif truth != IGNORED and row[truth] < min(-6, np.median(llrs.max(axis=1)) - 10):
            notes.append(f"{take.clip.name}: its {noun} is unlike the other takes of {take.command!r}; check it")
    return _shortened(notes)


def on_safety(names: list[str], lengths_s: tuple[float, ...], raises: Doubles) -> list[str]:
    """`raises` are what each command's threshold would need to keep ordinary talk out."""
    notes = []
    for name, length_s, needed in zip(names, lengths_s, raises, strict=True):
        if name == FILLER:
            continue
        if needed > _COMMON_RAISE:
            notes.append(f"{name!r} is too common to be safe: ordinary talk sounds like it; choose a longer phrase")
        elif length_s < _SHORT_S:
            notes.append(f"{name!r} is too short to be safe ({length_s:.2f} s); choose two syllables or more")
    return _shortened(notes)


def on_likeness(stream: str, names: tuple[str, ...], same: NDArray[np.bool_], classes: dict[str, Indices]) -> list[str]:
    notes, noun = [], STREAMS[stream].noun
    for first, second in np.argwhere(np.triu(same, 1)):
        if names[first] == names[second]:  # two fillers
            continue
        pair = f"{names[first]!r} and {names[second]!r}"
        if classes[stream][first] == classes[stream][second] and any(c[first] != c[second] for c in classes.values()):
            notes.append(f"{pair} share their {noun}, so the other stream will part them")
        else:
            notes.append(f"{pair} are too alike in {stream}; give one of them another {noun}")
    return _shortened(notes)


def on_waiting(commands: Commands, streams: Mapping[str, Stream]) -> list[str]:
    """Where a wake phrase or a priority command cannot fire at once."""
    notes = []
    for stream, classes in commands.classes.items():
        for name, index in zip(commands.names, classes, strict=True):
            if commands.rules.get(name) not in (PRIORITY, WAKE) or index < 0:
                continue
            hosts = {index, *streams[stream].holding(index)}
            if longer := [
                repr(o) for o, own in zip(commands.names, classes, strict=True) if own in hosts and o != name
            ]:
                notes.append(
                    f"{name!r} sounds like a part of {' and '.join(longer)}, so it waits to hear which is meant"
                )
            if classes.count(index) > 1 and not commands.carries[stream][commands.names.index(name)]:
                notes.append(f"{name!r} cannot be given by its {streams[stream].noun} alone, which it shares")
    return _shortened(notes)


def next_steps(takes: list[Take], people: int) -> list[str]:
    counts = Counter(take.command for take in takes)
    notes = []
    if not people:
        return ["Record next, to be heard more surely: three takes of each command, with avedge record"]
    if few := [repr(name) for name, count in counts.items() if count < 3 and name not in NO_COMMANDS]:
        notes.append(f"Record next: a third take of {', '.join(few)}")
    if people < 3:
        notes.append("Record next, if others will use it: takes by three or more people, as <command>/<person>/<file>")
    if OTHER not in counts:
        notes.append(f"Record next: similar words and everyday movements that it should ignore, under {OTHER}")
        filmed = {take.command for take in takes for stream in take.examples if STREAMS[stream].medium is PICTURE}
        if 0 < len(filmed) < _FEW_GESTURES:
            notes.append(f"With so few gestures and no {OTHER}, similar movements will be taken for commands")
    return notes


def _shortened(notes: list[str]) -> list[str]:
    rest = len(notes) - _MOST_LISTED
    return notes if rest <= 1 else [*notes[:_MOST_LISTED], f"... and {rest} more like that"]
