"""The built-in encoder's training data: augmented pieces of speech, with the teacher's embeddings as targets."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft, signal

from avedge.arrays import Floats
from avedge.features.voice.encoder import SPEECH_LEVEL
from avedge.features.voice.vad import BANDS, STEP_SAMPLES, mel_bank
from avedge.media.sound import SAMPLE_RATE
from voice_recipe import degrade
from voice_recipe.corpus import Piece
from voice_recipe.student import HOP_SAMPLES, WINDOW, WINDOW_SAMPLES, levels
from voice_recipe.teacher import DIMENSIONS, Frames

BATCH_STEPS = 4_096
NOISE_SAMPLES = 3 * SAMPLE_RATE
_WHOLE_STEPS = 60  # of longer pieces only a part is heard


class Batch(NamedTuple):
    """Windows end to end, a row for each step."""

    spectra: Floats
    windows: NDArray[np.int32]
    speech: Floats  # 1 or 0
    wanted: Floats


@dataclass(frozen=True)
class Conditions:
    """Made beforehand, because making each anew would take longer than learning from it."""

    noises: Floats  # [noises, NOISE_SAMPLES], each of power 1
    rooms: list[Floats]
    throats: Floats  # [throats, bins, BANDS]: mel banks for vocal tract length perturbation
    colours: Floats  # [colours, BANDS]: microphones

    @classmethod
    def of(cls, noises: Floats, rng: Generator) -> "Conditions":
        click = signal.unit_impulse(round(0.6 * SAMPLE_RATE), dtype=np.float32)
        rooms = [degrade.in_room(click, rng) for _ in range(1_000)]
        rooms = [room[: np.flatnonzero(np.abs(room) > 1e-4)[-1] + 1] / np.linalg.norm(room) for room in rooms]
        throats, colours = ([make(rng) for _ in range(count)] for make, count in ((_throat, 500), (_colour, 5_000)))
        return cls(noises, rooms, np.array(throats, np.float32), np.array(colours, np.float32))


def _throat(rng: Generator) -> Floats:
    bins_hz, knots_hz = fft.rfftfreq(WINDOW_SAMPLES, 1 / SAMPLE_RATE), np.array([150, 500, 1_500, 3_000, 8_000])
    shifts = rng.uniform(-0.17, 0.17) + rng.normal(0, 1, 5) * [0.1, 0.04, 0.03, 0.03, 0.03]
    heard_hz = bins_hz * np.exp(np.interp(bins_hz, knots_hz, shifts))
    bank = np.stack([np.interp(heard_hz, bins_hz, band, right=0) for band in mel_bank(WINDOW_SAMPLES).T], 1)
    if rng.random() < 0.2:  # a telephone's sound, or a codec's
        bank[heard_hz > rng.choice([rng.uniform(3_400, 4_000), rng.uniform(4_000, 7_000)], p=[0.6, 0.4])] = 0
    return np.asarray(bank)


def _colour(rng: Generator) -> Floats:
    places, knots = np.linspace(0, 1, BANDS), np.linspace(0, 1, rng.integers(3, 14))
    gains_db = np.interp(places, knots, rng.normal(0, rng.uniform(0, 5), len(knots))) + rng.normal(0, 6) * places
    if rng.random() < 0.25:  # a small microphone, which misses the low notes
        gains_db -= rng.uniform(10, 35) * np.maximum(0, 1 - places / rng.uniform(0.04, 0.16))
    return np.asarray(10 ** (gains_db / 10))


class Lessons:
    def __init__(self, pieces: list[Piece], wanted: list[Frames], conditions: Conditions) -> None:
        self._pieces, self._wanted, self._conditions = pieces, wanted, conditions
        self._shares = np.cumsum([max(1, len(piece.speech) / _WHOLE_STEPS) for piece in pieces])

    def batch(self, hardness: float, rng: Generator) -> Batch:
        """At a hardness of 0 there is little noise and little sound around the speech; at 1, as much as in use."""
        batch = Batch(
            np.zeros((BATCH_STEPS, 2 * BANDS), np.float32),
            np.zeros(BATCH_STEPS, np.int32),
            np.zeros(BATCH_STEPS, np.float32),
            np.zeros((BATCH_STEPS, DIMENSIONS), np.float32),
        )
        start = 0
        while start < BATCH_STEPS:
            snr_db = rng.uniform(-7, 18) if rng.random() < 0.2 + 0.4 * hardness else rng.uniform(18, 55)
            spectra, speech, wanted = self.window(snr_db, hardness, rng)
            rows = slice(start, min(BATCH_STEPS, start + len(spectra)))
            kept = slice(rows.stop - start)
            batch.spectra[rows], batch.speech[rows], batch.wanted[rows] = spectra[kept], speech[kept], wanted[kept]
            batch.windows[rows], start = start, rows.stop
        return batch

    def window(self, snr_db: float, hardness: float, rng: Generator) -> tuple[Floats, NDArray[np.bool_], Frames]:
        """For each step: the network's input, whether it is speech, and the teacher's frame."""
        dry, speech, wanted = self._choose(rng)
        if rng.random() < 0.08 * hardness:  # the VAD also passes on barks and clatter
            dry, speech = self._noise(len(dry), rng) * signal.windows.tukey(len(dry), rng.random()), speech & False
        sound, lead = self._heard(dry.astype(np.float32), snr_db, hardness, rng)
        count = len(dry) // STEP_SAMPLES

        # Reading the spectra at another hop changes the pace and not the voice.
        pace = np.exp(rng.uniform(-0.25, 0.25))
        length = int((len(sound) - WINDOW_SAMPLES) / STEP_SAMPLES / pace) // 2 * 2
        starts = (np.arange(2 * length) * HOP_SAMPLES * pace).astype(int)
        spectra = fft.rfft(sliding_window_view(sound, WINDOW_SAMPLES)[starts] * WINDOW, overwrite_x=True)
        powers = np.square(spectra.real) + np.square(spectra.imag)
        throats, colours = self._conditions.throats, self._conditions.colours
        bands = powers @ throats[rng.integers(len(throats))] * colours[rng.integers(len(colours))]

        places = (starts[::2] + (WINDOW_SAMPLES + HOP_SAMPLES) // 2) // STEP_SAMPLES - lead
        inside = (places >= 0) & (places < count)
        places = np.clip(places, 0, count - 1)
        # The volume is set from where the VAD says that the speech is, which may be too wide.
        loudness = bands[np.repeat(inside, 2)].mean() * BANDS * np.exp(rng.normal(-0.15, 0.4))
        bands *= np.float32(SPEECH_LEVEL**2 * (WINDOW @ WINDOW) * WINDOW_SAMPLES / 2 / (loudness + 1e-9))
        return levels(bands), inside & speech[places], wanted[places]

    def _choose(self, rng: Generator) -> tuple[Floats, NDArray[np.bool_], Frames]:
        """A word or a few, and for each step whether it is speech and the teacher's frame."""
        index = int(np.searchsorted(self._shares, rng.uniform(0, self._shares[-1])))
        piece = self._pieces[index]
        steps = _part(piece, rng)
        return piece.part(steps), piece.speech[steps], self._wanted[index][steps]

    def _heard(self, dry: Floats, snr_db: float, hardness: float, rng: Generator) -> tuple[Floats, int]:
        """Somewhere in a window of noise, and the step at which it starts there."""
        margins = (6, 19) if rng.random() < 0.88 else (19, 36)
        lead, tail = map(int, rng.integers(*(margins if rng.random() < hardness else (4, 8)), size=2))
        sound = np.pad(dry, (lead * STEP_SAMPLES, tail * STEP_SAMPLES))
        rooms = self._conditions.rooms
        if rng.random() < 0.1:  # somebody else, far off
            other = self._pieces[rng.integers(len(self._pieces))]
            start = rng.integers(len(sound))
            talk = other.part(slice(0, min(len(other.speech), 50)))[: len(sound) - start]
            sound[start : start + len(talk)] += talk * np.float32(10 ** (-rng.uniform(18, 35) / 20))
        if rng.random() < 0.15 + 0.3 * hardness:
            sound = signal.fftconvolve(sound, rooms[rng.integers(len(rooms))])[: len(sound)]
        for level_db in (-snr_db, -snr_db - rng.uniform(0, 25))[: rng.integers(1, 3)]:
            sound += self._noise(len(sound), rng) * np.float32(10 ** (level_db / 20))
        if rng.random() < 0.06:
            limit = np.abs(sound).max() * np.float32(rng.uniform(0.2, 0.7))
            sound = np.clip(sound, -limit, limit)
        if rng.random() < 0.25:  # a clip that is cut closely is filled up with zeros
            sound[: rng.integers(lead + 1) * STEP_SAMPLES] = 0
        if rng.random() < 0.25:
            sound[len(sound) - rng.integers(tail + 1) * STEP_SAMPLES :] = 0
        return sound, lead

    def _noise(self, count: int, rng: Generator) -> Floats:
        noise = self._conditions.noises[rng.integers(len(self._conditions.noises))]
        start = rng.integers(max(1, NOISE_SAMPLES - count))
        return noise[start : start + count] if count < NOISE_SAMPLES else np.resize(noise, count)


def _part(piece: Piece, rng: Generator) -> slice:
    """All of a short piece, and of a long one a word or a few, between two quiet moments."""
    count = len(piece.speech)
    length = int(rng.integers(15, _WHOLE_STEPS) if rng.random() < 0.85 else rng.integers(_WHOLE_STEPS, 250))
    if count <= length + 20 or (count <= _WHOLE_STEPS and rng.random() < 0.85):
        return slice(0, count)
    rough = int(np.clip(rng.integers(-15, count - length + 15), 0, count - length))
    first, last = (
        edge if edge in (0, count) else max(0, edge - 5) + int(piece.powers[max(0, edge - 5) : edge + 6].argmin())
        for edge in (rough, rough + length)
    )
    return slice(first, last) if piece.speech[first:last].sum() >= 8 else slice(0, count)
