"""Space-time interest points (Laptev, 2005) at several scales, described by HOG/HOF (Laptev and others, 2008)."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from avedge.arrays import Floats, Image, Indices
from avedge.errors import SettingError

HOG_BINS, HOF_BINS = 4, 5  # the last of the flow's is "no motion"
_GRID = (2, 3, 3)  # cells of a descriptor, in time, down and across
DIMENSIONS = math.prod(_GRID) * (HOG_BINS + HOF_BINS)
_INTEGRATION = math.sqrt(2)  # the second moments' window, in units of the derivatives' scale
_STILL_PX = 0.2  # a step
_PAIRS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))


@dataclass(frozen=True)
class StipSettings:
    """Each spatial scale is the same `sigma_px` on a picture with half the pixels of the scale before."""

    pixels: int = 160 * 90  # of the finest picture
    spatial_scales: int = 3
    sigma_px: float = 1.0
    taus_steps: tuple[float, ...] = (1.0, 1.41)  # the temporal scales, at 15 steps a second
    harris_k: float = 0.0005
    threshold: float = 1e-12  # of the corner strength, with brightness from 0 to 1
    most_points: int = 200  # the strongest, at each pair of scales
    cell_px: int = 7

    def __post_init__(self) -> None:
        limits = {
            "pixels": (1024, 640 * 480),
            "spatial_scales": (1, 8),
            "sigma_px": (0.3, 16),
            "harris_k": (0, 1 / 27),
            "threshold": (0, 1),
            "most_points": (1, 10_000),
            "cell_px": (1, 64),
        }
        for name, (least, most) in limits.items():
            if not least <= getattr(self, name) <= most:
                raise SettingError(f"the STIP setting {name} is {getattr(self, name)}: give {least} to {most:g}")
        if not self.taus_steps or not all(0.3 <= tau <= 16 for tau in self.taus_steps):
            raise SettingError(f"the STIP setting taus_steps is {self.taus_steps}: give scales of 0.3 to 16")


@dataclass(frozen=True)
class InterestPoints:
    places: Floats  # [count, 3]: the step, and the shares of the way down and across
    scales: Floats  # [count, 2]: sigma in pixels of the finest picture, and tau in steps
    descriptors: Floats  # [count, DIMENSIONS]: HOG, then HOF, each of unit length


def interest_points(pictures: Sequence[Image], settings: StipSettings) -> InterestPoints:
    """The points of a run of grey pictures of one size."""
    places, scales, descriptors = [], [], []
    for level in range(settings.spatial_scales):
        video = _video(pictures, settings.pixels / 2**level)
        for tau in settings.taus_steps:
            gradients = _gradients(_smoothed(video, settings.sigma_px, tau), settings.sigma_px, tau)
            products = (gradients[a] * gradients[b] for a, b in _PAIRS)
            moments = [_smoothed(each, _INTEGRATION * settings.sigma_px, _INTEGRATION * tau) for each in products]
            points = _peaks(harris_3d(moments, settings.harris_k), settings)
            flow = _flow(moments, settings.sigma_px / tau)
            descriptors.append(_hog_hof(_votes(gradients, flow), points, settings.cell_px, round(3 * tau)))
            places.append((points + np.array([0, 0.5, 0.5])) / (1, *video.shape[1:]))
            scales.append(np.tile((settings.sigma_px * 2 ** (level / 2), tau), (len(points), 1)))
    return InterestPoints(*(np.concatenate(parts, dtype=np.float32) for parts in (places, scales, descriptors)))


def harris_3d(moments: Sequence[Floats], k: float) -> Floats:
    """Laptev's corner function, H = det(mu) - k trace(mu)^3, of the space-time second-moment matrix mu."""
    xx, yy, tt, xy, xt, yt = moments
    determinant = xx * (yy * tt - yt * yt) - xy * (xy * tt - 2 * yt * xt) - yy * xt * xt
    trace = xx + yy + tt
    return np.asarray(determinant - k * trace * trace * trace, np.float32)


def _video(pictures: Sequence[Image], pixels: float) -> Floats:
    """In grey levels: products of fainter values would reach the slow denormal numbers."""
    height, width = (max(8, round(side * math.sqrt(pixels / pictures[0].size))) for side in pictures[0].shape)
    return np.array([cv2.resize(each, (width, height), interpolation=cv2.INTER_AREA) for each in pictures], np.float32)


def _smoothed(video: Floats, sigma_px: float, tau_steps: float) -> Floats:
    steps, height, width = video.shape
    in_time = (_gaussian(steps, tau_steps) @ video.reshape(steps, -1)).reshape(video.shape)
    return np.asarray(_gaussian(height, sigma_px) @ in_time @ _gaussian(width, sigma_px).T, np.float32)


@functools.lru_cache(maxsize=64)
def _gaussian(size: int, deviation: float) -> Floats:
    distances = np.abs(np.arange(size)[:, None] - np.arange(size)) / deviation
    weights = np.exp(-0.5 * np.minimum(distances, 4) ** 2) * (distances < 4)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _gradients(video: Floats, sigma_px: float, tau_steps: float) -> list[Floats]:
    """Across, down and in time, each times its scale, so that one threshold serves every scale."""
    return [np.gradient(video, 1 / scale, axis=axis) for axis, scale in ((2, sigma_px), (1, sigma_px), (0, tau_steps))]


def _peaks(strength: Floats, settings: StipSettings) -> Indices:
    """[count, 3]: the strongest maxima among their 26 neighbours."""
    around = np.array([cv2.dilate(step, np.ones((3, 3), np.uint8)) for step in strength])
    highest = np.maximum(np.maximum(around[:-2], around[2:]), around[1:-1])
    found = (strength[1:-1] >= highest) & (highest > settings.threshold * 255**6)
    points = np.argwhere(found[:, 1:-1, 1:-1]) + 1
    return np.asarray(points[np.argsort(-strength[tuple(points.T)], kind="stable")[: settings.most_points]])


def _flow(moments: Sequence[Floats], px_per_step: float) -> tuple[Floats, Floats]:
    """Lucas-Kanade optical flow, from the second moments that are already computed."""
    xx, yy, _, xy, xt, yt = moments
    xx, yy = xx + 0.5, yy + 0.5  # so that noise on a blank wall is no motion
    scale = px_per_step / (xx * yy - xy * xy)
    return np.asarray((xy * yt - yy * xt) * scale, np.float32), np.asarray((xy * xt - xx * yt) * scale, np.float32)


def _votes(gradients: Sequence[Floats], flow: tuple[Floats, Floats]) -> Floats:
    """[steps, down, across, bins]: a gradient votes its strength for its orientation, the flow 1 for its direction."""
    strength, angle = cv2.cartToPolar(gradients[0].reshape(1, -1), gradients[1].reshape(1, -1))
    speed, heading = cv2.cartToPolar(flow[0].reshape(1, -1), flow[1].reshape(1, -1))
    orientation = (angle[0] * (HOG_BINS / math.pi) + 0.5).astype(np.int32) & 3
    direction = np.where(speed[0] < _STILL_PX, HOF_BINS - 1, (heading[0] * (2 / math.pi) + 0.5).astype(np.int32) & 3)
    votes = np.zeros(strength.size * (HOG_BINS + HOF_BINS), np.float32)
    firsts = np.arange(0, len(votes), HOG_BINS + HOF_BINS)
    votes[firsts + orientation], votes[firsts + HOG_BINS + direction] = strength[0], 1
    return votes.reshape(*gradients[0].shape, -1)


def _hog_hof(votes: Floats, points: Indices, cell_px: int, cell_steps: int) -> Floats:
    steps, height, width, bins = votes.shape
    running = np.zeros((steps + 1, height, width, bins), np.float32)
    for step, each in enumerate(votes):
        np.add(running[step], cv2.blur(each, (cell_px, cell_px)), out=running[step + 1])
    step, row, column = (axis[:, None, None, None] for axis in points.T)
    offsets = np.array([-1, 0, 1])
    edges = running[
        np.clip(step + cell_steps * offsets[:, None, None], 0, steps),
        np.clip(row + cell_px * offsets[:, None], 0, height - 1),
        np.clip(column + cell_px * offsets, 0, width - 1),
    ]
    cells = np.maximum(np.diff(edges, axis=1), 0).reshape(len(points), math.prod(_GRID), bins)
    parts = [part.reshape(len(points), part.shape[1] * part.shape[2]) for part in np.split(cells, [HOG_BINS], axis=2)]
    return np.hstack([part / (np.linalg.norm(part, axis=1, keepdims=True) + 1e-9) for part in parts])
