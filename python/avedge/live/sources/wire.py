"""What passes between the daemon and a capture process. It imports little, to keep those processes small."""

import json
import os
import struct
import threading
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

DATA, OVERFLOW, FAULT, NAME = range(4)
_HEADER = struct.Struct("=BdIII")


class DeviceError(Exception):
    """Why a device gives nothing, with the remedy. The daemon carries on, and tries again."""


class Packet(NamedTuple):
    kind: int
    time_s: float  # time.monotonic(), which all processes share
    shape: tuple[int, int]  # sample rate and channels, or height and width
    payload: bytes


Send = Callable[[Packet], None]


def read_request() -> dict[str, Any]:
    """What the parent asks of this process, which from now on ends when the parent closes its stdin.

    The pipe is moved off stdin first. On Windows, a library that examines stdin as it loads, as numpy and scipy do,
    waits for ever behind a thread that is reading it (numpy issue 24290).
    """
    pipe = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    request: dict[str, Any] = json.loads(pipe.readline())

    def end_with_parent() -> None:
        os.read(pipe.fileno(), 1)
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
    return request


def serve(capture: Callable[[dict[str, Any], Send], None]) -> None:
    """A capture process's whole life. The request comes on stdin, where `ps` cannot show a password."""
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # drivers print

    def send(packet: Packet) -> None:
        pipe.write(_HEADER.pack(packet.kind, packet.time_s, *packet.shape, len(packet.payload)) + packet.payload)
        pipe.flush()

    request = read_request()
    try:
        capture(request, send)
    except (DeviceError, ImportError) as error:
        send(Packet(FAULT, 0, (0, 0), str(error).encode()))
    finally:
        os._exit(0)  # closing a frozen device would hang


def packets(pipe: IO[bytes]) -> Iterator[Packet]:
    with pipe:
        while len(header := pipe.read(_HEADER.size)) == _HEADER.size:
            kind, time_s, first, second, size = _HEADER.unpack(header)
            if len(payload := pipe.read(size)) < size:
                return
            if kind == FAULT:
                raise DeviceError(payload.decode())
            yield Packet(kind, time_s, (first, second), payload)
