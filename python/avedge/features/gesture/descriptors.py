"""Local descriptors and the embeddings for DTW, read from a movement's channels."""

import functools

import numpy as np

from avedge.arrays import Doubles, Floats, Indices, unit
from avedge.features.gesture.channels import BINS, CELLS, Channels
from avedge.features.observation import Bag

_FLOOR = 1e-6  # added to a length that is divided by
_POINTS = 1000
_EMBEDDING_STEPS = 10
_DIMENSIONS = 64
_PLACE_WEIGHT = 0.8  # of a move from the window's centre to its edge, beside a descriptor of length 1
_PATH_PLACE_WEIGHT = 0.3
_IS_SINE = np.array([0, 0, 1, 0, 1, 0, 1, 0])

Points = tuple[Indices, Indices, Indices]  # step, row, column


def bags(maps: Channels) -> dict[str, Bag]:
    # Nearly the same number of points for every step, so that small finger work counts as much as a sweep of the arm.
    per_step = maps.change.sum(axis=(1, 2), keepdims=True)
    moving = _points(maps.change / (per_step + 0.05 * per_step.mean() + 1e-9) ** 0.8)
    posed = _points(np.einsum("...b->...", maps.posed_edges) ** 2)
    phases = _phases(moving[0], len(maps.change))
    motion = _patches(maps.boundaries, moving, side=3, spacing=3, lags=(-1, 1))
    shape = _patches(maps.passing_edges, moving, side=4, spacing=2)
    pose = _patches(maps.posed_edges, posed, side=4, spacing=2)
    return {
        "motion": Bag(_placed(motion, moving, _PLACE_WEIGHT), phases),
        "path": Bag(_placed(_paths(maps.flow, moving), moving, _PATH_PLACE_WEIGHT), phases),
        "shape": Bag(_placed(shape, moving, _PLACE_WEIGHT), phases),
        "pose": Bag(_placed(pose, posed, _PLACE_WEIGHT), np.ones((_POINTS, 1), np.float32)),
    }


def embeddings(maps: Channels) -> Floats:
    """What the movement looks like around its centre at each of a fixed number of moments."""
    moments = _pooling(len(maps.change), _EMBEDDING_STEPS, 0.6)
    mass = np.tensordot(moments, maps.change, 1) ** 2 + 1e-12
    places, offsets = np.arange(CELLS), np.array([-4.5, -1.5, 1.5, 4.5])
    centres = (mass.sum(axis) @ places / mass.sum((1, 2)) for axis in (2, 1))
    rows, columns = (_bell(places - np.add.outer(centre, offsets)[..., None], 1.65) for centre in centres)
    parts = []
    for stack in (maps.boundaries, maps.passing_edges):
        pooled = rows @ np.tensordot(moments, stack, 1).reshape(_EMBEDDING_STEPS, CELLS, -1)
        around = columns[:, None] @ pooled.reshape(_EMBEDDING_STEPS, len(offsets), CELLS, -1)
        parts.append(_compact(around[:, None]))
    return unit(np.hstack(parts), _FLOOR)


def _points(mass: Floats) -> Points:
    """Systematic sampling in proportion to `mass`: evenly spaced along its running sum."""
    running = np.cumsum(mass, dtype=np.float64)
    flat = np.searchsorted(running, (np.arange(_POINTS) + 0.5) / _POINTS * running[-1])
    step, row, column = np.unravel_index(flat, mass.shape)
    return step, row, column


def _phases(step: Indices, steps: int) -> Floats:
    """Votes for the start, middle and end. The middle counts most: every gesture raises and lowers the arm."""
    phase = np.clip((step + 0.5) / steps * 3 - 0.5, 0, 2)
    return np.asarray(np.maximum(1 - np.abs(phase[:, None] - np.arange(3)), 0) * [0.5, 1, 0.5], np.float32)


def _patches(stack: Floats, points: Points, side: int, spacing: int, lags: tuple[int, ...] = (0,)) -> Floats:
    """Around each point, side x side histograms `spacing` cells apart, at each lag in steps."""
    steps, reach = len(stack), (side - 1) * spacing // 2
    blur = _bell(np.arange(-reach, CELLS + reach)[:, None] - np.arange(CELLS), 0.45 * spacing)
    stack = np.tensordot(_pooling(steps, steps, 0.5), stack, 1)
    stack = blur @ (blur @ stack.reshape(steps, CELLS, -1)).reshape(steps, len(blur), CELLS, -1)
    step, row, column = (axis[:, None] for axis in points)
    offsets = np.arange(side) * spacing
    corners = (np.clip(step + np.array(lags), 0, steps - 1) * len(blur) + row) * len(blur) + column
    index = np.add.outer(corners, np.add.outer(offsets * len(blur), offsets))
    return _compact(stack.reshape(-1, stack.shape[-1]).take(index, axis=0))


def _compact(patches: Floats) -> Floats:
    """[count, lags, side, side, bins] to unit rows of the roots' slowest variations. It overwrites them."""
    return unit(np.sqrt(patches, out=patches).reshape(len(patches), -1) @ _basis(patches.shape[1:]), _FLOOR)


@functools.cache
def _basis(shape: tuple[int, ...]) -> Floats:
    """Products of slow waves along each axis: near enough a patch's principal components, with nothing to store."""
    *sizes, bins = shape
    harmonic = (np.arange(BINS) + 1) // 2
    around = np.cos(2 * np.pi * harmonic[:, None] * np.arange(BINS) / BINS - np.pi / 2 * _IS_SINE[:, None])
    waves, pace = np.kron(np.eye(bins // BINS), around), np.tile(harmonic, bins // BINS)
    for size in reversed(sizes):
        waves = np.kron(np.cos(np.pi * np.outer(np.arange(size), np.arange(size) + 0.5) / size), waves)
        pace = np.add.outer(np.arange(size), pace).ravel()
    kept = np.argsort(pace, kind="stable")[bins // BINS :][:_DIMENSIONS]  # the constant waves only say how strong it is
    return np.asarray((unit(waves[kept], _FLOOR) * pace[kept, None] ** 0.3).T, np.float32)


def _paths(flow: Floats, points: Points, reach: int = 5) -> Floats:
    """Each point's moves in the third of a second before and after: Wang et al.'s dense trajectories (2011)."""
    step, row, column = points
    still = np.zeros_like(flow, shape=(reach, *flow.shape[1:]))
    by_cell = np.concatenate([still, flow, still]).reshape(-1, 2)

    def at(lag: int, place: Floats) -> Floats:
        x, y = np.rint(place).clip(0, CELLS - 1).astype(np.int64).T
        return np.asarray(by_cell.take(((step + (reach + lag)) * CELLS + y) * CELLS + x, axis=0))

    earlier = later = np.stack([column, row], axis=1).astype(np.float32)
    moves = [at(0, earlier)]
    for lag in range(1, reach + 1):
        earlier = earlier - moves[0]
        moves = [at(-lag, earlier), *moves, at(lag, later + at(lag, later))]
        later = later + moves[-1]
    path = np.stack(moves, axis=1)
    path /= np.sqrt(np.sqrt(path[..., :1] ** 2 + path[..., 1:] ** 2) + 0.025)
    return unit(path.reshape(len(step), -1), 0.2)


def _placed(descriptors: Floats, points: Points, weight: float) -> Floats:
    place = (np.stack(points[1:], axis=1) - (CELLS - 1) / 2) * (2 * weight / CELLS)
    return np.hstack([descriptors, place], dtype=np.float32)


def _pooling(steps: int, moments: int, width: float) -> Floats:
    """[moments, steps]: weights that average the steps around evenly spaced moments."""
    when = (np.arange(steps) + 0.5) * moments / steps - 0.5
    weights = _bell(when - np.arange(moments)[:, None], max(width, 0.4 * moments / steps))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _bell(distance: Doubles | Indices, width: float) -> Floats:
    weights = np.exp(-0.5 * np.square(distance) / width**2)
    return np.where(weights > 1e-4, weights, 0).astype(np.float32)  # denormal numbers are slow
