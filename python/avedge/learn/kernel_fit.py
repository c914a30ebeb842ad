"""Fits a stream's kernel: its whitening, its codebooks, and the reference takes that the terms compare with."""

from dataclasses import replace

import joblib
import numpy as np

from avedge import kernels
from avedge.arrays import Floats, Indices
from avedge.features.observation import Observation
from avedge.learn.codebook import fit_codebook
from avedge.model.classifier import IGNORED
from avedge.model.dtw import DtwTerm
from avedge.model.kernel import HistogramTerm, Kernel, Whitening, histogram
from avedge.primitives import STEP_COSTS
from avedge.stream.recipe import DTW, Recipe

_CODEBOOK_SAMPLE = 40_000
_CODEBOOK_ROUNDS = 10
_MOST_DIMENSIONS = 96
_PAIRS_PER_TAKE = 8


def _fit_whitening(observations: list[Observation], classes: Indices, rng: np.random.Generator) -> Whitening:
    """Shrinks the directions in which DTW-aligned takes of one command differ. Few takes regularise it more."""
    steps = np.concatenate([observation.embeddings for observation in observations])
    mean, deviation = steps.mean(axis=0), steps.std(axis=0) + 1e-6
    standard = Whitening(mean, np.diag(1 / deviation))
    sequences = [standard(observation).embeddings for observation in observations]
    spread = np.zeros((steps.shape[1],) * 2)
    for sequence, own in zip(sequences, classes, strict=True):
        for other in rng.permutation(np.flatnonzero(classes == own))[: _PAIRS_PER_TAKE * (own != IGNORED)]:
            if len(path := kernels.best_path(sequence @ sequences[other].T, STEP_COSTS)):
                differences = sequence - sequences[other][path]
                spread += differences.T @ differences
    variances, directions = np.linalg.eigh(spread / (np.trace(spread) + 1e-9) * len(spread))
    shrinking = directions / np.sqrt(variances + 0.5 + 12 * len(spread) / len(steps))
    whitened = np.concatenate(sequences) @ shrinking
    strongest = np.linalg.eigh(whitened.T @ whitened).eigenvectors[:, -_MOST_DIMENSIONS:]
    return Whitening(mean, (standard.matrix @ shrinking @ strongest).astype(np.float32))


def fit_kernel(observations: list[Observation], classes: Indices, recipe: Recipe, seed: int) -> tuple[Kernel, Floats]:
    """The kernel with every observation as a reference, and its value for each observation with each reference."""
    whitening = _fit_whitening(observations, classes, np.random.default_rng(seed)) if recipe.whitens else None
    whitened = [whitening(each) for each in observations] if whitening else observations
    parallel = joblib.Parallel(-1, prefer="threads")
    terms = tuple(parallel(joblib.delayed(_histogram_term)(whitened, *bag, seed) for bag in recipe.codewords.items()))
    dtw = DtwTerm.of([observation.embeddings for observation in whitened])
    distances = [
        *parallel(joblib.delayed(kernels.chi2_distance)(term.histograms) for term in terms),
        1 - np.stack(parallel(joblib.delayed(dtw.similarities)(each.embeddings) for each in whitened)),
    ]
    weights = np.array([recipe.term_weights[name] for name in (*recipe.codewords, DTW)], np.float32)
    scales = np.array([max(distance.mean(), 1e-3) for distance in distances], np.float32)
    kernel = Kernel(whitening, terms, dtw, weights / weights.sum(), scales)
    if len(np.unique(classes)) == 1:  # so the mean distance is not that of unrelated things
        backwards = [each.reversed() for each in whitened[:_PAIRS_PER_TAKE]]
        unrelated = np.mean([kernel.distances(each, kernel.quantise(each)) for each in backwards], axis=(0, 2))
        kernel = replace(kernel, scales=np.maximum(scales, unrelated).astype(np.float32))
    return kernel, np.stack([kernel.values(np.stack(rows)) for rows in zip(*distances, strict=True)])


def with_references(kernel: Kernel, rows: Indices) -> Kernel:
    """The kernel with only these of its references."""
    assert kernel.dtw
    histograms = tuple(replace(term, stored_histograms=term.stored_histograms[rows]) for term in kernel.histograms)
    return replace(kernel, histograms=histograms, dtw=DtwTerm.of([kernel.dtw.templates[r] for r in rows]))


def _histogram_term(observations: list[Observation], bag: str, size: int, seed: int) -> HistogramTerm:
    bags = [observation.bags[bag] for observation in observations]
    exact = fit_codebook([one.descriptors for one in bags], size, _CODEBOOK_SAMPLE, _CODEBOOK_ROUNDS, seed)
    codebook = exact.astype(np.float16).astype(np.float32)
    return HistogramTerm.of(
        bag,
        codebook,
        np.stack(
            [histogram(kernels.nearest_codeword(one.descriptors, codebook), one.votes, len(codebook)) for one in bags]
        ),
    )
