"""Sound and pictures from clips and recordings. Every failure is a ClipError that names the file."""

import heapq
from collections.abc import Iterator
from contextlib import AbstractContextManager
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from avedge.arrays import Floats, Image
from avedge.errors import ClipError
from avedge.extras import require
from avedge.limits import MAX_CLIP_FRAMES, MAX_CLIP_S
from avedge.media.clips import Clip
from avedge.media.sound import SAMPLE_RATE, Resampler

if TYPE_CHECKING:
    from avedge.media.container import MediaFile

DEFAULT_SIDE_PX = 320
_PADDING_S = 0.25  # encoders lengthen a clip a little
_CLOSELY_CUT_S, _REST_S = 0.7, 0.48
_BACKGROUND_SAMPLES, _BACKGROUND_SHARE = 160, 0.1
_FILTER_REACH_S = 0.05  # sound on either side of a cut that the resampler looks at


class Sound(NamedTuple):
    samples: Floats  # mono
    sample_rate: int
    time_s: float  # of the first sample

    @property
    def end_s(self) -> float:
        return self.time_s + len(self.samples) / self.sample_rate


class Picture(NamedTuple):
    image: Image  # grey, full range, upright, with square pixels
    time_s: float

    @property
    def end_s(self) -> float:
        return self.time_s


def duration_s(path: Path) -> float | None:
    """The length by the file's header, if it has one. For some MP3 and raw AAC files this is an estimate."""
    with _open(path) as file:
        return file.duration_s


def streams_in(path: Path) -> frozenset[str]:
    """Which of "audio" and "video" the file has. Cover art is not video."""
    with _open(path) as file:
        return file.kinds


def clip_sound(clip: Clip) -> Floats | None:
    """The whole clip at SAMPLE_RATE, with silence for gaps and a late start, or None where it has no sound."""
    if clip.audio is None:
        return clip.typed.sound() if clip.typed else None
    with _open(clip.audio) as file:
        if not _has(file, "audio", optional=clip.audio == clip.video):
            return None
        start_s, end_s = _span(clip, file)
        sounds = []
        for sound in map(Sound._make, file.sounds(start_s)):
            if sound.time_s >= end_s + _FILTER_REACH_S:
                break
            _check_length(clip, min(sound.end_s, end_s) - start_s)
            if sound.end_s > start_s - _FILTER_REACH_S:
                sounds.append(sound)
        else:
            if start_s and not sounds:
                raise _starts_too_late(clip)
    samples = _joined(sounds, start_s)
    return samples if clip.end_s is None else samples[: round((end_s - start_s) * SAMPLE_RATE)]


def clip_sounds(clip: Clip) -> Iterator[Sound]:
    """The clip's sound as a microphone would give it. A word that was cut out closely gets its background back."""
    if (sound := clip_sound(clip)) is None:
        return
    rest = np.empty(0, np.float32)
    if _BACKGROUND_SAMPLES <= len(sound) <= _CLOSELY_CUT_S * SAMPLE_RATE:
        blocks = sound[: len(sound) // _BACKGROUND_SAMPLES * _BACKGROUND_SAMPLES].reshape(-1, _BACKGROUND_SAMPLES)
        level = min(blocks.std(axis=1).min(), _BACKGROUND_SHARE * sound.std())
        rest = level * np.random.default_rng(0).standard_normal(round(_REST_S * SAMPLE_RATE), np.float32)
    yield Sound(np.concatenate([rest, sound, rest]), SAMPLE_RATE, -len(rest) / SAMPLE_RATE)


def clip_pictures(clip: Clip, max_side_px: int = DEFAULT_SIDE_PX) -> Iterator[Picture]:
    """The clip's frames, timed from its start; none where it has no video."""
    if clip.video is None:
        return
    with _open(clip.video) as file:
        if not _has(file, "video", optional=clip.audio == clip.video):
            return
        start_s, end_s = _span(clip, file)
        count = 0
        for count, (image, time_s) in enumerate(file.pictures(max_side_px, start_s), 1):
            if time_s >= end_s - 1e-6:
                return
            _check_length(clip, time_s - start_s)
            if count > MAX_CLIP_FRAMES:
                raise ClipError(f"{clip.name}: is over the limit of {MAX_CLIP_FRAMES} frames; lower its frame rate")
            yield Picture(image, max(0.0, time_s - start_s))
        if start_s and not count:
            raise _starts_too_late(clip)


def replay(audio: Path | None, video: Path | None, max_side_px: int = DEFAULT_SIDE_PX) -> Iterator[Sound | Picture]:
    """Recordings of any length in time order. Where both are the same file, whichever streams it has are used."""

    def stream(path: Path | None, kind: str) -> Iterator[Sound | Picture]:
        if path is None:
            return
        with _open(path) as file:
            if not _has(file, kind, optional=audio == video):
                return
            if kind == "audio":
                yield from map(Sound._make, file.sounds())
            else:
                yield from map(Picture._make, file.pictures(max_side_px))

    return iter(heapq.merge(stream(video, "video"), stream(audio, "audio"), key=lambda piece: piece.time_s))


def _open(path: Path) -> AbstractContextManager["MediaFile"]:
    require("files")
    from avedge.media.container import open_media

    return open_media(Path(path))


def _has(file: "MediaFile", kind: str, *, optional: bool) -> bool:
    if kind not in file.kinds and not optional:
        raise ClipError(f"{file.path}: has no {kind}; name a file that has")
    return kind in file.kinds


def _span(clip: Clip, file: "MediaFile") -> tuple[float, float]:
    """The clip's start and end in its file, refused at once where the header shows that they cannot do."""
    start_s, end_s = clip.start_s or 0.0, np.inf if clip.end_s is None else clip.end_s
    if file.duration_s is not None and file.duration_is_exact:
        if start_s >= file.duration_s:
            raise _starts_too_late(clip)
        _check_length(clip, min(end_s, file.duration_s) - start_s)
    return start_s, end_s


def _starts_too_late(clip: Clip) -> ClipError:
    return ClipError(f"{clip.name}: starts after its file ends; correct start_s, which is in seconds")


def _check_length(clip: Clip, length_s: float) -> None:
    if length_s > MAX_CLIP_S + _PADDING_S:
        raise ClipError(
            f"{clip.name}: is longer than the limit of {MAX_CLIP_S:g} s for a clip;"
            " trim it, or give start_s and end_s in a list"
        )


def _joined(sounds: list[Sound], start_s: float) -> Floats:
    """Lays chunks out at their times from `start_s` on, at SAMPLE_RATE."""
    joined = np.empty(0, np.float32)
    for rate, group in groupby(sounds, key=lambda sound: sound.sample_rate):
        chunks = list(group)
        # Starting whole seconds from the cut puts the cut on a sample at both rates.
        first_s = start_s + np.floor(chunks[0].time_s - start_s)
        offsets = [round((chunk.time_s - chunks[0].time_s) * rate) for chunk in chunks]
        lead = round((chunks[0].time_s - first_s) * rate)
        track = np.zeros(lead + offsets[-1] + len(chunks[-1].samples), np.float32)
        for offset, chunk in zip(offsets, chunks, strict=True):
            track[lead + offset :][: len(chunk.samples)] = chunk.samples[: len(track) - lead - offset]
        resampler = Resampler(rate)
        resampled = np.concatenate([resampler.push(track), resampler.flush()])
        overlap = len(joined) - round((first_s - start_s) * SAMPLE_RATE)
        joined = np.concatenate([joined, np.zeros(max(0, -overlap), np.float32), resampled[max(0, overlap) :]])
    return joined
