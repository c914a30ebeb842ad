"""Runs an exported command model beside the native one."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnxruntime

from avedge import kernels
from avedge.arrays import Floats
from avedge.errors import ModelFileError
from avedge.features.gesture import AS_IS
from avedge.features.movement import DESCRIBERS
from avedge.features.observation import Bag, Observation
from avedge.features.runtime import open_graph
from avedge.features.voice.encoder import Encoder, by_thirds
from avedge.features.voice.utterances import Utterance, clip_utterances
from avedge.learn.export.decision import NONE
from avedge.media.clips import Clip
from avedge.media.decode import clip_sound
from avedge.model.commands import CommandModel, clip_motions
from avedge.model.graph_inputs import Arrays, Sources, inputs_for
from avedge.model.opinion import Opinion
from avedge.model.scorer import Scorer

TOLERANCE = 1e-3
_NEAR_TIE = 1e-4  # of the squared distance
_DESCRIPTOR_TOLERANCE = 0.05  # of their size: onnxruntime may fuse an 8-bit encoder's steps differently


@dataclass
class Agreement:
    trials: int = 0
    decisions: int = 0
    accepted: int = 0
    near_ties: int = 0
    largest_difference: float = 0.0  # of a score

    def __str__(self) -> str:
        decided = f"the same {self.decisions} decisions ({self.accepted} accepted), " if self.decisions else ""
        ties = f", {self.near_ties} near-ties between codewords" if self.near_ties else ""
        return f"checked against the model: {decided}scores within {self.largest_difference:.1e}{ties}"

    def compare(self, what: str, exported: Any, native: Any, scale: float = 1.0) -> None:
        difference = float(np.max(np.abs(np.subtract(exported, native)) / np.maximum(scale, np.abs(native))))
        demand(difference <= TOLERANCE, f"{what}, by {difference:.2g}")
        self.largest_difference = max(self.largest_difference, difference)


def demand(holds: object, what: str) -> None:
    if not holds:
        raise ModelFileError(
            f"the ONNX graph differs from the model in {what}, so it was not written;"
            " upgrade onnxruntime, or train with other settings"
        )


def sources_of(model: CommandModel, clip: Clip) -> Sources:
    """The clip's fullest utterance and its movement, where it has them and the model wants them."""
    sources: Sources = {}
    if "voice" in model.streams and (sound := clip_sound(clip)) is not None and (said := clip_utterances(sound)):
        sources["voice"] = said[0]
    motions = clip_motions(clip) if "gesture" in model.streams else []
    if motions and (seen := DESCRIBERS[model.gesture_descriptors].observe(motions, AS_IS)):
        sources["gesture"] = seen
    return sources


def run(session: onnxruntime.InferenceSession, inputs: Arrays) -> Arrays:
    return dict(zip((end.name for end in session.get_outputs()), session.run(None, inputs), strict=True))


def check_commands(
    model: CommandModel, graph: bytes, probes: Iterable[Sources], agreement: Agreement | None = None
) -> Agreement:
    """Each probe is tried whole, with each stream alone, and with its voice beside the previous one's gesture."""
    session, agreement = open_graph(graph), agreement or Agreement()
    previous: Sources = {}
    sensitivities = itertools.cycle((1.0, 0.2, 0.5))
    for whole in filter(None, probes):
        trials = [(whole, 0.5)]
        mixes = [{stream: source} for stream, source in whole.items()] if len(whole) > 1 else []
        trials += [(mix, next(sensitivities)) for mix in [*mixes, previous | dict([*whole.items()][:1])]]
        for sources, sensitivity in trials:
            results = run(session, inputs_for(session, sources, sensitivity))
            opinions = {s: _opinion(model, s, sources[s], results, agreement) for s in model.streams if s in sources}
            _compare_answers(model, opinions, sensitivity, results, agreement)
        previous = whole
    return agreement


def _compare_answers(
    model: CommandModel, opinions: dict[str, Opinion], sensitivity: float, results: Arrays, agreement: Agreement
) -> None:
    answer, joint = model.commands.decide(opinions, sensitivity), model.commands.joint
    named = [None if results[key] == NONE else model.commands.names[results[key]] for key in ("command", "best")]
    demand(named == [answer.command, answer.best], f"a decision ({named} for {[answer.command, answer.best]})")
    slopes = [scorer.acceptance.blend.score for scorer in model.streams.values()]
    slope = max(1, *slopes, joint.acceptance.blend.score if joint else 0)
    agreement.compare("its confidence", results["confidence"], answer.confidence, slope)
    agreement.trials += 1
    agreement.decisions += 1
    agreement.accepted += answer.command is not None


def _opinion(
    model: CommandModel, stream: str, source: Utterance | Observation, results: Arrays, agreement: Agreement
) -> Opinion:
    """The native opinion, given the graph's descriptors and codewords once those have proved as good as its own."""
    own = {name.removeprefix(f"{stream}_"): value for name, value in results.items() if name.startswith(f"{stream}_")}
    seen = _hear_as_the_graph(model.encoder, source, own) if isinstance(source, Utterance) else source
    scorer = model.streams[stream]
    seen = _with_graphs_codewords(scorer, scorer.kernel.project(seen), own, agreement)
    opinion = replace(scorer, kernel=replace(scorer.kernel, projection=None)).opinion(seen)
    assert opinion.distances is not None
    scores = scorer.heads.measure(scorer.kernel.values(opinion.distances)[None]).score[0]
    agreement.compare(f"the {stream}'s scores", own["scores"], scores)
    # Evidence is the scores times a slope, which can be steep.
    slope = max(1, scorer.acceptance.blend.score + scorer.acceptance.blend.lead)
    agreement.compare(f"the {stream}'s evidence", own["evidence"], opinion.evidence, slope)
    return opinion


class _Overhearing(Encoder):
    """Hears the samples that the graph's encoder heard, as an 8-bit encoder magnifies even their last bit."""

    def __init__(self, encoder: Encoder, window: Floats) -> None:
        vars(self).update(vars(encoder))
        self._heard = window

    def _window(self, utterance: Utterance) -> tuple[Floats, slice]:
        window, span = super()._window(utterance)
        demand(window.shape == self._heard.shape and np.allclose(window, self._heard, atol=1e-5), "the voice's samples")
        return self._heard, span


def _hear_as_the_graph(encoder: Encoder, utterance: Utterance, own: Mapping[str, Any]) -> Observation:
    native = _Overhearing(encoder, own["window"]).observe(utterance)
    track, condition = own["track"], float(own["used_condition"])
    if track.shape == native.track.shape:
        error = float(np.linalg.norm(track - native.track) / np.linalg.norm(native.track))
    else:  # a frame on the very edge of the speech
        error = abs(len(track) - len(native.track)) * _DESCRIPTOR_TOLERANCE / 2
    demand(max(error, abs(condition - native.condition)) <= _DESCRIPTOR_TOLERANCE, "the voice's descriptors")
    return replace(native, bags={"frames": by_thirds(track)}, track=track, condition=condition)


def _with_graphs_codewords(
    scorer: Scorer, projected: Observation, own: Mapping[str, Any], agreement: Agreement
) -> Observation:
    bags = {}
    for term in scorer.kernel.histograms:
        bag, exported = projected.bags[term.bag], own[f"{term.bag}_codewords"]
        native = kernels.nearest_codeword(bag.descriptors, term.codebook)
        near, far = (np.square(bag.descriptors - term.codebook[each]).sum(axis=1) for each in (native, exported))
        demand(np.all(far - near <= _NEAR_TIE * (near + term.codebook.var(axis=0).sum())), f"the {term.bag} codewords")
        agreement.near_ties += int((native != exported).sum())
        bags[term.bag] = Bag(
            np.where((native == exported)[:, None], bag.descriptors, term.codebook[exported]), bag.votes
        )
    return replace(projected, bags=bags)
