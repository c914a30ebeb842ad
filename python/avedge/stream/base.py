"""The interface between a stream and everything else."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

from avedge.arrays import Floats
from avedge.features.observation import Observation
from avedge.media.clips import Clip
from avedge.media.decode import DEFAULT_SIDE_PX, clip_pictures, clip_sounds
from avedge.media.medium import SOUND, Medium, Piece
from avedge.schema import Record
from avedge.stream.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Segment:
    """A stretch of input that may be a command. A later one with the same start takes its place."""

    source: Any  # what its stream embeds
    start_s: float
    end_s: float
    final: bool = True  # otherwise it has only paused, and may go on
    resembles: bool = True  # some command as a whole; otherwise it is not worth verifying
    refusal: str | None = None  # why it is no command, however like one it is
    # For a span that can only be a command which is heard anywhere: the start of the input that it was found in,
    spotted_in_s: float | None = None
    within: "Segment | None" = None  # and a longer command that it may be only a part of
    key: Hashable = None  # if given, segments with the same key have the same observation
    observations: "dict[Stream, Observation | None]" = field(default_factory=dict, init=False, repr=False)


class Update(NamedTuple):
    time_s: float  # how far the input has been read
    active_since_s: float | None  # the start of a segment that is under way
    segments: Sequence[Segment] = ()
    foreseen: Segment | None = None  # likely to come soon, so worth embedding while its end is awaited


def final_segments(updates: Iterable[Update]) -> list[Segment]:
    return [each for update in updates for each in update.segments if each.final and each.spotted_in_s is None]


class Segmenter(ABC):
    """Finds segments in endless input. The result must not depend on how that is chunked."""

    medium: ClassVar[Medium]
    side_px = DEFAULT_SIDE_PX  # to which a file's frames may be scaled down

    def spot(self, usual_lengths_s: Mapping[int, float]) -> None:  # noqa: B027
        """Names the classes that count anywhere, and not only between two pauses."""

    @abstractmethod
    def push(self, piece: Any) -> list[Update]:
        """Other streams wait for this one, so it gives updates regularly even if nothing happens."""

    @abstractmethod
    def flush(self) -> list[Update]:
        """Ends the input."""

    def read(self, clip: Clip) -> list[Update]:
        """A clip, as a short stream. There is no update if it lacks the medium."""
        return [update for piece in self.pieces(clip) for update in self.push(piece)] + self.flush()

    def pieces(self, clip: Clip) -> Iterator[Piece]:
        return clip_sounds(clip) if self.medium is SOUND else clip_pictures(clip, self.side_px)


class Example(NamedTuple):
    observation: Observation
    recorded: bool = True  # and not an augmented copy
    mirrored: bool = False


class Lesson(NamedTuple):
    """What a take teaches one stream."""

    examples: list[Example]  # the take as it is comes first; none if it holds nothing
    faults: tuple[str, ...] = ()  # for the advice, each as in "is clipped"
    pause_s: float = 0.0  # the longest within the take
    template: Floats | None = None  # the take in the embeddings that are searched
    part: "Lesson | None" = None  # the main part alone of a take with a pause, in case the rest is a stray sound


class Stream(ABC):
    """Subclasses are frozen dataclasses. Their fields are the settings that a model stores, by their `schema`."""

    tag: ClassVar[str]  # its name in answers and files
    medium: ClassVar[Medium]
    schema: ClassVar[Record]
    noun: ClassVar[str]  # for one segment, in advice
    empty_reason: ClassVar[str]  # why a clip may hold no segment
    poor_reason: ClassVar[str]  # why a take may have a low quality

    @property
    @abstractmethod
    def title(self) -> str:
        """Of its embeddings, for `inspect`."""

    @property
    @abstractmethod
    def versions(self) -> dict[str, int]:
        """Of the code that computes its embeddings. A model works only with the versions that it was trained with."""

    @property
    @abstractmethod
    def recipe(self) -> Recipe: ...

    @abstractmethod
    def segmenter(self, previous: Segmenter | None = None) -> Segmenter:
        """`previous` belongs to a model that is being replaced. Returning it keeps what was under way."""

    @abstractmethod
    def embed(self, segment: Segment) -> Observation | None: ...

    @abstractmethod
    def whole(self, clip: Clip) -> Segment | None:
        """The clip as one segment. It names the nearest command where the segmenter finds nothing, and never fires."""

    @abstractmethod
    def lesson(self, clip: Clip, *, ignored: bool, augment: bool) -> Lesson | None:
        """None if the clip lacks the medium. An `ignored` take is no command."""

    @property
    def option(self) -> str | bytes:
        """The value of the training option that is named after it, with a file's content for its name."""
        return ""

    def taught(self, classes: Sequence[Sequence[Lesson]]) -> Self:
        """With a segmenter that suits these lessons of each class, if it learns anything from them."""
        return self

    def holding(self, index: int) -> set[int]:
        """The longer classes that hold something like this one."""
        return set()

    def readings(self, segment: Segment, since_s: float | None) -> Iterator[list[Segment]]:
        """Ways to cut a segment into pieces in a row, the likeliest first; or to cut what it holds after a time."""
        return iter(())

    def observe(self, segment: Segment) -> Observation | None:
        """`embed`, but only once: evaluating decides on each clip several times."""
        if self not in segment.observations:
            segment.observations[self] = self.embed(segment)
        return segment.observations[self]

    def prepare(self) -> None:  # noqa: B027
        """Loads what the first segment would otherwise wait for."""
