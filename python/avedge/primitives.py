"""The operations of scoring that numpy lacks, or cannot hand over to another type of array.

Scoring and decision are written once, in numpy and these. Given arrays, they compute. Given the exporter's tensors,
numpy's dispatch protocol records the same code as an ONNX graph. Such code never branches on a value, and uses
`x.shape[0]` for `len(x)` and `take(table, x)` for `table[x]`.
"""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from avedge import kernels
from avedge.arrays import Doubles, Floats, Indices

if TYPE_CHECKING:
    from avedge.features.runtime import OnnxGraph

STEP_COSTS = (0.1, 0.0, 0.1, 0.3)  # in DTW, of advancing by 0, 1, 2 or 3 steps of the template

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _primitive(native: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    @functools.wraps(native)
    def dispatch(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        for each in arguments:
            if not isinstance(each, np.ndarray) and hasattr(each, "__array_function__"):
                return each.__array_function__(dispatch, (), arguments, options)  # type: ignore[no-any-return]
        return native(*arguments, **options)

    return dispatch


@_primitive
def take(table: NDArray[Any], rows: Any) -> Any:
    return table[rows]


@_primitive
def arange(count: int | np.integer[Any]) -> Indices:
    return np.arange(count)


@_primitive
def nearest_codeword(descriptors: Floats, codebook: Floats) -> Indices:
    return kernels.nearest_codeword(descriptors, codebook)


@_primitive
def count_votes(codewords: Indices, votes: Floats, size: int) -> Doubles:
    """[cells, size]: each descriptor's `votes` [descriptors, cells], added to the bin of its codeword."""
    return np.array([np.bincount(codewords, cell, size) for cell in votes.T], float)


@_primitive
def chi2_distances(histogram: NDArray[Any], references: Floats) -> NDArray[Any]:
    return kernels.chi2_distance(histogram[None], references)[0]  # type: ignore[no-any-return]


@_primitive
def dtw_scores(embeddings: Floats, templates: Floats, lengths: Indices, step_costs: tuple[float, ...]) -> Floats:
    return kernels.align(embeddings, templates, lengths, step_costs)


@_primitive
def dtw_paths(
    gains: Floats, durations: Indices, lengths: Indices, step_costs: tuple[float, ...]
) -> tuple[Indices, NDArray[np.bool_]]:
    """For each matrix of `gains` [pairs, time, states], cut to its duration and length: the state at each time on the
    best path, and whether there is a path at all."""
    paths, found = np.zeros(gains.shape[:2], np.int64), np.zeros(len(gains), bool)
    for pair, (duration, length) in enumerate(zip(durations.tolist(), lengths.tolist(), strict=True)):
        path = kernels.best_path(gains[pair, :duration, :length], step_costs)
        paths[pair, : len(path)], found[pair] = path, len(path) > 0
    return paths, found


@_primitive
def run_graph(graph: "OnnxGraph", samples: Floats) -> list[Floats]:
    return [np.asarray(output, np.float32) for output in graph.session.run(None, {graph.input_name: samples})]


@_primitive
def power_spectra(blocks: Floats, window: Floats) -> Floats:
    return np.square(np.abs(np.fft.rfft(blocks * window)))


@_primitive
def white_noise(count: int) -> Floats:
    """The same at every call."""
    return np.random.default_rng(0).standard_normal(count, np.float32)
