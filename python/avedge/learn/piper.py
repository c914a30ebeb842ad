"""Two of Piper's English voices, which sound more like people than those of espeak-ng do."""

import json
import threading
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import soxr

from avedge.arrays import Floats
from avedge.features.runtime import open_graph
from avedge.learn.hub import hub_file
from avedge.media import typed
from avedge.media.clips import Clip
from avedge.media.sound import SAMPLE_RATE

REPOSITORY, REVISION = "rhasspy/piper-voices", "787e2bde51f316fdd6727dbe37b765f37c766413"
VOICES = ("en_US/ljspeech/medium", "en_US/john/medium")
_MANNERS = ((".", 1.0), ("!", 1.2))  # how it ends, and how long its sounds are
_LENGTHS = 0.45, 1.9  # of espeak-ng's; a phrase that is shorter or longer came out garbled
_one_loader = threading.Lock()


@dataclass(frozen=True)
class PiperReading(typed.Reading):
    """Its `voice` counts on from those of espeak-ng."""

    def said(self) -> Floats:
        voice, manner = divmod(self.voice - typed.VOICE_COUNT, len(_MANNERS))
        said, usual = speak(self.phrase.text, VOICES[voice], *_MANNERS[manner]), typed.Reading(self.phrase).said()
        return said if _LENGTHS[0] < len(said) / max(1, len(usual)) < _LENGTHS[1] else said[:0]


def more_readings(clips: list[Clip]) -> list[Clip]:
    """Of each English phrase among them."""
    voices = range(typed.VOICE_COUNT, typed.VOICE_COUNT + len(VOICES) * len(_MANNERS))
    return [
        replace(clip, typed=PiperReading(clip.typed.phrase, voice))
        for clip in clips
        if clip.typed and not clip.typed.voice and clip.typed.phrase.language.split("-")[0] == "en"
        for voice in voices
    ]


def speak(text: str, voice: str, ending: str, length_scale: float, noise: float = 0.0) -> Floats:
    """At SAMPLE_RATE, with no silence around it. With no noise it is the same each time."""
    with _one_loader:
        session, settings = _loaded(voice)
    ids = settings["phoneme_id_map"]
    symbols = [each for each in typed.phonemes(text, settings["espeak"]["voice"]) + ending if each in ids]
    padded = [code for symbol in ("^", *symbols) for code in (*ids[symbol], *ids["_"])] + ids["$"]
    inputs = {"input": np.array([padded]), "input_lengths": np.array([len(padded)])}
    (sound,) = session.run(["output"], inputs | {"scales": np.array([noise, length_scale, noise], np.float32)})
    return typed.trimmed(soxr.resample(sound.ravel(), settings["audio"]["sample_rate"], SAMPLE_RATE))


@cache
def _loaded(voice: str) -> tuple[onnxruntime.InferenceSession, dict[str, Any]]:
    name = f"en/{voice}/{voice.replace('/', '-')}.onnx"
    graph, settings = (
        Path(hub_file(REPOSITORY, name + ending, REVISION, "the voices for typed phrases,", 130)).read_bytes()
        for ending in ("", ".json")
    )
    return open_graph(graph), json.loads(settings)
