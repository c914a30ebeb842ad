"""The benchmark on the real devices: from a command's end to its arrival at a subscriber."""

import json
import os
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from avedge.bench import report
from avedge.bench.report import COMPUTING, DELIVERY, TOTAL, WAITING, Report
from avedge.errors import AvedgeError
from avedge.live.engine import Engine, Output
from avedge.live.events import LiveEvent
from avedge.live.outputs import connectors
from avedge.live.outputs.broker import Broker
from avedge.live.outputs.lines import JsonLines
from avedge.live.settings import OFF, MqttSettings, Settings
from avedge.live.sources.device import OK, OPENING_S, STARTING
from avedge.media.decode import Picture
from avedge.media.medium import MEDIA, PICTURE, SOUND, Piece
from avedge.recognise.contract import Model

TOPIC = "avedge-bench"  # not the robot's, which would act on these commands
_POLL_S = 0.05
_CONNECTING_S = 5.0
_UNSEEN = (
    "Not seen: the time that the microphone, the camera and their drivers take to hand input over; how far the end"
    " that avedge finds is from the true one; the way to a subscriber on another machine; and missed commands."
)


class _Log:
    """An output that notes when each event was decided, and when a subscriber had it."""

    def __init__(self) -> None:
        self.sent: list[tuple[LiveEvent, float]] = []
        self.arrivals_s: dict[int, float] = {}
        self.frames_s: list[float] = []

    def send(self, event: LiveEvent) -> None:
        self.sent.append((event, time.monotonic()))

    def close(self) -> None:
        pass

    def receive(self, line: bytes | bytearray) -> None:
        with suppress(ValueError, KeyError, TypeError):  # anyone may publish
            self.arrivals_s.setdefault(json.loads(line)["sequence"], time.monotonic())

    def watch(self, piece: Piece) -> None:
        if isinstance(piece, Picture):
            self.frames_s.append(piece.time_s)


def measure(
    model: Model, path: Path | None, settings: Settings, commands: int, seconds: float, say: Callable[[str], None]
) -> Report:
    """Listens until that many commands have come, the time is up, or Ctrl-C."""
    settings, log = _apart(settings, model), _Log()
    subscriber = _over_mqtt(settings, log) if settings.mqtt.url else _over_a_pipe(log)
    with (
        subscriber as outputs,
        closing(Engine(model, settings, [log, *outputs], connectors=connectors(settings))) as engine,
    ):
        engine.watch(log.watch)
        _await_devices(engine)
        say(f"give {commands} commands within {seconds:g} s, or press Ctrl-C: {', '.join(model.names)}")
        start_s, start_cpu_s, told = time.monotonic(), time.process_time(), 0
        with suppress(KeyboardInterrupt):
            while told < commands and time.monotonic() < start_s + seconds and engine.running:
                time.sleep(_POLL_S)
                for event, _ in log.sent[told:]:
                    told += 1
                    say(f"{told}: {event.command}")
        cpu_percent = 100 * (time.process_time() - start_cpu_s) / (time.monotonic() - start_s)
        sent, devices = list(log.sent), engine.devices()
        while any(event.sequence not in log.arrivals_s and event.remaining_s > 0 for event, _ in sent):
            time.sleep(_POLL_S)
        if engine.error:
            raise engine.error
    if not sent:
        raise AvedgeError("no command was recognised; name your own model, and check the devices with avedge doctor")

    times_s = defaultdict(list)
    for event, sent_s in sent:
        times_s[WAITING].append(event.decided_s - event.end_s)
        times_s[COMPUTING].append(sent_s - engine.origin_s - event.decided_s)
        if arrival_s := log.arrivals_s.get(event.sequence):
            times_s[DELIVERY].append(arrival_s - sent_s)
            times_s[TOTAL].append(arrival_s - engine.origin_s - event.end_s)
    figures: dict[str, float] = {"live_cpu_percent": cpu_percent, "undelivered": len(sent) - len(times_s[TOTAL])}
    if voice := devices.get(SOUND.name):
        figures |= {"dropped_sound_chunks": voice.dropped, "microphone_overflows": voice.overflows}
    if camera := devices.get(PICTURE.name):
        frames_s = log.frames_s
        rate = (len(frames_s) - 1) / (frames_s[-1] - frames_s[0]) if frames_s[1:] else 0
        figures |= {"dropped_frames": camera.dropped, "frames_per_s": rate}
    way = f"the broker at {settings.mqtt.url}" if settings.mqtt.url else "a pipe, as from stdout"
    notes = [f"Events reached the subscriber through {way}.", _UNSEEN]
    notes += [f"At the end, {each.problem}." for each in devices.values() if each.problem]
    timings = {name: report.spread(times_s[name]) for name in report.ORDER if times_s[name]}
    return report.assemble("live", model, path, timings, figures, notes)


def _apart(settings: Settings, model: Model) -> Settings:
    """Under a name and a topic of its own, and with only the devices that the model needs."""
    settings = settings.updated({each.device: OFF for name, each in MEDIA.items() if name not in model.inputs}, Path())
    mqtt: MqttSettings = replace(settings.mqtt, topic=TOPIC, home_assistant=False)
    return replace(settings, name=secrets.token_hex(4), mqtt=mqtt)


def _await_devices(engine: Engine) -> None:
    stop_s = time.monotonic() + OPENING_S + 1
    while any(each.state == STARTING for each in engine.devices().values()) and time.monotonic() < stop_s:
        time.sleep(_POLL_S)
    if problems := [
        each.problem or f"the {name} device is {each.state}"
        for name, each in engine.devices().items()
        if each.state != OK
    ]:
        raise AvedgeError(f"{problems[0]}. If avedge runs as a service here, stop that first")


@contextmanager
def _over_a_pipe(log: _Log) -> Iterator[list[Output]]:
    reading, writing = os.pipe()

    def read() -> None:
        with os.fdopen(reading, "rb") as lines:
            for line in lines:
                log.receive(line)

    threading.Thread(target=read, daemon=True).start()
    try:
        yield [JsonLines(writing, lambda _: None)]
    finally:
        os.close(writing)


@contextmanager
def _over_mqtt(settings: Settings, log: _Log) -> Iterator[list[Output]]:
    """The engine adds its own publisher."""
    base, subscribed = f"{TOPIC}/{settings.name}", threading.Event()

    def subscribe() -> None:
        broker.client.subscribe(f"{base}/command")

    broker = Broker(settings.mqtt, settings.max_age_s, subscribe)
    broker.client.on_subscribe = lambda *_: subscribed.set()
    broker.client.on_message = lambda client, userdata, message: log.receive(message.payload)
    broker.start()
    try:
        if not subscribed.wait(_CONNECTING_S):
            raise AvedgeError(broker.problem or f"the broker {settings.mqtt.url} does not answer; check mqtt.url")
        yield []
        broker.client.publish(f"{base}/status", retain=True)  # or the broker would keep it for ever
        broker.answers(1)
    finally:
        broker.close()
