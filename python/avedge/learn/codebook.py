"""Codebooks by k-means."""

from collections.abc import Sequence

import numpy as np

from avedge.arrays import Floats, Indices

_CHUNK_ROWS = 256
_SETTLED = 1e-4  # of the descriptors' variance: a round that moves the codewords less is the last


def fit_codebook(bags: Sequence[Floats], size: int, sample: int, rounds: int, seed: int | None) -> Floats:
    """k-means on about `sample` descriptors, equally many from each bag. With too few, it has fewer codewords."""
    rng, each = np.random.default_rng(seed), -(-sample // len(bags))
    rows = np.concatenate([bag[rng.permutation(len(bag))[:each]] for bag in bags]).astype(np.float32)
    if not len(rows):
        return np.zeros((1, rows.shape[1]), np.float32)
    return k_means(rows, min(size, len(rows)), rounds, seed)


def k_means(rows: Floats, size: int, rounds: int, seed: int | None) -> Floats:
    """What scikit-learn's `KMeans(init="random", n_init=1)` gives, whose import takes longer than most trainings.

    It rounds as that does, in float32 about the mean: one near tie that fell otherwise would move many codewords.
    """
    mean = rows.mean(axis=0)
    rows, chances = rows - mean, np.ones(len(rows), np.float32) / len(rows)
    codebook = rows[np.random.RandomState(seed).choice(len(rows), size, replace=False, p=chances)]
    columns, least_shift = np.ascontiguousarray(rows.T), _SETTLED * rows.var(axis=0).mean()
    for _ in range(rounds):
        nearest = _with_none_unused(_nearest(rows, codebook), rows, codebook)
        counts, sums = np.bincount(nearest, minlength=size), np.zeros((len(columns), size), np.float32)
        for totals, column in zip(sums, columns, strict=True):
            np.add.at(totals, nearest, column)
        before, codebook = codebook, np.ascontiguousarray((sums * (1 / np.maximum(counts, 1)).astype(np.float32)).T)
        codebook[counts == 0] = codebook[counts.argmax()]
        if np.square(codebook - before).sum() <= least_shift:
            break
    return np.asarray(codebook + mean)


def _nearest(rows: Floats, codebook: Floats) -> Indices:
    squares, doubled = np.einsum("ij,ij->i", codebook, codebook), -2 * codebook.T
    chunks = (rows[first : first + _CHUNK_ROWS] for first in range(0, len(rows), _CHUNK_ROWS))
    return np.concatenate([(chunk @ doubled + squares).argmin(axis=1) for chunk in chunks])


def _with_none_unused(nearest: Indices, rows: Floats, codebook: Floats) -> Indices:
    """Codewords that no row is nearest to take the rows that are fitted worst."""
    if len(unused := np.flatnonzero(np.bincount(nearest, minlength=len(codebook)) == 0)):
        misfits = np.square(rows - codebook[nearest]).sum(axis=1)
        if misfits.any():
            nearest[np.argpartition(misfits, -len(unused))[: -len(unused) - 1 : -1]] = unused
    return nearest
