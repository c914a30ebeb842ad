"""Keeps one source open, and knows how it is doing."""

import logging
import threading
import time
from collections.abc import Callable, Iterator

import numpy as np

from avedge.live.sources.remedies import MICROPHONE_PERMISSION, MIXER
from avedge.live.sources.source import Source
from avedge.live.sources.wire import DeviceError
from avedge.media.decode import Sound
from avedge.media.medium import Piece

log = logging.getLogger(__name__)

STARTING, OK, ABSENT, FROZEN, SILENT, DARK, ENDED = "starting", "ok", "absent", "frozen", "silent", "dark", "ended"
OPENING_S = 15.0  # for the first data: a network camera on a busy board takes long
STALL_S = 2.0
BLANK_S = 5.0
REOPEN_SILENT_S = 60.0  # some USB microphones come out of it no other way
ONLY_ZEROS = f"gives only zeros; check its mute switch, {MICROPHONE_PERMISSION}and its level in {MIXER}"
_RETRY_S = 0.5, 4.0
_DARK_LEVEL = 24


def is_blank(piece: Piece) -> bool:
    return bool(np.ptp(piece.samples) == 0 if isinstance(piece, Sound) else piece.image[::8, ::8].max() < _DARK_LEVEL)


class Device:
    """Hands each piece to `deliver`, from a thread of its own. A fault is logged once, and so is its end."""

    def __init__(self, source: Source, deliver: Callable[[Piece], None]) -> None:
        self.source, self._deliver = source, deliver
        self.state, self.problem = STARTING, ""
        self._data_s: float | None = None
        self._signal_s = 0.0
        self._stopping, self._wake = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep_open, name=source.label, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._wake.set()

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)

    def _keep_open(self) -> None:
        retry_s = _RETRY_S[0]
        while not self._stopping.is_set():
            self._data_s = None
            try:
                with self.source.open() as pieces:
                    self._watch(pieces)
            except (DeviceError, OSError) as error:
                self._enter(ABSENT, str(error) if isinstance(error, DeviceError) else f"fails: {error.strerror}")
            if not self.source.reopens:
                if not self._stopping.is_set():
                    log.info("%s has ended", self.source.label)
                self.state = ENDED
                return
            retry_s = _RETRY_S[0] if self._data_s else min(2 * retry_s, _RETRY_S[1])
            self._stopping.wait(retry_s)

    def _watch(self, pieces: Iterator[Piece]) -> None:
        """Returns when the source should be closed."""
        opened_s = time.monotonic()
        self._wake = over = threading.Event()
        threading.Thread(target=self._read, args=(pieces, over), name=self.source.label, daemon=True).start()
        try:
            while not (self._stopping.is_set() or over.wait(0.5)):
                now_s = time.monotonic()
                if now_s > (self._data_s + STALL_S if self._data_s else opened_s + OPENING_S):
                    self._enter(FROZEN, "sends nothing; if that lasts, check its connection and its power")
                overdue = self.state == SILENT and now_s > max(opened_s, self._signal_s) + REOPEN_SILENT_S
                frozen = self.state == FROZEN and (self._data_s or now_s > opened_s + OPENING_S)
                if self.source.reopens and (frozen or overdue):
                    return
        finally:
            over.set()

    def _read(self, pieces: Iterator[Piece], over: threading.Event) -> None:
        problem = "has gone; check its connection"
        try:
            for piece in pieces:
                if over.is_set():
                    return
                self._judge(piece)
                self._deliver(piece)
        except DeviceError as error:
            problem = str(error)
        finally:
            if self.source.reopens and not over.is_set():
                self._enter(ABSENT, problem)
            over.set()

    def _judge(self, piece: Piece) -> None:
        now_s, blank = time.monotonic(), is_blank(piece)
        if not blank or self.state not in (OK, SILENT, DARK):
            self._signal_s = now_s
        if now_s - self._signal_s < BLANK_S:
            self._enter(OK)
        elif isinstance(piece, Sound):
            self._enter(SILENT, ONLY_ZEROS)
        else:
            self._enter(DARK, "sees only black; uncover it, or add light")
        self._data_s = now_s

    def _enter(self, state: str, problem: str = "") -> None:
        label = self.source.label if state == ABSENT else self.source.full_label
        before, self.problem, self.state = self.state, problem and f"{label} {problem}", state
        if state == OK and before != OK:
            log.info("%s %s", self.source.full_label, "is open" if before == STARTING else "works again")
        elif state != before and not {before, state} <= {ABSENT, FROZEN}:  # those two are one outage
            log.warning("%s", self.problem)
