"""JSON lines on stdout."""

import os
import stat
import sys
import threading
import time
from collections.abc import Callable

from avedge.live.events import LiveEvent
from avedge.live.outputs.outbox import Outbox

_POLL_S = 0.02


class JsonLines:
    """A pipe is a queue too, in which a command could go stale. So it is given one line at a time."""

    def __init__(self, descriptor: int, on_closed: Callable[[OSError], None]) -> None:
        self._descriptor, self._on_closed = descriptor, on_closed
        self._outbox = Outbox("the reader of stdout")
        self._thread = threading.Thread(target=self._run, name="stdout", daemon=True)
        self._thread.start()

    def send(self, event: LiveEvent) -> None:
        if self._thread.is_alive():
            self._outbox.send(event)

    def close(self) -> None:
        self._outbox.close()
        self._thread.join(0.3)

    def _run(self) -> None:
        try:
            while event := self._outbox.take():
                if not self._deliver(event):
                    self._outbox.report_dropped(event)
        except OSError as error:
            self._on_closed(error)

    def _deliver(self, event: LiveEvent) -> bool:
        """Only once the reader has taken all that was in the pipe, and only if the event is still fresh then."""
        while self._unread_bytes() and event.remaining_s > 0:
            time.sleep(_POLL_S)
        if event.remaining_s <= 0:
            return False
        rest = f"{event.to_json()}\n".encode()
        while rest:
            rest = rest[os.write(self._descriptor, rest) :]
        return True

    def _unread_bytes(self) -> int:
        if sys.platform != "linux" or not stat.S_ISFIFO(os.fstat(self._descriptor).st_mode):
            return 0
        import fcntl
        import select
        import termios

        poll = select.poll()
        poll.register(self._descriptor, select.POLLERR)
        if poll.poll(0):
            raise BrokenPipeError
        return int.from_bytes(fcntl.ioctl(self._descriptor, termios.FIONREAD, bytes(4)), sys.byteorder)
