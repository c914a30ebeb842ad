"""The one contract for voice embeddings: an ONNX graph from 16 kHz samples to frames."""

from functools import lru_cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from avedge import primitives
from avedge.arrays import Floats
from avedge.errors import SettingError
from avedge.features.observation import Bag, Observation
from avedge.features.runtime import OnnxGraph
from avedge.features.voice.streaming import STEP_SAMPLES
from avedge.media.sound import SAMPLE_RATE

VERSION = 5  # changes whenever the same sound would be embedded differently
BAG = "frames"
SPEECH_LEVEL = 0.05  # root mean square
_SPEECH_PROBABILITY = 0.4
_QUIETEST_SPEECH = 1e-3  # of the loudest frame's power
_THIRDS = np.array([1 / 6, 1 / 2, 5 / 6], np.float32)
_TIMING = ("hop_samples", "context_samples", "lookahead_samples")


class Encoder:
    """A graph with one input, float32 [samples], and one output, float32 [frames, dimensions].

    Its metadata gives `hop_samples` (frame i starts at sample i * hop), and the `context_samples` and
    `lookahead_samples` that it wants before and after the speech. A second output, float32 [frames], may give each
    frame's probability of being speech, and then sets the edges of the phrase.
    """

    def __init__(self, graph: bytes, source: str = "the voice encoder") -> None:
        try:
            self.graph = OnnxGraph(graph)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise SettingError(f"{source}: onnxruntime cannot load it ({' '.join(str(error).split())})") from None
        session = self.graph.session
        self.metadata: dict[str, str] = session.get_modelmeta().custom_metadata_map
        ranks = [[len(end.shape) for end in ends] for ends in (session.get_inputs(), session.get_outputs())]
        if ranks not in ([[1], [2]], [[1], [2, 1]]) or session.get_inputs()[0].type != "tensor(float)":
            raise SettingError(f"{source}: must take float32 [samples] and give [frames, dimensions]")
        timing = [int(value) if (value := self.metadata.get(key, "")).isdecimal() else -1 for key in _TIMING]
        if not (1 <= timing[0] <= SAMPLE_RATE // 10 and min(timing) >= 0 and max(timing) <= 30 * SAMPLE_RATE):
            raise SettingError(f"{source}: set its metadata {', '.join(_TIMING)}, as whole numbers of 16 kHz samples")
        self.hop_samples, self.context_samples, self.lookahead_samples = timing
        self.name: str = self.metadata.get("name", "own")
        self.comparable = self.metadata.get("comparable") == "cosine"  # as they are, with no whitening

    def window(self, samples: Floats, start: int, stop: int) -> Floats:
        """The speech between two samples at one volume, with the context that the graph wants around it."""
        before, length = self.context_samples, stop - start
        heard = samples[np.maximum(0, start - before) : stop + self.lookahead_samples]
        lead = np.maximum(0, before - start)
        trail = before + np.maximum(length, self.hop_samples) + self.lookahead_samples - lead - heard.shape[0]
        # Sums are in 64 bits because an 8-bit encoder magnifies their last bit, and an exported graph must agree.
        window = np.pad(heard - heard.astype(float).mean().astype(np.float32), (lead, trail))
        level = window[before : before + length].astype(float).std()
        return window * (SPEECH_LEVEL / (level + 1e-9)).astype(np.float32)

    def embed(self, window: Floats, speech_samples: int) -> tuple[Floats, float]:
        """The window's frames of speech, averaged to one every 20 ms; and the sound's quality."""
        hop = self.hop_samples
        frames, *probabilities = primitives.run_graph(self.graph, window)
        count = np.minimum(frames.shape[0], window.shape[0] // hop)
        powers = np.square(window[: count * hop]).reshape(-1, hop).mean(axis=1)
        if probabilities:
            speech = probabilities[0][:count] >= np.minimum(_SPEECH_PROBABILITY, probabilities[0][:count].max() / 4)
        else:
            speech = _loud_span(powers, self.context_samples // hop, (self.context_samples + speech_samples) // hop)
        frames = frames[:count][speech]
        group = np.maximum(np.minimum(frames.shape[0], STEP_SAMPLES // hop), 1)
        embeddings = frames[: frames.shape[0] // group * group].reshape(-1, group, frames.shape[1]).mean(axis=1)
        if self.comparable:
            # One scale for all frames, so that those which the encoder doubts count for less.
            norm = np.sqrt(np.vecdot(frames, frames)).mean()
            return embeddings / (norm + 1e-9), np.interp(norm, [0.45, 1], [0.05, 1])
        return embeddings, _quality_by_snr(powers, speech, ~speech & (powers > 0))


@lru_cache(maxsize=2)
def loaded_encoder(graph: bytes) -> Encoder:
    return Encoder(graph)


def builtin_graph() -> bytes:
    """The encoder that ships with avedge, which tools/voice_recipe trains."""
    return (files(__package__) / "builtin.onnx").read_bytes()


def observation_of(embeddings: Floats, quality: float, start_s: float = 0, end_s: float = 0) -> Observation:
    """Each frame votes for the beginning, the middle or the end, or partly for two of them."""
    places = ((primitives.arange(embeddings.shape[0]) + 0.5) / embeddings.shape[0]).astype(np.float32)
    places = np.minimum(np.maximum(places, _THIRDS[0]), _THIRDS[-1])
    votes = np.maximum(0, 1 - 3 * np.abs(places[:, None] - _THIRDS))
    return Observation({BAG: Bag(embeddings, votes)}, embeddings, start_s, end_s, quality)


def _loud_span(powers: Floats, first: int, last: int) -> NDArray[np.bool_]:
    """Marks the frames from the first loud one to the last, within those two."""
    places = primitives.arange(powers.shape[0])
    inside = (places >= first) & (places <= last)
    loud = inside & (powers >= _QUIETEST_SPEECH * (powers * inside).max())
    return (places >= loud.argmax()) & (places <= (places * loud).argmax())


def _quality_by_snr(powers: Floats, speech: NDArray[np.bool_], noise: NDArray[np.bool_]) -> float:
    signal, background = ((powers * each).sum() / np.maximum(each.sum(), 1) for each in (speech, noise))
    by_snr = np.interp(10 * np.log10(signal / (background + 1e-30) + 1e-9), [0, 6, 18], [0.15, 0.5, 1])
    return np.where(noise.sum() < 4, 1.0, by_snr)  # type: ignore[return-value]  # cut too closely to show any noise
