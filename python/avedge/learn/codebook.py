"""Codebooks by k-means."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from avedge.arrays import Floats

# Among few descriptors some may be equal, which leaves a codeword unused and does no harm.
warnings.filterwarnings("ignore", "Number of distinct clusters")


def fit_codebook(bags: Sequence[Floats], size: int, sample: int, rounds: int, seed: int | None) -> Floats:
    """k-means on about `sample` descriptors, equally many from each bag. With too few, it has fewer codewords."""
    rng, each = np.random.default_rng(seed), -(-sample // len(bags))
    rows = np.concatenate([bag[rng.permutation(len(bag))[:each]] for bag in bags]).astype(np.float32)
    if not len(rows):
        return np.zeros((1, rows.shape[1]), np.float32)
    means = KMeans(min(size, len(rows)), init="random", n_init=1, max_iter=rounds, random_state=seed)
    with threadpool_limits(1, "openmp"):  # with more, the order of sums and so the codebook varies from run to run
        return np.asarray(means.fit(rows).cluster_centers_, np.float32)
