"""The five kernels of "Benchmarking methods for audio-visual recognition using tiny training sets", section 3.

Each is a function of one comparison of two histograms. Comparisons are sums over bins, so that of two streams laid
end to end is the sum of the streams' own, and one matrix of them serves every setting of a kernel.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from avedge import kernels
from avedge.arrays import Doubles
from avedge.errors import SettingError

DOT, SQUARED, CHI2 = "dot", "squared", "chi2"
SIGMOID_SLOPE = 20.0
NORMS = ("l1", "l2", "none")


def linear(dot: Doubles, _: float) -> Doubles:
    """k_L = x'y"""
    return dot


def polynomial(dot: Doubles, degree: float) -> Doubles:
    """k_P = (x'y + 1)^d"""
    return (dot + 1) ** degree


def gaussian(squared_distance: Doubles, variance: float) -> Doubles:
    """k_G = exp(-|x - y|^2 / (2 sigma^2))"""
    return np.exp(-squared_distance / (2 * variance))


def chi2(chi2_distance: Doubles, nu: float) -> Doubles:
    """k_chi2 = exp(-sum((x - y)^2 / (x + y)) / nu)"""
    return np.exp(-chi2_distance / nu)


def sigmoid(dot: Doubles, offset: float) -> Doubles:
    """k_S = tanh(a x'y + c), with a = 20"""
    return np.tanh(SIGMOID_SLOPE * dot + offset)


class Family(NamedTuple):
    comparison: str
    function: Callable[[Doubles, float], Doubles]
    symbol: str  # of its parameter
    grid: tuple[float, ...]  # the paper's
    usual: float  # where none is given


_WIDTHS = tuple(10 ** (half / 2) for half in range(-4, 3))
FAMILIES = {
    "linear": Family(DOT, linear, "", (0.0,), 0.0),
    "polynomial": Family(DOT, polynomial, "d", (2.0, 3.0, 4.0, 5.0, 6.0), 3.0),
    "gaussian": Family(SQUARED, gaussian, "sigma2", _WIDTHS, 0.1),
    "chi2": Family(CHI2, chi2, "nu", _WIDTHS, 1.0),
    "sigmoid": Family(DOT, sigmoid, "c", (-0.5, -0.25, 0.0, 0.25, 0.5), 0.0),
}


@dataclass(frozen=True)
class Form:
    """A kernel with its parameter."""

    kernel: str
    parameter: float

    @classmethod
    def of(cls, kernel: str, parameter: float | None = None) -> "Form":
        if kernel not in FAMILIES:
            raise SettingError(f"the kernel is {kernel!r}: give one of {', '.join(FAMILIES)}")
        return cls(kernel, float(FAMILIES[kernel].usual if parameter is None else parameter))

    def __post_init__(self) -> None:
        value = self.parameter
        valid, wanted = math.isfinite(value), "a finite number"
        if self.kernel == "polynomial":
            valid, wanted = value in range(1, 21), "a whole number from 1 to 20"
        elif self.comparison != DOT:
            valid, wanted = valid and value > 0, "a number above 0"
        if not valid:
            raise SettingError(f"the {self.kernel} kernel's parameter is {value:g}: give {wanted}")

    def __str__(self) -> str:
        symbol = FAMILIES[self.kernel].symbol
        return f"{self.kernel} {symbol}={self.parameter:.3g}" if symbol else self.kernel

    @property
    def comparison(self) -> str:
        return FAMILIES[self.kernel].comparison

    def __call__(self, compared: Doubles) -> Doubles:
        return FAMILIES[self.kernel].function(compared, self.parameter)


PAPER_FORMS = tuple(Form(kernel, value) for kernel, family in FAMILIES.items() for value in family.grid)


def compare(comparison: str, X: NDArray[Any], Y: NDArray[Any] | None = None) -> Doubles:
    """Each row of `X` with each row of `Y`, or of `X` itself."""
    if comparison == CHI2:
        return kernels.chi2_distance(X, Y).astype(float)
    x = X.astype(float)
    y = x if Y is None else Y.astype(float)
    dot = x @ y.T
    if comparison == DOT:
        return dot
    return np.maximum(np.square(x).sum(axis=1)[:, None] + np.square(y).sum(axis=1) - 2 * dot, 0)


def normalised(counts: Doubles, norm: str) -> Doubles:
    """Histograms along the last axis. An empty one stays empty."""
    if norm == "none":
        return counts
    sizes = counts.sum(axis=-1) if norm == "l1" else np.sqrt(np.vecdot(counts, counts))
    return counts / (sizes[..., None] + 1e-12)
