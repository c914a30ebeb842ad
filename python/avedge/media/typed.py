"""Typed phrases, and their takes in the voices of espeak-ng."""

import io
import re
import shutil
import subprocess
import unicodedata
import wave
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from avedge.arrays import Floats
from avedge.errors import ClipError, SettingError
from avedge.limits import MAX_TYPED_CHARACTERS, MAX_TYPED_S
from avedge.media.sound import SAMPLE_RATE, Resampler, to_mono

PROGRAM = "espeak-ng"
DEFAULT_LANGUAGE = "en"
_INSTALL = "sudo apt install espeak-ng (Mac: brew install espeak-ng; Windows: winget install eSpeak-NG.eSpeak-NG)"
# A variant, its pitch from 0 to 99, and its words a minute.
_VOICES = (("m1", 45, 150), ("f2", 55, 135), ("m3", 50, 170), ("f4", 50, 160), ("m7", 40, 125), ("f1", 60, 175))
VOICE_COUNT = len(_VOICES)
_MOST_ACCENTS = 2
_REST_SAMPLES = SAMPLE_RATE // 2
_PEAK, _BACKGROUND = 0.3, 2e-4


@dataclass(frozen=True, order=True)
class Phrase:
    text: str
    language: str  # as espeak-ng names it

    @classmethod
    def of(cls, text: str, language: str | None) -> "Phrase":
        """From what a user typed."""
        text = " ".join(text.split())
        if not any(map(str.isalnum, text)) or re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", text):
            raise ClipError(f"the phrase {text[:40]!a} has no word, or has control characters; type plain text")
        if len(text) > MAX_TYPED_CHARACTERS:
            raise ClipError(f"the phrase {text[:40]!r}... is over the limit of {MAX_TYPED_CHARACTERS} characters")
        if not language and any(letter.isalpha() and not letter.isascii() for letter in text):
            raise ClipError(f"the phrase {text!r} may not be English; give its language, such as en, de or ar")
        code = (language or DEFAULT_LANGUAGE).strip().lower().replace("_", "-")
        if not re.fullmatch(r"[a-z]{2,20}(-[a-z0-9]{1,12}){0,4}", code):
            raise _unknown(code)
        return cls(text, code)


@dataclass(frozen=True)
class Reading:
    """A phrase in one voice."""

    phrase: Phrase
    voice: int = 0

    def in_every_voice(self) -> list["Reading"]:
        return [replace(self, voice=index) for index in range(VOICE_COUNT)]

    def said(self) -> Floats:
        """At SAMPLE_RATE, with no silence around it."""
        (variant, pitch, pace), accents = _VOICES[self.voice], _accents(self.phrase.language)
        said = speak(self.phrase.text, f"{accents[self.voice // 2 % len(accents)]}+{variant}", pitch, pace)
        if len(said) > MAX_TYPED_S * SAMPLE_RATE:
            remedy = f"keep to {MAX_TYPED_S:g} s, said slowly, and check its language"
            raise ClipError(f"the phrase {self.phrase.text[:40]!r}... takes too long; {remedy}")
        return said

    def sound(self) -> Floats:
        """As if it were recorded in a quiet room."""
        said = self.said()
        sound = np.pad(said * (_PEAK / np.abs(said).max(initial=1e-9)), _REST_SAMPLES)
        return sound + _BACKGROUND * np.random.default_rng(self.voice).standard_normal(len(sound), np.float32)


def speak(text: str, voice: str, pitch: int, words_per_minute: int) -> Floats:
    output = _run("--stdout", "-b1", "-v", voice, "-p", str(pitch), "-s", str(words_per_minute), text=text)
    with wave.open(io.BytesIO(output)) as file:
        resampler = Resampler(file.getframerate())
        samples = resampler.push(to_mono(np.frombuffer(file.readframes(len(output)), "<i2")))
    return trimmed(np.concatenate([samples, resampler.flush()]))


def phonemes(text: str, voice: str) -> str:
    """In the International Phonetic Alphabet, with each mark as a character of its own."""
    return unicodedata.normalize("NFD", " ".join(_run("-q", "--ipa", "-b1", "-v", voice, text=text).decode().split()))


def trimmed(sound: Floats) -> Floats:
    powers = np.convolve(sound**2, np.ones(160) / 160, "same") if len(sound) else sound
    loud = np.flatnonzero(powers > 1e-4 * np.max(sound**2, initial=0))
    return sound[loud[0] : loud[-1]] if len(loud) else sound[:0]


def is_installed() -> bool:
    return bool(shutil.which(PROGRAM))


def check(language: str) -> None:
    """Raises unless the language can be spoken here."""
    _accents(language)


@cache
def version() -> bytes:
    return _run("--version")


@cache
def languages() -> dict[str, str]:
    """Each one's name, by its code."""
    return {code.lower(): name.replace("_", " ") for _, code, _, name, *_ in _listed("--voices")}


@cache
def _accents(language: str) -> list[str]:
    """Its commonest ones, as a user's is unknown: "en" gives British and American."""
    rows = sorted(_listed(f"--voices={language}"), key=lambda row: int(row[0]))
    files = {code.lower(): file for _, code, _, _, file, *_ in reversed(rows) if not file.startswith(("mb", "!v"))}
    codes = list(dict.fromkeys(row[1].lower() for row in rows if row[1].lower() in files))
    if not codes:
        codes = [code for code, name in languages().items() if name.split()[0].lower() == language]
        raise _unknown(language, codes[0] if codes else None)
    if language in codes and "-" in language:
        return [files[language]]
    return [
        files[code] for code in [each for each in codes if each.split("-")[0] == language][:_MOST_ACCENTS] or codes[:1]
    ]


def _listed(option: str) -> list[list[str]]:
    return [line.split() for line in _run(option).decode(errors="replace").splitlines()[1:]]


def _unknown(language: str, meant: str | None = None) -> ClipError:
    remedy = f"give {meant}" if meant else f"give a code such as en, de or ar, of those that {PROGRAM} --voices lists"
    return ClipError(f"there is no language {language[:40]!r}; {remedy}")


def _run(*arguments: str, text: str = "") -> bytes:
    if not (program := shutil.which(PROGRAM)):
        raise SettingError(f"typed phrases need the program {PROGRAM}; install it with {_INSTALL}")
    text = re.sub(r"[\[\]]", " ", text)  # brackets would be read as phoneme codes
    done = subprocess.run([program, *arguments], input=text.encode(), capture_output=True, check=False)
    if done.returncode or not done.stdout:
        raise ClipError(f"{PROGRAM} failed ({' '.join(done.stderr.decode(errors='replace').split())}); reinstall it")
    return done.stdout
