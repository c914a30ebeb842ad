"""Proposes the commands that are heard anywhere, with no pause around them: wake phrases and priority commands."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from avedge.arrays import Floats
from avedge.features.voice.streaming import BLOCK_STEPS
from avedge.stream.base import Segment
from avedge.stream.endpointer import Endpointer, steps_in
from avedge.stream.search import Match, Search

_PREFIX_PACES = (0.75, 1.0, 1.3)


class Spotter:
    """Gives a match of these classes once it has stopped improving, and no longer command may be growing around it."""

    def __init__(self, endpointer: Endpointer, search: Search, classes: Collection[int]) -> None:
        self._endpointer, self._search, self._templates = endpointer, search, search.templates
        self._own = np.isin(search.templates.classes, [*classes])
        self._least, self._longest = map(steps_in, (endpointer.settings.least_speech_s, endpointer.settings.longest_s))
        self._pending: Match | None = None
        self._given: Match | None = None

    def push(self, scores: Floats | None) -> list[Segment]:
        """Takes the search's scores for a block, or None if the encoder rested."""
        found, end = [], self._endpointer.embedded
        if scores is not None and scores[:, self._own].max() >= self._templates.inner_score:
            for match in self._search.good(end - BLOCK_STEPS + 1):
                if not self._own[match.template] or _is_no_better(match, self._given):
                    continue
                if self._pending and not _overlap(match, self._pending):
                    found += self._give(self._pending)
                if not _is_no_better(match, self._pending):
                    self._pending = match
        if self._pending and (scores is None or self._is_whole(self._pending)):
            found += self._give(self._pending)
        return found

    def _is_whole(self, match: Match) -> bool:
        if self._endpointer.embedded - match.end < self._templates.settling_steps:
            return False
        if self._endpointer.embedded - match.first > self._longest - BLOCK_STEPS:
            return True
        templates = self._templates
        patient = self._endpointer.embedded - match.end < templates.host_steps
        hosts = templates.holding(int(templates.classes[match.template])) if patient else set()
        return all(
            each.total / match.total
            < (templates.host_share if templates.classes[each.template] in hosts else templates.rival_share)
            for each in self._rivals(match, self._search.under_way())
        )

    def _rivals(self, match: Match, others: Iterable[Match]) -> list[Match]:
        """Those of other classes, with longer templates, that hold most of it."""
        classes, lengths, middle = self._templates.classes, self._templates.lengths, (match.first + match.end) / 2
        return [
            other
            for other in others
            if other.first < middle < other.end
            and classes[other.template] != classes[match.template]
            and lengths[other.template] > self._templates.rival_length * lengths[match.template]
        ]

    def _give(self, match: Match) -> list[Segment]:
        self._pending, self._given = None, match
        if not self._can_be_cut(match):
            return []
        segment, speech = self._segment(match), self._endpointer.speech
        begins = speech and match.first - speech.first <= self._templates.slack_steps
        if begins and self._templates.pause_after_s(segment.source.embeddings):
            return []  # its utterance will show
        rivals = self._rivals(match, self._search.good(match.first))
        host = max(rivals, key=lambda each: each.total, default=match)
        longer = host.total > match.total and self._can_be_cut(host)
        return [replace(segment, within=self._segment(host) if longer else None)]

    def _can_be_cut(self, match: Match) -> bool:
        return (
            match.end - max(0, match.first) >= self._least and self._endpointer.embedded - match.first <= self._longest
        )

    def _segment(self, match: Match) -> Segment:
        endpointer, slack = self._endpointer, self._templates.slack_steps
        first = max(0, match.first - slack)
        wider = endpointer.cut(first, min(match.end + slack, endpointer.known))
        segment = wider.part(max(0, match.first) - first, match.end - first).segment()
        since_s = min(segment.start_s, endpointer.time_s(endpointer.speech.first if endpointer.speech else match.first))
        return replace(segment, spotted_in_s=since_s)


class Prefixes:
    """For a model with no templates: the first moments after each lull, as long as each class usually is."""

    def __init__(self, endpointer: Endpointer, usual_lengths_s: Iterable[float]) -> None:
        self._endpointer, self._lull = endpointer, steps_in(endpointer.settings.lull_s)
        self._lengths = {steps_in(round(each * pace, 1)) for each in usual_lengths_s for pace in _PREFIX_PACES}
        self._given = (0, 0)  # the end of the last, and its length

    def push(self, scores: Floats | None) -> list[Segment]:
        endpointer, (given_end, given) = self._endpointer, self._given
        if not (speech := endpointer.speech):
            return []
        given, said = given * (speech.resumed < given_end), speech.end - speech.resumed
        lulled = self._lull <= endpointer.known - speech.end < self._lull + BLOCK_STEPS
        lengths = (*self._lengths, said * (lulled and said <= 1.2 * max(self._lengths)))
        due = max((length for length in lengths if given < length <= said), default=0)
        if not due or endpointer.known - speech.resumed > steps_in(endpointer.settings.longest_s):
            return []
        self._given = speech.resumed + due, due
        prefix = endpointer.cut(speech.resumed, speech.end).part(0, due).segment()
        return [replace(prefix, spotted_in_s=endpointer.time_s(speech.first))]


def _overlap(first: Match, second: Match) -> bool:
    """By more than half of the shorter."""
    shared = min(first.end, second.end) - max(first.first, second.first)
    return 2 * shared > min(first.end - first.first, second.end - second.first)


def _is_no_better(match: Match, other: Match | None) -> bool:
    return other is not None and match.total <= other.total and _overlap(match, other)
