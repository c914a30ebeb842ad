"""The stages from a folder of speech to the built-in encoder. Each keeps its result, so a new run carries on."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import joblib
import numpy as np
from tqdm import tqdm

from avedge.arrays import Floats
from voice_recipe.corpus import Piece, noise_in, pieces_in, recordings, trimmed
from voice_recipe.distil import distil, evened_out
from voice_recipe.lessons import NOISE_SAMPLES, Conditions, Lessons
from voice_recipe.scenes import Sources, speech_steps
from voice_recipe.teacher import fit_projection, teacher
from voice_recipe.words import spoken_words

LEAST_PIECES = 200
_SHARD = 500
_SAMPLE_PIECES = 1_200  # enough for the projection, and for babble

Item = TypeVar("Item")
Result = TypeVar("Result")


def make_encoder(speech: Path, noise: Path, work: Path, *, steps: int, words: int, noises: int) -> bytes:
    paths = recordings(speech)
    data = zlib.crc32(repr([(path, path.stat().st_size) for path in paths + recordings(noise)] + [words]).encode())

    def kept(stage: str, compute: Callable[[], Result]) -> Result:
        result: Result = joblib.Memory(work, verbose=0).cache(_computed, ignore=["compute"])((stage, data), compute)
        return result

    def in_shards(stage: str, items: Sequence[Item], compute: Callable[[Sequence[Item]], list[Result]]) -> list[Result]:
        starts = tqdm(range(0, len(items), _SHARD), stage)
        return [each for at in starts for each in kept(f"{stage} {at}", partial(compute, items[at : at + _SHARD]))]

    pieces = in_shards("cutting", paths, pieces_in)
    if len(pieces) < LEAST_PIECES:
        raise SystemExit(f"{speech}: holds {len(pieces)} pieces of speech; give at least {LEAST_PIECES}, better hours")
    pieces = [pieces[index] for index in np.random.default_rng(0).permutation(len(pieces))]
    sample = pieces[:_SAMPLE_PIECES]
    background = kept(f"{noises} noises", lambda: _noises(noise, sample, noises))
    listen = teacher(min(sample, key=lambda piece: abs(len(piece.speech) - 28)))
    projection = kept("projection", lambda: fit_projection(sample, listen, np.random.default_rng(0)))
    pieces = in_shards("marking", pieces, trimmed) + kept("words", lambda: _synthetic(words))
    wanted = in_shards("teacher", pieces, lambda shard: [projection(listen(piece.sound)) for piece in shard])

    lessons = Lessons(pieces, wanted, Conditions.of(background, np.random.default_rng(0)))
    student = distil(lessons, steps, work / f"student-{data}-{steps}.pt")
    return student.graph(evened_out(student, lessons))


def _computed(key: object, compute: Callable[[], Result]) -> Result:
    return compute()


def _synthetic(count: int) -> list[Piece]:
    words = spoken_words(count, np.random.default_rng(0))
    return [Piece.of(sound, speech_steps(sound) > 0) for voices in words for sound in voices[:2]]


def _noises(folder: Path, talk: list[Piece], count: int) -> Floats:
    sources = Sources(np.concatenate([piece.sound for piece in talk]), noise_in(folder), [])
    rng, noises = np.random.default_rng(0), np.empty((count, NOISE_SAMPLES), np.float32)
    for noise in noises:
        noise[:] = sources.background(NOISE_SAMPLES, rng)
        noise /= noise.std() + 1e-9
    return noises
