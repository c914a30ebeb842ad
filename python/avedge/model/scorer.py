"""One stream's classifier: one-against-rest heads over a weighted sum of kernel terms, and its test of acceptance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from avedge import timing, weights
from avedge.arrays import Floats, Indices
from avedge.features.observation import Observation
from avedge.model.forms import Form
from avedge.model.opinion import Opinion
from avedge.model.terms import AlignmentTerm, HistogramTerm, Projection

IGNORED = -1  # the class of references that are no command
_NEAREST_SHARE = 1 / 3  # of a class's references, whose mean is its closeness
_MOST_NEAREST = 9
_BELOW_ANY = np.finfo(np.float32).min
_EVIDENCE_PER_CLOSENESS = 200.0
_EVIDENCE_PER_PART = 50.0

Rows = NDArray[np.float64]


@dataclass(frozen=True)
class Kernel:
    """The sum of `weights * exp(-distance / scales)` over the terms: the histograms, then the alignment.

    With a `form`, it is that kernel of the paper on the histograms laid end to end.
    """

    projection: Projection | None
    histograms: tuple[HistogramTerm, ...]
    alignment: AlignmentTerm | None
    weights: Floats
    scales: Floats
    form: Form | None = None

    def project(self, observation: Observation) -> Observation:
        return self.projection(observation) if self.projection else observation

    def distances(self, projected: Observation) -> Floats:
        """[terms, references]"""
        return np.array([term.distances(projected) for term in (*self.histograms, self.alignment) if term])

    def values(self, distances: Floats) -> Floats:
        """From [terms, ...] to [...]."""
        if self.form:
            return self.form(distances.sum(axis=0, dtype=float)).astype(np.float32)
        return np.asarray((np.exp(-distances.T / self.scales) @ self.weights).T)


@dataclass(frozen=True)
class Measures:
    """For each observation, and all but the last for each class too."""

    score: Rows  # of its head: 1 on the class's side of the margin, 0 on the other
    closeness: Rows  # the mean kernel value of its nearest references
    ignored: Rows  # the closeness of the references that are no command

    @cached_property
    def lead(self) -> Rows:
        return _ahead_of_the_rest(self.score)


@dataclass(frozen=True)
class Heads:
    classes: Indices  # of each reference
    coefficients: Floats  # [references, classes]
    intercepts: Floats

    @cached_property
    def members(self) -> dict[int, Indices]:
        return {index: np.flatnonzero(self.classes == index) for index in range(IGNORED, len(self.intercepts))}

    @cached_property
    def _ranks(self) -> tuple[Indices, Rows]:
        """Each class's references, filled up in front with -1; and what each counts for once they are sorted."""
        width = max(map(len, self.members.values()))
        rows, shares = np.full((len(self.members), width), -1), np.zeros((len(self.members), width))
        for index, members in enumerate(self.members.values()):
            rows[index, width - len(members) :] = members
            if count := nearest_count(len(members)):
                shares[index, -count:] = 1 / count
        return rows, shares[:, -_MOST_NEAREST:]

    def measure(self, kernel: Floats) -> Measures:
        """`kernel` is [observations, references]."""
        rows, shares = self._ranks
        ranked = np.where(rows < 0, _BELOW_ANY, kernel.take(rows, axis=1))
        ranked.sort()
        closeness = np.vecdot(ranked[..., -_MOST_NEAREST:], shares)
        score = (kernel @ self.coefficients + self.intercepts).astype(float)
        return Measures(score, closeness[:, 1:], (closeness[:, 0] + np.maximum(ranked[:, 0, -1], 0)) / 2)


@dataclass(frozen=True)
class Blend:
    """What each measure counts for in the evidence."""

    score: float
    lead: float
    closeness: float
    found: float  # by the recheck, which is made only if this is not 0
    noise: float  # added as the condition falls to 0: in noise, even the right command matches less well
    contrast: float  # scales how far the other classes lie below the best

    def per_class(self, measures: Measures) -> Rows:
        return self.score * measures.score + self.lead * measures.lead + self.closeness * measures.closeness

    def total(self, measures: Measures, rechecks: Rows, conditions: Rows) -> Rows:
        """[observations, classes]"""
        return np.asarray(
            self.per_class(measures) + (self.found * rechecks[:, 0] + self.noise * (1 - conditions))[:, None]
        )


@dataclass(frozen=True)
class Acceptance:
    """Turns measures into evidence, which is above 0 for a command and about in units of log odds."""

    blend: Blend
    bar: float
    least_closeness: float | None  # None for no gates
    least_part: float | None  # the similarity that each part of the track must reach

    def evidence(self, measures: Measures, rechecks: Rows, conditions: Rows) -> Rows:
        """[observations, classes]. A gate lowers all classes alike, so that it never changes which is the best."""
        evidence = self.blend.total(measures, rechecks, conditions) - self.bar
        if self.least_closeness is None:
            return evidence
        closeness = measures.closeness[np.arange(len(evidence)), evidence.argmax(axis=1)]
        ceiling = _EVIDENCE_PER_CLOSENESS * (closeness - np.maximum(self.least_closeness, measures.ignored))
        if self.least_part is not None:
            ceiling = np.minimum(ceiling, _EVIDENCE_PER_PART * (rechecks[:, 1] - self.least_part))
        top = evidence.max(axis=1, keepdims=True)
        return np.asarray(np.minimum(top, ceiling[:, None]) + self.blend.contrast * (evidence - top))


@dataclass(frozen=True)
class Scorer:
    kernel: Kernel
    heads: Heads
    acceptance: Acceptance
    error: float  # on held-out takes
    lengths_s: tuple[float, ...]  # of each class's usual take
    longest_s: float  # anything longer is no command
    beginnings: tuple[int, ...]  # classes that also begin a longer one

    def opinion(self, observation: Observation) -> Opinion:
        with timing.stage(timing.KERNEL):
            projected = self.kernel.project(observation)
            distances = self.kernel.distances(projected)
            kernel = self.kernel.values(distances)
        with timing.stage(timing.SCORES):
            measures = self.heads.measure(kernel[None])
            rechecks = np.zeros((1, 2))
            if self.acceptance.blend.found and self.kernel.alignment:
                rows = self.heads.members[int(self.acceptance.blend.per_class(measures).argmax())]
                rechecks[0] = recheck(self.kernel.alignment, projected.track, rows, kernel[rows])
            evidence = self.acceptance.evidence(measures, rechecks, np.array([observation.condition]))[0]
        error = weights.error_in_condition(self.error, observation.condition)
        return Opinion(evidence, error, observation.condition, distances)


def recheck(alignment: AlignmentTerm, track: Floats, rows: Indices, kernel: Floats) -> tuple[float, float]:
    """A closer look at the nearest of these references, whose kernel values are given."""
    return alignment.recheck(track, rows[np.argsort(-kernel)[:_MOST_NEAREST]])


def nearest_count(references: int) -> int:
    """How many of a class's references make its closeness."""
    return min(references, _MOST_NEAREST, max(2, round(_NEAREST_SHARE * references)))


def nearest_mean(kernel: Floats) -> Rows:
    count = nearest_count(kernel.shape[1])
    return np.sort(kernel, axis=1)[:, -count:].mean(axis=1, dtype=float) if count else np.zeros(len(kernel))


def _ahead_of_the_rest(scores: Rows) -> Rows:
    ranked = np.concatenate([scores, np.zeros((len(scores), 1))], axis=1)
    ranked.sort()
    second, first = ranked[:, -2:-1], ranked[:, -1:]
    return np.asarray(scores - np.where(scores == first, second, first))
