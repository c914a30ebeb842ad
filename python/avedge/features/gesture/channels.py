"""A movement as stacks of small maps: where it changed, how it flowed, and which edges are new."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from avedge import kernels
from avedge.arrays import Floats, Image
from avedge.features.gesture.tracker import STEP_S, Motion
from avedge.features.gesture.window import cut, out_of_view, windows

CELLS = 24
BINS = 8
_FINE_CELLS = 2 * CELLS
_PICTURE_PX = 144  # enough to tell fingers apart
_FLOW_PX = 72
_FROM_PICTURE = np.array([[0.5, 0, -0.25], [0, 0.5, -0.25], [0, 0, 1]], np.float32)  # to `Motion.change`
_DEPTHS = ((), (2,), (2 * BINS,), (BINS,), (BINS,))  # of each of the `Channels`
_MEDIAN_NETWORK = (
    (0, 5),
    (0, 3),
    (1, 6),
    (2, 4),
    (0, 1),
    (3, 5),
    (2, 6),
    (2, 3),
    (3, 6),
    (4, 5),
    (1, 4),
    (1, 3),
    (3, 4),
)


class Channels(NamedTuple):
    """Maps of [steps, CELLS, CELLS, ...], at 15 steps a second."""

    change: Floats
    flow: Floats  # [..., 2]: cells a step, right and down
    boundaries: Floats  # [..., 2 * BINS]: directions of the gradient of each component of the flow
    passing_edges: Floats  # [..., BINS]: edges that are not there most of the time
    posed_edges: Floats  # [..., BINS]: edges that are there neither at the start nor at the end


def channels(steps: Sequence[Motion], mirrored: bool) -> Channels:
    squares, drift = windows(steps)
    if mirrored:
        squares, drift = squares * np.array([-1, 1, 1], np.float32), -drift
    pictures = [
        cut(step.picture, square, _PICTURE_PX, extend=True) for step, square in zip(steps, squares, strict=True)
    ]
    edges = [_edges(picture) for picture in pictures]
    usual = _median_of_seven([edges[at] for at in np.linspace(0, len(edges) - 1, 7).round().astype(int)])
    ends = np.maximum(edges[0], edges[-1])

    maps = Channels(*(np.empty((len(steps) - 1, CELLS, CELLS, *depth), np.float32) for depth in _DEPTHS))
    for at, flow in enumerate(_flows(pictures)):
        step, square, visible = steps[at + 1], squares[at + 1], edges[at + 1]
        change = cut(step.change, _FROM_PICTURE @ square, _FINE_CELLS, extend=False).astype(np.float32)
        change /= 255
        flow *= STEP_S / step.elapsed_s
        maps.change[at], maps.flow[at] = _cells(change), _cells(flow)
        maps.boundaries[at] = _boundaries(flow, change)
        if not at or (square != squares[at]).any():
            unseen = out_of_view(step.picture, square, _FINE_CELLS)
        visible.reshape(-1, BINS)[unseen] = 0
        maps.passing_edges[at], maps.posed_edges[at] = _excess(visible, usual), _excess(visible, ends)
    maps.flow[..., 0] += drift * CELLS * STEP_S

    # Cameras slower than 15 frames a second repeat steps, so that a step always stands for the same time.
    times_s = np.array([step.time_s - steps[0].time_s for step in steps])
    count = max(round(times_s[-1] / STEP_S), 1)
    even = np.searchsorted(times_s[1:-1], (np.arange(count) + 0.5) * times_s[-1] / count)
    return maps if even.tolist() == [*range(len(steps) - 1)] else Channels(*(each[even] for each in maps))


def _flows(pictures: Sequence[Image]) -> Iterator[Floats]:
    """The optical flow into each picture after the first, in cells, on the fine grid."""
    small = [cv2.resize(picture, (_FLOW_PX, _FLOW_PX), interpolation=cv2.INTER_AREA) for picture in pictures]
    back = kernels.backward_flow(np.array(small, np.uint8))
    return (np.asarray(cv2.resize(flow, (_FINE_CELLS, _FINE_CELLS)), np.float32) * (-CELLS / _FLOW_PX) for flow in back)


def _edges(picture: Image) -> Floats:
    # Edges count by the square root of their gradient, so that a dark sleeve does not drown a pale hand.
    return np.asarray(cv2.GaussianBlur(kernels.direction_histograms(picture, _FINE_CELLS), (3, 3), 0), np.float32)


def _median_of_seven(maps: list[Floats]) -> Floats:
    """By a sorting network, which is ten times as quick as sorting each pixel's values."""
    for low, high in _MEDIAN_NETWORK:
        maps[low], maps[high] = np.minimum(maps[low], maps[high]), np.maximum(maps[low], maps[high])
    return maps[3]


def _excess(edges: Floats, rest: Floats) -> Floats:
    above = np.maximum(edges, rest)
    above -= rest
    return _cells(above)


def _boundaries(flow: Floats, change: Floats) -> Floats:
    """Motion boundary histograms (Dalal, Triggs and Schmid, 2006), only where the picture changed."""
    trust = np.minimum(4 * np.asarray(cv2.blur(change, (5, 5)), np.float32), 1)
    return np.concatenate([kernels.direction_histograms(flow[..., axis], CELLS, trust) for axis in range(2)], axis=-1)


def _cells(fine: Floats) -> Floats:
    return np.asarray(cv2.resize(fine, (CELLS, CELLS), interpolation=cv2.INTER_AREA), np.float32)
