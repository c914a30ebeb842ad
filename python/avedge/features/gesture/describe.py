"""One movement, described for the classifier."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from avedge.features.gesture.channels import channels
from avedge.features.gesture.descriptors import bags, embeddings
from avedge.features.gesture.tracker import Motion, MotionTracker
from avedge.features.gesture.window import trimmed
from avedge.features.observation import Observation

TITLE = "dense motion"
VERSION = 4  # changes whenever the same video would be described differently
CODEWORDS = {"motion": 384, "path": 128, "shape": 384, "pose": 384}
TERM_WEIGHTS = {"motion": 3, "path": 1, "shape": 1, "pose": 1.5}, 0.5  # of each bag in the kernel, and of DTW


@dataclass(frozen=True)
class Variant:
    """How a take is altered to stand for takes that were not recorded."""

    mirrored: bool = False
    slow: bool = False  # as a camera at 10 frames a second sees it


AS_IS = Variant()
TRAINING_VARIANTS = (AS_IS, Variant(mirrored=True), Variant(slow=True))
_SLOW_STEP_S = 0.1


def observe(motions: Sequence[Motion], variant: Variant = AS_IS) -> Observation | None:
    """The movement in these steps, less its still ends; None where nothing moves or nothing can be made out."""
    steps = (variant.slow and trimmed(_slowed(motions))) or trimmed(motions)
    if not steps or not (quality := quality_of(steps[1:])):
        return None
    maps = channels(steps, variant.mirrored)
    return Observation(bags(maps), embeddings(maps), steps[0].time_s, steps[-1].time_s, quality)


def _slowed(motions: Sequence[Motion]) -> list[Motion]:
    tracker, times_s = MotionTracker(), np.array([motion.time_s for motion in motions])
    ticks_s = np.arange(times_s[0], times_s[-1], _SLOW_STEP_S)
    nearest = np.abs(times_s - ticks_s[:, None]).argmin(axis=1)
    return [
        step for at, time_s in zip(nearest, ticks_s, strict=True) for step in tracker.push(motions[at].picture, time_s)
    ]


def quality_of(steps: Sequence[Motion]) -> float:
    brightness, noise, shake = np.median([(step.brightness, step.noise, step.shake) for step in steps], axis=0)
    lit = np.interp(brightness, [0.01, 0.08], [0, 1])
    clean = np.interp(noise, [0.005, 0.03], [1, 0])
    steady = np.interp(shake, [0.05, 1.0], [1, 0])
    return float(lit * clean * steady)
