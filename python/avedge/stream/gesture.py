"""The gesture stream: movements between rests, described by dense motion or by the first paper's interest points."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from types import ModuleType
from typing import Self

import numpy as np

from avedge.errors import SettingError
from avedge.features.gesture import AS_IS, TRAINING_VARIANTS, Motion, MotionTracker
from avedge.features.gesture.window import trimmed
from avedge.features.observation import Bag, Observation
from avedge.media.clips import Clip
from avedge.media.decode import Picture, clip_pictures
from avedge.media.medium import PICTURE
from avedge.schema import Record
from avedge.stream.base import Example, Lesson, Segment, Segmenter, Stream, Update
from avedge.stream.movements import PAUSES, Movement, MovementFinder, Pauses
from avedge.stream.recipe import DTW, Recipe, Shares

_SLOWEST_PACE = 2
_LONGEST_HOLD_S = 1.9  # gestures two seconds apart stay two
DENSE, STIP = "dense", "stip"
# By the names that `--gesture` takes: modules with TITLE, VERSION, CODEWORDS, TERM_WEIGHTS and observe.
_DESCRIPTORS = {DENSE: "avedge.features.gesture.describe", STIP: "avedge.features.stip.describe"}


class GestureSegmenter(Segmenter):
    """Each segment's source is a sequence of `Motion`."""

    medium = PICTURE

    def __init__(self, pauses: Pauses) -> None:
        self.finder, self.foresees = MovementFinder(pauses), False
        self._tracker = MotionTracker()
        self._time_s: float | None = None

    def push(self, piece: Picture) -> list[Update]:
        movements = [movement for motion in self._tracker.push(*piece) for movement in self.finder.push(motion)]
        foreseen, self._time_s = self.finder.foreseen() if self.foresees else None, piece.time_s
        segments = [self._segment(movement) for movement in movements]
        return [
            Update(piece.time_s, self.finder.active_since_s, segments, self._segment(foreseen) if foreseen else None)
        ]

    def flush(self) -> list[Update]:
        segments = [self._segment(movement) for movement in self.finder.flush()]
        return [] if self._time_s is None else [Update(self._time_s, None, segments)]

    def _segment(self, movement: Movement) -> Segment:
        steps = trimmed(movement.motions) if self.foresees else ()
        key = (steps[0].time_s, steps[-1].time_s) if steps else None
        return Segment(movement.motions, movement.start_s, movement.end_s, movement.final, key=key)


@dataclass(frozen=True)
class GestureStream(Stream):
    descriptors: str = DENSE
    pauses: Pauses = field(default_factory=Pauses)

    tag, medium, noun = "gesture", PICTURE, "gesture"
    empty_reason = "its video is still, too short or too dark"
    poor_reason = "is dark, grainy or shaken"

    def __post_init__(self) -> None:
        if self.descriptors not in _DESCRIPTORS:
            raise SettingError(f"the gesture descriptors are {self.descriptors!r}: give {' or '.join(_DESCRIPTORS)}")

    @property
    def _describer(self) -> ModuleType:
        return import_module(_DESCRIPTORS[self.descriptors])

    @property
    def option(self) -> str:
        return self.descriptors

    @property
    def title(self) -> str:
        return str(self._describer.TITLE)

    @property
    def versions(self) -> dict[str, int]:
        return {self.descriptors: self._describer.VERSION}

    @property
    def recipe(self) -> Recipe:
        weights, dtw_weight = self._describer.TERM_WEIGHTS
        return Recipe(
            codewords=self._describer.CODEWORDS,
            term_weights={**weights, DTW: dtw_weight},
            svm_c=30,
            calibration=Shares(
                slope=7,
                contrast=0.6,
                threshold_share=0.3,
                least_threshold=4.65,
                closeness_share=0.3,
                few_commands_share=0.3,  # few rivals leave the SVMs little to learn from
            ),
        )

    def segmenter(self, previous: Segmenter | None = None) -> Segmenter:
        if isinstance(previous, GestureSegmenter) and previous.finder.pauses == self.pauses:
            segmenter = previous
        else:
            segmenter = GestureSegmenter(self.pauses)
        segmenter.foresees = self.descriptors == DENSE  # interest points also read the pause that is still to come
        return segmenter

    def embed(self, segment: Segment) -> Observation | None:
        observation: Observation | None = self._describer.observe(segment.source)
        return observation

    def whole(self, clip: Clip) -> Segment | None:
        motions = clip_motions(clip)
        return Segment(motions, motions[0].time_s, motions[-1].time_s) if motions else None

    def lesson(self, clip: Clip, *, ignored: bool, augment: bool) -> Lesson | None:
        if not (motions := clip_motions(clip)):
            return None
        variants = TRAINING_VARIANTS if augment else (AS_IS,)
        seen = [(self._describer.observe(motions, variant), variant) for variant in variants]
        examples = [Example(_halved(each), variant == AS_IS, variant.mirrored) for each, variant in seen if each]
        if len(examples) < len(variants):
            return Lesson([])
        moving_s = [step.time_s for step in trimmed(motions) if step.moving]
        return Lesson(examples, pause_s=float(np.diff(moving_s).max(initial=0)))

    def taught(self, classes: Sequence[Sequence[Lesson]]) -> Self:
        pause_s = max(lesson.pause_s for lessons in classes for lesson in lessons)
        hold_s = min(max(self.pauses.hold_s, _SLOWEST_PACE * pause_s), _LONGEST_HOLD_S)
        return replace(self, pauses=replace(self.pauses, hold_s=hold_s))


GestureStream.schema = Record(GestureStream, descriptors=str, pauses=PAUSES)


def clip_motions(clip: Clip) -> Sequence[Motion]:
    tracker = MotionTracker()
    return [motion for picture in clip_pictures(clip) for motion in tracker.push(*picture)]


def _halved(observation: Observation) -> Observation:
    """In 16 bits, as a take has thousands of descriptors."""
    bags = observation.bags.items()
    return replace(observation, bags={n: Bag(b.descriptors.astype(np.half), b.votes.astype(np.half)) for n, b in bags})
