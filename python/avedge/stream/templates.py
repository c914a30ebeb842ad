"""What the search looks for: for each of a stream's classes, the mean of its takes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from avedge import kernels
from avedge.arrays import Floats, Indices, unit
from avedge.primitives import STEP_COSTS
from avedge.schema import Array, List, Record

_LEVELS = 127
_MOST_TAKES = 24  # in one mean
_MOST_TEMPLATES = 4  # of one class
_COVERED = 0.45  # a take that is less like its class's templates gets another: it is in other words
_LONGEST_PAUSE_SHARE = 1.5  # of the longest in a class's takes
_BEGINNING_STEPS = 6


@dataclass(frozen=True, eq=False)
class Templates:
    levels: NDArray[np.int8]  # end to end; each row has a norm of 127
    lengths: Indices
    classes: Indices
    pauses_s: Floats  # the longest that may lie within each
    step_costs: tuple[float, ...] = STEP_COSTS
    toll: float = 0.25  # a path starts where the similarity rises above this
    least_norm: float = 0.5  # shorter embeddings are noise, and are not scaled up
    sure_norm: float = 0.62  # of a match's usual norm; a shorter embedding beside it is noise too
    least_score: float = 0.25  # an utterance that matches nothing this well is not verified
    inner_score: float = 0.35  # a match this good may be cut out of what surrounds it
    strong_score: float = 0.55  # a match this good is worth explaining, even if it cannot be a command
    slack_steps: int = 12  # by which a match's edge may miss that of its utterance
    settling_steps: int = 1  # a match is whole once it has not improved for so long
    rival_share: float = 0.85  # of a match's total, from which a match of another class is waited for
    rival_length: float = 1.2  # if its template is so much longer
    host_share: float = 0.4  # likewise where that class holds this one, so that it may pause a little,
    host_steps: int = 20  # for so long
    kept_pause_steps: int = 7

    @classmethod
    def of(cls, classes: Iterable[list[Floats]], pauses_s: Sequence[float] = ()) -> "Templates":
        """From the embeddings of each class's takes, and the longest pause in them."""
        each = [_means([unit(take) for take in takes]) for takes in classes]
        means, owners = [mean for own in each for mean in own], np.repeat(np.arange(len(each)), [*map(len, each)])
        return cls(
            np.round(np.concatenate(means) * _LEVELS).astype(np.int8),
            np.array([*map(len, means)], np.int64),
            owners,
            np.array(pauses_s or [0] * len(each), np.float32)[owners] * _LONGEST_PAUSE_SHARE,
        )

    @cached_property
    def rows(self) -> Floats:
        return np.divide(self.levels, _LEVELS, dtype=np.float32)

    @cached_property
    def each(self) -> list[Floats]:
        return np.split(self.rows, np.cumsum(self.lengths)[:-1])

    def scaled(self, embeddings: Floats) -> Floats:
        norms = np.maximum(np.sqrt(np.vecdot(embeddings, embeddings)), self.least_norm)
        return np.asarray(embeddings / norms[:, None])

    def likeness(self, embeddings: Floats) -> float:
        """Of all these steps, to the nearest template."""
        return float(kernels.align(self.scaled(embeddings), self.rows, self.lengths, self.step_costs).max())

    def holding(self, index: int) -> set[int]:
        """The other classes whose templates are longer than one of this class, and have a strong match of it."""
        if index not in self._hosts:
            self._hosts[index] = self._find_hosts(index)
        return self._hosts[index]

    @cached_property
    def _hosts(self) -> dict[int, set[int]]:
        return {}

    def _find_hosts(self, index: int) -> set[int]:
        own, found = self.classes == index, set[int]()
        sought = self.rows[np.repeat(own, self.lengths)], self.lengths[own], self.step_costs, self.toll
        for rows, other in zip(self.each, self.classes.tolist(), strict=True):
            scores, _ = kernels.Search(*sought).push(rows)
            if (scores[:, self.lengths[own] < len(rows)] >= self.strong_score).any():
                found.add(other)
        return found - {index}

    def pause_after_s(self, embeddings: Floats) -> float:
        """How long a pause may follow these steps, as they begin a phrase that was taught with one."""
        if not self.pauses_s.any():
            return 0.0
        rows, lengths, pauses_s = self._beginnings
        scores = kernels.align(self.scaled(embeddings), rows, lengths, self.step_costs)
        begun = (scores >= self.inner_score) & (scores > self.likeness(embeddings))
        return float(pauses_s[begun].max(initial=0))

    @cached_property
    def _beginnings(self) -> tuple[Floats, Indices, Floats]:
        cuts = [
            (rows[:end], pause_s)
            for rows, pause_s in zip(self.each, self.pauses_s, strict=True)
            if pause_s
            for end in range(_BEGINNING_STEPS, max(len(rows) - _BEGINNING_STEPS, _BEGINNING_STEPS) + 1, 4)
        ]
        rows, pauses_s = zip(*cuts, strict=True)
        return np.concatenate(rows), np.array([*map(len, rows)]), np.array(pauses_s)


TEMPLATES = Record(
    Templates,
    levels=Array("int8", 2),
    lengths=Array("int64", 1),
    classes=Array("int64", 1),
    pauses_s=Array("float32", 1),
    step_costs=List(float),
    **dict.fromkeys(["toll", "least_norm", "sure_norm", "least_score", "inner_score", "strong_score"], float),
    **{
        "slack_steps": int,
        "settling_steps": int,
        "rival_share": float,
        "rival_length": float,
        "host_share": float,
        "host_steps": int,
        "kept_pause_steps": int,
    },
)


def is_same_phrase(first: Floats | None, second: Floats | None) -> bool:
    return first is not None and second is not None and similarity(first, second) >= _COVERED


def similarity(first: Floats, second: Floats) -> float:
    """Of two takes' embeddings, in the direction in which it is lower."""
    pairs = (first, second), (second, first)
    return max(0, min(kernels.align(unit(one), unit(other), [len(other)], STEP_COSTS)[0] for one, other in pairs))


def _means(takes: list[Floats]) -> list[Floats]:
    """Each is the mean of the takes that are like the most central one, aligned with it."""
    means: list[Floats] = []
    while takes and len(means) < _MOST_TEMPLATES:
        some = takes[:: -(-len(takes) // _MOST_TAKES)]
        together, lengths = np.concatenate(some), [len(take) for take in some]
        alike = np.stack([kernels.align(take, together, lengths, STEP_COSTS).clip(0) for take in some])
        central = int((alike + alike.T).sum(axis=1).argmax())
        paths = [kernels.best_path(some[central] @ take.T, STEP_COSTS) for take in some]
        near = alike[central] >= min(_COVERED * 0.7, alike[central, central])
        means.append(unit(np.sum([t[p] for t, p, own in zip(some, paths, near, strict=True) if own], axis=0)))
        scores = [kernels.align(take, means[-1], [len(means[-1])], STEP_COSTS)[0] for take in takes]
        takes = [
            take for take, score in zip(takes, scores, strict=True) if score < _COVERED and take is not some[central]
        ]
    return means
