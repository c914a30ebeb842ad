"""One movement, described by its interest points."""

from collections.abc import Sequence

import numpy as np

from avedge.arrays import Floats
from avedge.features.gesture.describe import AS_IS, Variant, quality_of
from avedge.features.gesture.tracker import STEP_S, Motion
from avedge.features.gesture.window import trimmed
from avedge.features.observation import Bag, Observation
from avedge.features.stip.points import InterestPoints, StipSettings, interest_points

VERSION = 1  # changes whenever the same video would be described differently
TITLE, BAG = "space-time interest points", "stip"
CODEWORDS = {BAG: 500}
TERM_WEIGHTS = {BAG: 4}, 1  # in the default method's kernel: of the bag, and of DTW
_MARGIN_S = 3.5 * STEP_S  # starting and stopping are corners in time, seen only with the stillness beside them
_EMBEDDING_STEPS = 10


def observe(
    motions: Sequence[Motion], variant: Variant = AS_IS, settings: StipSettings | None = None
) -> Observation | None:
    """None where nothing moves or nothing can be made out."""
    steps = trimmed(motions)
    if not steps or not (quality := quality_of(steps[1:])):
        return None
    start_s, end_s = steps[0].time_s, steps[-1].time_s
    pictures = [
        np.ascontiguousarray(each.picture[:, ::-1]) if variant.mirrored else each.picture
        for each in motions
        if start_s - _MARGIN_S < each.time_s < end_s + _MARGIN_S and each.picture.shape == steps[0].picture.shape
    ]
    points = interest_points(pictures, settings or StipSettings())
    if not len(points.descriptors):
        return None
    bag = Bag(points.descriptors, np.ones((len(points.descriptors), 1), np.float32))
    return Observation({BAG: bag}, _embeddings(points, len(pictures)), start_s, end_s, quality)


def _embeddings(points: InterestPoints, steps: int) -> Floats:
    """How the points near each of some even moments differ from all. The paper's methods have no use for it."""
    distances = np.arange(_EMBEDDING_STEPS)[:, None] + 0.5 - (points.places[:, 0] + 0.5) / steps * _EMBEDDING_STEPS
    embeddings = np.maximum(0, 1.5 - np.abs(distances)) @ (points.descriptors - points.descriptors.mean(axis=0))
    return np.asarray(embeddings / (np.linalg.norm(embeddings, axis=1, keepdims=True) + 1e-6), np.float32)
