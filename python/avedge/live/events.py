"""What the daemon reports."""

import json
import time
from dataclasses import asdict, dataclass, field
from typing import Any

from avedge.recognise.events import Event, NearMiss


@dataclass(frozen=True)
class LiveEvent:
    """A recogniser's event, whose fields it also has, with who decided it and when."""

    event: Event
    robot: str
    sequence: int  # from 1 at each start; a gap shows that an event was dropped
    unix_time_s: float  # of the decision
    expires_s: float = field(repr=False)  # by time.monotonic(), as a Pi's wall clock jumps when it finds a network

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "event"), name)

    @property
    def remaining_s(self) -> float:
        """How much longer it may be acted on."""
        return self.expires_s - time.monotonic()

    def to_json(self) -> str:
        stamp = {"robot": self.robot, "sequence": self.sequence, "unix_time_s": self.unix_time_s}
        return json.dumps(asdict(self.event) | stamp)


@dataclass(frozen=True)
class StreamHealth:
    state: str  # starting, ok, absent, frozen, silent, dark, lent or ended
    problem: str  # with its remedy; empty if there is none
    muted_s: float  # what is left of a mute
    dropped: int  # frames, or chunks of sound, that recognition had no time for
    overflows: int


@dataclass(frozen=True)
class Health:
    robot: str
    healthy: bool  # recognition is making progress, and every stream in use is ok
    recognising: bool
    sequence: int  # of the last event
    uptime_s: float
    unix_time_s: float
    streams: dict[str, StreamHealth]


def near_miss_line(miss: NearMiss) -> str:
    return f"near miss at {miss.end_s:.1f} s: {miss.best!r}, confidence {miss.confidence:.2f}: {miss.reason}"
