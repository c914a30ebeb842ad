"""Finds spans that resemble a command, wherever they lie, by subsequence DTW on the stream's embeddings."""

from collections import deque
from typing import NamedTuple

import numpy as np

from avedge import kernels
from avedge.arrays import Floats, Indices
from avedge.stream.templates import Templates


class Match(NamedTuple):
    score: float  # the mean similarity
    first: int  # steps
    end: int
    template: int
    total: float  # of its similarities above the toll, by which matches of different lengths compare


class Search:
    """Keeps the best match that ends at each of the last `memory_steps`."""

    def __init__(self, templates: Templates, memory_steps: int) -> None:
        self.templates = templates
        self._kernel = kernels.Search(templates.rows, templates.lengths, templates.step_costs, templates.toll)
        self._blocks: deque[tuple[int, Floats, Indices]] = deque()
        self._memory_steps = memory_steps

    def push(self, embeddings: Floats, end: int) -> Floats:
        """Takes the steps up to `end`, and gives each template's score at each."""
        scores, lengths = self._kernel.push(self.templates.scaled(embeddings))
        self._blocks.append((end, scores, lengths))
        while self._blocks[0][0] < end - self._memory_steps:
            self._blocks.popleft()
        return scores

    def best(self, earliest_end: int, latest_end: int) -> Match | None:
        """The one with the highest score."""
        found = []
        for end, scores, lengths in reversed(self._blocks):
            if end < earliest_end:
                break
            for row, template in enumerate(scores.argmax(axis=1).tolist()):
                if earliest_end <= (own_end := end - len(scores) + row + 1) <= latest_end:
                    found.append(self._match(scores[row, template], lengths[row, template], own_end, template))
        return max(found, default=None)

    def good(self, earliest_end: int) -> list[Match]:
        """Each match that is good enough to be cut out, in the order of their ends."""
        found = list[Match]()
        for end, scores, lengths in reversed(self._blocks):
            if end < earliest_end:
                break
            found[:0] = [
                self._match(scores[row, template], lengths[row, template], own_end, template)
                for row, template in np.argwhere(scores >= self.templates.inner_score).tolist()
                if (own_end := end - len(scores) + row + 1) >= earliest_end
            ]
        return found

    def under_way(self) -> list[Match]:
        """Each template's best match up to the last step, whether or not it has come to the template's end."""
        paths = enumerate(zip(*self._kernel.under_way(), strict=True))
        return [self._match(score, length, self._blocks[-1][0], template) for template, (score, length) in paths]

    def _match(self, score: float, length: int, end: int, template: int) -> Match:
        total = (float(score) - self.templates.toll) * int(length)
        return Match(float(score), end - int(length), end, template, total)
