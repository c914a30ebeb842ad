"""From labelled clips to takes: each stream embedded. Runs on every core, and is cached."""

import hashlib
import pickle
from collections import Counter
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field, replace
from functools import partial
from pathlib import Path

import joblib
from threadpoolctl import threadpool_limits

from avedge.errors import ClipError
from avedge.features.observation import Observation
from avedge.files import digest
from avedge.learn import cache
from avedge.learn.progress import Progress, stage
from avedge.limits import MAX_TAKES
from avedge.media.clips import OTHER, Clip, Found
from avedge.stream.base import Example, Lesson, Stream

_NO_STREAM = "it has no stream that the method uses"


@dataclass(frozen=True)
class Take:
    clip: Clip
    examples: dict[str, list[Example]] = field(default_factory=dict)  # for each stream that holds something
    gaps: dict[str, str] = field(default_factory=dict)  # for each stream that is there but holds nothing, why
    faults: list[str] = field(default_factory=list)
    lessons: dict[str, Lesson] = field(default_factory=dict)

    @property
    def command(self) -> str:
        return self.clip.command or OTHER

    @property
    def observations(self) -> dict[str, Observation]:
        """As recorded, without augmentation."""
        return {stream: own[0].observation for stream, own in self.examples.items()}


def are_transcripts(clips: list[Clip]) -> bool:
    """Whether they are labelled with words, and none with a command."""
    return bool(clips) and not any(clip.command for clip in clips)


def label_problems(source: str | Path, found: Found, rules: Mapping[str, str]) -> list[str]:
    """Those that can be listed along with unreadable clips. Others are raised at once."""
    clips, problems = found[0], list(found[1])
    if len(clips) > MAX_TAKES:
        raise ClipError(f"{source}: holds more than the limit of {MAX_TAKES:,} takes to learn from; give fewer")
    if are_transcripts(clips):
        raise ClipError(f"{source}: has transcripts, and this takes commands; measure it with avedge study weights")
    if any(clip.command is None for clip in clips):
        raise ClipError(f"{source}: has rows with words and no command; give each a command")
    names = sorted({clip.command or OTHER for clip in clips} - {OTHER})
    if not names and not problems:
        problems.append(f"{source}: has no command; record three takes of one")
    return problems + [
        f"{name!r} is marked {rule} but is no command; they are {names}"
        for name, rule in rules.items()
        if name not in names
    ]


def read_takes(
    clips: list[Clip], streams: Mapping[str, Stream], augmented: Mapping[str, bool], progress: Progress
) -> tuple[list[Take], list[str]]:
    """The takes in order, and a line for each clip or command that cannot be used."""
    keys = {name: fingerprint(stream) for name, stream in streams.items()}

    def read(clip: Clip) -> Take:
        take, ignored = Take(clip), clip.command == OTHER
        for name, stream in streams.items():
            if path := getattr(clip, stream.medium.track):
                key = (
                    keys[name],
                    digest(path),
                    clip.start_s,
                    clip.end_s,
                    clip.audio == clip.video,
                    ignored,
                    augmented[name],
                )
                lesson = cache.remembered(key, partial(stream.lesson, clip, ignored=ignored, augment=augmented[name]))
                if lesson and lesson.examples:
                    take.examples[name], take.lessons[name] = lesson.examples, lesson
                    take.faults.extend(lesson.faults)
                elif lesson:
                    take.gaps[name] = stream.empty_reason
        if not take.examples and not ignored:
            raise ClipError(f"{clip.name}: {', and '.join(take.gaps.values()) or _NO_STREAM}; record it again")
        return take

    def attempt(clip: Clip) -> Take | str:
        try:
            return read(clip)
        except ClipError as error:
            return str(error)
        except OSError as error:
            return f"{clip.name}: {error.strerror}; check its permissions"

    results = []
    with threadpool_limits(1), stage("Reading clips", len(clips), progress) as advance:
        for result in joblib.Parallel(-1, prefer="threads", return_as="generator")(map(joblib.delayed(attempt), clips)):
            results.append(result)
            advance()
    cache.trim()
    takes, scarce = with_usual_streams([result for result in results if isinstance(result, Take)])
    return takes, [result for result in results if isinstance(result, str)] + scarce


def fingerprint(stream: Stream) -> str:
    """Of all that its embeddings depend on."""
    return hashlib.sha256(pickle.dumps((stream.tag, stream.versions, astuple(stream)))).hexdigest()  # type: ignore[call-overload]


def with_usual_streams(takes: list[Take]) -> tuple[list[Take], list[str]]:
    """Keeps each command's streams that hold something in two takes and are not mostly empty. Also lists problems."""
    held = Counter((take.command, stream) for take in takes for stream in take.examples)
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
            examples={s: each for s, each in take.examples.items() if (take.command, s) in usual},
            gaps={s: gap for s, gap in take.gaps.items() if (take.command, s) in usual and take.command != OTHER},
        )
        for take in takes
    ]
    return kept, problems
