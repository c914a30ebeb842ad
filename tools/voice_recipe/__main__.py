"""Trains the networks that ship with avedge: the built-in encoder, the VAD, and whisper's head.

    PYTHONPATH=tools python -m voice_recipe encoder SPEECH_FOLDER NOISE_FOLDER --work WORK_FOLDER
    PYTHONPATH=tools python -m voice_recipe vad SPEECH_FOLDER NOISE_FOLDER
    PYTHONPATH=tools python -m voice_recipe head SPEECH_FOLDER NOISE_FOLDER

Needs avedge[train], torch, piper-tts, espeak-ng and a C++ compiler. With 15 hours of speech the encoder takes about
two hours on one core and 6 GB of memory; the same command carries on after an interruption. The others take 10 to 15
minutes with an hour of speech. Each replaces its file in the package, unless -o names another.
"""

import argparse
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from numpy.random import Generator

import avedge
from avedge.arrays import Floats
from avedge.files import write_atomically
from avedge.learn.encoders import whisper
from voice_recipe import hearings, teacher
from voice_recipe.corpus import recordings, whole_sound
from voice_recipe.encoder import make_encoder
from voice_recipe.head import phrase_marker, targets, train_head
from voice_recipe.listener import clean_frames, listener, silence_summary
from voice_recipe.scenes import Sources
from voice_recipe.vad import train_vad
from voice_recipe.words import spoken_words

PACKAGE = Path(avedge.__file__).parent
FILES = {
    "encoder": "features/voice/builtin.onnx",
    "vad": "features/voice/vad.onnx",
    "head": "learn/encoders/whisper_head.safetensors",
}


def make_head(sources: Sources, rng: Generator) -> whisper.Weights:
    # With more synthetic words, or longer training, the head fits them and does worse on people.
    pieces = sources.words[::3] + [[sources.phrase(sources.phrase_steps(0.9, rng))] for _ in range(5_000)]
    primers = [voices[0] for voices in sources.words[1:12:3]]

    large = whisper.download(*teacher.REPOSITORY)
    last_layer = listener(large, silence_summary(large, primers[:1]), 1)
    wanted = targets([clean_frames(voices[0], last_layer) for voices in pieces])

    tiny = whisper.download()
    silence = silence_summary(tiny, primers)
    listen = listener(tiny, silence, whisper.HEAD_LAYERS)
    mean, deviation = hearings.frame_statistics(sources, listen, rng)

    def standardised(samples: Floats) -> Floats:
        return (listen(samples) - mean) / deviation

    groups = [hearings.group(voices, 3 * len(voices), sources, standardised, rng) for voices in pieces]
    head = train_head(groups, wanted, 600, rng)
    phrases = ([sources.phrase(sources.phrase_steps(5, rng))] for _ in range(700))
    long = [each for phrase in phrases for each in hearings.group(phrase, 2, sources, standardised, rng)]
    head.scale_to_unit([clean_frames(voices[0], standardised) for voices in pieces])
    return silence | head.weights(mean, deviation) | phrase_marker(head, long)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("network", choices=FILES)
    parser.add_argument("speech", type=Path, help="recordings of people talking, with no labels, in any subfolders")
    parser.add_argument("noise", type=Path, help="recordings with no speech")
    parser.add_argument("-o", "--output", type=Path)
    parser.add_argument("--words", type=int, default=1_500, help="invented ones, for synthetic voices to say")
    encoder = parser.add_argument_group("the encoder")
    encoder.add_argument("--work", type=Path, default=Path("build/voice"), help="keeps each stage's result")
    encoder.add_argument("--steps", type=int, default=60_000, help="of 82 s of sound each")
    encoder.add_argument("--noises", type=int, default=8_000, help="of 3 s each, recorded and synthetic")
    options = parser.parse_args()
    for folder in (options.speech, options.noise):
        if not recordings(folder):
            parser.error(f"{folder}: is no folder of recordings")
    torch.manual_seed(0)
    write_atomically(options.output or PACKAGE / FILES[options.network], trained(options))


def trained(options: argparse.Namespace) -> bytes:
    if options.network == "encoder":
        sizes = {name: getattr(options, name) for name in ("steps", "words", "noises")}
        return make_encoder(options.speech, options.noise, options.work, **sizes)
    speech, noise = (np.concatenate([*map(whole_sound, recordings(each))]) for each in (options.speech, options.noise))
    sources = Sources(speech, noise, list(spoken_words(options.words, np.random.default_rng(0))))
    if options.network == "vad":
        return train_vad(sources, 30_000, 12, np.random.default_rng(0))
    head = make_head(sources, np.random.default_rng(0))
    return safetensors.numpy.save({name: np.ascontiguousarray(value, np.float16) for name, value in head.items()})


if __name__ == "__main__":
    main()
