"""Runs an exported command model beside the native one."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnxruntime

from avedge.arrays import Floats
from avedge.errors import ModelFileError
from avedge.features.observation import Bag, Observation
from avedge.features.runtime import open_graph
from avedge.features.voice.encoder import Encoder, observation_of
from avedge.media.clips import Clip
from avedge.model.classifier import Scores
from avedge.model.commands import CommandModel
from avedge.model.decision import NONE
from avedge.model.graph_inputs import Arrays, Sources, inputs_for, source_of
from avedge.model.kernel import Kernel
from avedge.recognise.clips import segmented
from avedge.stream.base import final_segments
from avedge.stream.utterance import Utterance
from avedge.stream.voice import VoiceStream

_MOST_PROBES = 8
TOLERANCE = 1e-3
_NEAR_TIE = 1e-4  # of the squared distance
_EMBEDDING_TOLERANCE = 0.05  # of their size: onnxruntime may fuse an 8-bit encoder's steps differently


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
    """The longest segment that the clip has for each of the model's streams."""
    sources: Sources = {}
    for name, updates in segmented(model, clip).items():
        stream, finals = model.streams[name], final_segments(updates)
        longest = max(finals, key=lambda each: each.end_s - each.start_s) if finals else stream.whole(clip)
        if longest and (source := source_of(stream, longest)):
            sources[name] = source
    return sources


def reference_probes(model: CommandModel) -> Iterator[Sources]:
    """Observations that the model accepts, rebuilt from a reference of some commands, those with a rule first."""
    commands = model.commands
    for index in sorted(range(len(model.names)), key=lambda index: model.names[index] not in commands.rules)[
        :_MOST_PROBES
    ]:
        yield {
            stream: _rebuilt(classifier.kernel, int((classifier.svms.classes == own).argmax()))
            for stream, classifier in model.classifiers.items()
            if (own := commands.classes[stream][index]) >= 0
        }


def _rebuilt(kernel: Kernel, reference: int) -> Observation:
    def raw(rows: Floats) -> Floats:
        return (
            np.asarray(rows @ np.linalg.pinv(kernel.whitening.matrix) + kernel.whitening.mean)
            if kernel.whitening
            else rows
        )

    bags = {term.bag: term.bag_of(reference) for term in kernel.histograms}
    embeddings = kernel.dtw.templates[reference] if kernel.dtw else np.zeros((0, 0), np.float32)
    return Observation(
        {name: Bag(raw(bag.descriptors), bag.votes) for name, bag in bags.items()}, raw(embeddings), 0, 0, 1
    )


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
            scores = {s: _scores(model, s, sources[s], results, agreement) for s in model.streams if s in sources}
            _compare_answers(model, scores, sensitivity, results, agreement)
        previous = whole
    return agreement


def _compare_answers(
    model: CommandModel, scores: dict[str, Scores], sensitivity: float, results: Arrays, agreement: Agreement
) -> None:
    answer, joint = model.commands.decide(scores, sensitivity).answer, model.commands.joint
    named = [None if results[key] == NONE else model.names[results[key]] for key in ("command", "best")]
    demand(named == [answer.command, answer.best], f"a decision ({named} for {[answer.command, answer.best]})")
    slope = max(each.calibration.steepness for each in (*model.classifiers.values(), joint) if each)
    agreement.compare("its confidence", results["confidence"], answer.confidence, slope)
    agreement.trials += 1
    agreement.decisions += 1
    agreement.accepted += answer.command is not None


def _scores(
    model: CommandModel, name: str, source: Utterance | Observation, results: Arrays, agreement: Agreement
) -> Scores:
    """The native scores, given the graph's embeddings and codewords once those have proved as good as its own."""
    own = {key.removeprefix(f"{name}_"): value for key, value in results.items() if key.startswith(f"{name}_")}
    stream, classifier = model.streams[name], model.classifiers[name]
    if isinstance(source, Utterance):
        assert isinstance(stream, VoiceStream)
        source = _embedded_as_by_graph(stream.encoder, source, own)
    kernel = classifier.kernel
    whitened = kernel.whitening(source) if kernel.whitening else source
    natives, codewords = (
        kernel.quantise(whitened),
        {term.bag: own[f"{term.bag}_codewords"] for term in kernel.histograms},
    )
    for term in kernel.histograms:
        near, far = (
            np.square(whitened.bags[term.bag].descriptors - term.codebook[each[term.bag]]).sum(axis=1)
            for each in (natives, codewords)
        )
        demand(np.all(far - near <= _NEAR_TIE * (near + term.codebook.var(axis=0).sum())), f"the {term.bag} codewords")
        agreement.near_ties += int((natives[term.bag] != codewords[term.bag]).sum())
    scores = classifier.score(source, codewords)
    agreement.compare(f"the {name}'s scores", own["scores"], scores.svm_scores)
    agreement.compare(f"the {name}'s evidence", own["evidence"], scores.llrs, classifier.calibration.steepness)
    return scores


def _embedded_as_by_graph(encoder: Encoder, utterance: Utterance, own: Arrays) -> Observation:
    start, stop = utterance.speech.start, utterance.speech.stop
    window = encoder.window(utterance.samples, start, stop)
    demand(window.shape == own["window"].shape and np.allclose(window, own["window"], atol=1e-5), "the voice's samples")
    native, native_quality = encoder.embed(
        own["window"], stop - start
    )  # an 8-bit encoder magnifies even their last bit
    embeddings, quality = own["track"], float(own["used_condition"])
    if embeddings.shape == native.shape:
        error = float(np.linalg.norm(embeddings - native) / np.linalg.norm(native))
    else:  # a frame on the very edge of the speech
        error = abs(len(embeddings) - len(native)) * _EMBEDDING_TOLERANCE / 2
    demand(max(error, abs(quality - native_quality)) <= _EMBEDDING_TOLERANCE, "the voice's embeddings")
    return observation_of(embeddings, quality)
