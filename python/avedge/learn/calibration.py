"""Sets a stream's thresholds from the user's own takes, by leaving people, takes and commands out."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from avedge.arrays import Doubles, Floats, Indices
from avedge.learn.svms import UNRELATED, fit_svms
from avedge.model.classifier import IGNORED, Calibration, Classifier, Measures, Svms
from avedge.model.dtw import DtwTerm
from avedge.model.kernel import Kernel
from avedge.stream.recipe import Recipe

_MOST_COMMAND_GROUPS = 5


def folds(commands: Sequence[str], people: Sequence[str | None], most: int) -> tuple[Indices, bool]:
    """The fold of each take, and whether folds are of people: they are if most commands have takes from several."""
    teachers = Counter(command for command, _ in set(zip(commands, people, strict=True)))
    if np.mean([teachers[command] > 1 for command in commands]) > 0.5:
        places = {person: place for place, person in enumerate(dict.fromkeys(people))}
        return np.array([places[person] % most for person in people]), True
    numbers = {command: itertools.count() for command in commands}
    return np.array([next(numbers[command]) % most for command in commands]), False


@dataclass(frozen=True)
class References:
    """A stream's takes and their copies, one row each."""

    kernel: Floats
    classes: Indices
    folds: Indices
    recorded: NDArray[np.bool_]  # and not an augmented copy
    mirrored: NDArray[np.bool_]
    takes: Indices  # the take that it is or was made from
    qualities: Doubles

    def only(self, rows: Indices) -> "References":
        columns = (self.classes, self.folds, self.recorded, self.mirrored, self.takes, self.qualities)
        return References(self.kernel[np.ix_(rows, rows)], *(column[rows] for column in columns))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Trials:
    """Takes, measured by SVMs that had not seen them."""

    rows: Indices
    measures: Measures
    verified: Doubles
    qualities: Doubles


def held_out(references: References, dtw: DtwTerm, recipe: Recipe) -> tuple[Trials, Trials | None]:
    """The trials of `leave_out`, by the default method's SVMs."""
    classes, count = references.classes, int(references.classes.max()) + 1

    def trials(rows: Indices, known: Indices) -> Trials:
        svms = fit_svms(references.only(known).kernel, classes[known], count, recipe.svm_c)
        kernel = references.kernel[np.ix_(rows, known)]
        measures, verified = svms.measure(kernel), np.zeros((len(rows), 2))
        for place, best in enumerate(measures.blended(recipe.blend).argmax(axis=1) if recipe.blend.consensus else ()):
            if (nearest := svms.nearest(kernel[place], best)).max() >= 0:
                verified[place] = dtw.verify(dtw.templates[rows[place]], known[nearest[nearest >= 0]])
        return Trials(rows, measures, verified, references.qualities[rows])

    return leave_out(classes, references.folds, references.recorded, trials)


def leave_out(
    classes: Indices,
    fold_of: Indices,
    recorded: NDArray[np.bool_],
    measure: Callable[[Indices, Indices], Trials],
    *,
    untaught: bool = True,
) -> tuple[Trials, Trials | None]:
    """Each take with its fold left out; and with its command left out too, which makes it an untaught one.

    `measure(rows, known)` tries the first rows on SVMs that it fits to the second.
    """
    groups = np.where(classes == IGNORED, -1, classes % _MOST_COMMAND_GROUPS)

    def trials(tried: NDArray[np.bool_], kept: NDArray[np.bool_]) -> Iterator[Trials]:
        rows, known = np.flatnonzero(tried & recorded), np.flatnonzero(kept)
        if len(rows) and classes[known].max(initial=IGNORED) != IGNORED:
            yield measure(rows, known)

    taught, strangers = list[Trials](), list[Trials]()
    for fold in np.unique(fold_of):
        inside = fold_of == fold
        taught += trials(inside & np.isin(classes, [IGNORED, *classes[~inside]]), ~inside)
        for group in np.unique(groups[groups >= 0]) if untaught else ():
            strangers += trials(inside & (groups == group), ~inside & (groups != group))
    return _joined(taught), _joined(strangers) if strangers else None


def _joined(parts: list[Trials]) -> Trials:
    columns = (
        (p.rows, p.verified, p.qualities, p.measures.score, p.measures.closeness, p.measures.ignored) for p in parts
    )
    rows, verified, qualities, *measures = map(np.concatenate, zip(*columns, strict=True))
    return Trials(rows, Measures(*measures), verified, qualities)


def calibrate(classes: Indices, taught: Trials, untaught: Trials | None, recipe: Recipe) -> Calibration:
    """Each threshold lies part of the way from the usual untaught take to the usual taught one."""
    real = classes[taught.rows] != IGNORED

    def between(measure: Callable[[Trials], Doubles], share: float, unrelated: float) -> float:
        high = np.median(measure(taught)[real, classes[taught.rows[real]]])
        low = min(high, np.median(measure(untaught).max(axis=1)) if untaught else unrelated)
        share += recipe.few_commands_share * np.interp(classes.max() + 1, [5, 9], [1, 0])
        return float(low + share * (high - low))

    def total(trials: Trials) -> Doubles:
        return trials.measures.total(recipe.blend, trials.verified, trials.qualities)

    return Calibration(
        recipe.blend,
        max(recipe.least_threshold, between(total, recipe.threshold_share, recipe.least_threshold)),
        between(lambda trials: trials.measures.closeness, recipe.closeness_share, UNRELATED),
        recipe.part_share and recipe.part_share * float(np.median(taught.verified[real, 1])),
    )


def calibrated_classifier(
    kernel: Kernel, svms: Svms, calibration: Calibration, taught: Trials, takes_s: Doubles, prefixes: tuple[int, ...]
) -> tuple[Classifier, Doubles]:
    """The classifier, and its LLRs on the held-out takes. `takes_s` is each reference's length."""
    llrs = calibration.llrs(taught.measures, taught.verified, taught.qualities)
    truths = svms.classes[taught.rows]
    mistaken = (llrs.argmax(axis=1) != truths)[truths != IGNORED]
    lengths_s = [float(np.median(takes_s[svms.classes == index])) for index in range(len(svms.intercepts))]
    classifier = Classifier(
        kernel,
        svms,
        calibration,
        error=float((mistaken.sum() + 5) / (len(mistaken) + 25)),  # few takes cannot show that a stream never errs
        lengths_s=tuple(lengths_s),
        longest_s=2 * max(lengths_s) + 0.6,
        prefixes=prefixes,
    )
    return classifier, llrs
