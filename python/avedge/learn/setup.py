"""The options that training and evaluating share, checked before any clip is read."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from avedge.errors import ClipError, SettingError
from avedge.learn import piper, sources
from avedge.learn.encoders import voice_graph
from avedge.learn.progress import Progress
from avedge.learn.takes import Take, label_problems, read_takes
from avedge.media.clips import FILLER, Clip, Found, as_label
from avedge.media.decode import streams_in
from avedge.media.medium import SOUND, Medium
from avedge.media.rule_file import Phrases, read_rules, spelt_as
from avedge.model.commands import DEFAULT_METHOD
from avedge.rules import BOTH, NO_RULE, PRIORITY, UNRULED, VOICE_ONLY, WAKE, Rulings, merged
from avedge.stream import STREAMS
from avedge.stream.base import Stream
from avedge.stream.gesture import DENSE, STIP, GestureStream
from avedge.stream.voice import VoiceStream

if TYPE_CHECKING:
    from avedge.learn.paper.choice import Choice
    from avedge.learn.paper.settings import Settings

DEFAULT_VOICE = _WHISPER = "whisper-tiny"
_PAPER_VOICE = "mfcc-13"


class Options(TypedDict, total=False):
    """As `train` describes them."""

    voice: str | Path | None
    gesture: str | None
    method: str
    kernel: str | None
    settings: "Settings | None"
    say: Collection[str]
    language: str | None
    wake: Collection[str]
    priority: Collection[str]
    both: Collection[str]
    voice_only: Collection[str]
    no_rule: Collection[str]
    seed: int


@dataclass(frozen=True)
class Setup:
    makers: dict[str, Callable[[], Stream]]  # of the method's streams; an encoder is fetched only if it is needed
    choice: "Choice | None"  # None for the default method
    marks: dict[str, str]  # the rules that the options give, and NO_RULE for those that they remove
    seed: int
    phrases: Phrases
    language: str | None

    @classmethod
    def of(cls, options: Options) -> "Setup":
        """A method of the paper takes the paper's descriptors, unless others are named."""
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"there is no option {min(unknown)!r}: give {', '.join(Options.__annotations__)}")
        choice = _choice(options)
        voice = options.get("voice") or (_PAPER_VOICE if choice else DEFAULT_VOICE)
        gesture = GestureStream(options.get("gesture") or (STIP if choice else DENSE))
        makers: dict[str, Callable[[], Stream]] = dict(STREAMS)
        makers |= {VoiceStream.tag: lambda: VoiceStream(voice_graph(voice)), gesture.tag: lambda: gesture}
        used = {name: makers[name] for name in (choice.streams if choice else STREAMS)}
        phrases = sources.said(options.get("say") or (), language := options.get("language"))
        return cls(used, choice, _marks(options), options.get("seed", 0), phrases, language)

    def find(self, source: str | Path | None) -> Found:
        found = sources.gather(source, self.phrases, self.language)
        if self.choice and any(clip.typed or clip.command == FILLER for clip in found[0]):
            raise SettingError(
                f"the paper's methods learn no typed phrase and no {FILLER}; leave those out, or --method"
            )
        return found

    def rulings(self, source: str | Path | None, names: set[str], inherited: Rulings) -> Rulings:
        """Those of the model that is replaced, then of the folder, then of the options."""
        stored = spelt_as(read_rules(Path(source)) if source else {}, names)
        rulings = merged(stored, spelt_as(inherited, {*stored, *names}))
        for name, rule in self.marks.items():
            if rule == NO_RULE and name not in {*names, *rulings}:
                raise SettingError(f"{name!r} is no command, so it has no rule to remove; they are {sorted(names)}")
            rulings[name] = rulings.get(name, UNRULED).changed_to(rule)
        return {name: ruling for name, ruling in sorted(rulings.items()) if ruling != UNRULED}

    def read(
        self, source: str | Path | None, progress: Progress, found: Found | None = None
    ) -> tuple[list[Take], dict[str, Stream]]:
        """`found` is what the source holds, if it was read already. A ClipError lists all that is wrong with it."""
        found = found or self.find(source)
        problems = label_problems(
            source or "--say", found, {name: rule for name, rule in self.marks.items() if rule != NO_RULE}
        )
        streams = {
            s: make() for s, make in self.makers.items() if any(_may_have(clip, STREAMS[s].medium) for clip in found[0])
        }
        if self.choice and not streams and not problems:
            raise ClipError(f"{source}: has no {STREAMS[self.choice.streams[0]].medium.noun}; choose another method")
        # The paper learns from no altered copies of a gesture.
        augmented = {name: not (self.choice and name == GestureStream.tag) for name in streams}
        # With any other encoder nothing is downloaded.
        natural = any(stream.title == _WHISPER for stream in streams.values())
        clips = found[0] + (piper.more_readings(found[0]) if natural else [])
        takes, unusable = read_takes(clips, streams, augmented, progress)
        if problems or unusable:
            raise ClipError(*problems, *unusable)
        return takes, streams


def _may_have(clip: Clip, medium: Medium) -> bool:
    path = getattr(clip, medium.track)
    try:
        return bool(clip.typed and medium is SOUND) or (path is not None and medium.track in streams_in(path))
    except ClipError:
        return True  # so that it is read, and reported with the rest


def _choice(options: Options) -> "Choice | None":
    method, kernel, settings = options.get("method", DEFAULT_METHOD), options.get("kernel"), options.get("settings")
    if (method, kernel, settings) == (DEFAULT_METHOD, None, None):
        return None
    from avedge.learn.paper.choice import choose  # importing scikit-learn takes longer than most trainings

    return choose(method, kernel, settings)


def _marks(options: Options) -> dict[str, str]:
    marked = {PRIORITY: options.get("priority"), BOTH: options.get("both"), VOICE_ONLY: options.get("voice_only")}
    marked |= {WAKE: options.get("wake"), NO_RULE: options.get("no_rule")}
    rules: dict[str, str] = {}
    for rule, names in marked.items():
        for text in [names] if isinstance(names, str) else names or ():
            name = as_label(text) or text
            if rules.setdefault(name, rule) != rule:
                raise SettingError(f"{name!r} is marked both {rules[name]} and {rule}; choose one")
    return dict(sorted(rules.items()))
