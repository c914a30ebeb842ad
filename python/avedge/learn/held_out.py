"""Tries the user's own takes on classifiers that have not seen them, by leaving people, takes and commands out."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from avedge.arrays import Doubles, Floats, Indices
from avedge.features.observation import Observation
from avedge.learn.kernel_fit import fit_kernel
from avedge.learn.svms import fit_svms
from avedge.model.calibration import Calibration, Measures
from avedge.model.classifier import IGNORED, measure
from avedge.model.dtw import VERIFIED
from avedge.stream.recipe import Recipe

_MOST_COMMAND_GROUPS = 5
_MOST_KNOWN = 12  # references of each class, in a classifier that is fitted anew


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
    typed: NDArray[np.bool_]  # in a synthetic voice

    def only(self, rows: Indices) -> "References":
        columns = (self.classes, self.folds, self.recorded, self.mirrored, self.takes, self.qualities, self.typed)
        return References(self.kernel[np.ix_(rows, rows)], *(column[rows] for column in columns))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Trials:
    """Takes, measured by SVMs that had not seen them."""

    rows: Indices
    measures: Measures
    verified: Doubles
    qualities: Doubles

    def llrs(self, calibration: Calibration) -> Doubles:
        return calibration.llrs(self.measures, self.verified, self.qualities)


def from_the_svms(references: References, svm_c: float) -> tuple[Trials, Trials | None]:
    """The trials of `leave_out`, on the one kernel. Its codebooks have seen the takes, which saves fitting them."""
    classes, count = references.classes, int(references.classes.max()) + 1

    def trials(rows: Indices, known: Indices) -> Trials:
        svms = fit_svms(references.only(known).kernel, classes[known], count, svm_c)
        measures = svms.measure(references.kernel[np.ix_(rows, known)])
        return Trials(rows, measures, np.zeros((len(rows), len(VERIFIED))), references.qualities[rows])

    return leave_out(classes, references.folds, references.recorded, trials)


def from_everything(
    references: References, observations: list[Observation], recipe: Recipe, calibration: Calibration, seed: int
) -> Trials:
    """The taught trials of `leave_out`, each with a whitening, codebooks and SVMs that have not seen its take."""
    classes, count = references.classes, int(references.classes.max()) + 1

    def trials(rows: Indices, known: Indices) -> Trials:
        each_class = [known[classes[known] == index] for index in np.unique(classes[known])]
        known = np.concatenate([own[np.unique(np.arange(_MOST_KNOWN) * len(own) // _MOST_KNOWN)] for own in each_class])
        kernel, values = fit_kernel([observations[row] for row in known], classes[known], recipe, seed)
        svms = fit_svms(values, classes[known], count, recipe.svm_c)
        measured = [measure(kernel, svms, calibration, observations[row]) for row in rows]
        qualities = references.qualities[rows]
        return _joined(
            [Trials(rows[[at]], m.measures, m.verified[None], qualities[[at]]) for at, m in enumerate(measured)]
        )

    return leave_out(classes, references.folds, references.recorded, trials, untaught=False)[0]


def leave_out(
    classes: Indices,
    fold_of: Indices,
    recorded: NDArray[np.bool_],
    attempt: Callable[[Indices, Indices], Trials],
    *,
    untaught: bool = True,
) -> tuple[Trials, Trials | None]:
    """Each take with its fold left out; and with its command left out too, which makes it an untaught one.

    `attempt(rows, known)` tries the first rows on SVMs that it fits to the second.
    """
    groups = np.where(classes == IGNORED, -1, classes % _MOST_COMMAND_GROUPS)

    def trials(tried: NDArray[np.bool_], kept: NDArray[np.bool_]) -> Iterator[Trials]:
        rows, known = np.flatnonzero(tried & recorded), np.flatnonzero(kept)
        if len(rows) and classes[known].max(initial=IGNORED) != IGNORED:
            yield attempt(rows, known)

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
