"""The layers that the encoders share."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from avedge.learn.graph import END, Graph, Tensor


def power_spectrum(samples: Tensor, window: NDArray[np.float64], hop: int, fft_size: int) -> Tensor:
    """[windows, bins], as a strided convolution: the STFT operator is slow and inexact at lengths such as 400."""
    op, angles = samples.graph, 2 * np.pi * np.outer(np.arange(fft_size // 2 + 1), np.arange(len(window))) / fft_size
    basis = window * np.vstack([np.cos(angles), np.sin(angles)])
    parts = op("Squeeze", op("Conv", samples.reshape(1, 1, -1), basis[:, None], strides=[hop]), [0], ndim=2).T
    return op("Add", *op.several(2, "Split", parts * parts, axis=1))


def taps(rows: Tensor, stride: int = 1, dilation: int = 1) -> Tensor:
    """Each row beside its two neighbours, which makes a convolution a product that runs in 8 bits."""
    op = rows.graph
    padded = op("Pad", rows, [dilation, 0, dilation, 0])
    ends = [([tap * dilation], [(tap - 2) * dilation or END]) for tap in range(3)]
    return op("Concat", *(op("Slice", padded, start, end, [0], [stride]) for start, end in ends), axis=1)


def dense(rows: Tensor, matrix: NDArray[Any], bias: NDArray[Any], quantised: bool = True) -> Tensor:
    op = rows.graph
    if not quantised:
        return op("Gemm", rows, matrix, bias, transB=1)
    # Weights stop at 63: with more, x86 processors without VNNI overflow and would disagree with the rest.
    steps = np.abs(matrix).max(axis=1) / 63
    levels, step, zero = op.several(3, "DynamicQuantizeLinear", rows)
    product = op("MatMulInteger", levels, np.round(matrix.T / steps).astype(np.int8), zero, dtype=np.int32)
    return op("Add", op("Mul", product.astype(np.float32), op("Mul", step, steps)), bias)


def half(op: Graph, weights: ArrayLike) -> Tensor:
    """A constant that is stored in 16 bits and used in 32."""
    return op.tensor(np.asarray(weights, np.float16), np.float32)


def calibration_name(encoder: str, weights: NDArray[Any]) -> str:
    """It changes with the weights, so that a graph in an older model never gets a calibration of newer ones."""
    return f"{encoder}-{zlib.crc32(weights.tobytes()):08x}"
