"""Codebooks by k-means: Lloyd's rounds on the kernel that also quantises."""

from collections.abc import Sequence

import numpy as np

from avedge import kernels
from avedge.arrays import Floats, Indices

_SETTLED = 1e-4  # of the descriptors' variance: a round that moves the codewords less is the last


def fit_codebook(bags: Sequence[Floats], size: int, sample: int, rounds: int, seed: int | None) -> Floats:
    """k-means on about `sample` descriptors, equally many from each bag. With too few, it has fewer codewords."""
    rng, each = np.random.default_rng(seed), -(-sample // len(bags))
    rows = np.concatenate([bag[rng.permutation(len(bag))[:each]] for bag in bags]).astype(np.float32)
    if not len(rows):
        return np.zeros((1, rows.shape[1]), np.float32)
    return k_means(rows, min(size, len(rows)), rounds, seed)


def k_means(rows: Floats, size: int, rounds: int, seed: int | None) -> Floats:
    """It starts from the rows that scikit-learn's `KMeans(init="random")` would, so the two can be compared."""
    chances = np.ones(len(rows), np.float32) / len(rows)
    codebook = rows[np.random.RandomState(seed).choice(len(rows), size, replace=False, p=chances)]
    columns, least_shift = np.ascontiguousarray(rows.T, float), _SETTLED * rows.var(axis=0).mean()
    for _ in range(rounds):
        nearest = _with_none_unused(kernels.nearest_codeword(rows, codebook), rows, codebook)
        counts = np.bincount(nearest, minlength=size)
        sums = np.stack([np.bincount(nearest, column, size) for column in columns], axis=1)
        before, codebook = codebook, (sums / np.maximum(counts, 1)[:, None]).astype(np.float32)
        codebook[counts == 0] = codebook[counts.argmax()]
        if np.square(codebook - before).sum() <= least_shift:
            break
    return codebook


def _with_none_unused(nearest: Indices, rows: Floats, codebook: Floats) -> Indices:
    """Codewords that no row is nearest to take the rows that are fitted worst."""
    if len(unused := np.flatnonzero(np.bincount(nearest, minlength=len(codebook)) == 0)):
        misfits = np.square(rows - codebook[nearest]).sum(axis=1)
        if misfits.any():
            nearest[np.argpartition(misfits, -len(unused))[: -len(unused) - 1 : -1]] = unused
    return nearest
