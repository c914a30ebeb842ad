"""Fits one of the paper's methods as a model's classifiers, with the rejection that the paper lacks."""

import numpy as np

from avedge.arrays import Doubles, Floats, Indices
from avedge.errors import ClipError
from avedge.features.observation import Observation
from avedge.learn import advice
from avedge.learn.calibration import classifier_of
from avedge.learn.held_out import Trials, folds, leave_out
from avedge.learn.paper.choice import Choice
from avedge.learn.paper.estimators import CWS, METHODS, MKL, Method
from avedge.learn.paper.machines import Problem
from avedge.learn.paper.settings import Settings
from avedge.learn.takes import Take
from avedge.media.clips import OTHER
from avedge.model.calibration import Calibration, Line
from avedge.model.classifier import IGNORED, Classifier, Svms
from avedge.model.dtw import VERIFIED
from avedge.model.paper.forms import compare
from avedge.model.paper.joint import JointClassifier, JointTerm
from avedge.model.paper.kernel import CountTerm, PaperKernel

_UNTAUGHT_PERCENTILE = 95  # of held-out untaught takes that the threshold should reject, if it can keep half the taught
_FOLDS = 4
_LLR_GAP = (3.0, 7.0)  # the least and most between the usual untaught take and the usual taught one


def fit_classifiers(
    takes: list[Take], names: tuple[str, ...], choice: Choice
) -> tuple[dict[str, Classifier], JointClassifier | None, list[str]]:
    """Each stream's own classifier, which serves when the other is missing; the joint one, if any; and advice."""
    takes = _usable(takes, names, choice)
    seen = {s: [take.observations.get(s) for take in takes] for s in choice.streams}
    data = _Data(takes, names, seen, choice.settings)
    method = METHODS[choice.method.upper()]()
    candidates = [tuple(map(JointTerm, choice.terms, cell)) for cell in choice.cells]
    terms = max(candidates, key=lambda each: data.merit(method, each)) if len(candidates) > 1 else candidates[0]

    classifiers, notes = {}, []
    for stream, form in ((stream, term.form) for term in terms for stream in term.streams):
        svms, calibration, taught = data.fit(Method(), (JointTerm((stream,), form),))
        histograms = tuple(
            CountTerm(bag, codebook, rows, form.comparison, choice.settings.norm)
            for bag, (codebook, rows) in data.words(stream, data.everything).items()
        )
        lengths_s = np.array([each.end_s - each.start_s if each else 0 for each in seen[stream]])
        kernel = PaperKernel.of(histograms, form)
        classifiers[stream] = classifier_of(kernel, svms, calibration, taught, lengths_s, ())
        if len(choice.streams) == 1:
            tried = [takes[row] for row in taught.rows]
            notes += advice.on_labels(stream, tried, data.classes[taught.rows], taught.llrs(calibration), list(names))
    if len(choice.streams) == 1:
        return classifiers, None, notes
    svms, calibration, _ = data.fit(method, terms)
    weight = method.lambda_ if isinstance(method, CWS) else method.mu_ if isinstance(method, MKL) else 0.5
    return (
        classifiers,
        JointClassifier(terms, svms, calibration, dict(zip(choice.streams, (1 - weight, weight), strict=True))),
        notes,
    )


def _usable(takes: list[Take], names: tuple[str, ...], choice: Choice) -> list[Take]:
    """Takes of commands need all of the method's streams. Those to ignore have an empty histogram for any they lack."""
    needed = set(choice.streams)
    kept = [t for t in takes if needed <= t.observations.keys() or (t.command == OTHER and t.observations)]
    if scarce := [repr(name) for name in names if sum(take.command == name for take in kept) < 2]:
        raise ClipError(
            f"the method {choice.method} needs two or more takes with {' and '.join(choice.streams)} of"
            f" {', '.join(scarce)}; record them, or choose another method"
        )
    return kept


def _words(
    observations: list[Observation | None], known: Indices, settings: Settings
) -> dict[str, tuple[Floats, Floats]]:
    """For each bag, a codebook from the known takes, and every take's histogram."""
    words = {}
    for name, example in next(filter(None, observations)).bags.items():
        bags = [each.bags[name].descriptors if each else example.descriptors[:0] for each in observations]
        fitted = settings.bag_of_words().fit([bags[row] for row in known])
        (codebook,) = fitted.codebooks_
        words[name] = codebook, fitted.transform(bags)[:, : len(codebook)].astype(np.float32)
    return words


class _Data:
    """The takes as histograms. Every trial has codebooks that saw only what its SVMs saw: otherwise the tried take,
    or its command, has codewords of its own, and scores far lower than a new one will."""

    def __init__(
        self, takes: list[Take], names: tuple[str, ...], seen: dict[str, list[Observation | None]], settings: Settings
    ) -> None:
        self.classes = np.array([IGNORED if take.command == OTHER else names.index(take.command) for take in takes])
        self.problem = Problem(self.classes, len(names), settings.svm_c)
        self.people = np.array([take.clip.person or "" for take in takes])
        self.folds, _ = folds([take.command for take in takes], self.people.tolist(), _FOLDS)
        self.everything = np.arange(len(takes))
        self._seen, self._settings = seen, settings
        self._words: dict[tuple[bytes, str], dict[str, tuple[Floats, Floats]]] = {}
        self._compared: dict[tuple[bytes, str, str], Floats] = {}

    def words(self, stream: str, known: Indices) -> dict[str, tuple[Floats, Floats]]:
        if (key := (known.tobytes(), stream)) not in self._words:
            self._words[key] = _words(self._seen[stream], known, self._settings)
        return self._words[key]

    def kernels(self, terms: tuple[JointTerm, ...], known: Indices) -> list[Doubles]:
        """For each term, every take with each of the known."""

        def compared(stream: str, comparison: str) -> Floats:
            if (key := (known.tobytes(), stream, comparison)) not in self._compared:
                matrices = [compare(comparison, rows)[:, known] for _, rows in self.words(stream, known).values()]
                self._compared[key] = np.array(matrices, np.float32)
            return self._compared[key]

        return [term.values({s: compared(s, term.form.comparison) for s in term.streams}) for term in terms]

    def svms(self, method: Method, kernels: list[Doubles], known: Indices) -> Svms:
        """With their scores of -1 and 1 moved to 0 and 1, as in the default method."""
        inner = [kernel[known] for kernel in kernels]
        weighted = method.fit_grams(self.problem.only(known), inner, self.people[known].tolist())
        coefficients = np.concatenate([weight * each.coefficients.T / 2 for weight, each in weighted], dtype=np.float32)
        intercepts = np.asarray(sum(weight * (each.intercepts + 1) / 2 for weight, each in weighted), np.float32)
        return Svms(np.tile(self.classes[known], len(kernels)), coefficients, intercepts)

    def trials(self, method: Method, terms: tuple[JointTerm, ...], *, untaught: bool) -> tuple[Trials, Trials | None]:
        def tried(rows: Indices, known: Indices) -> Trials:
            kernels = self.kernels(terms, known)
            measures = self.svms(method, kernels, known).measure(np.hstack(kernels, dtype=np.float32)[rows])
            return Trials(rows, measures, np.zeros((len(rows), len(VERIFIED))), np.ones(len(rows)))

        return leave_out(self.classes, self.folds, np.ones(len(self.classes), bool), tried, untaught=untaught)

    def merit(self, method: Method, terms: tuple[JointTerm, ...]) -> tuple[int, float]:
        """Held-out takes named rightly; and, as many settings tie on a few takes, the right command's usual lead."""
        taught, _ = self.trials(method, terms, untaught=False)
        leads = self._of_truths(taught, taught.measures.lead)
        return int((leads > 0).sum()), float(np.minimum(leads, 1).mean())

    def fit(self, method: Method, terms: tuple[JointTerm, ...]) -> tuple[Svms, Calibration, Trials]:
        # With one of two commands left out, an SVM has nothing to tell apart.
        taught, untaught = self.trials(method, terms, untaught=self.problem.count > 2)
        calibration = self._calibration(taught, untaught)
        return self.svms(method, self.kernels(terms, self.everything), self.everything), calibration, taught

    def _calibration(self, taught: Trials, untaught: Trials | None) -> Calibration:
        """Each kernel's scores have their own spread, so the slope is fitted too, as two Gaussians' log odds."""
        plain = _slopes(1)
        totals, leads = (self._of_truths(taught, x) for x in (taught.measures.weighted(plain), taught.measures.lead))
        high = totals[leads >= min(0, leads.max())]  # of the takes that were named rightly
        low = untaught.measures.weighted(plain).max(axis=1) if untaught else np.array([0.5])  # on the boundary
        gap = max(float(np.median(high) - np.median(low)), 0.01)
        slope = float(np.clip(2 * gap**2 / (high.var() + low.var() + 1e-9), *_LLR_GAP)) / gap
        threshold = max(np.median(low) + gap / 2, min(np.percentile(low, _UNTAUGHT_PERCENTILE), np.median(high)))
        return Calibration(_slopes(slope), (Line(_slopes(slope), slope * float(threshold)),))

    def _of_truths(self, taught: Trials, values: Doubles) -> Doubles:
        truths = self.classes[taught.rows]
        return np.asarray(values[truths != IGNORED, truths[truths != IGNORED]])


def _slopes(slope: float) -> dict[str, float]:
    """Only the SVMs count: closeness means something else under every kernel."""
    return {"score": slope, "lead": slope}
