"""Times every cell of the fusion study against a plain scikit-learn loop, and compares their accuracies.

python tools/bench_study.py CLIPS [--size 4] [--splits 1]
"""

import argparse
import time

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.metrics import pairwise
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from avedge.arrays import Indices
from avedge.kernels import Doubles
from avedge.learn.paper.estimators import METHODS
from avedge.learn.studies import people
from avedge.learn.studies.fusion import Descriptors, Settings, grid
from avedge.learn.studies.fusion.describe import describe, labelled_clips
from avedge.learn.studies.fusion.tables import setting
from avedge.model.paper.forms import Form


def plain_kernel(form: Form, x: Doubles, y: Doubles) -> Doubles:
    value = form.parameter
    if form.kernel == "linear":
        return np.asarray(pairwise.linear_kernel(x, y))
    if form.kernel == "polynomial":
        return np.asarray(pairwise.polynomial_kernel(x, y, degree=value, gamma=1, coef0=1))
    if form.kernel == "gaussian":
        return np.asarray(pairwise.rbf_kernel(x, y, gamma=1 / (2 * value)))
    if form.kernel == "chi2":
        return np.asarray(pairwise.chi2_kernel(x, y, gamma=1 / value))
    return np.asarray(pairwise.sigmoid_kernel(x, y, gamma=20, coef0=value))


def plain_machines(gram: Doubles, classes: Indices, c: float) -> list[SVC]:
    return [SVC(C=c, kernel="precomputed").fit(gram, classes == index) for index in np.unique(classes)]


def plain_scores(gram: Doubles, classes: Indices, test_kernel: Doubles, c: float) -> Doubles:
    return np.stack([machine.decision_function(test_kernel) for machine in plain_machines(gram, classes, c)], axis=1)


def plain_objective(gram: Doubles, classes: Indices, c: float) -> float:
    total = 0.0
    for machine in plain_machines(gram, classes, c):
        beta, rows = machine.dual_coef_[0], machine.support_
        total += np.abs(beta).sum() - beta @ gram[np.ix_(rows, rows)] @ beta / 2
    return total


def plain_cell(
    method: str, forms: tuple[Form, ...], streams: list[Doubles], taught: Indices, y: Indices, who: Indices, c: float
) -> Indices:
    """The predictions for every clip of one classifier, which learns from the rows `taught`."""
    parts = {"AUD": streams[:1], "VID": streams[1:], "CAT": [np.hstack(streams)]}.get(method, streams)
    kernels = [plain_kernel(form, rows, rows[taught]) for form, rows in zip(forms, parts, strict=True)]
    y, who = y[taught], who[taught]
    if method == "MKL":
        voice, gesture = (kernel[taught] for kernel in kernels)

        def objective(mu: float) -> float:
            return plain_objective(mu * gesture + (1 - mu) * voice, y, c)

        found = minimize_scalar(objective, bounds=(0, 1), options={"xatol": 0.01})
        mu = min((found.fun, found.x), (objective(0), 0), (objective(1), 1))[1]
        kernels = [mu * kernels[1] + (1 - mu) * kernels[0]]
    scores = [plain_scores(kernel[taught], y, kernel, c) for kernel in kernels]
    if method != "CWS":
        return np.asarray(scores[0].argmax(axis=1))

    held_out = np.zeros((2, len(y), y.max() + 1))
    for stream, kernel in enumerate(kernels):
        for person in np.unique(who):
            columns = kernel[taught][:, who != person]
            held_out[stream, who == person] = plain_scores(
                columns[who != person], y[who != person], columns[who == person], c
            )
    weights = np.linspace(0, 1, 21)
    right = np.array([np.sum((w * held_out[1] + (1 - w) * held_out[0]).argmax(axis=1) == y) for w in weights])
    best = weights[right == right.max()]
    weight = best[np.abs(best - best.mean()).argmin()]
    return np.asarray((weight * scores[1] + (1 - weight) * scores[0]).argmax(axis=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", help="with voice and gesture, and every command by every person")
    parser.add_argument("--size", type=int, default=4, help="training people")
    parser.add_argument("--splits", type=int, default=1)
    options = parser.parse_args()
    corpus, settings = describe(labelled_clips(options.clips), Descriptors(), 1, progress=True), Settings()
    y, spent_s = corpus.command_of, np.zeros(3)
    ours, plain = ({method: list[Doubles]() for method in METHODS} for _ in range(2))
    for split in people.splits(len(corpus.people), options.size, options.splits, settings.seed):
        taught, times_s = corpus.taught(split), [time.process_time()]
        histograms = grid.histograms(corpus, settings, split)
        times_s.append(time.process_time())
        result = grid.predict_cells(corpus, histograms, split, settings.svm_c)
        times_s.append(time.process_time())
        for method in METHODS:
            data = (list(histograms.values()), np.flatnonzero(taught), y, corpus.person_of, settings.svm_c)
            predictions = np.array([plain_cell(method, forms, *data) for forms in grid.cells(method)])
            plain[method].append(100 * (predictions == y)[:, ~taught].mean(axis=1))
            ours[method].append(100 * (result[method] == y[~taught]).mean(axis=1))
        spent_s += np.diff([*times_s, time.process_time()])

    codebooks_s, ours_s, plain_s = spent_s
    print(f"CPU seconds: avedge {ours_s:.2f}, scikit-learn {plain_s:.1f}, {plain_s / ours_s:.0f} times")
    print(
        f"with {codebooks_s:.2f} s of codebooks on both sides: {(plain_s + codebooks_s) / (ours_s + codebooks_s):.0f}"
    )
    print("method  cells  avedge  scikit-learn  within a point  largest difference")
    for method in METHODS:
        a, b = np.mean(ours[method], axis=0), np.mean(plain[method], axis=0)
        apart = np.abs(a - b)
        print(f"{method:6} {len(a):6} {a.mean():7.2f} {b.mean():13.2f} {np.sum(apart <= 1):15} {apart.max():19.2f}")
        for cell in np.flatnonzero(apart > 1):
            print(f"  {a[cell]:18.2f} {b[cell]:13.2f}  {setting(method, int(cell))}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
