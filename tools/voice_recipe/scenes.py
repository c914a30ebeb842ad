"""Scenes: the nearest talker says words and sentences in some conditions, and each step's truth is known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from avedge.arrays import Floats
from avedge.features.voice.encoder import SPEECH_LEVEL
from avedge.features.voice.pace import at_pace
from avedge.features.voice.streaming import STEP_SAMPLES
from voice_recipe import degrade
from voice_recipe.conditions import Conditions, Setting
from voice_recipe.corpus import Piece, Word
from voice_recipe.teacher import DIMENSIONS, Frames

PAUSE_STEPS = 16  # a shorter gap is inside an utterance
_MEMORY_STEPS = 75  # for this long after a talker, quieter talk is someone else's


class Said(NamedTuple):
    """Dry speech at a power of 1."""

    sound: Floats
    speech: NDArray[np.bool_]
    wanted: Frames  # zeros where the teacher has not heard it
    text: str | None  # if it is one word

    @classmethod
    def of(cls, piece: Piece, wanted: Frames | None, steps: slice, text: str | None = None) -> "Said":
        speech = piece.speech[steps]
        frames = np.zeros((len(speech), DIMENSIONS), np.float16) if wanted is None else wanted[steps]
        return cls(piece.part(steps), speech, frames, text)

    def varied(self, size: float, rng: Generator) -> "Said":
        """In a smaller or larger voice, and now and then at another pace or shouted."""
        sound = degrade.at_speed(self.sound, size)
        if rng.random() < 0.3:
            pace = np.exp(rng.triangular(-0.75, 0, 0.45))
            sound = at_pace(sound, float(np.clip(pace, len(sound) / (110 * STEP_SAMPLES), len(sound) / 2_900)))
        if rng.random() < 0.05:
            sound = degrade.shouted(sound, rng)
        count = max(1, len(sound) // STEP_SAMPLES)
        steps = ((np.arange(count) + 0.5) * len(self.speech) / count).astype(int)
        sound = np.resize(sound, count * STEP_SAMPLES) * np.float32(np.exp(rng.normal(0, 0.3)) / (sound.std() + 1e-9))
        return Said(sound, self.speech[steps], self.wanted[steps], self.text)


@dataclass(frozen=True)
class Scene:
    sound: Floats
    speech: NDArray[np.bool_]  # of the nearest talker
    wanted: Frames
    words: list[Word]
    has_other_talk: bool

    @classmethod
    def of(cls, placed: Sequence[tuple[int, Said]], steps: int, conditions: Conditions, rng: Generator) -> "Scene":
        """Each thing is said from the step that it is given with."""
        dry, speech = np.zeros(steps * STEP_SAMPLES, np.float32), np.zeros(steps, bool)
        wanted, words = np.zeros((steps, DIMENSIONS), np.float16), []
        for start, said in placed:
            count = min(len(said.speech), steps - start)
            dry[start * STEP_SAMPLES :][: count * STEP_SAMPLES] = said.sound[: count * STEP_SAMPLES]
            speech[start : start + count], wanted[start : start + count] = said.speech[:count], said.wanted[:count]
            if said.text and count == len(said.speech) and len(loud := start + np.flatnonzero(said.speech)) > 3:
                words.append(Word(said.text, int(loud[0]), int(loud[-1]) + 1))
        setting = Setting.random(rng)
        sound = conditions.heard(dry, setting, rng)
        # A clip, or a device that starts, has digital silence around it.
        if placed and rng.random() < 0.2:
            sound[: max(0, placed[0][0] - rng.choice([0, rng.integers(20)])) * STEP_SAMPLES] = 0
        if placed and rng.random() < 0.15:
            sound[(placed[-1][0] + len(placed[-1][1].speech) + rng.choice([0, rng.integers(20)])) * STEP_SAMPLES :] = 0
        return cls(sound, speech, wanted, words, setting.talk_down_db is not None)

    def known(self, delay_steps: int) -> NDArray[np.bool_]:
        """The steps whose mark can be told that late. Until the nearest talker is heard, the other one is nearest."""
        if not self.has_other_talk:
            return np.ones(len(self.speech), bool)
        counts, steps = np.concatenate([[0], np.cumsum(self.speech)]), np.arange(len(self.speech))
        heard = (
            counts[np.minimum(steps + max(1, delay_steps - 2), len(steps))]
            - counts[np.maximum(0, steps - _MEMORY_STEPS)]
        )
        return np.asarray(heard > 0)

    def windows(self, context_steps: int, lookahead_steps: int, rng: Generator) -> Iterator["Scene"]:
        """Each utterance as a verifier gets it: loosely cut, with its context, and at one volume."""
        steps = np.flatnonzero(self.speech)
        runs = np.split(steps, np.flatnonzero(np.diff(steps) > PAUSE_STEPS) + 1) if len(steps) else []
        # The search also proposes barks and clatter.
        noise = [np.arange(20, rng.integers(32, 60))] * (not runs and not self.has_other_talk)
        for run in runs + noise:
            early, late = (round(rng.normal(0, 2) + rng.exponential(9) * (rng.random() < 0.2)) for _ in range(2))
            first = int(np.clip(run[0] - early, 0, run[0] + len(run) // 3))
            last = int(np.clip(run[-1] + 1 + late, run[-1] + 1 - len(run) // 3, len(self.speech)))
            start = first - context_steps
            count = (last + lookahead_steps - start + 1) // 2 * 2
            level = self.sound[first * STEP_SAMPLES : last * STEP_SAMPLES].std() + 1e-9
            words = [w for w in self.words if start <= w.start and w.stop <= start + count]
            yield Scene(
                _cut(self.sound, start * STEP_SAMPLES, count * STEP_SAMPLES) * np.float32(SPEECH_LEVEL / level),
                _cut(self.speech, start, count),
                _cut(self.wanted, start, count),
                [Word(word.text, word.start - start, word.stop - start) for word in words],
                has_other_talk=False,  # every mark can be told
            )


def _cut(rows: np.ndarray, start: int, count: int) -> np.ndarray:
    """With zeros beyond the ends."""
    result, inside = np.zeros((count, *rows.shape[1:]), rows.dtype), rows[max(0, start) : start + count]
    result[max(0, -start) :][: len(inside)] = inside
    return result
