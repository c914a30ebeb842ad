"""What every kind of model provides: commands, the first paper's methods, and connected words."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

from avedge.errors import SettingError
from avedge.limits import MAX_WAKE_WINDOW_S
from avedge.media.clips import Clip
from avedge.media.medium import Medium
from avedge.media.typed import Phrase
from avedge.recognise.events import Answer
from avedge.rules import Rulings
from avedge.stream.base import Segmenter, Update

DEFAULT_SENSITIVITY = 0.5


def checked_sensitivity(sensitivity: float) -> float:
    if not 0 <= sensitivity <= 1:
        raise SettingError(f"the sensitivity is {sensitivity}: give 0 (strict) to 1 (eager)")
    return float(sensitivity)


@dataclass(frozen=True)
class Wake:
    """How a model's wake phrase guards its other commands."""

    window_s: float = 5.0  # from the end of the wake phrase to the start of a command
    for_gestures: bool = True  # whether a gesture needs one too

    def __post_init__(self) -> None:
        if not 0 < self.window_s <= MAX_WAKE_WINDOW_S:
            raise SettingError(f"wake.window_s: give more than 0 and up to {MAX_WAKE_WINDOW_S:g} seconds")


@dataclass
class Controls:
    """What a program may change while recognition runs."""

    sensitivity: float = DEFAULT_SENSITIVITY
    explains: bool = False  # whether what cannot be a command is worth verifying, to report a near miss
    mutes: dict[str, list[tuple[float, float]]] = field(default_factory=dict)  # spans, by the medium's name
    wake: Wake = field(default_factory=Wake)
    awake: bool = False  # as if a wake phrase came before everything

    def is_muted(self, medium: Medium, start_s: float, end_s: float) -> bool:
        return any(start_s < until_s and since_s <= end_s for since_s, until_s in self.mutes.get(medium.name, ()))


class Decision(NamedTuple):
    """A command, or a rejection."""

    answer: Answer
    start_s: float
    end_s: float
    decided_s: float
    since_s: float  # the start of the utterance or movement that it is a part of


class Decider(Protocol):
    """A model's state while it listens."""

    segmenters: dict[str, Segmenter]  # by stream

    def step(self, stream: str, update: Update, read_s: float, controls: Controls) -> list[Decision]:
        """Takes the updates of all streams, merged in time order."""

    def stop_waiting_for(self, stream: str) -> None: ...

    def finish(self, read_s: float, controls: Controls) -> list[Decision]:
        """The input has ended."""


class Model(Protocol):
    tag: ClassVar[str]  # its kind

    @property
    def names(self) -> tuple[str, ...]:
        """Of its commands or its words."""

    @property
    def commands_listed(self) -> tuple[str, ...]:
        """Every command that it can give; none if they are open-ended."""

    @property
    def streams(self) -> Collection[str]: ...

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the media that it reads."""

    @property
    def takes(self) -> dict[str, int]:
        """How many recordings each name was taught with."""

    @property
    def phrases(self) -> dict[str, tuple[Phrase, ...]]:
        """The typed ones, by command."""

    @property
    def people(self) -> int: ...

    @property
    def ignored_takes(self) -> tuple[str, ...]:
        """The checksums of the takes that taught it what to ignore."""

    @property
    def rulings(self) -> Rulings: ...

    @property
    def advice(self) -> tuple[str, ...]: ...

    @property
    def versions(self) -> dict[str, int]:
        """Of the feature code that it needs from outside its file, as this release has them."""

    def summary(self) -> dict[str, Any]:
        """What `inspect` shows."""

    def retraining_options(self) -> dict[str, str | bytes] | None:
        """The options of `train` that give a model like it, with a file's content for its name; None if unknown."""

    def prepare(self, inputs: Collection[str]) -> list[str]:
        """Gets ready to run on these media, or raises. Returns the commands that cannot be given with them alone."""

    def decider(self, previous: Decider | None = None) -> Decider:
        """It carries on from the `previous` model's, if it can."""

    def explain(
        self, clip: Clip, updates: Mapping[str, list[Update]], rejection: Answer | None, sensitivity: float
    ) -> Answer:
        """The answer for a clip that gave no event, from the fullest of its rejections if there was one."""

    def classify(self, clip: str | Path | Clip, sensitivity: float = DEFAULT_SENSITIVITY) -> Answer:
        """What the daemon would make of a media file, from whichever of the model's streams the file has."""

    def save(self, path: str | Path) -> None:
        """Writes the model as one file. If that fails, a file that was there stays as it was."""
