"""Noise for copies of clean sentences."""

import numpy as np
from scipy import fft

from avedge.arrays import Floats
from avedge.features.bands import band_powers
from avedge.media.sound import SAMPLE_RATE

_KNOTS_HZ = (60, 250, 500, 1000, 2000, 4000, 8000)


def with_white_noise(sound: Floats, snr_db: float, rng: np.random.Generator) -> Floats:
    """The ratio is that of the powers over the whole clip."""
    return np.asarray(sound + sound.std() * 10 ** (-snr_db / 20) * rng.standard_normal(len(sound)), np.float32)


def with_coloured_noise(sound: Floats, snr_db: float, rng: np.random.Generator) -> Floats:
    """Steady noise of a random colour, from white to a rumble. The ratio is the mean over the bands of speech."""
    size, octaves = fft.next_fast_len(len(sound), real=True), np.log2(_KNOTS_HZ)
    levels_db = min(0, rng.uniform(-7, 3)) * (octaves - octaves[0]) + rng.normal(0, 1.5, len(octaves))
    gains = 10 ** (np.interp(np.log2(fft.rfftfreq(size, 1 / SAMPLE_RATE) + 1), octaves, levels_db) / 20)
    noise = fft.irfft(fft.rfft(rng.standard_normal(size, np.float32)) * gains.astype(np.float32))[: len(sound)]
    ratio_db = 10 * np.log10(band_powers(sound, 1).mean(axis=0) / band_powers(noise, 1).mean(axis=0) + 1e-12).mean()
    return np.asarray(sound + noise * 10 ** ((ratio_db - snr_db) / 20), np.float32)
