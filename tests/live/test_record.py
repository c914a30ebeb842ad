"""`avedge record` on the microphone and camera rigs, beside a running daemon."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

import avedge
from avedge.media.decode import streams_in
from rigs import microphone as sound_rig
from rigs.processes import collect, wait_for
from rigs.takes import take

pytestmark = pytest.mark.rig(*sound_rig.PROGRAMS)


@pytest.fixture
def record(tmp_path):
    with ExitStack() as stack:

        def start(*flags, stderr=subprocess.PIPE):
            command = [sys.executable, "-m", "avedge", "record", tmp_path / "clips", *map(str, flags)]
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=stderr)
            stack.callback(process.wait)
            stack.callback(process.kill)
            process.paths, _ = collect(process.stdout, Path)
            process.log, _ = collect(process.stderr) if process.stderr else ([], None)
            process.until_said = lambda words, times=1: wait_for(
                lambda: sum(words in line for line in process.log) >= times, lambda: "\n".join(process.log)
            )
            return process

        yield start


def test_it_borrows_the_devices_from_a_daemon_which_acts_on_no_take(run, record, microphone, camera, model_path):
    daemon = run("--camera", camera.url)
    daemon.until_said("is open", times=2)
    recorder = record("--command", "../قف", "--person", "<b>", "--camera", camera.url)
    recorder.until_said("Take 1 of 3: Say it and show it now")
    assert recorder.until_said("is paused") and not daemon.children()
    microphone.play(take("stop").sound), camera.play(take("stop").images)
    recorder.until_said("Take 2 of 3: Say it")
    second = record("--command", "go")
    assert second.wait(30) == 1 and second.until_said("another recording")
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(30) == 130 and recorder.until_said("1 of 3 takes")

    (path,) = recorder.paths
    assert [each for each in path.parents[2].rglob("*") if each.is_file()] == [path]
    answer = avedge.load(model_path).classify(path)
    assert [answer.command, *(own.best for own in answer.streams.values())] == ["stop"] * 3
    daemon.until_said("is open", times=4)
    microphone.play(take("come here").sound), camera.play(take("come here").images)
    assert daemon.until_events(1) == ["come here"]


def test_a_daemon_that_starts_meanwhile_waits_and_comes_back_when_the_recorder_is_killed(run, record, microphone):
    recorder = record("--command", "stop", "--camera", "none")
    recorder.until_said("Take 1")
    daemon = run()
    daemon.until_said("paused") and daemon.until_said("ready as")
    assert not daemon.children()
    recorder.kill()
    daemon.until_said("is open")


def test_with_no_camera_it_records_sound_shows_the_level_and_ends_with_its_terminal(record, microphone):
    if Path("/sys/class/video4linux").is_dir():
        pytest.skip("needs a machine with no camera")
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    recorder, screen = record("--command", "stop", stderr=theirs), bytearray()
    os.close(theirs)

    def shows(text):
        with suppress(BlockingIOError):
            screen.extend(os.read(ours, 65536))
        return text in screen

    wait_for(lambda: shows(b"Say it now"), screen.decode)
    assert b"Recording the voice alone" in screen
    microphone.play(12 * take("stop").sound)
    wait_for(lambda: shows(b"Rejected: the sound is clipped"), screen.decode)
    assert b"[" + b"#" * 15 in screen
    screen[:] = screen.partition(b"Rejected")[2]
    wait_for(lambda: shows(b"Say it now"), screen.decode)
    microphone.play(take("stop").sound)
    wait_for(lambda: shows(b"Take 2 of 3"), screen.decode)
    os.close(ours)
    assert recorder.wait(30) == 130
    assert streams_in(*wait_for(lambda: recorder.paths)) == {"audio"}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--takes", 0], "give 1 to"),
        (["--person", "a\x1bb"], "control characters"),
        (["--microphone", "none", "--camera", "none"], "nothing to record with"),
        (["--microphone", "unplugged", "--camera", "none"], "'unplugged' is not there"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_folder(cli, microphone, tmp_path, flags, words):
    status, out, err = cli("record", tmp_path / "clips", "--command", "stop", *flags)
    assert (status, out, len(err.splitlines()), words in err) == (1, "", 1, True)
    assert not (tmp_path / "clips").exists()
