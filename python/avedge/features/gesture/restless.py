"""A background model of places that always move, such as a fan or a screen, so that they hide no gesture."""

import cv2
import numpy as np

from avedge.arrays import Image

_MEMORY_S = 10.0
_RESTLESS_SHARE = 0.75  # of the time; reached after 14 s without a pause
_NEARBY_PX = 15
_UNUSUAL = 2.5  # times a place's usual amount of change, as when an arm sweeps across a fidgeting body


class RestlessPlaces:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self._share = np.zeros(shape, np.float32)
        self._usual = np.zeros(shape, np.float32)

    def clear(self, change: Image, elapsed_s: float) -> None:
        """Updates the model with `change`, and zeroes the part of it that is background motion."""
        changed = cv2.threshold(change, 0, 1, cv2.THRESH_BINARY)[1]
        nearby = cv2.boxFilter(changed, -1, (_NEARBY_PX, _NEARBY_PX), normalize=False)
        for mean, now in ((self._share, cv2.threshold(nearby, 0, 1, cv2.THRESH_BINARY)[1]), (self._usual, nearby)):
            cv2.accumulateWeighted(now, mean, elapsed_s / _MEMORY_S)
            np.add(mean, 1e-9, out=mean)  # left to decay, it would reach the slow denormal numbers
        if self._share.max() > _RESTLESS_SHARE:
            # Widened, because the rim of a fan is passed less often than its hub.
            around = np.ones((_NEARBY_PX, _NEARBY_PX), np.uint8)
            usual = cv2.dilate(self._usual * (self._share > _RESTLESS_SHARE), around)
            change[nearby < _UNUSUAL * usual] = 0
