"""The options that training and evaluating share, checked before any clip is read."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from avedge.errors import SettingError
from avedge.features.movement import DENSE, DESCRIBERS, STIP
from avedge.learn.progress import Progress
from avedge.learn.takes import Take, read_takes
from avedge.media.clips import Found, as_label
from avedge.media.rule_file import read_rules, spelt_as
from avedge.model.commands import DEFAULT_METHOD
from avedge.rules import BOTH, NO_RULE, PRIORITY, UNRULED, VOICE_ONLY, Rulings, merged

if TYPE_CHECKING:
    from avedge.learn.paper.choice import Choice
    from avedge.learn.paper.settings import Settings

DEFAULT_VOICE = "whisper-tiny"
PAPER_VOICE = "mfcc-13"


class Options(TypedDict, total=False):
    """As `train` describes them."""

    voice: str | Path | None
    gesture: str | None
    method: str
    kernel: str | None
    settings: "Settings | None"
    priority: Collection[str]
    both: Collection[str]
    voice_only: Collection[str]
    no_rule: Collection[str]
    seed: int


@dataclass(frozen=True)
class Setup:
    voice: str | Path | None  # None where the method has no use for the stream
    gesture: str | None
    choice: "Choice | None"  # None for the default method
    marks: dict[str, str]  # the rules that the options give, and NO_RULE for those that they remove
    seed: int

    @classmethod
    def of(cls, options: Options) -> "Setup":
        """A method of the paper takes the paper's descriptors, unless others are named."""
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"there is no option {min(unknown)!r}: give {', '.join(Options.__annotations__)}")
        voice, gesture = options.get("voice"), options.get("gesture")
        if gesture is not None and gesture not in DESCRIBERS:
            raise SettingError(f"the gesture descriptors are {gesture!r}: give {' or '.join(DESCRIBERS)}")
        if choice := _choice(options):
            voice = (voice or PAPER_VOICE) if "voice" in choice.streams else None
            gesture = (gesture or STIP) if "gesture" in choice.streams else None
        else:
            voice, gesture = voice or DEFAULT_VOICE, gesture or DENSE
        return cls(voice, gesture, choice, _marks(options), options.get("seed", 0))

    def rulings(self, source: str | Path, names: set[str], inherited: Rulings) -> Rulings:
        """Those of the model that is replaced, then of the folder, then of the options."""
        stored = spelt_as(read_rules(Path(source)), names)
        rulings = merged(stored, spelt_as(inherited, {*stored, *names}))
        for name, rule in self.marks.items():
            if rule == NO_RULE and name not in {*names, *rulings}:
                raise SettingError(f"{name!r} is no command, so it has no rule to remove; they are {sorted(names)}")
            rulings[name] = rulings.get(name, UNRULED).changed_to(rule)
        return {name: ruling for name, ruling in sorted(rulings.items()) if ruling != UNRULED}

    def read(
        self, source: str | Path, progress: Progress, found: Found | None = None
    ) -> tuple[list[Take], bytes | None]:
        """The paper learns from no altered copies of a gesture."""
        return read_takes(
            source,
            self.voice,
            {name: rule for name, rule in self.marks.items() if rule != NO_RULE},
            gesture=self.gesture,
            gesture_copies=not self.choice,
            progress=progress,
            found=found,
        )


def _choice(options: Options) -> "Choice | None":
    method, kernel, settings = options.get("method", DEFAULT_METHOD), options.get("kernel"), options.get("settings")
    if (method, kernel, settings) == (DEFAULT_METHOD, None, None):
        return None
    from avedge.learn.paper.choice import choose  # importing scikit-learn takes longer than most trainings

    return choose(method, kernel, settings)


def _marks(options: Options) -> dict[str, str]:
    marked = {PRIORITY: options.get("priority"), BOTH: options.get("both"), VOICE_ONLY: options.get("voice_only")}
    marked[NO_RULE] = options.get("no_rule")
    rules: dict[str, str] = {}
    for rule, names in marked.items():
        for text in [names] if isinstance(names, str) else names or ():
            name = as_label(text) or text
            if rules.setdefault(name, rule) != rule:
                raise SettingError(f"{name!r} is marked both {rules[name]} and {rule}; choose one")
    return dict(sorted(rules.items()))
