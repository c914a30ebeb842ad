"""Devices of systems that are not at hand, as their libraries' sources describe them."""

import json
import os
import subprocess
import sys
import unicodedata
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avedge.live.settings import CameraSettings
from avedge.live.sources import inputs, ribbon
from avedge.live.sources.wire import DeviceError
from rigs.camera import MODULE_2
from rigs.processes import wait_for

OTHER_MODULES = """
1 : imx708_wide [4608x2592 10-bit RGGB] (/base/axi/pcie@120000/rp1/i2c@80000/imx708@1a)
    Modes: 'SRGGB10_CSI2P' : 1536x864 [120.13 fps - (768, 432)/3072x1728 crop]
                             2304x1296 [56.03 fps - (0, 0)/4608x2592 crop]
                             4608x2592 [14.35 fps - (0, 0)/4608x2592 crop]

2 : imx477 [4056x3040 12-bit RGGB] (/base/soc/i2c0mux/i2c@1/imx477@1a)
    Modes: 'SRGGB10_CSI2P' : 1332x990 [120.05 fps - (696, 528)/2664x1980 crop]
           'SRGGB12_CSI2P' : 2028x1080 [50.03 fps - (0, 440)/4056x2160 crop]
                             2028x1520 [40.01 fps - (0, 0)/4056x3040 crop]
                             4056x3040 [10.00 fps - (0, 0)/4056x3040 crop]
"""


@pytest.mark.parametrize(
    ("number", "frames_per_s", "mode", "shape"),
    [
        (0, 15, "1640:1232", (480, 640)),
        (1, 15, "2304:1296", (360, 640)),
        (1, 5, "2304:1296", (360, 640)),
        (2, 15, "2028:1520", (478, 640)),
        (2, 45, "2028:1080", (340, 640)),
        (3, 15, "9999:9999", (480, 640)),
    ],
)
def test_a_ribbon_camera_sees_its_sensors_full_field(number, frames_per_s, mode, shape):
    sensor = ribbon.parse_listing(MODULE_2 + OTHER_MODULES).get(number)
    command, frames = ribbon.arguments(number, sensor, CameraSettings(frames_per_s=frames_per_s))
    assert (command[command.index("--mode") + 1], frames) == (mode, shape)
    assert command[command.index("--height") + 1] == str(shape[0])


@given(st.integers(0, len(MODULE_2)), st.integers(0, 12), st.text("0123456789x.\n :[]()/-n", max_size=6))
def test_a_garbled_listing_still_gives_a_command(place, cut, inserted):
    sensor = ribbon.parse_listing(MODULE_2[:place] + inserted + MODULE_2[place + cut :]).get(0)
    assert min(ribbon.arguments(0, sensor, CameraSettings())[1]) > 0


def listing(*host_apis):
    named = [(name, api) for api, names in enumerate(host_apis) for name in names]
    devices = [{"name": n, "hostapi": api, "index": at, "max_input_channels": 1} for at, (n, api) in enumerate(named)]
    return inputs.listed_once([*devices, {"name": "Speakers", "hostapi": 0, "max_input_channels": 0}], 0)


ARRAY, WEBCAM = "Microphone Array (Realtek(R) Audio)", "Microphone (C270 HD WEBCAM)"
WINDOWS = listing(
    ["Microsoft Sound Mapper - Input", ARRAY[:31], WEBCAM],
    ["Primary Sound Capture Driver", ARRAY, WEBCAM],
    [WEBCAM, ARRAY],
    ["Microphone Array (Realtek HD Audio Mic input)", WEBCAM],
)
LINUX = listing(["USB Mic (hw:3,0)", "USB Mic Pro (hw:1,0)", "Array (hw:2,0)", "Casque Zoé (hw:4,0)"])


def test_windows_lists_each_microphone_once_by_its_whole_name():
    assert [device["index"] for device in WINDOWS if device["name"] in (ARRAY, WEBCAM, ARRAY[:31])] == [1, 2]
    assert WINDOWS[1]["name"] == ARRAY


@pytest.mark.parametrize(
    ("devices", "name", "index"),
    [
        (WINDOWS, "c270", 2),
        (WINDOWS, ARRAY, 1),
        (WINDOWS, "realtek", 1),
        (WINDOWS, "default", 2),
        (WINDOWS, "Microphone", None),
        (LINUX, "USB Mic (hw:1,0)", 0),
        (LINUX, "array", 2),
        (LINUX, "USB Mic Pro", 1),
        (LINUX, unicodedata.normalize("NFD", "zoé"), 3),
        (LINUX, "usb", None),
        (listing([WEBCAM, WEBCAM], [WEBCAM, WEBCAM]), "c270", None),
    ],
)
def test_a_microphone_is_chosen_by_name_whatever_its_number_or_host_api(devices, name, index):
    if index is None:
        with pytest.raises(DeviceError, match="could be"):
            inputs.choose(name, devices, 2)
    else:
        assert inputs.choose(name, devices, 2)["index"] == index


def test_alsas_default_is_named_by_the_card_that_is_open(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "PROC", tmp_path)
    for folder in ("self/fd", "asound"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "self/fd/3").symlink_to("/dev/snd/controlC0")
    (tmp_path / "self/fd/4").symlink_to("/dev/snd/pcmC1D0c")
    (tmp_path / "asound/cards").write_text(
        " 0 [Headphones     ]: bcm2835_headpho - bcm2835 Headphones\n                      bcm2835 Headphones\n"
        " 1 [WEBCAM         ]: USB-Audio - C270 HD WEBCAM\n                      C270 HD WEBCAM at usb-1.3\n"
    )
    assert inputs.opened_name({"name": "default"}) == "C270 HD WEBCAM (hw:1,0)"


def test_no_child_blocks_on_its_stdin_and_it_still_ends_with_its_parent(demo_clips, tmp_path):
    request = {"clips": str(demo_clips), "output": str(tmp_path / "m.avedge"), "voice": "mfcc"}
    command = [sys.executable, "-m", "avedge.web.training_process"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        print(json.dumps(request), file=child.stdin, flush=True)
        assert "stage" in child.stdout.readline()
        psutil.Process(child.pid).suspend()
        stdin = Path(f"/proc/{child.pid}/fd/0").readlink()
        child.stdin.close()
        psutil.Process(child.pid).resume()
        wait_for(lambda: child.poll() is not None)
    assert (stdin, (tmp_path / "m.avedge").exists()) == (Path(os.devnull), False)


_OPEN_A_CAMERA = """
import os, sys, types, threading, json, struct, pathlib
sys.platform = {platform!r}
class Finder:
    def find_spec(self, name, *_):
        if name == "cv2":
            print(os.environ.get("OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS"))
            sys.platform = "linux"
            sys.meta_path.remove(self)
import avedge.live.sources.remedies
sys.meta_path.insert(0, Finder())
from avedge.live.sources import camera_process, wire
try:
    camera_process.capture(dict(device=63, width_px=640, height_px=480, frames_per_s=15), print)
except wire.DeviceError as error:
    print(error)
"""


@pytest.mark.parametrize(
    ("platform", "words"),
    [("darwin", "Privacy & Security > Camera"), ("win32", "Privacy & security > Camera"), ("linux", "group video")],
)
def test_a_camera_opens_without_hardware_transforms_and_a_refusal_gets_its_systems_advice(platform, words):
    script = _OPEN_A_CAMERA.format(platform=platform)
    transforms, advice = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True
    ).stdout.splitlines()
    assert (transforms, words in advice, "group video" in advice) == ("0", True, platform == "linux")
