"""Signals, systemd's protocol and the doctor."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import psutil
import pytest

import avedge
from avedge.cli import main
from rigs import broker as broker_rig
from rigs import microphone as sound_rig
from rigs.processes import wait_for
from rigs.takes import take

pytestmark = pytest.mark.rig(*sound_rig.PROGRAMS, *broker_rig.PROGRAMS)


@pytest.fixture
def notices(monkeypatch):
    """The lines that systemd would get."""
    lines, name = [], secrets.token_hex(8)
    channel = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    channel.bind(f"\0{name}")

    def receive():
        with channel:
            while message := channel.recv(4096):
                lines.extend(message.decode().splitlines())

    threading.Thread(target=receive, daemon=True).start()
    monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}")
    monkeypatch.setenv("WATCHDOG_USEC", "400000")
    yield lines
    channel.shutdown(socket.SHUT_RD)


def gone(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(alive, processes))


def test_sighup_takes_up_a_model_in_mid_command_and_a_bad_one_leaves_the_old(
    run, microphone, model_path, tmp_path, notices
):
    path = shutil.copy(model_path, tmp_path / "m.avedge")
    daemon = run(model=path)
    daemon.until_said("is open") and daemon.until(lambda: "READY=1" in notices)
    path.write_bytes(model_path.read_bytes()[:1000])
    daemon.process.send_signal(signal.SIGHUP)
    daemon.until_said("kept the old model", "cut off")
    microphone.play(take("stop").sound)
    assert daemon.until_events(1) == ["stop"]

    old = avedge.load(model_path)
    replace(old, commands=replace(old.commands, names=tuple(map(str.upper, old.commands.names)))).save(path)
    daemon.process.send_signal(signal.SIGHUP)
    daemon.until_said("reloaded")
    microphone.play(take("come here").sound)
    while len(daemon.events) < 2 and len(daemon.said("reloaded")) < 200:
        daemon.process.send_signal(signal.SIGHUP)
        time.sleep(0.15)
    assert daemon.until_events(2) == ["stop", "COME HERE"]
    daemon.until(lambda: notices.count("READY=1") == notices.count("RELOADING=1") + 1)


def test_the_watchdog_starves_and_sigterm_still_works_when_all_hangs(
    run, microphone, camera, broker, tmp_path, notices
):
    # Recognition hangs for good once the file "hang" exists.
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys, time\n"
        "if 'run' in sys.orig_argv:\n"
        "    from avedge import Recognizer\n"
        "    push = Recognizer.push_audio\n"
        "    def hanging(*arguments):\n"
        f"        if os.path.exists({str(tmp_path / 'hang')!r}):\n"
        "            time.sleep(600)\n"
        "        return push(*arguments)\n"
        "    Recognizer.push_audio = hanging\n"
    )
    watcher = broker.watch()
    daemon = run("--camera", camera.url, "--mqtt", broker.url, variables={"PYTHONPATH": str(tmp_path)})
    daemon.until_said("is open", times=2) and daemon.until(lambda: notices.count("WATCHDOG=1") > 2)
    (tmp_path / "hang").touch()
    daemon.until(
        lambda: (
            (beats := watcher.json("avedge/rover/health"))
            and beats[-1]["uptime_s"] > 2
            and not beats[-1]["recognising"]
        )
    )
    fed = notices.count("WATCHDOG=1")
    for rig in (microphone, camera, broker):
        rig.freeze()
    time.sleep(0.8)
    assert notices.count("WATCHDOG=1") == fed

    children, asked_s = daemon.children(), time.monotonic()
    daemon.process.terminate()
    assert daemon.wait() == 0
    assert time.monotonic() - asked_s < 2  # a promise kept by deadlines, not by speed
    wait_for(lambda: "STOPPING=1" in notices and gone(children))


def test_a_killed_daemon_leaves_no_process_holding_a_device(run, microphone, camera):
    daemon = run("--camera", camera.url)
    daemon.until_said("is open", times=2)
    microphone.freeze()
    camera.freeze()
    children = daemon.children()
    daemon.process.kill()
    assert len(children) == 2
    wait_for(lambda: gone(children))


def test_closing_its_terminal_ends_it(model_path, camera):
    near, far = os.openpty()
    command = [sys.executable, "-m", "avedge", "run", model_path, "--microphone", "none", "--camera", camera.url]
    with subprocess.Popen(["setsid", "--ctty", *command], stdin=far, stdout=far, stderr=far) as process:
        try:
            os.close(far)
            with os.fdopen(near, "rb") as terminal:
                next(line for line in terminal if b"ready" in line)
            assert process.wait(30) == 0
        finally:
            process.kill()


def test_the_doctor_measures_good_devices(microphone, camera, broker, capsys):
    microphone.play(np.tile(take("stop").sound[8000:24000], 30))
    status = main(["doctor", "--camera", camera.url, "--mqtt", broker.url, "--seconds", "2"])
    report = capsys.readouterr().out
    assert status == 0, report
    assert all(
        words in report
        for words in ("found 'default'", "(Monitor of Null Output)", "0.0% clipped", "frames/s", "accepts this client")
    )


def test_the_doctor_says_what_to_fix(microphone, camera, broker, capsys):
    microphone.play(2 * np.sin(np.arange(30 * 16000) / 10))
    camera.play([take("stop").images[0] // 8])
    camera.frames_per_s = 5
    broker.kill()
    assert main(["doctor", "--camera", camera.url, "--mqtt", broker.url, "--seconds", "1"]) == 1
    fixes = [line for line in capsys.readouterr().out.splitlines() if "FIX" in line]
    assert len(fixes) == 4, fixes
    assert all(w in fix for w, fix in zip(["clips", "dark", "frames/s", "cannot be reached"], fixes, strict=True))
