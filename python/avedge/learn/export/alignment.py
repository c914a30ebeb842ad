"""`AlignmentTerm` as a graph: the Viterbi recursion is a Scan over time, and the way back another."""

import numpy as np

from avedge.learn.export.tensor import Tensor, arange, concatenate, constant, integers, scan, stack, where
from avedge.model.terms import _BACKWARD_REFERENCES, _PART_STEPS, _WORST_SIMILARITY, STEP_COSTS, AlignmentTerm

_NEVER = 1e9
_LONGEST_ADVANCE = len(STEP_COSTS) - 1


class Alignment:
    """One track against the references, which are filled up with zeros to one length."""

    def __init__(self, term: AlignmentTerm, track: Tensor) -> None:
        places = np.arange(term.lengths.max())
        starts = np.cumsum(term.lengths) - term.lengths
        self._rows = constant(np.where(places < term.lengths[:, None], starts[:, None] + places, term.lengths.sum()))
        self._steps = constant(np.pad(term.stored_tracks, ((0, 1), (0, 0)))).to(np.float32) * term.scale
        self._lengths, self._track, self._count = constant(term.lengths), track, track.size()
        self._gains = (track @ self._steps.transpose(1, 0)).take(self._rows, 1)  # [steps, references, their steps]

    def distances(self) -> Tensor:
        totals, _ = _viterbi(self._gains, self._count.reshape(1))
        return 1 - (_pick(totals, self._lengths - 1) / self._count).at_least(_WORST_SIMILARITY)

    def recheck(self, nearest_first: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        """As `AlignmentTerm.recheck`. References that are not `real` only fill the row up."""
        gains, lengths = self._gains.take(nearest_first, 1), self._lengths[nearest_first]
        count = self._count.reshape(1)
        path, found = _best_paths(gains, count, lengths)
        aligned = self._steps[self._rows[nearest_first].op("GatherElements", path, axis=1)]
        consensus = (aligned * (found & real).reshape(-1, 1, 1)).sum(0)
        along = (self._track * consensus).sum() / (consensus.norm() + 1e-9)

        gains, lengths = gains.cut(0, _BACKWARD_REFERENCES, axis=1), lengths[:_BACKWARD_REFERENCES]
        path, found = _best_paths(gains.transpose(2, 1, 0), lengths, lengths * 0 + count)
        backwards = _pick(gains.transpose(1, 2, 0), path) * found.new_axis(1)
        best_backwards = where(real[:_BACKWARD_REFERENCES], _weakest_parts(backwards, lengths), -_NEVER).max()
        return along.mean(), _weakest_parts(along.new_axis(0), count)[0].at_most(best_backwards)


def _viterbi(gains: Tensor, durations: Tensor, *, trace: bool = False) -> tuple[Tensor, Tensor]:
    """From gains [time, chains, states]: the final totals; and with `trace`, the advance into each state at each time.

    A path stands still for free at the first step, which starts it, and after its chain's duration.
    """
    times = arange(gains.size()).new_axis(1)
    moving = ((times > 0) & (times < durations)).new_axis(1).new_axis(3)
    costs = constant(np.reshape(STEP_COSTS, (-1, 1, 1)), np.float32)
    costs = where(moving, costs, np.reshape([0] + [_NEVER] * _LONGEST_ADVANCE, (-1, 1, 1)))
    start = where(arange(gains.size(2)) > 0, -_NEVER, gains[0] * 0)

    def step(totals: Tensor, gain: Tensor, cost: Tensor) -> list[Tensor]:
        padded = totals.op("Pad", integers(0, _LONGEST_ADVANCE, 0, 0), totals.like(-_NEVER))
        ways = stack([padded.cut(_LONGEST_ADVANCE - by, -by or None, axis=1) for by in range(len(STEP_COSTS))]) - cost
        return [ways.max(0) + gain, *([ways.argmax(0, last=True)] if trace else [])]

    results = scan(step, [start], [gains, costs], [2, 2])
    return results[0], results[-1]


def _best_paths(gains: Tensor, durations: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """The state at each time, [chains, time], and whether each chain has a path at all."""
    totals, advances = _viterbi(gains, durations, trace=True)

    def step(states: Tensor, advance: Tensor) -> list[Tensor]:
        return [(states - _pick(advance, states)).at_least(0), states]

    _, path = scan(step, [lengths - 1], [advances], [1, 1], backwards=True)
    return path.transpose(1, 0), _pick(totals, lengths - 1) > -_NEVER / 2


def _weakest_parts(similarities: Tensor, lengths: Tensor) -> Tensor:
    """For each row, the lowest mean over a syllable within its length."""
    count, lengths = similarities.size(1), lengths.new_axis(1)
    sums = concatenate([similarities.cut(0, 1, axis=1) * 0, similarities.op("CumSum", count.like(1))], axis=1)
    steps = lengths.at_most(_PART_STEPS)
    ends = arange(count) + steps
    means = (sums.op("GatherElements", ends.at_most(count), axis=1) - sums.cut(0, -1, axis=1)) / steps
    return where(ends <= lengths, means, _NEVER).min()


def _pick(values: Tensor, places: Tensor) -> Tensor:
    """One value from each row of the last axis."""
    return values.op("GatherElements", places.new_axis(-1), axis=-1).op("Squeeze", integers(-1))
