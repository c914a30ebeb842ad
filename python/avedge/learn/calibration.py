"""Gives a classifier its calibration. The slopes ship; the user's takes move the offset, and talk may raise it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from avedge.arrays import Doubles, Floats
from avedge.features.observation import Observation
from avedge.features.voice.encoder import observation_of
from avedge.learn.held_out import References, Trials, from_everything
from avedge.learn.likeness import AT_MEAN_DISTANCE
from avedge.learn.svms import fit_svms
from avedge.model.calibration import Calibration, Line
from avedge.model.classifier import IGNORED, Classifier, Svms
from avedge.model.decision import Fusion
from avedge.model.dtw import DtwTerm
from avedge.model.kernel import Kernel
from avedge.stream.recipe import Recipe, Shares

FOLDER = files("avedge.learn") / "calibrations"
ANY_ENCODER = "any"
OF_THE_TAKES = ("taught", "own_weakest", "unrelated", "fewness", "typed", "length")
TALK_STRIDE, TALK_LEVELS = 2, 127  # bundled talk keeps the mean of this many steps, in 8 bits
_STEEP = 200.0  # LLR for each unit of closeness, in a line that is a rule and not a matter of degree
_UNLIKE_IGNORED = Line({"closeness": 1, "ignored": -1}, 0.0, _STEEP)
# Commands are said more clearly than the words that the slopes are fitted on, so a score means more. This moves no
# threshold; it sets how much the voice counts beside a gesture, and how far the sensitivity reaches.
_SHARPNESS = 2.0
_TRIED_TALK = 4  # for each class, the utterances that are nearest to it
_MOST_RAISE = 3.0
_REVERSED_TAKES = 8


@dataclass(frozen=True)
class FittedLine:
    slopes: dict[str, float]  # of MEASURES
    take_slopes: dict[str, float]  # of OF_THE_TAKES
    threshold: float

    def given(self, of_takes: Doubles, raises: Doubles | float = 0.0) -> Line:
        """`raises` are LLRs."""
        offsets = of_takes @ [self.take_slopes.get(name, 0) for name in OF_THE_TAKES] - raises / _SHARPNESS
        return Line(self.slopes, self.threshold, _SHARPNESS, tuple((-offsets).tolist()))


@dataclass(frozen=True)
class Fitted:
    """A model of the LLR, as tools/fit_calibration.py fits it: of the command against each thing that it may be."""

    ranking: dict[str, float]
    other_words: FittedLine
    near_phrase: FittedLine  # the command with one word changed, added or left out
    talk: FittedLine  # a span of it, for a command that is heard anywhere

    def calibration(self, of_takes: Doubles | None = None) -> Calibration:
        of_takes = np.zeros((1, len(OF_THE_TAKES))) if of_takes is None else of_takes
        lines = self.other_words.given(of_takes), self.near_phrase.given(of_takes), _UNLIKE_IGNORED
        return Calibration(self.ranking, lines)

    def anywhere(self, of_takes: Doubles, priority: NDArray[np.bool_]) -> Calibration:
        """Talk gives so many spans that priority gets no allowance in it. A wake phrase moves nothing, so a near
        phrase may pass for one."""
        talk = self.talk.given(of_takes, priority * Fusion.priority_allowance)
        near_phrase = self.near_phrase.given(of_takes, ~priority * -_STEEP)
        return Calibration(self.ranking, (talk, near_phrase, _UNLIKE_IGNORED))


@cache
def fitted(name: str) -> Fitted:
    known = msgspec.json.decode((FOLDER / "slopes.json").read_bytes(), type=dict[str, Fitted])
    return known.get(name, known[ANY_ENCODER])


def uncalibrated(
    kernel: Kernel,
    references: References,
    observations: list[Observation],
    recipe: Recipe,
    ranking: Calibration,
    seed: int,
) -> tuple[Classifier, Trials, Doubles]:
    """A classifier that only ranks, its held-out takes, and [classes, OF_THE_TAKES]."""
    svms = fit_svms(references.kernel, references.classes, int(references.classes.max()) + 1, recipe.svm_c)
    taught = from_everything(references, observations, recipe, ranking, seed)
    lengths_s = np.array([each.end_s - each.start_s for each in observations])
    classifier = classifier_of(kernel, svms, ranking, taught, lengths_s, ())
    return classifier, taught, _of_the_takes(classifier, taught, references.typed, observations)


def _of_the_takes(
    classifier: Classifier, taught: Trials, typed: NDArray[np.bool_], observations: Sequence[Observation]
) -> Doubles:
    """For each class: how well held-out recordings match their command; how well its own do at their weakest; how
    well something unrelated does; how few the classes are; whether it is only typed, which voids the first two; and
    the logarithm of its length in seconds."""
    classes, count = classifier.svms.classes, len(classifier.lengths_s)
    truths, matches = np.where(typed, IGNORED, classes)[taught.rows], taught.verified
    some = np.flatnonzero(classes != IGNORED)
    backwards = [observations[int(row)].reversed() for row in some[:: -(-len(some) // _REVERSED_TAKES)]]
    unrelated = np.median([classifier.measure(each).verified[0] for each in backwards])
    rows = []
    for index, length_s in enumerate(classifier.lengths_s):
        recorded = not typed[classes == index].all() and (truths != IGNORED).any()
        usual = np.median(matches[truths != IGNORED], 0) if recorded else np.zeros(matches.shape[1])
        own = np.median(matches[truths == index], 0) if index in truths else usual
        rows.append([usual[0], own[1], unrelated, 1 / count, not recorded, np.log(length_s)])
    return np.array(rows)


def bundled_talk(name: str) -> list[Floats]:
    """Short utterances in several languages, as this encoder embeds them. There are none for a user's own."""
    if not (path := FOLDER / f"{name}.safetensors").is_file():
        return []
    stored = safetensors.numpy.load(path.read_bytes())
    steps = np.repeat(stored["levels"] * stored["scales"][:, None].astype(np.float32), TALK_STRIDE, axis=0)
    return np.split(steps, TALK_STRIDE * np.cumsum(stored["lengths"])[:-1])


def raised_by_talk(classifier: Classifier, talk: list[Floats]) -> tuple[Classifier, Doubles]:
    """Raises each class's threshold until at most one utterance passes, which may be that very command. Also gives
    how far each would have had to rise with no limit."""
    kernel, count = classifier.kernel, len(classifier.lengths_s)
    if not talk or not kernel.dtw:
        return classifier, np.zeros(count)
    utterances, tried = DtwTerm.of(talk), set[int]()
    for members in classifier.svms.members[1:]:
        own = members[members >= 0]
        alike = sum(utterances.similarities(kernel.dtw.templates[row]) for row in own[:: -(-len(own) // 3)])
        tried.update(np.argsort(alike)[-_TRIED_TALK:].tolist())
    measured = [classifier.measure(observation_of(talk[index], 1.0)) for index in sorted(tried)]

    def raised(calibration: Calibration) -> tuple[Calibration, Doubles]:
        llrs = np.concatenate([calibration.llrs(each.measures, each.verified[None], np.ones(1)) for each in measured])
        llrs = np.where(llrs == llrs.max(axis=1, keepdims=True), llrs, 0)  # only the best class can fire
        needed, (line, *others) = np.maximum(np.sort(llrs, axis=0)[-2], 0), calibration.lines
        line = replace(line, raises=tuple((line.raises + np.minimum(needed, _MOST_RAISE) / line.scale).tolist()))
        return replace(calibration, lines=(line, *others)), needed

    calibration, needed = raised(classifier.calibration)
    anywhere = classifier.anywhere and raised(classifier.anywhere)[0]
    return replace(classifier, calibration=calibration, anywhere=anywhere), needed


def by_shares(shares: Shares, classes: np.ndarray, taught: Trials, untaught: Trials | None) -> Calibration:
    real = classes[taught.rows] != IGNORED
    few = shares.few_commands_share * np.interp(classes.max() + 1, [5, 9], [1, 0])

    def between(slopes: dict[str, float], share: float, unrelated: float) -> float:
        high = np.median(taught.measures.weighted(slopes)[real, classes[taught.rows[real]]])
        low = min(high, np.median(untaught.measures.weighted(slopes).max(axis=1)) if untaught else unrelated)
        return float(low + (share + few) * (high - low))

    slopes, least = dict.fromkeys(("score", "lead"), shares.slope), shares.least_threshold
    by_svms = Line(slopes, max(least, between(slopes, shares.threshold_share, least)))
    close = Line({"closeness": 1}, between({"closeness": 1}, shares.closeness_share, AT_MEAN_DISTANCE), _STEEP)
    return Calibration(slopes, (by_svms, close, _UNLIKE_IGNORED), shares.contrast)


def classifier_of(
    kernel: Kernel, svms: Svms, calibration: Calibration, taught: Trials, takes_s: Doubles, prefixes: tuple[int, ...]
) -> Classifier:
    """`takes_s` is each reference's length."""
    truths = svms.classes[taught.rows]
    mistaken = (taught.measures.weighted(calibration.ranking).argmax(axis=1) != truths)[truths != IGNORED]
    lengths_s = [float(np.median(takes_s[svms.classes == index])) for index in range(len(svms.intercepts))]
    return Classifier(
        kernel,
        svms,
        calibration,
        error=float((mistaken.sum() + 5) / (len(mistaken) + 25)),  # few takes cannot show that a stream never errs
        lengths_s=tuple(lengths_s),
        longest_s=2 * max(lengths_s) + 0.6,
        prefixes=prefixes,
    )
