"""Answers one request: a JSON line on stdin, then any files; JSON lines on stdout."""

import errno
import fcntl
import hashlib
import json
import os
import platform
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from . import deploy, runtime, service, system
from .layout import HOME, Refusal
from .releases import Release

_CONTROLLERS = Path("/sys/fs/cgroup/cgroup.controllers")
_LOCK = "/run/lock/avedge-deploy"
_LOCK_PATIENCE_S = 900
_SILENCE_S = 120
_CHUNK_BYTES = 1 << 16


def main() -> None:
    # Once it has its files, a deploy finishes or rolls back whether or not the laptop is still there.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    os.umask(0o022)
    os.chdir("/")
    request = json.loads(sys.stdin.buffer.readline())
    try:
        outcome = None
        if request["job"] != "survey":
            with _alone():
                outcome = _change(request)
        _send(result=_survey(request) | {"outcome": outcome})
    except Refusal as refusal:
        _send(refusal=str(refusal))
    except OSError as error:
        full = error.errno == errno.ENOSPC
        _send(refusal="its disk is full; free some space, and deploy again" if full else str(error))


def _change(request: deploy.Request) -> str:
    if request["job"] == "rollback":
        return deploy.roll_back(request, _say)
    batches = iter(request["batches"])
    return deploy.deploy(request, lambda folder: _receive(next(batches), folder), _say)


def _survey(request: deploy.Request) -> dict[str, Any]:
    current = Release.current()
    previous = current and Release.named(current.previous)
    due = system.steps(request["unit"]) if request["job"] == "survey" and "unit" in request else []
    return {
        "machine": platform.machine(),
        "python": runtime.PYTHON,
        "python_full": platform.python_version(),
        "glibc": platform.libc_ver()[1],
        "free_bytes": shutil.disk_usage(HOME if HOME.exists() else HOME.parent).free,
        "caps_memory": _CONTROLLERS.exists() and "memory" in _CONTROLLERS.read_text().split(),
        "sudo": [step.summary for step in due],
        "sudo_needs_password": bool(due) and system.needs_password(),
        "downloads": system.package_downloads() if request.get("offline") else [],
        "service": service.state()["ActiveState"] if system.UNIT_FILE.exists() else "not installed",
        "release": current and current.name,
        "previous": previous and previous.name,
        "build": current and runtime.build_of(current.runtime),
        "model_sha256": current and current.model_now(),
        "retrained": current and current.retrained(),
        "settings_sha256": current and current.settings,
    }


@contextmanager
def _alone() -> Iterator[None]:
    descriptor = os.open(_LOCK, os.O_RDONLY | os.O_CREAT)
    for waited_s in range(_LOCK_PATIENCE_S):
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        if not waited_s:
            _say("waiting for another deploy")
        time.sleep(1)
    else:
        raise Refusal("another deploy is still running; try again later")
    try:
        yield
    finally:
        os.close(descriptor)


def _receive(files: list[tuple[str, int, str]], folder: Path) -> None:
    def give_up(*_: object) -> None:
        raise Refusal("the connection stalled; deploy again")

    signal.signal(signal.SIGALRM, give_up)
    try:
        for name, remaining, checksum in files:
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            digest = hashlib.sha256()
            with path.open("wb") as file:
                signal.alarm(_SILENCE_S)
                while chunk := sys.stdin.buffer.read(min(remaining, _CHUNK_BYTES)):
                    signal.alarm(_SILENCE_S)
                    remaining -= file.write(chunk)
                    digest.update(chunk)
            if digest.hexdigest() != checksum:
                raise Refusal(f"{name} arrived cut off or altered; deploy again")
    finally:
        signal.alarm(0)


def _say(step: str) -> None:
    _send(step=step)


def _send(**message: object) -> None:
    with suppress(OSError):
        os.write(1, f"\n{json.dumps({'avedge': message})}\n".encode())
