"""What needs no rig: settings, the clock, and input that must give no event."""

import re
import subprocess
import sys
from dataclasses import fields, is_dataclass

import numpy as np
import pytest

import avedge
from avedge.cli import main
from avedge.live.settings import CameraSettings, Settings, read_settings
from avedge.live.sources.camera import Camera
from avedge.live.sources.clock import SampleClock
from rigs.daemon import Daemon
from rigs.takes import DEMO, take


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ("sensitivty = 1", "use sensitivity"),
        ("sensitivity = nan", "sensitivity: give a number >= 0"),
        ("max_age_s = true", "max_age_s: give a number"),
        ("mqtt.ca_file = 3", "mqtt.ca_file: give a path"),
        ('name = ""', "name: is empty"),
        ('camera.frames_per_s = "15"', "camera.frames_per_s: give a number"),
        ("camera.rotate_degrees = 45", "rotate_degrees: give a whole number that's a multiple of 90"),
        ("microphone.channels = 1.5", "microphone.channels: give a whole number"),
        ('mqtt.password = "s3cret"', "mqtt.password_file"),
        ('mqtt.url = "mqtt://me:s3cret@127.0.0.1"', "must not hold credentials"),
        ('mqtt.url = "mqtt://127.0.0.1:s3cret"', "give mqtt://HOST"),
        ('mqtt.url = "127.0.0.1"', "give mqtt://HOST"),
        ('mqtt = { url = "mqtt://127.0.0.1", ca_file = "x" }', "mqtts://"),
        ('mqtt.topic = "a/#"', "mqtt.topic"),
        ("password = s3cret", "not valid TOML"),
    ],
)
def test_a_bad_setting_gets_one_line_at_start(toml, words, tmp_path, capsys):
    (tmp_path / "robot.toml").write_text(toml)
    assert main(["run", "absent.avedge", "--config", str(tmp_path / "robot.toml")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "robot.toml" in line and words in line and "s3cret" not in line


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--camera", "none"], "name a device"),
        (["--camera", DEMO / "recording.mp4"], "--video"),
        (["--audio", DEMO / "recording.mp4"], "--microphone is for live use"),
    ],
)
def test_sources_that_cannot_work_get_one_line(model_path, flags, words):
    with Daemon(model_path, "--microphone", "none", *flags) as daemon:
        assert daemon.wait() == 1
    (line,) = daemon.log
    assert words in line


def test_flags_override_the_file_and_its_paths_are_its_own(tmp_path):
    (tmp_path / "robot.toml").write_text(
        'name = "a"\n[camera]\ndevice = 1\nwidth_px = 320\n[mqtt]\npassword_file = "p"'
    )
    settings = read_settings(tmp_path / "robot.toml", camera="ribbon", name=None)
    assert (settings.name, settings.camera.device, settings.camera.width_px) == ("a", "ribbon", 320)
    assert settings.mqtt.password_file == tmp_path / "p"


def test_the_commented_settings_file_names_every_setting_and_is_valid(repo, tmp_path):
    example = repo / "deploy" / "avedge.toml"
    assert read_settings(example) == Settings()
    text = re.sub(r"(?m)^#(?=\w+ = )", "", example.read_text())
    (tmp_path / "all.toml").write_text(text)
    read_settings(tmp_path / "all.toml")
    leaves = [leaf for each in fields(Settings) for leaf in (fields(each.type) if is_dataclass(each.type) else [each])]
    assert re.findall(r"(?m)^(\w+) = ", text) == [leaf.name for leaf in leaves]


@pytest.mark.parametrize(
    "url",
    ["rtsp://me:s3cret@cam/a", "http://cam/s3cret", "http://cam?p=s3cret", "rtsp://s3cret/x:y@cam", "me:s3cret@cam"],
)
def test_a_camera_is_named_without_its_password(url):
    settings = CameraSettings(url)
    assert "s3cret" not in Camera(settings).label + repr(settings)


@pytest.mark.parametrize("drift", [-500e-6, 0, 500e-6])
def test_sound_stays_on_the_clock_as_the_device_drifts_and_arrivals_jitter(drift):
    clock, chunk_s = SampleClock(), 0.06
    true_s = 100 + np.arange(20_000) * chunk_s * (1 + drift)  # counting alone would end 0.6 s out
    delays_s = np.random.default_rng(0).exponential(0.02, len(true_s))
    delays_s[5000:5020] = np.linspace(1.2, 0.06, 20)  # a stall, then the backlog at once
    stamps_s = [clock.stamp(chunk_s, arrived_s) for arrived_s in true_s + chunk_s + delays_s]
    assert np.abs(stamps_s - true_s)[30:].max() < 0.01


@pytest.mark.parametrize(("sound", "scene"), [("silence", "black"), ("hiss", "flicker"), ("hum", "still")])
def test_an_empty_room_gives_no_event_and_no_nan(model_path, sound, scene):
    random, phase = np.random.default_rng(0), 2 * np.pi * np.arange(20 * 16000) / 16000
    samples = {
        "silence": 0 * phase,
        "hiss": random.normal(0, 0.05, len(phase)),
        "hum": sum(0.2 / n * np.sin(50 * n * phase) for n in (1, 2, 3, 5, 7)),
    }[sound]
    misses, events = [], []
    recognizer = avedge.Recognizer(avedge.load(model_path), sensitivity=1, on_near_miss=misses.append)
    with np.errstate(invalid="raise", divide="raise"):
        for index, chunk in enumerate(samples.reshape(-1, 1600)):
            gain = {"black": 0, "still": 1, "flicker": random.uniform(0.6, 1)}[scene]
            image = gain * (take("stop").images[0] + random.normal(0, 2, take("stop").images[0].shape))
            events += recognizer.push_audio(chunk, 16000, index / 10)
            events += recognizer.push_frame(image.clip(0, 255).astype(np.uint8), index / 10)
        assert events + recognizer.flush() == []
    assert np.isfinite([miss.confidence for miss in misses]).all()


def test_a_recording_replays_with_one_event_for_each_command(model_path):
    with Daemon(model_path, "--audio", DEMO / "recording.mp4", "--video", DEMO / "recording.mp4") as daemon:
        assert daemon.wait() == 0
    truth = [line.split(",")[0] for line in (DEMO / "recording.csv").read_text().splitlines()[1:]]
    assert [event["command"] for event in daemon.events] == truth


def test_the_daemon_imports_nothing_for_training_or_files():
    script = "import sys, avedge.live.listen, avedge.live.service, avedge.live.outputs.mqtt; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"av", "sklearn", "scipy", "avedge.learn", "sounddevice"} & set(modules)
