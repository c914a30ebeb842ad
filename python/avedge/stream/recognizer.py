"""The recogniser for programs that own their devices."""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from numpy.typing import ArrayLike

from avedge.arrays import Image
from avedge.errors import SettingError
from avedge.features.lips.tracker import FRAME_SIDE_PX
from avedge.media.decode import DEFAULT_SIDE_PX, Sound, replay
from avedge.model.commands import CommandModel
from avedge.model.decision import DEFAULT_SENSITIVITY, evidence_bar
from avedge.model.kinds import Model
from avedge.stream.arbiter import Arbiter
from avedge.stream.clocks import Clocks
from avedge.stream.events import Event, NearMiss
from avedge.stream.senses import Hearing, Notice, Sight
from avedge.stream.sentences import SentenceReader

MAX_LAG_S = 1.0  # a stream that is further behind the other is not waited for
_KEPT_MUTES = 32


class Recognizer:
    """Takes sound and frames, stamped in seconds on one clock, and returns commands as they are decided.

    Events go by the timestamps alone: the size of chunks and the order of calls do not change them while neither
    stream falls MAX_LAG_S behind. `streams` names those that will be fed, if not all. Use it from one thread.
    """

    def __init__(
        self,
        model: Model,
        *,
        streams: Collection[str] | None = None,
        sensitivity: float = DEFAULT_SENSITIVITY,
        on_near_miss: Callable[[NearMiss], None] | None = None,
    ) -> None:
        if isinstance(model, str | Path):
            raise SettingError(f"{model}: is a path; give the model, as from avedge.load(path)")
        streams = [streams] if isinstance(streams, str) else streams
        self._hearing, self._clocks = Hearing(), Clocks()
        self._queues: dict[str, deque[Notice]] = {"voice": deque(), "gesture": deque()}
        if unknown := set(streams or ()) - self._queues.keys():
            raise SettingError(f"there is no stream {unknown.pop()!r}: give {' or '.join(self._queues)}")
        self._fed = set(self._queues if streams is None else streams)
        self._read_s: dict[str, float] = {}
        self._sight, self._arbiter = _parts(model, sensitivity, on_near_miss)
        self.model, self.sensitivity = model, sensitivity

    @property
    def model(self) -> Model:
        """Set it to switch models; a command that is under way is not lost, unless the new model is of another kind."""
        return self._arbiter.model

    @model.setter
    def model(self, model: Model) -> None:
        check_fed(model, self._fed)
        old = self._arbiter
        if isinstance(model, CommandModel) and isinstance(old, Arbiter):
            old.use(model)
        elif not isinstance(model, CommandModel) and isinstance(old, SentenceReader):
            old.model = model
        else:
            self._sight, self._arbiter = _parts(model, old.sensitivity, old.on_near_miss)
            self._arbiter.mutes = old.mutes
        self._hearing.openings_s = model.priority_lengths_s if isinstance(model, CommandModel) else ()

    @property
    def sensitivity(self) -> float:
        """From 0, strict, to 1, eager."""
        return self._arbiter.sensitivity

    @sensitivity.setter
    def sensitivity(self, sensitivity: float) -> None:
        evidence_bar(sensitivity)
        self._arbiter.sensitivity = sensitivity

    def mute(self, stream: str, start_s: float, end_s: float) -> None:
        """Ignore all but priority commands in whatever overlaps this span. It cuts short any earlier mute."""
        if stream not in self._queues:
            raise SettingError(f"there is no stream {stream!r}: give {' or '.join(self._queues)}")
        spans = [(first_s, min(last_s, start_s)) for first_s, last_s in self._arbiter.mutes.get(stream, ())]
        self._arbiter.mutes[stream] = [span for span in (*spans, (start_s, end_s)) if span[0] < span[1]][-_KEPT_MUTES:]

    def push_audio(self, samples: ArrayLike, sample_rate: int, time_s: float) -> list[Event]:
        """`samples` are [n] or [n, channels], integers or floats from -1 to 1; `time_s` is that of the first."""
        return self._push("voice", time_s, lambda: self._hearing.push(samples, sample_rate, time_s))

    def push_frame(self, image: Image, time_s: float) -> list[Event]:
        """`image` is uint8, grey or BGR, of any size."""
        return self._push("gesture", time_s, lambda: self._sight.push(image, time_s))

    def flush(self) -> list[Event]:
        """Ends the input, and decides what was still open."""
        self._queues["voice"] += self._hearing.flush()
        self._queues["gesture"] += self._sight.flush()
        end_s = max(
            [*self._read_s.values(), *(queue[-1].time_s for queue in self._queues.values() if queue)], default=0
        )
        self._read_s.clear()
        events = self._merge(()) + self._arbiter.step("voice", Notice(end_s, None, []), end_s, last=True)
        events, self._clocks = self._clocks.fresh(events), Clocks()
        self._start_afresh()
        return events

    def _start_afresh(self) -> None:
        """Drops all that is under way or awaits a decision."""
        old, self._hearing = self._arbiter, Hearing()
        self._sight, self._arbiter = _parts(old.model, old.sensitivity, old.on_near_miss)
        self._arbiter.mutes, self.model = old.mutes, old.model
        self._read_s.clear()
        for queue in self._queues.values():
            queue.clear()

    def _push(self, stream: str, time_s: float, notices: Callable[[], list[Notice]]) -> list[Event]:
        if not math.isfinite(time_s):
            raise SettingError(f"time_s is {time_s}: give seconds on one clock for both streams")
        if stream not in self.model.inputs:
            return []
        if step_s := self._clocks.step_back_s(stream, time_s):
            self._start_afresh()
            spans = self._arbiter.mutes.get(stream, ())  # one that is in force keeps the time that it has left
            self._arbiter.mutes[stream] = [(start_s - step_s, end_s - step_s) for start_s, end_s in spans]
        if self._clocks.is_behind(stream):
            return []
        self._queues[stream] += notices()
        self._read_s[stream] = self._queues[stream][-1].time_s if self._queues[stream] else time_s
        awaited = []
        for other in self._fed.intersection(self.model.inputs) - {stream}:
            if time_s - self._read_s.setdefault(other, time_s) <= MAX_LAG_S:
                awaited.append(other)
            elif not self._queues[other]:
                self._arbiter.forget(other)
        return self._clocks.fresh(self._merge([stream, *awaited]))

    def _merge(self, awaited: Collection[str]) -> list[Event]:
        """Hands notices on in time order, for as long as every awaited stream has one to compare."""
        events = []
        while all(self._queues[stream] for stream in awaited):
            heads = [(queue[0].time_s, stream) for stream, queue in self._queues.items() if queue]
            if not heads:
                break
            time_s, stream = min(heads)
            events += self._arbiter.step(stream, self._queues[stream].popleft(), min(max(heads)[0], time_s + MAX_LAG_S))
        return events


def _parts(
    model: Model, sensitivity: float, on_near_miss: Callable[[NearMiss], None] | None
) -> tuple[Sight | SentenceReader, Arbiter | SentenceReader]:
    """What looks at frames, and what decides."""
    if isinstance(model, CommandModel):
        return Sight(), Arbiter(model, sensitivity, on_near_miss)
    reader = SentenceReader(model, sensitivity, on_near_miss)
    return reader, reader


def check_fed(model: Model, streams: Collection[str]) -> None:
    if not isinstance(model, CommandModel) and "voice" not in streams:
        raise SettingError("a model of words finds sentences by their sound: give it a microphone or --audio too")


def recognise_recording(
    model: Model,
    audio: Path | None,
    video: Path | None,
    *,
    sensitivity: float = DEFAULT_SENSITIVITY,
    on_near_miss: Callable[[NearMiss], None] | None = None,
    on_read: Callable[[float], None] | None = None,
) -> Iterator[Event]:
    """The events in recordings of any length, at full speed. `on_read` is told how many seconds have been read."""
    files = {"voice": audio, "gesture": video}
    used = {stream: path for stream, path in files.items() if path and stream in model.inputs}
    if not used:
        wanted = "sound" if "voice" in model.streams else "video"
        raise SettingError(f"{audio or video}: the model has only {''.join(model.streams)}; give it {wanted}")
    recognizer = Recognizer(model, streams=used, sensitivity=sensitivity, on_near_miss=on_near_miss)
    side_px = DEFAULT_SIDE_PX if isinstance(model, CommandModel) else FRAME_SIDE_PX
    for piece in replay(used.get("voice"), used.get("gesture"), side_px):
        yield from recognizer.push_audio(*piece) if isinstance(piece, Sound) else recognizer.push_frame(*piece)
        if on_read:
            on_read(piece.time_s + (len(piece.samples) / piece.sample_rate if isinstance(piece, Sound) else 0))
    yield from recognizer.flush()
