"""Feeds a recogniser at full speed, and works out when each decision would have fallen in real time."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from avedge import timing
from avedge.bench import scene
from avedge.bench.report import COMPUTING, DESCRIPTORS, HEARING, LEFT, TOTAL, WAITING, WATCHING
from avedge.media.decode import Picture, Sound
from avedge.model.commands import CommandModel
from avedge.recognise.contract import Model
from avedge.recognise.events import Event
from avedge.recognise.recognizer import Recognizer

_LONGEST_COMMAND_S = 2.5  # of the synthetic ones
_LATEST_S = 1.9  # after a command's end: later than any decision, and before the next command


class Push(NamedTuple):
    arrival_s: float
    done_s: float  # had each piece come in real time, and waited for those before it
    sensing: str
    spent_s: dict[str, float]  # by stage
    events: list[Event]


@dataclass
class Samples:
    """In seconds, by the names that the report gives them."""

    stages_s: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    delays_s: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    left_shares: list[float] = field(default_factory=list)  # of each command's length
    backlogs_s: list[float] = field(default_factory=list)  # the worst of each round


def heeding_any_length(model: Model) -> Model:
    """A model of short commands would pass the synthetic ones over unscored."""
    if not isinstance(model, CommandModel):
        return model
    classifiers = {s: replace(c, longest_s=max(c.longest_s, _LONGEST_COMMAND_S)) for s, c in model.classifiers.items()}
    return replace(model, classifiers=classifiers)


def play(model: Model, pieces: Iterable[Sound | Picture], stopwatch: timing.Stopwatch) -> tuple[list[Push], float]:
    """And the CPU seconds that the recogniser took."""
    recognizer, pushes, done_s, cpu_s = Recognizer(model), [], 0.0, 0.0
    with stopwatch.watching():
        for piece in pieces:
            sensing = HEARING if isinstance(piece, Sound) else WATCHING
            cpu_s -= time.thread_time()
            with stopwatch.stage(sensing):
                events = recognizer.push(piece)
            cpu_s += time.thread_time()
            spent_s, arrival_s = stopwatch.take(), piece.end_s
            done_s = max(done_s, arrival_s) + sum(spent_s.values())
            pushes.append(Push(arrival_s, done_s, sensing, spent_s, events))
    return pushes, cpu_s


def add_round(samples: Samples, pushes: list[Push], commands: list[scene.Given]) -> None:
    for push in pushes:
        samples.stages_s[push.sensing].append(push.spent_s[push.sensing])
    samples.backlogs_s.append(max(push.done_s - push.arrival_s for push in pushes))
    for start_s, end_s in commands:
        own = [push for push in pushes if start_s <= push.arrival_s <= end_s + _LATEST_S]
        # Another's model rejects these commands, which takes the same work as an event.
        deciding = [push for push in own if push.events] or [push for push in own if timing.FUSION in push.spent_s]
        if not deciding:
            continue
        last = deciding[-1]
        for name in {name for push in own for name in push.spent_s} - {HEARING, WATCHING}:
            samples.stages_s[name].append(sum(push.spent_s.get(name, 0) for push in own))
        # The last description of each stream, with its scoring, and the decision: even what ran during the wait.
        described = {name: p for p in own if p.arrival_s <= last.arrival_s for name in p.spent_s if name in DESCRIPTORS}
        closing = (push for push in own if any(push is each for each in (last, *described.values())))
        left_s = math.fsum(s for push in closing for name, s in push.spent_s.items() if name != push.sensing)
        samples.delays_s[WAITING].append(last.arrival_s - end_s)
        samples.delays_s[COMPUTING].append(last.done_s - last.arrival_s)
        samples.delays_s[TOTAL].append(last.done_s - end_s)
        samples.stages_s[LEFT].append(left_s)
        samples.left_shares.append(left_s / (end_s - start_s))
