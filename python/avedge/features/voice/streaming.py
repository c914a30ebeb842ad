"""Runs the built-in encoder on sound as it arrives. It embeds each step, and marks the nearest talker's speech."""

from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import onnxruntime

from avedge.arrays import Floats
from avedge.features.runtime import open_graph
from avedge.features.voice.vad import VadNetwork
from avedge.media.sound import SAMPLE_RATE

STEP_SAMPLES = 320
STEP_S = STEP_SAMPLES / SAMPLE_RATE
BLOCK_STEPS = 4
BLOCK_SAMPLES = BLOCK_STEPS * STEP_SAMPLES
_CALM_BLOCKS = 13
_CALM_PROBABILITY = 0.1
_RISE = 1.3
_PRIMING_BLOCKS = 8


@cache
def stream_graph() -> bytes:
    return (files(__package__) / "stream.onnx").read_bytes()


class Encoded(NamedTuple):
    """A row for each step of a block, which describes an earlier step."""

    embeddings: Floats  # late by the first of `delay_steps`
    marks: Floats  # the probability of the nearest talker's speech; a column for each of `delay_steps`


class _Network:
    def __init__(self, session: onnxruntime.InferenceSession) -> None:
        self.session = session
        self.delay_steps = tuple(map(int, self.session.get_modelmeta().custom_metadata_map["delay_steps"].split()))
        self.names = [each.name for each in self.session.get_inputs()]
        self.outputs = [each.name for each in self.session.get_outputs()]
        samples, *self.blank_states = (np.zeros(each.shape, np.float32) for each in self.session.get_inputs())
        self.overlap_samples, self.width = len(samples) - BLOCK_SAMPLES, self.session.get_outputs()[0].shape[1]

    def primed(self, block: Floats) -> list[Floats]:
        """The states after a while of sound like this. After silence, a room's noise would seem to be a word."""
        size = BLOCK_SAMPLES + self.overlap_samples
        past, states = np.pad(block, (_PRIMING_BLOCKS * size - len(block), 0), "reflect"), self.blank_states
        for samples in past.reshape(-1, size):
            states = self.run(samples, states)[2:]
        return states

    def run(self, samples: Floats, states: list[Floats]) -> list[Floats]:
        return self.session.run(self.outputs, dict(zip(self.names, (samples, *states), strict=True)))  # type: ignore[no-any-return]


@lru_cache(maxsize=2)
def _network(graph: bytes) -> _Network | VadNetwork:
    session = open_graph(graph)
    return _Network(session) if "delay_steps" in session.get_modelmeta().custom_metadata_map else VadNetwork(session)


class StreamEncoder:
    """Rests while it has heard no speech for a second and the sound stays as loud as it was."""

    def __init__(self, graph: bytes) -> None:
        self._network = network = _network(graph)
        self.delay_steps, self.width = network.delay_steps, network.width
        self._states: list[Floats] = []
        self._tail: Floats = np.zeros(network.overlap_samples, np.float32)
        self._usual_energy = self._usual_changes = 0.0
        self._calm_blocks = 0
        self._passed_over: Floats | None = None

    def push(self, block: Floats) -> Encoded | None:
        """Takes BLOCK_SAMPLES: at one size the arithmetic is the same however the sound arrived. None at rest."""
        if not self._states:
            self._states, self._tail = self._network.primed(block), block[: len(self._tail)][::-1]
        samples, self._tail = np.concatenate([self._tail, block]), block[-len(self._tail) :]
        if self._is_steady(block) and self._calm_blocks >= _CALM_BLOCKS:
            self._passed_over = samples
            return None
        if self._passed_over is not None:  # it may hold the faint start of a word
            self._states, self._passed_over = self._network.run(self._passed_over, self._states)[2:], None
        embeddings, marks, *self._states = self._network.run(samples, self._states)
        self._calm_blocks = self._calm_blocks + 1 if max(marks.ravel().tolist()) < _CALM_PROBABILITY else 0
        return Encoded(embeddings, marks)

    def _is_steady(self, block: Floats) -> bool:
        # The energy of the differences is that of the high notes, which a rumble would hide.
        differences = block[1:] - block[:-1]
        energy, changes = float(block @ block), float(differences @ differences)
        usual_energy, usual_changes = self._usual_energy, self._usual_changes
        self._usual_energy += 0.13 * (energy - usual_energy)
        self._usual_changes += 0.13 * (changes - usual_changes)
        return (
            usual_energy / 2 - 1e-12 <= energy <= _RISE * usual_energy
            and usual_changes / 2 - 1e-12 <= changes <= _RISE * usual_changes
        )
