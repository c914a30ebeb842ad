"""Says when to decide, and which segments of different streams belong to one command."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from avedge.model.classifier import Scores
from avedge.reasons import TOO_FAR
from avedge.recognise.contract import Controls, Decider, Decision
from avedge.recognise.events import Answer
from avedge.stream.base import Segment, Segmenter, Update

if TYPE_CHECKING:
    from avedge.model.commands import CommandModel

_MEMORY_S = 15.0  # more than the window, the longest gesture, and the skew between streams
_LULL_S = 0.4
_SLOWEST_PACE = 1.5  # of a command, over the length of its usual take


@dataclass(eq=False)
class _Candidate:
    stream: str
    segment: Segment
    scores: Scores | None = None  # None while it cannot be a command
    judged: bool = False
    gave: str | None = None  # the command of the event that it was part of
    joined: set[str] = field(default_factory=set)  # the streams that have had their part in that event

    @property
    def best_llr(self) -> float:
        return float(self.scores.llrs.max()) if self.scores else -math.inf

    def overlaps(self, segment: Segment, slack_s: float = 0.0) -> bool:
        return self.segment.start_s < segment.end_s and segment.start_s < self.segment.end_s + slack_s

    def gap_s(self, other: "_Candidate") -> float:
        return max(self.segment.start_s - other.segment.end_s, other.segment.start_s - self.segment.end_s)


class Arbiter:
    """The `Decider` of a model of commands."""

    def __init__(self, model: "CommandModel", previous: Decider | None) -> None:
        self._model, self._fusion = model, model.commands.fusion
        old = previous.segmenters if isinstance(previous, Arbiter) else {}
        self.segmenters: dict[str, Segmenter] = {
            name: stream.segmenter(old.get(name)) for name, stream in model.streams.items()
        }
        for name, segmenter in self.segmenters.items():
            segmenter.prefix_lengths_s = model.priority_lengths_s(name)
        self._candidates: list[_Candidate] = []
        self._active_since_s: dict[str, float | None] = {}
        self._foreseen: dict[str, tuple[object, Scores | None]] = {}  # a segment's key, and its scores
        if isinstance(previous, Arbiter):
            self._active_since_s = {s: since_s for s, since_s in previous._active_since_s.items() if s in model.streams}
            self._candidates = [each for each in previous._candidates if each.stream in model.streams]
            for each in self._candidates:
                each.scores = each.scores and self._score(each.stream, each.segment)

    def stop_waiting_for(self, stream: str) -> None:
        self._active_since_s[stream] = None

    def step(self, stream: str, update: Update, read_s: float, controls: Controls) -> list[Decision]:
        self._active_since_s[stream] = update.active_since_s
        if update.foreseen:
            self._foreseen[stream] = update.foreseen.key, self._score(stream, update.foreseen)
        if not self._candidates and not update.segments:
            return []
        decisions = []
        for segment in update.segments:
            if segment.refusal not in (None, TOO_FAR):
                decisions += self._explained(stream, segment, read_s, controls)
                continue
            candidate = self._admit(stream, segment)
            if candidate.scores and self._model.commands.priority_classes(stream):
                answer, by_priority = self._model.commands.decide({stream: candidate.scores}, controls.sensitivity)
                if by_priority and answer.command != candidate.gave:
                    decisions += self._conclude(answer, [candidate], read_s)
            if segment.prefix:
                candidate.scores = None
        for each in self._candidates:
            if each.stream == stream and update.active_since_s == each.segment.start_s:
                each.scores = None  # it went on, so it was not the whole of what was said or done
        decisions += self._judge_all(update.time_s, read_s, controls)
        self._candidates = [each for each in self._candidates if abs(update.time_s - each.segment.end_s) < _MEMORY_S]
        return decisions

    def finish(self, read_s: float, controls: Controls) -> list[Decision]:
        return self._judge_all(float("inf"), read_s, controls)

    def _score(self, stream: str, segment: Segment) -> Scores | None:
        too_long = segment.end_s - segment.start_s > self._model.classifiers[stream].longest_s and not segment.prefix
        if too_long or segment.refusal:
            return None
        key, scores = self._foreseen.pop(stream, (None, None))
        return scores if key is not None and key == segment.key else self._model.score(stream, segment)

    def _explained(self, stream: str, segment: Segment, read_s: float, controls: Controls) -> list[Decision]:
        """A rejection, if the segment would have been a command but for its refusal."""
        judged = (
            each.gave or each.best_llr > 0
            for each in self._candidates
            if each.stream == stream and each.overlaps(segment)
        )
        if not controls.explains or any(judged):
            return []
        if not (scores := self._model.score(stream, segment)):
            return []
        answer = self._model.commands.decide({stream: scores}, controls.sensitivity).answer
        refused = replace(answer, command=None, reason=segment.refusal)
        return [Decision(refused, segment.start_s, segment.end_s, read_s)] if answer.command else []

    def _admit(self, stream: str, segment: Segment) -> _Candidate:
        own = [each for each in self._candidates if each.stream == stream]
        # What follows a prefix that fired, with no pause, is the same utterance, though its start may have moved.
        known = next((c for c in own if c.gave and c.segment.prefix and c.overlaps(segment, _LULL_S)), None)
        known = known or next((c for c in own if c.segment.start_s == segment.start_s), None)
        if known is None:
            self._candidates.append(known := _Candidate(stream, segment))
        if segment.prefix or segment.end_s != known.segment.end_s or not known.scores:
            known.scores, known.judged = self._score(stream, segment), False
        known.segment = segment
        return known

    def _near(self, candidate: _Candidate) -> list[_Candidate]:
        return [
            c for c in self._candidates if c.stream != candidate.stream and c.gap_s(candidate) <= self._fusion.window_s
        ]

    def _judge_all(self, now_s: float, read_s: float, controls: Controls) -> list[Decision]:
        decisions = []
        for each in self._candidates:
            if each.scores and not (each.judged or each.gave or self._must_wait(each, now_s, controls)):
                decisions += self._judge(each, read_s, controls)
        return decisions

    def _must_wait(self, candidate: _Candidate, now_s: float, controls: Controls) -> bool:
        """Whether it may yet be the start of a longer command, or a stream has a segment under way."""
        fusion, waited_s, near = self._fusion, now_s - candidate.segment.end_s, self._near(candidate)
        if waited_s < fusion.wait_s and any(map(self._may_be_prefix, [candidate, *near])):
            return True
        # A gesture that holds still for a moment may go on. Unless it agrees already, it could yet object.
        doubted = [each for other in near if not self._agree(candidate, other) for each in (candidate, other)]
        # Its own stream counts too if it is in doubt: it may be a cough, with the real phrase under way.
        unfinished = {s: since_s for s, since_s in self._active_since_s.items() if s != candidate.stream or doubted}
        unfinished |= {each.stream: each.segment.start_s for each in doubted if not each.segment.final}
        for stream, since_s in unfinished.items():
            if since_s is not None and not controls.is_muted(self.segmenters[stream].medium, now_s, now_s):
                classifier = self._model.classifiers[stream]
                usual = now_s - since_s <= _SLOWEST_PACE * max(classifier.lengths_s)
                if now_s - since_s <= classifier.longest_s and waited_s < (
                    fusion.long_wait_s if usual else fusion.wait_s
                ):
                    return True
        return False

    def _may_be_prefix(self, candidate: _Candidate) -> bool:
        if candidate.segment.final or not candidate.scores:
            return False
        return int(candidate.scores.llrs.argmax()) in self._model.classifiers[candidate.stream].prefixes

    def _agree(self, first: _Candidate, second: _Candidate) -> bool:
        """Whether both name one command, and neither by mere chance."""
        least_llr = self._fusion.clear - self._fusion.agreement
        if not (first.scores and second.scores) or min(first.best_llr, second.best_llr) < least_llr:
            return False
        classes, best = (
            self._model.commands.classes,
            (int(first.scores.llrs.argmax()), int(second.scores.llrs.argmax())),
        )
        return best in zip(classes[first.stream], classes[second.stream], strict=True)

    def _judge(self, candidate: _Candidate, read_s: float, controls: Controls) -> list[Decision]:
        """Together with the best free segment that each other stream has nearby."""
        free = [(other.best_llr, other) for other in self._free_near(candidate) if self._may_pair(candidate, other)]
        partners = {other.stream: other for _, other in sorted(free, key=lambda pair: pair[0])}
        parts = [candidate, *partners.values()]
        for part in parts:
            part.judged = True
        muted = [
            p.stream
            for p in parts
            if controls.is_muted(self.segmenters[p.stream].medium, p.segment.start_s, p.segment.end_s)
        ]
        just_given = [earlier.gave for earlier in self._fired_near(candidate) if earlier.gave and not partners]
        scores = {part.stream: part.scores for part in parts if part.scores}
        return self._conclude(
            self._model.commands.decide(scores, controls.sensitivity, muted, just_given).answer, parts, read_s
        )

    def _free_near(self, candidate: _Candidate) -> list[_Candidate]:
        return [other for other in self._near(candidate) if other.scores and not other.gave]

    def _may_pair(self, candidate: _Candidate, other: _Candidate) -> bool:
        """A stray sound must not take a gesture away from a clearer phrase, which may contradict it."""
        rivals = (each.best_llr for each in self._free_near(other) if each.stream == candidate.stream)
        return self._agree(candidate, other) or candidate.best_llr >= max(rivals)

    def _fired_near(self, candidate: _Candidate) -> list[_Candidate]:
        """Nearby segments that gave an event to which this candidate's stream has not contributed."""
        return [other for other in self._near(candidate) if other.gave and candidate.stream not in other.joined]

    def _conclude(self, answer: Answer, parts: list[_Candidate], read_s: float) -> list[Decision]:
        if answer.command:
            # A stream that comes later adds nothing to a command that another has given without it.
            for part in parts:
                partner_gap_s = min((part.gap_s(other) for other in parts if other is not part), default=float("inf"))
                for earlier in self._fired_near(part):
                    if earlier.gave == answer.command and part.gap_s(earlier) < partner_gap_s:
                        earlier.joined.add(part.stream)
                        part.gave, part.joined = earlier.gave, earlier.joined
                        return []
            agreeing = {part.stream for part in parts if answer.streams[part.stream].best == answer.command}
            for part in parts:
                part.gave, part.joined = answer.command, agreeing if part.stream in agreeing else set(self.segmenters)
        start_s, end_s = min(part.segment.start_s for part in parts), max(part.segment.end_s for part in parts)
        return [Decision(answer, start_s, end_s, read_s)]
