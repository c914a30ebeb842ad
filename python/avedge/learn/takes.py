"""From labelled clips to takes: each stream embedded. Runs on every core, and is cached."""

import hashlib
import pickle
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import median

import joblib
from threadpoolctl import threadpool_limits

from avedge.errors import ClipError
from avedge.features.observation import Observation
from avedge.files import digest
from avedge.learn import cache
from avedge.learn.progress import Progress, stage
from avedge.limits import MAX_TAKES
from avedge.media import typed
from avedge.media.clips import NO_COMMANDS, OTHER, Clip, Found
from avedge.media.medium import SOUND
from avedge.stream.base import Example, Lesson, Stream
from avedge.stream.templates import similarity

_NO_STREAM = "it has no stream that the method uses"
_UNSPEAKABLE = "is not heard as a phrase; check its spelling and its language"
_COMPARED = 12
_STRAY_SHARE = 0.75
_LESSON_VERSION = 8  # changes whenever the same clip would be cut differently


@dataclass(frozen=True)
class Take:
    clip: Clip
    lessons: dict[str, Lesson] = field(default_factory=dict)  # for each stream that holds something
    gaps: dict[str, str] = field(default_factory=dict)  # for each stream that is there but holds nothing, why

    @property
    def examples(self) -> dict[str, list[Example]]:
        return {stream: own.examples for stream, own in self.lessons.items()}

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
    names = sorted({clip.command or OTHER for clip in clips} - NO_COMMANDS)
    if not names and not problems:
        problems.append(f"{source}: has no command; type one, or record three takes of one")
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
            if (path := getattr(clip, stream.medium.track)) or (clip.typed and stream.medium is SOUND):
                key = (
                    keys[name],
                    digest(path) if path else (clip.typed, typed.version()),
                    clip.start_s,
                    clip.end_s,
                    clip.audio == clip.video,
                    ignored,
                    augmented[name],
                )
                lesson = cache.remembered(key, partial(stream.lesson, clip, ignored=ignored, augment=augmented[name]))
                if lesson and lesson.examples:
                    take.lessons[name] = lesson
                elif lesson:
                    take.gaps[name] = stream.empty_reason
        if not take.examples and not ignored and not clip.typed:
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
    takes = [each for each in results if isinstance(each, Take)]
    problems = [each for each in results if isinstance(each, str)]
    spoken = {take.clip.name for take in takes if take.lessons}
    problems += [f"{t.clip.name}: {_UNSPEAKABLE}" for t in takes if t.clip.typed and t.clip.name not in spoken]
    takes, scarce = with_usual_streams(_without_strays([t for t in takes if t.lessons or not t.clip.typed]))
    return takes, [*dict.fromkeys(problems), *scarce]


def _without_strays(takes: list[Take]) -> list[Take]:
    """A take with a pause is learned whole, unless its main part alone is far more like its command's other takes."""
    by_command = defaultdict(list)
    for take in takes:
        by_command[take.command].append(take)

    def chosen(take: Take, stream: str, whole: Lesson) -> Lesson:
        if not whole.part:
            return whole
        others = [t.lessons[stream] for t in by_command[take.command] if t is not take and stream in t.lessons]
        readings = [[e.template for e in (own, own.part) if e and e.template is not None] for own in others[:_COMPARED]]

        def likeness(lesson: Lesson) -> float:
            assert lesson.template is not None
            return median([max(similarity(lesson.template, each) for each in own) for own in readings] or [0])

        return whole.part if likeness(whole) < _STRAY_SHARE * likeness(whole.part) else whole

    return [replace(t, lessons={stream: chosen(t, stream, own) for stream, own in t.lessons.items()}) for t in takes]


def fingerprint(stream: Stream) -> str:
    """Of all that its embeddings depend on."""
    return hashlib.sha256(pickle.dumps((_LESSON_VERSION, stream.tag, stream.versions, astuple(stream)))).hexdigest()  # type: ignore[call-overload]


def with_usual_streams(takes: list[Take]) -> tuple[list[Take], list[str]]:
    """Keeps each command's streams that hold something in two takes and are not mostly empty. Also lists problems."""
    held = Counter((take.command, stream) for take in takes for stream in take.examples)
    empty = Counter((take.command, stream) for take in takes for stream in take.gaps)
    usual = {key for key, count in held.items() if key[0] in NO_COMMANDS or count >= max(2, empty[key])}
    problems = [
        f"{command}: has only one usable take{'' if count == 1 else ' of each kind'} ({example}); record three or more"
        for command, count in Counter(take.command for take in takes).items()
        if command not in NO_COMMANDS and not any(key[0] == command for key in usual)
        for example in [next(take.clip.name for take in takes if take.command == command)]
    ]
    kept = [
        replace(
            take,
            lessons={s: each for s, each in take.lessons.items() if (take.command, s) in usual},
            gaps={s: gap for s, gap in take.gaps.items() if (take.command, s) in usual and take.command != OTHER},
        )
        for take in takes
    ]
    return kept, problems
