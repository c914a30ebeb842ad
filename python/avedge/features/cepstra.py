"""The voice of a sentence: 39 MFCCs a frame, and its SNR."""

from typing import NamedTuple

import numpy as np

from avedge import primitives
from avedge.arrays import Floats
from avedge.features.bands import neighbours, snr_db
from avedge.features.runtime import OnnxGraph
from avedge.media.sound import SAMPLE_RATE

HOP_SAMPLES = 160
FRAME_S = HOP_SAMPLES / SAMPLE_RATE
VERSION = 1  # changes whenever the same sound would be described differently
CEPSTRA = 13
SPEECH_LEVEL = 0.05  # root mean square
_SMOOTHING_FRAMES = 9
_FLOOR = 1e-3 * SPEECH_LEVEL  # so that digital silence looks like a quiet room


class Cepstra(NamedTuple):
    frames: Floats
    loud: np.ndarray  # for each frame, whether it is nearer the speech's level than the noise's
    snr_db: float


class Mfcc:
    def __init__(self, graph: bytes) -> None:
        self._graph = OnnxGraph(graph)

    def describe(self, sound: Floats) -> Cepstra:
        """The mean that is removed is that of the loud frames, so the length of the pauses does not matter."""
        floor = _FLOOR * primitives.white_noise(sound.shape[0])
        samples = (sound - sound.mean()) * (SPEECH_LEVEL / sound.std()) + floor
        (frames,) = primitives.run_graph(self._graph, samples)
        reach = _SMOOTHING_FRAMES // 2
        energy = neighbours(frames[:, 0], range(-reach, reach + 1)).mean(axis=1)
        loud = energy >= np.percentile(energy, [5, 95]).mean()
        static = primitives.arange(frames.shape[1]) < CEPSTRA
        return Cepstra(frames - frames[loud].mean(axis=0) * static, loud, snr_db(samples))
