"""A trained model of connected words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from avedge import timing, weights
from avedge.arrays import Floats
from avedge.features import cepstra
from avedge.features.cepstra import FRAME_S, Cepstra, VoiceTrack, audible
from avedge.features.lips.describe import VERSION as LIPS_VERSION
from avedge.features.lips.describe import LipTrack, clip_mouths, describe
from avedge.features.lips.tracker import Mouth
from avedge.media.clips import Clip
from avedge.media.decode import clip_sound
from avedge.model import file
from avedge.model.decision import DEFAULT_SENSITIVITY, Answer, StreamAnswer, evidence_bar
from avedge.model.words import doubt
from avedge.model.words.gaussians import Gaussians
from avedge.model.words.lexicon import Lexicon

KIND = "words"
NOTHING = "it has neither sound nor a face"
NO_WORDS = "no taught word is heard in it"
NO_FIT = "it fits no taught sequence"
POOR_FIT = "it fits less well than taught sentences do"
_LONE_MISFIT = 2.0  # times the usual
_LEAST_LEAD = 20.0  # in log likelihood, of each word over its best rival
_MOST_LONE_ERROR = 0.1
_FIT_SLOPE = 8.0  # puts a usual fit near the evidence of a usual command
_STILL_AND_LIVELY = (0.25, 0.5)  # of the lips' usual movement


@dataclass(frozen=True)
class WordAnswer(Answer):
    """`command` is the sentence where a robot may act on it, and `best` is the nearest taught sequence in any case."""

    words: str = ""  # the transcript, even if it is in doubt; empty where the speech clearly fits no taught sequence


@dataclass(frozen=True, eq=False)
class Reader:
    """One stream's states in one condition, with what held-out sentences showed of them."""

    gaussians: Gaussians
    error: float  # word errors for each word
    penalty: float  # for inserting a word
    most_misfit: float
    condition: float  # in which it was trained: the voice's clarity in dB, or the lips' movement
    usual_misfit: float


class _Reading(NamedTuple):
    reader: Reader
    log_likelihoods: Floats
    error: float  # expected, from what can be measured without a label
    present: np.ndarray  # for each frame


def expected_error(clarity_db: float, clarities_db: Sequence[float], errors: Sequence[float]) -> float:
    """The voice's word error at a measured clarity, between those that training saw, which come in rising order."""
    return float(np.exp(np.interp(clarity_db, clarities_db, np.log(errors))))


@dataclass(frozen=True, repr=False, eq=False)
class WordModel:
    lexicon: Lexicon
    voice_graph: bytes
    voice: tuple[Reader, ...]  # from the noisiest to the cleanest
    lips: Reader | None
    usual_mouth: Floats | None
    variance_ratio: float  # of Eq. 17: the lips' over the voice's
    takes: dict[str, int]  # how often each word was said
    sentences: int
    people: int
    advice: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<avedge model of sequences of {len(self.names)} words, by {' and '.join(self.streams)}>"

    @property
    def names(self) -> tuple[str, ...]:
        return self.lexicon.words

    @property
    def streams(self) -> tuple[str, ...]:
        return ("voice", "lips") if self.lips else ("voice",)

    @property
    def inputs(self) -> tuple[str, ...]:
        """What a recogniser must be fed. The camera's stream is called gesture, whatever is read from it."""
        return ("voice", "gesture") if self.lips else ("voice",)

    @property
    def descriptor_versions(self) -> dict[str, int]:
        return {"cepstra": cepstra.VERSION} | ({"lips": LIPS_VERSION} if self.lips else {})

    @cached_property
    def encoder(self) -> Cepstra:
        return Cepstra(self.voice_graph)

    def save(self, path: str | Path) -> None:
        """Writes the model as one file. If that fails, a file that was there stays as it was."""
        file.write(Path(path), KIND, self)

    def classify(self, clip: str | Path | Clip, sensitivity: float = DEFAULT_SENSITIVITY) -> WordAnswer:
        """The words in a media file, from whichever of the model's streams the file has."""
        clip = clip if isinstance(clip, Clip) else Clip(str(clip), Path(clip), Path(clip))
        return self.recognise(clip_sound(clip), clip_mouths(clip) if self.lips else [], sensitivity)

    def recognise(
        self, sound: Floats | None, mouths: Sequence[Mouth], sensitivity: float = DEFAULT_SENSITIVITY
    ) -> WordAnswer:
        """The words in 16 kHz sound, and in mouths that are timed from its start."""
        with timing.stage(timing.descriptors("voice")):
            voice = self.encoder.describe(sound) if sound is not None and audible(sound) else None
        lips = None
        if self.lips and self.usual_mouth is not None and mouths:
            count = len(voice.frames) if voice else round(mouths[-1].time_s / FRAME_S) + 1
            with timing.stage(timing.descriptors("lips")):
                lips = describe(mouths, self.usual_mouth, count)
        with timing.stage(timing.SCORES):
            readings = {"voice": self._hear(voice)} if voice else {}
            if self.lips and lips and (reading := _see(self.lips, lips)):
                readings["lips"] = reading
        bar = evidence_bar(sensitivity)
        with timing.stage(timing.FUSION):
            return self._decide(readings, bar) if readings else WordAnswer(None, None, 0.0, {}, NOTHING)

    def _hear(self, track: VoiceTrack) -> _Reading:
        reader = min(self.voice, key=lambda each: abs(math.log((each.condition + 1) / (track.clarity_db + 1))))
        clarities_db, errors = [each.condition for each in self.voice], [each.error for each in self.voice]
        error = expected_error(track.clarity_db, clarities_db, errors)
        return _Reading(reader, reader.gaussians.log_likelihoods(track.frames), error, np.ones(len(track.frames)))

    def _decide(self, readings: dict[str, _Reading], bar: float) -> WordAnswer:
        lexicon, each = self.lexicon, list(readings.values())
        variances = [self.variance_ratio if stream == "lips" else 1.0 for stream in readings]
        by_frame = weights.from_errors([one.error for one in each], variances)[:, None] * [one.present for one in each]
        by_frame /= np.maximum(by_frame.sum(axis=0), 1e-12)
        shares = by_frame.sum(axis=1) / by_frame.sum()
        gains = np.asarray(weights.log_product([one.log_likelihoods for one in each], by_frame), np.float32)
        penalty = float(shares @ [one.reader.penalty for one in each])
        path = lexicon.decode(gains, penalty)
        streams = {
            stream: StreamAnswer(self._alone(one), float(share))
            for (stream, one), share in zip(readings.items(), shares, strict=True)
        }
        if not path.spans:
            return WordAnswer(None, None, 0.0, streams, NO_WORDS)

        best = " ".join(lexicon.spelled(path))
        misfits = np.array([doubt.misfit(one.log_likelihoods, path) for one in each])
        fit = -_FIT_SLOPE * math.log(shares @ (misfits / [one.reader.most_misfit for one in each]) + 1e-3)
        word, lead = doubt.weakest_word(lexicon, gains, penalty, path)
        doubts = {f"the word {lexicon.words[word]!r} is in doubt": 2 * math.log(max(lead, 1e-3) / _LEAST_LEAD)}
        if len(each) == 1:  # with no second stream to agree, the fit must be closer
            doubts[POOR_FIT] = -_FIT_SLOPE * math.log(misfits[0] / (_LONE_MISFIT * each[0].reader.usual_misfit) + 1e-3)
        evidence = min(fit, *doubts.values())
        confidence = 0.5 + math.atan(evidence / 2) / math.pi
        if fit <= bar:
            # A path through two streams suits neither as well as its own would, so a near miss keeps its transcript.
            near = fit + _FIT_SLOPE * math.log(2 - shares @ shares) > bar
            return WordAnswer(None, best, confidence, streams, NO_FIT, best if near else "")
        if reason := self._too_little(readings):
            return WordAnswer(None, best, confidence / 2, streams, reason, best)
        if (rare := doubt.thinly_taught(lexicon, [self.takes[name] for name in lexicon.words], path)) is not None:
            reason = f"too few sentences taught {lexicon.words[rare]!r} to be sure"
            return WordAnswer(None, best, confidence / 2, streams, reason, best)
        if evidence <= bar:
            return WordAnswer(None, best, confidence, streams, min(doubts, key=doubts.__getitem__), best)
        return WordAnswer(best, best, confidence, streams, None, best)

    def _too_little(self, readings: dict[str, _Reading]) -> str | None:
        """Where most sentences come out wrong, even one that looks sure is not acted on."""
        if "voice" not in readings:
            return "the lips alone are not sure enough"
        if "lips" not in readings and readings["voice"].error > max(_MOST_LONE_ERROR, 2 * self.voice[-1].error):
            return "it is too noisy to be sure without the lips"
        return None

    def _alone(self, reading: _Reading) -> str | None:
        return (
            " ".join(self.lexicon.spelled(self.lexicon.decode(reading.log_likelihoods, reading.reader.penalty))) or None
        )


def _see(reader: Reader, track: LipTrack) -> _Reading | None:
    """None for still lips, as of a photograph or a listener."""
    if not (liveliness := float(np.interp(track.movement / reader.condition, _STILL_AND_LIVELY, [0, 1]))):
        return None
    log_likelihoods = reader.gaussians.log_likelihoods(track.frames) * track.seen[:, None]
    return _Reading(reader, log_likelihoods, weights.error_in_condition(reader.error, liveliness), track.seen)
