"""The ONNX form of each numpy function and primitive that traced code uses, with only the options that it uses."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from avedge import primitives
from avedge.arrays import Floats, Indices
from avedge.learn.graph.builder import END, TRACED, Graph, Tensor
from avedge.media.sound import SAMPLE_RATE

NOISE_SAMPLES = 16 * SAMPLE_RATE  # no operator draws numpy's random numbers, so they are stored, and then repeat
_NEVER = 1e9  # the cost of an impossible DTW step

_COMPARISONS = {
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
    np.less: "Less",
    np.less_equal: "LessOrEqual",
    np.equal: "Equal",
}
_ARITHMETIC = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.power: "Pow",
    np.matmul: "MatMul",
}
_ARITHMETIC |= {np.maximum: "Max", np.minimum: "Min", np.negative: "Neg", np.absolute: "Abs", np.remainder: "Mod"}
_ARITHMETIC |= {np.sqrt: "Sqrt", np.exp: "Exp", np.log: "Log", np.tanh: "Tanh"}
_ARITHMETIC |= {np.bitwise_and: "And", np.logical_and: "And", np.bitwise_or: "Or", np.invert: "Not"}  # of booleans
_ARITHMETIC |= {np.floor_divide: "Div"}  # of whole numbers that are not negative


def _traces(function: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return lambda form: TRACED.setdefault(function, form)


def _stand_in(value: Any) -> Any:
    """A value of the same type and rank, from which numpy tells those of a result."""
    if type(value) in (bool, int, float):
        return value
    value = value if isinstance(value, Tensor) else np.asarray(value)
    return np.ones([1] * value.ndim, value.dtype)


def _alike(op: Graph, values: Sequence[Any]) -> list[Tensor]:
    dtype = np.result_type(*map(_stand_in, values))
    return [op.tensor(value, dtype) for value in values]


def _ufunc(ufunc: Any, operator: str, op: Graph, *inputs: Any) -> Tensor:
    result = ufunc(*map(_stand_in, inputs))
    operands = _alike(op, inputs) if ufunc in _COMPARISONS else [op.tensor(each, result.dtype) for each in inputs]
    return op(operator, *operands, dtype=result.dtype, ndim=result.ndim)


def _reduce(
    function: Any, operator: str, op: Graph, x: Tensor, axis: int | None = None, keepdims: bool = False
) -> Tensor:
    result, axes = function(_stand_in(x), axis, keepdims=keepdims), [*range(x.ndim)] if axis is None else [axis]
    inputs, attributes = ([axes], {}) if function is np.sum else ([], {"axes": axes})
    return op(operator, x.astype(result.dtype), *inputs, ndim=result.ndim, keepdims=int(keepdims), **attributes)


_REDUCTIONS = {np.sum: "ReduceSum", np.mean: "ReduceMean", np.max: "ReduceMax", np.min: "ReduceMin"}
TRACED |= {ufunc: partial(_ufunc, ufunc, operator) for ufunc, operator in (_COMPARISONS | _ARITHMETIC).items()}
TRACED |= {function: partial(_reduce, function, operator) for function, operator in _REDUCTIONS.items()}
TRACED |= {
    np.square: lambda op, x: x * x,
    np.log10: lambda op, x: np.log(x) / float(np.log(10)),
    np.vecdot: lambda op, x, y: (x * y).sum(axis=-1),
    np.any: lambda op, x: x.sum() > 0,
    np.std: lambda op, x: np.sqrt(np.square(x - x.mean()).mean()),
    np.argmax: lambda op, x, axis=0: op(
        "ArgMax", x.astype(float), dtype=np.int64, ndim=x.ndim - 1, axis=axis, keepdims=0
    ),
    np.sort: lambda op, x, axis=-1: _sorted(op, x, axis)[0],
    np.argsort: lambda op, x: _sorted(op, x, -1)[1],
    np.cumsum: lambda op, x, axis: op("CumSum", x, axis),
    np.concatenate: lambda op, parts, axis=0: op("Concat", *_alike(op, parts), axis=axis),
    np.stack: lambda op, parts: np.concatenate([part[None] for part in _alike(op, parts)]),
    np.take_along_axis: lambda op, x, indices, axis: op("GatherElements", x, indices, axis=axis),
    np.pad: lambda op, row, widths: op("Pad", row, op.integers(*widths)),
    primitives.take: lambda op, table, rows: op.tensor(table)[rows],
    primitives.arange: lambda op, count: op("Range", 0, count, 1, ndim=1),
    primitives.run_graph: lambda op, graph, samples: op.inline(graph.content, samples),
    primitives.white_noise: lambda op, count: op.tensor(primitives.white_noise(NOISE_SAMPLES))[
        primitives.arange(count) % NOISE_SAMPLES
    ],
}


@_traces(np.ndarray.__getitem__)
def _index(op: Graph, x: Tensor, index: Any) -> Tensor:
    """Unlike in numpy, arrays of indices are not broadcast together: each acts on its own axis."""
    parts, axis = index if isinstance(index, tuple) else (index,), 0
    for place, part in enumerate(parts):
        if part is ...:
            axis = x.ndim - sum(later is not None for later in parts[place + 1 :])
        elif part is None:
            x, axis = op("Unsqueeze", x, [axis], ndim=x.ndim + 1), axis + 1
        elif isinstance(part, slice):
            if part.start is not None or part.stop is not None:
                ends = 0 if part.start is None else part.start, END if part.stop is None else part.stop
                x = op("Slice", x, *map(op.integers, ends), [axis])
            axis += 1
        elif (rows := op.tensor(part)).dtype == bool:
            x, axis = op("Compress", x, rows, axis=axis), axis + 1
        else:
            x, axis = op("Gather", x, rows, axis=axis, ndim=x.ndim + rows.ndim - 1), axis + rows.ndim
    return x


@_traces(np.where)
def _where(op: Graph, *inputs: Any) -> Tensor:
    result = np.where(*map(_stand_in, inputs))
    return op("Where", op.tensor(inputs[0]), *_alike(op, inputs[1:]), dtype=result.dtype, ndim=result.ndim)


def _sorted(op: Graph, x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    values, places = op.several(2, "TopK", x, op.integers(x.shape[axis]), axis=axis, largest=0)
    return values, Tensor(op, places.name, np.int64, x.ndim)


@_traces(np.interp)
def _interpolate(op: Graph, x: Any, knots: Sequence[float], values: Sequence[float]) -> Any:
    ramps = np.minimum(np.maximum((x - np.array(knots[:-1])) / np.diff(knots), 0), 1)
    return ramps @ np.diff(values) + values[0]


@_traces(np.percentile)
def _percentile(op: Graph, x: Any, percents: Sequence[float], axis: int = 0) -> Any:
    ranked, places = np.sort(x, axis=axis), (x.shape[axis] - 1) * (np.array(percents) / 100)
    below = places.astype(np.int64)
    low, high = ranked[below], ranked[np.minimum(below + 1, x.shape[axis] - 1)]
    return low + (high - low) * (places - below).astype(x.dtype).reshape(-1, *[1] * (x.ndim - 1))


@_traces(primitives.nearest_codeword)
def _nearest_codeword(op: Graph, descriptors: Any, codebook: Floats) -> Any:
    centre = codebook.mean(axis=0)  # about the origin, products of large descriptors would drown their differences
    centred = codebook - centre
    return ((descriptors - centre) @ centred.T - np.square(centred).sum(axis=1) / 2).argmax(axis=-1)


@_traces(primitives.count_votes)
def _count_votes(op: Graph, codewords: Any, votes: Any, size: int) -> Any:
    return (votes.T @ (codewords[:, None] == np.arange(size))).astype(float)


@_traces(primitives.chi2_distances)
def _chi2_distances(op: Graph, histogram: Any, references: Any) -> Any:
    query, references = op.tensor(histogram, float), op.tensor(references, float)  # a large C magnifies rounding
    return (np.square(references - query) / np.maximum(references + query, 1e-30)).sum(axis=1)


@_traces(primitives.power_spectra)
def _power_spectra(op: Graph, blocks: Any, window: Floats) -> Any:
    waves = window[:, None] * np.fft.rfft(np.eye(len(window)))
    return np.square(blocks @ waves.real.astype(np.float32)) + np.square(blocks @ waves.imag.astype(np.float32))


@_traces(primitives.dtw_scores)
def _dtw_scores(op: Graph, embeddings: Any, templates: Any, lengths: Indices, step_costs: Sequence[float]) -> Any:
    rows = (np.cumsum(lengths) - lengths)[:, None] + np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)
    totals, _ = _viterbi(op, (embeddings @ templates.T)[:, rows.astype(np.int32)], embeddings.shape[:1], step_costs)
    return _pick(totals, op.tensor(lengths - 1)) / embeddings.shape[0].astype(np.float32)


@_traces(primitives.dtw_paths)
def _dtw_paths(op: Graph, gains: Any, durations: Any, lengths: Any, step_costs: Sequence[float]) -> tuple[Any, Any]:
    totals, advances = _viterbi(op, gains.transpose(1, 0, 2), durations, step_costs, trace=True)
    _, path = op.scan(
        lambda states, advance: [np.maximum(states - _pick(advance, states), 0), states],
        [lengths - 1],
        [advances],
        backwards=True,
    )
    return path.T, _pick(totals, lengths - 1) > -_NEVER / 2


def _viterbi(
    op: Graph, gains: Any, durations: Any, step_costs: Sequence[float], *, trace: bool = False
) -> tuple[Any, Any]:
    """From gains [time, pairs, states]: the final totals; and with `trace`, the advance into each state at each time.

    A path stands still for free at the first step, which starts it, and after its duration.
    """
    times, most = primitives.arange(gains.shape[0])[:, None], len(step_costs) - 1
    moving = ((times > 0) & (times < durations))[:, None, :, None]
    costs = np.where(moving, *np.array([step_costs, [0] + [_NEVER] * most], np.float32)[..., None, None])
    start = np.where(primitives.arange(gains.shape[2]) > 0, -_NEVER, gains[0] * 0)

    def step(totals: Tensor, gain: Tensor, cost: Tensor) -> list[Tensor]:
        padded = op("Pad", totals, [0, most, 0, 0], -_NEVER)
        ways: Any = np.stack([padded[:, most - by : -by or None] for by in range(most + 1)]) - cost
        advances = [op("ArgMax", ways, dtype=np.int64, ndim=2, keepdims=0, select_last_index=1)] if trace else []
        return [ways.max(axis=0) + gain, *advances]

    results = op.scan(step, [start], [gains, costs])
    return results[0], results[-1]


def _pick(rows: Any, places: Any) -> Any:
    return np.take_along_axis(rows, places[:, None], 1)[:, 0]
