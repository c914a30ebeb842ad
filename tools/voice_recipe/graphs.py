"""The built-in encoder as the two ONNX graphs that ship: one for a window, and one for a stream."""

from collections.abc import Sequence

import numpy as np
from torch import nn

from avedge.arrays import Floats
from avedge.features.voice.streaming import BLOCK_STEPS, STEP_SAMPLES
from avedge.features.voice.vad import BANDS, mel_bank
from avedge.learn.encoders import layers
from avedge.learn.graph import END, Graph, Tensor
from voice_recipe.student import (
    COARSE,
    COARSE_AHEAD,
    COARSE_REACHES,
    DELAY_STEPS,
    EARLY_DELAY_STEPS,
    FADING,
    FINE,
    FINE_REACHES,
    FLOOR,
    HISTORY_STEPS,
    HOP_SAMPLES,
    LATE_DELAY_STEPS,
    LEAST_PEAK,
    MARKER_ROWS,
    MARKER_WIDTH,
    PEAK_POWER,
    WINDOW,
    Block,
    Student,
)
from voice_recipe.teacher import DIMENSIONS
from voice_recipe.train_student import CONTEXT_STEPS, LOOKAHEAD_STEPS

_HIGHEST_BIN = 152  # 7.6 kHz, where the bands end
_CELL = 16  # a stream's state is rows of this many numbers


def window_graph(student: Student, projection: Floats) -> bytes:
    op = Graph()

    def through(rows: Tensor, blocks: nn.ModuleList, width: int, quarters: dict[int, Tensor]) -> Tensor:
        for block in blocks:
            parts = op("Reshape", _normalised(rows, width), [-1, width // 4])
            rows = op("Add", rows, _gated(op("Flatten", op("Gather", parts, quarters[block.reach])), block))
        return rows

    samples = op.input("samples", ["sample"])
    filling = op("Add", op("Mod", op("Neg", op("Shape", samples)), [2 * STEP_SAMPLES]), [HOP_SAMPLES // 2])
    bands = _band_powers(op("Pad", samples, op("Concat", [HOP_SAMPLES // 2], filling, axis=0)))
    spectra = op("Log", op("Add", bands, FLOOR))
    steps = op("Squeeze", op("Shape", spectra, end=1))
    fine = _first(op("Flatten", op("Gather", spectra, _near(op, steps, [-1, 0, 1]))), student, 6 * BANDS)
    fine = through(fine, student.early, FINE, _quarters(op, steps, FINE_REACHES))
    coarse = _dense(op("Reshape", _normalised(fine, FINE), [-1, 2 * FINE]), student.down)
    coarse = through(coarse, student.middle, COARSE, _quarters(op, op("Div", steps, 2), COARSE_REACHES))
    frames, logits = _last(fine, coarse, student, projection)
    timing = {"hop": 1, "context": CONTEXT_STEPS, "lookahead": LOOKAHEAD_STEPS}
    return op.finish(
        {"frames": (frames, ["frame", DIMENSIONS]), "speech": (op("Sigmoid", op("Reshape", logits, [-1])), ["frame"])},
        {"name": "builtin", "comparable": "cosine", "calibration": layers.calibration_name("builtin", projection)}
        | {f"{k}_samples": str(v * STEP_SAMPLES) for k, v in timing.items()},
    )


class _Memory:
    """The rows that a stream's layers need from earlier calls, all in one tensor: each input costs time to pass."""

    def __init__(self, op: Graph) -> None:
        self._op, self._state = op, Tensor(op, "state", np.float32, 2)
        self._new: list[Tensor] = []
        self._next: list[np.ndarray] = []  # where the next state's cells are: below 0 in this one, else in the new
        self._new_cells = self.cells = 0

    def taps(self, rows: Tensor, shape: tuple[int, int], *picks: Sequence[tuple[int, slice]]) -> list[Tensor]:
        """For each pick, each row's columns from so many rows ago, side by side."""
        op, (count, width) = self._op, shape
        own, depth = width // _CELL, max(ago for pick in picks for ago, _ in pick)
        new = op("Reshape", rows, [-1, _CELL])
        old_cells, new_cells = self.cells + np.arange(depth * own), np.arange(count * own)
        both, places = op("Concat", new, self._state, axis=0), np.concatenate([count * own + old_cells, new_cells])
        self._next.append(np.concatenate([-1 - old_cells, self._new_cells + new_cells])[-depth * own :])
        self._new.append(new)
        self._new_cells, self.cells = self._new_cells + count * own, self.cells + depth * own
        table = places.reshape(-1, own).repeat(_CELL, axis=1)
        indices = [
            np.hstack([table[depth - ago :][:count, columns][:, ::_CELL] for ago, columns in pick]) for pick in picks
        ]
        return [op("Reshape", op("Gather", both, each), [count, -1]) for each in indices]

    def next_state(self) -> Tensor:
        self._op.input("state", [self.cells, _CELL])
        places = np.concatenate(self._next)
        everything = self._op("Concat", *self._new, self._state, axis=0)
        return self._op("Gather", everything, np.where(places < 0, self._new_cells - 1 - places, places))


def stream_graph(student: Student, projection: Floats) -> bytes:
    op, whole = Graph(), slice(None)
    memory = _Memory(op)

    def through(rows: Tensor, block: Block, shape: tuple[int, int], *, ahead: bool) -> Tensor:
        quarter, delay = shape[1] // 4, block.reach * ahead
        pick = [(delay + block.reach, slice(quarter)), (delay, slice(quarter, -quarter)), (0, slice(-quarter, None))]
        (mixed,) = memory.taps(_normalised(rows, shape[1]), shape, pick)
        return op("Add", memory.taps(rows, shape, [(delay, whole)])[0] if delay else rows, _gated(mixed, block))

    bands = _band_powers(op.input("samples", [BLOCK_STEPS * STEP_SAMPLES + HOP_SAMPLES]))
    powers = op("MatMul", bands, np.full(2 * BANDS, 0.5 / BANDS))
    powers = op("Concat", op.input("history", [HISTORY_STEPS - 1]), powers, axis=0)
    history = op("Gather", powers, np.arange(BLOCK_STEPS)[:, None] + np.arange(HISTORY_STEPS))
    peaks = op(
        "Add", op("ReduceMax", op("Mul", history, FADING * BANDS / PEAK_POWER), axes=[1]), LEAST_PEAK / PEAK_POWER
    )
    (taps,) = memory.taps(bands, (BLOCK_STEPS, 2 * BANDS), [(2, whole), (1, whole), (0, whole)])
    levels = op("Log", op("Add", op("Div", op("Concat", taps, history, axis=1), peaks), FLOOR))

    fine = _first(levels, student, 6 * BANDS + HISTORY_STEPS)
    for block in student.early:
        fine = through(fine, block, (BLOCK_STEPS, FINE), ahead=True)
    coarse = _dense(op("Reshape", _normalised(fine, FINE), [-1, 2 * FINE]), student.down)
    for index, block in enumerate(student.middle):
        coarse = through(coarse, block, (BLOCK_STEPS // 2, COARSE), ahead=index < COARSE_AHEAD)
    (fine,) = memory.taps(fine, (BLOCK_STEPS, FINE), [(2 * sum(COARSE_REACHES[:COARSE_AHEAD]), whole)])
    frames, logits = _last(fine, coarse, student, projection)

    marker = student.marker
    narrow = _dense(_normalised(coarse, COARSE), marker.narrow, quantised=False)
    (recent,) = memory.taps(
        narrow, (BLOCK_STEPS // 2, MARKER_WIDTH), [(ago, whole) for ago in range(MARKER_ROWS)][::-1]
    )
    loudness = op("Add", op("Mul", op("Slice", levels, [1, -HISTORY_STEPS], [END, END], [0, 1], [2, 1]), 0.25), 1.0)
    hidden = op("Relu", _dense(op("Concat", recent, loudness, axis=1), marker.wide))
    further = _dense(op("Relu", _dense(hidden, marker.middle)), marker.last, quantised=False)
    marks = op("Sigmoid", op("Concat", logits, op("Reshape", further, [-1, 2]), axis=1))
    outputs = {
        "frames": (frames, [BLOCK_STEPS, DIMENSIONS]),
        "marks": (marks, [BLOCK_STEPS, 3]),
        "next_history": (op("Slice", powers, [BLOCK_STEPS], [END]), [HISTORY_STEPS - 1]),
        "next_state": (memory.next_state(), [memory.cells, _CELL]),
    }
    return op.finish(outputs, {"delay_steps": f"{DELAY_STEPS} {EARLY_DELAY_STEPS} {LATE_DELAY_STEPS}"})


def _weights(layer: nn.Linear) -> tuple[Floats, Floats]:
    return layer.weight.detach().numpy(), layer.bias.detach().numpy()


def _dense(rows: Tensor, layer: nn.Linear, quantised: bool = True) -> Tensor:
    return layers.dense(rows, *_weights(layer), quantised)


def _normalised(rows: Tensor, width: int) -> Tensor:
    return rows.graph("LayerNormalization", rows, np.ones(width))


def _gated(mixed: Tensor, block: Block) -> Tensor:
    op = mixed.graph
    gates, values = op.several(2, "Split", _dense(mixed, block.inner), axis=1)
    return _dense(op("Mul", op("Relu", gates), values), block.outer)


def _first(logarithms: Tensor, student: Student, width: int) -> Tensor:
    """With the scaling of `student.inputs` folded in."""
    matrix, bias = _weights(student.first)
    return layers.dense(logarithms, matrix[:, :width] / 4, bias + matrix[:, :width].sum(axis=1))


def _last(fine: Tensor, coarse: Tensor, student: Student, projection: Floats) -> tuple[Tensor, Tensor]:
    """The frames times `projection`, and the log odds of speech as a column."""
    op, (matrix, bias) = fine.graph, _weights(student.last)
    rows = _normalised(op("Add", fine, op("Reshape", _dense(coarse, student.up), [-1, FINE])), FINE)
    frames = layers.dense(rows, *(projection.T @ each[:-1] / DIMENSIONS**0.5 for each in (matrix, bias)))
    return frames, layers.dense(rows, matrix[-1:], bias[-1:], quantised=False)


def _near(op: Graph, count: Tensor, offsets: list[int]) -> Tensor:
    """[count, offsets]: each row's neighbours, or itself where it has none."""
    own = op("Unsqueeze", op("Range", 0, count, 1), [1])
    near = op("Add", own, offsets)
    return op("Where", op("Equal", near, op("Mod", near, count)), near, own)


def _quarters(op: Graph, count: Tensor, reaches: tuple[int, ...]) -> dict[int, Tensor]:
    """For each reach, the four quarters of rows that make a block's input. Fewer nodes run faster than fewer sums."""
    kinds = sorted(set(reaches))
    rows = _near(op, count, [reach * side for reach in kinds for side in (-1, 0, 0, 1)])
    places = op("Add", op("Mul", rows, 4), np.tile(np.arange(4), len(kinds)))
    return dict(zip(kinds, op.several(len(kinds), "Split", places, axis=1), strict=True))


def _band_powers(samples: Tensor) -> Tensor:
    """[steps, 2 * BANDS]. The sum of a window's halves holds its even frequencies and their difference its odd ones,
    which halves the work. The cosines are computed when the graph loads, not stored."""
    op = samples.graph
    hops = op("Reshape", samples, [-1, HOP_SAMPLES])
    halves = (
        op("Mul", op("Slice", hops, [0], [-1]), WINDOW[:HOP_SAMPLES]),
        op("Mul", op("Slice", hops, [1], [END]), WINDOW[HOP_SAMPLES:]),
    )
    powers = []
    for parity, combine in enumerate(("Add", "Sub")):
        bins = np.arange(parity, _HIGHEST_BIN, 2)
        turns = op("Mod", op("Mul", np.arange(HOP_SAMPLES)[:, None], bins), STEP_SAMPLES)
        angles = op("Mul", op("Cast", turns, to=1), 2 * np.pi / STEP_SAMPLES)
        waves = op("MatMul", op(combine, *halves), op("Concat", op("Cos", angles), op("Sin", angles), axis=1))
        power = op("Add", *op.several(2, "Split", op("Mul", waves, waves), axis=1))
        powers.append(op("MatMul", power, layers.half(op, mel_bank(STEP_SAMPLES)[bins])))
    return op("Reshape", op("Add", *powers), [-1, 2 * BANDS])
