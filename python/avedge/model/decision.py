"""From each stream's scores to one answer. Fusion, conflict and priority are decided here and nowhere else."""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from avedge import primitives, timing
from avedge.arrays import Doubles
from avedge.model.classifier import Scores
from avedge.reasons import MUTED, TOO_FAR, TOO_NOISY
from avedge.recognise.contract import DEFAULT_SENSITIVITY, checked_sensitivity
from avedge.recognise.events import Answer, StreamAnswer
from avedge.rules import BOTH, ONLY, PRIORITY, WAKE

if TYPE_CHECKING:
    from avedge.model.paper.joint import JointClassifier

CONFLICT = "the streams name different commands"
NONE = -1  # in place of a command's index
_ABSENT = -1000.0  # the LLR of a command for which a stream has nothing to say
_NOISY_QUALITY = 0.5  # below this, a miss is put down to noise; it changes no decision

Flags = Mapping[str, Any]  # for each stream, a boolean


@dataclass(frozen=True)
class Fusion:
    """The constants of the decision. Those without a unit are LLRs."""

    agreement: float = 4.0  # what two streams gain by naming one command
    clear: float = -1.5  # above this, a stream names a command clearly enough to object to another
    objection_lead: float = 2.0  # if it prefers its own by this much
    least_lead: float = 1.5  # over the runner-up, for a stream to act alone
    priority_allowance: float = 1.0
    row_margin: float = 2.5  # that commands in a row each need, as one may be some other word beside a command
    sensitivity_range: float = 6.0  # by which the threshold moves from strict to eager
    fair_quality: float = 0.3  # below this, a stream needs a higher LLR to act or to object by itself
    quality_slope: float = 4.0  # by this much times the logarithm of the shortfall
    window_s: float = 1.6  # segments of different streams with at most this between them are one command
    wait_s: float = 1.7  # the longest that a segment waits, after its end, for another stream to finish
    long_wait_s: float = 3.0  # likewise, while what that stream has under way is no longer than a taught command
    priority_wait_s: float = 0.5  # for another stream to begin, where that may make a priority command another one
    repeat_s: float = 0.64  # a priority command that is repeated within this is one event
    reply_s: float = 1.5  # for this long after its event, a priority command does not come through a mute

    def threshold(self, sensitivity: float) -> float:
        return (DEFAULT_SENSITIVITY - sensitivity) * self.sensitivity_range


class Outcome(NamedTuple):
    command: Any  # an index, or NONE
    best: Any
    confidence: Any
    llrs: Doubles  # fused, for each command
    margins: Doubles  # what must exceed the threshold: the support, less any stream's objection
    support: Doubles
    weights: Doubles  # of each stream
    by_priority: Any


class Verdict(NamedTuple):
    answer: Answer
    by_priority: bool = False  # so it need not wait for anything


@dataclass(frozen=True)
class Commands:
    """The commands, and which streams may carry each."""

    names: tuple[str, ...]
    # For each stream, each command's class, or -1 if taught without it. Commands that share a phrase share a class.
    # A class that no command has is a filler's.
    classes: dict[str, tuple[int, ...]]
    rules: dict[str, str]
    fusion: Fusion = Fusion()
    joint: "JointClassifier | None" = None  # where the method's SVMs span the streams

    @cached_property
    def _classes(self) -> dict[str, NDArray[np.int64]]:
        return {stream: np.array(classes) for stream, classes in self.classes.items()}

    def _marked(self, *rules: str) -> NDArray[np.bool_]:
        return np.array([self.rules.get(name) in rules for name in self.names])

    @cached_property
    def _priority(self) -> NDArray[np.bool_]:
        return self._marked(PRIORITY)

    @cached_property
    def _one_stream_only(self) -> NDArray[np.bool_]:
        return self._marked(*(stream + ONLY for stream in self.classes))

    @cached_property
    def carries(self) -> dict[str, NDArray[np.bool_]]:
        """For each stream, the commands that it may give with no other stream."""
        only_one = sum(classes >= 0 for classes in self._classes.values()) == 1
        carries = {}
        for stream, classes in self._classes.items():
            sharing = classes[:, None] == classes
            # If "go" and "go" + pointing are both taught, the word without a gesture means "go".
            plain = (sharing.sum(axis=1) == 1) | (only_one & ((sharing & only_one).sum(axis=1) == 1))
            urgent = self._priority & ~(sharing & plain).any(axis=1) & ((sharing & self._priority).sum(axis=1) == 1)
            barred = self._marked(BOTH) | (self._one_stream_only & ~self._marked(stream + ONLY))
            carries[stream] = (classes >= 0) & (plain | urgent) & ~barred
        return carries

    @cached_property
    def has_wake(self) -> bool:
        return WAKE in self.rules.values()

    @cached_property
    def anywhere(self) -> dict[str, set[int]]:
        """For each stream, the classes of the wake phrases and the priority commands."""
        marked = self._marked(PRIORITY, WAKE)
        return {stream: {*classes[marked].tolist()} - {-1} for stream, classes in self._classes.items()}

    def adding_streams(self, stream: str, index: int) -> set[str]:
        """The streams that may yet turn a class of this one into a command other than that which it gives alone."""
        own = self._classes[stream] == index
        longer = own & ~self.carries[stream] if own.sum() > 1 else own & False
        return {other for other, classes in self._classes.items() if other != stream and (classes[longer] >= 0).any()}

    def decide(
        self,
        scores: Mapping[str, Scores],
        sensitivity: float = DEFAULT_SENSITIVITY,
        muted: Collection[str] = (),
        just_given: Collection[str] = (),
    ) -> Verdict:
        """`just_given` are commands that other streams gave alone a moment ago, as part of the same act."""
        threshold = self.fusion.threshold(checked_sensitivity(sensitivity))
        if not scores:
            return Verdict(Answer(None, None, 0.0, self._stream_answers({}, [], 0), "nothing heard or seen"))
        all_muted = all(stream in muted for stream in scores)
        heeded = {stream: np.bool_(all_muted or stream not in muted) for stream in scores}
        with timing.stage(timing.FUSION):
            outcome = self.fuse(scores, threshold, dict.fromkeys(scores, np.True_), heeded)
        index, by_priority = int(outcome.best), bool(outcome.by_priority)
        named = {stream: own for stream, own in scores.items() if heeded[stream] or by_priority}
        name, weights = self.names[index], dict(zip(scores, outcome.weights.tolist(), strict=True))
        answer = Answer(name, name, float(outcome.confidence), self._stream_answers(named, weights, index))
        if by_priority:
            reason = None
        elif outcome.command != NONE:
            reason = MUTED if all_muted else CONFLICT if just_given and name not in just_given else None
        elif outcome.support.max() > threshold:
            reason = CONFLICT
        elif any(self._per_command(s, named[s].llrs)[index] > threshold and not self.carries[s][index] for s in named):
            reason = "it needs the other stream"
        else:
            reason = TOO_NOISY if all(own.quality < _NOISY_QUALITY for own in named.values()) else TOO_FAR
        return Verdict(replace(answer, command=None, reason=reason) if reason else answer, by_priority)

    def fuse(self, scores: Mapping[str, Scores], threshold: float, present: Flags, heeded: Flags) -> Outcome:
        """The decision as arithmetic, which is also traced to ONNX. A stream that is not `heeded` can only give
        a priority command, and one that is not `present` nothing."""
        fusion = self.fusion
        llrs = {s: np.where(heeded[s], self._per_command(s, own.llrs), _ABSENT) for s, own in scores.items()}
        penalties = {
            s: fusion.quality_slope * np.log(np.minimum(1, own.quality / fusion.fair_quality) + 1e-9)
            for s, own in scores.items()
        }
        trusts = {s: heeded[s] * trust(own.error, own.quality) for s, own in scores.items()}
        weights = _shares(trusts)
        fused = _weighted(llrs, weights)

        ways = [np.where(self.carries[s] & heeded[s], self._alone(s, scores[s], penalties[s]), _ABSENT) for s in scores]
        for pair in itertools.combinations(scores, 2):
            ways.append(self._together({s: llrs[s] for s in pair}, {s: trusts[s] for s in pair}, penalties))
        support = reduce(np.maximum, ways)
        if self.joint and len(scores) == len(self.classes):
            # The paper's method alone names the command, but cannot discount a poor stream. Rules still hold.
            fair = reduce(
                np.logical_and, (heeded[s] & (own.quality >= fusion.fair_quality) for s, own in scores.items())
            )
            joint = self.joint.llrs({stream: own.distances for stream, own in scores.items()})
            ruled = np.where(self._marked(BOTH) | self._one_stream_only, np.minimum(joint, support), joint)
            support = np.where(fair, np.where(np.arange(len(self.names)) == joint.argmax(), ruled, _ABSENT), support)
            fused, weights = (
                np.where(fair, joint, fused),
                np.where(fair, [self.joint.weights[s] for s in scores], weights),
            )

        # Above 0 for each command against which some stream clearly names another.
        objections = (
            np.minimum(own.max() + penalties[s] - fusion.clear, own.max() - own - fusion.objection_lead)
            for s, own in llrs.items()
        )
        objection = reduce(np.maximum, objections)
        margins = np.where(objection > 0, np.minimum(support, np.minimum(threshold, 0) - objection), support)
        accepted = margins.max() > threshold
        best = np.where(accepted, margins.argmax(), fused.argmax())

        margin, by_priority = margins[best], np.False_
        for stream, own in reversed([*scores.items()]) if self._priority.any() else ():  # the first has the last word
            sharing = self._classes[stream] == own.llrs.argmax()
            named = self._priority & self.carries[stream] & sharing
            displaces = accepted & primitives.take(sharing & ~named, margins.argmax())
            own_margin = own.llrs.max() + penalties[stream] + fusion.priority_allowance
            fires = present[stream] & named.any() & ~displaces & (own_margin > threshold)
            best, margin = np.where(fires, named.argmax(), best), np.where(fires, own_margin, margin)
            by_priority = by_priority | fires
        confidence = 0.5 + 0.5 * margin / np.sqrt(margin * margin + 4)  # never quite 0 or 1, so that it ranks
        return Outcome(
            np.where(accepted | by_priority, best, NONE),
            best,
            confidence,
            fused,
            margins,
            support,
            weights,
            by_priority,
        )

    def _per_command(self, stream: str, llrs: Doubles) -> Doubles:
        classes = self._classes[stream]
        return np.where(classes < 0, _ABSENT, np.maximum(llrs, _ABSENT / 2)[classes])

    def _alone(self, stream: str, scores: Scores, penalty: float) -> Doubles:
        """A stream's support with no other stream: none where it wavers between two classes."""
        runner_up = np.sort(np.concatenate([scores.llrs, [_ABSENT]]))[-2]
        return self._per_command(
            stream, np.minimum(scores.llrs + penalty, 2 * (scores.llrs - runner_up - self.fusion.least_lead))
        )

    def _together(self, llrs: dict[str, Doubles], trusts: Mapping[str, Any], penalties: Mapping[str, Any]) -> Doubles:
        """The support from two streams at once. It fades into that of one as the other loses its weight."""
        weights = _shares(trusts)
        balance = 2 * weights.min()
        together = (1 + balance) * _weighted(llrs, weights) + self.fusion.agreement * np.sqrt(balance)
        together = together + np.maximum(*(penalties[stream] for stream in llrs))
        for stream, other in itertools.permutations(llrs):
            # Where one stream cannot give the command alone, the other must clearly name it.
            own = llrs[other]
            clearness = np.where(own == own.max(), own + penalties[other] - self.fusion.clear, _ABSENT)
            together = np.where(self.carries[stream], together, np.minimum(together, clearness))
        taught_with_both = np.minimum(*llrs.values()) > _ABSENT
        return np.where(taught_with_both & ~self._one_stream_only, together, _ABSENT)

    def _stream_answers(self, scores: Mapping[str, Scores], weights: Any, chosen: int) -> dict[str, StreamAnswer]:
        """Of commands that share a stream's best class, it names the `chosen` one."""
        answers = dict.fromkeys(self.classes, StreamAnswer(None, 0.0))
        for stream, own in scores.items():
            classes = self.classes[stream]
            best = classes[int(self._per_command(stream, own.llrs).argmax())]
            name = self.names[chosen if classes[chosen] == best else classes.index(best)]
            answers[stream] = StreamAnswer(name, weights[stream])
        return answers


def trust(error: float, quality: float = 1.0) -> float:
    """A stream's weight is inverse to its error rate (Eq. 17 of the stream-weights paper), which noise raises."""
    return np.maximum(quality * quality, 1e-6) / error


def _shares(trusts: Mapping[str, Any]) -> Doubles:
    stacked = np.stack([*trusts.values()])
    return stacked / np.maximum(stacked.sum(), 1e-30)


def _weighted(llrs: Mapping[str, Doubles], weights: Doubles) -> Doubles:
    """A stream is neither for nor against a command that was taught without it."""
    stacked = np.stack([*llrs.values()])
    neutral = np.where(stacked > _ABSENT, stacked, np.minimum(0, stacked.max(axis=1, keepdims=True)))
    return np.where(stacked.max(axis=0) > _ABSENT, weights @ neutral, _ABSENT)
