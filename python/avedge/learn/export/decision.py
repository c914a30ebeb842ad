"""`Commands.decide` as a graph. Where that leaves a stream out, this masks it."""

import itertools
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from avedge.learn.export.tensor import Tensor, concatenate, constant, stack, where
from avedge.model import decision as native
from avedge.model.decision import _ABSENT, _CLEAR, Commands
from avedge.rules import BOTH, PRIORITY, VOICE_ONLY

NONE = -1  # in place of a command's index


@dataclass(frozen=True)
class Heard:
    """An `Opinion` in float64, which counts only if it is `present`."""

    present: Tensor
    evidence: Tensor
    condition: Tensor
    clean_error: float

    def doubt(self) -> Tensor:
        return 4 * ((self.condition / native._FAIR_CONDITION).at_most(1) + 1e-9).op("Log")

    def alone(self) -> Tensor:
        runner_up = concatenate([self.evidence, constant([_ABSENT])]).largest(2)[0][1]
        return (self.evidence + self.doubt()).at_most(2 * (self.evidence - runner_up - native._LEAST_LEAD))

    def trust(self) -> Tensor:
        """The inverse of `weights.error_in_condition`."""
        return (self.condition * self.condition).at_least(1e-6) / self.clean_error * self.present


def decide(
    commands: Commands, heard: Mapping[str, Heard], joint: Tensor | None, sensitivity: Tensor
) -> dict[str, Tensor]:
    """The answer; each command's fused evidence and margin; and each stream's weight."""

    def per_command(stream: str, evidence: Tensor) -> Tensor:
        padded = concatenate([evidence.at_least(_ABSENT / 2), constant([_ABSENT])])
        return where(heard[stream].present, padded[commands.classes[stream]], _ABSENT)

    bar = (native.DEFAULT_SENSITIVITY - sensitivity.at_least(0).at_most(1)) * native._SENSITIVITY_RANGE
    trust = stack([each.trust() for each in heard.values()])
    shares = trust / trust.sum().at_least(1e-30)
    evidence = {stream: per_command(stream, each.evidence) for stream, each in heard.items()}
    neutral = stack([where(e > _ABSENT, e, e.max().at_most(0)) for e in evidence.values()])
    weighed = where(stack([*evidence.values()]).max(0) > _ABSENT, (neutral * shares.new_axis(1)).sum(0), _ABSENT)

    ways = [where(commands.carries[s], per_command(s, each.alone()), _ABSENT) for s, each in heard.items()]
    if len(heard) > 1:
        ways.append(_together(commands, heard, evidence, weighed, shares))
    support = stack(ways).max(0)
    if joint and commands.joint:
        fair = reduce(operator.and_, (h.present & (h.condition >= native._FAIR_CONDITION) for h in heard.values()))
        ruled = where(commands._marked[BOTH] | commands._marked[VOICE_ONLY], joint.at_most(support), joint)
        support = where(fair, where(joint.argmax().equals(np.arange(len(commands.names))), ruled, _ABSENT), support)
        weighed = where(fair, joint, weighed)
        shares = where(fair, [commands.joint.weights[stream] for stream in heard], shares)
    objections = [
        (e.max() - e - native._LEAD).at_most(e.max() + heard[s].doubt() - _CLEAR) for s, e in evidence.items()
    ]
    objection = stack(objections).max(0)
    margins = where(objection > 0, support.at_most(bar.at_most(0) - objection), support)

    accepted = margins.max() > bar
    best = where(accepted, margins.argmax(), weighed.argmax())
    margin = margins[best]
    for stream, each in reversed([*heard.items()]):  # the first stream has the last word
        named = each.evidence.argmax().equals(commands.classes[stream]) & commands._marked[PRIORITY]
        own = each.evidence.max() + each.doubt() + native._PRIORITY_ALLOWANCE
        urgent = each.present & (named.to(np.float32).max() > 0) & (own > bar)
        best, margin = where(urgent, named.to(np.float32).argmax(), best), where(urgent, own, margin)
        accepted = accepted | urgent
    anything = reduce(operator.or_, (each.present for each in heard.values()))
    return {
        "command": where(accepted, best, NONE),
        "best": where(anything, best, NONE),
        "confidence": where(anything, 0.5 + 0.5 * margin / (margin * margin + 4).op("Sqrt"), 0),
        "evidence": weighed,
        "margins": margins,
        "weights": shares,
    }


def _together(
    commands: Commands, heard: Mapping[str, Heard], evidence: Mapping[str, Tensor], weighed: Tensor, shares: Tensor
) -> Tensor:
    balance = len(heard) * shares.min()
    doubt = stack([each.doubt() for each in heard.values()]).max()
    together = (1 + balance) * weighed + native._AGREEMENT * balance.op("Sqrt") + doubt
    for stream, other in itertools.permutations(evidence):
        own = evidence[other]
        clearness = where(own.equals(own.max()), own + heard[other].doubt() - _CLEAR, _ABSENT)
        together = where(commands.carries[stream], together, together.at_most(clearness))
    return where((stack([*evidence.values()]).min(0) > _ABSENT) & ~commands._marked[VOICE_ONLY], together, _ABSENT)
