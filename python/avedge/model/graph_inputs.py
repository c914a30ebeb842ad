"""Feeds an exported command model. It needs none of the tools that write one, so a board can use it."""

from typing import Any

import numpy as np
import onnxruntime

from avedge.features.observation import Observation
from avedge.stream.base import Segment, Stream
from avedge.stream.utterance import Utterance

Sources = dict[str, Utterance | Observation]
Arrays = dict[str, Any]


def source_of(stream: Stream, segment: Segment) -> Utterance | Observation | None:
    """The graph holds the voice's encoder. Any other stream is embedded outside it."""
    return segment.source if isinstance(segment.source, Utterance) else stream.observe(segment)


def inputs_for(session: onnxruntime.InferenceSession, sources: Sources, sensitivity: float = 0.5) -> Arrays:
    """What the graph takes for these sources. A stream that is not among them gets empty arrays."""
    given: Arrays = {"sensitivity": sensitivity}
    for stream, source in sources.items():
        if isinstance(source, Utterance):
            own = {"samples": source.samples, "span": [source.speech.start, source.speech.stop], "condition": -1}
        else:
            own = {"track": source.embeddings, "condition": source.quality}
            for name, bag in source.bags.items():
                own |= {name: bag.descriptors, f"{name}_votes": bag.votes}
        given |= {f"{stream}_{name}": value for name, value in own.items()} | {f"{stream}_present": True}
    types = {"tensor(float)": np.float32, "tensor(int64)": np.int64, "tensor(bool)": np.bool_}
    return {
        end.name: np.asarray(
            given.get(end.name, np.zeros([size if isinstance(size, int) else 0 for size in end.shape])), types[end.type]
        )
        for end in session.get_inputs()
    }
