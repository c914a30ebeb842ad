"""Cuts 16 kHz sound into utterances, by the VAD's probabilities."""

from collections import deque
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from avedge.arrays import Floats
from avedge.features.voice.vad import BLOCK_SAMPLES, LAG_STEPS, STEP_S, STEP_SAMPLES, Vad, vad_graph
from avedge.media.sound import SAMPLE_RATE
from avedge.schema import Record
from avedge.stream.base import Segment

_SHORTEST_S = 0.15
_SILENCE = 2e-4  # a few steps of 16 bits


@dataclass(frozen=True)
class Endpointing:
    vad: bytes = field(default_factory=vad_graph, repr=False)
    threshold: float = 0.4  # of the VAD's probability
    least_speech: float = 4.0  # the sum of an utterance's probabilities; with less it is a click
    margin_s: float = 0.3  # of sound kept on either side
    pause_s: float = 0.16  # after this much quiet an utterance may be over
    close_s: float = 0.46  # after this much it is
    longest_s: float = 5.5  # a phrase of 4 s, said slowly


ENDPOINTING = Record(
    Endpointing,
    vad=bytes,
    threshold=float,
    least_speech=float,
    margin_s=float,
    pause_s=float,
    close_s=float,
    longest_s=float,
)


class Utterance(NamedTuple):
    samples: Floats  # with its margins
    speech: slice  # of the samples
    probability: float  # the VAD's mean


def is_audible(sound: Floats) -> bool:
    return len(sound) >= _SHORTEST_S * SAMPLE_RATE and bool(np.ptp(sound) >= _SILENCE)


class Endpointer:
    """Gives a tentative segment at each pause, and a final one with the same start once the quiet has lasted."""

    def __init__(self, settings: Endpointing, origin_s: float = 0.0) -> None:
        self.origin_s = origin_s  # the time of the first sample
        self.resumed_step = 0  # where speech began after the last pause
        self._settings, self._vad = settings, Vad(settings.vad)
        times_s = settings.margin_s, settings.pause_s, settings.close_s, settings.longest_s
        self._margin, self._pause, self._close, self._longest = (round(each / STEP_S) for each in times_s)  # in steps
        self._steps: deque[Floats] = deque(maxlen=self._longest + self._close + 3 * self._margin)
        self._heard = 0  # steps
        self._first: int | None = None
        self._end = 0
        self._quiet_since = 0  # a margin stops here, clear of the utterance before
        self._start_s = 0.0
        self._probability_sum = 0.0
        self._speech_steps = 0
        self._paused: Segment | None = None

    @property
    def active_since_s(self) -> float | None:
        """When the speech that is going on began; None in a pause."""
        return None if self._first is None or self._heard - LAG_STEPS - self._end >= self._pause else self._start_s

    def push(self, block: Floats) -> list[Segment]:
        """Takes BLOCK_SAMPLES: at one size the arithmetic is the same however the sound arrived."""
        found = []
        for samples, probability in zip(block.reshape(-1, STEP_SAMPLES), self._vad.push(block), strict=True):
            self._steps.append(samples)
            self._heard += 1
            if segment := self._advance(self._heard - LAG_STEPS, probability):
                found.append(segment)
        return found

    def flush(self, rest: Floats) -> list[Segment]:
        """Ends the sound with `rest`, which is shorter than a block."""
        silence = np.zeros(BLOCK_SAMPLES, np.float32)
        last = self._heard + -(-len(rest) // STEP_SAMPLES)
        found = self.push(np.concatenate([rest, silence[len(rest) :]])) + self.push(silence)
        if self._first is not None and self._is_speech() and self._end - self._longest <= self._first < last:
            found.append(self._cut(self._first, min(self._end, last), self._margin))
        self._first = None
        return found

    def prefix(self, length_s: float) -> Segment | None:
        """The first `length_s` of speech since the last pause, once that much was said. It starts as its utterance."""
        end = self.resumed_step + round(length_s / STEP_S)
        if self._first is None or end > self._end or self._heard - self.resumed_step > self._longest:
            return None
        return replace(self._cut(self.resumed_step, end, 0), final=False, prefix=True)

    def _advance(self, end: int, probability: float) -> Segment | None:
        if probability > self._settings.threshold and end > 0:
            if self._first is None or end - self._end > self._pause:
                self.resumed_step = end - 1
            if self._first is None:
                self._first, self._probability_sum, self._speech_steps = end - 1, 0.0, 0
                self._start_s = self.origin_s + self._first * STEP_S
            self._end, self._paused = end, None
            self._probability_sum += probability
            self._speech_steps += 1
        elif self._first is not None and end - self._end == self._pause:
            if not self._is_speech():
                self._first = None  # a click, which must not become part of the next word
            elif self._end - self._first <= self._longest:
                self._paused = replace(self._cut(self._first, self._end, self._margin), final=False)
                return self._paused
        elif self._first is not None and end - self._end == self._close:
            self._first, self._quiet_since = None, self._end + self._close // 3
            return self._paused and replace(self._paused, final=True)
        return None

    def _is_speech(self) -> bool:
        return self._probability_sum >= self._settings.least_speech

    def _cut(self, first: int, end: int, steps_after: int) -> Segment:
        oldest = self._heard - len(self._steps)
        start = max(oldest, first - self._margin, self._quiet_since)
        samples = np.concatenate(list(islice(self._steps, start - oldest, end + steps_after - oldest)))
        speech = slice((first - start) * STEP_SAMPLES, (end - start) * STEP_SAMPLES)
        utterance = Utterance(samples, speech, self._probability_sum / self._speech_steps)
        return Segment(utterance, self._start_s, self.origin_s + end * STEP_S)
