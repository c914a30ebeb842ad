"""The study's CSV files: the paper's tables and figure, and all that they were made from."""

import itertools
from collections.abc import Iterator

import numpy as np

from avedge.learn.studies.folder import StudyFolder
from avedge.learn.studies.fusion.conclusions import findings
from avedge.learn.studies.fusion.grid import TWO_KERNELS, cells
from avedge.learn.studies.fusion.outcomes import ANY, Outcomes
from avedge.learn.studies.fusion.product import DEFAULT, NO_ANSWER
from avedge.learn.studies.people import job_name
from avedge.model.paper.forms import FAMILIES

_Rows = Iterator[list[object]]
_FIGURES = [
    "picked_setting",
    *(f"{way}{end}" for way in ("picked_on_test", "nested") for end in ("_percent", "_low", "_high")),
]
_NO_FIGURE = [None] * 4


def write_tables(folder: StudyFolder, outcomes: Outcomes) -> None:
    corpus = outcomes.corpus
    shown = [*outcomes.methods, *[DEFAULT] * bool(outcomes.default)]
    folder.write_csv("table1.csv", ["people", "method", "kernel", *_FIGURES], _table_1(outcomes))
    folder.write_csv(
        "table2.csv", ["people", "method", "voice_kernel", "gesture_kernel", *_FIGURES], _table_2(outcomes)
    )
    folder.write_csv("table3.csv", ["method", "classifiers", "alone_ms", "in_study_ms"], table_3(outcomes))
    folder.write_csv("figure1.csv", ["people", "method", "splits", *_FIGURES], _figure_1(outcomes))
    folder.write_csv(
        "conclusions.csv",
        ["claim", "comparison", "points", "low", "high", "verdict"],
        ([each.claim, each.comparison, *each.points, each.verdict] for each in findings(outcomes)),
    )
    folder.write_csv(
        "cells.csv", ["people", "method", "cell", "setting", "percent", "gesture_weight"], _cells(outcomes)
    )
    folder.write_csv(
        "splits.csv",
        ["split", "people", "use", "person"],
        (
            [job_name("split", split), len(split), use, corpus.people[person]]
            for split in outcomes.results
            for use in ["tested" if split in outcomes.splits.get(len(split), ()) else "inner"]
            for person in split
        ),
    )
    folder.write_csv(
        "clips.csv",
        ["clip", "person", "command", "command_number"],
        (
            [name, corpus.people[person], corpus.commands[command], command]
            for name, person, command in zip(corpus.names, corpus.person_of, corpus.command_of, strict=True)
        ),
    )
    folder.write_csv("predictions.csv", ["split", "clip", "person", "command", *shown], _predictions(outcomes))


def setting(method: str, cell: int) -> str:
    return " + ".join(map(str, cells(method)[cell]))


def table_3(outcomes: Outcomes) -> _Rows:
    """CPU time to train and test one multiclass classifier: by itself, and as one of the study's."""
    results = [outcomes.results[split] for splits in outcomes.splits.values() for split in splits]
    for method in outcomes.methods:
        count = len(cells(method))
        alone_s = [result[name] for result in results if (name := f"{method}_alone_s") in result]
        shared_s = float(np.mean([result[f"{method}_s"] for result in results])) / count
        yield [method, count * len(results), 1000 * float(np.mean(alone_s)) if alone_s else None, 1000 * shared_s]


def _figures(outcomes: Outcomes, method: str, size: int, *kernels: str) -> list[object]:
    picked = outcomes.picked_on_test(method, size, kernels)
    cell = next(iter(picked.cells.values()))
    return [setting(method, cell), *picked.accuracy, *outcomes.nested(method, size, kernels).accuracy]


def _table_1(outcomes: Outcomes) -> _Rows:
    for size in outcomes.splits:
        for method, kernel in itertools.product(outcomes.methods, (*FAMILIES, ANY)):
            if method not in TWO_KERNELS:
                yield [size, method, kernel, *_figures(outcomes, method, size, kernel)]
        if default := outcomes.of_default(size):
            yield [size, DEFAULT, None, *_NO_FIGURE, *default.accuracy]


def _table_2(outcomes: Outcomes) -> _Rows:
    pairs = [*itertools.product(FAMILIES, repeat=2), (ANY, ANY)]
    for size, method, kernels in itertools.product(outcomes.splits, outcomes.methods, pairs):
        if method in TWO_KERNELS:
            yield [size, method, *kernels, *_figures(outcomes, method, size, *kernels)]


def _figure_1(outcomes: Outcomes) -> _Rows:
    for size, splits in outcomes.splits.items():
        for method in outcomes.methods:
            yield [size, method, len(splits), *_figures(outcomes, method, size, "chi2")]
        if default := outcomes.of_default(size):
            yield [size, DEFAULT, len(default.cells), *_NO_FIGURE, *default.accuracy]


def _cells(outcomes: Outcomes) -> _Rows:
    for (size, splits), method in itertools.product(outcomes.splits.items(), outcomes.methods):
        weights = None
        if method in TWO_KERNELS:
            weights = np.mean([outcomes.results[split][f"{method}_weight"] for split in splits], axis=0)
        for cell, percent in enumerate(outcomes.cell_accuracies(method, size)):
            yield [size, method, cell, setting(method, cell), percent, None if weights is None else weights[cell]]


def _predictions(outcomes: Outcomes) -> _Rows:
    """With the kernel and parameter that each split's own people chose."""
    corpus, names = outcomes.corpus, {**dict(enumerate(outcomes.corpus.commands)), NO_ANSWER: None}
    for size, splits in outcomes.splits.items():
        chosen = {method: outcomes.nested(method, size, (ANY,)).cells for method in outcomes.methods}
        for split in splits:
            clips = np.flatnonzero(~corpus.taught(split))
            columns = [outcomes.results[split][method][cell[split]] for method, cell in chosen.items()]
            if outcomes.default:
                columns.append(outcomes.default.get(split, {DEFAULT: np.full((1, len(clips)), NO_ANSWER)})[DEFAULT][0])
            for clip, *predicted in zip(clips, *columns, strict=True):
                truth = [corpus.people[corpus.person_of[clip]], names[corpus.command_of[clip]]]
                yield [job_name("split", split), corpus.names[clip], *truth, *(names[each] for each in predicted)]
