"""One split's job: every method with every kernel setting, sharing all that can be shared."""

import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np

from avedge.arrays import Indices
from avedge.kernels import Doubles
from avedge.learn.paper.estimators import METHODS, inner_folds
from avedge.learn.paper.machines import Machines, Problem, convex, fit_lambda, fit_mkl
from avedge.learn.paper.settings import Settings
from avedge.learn.studies.folder import Result
from avedge.learn.studies.fusion.corpus import Corpus
from avedge.learn.studies.people import Split
from avedge.model.paper.forms import CHI2, DOT, PAPER_FORMS, SQUARED, Form, compare

VERSION = 1  # changes whenever the same split would give other results
ONE_STREAM = {"voice": "AUD", "gesture": "VID"}
TWO_KERNELS = ("CWS", "MKL")


@cache
def cells(method: str) -> list[tuple[Form, ...]]:
    """A method's kernel settings, in the order of its rows of predictions. Of two, the voice's comes first."""
    return list(itertools.product(PAPER_FORMS, repeat=2 if method in TWO_KERNELS else 1))


def histograms(corpus: Corpus, settings: Settings, split: Split) -> dict[str, Doubles]:
    """Every clip's, by codebooks that have seen only the split's people."""
    found = {}
    for stream in corpus.streams:
        bags = corpus.bags(stream)
        found[stream] = settings.bag_of_words().fit([*itertools.compress(bags, corpus.taught(split))]).transform(bags)
    return found


def run_split(data: tuple[Corpus, Settings], split: Split) -> Result:
    corpus, settings = data
    by_stream = histograms(corpus, settings, split)
    result = predict_cells(corpus, by_stream, split, settings.svm_c)
    taught = corpus.taught(split)
    for method in METHODS.keys() & result:
        rows = np.hstack([each for s, each in by_stream.items() if ONE_STREAM[s] == method] or [*by_stream.values()])
        if len(set(corpus.command_of[taught])) > 1:
            with _timed(result, f"{method}_alone_s"):
                estimator = METHODS[method]().set_params(C=settings.svm_c)
                estimator.fit(rows[taught], corpus.command_of[taught], corpus.person_of[taught]).predict(rows[~taught])
    return result


@dataclass(frozen=True)
class _Cell:
    gram: Doubles
    test_kernel: Doubles
    machines: Machines
    scores: Doubles


def predict_cells(corpus: Corpus, by_stream: dict[str, Doubles], split: Split, svm_c: float) -> Result:
    """For each method, [cells, test clips] of predicted commands; and the fitted weights and the CPU times."""
    taught = corpus.taught(split)
    known, classes = np.unique(corpus.command_of[taught], return_inverse=True)
    problem, result = Problem(classes, len(known), svm_c), Result()

    def commands(scores: Doubles) -> Indices:
        return np.asarray(known[scores.argmax(axis=1)], np.uint8)

    def one_kernel(method: str, compared: dict[str, Doubles]) -> list[_Cell]:
        fitted = []
        for form in PAPER_FORMS:
            values = form(compared[form.comparison])
            machines = problem.fit(values[taught])
            fitted.append(_Cell(values[taught], values[~taught], machines, machines.scores(values[~taught])))
        result[method] = np.array([commands(cell.scores) for cell in fitted])
        return fitted

    comparisons, alone = [], []
    for stream, rows in by_stream.items():
        with _timed(result, f"{ONE_STREAM[stream]}_s"):
            comparisons.append({kind: compare(kind, rows)[:, taught] for kind in (DOT, SQUARED, CHI2)})
            alone.append(one_kernel(ONE_STREAM[stream], comparisons[-1]))
    if len(alone) < 2:
        return result

    with _timed(result, "CAT_s"):
        one_kernel("CAT", {kind: comparisons[0][kind] + comparisons[1][kind] for kind in comparisons[0]})

    pairs = list(itertools.product(*alone))
    with _timed(result, "CWS_s"):
        folds = inner_folds(classes, corpus.person_of[taught].tolist())
        held_out = [[problem.held_out_scores(cell.gram, folds) for cell in stream] for stream in alone]
        lambdas = [fit_lambda(voice, gesture, classes) for voice, gesture in itertools.product(*held_out)]
        blended = (convex(a.scores, v.scores, weight) for (a, v), weight in zip(pairs, lambdas, strict=True))
        result |= {"CWS": np.array([commands(scores) for scores in blended]), "CWS_weight": np.array(lambdas)}

    with _timed(result, "MKL_s"):
        mus, predictions = [], []
        for voice, gesture in pairs:
            mu, machines = fit_mkl(problem, voice.gram, gesture.gram, (voice.machines, gesture.machines))
            mus.append(mu)
            predictions.append(commands(machines.scores(convex(voice.test_kernel, gesture.test_kernel, mu))))
        result |= {"MKL": np.array(predictions), "MKL_weight": np.array(mus)}
    return result


@contextmanager
def _timed(result: Result, name: str) -> Iterator[None]:
    start_s = time.thread_time()
    yield
    result[name] = np.array(time.thread_time() - start_s)
