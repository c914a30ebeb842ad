"""Voice activity detection, step by step, with a small recurrent network."""

from functools import cache, lru_cache
from importlib.resources import files

import numpy as np

from avedge.arrays import Floats
from avedge.features.runtime import open_graph
from avedge.media.sound import SAMPLE_RATE

STEP_SAMPLES = 320
STEP_S = STEP_SAMPLES / SAMPLE_RATE
WINDOW_SAMPLES = 512
BLOCK_STEPS = 3
BLOCK_SAMPLES = BLOCK_STEPS * STEP_SAMPLES
LAG_STEPS = 3  # the network judges a step once it has heard this many more
BANDS = 64
STATE_SIZE = 96
_FORGETTING = 0.03
_CALM_BLOCKS = 17
_CALM_PROBABILITY = 0.1
_RISE = 1.3


def mel_bank(window_samples: int) -> Floats:
    edges_hz = 700 * np.expm1(np.linspace(np.log1p(70 / 700), np.log1p(7600 / 700), BANDS + 2))
    bins_hz = np.fft.rfftfreq(window_samples, 1 / SAMPLE_RATE)
    return np.stack([np.interp(bins_hz, edges_hz[b : b + 3], [0, 1, 0]) for b in range(BANDS)], 1).astype(np.float32)


_MEL_BANK = mel_bank(WINDOW_SAMPLES)
_WINDOW = np.hanning(WINDOW_SAMPLES).astype(np.float32)


@cache
def _window_indices(steps: int) -> np.ndarray:
    return np.arange(steps)[:, None] * STEP_SAMPLES + np.arange(WINDOW_SAMPLES)


class Spectra:
    """The network's input: each step's spectrum against its own mean and against the recent past, so at any volume."""

    def __init__(self) -> None:
        self._tail: Floats | None = None
        self._past: Floats | None = None

    def push(self, samples: Floats) -> Floats:
        """[steps, 2 * BANDS], for a whole number of steps."""
        overlap = WINDOW_SAMPLES - STEP_SAMPLES
        padded = np.concatenate([samples[overlap:0:-1] if self._tail is None else self._tail, samples])
        self._tail = padded[-overlap:]
        spectrum = np.fft.rfft(padded[_window_indices(len(samples) // STEP_SAMPLES)] * _WINDOW)
        bands = np.square(np.abs(spectrum)) @ _MEL_BANK
        # The floor hides what codecs and resamplers leave in empty bands.
        levels = np.log(bands + (1e-6 * bands.max(axis=1, keepdims=True) + 1e-9)) / 4
        inputs = np.empty((len(levels), 2 * BANDS), np.float32)
        inputs[:, :BANDS] = levels - levels.sum(axis=1, keepdims=True) / BANDS
        past = levels[0] if self._past is None else self._past
        for row, level in zip(inputs, levels, strict=True):
            row[BANDS:] = rise = level - past
            past = past + _FORGETTING * rise
        self._past = past
        return np.minimum(inputs, 3, out=inputs)


@cache
def vad_graph() -> bytes:
    return (files(__package__) / "vad.onnx").read_bytes()


_session = lru_cache(maxsize=2)(open_graph)


class Vad:
    """Rests while it has heard no speech for a second and the sound stays as loud as it was."""

    def __init__(self, graph: bytes) -> None:
        self._network, self._spectra = _session(graph), Spectra()
        self._state = np.zeros((1, 1, STATE_SIZE), np.float32)
        self._usual: tuple[float, ...] = (0.0, 0.0)
        self._calm_blocks = 0
        self._passed_over: Floats | None = None

    def push(self, block: Floats) -> list[float]:
        """The probability of speech in each step of BLOCK_SAMPLES, LAG_STEPS late."""
        # The energy of the differences is that of the high notes, which a rumble would hide.
        changes = block[1:] - block[:-1]
        pairs = list(zip((float(block @ block), float(changes @ changes)), self._usual, strict=True))
        self._usual = tuple(usual + 0.1 * (energy - usual) for energy, usual in pairs)
        if self._calm_blocks >= _CALM_BLOCKS and all(
            usual / 2 - 1e-12 <= energy <= _RISE * usual for energy, usual in pairs
        ):
            self._passed_over = block
            return [0.0] * BLOCK_STEPS
        heard = block if self._passed_over is None else np.concatenate([self._passed_over, block])
        probabilities, self._state = self._network.run(
            None, {"spectra": self._spectra.push(heard), "state": self._state}
        )
        self._calm_blocks, self._passed_over = (
            self._calm_blocks + 1 if probabilities.max() < _CALM_PROBABILITY else 0,
            None,
        )
        return list(probabilities[-BLOCK_STEPS:].tolist())
