"""Each stream's way from raw input to notices: the time, whether something is going on, and what just ended."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from avedge.arrays import Floats, Image
from avedge.errors import SettingError
from avedge.features.gesture import Motion, MotionTracker
from avedge.features.voice.detector import BLOCK_SAMPLES, STEP_S
from avedge.features.voice.utterances import Utterance, UtteranceFinder
from avedge.limits import MAX_FRAME_SIDE_PX
from avedge.media.sound import Resampler, to_mono
from avedge.stream.movements import Movement, MovementFinder

_BREAK_S = 0.25  # sound this far from where it was expected is not joined to what came before
_DRIFT_S = 0.005  # below this, timestamps only differ by their rounding


@dataclass(frozen=True)
class Candidate:
    """An utterance or a movement. A later one with the same start takes its place."""

    source: Utterance | Movement
    opening: bool = (
        False  # only what followed a pause, in an utterance that goes on, to be checked for a priority command
    )


class Notice(NamedTuple):
    time_s: float  # how far the stream had been read
    active_since_s: float | None
    candidates: list[Candidate]
    foreseen: Movement | None = None  # likely to be a candidate soon


class Hearing:
    def __init__(self) -> None:
        self.openings_s: tuple[float, ...] = ()
        self._rate = self._read = 0
        self._pushed_s: float | None = None
        self._input: Floats = np.empty(0, np.float32)
        self._resampled: Floats = self._input
        self._offered_openings = (0, 0)  # where speech last resumed, and how many openings from there

    def push(self, samples: ArrayLike, sample_rate: int, time_s: float) -> list[Notice]:
        mono = to_mono(samples)
        if len(mono) and time_s == self._pushed_s:
            raise SettingError(f"time_s is {time_s} again: give the time of each chunk's first sample")
        self._pushed_s = time_s if len(mono) else self._pushed_s
        late_s = time_s - self._time_s(len(self._input)) if sample_rate == self._rate > 0 else np.inf
        if abs(late_s) > _BREAK_S:
            self._restart(sample_rate, time_s)
        elif abs(late_s) > _DRIFT_S:
            self._finder.origin_s += late_s
        # Fixed pieces make the notices and their times the same however the sound was chunked.
        pending, size = np.concatenate([self._input, mono]), round(sample_rate * STEP_S)
        whole = len(pending) // size * size
        self._input = pending[whole:].copy()
        notices = []
        for piece in pending[:whole].reshape(-1, size):
            self._read += size
            self._resampled = np.concatenate([self._resampled, self._resampler.push(piece)])
            notices.append(self._notice(self._utterances()))
        return notices

    def flush(self) -> list[Notice]:
        if not self._rate:
            return []
        self._read += len(self._input)
        self._resampled = np.concatenate([self._resampled, self._resampler.push(self._input), self._resampler.flush()])
        notice = self._notice(self._utterances() + self._finder.flush(self._resampled))
        self._rate, self._pushed_s = 0, None
        return [notice]

    def _restart(self, sample_rate: int, time_s: float) -> None:
        """What was being said is dropped: with a piece missing, it could be mistaken."""
        self._resampler = Resampler(sample_rate)
        self._finder = UtteranceFinder(time_s)
        self._input = self._resampled = np.empty(0, np.float32)
        self._rate, self._read = sample_rate, 0

    def _time_s(self, ahead: int = 0) -> float:
        return self._finder.origin_s + (self._read + ahead) / self._rate

    def _utterances(self) -> list[Utterance]:
        found = []
        while len(self._resampled) >= BLOCK_SAMPLES:
            found += self._finder.push(self._resampled[:BLOCK_SAMPLES])
            self._resampled = self._resampled[BLOCK_SAMPLES:]
        return found

    def _notice(self, utterances: list[Utterance]) -> Notice:
        candidates = [Candidate(utterance) for utterance in utterances]
        since_s = self._finder.active_since_s
        if since_s is not None and self.openings_s:
            resumed = self._finder.resumed_step
            count = self._offered_openings[1] if self._offered_openings[0] == resumed else 0
            if count < len(self.openings_s) and (opening := self._finder.opening(self.openings_s[count])):
                candidates.append(Candidate(opening, opening=True))
                self._offered_openings = (resumed, count + 1)
        return Notice(self._time_s(), since_s, candidates)


class Sight:
    def __init__(self) -> None:
        self.motion: Motion | None = None
        self._tracker = MotionTracker()
        self._finder = MovementFinder()

    @property
    def restless(self) -> bool:
        return self._finder.endless

    def push(self, image: Image, time_s: float) -> list[Notice]:
        movements = []
        for motion in self._tracker.push(checked_frame(image), time_s):
            movements += self._finder.push(motion)
            self.motion = motion
        candidates = [Candidate(movement) for movement in movements]
        return [Notice(time_s, self._finder.active_since_s, candidates, self._finder.foreseen())]

    def flush(self) -> list[Notice]:
        candidates = [Candidate(movement) for movement in self._finder.flush()]
        return [Notice(self.motion.time_s, None, candidates)] if self.motion else []


def checked_frame(image: Image) -> Image:
    image = np.asarray(image)
    if image.dtype != np.uint8 or not image.size or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise SettingError(f"the frame is {image.dtype} of shape {image.shape}: give uint8, grey or BGR")
    if max(image.shape) > MAX_FRAME_SIDE_PX:
        raise SettingError(f"the frame has shape {image.shape}: give at most {MAX_FRAME_SIDE_PX} pixels a side")
    return image
