"""A command model as one graph: its inputs, its outputs and its metadata. What lies between is traced from `model`."""

import json
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from avedge.features.observation import Bag, Observation
from avedge.features.voice.encoder import observation_of
from avedge.learn.export.check import Agreement, check_commands, reference_probes, sources_of
from avedge.learn.graph import Graph, Shape
from avedge.media.clips import Clip
from avedge.media.sound import SAMPLE_RATE
from avedge.model.classifier import Classifier, Scores
from avedge.model.commands import CommandModel
from avedge.model.decision import NONE
from avedge.model.kernel import Kernel
from avedge.recognise.contract import DEFAULT_SENSITIVITY
from avedge.stream.gesture import GestureStream
from avedge.stream.voice import VoiceStream

_Outputs = dict[str, tuple[Any, Shape]]


def checked_graph(model: CommandModel, clips: Iterable[Clip]) -> tuple[bytes, Agreement]:
    graph = command_graph(model)
    agreement = check_commands(model, graph, (sources_of(model, clip) for clip in clips))
    if agreement.trials:
        # Clips may all be rejected, which would leave acceptance untried. The references are embeddings, so they go
        # through the same graph less its encoder.
        check_commands(model, command_graph(model, with_encoder=False), reference_probes(model), agreement)
    return graph, agreement


def command_graph(model: CommandModel, *, with_encoder: bool = True) -> bytes:
    """Without its encoder, the graph takes the voice's embeddings as it takes the gesture's."""
    op, scores, details = Graph(), {}, _Outputs()
    present = {name: op.input(f"{name}_present", [], bool) for name in model.streams}
    for name, stream in model.streams.items():
        encoded = stream if with_encoder and isinstance(stream, VoiceStream) else None
        scores[name], own = _stream(op, name, model.classifiers[name], present[name], encoded)
        details |= own
    sensitivity: Any = op.input("sensitivity", []).astype(float)
    outcome = model.commands.fuse(scores, model.commands.fusion.threshold(sensitivity), present, present)
    anything, count = np.stack([*present.values()]).any(), len(model.names)  # type: ignore[list-item]
    outputs: _Outputs = {
        "command": (outcome.command, []),
        "best": (np.where(anything, outcome.best, NONE), []),
        "confidence": (np.where(anything, outcome.confidence, 0), []),
        "evidence": (outcome.llrs, [count]),
        "margins": (outcome.margins, [count]),
        "weights": (outcome.weights, [len(scores)]),
    }
    return op.finish(outputs | details, {name: json.dumps(value) for name, value in metadata(model).items()})


def _stream(
    op: Graph, name: str, classifier: Classifier, present: Any, voice: VoiceStream | None
) -> tuple[Scores, _Outputs]:
    kernel, (references, classes) = classifier.kernel, classifier.svms.coefficients.shape
    quality: Any = op.input(f"{name}_condition", [])
    shapes: dict[str, Shape] = {"evidence": [classes], "scores": [classes], "used_condition": []}
    shapes |= {"distances": [len(kernel.titles), references]}
    shapes |= {f"{term.bag}_codewords": [f"{name}_{term.bag}_rows"] for term in kernel.histograms}
    if voice:
        samples: Any = op.input(f"{name}_samples", ["samples"])
        span = op.input(f"{name}_span", [2], np.int64)
        shapes |= {"window": [f"{name}_window_samples"], "track": [f"{name}_steps", f"{name}_dimensions"]}
    else:
        given = _observation_inputs(op, name, kernel, quality)

    def compute() -> dict[str, Any]:
        steps: dict[str, Any] = {}
        if voice:
            window = voice.encoder.window(samples, span[0], span[1])
            embeddings, measured = voice.encoder.embed(window, span[1] - span[0])
            observation = observation_of(embeddings, np.where(quality < 0, measured, quality).astype(np.float32))
            steps = {"window": window, "track": embeddings}
        else:
            observation = given
        scores = replace(classifier, kernel=_as_stored(op, kernel)).score(observation)
        steps |= {f"{bag}_codewords": each for bag, each in scores.codewords.items()}
        return steps | {
            "evidence": scores.llrs,
            "scores": scores.svm_scores,
            "used_condition": scores.quality,
            "distances": scores.distances,
        }

    results: dict[str, Any] = op.only_if(present, compute, shapes)
    scores = Scores(
        results["evidence"], classifier.error, results["used_condition"].astype(float), results.pop("distances")
    )
    return scores, {f"{name}_{key}": (value, shapes[key]) for key, value in results.items()}


def _as_stored(op: Graph, kernel: Kernel) -> Kernel:
    """With its 8-bit references as constants, so that the graph unpacks them too and stays a quarter of the size."""
    constant: Any = op.tensor
    terms = tuple(replace(term, stored_histograms=constant(term.stored_histograms)) for term in kernel.histograms)
    dtw = kernel.dtw and replace(kernel.dtw, stored_templates=constant(kernel.dtw.stored_templates))
    return replace(kernel, histograms=terms, dtw=dtw)


def _observation_inputs(op: Graph, stream: str, kernel: Kernel, quality: Any) -> Observation:
    def rows(name: str, count: str, stored: np.ndarray) -> Any:
        return op.input(name, [count, len(kernel.whitening.matrix if kernel.whitening else stored[0])])

    bags = {}
    for term in kernel.histograms:
        name = f"{stream}_{term.bag}"
        descriptors = rows(name, f"{name}_rows", term.codebook)
        votes: Any = term.cells and op.input(f"{name}_votes", [f"{name}_rows", term.cells])
        bags[term.bag] = Bag(descriptors, votes)
    embeddings: Any = kernel.dtw and rows(f"{stream}_track", f"{stream}_steps", kernel.dtw.stored_templates)
    return Observation(bags, embeddings, 0, 0, quality)


def metadata(model: CommandModel) -> dict[str, object]:
    calibrated: dict[str, Any] = {**model.classifiers, "joint": model.commands.joint}
    gesture = model.streams.get(GestureStream.tag)
    return {
        "kind": model.tag,
        "method": model.method,
        "commands": model.names,
        "streams": list(model.streams),
        "classes": model.commands.classes,
        "rules": model.commands.rules,
        "thresholds": {name: asdict(each.calibration) for name, each in calibrated.items() if each},
        "sensitivity": DEFAULT_SENSITIVITY,
        "sample_rate": SAMPLE_RATE,
        "gesture_descriptors": gesture and gesture.option,
        "descriptor_versions": model.versions,
    }
