"""The built-in encoder's network. One set of weights runs on a stream, and on a window around an utterance."""

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from torch import nn
from torch.nn import functional

from avedge.arrays import Floats
from avedge.features.voice.streaming import STEP_SAMPLES
from avedge.features.voice.vad import BANDS
from voice_recipe.teacher import DIMENSIONS

HOP_SAMPLES = STEP_SAMPLES // 2
WINDOW = np.hanning(STEP_SAMPLES + 1)[:-1].astype(np.float32)
FLOOR = 1e-4  # of a band's power: about 57 dB under the whole of speech at the usual level
FINE, COARSE = 128, 192  # channels at 50 and at 25 rows a second
FINE_REACHES, COARSE_REACHES = (1, 1), (1, 2, 3, 1, 1)  # how far each block reaches
COARSE_AHEAD = 1  # on a stream, only this many coarse blocks see a later row
DELAY_STEPS = 5  # the look-ahead that this leaves: the first layer, two fine blocks and one coarse block

# A stream has no known volume, so each step is scaled by the loudest of the last two seconds, which fades.
HISTORY_STEPS = 96
FADING = (10 ** (-0.02 * np.arange(HISTORY_STEPS)[::-1])).astype(np.float32)  # 10 dB a second
PEAK_POWER, LEAST_PEAK = 120.0, 1e-6  # of all bands: what the peak is scaled to, and what is still scaled up

MARKER_ROWS, MARKER_WIDTH = 28, 16
EARLY_DELAY_STEPS, LATE_DELAY_STEPS = 2, 27  # of the two further marks on a stream


def inputs(sound: Floats, bank: Floats, *, streaming: bool) -> Floats:
    """For each step: the bands of two spectra in it and in each neighbour; and on a stream, the recent loudness."""
    padded = np.pad(sound, (HOP_SAMPLES, 0) if streaming else HOP_SAMPLES // 2)
    spectra = fft.rfft(sliding_window_view(padded, STEP_SAMPLES)[::HOP_SAMPLES] * WINDOW, overwrite_x=True)
    bands = ((np.square(spectra.real) + np.square(spectra.imag)) @ bank).reshape(-1, 2 * BANDS)
    taps = np.hstack([np.vstack([bands[:1], bands[:-1]]), bands, np.vstack([bands[1:], bands[-1:]])])
    if not streaming:
        return np.pad(np.log(taps + np.float32(FLOOR)) / 4 + 1, ((0, 0), (0, HISTORY_STEPS)))
    history = sliding_window_view(np.pad(bands.sum(axis=1) / 2, (HISTORY_STEPS - 2, 1), "constant"), HISTORY_STEPS)
    gains = np.float32(PEAK_POWER) / ((history * FADING).max(axis=1, keepdims=True) + np.float32(LEAST_PEAK))
    return np.asarray(np.log(np.hstack([taps, history / BANDS]) * gains + np.float32(FLOOR)) / 4 + 1)


def _normalised(rows: torch.Tensor) -> torch.Tensor:
    return functional.layer_norm(rows, rows.shape[1:])


class Block(nn.Module):
    """A gated layer that takes a quarter of its input from an earlier row and a quarter from a later one."""

    def __init__(self, width: int, reach: int) -> None:
        super().__init__()
        gates = width // 12 * 16
        self.reach, self.inner, self.outer = reach, nn.Linear(width, 2 * gates), nn.Linear(gates, width)

    def forward(self, rows: torch.Tensor, scenes: torch.Tensor, causal_rows: int = 0) -> torch.Tensor:
        """A row stands in for a neighbour that is in another scene, or that the first `causal_rows` cannot see."""
        first, *middle, last = _normalised(rows).chunk(4, 1)
        reach = self.reach
        joined = (scenes[reach:] == scenes[:-reach])[:, None]
        seen = joined & (torch.arange(len(joined))[:, None] >= causal_rows)
        before = torch.cat([first[:reach], torch.where(joined, first[:-reach], first[reach:])])
        after = torch.cat([torch.where(seen, last[reach:], last[:-reach]), last[-reach:]])
        gates, values = self.inner(torch.cat([before, *middle, after], 1)).chunk(2, 1)
        return torch.add(rows, self.outer(gates.relu() * values))


class Marker(nn.Module):
    """Marks a stream twice more: early, so that a pause is not waited for twice; and late, when it is clear that a
    nearer talker was about to begin."""

    def __init__(self) -> None:
        super().__init__()
        self.narrow = nn.Linear(COARSE, MARKER_WIDTH)
        self.wide = nn.Linear(MARKER_ROWS * MARKER_WIDTH + HISTORY_STEPS, 128)
        self.middle, self.last = nn.Linear(128, 64), nn.Linear(64, 4)

    def forward(self, coarse: torch.Tensor, history: torch.Tensor) -> torch.Tensor:
        """[rows, 2], for steps that are 3 later and 22 earlier than each row's."""
        narrow = functional.pad(self.narrow(_normalised(coarse)), (0, 0, MARKER_ROWS - 1, 0))
        recent = torch.cat([narrow[at : at + len(coarse)] for at in range(MARKER_ROWS)], 1)
        hidden = self.wide(torch.cat([recent, history.roll(-DELAY_STEPS, 0)[::2]], 1)).relu()
        return self.last(self.middle(hidden).relu()).view(-1, 2)


class Student(nn.Module):
    """Most of the weights work at half the frame rate, which halves their cost."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(6 * BANDS + HISTORY_STEPS, FINE), nn.Linear(FINE, DIMENSIONS + 1)
        self.down, self.up = nn.Linear(2 * FINE, COARSE), nn.Linear(COARSE, 2 * FINE)
        self.early = nn.ModuleList(Block(FINE, reach) for reach in FINE_REACHES)
        self.middle = nn.ModuleList(Block(COARSE, reach) for reach in COARSE_REACHES)
        self.marker = Marker()

    def forward(self, rows: torch.Tensor, scenes: torch.Tensor, stream_rows: int) -> tuple[torch.Tensor, ...]:
        """Takes scenes of even length end to end, streams first. Gives frames, the log odds of the nearest talker's
        speech, and the marker's for the streams."""
        fine = self.first(rows)
        for block in self.early:
            fine = block(fine, scenes)
        coarse = self.down(_normalised(fine).view(-1, 2 * FINE))
        for index, block in enumerate(self.middle):
            coarse = block(coarse, scenes[::2], stream_rows // 2 * (index >= COARSE_AHEAD))
        results = self.last(_normalised(fine + self.up(coarse).view(-1, FINE)))
        marks = self.marker(coarse[: stream_rows // 2], rows[:stream_rows, -HISTORY_STEPS:])
        return results[:, :-1] / DIMENSIONS**0.5, results[:, -1], marks
