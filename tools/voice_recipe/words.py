"""Invented words, each spoken by several synthetic voices."""

import io
import subprocess
import wave
from collections.abc import Iterator

import numpy as np
import soxr
from numpy.random import Generator

from avedge.arrays import Floats
from avedge.media.sound import SAMPLE_RATE, to_mono

# isort: split
# After avedge, which turns their telemetry off.
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

ONSETS = ",,,,b,d,f,g,h,j,k,l,m,n,p,r,s,t,v,w,y,z,sh,ch,th,b,d,g,k,l,m,n,r,s,t,st,sp,sk,tr,br,gr,fl,kl,dr"
VOWELS = "a,e,i,o,u,a,e,i,o,u,ee,oo,ay,ow,oy,ar,or,er,oa,ai,ie,aw"
CODAS = ",,,,,,,,,b,d,f,g,k,l,m,n,n,p,s,t,t,v,z,sh,th,ng,st,ft,nd,ks,nt,ch"
LANGUAGES = "ar,de,es,fr,hi,it,pl,pt,ru,tr,sv,fi,id,fa,sw,nl,cs,hu"
ESPEAK_VOICES = "m1,m2,m3,m4,m5,m6,m7,f1,f2,f3,f4,f5,klatt,klatt2,klatt3,Annie,Andy,linda,steph,paul"
PIPER_VOICES = ("en_US/ljspeech/medium", "en_US/john/medium")


def pick(choices: str, rng: Generator) -> str:
    return str(rng.choice(choices.split(",")))


def invent(rng: Generator) -> str:
    syllables = rng.choice([1, 2, 3], p=[0.55, 0.33, 0.12])
    return "".join(pick(ONSETS, rng) + pick(VOWELS, rng) for _ in range(syllables)) + pick(CODAS, rng)


def trimmed(sound: Floats, rate: int) -> Floats:
    sound = soxr.resample(sound, rate, SAMPLE_RATE)
    loud = np.flatnonzero(np.convolve(sound**2, np.ones(160) / 160, "same") > 1e-4 * np.max(sound**2))
    return sound[loud[0] : loud[-1]]


def espeak(word: str, language: str, rng: Generator) -> Floats:
    voice = ["-v", f"{language}+{pick(ESPEAK_VOICES, rng)}", "-s", str(rng.integers(125, 200))]
    output = subprocess.check_output(["espeak-ng", *voice, "-p", str(rng.integers(25, 75)), "--stdout", word])
    with wave.open(io.BytesIO(output)) as file:
        return trimmed(to_mono(np.frombuffer(file.readframes(len(output)), np.int16)), file.getframerate())


def load_piper(name: str) -> PiperVoice:
    path = f"en/{name}/{name.replace('/', '-')}.onnx"
    return PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", path + ending) for ending in ("", ".json")))


def piper(word: str, voice: PiperVoice, rng: Generator) -> Floats:
    settings = SynthesisConfig(length_scale=rng.uniform(0.9, 1.3), noise_scale=0.6, noise_w_scale=0.6)
    spoken = next(iter(voice.synthesize(word + str(rng.choice([".", "!", "."])), settings)))
    return trimmed(spoken.audio_float_array, spoken.sample_rate)


def spoken_words(count: int, rng: Generator) -> Iterator[list[Floats]]:
    """For each of `count` different words, its sound in every voice. One in three is not English.

    A word is left out if its voices differ much in length, which is how a garbled one shows.
    """
    voices = [load_piper(name) for name in PIPER_VOICES]
    words: dict[str, None] = {}
    while len(words) < count:
        words[invent(rng)] = None
    for index, word in enumerate(words):
        if index % 3:
            english = [espeak(word, "en-us", rng)]
            sounds = [piper(word, voice, rng) for voice in voices] + english
        else:
            language = pick(LANGUAGES, rng)
            sounds = [espeak(word, language, rng) for _ in range(3)]
        if max(map(len, sounds)) < min(19_000, 1.9 * min(map(len, sounds))):
            yield sounds
