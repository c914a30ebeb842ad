"""Says which spans of 16 kHz sound are worth verifying, from the endpointer's utterances and the search's matches."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from avedge.arrays import Floats
from avedge.features.voice.streaming import BLOCK_SAMPLES, BLOCK_STEPS
from avedge.reasons import IN_SENTENCE, TOO_NOISY
from avedge.stream.base import Segment
from avedge.stream.endpointer import Endpointer, Endpointing, Proposal, Speech, steps_in
from avedge.stream.search import Match, Search
from avedge.stream.spotter import Prefixes, Spotter
from avedge.stream.templates import Templates
from avedge.stream.utterance import Utterance

_CLEAR_NORM = 0.7  # of an embedding; below this, a miss is put down to noise. It changes no decision


class Proposer:
    def __init__(self, settings: Endpointing, origin_s: float) -> None:
        self.endpointer = Endpointer(settings, origin_s)
        times_s = settings.least_speech_s, settings.lull_s, settings.pause_s, settings.longest_s
        self._least, self._lull, self._pause, self._longest = map(steps_in, times_s)
        self._search: Search | None = None
        self._spotter: Spotter | Prefixes | None = None
        self._verified = (0, 0)  # the first step and the end of the last utterance that was proposed
        self._strong: int | None = None  # where a strong match that is not yet explained was first seen

    def search_for(self, templates: Templates | None, anywhere: Mapping[int, float]) -> None:
        """With no templates, every utterance is worth verifying. `anywhere` is as a segmenter has it."""
        self._search, self._spotter = Search(templates, self.endpointer.memory_steps) if templates else None, None
        for embeddings, end in self.endpointer.past():
            self._look(embeddings, end)
        if anywhere and self._search:
            self._spotter = Spotter(self.endpointer, self._search, anywhere)
        elif anywhere:
            self._spotter = Prefixes(self.endpointer, anywhere.values())

    def push(self, block: Floats) -> list[Segment]:
        """Takes BLOCK_SAMPLES."""
        embeddings = self.endpointer.hear(block)
        scores = None if embeddings is None else self._look(embeddings, self.endpointer.embedded)
        spotted = self._spotter.push(scores) if self._spotter else []
        return spotted + self.endpointer.utterances(self._propose) + self._left_over()

    def flush(self, rest: Floats) -> list[Segment]:
        """Ends the sound with `rest`, which is shorter than a block."""
        silence = np.zeros(BLOCK_SAMPLES, np.float32)
        found = self.push(np.concatenate([rest, silence[len(rest) :]])) + self.push(silence)
        for _ in range(self._pause):  # the marks of silence end long before
            if self.endpointer.active_since_s is None:
                break
            found += self.push(silence)
        last = self.endpointer.closed()
        return [each for each in found if not any(each.source is final.source for final in last)] + last

    def _look(self, embeddings: Floats, end: int) -> Floats | None:
        if not self._search:
            return None
        scores = self._search.push(embeddings, end)
        if self._strong is None and scores.max() >= self._search.templates.strong_score:
            self._strong = end - BLOCK_STEPS + 1
        return scores

    def _propose(self, speech: Speech) -> Proposal | None:
        """The utterance; or the command in it, if the rest is only noise that was marked as speech."""
        too_long = speech.end - speech.first > self._longest
        if too_long and not isinstance(self._spotter, Spotter):
            return None
        whole = self.endpointer.cut(max(speech.first, speech.end - self._longest), speech.end)
        if not self._search:
            return Proposal(whole.segment())
        templates, slack = self._search.templates, self._search.templates.slack_steps
        fluent = whole.without_pauses(self._pause, templates.kept_pause_steps)
        if too_long:  # but a wake phrase may lie in it
            return Proposal(replace(fluent.segment(), resembles=False))
        pause_s = templates.pause_after_s(fluent.embeddings)
        inner = self._search.best(speech.first, speech.end + slack)
        if inner and inner.score >= templates.inner_score and self._is_all_that_was_said(inner, speech, whole):
            self._verified = inner.first, inner.end
            only = self.endpointer.cut(max(speech.first, inner.first), min(speech.end, inner.end))
            return Proposal(only.segment(), pause_s)
        if fluent is whole:
            match = self._search.best(speech.end - slack, speech.end + slack)
            fills = match is not None and 2 * (match.end - match.first) >= speech.end - speech.first - slack
            resembles = match is not None and fills and match.score >= templates.least_score
        else:
            resembles = templates.likeness(fluent.embeddings) >= templates.least_score
        self._verified = (speech.first, speech.end) if resembles else self._verified
        return Proposal(replace(fluent.segment(), resembles=resembles), pause_s)

    def _is_all_that_was_said(self, match: Match, speech: Speech, utterance: Utterance) -> bool:
        """Whether much lies beside a match, and hardly a step of it is embedded as surely as the match's are."""
        assert self._search
        norms = np.sqrt(np.vecdot(utterance.embeddings, utterance.embeddings))
        steps = speech.first + np.arange(len(norms))
        inside, near = ((steps >= match.first - by) & (steps < match.end + by) for by in (0, BLOCK_STEPS))
        if inside.sum() < self._least or (~near).sum() < self._lull:
            return False
        return bool((norms[~near] > self._search.templates.sure_norm * np.median(norms[inside])).sum() < self._least)

    def _left_over(self) -> list[Segment]:
        """The best strong match of an utterance, if it was not the whole of it."""
        if self._strong is None or not self._search:
            return []
        endpointer, slack = self.endpointer, self._search.templates.slack_steps
        patience = self._pause + slack if endpointer.active_since_s is None else self._longest // 2
        if endpointer.known - self._strong < patience:
            return []
        match, self._strong = self._search.best(self._strong, endpointer.known), None
        if match is None or not self._least <= match.end - max(match.first, 0) <= self._longest // 2:
            return []
        if max(abs(match.first - self._verified[0]), abs(match.end - self._verified[1])) <= slack:
            return []
        cut = endpointer.cut(match.first, match.end)
        bare = cut._replace(samples=cut.samples[cut.speech], speech=slice(0, cut.speech.stop - cut.speech.start))
        clear = np.median(np.linalg.norm(cut.embeddings, axis=1)) > _CLEAR_NORM
        return [replace(bare.segment(), refusal=IN_SENTENCE if clear else TOO_NOISY, final=False)]
