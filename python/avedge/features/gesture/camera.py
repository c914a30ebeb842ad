"""Ego-motion: tells the camera's own movement from that of the things in front of it."""

import cv2
import numpy as np

from avedge.arrays import Floats, Image

STEADY: Floats = np.eye(3, dtype=np.float32)
_TILE_PX = 10
_CLEARLY_BETTER = 0.7


def plainly_steady(detail: Floats, error: Floats) -> bool:
    """Whether enough texture is unmoved to skip estimating the camera's shift."""
    texture, change = _tiles(np.abs(detail)), _tiles(error)
    textured = texture > 0.02
    return bool(np.count_nonzero(textured & (change < 0.06 * texture)) > 0.3 * np.count_nonzero(textured))


def camera_shift(before: Image, after: Image) -> Floats:
    """The 3x3 map from `before` to `after` that most corners agree on. They may all lie on a hand: see `support`."""
    corners = cv2.goodFeaturesToTrack(before, maxCorners=60, qualityLevel=0.002, minDistance=8)
    if corners is None or len(corners) < 8:
        return STEADY
    found = cv2.calcOpticalFlowPyrLK(before, after, corners, corners.copy(), winSize=(9, 9), maxLevel=2)[0]
    shift = cv2.estimateAffinePartial2D(corners, found, ransacReprojThreshold=0.4, maxIters=100)[0]
    if shift is None or not 0.8 < np.linalg.det(shift[:, :2]) < 1.25:
        return STEADY
    return np.vstack([shift, STEADY[2]]).astype(np.float32)


def support(steady_error: Floats, shifted_error: Floats) -> float:
    """The share of the picture that a shift explains better than no shift, less the share it explains worse.

    Every tile has one vote however faint its texture, so a bare wall outvotes the hand in front of it.
    """
    steady, shifted = _tiles(steady_error) + 2e-4, _tiles(shifted_error) + 2e-4
    return float(np.mean(shifted < _CLEARLY_BETTER * steady) - np.mean(steady < _CLEARLY_BETTER * shifted))


def _tiles(values: Floats) -> Floats:
    means = cv2.blur(values, (_TILE_PX, _TILE_PX))
    return np.asarray(means[_TILE_PX // 2 :: _TILE_PX, _TILE_PX // 2 :: _TILE_PX], np.float32)
