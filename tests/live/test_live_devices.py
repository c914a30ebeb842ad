"""Sources and their faults, through real PortAudio and real captures."""

import os
import subprocess
import threading
import time
from contextlib import suppress

import numpy as np
import pytest
import soxr

import avedge
from avedge.live import settings
from avedge.live.sources import camera as cameras
from avedge.live.sources import device
from avedge.live.sources.microphone import Microphone
from rigs import microphone as sound_rig
from rigs.camera import install_ribbon
from rigs.processes import wait_for
from rigs.takes import take

pytestmark = pytest.mark.rig(*sound_rig.PROGRAMS)


def test_a_take_played_live_gives_the_command_of_its_file(run, microphone, camera, model_path):
    daemon = run("--camera", camera.url)
    daemon.until_said("is open", times=2)
    given, before_s = take("turn left"), time.time()
    microphone.play(given.sound)
    camera.play(given.images)
    assert daemon.until_events(1) == [avedge.load(model_path).classify(given.clip).command] == ["turn left"]
    (event,) = daemon.events
    assert {stream["best"] for stream in event["streams"].values()} == {"turn left"}
    assert (event["robot"], event["sequence"]) == ("rover", 1)
    assert before_s < event["unix_time_s"] < time.time()


@pytest.mark.parametrize("fault", ["absent", "unplugged", "frozen"])
@pytest.mark.parametrize("broken", ["microphone", "camera"])
def test_a_fault_is_reported_once_the_other_stream_carries_on_and_it_recovers(run, microphone, camera, broken, fault):
    rig = {"microphone": microphone, "camera": camera}[broken]
    give = {
        "microphone": lambda: microphone.play(take("come here").sound),
        "camera": lambda: camera.play(take("stop").images),
    }
    if fault == "absent":
        rig.kill()
    daemon = run("--camera", camera.url)
    daemon.until_said("is open", times=1 if fault == "absent" else 2)
    rig.freeze() if fault == "frozen" else rig.kill()
    daemon.until_said(f"the {broken}", ";")
    (other,) = give.keys() - {broken}
    give[other]()
    daemon.until_events(1)
    rig.thaw() if fault == "frozen" else rig.start()
    daemon.until_said(f"the {broken}", "works again")
    # Sooner, the two would be taken for one command whose streams disagree.
    daemon.until(lambda: time.time() > daemon.events[0]["unix_time_s"] + 1.7)
    give[broken]()
    expected = {"microphone": "come here", "camera": "stop"}
    assert daemon.until_events(2) == [expected[other], expected[broken]]
    assert len(daemon.said(f"the {broken}", ";")) == 1


def test_a_microphone_is_found_by_name_under_another_number_and_at_any_format(run, microphone):
    microphone.name_devices("Conference Mic")
    daemon = run(
        "--microphone", "Conference Mic (hw:1,0)", toml="microphone.sample_rate = 44100\nmicrophone.channels = 2"
    )
    daemon.until_said("is open")
    microphone.kill()
    daemon.until_said("the microphone", ";")
    microphone.name_devices("Webcam", "USB Conference Mic")
    microphone.start()
    daemon.until_said("works again")
    microphone.play(take("stop").sound)
    assert daemon.until_events(1) == ["stop"]


def test_the_log_names_the_source_behind_the_default_microphone(run, microphone):
    run().until_said("the microphone 'default' (Monitor of Null Output) is open")


def test_a_usb_camera_is_found_under_another_number(camera, tmp_path, monkeypatch):
    """No V4L2 device is to be had, so sysfs is a folder here and each device a FIFO."""
    monkeypatch.setattr(cameras, "SYSFS", tmp_path / "usb")
    monkeypatch.setattr(cameras, "DEV", tmp_path)

    def plug(number, name, unplugged, index=0):
        node = tmp_path / "usb" / f"video{number}"
        node.mkdir(parents=True, exist_ok=True)
        (node / "name").write_text(name)
        (node / "index").write_text(str(index))

        def stream():
            with suppress(OSError), (tmp_path / node.name).open("wb", buffering=0) as fifo:
                for jpeg in camera.jpegs(lambda: not unplugged.is_set()):
                    fifo.write(jpeg)

        if unplugged:
            os.mkfifo(tmp_path / node.name)
            threading.Thread(target=stream, daemon=True).start()

    first, second = threading.Event(), threading.Event()
    plug(0, "Front", first)
    watched = device.Device(cameras.Camera(settings.CameraSettings(device=0)), lambda piece: None)
    try:
        wait_for(lambda: watched.state == "ok", lambda: watched.problem)
        assert watched.source.full_label == f"the camera '0' (Front at {tmp_path}/video0)"
        plug(0, "Rear", None)
        plug(1, "Front", None, index=1)
        first.set()
        wait_for(lambda: "is not there" in watched.problem, lambda: watched.problem)
        plug(2, "Front", second)
        wait_for(lambda: watched.state == "ok", lambda: watched.problem)
    finally:
        watched.stop()
        second.set()


@pytest.mark.rig("ffmpeg")
def test_the_ribbon_camera_at_a_width_that_would_be_padded(run, camera, tmp_path):
    install_ribbon(tmp_path, camera)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    size = "camera.width_px = 330\ncamera.height_px = 288"
    daemon = run("--microphone", "none", "--camera", "ribbon", toml=size, variables=path)
    daemon.until_said("(imx219) is open")
    camera.play(take("stop").images)
    assert daemon.until_events(1) == ["stop"]


def test_zeros_and_darkness_are_unhealthy_until_they_end(model_path, camera, monkeypatch, caplog):
    monkeypatch.setattr(device, "BLANK_S", 0.5)
    monkeypatch.setattr(device, "REOPEN_SILENT_S", 1)
    camera.play([np.zeros((120, 160), np.uint8)])
    with sound_rig.Microphone(hiss=False) as microphone:
        for name, value in microphone.variables.items():
            monkeypatch.setenv(name, value)
        openings, real_open = [], Microphone.open
        monkeypatch.setattr(Microphone, "open", lambda self: openings.append(1) or real_open(self))
        with avedge.listen(model_path, camera=camera.url) as listener:
            wait_for(lambda: [stream.state for stream in listener.health().streams.values()] == ["silent", "dark"])
            assert not listener.health().healthy
            wait_for(lambda: len(openings) > 1)
            microphone.hiss()
            camera.play(take("stop").images[:1])
            wait_for(lambda: listener.health().healthy)
    assert caplog.text.count("only zeros") == caplog.text.count("only black") == 1


def test_an_input_overflow_is_reported_and_listening_goes_on(run, microphone, tmp_path):
    # A sound server buffers where a sound card would overflow, so PortAudio's flag is set on its way to the reader.
    (tmp_path / "sitecustomize.py").write_text(
        "import itertools, sys\n"
        "if 'microphone_process' in sys.orig_argv[-1]:\n"
        "    from sounddevice import RawInputStream as Stream\n"
        "    real, calls = Stream.read, itertools.count()\n"
        "    Stream.read = lambda *arguments: (real(*arguments)[0], next(calls) in (3, 5))\n"
    )
    daemon = run(variables={"PYTHONPATH": str(tmp_path)})
    daemon.until_said("overflowed")
    microphone.play(take("stop").sound)
    assert daemon.until_events(1) == ["stop"]
    assert len(daemon.said("overflowed")) == 1


def test_a_slow_board_drops_frames_says_so_and_keeps_up(model_path, microphone, camera, monkeypatch, caplog):
    lags_s, push_frame = [], avedge.Recognizer.push_frame

    def slow(self, image, time_s):
        lags_s.append(listener.health().uptime_s - time_s)
        time.sleep(0.25)
        return push_frame(self, image, time_s)

    with avedge.listen(model_path, camera=camera.url, max_age_s=20) as listener:
        monkeypatch.setattr(avedge.Recognizer, "push_frame", slow)
        wait_for(lambda: listener.health().healthy)
        microphone.play(take("stop").sound)
        assert listener.get(30).command == "stop"
        wait_for(lambda: len(lags_s) > 16)
        assert listener.health().streams["gesture"].dropped
    assert min(lags_s[-4:]) < 1.5  # with every frame kept, it would be over 2 s by now
    assert caplog.text.count("frames are dropped") == 1


@pytest.mark.parametrize("flag", ["--microphone", "--audio"])
def test_raw_samples_on_stdin_where_two_commands_2_s_apart_give_two_events(run, flag):
    word = take("stop").sound[: 2 * 16000]
    stereo = np.repeat(soxr.resample(np.concatenate([word, word]), 16000, 48000), 2)
    daemon = run(flag, "-", toml="microphone.sample_rate = 48000\nmicrophone.channels = 2", stdin=subprocess.PIPE)
    with daemon.process.stdin as stdin:
        stdin.write((stereo * 32767).astype("<i2").tobytes() + b"\0")
    assert daemon.wait() == 0
    assert [event["command"] for event in daemon.events] == ["stop", "stop"]
    assert len(daemon.said("the sound on stdin has ended")) == (flag == "--microphone")


def test_near_misses_are_logged_with_their_reason(run, microphone, camera):
    daemon = run("--camera", camera.url, "--near-misses")
    daemon.until_said("is open", times=2)
    microphone.play(take("come here").sound)
    camera.play(take("stop").images)
    daemon.until_said("near miss", "different commands")
    assert not daemon.events
