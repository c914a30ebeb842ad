"""Says when to decide, which pieces an utterance has, and which segments of different streams are one command."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from avedge.media.medium import PICTURE
from avedge.model.attention import Attention
from avedge.model.classifier import Scores
from avedge.recognise.contract import Controls, Decider, Decision
from avedge.recognise.events import Answer
from avedge.rules import PRIORITY, WAKE
from avedge.stream.base import Segment, Segmenter, Update

if TYPE_CHECKING:
    from avedge.model.commands import CommandModel

_MEMORY_S = 15.0  # more than the window, the longest gesture, and the skew between streams
_SLOWEST_PACE = 1.5  # of a command, over the length of its usual take


@dataclass(eq=False)
class _Candidate:
    stream: str
    segment: Segment
    since_s: float  # the start of the utterance or movement that it is, or is a piece of
    is_piece: bool = False
    scores: Scores | None = None  # None while it cannot be a command
    judged: bool = False
    gave: str | None = None  # the command of the event that it was part of
    gave_until_s: float = -math.inf  # its end at that time
    joined: set[str] = field(default_factory=set)  # the streams that have had their part in that event

    @property
    def spotted(self) -> bool:
        return self.segment.spotted_in_s is not None

    @property
    def best_llr(self) -> float:
        return float(self.scores.llrs.max()) if self.scores else -math.inf

    @property
    def best_class(self) -> int | None:
        return int(self.scores.llrs.argmax()) if self.scores else None

    def overlaps(self, segment: Segment) -> bool:
        return self.segment.start_s < segment.end_s and segment.start_s < self.segment.end_s

    def gave_most_of(self, segment: Segment) -> bool:
        shared_s = min(self.gave_until_s, segment.end_s) - max(self.segment.start_s, segment.start_s)
        return 2 * shared_s > min(segment.end_s - segment.start_s, self.gave_until_s - self.segment.start_s) > 0

    def gap_s(self, other: "_Candidate") -> float:
        return max(self.segment.start_s - other.segment.end_s, other.segment.start_s - self.segment.end_s)


class Arbiter:
    """The `Decider` of a model of commands."""

    def __init__(self, model: "CommandModel", previous: Decider | None) -> None:
        self._model, self._commands, self._fusion = model, model.commands, model.commands.fusion
        old = previous.segmenters if isinstance(previous, Arbiter) else {}
        self.segmenters: dict[str, Segmenter] = {
            name: stream.segmenter(old.get(name)) for name, stream in model.streams.items()
        }
        for name, segmenter in self.segmenters.items():
            segmenter.spot({each: model.classifiers[name].lengths_s[each] for each in model.commands.anywhere[name]})
        self._candidates: list[_Candidate] = []
        self._active_since_s: dict[str, float | None] = {}  # of the streams that are being fed
        self._foreseen: dict[str, tuple[object, Scores | None]] = {}  # a segment's key, and its scores
        self._attention: Attention = previous._attention if isinstance(previous, Arbiter) else Attention()
        if isinstance(previous, Arbiter):
            self._active_since_s = {s: since_s for s, since_s in previous._active_since_s.items() if s in model.streams}
            self._candidates = [each for each in previous._candidates if each.stream in model.streams]
            for each in self._candidates:
                each.scores = each.scores and self._score(each.stream, each.segment)

    def stop_waiting_for(self, stream: str) -> None:
        self._active_since_s.pop(stream, None)

    def step(self, stream: str, update: Update, read_s: float, controls: Controls) -> list[Decision]:
        self._active_since_s[stream] = update.active_since_s
        if update.foreseen:
            self._foreseen[stream] = update.foreseen.key, self._score(stream, update.foreseen)
        if not self._candidates and not update.segments:
            return []
        decisions = []
        for segment in update.segments:
            if segment.refusal:
                decisions += self._explained(stream, segment, read_s, controls)
                continue
            admit = self._admit if segment.spotted_in_s is None else self._admit_spotted
            for candidate in admit(stream, segment, self._fusion.threshold(controls.sensitivity)):
                decisions += self._at_once(candidate, read_s, controls)
        for each in self._own(stream):
            if update.active_since_s == each.since_s and not (each.spotted or (each.is_piece and each.segment.final)):
                each.scores = None  # it went on, so it was not the whole of what was said or done
        decisions += self._judge_all(update.time_s, read_s, controls)
        self._candidates = [each for each in self._candidates if abs(update.time_s - each.segment.end_s) < _MEMORY_S]
        return decisions

    def finish(self, read_s: float, controls: Controls) -> list[Decision]:
        return self._judge_all(float("inf"), read_s, controls)

    def _own(self, stream: str) -> list[_Candidate]:
        return [each for each in self._candidates if each.stream == stream]

    def _rule(self, command: str | None) -> str | None:
        return self._commands.rules.get(command or "")

    def _score(self, stream: str, segment: Segment) -> Scores | None:
        if segment.end_s - segment.start_s > self._model.classifiers[stream].longest_s or not segment.resembles:
            return None
        key, scores = self._foreseen.pop(stream, (None, None))
        return scores if key is not None and key == segment.key else self._model.score(stream, segment)

    def _explained(self, stream: str, segment: Segment, read_s: float, controls: Controls) -> list[Decision]:
        """A rejection, if the segment would have been a command but for its refusal."""
        judged = (each.gave or each.best_llr > 0 for each in self._own(stream) if each.overlaps(segment))
        if not controls.explains or any(judged) or not (scores := self._model.score(stream, segment)):
            return []
        answer = self._commands.decide({stream: scores}, controls.sensitivity).answer
        refused = replace(answer, command=None, reason=segment.refusal)
        return [Decision(refused, segment.start_s, segment.end_s, read_s, segment.start_s)] if answer.command else []

    def _admit_spotted(self, stream: str, segment: Segment, threshold: float) -> list[_Candidate]:
        """Unless it gave an event already, or is only a part of a longer command."""
        assert segment.spotted_in_s is not None
        if any(each.gave_most_of(segment) for each in self._own(stream)):
            return []
        candidate = _Candidate(stream, segment, segment.spotted_in_s, scores=self._score(stream, segment))
        if host := segment.within:  # which must match in every part, as it would if it stood alone
            scores = self._score(stream, replace(host, spotted_in_s=None))
            longer = _Candidate(stream, host, segment.spotted_in_s, scores=scores)
            if longer.best_llr > min(threshold + self._fusion.priority_allowance, candidate.best_llr):
                candidate = longer
        if candidate.best_class not in self._commands.anywhere[stream]:
            return []
        self._candidates.append(candidate)
        return [candidate]

    def _admit(self, stream: str, segment: Segment, threshold: float) -> list[_Candidate]:
        """The segment, if it is new or has grown; and its pieces, if it is no command as a whole."""
        known = [each for each in self._own(stream) if each.since_s == segment.start_s and not each.spotted]
        whole = next((each for each in known if not each.is_piece), None)
        if whole and whole.segment.end_s == segment.end_s and (whole.scores or whole.segment.source is segment.source):
            for each in known:
                each.segment = replace(each.segment, final=segment.final or each.segment.final)
            return []
        if whole is None:
            self._candidates.append(whole := _Candidate(stream, segment, segment.start_s))
        whole.segment, whole.scores, whole.judged = segment, self._score(stream, segment), False
        # A wake phrase with a short command after it may pass for the wake phrase alone.
        if whole.best_llr > threshold and not whole.gave and whole.best_class not in self._commands.anywhere[stream]:
            return [whole]
        if pieces := self._pieces(whole, threshold):
            whole.scores = None
            self._candidates += pieces
        return pieces or [whole]

    def _pieces(self, whole: _Candidate, threshold: float) -> list[_Candidate]:
        """The commands in it, after the last wake phrase or command that it gave, if all of that is taught pieces."""
        stream, segment = whole.stream, whole.segment
        given_s = (
            each.gave_until_s
            for each in self._own(stream)
            if each.gave_until_s > segment.start_s and not (each.spotted and self._rule(each.gave) == PRIORITY)
        )
        for reading in self._model.streams[stream].readings(segment, max(given_s, default=None)):
            pieces = []
            for part in reading:
                piece = replace(part, final=segment.final or part is not reading[-1])
                pieces.append(_Candidate(stream, piece, whole.since_s, True, self._score(stream, piece)))
                if pieces[-1].best_llr <= threshold:
                    break
            else:
                commands = [each for each in pieces if each.best_class in self._commands.classes[stream]]
                ordinary = [each for each in commands if each.best_class not in self._commands.anywhere[stream]]
                if len(ordinary) < 2 or min(each.best_llr for each in ordinary) > threshold + self._fusion.row_margin:
                    return commands
        return []

    def _at_once(self, candidate: _Candidate, read_s: float, controls: Controls) -> list[Decision]:
        """A wake phrase or a priority command waits for nothing, unless it may yet turn out to be another command."""
        stream, scores = candidate.stream, candidate.scores
        if not scores or candidate.best_class not in self._commands.anywhere[stream]:
            return []
        if self._commands.classes[stream].count(candidate.best_class) > 1 or self._may_be_prefix(candidate):
            return []
        verdict = self._commands.decide({stream: scores}, controls.sensitivity, self._muted([candidate], controls))
        if verdict.answer.command:
            return self._conclude(verdict.answer, [candidate], read_s, controls)
        if candidate.spotted:  # its utterance may still be a command
            candidate.scores = None
            if self._rule(best := verdict.answer.best) == PRIORITY and self._adds_nothing(
                candidate, [candidate], str(best)
            ):
                return []  # a slurred repetition
            return [self._decision(verdict.answer, [candidate], read_s)]
        return []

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
        if waited_s < fusion.long_wait_s and any(map(self._may_be_prefix, [candidate, *near])):
            return True
        index, paired = candidate.best_class, {other.stream for other in self._free_near(candidate)}
        if (
            index is not None
            and self._commands.adding_streams(candidate.stream, index) & {*self._active_since_s} - paired
        ):
            urgent = index in self._commands.anywhere[candidate.stream]
            if waited_s < (fusion.priority_wait_s if urgent else fusion.window_s):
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
        prefixes = self._model.classifiers[candidate.stream].prefixes
        return not candidate.segment.final and candidate.best_class in prefixes

    def _agree(self, first: _Candidate, second: _Candidate) -> bool:
        """Whether both name one command, and neither by mere chance."""
        least_llr = self._fusion.clear - self._fusion.agreement
        if min(first.best_llr, second.best_llr) < least_llr:
            return False
        classes, best = self._commands.classes, (first.best_class, second.best_class)
        return best in [*zip(classes[first.stream], classes[second.stream], strict=True)]

    def _judge(self, candidate: _Candidate, read_s: float, controls: Controls) -> list[Decision]:
        """Together with the best free segment that each other stream has nearby."""
        free = [other for other in self._free_near(candidate) if self._may_pair(candidate, other)]
        partners = {
            other.stream: other for other in sorted(free, key=lambda other: (not other.spotted, other.best_llr))
        }
        parts = [candidate, *partners.values()]
        for part in parts:
            part.judged = True
        just_given = [earlier.gave for earlier in self._fired_near(candidate) if earlier.gave and not partners]
        scores = {part.stream: part.scores for part in parts if part.scores}
        answer = self._commands.decide(scores, controls.sensitivity, self._muted(parts, controls), just_given).answer
        if any(part.spotted for part in parts) and self._rule(answer.command) not in (PRIORITY, WAKE):
            return []
        return self._conclude(answer, parts, read_s, controls)

    def _muted(self, parts: list[_Candidate], controls: Controls) -> list[str]:
        spans = ((part.stream, part.segment.start_s, part.segment.end_s) for part in parts)
        return [stream for stream, *span_s in spans if controls.is_muted(self.segmenters[stream].medium, *span_s)]

    def _free_near(self, candidate: _Candidate) -> list[_Candidate]:
        return [other for other in self._near(candidate) if other.scores and not other.gave]

    def _may_pair(self, candidate: _Candidate, other: _Candidate) -> bool:
        """A stray sound must not take a gesture away from a clearer phrase, which may contradict it."""
        rivals = (each.best_llr for each in self._free_near(other) if each.stream == candidate.stream)
        return self._agree(candidate, other) or candidate.best_llr >= max(rivals)

    def _fired_near(self, candidate: _Candidate) -> list[_Candidate]:
        """Nearby segments that gave an event to which this candidate's stream has not contributed."""
        fired = (other for other in self._near(candidate) if other.gave and self._rule(other.gave) != WAKE)
        return [other for other in fired if candidate.stream not in other.joined]

    def _conclude(self, answer: Answer, parts: list[_Candidate], read_s: float, controls: Controls) -> list[Decision]:
        decision = self._decision(answer, parts, read_s)
        if not answer.command:
            return [decision]
        if any(self._adds_nothing(part, parts, answer.command) for part in parts):
            return []
        agreeing = {part.stream for part in parts if answer.streams[part.stream].best == answer.command}
        muted = agreeing <= {*self._muted(parts, controls)}
        gestured = any(self.segmenters[stream].medium is PICTURE for stream in agreeing)
        if reason := self._attention.refusal(decision, self._commands, controls, muted=muted, gestured=gestured):
            for part in parts:
                part.scores = None
            return [decision._replace(answer=replace(answer, command=None, reason=reason))]
        for part in parts:
            part.gave, part.gave_until_s = answer.command, part.segment.end_s
            part.joined = agreeing if part.stream in agreeing else set(self.segmenters)
        return [decision]

    def _adds_nothing(self, part: _Candidate, parts: list[_Candidate], command: str) -> bool:
        """Whether it belongs to an event that was given already: in its own stream, or by another without it."""
        repeat_s = self._fusion.repeat_s if self._rule(command) == PRIORITY else -math.inf
        same = [
            each
            for each in self._own(part.stream)
            if each.gave_most_of(part.segment) or part.segment.start_s - each.gave_until_s < repeat_s
        ]
        partner_gap_s = min((part.gap_s(other) for other in parts if other is not part), default=math.inf)
        for earlier in same + [each for each in self._fired_near(part) if part.gap_s(each) < partner_gap_s]:
            if earlier.gave == command:
                earlier.joined.add(part.stream)
                part.gave, part.gave_until_s, part.joined = command, part.segment.end_s, earlier.joined
                return True
        return False

    def _decision(self, answer: Answer, parts: list[_Candidate], read_s: float) -> Decision:
        start_s, end_s = min(part.segment.start_s for part in parts), max(part.segment.end_s for part in parts)
        return Decision(answer, start_s, end_s, read_s, min(part.since_s for part in parts))
