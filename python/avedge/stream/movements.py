"""Finding where movements start and end in a stream of steps."""

import math
from dataclasses import dataclass, replace

from avedge.features.gesture import Motion
from avedge.features.gesture.tracker import MOVING_SHARE
from avedge.features.gesture.window import trimmed
from avedge.schema import Record


@dataclass(frozen=True)
class Pauses:
    """How stillness divides movements."""

    lull_s: float = 0.12  # after this much, a movement is worth describing while the pause is awaited
    pause_s: float = 0.32  # after this much it is offered, in case it is over
    hold_s: float = 1.2  # after this much it is over
    longest_s: float = 6.0
    settle_s: float = 0.4  # ends movement that was too long to be a gesture
    lead_s: float = 0.5  # kept from before a movement
    fidget_share: float = 0.12  # activity this far below a movement's peak counts as stillness


PAUSES = Record(
    Pauses, lull_s=float, pause_s=float, hold_s=float, longest_s=float, settle_s=float, lead_s=float, fidget_share=float
)


@dataclass(frozen=True)
class Movement:
    """Steps for `observe`. One that is not final comes again with the same `start_s`: final, longer, or both.

    The exception is one that goes on past `longest_s`, of which nothing more is heard.
    """

    motions: tuple[Motion, ...]
    start_s: float
    end_s: float
    final: bool


class MovementFinder:
    """Offers a movement at its first short pause, for speed, and again if it goes on after a hold."""

    def __init__(self, pauses: Pauses = Pauses()) -> None:
        self.pauses = pauses
        self._steps: list[Motion] = []
        self._start_s: float | None = None
        self._moved_s = 0.0
        self._peak = 0.0
        self._endless = False
        self._offered: Movement | None = None
        self._foreseen_s: float | None = None

    @property
    def active_since_s(self) -> float | None:
        """When the movement began, while one that may yet be a gesture is under way and not on offer."""
        return None if self._endless or self._on_offer() else self._start_s

    @property
    def endless(self) -> bool:
        """Whether what is moving has gone on for too long to be a gesture."""
        return self._endless

    def push(self, motion: Motion) -> list[Movement]:
        found = [] if motion.elapsed_s else self.flush()  # the video broke off or changed shape
        self._steps.append(motion)
        # A lamp or a cut changes one step only, and must not set the scale.
        lasting = min(step.activity for step in self._steps[-2:])
        if self._start_s is not None and self._dwarfs_the_past(lasting, motion.time_s):
            found += self._close(self._offered)
        self._peak = max(self._peak, lasting)
        if motion.activity >= max(MOVING_SHARE, self.pauses.fidget_share * self._peak):
            self._moved_s = motion.time_s
            if self._start_s is None:
                self._start_s = motion.time_s - motion.elapsed_s
            self._endless = motion.time_s - self._start_s > self.pauses.longest_s

        still_s = motion.time_s - self._moved_s
        if self._start_s is None or self._endless:
            self._keep_after(motion.time_s - 2 * self.pauses.lead_s)
            if still_s >= self.pauses.settle_s:
                self._close(None)
        elif still_s >= self.pauses.hold_s:
            found += self._close(self._movement())
        elif still_s >= self.pauses.pause_s and not self._on_offer() and (movement := self._movement()):
            self._offered = movement
            found.append(movement)
        return found

    def foreseen(self) -> Movement | None:
        """Once in each lull: the movement that will be offered if the stillness lasts."""
        if (
            not self._steps
            or self._steps[-1].time_s - self._moved_s < self.pauses.lull_s
            or self._foreseen_s == self._moved_s
        ):
            return None
        self._foreseen_s = self._moved_s
        return None if self._on_offer() else self._movement()

    def flush(self) -> list[Movement]:
        """The movement under way, as the stream ends."""
        found = self._close(self._movement())
        self._steps.clear()
        return found

    def _on_offer(self) -> bool:
        return self._offered is not None and self._offered.end_s == self._moved_s

    def _dwarfs_the_past(self, activity: float, time_s: float) -> bool:
        """Whether all but the last moment was mere fidgeting, next to this."""
        assert self._start_s is not None
        past = (step.activity for step in self._steps if step.time_s <= time_s - self.pauses.lead_s)
        return (
            time_s - self._start_s > 2 * self.pauses.lead_s
            and max(past, default=1) < self.pauses.fidget_share * activity
        )

    def _movement(self) -> Movement | None:
        if self._on_offer():
            return self._offered
        if self._start_s is None or self._endless or not trimmed(self._steps):
            return None
        return Movement(tuple(self._steps), self._start_s, self._moved_s, final=False)

    def _close(self, movement: Movement | None) -> list[Movement]:
        if self._steps:
            self._keep_after(
                max(self._steps[-1].time_s - self.pauses.lead_s, movement.end_s if movement else -math.inf)
            )
        self._start_s, self._peak, self._endless, self._offered = None, 0.0, False, None
        return [replace(movement, final=True)] if movement else []

    def _keep_after(self, time_s: float) -> None:
        self._steps = [step for step in self._steps if step.time_s > time_s]
