"""Cuts recordings into pieces of speech, and finds the words in those that have a transcript."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from avedge.arrays import Floats
from avedge.errors import AvedgeError
from avedge.features.voice.streaming import STEP_SAMPLES
from avedge.media.decode import Sound, replay
from avedge.media.sound import SAMPLE_RATE, Resampler
from avedge.stream.base import Segment, final_segments
from avedge.stream.endpointer import Endpointing
from avedge.stream.voice import VoiceSegmenter
from voice_recipe.sources import MEASURED_WORDS, Recording

_SECTION_STEPS = 250  # the longest piece
_LONGEST_WORD_STEPS = 70
_SHORTEST_WORD_STEPS = 12  # in a sentence; shorter ones are too slurred to stand alone
_PAUSE_STEPS = 14
_SHORTEST_STEPS = 9
_FADE = np.linspace(0, 1, 80, dtype=np.float32)


class Word(NamedTuple):
    text: str  # or, with no transcript, a name that no other recording has
    start: int  # in steps
    stop: int


@dataclass(frozen=True)
class Piece:
    levels: NDArray[np.int16]
    speech: NDArray[np.bool_]  # for each step
    speaker: str
    words: tuple[Word, ...] = ()

    @classmethod
    def of(cls, sound: Floats, speech: NDArray[np.bool_], speaker: str, words: tuple[Word, ...] = ()) -> "Piece":
        sound = sound[: len(speech) * STEP_SAMPLES]
        return cls((sound * (32_000 / np.abs(sound).max())).astype(np.int16), speech, speaker, words)

    @classmethod
    def of_word(cls, sound: Floats, speaker: str, text: str) -> "Piece":
        speech = speech_steps(sound)
        return cls.of(sound, speech, speaker, (Word(text, 0, len(speech)),))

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


def step_powers(sound: Floats) -> Floats:
    return np.asarray(np.square(sound[: len(sound) // STEP_SAMPLES * STEP_SAMPLES]).reshape(-1, STEP_SAMPLES).mean(1))


def speech_steps(dry: Floats, quietest: float = 1e-3) -> NDArray[np.bool_]:
    """The steps with this share of the loudest one's power, and short gaps such as the closure of a "t"."""
    powers = step_powers(dry)
    return np.asarray(ndimage.binary_closing(np.pad(powers > quietest * powers.max(), 8), np.ones(7))[8:-8])


def whole_sound(path: Path) -> Floats:
    """Empty for a file that holds none."""
    try:
        sounds = [piece for piece in replay(path, None) if isinstance(piece, Sound)]
    except AvedgeError as error:
        print(f"passed over: {error}", file=sys.stderr)
        sounds = []
    if not sounds:
        return np.empty(0, np.float32)
    resampler = Resampler(sounds[0].sample_rate)
    return np.concatenate([resampler.push(np.concatenate([sound.samples for sound in sounds])), resampler.flush()])


def end_to_end(recordings: Sequence[Recording]) -> Floats:
    """Up to a minute and a half of each, at one volume."""
    sounds = [whole_sound(each.path)[: 90 * SAMPLE_RATE] for each in recordings]
    return np.concatenate([sound / sound.std() for sound in sounds if sound.any()])


def talk_in(recordings: Sequence[Recording]) -> list[Piece]:
    return [piece for each in recordings for piece in _pieces(each)]


def words_in(recordings: Sequence[Recording]) -> list[Piece]:
    """Of the recordings that hold one short word or phrase."""
    found = [(str(each.path), list(_pieces(each))) for each in recordings]
    single = [(name, pieces[0]) for name, pieces in found if len(pieces) == 1]
    return [
        Piece(piece.levels, piece.speech, piece.speaker, (Word(name, 0, len(piece.speech)),))
        for name, piece in single
        if len(piece.speech) <= _LONGEST_WORD_STEPS
    ]


def sentences_in(recordings: Sequence[Recording]) -> list[Piece]:
    """With their words, by forced alignment."""
    pieces = []
    for recording in recordings:
        sound = whole_sound(recording.path)
        if not (words := _aligned(sound, recording.text)):
            continue
        first, last = max(0, words[0].start - 1), words[-1].stop + 1
        speech, said = _speech(sound), np.zeros(len(sound) // STEP_SAMPLES, bool)
        for word in words:
            said[word.start : word.stop] = True
        speech &= ndimage.binary_closing(said, np.ones(5)) | said
        kept = []
        for text, start, stop in words:
            loud = start + np.flatnonzero(speech[start:stop])
            if len(loud) >= _SHORTEST_WORD_STEPS and stop - start <= _LONGEST_WORD_STEPS and text not in MEASURED_WORDS:
                kept.append(Word(text, max(start, int(loud[0]) - 1) - first, min(stop, int(loud[-1]) + 2) - first))
        if last - first <= 390 and speech.any():  # whisper's graph takes 400 steps
            pieces.append(Piece.of(sound[first * STEP_SAMPLES :], speech[first:last], recording.speaker, tuple(kept)))
    return pieces


def utterances_in(sound: Floats) -> list[Segment]:
    segmenter = VoiceSegmenter(Endpointing())
    return final_segments(segmenter.push(Sound(sound, SAMPLE_RATE, 0.0)) + segmenter.flush())


@cache
def aligner() -> Any:
    from pocketsphinx import Decoder

    return Decoder(samprate=SAMPLE_RATE, lm=None, bestpath=False, loglevel="FATAL")


def _aligned(sound: Floats, text: str) -> list[Word]:
    """None where the aligner lacks a word or loses its way."""
    decoder = aligner()
    if not all(map(decoder.lookup_word, text.split())):
        return []
    decoder.set_align_text(text)
    decoder.start_utt()
    decoder.process_raw((sound.clip(-1, 1) * 32_767).astype(np.int16).tobytes(), full_utt=True)
    decoder.end_utt()
    found = [each for each in decoder.seg() or () if each.word[0].isalpha()]
    words = [Word(each.word.split("(")[0], (each.start_frame + 1) // 2, each.end_frame // 2 + 1) for each in found]
    return words if len(words) == len(text.split()) else []


def _pieces(recording: Recording) -> Iterator[Piece]:
    for section in _sections(whole_sound(recording.path)):
        section = section - section.mean()
        powers = step_powers(section)
        if powers.max() < 1e-6:
            continue
        speech = _speech(section)
        steps = np.flatnonzero(speech)
        for run in np.split(steps, np.flatnonzero(np.diff(steps) > _PAUSE_STEPS) + 1):
            if len(run) >= _SHORTEST_STEPS and powers[run].max() > 0.05 * powers.max():
                start, end = max(0, int(run[0]) - 1), int(run[-1]) + 2
                yield Piece.of(section[start * STEP_SAMPLES :], speech[start:end], recording.speaker)


def _speech(sound: Floats) -> NDArray[np.bool_]:
    """A recording's own noise must not count as speech."""
    powers = step_powers(sound)
    floor = min(float(5 * np.percentile(powers[powers > 0], 10) / powers.max()), 0.005)
    return speech_steps(sound, max(1e-3, floor))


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
