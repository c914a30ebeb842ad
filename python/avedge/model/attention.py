"""What earlier events mean for the next: a wake phrase lets a command in, and a priority command has the last word."""

import math
from dataclasses import dataclass, field

from avedge.model.decision import Commands
from avedge.reasons import ASLEEP, MUTED, OVERTAKEN
from avedge.recognise.contract import Controls, Decision
from avedge.rules import PRIORITY, WAKE


@dataclass
class Attention:
    _woken_s: float = -math.inf  # the end of the last wake phrase that is not used up
    _served_s: float = -math.inf  # the end of the last command that one let in
    _halted_s: float = -math.inf  # the start of the last priority command
    _given_s: dict[str, float] = field(default_factory=dict)  # when each priority command was last decided

    def refusal(
        self, decision: Decision, commands: Commands, controls: Controls, *, muted: bool, gestured: bool
    ) -> str | None:
        """Why a command must give no event; if there is no reason, it is taken to have been given."""
        name, rule = str(decision.answer.command), commands.rules.get(str(decision.answer.command))
        if rule == PRIORITY:
            if muted and decision.start_s < self._given_s.get(name, -math.inf) + commands.fusion.reply_s:
                return MUTED
            self._given_s[name], self._halted_s = decision.decided_s, max(self._halted_s, decision.start_s)
        elif rule == WAKE:
            self._woken_s = decision.end_s
        elif decision.start_s <= self._halted_s:  # or "go home, stop" would end with the robot on its way
            return OVERTAKEN
        elif commands.has_wake and not controls.awake and (controls.wake.for_gestures or not gestured):
            in_time = self._woken_s <= decision.end_s and decision.start_s - self._woken_s <= controls.wake.window_s
            if not (in_time or decision.since_s < self._served_s):
                return ASLEEP
            self._woken_s, self._served_s = -math.inf, decision.end_s
        return None
