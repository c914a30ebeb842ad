"""A command model as one graph: its inputs, its outputs and its metadata."""

from dataclasses import asdict

import numpy as np

from avedge.learn.encoders.graph import Shape
from avedge.learn.export import voice
from avedge.learn.export.decision import Heard, decide
from avedge.learn.export.scorer import Described, joint_evidence, score
from avedge.learn.export.tensor import Interface, Tensor, only_if, recording
from avedge.media.sound import SAMPLE_RATE
from avedge.model.commands import KIND, CommandModel
from avedge.model.decision import DEFAULT_SENSITIVITY
from avedge.model.scorer import Kernel


def command_graph(model: CommandModel, *, with_encoder: bool = True) -> bytes:
    """Without its encoder, the graph takes the voice's descriptors as it takes the gesture's."""
    with recording():
        ends, heard, distances = Interface(), {}, {}
        streams = {stream: _stream(ends, model, stream, with_encoder) for stream in model.streams}
        for stream, (present, results, _) in streams.items():
            condition = results["used_condition"].to(np.float64)
            heard[stream] = Heard(present, results["evidence"], condition, model.streams[stream].error)
            distances[stream] = results.pop("distances")
        joint = joint_evidence(model.commands.joint, distances) if model.commands.joint else None
        answer = decide(model.commands, heard, joint, ends.input("sensitivity", []).to(np.float64))

        count = len(model.commands.names)
        shapes: dict[str, Shape] = {"evidence": [count], "margins": [count], "weights": [len(streams)]}
        for name, value in answer.items():
            ends.output(name, value, shapes.get(name, []))
        for stream, (_, results, shapes) in streams.items():
            for name, value in results.items():
                ends.output(f"{stream}_{name}", value, shapes[name])
        return ends.finish(_facts(model))


def _stream(
    ends: Interface, model: CommandModel, stream: str, with_encoder: bool
) -> tuple[Tensor, dict[str, Tensor], dict[str, Shape]]:
    """Whether it is present, and its results with their shapes."""
    scorer = model.streams[stream]
    references, classes = scorer.heads.coefficients.shape
    shapes: dict[str, Shape] = {
        "evidence": [classes],
        "scores": [classes],
        "used_condition": [],
        "distances": [references],
    }
    shapes |= {f"{term.bag}_codewords": [f"{stream}_{term.bag}_rows"] for term in scorer.kernel.histograms}
    present, condition = ends.input(f"{stream}_present", [], bool), ends.input(f"{stream}_condition", [])
    if stream != "voice" or not with_encoder:
        given = _descriptors(ends, stream, scorer.kernel, condition)
        return present, only_if(present, lambda: score(scorer, given) | {"used_condition": condition}, shapes), shapes
    samples, span = ends.input("voice_samples", ["samples"]), ends.input("voice_span", [2], np.int64)
    shapes |= {"window": ["voice_window_samples"], "track": ["voice_steps", "voice_dimensions"]}

    def compute() -> dict[str, Tensor]:
        seen, window = voice.describe(model.encoder, samples, span, condition)
        steps = {"window": window, "track": seen.descriptors["frames"], "used_condition": seen.condition}
        return score(scorer, seen) | steps

    return present, only_if(present, compute, shapes), shapes


def _descriptors(ends: Interface, stream: str, kernel: Kernel, condition: Tensor) -> Described:
    def width(stored: np.ndarray) -> int:
        return len(kernel.projection.matrix if kernel.projection else stored[0])

    descriptors, votes, track = {}, {}, None
    for term in kernel.histograms:
        name = f"{stream}_{term.bag}"
        descriptors[term.bag] = ends.input(name, [f"{name}_rows", width(term.codebook)])
        if not term.plain_norm:
            cells = term.stored_histograms.shape[1] // len(term.codebook)
            votes[term.bag] = ends.input(f"{name}_votes", [f"{name}_rows", cells])
    if kernel.alignment:
        track = ends.input(f"{stream}_track", [f"{stream}_steps", width(kernel.alignment.stored_tracks)])
    return Described(descriptors, votes, track, condition)


def _facts(model: CommandModel) -> dict[str, object]:
    thresholds = {stream: asdict(scorer.acceptance) for stream, scorer in model.streams.items()}
    if model.commands.joint:
        thresholds["joint"] = asdict(model.commands.joint.acceptance)
    return {
        "kind": KIND,
        "method": model.method,
        "commands": model.commands.names,
        "streams": list(model.streams),
        "classes": model.commands.classes,
        "rules": model.commands.rules,
        "thresholds": thresholds,
        "sensitivity": DEFAULT_SENSITIVITY,
        "sample_rate": SAMPLE_RATE,
        "gesture_descriptors": model.gesture_descriptors if "gesture" in model.streams else None,
        "descriptor_versions": model.descriptor_versions,
    }
