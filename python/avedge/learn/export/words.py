"""A connected-word model's state likelihoods as a graph, and their check. Decoding stays outside."""

import json
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import numpy as np

from avedge.features.cepstra import FRAME_S
from avedge.features.lips.describe import clip_mouths, describe
from avedge.features.runtime import open_graph
from avedge.learn.export.check import Agreement, demand, run
from avedge.learn.graph import Graph, Shape
from avedge.learn.graph.functions import NOISE_SAMPLES
from avedge.media.clips import Clip
from avedge.media.decode import clip_sound
from avedge.media.sound import SAMPLE_RATE
from avedge.model.words.gaussians import Gaussians
from avedge.model.words.lexicon import SILENCE_STATES
from avedge.model.words.model import LIPS, VOICE, AcousticModel, WordModel
from avedge.stream.utterance import is_audible

_FRAME_TOLERANCE = 0.01  # of their size
_SNR_TOLERANCE_DB = 0.1


def word_graph(model: WordModel) -> bytes:
    op, states = Graph(), len(model.lexicon.stay_probabilities)
    samples: Any = op.input("voice_samples", ["samples"])
    frames, _, snr_db = model.mfcc.describe(samples)
    index = model.voice_model_for(snr_db)
    outputs: dict[str, tuple[Any, Shape]] = {
        "voice_log_likelihoods": (
            np.stack([each.gaussians.log_likelihoods(frames) for each in model.voice])[index],
            ["frames", states],
        ),
        "voice_frames": (frames, ["frames", _width(model.voice[0].gaussians)]),
        "voice_clarity_db": (snr_db, []),
        "voice_reader": (index, []),
    }
    if lips := model.lips:
        mouths: Any = op.input("lips_frames", ["lips_rows", _width(lips.gaussians)])
        name, shape = "lips_log_likelihoods", ("lips_rows", states)
        seen = op.only_if(
            mouths.shape[0] > 0, lambda: {name: op.tensor(lips.gaussians.log_likelihoods(mouths))}, {name: shape}
        )
        outputs[name] = seen[name], shape
    return op.finish(outputs, {name: json.dumps(value) for name, value in _metadata(model).items()})


def _width(gaussians: Gaussians) -> int:
    return len(gaussians.projection) // len(gaussians.offsets)


def _metadata(model: WordModel) -> dict[str, object]:
    lexicon, models = model.lexicon, {VOICE: model.voice, LIPS: [model.lips] if model.lips else []}
    measures = [each.name for each in fields(AcousticModel) if each.type is float]
    return {
        "kind": model.tag,
        "words": lexicon.words,
        "streams": model.streams,
        "silence_states": SILENCE_STATES,
        "states_per_word": lexicon.states_per_word,
        "stay_chances": lexicon.stay_probabilities.tolist(),
        "order_costs": np.where(np.isfinite(lexicon.order_costs), lexicon.order_costs, np.array(None)).tolist(),
        "readers": {s: [{name: getattr(one, name) for name in measures} for one in each] for s, each in models.items()},
        "variance_ratio": model.variance_ratio,
        "sample_rate": SAMPLE_RATE,
        "frame_s": FRAME_S,
        "descriptor_versions": model.versions,
    }


def checked_graph(model: WordModel, clips: Iterable[Clip]) -> tuple[bytes, Agreement]:
    session, agreement = open_graph(graph := word_graph(model)), Agreement()
    for clip in clips:
        if (sound := clip_sound(clip)) is None or not is_audible(sound := sound[:NOISE_SAMPLES]):
            continue
        native, inputs = model.mfcc.describe(sound), {"voice_samples": sound}
        if model.lips:
            inputs["lips_frames"] = _lip_frames(model, model.lips.gaussians, clip, len(native.frames))
        results = run(session, inputs)
        frames, snr_db = results["voice_frames"], float(results["voice_clarity_db"])
        demand(
            np.linalg.norm(frames - native.frames) <= _FRAME_TOLERANCE * np.linalg.norm(frames), "the voice's frames"
        )
        demand(abs(snr_db - native.snr_db) <= _SNR_TOLERANCE_DB, "the voice's SNR")
        expected = {VOICE: model.voice[model.voice_model_for(snr_db)].gaussians.log_likelihoods(frames)}
        if model.lips:
            expected[LIPS] = model.lips.gaussians.log_likelihoods(inputs["lips_frames"])
        for stream, logs in expected.items():
            agreement.compare(f"the {stream}'s likelihoods", results[f"{stream}_log_likelihoods"], logs)
        agreement.trials += 1
    return graph, agreement


def _lip_frames(model: WordModel, gaussians: Gaussians, clip: Clip, count: int) -> np.ndarray:
    """The clip's; or if it shows no face, frames that lie among the states."""
    mouths = clip_mouths(clip)
    if mouths and model.usual_mouth is not None and (track := describe(mouths, model.usual_mouth, count)):
        return track.frames
    steady = gaussians.projection.reshape(len(gaussians.offsets), _width(gaussians), -1).sum(axis=0)
    return np.asarray(np.repeat(gaussians.means[0] @ np.linalg.pinv(steady, 1e-3), 4, axis=0), np.float32)
