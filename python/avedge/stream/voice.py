"""The voice stream: utterances of the nearest talker that the search proposes, embedded by an ONNX encoder."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import soxr

from avedge.arrays import Floats
from avedge.errors import SettingError
from avedge.features.observation import Observation
from avedge.features.voice.encoder import BAG, VERSION, Encoder, loaded_encoder, observation_of
from avedge.features.voice.pace import at_pace
from avedge.features.voice.steadiness import is_hiss
from avedge.features.voice.streaming import BLOCK_SAMPLES, STEP_S
from avedge.media.clips import Clip
from avedge.media.decode import Sound, clip_sound
from avedge.media.medium import SOUND
from avedge.media.sound import SAMPLE_RATE, Resampler
from avedge.schema import Optional, Record
from avedge.stream.base import Example, Lesson, Segment, Segmenter, Stream, Update, final_segments
from avedge.stream.endpointer import ENDPOINTING, Endpointing, steps_in
from avedge.stream.pieces import pieces_of
from avedge.stream.proposer import Proposer
from avedge.stream.recipe import DTW, Recipe
from avedge.stream.templates import TEMPLATES, Templates, similarity
from avedge.stream.utterance import Utterance, is_audible

LONGEST_PAUSE_S = 1.6  # within a take
_REPEATED = 0.55  # utterances of a take that are this alike are one phrase, said again
_SLOW_PACE = 0.6
_SYLLABLE_S = 0.55  # a shorter phrase is not drawn out, which would cost it hits in noise
_BREAK_S = 0.25  # sound this far from where it was expected is not joined to what came before
_DRIFT_S = 0.005  # below this, timestamps only differ by their rounding
_RECIPE = Recipe({BAG: 128}, {BAG: 1, DTW: 4}, svm_c=10, calibration="", drops_outliers=True, has_prefixes=True)


class VoiceSegmenter(Segmenter):
    """Resamples and keeps time for a proposer. Each segment's source is an `Utterance`."""

    medium = SOUND

    def __init__(self, endpointing: Endpointing, templates: Templates | None = None) -> None:
        self.endpointing, self.templates = endpointing, templates
        self._anywhere: Mapping[int, float] = {}
        self._rate = self._read = 0
        self._pushed_s: float | None = None
        self._input: Floats = np.empty(0, np.float32)
        self._resampled: Floats = self._input

    def spot(self, usual_lengths_s: Mapping[int, float]) -> None:
        """From now on it also searches for its `templates` as they are now."""
        self._anywhere = usual_lengths_s
        if self._rate:
            self._proposer.search_for(self.templates, self._anywhere)

    def push(self, piece: Sound) -> list[Update]:
        mono, rate, time_s = piece
        if len(mono) and time_s == self._pushed_s:
            raise SettingError(f"time_s is {time_s} again: give the time of each chunk's first sample")
        self._pushed_s = time_s if len(mono) else self._pushed_s
        late_s = time_s - self._time_s(len(self._input)) if rate == self._rate > 0 else np.inf
        if abs(late_s) > _BREAK_S:
            self._restart(rate, time_s)
        elif abs(late_s) > _DRIFT_S:
            self._proposer.endpointer.origin_s += late_s
        # Fixed steps make the updates and their times the same however the sound was chunked.
        pending, size = np.concatenate([self._input, mono]), round(rate * STEP_S)
        whole = len(pending) // size * size
        self._input = pending[whole:].copy()
        updates = []
        for step in pending[:whole].reshape(-1, size):
            self._read += size
            self._resampled = np.concatenate([self._resampled, self._resampler.push(step)])
            updates.append(self._update(self._segments()))
        return updates

    def flush(self) -> list[Update]:
        if not self._rate:
            return []
        self._read += len(self._input)
        self._resampled = np.concatenate([self._resampled, self._resampler.push(self._input), self._resampler.flush()])
        update = self._update(self._segments() + self._proposer.flush(self._resampled))
        self._rate, self._pushed_s = 0, None
        return [update]

    def _restart(self, rate: int, time_s: float) -> None:
        """What was being said is dropped: with a piece missing, it could be mistaken."""
        self._resampler = Resampler(rate)
        self._proposer = Proposer(self.endpointing, time_s)
        self._proposer.search_for(self.templates, self._anywhere)
        self._input = self._resampled = np.empty(0, np.float32)
        self._rate, self._read = rate, 0

    def _time_s(self, ahead: int = 0) -> float:
        return self._proposer.endpointer.origin_s + (self._read + ahead) / self._rate

    def _segments(self) -> list[Segment]:
        found = []
        while len(self._resampled) >= BLOCK_SAMPLES:
            found += self._proposer.push(self._resampled[:BLOCK_SAMPLES])
            self._resampled = self._resampled[BLOCK_SAMPLES:]
        return found

    def _update(self, segments: list[Segment]) -> Update:
        return Update(self._time_s(), self._proposer.endpointer.active_since_s, segments)


@dataclass(frozen=True)
class VoiceStream(Stream):
    graph: bytes = field(repr=False)  # the encoder
    endpointing: Endpointing = field(default_factory=Endpointing)
    templates: Templates | None = field(default=None, repr=False, compare=False)  # they change no embedding

    tag, medium, noun = "voice", SOUND, "phrase"
    empty_reason = (
        f"its sound is silent, too short, a steady noise, or holds no phrase of up to {Endpointing.longest_s:g} s"
    )
    poor_reason = "is noisy or hard to make out"

    @cached_property
    def encoder(self) -> Encoder:
        return loaded_encoder(self.graph)

    @property
    def option(self) -> bytes:
        return self.graph

    @property
    def title(self) -> str:
        return self.encoder.name

    @property
    def versions(self) -> dict[str, int]:
        return {self.tag: VERSION}

    @property
    def recipe(self) -> Recipe:
        calibration = self.encoder.metadata.get("calibration", "")
        return replace(_RECIPE, calibration=calibration, whitens=not self.encoder.comparable)

    def prepare(self) -> None:
        _ = self.encoder

    def segmenter(self, previous: Segmenter | None = None) -> Segmenter:
        if not isinstance(previous, VoiceSegmenter) or previous.endpointing != self.endpointing:
            previous = VoiceSegmenter(self.endpointing)
        previous.templates = self.templates
        return previous

    def holding(self, index: int) -> set[int]:
        return self.templates.holding(index) if self.templates else set()

    def readings(self, segment: Segment, since_s: float | None) -> Iterator[list[Segment]]:
        utterance, templates = segment.source, self.templates
        said = np.flatnonzero(utterance.marks & (utterance.times_s > (since_s or -np.inf) - STEP_S / 2))
        if not templates or len(said) < steps_in(self.endpointing.least_speech_s):
            return
        rest = utterance.part(int(said[0]), len(utterance.marks))
        pieces = [each.segment() for each in pieces_of(rest, templates)]
        if since_s is not None and templates.likeness(rest.embeddings) >= templates.least_score:
            yield [rest.segment()]
        if len(pieces) > 1:
            yield pieces

    def embed(self, segment: Segment) -> Observation:
        samples, speech, *_ = segment.source
        window = self.encoder.window(samples, speech.start, speech.stop)
        embeddings, quality = self.encoder.embed(window, speech.stop - speech.start)
        if not (len(embeddings) and np.isfinite(embeddings).all()):
            raise SettingError(f"the voice encoder {self.title!r} gave NaN or too few frames; check its graph and hop")
        return observation_of(embeddings, float(quality), segment.start_s, segment.end_s)

    def whole(self, clip: Clip) -> Segment | None:
        sound = clip_sound(clip)
        if sound is None or not is_audible(sound) or len(sound) > self.endpointing.longest_s * SAMPLE_RATE:
            return None
        return Segment(Utterance(sound, slice(0, len(sound))), 0.0, len(sound) / SAMPLE_RATE)

    def utterances(self, clip: Clip) -> list[Segment] | None:
        """What the daemon would hear in a clip, the loudest and longest first. None if it has no sound."""
        updates = self.segmenter().read(clip)
        return sorted(final_segments(updates), key=_salience, reverse=True) if updates else None

    def lesson(self, clip: Clip, *, ignored: bool, augment: bool) -> Lesson | None:
        if (said := self.utterances(clip)) is None:
            return None
        if ignored or not said:
            return Lesson([Example(self.embed(segment)) for segment in said])
        loudest, *others = said
        main = self.lesson_of(loudest, augment=augment)
        if all(similarity(loudest.source.embeddings, each.source.embeddings) > _REPEATED for each in others):
            return main
        patient = final_segments(VoiceSegmenter(replace(self.endpointing, close_s=LONGEST_PAUSE_S)).read(clip))
        for whole in patient:
            held = [each for each in said if whole.start_s < (each.start_s + each.end_s) / 2 < whole.end_s]
            if loudest in held and len(held) > 1:
                return self.lesson_of(whole, augment=augment)._replace(part=main if main.examples else None)
        return main

    def lesson_of(self, segment: Segment, *, augment: bool) -> Lesson:
        least_steps = steps_in(self.endpointing.pause_s)
        pause_s = STEP_S * float(np.diff(segment.source.gaps(least_steps - 1)).max(initial=0))
        utterance: Utterance = segment.source.without_pauses(least_steps, Templates.kept_pause_steps)
        segment = replace(segment, source=utterance)
        if is_hiss(speech := utterance.samples[utterance.speech]):
            return Lesson([])
        peak = np.abs(speech).max()
        clipped = peak > 0.95 and np.mean(np.abs(speech) > 0.9 * peak) > 0.01
        copies = [replace(segment, source=self._altered(utterance))] if augment else []
        examples = [Example(self.embed(segment)), *(Example(self.embed(copy), recorded=False) for copy in copies)]
        faults = ("is clipped (lower the input volume)",) if clipped else ()
        return Lesson(examples, faults, pause_s, utterance.embeddings)

    def _altered(self, utterance: Utterance) -> Utterance:
        """Shows that a phrase is the same when it is drawn out, and through a telephone or an 8 kHz microphone."""
        samples, speech, *_ = utterance
        length_s = (speech.stop - speech.start) / SAMPLE_RATE
        pace = max(_SLOW_PACE, length_s / self.endpointing.longest_s)
        slow = at_pace(samples[speech], pace) if length_s > _SYLLABLE_S else samples[speech]
        sound = np.concatenate([samples[: speech.start], slow, samples[speech.stop :]])
        narrow = soxr.resample(soxr.resample(sound, SAMPLE_RATE, 8_000), 8_000, SAMPLE_RATE)
        return Utterance(narrow, slice(speech.start, speech.start + len(slow)))

    def taught(self, classes: Sequence[Sequence[Lesson]]) -> Self:
        takes = [[each.template for each in lessons if each.template is not None] for lessons in classes]
        pauses_s = [max(each.pause_s for each in lessons) for lessons in classes]
        return replace(self, templates=Templates.of(takes, pauses_s))


VoiceStream.schema = Record(
    VoiceStream, encoder=("graph", bytes), endpointing=ENDPOINTING, templates=Optional(TEMPLATES)
)


def _salience(segment: Segment) -> float:
    samples, speech, *_ = segment.source
    return float((segment.end_s - segment.start_s) * samples[speech].std())
