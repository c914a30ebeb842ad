"""One stream's classifier: one-against-rest SVMs on its kernel, and from their scores a log-likelihood ratio (LLR)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from avedge import primitives, timing
from avedge.arrays import Doubles, Floats, Indices
from avedge.features.observation import Observation
from avedge.model.calibration import Calibration, Measures
from avedge.model.dtw import VERIFIED
from avedge.model.kernel import Kernel

IGNORED = -1  # the class of references that are no command
_BELOW_ANY = -1e30


@dataclass(frozen=True)
class Scores:
    """What one stream makes of one segment."""

    llrs: Doubles  # for each of the stream's classes; above 0 accepts it
    error: float  # the stream's error rate on held-out takes
    quality: float
    distances: Any = None  # [terms, references], for SVMs that span the streams
    svm_scores: Any = None
    codewords: Mapping[str, Indices] = field(default_factory=dict)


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


class Measured(NamedTuple):
    measures: Measures  # of one observation
    verified: Doubles
    distances: Any
    codewords: Mapping[str, Indices]


def measure(
    kernel: Kernel,
    svms: Svms,
    calibration: Calibration,
    observation: Observation,
    codewords: Mapping[str, Indices] | None = None,
) -> Measured:
    """`codewords` take the place of the descriptors' own."""
    with timing.stage(timing.KERNEL):
        whitened = kernel.whitening(observation) if kernel.whitening else observation
        with timing.stage(timing.QUANTISATION):
            codewords = codewords or kernel.quantise(whitened)
        distances = kernel.distances(whitened, codewords)
        values = kernel.values(distances)
    with timing.stage(timing.SCORES):
        measures, verified = svms.measure(values[None]), np.zeros(len(VERIFIED))
        if calibration.verifies and kernel.dtw:
            best = measures.weighted(calibration.ranking)[0].argmax()
            verified = kernel.dtw.verify(whitened.embeddings, svms.nearest(values, best))
    return Measured(measures, verified, distances, codewords)


@dataclass(frozen=True)
class Classifier:
    kernel: Kernel
    svms: Svms
    calibration: Calibration
    error: float  # on held-out takes
    lengths_s: tuple[float, ...]  # of each class's usual take
    longest_s: float  # anything longer is no command
    prefixes: tuple[int, ...]  # classes that also begin a longer one
    anywhere: Calibration | None = None  # for a span that was spotted, and need not lie between two pauses

    def measure(self, observation: Observation, codewords: Mapping[str, Indices] | None = None) -> Measured:
        return measure(self.kernel, self.svms, self.calibration, observation, codewords)

    def score(self, observation: Observation, codewords: Mapping[str, Indices] | None = None) -> Scores:
        measures, verified, distances, codewords = self.measure(observation, codewords)
        with timing.stage(timing.SCORES):
            llrs = self.calibration.llrs(measures, verified[None], observation.quality * np.ones(1))[0]
        return Scores(llrs, self.error, observation.quality, distances, measures.score[0], codewords)
