"""Reasons to reject a decoded sentence: it fits the speech badly, another fits as well, or too little was taught."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from avedge.arrays import Floats
from avedge.model.words.lexicon import SILENCE_STATES, Lexicon, Path

_BARRED = 1e4


@dataclass(frozen=True)
class Limits:
    """The constants by which a decoded sentence is accepted."""

    lone_misfit: float = 2.0  # times the usual, where only one stream is there
    least_lead: float = 20.0  # in log likelihood, of each word over its best rival; training may raise it
    most_lone_error: float = 0.1  # the voice's expected word error rate, to be acted on without the lips
    fit_slope: float = 8.0  # puts a usual fit near the LLR of a usual command
    still_lips: float = 0.25  # of their usual movement: below this they get no weight
    lively_lips: float = 0.5  # and above this, all of it
    misfit_frames: int = 40  # of the worst-fitting stretch
    fewest_takes: int = 6  # of a word that is acted on
    most_rare_share: float = 0.1  # of the takes of a word's rivals, that may belong to words with fewer
    sensitivity_range: float = 6.0


def misfit(log_likelihoods: Floats, path: Path, window_frames: int) -> float:
    """How far a frame's state falls short of its best state: on average in the speech, plus at the worst stretch.

    The average shows other speech, and the worst stretch one word too many or untaught.
    """
    shortfalls = log_likelihoods.max(axis=1) - log_likelihoods[np.arange(len(path.states)), path.states]
    speech = shortfalls[path.states >= SILENCE_STATES]
    worst = sliding_window_view(shortfalls, min(window_frames, len(shortfalls))).mean(axis=1).max()
    return float(worst + (speech.mean() if len(speech) else 0))


def thinly_taught(lexicon: Lexicon, takes: Sequence[int], path: Path, limits: Limits) -> int | None:
    """A word with too few takes that was heard, or that may well have been said in the place of one that was.

    Such a word is heard as some other, and with no close rival to show it.
    """
    counts, edge, allowed = np.array(takes), len(lexicon.words), np.isfinite(lexicon.order_costs)
    said, rare = [edge, *(span.word for span in path.spans), edge], counts < limits.fewest_takes
    for before, word, after in zip(said, said[1:], said[2:], strict=False):
        rivals = allowed[before, :edge] & allowed[:edge, after]
        if rare[word] or counts[rivals & rare].sum() > limits.most_rare_share * counts[rivals].sum():
            return word if rare[word] else int((rivals & rare).argmax())
    return None


def weakest_word(lexicon: Lexicon, gains: Floats, penalty: float, path: Path) -> tuple[int, float]:
    """The word that is most easily done without, and how much the best path loses without it."""
    leads = []
    for word, first, end in path.spans:
        barred = gains.copy()
        barred[first:end, lexicon.states_of(word)] -= _BARRED
        leads.append((min(path.total - lexicon.decode(barred, penalty).total, _BARRED), word))
    lead, word = min(leads, default=(math.inf, -1))
    return word, lead
