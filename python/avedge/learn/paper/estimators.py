"""AUD, VID, CAT, CWS and MKL. A row of `X` is one clip's histogram: the voice's bins, then the gesture's."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, check_non_negative, validate_data

from avedge.arrays import Indices
from avedge.errors import SettingError
from avedge.kernels import Doubles
from avedge.learn.held_out import folds
from avedge.learn.paper.machines import DEFAULT_C, Machines, Problem, fit_lambda, fit_mkl
from avedge.model.paper.forms import Form, compare

MOST_FOLDS = 10


class Term(NamedTuple):
    """One kernel on some of the columns, and what each training row's value of it adds to each class's score."""

    columns: slice
    form: Form
    coefficients: Doubles  # [classes, rows]


class Method(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Fitted, every method is `intercepts_` plus a sum of `terms_`, which compare with the rows of `references_`."""

    C: float

    def fit(self, X: ArrayLike, y: ArrayLike, groups: Sequence[Any] | None = None) -> Self:
        """`groups` names each row's person. Only CWS uses it, to hold people out rather than takes."""
        rows, labels = validate_data(self, X, y, dtype=np.float64, copy=True)
        check_classification_targets(labels)
        check_consistent_length(rows, groups)
        self._check_bins(rows)
        self.classes_, classes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise SettingError("y has only one class: give two or more")
        parts = self._parts(rows.shape[1])
        grams = [form(compare(form.comparison, rows[:, columns])) for columns, form in parts]
        weighted = self.fit_grams(Problem(classes, len(self.classes_), self.C), grams, groups)
        self.references_ = rows
        self.terms_ = [Term(*part, w * each.coefficients) for part, (w, each) in zip(parts, weighted, strict=True)]
        self.intercepts_ = sum(weight * machines.intercepts for weight, machines in weighted)
        return self

    def class_scores(self, X: ArrayLike) -> Doubles:
        """The paper's f(x; c), [rows, classes]."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        self._check_bins(rows)
        values = (
            form(compare(form.comparison, rows[:, columns], self.references_[:, columns])) @ coefficients.T
            for columns, form, coefficients in self.terms_
        )
        return np.asarray(sum(values) + self.intercepts_)

    def decision_function(self, X: ArrayLike) -> Doubles:
        """As `class_scores`; but for two classes one column, positive for the second, as scikit-learn has it."""
        scores = self.class_scores(X)
        return (scores[:, 1] - scores[:, 0]) / 2 if scores.shape[1] == 2 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """c*(x) = argmax_c f(x; c)"""
        best = self.class_scores(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = "chi2" in self._kernels()
        return tags

    def _check_bins(self, rows: Doubles) -> None:
        if "chi2" in self._kernels():
            check_non_negative(rows, f"{type(self).__name__} with the chi2 kernel")

    def _kernels(self) -> list[object]:
        return [value for name, value in self.get_params().items() if name.endswith("kernel")]

    def _parts(self, width: int) -> list[tuple[slice, Form]]:
        raise NotImplementedError

    def fit_grams(
        self, problem: Problem, grams: list[Doubles], groups: Sequence[Any] | None
    ) -> list[tuple[float, Machines]]:
        """The machines and their weight for each term, from its kernel matrix."""
        return [(1.0, problem.fit(grams[0]))]


class _OneKernel(Method):
    def __init__(
        self, kernel: str = "chi2", parameter: float | None = None, *, C: float = DEFAULT_C, split: int | None = None
    ) -> None:
        self.kernel = kernel
        self.parameter = parameter
        self.C = C
        self.split = split

    def _parts(self, width: int) -> list[tuple[slice, Form]]:
        columns = slice(None) if self.split is None else self._own(*_stream_columns(self.split, width))
        return [(columns, Form.of(self.kernel, self.parameter))]

    def _own(self, voice: slice, gesture: slice) -> slice:
        return slice(None)


class AUD(_OneKernel):
    """Audio only. `X` is the voice's histograms; or both streams', with `split` the number of voice columns."""

    def _own(self, voice: slice, gesture: slice) -> slice:
        return voice


class VID(_OneKernel):
    """Video only. `X` is the gesture's histograms; or both streams', with `split` the number of voice columns."""

    def _own(self, voice: slice, gesture: slice) -> slice:
        return gesture


class CAT(_OneKernel):
    """Early fusion: one kernel on both histograms, end to end. It has no use for `split`."""


class _TwoKernels(Method):
    def __init__(
        self,
        voice_kernel: str = "chi2",
        voice_parameter: float | None = None,
        gesture_kernel: str = "chi2",
        gesture_parameter: float | None = None,
        *,
        C: float = DEFAULT_C,
        split: int | None = None,
    ) -> None:
        self.voice_kernel = voice_kernel
        self.voice_parameter = voice_parameter
        self.gesture_kernel = gesture_kernel
        self.gesture_parameter = gesture_parameter
        self.C = C
        self.split = split

    def _parts(self, width: int) -> list[tuple[slice, Form]]:
        voice, gesture = _stream_columns(width // 2 if self.split is None else self.split, width)
        return [
            (voice, Form.of(self.voice_kernel, self.voice_parameter)),
            (gesture, Form.of(self.gesture_kernel, self.gesture_parameter)),
        ]


class CWS(_TwoKernels):
    """Convex weighting: an SVM for each stream, then the gesture's weight `lambda_`, from held-out scores.

    The first `split` columns are the voice's: by default, half.
    """

    def fit_grams(
        self, problem: Problem, grams: list[Doubles], groups: Sequence[Any] | None
    ) -> list[tuple[float, Machines]]:
        voice, gesture = (problem.held_out_scores(gram, inner_folds(problem.classes, groups)) for gram in grams)
        self.lambda_ = fit_lambda(voice, gesture, problem.classes)
        return [(1 - self.lambda_, problem.fit(grams[0])), (self.lambda_, problem.fit(grams[1]))]


class MKL(_TwoKernels):
    """Multiple kernel learning: SVMs on a blend of two kernels, optimised together with the gesture's weight `mu_`.

    The first `split` columns are the voice's: by default, half.
    """

    def fit_grams(
        self, problem: Problem, grams: list[Doubles], groups: Sequence[Any] | None
    ) -> list[tuple[float, Machines]]:
        self.mu_, machines = fit_mkl(problem, grams[0], grams[1])
        return [(1 - self.mu_, machines), (self.mu_, machines)]


METHODS: dict[str, type[Method]] = {"AUD": AUD, "VID": VID, "CAT": CAT, "CWS": CWS, "MKL": MKL}


def inner_folds(classes: Indices, people: Sequence[Any] | None) -> Indices:
    """By people where several taught the commands, otherwise by takes."""
    return folds(classes.tolist(), [None] * len(classes) if people is None else list(people), MOST_FOLDS)[0]


def _stream_columns(split: int, width: int) -> tuple[slice, slice]:
    if not 0 < split < width:
        raise SettingError(f"split is {split} and X has {width} feature(s): leave each stream one or more")
    return slice(0, split), slice(split, width)
