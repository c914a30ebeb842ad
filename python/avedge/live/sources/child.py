"""Child processes that are sure to end."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import IO

from avedge.live.sources.wire import DeviceError

_WITHHELD = ("NOTIFY_SOCKET", "AVEDGE_MQTT_USERNAME", "AVEDGE_MQTT_PASSWORD")


@contextmanager
def output_of(*command: str, request: bytes = b"", **variables: str) -> Iterator[IO[bytes]]:
    """The program's stdout, for its reader to close. Leaving kills the program, which frees a blocked reader."""
    environment = {name: value for name, value in os.environ.items() if name not in _WITHHELD} | variables
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # ALSA's noise, and FFmpeg's quoting of URLs with their passwords
            env=environment,
            start_new_session=True,  # Ctrl-C and SIGHUP are for the daemon alone
        )
    except OSError as error:
        raise DeviceError(f"cannot be read, as {command[0]} does not start ({error.strerror}); install it") from None
    assert process.stdin and process.stdout
    try:
        with suppress(OSError):
            os.write(process.stdin.fileno(), request)
        yield process.stdout
    finally:
        process.kill()
        process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)


def capture_process(module: str, request: Mapping[str, object]) -> AbstractContextManager[IO[bytes]]:
    return python_process(f"{__package__}.{module}", request)


@contextmanager
def python_process(module: str, request: Mapping[str, object]) -> Iterator[IO[bytes]]:
    """The module is run with the request as a JSON line on its stdin, which stays open for as long as it is wanted."""
    command = sys.executable, "-P", "-m", module
    variables = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    with output_of(*command, request=f"{json.dumps(request)}\n".encode(), **variables) as pipe:
        yield pipe
