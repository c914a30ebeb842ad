"""Sound from PortAudio, or raw on stdin."""

import json
import logging
import os
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np

from avedge.errors import SettingError
from avedge.extras import require
from avedge.features.voice.streaming import BLOCK_SAMPLES
from avedge.live.settings import STDIN, MicrophoneSettings
from avedge.live.sources.child import capture_process
from avedge.live.sources.clock import SampleClock
from avedge.live.sources.source import Source
from avedge.live.sources.wire import NAME, OVERFLOW, Packet, packets
from avedge.media.decode import Sound
from avedge.media.sound import SAMPLE_RATE, to_mono

_CHUNK_S = BLOCK_SAMPLES / SAMPLE_RATE  # smaller chunks would only wait for the encoder
_SKIP_S = 0.3  # long enough for the recogniser to see a break, and not join the halves of a damaged word
_BACKLOG_S = 2.5  # what a pipe may hold by the time that the daemon has started
_FASTEST_PACE = 1.02
_WAV_FORMAT = struct.Struct("<12x4s6xHI6xH")


def microphone(settings: MicrophoneSettings) -> Source:
    return Stdin(settings) if settings.device == STDIN else Microphone(settings)


class Microphone(Source):
    def __init__(self, settings: MicrophoneSettings) -> None:
        require("mic")
        self.label = f"the microphone {settings.device!r}"
        self._request = asdict(settings) | {"chunk_s": _CHUNK_S}

    @contextmanager
    def open(self) -> Iterator[Iterator[Sound]]:
        with capture_process("microphone_process", self._request) as pipe:
            yield self._sounds(packets(pipe))

    def _sounds(self, received: Iterator[Packet]) -> Iterator[Sound]:
        clock, skip_s = SampleClock(), 0.0
        for kind, arrived_s, (rate, channels), payload in received:
            if kind == NAME:
                self.opened = payload.decode()
                continue
            if kind == OVERFLOW:
                self.overflows += 1
                clock, skip_s = SampleClock(), _SKIP_S
            samples = _mono(payload, channels)
            time_s = clock.stamp(len(samples) / rate, arrived_s)
            if skip_s > 0:
                skip_s -= len(samples) / rate
            else:
                yield Sound(samples, rate, time_s)


class Stdin(Source):
    label = "the sound on stdin"
    reopens = False

    def __init__(self, settings: MicrophoneSettings) -> None:
        self._recording = stdin_sounds(settings)

    @contextmanager
    def open(self) -> Iterator[Iterator[Sound]]:
        yield self._sounds()

    def _sounds(self) -> Iterator[Sound]:
        clock, started_s = SampleClock(), time.monotonic()
        try:
            for samples, rate, heard_s in self._recording:
                # A file that is piped in is held to the pace of speech, so none of it is dropped.
                time.sleep(max(0, started_s + (heard_s - _BACKLOG_S) / _FASTEST_PACE - time.monotonic()))
                yield Sound(samples, rate, clock.stamp(len(samples) / rate, time.monotonic()))
        except SettingError as error:
            logging.getLogger(__name__).error("%s", error)


def stdin_sounds(settings: MicrophoneSettings) -> Iterator[Sound]:
    """Signed 16-bit little-endian samples, timed from the first, as fast as they come."""
    if os.isatty(0):
        raise SettingError("stdin is a terminal: pipe samples in, as from arecord -t raw -f S16_LE -r 16000")
    rate, channels = settings.sample_rate or SAMPLE_RATE, settings.channels or 1

    def sounds() -> Iterator[Sound]:
        count, pending, frame_bytes = 0, b"", 2 * channels
        # Not sys.stdin: Python cannot exit while a thread holds that one's lock.
        while more := os.read(0, round(rate * _CHUNK_S) * frame_bytes):
            pending += more
            if not count and pending[:4] == b"RIFF" and len(pending) >= _WAV_FORMAT.size:
                _check_wav(pending, rate, channels)
            if whole := len(pending) // frame_bytes:
                yield Sound(_mono(pending[: whole * frame_bytes], channels), rate, count / rate)
                count, pending = count + whole, pending[whole * frame_bytes :]

    return sounds()


def _check_wav(header: bytes, rate: int, channels: int) -> None:
    """Recorders often send a WAV header first. It does no harm, unless it shows that the settings are wrong."""
    chunk, stated_channels, stated_rate, bits = _WAV_FORMAT.unpack_from(header)
    if chunk == b"fmt " and (stated_channels, stated_rate, bits) != (channels, rate, 16):
        raise SettingError(
            f"stdin is a WAV of {stated_channels} channels at {stated_rate} Hz in {bits} bits: send {channels} at"
            f" {rate} Hz in 16, or set microphone.sample_rate and microphone.channels"
        )


@contextmanager
def listing() -> Iterator[Iterator[dict[str, Any]]]:
    """PortAudio's facts on each input. Reading them blocks if the sound system is frozen."""
    with capture_process("microphone_process", {}) as pipe:
        yield (device for packet in packets(pipe) for device in json.loads(packet.payload))


def _mono(raw: bytes, channels: int) -> np.ndarray:
    return to_mono(np.frombuffer(raw, "<i2").reshape(-1, channels))
