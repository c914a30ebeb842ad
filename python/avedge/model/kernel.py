"""A stream's kernel: its terms each compare one part of an observation with the same part of every reference take."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from avedge import primitives
from avedge.arrays import Floats, Indices
from avedge.features.observation import Bag, Observation
from avedge.model.dtw import DtwTerm


@dataclass(frozen=True)
class Whitening:
    """Centres descriptors, maps them to the directions that tell commands apart, and gives them unit length."""

    mean: Floats
    matrix: Floats

    def __call__(self, observation: Observation) -> Observation:
        embeddings = self._apply(observation.embeddings)
        bags = {
            name: Bag(
                embeddings if bag.descriptors is observation.embeddings else self._apply(bag.descriptors), bag.votes
            )
            for name, bag in observation.bags.items()
        }
        return replace(observation, bags=bags, embeddings=embeddings)

    def _apply(self, rows: Floats) -> Floats:
        projected = (rows - self.mean) @ self.matrix
        return (projected / (np.sqrt(np.vecdot(projected, projected))[:, None] + 1e-9)).astype(np.float32)


def histogram(codewords: Indices, votes: Floats, size: int) -> Floats:
    """The votes for each codeword in each cell, flattened, with a sum of 1."""
    counts = primitives.count_votes(codewords, votes, size).reshape(-1)
    return (counts / (counts.sum() + 1e-12)).astype(np.float32)


@dataclass(frozen=True)
class HistogramTerm:
    """The chi-squared distance between codeword histograms."""

    bag: str
    stored_codebook: NDArray[np.floating]
    stored_histograms: NDArray[Any]  # square roots as bytes, each row scaled to its own maximum

    @classmethod
    def of(cls, bag: str, codebook: Floats, histograms: Floats) -> "HistogramTerm":
        roots = np.sqrt(histograms / (histograms.max(axis=1, keepdims=True) + 1e-12))
        return cls(bag, codebook.astype(np.float16), np.round(255 * roots).astype(np.uint8))

    @cached_property
    def codebook(self) -> Floats:
        return self.stored_codebook.astype(np.float32)

    @cached_property
    def histograms(self) -> Floats:
        counts = np.square(self.stored_histograms.astype(np.float32))
        return counts / (counts.sum(axis=1, keepdims=True) + 1e-12)

    @property
    def cells(self) -> int | None:
        """How many a descriptor votes for; None if it has no votes."""
        return self.stored_histograms.shape[1] // len(self.stored_codebook)

    def distances(self, codewords: Indices, votes: Floats) -> NDArray[Any]:
        return primitives.chi2_distances(histogram(codewords, votes, len(self.codebook)), self.histograms)

    def bag_of(self, reference: int) -> Bag:
        """Descriptors that give a reference's histogram."""
        return Bag(self.codebook, self.histograms[reference].reshape(-1, len(self.codebook)).T)


@dataclass(frozen=True)
class Kernel:
    """The sum of `weights * exp(-distance / scales)` over the terms: the histograms, then DTW."""

    tag: ClassVar[str] = "default"

    whitening: Whitening | None
    histograms: tuple[HistogramTerm, ...]
    dtw: DtwTerm | None
    weights: Floats
    scales: Floats

    @property
    def titles(self) -> list[str]:
        return [*(f"chi2 of {term.bag}" for term in self.histograms), "DTW"]

    def quantise(self, whitened: Observation) -> dict[str, Indices]:
        return {
            t.bag: primitives.nearest_codeword(whitened.bags[t.bag].descriptors, t.codebook) for t in self.histograms
        }

    def distances(self, whitened: Observation, codewords: Mapping[str, Indices]) -> NDArray[Any]:
        """[terms, references]"""
        terms = [term.distances(codewords[term.bag], whitened.bags[term.bag].votes) for term in self.histograms]
        return np.stack([*terms, 1 - self.dtw.similarities(whitened.embeddings)] if self.dtw else terms)

    def values(self, distances: NDArray[Any]) -> NDArray[Any]:
        """From [terms, references] to [references]."""
        return np.exp(-distances.T / self.scales) @ self.weights
