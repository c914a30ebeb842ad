"""The CPU that listening to unbroken talk takes, with ten commands and with a hundred, beside openWakeWord's one word.

    python tools/bench_listening.py CLIPS TALK --peer PYTHON

PYTHON is an interpreter that has openwakeword 0.4.0. CLIPS teach ten commands; the hundred are synthetic phrases.
"""

import argparse
import itertools
import subprocess
import tempfile
import time
import wave
from collections.abc import Callable
from pathlib import Path

import numpy as np

import avedge
from avedge.arrays import Floats
from avedge.media.sound import SAMPLE_RATE
from avedge.recognise.contract import Model
from make_demo_clips import TEACHERS
from synthetic.voice import speak
from voice_recipe.corpus import whole_sound

_CHUNK_SAMPLES = 1_280  # which both take
_ROUNDS = 3
_VERBS = ("open", "close", "fetch", "find", "clean", "move", "show", "lift", "check", "drop")
_THINGS = ("door", "window", "cup", "keys", "table", "chair", "book", "lamp", "bag", "phone")
_PEER = """
import sys, time, numpy, openwakeword
paths = [path for path in openwakeword.get_pretrained_model_paths() if "alexa" in path]
model, sound = openwakeword.Model(wakeword_model_paths=paths), numpy.load(sys.argv[1])
start_s = time.process_time()
for chunk in sound.reshape(-1, 1280):
    model.predict(chunk)
print(time.process_time() - start_s)
"""


def hundred_commands(folder: Path) -> Path:
    rng = np.random.default_rng(0)
    for verb, thing, (number, person), take in itertools.product(_VERBS, _THINGS, enumerate(TEACHERS), range(3)):
        (path := folder / f"{verb} {thing}" / str(number) / f"{take}.wav").parent.mkdir(parents=True, exist_ok=True)
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            file.writeframes(_levels(np.pad(speak(f"{verb} {thing}", person.voice.varied(rng)), 4_800)).tobytes())
    return folder


def cpu_s(model: Model, sound: Floats, *, explains: bool) -> float:
    recognizer = avedge.Recognizer(model, on_near_miss=(lambda _: None) if explains else None)
    start_s = time.process_time()
    for at in range(0, len(sound), _CHUNK_SAMPLES):
        recognizer.push_audio(sound[at : at + _CHUNK_SAMPLES], SAMPLE_RATE, at / SAMPLE_RATE)
    return time.process_time() - start_s


def _levels(sound: Floats) -> np.ndarray:
    return (sound.clip(-1, 1) * 32_767).astype("<i2")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", type=Path)
    parser.add_argument("talk", type=Path)
    parser.add_argument("--peer", required=True, metavar="PYTHON")
    parser.add_argument("--seconds", type=int, default=120)
    options = parser.parse_args()
    sound = whole_sound(options.talk)[: options.seconds * SAMPLE_RATE]
    sound = sound[: len(sound) // _CHUNK_SAMPLES * _CHUNK_SAMPLES]
    with tempfile.TemporaryDirectory() as folder:
        ten, hundred = avedge.train(options.clips), avedge.train(hundred_commands(Path(folder)))
        np.save(saved := Path(folder) / "sound.npy", _levels(sound))
        jobs: dict[str, Callable[[], float]] = {
            "openWakeWord, one word": lambda: float(subprocess.check_output([options.peer, "-c", _PEER, saved])),
            "ten commands": lambda: cpu_s(ten, sound, explains=False),
            "ten commands, with near misses": lambda: cpu_s(ten, sound, explains=True),
            "a hundred commands": lambda: cpu_s(hundred, sound, explains=False),
        }
        times_s = np.array([[job() for job in jobs.values()] for _ in range(_ROUNDS)]).min(axis=0)
    for name, own_s in zip(jobs, times_s, strict=True):
        print(f"{name:32}{100 * own_s * SAMPLE_RATE / len(sound):6.2f}% of a core{own_s / times_s[0]:7.2f}")


if __name__ == "__main__":
    main()
