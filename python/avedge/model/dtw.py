"""The kernel term that compares embeddings in time order, by dynamic time warping."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from avedge import primitives
from avedge.arrays import Doubles, Floats, Indices
from avedge.primitives import STEP_COSTS

VERIFIED = (
    "consensus",  # the mean similarity to the references' consensus, in which one person's habits cancel out
    "weakest",  # the lowest similarity of any part, in either direction: a word may be changed, added or left out
    "weakest_fit",  # the negative logarithm of that part's distance,
    "typical_fit",  # and of the median frame's, beside which it stands out
    "shortness",  # the logarithm of how much shorter it is than the references, if it is
)
_LEAST_DISTANCE = 0.05


@dataclass(frozen=True)
class DtwTerm:
    """Its distance is one minus the mean similarity along the best path. Each reference has a template."""

    stored_templates: NDArray[np.int8]  # end to end
    scale: float
    lengths: Indices
    step_costs: tuple[float, ...] = STEP_COSTS
    least_similarity: float = -0.2  # also that of a template too long to have any path
    part_steps: int = 6  # a short syllable
    backward_templates: int = 3  # the nearest, which must each be found whole in the segment

    @classmethod
    def of(cls, templates: list[Floats]) -> "DtwTerm":
        steps = np.concatenate(templates)
        scale = max(float(np.abs(steps).max()), 1e-9) / 127
        return cls(np.round(steps / scale).astype(np.int8), scale, np.array([len(t) for t in templates], np.int64))

    @cached_property
    def steps(self) -> Floats:
        return self.stored_templates * np.float32(self.scale)

    @cached_property
    def templates(self) -> list[Floats]:
        return np.split(self.steps, np.cumsum(self.lengths)[:-1])

    def similarities(self, embeddings: Floats) -> Floats:
        scores = primitives.dtw_scores(embeddings, self.steps, self.lengths, self.step_costs)
        return np.maximum(scores, self.least_similarity)

    def verify(self, embeddings: Floats, nearest_first: Indices) -> Doubles:
        """Closer looks at some references, in the order of VERIFIED; -1 stands for no reference.

        A frame counts against a part's match only as far as the encoder is sure of that frame, which its norm says.
        """
        lengths, real = primitives.take(self.lengths, nearest_first), nearest_first >= 0
        starts = primitives.take(np.cumsum(self.lengths) - self.lengths, nearest_first)
        rows = starts[:, None] + np.minimum(primitives.arange(lengths.max()), lengths[:, None] - 1)
        templates = primitives.take(self.steps, rows)
        gains = templates @ embeddings.T  # [templates, their steps, the segment's]
        durations = 0 * lengths + embeddings.shape[0]

        paths, found = primitives.dtw_paths(gains.transpose(0, 2, 1), durations, lengths, self.step_costs)
        aligned = primitives.take(self.steps, starts[:, None] + paths)
        consensus = (aligned * (found & real)[:, None, None]).sum(axis=0)
        forwards = np.vecdot(embeddings, consensus) / (np.sqrt(np.vecdot(consensus, consensus)) + 1e-9)

        few = slice(self.backward_templates)
        steps = durations[0].astype(float)
        usual = primitives.take(np.sort(np.where(real, lengths, lengths.max())), real.sum() // 4)  # half may be slow
        shortness = np.log(np.maximum(usual.astype(float) / steps, 1))
        gains, lengths, durations, real = gains[few], lengths[few], durations[few], real[few]
        norms = np.sqrt(np.vecdot(embeddings, embeddings))
        at_best = np.sqrt(np.vecdot(templates[few], templates[few]))[:, :, None] * norms
        paths, found = primitives.dtw_paths(gains, lengths, durations, self.step_costs)
        backwards = np.take_along_axis(gains + 1 - at_best, paths[..., None], 2)[..., 0] * found[:, None]
        best_backwards = np.where(real, self._weakest_parts(backwards, lengths), -np.inf).max()
        held = forwards + 1 - norms
        weakest = np.minimum(self._weakest_parts(held[None], durations[:1])[0], best_backwards)
        typical = primitives.take(np.sort(held), durations[0] // 2).astype(float)
        fits = [-np.log(_LEAST_DISTANCE + np.maximum(1 - each, 0)) for each in (weakest, typical)]
        return np.stack([forwards.astype(float).mean(), weakest, *fits, shortness])

    def _weakest_parts(self, similarities: Floats, lengths: Indices) -> Doubles:
        """For each row, the lowest mean over a part within its length."""
        sums = np.cumsum(similarities.astype(float), axis=1)
        steps, count = np.minimum(lengths, self.part_steps)[:, None], similarities.shape[1]
        ends = primitives.arange(count) + steps
        means = (np.take_along_axis(sums, np.minimum(ends, count) - 1, 1) - (sums - similarities)) / steps
        return np.where(ends <= lengths[:, None], means, np.inf).min(axis=1)
