"""The distillation targets: whisper-small's frames for clean speech, less the speaker."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy.linalg
from numpy.random import Generator
from numpy.typing import NDArray

from avedge.arrays import Floats
from avedge.learn.encoders import whisper
from voice_recipe import degrade
from voice_recipe.corpus import Piece
from voice_recipe.listener import Listener, clean_frames, listener, silence_summary

REPOSITORY = ("openai/whisper-small", "973afd24965f72e36ca33b3055d56a652f456b4d")
LAYERS = 9  # of 12: later ones tell words apart no better
DIMENSIONS = 128
_PLACES = 41  # whisper's frames depend on their distance from the start, up to about this many
_COMPONENTS = 384
_LONG_STEPS = 90  # the mean of this many frames is the speaker and the microphone, not the words

Frames = NDArray[np.float16]


def teacher(primer: Piece) -> Callable[[Floats], Frames]:
    """Gives a frame for each step of a sound. Whisper is loaded when it is first needed."""

    @cache
    def loaded() -> Listener:
        weights = whisper.download(*REPOSITORY)
        weights = {k: v for k, v in weights.items() if not k.startswith("layers.") or int(k.split(".")[1]) < LAYERS}
        return listener(weights, silence_summary(weights, [primer.sound]), 1, silence_samples=1_600)

    return lambda sound: clean_frames(sound, loaded())


@dataclass(frozen=True)
class Projection:
    means: Floats  # [_PLACES, width]
    matrix: Floats

    def centred(self, frames: Frames) -> Floats:
        return np.asarray((frames - self.means[_places(frames)]) @ self.matrix)

    def __call__(self, frames: Frames) -> Frames:
        """Of length 1."""
        rows = self.centred(frames)
        return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True), np.float16)


def fit_projection(pieces: list[Piece], listen: Callable[[Floats], Frames], rng: Generator) -> Projection:
    """LDA: onto the directions that differ most between sounds and least between copies of one sound."""
    tracks = [listen(piece.sound) for piece in pieces]
    frames, places = np.concatenate(tracks).astype(np.float32), np.concatenate([_places(each) for each in tracks])
    means = np.stack([frames[places == place].mean(axis=0) for place in range(_PLACES)])
    frames = (frames - means[places])[np.concatenate([piece.speech for piece in pieces])]
    deviations = frames.std(axis=0)
    variances, directions = scipy.linalg.eigh(_scatter(frames / deviations))
    strongest = Projection(means, directions[:, -_COMPONENTS:] / deviations[:, None])

    changes = []
    for piece, track in zip(pieces, tracks, strict=True):
        other = strongest.centred(listen(_heard_otherwise(piece.sound, rng)))
        steps = ((np.arange(len(other)) + 0.5) * len(track) / len(other)).astype(int)
        changes.append((other - strongest.centred(track)[steps])[piece.speech[steps]])
    voices = np.stack([strongest.centred(track).mean(axis=0) for track in tracks if len(track) > _LONG_STEPS])
    unwanted = _scatter(np.concatenate(changes)) / 2 + _scatter(voices)
    unwanted += 0.1 * np.diag(unwanted).mean() * np.eye(_COMPONENTS)
    ratios, kept = scipy.linalg.eigh(np.diag(variances[-_COMPONENTS:]), unwanted)
    # Partial whitening helps to tell near words apart.
    return Projection(means, (strongest.matrix @ (kept / ratios**0.15)[:, -DIMENSIONS:]).astype(np.float32))


def _places(frames: Frames) -> NDArray[np.intp]:
    return np.minimum(np.arange(len(frames)), _PLACES - 1)


def _scatter(rows: Floats) -> Floats:
    return np.asarray(rows.T @ rows / len(rows))


def _heard_otherwise(sound: Floats, rng: Generator) -> Floats:
    sound = degrade.at_speed(sound, np.exp(rng.choice([-1, 1]) * rng.uniform(0.08, 0.2)))
    sound = degrade.coloured(sound, rng, 4, rng.normal())
    if rng.random() < 0.4:
        sound = degrade.in_room(sound, rng)
    return degrade.mixed(sound, degrade.steady_noise(len(sound), rng), rng.uniform(15, 40), degrade.power(sound))
