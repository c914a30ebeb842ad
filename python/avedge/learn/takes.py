"""From labelled clips to takes: each stream described. Runs on every core, and is cached."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import joblib
import numpy as np
import soxr
from threadpoolctl import threadpool_limits

from avedge.arrays import Floats
from avedge.errors import ClipError
from avedge.features.gesture import AS_IS, TRAINING_VARIANTS, Variant
from avedge.features.movement import DENSE, DESCRIBERS
from avedge.features.observation import Bag, Observation
from avedge.features.voice import encoder
from avedge.features.voice.steadiness import is_hiss, is_steady
from avedge.features.voice.utterances import clip_utterances
from avedge.files import digest
from avedge.learn import cache
from avedge.learn.encoders import voice_graph
from avedge.learn.progress import Progress, stage
from avedge.limits import MAX_TAKES
from avedge.media.clips import OTHER, Clip, Found, find_clips
from avedge.media.decode import clip_sound, streams_in
from avedge.media.sound import SAMPLE_RATE
from avedge.model.commands import NO_MOVEMENT, NO_SPEECH, clip_motions

_NO_STREAM = "it has no stream that the method uses"
_Variants = tuple[Variant, ...]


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


def read_takes(
    source: str | Path,
    voice: str | Path | None,
    rules: dict[str, str],
    *,
    gesture: str | None = DENSE,
    gesture_copies: bool = True,
    progress: Progress,
    found: Found | None = None,
) -> tuple[list[Take], bytes | None]:
    """The takes, and the voice encoder that described them if any has sound. None leaves a stream out.

    `found` is what the source holds, if it was read already. A ClipError lists everything that is wrong with it.
    """
    clips, problems = found or find_clips(source, labelled=True)
    if len(clips) > MAX_TAKES:
        raise ClipError(f"{source}: holds more than the limit of {MAX_TAKES:,} takes to learn from; give fewer")
    if are_transcripts(clips):
        raise ClipError(f"{source}: has transcripts, and this takes commands; measure it with avedge study weights")
    if any(clip.command is None for clip in clips):
        raise ClipError(f"{source}: has rows with words and no command; give each a command")
    names = sorted({clip.command or OTHER for clip in clips} - {OTHER})
    if len(names) < 2 and (names or not problems):
        held = f"only the command {names[0]!r}" if names else "no command"
        problems.append(f"{source}: has {held}; a model needs two or more")
    problems += [
        f"{name!r} is marked {rule} but is no command; they are {names}"
        for name, rule in rules.items()
        if name not in names
    ]
    graph = voice_graph(voice) if voice and any(map(_has_sound, clips)) else None
    with threadpool_limits(1):
        takes, unread = _describe(clips, graph, gesture, gesture_copies, progress)
    if not takes and not (voice and gesture) and all(_NO_STREAM in line for line in unread) and not problems:
        raise ClipError(f"{source}: has no {'sound' if voice else 'video'}; choose another method")
    takes, scarce = with_usual_streams(takes)
    if problems or unread or scarce:
        raise ClipError(*problems, *unread, *scarce)
    return takes, graph


def _has_sound(clip: Clip) -> bool:
    try:
        return clip.audio is not None and "audio" in streams_in(clip.audio)
    except ClipError:
        return False  # it is reported with the rest


def are_transcripts(clips: list[Clip]) -> bool:
    """Whether they are labelled with words, and none with a command."""
    return bool(clips) and not any(clip.command for clip in clips)


def _describe(
    clips: list[Clip], graph: bytes | None, movement: str | None, copies: bool, progress: Progress
) -> tuple[list[Take], list[str]]:
    """The takes in order, and a line for each clip that gave none. `movement` names the gesture descriptors."""
    voice_key = graph and f"{hashlib.sha256(graph).hexdigest()} {encoder.fingerprint()}"
    variants = TRAINING_VARIANTS if copies else (AS_IS,)
    jobs = (joblib.delayed(_take)(clip, graph, voice_key, movement, variants) for clip in clips)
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
    graph: bytes | None,
    voice_key: str | None,
    movement: str | None,
    variants: _Variants,
) -> Take | ClipError:
    take = Take(clip, gesture_descriptors=movement or DENSE)
    span = (clip.start_s, clip.end_s, clip.audio == clip.video)
    try:
        if clip.audio and graph:
            key = ("phrase", digest(clip.audio), span, voice_key, clip.command == OTHER)
            heard, clipped = cache.remembered(key, lambda: _voice(clip, graph))
            take = replace(take, clipped=clipped)
            _note(take, "voice", heard, NO_SPEECH)
        if clip.video and movement:
            video_key = (movement, digest(clip.video), span, DESCRIBERS[movement].version, variants)
            _note(take, "gesture", cache.remembered(video_key, lambda: _gesture(clip, movement, variants)), NO_MOVEMENT)
    except ClipError as error:
        return error
    except OSError as error:
        return ClipError(f"{clip.name}: {error.strerror}; check its permissions")
    if not take.observations and clip.command != OTHER:
        return ClipError(f"{clip.name}: {', and '.join(take.gaps.values()) or _NO_STREAM}; record it again")
    return take


def _note(take: Take, stream: str, observations: list[Observation] | None, gap: str) -> None:
    if observations:
        take.observations[stream] = observations
    elif observations is not None:
        take.gaps[stream] = gap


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
    if (said.faint and is_steady(sound)) or is_hiss(said.samples[said.speech]):
        return [], False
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
