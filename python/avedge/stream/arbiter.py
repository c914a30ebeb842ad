"""Pairs phrases with gestures, and says when to decide. It sees the streams merged in time order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from avedge.features.gesture import Motion
from avedge.features.gesture.window import trimmed
from avedge.features.movement import DENSE
from avedge.features.voice.utterances import Utterance
from avedge.model.commands import CommandModel
from avedge.model.decision import CONFLICT, TOO_FAR, Answer, Opinion
from avedge.stream.events import Event, NearMiss
from avedge.stream.movements import Movement
from avedge.stream.senses import Notice

WINDOW_S = 1.6  # a phrase and a gesture with at most this between them are one command
WAIT_CAP_S = 1.7  # the longest that a decision waits, after one stream's end, for the other to finish
_MEMORY_S = 15.0  # more than the window, the longest gesture, and the skew between streams
_NEAR_CONFIDENCE = 0.08


@dataclass(eq=False)
class _Sighting:
    stream: str
    source: Utterance | Movement
    opinion: Opinion | None
    judged: bool = False
    gave: str | None = None  # the command of the event that it was part of
    paired: bool = False  # that event has had its part from the other stream

    def gap_s(self, other: "_Sighting") -> float:
        return max(self.source.start_s - other.source.end_s, other.source.start_s - self.source.end_s)


@dataclass
class Arbiter:
    model: CommandModel
    sensitivity: float
    on_near_miss: Callable[[NearMiss], None] | None = None
    mutes: dict[str, list[tuple[float, float]]] = field(default_factory=dict)  # spans of the stream's clock
    _sightings: list[_Sighting] = field(default_factory=list)
    _active_since_s: dict[str, float | None] = field(default_factory=dict)
    _foreseen: tuple[Sequence[Motion], Opinion | None] | None = None  # a movement less its still ends

    def use(self, model: CommandModel) -> None:
        self.model, self._foreseen = model, None
        for sighting in self._sightings:
            sighting.opinion = sighting.opinion and self._opinion(sighting.stream, sighting.source)

    def forget(self, stream: str) -> None:
        """The stream has gone quiet for good, so nothing waits for it."""
        self._active_since_s[stream] = None

    def step(self, stream: str, notice: Notice, read_s: float, *, last: bool = False) -> list[Event]:
        self._active_since_s[stream] = notice.active_since_s
        if notice.foreseen and self.model.gesture_descriptors == DENSE:  # the others read the pause too
            self._foreseen = trimmed(notice.foreseen.motions), self._opinion(stream, notice.foreseen)
        if not self._sightings and not notice.candidates:
            return []
        events = []
        for candidate in notice.candidates:
            sighting = self._admit(stream, candidate.source, opening=candidate.opening)
            answer = sighting.opinion and self.model.commands.urgent({stream: sighting.opinion}, self.sensitivity)
            if answer and answer.command != sighting.gave:
                events += self._conclude(answer, [sighting], read_s, urgent=True)
            if candidate.opening:
                sighting.opinion = None
        for sighting in self._sightings:
            if notice.active_since_s == sighting.source.start_s and sighting.stream == stream:
                sighting.opinion = None  # it went on, so it was not the whole of what was said or done
        for sighting in self._sightings:
            undecided = sighting.opinion and not (sighting.judged or sighting.gave)
            if undecided and (last or not self._must_wait(sighting, notice.time_s)):
                events += self._judge(sighting, read_s)
        self._sightings = [each for each in self._sightings if abs(notice.time_s - each.source.end_s) < _MEMORY_S]
        return events

    def _opinion(self, stream: str, source: Utterance | Movement, *, any_length: bool = False) -> Opinion | None:
        scorer = self.model.streams.get(stream)
        if scorer is None or (source.end_s - source.start_s > scorer.longest_s and not any_length):
            return None
        if not isinstance(source, Movement):
            return self.model.opinion(stream, source)
        foreseen, self._foreseen = self._foreseen, None
        if foreseen and [*map(id, foreseen[0])] == [*map(id, trimmed(source.motions))]:
            return foreseen[1]
        return self.model.opinion(stream, source.motions)

    def _admit(self, stream: str, source: Utterance | Movement, *, opening: bool) -> _Sighting:
        known = next((s for s in self._sightings if (s.stream, s.source.start_s) == (stream, source.start_s)), None)
        if known is None:
            known = _Sighting(stream, source, None)
            self._sightings.append(known)
        if opening or source.end_s != known.source.end_s or not known.opinion:
            known.opinion, known.judged = self._opinion(stream, source, any_length=opening), False
        known.source = source
        return known

    def _may_go_on(self, sighting: _Sighting) -> bool:
        """Whether it looks like a command that is also the beginning of a longer one."""
        if sighting.source.final or not sighting.opinion:
            return False
        return int(sighting.opinion.evidence.argmax()) in self.model.streams[sighting.stream].beginnings

    def _must_wait(self, sighting: _Sighting, now_s: float) -> bool:
        if now_s >= sighting.source.end_s + WAIT_CAP_S:
            return False
        return any(map(self._may_go_on, [sighting, *self._near(sighting)])) or any(
            since_s is not None and now_s - since_s <= self.model.streams[stream].longest_s
            for stream, since_s in self._active_since_s.items()
            if stream != sighting.stream and stream in self.model.streams and not self._is_muted(stream, now_s, now_s)
        )

    def _near(self, sighting: _Sighting) -> list[_Sighting]:
        return [s for s in self._sightings if s.stream != sighting.stream and s.gap_s(sighting) <= WINDOW_S]

    def _judge(self, sighting: _Sighting, read_s: float) -> list[Event]:
        free = [(other.opinion, other) for other in self._near(sighting) if other.opinion and not other.gave]
        parts = [sighting, *([max(free, key=lambda pair: pair[0].evidence.max())[1]] if free else [])]
        opinions = {part.stream: part.opinion for part in parts if part.opinion}
        for part in parts:
            part.judged = True
        muted = [part.stream for part in parts if self._is_muted(part.stream, part.source.start_s, part.source.end_s)]
        return self._conclude(self.model.commands.decide(opinions, self.sensitivity, muted), parts, read_s)

    def _is_muted(self, stream: str, start_s: float, end_s: float) -> bool:
        return any(start_s < until_s and since_s <= end_s for since_s, until_s in self.mutes.get(stream, ()))

    def _conclude(self, answer: Answer, parts: list[_Sighting], read_s: float, *, urgent: bool = False) -> list[Event]:
        if answer.command:
            # The stream that comes second adds nothing to a command that the first gave alone.
            for part in parts:
                for earlier in (s for s in self._near(part) if s.gave and not s.paired):
                    if len(parts) > 1 and part.gap_s(earlier) >= parts[0].gap_s(parts[1]):
                        continue
                    if earlier.gave == answer.command:
                        part.gave, part.paired, earlier.paired = earlier.gave, True, True
                        return []
                    if not urgent and len(parts) == 1:
                        answer = replace(answer, command=None, reason=CONFLICT)
        start_s, end_s = min(part.source.start_s for part in parts), max(part.source.end_s for part in parts)
        times_s = round(start_s, 3), round(end_s, 3), round(read_s, 3)
        if answer.command:
            agreeing = [part for part in parts if answer.streams[part.stream].best == answer.command]
            for part in parts:
                part.gave, part.paired = answer.command, len(agreeing) > 1 or part not in agreeing
            return [Event(answer.command, answer.confidence, *times_s, answer.streams)]
        plain = answer.reason == TOO_FAR
        if self.on_near_miss and answer.best and answer.reason and (not plain or answer.confidence > _NEAR_CONFIDENCE):
            self.on_near_miss(NearMiss(answer.best, answer.reason, answer.confidence, *times_s, answer.streams))
        return []
