"""One stream's classifier: one-against-rest SVMs on its kernel, and from their scores a log-likelihood ratio (LLR)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from avedge import primitives, timing
from avedge.arrays import Doubles, Floats, Indices
from avedge.features.observation import Observation
from avedge.model.kernel import Kernel
from avedge.stream.recipe import Blend

IGNORED = -1  # the class of references that are no command
_BELOW_ANY = -1e30


@dataclass(frozen=True)
class Scores:
    """What one stream makes of one segment."""

    llrs: Doubles  # for each of the stream's classes; above 0 accepts it. The slopes are set by hand, not fitted
    error: float  # the stream's error rate on held-out takes
    quality: float
    distances: Any = None  # [terms, references], for SVMs that span the streams
    svm_scores: Any = None
    codewords: Mapping[str, Indices] = field(default_factory=dict)


@dataclass(frozen=True)
class Measures:
    """For each observation, and all but the last for each class too."""

    score: Doubles  # of its SVM: 1 on the class's side of the margin, 0 on the other
    closeness: Doubles  # the mean kernel value of its nearest references
    ignored: Doubles  # the closeness of the references that are no command

    @cached_property
    def lead(self) -> Doubles:
        """Each score less the best of the others, or less 0 if that is more."""
        ranked = np.sort(np.concatenate([self.score, 0 * self.score[:, :1]], axis=1))
        second, first = ranked[:, -2:-1], ranked[:, -1:]
        return self.score - np.where(self.score == first, second, first)

    def blended(self, blend: Blend) -> Doubles:
        return blend.score * self.score + blend.lead * self.lead + blend.closeness * self.closeness

    def total(self, blend: Blend, verified: Doubles, qualities: Doubles) -> Doubles:
        """[observations, classes]. `verified` has a row of `DtwTerm.verify` for each observation."""
        return self.blended(blend) + (blend.consensus * verified[:, 0] + blend.noise * (1 - qualities))[:, None]


@dataclass(frozen=True)
class Neighbours:
    """Which of a class's references are its nearest."""

    share: float = 1 / 3
    most: int = 9

    def count(self, references: int) -> int:
        return min(references, self.most, max(2, round(self.share * references)))


@dataclass(frozen=True)
class Svms:
    classes: Indices  # of each reference
    coefficients: Floats  # [references, classes]
    intercepts: Floats
    neighbours: Neighbours = Neighbours()

    @cached_property
    def members(self) -> Indices:
        """The references of IGNORED and then of each class, with -1 in front to fill the rows up."""
        each = [np.flatnonzero(self.classes == index) for index in range(IGNORED, len(self.intercepts))]
        return np.array([np.pad(rows, (max(map(len, each)) - len(rows), 0), constant_values=-1) for rows in each])

    @cached_property
    def _shares(self) -> Doubles:
        """What each of a class's references counts for in its closeness, once they are sorted."""
        counts = np.array([[self.neighbours.count(size)] for size in (self.members >= 0).sum(axis=1)])
        return (np.arange(min(self.members.shape[1], self.neighbours.most), 0, -1) <= counts) / np.maximum(counts, 1)

    def measure(self, kernel: NDArray[Any]) -> Measures:
        """`kernel` is [observations, references]."""
        ranked = np.sort(np.where(self.members < 0, _BELOW_ANY, kernel[:, self.members]))
        closeness = np.vecdot(ranked[..., -self.neighbours.most :], self._shares)
        score = kernel.astype(float) @ self.coefficients + self.intercepts  # a large C magnifies rounding
        return Measures(score, closeness[:, 1:], (closeness[:, 0] + np.maximum(ranked[:, 0, -1], 0)) / 2)

    def nearest(self, kernel: NDArray[Any], index: int) -> Indices:
        """A class's nearest references by one row of kernel values, the nearest first; then -1 if it has few."""
        rows = primitives.take(self.members[1:], index)
        return rows[np.argsort(np.where(rows < 0, np.inf, -kernel[rows]))[: self.neighbours.most]]


@dataclass(frozen=True)
class Calibration:
    """Turns measures into LLRs."""

    blend: Blend
    threshold: float
    least_closeness: float | None  # None for no gates
    least_part: float | None  # the similarity that each part of a segment must reach
    llr_per_closeness: float = 200.0  # the slopes of those two gates
    llr_per_part: float = 50.0

    def llrs(self, measures: Measures, verified: Doubles, qualities: Doubles) -> Doubles:
        """[observations, classes]. A gate lowers all classes alike, so that it never changes which is the best."""
        llrs = measures.total(self.blend, verified, qualities) - self.threshold
        if self.least_closeness is None:
            return llrs
        closeness = np.take_along_axis(measures.closeness, llrs.argmax(axis=1)[:, None], 1)[:, 0]
        ceiling = self.llr_per_closeness * (closeness - np.maximum(self.least_closeness, measures.ignored))
        if self.least_part is not None:
            ceiling = np.minimum(ceiling, self.llr_per_part * (verified[:, 1] - self.least_part))
        top = llrs.max(axis=1, keepdims=True)
        return np.minimum(top, ceiling[:, None]) + self.blend.contrast * (llrs - top)


@dataclass(frozen=True)
class Classifier:
    kernel: Kernel
    svms: Svms
    calibration: Calibration
    error: float  # on held-out takes
    lengths_s: tuple[float, ...]  # of each class's usual take
    longest_s: float  # anything longer is no command
    prefixes: tuple[int, ...]  # classes that also begin a longer one

    def score(self, observation: Observation, codewords: Mapping[str, Indices] | None = None) -> Scores:
        """`codewords` take the place of the descriptors' own."""
        blend, dtw = self.calibration.blend, self.kernel.dtw
        with timing.stage(timing.KERNEL):
            whitened = self.kernel.whitening(observation) if self.kernel.whitening else observation
            with timing.stage(timing.QUANTISATION):
                codewords = codewords or self.kernel.quantise(whitened)
            distances = self.kernel.distances(whitened, codewords)
            kernel = self.kernel.values(distances)
        with timing.stage(timing.SCORES):
            measures, verified = self.svms.measure(kernel[None]), np.zeros(2)
            if blend.consensus and dtw:
                verified = dtw.verify(
                    whitened.embeddings, self.svms.nearest(kernel, measures.blended(blend)[0].argmax())
                )
            llrs = self.calibration.llrs(measures, verified[None], observation.quality * np.ones(1))[0]
        return Scores(llrs, self.error, observation.quality, distances, measures.score[0], codewords)
