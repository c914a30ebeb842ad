"""Finds spans that resemble a command, wherever they lie, by subsequence DTW on the stream's embeddings."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from avedge import kernels
from avedge.arrays import Floats, Indices
from avedge.schema import Array, List, Record

_STEP_COSTS = (0.1, 0.0, 0.1, 0.3)  # of advancing by 0, 1, 2 or 3 steps of the template
_LEVELS = 127
_MOST_TAKES = 24  # in one mean
_MOST_TEMPLATES = 4  # of one command
_COVERED = 0.45  # a take that is less like its command's templates gets another: it is in other words


@dataclass(frozen=True, eq=False)
class Templates:
    """For each command the mean of its takes, in the stream's embeddings."""

    levels: NDArray[np.int8]  # end to end; each row has a norm of 127
    lengths: Indices
    step_costs: tuple[float, ...] = _STEP_COSTS
    toll: float = 0.25  # a path starts where the similarity rises above this
    least_norm: float = 0.5  # shorter embeddings are noise, and are not scaled up
    least_score: float = 0.25  # an utterance that matches nothing this well is not verified
    inner_score: float = 0.35  # a match this good may be cut out of noise that was marked as speech
    strong_score: float = 0.55  # a match this good is worth explaining, even if it cannot be a command

    @classmethod
    def of(cls, commands: Iterable[list[Floats]]) -> "Templates":
        """From the embeddings of each command's takes."""
        means = [mean for takes in commands for mean in _means([_unit(take) for take in takes])]
        return cls(np.round(np.concatenate(means) * _LEVELS).astype(np.int8), np.array([*map(len, means)], np.int64))

    @cached_property
    def rows(self) -> Floats:
        return np.divide(self.levels, _LEVELS, dtype=np.float32)


TEMPLATES = Record(
    Templates,
    levels=Array("int8", 2),
    lengths=Array("int64", 1),
    step_costs=List(float),
    **dict.fromkeys(["toll", "least_norm", "least_score", "inner_score", "strong_score"], float),
)


class Match(NamedTuple):
    score: float
    first: int  # steps
    end: int


class Search:
    """Keeps the best match that ends at each of the last `memory_steps`."""

    def __init__(self, templates: Templates, memory_steps: int) -> None:
        self.templates = templates
        self._kernel = kernels.Search(templates.rows, templates.lengths, templates.step_costs, templates.toll)
        self._blocks: deque[tuple[int, Floats, Indices]] = deque()
        self._memory_steps = memory_steps

    def push(self, embeddings: Floats, end: int) -> bool:
        """Takes the steps up to `end`, and says whether a strong match ends among them."""
        norms = np.maximum(np.sqrt(np.vecdot(embeddings, embeddings)), self.templates.least_norm)
        scores, lengths = self._kernel.push(embeddings / norms[:, None])
        self._blocks.append((end, scores, lengths))
        while self._blocks[0][0] < end - self._memory_steps:
            self._blocks.popleft()
        return bool(scores.max() >= self.templates.strong_score)

    def best(self, earliest_end: int, latest_end: int) -> Match | None:
        found = []
        for end, scores, lengths in reversed(self._blocks):
            if end < earliest_end:
                break
            for row, template in enumerate(scores.argmax(axis=1).tolist()):
                if earliest_end <= (own_end := end - len(scores) + row + 1) <= latest_end:
                    found.append(Match(float(scores[row, template]), own_end - int(lengths[row, template]), own_end))
        return max(found, default=None)


def _means(takes: list[Floats]) -> list[Floats]:
    """Each is the mean of the takes that are like the most central one, aligned with it."""
    means: list[Floats] = []
    while takes and len(means) < _MOST_TEMPLATES:
        some = takes[:: -(-len(takes) // _MOST_TAKES)]
        together, lengths = np.concatenate(some), [len(take) for take in some]
        alike = np.stack([kernels.align(take, together, lengths, _STEP_COSTS).clip(0) for take in some])
        central = int((alike + alike.T).sum(axis=1).argmax())
        paths = [kernels.best_path(some[central] @ take.T, _STEP_COSTS) for take in some]
        near = alike[central] >= min(_COVERED * 0.7, alike[central, central])
        means.append(_unit(np.sum([t[p] for t, p, own in zip(some, paths, near, strict=True) if own], axis=0)))
        scores = [kernels.align(take, means[-1], [len(means[-1])], _STEP_COSTS)[0] for take in takes]
        takes = [
            take for take, score in zip(takes, scores, strict=True) if score < _COVERED and take is not some[central]
        ]
    return means


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / (np.sqrt(np.vecdot(rows, rows))[:, None] + 1e-9), np.float32)
