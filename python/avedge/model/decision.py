"""From what each stream makes of a moment to one answer: a command, or none."""

import itertools
import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from numpy.typing import NDArray

from avedge import timing, weights
from avedge.arrays import Floats
from avedge.errors import SettingError
from avedge.model.joint import JointScorer
from avedge.model.opinion import Opinion as Opinion
from avedge.rules import BOTH, PRIORITY, RULES, VOICE_ONLY

DEFAULT_SENSITIVITY = 0.5
TOO_FAR = "not close enough to a command"
CONFLICT = "the streams name different commands"

# In units of evidence, which are about log odds. A stream alone is accepted above 0.
_AGREEMENT = 4.0  # what two streams gain by naming one command
_CLEAR = -1.5  # above this a stream names a command clearly enough to object to another
_LEAD = 2.0  # if it prefers its own by this much
_LEAST_LEAD = 1.5
_FAIR_CONDITION = 0.3
_PRIORITY_ALLOWANCE = 1.0
_SENSITIVITY_RANGE = 6.0
_ABSENT = -1000.0

_Row = NDArray[np.float64]


@dataclass(frozen=True)
class StreamAnswer:
    best: str | None
    weight: float


@dataclass(frozen=True)
class Answer:
    command: str | None  # None where it is rejected
    best: str | None  # the nearest command all the same; None where there was nothing to hear or see
    confidence: float  # accepted above 0.5, at the default sensitivity
    streams: dict[str, StreamAnswer]
    reason: str | None = None  # why it was rejected


@dataclass(frozen=True)
class Commands:
    """The commands, and which streams may carry each."""

    names: tuple[str, ...]
    # For each stream, each command's class, or -1 if taught without it. Commands that share a phrase share a class.
    classes: dict[str, tuple[int, ...]]
    rules: dict[str, str]
    joint: JointScorer | None = None  # where the method has heads that span the streams

    @cached_property
    def _classes(self) -> dict[str, NDArray[np.int64]]:
        return {stream: np.array(classes) for stream, classes in self.classes.items()}

    @cached_property
    def _marked(self) -> dict[str, NDArray[np.bool_]]:
        return {rule: np.array([self.rules.get(name) == rule for name in self.names]) for rule in RULES}

    @cached_property
    def carries(self) -> dict[str, NDArray[np.bool_]]:
        """For each stream, the commands that it may give with no other stream."""
        only_one = sum(classes >= 0 for classes in self._classes.values()) == 1
        carries = {}
        for stream, classes in self._classes.items():
            sharing = classes[:, None] == classes
            # Of commands that share a phrase, one that has nothing else is what the phrase alone means.
            plain = (sharing.sum(axis=1) == 1) | (only_one & ((sharing & only_one).sum(axis=1) == 1))
            barred = self._marked[BOTH] | (self._marked[VOICE_ONLY] & (stream != "voice"))
            carries[stream] = (classes >= 0) & (plain | self._marked[PRIORITY]) & ~barred
        return carries

    def decide(
        self, opinions: dict[str, Opinion], sensitivity: float = DEFAULT_SENSITIVITY, muted: Collection[str] = ()
    ) -> Answer:
        with timing.stage(timing.FUSION):
            return self._decide(opinions, sensitivity, muted)

    def _decide(self, opinions: dict[str, Opinion], sensitivity: float, muted: Collection[str]) -> Answer:
        bar = evidence_bar(sensitivity)
        if urgent := self.urgent(opinions, sensitivity):
            return urgent
        heeded = {stream: opinion for stream, opinion in opinions.items() if stream not in muted}
        if not opinions:
            return Answer(None, None, 0.0, self._stream_answers({}, 0), "nothing heard or seen")
        if not heeded:
            answer = self.decide(opinions, sensitivity)
            return replace(answer, command=None, reason=answer.reason or "muted")
        shares = _weights(heeded)
        evidence = {stream: self._per_command(stream, opinion.evidence) for stream, opinion in heeded.items()}
        # A stream is neither for nor against a command that was taught without it.
        weighed = sum(shares[s] * np.where(e > _ABSENT, e, min(0, e.max())) for s, e in evidence.items())
        weighed = np.where(reduce(np.maximum, evidence.values()) > _ABSENT, weighed, _ABSENT)

        alone = [np.where(self.carries[s], self._per_command(s, _alone(o)), _ABSENT) for s, o in heeded.items()]
        support = reduce(np.maximum, alone, self._together(evidence, weighed, heeded, shares))
        if self.joint and (distances := self._joint_input(heeded)):
            # The method alone names the command. A command's rule still has the last word on accepting it.
            weighed, ruled = self.joint.evidence(distances), self._marked[BOTH] | self._marked[VOICE_ONLY]
            support = np.where(ruled, np.minimum(weighed, support), weighed)
            support = np.where(np.arange(len(weighed)) == weighed.argmax(), support, _ABSENT)
        objection = reduce(np.maximum, [self._objection(s, e, heeded[s]) for s, e in evidence.items()])
        margins = np.where(objection > 0, np.minimum(support, min(bar, 0) - objection), support)

        accepted = margins.max() > bar
        index = int(margins.argmax() if accepted else weighed.argmax())
        name, confidence = self.names[index], _confidence(margins[index])
        streams = self._stream_answers(heeded, index)
        if accepted:
            return Answer(name, name, confidence, streams)
        if support.max() > bar:
            return Answer(None, name, confidence, streams, CONFLICT)
        if any(e[index] > bar and not self.carries[stream][index] for stream, e in evidence.items()):
            return Answer(None, name, confidence, streams, "it needs the other stream")
        return Answer(None, name, confidence, streams, TOO_FAR)

    def urgent(self, opinions: dict[str, Opinion], sensitivity: float) -> Answer | None:
        """A priority command that any one stream takes for its best, whatever the others say."""
        for stream, opinion in opinions.items() if PRIORITY in self.rules.values() else ():
            named = self._marked[PRIORITY] & (self._classes[stream] == opinion.evidence.argmax())
            margin = float(opinion.evidence.max()) + _doubt(opinion) + _PRIORITY_ALLOWANCE
            if named.any() and margin > evidence_bar(sensitivity):
                name = self.names[named.argmax()]
                return Answer(name, name, _confidence(margin), self._stream_answers(opinions, int(named.argmax())))
        return None

    def _joint_input(self, opinions: dict[str, Opinion]) -> dict[str, Floats] | None:
        """Joint heads cannot discount a stream, so they serve only while all are there and in fair condition."""
        fair = {
            s: o.distances for s, o in opinions.items() if o.distances is not None and o.condition >= _FAIR_CONDITION
        }
        return fair if len(fair) == len(self.classes) else None

    def _per_command(self, stream: str, evidence: _Row) -> _Row:
        return np.asarray(np.append(np.maximum(evidence, _ABSENT / 2), _ABSENT)[self._classes[stream]])

    def _stream_answers(self, opinions: dict[str, Opinion], chosen: int) -> dict[str, StreamAnswer]:
        """Of commands that share a stream's best class, it names the `chosen` one."""
        answers = dict.fromkeys(self.classes, StreamAnswer(None, 0.0))
        shares = self.joint.weights if self.joint and self._joint_input(opinions) else _weights(opinions)
        for stream, share in shares.items():
            best, classes = int(opinions[stream].evidence.argmax()), self.classes[stream]
            answers[stream] = StreamAnswer(
                self.names[chosen if classes[chosen] == best else classes.index(best)], share
            )
        return answers

    def _together(
        self, evidence: dict[str, _Row], weighed: _Row, opinions: dict[str, Opinion], shares: dict[str, float]
    ) -> _Row:
        """The support from both streams at once. It fades into that of one as the other loses its weight."""
        if len(evidence) < 2:
            return np.full(len(self.names), _ABSENT)
        balance = len(evidence) * min(shares.values())
        together = (1 + balance) * weighed + _AGREEMENT * math.sqrt(balance) + max(map(_doubt, opinions.values()))
        for stream, other in itertools.permutations(evidence):
            # Where one stream cannot give the command alone, the other must clearly name it.
            own = evidence[other]
            clearness = np.where(own == own.max(), own + _doubt(opinions[other]) - _CLEAR, _ABSENT)
            together = np.where(self.carries[stream], together, np.minimum(together, clearness))
        taught_with_both = reduce(np.minimum, evidence.values()) > _ABSENT
        return np.where(taught_with_both & ~self._marked[VOICE_ONLY], together, _ABSENT)

    def _objection(self, stream: str, evidence: _Row, opinion: Opinion) -> _Row:
        """Above 0 for each command against which this stream clearly names another."""
        own = float(evidence.max())
        return np.minimum(own + _doubt(opinion) - _CLEAR, own - evidence - _LEAD)


def evidence_bar(sensitivity: float) -> float:
    if not 0 <= sensitivity <= 1:
        raise SettingError(f"the sensitivity is {sensitivity}: give 0 (strict) to 1 (eager)")
    return (DEFAULT_SENSITIVITY - sensitivity) * _SENSITIVITY_RANGE


def _alone(opinion: Opinion) -> _Row:
    """The evidence that counts with no other stream: none where it wavers between two classes."""
    runner_up = np.sort(np.append(opinion.evidence, _ABSENT))[-2]
    return np.asarray(np.minimum(opinion.evidence + _doubt(opinion), 2 * (opinion.evidence - runner_up - _LEAST_LEAD)))


def _weights(opinions: dict[str, Opinion]) -> dict[str, float]:
    if len(opinions) == 1:
        return dict.fromkeys(opinions, 1.0)
    return dict(zip(opinions, weights.from_errors([each.error for each in opinions.values()]).tolist(), strict=True))


def _doubt(opinion: Opinion) -> float:
    """A stream in a poor condition needs more evidence to act or to object on its own."""
    return 4 * math.log(min(1, opinion.condition / _FAIR_CONDITION) + 1e-9)


def _confidence(margin: float) -> float:
    """Rises from 0 to 1 without ever reaching either, so that it ranks."""
    return float(0.5 + 0.5 * margin / math.hypot(margin, 2))
