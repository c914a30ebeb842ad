"""The voice of a sentence: 39 MFCCs a frame, and how far it stands out from the noise."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from avedge.arrays import Floats
from avedge.features.runtime import open_graph
from avedge.media.sound import SAMPLE_RATE

HOP_SAMPLES = 160
FRAME_S = HOP_SAMPLES / SAMPLE_RATE
VERSION = 1  # changes whenever the same sound would be described differently
CEPSTRA = 13
SPEECH_LEVEL = 0.05  # root mean square
_BAND_EDGES_HZ = (125, 500, 1000, 2000, 4000)
_BLOCK_SAMPLES = 256
_SMOOTHING_BLOCKS = 8
_SMOOTHING_FRAMES = 9
_MOST_RISE_DB = 45.0
_SHORTEST_S = 0.15
_SILENCE = 2e-4  # a few steps of 16 bits
_FLOOR = 1e-3 * SPEECH_LEVEL  # so that digital silence looks like a quiet room


class VoiceTrack(NamedTuple):
    frames: Floats
    loud: np.ndarray  # for each frame, whether it is nearer the speech's level than the noise's
    clarity_db: float


class Cepstra:
    def __init__(self, graph: bytes) -> None:
        self._session = open_graph(graph)
        self._input = self._session.get_inputs()[0].name

    def describe(self, sound: Floats) -> VoiceTrack:
        """The mean that is removed is that of the loud frames, so the length of the pauses does not matter."""
        floor = _FLOOR * np.random.default_rng(0).standard_normal(len(sound), np.float32)
        samples = (sound - sound.mean()) * (SPEECH_LEVEL / sound.std()) + floor
        frames = np.array(self._session.run(None, {self._input: samples})[0], np.float32)
        energy = sliding_window_view(np.pad(frames[:, 0], _SMOOTHING_FRAMES // 2, "edge"), _SMOOTHING_FRAMES).mean(1)
        loud = energy >= np.percentile(energy, [5, 95]).mean()
        frames[:, :CEPSTRA] -= frames[loud, :CEPSTRA].mean(axis=0)
        return VoiceTrack(frames, loud, clarity_db(samples))


def audible(sound: Floats) -> bool:
    return len(sound) >= _SHORTEST_S * SAMPLE_RATE and bool(np.ptp(sound) >= _SILENCE)


def band_powers(sound: Floats) -> Floats:
    """[blocks, bands]"""
    blocks = sound[: len(sound) // _BLOCK_SAMPLES * _BLOCK_SAMPLES].reshape(-1, _BLOCK_SAMPLES)
    powers = np.square(np.abs(np.fft.rfft(blocks * np.hanning(_BLOCK_SAMPLES).astype(np.float32))))
    edges = [hertz * _BLOCK_SAMPLES // SAMPLE_RATE for hertz in _BAND_EDGES_HZ]
    return np.stack([powers[:, low:high].sum(axis=1) for low, high in pairwise(edges)], axis=1)


def clarity_db(sound: Floats) -> float:
    """How far the loud moments rise above the quiet ones, averaged over bands so that it suits noise of any colour."""
    powers = sliding_window_view(band_powers(sound), _SMOOTHING_BLOCKS, axis=0).mean(axis=-1)
    quiet, loud = np.percentile(10 * np.log10(powers + 1e-12), [12, 95], axis=0)
    return float(np.minimum(loud - quiet, _MOST_RISE_DB).mean())
