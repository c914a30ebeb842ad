"""From a sentence's mouths to 35 DCT coefficients with both derivatives, at the voice's frame rate."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from avedge.arrays import Floats
from avedge.features.cepstra import FRAME_S
from avedge.features.lips.tracker import FRAME_SIDE_PX, PATCH_PX, Mouth, MouthTracker, best_match
from avedge.media.clips import Clip
from avedge.media.decode import clip_pictures

VERSION = 1  # changes whenever the same video would be described differently
COEFFICIENTS = 35
_WIDTH_PX, _HEIGHT_PX = 44, 36
_SCALES = np.geomspace(0.86, 1 / 0.86, 13)
_LEAST_MOUTHS = 3
_MOST_GAP_S = 0.15  # a frame further than this from any mouth has none
_SLOPE_FRAMES = 3  # on either side


class Place(NamedTuple):
    """The mouth's offset and scale within its patch."""

    right_px: float = 0.0
    down_px: float = 0.0
    scale: float = 1.0


class LipTrack(NamedTuple):
    frames: Floats
    seen: np.ndarray  # for each frame, whether a face was in view
    movement: float  # the speed of the coefficients in its livelier frames


def _cosines(frequencies: range, size_px: int) -> Floats:
    waves = np.cos(np.pi * np.outer(frequencies, np.arange(size_px) + 0.5) / size_px)
    return np.asarray(waves / np.linalg.norm(waves, axis=1, keepdims=True), np.float32)


# A mouth is symmetric, so the odd horizontal frequencies hold only the light and the pose.
_ROWS, _COLUMNS = _cosines(range(7), _HEIGHT_PX), _cosines(range(0, 10, 2), _WIDTH_PX)


def dct(images: Floats) -> Floats:
    return np.asarray(_ROWS @ images @ _COLUMNS.T).reshape(len(images), COEFFICIENTS)


def clip_mouths(clip: Clip) -> list[Mouth]:
    tracker = MouthTracker()
    return [tracker.push(*picture) for picture in clip_pictures(clip, FRAME_SIDE_PX)]


def mean_patch(mouths: Sequence[Mouth]) -> Floats | None:
    """None where too few frames show a face."""
    patches = [mouth.patch for mouth in mouths if mouth.patch is not None]
    return np.mean(patches, axis=0, dtype=np.float32) if len(patches) >= _LEAST_MOUTHS else None


def usual_mouth(means: Sequence[Floats]) -> Floats:
    """The picture on which every sentence's mouth is centred, as the face detector's box is a few pixels off."""
    usual = np.mean([_cut(mean, Place()) for mean in means], axis=0)
    return np.asarray(np.mean([_cut(mean, _locate(mean, usual)) for mean in means], axis=0))


def describe(mouths: Sequence[Mouth], usual: Floats, count: int, nudge: Place | None = None) -> LipTrack | None:
    """`count` frames from time 0, or None without a face. Augmentation shifts and scales the crop by `nudge`."""
    if (mean := mean_patch(mouths)) is None:
        return None
    place, nudge = _locate(mean, usual), nudge or Place()
    place = Place(place.right_px + nudge.right_px, place.down_px + nudge.down_px, place.scale * nudge.scale)
    shown = {mouth.time_s: mouth.patch for mouth in mouths if mouth.patch is not None}
    shown_s = np.array(sorted(shown))
    images = np.stack([_cut(shown[time_s].astype(np.float32), place) for time_s in shown_s])
    coefficients = dct(images - images.mean(axis=0)) / (images.mean() + 1)
    frames_s = (np.arange(count) + 1) * FRAME_S  # the middles of the voice's windows
    still = np.stack([np.interp(frames_s, shown_s, column) for column in coefficients.T], axis=1)
    nearest = np.interp(frames_s, shown_s, np.arange(len(shown_s))).round().astype(int)
    seen = np.abs(frames_s - shown_s[nearest]) <= _MOST_GAP_S
    if not seen.any():
        return None
    speed = _slope(still)
    movement = float(np.percentile(np.linalg.norm(speed[seen], axis=1), 80))
    return LipTrack(np.hstack([still, speed, _slope(speed)]).astype(np.float32), seen, movement)


def _slope(frames: np.ndarray) -> np.ndarray:
    steps = np.arange(-_SLOPE_FRAMES, _SLOPE_FRAMES + 1)
    around = frames[np.clip(np.arange(len(frames))[:, None] + steps, 0, len(frames) - 1)]
    return np.asarray(steps @ around / (steps @ steps))


def _locate(mean: Floats, usual: Floats) -> Place:
    matches = [(best_match(_cut(mean, Place(scale=scale), PATCH_PX), usual), scale) for scale in _SCALES.tolist()]
    (_, right_px, down_px), scale = max(matches)
    return Place(right_px * scale, down_px * scale, scale)


def _cut(patch: Floats, place: Place, size_px: tuple[int, int] = (_WIDTH_PX, _HEIGHT_PX)) -> Floats:
    corner = (np.array(PATCH_PX) - 1 - place.scale * (np.array(size_px) - 1)) / 2 + place[:2]
    warp, flags = np.column_stack([place.scale * np.eye(2), corner]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(patch, warp, size_px, flags=flags, borderMode=cv2.BORDER_REPLICATE), np.float32)
