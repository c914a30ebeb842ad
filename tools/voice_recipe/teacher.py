"""The distillation targets: whisper-small's frames for clean speech, less the speaker."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import scipy.linalg
from numpy.random import Generator
from numpy.typing import NDArray

from avedge import kernels
from avedge.arrays import Floats, unit
from avedge.learn.encoders import whisper
from avedge.primitives import STEP_COSTS
from voice_recipe.corpus import Piece
from voice_recipe.listener import Listener, clean_frames, listener, silence_summary
from voice_recipe.stages import Stages

REPOSITORY = ("openai/whisper-small", "973afd24965f72e36ca33b3055d56a652f456b4d")
LAYERS = 9  # of 12: later ones tell words apart no better
DIMENSIONS = 128
_PLACES = 41  # whisper's frames depend on their distance from the start, up to about this many
_COMPONENTS = 384
_PAIRS_PER_WORD = 12

Frames = NDArray[np.float16]


def targets(pieces: list[Piece], stages: Stages) -> list[Frames]:
    """For each piece, a frame of length 1 for each step."""

    def compute() -> list[Frames]:
        primer = min(pieces, key=lambda piece: abs(len(piece.speech) - 28))
        stages.kept("teacher-silence", lambda: silence_summary(_weights(), [primer.sound]))
        tracks = stages.in_shards("teacher", pieces, partial(_heard, stages))
        return [*map(_fit_projection(pieces, tracks, np.random.default_rng(0)), tracks)]

    return stages.kept("targets", compute)


def _weights() -> whisper.Weights:
    weights = whisper.download(*REPOSITORY)
    return {k: v for k, v in weights.items() if not k.startswith("layers.") or int(k.split(".")[1]) < LAYERS}


@cache
def _listener(stages: Stages) -> Listener:
    return listener(_weights(), stages.kept("teacher-silence", dict), 1, silence_samples=1_600)


def _heard(stages: Stages, pieces: Sequence[Piece]) -> list[Frames]:
    return [clean_frames(piece.sound, _listener(stages)) for piece in pieces]


@dataclass(frozen=True)
class _Projection:
    means: Floats  # [_PLACES, width]
    matrix: Floats

    def centred(self, frames: Frames) -> Floats:
        return np.asarray((frames - self.means[_places(frames)]) @ self.matrix)

    def __call__(self, frames: Frames) -> Frames:
        return unit(self.centred(frames)).astype(np.float16)


def _fit_projection(pieces: list[Piece], tracks: list[Frames], rng: Generator) -> _Projection:
    """LDA: onto the directions that differ most between sounds, and least between people who say one word."""
    some = rng.permutation(len(pieces))[:4_000]
    frames, places = np.concatenate([tracks[i] for i in some]), np.concatenate([_places(tracks[i]) for i in some])
    means = np.stack([frames[places == place].mean(axis=0, dtype=np.float32) for place in range(_PLACES)])
    centred = (frames - means[places])[np.concatenate([pieces[i].speech for i in some])]
    deviations = centred.std(axis=0)
    variances, directions = scipy.linalg.eigh(_scatter(centred / deviations))
    strongest = _Projection(means, directions[:, -_COMPONENTS:] / deviations[:, None])

    tokens, voices = defaultdict(list), defaultdict(list)
    for piece, track in zip(pieces, tracks, strict=True):
        rows = strongest.centred(track)
        voices[piece.speaker].append(rows.mean(axis=0))
        for word in piece.words:
            tokens[word.text].append(rows[word.start : word.stop].copy())
    changes = []
    for same in tokens.values():
        order = rng.permutation(len(same))[: _PAIRS_PER_WORD + 1]
        for first, second in itertools.pairwise(order):
            if len(path := kernels.best_path(unit(same[first]) @ unit(same[second]).T, STEP_COSTS)):
                changes.append(same[first] - same[second][path])
    speakers = np.stack([np.mean(each, axis=0) for each in voices.values() if len(each) >= 10])
    unwanted = _scatter(np.concatenate(changes)) / 2 + _scatter(speakers)
    unwanted += 0.1 * np.diag(unwanted).mean() * np.eye(_COMPONENTS)
    ratios, kept = scipy.linalg.eigh(np.diag(variances[-_COMPONENTS:]), unwanted)
    # Partial whitening helps to tell near words apart.
    return _Projection(means, (strongest.matrix @ (kept / ratios**0.15)[:, -DIMENSIONS:]).astype(np.float32))


def _places(frames: Frames) -> NDArray[np.intp]:
    return np.minimum(np.arange(len(frames)), _PLACES - 1)


def _scatter(rows: Floats) -> Floats:
    return np.asarray(rows.T @ rows / len(rows))
