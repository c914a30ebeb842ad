"""The process that holds PortAudio. Each start lists the devices afresh, so one that came back is found."""

import json
import time
from contextlib import suppress
from itertools import product
from typing import Any

from avedge.live.sources import inputs
from avedge.live.sources.wire import DATA, NAME, OVERFLOW, DeviceError, Packet, Send, serve


def capture(request: dict[str, Any], send: Send) -> None:
    try:
        import sounddevice
    except OSError:  # its wheels hold the library on macOS and Windows only
        raise DeviceError("cannot be read, as PortAudio is missing; run sudo apt install libportaudio2") from None

    devices = inputs.listed_once(sounddevice.query_devices(), sounddevice.default.hostapi)
    if not request:
        send(Packet(DATA, 0, (0, 0), json.dumps(devices).encode()))
        return
    device = inputs.choose(request["device"], devices, sounddevice.default.device[0])
    rates = [request["sample_rate"]] if request["sample_rate"] else [16_000, int(device["default_samplerate"]), 48_000]
    counts = [request["channels"]] if request["channels"] else [1, 2, device["max_input_channels"]]
    for rate, channels in product(rates, counts):
        chunk_samples = round(rate * request["chunk_s"])
        with suppress(sounddevice.PortAudioError):
            stream = sounddevice.RawInputStream(rate, chunk_samples, device["index"], channels, "int16", "low")
            stream.start()
            break
    else:
        forced = request["sample_rate"] or request["channels"]
        remedy = "remove microphone.sample_rate and channels" if forced else "stop any other program that uses it"
        raise DeviceError(f"cannot be opened; {remedy}")

    send(Packet(NAME, 0, (0, 0), inputs.opened_name(device).encode(errors="replace")))
    with suppress(sounddevice.PortAudioError):  # unplugged
        stream.read(stream.read_available)  # what piled up meanwhile would be stamped late, or count as an overflow
        while True:
            samples, overflowed = stream.read(chunk_samples)
            send(Packet(OVERFLOW if overflowed else DATA, time.monotonic(), (rate, channels), bytes(samples)))


if __name__ == "__main__":
    serve(capture)
