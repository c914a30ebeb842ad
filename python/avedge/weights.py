"""Stream weights, after "Stream weight computation for multi-stream classifiers" (Potamianos and others).

Streams lie along the first axis, and there may be any number of them. Weights sum to 1.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from avedge.errors import SettingError

__all__ = [
    "error_in_condition",
    "estimation_variance",
    "from_densities",
    "from_errors",
    "from_log_ratio",
    "from_variances",
    "inverse_to_densities",
    "log_product",
    "total_error",
    "variance_ratio",
]

_Doubles = NDArray[np.float64]
_QUADRATURE_NODES = 40


def log_product(log_likelihoods: ArrayLike, weights: ArrayLike) -> NDArray[np.floating]:
    """Eq. 7 in logarithms: log prod_j p(x_j | w)^s_j. A stream of weight 0 has no say, even where its p is 0.

    `log_likelihoods` is [streams, ...]. `weights` is [streams], or has more of those axes, such as [streams, frames].
    """
    logs, exponents = np.asarray(log_likelihoods), _amounts("weights", weights)
    if exponents.shape != logs.shape[: exponents.ndim]:
        raise SettingError(f"the weights have shape {exponents.shape}: give one for each stream of {logs.shape}")
    shaped = exponents.astype(np.result_type(logs, np.float32))[(..., *[None] * (logs.ndim - exponents.ndim))]
    return np.asarray(((logs if shaped.all() else np.where(shaped > 0, logs, 0)) * shaped).sum(axis=0))


def total_error(joint: ArrayLike, sigma: ArrayLike, cell: float = 1.0, discriminants: ArrayLike | None = None) -> float:
    """Eq. 6, and section 3.2 for many classes: the Bayes and the estimation error together.

    `joint` is p(x | w) p(w) as [classes, ...] on a grid whose cells have the volume `cell`. `sigma` is the deviation
    of z, the error in the difference of two classes' scores, overall or at each point. The scores are `joint` itself,
    or `discriminants` such as the weighted products of Eq. 9.
    """
    truth = _amounts("joint densities", joint)
    scores = truth if discriminants is None else np.asarray(discriminants, float)
    if scores.shape != truth.shape:
        raise SettingError(f"the discriminants have shape {scores.shape}: give that of the densities, {truth.shape}")
    deviation = np.maximum(_amounts("deviations", np.atleast_1d(np.asarray(sigma))) / math.sqrt(2), 1e-150)
    correct = sum((truth[index] * _chance_of_winning(scores, index, deviation)).sum() for index in range(len(truth)))
    return float((truth.sum() - correct) * cell)


def estimation_variance(weights: ArrayLike, variances: ArrayLike, densities: ArrayLike = 1.0) -> float:
    """Eq. 11, up to its constant: prod_j p_j^(2 s_j) sum_j s_j^2 sigma_j^2. With equal densities it is Eq. 12."""
    shares = np.asarray(weights, float)
    return float(np.prod(np.asarray(densities, float) ** (2 * shares)) * (shares**2 * np.asarray(variances)).sum())


def from_variances(variances: ArrayLike) -> _Doubles:
    """Eq. 13: each weight is inverse to its stream's estimation variance. Give [streams] or [streams, classes]."""
    values = _amounts("variances", variances)
    return _inverse_shares(values.sum(axis=tuple(range(1, values.ndim))))


def from_log_ratio(d: float) -> _Doubles:
    """Eq. 14's root, for two streams of equal variance and D = ln(p_1 / p_2). Past |D| = 1, one weight is 0."""
    if math.isnan(d):
        raise SettingError("D is nan: give the logarithm of the ratio of two densities")
    # The printed root, (D - 1 + sqrt(1 - D^2)) / 2D, rearranged so that it holds at D = 0.
    roots = np.sqrt(np.clip([1 - d, 1 + d], 0, 2))
    return np.asarray(roots / roots.sum())


def from_densities(densities: ArrayLike, variances: ArrayLike = 1.0) -> _Doubles:
    """The minimum of Eq. 11 for any streams and variances, of which Eqs. 13 and 14 are special cases."""
    values = _amounts("densities", densities)
    spreads = _each_stream("variances", variances, values)
    if not (values.all() and spreads.all()):
        raise SettingError("a density or variance is 0: give numbers above 0")
    # At a minimum s_j is in proportion to max(0, level - ln p_j) / sigma_j^2, and the level solves a quadratic.
    logs, candidates = np.log(values / values.min()), []
    for count in range(1, len(logs) + 1):
        used = np.argsort(logs)[:count]
        mean = np.average(logs[used], weights=1 / spreads[used])
        scatter = np.average((logs[used] - mean) ** 2, weights=1 / spreads[used])
        shares = np.maximum(mean + 0.5 + math.sqrt(max(0, 0.25 - scatter)) - logs[used], 0) / spreads[used]
        candidates.append(np.bincount(used, shares / shares.sum(), len(logs)).astype(float))
    return min(candidates, key=lambda shares: estimation_variance(shares, spreads, values))


def inverse_to_densities(densities: ArrayLike) -> _Doubles:
    """Eq. 15, s_1 / s_2 = p_2 / p_1: near Eq. 14's root while the densities are within a factor of 1.5."""
    return _inverse_shares(_amounts("densities", densities))


def from_errors(errors: ArrayLike, variances: ArrayLike = 1.0) -> _Doubles:
    """Eq. 17: each weight is inverse to its stream's error rate times its estimation variance."""
    rates = _amounts("errors", errors)
    return _inverse_shares(rates * _each_stream("variances", variances, rates))


def variance_ratio(weight_ratios: ArrayLike, error_ratios: ArrayLike) -> float:
    """Eq. 17 solved for sigma_2^2 / sigma_1^2, from pairs of s_1 / s_2 and error_2 / error_1, on a log scale."""
    return float(np.exp(np.mean(np.log(np.asarray(weight_ratios, float)) - np.log(np.asarray(error_ratios, float)))))


def error_in_condition(clean_error: float, condition: float) -> float:
    """A stream's expected error right now, which needs no label: as its condition falls to 0, so does its weight."""
    return clean_error / max(condition**2, 1e-6)


def _chance_of_winning(scores: _Doubles, index: int, deviation: _Doubles) -> _Doubles:
    """Eq. 5: that a class has the top score, when each score has a normal error of its own."""
    erf = np.vectorize(math.erf, otypes=[float])
    leads = (scores[index] - np.delete(scores, index, axis=0)) / deviation
    nodes, masses = np.polynomial.hermite_e.hermegauss(_QUADRATURE_NODES)
    probabilities = [np.prod((1 + erf((leads + node) / math.sqrt(2))) / 2, axis=0) for node in nodes]
    return np.asarray(np.average(probabilities, axis=0, weights=masses))


def _inverse_shares(values: _Doubles) -> _Doubles:
    inverse = 1 / values if values.all() else values == 0
    return np.asarray(inverse / inverse.sum())


def _each_stream(name: str, values: ArrayLike, streams: _Doubles) -> _Doubles:
    array = _amounts(name, np.full(streams.shape, values) if np.ndim(values) == 0 else values)
    if array.ndim != 1 or array.shape != streams.shape:
        raise SettingError(f"the {name} have shape {array.shape}: give one number for each of {len(streams)} streams")
    return array


def _amounts(name: str, values: ArrayLike) -> _Doubles:
    array = np.asarray(values, float)
    if not array.ndim or not (np.isfinite(array) & (array >= 0)).all():
        raise SettingError(f"the {name} are not usable: give a sequence of finite numbers, none below 0")
    return array
