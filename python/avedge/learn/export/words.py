"""A connected-word model's state likelihoods as a graph, and their check. Decoding stays outside."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from itertools import pairwise

import numpy as np
import onnx

from avedge.features import cepstra as native
from avedge.features.cepstra import CEPSTRA, FRAME_S, audible
from avedge.features.lips.describe import clip_mouths, describe
from avedge.features.runtime import open_graph
from avedge.learn.export.check import Agreement, demand, run
from avedge.learn.export.tensor import Interface, Tensor, arange, constant, inline, only_if, recording, stack
from avedge.media.clips import Clip
from avedge.media.decode import clip_sound
from avedge.media.sound import SAMPLE_RATE
from avedge.model.words.gaussians import Gaussians
from avedge.model.words.lexicon import SILENCE_STATES
from avedge.model.words.model import KIND, Reader, WordModel

_FLOOR_SAMPLES = 16 * SAMPLE_RATE  # the noise floor is stored, as no operator draws numpy's numbers; then it repeats
_FRAME_TOLERANCE = 0.01  # of their size
_CLARITY_TOLERANCE_DB = 0.1


def word_graph(model: WordModel) -> bytes:
    states = len(model.lexicon.stay_chances)
    with recording():
        ends = Interface()
        samples = _levelled(ends.input("voice_samples", ["samples"]))
        frames, clarity_db = _frames(model, samples), _clarity_db(samples)
        distances = ((clarity_db + 1) / [each.condition + 1 for each in model.voice]).op("Log").op("Abs")
        reader = (0 - distances).argmax()
        heard = stack([_log_likelihoods(each.gaussians, frames) for each in model.voice])[reader]
        ends.output("voice_log_likelihoods", heard, ["frames", states])
        ends.output("voice_frames", frames, ["frames", _width(model.voice[0].gaussians)])
        ends.output("voice_clarity_db", clarity_db, [])
        ends.output("voice_reader", reader, [])
        if lips := model.lips:
            mouths, name = ends.input("lips_frames", ["lips_rows", _width(lips.gaussians)]), "lips_log_likelihoods"
            seen = only_if(
                mouths.size() > 0,
                lambda: {name: _log_likelihoods(lips.gaussians, mouths)},
                {name: ["lips_rows", states]},
            )
            ends.output(name, seen[name], ["lips_rows", states])
        return ends.finish(_facts(model))


def _width(gaussians: Gaussians) -> int:
    return len(gaussians.projection) // len(gaussians.offsets)


def _log_likelihoods(gaussians: Gaussians, frames: Tensor) -> Tensor:
    factors, constants = gaussians.quadratic
    points = _with_neighbours(frames, gaussians.offsets).reshape(frames.size(), -1) @ gaussians.projection
    logs: Tensor = (points * points).op("Concat", points, axis=1).to(np.float64) @ factors + constants
    logs = logs.reshape(-1, *gaussians.log_priors.shape)
    top = logs.max(1)
    return (top + (logs - top.new_axis(1)).op("Exp").sum(1).op("Log")).to(np.float32)


def _with_neighbours(rows: Tensor, offsets: Sequence[int]) -> Tensor:
    return rows[(arange(rows.size()).new_axis(1) + np.array(offsets)).at_least(0).at_most(rows.size() - 1)]


def _levelled(sound: Tensor) -> Tensor:
    floor = constant(native._FLOOR * np.random.default_rng(0).standard_normal(_FLOOR_SAMPLES, np.float32))
    centred = sound - sound.to(np.float64).mean()
    deviation = (centred * centred).to(np.float64).mean().op("Sqrt").at_least(1e-12)
    return centred * (native.SPEECH_LEVEL / deviation) + floor[arange(sound.size()).op("Mod", _FLOOR_SAMPLES)]


def _frames(model: WordModel, samples: Tensor) -> Tensor:
    """As `Cepstra.describe`."""
    (frames,) = inline(onnx.load_from_string(model.voice_graph).graph, samples)
    reach = native._SMOOTHING_FRAMES // 2
    energy = _with_neighbours(frames.take(0, 1), range(-reach, reach + 1)).mean()
    loud = (energy >= _percentiles(energy, 5, 95).mean()).to(np.float32)
    mean = (frames * loud.new_axis(1)).sum(0) / loud.sum()
    return frames - mean * (np.arange(_width(model.voice[0].gaussians)) < CEPSTRA)


def _clarity_db(samples: Tensor) -> Tensor:
    size = native._BLOCK_SAMPLES
    bins = [hertz * size // SAMPLE_RATE for hertz in native._BAND_EDGES_HZ]
    angles = 2 * np.pi * np.outer(np.arange(size), np.arange(bins[-1])) / size
    basis = np.hanning(size)[:, None] * np.hstack([np.cos(angles), np.sin(angles)])
    bands = np.tile([np.isin(np.arange(bins[-1]), np.arange(*edges)) for edges in pairwise(bins)], 2)
    parts = samples[: samples.size() // size * size].reshape(-1, size) @ basis
    powers = _with_neighbours((parts * parts) @ bands.T, range(native._SMOOTHING_BLOCKS)).mean(1)
    levels_db = (powers[: 1 - native._SMOOTHING_BLOCKS] + 1e-12).op("Log") * (10 / np.log(10))
    ends_db = _percentiles(levels_db.transpose(1, 0), 12, 95)
    return (ends_db.take(1, 1) - ends_db.take(0, 1)).at_most(native._MOST_RISE_DB).mean()


def _percentiles(values: Tensor, *percents: float) -> Tensor:
    """Along the last axis, as numpy's."""
    falling, _ = values.largest(count := values.size(-1))
    places = (count - 1).to(np.float32) * (1 - np.array(percents) / 100)
    above, below = (falling.take(places.op(way).to(np.int64), -1) for way in ("Floor", "Ceil"))
    between: Tensor = above + (below - above) * (places - places.op("Floor"))
    return between


def _facts(model: WordModel) -> dict[str, object]:
    lexicon, readers = model.lexicon, {"voice": model.voice, "lips": [model.lips] if model.lips else []}
    measures = [each.name for each in fields(Reader) if each.type is float]
    return {
        "kind": KIND,
        "words": lexicon.words,
        "streams": model.streams,
        "silence_states": SILENCE_STATES,
        "states_per_word": lexicon.states_per_word,
        "stay_chances": lexicon.stay_chances.tolist(),
        "order_costs": np.where(np.isfinite(lexicon.order_costs), lexicon.order_costs, np.array(None)).tolist(),
        "readers": {
            s: [{name: getattr(one, name) for name in measures} for one in each] for s, each in readers.items()
        },
        "variance_ratio": model.variance_ratio,
        "sample_rate": SAMPLE_RATE,
        "frame_s": FRAME_S,
        "descriptor_versions": model.descriptor_versions,
    }


def check_words(model: WordModel, graph: bytes, clips: Iterable[Clip]) -> Agreement:
    session, agreement = open_graph(graph), Agreement()
    for clip in clips:
        if (sound := clip_sound(clip)) is None or not audible(sound := sound[:_FLOOR_SAMPLES]):
            continue
        track, inputs = model.encoder.describe(sound), {"voice_samples": sound}
        if model.lips:
            inputs["lips_frames"] = _lip_frames(model, model.lips.gaussians, clip, len(track.frames))
        results = run(session, inputs)
        frames, clarity_db = results["voice_frames"], float(results["voice_clarity_db"])
        demand(np.linalg.norm(frames - track.frames) <= _FRAME_TOLERANCE * np.linalg.norm(frames), "the voice's frames")
        demand(abs(clarity_db - track.clarity_db) <= _CLARITY_TOLERANCE_DB, "the voice's clarity")
        expected = {"voice": model._hear(track._replace(frames=frames, clarity_db=clarity_db)).log_likelihoods}
        if model.lips:
            expected["lips"] = model.lips.gaussians.log_likelihoods(inputs["lips_frames"])
        for stream, logs in expected.items():
            agreement.compare(f"the {stream}'s likelihoods", results[f"{stream}_log_likelihoods"], logs)
        agreement.trials += 1
    return agreement


def _lip_frames(model: WordModel, gaussians: Gaussians, clip: Clip, count: int) -> np.ndarray:
    """The clip's; or if it shows no face, frames that lie among the states."""
    mouths = clip_mouths(clip)
    if mouths and model.usual_mouth is not None and (track := describe(mouths, model.usual_mouth, count)):
        return track.frames
    steady = gaussians.projection.reshape(len(gaussians.offsets), _width(gaussians), -1).sum(axis=0)
    return np.asarray(np.repeat(gaussians.means[0] @ np.linalg.pinv(steady, 1e-3), 4, axis=0), np.float32)
