"""The recogniser for programs that own their devices."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from avedge.arrays import Image
from avedge.errors import SettingError
from avedge.limits import MAX_FRAME_SIDE_PX
from avedge.media.decode import Picture, Sound, replay
from avedge.media.medium import MEDIA, PICTURE, SOUND, Piece, medium_of
from avedge.media.sound import to_mono
from avedge.reasons import TOO_FAR, TOO_NOISY
from avedge.recognise.clocks import Clocks
from avedge.recognise.contract import DEFAULT_SENSITIVITY, Controls, Decider, Decision, Model, Wake, checked_sensitivity
from avedge.recognise.events import Event, NearMiss
from avedge.stream.base import Update

MAX_LAG_S = 1.0  # a stream that is further behind another is not waited for
_KEPT_MUTES = 32
_NEAR_CONFIDENCE = 0.08  # below this, what is merely far from every command is no near miss


class Recognizer:
    """Takes sound and frames, stamped in seconds on one clock, and returns commands as they are decided.

    Events go by the timestamps alone: the size of chunks and the order of calls do not change them while neither
    stream falls MAX_LAG_S behind. `streams` names those that will be fed, if not all. Use it from one thread.
    """

    _decider: Decider

    def __init__(
        self,
        model: Model,
        *,
        streams: Collection[str] | None = None,
        sensitivity: float = DEFAULT_SENSITIVITY,
        wake: Wake | None = None,
        on_near_miss: Callable[[NearMiss], None] | None = None,
    ) -> None:
        if isinstance(model, str | Path):
            raise SettingError(f"{model}: is a path; give the model, as from avedge.load(path)")
        self._fed = {
            *map(checked_stream, MEDIA if streams is None else [streams] if isinstance(streams, str) else streams)
        }
        model.prepare(self._fed)
        self._model, self._on_near_miss = model, on_near_miss
        self._controls = Controls(checked_sensitivity(sensitivity), bool(on_near_miss), wake=wake or Wake())
        self._clocks, self._utterances, self._last_end_s = Clocks(), 0, -math.inf
        self._start_afresh()

    @property
    def model(self) -> Model:
        """Set it to switch models; a command that is under way is not lost, unless the new model is of another kind."""
        return self._model

    @model.setter
    def model(self, model: Model) -> None:
        model.prepare(self._fed)
        before = self._decider.segmenters
        self._model, self._decider = model, model.decider(self._decider)
        for stream, segmenter in before.items():
            if self._decider.segmenters.get(stream) is not segmenter:
                self._queues[stream].clear()

    @property
    def sensitivity(self) -> float:
        """From 0, strict, to 1, eager."""
        return self._controls.sensitivity

    @sensitivity.setter
    def sensitivity(self, sensitivity: float) -> None:
        self._controls.sensitivity = checked_sensitivity(sensitivity)

    def mute(self, stream: str, start_s: float, end_s: float) -> None:
        """Ignore all but priority commands in whatever overlaps this span. It cuts short any earlier mute."""
        mutes = self._controls.mutes
        spans = [(first_s, min(last_s, start_s)) for first_s, last_s in mutes.get(checked_stream(stream), ())]
        mutes[stream] = [span for span in (*spans, (start_s, end_s)) if span[0] < span[1]][-_KEPT_MUTES:]

    def push_audio(self, samples: ArrayLike, sample_rate: int, time_s: float) -> list[Event]:
        """`samples` are [n] or [n, channels], integers or floats from -1 to 1; `time_s` is that of the first."""
        return self.push(Sound(to_mono(samples), sample_rate, time_s))

    def push_frame(self, image: Image, time_s: float) -> list[Event]:
        """`image` is uint8, grey or BGR, of any size."""
        return self.push(Picture(_checked_frame(image), time_s))

    def push(self, piece: Piece) -> list[Event]:
        """Input that is known to be well-formed."""
        medium, time_s, segmenters = medium_of(piece), piece.time_s, self._decider.segmenters
        if not math.isfinite(time_s):
            raise SettingError(f"time_s is {time_s}: give seconds on one clock for both streams")
        if medium.name not in self._model.inputs:
            return []
        if step_s := self._clocks.step_back_s(medium.name, time_s):
            self._start_afresh()
            self._last_end_s = -math.inf
            segmenters, mutes = self._decider.segmenters, self._controls.mutes
            # A mute that is in force keeps the time that it has left.
            mutes[medium.name] = [(start_s - step_s, end_s - step_s) for start_s, end_s in mutes.get(medium.name, ())]
        if self._clocks.is_behind(medium.name):
            return []
        awaited = []
        for stream, segmenter in segmenters.items():
            queue = self._queues[stream]
            if segmenter.medium is medium:
                queue += segmenter.push(piece)
                self._read_s[stream] = queue[-1].time_s if queue else time_s
                awaited.append(stream)
            elif segmenter.medium.name in self._fed and time_s - self._read_s.setdefault(stream, time_s) <= MAX_LAG_S:
                awaited.append(stream)
            elif not queue:
                self._decider.stop_waiting_for(stream)
        return self._report(self._merge(awaited))

    def flush(self) -> list[Event]:
        """Ends the input, and decides what was still open."""
        events = self._report(self.finish({name: each.flush() for name, each in self._decider.segmenters.items()}))
        self._clocks, self._last_end_s = Clocks(), -math.inf
        return events

    def finish(self, updates: Mapping[str, list[Update]], *, awake: bool = False) -> list[Decision]:
        """Every decision up to the end of the input, whose last updates these are. If `awake`, none needs a wake."""
        self._controls.awake = awake
        for stream, own in updates.items():
            self._queues[stream] += own
        end_s = max([*self._read_s.values(), *(each[-1].time_s for each in self._queues.values() if each)], default=0)
        decisions = self._merge(()) + self._decider.finish(end_s, self._controls)
        self._start_afresh()
        return decisions

    def _start_afresh(self) -> None:
        """Drops all that is under way or awaits a decision."""
        self._decider = self._model.decider()
        self._queues: dict[str, deque[Update]] = defaultdict(deque)
        self._read_s: dict[str, float] = {}

    def _merge(self, awaited: Collection[str]) -> list[Decision]:
        """Hands updates on in time order, for as long as every awaited stream has one to compare."""
        decisions = []
        while all(self._queues[stream] for stream in awaited):
            if not (heads := [(queue[0].time_s, stream) for stream, queue in self._queues.items() if queue]):
                break
            time_s, stream = min(heads)
            read_s = min(max(heads)[0], time_s + MAX_LAG_S)
            decisions += self._decider.step(stream, self._queues[stream].popleft(), read_s, self._controls)
        return decisions

    def _report(self, decisions: list[Decision]) -> list[Event]:
        events = []
        for answer, *exact_s, since_s in decisions:
            start_s, end_s, decided_s = (round(each, 3) for each in exact_s)
            if answer.command:
                self._utterances += since_s >= self._last_end_s
                self._last_end_s = end_s
                events.append(answer.event(start_s, end_s, decided_s, self._utterances))
            elif self._on_near_miss and answer.best and answer.reason:  # noqa: SIM102
                if answer.reason not in (TOO_FAR, TOO_NOISY) or answer.confidence > _NEAR_CONFIDENCE:
                    facts = answer.best, answer.reason, answer.confidence, start_s, end_s, decided_s, answer.streams
                    self._on_near_miss(NearMiss(*facts))
        return events and self._clocks.fresh(events)


def checked_stream(name: str) -> str:
    if name not in MEDIA:
        raise SettingError(f"there is no stream {name!r}: give {' or '.join(MEDIA)}")
    return name


def _checked_frame(image: Image) -> Image:
    image = np.asarray(image)
    if image.dtype != np.uint8 or not image.size or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise SettingError(f"the frame is {image.dtype} of shape {image.shape}: give uint8, grey or BGR")
    if max(image.shape) > MAX_FRAME_SIDE_PX:
        raise SettingError(f"the frame has shape {image.shape}: give at most {MAX_FRAME_SIDE_PX} pixels a side")
    return image


def recognise_recording(
    model: Model,
    audio: Path | None,
    video: Path | None,
    *,
    sensitivity: float = DEFAULT_SENSITIVITY,
    wake: Wake | None = None,
    on_near_miss: Callable[[NearMiss], None] | None = None,
    on_read: Callable[[float], None] | None = None,
) -> Iterator[Event]:
    """The events in recordings of any length, at full speed. `on_read` is told how many seconds have been read."""
    used = {
        medium.name: path for medium, path in ((SOUND, audio), (PICTURE, video)) if path and medium.name in model.inputs
    }
    if not used:
        wanted = MEDIA[model.inputs[0]].noun
        raise SettingError(f"{audio or video}: the model has only {' and '.join(model.streams)}; give it {wanted}")
    recognizer = Recognizer(model, streams=used, sensitivity=sensitivity, wake=wake, on_near_miss=on_near_miss)
    side_px = max(segmenter.side_px for segmenter in model.decider().segmenters.values())
    for piece in replay(used.get(SOUND.name), used.get(PICTURE.name), side_px):
        yield from recognizer.push(piece)
        if on_read:
            on_read(piece.end_s)
    yield from recognizer.flush()
