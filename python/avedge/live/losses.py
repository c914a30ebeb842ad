"""Logs that input was lost, without filling the log."""

import logging
import math

log = logging.getLogger(__name__)

_EVERY_S = 600.0
_MESSAGES = (
    "frames are dropped to keep up (%d so far); lower camera.frames_per_s",
    "sound is dropped to keep up (%d chunks so far); free a core",
    "the microphone's input overflowed (%d times so far); free a core",
)


class Losses:
    def __init__(self) -> None:
        self._reported = dict.fromkeys(_MESSAGES, (0, -math.inf))

    def report(self, now_s: float, frames: int, sounds: int, overflows: int) -> None:
        for message, count in zip(_MESSAGES, (frames, sounds, overflows), strict=True):
            reported, reported_s = self._reported[message]
            if count > reported and now_s > reported_s + _EVERY_S:
                self._reported[message] = count, now_s
                log.warning(message, count)
