"""Which of PortAudio's inputs a name means, and which hardware is behind it."""

import json
import os
import re
import subprocess
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from avedge.live.sources.wire import DeviceError

Input = Mapping[str, Any]  # an entry of sounddevice.query_devices()

PROC = Path("/proc")
_MME_NAME_LENGTH = 31  # Windows's default host API cuts names off here


def listed_once(devices: Iterable[Input], default_host_api: int) -> list[Input]:
    """The inputs, the default host API's first. Windows offers each through MME, DirectSound and WASAPI."""
    found: list[Input] = []
    for device in sorted(devices, key=lambda device: device["hostapi"] != default_host_api):
        if not device["max_input_channels"]:
            continue
        twin = next((at for at, earlier in enumerate(found) if _is_same(earlier, device)), None)
        if twin is None:
            found.append(device)
        else:  # the later host API may give the whole name
            found[twin] = {
                **found[twin],
                "name": device["name"],
                "twins": [*_host_apis(found[twin]), device["hostapi"]],
            }
    return found


def _host_apis(device: Input) -> list[int]:
    return list(device.get("twins", [device["hostapi"]]))


def _is_same(earlier: Input, device: Input) -> bool:
    """Two entries of one host API are two devices, even if their names are alike."""
    names = device["name"], device["name"][:_MME_NAME_LENGTH]
    return earlier["name"] in names and device["hostapi"] not in _host_apis(earlier)


def choose(name: str, inputs: list[Input], default_index: int) -> Input:
    if name == "default":
        if not inputs:
            raise DeviceError("is not there, or is in use; plug one in, and see that this user may record sound")
        return next((device for device in inputs if device["index"] == default_index), inputs[0])
    found = (
        [device for device in inputs if device["name"] == name]
        or [device for device in inputs if _plain(device["name"]) == _plain(name)]
        or [device for device in inputs if _plain(name) in _folded(device["name"])]
    )
    if not found:
        raise DeviceError("is not there, or is in use; plug it in, or give a name that avedge doctor lists")
    # Only Windows's kernel streaming words names differently, and its entries come after the usual ones.
    found = [device for device in found if device["hostapi"] == found[0]["hostapi"]]
    if len(found) > 1:
        raise DeviceError(f"could be {' or '.join(repr(device['name']) for device in found)}; give one in full")
    return found[0]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _plain(name: str) -> str:
    """Less ALSA's card number, which changes as devices come and go."""
    return _folded(re.sub(r"(?<=.) \(hw:\d+,\d+\)$", "", name))


def opened_name(device: Input) -> str:
    """What this process records from. On Linux, PortAudio's name may be only an alias such as "default"."""
    if "(hw:" in device["name"]:
        return str(device["name"])
    return _open_sound_card() or _sound_server_source() or str(device["name"])


def _open_sound_card() -> str | None:
    with suppress(OSError):
        for descriptor in (PROC / "self/fd").iterdir():
            if pcm := re.fullmatch(r"pcmC(\d+)D(\d+)c", descriptor.resolve().name):
                cards = (PROC / "asound/cards").read_text(errors="replace")
                if card := re.search(rf"(?m)^ *{pcm[1]} \[.*?\]: .*? - (.*)$", cards):
                    return f"{card[1]} (hw:{pcm[1]},{pcm[2]})"
    return None


def _sound_server_source() -> str | None:
    """PulseAudio's or PipeWire's description of the source that feeds this process."""

    def listing(kind: str) -> Any:
        command = ["pactl", "--format=json", "list", kind]
        return json.loads(subprocess.run(command, capture_output=True, timeout=2).stdout)

    with suppress(OSError, ValueError, KeyError, subprocess.TimeoutExpired):
        for output in listing("source-outputs"):
            if output["properties"].get("application.process.id") == str(os.getpid()):
                return next(
                    (each["description"] for each in listing("sources") if each["index"] == output["source"]), None
                )
    return None
