"""What `avedge doctor` measures, through the daemon's own capture, and what it makes of it."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np

from avedge.live import levels
from avedge.live.settings import Settings
from avedge.live.sources import camera, microphone, ribbon
from avedge.live.sources.device import OK, ONLY_ZEROS, OPENING_S, STARTING, Device, is_blank
from avedge.live.sources.remedies import MIXER
from avedge.live.sources.source import Source
from avedge.live.sources.wire import DeviceError
from avedge.media.decode import Picture, Sound
from avedge.media.medium import Piece

_NOISY_DB = -30
_LEAST_FRAMES_PER_S = 10


class Finding(NamedTuple):
    text: str
    fault: bool = False


def microphones() -> Iterator[Finding]:
    with ThreadPoolExecutor(1) as pool, microphone.listing() as devices:
        listed = pool.submit(list, devices)
        if not wait([listed], OPENING_S).done:
            yield Finding("the sound system does not answer; restart it, or the board", fault=True)
            return
    try:
        for device in listed.result():
            offer = f"up to {device['max_input_channels']} channels, {device['default_samplerate']:.0f} Hz"
            yield Finding(f"found {device['name']!r}: {offer}")
    except DeviceError as error:
        yield Finding(f"the microphones {error}", fault=True)


def cameras() -> Iterator[Finding]:
    for path, name in camera.usb_cameras():
        yield Finding(f"found {name!r} at {path}")
    for number, sensor in ribbon.sensors().items():
        yield Finding(f"found {sensor.model!r} as ribbon:{number}")


def measure(source: Source, length_s: float) -> Iterator[Finding]:
    pieces: list[Piece] = []
    device = Device(source, pieces.append)
    try:
        while device.state == STARTING:
            time.sleep(0.05)
        if device.state == OK:
            time.sleep(length_s)
    finally:
        device.stop()
        device.join(2)
    if device.problem or len(pieces) < 2:
        yield Finding(device.problem or f"{source.label} sends next to nothing; check its cable", fault=True)
    elif sounds := [piece for piece in pieces if isinstance(piece, Sound)]:
        yield from judge_sound(source.full_label, sounds)
    else:
        yield from judge_pictures(source.full_label, [piece for piece in pieces if isinstance(piece, Picture)])
    if source.overflows:
        yield Finding(f"its input overflowed {source.overflows} times; free a core", fault=True)


def judge_sound(label: str, sounds: list[Sound]) -> Iterator[Finding]:
    if all(map(is_blank, sounds)):
        yield Finding(f"{label} {ONLY_ZEROS}", True)
        return
    levels_db = [levels.level_db(sound.samples) for sound in sounds]
    quiet_db, loud_db = np.percentile(levels_db, 10), max(levels_db)
    clipped = levels.clipped_share(np.concatenate([sound.samples for sound in sounds]))
    snr_db = levels.snr_db(sounds)
    measured = f"background {quiet_db:.0f} dBFS, loudest {loud_db:.0f} dBFS, SNR {snr_db:.0f} dB, {clipped:.1%} clipped"
    yield Finding(f"{label}: {sounds[0].sample_rate} Hz, {measured}")
    if clipped > levels.CLIPPED_SHARE:
        yield Finding(f"the sound clips; lower the capture level in {MIXER}", fault=True)
    elif quiet_db > _NOISY_DB:
        yield Finding("the background is loud; move the microphone away from fans and motors", fault=True)
    elif snr_db < levels.LEAST_SNR_DB:
        yield Finding("the sound is faint beside the background; if you spoke, come closer or speak up", fault=True)


def judge_pictures(label: str, pictures: list[Picture]) -> Iterator[Finding]:
    frames_per_s = (len(pictures) - 1) / (pictures[-1].time_s - pictures[0].time_s)
    brightness = levels.brightness(pictures)
    height, width = pictures[-1].image.shape
    yield Finding(f"{label}: {frames_per_s:.1f} frames/s, read at {width}x{height}, brightness {brightness:.0%}")
    if brightness < levels.DIM:
        yield Finding("the picture is dark; uncover the camera, or add light", fault=True)
    if frames_per_s < _LEAST_FRAMES_PER_S:
        remedy = "add light, as cameras slow down without it, or lower camera.width_px and height_px"
        yield Finding(f"gestures need {_LEAST_FRAMES_PER_S} frames/s; {remedy}", fault=True)


def broker(settings: Settings) -> Iterator[Finding]:
    from avedge.live.outputs.broker import Broker

    connected = threading.Event()
    connection = Broker(settings.mqtt, settings.max_age_s, connected.set)
    connection.start()
    deadline_s = time.monotonic() + OPENING_S
    while not (connected.wait(0.05) or connection.problem or time.monotonic() > deadline_s):
        pass
    connection.close()
    if connected.is_set():
        yield Finding(f"the broker {settings.mqtt.url} accepts this client")
    else:
        yield Finding(connection.problem or f"the broker {settings.mqtt.url} does not answer; check mqtt.url", True)
