"""The model of single commands."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from avedge import timing
from avedge.errors import SettingError
from avedge.features import gesture
from avedge.features.movement import DENSE, DESCRIBERS
from avedge.features.observation import Observation
from avedge.features.voice.encoder import VERSION as VOICE_VERSION
from avedge.features.voice.encoder import Encoder
from avedge.features.voice.utterances import LONGEST_S, Utterance, clip_utterances
from avedge.media.clips import Clip
from avedge.media.decode import clip_pictures, clip_sound
from avedge.model import file
from avedge.model.decision import DEFAULT_SENSITIVITY, Answer, Commands
from avedge.model.opinion import Opinion
from avedge.model.scorer import IGNORED, Scorer
from avedge.rules import PRIORITY, Ruling, Rulings

KIND = "commands"
DEFAULT_METHOD = "default"

Source = Utterance | Sequence[gesture.Motion]


@dataclass(frozen=True, repr=False, eq=False)
class CommandModel:
    commands: Commands
    streams: dict[str, Scorer]
    voice_graph: bytes | None
    takes: dict[str, int]  # how many each command was taught with
    people: int
    advice: tuple[str, ...]
    gesture_descriptors: str = DENSE
    method: str = DEFAULT_METHOD
    rule_history: Rulings = field(default_factory=dict)  # also of commands that it does not have
    ignored_takes: tuple[str, ...] = ()  # the checksums of the files under _other

    def __post_init__(self) -> None:
        if self.gesture_descriptors not in DESCRIBERS:
            raise ValueError(f"unknown gesture descriptors {self.gesture_descriptors!r}")

    def __repr__(self) -> str:
        return f"<avedge model of {', '.join(self.commands.names)}, by {' and '.join(self.streams)}>"

    @property
    def names(self) -> tuple[str, ...]:
        return self.commands.names

    @property
    def rulings(self) -> Rulings:
        """What a model that replaces this one inherits."""
        return {name: Ruling(rule, 1) for name, rule in self.commands.rules.items()} | self.rule_history

    @property
    def ignores_takes(self) -> bool:
        return any(len(scorer.heads.members[IGNORED]) for scorer in self.streams.values())

    @property
    def inputs(self) -> tuple[str, ...]:
        """What a recogniser must be fed."""
        return tuple(self.streams)

    @property
    def descriptor_versions(self) -> dict[str, int]:
        name = self.gesture_descriptors
        versions = {"voice": ("voice", VOICE_VERSION), "gesture": (name, DESCRIBERS[name].version)}
        return dict(versions[stream] for stream in self.streams)

    @cached_property
    def encoder(self) -> Encoder:
        if self.voice_graph is None:
            raise SettingError("the model was taught without voice")
        return Encoder(self.voice_graph)

    @cached_property
    def priority_lengths_s(self) -> tuple[float, ...]:
        """Where to cut speech that goes on, to hear whether it began with a priority command."""
        if "voice" not in self.streams:
            return ()
        classes = zip(self.commands.names, self.commands.classes["voice"], strict=True)
        urgent = [index for name, index in classes if index >= 0 and self.commands.rules.get(name) == PRIORITY]
        lengths_s = self.streams["voice"].lengths_s
        return tuple(sorted({round(lengths_s[index] * pace, 1) for index in urgent for pace in (0.75, 1.0, 1.3)}))

    def save(self, path: str | Path) -> None:
        """Writes the model as one file. If that fails, a file that was there stays as it was."""
        file.write(Path(path), KIND, self)

    def observe(self, stream: str, source: Source) -> Observation | None:
        describe = DESCRIBERS[self.gesture_descriptors].observe
        with timing.stage(timing.descriptors(stream)):
            return self.encoder.observe(source) if isinstance(source, Utterance) else describe(source, gesture.AS_IS)

    def opinion(self, stream: str, source: Source) -> Opinion | None:
        observation = self.observe(stream, source)
        return self.streams[stream].opinion(observation) if observation else None

    def classify(self, clip: str | Path | Clip, sensitivity: float = DEFAULT_SENSITIVITY) -> Answer:
        """The command in a media file, from whichever of the model's streams the file has."""
        opinions, gaps = self.opinions(clip if isinstance(clip, Clip) else Clip(str(clip), Path(clip), Path(clip)))
        answer = self.commands.decide(opinions, sensitivity)
        return answer if opinions else replace(answer, reason=", and ".join(gaps))

    def opinions(self, clip: Clip) -> tuple[dict[str, Opinion], list[str]]:
        """Each stream's opinion of a clip, and why the others have none."""
        found, gaps = {}, []
        if "voice" in self.streams:
            sound = clip_sound(clip)
            found["voice"] = None if sound is None else self._voice_opinion(clip_utterances(sound))
            gaps.append("it has no sound" if sound is None else NO_SPEECH)
        if "gesture" in self.streams:
            motions = clip_motions(clip)
            found["gesture"] = self.opinion("gesture", motions) if motions else None
            gaps.append(NO_MOVEMENT if motions else "it has no video")
        return {stream: opinion for stream, opinion in found.items() if opinion}, gaps

    def _voice_opinion(self, utterances: list[Utterance]) -> Opinion | None:
        """That of the utterance most like a command, which loses its claim if another is a different command."""
        opinions = [opinion for utterance in utterances if (opinion := self.opinion("voice", utterance))]
        if not opinions:
            return None
        best = max(opinions, key=lambda opinion: opinion.evidence.max())
        rivals = [each.evidence.max() for each in opinions if each.evidence.argmax() != best.evidence.argmax()]
        if max(rivals, default=0) > 0:
            return replace(best, evidence=best.evidence - best.evidence.max() - max(rivals), distances=None)
        return best


NO_SPEECH = f"its sound is silent, too short, a steady noise, or holds no phrase of up to {LONGEST_S:g} s"
NO_MOVEMENT = "its video is still, too short or too dark"


def clip_motions(clip: Clip) -> list[gesture.Motion]:
    tracker = gesture.MotionTracker()
    return [motion for picture in clip_pictures(clip) for motion in tracker.push(*picture)]


def load(path: str | Path) -> CommandModel:
    """`avedge.load`, for jobs that only a model of commands can do: it refuses any other kind."""
    return file.read(Path(path), {KIND: CommandModel})
