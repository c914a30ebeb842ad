"""The head's training data: whisper's embeddings of several augmented copies (hearings) of each piece of speech."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from avedge.arrays import Floats
from avedge.features.voice.encoder import SPEECH_LEVEL
from avedge.features.voice.vad import STEP_SAMPLES
from voice_recipe import degrade
from voice_recipe.listener import Listener
from voice_recipe.scenes import Sources, excerpt, speech_steps

LEVELS_PER_DEVIATION = 28  # frames are held in 8 bits


@dataclass(frozen=True)
class Hearing:
    frames: NDArray[np.int8]
    speech: NDArray[np.bool_]  # for each frame
    places: Floats  # for each frame of speech, how far into the piece it lies, from 0 to 1
    voice: int  # which of the group's pieces was heard


def frame_statistics(sources: Sources, listen: Listener, rng: Generator) -> tuple[Floats, Floats]:
    sounds = (sources.heard(excerpt(sources.speech, 24_000, rng), 0.003, rng.uniform(0, 30), rng) for _ in range(150))
    frames = np.concatenate([listen(sound * SPEECH_LEVEL / sound.std()) for sound in sounds])
    return frames.mean(axis=0), frames.std(axis=0)


def window(piece: Floats, snr_db: float, sources: Sources, rng: Generator) -> tuple[Floats, NDArray[np.bool_], Floats]:
    """A piece at another speed, somewhere in a window of noise: the sound, and a Hearing's `speech` and `places`."""
    piece = degrade.at_speed(piece, np.exp(rng.uniform(-0.2, 0.22)))
    count = len(piece) // STEP_SAMPLES
    lead, tail = (rng.integers(*rng.choice([(0, 4), (8, 18), (10, 45)], p=[0.12, 0.63, 0.25])) for _ in range(2))
    sound = np.pad(piece[: count * STEP_SAMPLES] / piece.std(), (lead * STEP_SAMPLES, tail * STEP_SAMPLES))
    if rng.random() < 0.15:  # somebody else, far off
        other = degrade.in_room(excerpt(sources.speech, len(sound), rng), rng)
        sound = degrade.mixed(sound, other, rng.uniform(15, 35), 1.0)
    sound = sources.heard(sound, 1.0, snr_db, rng)
    # The volume is set from where the VAD says that the speech is, which may be too wide.
    loose = sound[rng.integers(lead + 1) * STEP_SAMPLES : (lead + count + rng.integers(tail + 1)) * STEP_SAMPLES]
    speech = speech_steps(piece) > 0
    places = (np.flatnonzero(speech) + np.float32(0.5)) / count
    return (sound * SPEECH_LEVEL / loose.std()).astype(np.float32), np.pad(speech, (lead, tail)), places


def hear(
    pieces: list[Floats], voice: int, snr_db: float, sources: Sources, listen: Listener, rng: Generator
) -> Hearing:
    """`listen` gives standardised frames."""
    sound, speech, places = window(pieces[voice], snr_db, sources, rng)
    levels = np.clip(np.round(listen(sound) * LEVELS_PER_DEVIATION), -127, 127).astype(np.int8)
    return Hearing(levels, speech, places, voice)


def group(pieces: list[Floats], count: int, sources: Sources, listen: Listener, rng: Generator) -> list[Hearing]:
    """`count` hearings of one word or phrase, in turn by each of its voices. The first for each is fairly clean."""
    snrs_db = [rng.uniform(15, 55) if index < len(pieces) else rng.uniform(-4, 17) for index in range(count)]
    return [hear(pieces, index % len(pieces), snr_db, sources, listen, rng) for index, snr_db in enumerate(snrs_db)]
