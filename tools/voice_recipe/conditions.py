"""What surrounds a talker: a room, other talk, noise and a microphone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator

from avedge.arrays import Floats
from avedge.media.sound import SAMPLE_RATE
from voice_recipe import degrade
from voice_recipe.corpus import Piece
from voice_recipe.material import Material

_NOISE_SAMPLES, _TALK_SAMPLES = 4 * SAMPLE_RATE, 9 * SAMPLE_RATE
Item = TypeVar("Item")


def one_of(items: Sequence[Item], rng: Generator) -> Item:
    return items[int(rng.integers(len(items)))]


class Setting(NamedTuple):
    in_room: bool
    snr_db: float
    talk_down_db: float | None  # by how much other talk is quieter, if there is any

    @classmethod
    def random(cls, rng: Generator) -> "Setting":
        talk = rng.random() < 0.4
        snr_db = rng.uniform(-5, 15) if rng.random() < (0.12 if talk else 0.55) else rng.uniform(15, 55)
        return cls(rng.random() < 0.62, snr_db, rng.triangular(5, 11, 30) if talk else None)


@dataclass(frozen=True)
class Conditions:
    """Made beforehand, because making each anew would take longer than learning from it."""

    rooms: list[Floats]
    microphones: list[Floats]
    talk: list[Floats]  # each of power 1, as are the noises
    noises: list[Floats]

    @classmethod
    def of(cls, material: Material, count: int, rng: Generator) -> "Conditions":
        rooms = [degrade.room(rng) for _ in range(count)]
        talk = [_talk(material.background_talk, rooms, rng) for _ in range(count // 3)]
        noises = [_noise(material, talk, rooms, rng) for _ in range(count)]
        talk, noises = ([each / np.float32(each.std() + 1e-12) for each in kind] for kind in (talk, noises))
        return cls(rooms, [degrade.microphone(rng) for _ in range(2 * count)], talk, noises)

    def heard(self, dry: Floats, setting: Setting, rng: Generator) -> Floats:
        """`dry` holds speech of power 1."""
        sound = dry.copy()
        if setting.in_room and dry.any():
            sound = degrade.in_room(dry, one_of(self.rooms, rng))
            sound *= np.float32(dry.std() / sound.std())
        others = [(self.noises, setting.snr_db), (self.noises, setting.snr_db + rng.uniform(3, 35))]
        for kind, down_db in [*others, (self.talk, setting.talk_down_db)]:
            if down_db is not None:
                sound += _excerpt(one_of(kind, rng), len(dry), rng) * np.float32(10 ** (-down_db / 20))
        sound = degrade.through(sound, one_of(self.microphones, rng))
        if rng.random() < 0.07:  # too much gain
            limit = np.abs(sound).max() * np.float32(rng.uniform(0.08, 0.7))
            sound = np.clip(sound, -limit, limit)
        return sound


def _excerpt(sound: Floats, count: int, rng: Generator) -> Floats:
    if count >= len(sound):
        return np.resize(np.concatenate([sound, sound[::-1]]), count)
    return sound[rng.integers(len(sound) - count) :][:count]


def _talk(pieces: list[Piece], rooms: list[Floats], rng: Generator) -> Floats:
    """Unbroken, as from a television, or with pauses."""
    parts, longest_pause = list[Floats](), rng.choice([2_000, 4_000, 14_000])
    while sum(map(len, parts)) < _TALK_SAMPLES + SAMPLE_RATE:
        said = degrade.at_speed(one_of(pieces, rng).sound, np.exp(rng.uniform(-0.12, 0.12)))
        parts.append(np.pad(said * np.float32(np.exp(rng.normal(0, 0.2))), (0, int(rng.integers(longest_pause)))))
    talk = degrade.coloured(np.concatenate(parts), rng, 3, rng.normal())
    talk = degrade.in_room(talk, one_of(rooms, rng)) if rng.random() < 0.75 else talk
    return talk[SAMPLE_RATE:][:_TALK_SAMPLES]


def _noise(material: Material, talk: list[Floats], rooms: list[Floats], rng: Generator) -> Floats:
    kind = rng.choice(
        ["recorded", "music", "babble", "machine", "beeps", "household"], p=[0.2, 0.2, 0.05, 0.15, 0.07, 0.33]
    )
    if kind in ("recorded", "music"):
        recorded = _excerpt(material.music if kind == "music" else material.noise, 2 * _NOISE_SAMPLES, rng)
        noise = degrade.coloured(degrade.at_speed(recorded, rng.uniform(0.7, 1.5))[:_NOISE_SAMPLES], rng, 4)
    elif kind == "babble":
        voices = [_excerpt(one_of(talk, rng), _NOISE_SAMPLES, rng) for _ in range(rng.integers(7, 16))]
        noise = np.sum([voice / voice.std() for voice in voices], axis=0)
    else:
        make = {"machine": degrade.machine_noise, "beeps": degrade.beeps, "household": degrade.household_noise}[kind]
        noise = make(_NOISE_SAMPLES, rng).astype(np.float32)
    return degrade.in_room(noise, one_of(rooms, rng)) if rng.random() < 0.35 else noise
