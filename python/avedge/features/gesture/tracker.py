"""From frames to steps: what changed since the last step, once light and camera movement are taken out."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from avedge.arrays import Floats, Image
from avedge.features.gesture.camera import STEADY, camera_shift, plainly_steady, support
from avedge.features.gesture.restless import RestlessPlaces

STEP_S = 1 / 15
_LONGEST_STEP_S = 0.5  # frames further apart are not compared
_SMALL_PIXELS = 160 * 90
_LEAST_CHANGE = 0.035  # of the local brightness
_NOISE_MARGIN = 6  # times the median change
_ALIGNMENT_SLACK = 0.3  # of the contrast across an edge: no shift lines two pictures up exactly
MOVING_SHARE = 0.002


@dataclass(frozen=True)
class Motion:
    """One step of video, and how it differs from the step before."""

    time_s: float
    elapsed_s: float  # since the step before; 0 where there is none to compare with
    picture: Image  # grey, about 320x180 or as many pixels in another shape
    change: Image  # half the picture's size; 0 where nothing moved, 255 for a clear change
    camera: Floats  # 3x3: where the camera's movement took each pixel of the picture before
    activity: float  # the share of the picture that moved
    brightness: float  # 0 to 1
    noise: float  # the median change, as a share of the brightness
    shake: float  # the camera's speed, in picture sizes a second

    @property
    def moving(self) -> bool:
        return self.activity >= MOVING_SHARE


class _View:
    """A picture at half size, as local contrast, which a lamp, flicker or a new exposure leaves as it was."""

    def __init__(self, picture: Image, time_s: float) -> None:
        self.time_s = time_s
        self.small = np.asarray(cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
        self.brightness = cv2.mean(self.small)[0] / 255
        fine = cv2.GaussianBlur(self.small.astype(np.float32), (3, 3), 0)
        around = cv2.blur(fine, (7, 7))
        self.light = np.asarray(around + (0.3 * 255 * self.brightness + 2), np.float32)
        self.detail = np.asarray((fine - around) / self.light, np.float32)
        self.swaying = False

    def noise(self, error: Floats) -> float:
        """The median change, in grey levels."""
        sample = (error[::4, ::4] * self.light[::4, ::4]).ravel()
        sample.partition(len(sample) // 2)
        return float(sample[len(sample) // 2])

    def change(self, error: Floats) -> Image:
        """The change above the noise floor. Relative to the brightness, that floor is higher in the shadows."""
        floor = np.maximum(_NOISE_MARGIN * self.noise(error) / self.light, _LEAST_CHANGE)
        return np.asarray(cv2.convertScaleAbs(np.maximum(error / floor, 1), alpha=127.5, beta=-127.5), np.uint8)


class MotionTracker:
    """Turns frames of any size and rate into at most 15 steps a second."""

    def __init__(self) -> None:
        self._last: _View | None = None
        self._due_s = 0.0
        self._restless = RestlessPlaces((0, 0))

    def push(self, image: Image, time_s: float) -> list[Motion]:
        """The step that this grey or BGR frame makes, or none where it comes too soon after the last."""
        last, time_s = self._last, float(time_s)
        if last is None or not 0 <= time_s - last.time_s <= _LONGEST_STEP_S:
            last, self._due_s = None, time_s
        if time_s < self._due_s - STEP_S / 5:  # the slack keeps jittery timestamps from losing a step
            return []
        self._due_s = max(self._due_s + STEP_S, time_s + STEP_S * 0.6)

        picture = _picture(image)
        self._last = view = _View(picture, time_s)
        if last is None or last.small.shape != view.small.shape:
            self._restless = RestlessPlaces(view.small.shape)
            return [Motion(time_s, 0.0, picture, np.zeros_like(view.small), STEADY, 0.0, view.brightness, 0.0, 0.0)]

        elapsed_s = time_s - last.time_s
        error = np.abs(view.detail - last.detail)
        change, shift, shake = view.change(error), STEADY, 0.0
        # Sway raises the median change, and with it the floor, so the test here is against the lowest floor.
        stirred = np.count_nonzero(error > _LEAST_CHANGE) > MOVING_SHARE * error.size
        if stirred and not plainly_steady(view.detail, error) and (stabilised := _stabilised(last, view, error)):
            shift, error = stabilised
            change, view.swaying = view.change(error), True
            centre = np.array([error.shape[1] / 2, error.shape[0] / 2, 1])
            shift_px = float(np.linalg.norm(shift @ centre - centre))
            shake = shift_px / math.sqrt(error.size) / elapsed_s
            slack = _ALIGNMENT_SLACK * min(2 * shift_px, 1) * _steepness(view.detail)
            if np.count_nonzero(change[error > slack]) < MOVING_SHARE * error.size:
                change[:] = 0
        self._restless.clear(change, elapsed_s)
        camera = shift * np.array([[1, 1, 2], [1, 1, 2], [1, 1, 1]], np.float32)
        activity, noise = cv2.countNonZero(change) / change.size, view.noise(error) / (255 * view.brightness + 2)
        return [Motion(time_s, elapsed_s, picture, change, camera, activity, view.brightness, noise, shake)]


def _picture(image: Image) -> Image:
    """A grey copy with a fixed number of pixels, so that every threshold is a share of the view."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 and image.shape[2] > 1 else image
    scale = math.sqrt(_SMALL_PIXELS / grey.size)
    width, height = (2 * max(round(side * scale), 8) for side in grey.shape[1::-1])
    while grey.shape[1] >= 2 * width and grey.shape[0] >= 2 * height:  # halving is far quicker than any other ratio
        grey = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(grey, (width, height)), np.uint8)


def _stabilised(last: _View, view: _View, error: Floats) -> tuple[Floats, Floats] | None:
    """The camera's shift and the residual change, if tiles all over the picture agree on a shift."""
    shift = camera_shift(last.small, view.small)
    if np.abs(shift - STEADY).max() < 0.05:
        return None
    expected = view.detail.copy()  # what has just come into view counts as unchanged
    cv2.warpAffine(last.detail, shift[:2], error.shape[::-1], expected, borderMode=cv2.BORDER_TRANSPARENT)
    left = np.abs(view.detail - expected)
    if support(error, left) < (0.05 if last.swaying else 0.3):
        return None
    rim = 4 + math.ceil(np.abs(shift[:2, 2]).max())  # here the filters reached past the edge of either picture
    left[:rim] = left[-rim:] = left[:, :rim] = left[:, -rim:] = np.median(left[::4, ::4])
    return shift, left


def _steepness(detail: Floats) -> Floats:
    return np.asarray(cv2.morphologyEx(detail, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)), np.float32)
