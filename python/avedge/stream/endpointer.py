"""Cuts 16 kHz sound into utterances: what the nearest talker says between two pauses of their own."""

import re
from collections import deque
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from avedge.arrays import Floats
from avedge.features.voice.streaming import (
    BLOCK_SAMPLES,
    BLOCK_STEPS,
    STEP_S,
    STEP_SAMPLES,
    StreamEncoder,
    stream_graph,
)
from avedge.media.sound import SAMPLE_RATE
from avedge.reasons import IN_SENTENCE, TOO_FAR, TOO_NOISY
from avedge.schema import Record
from avedge.stream.base import Segment
from avedge.stream.search import Match, Search, Templates

_SHORTEST_S = 0.15
_SILENCE = 2e-4  # a few steps of 16 bits
_RINGING_DB, _ABOVE_BACKGROUND_DB = 24, 15  # below an utterance's peak, and above the usual level
_SURE_NORM = 0.62  # of a match's usual one
_CLEAR_NORM = 0.7  # of an embedding; below this, a miss is put down to noise
_SLACK_STEPS = 12  # by which a match may end before its utterance does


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


ENDPOINTING = Record(
    Endpointing,
    encoder=bytes,
    **dict.fromkeys(["likely", "sure", "reach_s", "least_speech_s"], float),
    **dict.fromkeys(["lull_s", "pause_s", "close_s", "margin_s", "longest_s"], float),
)


class Utterance(NamedTuple):
    samples: Floats  # with its margins
    speech: slice  # of the samples
    embeddings: Floats | None = None  # the stream's, of the speech


def is_audible(sound: Floats) -> bool:
    return len(sound) >= _SHORTEST_S * SAMPLE_RATE and bool(np.ptp(sound) >= _SILENCE)


class _Speech(NamedTuple):
    """In steps."""

    first: int
    resumed: int  # after the last lull
    end: int


class Endpointer:
    """Gives a tentative segment at each pause, and a final one with the same start once the quiet has lasted.

    The encoder marks each step several times, and a later mark replaces an earlier one: a television is the nearest
    talker until someone nearer begins. So an utterance's start is read off the marks anew with each block.
    """

    def __init__(self, settings: Endpointing, origin_s: float = 0.0) -> None:
        self.origin_s = origin_s  # the time of the first sample
        self.active_since_s: float | None = None  # when the speech that is going on began; None in a pause
        self._settings, self._encoder = settings, StreamEncoder(settings.encoder)
        times_s = settings.least_speech_s, settings.lull_s, settings.pause_s, settings.close_s, settings.margin_s
        self._least, self._lull, self._pause, self._close, self._margin = (round(each / STEP_S) for each in times_s)
        self._longest = round(settings.longest_s / STEP_S)
        reach = rb"[\x00\x01]{0,%d}" % round(settings.reach_s / STEP_S)
        self._stretch = re.compile(rb"(?:\x01%b)?\x02+(?:%b\x01)?" % (reach, reach))
        self._levels = np.array([settings.likely, settings.sure], np.float32)
        self._columns = sorted(enumerate(self._encoder.delay_steps), key=lambda each: each[1])
        self._least_delay = self._columns[0][1]
        blocks = (self._longest + 2 * self._close + 2 * self._margin) // BLOCK_STEPS + 2
        self._blocks: deque[tuple[Floats, Floats]] = deque(maxlen=blocks)  # of samples, and of embeddings
        self._marks = bytearray(
            blocks * BLOCK_STEPS
        )  # 1 for likely speech and 2 for sure, up to the last step that was heard
        self._resting = np.zeros((BLOCK_STEPS, self._encoder.width), np.float32)
        self._heard = 0  # steps
        self._closed_until = 0
        self._pauses: deque[int] = deque(maxlen=blocks)  # steps that lay in a pause
        self._speech: _Speech | None = None
        self._paused: Segment | None = None
        self._given: tuple[int, float] = (0, 0.0)  # the end and the start of the last tentative segment
        self._prefixes_given = (0, 0)  # the end of the last, and its length
        self._verified = _Speech(0, 0, 0)
        self._search: Search | None = None
        self._strong: int | None = None  # where a strong match that is not yet explained was first seen

    def search_for(self, templates: Templates | None) -> None:
        """With none, every utterance is worth verifying."""
        if templates is not (self._search and self._search.templates):
            self._search = Search(templates, len(self._marks)) if templates else None
            for age, (_, embeddings) in reversed([*enumerate(reversed(self._blocks))]) if self._search else ():
                self._look(embeddings, self._heard - age * BLOCK_STEPS)

    def push(self, block: Floats, prefix_lengths_s: tuple[float, ...] = ()) -> list[Segment]:
        """Takes BLOCK_SAMPLES."""
        encoded, marks = self._encoder.push(block), self._marks
        self._heard += BLOCK_STEPS
        self._blocks.append((block, encoded.embeddings if encoded else self._resting))
        marks[:] = marks[BLOCK_STEPS:] + bytes(BLOCK_STEPS)
        if encoded:
            self._look(encoded.embeddings, self._heard)
            levels = self._levels.searchsorted(encoded.marks.T).tolist()
            for column, delay in self._columns:
                marks[-delay - BLOCK_STEPS : -delay] = levels[column]
        self._speech = self._last_speech()
        return self._prefixes(prefix_lengths_s) + self._utterances() + self._left_over()

    def flush(self, rest: Floats) -> list[Segment]:
        """Ends the sound with `rest`, which is shorter than a block."""
        silence = np.zeros(BLOCK_SAMPLES, np.float32)
        found = self.push(np.concatenate([rest, silence[len(rest) :]])) + self.push(silence)
        for _ in range(self._pause):  # the marks of silence end long before
            if self.active_since_s is None:
                break
            found += self.push(silence)
        last = [replace(self._paused, final=True)] if self._paused else []
        return [segment for segment in found if segment is not self._paused] + last

    @property
    def _known(self) -> int:
        """The steps that have a mark."""
        return self._heard - self._least_delay

    def _look(self, embeddings: Floats, heard: int) -> None:
        end = heard - self._encoder.delay_steps[0]
        if self._search and self._search.push(embeddings, end) and self._strong is None:
            self._strong = end - BLOCK_STEPS + 1

    def _last_speech(self) -> _Speech | None:
        """The last runs of speech, back to a gap that closes an utterance. A run that may still grow is no click."""
        oldest, runs, found = self._heard - len(self._marks), list[list[int]](), None
        for stretch in self._stretch.finditer(self._marks, max(0, self._closed_until - oldest)):
            first, end = oldest + stretch.start(), oldest + stretch.end()
            if runs and first - runs[-1][1] < self._lull:
                runs[-1][1] = end
            else:
                runs.append([first, end])
        for first, end in runs:
            if end - first >= self._least or self._known - end < self._lull:
                found = _Speech(found.first if found and self._joins(found.end, first) else first, first, end)
        return found

    def _joins(self, end: int, first: int) -> bool:
        """A gap that was not seen as a pause at the time was made by later marks: a farther talker spoke in it."""
        if first - end < self._pause + BLOCK_STEPS:
            return True
        return first - end < self._close and any(end <= step < first for step in self._pauses)

    def _utterances(self) -> list[Segment]:
        speech, found, (given_end, start_s) = self._speech, [], self._given
        if speech is None or speech.first >= given_end:
            found += [replace(self._paused, final=True)] if self._paused else []
            self._paused, self.active_since_s, self._given = None, None, (0, 0.0)
            if speech is None:
                return found
            start_s = self._time_s(speech.first)
        quiet = self._known - speech.end
        if quiet >= self._pause:
            self._pauses.append(self._known - self._lull)
        if quiet < self._pause or (quiet < self._close and not self._paused and self._sounds_on(speech)):
            self._paused, self.active_since_s = None, start_s
            return found
        self.active_since_s = None
        if not self._paused and speech.end - speech.first <= self._longest:
            segment = self._verifiable(speech)
            self._paused = replace(
                segment, start_s=start_s if given_end > speech.first else segment.start_s, final=False
            )
            self._given = speech.end, self._paused.start_s
            found.append(self._paused)
        if quiet >= self._close:
            found += [replace(self._paused, final=True)] if self._paused else []
            self._paused, self._closed_until = None, speech.end + self._close // 3
        return found

    def _sounds_on(self, speech: _Speech) -> bool:
        """Whether the pause holds a sound that the background does not explain. It may be a soft word."""
        energies = [float(samples @ samples) for samples, _ in self._blocks]
        peak, now = max(energies[(speech.first - self._heard) // BLOCK_STEPS :]), max(energies[-2:])
        usual = sorted(energies)[len(energies) // 3]
        return now > max(peak / 10 ** (_RINGING_DB / 10), usual * 10 ** (_ABOVE_BACKGROUND_DB / 10))

    def _verifiable(self, speech: _Speech) -> Segment:
        """The utterance; or the command in it, if the rest is only noise that was marked as speech."""
        whole = self._cut(speech.first, speech.end, self._margin)
        if not self._search:
            return whole
        templates, inner = self._search.templates, self._search.best(speech.first, speech.end + _SLACK_STEPS)
        if inner and inner.score >= templates.inner_score and self._is_all_that_was_said(inner, speech, whole.source):
            self._verified = _Speech(inner.first, inner.first, inner.end)
            return self._cut(max(speech.first, inner.first), min(speech.end, inner.end), self._margin)
        match = self._search.best(speech.end - _SLACK_STEPS, speech.end + _SLACK_STEPS)
        if match is None or match.score < templates.least_score:
            return replace(whole, refusal=TOO_FAR)
        if 2 * (match.end - match.first) < speech.end - speech.first - _SLACK_STEPS:
            return replace(whole, refusal=TOO_FAR)
        self._verified = speech
        return whole

    def _is_all_that_was_said(self, match: Match, speech: _Speech, utterance: Utterance) -> bool:
        """Whether much lies beside a match, and hardly a step of it is embedded as surely as the match's are."""
        assert utterance.embeddings is not None
        norms = np.sqrt(np.vecdot(utterance.embeddings, utterance.embeddings))
        steps = speech.first + np.arange(len(norms))
        inside, near = ((steps >= match.first - by) & (steps < match.end + by) for by in (0, BLOCK_STEPS))
        if inside.sum() < self._least or (~near).sum() < self._lull:
            return False
        return bool((norms[~near] > _SURE_NORM * np.median(norms[inside])).sum() < self._least)

    def _left_over(self) -> list[Segment]:
        """The best strong match of an utterance, if it was not the whole of it."""
        if self._strong is None or not self._search:
            return []
        waited = self._known - self._strong
        if waited < (self._pause + _SLACK_STEPS if self.active_since_s is None else self._longest // 2):
            return []
        match, self._strong = self._search.best(self._strong, self._known), None
        if match is None or not self._least <= match.end - max(match.first, 0) <= self._longest // 2:
            return []
        if max(abs(match.first - self._verified.first), abs(match.end - self._verified.end)) <= _SLACK_STEPS:
            return []
        segment = self._cut(match.first, match.end, 0, 0)
        clear = np.median(np.linalg.norm(segment.source.embeddings, axis=1)) > _CLEAR_NORM
        return [replace(segment, refusal=IN_SENTENCE if clear else TOO_NOISY, final=False)]

    def _prefixes(self, lengths_s: tuple[float, ...]) -> list[Segment]:
        """The first moments since a lull, as soon as each length of them was said, or the next lull has come.
        Each has the start of its utterance."""
        if not (speech := self._speech) or not lengths_s:
            return []
        given_end, given = self._prefixes_given
        given, said = given * (speech.resumed < given_end), speech.end - speech.resumed
        lengths = [round(each / STEP_S) for each in lengths_s]
        lulled = self._lull <= self._known - speech.end < self._lull + BLOCK_STEPS and said <= 1.2 * max(lengths)
        due = [length for length in (*lengths, said * lulled) if given < length <= said]
        if not due or self._heard - speech.resumed > self._longest:
            return []
        self._prefixes_given = speech.resumed + max(due), max(due)
        prefix = self._cut(speech.resumed, speech.resumed + max(due), 0)
        return [replace(prefix, start_s=self._time_s(speech.first), final=False, prefix=True)]

    def _time_s(self, step: int) -> float:
        return self.origin_s + max(0, step) * STEP_S

    def _cut(self, first: int, end: int, steps_after: int, steps_before: int | None = None) -> Segment:
        oldest = self._heard - len(self._blocks) * BLOCK_STEPS
        first = max(first, oldest)
        start = max(
            oldest, first - (self._margin if steps_before is None else steps_before), min(first, self._closed_until)
        )
        skipped = (start - oldest) // BLOCK_STEPS
        samples, embeddings = map(np.concatenate, zip(*islice(self._blocks, skipped, None), strict=True))
        at, delay = oldest + skipped * BLOCK_STEPS, self._encoder.delay_steps[0]
        utterance = Utterance(
            samples[(start - at) * STEP_SAMPLES : (end + steps_after - at) * STEP_SAMPLES],
            slice((first - start) * STEP_SAMPLES, (end - start) * STEP_SAMPLES),
            embeddings[first - at + delay : end - at + delay],
        )
        return Segment(utterance, self._time_s(first), self._time_s(end))
