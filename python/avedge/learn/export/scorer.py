"""`model/scorer.py` and `model/joint.py` as a graph: from descriptors to evidence."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from avedge.learn.export.alignment import Alignment
from avedge.learn.export.histograms import compare, kernel_of, nearest_codeword, normalised, one_hot
from avedge.learn.export.tensor import Tensor, concatenate, constant, stack, where
from avedge.model import scorer as native
from avedge.model.joint import JointScorer
from avedge.model.scorer import IGNORED, Acceptance, Heads, Scorer
from avedge.model.terms import HistogramTerm, Projection


@dataclass(frozen=True)
class Described:
    """An `Observation`, less what the model has no use for."""

    descriptors: Mapping[str, Tensor]
    votes: Mapping[str, Tensor]
    track: Tensor | None
    condition: Tensor


def score(scorer: Scorer, seen: Described) -> dict[str, Tensor]:
    """The heads' scores, the evidence, each bag's codewords, and the terms' summed distances for joint heads."""
    kernel, results, distances = scorer.kernel, {}, []
    for term in kernel.histograms:
        nearest = nearest_codeword(_projected(seen.descriptors[term.bag], kernel.projection), term.codebook)
        results[f"{term.bag}_codewords"] = nearest
        distances.append(_distances(term, nearest, seen))
    alignment = None
    if kernel.alignment and seen.track:
        alignment = Alignment(kernel.alignment, _projected(seen.track, kernel.projection))
        distances.append(alignment.distances().to(np.float64))
    terms = stack(distances)
    if kernel.form:
        values = kernel_of(kernel.form, terms.sum(0))
    else:
        values = ((terms / -kernel.scales[:, None]).op("Exp") * kernel.weights[:, None]).sum(0)
    scores, evidence = _judge(scorer.heads, scorer.acceptance, values, seen.condition, alignment)
    return results | {"scores": scores, "evidence": evidence, "distances": terms.sum(0)}


def joint_evidence(joint: JointScorer, distances: Mapping[str, Tensor]) -> Tensor:
    values = [kernel_of(term.form, stack([distances[s] for s in term.streams]).sum(0)) for term in joint.terms]
    return _judge(joint.heads, joint.acceptance, concatenate(values), constant(1.0), None)[1]


def _projected(rows: Tensor, projection: Projection | None) -> Tensor:
    if projection is None:
        return rows
    projected = (rows - projection.mean) @ projection.matrix
    return projected / (projected.norm(keepdims=True) + 1e-9)


def _distances(term: HistogramTerm, nearest: Tensor, seen: Described) -> Tensor:
    hits, references = one_hot(nearest, len(term.codebook)), constant(term.stored_histograms).to(np.float32)
    if term.plain_norm:
        return compare(term.comparison, normalised(hits.sum(0).to(np.float64), term.plain_norm), references)
    counts = (seen.votes[term.bag].transpose(1, 0) @ hits).reshape(-1)
    return compare(term.comparison, normalised(counts, "l1"), normalised(references * references, "l1"))


def _judge(
    heads: Heads, acceptance: Acceptance, kernel: Tensor, condition: Tensor, alignment: Alignment | None
) -> tuple[Tensor, Tensor]:
    """`Heads.measure`, the recheck and `Acceptance.evidence`."""
    blend, (ignored_rows, *members) = acceptance.blend, heads.members.values()
    scores = (kernel.new_axis(0) @ heads.coefficients)[0] + heads.intercepts
    leaders, _ = concatenate([scores, scores.like([0])]).largest(2)
    lead = scores - where(scores.equals(leaders[0]), leaders[1], leaders[0])
    closeness = stack([_nearest_mean(kernel, rows) for rows in members])
    per_class = blend.score * scores + blend.lead * lead + blend.closeness * closeness

    found = part = kernel.like(0)
    if blend.found and alignment:
        width = max(map(len, members))
        rows = constant([np.pad(each, (0, width - len(each)), constant_values=IGNORED) for each in members])
        rows = rows[per_class.argmax()]
        _, order = where(rows >= 0, kernel[rows], -np.inf).largest(min(width, native._MOST_NEAREST))
        found, part = map(kernel.like, alignment.recheck(rows[order], rows[order] >= 0))
    evidence = per_class + blend.found * found + blend.noise * (1 - condition.to(np.float64)) - acceptance.bar
    if acceptance.least_closeness is None:
        return scores, evidence

    ignored = kernel.like(0)
    if len(ignored_rows):
        ignored = (_nearest_mean(kernel, ignored_rows) + kernel[ignored_rows].max().at_least(0)) / 2
    least = ignored.at_least(acceptance.least_closeness)
    ceiling = native._EVIDENCE_PER_CLOSENESS * (closeness[evidence.argmax()] - least)
    if acceptance.least_part is not None:
        ceiling = ceiling.at_most(native._EVIDENCE_PER_PART * (part - acceptance.least_part))
    return scores, evidence.max().at_most(ceiling) + blend.contrast * (evidence - evidence.max())


def _nearest_mean(kernel: Tensor, rows: np.ndarray) -> Tensor:
    count = native.nearest_count(len(rows))
    return kernel[rows].largest(count)[0].mean() if count else kernel.like(0)
