"""What the nearest talker said between two pauses, and the ways to cut it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from avedge.arrays import Doubles, Floats, Indices
from avedge.features.voice.streaming import STEP_S, STEP_SAMPLES
from avedge.media.sound import SAMPLE_RATE
from avedge.stream.base import Segment

_SHORTEST_S = 0.15
_SILENCE = 2e-4  # a few steps of 16 bits


def is_audible(sound: Floats) -> bool:
    return len(sound) >= _SHORTEST_S * SAMPLE_RATE and bool(np.ptp(sound) >= _SILENCE)


class Utterance(NamedTuple):
    samples: Floats  # with its margins
    speech: slice  # of the samples
    # For each step of the speech, if it came from a stream:
    embeddings: Floats = np.empty((0, 0), np.float32)
    marks: NDArray[np.bool_] = np.empty(0, bool)  # whether the nearest talker speaks
    times_s: Doubles = np.empty(0)

    def segment(self) -> Segment:
        return Segment(self, float(self.times_s[0]), float(self.times_s[-1]) + STEP_S)

    def gaps(self, least_steps: int) -> Indices:
        """The first step and the end of each stretch with no speech, but for those at the edges."""
        said = np.flatnonzero(self.marks)
        before = np.flatnonzero(np.diff(said) > least_steps)
        return np.stack([said[before] + 1, said[before + 1]], axis=1)

    def part(self, first: int, end: int) -> "Utterance":
        """These steps. Its margins stop where other speech begins, which a verifier would take for part of it."""
        before, after = np.flatnonzero(self.marks[:first]), end + np.flatnonzero(self.marks[end:])
        start = self._sample(int(before[-1]) + 1) if len(before) else 0
        stop = self._sample(int(after[0])) if len(after) else None
        speech, steps = slice(self._sample(first) - start, self._sample(end) - start), slice(first, end)
        return Utterance(
            self.samples[start:stop], speech, self.embeddings[steps], self.marks[steps], self.times_s[steps]
        )

    def without_pauses(self, least_steps: int, kept_steps: int) -> "Utterance":
        """Each pause is cut down to its edges, so that a phrase is the same however slowly it is said."""
        kept = np.ones(len(self.marks), bool)
        for first, end in self.gaps(least_steps - 1):
            kept[first + (kept_steps + 1) // 2 : end - kept_steps // 2] = False
        if kept.all():
            return self
        start, stop = self.speech.start, self.speech.stop
        speech = self.samples[start:stop].reshape(-1, STEP_SAMPLES)[kept].ravel()
        samples = np.concatenate([self.samples[:start], speech, self.samples[stop:]])
        return Utterance(
            samples, slice(start, start + len(speech)), self.embeddings[kept], self.marks[kept], self.times_s[kept]
        )

    def _sample(self, step: int) -> int:
        return int(self.speech.start + step * STEP_SAMPLES)
