"""Watches the streams' timestamps, which are all that pairs a phrase with its gesture."""

import math

from avedge.errors import SettingError
from avedge.recognise.events import Event

MAX_SKEW_S = 5.0  # input this far behind another stream is on another clock, or came too late to be paired
_LATEST_S = 5.0  # after a command's end: more than any decision waits
_JITTER_S = 0.25
_GRACE_S = 1.0  # when a shared clock steps, each stream shows it with its next piece


class Clocks:
    def __init__(self) -> None:
        self._previous_s: dict[str, float] = {}
        self._latest_s: dict[str, float] = {}  # only of streams that were heard from since the last step back
        self._behind_since_s: dict[str, float] = {}

    def step_back_s(self, stream: str, time_s: float) -> float:
        """Takes the stream's next timestamp. If that is a step back, gives its size and forgets the old clock."""
        step_s = self._previous_s.get(stream, time_s) - time_s
        if step_s > _JITTER_S:
            self._latest_s, self._behind_since_s = {}, {}
        self._previous_s[stream] = self._latest_s[stream] = time_s
        return step_s if step_s > _JITTER_S else 0.0

    def is_behind(self, stream: str) -> bool:
        """Whether its latest input is too old to use. Raises once that has lasted, as the clocks then differ."""
        time_s, (ahead_s, ahead) = self._latest_s[stream], max((at, name) for name, at in self._latest_s.items())
        if ahead_s - time_s <= MAX_SKEW_S:
            self._behind_since_s.pop(stream, None)
            return False
        if time_s - self._behind_since_s.setdefault(stream, time_s) > _GRACE_S:
            raise SettingError(
                f"time_s is {time_s:.1f} for the {stream} and {ahead_s:.1f} for the {ahead}: stamp both by one clock,"
                f" such as time.monotonic(), and push them within {MAX_SKEW_S:g} s of each other"
            )
        return True

    def fresh(self, events: list[Event]) -> list[Event]:
        """Without the events that a gap in the input, or a clock's step forward, has kept waiting."""
        every_stream_s = max(self._latest_s.values(), default=-math.inf) - MAX_SKEW_S  # has reached this, or is behind
        return [event for event in events if max(event.decided_s, every_stream_s) - event.end_s <= _LATEST_S]
