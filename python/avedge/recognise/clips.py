"""A clip is a short stream: its answer is what the daemon would have done on it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from avedge.errors import ClipError
from avedge.extras import require
from avedge.media.clips import Clip
from avedge.recognise.contract import Decision, Model
from avedge.recognise.events import Answer
from avedge.recognise.recognizer import Recognizer
from avedge.rules import WAKE, in_force
from avedge.stream.base import Update

Updates = Mapping[str, list[Update]]  # by stream; only of those that the clip has


def segmented(model: Model, clip: Clip) -> Updates:
    """Nothing is foreseen: that only shortens a delay, and a clip has none."""
    read = {stream: segmenter.read(clip) for stream, segmenter in model.decider().segmenters.items()}
    return {stream: [update._replace(foreseen=None) for update in own] for stream, own in read.items() if own}


def answers(model: Model, clip: Clip, updates: Updates, sensitivity: float, *, awake: bool = False) -> list[Answer]:
    """One for each different command that fires, less a wake phrase that came with one; or else one, which says why
    none does."""
    decisions = Recognizer(model, sensitivity=sensitivity).finish(updates, awake=awake)
    if fired := {name: each.answer for each in reversed(decisions) if (name := each.answer.command)}:
        rules = in_force(model.rulings)
        return [answer for name, answer in fired.items() if rules.get(name) != WAKE] or list(fired.values())
    fullest = max(_last_of_each(decisions), key=_fullness, default=None)
    return [model.explain(clip, updates, fullest and fullest.answer, sensitivity)]


def classify(model: Model, clip: str | Path | Clip, sensitivity: float) -> Answer:
    clip = clip if isinstance(clip, Clip) else Clip(str(clip), Path(clip), Path(clip))
    surest, *others = sorted(answers(model, clip, segmented(model, clip), sensitivity), key=lambda a: -a.confidence)
    if not others:
        return surest
    commands = ", ".join(repr(each.command) for each in (surest, *others))
    return replace(surest, command=None, confidence=0.0, reason=f"it holds several commands ({commands})")


def classify_all(model: Model, clips: Sequence[Clip], sensitivity: float) -> Iterator[tuple[Answer, ClipError | None]]:
    """An answer for each clip in order, on every core. One that cannot be read gets an empty one, with the error."""
    require("files")
    empty = classify(model, Clip("", None, None), sensitivity)

    def attempt(clip: Clip) -> tuple[Answer, ClipError | None]:
        try:
            return classify(model, clip, sensitivity), None
        except ClipError as error:
            return replace(empty, reason=str(error)), error

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from pool.map(attempt, clips)


def _last_of_each(decisions: list[Decision]) -> list[Decision]:
    """Without the decisions on a segment that a longer one then replaced."""
    return [
        each
        for index, each in enumerate(decisions)
        if not any(later.start_s <= each.start_s and each.end_s <= later.end_s for later in decisions[index + 1 :])
    ]


def _fullness(decision: Decision) -> tuple[int, float]:
    return sum(stream.best is not None for stream in decision.answer.streams.values()), decision.answer.confidence
