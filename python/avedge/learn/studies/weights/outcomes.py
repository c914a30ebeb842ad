"""What the levels show: each way of choosing a weight, and how well Eq. 17 holds."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from avedge import weights
from avedge.kernels import Doubles
from avedge.learn.studies.folder import Result
from avedge.learn.studies.weights.level import WEIGHTS
from avedge.learn.words.accuracy import VARIANCE_RATIOS, error_rate, least, word_accuracy
from avedge.model.words.model import expected_error

COMPARABLE = 2.0  # the most by which one stream's errors may exceed the other's, for Eq. 17 to apply
_LEAST_POINTS = 3


class Level(NamedTuple):
    """Accuracies are of the test sentences, in percent. Weights are the voice's."""

    snr_db: int
    audio_accuracy: float
    video_accuracy: float
    searched_weight: float  # on training sentences
    searched_accuracy: float
    eq17_weight: float
    eq17_accuracy: float
    unsupervised_weight: float  # the mean over the sentences
    unsupervised_accuracy: float
    best_test_weight: float  # with hindsight
    best_test_accuracy: float
    weight_ratio: float  # s_A / s_V of the search
    error_ratio: float  # the video's over the audio's
    comparable: bool


class Agreement(NamedTuple):
    """Between the weight ratio and the error ratio, over the levels at which both streams have weight."""

    levels: int
    correlation: float | None
    variance_ratio: float | None


@dataclass(frozen=True)
class Outcomes:
    levels: list[Level]
    agreements: dict[str, Agreement]  # by the levels that count
    eq17_variance_ratio: float

    @property
    def unsupervised_shortfall(self) -> float:
        """In points, at its worst level, against the best weight for the test sentences."""
        return max(level.best_test_accuracy - level.unsupervised_accuracy for level in self.levels)


def outcomes_of(results: dict[int, Result]) -> Outcomes:
    each = list(results.values())
    searched = np.array([WEIGHTS[least(result["tuning_errors"].sum(axis=0))] for result in each])
    weight_ratios = np.divide(searched, 1 - searched, out=np.full(len(each), np.inf), where=searched < 1)
    rates = np.array([_stream_errors(result, "test") for result in each])
    error_ratios = rates[:, 1] / rates[:, 0]
    comparable = np.abs(np.log(error_ratios)) <= np.log(COMPARABLE)
    regions = {
        "all": np.ones(len(each), bool),
        "comparable errors": comparable,
        "from -20 to -8 dB": np.array([-20 <= snr_db <= -8 for snr_db in results]),  # the paper's comparable ones
    }
    agreements = {name: _agreement(weight_ratios[used], error_ratios[used]) for name, used in regions.items()}
    fitted = agreements["comparable errors"].variance_ratio or agreements["all"].variance_ratio or 1.0

    tuned = [
        sum(_errors(r, "tuning", _unsupervised(each, r, "tuning", ratio)) for r in each) for ratio in VARIANCE_RATIOS
    ]
    levels = []
    for index, (snr_db, result) in enumerate(results.items()):
        choices = (
            searched[index],
            weights.from_errors(rates[index], [1, fitted])[0],
            _unsupervised(each, result, "test", VARIANCE_RATIOS[least(tuned)]),
            WEIGHTS[result["test_errors"].sum(axis=0).argmin()],
        )
        figures = [_accuracy(result, 1.0), _accuracy(result, 0.0)]
        figures += [figure for choice in choices for figure in (float(np.mean(choice)), _accuracy(result, choice))]
        ratios = [float(weight_ratios[index]), float(error_ratios[index])]
        levels.append(Level._make([snr_db, *figures, *ratios, bool(comparable[index])]))
    return Outcomes(levels, agreements, fitted)


def _stream_errors(result: Result, part: str) -> list[float]:
    """The voice's and the lips', for each word."""
    return [error_rate(_errors(result, part, weight), int(result[f"{part}_words"])) for weight in (1.0, 0.0)]


def _unsupervised(levels: list[Result], result: Result, part: str, variance_ratio: float) -> Doubles:
    """A weight for each sentence, as a trained model sets it: from the SNR of its sound, and nothing else of it."""
    known = sorted((each["tuning_clarities_db"].mean(), _stream_errors(each, "tuning")[0]) for each in levels)
    snrs_db, errors = zip(*known, strict=True)
    lips = _stream_errors(result, "tuning")[1]
    voice = (expected_error(measured_db, snrs_db, errors) for measured_db in result[f"{part}_clarities_db"])
    return np.array([weights.from_errors([error, lips], [1, variance_ratio])[0] for error in voice])


def _errors(result: Result, part: str, weight: float | Doubles) -> int:
    """At the nearest weight that was tried; `weight` may differ by sentence."""
    errors = result[f"{part}_errors"]
    return int(errors[np.arange(len(errors)), np.abs(np.subtract.outer(weight, WEIGHTS)).argmin(axis=-1)].sum())


def _accuracy(result: Result, weight: float | Doubles) -> float:
    return word_accuracy(_errors(result, "test", weight), int(result["test_words"]))


def _agreement(weight_ratios: Doubles, error_ratios: Doubles) -> Agreement:
    finite = np.isfinite(weight_ratios) & (weight_ratios > 0)
    pairs = np.array([weight_ratios[finite], error_ratios[finite]])
    count = int(finite.sum())
    varied = count >= _LEAST_POINTS and np.ptp(pairs, axis=1).all()
    correlation = float(np.asarray(np.corrcoef(pairs))[0, 1]) if varied else None
    return Agreement(count, correlation, weights.variance_ratio(*pairs) if count else None)
