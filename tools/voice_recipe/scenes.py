"""Training scenes: pieces of speech, put into rooms and noise."""

from dataclasses import dataclass

import numpy as np
import soxr
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from avedge.arrays import Floats
from avedge.features.voice.vad import STEP_SAMPLES
from avedge.media.sound import SAMPLE_RATE
from voice_recipe import degrade


def step_powers(sound: Floats) -> Floats:
    return np.asarray(np.square(sound[: len(sound) // STEP_SAMPLES * STEP_SAMPLES]).reshape(-1, STEP_SAMPLES).mean(1))


def closed(steps: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """With short gaps filled, such as the closure of a "t"."""
    return np.asarray(ndimage.binary_closing(np.pad(steps, 8), np.ones(7))[8:-8])


def speech_steps(dry: Floats, quietest: float = 1e-3) -> Floats:
    """1 where a step has this share of the loudest one's power."""
    powers = step_powers(dry)
    return closed(powers > quietest * powers.max()).astype(np.float32)


def excerpt(sound: Floats, count: int, rng: Generator) -> Floats:
    start = rng.integers(len(sound) - count)
    return sound[start : start + count]


@dataclass(frozen=True)
class Sources:
    speech: Floats  # recordings of people reading, end to end
    noise: Floats  # recordings without speech, end to end
    words: list[list[Floats]]

    def phrase_steps(self, longest_s: float, rng: Generator) -> slice:
        """A piece of the readings that lies between two quiet moments."""
        count = round(longest_s * 50) + 30
        while True:
            start = rng.integers(len(self.speech) // STEP_SAMPLES - count)
            powers = step_powers(self.speech[start * STEP_SAMPLES : (start + count) * STEP_SAMPLES])
            first = int(powers[:25].argmin())
            earliest = first + max(13, int(rng.uniform(0, longest_s - 0.3) * 50))
            last = earliest + int(powers[earliest : earliest + 15].argmin())
            loud = start + first + np.flatnonzero(powers[first:last] > 2e-3 * powers.max())
            if len(loud) >= 11 and powers[first:last].max() > 0.1 * powers.max():
                return slice(max(0, loud[0] - 1), loud[-1] + 2)

    def phrase(self, steps: slice) -> Floats:
        piece = self.speech[steps.start * STEP_SAMPLES : steps.stop * STEP_SAMPLES]
        ramp = np.arange(len(piece), dtype=np.float32) / STEP_SAMPLES
        return np.asarray(piece * np.minimum(1, np.minimum(ramp, ramp[::-1])))

    def background(self, count: int, rng: Generator) -> Floats:
        draw = rng.random()
        if draw < 0.15:
            recorded = degrade.at_speed(excerpt(self.noise, 2 * count, rng), rng.uniform(0.7, 1.5))[:count]
            return degrade.coloured(recorded, rng, 4)
        if draw < 0.22:
            babble = np.sum([excerpt(self.speech, count, rng) for _ in range(rng.integers(8, 16))], axis=0)
            return degrade.in_room(babble, rng)
        noise = degrade.household_noise(count, rng)
        return degrade.in_room(noise, rng) if rng.random() < 0.3 else noise

    def heard(self, dry: Floats, speech_power: float, snr_db: float, rng: Generator) -> Floats:
        """Through a room, noise and a microphone."""
        sound = degrade.coloured(dry, rng, rng.uniform(0, 5), rng.normal(0, 1))
        if rng.random() < 0.5:
            sound = degrade.in_room(sound, rng)
        sound *= np.sqrt((degrade.power(dry) + 1e-20) / (degrade.power(sound) + 1e-20))
        sound = degrade.mixed(sound, self.background(len(sound), rng), snr_db, speech_power)
        if rng.random() < 0.12:
            rate = rng.choice([8000, 8000, 12000])
            sound = np.resize(soxr.resample(soxr.resample(sound, SAMPLE_RATE, rate), rate, SAMPLE_RATE), len(dry))
        if rng.random() < 0.06:
            sound = np.clip(sound, *np.array([-1, 1], np.float32) * np.abs(sound).max() * rng.uniform(0.2, 0.7))
        return sound
