"""One open media file: its streams, its clock and its decoded frames. Importing this loads PyAV."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter
from av.video.stream import VideoStream

from avedge.arrays import Floats, Image
from avedge.errors import ClipError, SettingError
from avedge.limits import MAX_CHANNELS, MAX_FRAME_SIDE_PX, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from avedge.media.sound import to_mono
from avedge.media.truncation import LEAST_SHARE, is_cut_off

# Only formats that hold their media themselves: playlists and scripts would open other files.
_OPTIONS = {
    "format_whitelist": "aac,aiff,amr,asf,au,avi,caf,flac,flv,h264,matroska,mov,mp3,mpeg,mpegts,ogg,w64,wav",
    "protocol_whitelist": "file",
}
_EXACTLY_SEEKABLE = {"aiff", "flac", "matroska", "mov", "mp3", "ogg", "w64", "wav"}
_LENGTH_MAY_BE_WRONG = {"aac", "amr", "avi", "mp3"}  # guessed from the bit rate, or a placeholder from a pipe
_DECLARES_LENGTH = {"aiff", "flac", "flv", "matroska", "mov"}
_LAST_PACKET_S = 0.1
_WARM_UP_S = 1.0  # audio decoders need the packets before the first one that is wanted
_CHUNK_S = 0.1
_JITTER_S = 0.04  # audio timestamps that stray less than this are rounding, not gaps
_THREADED_FROM_PIXELS = 1280 * 720
# Old taggers write Latin-1. PyAV 18, the last for Python 3.11, fails on that unless told; 19 has no such option.
_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
_CUT_OFF = "is cut off; copy or record it again, or convert what is left of it"


@contextmanager
def open_media(path: Path) -> Iterator["MediaFile"]:
    """Open a local file. Whatever goes wrong with it, now or while it is read, becomes a ClipError."""
    try:
        if not path.is_file():
            raise ClipError(f"{path}: {'is not an ordinary file' if path.exists() else 'no such file'}; check the path")
        if not path.stat().st_size:
            raise ClipError(f"{path}: is empty; copy or record it again")
        if is_cut_off(path):
            raise ClipError(f"{path}: {_CUT_OFF}")
        with av.open(f"file:{path.absolute()}", container_options=_OPTIONS, **_TAGS) as container:
            yield MediaFile(path, container)
    except av.FFmpegError:
        raise ClipError(
            f"{path}: is cut off, is damaged, or is not audio or video; save it again as WAV or MP4"
        ) from None
    except OSError as error:
        raise ClipError(f"{path}: {error.strerror}; check the path and its permissions") from None
    except SettingError as error:  # samples that are not numbers
        raise ClipError(f"{path}: {error}") from None


class MediaFile:
    """Times are seconds from the start of the file's earliest stream. Read one stream, once."""

    def __init__(self, path: Path, container: InputContainer) -> None:
        self.path, self._container = path, container
        self._format = container.format.name.partition(",")[0]
        # Phones add tracks that FFmpeg has no decoder for, such as spatial sound, beside an ordinary one.
        sounds = [s for s in container.streams.audio if s.codec_context]
        films = [s for s in container.streams.video if s.codec_context and not s.disposition & Disposition.attached_pic]
        # Of several tracks, a player takes the first that is marked as the default.
        self._audio = max(sounds, key=_is_default, default=None)
        self._video = max(films, key=_is_default, default=None)
        streams = [stream for stream in (self._audio, self._video) if stream]
        if not streams:
            raise ClipError(f"{path}: has no audio or video that can be decoded; save it again as WAV or MP4")
        self.kinds = frozenset[str](stream.type for stream in streams)
        self._origin_s = min(float((stream.start_time or 0) * (stream.time_base or 0)) for stream in streams)
        self.duration_s = container.duration / av.time_base if container.duration else None
        if self._format == "matroska" and self.duration_s and self.duration_s > self._origin_s > 0:
            self.duration_s -= self._origin_s  # it states the time of its end
        self.duration_is_exact = self._format not in _LENGTH_MAY_BE_WRONG

    def sounds(self, from_s: float = 0.0) -> Iterator[tuple[Floats, int, float]]:
        """Mono chunks with their rate and time, from `from_s` or earlier. Time skips over gaps and never goes back."""
        assert self._audio
        tick_s = float(self._audio.time_base or 0)
        queue, rate, end_s = av.AudioFifo(), 0, 0.0
        form = None

        def drain() -> Iterator[tuple[Floats, int, float]]:
            # Converting a chunk at a time, and not each packet, is most of this loop's speed.
            if chunk := queue.read():
                array = chunk.to_ndarray()
                channels = array.T if chunk.format.is_planar else array.reshape(chunk.samples, -1)
                yield to_mono(channels), rate, end_s - chunk.samples / rate

        for frame in self._frames(self._audio, from_s):
            time_s = end_s if frame.pts is None else frame.pts * tick_s - self._origin_s
            new_form = frame.sample_rate, frame.format.name, frame.layout.nb_channels
            if new_form != form or time_s > end_s + _JITTER_S:
                yield from drain()
                self._check_sound(frame)
                queue, rate, form = av.AudioFifo(), frame.sample_rate, new_form
                end_s = time_s if time_s > end_s + _JITTER_S else end_s
            frame.pts = None  # the queue refuses timestamps with jitter
            queue.write(frame)
            end_s += frame.samples / rate
            if queue.samples >= _CHUNK_S * rate:
                yield from drain()
        yield from drain()

    def pictures(self, max_side_px: int, from_s: float = 0.0) -> Iterator[tuple[Image, float]]:
        """Grey, upright frames with their times, which always rise, from `from_s` on."""
        stream = self._video
        assert stream
        decoder = stream.codec_context
        self._check_size(decoder.width, decoder.height)
        decoder.thread_type = "AUTO"
        decoder.thread_count = 0 if decoder.width * decoder.height >= _THREADED_FROM_PIXELS else 1
        tick_s, step_s = float(stream.time_base or 0), 1 / float(stream.guessed_rate or 25)
        scaler, matrix, last_s = VideoReformatter(), None, None
        for frame in self._frames(stream, from_s):
            time_s = 0.0 if frame.pts is None else max(0.0, frame.pts * tick_s - self._origin_s)
            last_s = time_s if last_s is None or time_s > last_s else last_s + (step_s if frame.pts is None else 1e-3)
            if matrix is None:  # once only: looking at side data keeps a frame alive until the next collection
                matrix = _display_matrix(frame)
            if last_s < from_s - 1e-6:
                continue
            self._check_size(frame.width, frame.height)
            width, height = _scaled_size(frame, float(stream.sample_aspect_ratio or 1), max_side_px)
            # The brightness is the same in any colour space, and the scaler refuses some that phones name.
            grey = scaler.reformat(
                frame,
                width,
                height,
                "gray",
                src_colorspace=Colorspace.ITU601,
                dst_colorspace=Colorspace.ITU601,
                interpolation=Interpolation.AREA,
                src_color_range=frame.color_range,
                dst_color_range=ColorRange.JPEG,
                threads=1,
            )
            yield _upright(np.asarray(grey.to_ndarray(), np.uint8), matrix), last_s

    def _frames(self, stream: AudioStream | VideoStream, from_s: float) -> Iterator[Any]:
        if from_s > 2 * _WARM_UP_S and self._format in _EXACTLY_SEEKABLE and stream.time_base:
            self._container.seek(int((self._origin_s + from_s - _WARM_UP_S) / stream.time_base), stream=stream)
        good = bad = 0
        decode = stream.codec_context.decode
        ends_s, slack_s = defaultdict[int, float](float), _LAST_PACKET_S
        for packet in self._container.demux():  # of every stream, as the declared length is that of the longest
            if packet.pts is not None and packet.time_base:
                before_s = ends_s[packet.stream_index]
                end_s = float((packet.pts + (packet.duration or 0)) * packet.time_base) - self._origin_s
                if before_s and not packet.duration:  # the last frame of a slow video may last as long as any other
                    slack_s = max(slack_s, end_s - before_s)
                ends_s[packet.stream_index] = max(before_s, end_s)
            # Theora repeats a frame by an empty packet, which a decoder takes for the end.
            if packet.stream is not stream or (not packet.size and packet.pts is not None):
                continue
            try:
                frames = decode(packet)
            except av.InvalidDataError:  # tags and padding often pass for a packet or two
                bad += 1
                continue
            good += len(frames)
            yield from frames
        # An MP3 declares its length only in a Xing header, which also gives it a start after 0.
        declares = self._format in _DECLARES_LENGTH or (self._format == "mp3" and self._origin_s > 0)
        short = max(ends_s.values(), default=0) + slack_s < LEAST_SHARE * (self.duration_s or 0)
        own_short = ends_s[stream.index] + self._origin_s + slack_s < LEAST_SHARE * _tagged_end_s(stream)
        if declares and (short or (own_short and self._format == "matroska")):
            raise ClipError(f"{self.path}: {_CUT_OFF}")
        if bad > (2 + good / 50 if good else 0):
            raise ClipError(f"{self.path}: its {stream.type} is damaged; copy or record it again")

    def _check_sound(self, frame: av.AudioFrame) -> None:
        rate, channels = frame.sample_rate, frame.layout.nb_channels
        if not MIN_SAMPLE_RATE <= rate <= MAX_SAMPLE_RATE:
            raise ClipError(f"{self.path}: has a sample rate of {rate} Hz; use {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE}")
        if channels > MAX_CHANNELS:
            raise ClipError(f"{self.path}: its {channels} channels are over the limit of {MAX_CHANNELS}; mix it down")
        if frame.format.name.startswith("s64"):
            raise ClipError(f"{self.path}: has 64-bit integer samples; save it with 16, 24 or 32 bits")

    def _check_size(self, width: int, height: int) -> None:
        if max(width, height) > MAX_FRAME_SIDE_PX:
            raise ClipError(
                f"{self.path}: its {width}x{height} frames are over the limit of {MAX_FRAME_SIDE_PX} pixels a side;"
                " scale it down"
            )


def _tagged_end_s(stream: AudioStream | VideoStream) -> float:
    """Matroska's length of one stream, which shows a cut even where a subtitle outlasts it; 0 if it has none."""
    tag = re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", ""))
    return 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3]) if tag else 0.0


def _is_default(stream: AudioStream | VideoStream) -> bool:
    return bool(stream.disposition & Disposition.default)


def _scaled_size(frame: av.VideoFrame, pixel_aspect: float, max_side_px: int) -> tuple[int, int]:
    width, height = frame.width * min(pixel_aspect, 1), frame.height / max(pixel_aspect, 1)
    scale = min(1, max_side_px / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def _display_matrix(frame: av.VideoFrame) -> list[int]:
    """[a, b, c, d], where the pixel at (x, y) is shown at (ax + cy, bx + dy). Front cameras mirror as well as turn."""
    data = frame.side_data.get("DISPLAYMATRIX")
    return [1, 0, 0, 1] if data is None else list(map(int, np.frombuffer(bytes(data), np.int32)[[0, 1, 3, 4]]))


def _upright(image: Image, matrix: list[int]) -> Image:
    a, b, c, d = matrix
    image, across, down = (image.T, c, b) if abs(b) > abs(a) else (image, a, d)
    return image[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1].copy()
