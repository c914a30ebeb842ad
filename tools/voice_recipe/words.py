"""Words in synthetic voices."""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from avedge.arrays import Floats
from avedge.learn.piper import VOICES, speak
from avedge.media import typed
from voice_recipe.corpus import Piece

ESPEAK_VOICES = "m1,m2,m3,m4,m5,m6,m7,f1,f2,f3,f4,f5,klatt,klatt2,klatt3,Annie,Andy,linda,steph,paul"
PIPER_VOICES = VOICES


def spoken(words: Sequence[str]) -> list[Piece]:
    """Each word in each Piper voice and in one of espeak-ng's.

    A word is left out if its voices differ much in length, which is how a garbled one shows.
    """
    pieces = []
    for word in words:
        rng = np.random.default_rng(zlib.crc32(word.encode()))
        sounds = {name: piper(word, name, rng) for name in PIPER_VOICES} | {"espeak-ng": espeak(word, rng)}
        lengths = [len(sound) for sound in sounds.values()]
        if 2_500 < min(lengths) <= max(lengths) < min(19_000, 1.9 * min(lengths)):
            pieces += [Piece.of_word(sound, voice, word) for voice, sound in sounds.items()]
    return pieces


def espeak(word: str, rng: Generator) -> Floats:
    voice, pace = f"en-us+{rng.choice(ESPEAK_VOICES.split(','))}", int(rng.integers(125, 200))
    return typed.speak(word, voice, int(rng.integers(25, 75)), pace)


def piper(word: str, name: str, rng: Generator) -> Floats:
    length_scale = rng.uniform(0.9, 1.3)
    return speak(word, name, str(rng.choice([".", "!", "."])), length_scale, noise=0.6)
