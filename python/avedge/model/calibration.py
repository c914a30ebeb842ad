"""From a classifier's measures to a log-likelihood ratio (LLR) for each class."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from avedge import primitives
from avedge.arrays import Doubles
from avedge.model.dtw import VERIFIED

OF_EACH_CLASS = ("score", "lead", "closeness")
MEASURES = (*OF_EACH_CLASS, "ignored", *VERIFIED, "noise")  # which is 1 less the quality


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

    def weighted(self, slopes: Mapping[str, float]) -> Doubles:
        """[observations, classes]"""
        return sum(slope * getattr(self, name) for name, slope in slopes.items())  # type: ignore[return-value]

    def of_best(self, best: np.ndarray, verified: Doubles, qualities: Doubles) -> Doubles:
        """[observations, MEASURES]"""
        own = [np.take_along_axis(getattr(self, name), best[:, None], 1) for name in OF_EACH_CLASS]
        return np.concatenate([*own, self.ignored[:, None], verified, 1 - qualities[:, None]], axis=1)


@dataclass(frozen=True)
class Line:
    """An LLR that is linear in the best class's measures."""

    slopes: dict[str, float]  # by the names in MEASURES
    threshold: float
    scale: float = 1.0  # of their sum, less the threshold
    raises: tuple[float, ...] = ()  # of the threshold for each class, if any has its own


@dataclass(frozen=True)
class Calibration:
    ranking: dict[str, float]  # slopes of OF_EACH_CLASS, which say which class is the best
    lines: tuple[Line, ...]  # the best class's LLR is the lowest of these
    contrast: float = 1.0  # scales those to the log odds of one class against another

    @cached_property
    def verifies(self) -> bool:
        return any(line.slopes.get(name) for line in self.lines for name in VERIFIED)

    @cached_property
    def _slopes(self) -> Doubles:
        return np.array([[line.scale * line.slopes.get(name, 0.0) for line in self.lines] for name in MEASURES])

    @cached_property
    def _thresholds(self) -> Doubles:
        """[classes, lines]; or one row, which serves every class."""
        each = (line.scale * (line.threshold + np.array(line.raises or [0.0])) for line in self.lines)
        return np.stack(np.broadcast_arrays(*each), axis=1)

    @property
    def steepness(self) -> float:
        """By how much it may magnify the rounding of an SVM's score."""
        return max(1, *(abs(line.slopes.get("score", 0)) + abs(line.slopes.get("lead", 0)) for line in self.lines))

    def llrs(self, measures: Measures, verified: Doubles, qualities: Doubles) -> Doubles:
        """[observations, classes]. Above 0 accepts a class. `verified` is of each observation's best."""
        ranks = measures.weighted(self.ranking)
        best = ranks.argmax(axis=1)
        thresholds = primitives.take(self._thresholds, best) if len(self._thresholds) > 1 else self._thresholds
        top = (measures.of_best(best, verified, qualities) @ self._slopes - thresholds).min(axis=1)
        return top[:, None] + self.contrast * (ranks - ranks.max(axis=1, keepdims=True))
