"""The words, their states and their order, as networks for the Viterbi decoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from avedge import kernels
from avedge.arrays import Floats, Indices

SILENCE_STATES = 3


class Span(NamedTuple):
    word: int
    first: int  # frame
    end: int


class Path(NamedTuple):
    states: Indices  # for each frame; empty where the frames are too few for any path
    total: float
    spans: list[Span]


@dataclass(frozen=True, eq=False)
class Lexicon:
    """States are numbered with those of silence first, then each word's."""

    words: tuple[str, ...]
    states_per_word: int
    stay_probabilities: Floats  # [states]
    order_costs: Floats  # from each word, then the start, to each word, then the end; inf where it may not follow

    def states_of(self, word: int) -> slice:
        first = SILENCE_STATES + word * self.states_per_word
        return slice(first, first + self.states_per_word)

    def spelled(self, path: Path) -> list[str]:
        return [self.words[span.word] for span in path.spans]

    def decode(self, gains: Floats, penalty: float) -> Path:
        """The best sequence for gains of [frames, states]. Each word costs the insertion `penalty`."""
        return self.network.best_path(gains, penalty)

    def align(self, gains: Floats, words: Sequence[int]) -> Path:
        """The best path that says just these words."""
        order_costs = np.where(np.roll(np.eye(len(words) + 1), 1, axis=1), 0, np.inf).astype(np.float32)
        return Network(self, words, order_costs).best_path(gains, 0.0)

    @cached_property
    def network(self) -> "Network":
        return Network(self, range(len(self.words)), self.order_costs)


class Network:
    """A chain for each word, then a silence after each word, so that a pause keeps the order, then the first one."""

    def __init__(self, lexicon: Lexicon, words: Sequence[int], order_costs: Floats) -> None:
        count, states = len(words), np.arange(len(lexicon.stay_probabilities))
        self._words = words
        self.lengths = np.repeat([lexicon.states_per_word, SILENCE_STATES], [count, count + 1])
        chains = [states[lexicon.states_of(word)] for word in words] + [states[:SILENCE_STATES]] * (count + 1)
        self.columns = np.concatenate(chains)
        stay = lexicon.stay_probabilities[self.columns]
        self.state_costs = -np.log(np.column_stack([stay, 1 - stay]))

        edge = 2 * count + 1  # the row of the start, and the column of the end
        spoken, silences = np.append(np.arange(count), edge), np.arange(count, edge)
        self._links = np.full((edge + 1, edge + 1), np.inf, np.float32)
        self._links[np.ix_(spoken, spoken)] = self._links[np.ix_(silences, spoken)] = order_costs
        self._links[spoken, silences] = self._links[silences, silences] = 0

    def link_costs(self, penalty: float) -> Floats:
        costs = self._links.copy()
        costs[:, : len(self._words)] += penalty
        return costs

    def best_path(self, gains: Floats, penalty: float) -> Path:
        places, total = kernels.decode(gains, self.lengths, self.columns, self.state_costs, self.link_costs(penalty))
        firsts = np.cumsum(self.lengths) - self.lengths
        entries = np.flatnonzero(np.diff(places, prepend=-1))
        chains = np.searchsorted(firsts, places[entries], side="right") - 1
        begun = places[entries] == firsts[chains]
        edges = [*entries[begun].tolist(), len(places)]
        visits = zip(chains[begun].tolist(), edges, edges[1:], strict=False)
        spans = [Span(self._words[chain], first, end) for chain, first, end in visits if chain < len(self._words)]
        return Path(self.columns[places], total, spans)
