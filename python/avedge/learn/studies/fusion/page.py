"""The study's HTML report."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from avedge.learn import report
from avedge.learn.studies.fusion.conclusions import findings
from avedge.learn.studies.fusion.grid import TWO_KERNELS
from avedge.learn.studies.fusion.outcomes import ANY, Outcomes, Score
from avedge.learn.studies.fusion.product import DEFAULT
from avedge.learn.studies.fusion.tables import table_3
from avedge.model.paper.forms import FAMILIES

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def write_report(path: Path, source: str, outcomes: Outcomes, settings: dict[str, Any], notes: Sequence[str]) -> None:
    corpus = outcomes.corpus
    counts = ", ".join(
        f"E{size}: {len(splits)} of {math.comb(len(corpus.people), size):,}" for size, splits in outcomes.splits.items()
    )
    parts = [
        report.paragraph(
            f"{source}: {len(corpus.names)} clips of {len(corpus.commands)} commands by {len(corpus.people)} people."
            f" En trains on n people and tests on the others. Splits run: {counts}. The experiments are those of"
            ' "Benchmarking methods for audio-visual recognition using tiny training sets" (Alameda-Pineda,'
            " Sanchez-Riera and Horaud); the figures are for these clips alone."
        ),
        report.paragraph(
            "Figures are the percent of test clips named rightly. “On test” takes the kernel parameter that does best"
            " on the test people, as the paper does, which flatters. “Nested” takes the one that does best as each"
            " training person is left out in turn. Brackets hold 95% intervals, with each tested person as one trial;"
            " fewer than three, or all alike, give none."
        ),
        report.bullets(notes),
        report.heading("Figure 1. Accuracy with the chi-squared kernel"),
        report.plot("Accuracy of each method by the number of training people", lambda axes: _draw(axes, outcomes)),
        report.table(*summary(outcomes)),
        report.heading("The paper's conclusions"),
        report.paragraph(
            "Nested figures, averaged over the sizes. A lead above 0 is what the paper found; it holds where its whole"
            " interval is. The intervals are not widened for the number of comparisons."
        ),
        report.table(
            ["claim", "comparison", "lead in points", "here"], [(*each, each.verdict) for each in findings(outcomes)]
        ),
        report.heading("Table 1. One kernel: on test / nested"),
        report.paragraph("A star marks the best kernel on test. The CSV files have each entry's interval."),
        _table_1(outcomes),
        *_table_2(outcomes),
        report.heading("Table 3. CPU time to train and test one multiclass classifier"),
        report.paragraph(
            "From histograms to predictions. “Alone” is one estimator with the chi-squared kernel. In the study,"
            " settings share their distances, and CWS and MKL start from the SVMs of AUD and VID."
        ),
        report.table(
            ["method", "classifiers", "alone, ms", "in the study, ms"],
            [[m, f"{n:,}", *("-" if t is None else f"{t:.2f}" for t in times)] for m, n, *times in table_3(outcomes)],
        ),
        report.heading("Settings"),
        report.table(["setting", "value"], list(settings.items())),
    ]
    report.write_page(path, "Fusion with tiny training sets", parts)


def summary(outcomes: Outcomes) -> tuple[list[str], list[list[str]]]:
    """Figure 1 as a header and rows."""
    sizes, rows = list(outcomes.splits), []
    for method in outcomes.methods:
        for way, choose in (("on test", outcomes.picked_on_test), ("nested", outcomes.nested)):
            rows.append([f"{method} {way}", *(str(choose(method, size, ("chi2",)).accuracy) for size in sizes)])
    if outcomes.default:
        rows.append([DEFAULT, *(str(score.accuracy) if (score := outcomes.of_default(s)) else "-" for s in sizes)])
    return ["method", *(f"E{size}" for size in sizes)], rows


def _draw(axes: "Axes", outcomes: Outcomes) -> None:
    sizes = list(outcomes.splits)

    def line(scores: Sequence[Score], shift: float, **style: Any) -> None:
        estimates = [score.accuracy for score in scores]
        below = [0 if each.low is None else each.value - each.low for each in estimates]
        above = [0 if each.high is None else each.high - each.value for each in estimates]
        values = [each.value for each in estimates]
        axes.errorbar([size + shift for size in sizes], values, [below, above], marker="o", elinewidth=0.6, **style)

    for index, method in enumerate(outcomes.methods):
        shift, colour = 0.04 * (index - (len(outcomes.methods) - 1) / 2), f"C{index}"
        line([outcomes.nested(method, size, ("chi2",)) for size in sizes], shift, color=colour, label=method, ms=4)
        picked = [outcomes.picked_on_test(method, size, ("chi2",)).accuracy.value for size in sizes]
        axes.plot([size + shift for size in sizes], picked, "x:", color=colour, ms=4)
    if outcomes.default:
        line([score for size in sizes if (score := outcomes.of_default(size))], 0.14, color="k", label=DEFAULT, ms=4)
    axes.plot([], [], "x:", color="grey", label="on test")
    axes.set(xticks=sizes, xlabel="people in the training set", ylabel="accuracy, % (solid: nested)")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def _entries(outcomes: Outcomes, method: str, size: int, choices: Sequence[tuple[str, ...]]) -> list[str]:
    best = outcomes.cell_accuracies(method, size).max()
    entries = []
    for kernels in choices:
        picked = outcomes.picked_on_test(method, size, kernels).accuracy.value
        star = " ★" if math.isclose(picked, best) and ANY not in kernels else ""
        entries.append(f"{picked:.1f} / {outcomes.nested(method, size, kernels).accuracy.value:.1f}{star}")
    return entries


def _table_1(outcomes: Outcomes) -> report.Html:
    kernels, rows = [*FAMILIES, ANY], []
    for size in reversed(outcomes.splits):
        for method in outcomes.methods:
            if method not in TWO_KERNELS:
                rows.append([f"E{size}", method, *_entries(outcomes, method, size, [(name,) for name in kernels])])
        if default := outcomes.of_default(size):
            rows.append([f"E{size}", DEFAULT, *[""] * len(FAMILIES), f"{default.accuracy.value:.1f}"])
    return report.table(["", "method", *kernels], rows)


def _table_2(outcomes: Outcomes) -> list[report.Html]:
    parts = []
    for method in filter(outcomes.methods.__contains__, TWO_KERNELS):
        rows = [
            [f"E{size}", voice, *_entries(outcomes, method, size, [(voice, name) for name in (*FAMILIES, ANY)])]
            for size in reversed(outcomes.splits)
            for voice in (*FAMILIES, ANY)
        ]
        parts += [
            report.heading(f"Table 2. {method}: on test / nested"),
            report.paragraph("Rows are the voice's kernel and columns the gesture's."),
            report.table(["", "voice", *FAMILIES, ANY], rows),
        ]
    return parts
