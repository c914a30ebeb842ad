"""What recognition reports."""

import json
from dataclasses import asdict, dataclass, field


@dataclass(frozen=True)
class StreamAnswer:
    best: str | None
    weight: float


@dataclass(frozen=True)
class Event:
    """A command. Times are seconds on the input's clock."""

    command: str
    confidence: float
    start_s: float
    end_s: float
    decided_s: float  # how far the input had been read
    streams: dict[str, StreamAnswer]
    utterance: int = field(default=0, kw_only=True)  # from 1; the same for pieces that were said in a row

    def to_json(self) -> str:
        return json.dumps(asdict(self))


@dataclass(frozen=True)
class NearMiss:
    """Something that came close to a command and was rejected."""

    best: str
    reason: str
    confidence: float
    start_s: float
    end_s: float
    decided_s: float
    streams: dict[str, StreamAnswer]


@dataclass(frozen=True)
class Answer:
    command: str | None  # None where it is rejected
    best: str | None  # the nearest command all the same; None where there was nothing to hear or see
    confidence: float  # accepted above 0.5, at the default sensitivity
    streams: dict[str, StreamAnswer]
    reason: str | None = None  # why it was rejected

    def event(self, start_s: float, end_s: float, decided_s: float, utterance: int) -> Event:
        assert self.command
        return Event(self.command, self.confidence, start_s, end_s, decided_s, self.streams, utterance=utterance)
