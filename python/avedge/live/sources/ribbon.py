"""The Pi's ribbon camera, through rpicam-vid."""

import re
import subprocess
from contextlib import suppress
from typing import NamedTuple

from avedge.live.settings import CameraSettings

PROGRAM = "rpicam-vid"
_ROW_PX = 128  # rpicam-vid pads other widths, by an amount that depends on the board
_LISTING_S = 8.0
_FULL_FIELD = 0.97  # binning drops a few rows and columns
_CAMERA = re.compile(r"(?ms)^(\d{1,3}) : (\S+)(.*?)(?=^\d+ : |\Z)")
_MODE = re.compile(
    r"([1-9]\d{0,4})x([1-9]\d{0,4}) \[(\d+\.\d+|nan) fps - \(\d+, \d+\)/([1-9]\d{0,4})x([1-9]\d{0,4}) crop\]"
)


class SensorMode(NamedTuple):
    width_px: int
    height_px: int
    frames_per_s: float
    field_width_px: int  # of the part of the sensor that it reads
    field_height_px: int


class Sensor(NamedTuple):
    model: str
    modes: list[SensorMode]


def sensors() -> dict[int, Sensor]:
    """By their numbers; none if the program does not say."""
    with suppress(OSError, subprocess.TimeoutExpired):
        listed = subprocess.run([PROGRAM, "--list-cameras"], capture_output=True, timeout=_LISTING_S)
        return parse_listing(listed.stdout.decode(errors="replace"))
    return {}


def parse_listing(listing: str) -> dict[int, Sensor]:
    def modes(text: str) -> list[SensorMode]:
        return [SensorMode(int(w), int(h), float(fps), int(x), int(y)) for w, h, fps, x, y in _MODE.findall(text)]

    return {int(number): Sensor(model, modes(rest)) for number, model, rest in _CAMERA.findall(listing)}


def widest_mode(modes: list[SensorMode], frames_per_s: float) -> SensorMode:
    """Of the modes that are fast enough, the cheapest one that sees as much as any."""
    fast = [mode for mode in modes if mode.frames_per_s >= frames_per_s] or modes
    fields = {mode: mode.field_width_px * mode.field_height_px for mode in fast}
    return min(mode for mode, field in fields.items() if field >= _FULL_FIELD * max(fields.values()))


def arguments(number: int, sensor: Sensor | None, settings: CameraSettings) -> tuple[list[str], tuple[int, int]]:
    """The command line, and the height and width of its frames.

    Left alone, rpicam-vid picks the mode nearest in size to the frames, which reads only the middle of most sensors.
    It also crops that to the frames' shape, so they get the sensor's.
    """
    width_px, height_px = -(-settings.width_px // _ROW_PX) * _ROW_PX, settings.height_px
    mode = "9999:9999"  # the largest, which reads the whole of any sensor
    if sensor and sensor.modes:
        widest = widest_mode(sensor.modes, settings.frames_per_s)
        mode, height_px = f"{widest.width_px}:{widest.height_px}", width_px * widest.height_px // widest.width_px
    height_px -= height_px % 2
    options = f"--camera {number} --mode {mode} --width {width_px} --height {height_px} --codec yuv420 --timeout 0"
    options += f" --framerate {settings.frames_per_s:g} --nopreview --flush --output -"
    return [PROGRAM, *options.split()], (height_px, width_px)
