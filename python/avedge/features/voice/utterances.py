"""Cuts sound into utterances, for clips and for streams alike."""

from collections import deque
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from avedge.arrays import Floats
from avedge.features.voice.detector import BLOCK_SAMPLES, LAG_STEPS, STEP_S, STEP_SAMPLES, SpeechDetector
from avedge.features.voice.steadiness import is_steady
from avedge.media.sound import SAMPLE_RATE

MARGIN_STEPS = 15  # sound kept on either side
PAUSE_STEPS = 8  # after this much quiet an utterance may be over
CLOSE_STEPS = 23  # after this much it is
LONGEST_STEPS = 275  # phrases of 4 s, said slowly
LONGEST_S = LONGEST_STEPS * STEP_S
_SPEECH_CHANCE = 0.4
_LEAST_SPEECH_STEPS = 4.0
_SHORTEST_CLIP_S = 0.1
_WORD_CLIP_S = 0.7
_SILENCE = 2e-4  # a few steps of 16 bits


@dataclass(frozen=True)
class Utterance:
    samples: Floats  # with up to MARGIN_STEPS on either side
    speech: slice  # of the samples
    start_s: float
    end_s: float
    certainty: float  # that this is speech at all
    final: bool = True

    @property
    def faint(self) -> bool:
        """Whether a stream would have passed over it."""
        return self.certainty < _SPEECH_CHANCE


class UtteranceFinder:
    """Gives a tentative utterance at each pause, and a final one with the same start once the quiet has lasted."""

    def __init__(self, origin_s: float = 0.0, speech_chance: float = _SPEECH_CHANCE) -> None:
        self.origin_s = origin_s  # the time of the first sample
        self._speech_chance = speech_chance
        self._detector = SpeechDetector()
        self._steps: deque[Floats] = deque(maxlen=LONGEST_STEPS + CLOSE_STEPS + 3 * MARGIN_STEPS)
        self._heard = 0  # steps
        self._first: int | None = None
        self._end = 0
        self.resumed_step = 0  # where speech began after the last pause
        self._start_s = 0.0
        self._chances = 0.0
        self._speech_steps = 0
        self._paused: Utterance | None = None

    @property
    def time_s(self) -> float:
        return self.origin_s + self._heard * STEP_S

    @property
    def active_since_s(self) -> float | None:
        """When the speech that is going on began; None in a pause."""
        return None if self._first is None or self._heard - LAG_STEPS - self._end >= PAUSE_STEPS else self._start_s

    def push(self, block: Floats) -> list[Utterance]:
        """Takes BLOCK_SAMPLES: at one size the arithmetic is the same however the sound arrived."""
        found = []
        for samples, chance in zip(block.reshape(-1, STEP_SAMPLES), self._detector.push(block), strict=True):
            self._steps.append(samples)
            self._heard += 1
            if utterance := self._judge(self._heard - LAG_STEPS, chance):
                found.append(utterance)
        return found

    def flush(self, rest: Floats) -> list[Utterance]:
        """Ends the sound with `rest`, which is shorter than a block."""
        silence = np.zeros(BLOCK_SAMPLES, np.float32)
        last = self._heard + -(-len(rest) // STEP_SAMPLES)
        found = self.push(np.concatenate([rest, silence[len(rest) :]])) + self.push(silence)
        if self._first is not None and self._is_speech() and self._end - LONGEST_STEPS <= self._first < last:
            found.append(self._cut(self._first, min(self._end, last), final=True))
        self._first = None
        return found

    def opening(self, length_s: float) -> Utterance | None:
        """The first `length_s` of speech since the last pause, once that much was said; dated as the utterance."""
        end = self.resumed_step + round(length_s / STEP_S)
        if self._first is None or end > self._end or self._heard - self.resumed_step > LONGEST_STEPS:
            return None
        return self._cut(self.resumed_step, end, final=False, after=0)

    def _judge(self, end: int, chance: float) -> Utterance | None:
        if chance > self._speech_chance and end > 0:
            if self._first is None or end - self._end > PAUSE_STEPS:
                self.resumed_step = end - 1
            if self._first is None:
                self._first, self._chances, self._speech_steps = end - 1, 0.0, 0
                self._start_s = self.origin_s + self._first * STEP_S
            self._end, self._paused = end, None
            self._chances += chance
            self._speech_steps += 1
        elif self._first is not None and end - self._end == PAUSE_STEPS:
            if not self._is_speech():
                self._first = None  # a click, which must not become part of the next word
            elif self._end - self._first <= LONGEST_STEPS:
                self._paused = self._cut(self._first, self._end, final=False)
                return self._paused
        elif self._first is not None and end - self._end == CLOSE_STEPS:
            self._first = None
            return self._paused and replace(self._paused, final=True)
        return None

    def _is_speech(self) -> bool:
        return self._chances / self._speech_chance >= _LEAST_SPEECH_STEPS / _SPEECH_CHANCE

    def _cut(self, first: int, end: int, *, final: bool, after: int = MARGIN_STEPS) -> Utterance:
        oldest = self._heard - len(self._steps)
        start = max(oldest, first - MARGIN_STEPS)
        samples = np.concatenate(list(islice(self._steps, start - oldest, end + after - oldest)))
        speech = slice((first - start) * STEP_SAMPLES, (end - start) * STEP_SAMPLES)
        end_s = self.origin_s + end * STEP_S
        return Utterance(samples, speech, self._start_s, end_s, self._chances / self._speech_steps, final)


def utterances_in(sound: Floats, speech_chance: float = _SPEECH_CHANCE) -> list[Utterance]:
    finder = UtteranceFinder(speech_chance=speech_chance)
    whole = len(sound) // BLOCK_SAMPLES * BLOCK_SAMPLES
    found = [each for block in sound[:whole].reshape(-1, BLOCK_SAMPLES) for each in finder.push(block)]
    return [each for each in found + finder.flush(sound[whole:]) if each.final]


def clip_utterances(sound: Floats) -> list[Utterance]:
    """What a clip says, the fullest utterance first; failing any, its most speech-like sounds, which are faint."""
    if len(sound) < _SHORTEST_CLIP_S * SAMPLE_RATE or np.ptp(sound) < _SILENCE:
        return []
    if len(sound) <= _WORD_CLIP_S * SAMPLE_RATE:  # cut so closely that the detector had no time to settle
        whole = Utterance(sound, slice(0, len(sound)), 0.0, len(sound) / SAMPLE_RATE, 1.0)
        return [] if is_steady(sound) and not utterances_in(sound) else [whole]
    found = utterances_in(sound) or utterances_in(sound, 0.15) or utterances_in(sound, 0.04)
    return sorted(found, key=lambda u: -(u.certainty**2) * (u.end_s - u.start_s) * u.samples[u.speech].std())
