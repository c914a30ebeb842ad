"""`avedge bench --live`, against a stopwatch that shares nothing with it but the sound server and the broker."""

import json
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest

from avedge.recognise.recognizer import Recognizer
from rigs import broker as broker_rig
from rigs import microphone as sound_rig
from rigs.processes import collect, wait_for
from rigs.takes import take

pytestmark = pytest.mark.rig(*sound_rig.PROGRAMS, *broker_rig.PROGRAMS, "parec")

SAID = ["come here", "turn left", "come here"]


@contextmanager
def benching(*arguments):
    """Gives the process once it listens, and its log."""
    command = [sys.executable, "-m", "avedge", "bench", "--live", "--json", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            log, _ = collect(process.stderr)
            wait_for(lambda: log, lambda: "no word from it")
            yield process, log
        finally:
            process.kill()


@contextmanager
def loud_moments_s():
    """When each loud 10 ms passed the microphone."""
    moments_s = []

    def listen():
        while chunk := recorder.stdout.read(320):
            if np.abs(np.frombuffer(chunk, "<i2")).max() > 330:
                moments_s.append(time.monotonic())

    options = ["--raw", "--format=s16le", "--rate=16000", "--channels=1", "--device=mic.monitor", "--latency-msec=10"]
    with subprocess.Popen(["parec", *options], stdout=subprocess.PIPE) as recorder:
        (thread := threading.Thread(target=listen)).start()
        try:
            yield moments_s
        finally:
            recorder.kill()
            thread.join()


def test_the_delay_is_what_a_stopwatch_shows_and_no_robot_hears_the_commands(microphone, broker, model_path):
    watcher, delays_ms = broker.watch(), []

    def commands():
        return [message for message in watcher.messages if message.topic.endswith("/command")]

    flags = ["--camera", "none", "--mqtt", broker.url, "--commands", len(SAID)]
    with loud_moments_s() as moments_s, benching(model_path, *flags) as (process, _):
        for count, command in enumerate(SAID):
            player = microphone.play(take(command).sound)
            wait_for(lambda count=count: commands()[count:])
            delays_ms.append(1000 * (commands()[count].timestamp - moments_s[-1]))
            player.wait()
        found = json.loads(process.stdout.read())
    timings = found["timings"]
    # Both clocks see any stall of the machine. They differ by the end that each finds, and by PortAudio's buffer.
    assert timings["end to event"]["median_ms"] == pytest.approx(np.median(delays_ms), abs=100)
    assert [timings[name]["count"] for name in ("waiting", "computing", "delivery", "end to event")] == [3] * 4
    assert any(note.startswith("Not seen") for note in found["notes"])
    assert all(message.topic.startswith("avedge-bench/") for message in watcher.messages)
    wait_for(lambda: watcher.messages[-1].payload == b"")  # its retained status is cleared


def test_frames_that_a_stalled_board_drops_are_counted(microphone, camera, model_path, cli, monkeypatch):
    push_frame, frames = Recognizer.push_frame, []

    def stalling(self, image, time_s):
        frames.append(time_s)
        if len(frames) == 15:
            time.sleep(1.2)
            microphone.play(take("come here").sound)
        return push_frame(self, image, time_s)

    monkeypatch.setattr(Recognizer, "push_frame", stalling)
    status, out, _ = cli("bench", model_path, "--live", "--camera", camera.url, "--commands", 1, "--json")
    found = json.loads(out)
    assert (status, found["figures"]["undelivered"], found["timings"]["end to event"]["count"]) == (1, 0, 1)
    assert found["figures"]["dropped_frames"] > 0
    assert any("frames were dropped" in fault for fault in found["verdict"]["faults"])


def test_silence_or_a_missing_device_gets_one_line(microphone, model_path, cli):
    status, out, err = cli("bench", model_path, "--live", "--camera", "none", "--seconds", 0.2)
    assert (status, out, "no command was recognised" in err) == (1, "", True)
    status, out, err = cli("bench", model_path, "--live", "--camera", "none", "--microphone", "absent")
    assert (status, out, len(err.splitlines()), "'absent' is not there" in err) == (1, "", 1, True)
