"""Cuts 16 kHz sound into utterances: what the nearest talker says between two pauses of their own."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from avedge.arrays import Floats
from avedge.features.voice.streaming import BLOCK_STEPS, STEP_S, STEP_SAMPLES, StreamEncoder, stream_graph
from avedge.schema import Record
from avedge.stream.base import Segment
from avedge.stream.utterance import Utterance


@dataclass(frozen=True)
class Endpointing:
    encoder: bytes = field(default_factory=stream_graph, repr=False)
    # Of the probability of the nearest talker's speech. Speech is sure somewhere, and likely for `reach_s` around that.
    likely: float = 0.5
    sure: float = 0.8
    reach_s: float = 0.2
    least_speech_s: float = 0.1  # in a run; with less it is a click
    lull_s: float = 0.16  # after this much quiet a run of speech is over
    pause_s: float = 0.3  # after this much an utterance may be
    close_s: float = 0.64  # after this much it is
    margin_s: float = 0.3  # of sound kept on either side
    longest_s: float = 5.5  # a phrase of 4 s, said slowly
    # A sound in a pause may be a soft word, if it is within so much of the utterance's peak and above the usual level.
    ringing_db: float = 24.0
    above_background_db: float = 15.0
    farther_db: float = 5.0  # a run that is less than this below the next is by the same talker


ENDPOINTING = Record(
    Endpointing,
    encoder=bytes,
    **dict.fromkeys(["likely", "sure", "reach_s", "least_speech_s", "ringing_db", "above_background_db"], float),
    farther_db=float,
    **dict.fromkeys(["lull_s", "pause_s", "close_s", "margin_s", "longest_s"], float),
)


def steps_in(time_s: float) -> int:
    return round(time_s / STEP_S)


class Speech(NamedTuple):
    """In steps."""

    first: int
    resumed: int  # after the last lull
    end: int


class Proposal(NamedTuple):
    segment: Segment
    pause_s: float = 0.0  # that may follow within the utterance, if it is longer than `close_s`


class Endpointer:
    """Gives a tentative segment at each pause, and a final one with the same start once the quiet has lasted.

    The encoder marks each step several times, and a later mark replaces an earlier one: a television is the nearest
    talker until someone nearer begins. So an utterance's start is read off the marks anew with each block.
    """

    def __init__(self, settings: Endpointing, origin_s: float = 0.0) -> None:
        self.settings, self.origin_s = settings, origin_s  # the time of the first sample
        self.active_since_s: float | None = None  # when the speech that is going on began; None in a pause
        self.speech: Speech | None = None  # the utterance that is not closed yet
        self._encoder = StreamEncoder(settings.encoder)
        times_s = settings.least_speech_s, settings.lull_s, settings.pause_s, settings.close_s, settings.margin_s
        self._least, self._lull, self._pause, self._close, self._margin = map(steps_in, times_s)
        reach = rb"[\x00\x01]{0,%d}" % steps_in(settings.reach_s)
        self._stretch = re.compile(rb"(?:\x01%b)?\x02+(?:%b\x01)?" % (reach, reach))
        self._levels = np.array([settings.likely, settings.sure], np.float32)
        self._columns = sorted(enumerate(self._encoder.delay_steps), key=lambda each: each[1])
        blocks = (steps_in(settings.longest_s) + 2 * self._close + 2 * self._margin) // BLOCK_STEPS + 2
        self.memory_steps = blocks * BLOCK_STEPS
        self._blocks: deque[tuple[Floats, Floats]] = deque(maxlen=blocks)  # of samples, and of embeddings
        self._energies: deque[float] = deque(maxlen=blocks)
        self._marks = bytearray(self.memory_steps)  # 1 for likely speech and 2 for sure, up to the last step heard
        self._resting = np.zeros((BLOCK_STEPS, self._encoder.width), np.float32)
        self._heard = self._closed_until = 0  # steps
        self._pauses: deque[int] = deque(maxlen=blocks)  # steps that lay in a pause
        self._paused: Segment | None = None
        self._given: tuple[int, float] = (0, 0.0)  # the end and the start of the last tentative segment
        self._closing = self._bridged = self._close  # the quiet that closes this utterance now, and the most that did

    @property
    def known(self) -> int:
        """The steps that have a mark."""
        return self._heard - self._columns[0][1]

    @property
    def embedded(self) -> int:
        """The steps that have an embedding."""
        return self._heard - self._encoder.delay_steps[0]

    def hear(self, block: Floats) -> Floats | None:
        """Takes BLOCK_SAMPLES, and gives the next embeddings unless the encoder rests."""
        encoded, marks = self._encoder.push(block), self._marks
        self._heard += BLOCK_STEPS
        self._blocks.append((block, encoded.embeddings if encoded else self._resting))
        self._energies.append(float(block @ block))
        marks[:] = marks[BLOCK_STEPS:] + bytes(BLOCK_STEPS)
        if encoded:
            levels = self._levels.searchsorted(encoded.marks.T).tolist()
            for column, delay in self._columns:
                marks[-delay - BLOCK_STEPS : -delay] = levels[column]
        self.speech = self._last_speech()
        return encoded.embeddings if encoded else None

    def past(self) -> Iterator[tuple[Floats, int]]:
        """The embeddings of each block that it still holds, and the step at which they end."""
        first = self.embedded - len(self._blocks) * BLOCK_STEPS
        return ((rows, first + BLOCK_STEPS * count) for count, (_, rows) in enumerate(self._blocks, 1))

    def utterances(self, propose: Callable[[Speech], Proposal | None]) -> list[Segment]:
        """To be called after each block."""
        speech, found, (given_end, start_s) = self.speech, [], self._given
        if speech is None or speech.first >= given_end:
            found += self.closed()
            self.active_since_s, self._given, self._closing = None, (0, 0.0), self._close
            self._bridged = self._bridged if speech and not given_end else self._close
            if speech is None:
                return found
            start_s = self.time_s(speech.first)
        quiet = self.known - speech.end
        if quiet >= self._pause:
            self._pauses.append(self.known - self._lull)
        if quiet < self._pause or (quiet < self._close and not self._paused and self._sounds_on(speech)):
            self._paused, self.active_since_s = None, start_s
            # A sound that holds it open may be the start of a word, which is marked a little later.
            self._bridged = max(self._bridged, quiet + self._pause)
            return found
        self.active_since_s = None
        if not self._paused and (proposal := propose(speech)):
            start_s = start_s if given_end > speech.first else proposal.segment.start_s
            self._paused, self._given = replace(proposal.segment, start_s=start_s, final=False), (speech.end, start_s)
            self._closing = max(self._close, steps_in(proposal.pause_s))
            self._bridged = max(self._bridged, self._closing)
            found.append(self._paused)
        if quiet >= self._closing:
            found += self.closed()
            self._bridged, self._closed_until = self._close, speech.end + self._close // 3
        return found

    def closed(self) -> list[Segment]:
        """Makes the tentative segment final, if there is one."""
        paused, self._paused = self._paused, None
        return [replace(paused, final=True)] if paused else []

    def time_s(self, step: int) -> float:
        return self.origin_s + max(0, step) * STEP_S

    def cut(self, first: int, end: int) -> Utterance:
        """With as much of its margins as it has."""
        oldest = self._heard - len(self._blocks) * BLOCK_STEPS
        first = max(first, oldest)
        start = max(oldest, first - self._margin, min(first, self._closed_until))
        skipped = (start - oldest) // BLOCK_STEPS
        samples, embeddings = map(np.concatenate, zip(*islice(self._blocks, skipped, None), strict=True))
        at, delay = oldest + skipped * BLOCK_STEPS, self._encoder.delay_steps[0]
        return Utterance(
            samples[(start - at) * STEP_SAMPLES : (end + self._margin - at) * STEP_SAMPLES],
            slice((first - start) * STEP_SAMPLES, (end - start) * STEP_SAMPLES),
            np.concatenate([embeddings, self._resting, self._resting])[first - at + delay : end - at + delay],
            np.frombuffer(self._marks[first - self._heard :][: end - first], np.uint8) > 0,
            self.origin_s + np.arange(first, end) * STEP_S,
        )

    def _last_speech(self) -> Speech | None:
        """The last runs of speech, back to a gap that closes an utterance. A run that may still grow is no click."""
        oldest, runs, found = self._heard - len(self._marks), list[list[int]](), None
        for stretch in self._stretch.finditer(self._marks, max(0, self._closed_until - oldest)):
            first, end = oldest + stretch.start(), oldest + stretch.end()
            if runs and first - runs[-1][1] < self._lull:
                runs[-1][1] = end
            else:
                runs.append([first, end])
        for first, end in runs:
            if end - first >= self._least or self.known - end < self._lull:
                found = Speech(found.first if found and self._joins(found, first, end) else first, first, end)
        return found

    def _joins(self, before: Speech, first: int, end: int) -> bool:
        """A gap that was not seen as a pause at the time was made by later marks, and a farther talker may have spoken
        up to it."""
        if first - before.end < self._pause + BLOCK_STEPS:
            return True
        if first - before.end < self._bridged and any(before.end <= step < first for step in self._pauses):
            return True
        # Later marks may also widen a gap that was bridged, which must not lose what came before it.
        least = self._peak(first, end) / 10 ** (self.settings.farther_db / 10)
        return first - before.end < self._bridged + self._lull and self._peak(before.resumed, before.end) > least

    def _sounds_on(self, speech: Speech) -> bool:
        """Whether the pause holds a sound that the background does not explain."""
        settings, usual = self.settings, sorted(self._energies)[len(self._energies) // 3]
        ringing = self._peak(speech.first, self._heard) / 10 ** (settings.ringing_db / 10)
        now = self._peak(self._heard - 2 * BLOCK_STEPS, self._heard)
        return now > max(ringing, usual * 10 ** (settings.above_background_db / 10))

    def _peak(self, first: int, end: int) -> float:
        """The highest energy of the blocks that hold these steps."""
        oldest = self._heard - len(self._energies) * BLOCK_STEPS
        start, stop = max(0, first - oldest) // BLOCK_STEPS, -(-max(0, end - oldest) // BLOCK_STEPS)
        return max(islice(self._energies, start, stop), default=0.0)
