"""Writes what `avedge bench` bundles. Run it after a change to the built-in encoder, the descriptors or the demo."""

from dataclasses import replace

import numpy as np

from avedge.bench import scene
from avedge.features.voice.streaming import STEP_SAMPLES
from avedge.learn.matching import read_truth
from avedge.learn.train import train
from avedge.media.sound import SAMPLE_RATE
from avedge.model.commands import CommandModel
from make_demo_clips import COMMANDS, SCRIPT
from voice_recipe.corpus import whole_sound

_SPEECH_PEAK = 0.01  # ten times the hiss
_KEPT_BITS = 11


def write_sound() -> None:
    """The recording's speech without the hiss, which would not compress, and when each stream carries a command."""
    sound = whole_sound(scene.VIDEO)
    steps = sound[: len(sound) // STEP_SAMPLES * STEP_SAMPLES].reshape(-1, STEP_SAMPLES)
    loud = np.abs(steps).max(axis=1) > _SPEECH_PEAK
    speech = steps * (np.convolve(loud, np.ones(5), "same") > 0)[:, None]
    samples = np.round(speech.ravel() * 2 ** (_KEPT_BITS - 1)).astype(np.int16) << (16 - _KEPT_BITS)

    loud_s, step_s = np.flatnonzero(loud) * STEP_SAMPLES / SAMPLE_RATE, STEP_SAMPLES / SAMPLE_RATE
    gestures = [gesture for text, gesture in SCRIPT if text in COMMANDS]
    voice_spans_s, gesture_spans_s = [], []
    for given, gesture in zip(read_truth(scene.VIDEO.with_suffix(".csv"), tuple(COMMANDS)), gestures, strict=True):
        said_s = loud_s[(loud_s > given.start_s - 0.5) & (loud_s < given.end_s + 0.5)]
        voice_spans_s.append((said_s[0], said_s[-1] + step_s))
        gesture_spans_s.append((given.start_s, given.end_s) if gesture else (np.nan, np.nan))
    np.savez_compressed(scene.SOUND, samples=samples, voice_spans_s=voice_spans_s, gesture_spans_s=gesture_spans_s)


def write_model() -> None:
    model = train(scene.VIDEO.with_name("clips"), voice="builtin")
    assert isinstance(model, CommandModel)
    scene.with_encoder(replace(model, advice=()), b"", b"").save(scene.MODEL)


if __name__ == "__main__":
    write_sound()
    write_model()
