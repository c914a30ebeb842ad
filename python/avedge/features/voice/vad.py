"""The VAD that models of format 1 go on with, since their thresholds were set on what it cuts out."""

from importlib.resources import files

import numpy as np
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view

from avedge.arrays import Floats
from avedge.media.sound import SAMPLE_RATE

_STEP_SAMPLES, _WINDOW_SAMPLES = 320, 512
BANDS = 64
_FORGETTING = 0.03


def vad_graph() -> bytes:
    return (files(__package__) / "vad.onnx").read_bytes()


def mel_bank(window_samples: int) -> Floats:
    edges_hz = 700 * np.expm1(np.linspace(np.log1p(70 / 700), np.log1p(7600 / 700), BANDS + 2))
    bins_hz = np.fft.rfftfreq(window_samples, 1 / SAMPLE_RATE)
    return np.stack([np.interp(bins_hz, edges_hz[b : b + 3], [0, 1, 0]) for b in range(BANDS)], 1).astype(np.float32)


class VadNetwork:
    """Its input is each step's spectrum against its own mean and against the recent past, so at any volume."""

    delay_steps, overlap_samples, width = (3,), _WINDOW_SAMPLES - _STEP_SAMPLES, 0

    def __init__(self, session: onnxruntime.InferenceSession) -> None:
        self._session, self._bank = session, mel_bank(_WINDOW_SAMPLES)
        self._window = np.hanning(_WINDOW_SAMPLES).astype(np.float32)

    def primed(self, block: Floats) -> list[Floats]:
        first = self._levels(np.pad(block, (self.overlap_samples, 0), "reflect"))[0]
        return [np.zeros(self._session.get_inputs()[1].shape, np.float32), first]

    def run(self, samples: Floats, states: list[Floats]) -> list[Floats]:
        (state, past), levels, rises = states, self._levels(samples), []
        for level in levels:
            rises.append(level - past)
            past = past + _FORGETTING * rises[-1]
        spectra = np.minimum(np.hstack([levels - levels.mean(axis=1, keepdims=True), rises]), 3)
        probabilities, state = self._session.run(None, {"spectra": spectra, "state": state})
        return [levels[:, :0], probabilities[:, None], state, past]

    def _levels(self, samples: Floats) -> Floats:
        spectra = np.fft.rfft(sliding_window_view(samples, _WINDOW_SAMPLES)[::_STEP_SAMPLES] * self._window)
        bands = np.square(np.abs(spectra)) @ self._bank
        # The floor hides what codecs and resamplers leave in empty bands.
        return np.asarray(np.log(bands + (1e-6 * bands.max(axis=1, keepdims=True) + 1e-9)) / 4, np.float32)
