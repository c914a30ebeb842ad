"""The `Decider` of a model of words: it decodes each utterance, with the lips that were seen meanwhile."""

from collections import deque
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from avedge.features.lips.tracker import FRAME_SIDE_PX, Mouth, MouthTracker
from avedge.media.decode import Picture
from avedge.media.medium import PICTURE, SOUND
from avedge.media.sound import SAMPLE_RATE
from avedge.reasons import MUTED
from avedge.recognise.contract import Controls, Decider, Decision
from avedge.stream.base import Segment, Segmenter, Update
from avedge.stream.voice import VoiceSegmenter

if TYPE_CHECKING:
    from avedge.model.words.model import WordModel

_MOST_MOUTHS = 2_500  # 10 s, the longest sentence and the wait for its end, at the highest frame rate


class MouthSegmenter(Segmenter):
    """Each frame is a segment, whose source is a `Mouth`. Sentences are found by their sound."""

    medium, side_px = PICTURE, FRAME_SIDE_PX

    def __init__(self) -> None:
        self._tracker = MouthTracker()

    def push(self, piece: Picture) -> list[Update]:
        return [Update(piece.time_s, None, [Segment(self._tracker.push(*piece), piece.time_s, piece.time_s)])]

    def flush(self) -> list[Update]:
        return []


class SentenceDecoder:
    def __init__(self, model: "WordModel", previous: Decider | None) -> None:
        self._model = model
        self.segmenters: dict[str, Segmenter] = dict(
            zip(model.streams, (VoiceSegmenter(model.endpointing), MouthSegmenter()), strict=False)
        )
        self._mouths: deque[Mouth] = deque(maxlen=_MOST_MOUTHS)
        if isinstance(previous, SentenceDecoder) and previous._model.endpointing == model.endpointing:
            self.segmenters = {stream: previous.segmenters.get(stream, own) for stream, own in self.segmenters.items()}
            self._mouths = previous._mouths

    def step(self, stream: str, update: Update, read_s: float, controls: Controls) -> list[Decision]:
        """Only a finished utterance counts: its start may be a taught sequence, and the whole of it not."""
        if self.segmenters[stream].medium is PICTURE:
            self._mouths += (segment.source for segment in update.segments)
            return []
        return [self._decode(segment, read_s, controls) for segment in update.segments if segment.final]

    def stop_waiting_for(self, stream: str) -> None:
        """Nothing waits for a stream here."""

    def finish(self, read_s: float, controls: Controls) -> list[Decision]:
        return []

    def _decode(self, segment: Segment, read_s: float, controls: Controls) -> Decision:
        (samples, speech, *_), span_s = segment.source, (segment.start_s, segment.end_s)
        samples = np.trim_zeros(samples, "b")  # the silence that flushes the encoder would fit no state
        first_s, length_s = segment.end_s - speech.stop / SAMPLE_RATE, len(samples) / SAMPLE_RATE
        mouths = [Mouth(patch, time_s - first_s) for patch, time_s in self._mouths if 0 <= time_s - first_s <= length_s]
        answer = self._model.recognise(
            samples, [] if controls.is_muted(PICTURE, *span_s) else mouths, controls.sensitivity
        )
        if controls.is_muted(SOUND, *span_s):
            answer = replace(answer, command=None, reason=MUTED)
        return Decision(answer, *span_s, read_s, segment.start_s)
