"""The process that holds an OpenCV capture, and sends small grey frames."""

import os
import time
from pathlib import Path
from typing import Any

# On Windows, negotiating these can take minutes (OpenCV issue 17687). OpenCV may read the variable as it loads.
os.environ.setdefault("OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS", "0")

import cv2

from avedge.live.sources.remedies import CAMERA_PERMISSION
from avedge.live.sources.wire import DATA, DeviceError, Packet, Send, serve

_LEAST_PIXELS = 320 * 180  # what gestures are read from


def capture(request: dict[str, Any], send: Send) -> None:
    cv2.setNumThreads(1)
    camera = _open(request)
    step_s, due_s = 1 / request["frames_per_s"], 0.0
    # Every frame is grabbed, or the driver's queue would fill with old ones.
    while camera.grab():
        time_s = time.monotonic()
        if time_s < due_s - 0.4 * step_s:
            continue
        due_s = max(due_s, time_s - 0.4 * step_s) + step_s
        decoded, image = camera.retrieve()
        if decoded:
            grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image
            while grey.size >= 4 * _LEAST_PIXELS:
                grey = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            send(Packet(DATA, time_s, (grey.shape[0], grey.shape[1]), grey.tobytes()))


def _open(request: dict[str, Any]) -> cv2.VideoCapture:
    device = request["device"]
    if isinstance(device, int) or ("://" not in device and Path(device).is_char_device()):
        camera = cv2.VideoCapture(device, cv2.CAP_ANY if isinstance(device, int) else cv2.CAP_V4L2)
        camera.set(cv2.CAP_PROP_FRAME_WIDTH, request["width_px"])
        camera.set(cv2.CAP_PROP_FRAME_HEIGHT, request["height_px"])
        camera.set(cv2.CAP_PROP_FPS, request["frames_per_s"])
        remedy = f"{CAMERA_PERMISSION}, and stop any other program that uses it"
    else:
        if not device.startswith("rtsp"):  # FFmpeg would study the stream for 5 s first
            os.environ.setdefault("OPENCV_FFMPEG_CAPTURE_OPTIONS", "analyzeduration;100000")
        # Each further decoding thread holds a frame back.
        camera = cv2.VideoCapture(device, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        remedy = "check its address, its password and the network"
    if not camera.isOpened():
        raise DeviceError(f"cannot be opened; {remedy}")
    return camera


if __name__ == "__main__":
    serve(capture)
