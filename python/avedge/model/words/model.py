"""A trained model of connected words."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from avedge import timing, weights
from avedge.arrays import Floats
from avedge.errors import SettingError
from avedge.features import cepstra
from avedge.features.cepstra import FRAME_S, Cepstra, Mfcc
from avedge.features.lips.describe import VERSION as LIPS_VERSION
from avedge.features.lips.describe import LipTrack, describe
from avedge.features.lips.tracker import Mouth
from avedge.media.clips import Clip
from avedge.media.decode import clip_sound
from avedge.media.medium import MEDIA, SOUND
from avedge.media.typed import Phrase
from avedge.model import file
from avedge.model.words import confidence
from avedge.model.words.gaussians import Gaussians
from avedge.model.words.lexicon import Lexicon
from avedge.model.words.sentences import SentenceDecoder
from avedge.recognise import clips
from avedge.recognise.contract import DEFAULT_SENSITIVITY, Decider, checked_sensitivity
from avedge.recognise.events import Answer, Event, StreamAnswer
from avedge.rules import Rulings
from avedge.stream.base import Update
from avedge.stream.endpointer import Endpointing
from avedge.stream.utterance import is_audible

VOICE, LIPS = "voice", "lips"
NOTHING = "it has neither sound nor a face"
NO_WORDS = "no taught word is heard in it"
NO_FIT = "it fits no taught sequence"
POOR_FIT = "it fits less well than taught sentences do"


@dataclass(frozen=True)
class WordEvent(Event):
    """A sequence of words. `command` is the same text, for programs that take either kind of event."""

    words: str


@dataclass(frozen=True)
class WordAnswer(Answer):
    """`command` is the sentence where a robot may act on it, and `best` is the nearest taught sequence in any case."""

    words: str = ""  # the transcript, even if it is in doubt; empty where the speech clearly fits no taught sequence

    def event(self, start_s: float, end_s: float, decided_s: float, utterance: int) -> WordEvent:
        return WordEvent(**vars(super().event(start_s, end_s, decided_s, utterance)), words=self.words)


@dataclass(frozen=True, eq=False)
class AcousticModel:
    """One stream's state densities in one condition, with what held-out sentences showed of them."""

    gaussians: Gaussians
    error: float  # word errors for each word
    penalty: float  # for inserting a word
    most_misfit: float
    condition: float  # in which it was trained: the voice's SNR in dB, or the lips' movement
    usual_misfit: float


class _Likelihoods(NamedTuple):
    model: AcousticModel
    logs: Floats  # [frames, states]
    error: float  # expected, from what can be measured without a label
    present: np.ndarray  # for each frame


def expected_error(snr_db: float, snrs_db: Sequence[float], errors: Sequence[float]) -> float:
    """The voice's word error at a measured SNR, between those that training saw, which come in rising order."""
    return float(np.exp(np.interp(snr_db, snrs_db, np.log(errors))))


@dataclass(frozen=True, repr=False, eq=False)
class WordModel:
    """`recognise.contract.Model` describes its methods."""

    tag: ClassVar[str] = "words"
    commands_listed: ClassVar[tuple[str, ...]] = ()
    ignored_takes: ClassVar[tuple[str, ...]] = ()
    phrases: ClassVar[dict[str, tuple[Phrase, ...]]] = {}
    rulings: ClassVar[Rulings] = {}

    lexicon: Lexicon
    mfcc_graph: bytes
    voice: tuple[AcousticModel, ...]  # from the noisiest to the cleanest
    lips: AcousticModel | None
    usual_mouth: Floats | None
    variance_ratio: float  # of Eq. 17: the lips' over the voice's
    takes: dict[str, int]  # how often each word was said
    sentences: int
    people: int
    advice: tuple[str, ...]
    # The level, the SNR and the mean mouth need as much rest around a sentence as the training clips have.
    endpointing: Endpointing = field(default_factory=lambda: Endpointing(margin_s=0.9, pause_s=0.44, close_s=0.46))
    limits: confidence.Limits = field(default_factory=confidence.Limits)

    def __str__(self) -> str:
        return f"{len(self.names)} words from {self.sentences} sentences, by {' and '.join(self.streams)}"

    def __repr__(self) -> str:
        return f"<avedge model of {self}>"

    @property
    def names(self) -> tuple[str, ...]:
        return self.lexicon.words

    @property
    def streams(self) -> tuple[str, ...]:
        return (VOICE, LIPS) if self.lips else (VOICE,)

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(MEDIA) if self.lips else (SOUND.name,)

    @property
    def versions(self) -> dict[str, int]:
        return {"cepstra": cepstra.VERSION} | ({LIPS: LIPS_VERSION} if self.lips else {})

    @cached_property
    def mfcc(self) -> Mfcc:
        return Mfcc(self.mfcc_graph)

    def retraining_options(self) -> None:
        return None

    def prepare(self, inputs: Collection[str]) -> list[str]:
        if SOUND.name not in inputs:
            raise SettingError("a model of words finds sentences by their sound: give it a microphone or --audio too")
        _ = self.mfcc
        return []

    def decider(self, previous: Decider | None = None) -> Decider:
        return SentenceDecoder(self, previous)

    def explain(
        self, clip: Clip, updates: Mapping[str, list[Update]], rejection: Answer | None, sensitivity: float
    ) -> Answer:
        """The transcript is that of the whole clip: noise may hide words from the encoder that the lips still show."""
        mouths = [segment.source for update in updates.get(LIPS, ()) for segment in update.segments]
        whole = self.recognise(clip_sound(clip) if VOICE in updates else None, mouths, sensitivity)
        reason = (rejection or whole).reason or "it is not heard as one sentence"
        return replace(whole, command=None, reason=reason, confidence=rejection.confidence if rejection else 0.0)

    def classify(self, clip: str | Path | Clip, sensitivity: float = DEFAULT_SENSITIVITY) -> Answer:
        return clips.classify(self, clip, sensitivity)

    def save(self, path: str | Path) -> None:
        file.write(Path(path), self)

    def summary(self) -> dict[str, Any]:
        follows, names = np.isfinite(self.lexicon.order_costs), np.array(self.names)
        models = [*((VOICE, each, each.condition) for each in reversed(self.voice)), (LIPS, self.lips, None)]
        return {
            "encoder_bytes": len(self.mfcc_graph),
            "people": self.people,
            "sentences": self.sentences,
            "states": self.lexicon.states_per_word,
            "mixtures": len(self.voice[0].gaussians.means),
            "words": [
                {
                    "name": name,
                    "takes": self.takes[name],
                    "begins": bool(follows[-1, index]),
                    "ends": bool(follows[index, -1]),
                    "followers": names[follows[index, :-1]].tolist(),
                }
                for index, name in enumerate(self.names)
            ],
            "readers": [
                {"stream": stream, "clarity_db": snr_db, "word_error": model.error, "penalty": model.penalty}
                for stream, model, snr_db in models
                if model
            ],
            "variance_ratio": self.variance_ratio,
        }

    def recognise(
        self, sound: Floats | None, mouths: Sequence[Mouth], sensitivity: float = DEFAULT_SENSITIVITY
    ) -> WordAnswer:
        """The words in 16 kHz sound, and in mouths that are timed from its start."""
        threshold = (DEFAULT_SENSITIVITY - checked_sensitivity(sensitivity)) * self.limits.sensitivity_range
        with timing.stage(timing.descriptors(VOICE)):
            voice = self.mfcc.describe(sound) if sound is not None and is_audible(sound) else None
        lips = None
        if self.lips and self.usual_mouth is not None and mouths:
            count = len(voice.frames) if voice else round(mouths[-1].time_s / FRAME_S) + 1
            with timing.stage(timing.descriptors(LIPS)):
                lips = describe(mouths, self.usual_mouth, count)
        with timing.stage(timing.SCORES):
            streams = {VOICE: self._of_voice(voice)} if voice else {}
            if self.lips and lips and (seen := self._of_lips(self.lips, lips)):
                streams[LIPS] = seen
        with timing.stage(timing.FUSION):
            return self._decide(streams, threshold) if streams else WordAnswer(None, None, 0.0, {}, NOTHING)

    def voice_model_for(self, snr_db: float) -> np.intp:
        """The index of the one that was trained in the most similar noise."""
        return (-np.abs(np.log(np.array([each.condition + 1 for each in self.voice]) / (snr_db + 1)))).argmax()

    def _of_voice(self, voice: Cepstra) -> _Likelihoods:
        model = self.voice[self.voice_model_for(voice.snr_db)]
        error = expected_error(
            voice.snr_db, [each.condition for each in self.voice], [each.error for each in self.voice]
        )
        return _Likelihoods(model, model.gaussians.log_likelihoods(voice.frames), error, np.ones(len(voice.frames)))

    def _of_lips(self, model: AcousticModel, lips: LipTrack) -> _Likelihoods | None:
        """None for still lips, as of a photograph or a listener."""
        ramp = self.limits.still_lips, self.limits.lively_lips
        if not (liveliness := float(np.interp(lips.movement / model.condition, ramp, [0, 1]))):
            return None
        logs = model.gaussians.log_likelihoods(lips.frames) * lips.seen[:, None]
        return _Likelihoods(model, logs, weights.error_in_condition(model.error, liveliness), lips.seen)

    def _decide(self, streams: dict[str, _Likelihoods], threshold: float) -> WordAnswer:
        lexicon, limits, each = self.lexicon, self.limits, list(streams.values())
        variances = [self.variance_ratio if stream == LIPS else 1.0 for stream in streams]
        by_frame = weights.from_errors([one.error for one in each], variances)[:, None] * [one.present for one in each]
        by_frame /= np.maximum(by_frame.sum(axis=0), 1e-12)
        shares = by_frame.sum(axis=1) / by_frame.sum()
        gains = np.asarray(weights.log_product([one.logs for one in each], by_frame), np.float32)
        penalty = float(shares @ [one.model.penalty for one in each])
        path = lexicon.decode(gains, penalty)
        alone = (" ".join(lexicon.spelled(lexicon.decode(one.logs, one.model.penalty))) or None for one in each)
        answers = dict(zip(streams, map(StreamAnswer, alone, shares.tolist()), strict=True))
        if not path.spans:
            return WordAnswer(None, None, 0.0, answers, NO_WORDS)

        best = " ".join(lexicon.spelled(path))
        misfits = np.array([confidence.misfit(one.logs, path, limits.misfit_frames) for one in each])
        fit = -limits.fit_slope * math.log(shares @ (misfits / [one.model.most_misfit for one in each]) + 1e-3)
        word, lead = confidence.weakest_word(lexicon, gains, penalty, path)
        llrs = {f"the word {lexicon.words[word]!r} is in doubt": 2 * math.log(max(lead, 1e-3) / limits.least_lead)}
        if len(each) == 1:  # with no second stream to agree, the fit must be closer
            llrs[POOR_FIT] = -limits.fit_slope * math.log(
                misfits[0] / (limits.lone_misfit * each[0].model.usual_misfit) + 1e-3
            )
        llr = min(fit, *llrs.values())
        sureness = 0.5 + math.atan(llr / 2) / math.pi
        if fit <= threshold:
            # A path through two streams suits neither as well as its own would, so a near miss keeps its transcript.
            near = fit + limits.fit_slope * math.log(2 - shares @ shares) > threshold
            return WordAnswer(None, best, sureness, answers, NO_FIT, best if near else "")
        if reason := self._too_unreliable(streams):
            return WordAnswer(None, best, sureness / 2, answers, reason, best)
        takes = [self.takes[name] for name in lexicon.words]
        if (rare := confidence.thinly_taught(lexicon, takes, path, limits)) is not None:
            reason = f"too few sentences taught {lexicon.words[rare]!r} to be sure"
            return WordAnswer(None, best, sureness / 2, answers, reason, best)
        if llr <= threshold:
            return WordAnswer(None, best, sureness, answers, min(llrs, key=llrs.__getitem__), best)
        return WordAnswer(best, best, sureness, answers, None, best)

    def _too_unreliable(self, streams: dict[str, _Likelihoods]) -> str | None:
        """Where most sentences come out wrong, even one that looks sure is not acted on."""
        if VOICE not in streams:
            return "the lips alone are not sure enough"
        if LIPS not in streams and streams[VOICE].error > max(self.limits.most_lone_error, 2 * self.voice[-1].error):
            return "it is too noisy to be sure without the lips"
        return None
