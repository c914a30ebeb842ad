"""A few seconds of live sound and pictures, and the ordinary file that they make."""

import io
import wave
from collections import deque
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np

from avedge.extras import require
from avedge.media.decode import Picture, Sound

_SOUND_BREAK_S, _PICTURE_BREAK_S = 0.25, 0.5
_TICKS_PER_S = 1000
_H264 = {"crf": "17", "preset": "veryfast", "bf": "0", "threads": "1"}


@dataclass(frozen=True)
class Footage:
    """Either list may be empty."""

    sounds: list[Sound]
    pictures: list[Picture]

    @property
    def suffix(self) -> str:
        return ".mp4" if self.pictures else ".wav"

    @property
    def broken(self) -> bool:
        """Whether a device dropped out, or changed its format, in the middle."""
        return any(
            a.sample_rate != b.sample_rate or b.time_s - a.end_s > _SOUND_BREAK_S for a, b in pairwise(self.sounds)
        ) or any(
            a.image.shape != b.image.shape or b.time_s - a.time_s > _PICTURE_BREAK_S for a, b in pairwise(self.pictures)
        )

    def encoded(self) -> bytes:
        """WAV, or H.264 in MP4. The sound is lossless in both, so training hears just what recognition will."""
        file = io.BytesIO()
        if self.pictures:
            self._write_mp4(file)
        else:
            with wave.open(file, "wb") as wav:
                wav.setparams((1, 2, self.sounds[0].sample_rate, 0, "NONE", ""))
                wav.writeframes(self._pcm().tobytes())
        return file.getvalue()

    def _pcm(self) -> np.ndarray:
        samples = np.concatenate([sound.samples for sound in self.sounds])
        return np.asarray(np.clip(np.round(samples * 2**15), -(2**15), 2**15 - 1), "<i2")

    def _write_mp4(self, file: io.BytesIO) -> None:
        require("files")
        import av

        origin_s, tick = (self.sounds or self.pictures)[0].time_s, Fraction(1, _TICKS_PER_S)
        height, width = (side - side % 2 for side in self.pictures[0].image.shape)
        with av.open(file, "w", format="mp4") as container:
            video = container.add_stream("libx264", 15, _H264)
            encoder = video.codec_context
            encoder.width, encoder.height, encoder.time_base = width, height, tick
            if self.sounds:
                audio = container.add_stream("flac", self.sounds[0].sample_rate)
                assert isinstance(audio, av.AudioStream)
                audio.codec_context.layout, audio.codec_context.format = "mono", "s16"
                sound = av.AudioFrame.from_ndarray(self._pcm()[None], "s16", "mono")
                sound.sample_rate, sound.pts = self.sounds[0].sample_rate, 0
                container.mux([*audio.encode(sound), *audio.encode()])
            last = -1
            for image, time_s in self.pictures:
                if (ticks := round((time_s - origin_s) * _TICKS_PER_S)) > last:
                    frame = av.VideoFrame.from_ndarray(_yuv(image[:height, :width]), "yuv420p")
                    frame.pts, frame.time_base, last = ticks, tick, ticks
                    container.mux(video.encode(frame))
            container.mux(video.encode())


_VIDEO_RANGE = np.round(16 + np.arange(256) * 219 / 255).astype(np.uint8)


def _yuv(grey: np.ndarray) -> np.ndarray:
    return np.vstack([_VIDEO_RANGE[grey], np.full((len(grey) // 2, grey.shape[1]), 128, np.uint8)])


class Ring:
    """The last seconds of both streams. Any thread may call it."""

    def __init__(self, length_s: float) -> None:
        self._length_s = length_s
        self.sounds: deque[Sound] = deque()
        self.pictures: deque[Picture] = deque()

    def push(self, piece: Sound | Picture) -> None:
        if isinstance(piece, Sound):
            self.sounds.append(piece)
        else:
            self.pictures.append(piece)
        own = self.sounds if isinstance(piece, Sound) else self.pictures
        while own[0].time_s < piece.time_s - self._length_s:
            own.popleft()

    def cut(self, start_s: float, end_s: float, *, sound: bool = True, picture: bool = True) -> Footage:
        return Footage(
            [each for each in self.sounds.copy() if sound and start_s <= each.time_s < end_s],
            [each for each in self.pictures.copy() if picture and start_s <= each.time_s < end_s],
        )
