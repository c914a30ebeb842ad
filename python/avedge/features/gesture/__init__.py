"""Gestures: `MotionTracker` turns frames into steps, and `observe` describes the movement in a run of steps."""

from avedge.features.gesture.describe import AS_IS, TRAINING_VARIANTS, Variant, observe
from avedge.features.gesture.tracker import Motion, MotionTracker

__all__ = ["AS_IS", "TRAINING_VARIANTS", "Motion", "MotionTracker", "Variant", "observe"]
