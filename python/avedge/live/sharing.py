"""How recognisers give way to a recording: two file locks, which the kernel frees however their holder ends.

Each recogniser holds `listening` shared. A recording takes `recording`; recognisers see that, stop, and let go of
`listening`, which the recording then takes alone.
"""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from avedge.errors import SettingError

BOARD_DATA = Path("/var/lib/avedge")  # on a deployed board, the one folder that the service and its user share
_PATIENCE_S = 8.0
_PROBE_S = 0.3  # far longer than a recogniser's look at `recording`
_SHARED, _ALONE, _FREE = "LOCK_SH", "LOCK_EX", "LOCK_UN"


def _folder() -> Path:
    if os.access(BOARD_DATA, os.W_OK):
        return BOARD_DATA
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")) / "avedge"  # noqa: PTH111


class Sharing:
    """One party's side. With nowhere to keep the locks, it acts as if it were alone."""

    def __init__(self) -> None:
        self._files: dict[str, int] = {}
        self._guard, self._borrowing = threading.RLock(), False
        with suppress(OSError):
            (folder := _folder()).mkdir(0o700, parents=True, exist_ok=True)
            for name in ("recording", "listening"):
                self._files[name] = os.open(folder / f".{name}.lock", os.O_RDONLY | os.O_CREAT, 0o664)

    def may_listen(self) -> bool:
        """False while another party records. Once the devices are closed, call `give_way`."""
        with self._guard:
            if self._borrowing:
                return True
            free = self._lock("recording", _SHARED) and self._lock("recording", _FREE)
            return free and self._lock("listening", _SHARED)

    def give_way(self) -> None:
        self._lock("listening", _FREE)

    @contextmanager
    def borrowed(self) -> Iterator[bool]:
        """Every other recogniser has stopped within this. It gives whether there was one."""
        if BOARD_DATA.is_dir() and _folder() != BOARD_DATA:
            raise SettingError("this user cannot pause the avedge service; join the group avedge, and log in again")
        with self._guard:
            if self._borrowing or not self._wait_for("recording", _PROBE_S):
                raise SettingError("another recording is under way on this machine; let it end, or stop it")
            self._borrowing = True
        try:
            shared = not self._lock("listening", _ALONE)
            if not self._wait_for("listening", _PATIENCE_S):
                raise SettingError("a running avedge does not give up the devices; stop it, and record again")
            yield shared
        finally:
            with self._guard:
                self._lock("listening", _SHARED)
                self._lock("recording", _FREE)
                self._borrowing = False

    def close(self) -> None:
        with self._guard:
            while self._files:
                os.close(self._files.popitem()[1])

    def _wait_for(self, name: str, patience_s: float) -> bool:
        deadline_s = time.monotonic() + patience_s
        while not (taken := self._lock(name, _ALONE)) and time.monotonic() < deadline_s:
            time.sleep(0.02)
        return taken

    def _lock(self, name: str, mode: str) -> bool:
        with self._guard:
            if sys.platform != "win32" and name in self._files:
                import fcntl

                try:
                    fcntl.flock(self._files[name], getattr(fcntl, mode) | fcntl.LOCK_NB)
                except OSError as error:  # any other error is a file system without locks
                    return not isinstance(error, BlockingIOError)
            return True
