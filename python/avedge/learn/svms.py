"""Fits one-against-rest support vector machines on a kernel matrix."""

import numpy as np

from avedge import kernels
from avedge.arrays import Floats, Indices
from avedge.model.classifier import Svms

_MOST_RIVALS = 400  # the nearest; others would not become support vectors
UNRELATED = 0.3  # the kernel value of things with nothing in common, a little below that of a mean distance


def fit_svms(kernel: Floats, classes: Indices, count: int, svm_c: float) -> Svms:
    """An SVM for each of `count` classes; one with no references scores 0.

    Each also learns against one synthetic negative that resembles nothing. So what is far from all takes scores
    low, and an SVM can be fitted with no other class.
    """
    coefficients, intercepts = np.zeros((len(classes), count), np.float32), np.zeros(count, np.float32)
    for index in np.unique(classes[classes >= 0]):
        own, rivals = np.flatnonzero(classes == index), np.flatnonzero(classes != index)
        rows = np.concatenate([own, rivals[np.argsort(-kernel[own].max(axis=0)[rivals])[:_MOST_RIVALS]]])
        gram = np.full((len(rows) + 1,) * 2, UNRELATED)
        gram[:-1, :-1], gram[-1, -1] = kernel[np.ix_(rows, rows)], 1
        # DTW is not quite symmetric.
        (duals,), (intercept,) = kernels.fit_svms((gram + gram.T) / 2, (np.arange(len(gram)) >= len(own)) * 1, 1, svm_c)
        coefficients[rows, index] = duals[:-1] / 2
        intercepts[index] = (intercept + 1 + duals[-1] * UNRELATED) / 2
    return Svms(classes, coefficients, intercepts)
