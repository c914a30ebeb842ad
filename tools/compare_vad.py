"""Compares the built-in encoder's marks with Silero VAD's, on speakers that the encoder has not heard.

    python tools/compare_vad.py DATA_FOLDER silero_vad.onnx

The folder is that of tools/voice_recipe. The truth is model-labelled: by forced alignment and loudness on the clean
speech. Each figure is the equal error rate over 20 ms steps, so no threshold favours either; Silero's marks are
moved by the delay that suits them best.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_curve

from avedge.arrays import Floats
from avedge.features.runtime import open_graph
from avedge.features.voice.streaming import BLOCK_SAMPLES, BLOCK_STEPS, STEP_SAMPLES, StreamEncoder, stream_graph
from avedge.media.sound import SAMPLE_RATE
from voice_recipe import material, vocabulary
from voice_recipe.conditions import Setting, one_of
from voice_recipe.stages import Stages

SETTINGS = {
    "quiet": Setting(False, 40, None),
    "a room's echo": Setting(True, 30, None),
    "noise at 5 dB": Setting(True, 5, None),
    "talk 15 dB down": Setting(True, 30, 15),
}
_SCENES, _STEPS, _LEAD_STEPS = 80, 120, 50
_JUDGED = slice(_LEAD_STEPS - 20, _STEPS - 30)  # around the word, where it is plain who the nearest talker is


def ours(sound: Floats) -> Floats:
    encoder = StreamEncoder(stream_graph())
    blocks = [encoder.push(block) for block in sound.reshape(-1, BLOCK_SAMPLES)]
    marks = np.concatenate([each.marks[:, -1] if each else np.zeros(BLOCK_STEPS, np.float32) for each in blocks])
    return np.roll(marks, -encoder.delay_steps[-1])


def silero(path: Path) -> Callable[[Floats], Floats]:
    session = open_graph(path.read_bytes())

    def marks(sound: Floats) -> Floats:
        state, padded, found = np.zeros((2, 1, 128), np.float32), np.pad(sound, (64, 0)), []
        for at in range(0, len(sound) - 511, 512):
            given = {"input": padded[None, at : at + 576], "state": state, "sr": np.array(SAMPLE_RATE)}
            probability, state = session.run(None, given)
            found.append(probability.item())
        middles = np.arange(len(found)) * 512 + 256
        return np.asarray(np.interp((np.arange(_STEPS) + 0.5) * STEP_SAMPLES, middles, found), np.float32)

    return marks


def equal_error_rate(truth: np.ndarray, marks: np.ndarray) -> float:
    false, hits, _ = roc_curve(truth[:, _JUDGED].ravel(), marks[:, _JUDGED].ravel())
    return float(np.maximum(false, 1 - hits).min())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("silero", type=Path)
    parser.add_argument("--work", type=Path, default=Path("build/voice"))
    options = parser.parse_args()
    stages, rng = Stages(options.work), np.random.default_rng(0)
    conditions, pieces = vocabulary.conditions(options.data, stages), material.held_out(options.data, stages).pieces
    words = [(piece, slice(w.start, w.stop)) for piece in pieces for w in piece.words if w.stop - w.start <= 30]
    markers = {"ours": ours, "Silero": silero(options.silero)}
    for name, setting in SETTINGS.items():
        sounds, truth = [], np.zeros((_SCENES, _STEPS), bool)
        for row in truth:
            piece, steps = one_of(words, rng)
            dry = np.pad(piece.part(steps), (_LEAD_STEPS * STEP_SAMPLES, _STEPS * STEP_SAMPLES))
            sounds.append(conditions.heard(dry[: _STEPS * STEP_SAMPLES], setting, rng) * np.float32(0.05))
            row[_LEAD_STEPS:][: steps.stop - steps.start] = piece.speech[steps]
        for marker, mark in markers.items():
            start_s, marks = time.process_time(), np.stack([mark(sound) for sound in sounds])
            share = (time.process_time() - start_s) * SAMPLE_RATE / (_SCENES * _STEPS * STEP_SAMPLES)
            error = min(equal_error_rate(truth, np.roll(marks, -by, 1)) for by in range(6 if marker == "Silero" else 1))
            print(f"{name:18}{marker:8}{error:6.1%} wrong{share:8.2%} of a core")


if __name__ == "__main__":
    main()
