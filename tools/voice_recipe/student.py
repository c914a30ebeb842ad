"""The built-in encoder's network, for PyTorch and as the ONNX graph that ships."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from avedge.arrays import Floats
from avedge.features.voice.vad import BANDS, STEP_SAMPLES, mel_bank
from avedge.learn.encoders import layers
from avedge.learn.graph import END, Graph, Tensor
from voice_recipe.teacher import DIMENSIONS

WINDOW_SAMPLES = STEP_SAMPLES
HOP_SAMPLES = WINDOW_SAMPLES // 2
_HIGHEST_BIN = 152  # 7.6 kHz, where the bands end
FLOOR = 1e-4  # of a band's power: about 57 dB under the whole of speech at the usual level
FINE, COARSE = 128, 192  # channels at 50 and at 25 rows a second
FINE_REACHES, COARSE_REACHES = (1, 1), (1, 2, 3, 1, 1)  # how far each block reaches
WINDOW = np.hanning(WINDOW_SAMPLES + 1)[:-1].astype(np.float32)


def levels(band_powers: Floats) -> Floats:
    """The network's input, from two spectra for each step."""
    return np.asarray(np.log(band_powers + np.float32(FLOOR)) / 4 + 1).reshape(-1, 2 * BANDS)


def _neighbours(rows: torch.Tensor, windows: torch.Tensor, reach: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The rows before and after each. At a window's edge a row stands in for its neighbour."""
    joined = (windows[reach:] == windows[:-reach])[:, None]
    before = torch.cat([rows[:reach], torch.where(joined, rows[:-reach], rows[reach:])])
    return before, torch.cat([torch.where(joined, rows[reach:], rows[:-reach]), rows[-reach:]])


def _normalised(rows: torch.Tensor) -> torch.Tensor:
    return functional.layer_norm(rows, rows.shape[1:]).to(torch.bfloat16)


class Block(nn.Module):
    """A gated layer that takes a quarter of its input from an earlier row and a quarter from a later one."""

    def __init__(self, width: int, reach: int) -> None:
        super().__init__()
        gates = width // 12 * 16
        self.reach, self.inner, self.outer = reach, nn.Linear(width, 2 * gates), nn.Linear(gates, width)

    def forward(self, rows: torch.Tensor, windows: torch.Tensor) -> torch.Tensor:
        quarters = list(_normalised(rows).chunk(4, 1))
        quarters[0] = _neighbours(quarters[0], windows, self.reach)[0]
        quarters[3] = _neighbours(quarters[3], windows, self.reach)[1]
        gates, values = self.inner(torch.cat(quarters, 1)).chunk(2, 1)
        return torch.add(rows, self.outer(gates.relu() * values))


class Student(nn.Module):
    """Most of the weights work at half the frame rate, which halves their cost."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(6 * BANDS, FINE), nn.Linear(FINE, DIMENSIONS + 1)
        self.down, self.up = nn.Linear(2 * FINE, COARSE), nn.Linear(COARSE, 2 * FINE)
        self.early = nn.ModuleList(Block(FINE, reach) for reach in FINE_REACHES)
        self.middle = nn.ModuleList(Block(COARSE, reach) for reach in COARSE_REACHES)

    def forward(self, spectra: torch.Tensor, windows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Takes windows of even length end to end, and each step's window. Gives frames, and the log odds of speech."""
        with torch.autocast("cpu", torch.bfloat16):
            before, after = _neighbours(spectra, windows, 1)
            fine = self.first(torch.cat([before, spectra, after], 1))
            for block in self.early:
                fine = block(fine, windows)
            coarse = self.down(_normalised(fine).view(-1, 2 * FINE))
            for block in self.middle:
                coarse = block(coarse, windows[::2])
            fine = fine + self.up(coarse).view(-1, FINE)
            rows = self.last(_normalised(fine)).float()
        return rows[:, :-1] / DIMENSIONS**0.5, rows[:, -1]

    def graph(self, projection: Floats) -> bytes:
        """Its frames are the network's times `projection`."""
        op = Graph()

        def dense(rows: Tensor, layer: nn.Linear) -> Tensor:
            return layers.dense(rows, layer.weight.detach().numpy(), layer.bias.detach().numpy())

        def normalised(rows: Tensor, width: int) -> Tensor:
            return op("LayerNormalization", rows, np.ones(width))

        def through(rows: Tensor, blocks: nn.ModuleList, width: int, quarters: dict[int, Tensor]) -> Tensor:
            for block in blocks:
                parts = op("Reshape", normalised(rows, width), [-1, width // 4])
                mixed = op("Flatten", op("Gather", parts, quarters[block.reach]))
                gates, values = op.several(2, "Split", dense(mixed, block.inner), axis=1)
                rows = op("Add", rows, dense(op("Mul", op("Relu", gates), values), block.outer))
            return rows

        spectra = _log_powers(op)
        steps = op("Squeeze", op("Shape", spectra, end=1))
        matrix, bias = self.first.weight.detach().numpy(), self.first.bias.detach().numpy()
        taps = op("Flatten", op("Gather", spectra, _near(op, steps, [-1, 0, 1])))
        fine = layers.dense(taps, matrix / 4, bias + matrix.sum(axis=1))  # with the scaling of `levels`
        fine = through(fine, self.early, FINE, _quarters(op, steps, FINE_REACHES))
        coarse = dense(op("Reshape", normalised(fine, FINE), [-1, 2 * FINE]), self.down)
        coarse = through(coarse, self.middle, COARSE, _quarters(op, op("Div", steps, 2), COARSE_REACHES))
        fine = op("Add", fine, op("Reshape", dense(coarse, self.up), [-1, FINE]))
        fine = normalised(fine, FINE)
        matrix, bias = self.last.weight.detach().numpy(), self.last.bias.detach().numpy()
        frames = layers.dense(fine, *(projection.T @ each[:-1] / DIMENSIONS**0.5 for each in (matrix, bias)))
        speech = op("Sigmoid", op("Reshape", layers.dense(fine, matrix[-1:], bias[-1:], quantised=False), [-1]))
        return op.finish(
            {"frames": (frames, ["frame", DIMENSIONS]), "speech": (speech, ["frame"])},
            {"name": "builtin", "comparable": "cosine", "threshold_share": "0.68", "noise_allowance": "3"}
            | {"hop_samples": str(STEP_SAMPLES), "context_samples": "2560", "lookahead_samples": "2560"},
        )


def _near(op: Graph, count: Tensor, offsets: list[int]) -> Tensor:
    """[count, offsets]: the rows that `_neighbours` takes."""
    own = op("Unsqueeze", op("Range", 0, count, 1), [1])
    near = op("Add", own, offsets)
    return op("Where", op("Equal", near, op("Mod", near, count)), near, own)


def _quarters(op: Graph, count: Tensor, reaches: tuple[int, ...]) -> dict[int, Tensor]:
    """For each reach, the four quarters of rows that make a block's input. Fewer nodes run faster than fewer sums."""
    kinds = sorted(set(reaches))
    rows = _near(op, count, [reach * side for reach in kinds for side in (-1, 0, 0, 1)])
    places = op("Add", op("Mul", rows, 4), np.tile(np.arange(4), len(kinds)))
    return dict(zip(kinds, op.several(len(kinds), "Split", places, axis=1), strict=True))


def _log_powers(op: Graph) -> Tensor:
    """The sum of a window's halves holds its even frequencies and their difference its odd ones, which halves the
    work. The cosines are computed when the graph loads, not stored."""
    half = WINDOW_SAMPLES // 2
    samples = op.input("samples", ["sample"])
    filling = op("Mod", op("Neg", op("Shape", samples)), [2 * STEP_SAMPLES])
    hops = op("Pad", samples, op("Concat", [HOP_SAMPLES // 2], op("Add", filling, [HOP_SAMPLES // 2]), axis=0))
    hops = op("Reshape", hops, [-1, HOP_SAMPLES])
    halves = (
        op("Mul", op("Slice", hops, [0], [-1]), WINDOW[:half]),
        op("Mul", op("Slice", hops, [1], [END]), WINDOW[half:]),
    )
    powers = []
    for parity, combine in enumerate(("Add", "Sub")):
        bins = np.arange(parity, _HIGHEST_BIN, 2)
        turns = op("Mod", op("Mul", np.arange(half)[:, None], bins), WINDOW_SAMPLES)
        angles = op("Mul", op("Cast", turns, to=1), 2 * np.pi / WINDOW_SAMPLES)
        waves = op("MatMul", op(combine, *halves), op("Concat", op("Cos", angles), op("Sin", angles), axis=1))
        power = op("Add", *op.several(2, "Split", op("Mul", waves, waves), axis=1))
        powers.append(op("MatMul", power, layers.half(op, mel_bank(WINDOW_SAMPLES)[bins])))
    return op("Reshape", op("Log", op("Add", op("Add", *powers), FLOOR)), [-1, 2 * BANDS])
