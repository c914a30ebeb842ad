"""The model of single commands. `recognise.contract.Model` describes its methods."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from avedge import timing
from avedge.media.clips import Clip
from avedge.media.typed import Phrase
from avedge.model import file
from avedge.model.arbiter import Arbiter
from avedge.model.classifier import Classifier, Scores
from avedge.model.decision import Commands, trust
from avedge.reasons import TOO_FAR
from avedge.recognise import clips
from avedge.recognise.contract import DEFAULT_SENSITIVITY, Decider
from avedge.recognise.events import Answer
from avedge.rules import Ruling, Rulings
from avedge.stream.base import Segment, Stream, Update

DEFAULT_METHOD = "default"


@dataclass(frozen=True, repr=False, eq=False)
class CommandModel:
    tag: ClassVar[str] = "commands"

    commands: Commands
    streams: dict[str, Stream]
    classifiers: dict[str, Classifier]  # by stream
    takes: dict[str, int]
    people: int
    advice: tuple[str, ...]
    method: str = DEFAULT_METHOD
    rule_history: Rulings = field(default_factory=dict)  # also of commands that it does not have
    ignored_takes: tuple[str, ...] = ()
    phrases: dict[str, tuple[Phrase, ...]] = field(default_factory=dict)

    def __str__(self) -> str:
        counts = {"take": sum(self.takes.values()), "typed phrase": sum(map(len, self.phrases.values()))}
        taught = " and ".join(f"{count} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count)
        size = f"{len(self.names)} command{'s' * (len(self.names) > 1)} from {taught}"
        return f"{size} ({', '.join(self.names)}), by {' and '.join(self.streams)}"

    def __repr__(self) -> str:
        return f"<avedge model of {self}>"

    @property
    def names(self) -> tuple[str, ...]:
        return self.commands.names

    commands_listed = names

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(stream.medium.name for stream in self.streams.values()))

    @property
    def rulings(self) -> Rulings:
        return {name: Ruling(rule, 1) for name, rule in self.commands.rules.items()} | self.rule_history

    @property
    def versions(self) -> dict[str, int]:
        return {name: version for stream in self.streams.values() for name, version in stream.versions.items()}

    def retraining_options(self) -> dict[str, str | bytes] | None:
        chosen = {name: option for name, stream in self.streams.items() if (option := stream.option)}
        return chosen if self.method == DEFAULT_METHOD else None

    def prepare(self, inputs: Collection[str]) -> list[str]:
        for stream in self.streams.values():
            stream.prepare()
        fed = [name for name, stream in self.streams.items() if stream.medium.name in inputs]
        return (
            [name for name, own in zip(self.names, self.commands.carries[fed[0]], strict=True) if not own]
            if len(fed) == 1
            else []
        )

    def decider(self, previous: Decider | None = None) -> Decider:
        return Arbiter(self, previous)

    def score(self, stream: str, segment: Segment) -> Scores | None:
        with timing.stage(timing.descriptors(stream)):
            observation = self.streams[stream].observe(segment)
        classifier = (self.classifiers if segment.spotted_in_s is None else self._spotting)[stream]
        return classifier.score(observation) if observation else None

    @cached_property
    def _spotting(self) -> dict[str, Classifier]:
        return {s: replace(own, calibration=own.anywhere or own.calibration) for s, own in self.classifiers.items()}

    def explain(
        self, clip: Clip, updates: Mapping[str, list[Update]], rejection: Answer | None, sensitivity: float
    ) -> Answer:
        if rejection and all(rejection.streams[stream].best for stream in updates):
            return rejection
        # The daemon found nothing to score in some stream. What it refused, or the whole clip, shows which is nearest.
        refused = {stream: _most_telling_refusal(own) for stream, own in updates.items()}
        wholes = {stream: refused[stream] or self.streams[stream].whole(clip) for stream in updates}
        scores = {stream: own for stream, whole in wholes.items() if whole and (own := self.score(stream, whole))}
        nearest = self.commands.decide(scores, sensitivity).answer
        if rejection:
            return replace(rejection, best=nearest.best or rejection.best)
        reasons = []
        for name, stream in self.streams.items():
            if name not in updates:
                reasons.append(f"it has no {stream.medium.noun}")
            elif segment := refused[name]:
                reasons.append(segment.refusal if nearest.command and segment.refusal else TOO_FAR)
            elif name in scores and any(update.segments for update in updates[name]):
                reasons.append(f"its {stream.noun} is longer than any command")
            else:
                reasons.append(stream.empty_reason)
        return replace(nearest, command=None, confidence=0.0, reason=", and ".join(reasons))

    def classify(self, clip: str | Path | Clip, sensitivity: float = DEFAULT_SENSITIVITY) -> Answer:
        return clips.classify(self, clip, sensitivity)

    def save(self, path: str | Path) -> None:
        file.write(Path(path), self)

    def summary(self) -> dict[str, Any]:
        commands = self.commands
        trusts = (
            commands.joint.weights if commands.joint else {s: trust(own.error) for s, own in self.classifiers.items()}
        )
        return {
            "method": self.method,
            "encoder_bytes": sum(len(own.option) for own in self.streams.values() if isinstance(own.option, bytes)),
            "people": self.people,
            "commands": [
                {
                    "name": name,
                    "takes": self.takes[name],
                    "typed": [asdict(phrase) for phrase in self.phrases.get(name, ())],
                    "streams": [stream for stream, classes in commands.classes.items() if classes[index] >= 0],
                    "alone": [stream for stream, carries in commands.carries.items() if carries[index]],
                    "rule": commands.rules.get(name),
                }
                for index, name in enumerate(self.names)
            ],
            "streams": {
                stream: {
                    "descriptors": self.streams[stream].title,
                    "references": len(own.svms.classes),
                    "terms": own.kernel.titles,
                    "weight": float(trusts[stream] / sum(trusts.values())),
                }
                for stream, own in self.classifiers.items()
            },
        }


def _most_telling_refusal(updates: list[Update]) -> Segment | None:
    refused = [segment for update in updates for segment in update.segments if segment.refusal or not segment.resembles]
    return max(refused, key=lambda each: (bool(each.refusal), each.end_s - each.start_s), default=None)
