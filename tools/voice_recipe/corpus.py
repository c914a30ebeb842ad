"""Cuts unlabelled recordings into pieces of speech."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from avedge.arrays import Floats
from avedge.errors import AvedgeError
from avedge.features.runtime import open_graph
from avedge.features.voice.encoder import SPEECH_LEVEL
from avedge.features.voice.vad import STEP_SAMPLES
from avedge.learn.encoders import voice_graph
from avedge.media.decode import Sound, replay
from avedge.media.sound import SAMPLE_RATE, Resampler
from avedge.stream.base import Segment, final_segments
from avedge.stream.endpointer import Endpointing
from avedge.stream.voice import VoiceSegmenter
from voice_recipe.scenes import closed, speech_steps, step_powers

_SECTION_STEPS = 250  # the longest piece
_PAUSE_STEPS = 14
_SHORTEST_STEPS = 9
_MARGIN_STEPS = 8
_FADE = np.linspace(0, 1, 80, dtype=np.float32)


@dataclass(frozen=True)
class Piece:
    levels: NDArray[np.int16]
    speech: NDArray[np.bool_]  # for each step

    @classmethod
    def of(cls, sound: Floats, speech: NDArray[np.bool_]) -> "Piece":
        sound = sound[: len(speech) * STEP_SAMPLES]
        return cls((sound * (32_000 / np.abs(sound).max())).astype(np.int16), speech)

    @cached_property
    def powers(self) -> Floats:
        return step_powers(self.levels.astype(np.float32))

    @property
    def sound(self) -> Floats:
        return self.part(slice(0, len(self.speech)))

    def part(self, steps: slice) -> Floats:
        """At a power of 1, and faded in and out over a few milliseconds."""
        sound = self.levels[steps.start * STEP_SAMPLES : steps.stop * STEP_SAMPLES].astype(np.float32)
        sound[: len(_FADE)] *= _FADE
        sound[-len(_FADE) :] *= _FADE[::-1]
        return np.asarray(sound / np.sqrt(self.powers[steps].mean() + 1))


def recordings(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def whole_sound(path: Path) -> Floats:
    """Empty for a file that holds none, as a corpus's notes and lists do."""
    try:
        sounds = [piece for piece in replay(path, None) if isinstance(piece, Sound)]
    except AvedgeError as error:
        print(f"passed over: {error}", file=sys.stderr)
        sounds = []
    if not sounds:
        return np.empty(0, np.float32)
    resampler = Resampler(sounds[0].sample_rate)
    return np.concatenate([resampler.push(np.concatenate([sound.samples for sound in sounds])), resampler.flush()])


def noise_in(folder: Path) -> Floats:
    """Up to a minute of each recording, end to end and at one volume."""
    sounds = [sound[: 60 * SAMPLE_RATE] for sound in map(whole_sound, recordings(folder))]
    return np.concatenate([sound / sound.std() for sound in sounds if sound.any()])


def pieces_in(paths: Sequence[Path]) -> list[Piece]:
    return [piece for path in paths for section in _sections(whole_sound(path)) for piece in _between_pauses(section)]


def _sections(sound: Floats) -> Iterator[Floats]:
    """Cut at quiet moments, so that each has about one speaker and one volume."""
    powers, start = ndimage.uniform_filter1d(step_powers(sound), 5), 0
    while len(powers) - start > _SECTION_STEPS:
        earliest = start + _SECTION_STEPS // 2
        end = earliest + int(powers[earliest : start + _SECTION_STEPS].argmin())
        yield sound[start * STEP_SAMPLES : end * STEP_SAMPLES]
        start = end
    if len(powers) - start >= _SHORTEST_STEPS:
        yield sound[start * STEP_SAMPLES :]


def _between_pauses(section: Floats) -> Iterator[Piece]:
    section = section - section.mean()
    powers = step_powers(section)
    if powers.max() < 1e-6:
        return
    # A recording's own noise must not count as speech.
    floor = min(float(5 * np.percentile(powers[powers > 0], 10) / powers.max()), 0.01)
    speech = speech_steps(section, max(1e-3, floor)) > 0
    steps = np.flatnonzero(speech)
    for run in np.split(steps, np.flatnonzero(np.diff(steps) > _PAUSE_STEPS) + 1):
        if len(run) >= _SHORTEST_STEPS and powers[run].max() > 0.05 * powers.max():
            start, end = max(0, int(run[0]) - 1), int(run[-1]) + 2
            yield Piece.of(section[start * STEP_SAMPLES :], speech[start:end])


def trimmed(pieces: Sequence[Piece]) -> list[Piece]:
    """Quiet steps stay marked only if whisper-tiny takes them for speech: loudness alone admits breath and echo."""
    session, rng, marked = open_graph(voice_graph("whisper-tiny")), np.random.default_rng(0), []
    for piece in pieces:
        sound = np.pad(piece.sound, (_MARGIN_STEPS * STEP_SAMPLES, _MARGIN_STEPS // 2 * STEP_SAMPLES))
        # A hiss hides where the recording's own noise begins and ends.
        sound += 0.02 * rng.standard_normal(len(sound), np.float32)
        _, chances = session.run(None, {"samples": sound * np.float32(SPEECH_LEVEL)})
        sure = (chances[_MARGIN_STEPS:][: len(piece.speech)] > 0.6) | (piece.powers > 0.03 * piece.powers.max())
        marked.append(Piece(piece.levels, piece.speech & closed(sure)))
    return marked


def utterances_in(sound: Floats) -> list[Segment]:
    segmenter = VoiceSegmenter(Endpointing())
    updates = segmenter.push(Sound(sound, SAMPLE_RATE, 0.0)) + segmenter.flush()
    return final_segments(updates)
