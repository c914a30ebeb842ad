"""The one contract for voice descriptors: an ONNX graph from 16 kHz samples to frames."""

import math
import zlib
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from avedge.arrays import Floats
from avedge.errors import SettingError
from avedge.features.observation import Bag, Observation
from avedge.features.runtime import open_graph
from avedge.features.voice.detector import STEP_SAMPLES, detector_graph
from avedge.features.voice.utterances import Utterance
from avedge.media.sound import SAMPLE_RATE

VERSION = 5  # changes whenever the same sound would be described differently
SPEECH_LEVEL = 0.05  # root mean square
_SPEECH_CHANCE = 0.4
_QUIETEST_SPEECH = 1e-3  # of the loudest frame's power
_THIRDS = np.array([1 / 6, 1 / 2, 5 / 6], np.float32)
_TIMING = ("hop_samples", "context_samples", "lookahead_samples")


class Encoder:
    """A graph with one input, float32 [samples], and one output, float32 [frames, dimensions].

    Its metadata gives `hop_samples` (frame i starts at sample i * hop), and the `context_samples` and
    `lookahead_samples` that it wants before and after the speech. A second output, float32 [frames], may give each
    frame's chance of being speech, and then sets the edges of the phrase.
    """

    def __init__(self, graph: bytes, source: str = "the voice encoder") -> None:
        self.graph = graph
        try:
            self._session = open_graph(graph)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise SettingError(f"{source}: onnxruntime cannot load it ({' '.join(str(error).split())})") from None
        metadata = self._session.get_modelmeta().custom_metadata_map
        ranks = [[len(end.shape) for end in ends] for ends in (self._session.get_inputs(), self._session.get_outputs())]
        if ranks not in ([[1], [2]], [[1], [2, 1]]) or self._session.get_inputs()[0].type != "tensor(float)":
            raise SettingError(f"{source}: must take float32 [samples] and give [frames, dimensions]")
        timing = [int(value) if (value := metadata.get(key, "")).isdecimal() else -1 for key in _TIMING]
        if not (1 <= timing[0] <= SAMPLE_RATE // 10 and min(timing) >= 0 and max(timing) <= 30 * SAMPLE_RATE):
            raise SettingError(f"{source}: set its metadata {', '.join(_TIMING)}, as whole numbers of 16 kHz samples")
        self.hop_samples, self.context_samples, self.lookahead_samples = timing
        self.name: str = metadata.get("name", "own")
        self.comparable = metadata.get("comparable") == "cosine"  # as they are, with no standardising
        self._input = self._session.get_inputs()[0].name

    def observe(self, utterance: Utterance) -> Observation:
        window, span = self._window(utterance)
        frames, *chances = (np.asarray(output, np.float32) for output in self._session.run(None, {self._input: window}))
        count = min(len(frames), len(window) // self.hop_samples)
        hops = window[: count * self.hop_samples].reshape(count, -1)
        if chances:
            speech = chances[0][:count] >= min(_SPEECH_CHANCE, chances[0][:count].max() / 4)
        else:
            speech = _loud(_powers(hops), span.start // self.hop_samples, span.stop // self.hop_samples)
        track = frames[:count][speech]
        lengths = np.sqrt(np.vecdot(track, track))
        if not (len(track) and math.isfinite(length := float(lengths.sum()) / len(track))):
            raise SettingError(f"the voice encoder {self.name!r} gave NaN or too few frames; check its graph and hop")
        if (group := min(len(track), STEP_SAMPLES // self.hop_samples)) > 1:
            track = track[: len(track) // group * group].reshape(-1, group, track.shape[1]).mean(axis=1)
        if self.comparable:
            condition = float(np.interp(length, [0.45, 1], [0.05, 1]))
        else:
            condition = _condition(_powers(hops[speech]), _powers(hops[~speech & hops.any(axis=1)]))
        return Observation({"frames": by_thirds(track)}, track, utterance.start_s, utterance.end_s, condition)

    def _window(self, utterance: Utterance) -> tuple[Floats, slice]:
        """The utterance at one volume and with the context that the graph wants, and where in that the speech is."""
        samples, speech = utterance.samples, utterance.speech
        before, length = self.context_samples, speech.stop - speech.start
        heard = samples[max(0, speech.start - before) : speech.stop + self.lookahead_samples]
        window = np.zeros(before + max(length, self.hop_samples) + self.lookahead_samples, np.float32)
        window[max(0, before - speech.start) :][: len(heard)] = heard - np.float32(heard.sum(dtype=float) / len(heard))
        # Sums are in 64 bits because the 8-bit encoder magnifies their last bit, and an exported graph must agree.
        said = window[before : before + length].astype(float)
        power = said @ said / length - (said.sum() / length) ** 2
        window *= np.float32(SPEECH_LEVEL / (math.sqrt(max(0, power)) + 1e-9))
        return window, slice(before, before + length)


def builtin_graph() -> bytes:
    """The encoder that ships with avedge, which tools/voice_recipe trains."""
    return (files(__package__) / "builtin.onnx").read_bytes()


def fingerprint() -> str:
    """Stands, in a cache, for all that decides a voice's descriptors besides the encoder's graph."""
    return f"{VERSION} {zlib.crc32(detector_graph())}"


def by_thirds(track: Floats) -> Bag:
    return Bag(track, _votes(len(track)))


@cache
def _votes(count: int) -> Floats:
    """Each frame votes for the beginning, the middle or the end, or partly for two of them."""
    places = np.clip((np.arange(count, dtype=np.float32) + 0.5) / count, _THIRDS[0], _THIRDS[-1])
    return np.asarray(np.maximum(0, 1 - 3 * np.abs(places[:, None] - _THIRDS)))


def _powers(hops: Floats) -> Floats:
    return np.asarray(np.square(hops).mean(axis=1))


def _loud(powers: Floats, first: int, last: int) -> NDArray[np.bool_]:
    """Marks the frames from the first loud one to the last, within those two."""
    inside = np.arange(len(powers))[first : last + 1]
    loud = inside[powers[inside] >= _QUIETEST_SPEECH * powers[inside].max()]
    return np.isin(np.arange(len(powers)), np.arange(loud[0], loud[-1] + 1))


def _condition(speech_powers: Floats, other_powers: Floats) -> float:
    if len(other_powers) < 4:  # cut so closely that there is no noise to measure
        return 1.0
    rise_db = 10 * np.log10(speech_powers.mean() / other_powers.mean() + 1e-9)
    return float(np.interp(rise_db, [0, 6, 18], [0.15, 0.5, 1]))
