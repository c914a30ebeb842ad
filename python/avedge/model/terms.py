"""Kernel terms: each compares one part of an observation with the same part of every reference take."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from avedge import kernels, timing
from avedge.arrays import Floats, Indices
from avedge.features.observation import Bag, Observation
from avedge.model.forms import CHI2, compare, normalised

STEP_COSTS = (0.1, 0.0, 0.1, 0.3)  # of standing still, keeping pace, and hurrying by one or two steps
_PART_STEPS = 10
_BACKWARD_REFERENCES = 3
_WORST_SIMILARITY = -0.2  # stands for a take too long to align with at all


@dataclass(frozen=True)
class Projection:
    """Centres descriptors, maps them to the directions that tell commands apart, and gives them unit length."""

    mean: Floats
    matrix: Floats

    def __call__(self, observation: Observation) -> Observation:
        track = self._project(observation.track)
        bags = {
            name: Bag(track if bag.descriptors is observation.track else self._project(bag.descriptors), bag.votes)
            for name, bag in observation.bags.items()
        }
        return Observation(bags, track, observation.start_s, observation.end_s, observation.condition)

    def _project(self, rows: Floats) -> Floats:
        projected = (rows - self.mean) @ self.matrix
        return np.asarray(projected / (_lengths(projected)[:, None] + 1e-9), np.float32)


def histogram(bag: Bag, codebook: Floats) -> Floats:
    """The votes for each codeword in each cell, flattened, with a sum of 1."""
    nearest = kernels.nearest_codeword(bag.descriptors, codebook)
    counts = np.concatenate([np.bincount(nearest, votes, len(codebook)) for votes in bag.votes.T])
    return np.asarray(counts / (counts.sum() + 1e-12), np.float32)


def plain_histogram(descriptors: Floats, codebook: Floats, norm: str) -> NDArray[np.float64]:
    """The paper's: how many descriptors lie nearest to each codeword."""
    counts = np.bincount(kernels.nearest_codeword(descriptors, codebook), minlength=len(codebook))
    return normalised(counts.astype(float), norm)


@dataclass(frozen=True)
class HistogramTerm:
    """A comparison of codeword histograms: their chi-squared distance, or that which a kernel of the paper needs."""

    bag: str
    stored_codebook: NDArray[np.float16 | np.float32]
    stored_histograms: NDArray[np.uint8 | np.float32]  # as bytes: square roots, each scaled to its own maximum
    comparison: str = CHI2
    plain_norm: str | None = None  # set for the paper's histograms: plain counts with no cells, stored as they are

    @classmethod
    def of(cls, bag: str, codebook: Floats, histograms: Floats) -> "HistogramTerm":
        roots = np.sqrt(histograms / (histograms.max(axis=1, keepdims=True) + 1e-12))
        return cls(bag, codebook.astype(np.float16), np.round(255 * roots).astype(np.uint8))

    @cached_property
    def codebook(self) -> Floats:
        return self.stored_codebook.astype(np.float32)

    @cached_property
    def histograms(self) -> Floats:
        if self.plain_norm:
            return np.asarray(self.stored_histograms, np.float32)
        counts = np.square(self.stored_histograms, dtype=np.float32)
        return np.asarray(counts / (counts.sum(axis=1, keepdims=True) + 1e-12))

    def distances(self, observation: Observation) -> Floats:
        bag = observation.bags[self.bag]
        with timing.stage(timing.QUANTISATION):
            query = (
                plain_histogram(bag.descriptors, self.codebook, self.plain_norm)
                if self.plain_norm
                else histogram(bag, self.codebook)
            )
        return np.asarray(compare(self.comparison, query[None], self.histograms)[0], np.float32)


@dataclass(frozen=True)
class AlignmentTerm:
    """One minus the mean similarity along the best alignment of two tracks."""

    stored_tracks: NDArray[np.int8]  # end to end
    scale: float
    lengths: NDArray[np.int64]

    @classmethod
    def of(cls, tracks: list[Floats]) -> "AlignmentTerm":
        steps = np.concatenate(tracks)
        scale = max(float(np.abs(steps).max()), 1e-9) / 127
        return cls(np.round(steps / scale).astype(np.int8), scale, np.array([len(t) for t in tracks], np.int64))

    @cached_property
    def steps(self) -> Floats:
        return np.asarray(self.stored_tracks * np.float32(self.scale))

    @cached_property
    def tracks(self) -> list[Floats]:
        return np.split(self.steps, np.cumsum(self.lengths)[:-1])

    def distances(self, observation: Observation) -> Floats:
        return np.asarray(1 - self.similarities(observation.track))

    def similarities(self, track: Floats) -> Floats:
        return np.maximum(kernels.align(track, self.steps, self.lengths, STEP_COSTS), _WORST_SIMILARITY)

    def recheck(self, track: Floats, nearest_first: Indices) -> tuple[float, float]:
        """The track's similarity to the consensus of these references, in which one person's ways cancel out;
        and the lowest over any syllable's length, which shows a word that was changed, added or left out."""
        references = [self.tracks[row] for row in nearest_first.tolist()]
        gains = [track @ reference.T for reference in references]
        consensus = np.zeros_like(track)
        for reference, each in zip(references, gains, strict=True):
            if len(path := kernels.best_path(each, STEP_COSTS)):
                consensus += reference.take(path, axis=0)
        along = np.vecdot(track, consensus) / (_lengths(consensus) + 1e-9)
        backwards = (_weakest_part(_along_best_path(each.T)) for each in gains[:_BACKWARD_REFERENCES])
        return float(along.sum()) / len(along), min(_weakest_part(along), max(backwards))


def _along_best_path(gains: Floats) -> Floats:
    """What each step gains; zeros if the other track is too long to be aligned."""
    path = kernels.best_path(gains, STEP_COSTS)
    return gains[np.arange(len(path)), path] if len(path) else np.zeros(len(gains), np.float32)


def _weakest_part(similarities: Floats) -> float:
    steps = min(_PART_STEPS, len(similarities))
    return float(np.correlate(similarities, np.ones(steps)).min() / steps)


def _lengths(rows: Floats) -> Floats:
    return np.asarray(np.sqrt(np.vecdot(rows, rows)))
