"""Augmentation: synthetic noises, reverberation and microphone responses."""

import numpy as np
import soxr
from numpy.random import Generator
from scipy import fft, signal

from avedge.arrays import Floats
from avedge.media.sound import SAMPLE_RATE


def at_speed(sound: Floats, factor: float) -> Floats:
    """Faster and higher, or slower and lower, as a smaller or larger person would say it."""
    return np.asarray(soxr.resample(sound, SAMPLE_RATE * factor, SAMPLE_RATE, "MQ"), np.float32)


def coloured(sound: Floats, rng: Generator, ripple_db: float, tilt_db_per_octave: float = 0.0) -> Floats:
    """Through a filter with a random smooth response."""
    size = fft.next_fast_len(len(sound), real=True)
    octaves = np.log2(np.maximum(fft.rfftfreq(size, 1 / SAMPLE_RATE), 62.5) / 1000)
    knots = np.linspace(-4, 3, rng.integers(4, 16))
    gains_db = np.interp(octaves, knots, rng.normal(0, ripple_db, len(knots)) + tilt_db_per_octave * knots)
    gains = np.exp(gains_db.astype(np.float32) * np.float32(np.log(10) / 20))
    return np.asarray(fft.irfft(fft.rfft(sound, size) * gains, size)[: len(sound)], np.float32)


def shouted(sound: Floats, rng: Generator) -> Floats:
    """A raised voice is brighter, and its loudness varies less."""
    bright = coloured(sound, rng, 2, rng.uniform(1, 4))
    return np.asarray(np.tanh(bright / (bright.std() * np.float32(rng.uniform(1.5, 4)))))


def room(rng: Generator) -> Floats:
    """An impulse response of energy 1, from an arm's length to the far end of a hall."""
    reverberation_s = _log_uniform(rng, 0.18, 1.25)
    time_s = _times_s(round(0.8 * reverberation_s * SAMPLE_RATE))
    # Reflections come one by one at first, and high notes die away sooner.
    dense = rng.random(len(time_s)) < 0.004 + np.square(time_s / _log_uniform(rng, 0.01, 0.12))
    reflections = _white(len(time_s), rng) * dense / np.sqrt(np.convolve(dense, np.ones(99) / 99, "same") + 0.02)
    low = signal.lfilter(*signal.butter(1, rng.uniform(800, 3_000), fs=SAMPLE_RATE), reflections)
    decay = np.exp(-6.9 * time_s / reverberation_s)
    echo = (low * decay + (reflections - low) * decay ** rng.uniform(1, 2)) * (time_s > rng.uniform(0.001, 0.02))
    echo = coloured(echo.astype(np.float32), rng, 2, rng.uniform(-1.5, 0.5))
    echo *= 10 ** (rng.uniform(-11, 10) / 20) / np.linalg.norm(echo)
    echo[0] = 1
    return np.asarray(echo / np.linalg.norm(echo), np.float32)


def in_room(sound: Floats, response: Floats) -> Floats:
    return np.asarray(signal.fftconvolve(sound, response)[: len(sound)], np.float32)


def microphone(rng: Generator) -> Floats:
    """The gain at 257 frequencies. Some miss the low notes, and some have a telephone's or a codec's band."""
    hz = np.maximum(fft.rfftfreq(512, 1 / SAMPLE_RATE), 40)
    knots = np.linspace(-4, 3, rng.integers(3, 16))
    gains_db = rng.normal(0, rng.uniform(0, 5), len(knots)) + rng.normal(0, 1.2) * knots
    gains = 10 ** (np.interp(np.log2(hz / 1_000), knots, gains_db) / 20)
    if rng.random() < 0.25:
        gains /= np.sqrt(1 + (rng.uniform(100, 450) / hz) ** 4)
    if rng.random() < 0.22:
        gains *= hz < rng.choice([rng.uniform(3_400, 4_000), rng.uniform(4_000, 7_000)], p=[0.6, 0.4])
    return np.asarray(gains, np.float32)


def through(sound: Floats, gains: Floats) -> Floats:
    size = fft.next_fast_len(len(sound) + 512, real=True)
    response = np.interp(np.arange(size // 2 + 1), np.linspace(0, size // 2, len(gains)), gains).astype(np.float32)
    return np.asarray(fft.irfft(fft.rfft(sound, size) * response, size)[: len(sound)])


def mixed(sound: Floats, noise: Floats, snr_db: float, speech_power: float) -> Floats:
    return sound + noise * np.float32(np.sqrt(speech_power / (power(noise) + 1e-20) / 10 ** (snr_db / 10)))


def power(sound: Floats) -> float:
    return float(np.mean(np.square(sound)))


def household_noise(count: int, rng: Generator) -> Floats:
    """`count` samples of a steady noise, often with knocks or tones above or below it."""
    noise = steady_noise(count, rng)
    for source, chance in ((_knocks, 0.45), (_tones, 0.4)):
        if rng.random() < chance:
            noise = mixed(noise, source(count, rng), rng.uniform(-25, 8), power(noise))
    return noise


def machine_noise(count: int, rng: Generator) -> Floats:
    """Up to four motors or propellers at nearly one speed, and the air that they move."""
    pitch_hz, speed = _log_uniform(rng, 45, 420), rng.uniform(0, 0.12) * _wander(count, rng, rng.uniform(0.3, 2))
    noise = np.zeros(count, np.float32)
    for _ in range(rng.integers(1, 5)):
        own = rng.normal(0, 0.04) + rng.uniform(0, 0.02) * _wander(count, rng, _log_uniform(rng, 2, 40))
        noise += _harmonics(pitch_hz * np.exp(speed + own), rng)
    noise = coloured(noise, rng, 6, rng.uniform(-7, 0))
    return mixed(noise, steady_noise(count, rng), rng.uniform(-8, 20), power(noise))


def beeps(count: int, rng: Generator) -> Floats:
    """Alarms and sirens."""
    time_s = _times_s(count) + np.float32(rng.random())
    pitch_hz = _log_uniform(rng, 400, 3_800) * np.ones(count, np.float32)
    if rng.random() < 0.35:
        pitch_hz *= np.exp(rng.uniform(0.05, 0.35) * np.sin(2 * np.pi * _log_uniform(rng, 0.3, 8) * time_s))
    gate = time_s * _log_uniform(rng, 1, 12) % 1 < rng.uniform(0.3, 1.1)
    gate &= time_s * rng.uniform(0.5, 1.5) % 1 < rng.uniform(0.5, 1.5)
    tone = coloured(_harmonics(pitch_hz, rng) * gate, rng, 6, rng.uniform(-12, 0))
    return mixed(tone, steady_noise(count, rng), rng.uniform(10, 45), power(tone))


def _harmonics(pitch_hz: Floats, rng: Generator) -> Floats:
    count = max(1, int(7800 / pitch_hz.max()))
    period = np.zeros(1025, np.complex64)
    period[1 : count + 1] = np.exp(rng.normal(0, 0.6, count) + 2j * np.pi * rng.random(count))
    return np.asarray(fft.irfft(period)[(np.cumsum(pitch_hz, dtype=float) * 2048 / SAMPLE_RATE).astype(int) % 2048])


def _times_s(count: int) -> Floats:
    return np.divide(np.arange(count), SAMPLE_RATE, dtype=np.float32)


def _white(count: int, rng: Generator) -> Floats:
    return rng.standard_normal(count, np.float32)


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _wander(count: int, rng: Generator, rate_hz: float) -> Floats:
    knots = rng.normal(size=int(count * rate_hz / SAMPLE_RATE) + 2)
    return np.interp(np.linspace(0, len(knots) - 1, count), np.arange(len(knots)), knots).astype(np.float32)


def steady_noise(count: int, rng: Generator) -> Floats:
    """Fans, water, traffic and rotors."""
    noise = coloured(_white(count, rng), rng, rng.uniform(0, 7), rng.uniform(-7, 1.5))
    if rng.random() < 0.5:
        noise *= np.exp(rng.uniform(0, 0.6) * _wander(count, rng, _log_uniform(rng, 0.4, 30)))
    if rng.random() < 0.15:
        noise *= np.exp(rng.uniform(0.3, 1.5) * np.sin(2 * np.pi * _log_uniform(rng, 4, 60) * _times_s(count)))
    return noise


def _knocks(count: int, rng: Generator) -> Floats:
    """Clicks, crackle, steps, crockery and puffs of air."""
    rate_hz = _log_uniform(rng, 0.5, 25)
    regular = rng.random() < 0.3
    noise = np.zeros(count, np.float32)
    for _ in range(1 if regular else 3):
        decay_s = _log_uniform(rng, 0.001, min(0.15, 0.3 / rate_hz))
        time_s = _times_s(round(6 * decay_s * SAMPLE_RATE))
        knock = coloured(_white(len(time_s), rng), rng, 7, rng.uniform(-5, 4))
        if rng.random() < 0.4:
            ring = np.sin(2 * np.pi * np.outer(time_s, rng.uniform(300, 7500, 4)).astype(np.float32)).sum(axis=1)
            knock = mixed(knock, ring, rng.uniform(-20, 0), power(knock))
        knock *= np.exp(-time_s / decay_s) * (1 - np.exp(-time_s / (decay_s * _log_uniform(rng, 0.01, 1))))
        knock /= np.abs(knock).max()
        starts = np.arange(rng.integers(min(count, int(SAMPLE_RATE / rate_hz))), count, SAMPLE_RATE / rate_hz)
        for start in starts.astype(int) if regular else rng.integers(count, size=len(starts) // 3 + 1):
            noise[start : start + len(knock)] += knock[: count - start] * np.exp(rng.normal(0, 0.1 if regular else 0.8))
    return noise


def _tones(count: int, rng: Generator) -> Floats:
    """Motors and hum, notes and beeps, or cries and barks pitched above a speaking voice."""
    kind = rng.choice(["motor", "notes", "cries"])
    gate = np.ones(count, np.float32)
    if kind == "motor":
        pitch_hz = _log_uniform(rng, 40, 500) * np.exp(rng.uniform(0, 0.15) * _wander(count, rng, rng.uniform(0.3, 2)))
    elif kind == "notes":
        note, phase = np.divmod(_times_s(count) * np.float32(rng.uniform(1, 7)) + rng.random(), 1)
        pitch_hz = _log_uniform(rng, 130, 1500) * 2 ** rng.uniform(-0.5, 0.5, int(note[-1]) + 1)[note.astype(int)]
        gate = np.exp(-phase * rng.uniform(0, 5))
    else:
        pitch_hz = _log_uniform(rng, 330, 1200) * np.exp(rng.uniform(0.03, 0.2) * _wander(count, rng, 6))
        pitch_hz *= np.exp(rng.uniform(0, 0.04) * _wander(count, rng, 200))
        gate = np.clip(4 * _wander(count, rng, rng.uniform(1, 7)) + 0.5, 0, 1)
    tone = _harmonics(pitch_hz, rng)
    tone = mixed(tone, _white(count, rng), rng.uniform(0, 35), power(tone))
    return coloured((tone * gate).astype(np.float32), rng, 7, rng.uniform(-8, 0))
