"""From labelled clips to takes: each stream described. Runs on every core, and is cached."""

import hashlib
import os
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import joblib
import numpy as np
import soxr

from avedge.arrays import Floats
from avedge.errors import ClipError
from avedge.features import gesture
from avedge.features.movement import DENSE, DESCRIBERS
from avedge.features.observation import Bag, Observation
from avedge.features.voice import encoder
from avedge.features.voice.utterances import clip_utterances
from avedge.learn import cache
from avedge.learn.progress import Progress, stage
from avedge.media.clips import OTHER, Clip
from avedge.media.decode import clip_sound, streams_in
from avedge.media.sound import SAMPLE_RATE
from avedge.model.commands import NO_MOVEMENT, NO_SPEECH, clip_motions

NO_STREAM = "it has no stream that the method uses"
_Variants = tuple[gesture.Variant, ...]


@dataclass(frozen=True)
class Take:
    clip: Clip
    # For each stream that holds something: the take as it is, then its altered copy, or further utterances to ignore.
    observations: dict[str, list[Observation]] = field(default_factory=dict)
    gaps: dict[str, str] = field(default_factory=dict)  # for each stream that is there but holds nothing, why
    clipped: bool = False
    gesture_descriptors: str = DENSE

    @property
    def command(self) -> str:
        return self.clip.command or OTHER


def describe(
    clips: list[Clip],
    voice_graph: bytes | None,
    movement: str | None = DENSE,
    *,
    mirrored: bool = True,
    progress: Progress,
) -> tuple[list[Take], list[str]]:
    """The takes in order, and a line for each clip that gave none. `movement` names the gesture descriptors."""
    voice_key = voice_graph and f"{hashlib.sha256(voice_graph).hexdigest()} {encoder.fingerprint()}"
    variants = gesture.TRAINING_VARIANTS if mirrored else (gesture.AS_IS,)
    jobs = (joblib.delayed(_take)(clip, voice_graph, voice_key, movement, variants, cache.folder()) for clip in clips)
    parallel = joblib.Parallel(-1, prefer="threads", return_as="generator")
    results = []
    with stage("Reading clips", len(clips), progress) as advance:
        for result in parallel(jobs):
            results.append(result)
            advance()
    cache.trim()
    takes = [result for result in results if isinstance(result, Take)]
    return takes, [str(result) for result in results if not isinstance(result, Take)]


def _take(
    clip: Clip,
    voice_graph: bytes | None,
    voice_key: str | None,
    movement: str | None,
    variants: _Variants,
    folder: Path,
) -> Take | ClipError:
    take = Take(clip, gesture_descriptors=movement or DENSE)
    span = (clip.start_s, clip.end_s, clip.audio == clip.video)
    try:
        if clip.audio and voice_graph:
            key = ("voice", digest(clip.audio), span, voice_key, clip.command == OTHER)
            heard, clipped = cache.remembered(folder, key, lambda: _voice(clip, voice_graph))
            take = replace(take, clipped=clipped)
            _note(take, "voice", heard, NO_SPEECH)
        if clip.video and movement:
            video_key = (movement, digest(clip.video), span, DESCRIBERS[movement].version, variants)
            _note(
                take,
                "gesture",
                cache.remembered(folder, video_key, lambda: _gesture(clip, movement, variants)),
                NO_MOVEMENT,
            )
    except ClipError as error:
        return error
    except OSError as error:
        return ClipError(f"{clip.name}: {error.strerror}; check its permissions")
    if not take.observations and clip.command != OTHER:
        return ClipError(f"{clip.name}: {', and '.join(take.gaps.values()) or NO_STREAM}; record it again")
    return take


def _note(take: Take, stream: str, observations: list[Observation] | None, gap: str) -> None:
    if observations:
        take.observations[stream] = observations
    elif observations is not None:
        take.gaps[stream] = gap


def digest(path: Path) -> str:
    status = path.stat()
    return _file_digest(os.fspath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=64)  # a list may cut many clips from one long recording
def _file_digest(path: str, *_: int) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=1)
def loaded_encoder(graph: bytes) -> encoder.Encoder:
    return encoder.Encoder(graph)


def _voice(clip: Clip, graph: bytes) -> tuple[list[Observation] | None, bool]:
    """None where the clip has no sound; and whether it is clipped."""
    sound = clip_sound(clip)
    if sound is None:
        return None, False
    utterances = clip_utterances(sound)
    # Beside a picture, a faint sound is more likely the room than a phrase.
    if not utterances or (utterances[0].faint and _has_video(clip)):
        return [], False
    if clip.command == OTHER:
        return [loaded_encoder(graph).observe(utterance) for utterance in utterances], False
    said = utterances[0]
    speech = np.abs(said.samples[said.speech])
    clipped = bool(speech.max() > 0.95 and np.mean(speech > 0.9 * speech.max()) > 0.01)
    # The copy shows that a phrase is the same through a telephone or an 8 kHz microphone.
    return [
        loaded_encoder(graph).observe(utterance)
        for utterance in (said, replace(said, samples=_narrowband(said.samples)))
    ], clipped


def _narrowband(samples: Floats) -> Floats:
    return np.asarray(soxr.resample(soxr.resample(samples, SAMPLE_RATE, 8_000), 8_000, SAMPLE_RATE))


def _has_video(clip: Clip) -> bool:
    return clip.video is not None and "video" in streams_in(clip.video)


def _gesture(clip: Clip, movement: str, variants: _Variants) -> list[Observation] | None:
    if not (motions := clip_motions(clip)):
        return None
    observations = [DESCRIBERS[movement].observe(motions, variant) for variant in variants]
    return [_halved(each) for each in observations if each] if all(observations) else []


def _halved(observation: Observation) -> Observation:
    """In 16 bits, as a take has thousands of descriptors."""

    def half(values: Floats) -> Floats:
        return values.astype(np.float16)

    return replace(observation, bags={n: Bag(half(b.descriptors), half(b.votes)) for n, b in observation.bags.items()})


def with_usual_streams(takes: list[Take]) -> tuple[list[Take], list[str]]:
    """Keeps each command's streams that hold something in two takes and are not mostly empty. Also lists problems."""
    held = Counter((take.command, stream) for take in takes for stream in take.observations)
    empty = Counter((take.command, stream) for take in takes for stream in take.gaps)
    usual = {key for key, count in held.items() if key[0] == OTHER or count >= max(2, empty[key])}
    problems = [
        f"{command}: has only one usable take{'' if count == 1 else ' of each kind'} ({example}); record three or more"
        for command, count in Counter(take.command for take in takes).items()
        if command != OTHER and not any(key[0] == command for key in usual)
        for example in [next(take.clip.name for take in takes if take.command == command)]
    ]
    kept = [
        replace(
            take,
            observations={s: each for s, each in take.observations.items() if (take.command, s) in usual},
            gaps={s: gap for s, gap in take.gaps.items() if (take.command, s) in usual and take.command != OTHER},
        )
        for take in takes
    ]
    return kept, problems
