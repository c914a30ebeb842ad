"""What the page shows of the devices, and the recent decisions with the seconds in which they happened."""

import itertools
import time
from collections import deque
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from avedge.errors import ClipError
from avedge.features.gesture import MotionTracker
from avedge.live.levels import level_db
from avedge.media.footage import Footage, Ring
from avedge.media.medium import SOUND, Piece
from avedge.recognise.events import Event, NearMiss
from avedge.teach.finder import MARGIN_S

_RING_S = 15.0  # the longest command, the wait for its decision, and a hidden tab's slower asking
_LISTED, _HELD, _HELD_S = 20, 8, 300.0
_FRESH_S = 1.0
_LEVEL_S = 0.2
_MOTION_BGR = np.array([60, 170, 255], np.float32)


@dataclass
class Moment:
    number: int
    decision: Event | NearMiss
    noted_s: float
    footage: Footage | None = None
    uncut: bool = True
    take: Path | None = None
    taken_as: str | None = None

    def describe(self) -> dict[str, Any]:
        decision = self.decision
        missed = isinstance(decision, NearMiss)
        return {
            "number": self.number,
            "command": decision.best if isinstance(decision, NearMiss) else decision.command,
            "accepted": not missed,
            "reason": decision.reason if isinstance(decision, NearMiss) else None,
            "confidence": decision.confidence,
            "streams": {stream: asdict(answer) for stream, answer in decision.streams.items()},
            "age_s": round(time.monotonic() - self.noted_s),
            "held": self.footage is not None,
            "taken_as": self.taken_as if self.take and self.take.exists() else None,
        }


class View:
    """`push` and `note` are for any thread. Sound and pictures are held from `open` to `close` only."""

    def __init__(self) -> None:
        self._ring: Ring | None = None
        self._moments: deque[Moment] = deque(maxlen=_LISTED)
        self._numbers = itertools.count(1)
        self._tracker = MotionTracker()
        self._drawn: tuple[float, bytes] | None = None

    def open(self) -> None:
        self._ring = Ring(_RING_S)

    def close(self) -> None:
        self._ring, self._drawn, self._tracker = None, None, MotionTracker()
        for moment in self._moments.copy():
            moment.footage, moment.uncut = None, False

    def push(self, piece: Piece) -> None:
        if ring := self._ring:
            ring.push(piece)

    def note(self, decision: Event | NearMiss) -> None:
        self._moments.appendleft(Moment(next(self._numbers), decision, time.monotonic(), uncut=bool(self._ring)))

    def moments(self, origin_s: float) -> list[Moment]:
        """The newest first. Asking is what cuts them out of the ring, and lets old ones go."""
        now_s, moments = time.monotonic(), list(self._moments.copy())
        for index, moment in enumerate(moments):
            start_s, end_s = origin_s + moment.decision.start_s, origin_s + moment.decision.end_s
            if moment.uncut and self._ring and now_s > end_s + MARGIN_S + 0.2:
                moment.footage, moment.uncut = _cut(self._ring, moment.decision, start_s, end_s), False
            if index >= _HELD or now_s > moment.noted_s + _HELD_S:
                moment.footage = None
        return moments

    def held(self, number: int) -> tuple[Moment, Footage]:
        for moment in self._moments.copy():
            if moment.number == number and (footage := moment.footage):
                return moment, footage
        raise ClipError("that moment is no longer held; give the command again")

    def level_db(self) -> float | None:
        ring, now_s = self._ring, time.monotonic()
        if not (ring and ring.sounds) or (last_s := ring.sounds[-1].time_s) < now_s - _FRESH_S:
            return None
        return round(max(level_db(sound.samples) for sound in ring.cut(last_s - _LEVEL_S, np.inf).sounds), 1)

    def jpeg(self) -> bytes | None:
        """The latest picture, coloured where the recogniser's kind of tracker sees motion."""
        ring = self._ring
        if not (ring and ring.pictures) or (picture := ring.pictures[-1]).time_s < time.monotonic() - 2 * _FRESH_S:
            return None
        if not self._drawn or self._drawn[0] != picture.time_s:
            shown = picture.image
            for motion in self._tracker.push(*picture):
                shown = _coloured(shown, motion.change) if motion.moving else shown
            self._drawn = picture.time_s, cv2.imencode(".jpg", shown, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
        return self._drawn[1]


def _cut(ring: Ring, decision: Event | NearMiss, start_s: float, end_s: float) -> Footage | None:
    """Only the streams that had a part in it: a picture beside a spoken command would be learned as its gesture."""
    parts = {stream for stream, answer in decision.streams.items() if answer.best}
    footage = ring.cut(
        start_s - MARGIN_S, end_s + MARGIN_S, sound=SOUND.name in parts, picture=bool(parts - {SOUND.name})
    )
    streams = [pieces for pieces in (footage.sounds, footage.pictures) if pieces]
    whole = all(pieces[0].time_s < start_s and pieces[-1].time_s > end_s for pieces in streams)
    return footage if streams and whole and not footage.broken else None


def _coloured(grey: np.ndarray, change: np.ndarray) -> np.ndarray:
    glow = cv2.GaussianBlur(cv2.dilate(change, np.ones((2, 2), np.uint8)), (3, 3), 0)
    share = cv2.resize(glow, grey.shape[::-1]).astype(np.float32) * (0.8 / 255)
    tint = cv2.merge([np.full_like(grey, value) for value in _MOTION_BGR])
    return cv2.blendLinear(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), tint, 1 - share, share)
