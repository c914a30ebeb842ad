"""Live recognition: one thread that takes from the devices and gives to the outputs."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Protocol

from avedge.errors import AvedgeError, SettingError
from avedge.live.events import Health, LiveEvent, StreamHealth, near_miss_line
from avedge.live.inbox import Inbox
from avedge.live.losses import Losses
from avedge.live.settings import OFF, Settings
from avedge.live.sharing import Sharing
from avedge.live.sources.device import ABSENT, ENDED, OK, STARTING, Device
from avedge.live.sources.makers import source_makers
from avedge.live.sources.source import Source
from avedge.media.decode import Sound
from avedge.media.medium import MEDIA, PICTURE, SOUND, Piece
from avedge.recognise.contract import Model, checked_sensitivity
from avedge.recognise.events import Event, NearMiss
from avedge.recognise.recognizer import Recognizer, checked_stream

log = logging.getLogger(__name__)

LENT = "lent"
MAX_MUTE_S = 600
STUCK_S = 3.0  # no piece takes this long, even on a small board
_LATEST_DECISION_S = 3.5  # after a command's end: more than the recogniser waits for a second stream
_TICK_S = 0.1
_SHARING_POLL_S = 0.5
_AFTER_RECORDING_S = 0.5  # for the tail of a take that was cut short


class Output(Protocol):
    def send(self, event: LiveEvent) -> None:
        """Must not block."""

    def close(self) -> None: ...


class Engine:
    """Runs from its making until `close`. Any thread may call it. With no model, it waits for one."""

    def __init__(
        self,
        model: Model | None,
        settings: Settings,
        outputs: Iterable[Output],
        on_near_miss: Callable[[NearMiss], None] | None = None,
        connectors: Iterable[Callable[["Engine"], Output]] = (),
    ) -> None:
        """`connectors` make further outputs, which also need the engine: for its health, or to steer it."""
        self.settings = settings
        self.error: Exception | None = None  # what ended recognition
        self.progress_s = self.origin_s = time.monotonic()  # the latter is the zero of the events' clock
        self._outputs, self._on_near_miss = list(outputs), on_near_miss
        self._makers = source_makers(settings)
        self._inbox = Inbox()
        self._devices: dict[str, Device] = {}
        self._mutes: dict[str, tuple[float, float]] = {}
        self._requests: deque[Callable[[], None]] = deque()  # the recogniser is for one thread only
        self._sequence = 0
        self._losses = Losses()
        self._stopping, self._closing = threading.Event(), threading.Lock()
        self._model: Model | None = None
        self._recognizer: Recognizer | None = None  # also None while it is deaf
        self._sensitivity = settings.sensitivity
        self._sources: dict[str, Source] = {}
        self._unusable: dict[str, str] = {}  # why a device that only a watcher wants cannot be had
        self._watcher: Callable[[Piece], None] | None = None
        self._sharing, self._lent, self._sharing_due_s = Sharing(), False, 0.0
        self._deaf_until_s = -math.inf
        self._thread = threading.Thread(target=self._run, name="recognition", daemon=True)
        try:
            if model:
                self.check(model)
            for connect in connectors:
                self._outputs.append(connect(self))
        except BaseException:
            self.close()
            raise
        self._mind_recordings()
        if model:
            self._take_over(model)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    @property
    def has_model(self) -> bool:
        return self._model is not None

    @property
    def model(self) -> Model:
        """Set it to switch models, between two pieces of input. One that cannot be used raises, and the old stays."""
        if self._model is None:
            raise SettingError("there is no model yet; train one")
        return self._model

    @model.setter
    def model(self, model: Model) -> None:
        self.check(model)
        self._requests.append(partial(self._take_over, model))

    def switch(self, model: Model) -> None:
        """Sets the model, and waits until it has taken over."""
        self.model, done = model, threading.Event()
        self._requests.append(done.set)
        while self.running and not done.wait(_TICK_S):
            pass

    def check(self, model: Model) -> list[str]:
        """Raises unless the model can be used with these devices. Returns the commands that they cannot give."""
        lost = model.prepare(self._makers)
        if not [self._source(stream) for stream in self._makers if stream in model.inputs]:
            devices = " or ".join(MEDIA[stream].device for stream in model.inputs)
            raise SettingError(f"the model needs a {devices}, which is set to {OFF}: name a device")
        return lost

    @property
    def sensitivity(self) -> float:
        return self._sensitivity

    @sensitivity.setter
    def sensitivity(self, sensitivity: float) -> None:
        self._sensitivity = checked_sensitivity(sensitivity)
        self._request(lambda recognizer: setattr(recognizer, "sensitivity", sensitivity))

    def mute(self, stream: str, seconds: float) -> None:
        """Ignore the voice or the gesture from now, but for priority commands. It replaces a mute; 0 ends one."""
        checked_stream(stream)
        if not 0 <= seconds <= MAX_MUTE_S:
            raise SettingError(f"the mute is {seconds} s: give 0 to {MAX_MUTE_S}, and renew it to stay muted")
        now_s = self._now_s()
        start_s, end_s = self._mutes.get(stream, (0, 0))
        self._mutes[stream] = span = (start_s if end_s > now_s else now_s, now_s + seconds)
        self._request(lambda recognizer: recognizer.mute(stream, *span))

    def watch(self, watcher: Callable[[Piece], None] | None) -> None:
        """Opens every device, needed or not, and hands over each piece from its thread. None ends that."""
        self._watcher = watcher
        self._requests.append(self._open_devices)

    @contextmanager
    def deaf(self) -> Iterator[None]:
        """For recording a take: no recogniser on this machine acts on what happens within, not even by priority."""
        with self._sharing.borrowed():
            self._deaf_until_s = math.inf
            try:
                yield
            finally:
                self._deaf_until_s = time.monotonic() + _AFTER_RECORDING_S

    def devices(self) -> dict[str, StreamHealth]:
        """Each device that the model or a watcher wants."""
        now_s, streams = self._now_s(), {}
        for stream in self._wanted():
            if self._lent:
                state, problem = LENT, "paused while a take is recorded"
            elif device := self._devices.get(stream):
                state, problem = device.state, device.problem
            else:
                state, problem = (ABSENT, self._unusable[stream]) if stream in self._unusable else (STARTING, "")
            muted_s = round(max(0, self._mutes.get(stream, (0, 0))[1] - now_s), 3)
            overflows = self._sources[stream].overflows if stream in self._sources else 0
            streams[stream] = StreamHealth(state, problem, muted_s, self._inbox.dropped[stream], overflows)
        return streams

    def health(self) -> Health:
        now_s = self._now_s()
        streams = {stream: health for stream, health in self.devices().items() if self._needs(stream)}
        heeding = self.has_model and not self._lent and self._deaf_until_s < time.monotonic()
        recognising = heeding and self.running and time.monotonic() - self.progress_s < STUCK_S
        healthy = recognising and all(stream.state == OK for stream in streams.values())
        name, wall_s = self.settings.name, round(time.time(), 3)
        return Health(name, healthy, recognising, self._sequence, round(now_s, 1), wall_s, streams)

    def close(self) -> None:
        """Frees the devices and ends the outputs, in about a second at worst."""
        self._stopping.set()
        with self._closing:
            for device in self._devices.values():
                device.stop()
            while self._outputs:
                self._outputs.pop().close()
            for device in self._devices.values():
                device.join(0.2)
            self._sharing.close()
        if self.running and threading.current_thread() is not self._thread:
            self._thread.join(0.3)

    def _now_s(self) -> float:
        return time.monotonic() - self.origin_s

    def _request(self, change: Callable[[Recognizer], None]) -> None:
        self._requests.append(lambda: change(self._recognizer) if self._recognizer else None)

    def _source(self, stream: str) -> Source:
        return self._sources.get(stream) or self._sources.setdefault(stream, self._makers[stream]())

    def _needs(self, stream: str) -> bool:
        return self._model is not None and stream in self._model.inputs

    def _wanted(self) -> list[str]:
        return [stream for stream in self._makers if self._watcher or self._needs(stream)]

    def _take_over(self, model: Model) -> None:
        if self._recognizer:
            self._recognizer.model = model
        self._model = model
        self._open_devices()

    def _open_devices(self) -> None:
        wanted = [] if self._lent else self._wanted()
        # Stdin cannot be opened a second time, so it stays open.
        devices = {s: device for s, device in self._devices.items() if s in wanted or not device.source.reopens}
        for stream in self._devices.keys() - devices.keys():
            self._devices[stream].stop()
        for stream in wanted:
            try:
                devices[stream] = devices.get(stream) or Device(self._source(stream), self._deliver)
            except AvedgeError as error:
                self._unusable[stream] = str(error)
        self._devices = devices

    def _deliver(self, piece: Piece) -> None:
        self._inbox.put(piece)
        if watcher := self._watcher:
            watcher(piece)

    def _mind_recordings(self) -> None:
        """Lends the devices to another process for as long as it records."""
        if self.progress_s < self._sharing_due_s:
            return
        self._sharing_due_s = self.progress_s + _SHARING_POLL_S
        if (lent := not self._sharing.may_listen()) != self._lent:
            log.info("%s", "paused while a take is recorded" if lent else "the recording is over; listening again")
            before, self._lent, self._recognizer = self._devices, lent, None
            self._open_devices()
            if lent:
                for stream in before.keys() - self._devices.keys():
                    before[stream].join(2)
                self._sharing.give_way()

    def _run(self) -> None:
        try:
            while not self._stopping.is_set():
                ended = any(device.state == ENDED for device in self._devices.values())
                piece = self._inbox.take(0 if ended else _TICK_S)
                while self._requests:
                    self._requests.popleft()()
                self._mind_recordings()
                if piece:
                    self._recognise(piece)
                elif ended:
                    self._emit(self._recognizer.flush() if self._recognizer else [])
                    return
                self.progress_s = time.monotonic()
                dropped, overflows = self._inbox.dropped, sum(each.source.overflows for each in self._devices.values())
                self._losses.report(self.progress_s, dropped[PICTURE.name], dropped[SOUND.name], overflows)
        except Exception as error:  # raised again in the thread that owns the engine
            self.error = error
        finally:
            self.close()

    def _recognise(self, piece: Piece) -> None:
        if self._model is None or self._lent or piece.time_s < self._deaf_until_s:
            self._recognizer = None  # and with it, any half of a command
            return
        if self._recognizer is None:
            self._recognizer = Recognizer(
                self._model,
                streams=self._makers,
                sensitivity=self._sensitivity,
                wake=self.settings.wake,
                on_near_miss=self._near_miss,
            )
            for stream, span in list(self._mutes.items()):
                self._recognizer.mute(stream, *span)
        if isinstance(piece, Sound):
            self._emit(self._recognizer.push_audio(piece.samples, piece.sample_rate, piece.time_s - self.origin_s))
        else:
            self._emit(self._recognizer.push_frame(piece.image, piece.time_s - self.origin_s))

    def _emit(self, events: list[Event]) -> None:
        for event in events:
            self._sequence += 1
            # If the devices fail while a decision waits, it falls when they are back, and is old by then.
            due_s = min(event.decided_s, event.end_s + _LATEST_DECISION_S)
            wall_s = round(time.time() - (self._now_s() - due_s), 3)
            expires_s = self.origin_s + due_s + self.settings.max_age_s
            for output in list(self._outputs):
                output.send(LiveEvent(event, self.settings.name, self._sequence, wall_s, expires_s))

    def _near_miss(self, miss: NearMiss) -> None:
        if self.settings.near_misses:
            log.info("%s", near_miss_line(miss))
        if self._on_near_miss:
            self._on_near_miss(miss)
