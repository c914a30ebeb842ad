"""Frames from USB and network cameras through OpenCV, and from the Pi's ribbon camera through rpicam-vid."""

import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from avedge.errors import SettingError
from avedge.live.settings import CameraSettings
from avedge.live.sources import ribbon
from avedge.live.sources.child import capture_process, output_of
from avedge.live.sources.source import Source
from avedge.live.sources.wire import DeviceError, packets
from avedge.media.decode import Picture

SYSFS, DEV = Path("/sys/class/video4linux"), Path("/dev")
_RIBBON = re.compile(r"ribbon(?::(\d))?")


class UsbCamera(NamedTuple):
    path: str
    name: str


def usb_cameras() -> list[UsbCamera]:
    """Linux also gives video numbers to a Pi's codecs and to each camera's metadata; those are left out."""
    found = []
    for node in sorted(SYSFS.glob("video*"), key=lambda node: (len(node.name), node.name)):
        with suppress(OSError):  # unplugged just now
            if (node / "index").read_text().strip() == "0" and "/usb" in str(node.resolve()):
                found.append(UsbCamera(str(DEV / node.name), (node / "name").read_text(errors="replace").strip()))
    return found


class Camera(Source):
    def __init__(self, settings: CameraSettings) -> None:
        self._settings, self._device = settings, str(settings.device)
        self._known_name: str | None = None
        self._sensor: ribbon.Sensor | None = None
        scheme, network, rest = self._device.partition("://")
        # Of a URL only the host is shown: cameras take passwords before it, in the path and in the query.
        host = "..." if re.search("[/?#].*@", rest) else re.split("[/?#]", rest.rpartition("@")[2])[0]
        self.label = f"the camera {scheme + network + host if network else self._device.rpartition('@')[2]!r}"
        with suppress(OSError):
            if not network and Path(self._device).is_file():
                raise SettingError(f"camera.device: {self._device} is a file; replay it with --video")

    @contextmanager
    def open(self) -> Iterator[Iterator[Picture]]:
        device = self._find()
        if named := _RIBBON.fullmatch(str(device)):
            number = int(named[1] or 0)
            if not (self._sensor and self._sensor.modes):  # it lists none while another program has the camera
                self._sensor = ribbon.sensors().get(number)
            self.opened = self._sensor.model if self._sensor else ""
            command, shape = ribbon.arguments(number, self._sensor, self._settings)
            with output_of(*command) as pipe:
                yield self._ribbon_pictures(pipe, shape)
        else:
            self.opened = next((f"{each.name} at {each.path}" for each in usb_cameras() if each.path == device), "")
            with capture_process("camera_process", asdict(self._settings) | {"device": device}) as pipe:
                yield (self._picture(each.payload, each.shape, each.time_s) for each in packets(pipe))

    def _find(self) -> str | int:
        """Looks again at each opening, as a camera that is plugged back in may get another number."""
        device = self._device
        if "://" in device or _RIBBON.fullmatch(device):
            return device
        if sys.platform != "linux" and (device == "auto" or device.isdecimal()):
            return 0 if device == "auto" else int(device)
        cameras = usb_cameras()
        path = str(DEV / f"video{device}") if device.isdecimal() else device
        if self._known_name:  # it keeps to the camera that it first found, whatever takes its number
            found = sorted((c for c in cameras if c.name == self._known_name), key=lambda c: c.path != path)
        elif device == "auto":
            if cameras or shutil.which(ribbon.PROGRAM):
                return cameras[0].path if cameras else "ribbon"
            found = []
        elif Path(path).is_absolute():
            found = [camera for camera in cameras if camera.path == path]
            if not found and Path(path).exists():
                return path
        else:
            found = [camera for camera in cameras if device.casefold() in camera.name.casefold()]
        if not found:
            raise DeviceError("is not there; plug it in, name one that avedge doctor lists, or give --camera none")
        self._known_name = found[0].name
        return found[0].path

    def _ribbon_pictures(self, pipe: IO[bytes], shape: tuple[int, int]) -> Iterator[Picture]:
        grey_bytes = shape[0] * shape[1]
        with pipe:
            while len(grey := pipe.read(grey_bytes)) == grey_bytes:
                yield self._picture(grey, shape, time.monotonic())
                pipe.read(grey_bytes // 2)  # the colours
        raise DeviceError(f"gives no picture through {ribbon.PROGRAM}; check the cable, and try rpicam-hello")

    def _picture(self, grey: bytes, shape: tuple[int, int], arrived_s: float) -> Picture:
        image = np.rot90(np.frombuffer(grey, np.uint8).reshape(shape), -self._settings.rotate_degrees // 90)
        return Picture(np.ascontiguousarray(image), arrived_s - self._settings.delay_s)
