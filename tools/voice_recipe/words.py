"""Words in synthetic voices."""

import io
import subprocess
import wave
import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import soxr
from numpy.random import Generator

from avedge.arrays import Floats
from avedge.features.runtime import open_graph
from avedge.media.sound import SAMPLE_RATE, to_mono
from voice_recipe.corpus import Piece

# isort: split
# After avedge, which turns their telemetry off.
from huggingface_hub import hf_hub_download

if TYPE_CHECKING:
    from piper import PiperVoice

ESPEAK_VOICES = "m1,m2,m3,m4,m5,m6,m7,f1,f2,f3,f4,f5,klatt,klatt2,klatt3,Annie,Andy,linda,steph,paul"
PIPER_VOICES = ("en_US/ljspeech/medium", "en_US/john/medium")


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
    voice = ["-v", f"en-us+{rng.choice(ESPEAK_VOICES.split(','))}", "-s", str(rng.integers(125, 200))]
    output = subprocess.check_output(["espeak-ng", *voice, "-p", str(rng.integers(25, 75)), "--stdout", word])
    with wave.open(io.BytesIO(output)) as file:
        return _trimmed(to_mono(np.frombuffer(file.readframes(len(output)), np.int16)), file.getframerate())


def piper(word: str, name: str, rng: Generator) -> Floats:
    from piper import SynthesisConfig

    settings = SynthesisConfig(length_scale=rng.uniform(0.9, 1.3), noise_scale=0.6, noise_w_scale=0.6)
    said = next(iter(_piper_voice(name).synthesize(word + str(rng.choice([".", "!", "."])), settings)))
    return _trimmed(said.audio_float_array, said.sample_rate)


@cache
def _piper_voice(name: str) -> "PiperVoice":
    from piper import PiperVoice  # which the rest of the recipe, and its tests, do without

    path = f"en/{name}/{name.replace('/', '-')}.onnx"
    graph, settings = (hf_hub_download("rhasspy/piper-voices", path + ending) for ending in ("", ".json"))
    voice = PiperVoice.load(graph, settings)
    voice.session = open_graph(Path(graph).read_bytes())  # on one thread, as the recipe runs a process on each core
    return voice


def _trimmed(sound: Floats, rate: int) -> Floats:
    sound = soxr.resample(sound, rate, SAMPLE_RATE)
    loud = np.flatnonzero(np.convolve(sound**2, np.ones(160) / 160, "same") > 1e-4 * np.max(sound**2))
    return sound[loud[0] : loud[-1]]
