"""A kernel of the paper, on plain codeword counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from avedge import primitives
from avedge.arrays import Floats, Indices
from avedge.features.observation import Bag
from avedge.model.kernel import HistogramTerm, Kernel
from avedge.model.paper.forms import CHI2, Form, compare, normalised

_REBUILT_DESCRIPTORS = 500


@dataclass(frozen=True)
class CountTerm(HistogramTerm):
    """How many descriptors lie nearest to each codeword, with no cells. The histograms are stored as they are."""

    comparison: str
    norm: str

    @cached_property
    def histograms(self) -> Floats:
        return self.stored_histograms

    @property
    def cells(self) -> None:
        return None

    def distances(self, codewords: Indices, votes: Floats) -> NDArray[Any]:
        return compare_one(self.comparison, plain_histogram(codewords, len(self.codebook), self.norm), self.histograms)

    def bag_of(self, reference: int) -> Bag:
        own = self.histograms[reference]
        counts = own if self.norm == "none" else own / own.sum() * _REBUILT_DESCRIPTORS
        descriptors = np.repeat(self.codebook, np.round(counts).astype(int), axis=0)
        return Bag(descriptors, np.ones((len(descriptors), 1), np.float32))


@dataclass(frozen=True)
class PaperKernel(Kernel):
    """Its `form` on the histograms laid end to end."""

    tag: ClassVar[str] = "paper"

    form: Form

    @classmethod
    def of(cls, histograms: tuple[CountTerm, ...], form: Form) -> "PaperKernel":
        unused = np.ones(0, np.float32)
        return cls(None, histograms, None, unused, unused, form)

    @property
    def titles(self) -> list[str]:
        return [f"{self.form} of {term.bag}" for term in self.histograms]

    def values(self, distances: NDArray[Any]) -> NDArray[Any]:
        return self.form(distances.astype(float).sum(axis=0))


def plain_histogram(codewords: Indices, size: int, norm: str) -> NDArray[Any]:
    return normalised(primitives.count_votes(codewords, (0 * codewords[:, None] + 1).astype(np.float32), size)[0], norm)


def compare_one(comparison: str, histogram: NDArray[Any], references: Floats) -> NDArray[Any]:
    if comparison == CHI2:
        return primitives.chi2_distances(histogram, references)
    return compare(comparison, histogram[None], references)[0]
