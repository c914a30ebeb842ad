"""The voice of a sentence: 39 MFCCs a frame, and its SNR."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from avedge import primitives
from avedge.arrays import Floats
from avedge.features.runtime import OnnxGraph
from avedge.media.sound import SAMPLE_RATE

HOP_SAMPLES = 160
FRAME_S = HOP_SAMPLES / SAMPLE_RATE
VERSION = 1  # changes whenever the same sound would be described differently
CEPSTRA = 13
SPEECH_LEVEL = 0.05  # root mean square
BLOCK_SAMPLES = 256
_BINS_HZ = np.fft.rfftfreq(BLOCK_SAMPLES, 1 / SAMPLE_RATE)
_BANDS = np.array(
    [(low <= _BINS_HZ) & (high > _BINS_HZ) for low, high in pairwise((125, 500, 1000, 2000, 4000))], "f"
).T
_SMOOTHING_BLOCKS = 8
_SMOOTHING_FRAMES = 9
_MOST_RISE_DB = 45.0
_FLOOR = 1e-3 * SPEECH_LEVEL  # so that digital silence looks like a quiet room


class Cepstra(NamedTuple):
    frames: Floats
    loud: np.ndarray  # for each frame, whether it is nearer the speech's level than the noise's
    snr_db: float


class Mfcc:
    def __init__(self, graph: bytes) -> None:
        self._graph = OnnxGraph(graph, "the MFCC graph")

    def describe(self, sound: Floats) -> Cepstra:
        """The mean that is removed is that of the loud frames, so the length of the pauses does not matter."""
        gain = (SPEECH_LEVEL / (sound.astype(float).std() + 1e-12)).astype(np.float32)
        samples = (sound - sound.astype(float).mean().astype(np.float32)) * gain
        samples = samples + _FLOOR * primitives.white_noise(sound.shape[0])
        (frames,) = primitives.run_graph(self._graph, samples)
        reach = _SMOOTHING_FRAMES // 2
        energy = neighbours(frames[:, 0], range(-reach, reach + 1)).mean(axis=1)
        loud = energy >= np.percentile(energy, [5, 95]).mean()
        static = primitives.arange(frames.shape[1]) < CEPSTRA
        return Cepstra(frames - frames[loud].mean(axis=0) * static, loud, snr_db(samples))


def neighbours(rows: Floats, offsets: Iterable[int]) -> Floats:
    """[rows, offsets, ...]. Past either end, the end's row repeats."""
    places = primitives.arange(rows.shape[0])[:, None] + np.array([*offsets])
    return rows[np.minimum(np.maximum(places, 0), rows.shape[0] - 1)]


def band_powers(sound: Floats, smoothing_blocks: int) -> Floats:
    """[times, bands], each the mean of that many blocks of 16 ms."""
    blocks = sound[: sound.shape[0] // BLOCK_SAMPLES * BLOCK_SAMPLES].reshape(-1, BLOCK_SAMPLES)
    powers = primitives.power_spectra(blocks, np.hanning(BLOCK_SAMPLES).astype(np.float32)) @ _BANDS
    return neighbours(powers, range(smoothing_blocks)).mean(axis=1)[: 1 - smoothing_blocks or None]


def snr_db(sound: Floats) -> float:
    """How far the loud moments rise above the quiet ones, averaged over bands so that it suits noise of any colour."""
    levels_db = np.percentile(10 * np.log10(band_powers(sound, _SMOOTHING_BLOCKS) + 1e-12), [12, 95], axis=0)
    return np.minimum(levels_db[1] - levels_db[0], _MOST_RISE_DB).mean()
