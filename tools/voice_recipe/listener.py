"""Runs whisper on short sounds, for the teacher and for the head."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans

from avedge.arrays import Floats
from avedge.features.runtime import open_graph
from avedge.features.voice.encoder import SPEECH_LEVEL
from avedge.features.voice.streaming import STEP_SAMPLES
from avedge.learn.encoders import whisper
from avedge.learn.graph import Graph
from avedge.media.sound import SAMPLE_RATE

_SUMMARY_SIZE = 40

Listener = Callable[[Floats], Floats]


def silence_summary(weights: whisper.Weights, words: list[Floats]) -> whisper.Weights:
    """The keys and values of the silence that fills whisper's 30 s after a word, averaged over words and clustered."""
    op = Graph()
    _, memories = whisper.transformer(op, op.input("samples", ["n"]), weights, None)
    session = open_graph(op.finish({"all": (op("Concat", *memories, axis=0), ["h", "t", "d"])}))
    windows = [np.pad(w * SPEECH_LEVEL / w.std(), (4_800, 30 * SAMPLE_RATE - 4_800 - len(w))) for w in words]
    mean = np.mean([session.run(None, {"samples": window})[0][:, 90:] for window in windows], axis=0)
    summary: whisper.Weights = {}
    for layer, (keys, values) in enumerate(mean.reshape(len(memories) // 2, 2, -1, *mean.shape[1:])):
        labels = np.array([KMeans(_SUMMARY_SIZE, n_init=1, max_iter=10, random_state=0).fit(k).labels_ for k in keys])
        members = labels[:, None] == np.arange(_SUMMARY_SIZE)[:, None]
        counts = members.sum(axis=2, keepdims=True)
        parts = {
            "keys": members @ keys / counts,
            "values": members @ values / counts,
            "log_counts": np.log(counts[..., 0]),
        }
        summary |= {
            f"layers.{layer}.{name}": part.astype(np.float16).astype(np.float32) for name, part in parts.items()
        }
    return summary


def listener(
    weights: whisper.Weights, silence: whisper.Weights, last_layers: int, silence_samples: int = whisper.SILENCE_SAMPLES
) -> Listener:
    op = Graph()
    layers, _ = whisper.transformer(op, op("Pad", op.input("samples", ["n"]), [0, silence_samples]), weights, silence)
    session = open_graph(op.finish({"all": (op("Concat", *layers[-last_layers:], axis=1), ["t", "d"])}))
    return lambda samples: session.run(None, {"samples": samples.astype(np.float32)})[0][: len(samples) // STEP_SAMPLES]


def clean_frames(piece: Floats, listen: Listener) -> NDArray[np.float16]:
    return listen(np.pad(piece * SPEECH_LEVEL / piece.std(), (5 * STEP_SAMPLES, 0)))[5:].astype(np.float16)
