"""When and where a movement happens. Cutting it out there makes its place and size in the picture irrelevant."""

import functools
import itertools
from collections.abc import Sequence

import cv2
import numpy as np

from avedge import kernels
from avedge.arrays import Doubles, Floats, Image, Indices
from avedge.features.gesture.camera import STEADY
from avedge.features.gesture.tracker import MOVING_SHARE, Motion

_SHORTEST_S = 0.19
_MOST_STEPS = 180
_EDGE_OF_PEAK = 0.35  # activity below this share of the movement's peak is fidgeting before or after it
_SIDE_IN_DEVIATIONS = 5.3
_LEAST_SIDE_PX = 32.0
_COARSE = np.array([[4, 0, 1.5], [0, 4, 1.5], [0, 0, 1]], np.float32)  # a quarter-size map's pixels in the picture


def trimmed(motions: Sequence[Motion]) -> Sequence[Motion]:
    """The steps of the movement and the one before it; none where nothing moves for long enough."""
    motions = _busiest_run(motions)
    if len(motions) < 3:
        return []
    activity = np.array([0.0, *(motion.activity for motion in motions), 0.0])
    lasting = np.median([activity[:-2], activity[1:-1], activity[2:]], axis=0)  # a lamp or a cut lasts one step
    moving = lasting[lasting >= MOVING_SHARE]
    if not moving.size:
        return []
    strong = np.flatnonzero(lasting >= max(MOVING_SHARE, _EDGE_OF_PEAK * np.percentile(moving, 80)))
    steps = motions[max(int(strong[0]) - 1, 0) : int(strong[-1]) + 1]
    return steps if steps[-1].time_s - steps[0].time_s >= _SHORTEST_S else []


def _busiest_run(motions: Sequence[Motion]) -> Sequence[Motion]:
    """The most active stretch with no break in the video, short enough to describe in bounded memory."""
    breaks = [0, *(index for index, motion in enumerate(motions) if not motion.elapsed_s), len(motions)]
    runs = (motions[start:end] for start, end in itertools.pairwise(breaks))
    run = max(runs, key=lambda steps: sum(step.activity for step in steps))
    if len(run) <= _MOST_STEPS:
        return run
    start = int(np.convolve([step.activity for step in run], np.hanning(_MOST_STEPS), "valid").argmax())
    return run[start : start + _MOST_STEPS]


def windows(steps: Sequence[Motion]) -> tuple[Floats, float]:
    """For each step the 3x3 map from the square [-1/2, 1/2]^2 around the movement to the picture, and the drift.

    The square stays put in the scene however the camera moves, but follows someone who walks across the view.
    The drift is its speed to the right, in sides a second.
    """
    poses = [STEADY]
    for step in steps[1:]:
        poses.append(step.camera @ poses[-1])
    scene = np.array(poses) @ np.linalg.inv(poses[len(poses) // 2])
    times_s = np.array([step.time_s - steps[0].time_s for step in steps])
    halved = (cv2.resize(step.change, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for step in steps[1:])
    changes = [np.asarray(change, np.uint8) for change in halved]
    speed = _walking_speed(_in_scene(changes, scene[1:]), times_s[1:]) * _COARSE[0, 0]
    scene[:, :2, 2] += scene[:, :2, 0] * (speed * (times_s - times_s.mean()))[:, None]

    # The square root lets a place that the hand passes once count nearly as much as one where it lingers.
    mass = _main_parts(np.sqrt(_in_scene(changes, scene[1:]).sum(axis=0)))
    (x, variance_x), (y, variance_y) = _moments(mass.sum(axis=0)), _moments(mass.sum(axis=1))
    side = max(_SIDE_IN_DEVIATIONS * np.sqrt((variance_x + variance_y) / 2), _LEAST_SIDE_PX / _COARSE[0, 0])
    square = _COARSE @ np.array([[side, 0, x], [0, side, y], [0, 0, 1]])
    return (scene @ square).astype(np.float32), float(speed / square[0, 0])


def cut(image: Image, window: Floats, side_px: int, *, extend: bool) -> Image:
    """The part of `image` under a window, as a square of `side_px`. Past the edge, that may `extend` in streaks."""
    to_image = _from_pixels(window, side_px)
    shrink = np.hypot(to_image[0, 0], to_image[0, 1])
    smooth = cv2.GaussianBlur(image, (0, 0), 0.4 * shrink) if shrink > 1.5 else image
    return kernels.warp(np.asarray(smooth, np.uint8), to_image, side_px, extend=extend)


def out_of_view(picture: Image, window: Floats, side_px: int) -> Indices:
    """The pixels of a cut, counted along its rows, that lie outside the picture."""
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    seen = cv2.warpAffine(np.ones_like(picture), _from_pixels(window, side_px), (side_px, side_px), flags=flags)
    return np.flatnonzero(seen == 0)


def _from_pixels(window: Floats, side_px: int) -> Floats:
    return np.asarray(window[:2] @ _to_square(side_px))


@functools.cache
def _to_square(side_px: int) -> Floats:
    corner = 0.5 / side_px - 0.5
    return np.array([[1 / side_px, 0, corner], [0, 1 / side_px, corner], [0, 0, 1]], np.float32)


def _in_scene(changes: Sequence[Image], scene: Floats) -> Floats:
    if (scene == STEADY).all():
        return np.array(changes, np.float32)
    to_change = np.linalg.inv(_COARSE) @ scene @ _COARSE
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    pairs = zip(changes, to_change, strict=True)
    return np.array([cv2.warpAffine(change, to[:2], change.shape[::-1], flags=flags) for change, to in pairs], "f4")


def _main_parts(mass: Floats) -> Floats:
    """Without small, separate patches of motion, such as a curtain or someone far behind."""
    joined = cv2.dilate((mass > 0.05 * mass.max()).astype(np.uint8), np.ones((9, 9), np.uint8))
    parts = np.asarray(cv2.connectedComponents(joined)[1], np.int64)
    totals = np.bincount(parts.ravel(), mass.ravel())
    totals[0] = 0  # all that is too faint to be a part
    return np.asarray(mass * (totals >= 0.25 * totals.max())[parts], np.float32)


def _walking_speed(changes: Floats, times_s: Doubles) -> float:
    """Sideways pixels a second, where steady travel explains most of the movement's width; otherwise 0."""
    mass = changes.sum(axis=1)
    time_s, x = np.indices(mass.shape)
    (time_variance, covariance), (_, x_variance) = np.cov(
        times_s[time_s].ravel(), x.ravel(), aweights=mass.ravel() + 1e-6, ddof=0
    )
    explained = covariance**2 / (time_variance * x_variance + 1e-9)
    return float(covariance / (time_variance + 1e-9) * np.clip((explained - 0.4) / 0.3, 0, 1))


def _moments(mass: Floats) -> tuple[float, float]:
    places = np.arange(len(mass))
    mean = np.average(places, weights=mass + 1e-6)
    return float(mean), float(np.average((places - mean) ** 2, weights=mass + 1e-6))
