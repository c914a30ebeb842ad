"""The bundled model, and the synthetic input for any model: the demo's recording, read without PyAV."""

import heapq
import itertools
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from avedge.arrays import Floats, Image
from avedge.features.voice.encoder import builtin_graph
from avedge.features.voice.streaming import BLOCK_SAMPLES, stream_graph
from avedge.media import medium
from avedge.media.decode import Picture, Sound
from avedge.media.sound import SAMPLE_RATE
from avedge.model.commands import CommandModel
from avedge.model.file import load
from avedge.recognise.contract import Model
from avedge.stream.voice import VoiceStream

BUNDLED = Path(__file__).with_name("bundled")
MODEL, SOUND = BUNDLED / "model.avedge", BUNDLED / "sound.npz"
VIDEO = Path(__file__).parents[1] / "demo_clips" / "recording.mp4"
FRAMES_PER_S = 15
FRAME_SIZE_PX = 320, 240  # as the daemon's camera hands them on
_HISS = 0.001
_GRAIN_LEVELS = 5
_IDLE_S = 12


class Given(NamedTuple):
    """One command, as far as the model's streams carry it."""

    start_s: float
    end_s: float


def open_model(path: Path | None) -> Model:
    """The bundled one, where there is no path. Its file holds no second copy of the encoder."""
    return load(path) if path else with_encoder(load(MODEL), builtin_graph(), stream_graph())


def with_encoder(model: Model, on_window: bytes, on_stream: bytes) -> Model:
    assert isinstance(model, CommandModel)
    voice = model.streams[VoiceStream.tag]
    assert isinstance(voice, VoiceStream)
    voice = replace(voice, graph=on_window, endpointing=replace(voice.endpointing, encoder=on_stream))
    return replace(model, streams=model.streams | {VoiceStream.tag: voice})


def given_commands(model: Model) -> list[Given]:
    """A model of words goes by the voice alone, whatever it sees."""
    with np.load(SOUND) as stored:
        spans_s = np.array([stored[f"{stream}_spans_s"] for stream in model.streams if stream != "lips"])
    made = (command[~np.isnan(command[:, 0])] for command in spans_s.transpose(1, 0, 2))
    return [Given(float(spans.min()), float(spans.max())) for spans in made if len(spans)]


def busy(inputs: Collection[str]) -> Iterator[Sound | Picture]:
    """Someone gives a command or talks every four seconds."""
    with np.load(SOUND) as stored:
        speech = stored["samples"].astype(np.float32) / 32768
    return _as_from_devices(inputs, speech, _frames())


def idle(inputs: Collection[str]) -> Iterator[Sound | Picture]:
    """A quiet, still room."""
    still = itertools.repeat(next(_frames()), _IDLE_S * FRAMES_PER_S)
    return _as_from_devices(inputs, np.zeros(_IDLE_S * SAMPLE_RATE, np.float32), still)


def _frames() -> Iterator[Image]:
    video = cv2.VideoCapture(str(VIDEO), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while (read := video.read())[0]:
        yield np.asarray(cv2.resize(cv2.cvtColor(read[1], cv2.COLOR_BGR2GRAY), FRAME_SIZE_PX), np.uint8)


def _as_from_devices(inputs: Collection[str], speech: Floats, frames: Iterator[Image]) -> Iterator[Sound | Picture]:
    """With a microphone's hiss and a sensor's grain, in the order of their arrival."""
    rng = np.random.default_rng(0)
    grains = itertools.cycle(rng.integers(0, _GRAIN_LEVELS, (7, *FRAME_SIZE_PX[::-1]), np.uint8))
    sounds = (
        Sound(
            speech[at:][:BLOCK_SAMPLES] + _HISS * rng.standard_normal(BLOCK_SAMPLES, "f"), SAMPLE_RATE, at / SAMPLE_RATE
        )
        for at in range(0, len(speech) - BLOCK_SAMPLES, BLOCK_SAMPLES)
    )
    pictures = (
        Picture(np.asarray(cv2.add(frame, next(grains)), np.uint8), index / FRAMES_PER_S)
        for index, frame in enumerate(frames)
    )
    streams: dict[str, Iterator[Sound | Picture]] = {medium.SOUND.name: sounds, medium.PICTURE.name: pictures}
    return heapq.merge(*(streams[name] for name in inputs), key=lambda piece: piece.end_s)
