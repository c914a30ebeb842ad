"""Cuts an utterance into taught pieces in a row, such as a filler and two commands."""

import itertools

import numpy as np

from avedge.stream.search import Match, Search
from avedge.stream.templates import Templates
from avedge.stream.utterance import Utterance

_OVERLAP_STEPS = 5  # neighbouring words share a sound


def pieces_of(utterance: Utterance, templates: Templates) -> list[Utterance]:
    """By the best row of matches; none if that leaves a word out. What little it does leave goes to the nearest piece,
    so that a verifier hears everything."""
    count, said = len(utterance.marks), np.flatnonzero(utterance.marks)
    search = Search(templates, count)
    search.push(utterance.embeddings, count)
    row = _best_row(search.good(0))
    edges = [0, *(step for match in row for step in (match.first, match.end)), count]
    between = [utterance.marks[end:first].sum() for end, first in zip(edges[::2], edges[1::2], strict=True)]
    if not row or max(between) > templates.slack_steps:
        return []
    cuts = [0, *(_cut_between(*pair, utterance) for pair in itertools.pairwise(row)), count]
    spans = [said[(first <= said) & (said < end)] for first, end in itertools.pairwise(cuts)]
    return [utterance.part(int(span[0]), int(span[-1]) + 1) for span in spans if len(span)]


def _best_row(matches: list[Match]) -> list[Match]:
    """The matches with the highest sum of totals that hardly overlap. They come in the order of their ends."""
    best: list[tuple[float, list[Match]]] = [(0.0, [])]  # of those that end by each step
    for match in matches:
        best += [best[-1]] * (match.end + 1 - len(best))
        for end in range(match.first, min(match.first + _OVERLAP_STEPS, (match.first + match.end) // 2) + 1):
            total, row = best[end]
            if (total := total + match.total * (match.end - end) / (match.end - match.first)) > best[-1][0]:
                best[-1] = total, [*row, match]
    return best[-1][1]


def _cut_between(before: Match, after: Match, utterance: Utterance) -> int:
    """In the middle of what is no speech between them, or else halfway."""
    first, last = sorted((before.end, after.first))
    quiet = np.flatnonzero(~utterance.marks[first:last])
    return first + int(np.median(quiet)) if len(quiet) else (first + last) // 2
