"""Descriptors that a model accepts, rebuilt from its own references. It holds no recordings to check an export with."""

from collections.abc import Iterator

import numpy as np

from avedge.arrays import Floats
from avedge.features.observation import Bag, Observation
from avedge.model.commands import CommandModel
from avedge.model.graph_inputs import Sources
from avedge.model.scorer import Scorer
from avedge.model.terms import HistogramTerm

_MOST_COMMANDS = 8
_PLAIN_DESCRIPTORS = 500


def reference_probes(model: CommandModel) -> Iterator[Sources]:
    """One take of each of some commands: those with a rule first."""
    commands = model.commands
    ruled_first = sorted(range(len(commands.names)), key=lambda index: commands.names[index] not in commands.rules)
    for index in ruled_first[:_MOST_COMMANDS]:
        yield {
            stream: _observation(scorer, int(scorer.heads.members[own][0]))
            for stream, scorer in model.streams.items()
            if (own := commands.classes[stream][index]) >= 0
        }


def _observation(scorer: Scorer, reference: int) -> Observation:
    kernel = scorer.kernel

    def unprojected(rows: Floats) -> Floats:
        projection = kernel.projection
        return np.asarray(rows @ np.linalg.pinv(projection.matrix) + projection.mean) if projection else rows

    bags = {term.bag: _bag(term, reference) for term in kernel.histograms}
    track = kernel.alignment.tracks[reference] if kernel.alignment else np.zeros((0, 0), np.float32)
    return Observation(
        {name: Bag(unprojected(bag.descriptors), bag.votes) for name, bag in bags.items()}, unprojected(track), 0, 0, 1
    )


def _bag(term: HistogramTerm, reference: int) -> Bag:
    """Codewords that give the reference's histogram."""
    histogram = term.histograms[reference]
    if not term.plain_norm:
        return Bag(term.codebook, histogram.reshape(-1, len(term.codebook)).T)
    counts = histogram if term.plain_norm == "none" else histogram / histogram.sum() * _PLAIN_DESCRIPTORS
    descriptors = np.repeat(term.codebook, np.round(counts[: len(term.codebook)]).astype(int), axis=0)
    return Bag(descriptors, np.ones((len(descriptors), 1), np.float32))
