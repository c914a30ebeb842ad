"""Evaluations as tables, which the terminal and the HTML page share, and as that page."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from avedge.learn import report
from avedge.learn.evaluate import TOGETHER, Evaluation, Rates
from avedge.learn.evaluate_recording import RecordingEvaluation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Table = tuple[list[str], list[list[object]]]

_RATES = ["accuracy", "hits", "wrong", "untaught accepted"]
_WORST = 15
_NONE = "no command"


def method(evaluation: Evaluation) -> str:
    rates = evaluation.rates()
    left_out = "People were" if evaluation.by_person else "With too few people to leave one out, takes were"
    caution = "" if evaluation.by_person else " Someone new will do worse."
    tried = f"{rates.hits.total} taught clips and {rates.untaught_accepted.total} untaught ones, with 95% intervals."
    return f"{left_out} left out in {evaluation.folds} rounds: {tried}{caution}" if evaluation.folds else tried


def clip_tables(evaluation: Evaluation) -> list[Table]:
    def row(name: str, rates: Rates) -> list[object]:
        return [name, rates.accuracy, rates.hits, rates.wrong, rates.untaught_accepted]

    if not evaluation.commands:
        rows = [[*row(s, evaluation.rates(s)), f"{evaluation.word_accuracy(s):.1f}%"] for s in evaluation.streams]
        return [(["streams", *_RATES, "word accuracy"], rows)]
    return [
        (["streams", *_RATES], [row(stream, evaluation.rates(stream)) for stream in evaluation.streams]),
        (["command", *_RATES], [row(name, evaluation.rates(command=name)) for name in evaluation.commands]),
    ]


def recording_tables(evaluation: RecordingEvaluation) -> list[Table]:
    false = "{:.1f} ({:.1f}-{:.1f})".format(evaluation.false_per_hour, *evaluation.false_per_hour_interval)
    delay = "-" if evaluation.delay_ms is None else f"{evaluation.delay_ms:.0f} ms"
    overall: list[object] = [f"{evaluation.length_s / 60:.1f}", len(evaluation.pairs), evaluation.hits(), false, delay]
    given, taken = Counter(g.command for g, _ in evaluation.pairs), Counter(e.command for e in evaluation.false)
    rows: list[list[object]] = [[n, given[n], evaluation.hits(n), taken[n]] for n in sorted(given | taken)]
    return [
        (["minutes", "commands", "hits", "false events an hour", "median delay"], [overall]),
        *[(["command", "given", "hits", "false events"], rows)] * bool(rows),
    ]


def write_clips_report(path: Path, source: Path, evaluation: Evaluation) -> None:
    def draw(axes: "Axes") -> None:
        for stream in evaluation.streams:
            tried = [(trial.truth, trial.answers[stream]) for trial in evaluation.trials if stream in trial.answers]
            tried.sort(key=lambda pair: -pair[1].confidence)
            rates = evaluation.rates(stream)
            hits = np.cumsum([0, *(bool(t) and a.best == t for t, a in tried)]) / max(1, rates.hits.total)
            false = np.cumsum([0, *(not truth for truth, _ in tried)]) / max(1, rates.untaught_accepted.total)
            (line,) = axes.plot(100 * false, 100 * hits, label=stream)
            axes.plot(rates.untaught_accepted.percent or 0, rates.hits.percent or 0, "o", color=line.get_color())
        axes.set(xlabel="untaught clips accepted, %", ylabel="hits, %", xlim=(-1, 40), ylim=(0, 102))
        axes.legend(loc="lower right")

    answers = [(trial, trial.answers[TOGETHER]) for trial in evaluation.trials]
    mistakes = [(trial, answer) for trial, answer in answers if answer.command != trial.truth]
    # Acting wrongly is worse than not acting.
    mistakes.sort(
        key=lambda pair: (pair[1].command is None, pair[1].best == pair[0].truth, -abs(pair[1].confidence - 0.5))
    )
    worst = [
        [trial.clip, trial.truth or "untaught", answer.command or f"{_NONE}: {answer.reason}", answer.best or "-"]
        for trial, answer in mistakes[:_WORST]
    ]
    streams, *commands = clip_tables(evaluation)
    report.write_page(
        path,
        f"Evaluation of {source}",
        [
            report.paragraph(method(evaluation)),
            report.table(*streams),
            report.paragraph(
                "Accuracy: the nearest command is right. Hits: accepted as the right command. Wrong: accepted as"
                " another. Untaught clips are those of _other, and those of commands left out of training."
            ),
            *(part for table in commands for part in (report.heading("Each command"), report.table(*table))),
            *_confusions(evaluation.commands, [(t.truth, answer.command) for t, answer in answers]) * len(commands),
            report.heading("Hits against false events"),
            report.paragraph("A higher sensitivity moves up the curve. The dot is the present one."),
            report.plot("Hits against untaught clips accepted", draw),
            report.heading("The worst clips"),
            report.table(["clip", "truth", "answer", "nearest"], worst)
            if worst
            else report.paragraph("All were right."),
        ],
    )


def write_recording_report(path: Path, source: Path, evaluation: RecordingEvaluation) -> None:
    def draw(axes: "Axes") -> None:
        (line,) = axes.plot(*zip(*evaluation.curve, strict=True))
        axes.plot(evaluation.false_per_hour, evaluation.hits().percent or 0, "o", color=line.get_color())
        axes.set(xlabel="false events an hour", ylabel="hits, %", ylim=(0, 102))

    missed = [given for given, event in evaluation.pairs if not event]
    outcomes: list[tuple[str | None, str | None]] = [(g.command, g.command) for g, event in evaluation.pairs if event]
    false = list(evaluation.false)
    for given in missed:
        instead = next((e for e in false if e.start_s < given.end_s and given.start_s < e.end_s), None)
        outcomes.append((given.command, instead.command if instead else None))
        false = [event for event in false if event is not instead]
    outcomes += [(None, event.command) for event in false]
    surest = sorted(evaluation.false, key=lambda event: -event.confidence)
    worst = [[f"{e.start_s:.1f} s", "false event", e.command] for e in surest[:_WORST]]
    worst += [[f"{given.start_s:.1f} s", "missed", given.command] for given in missed[:_WORST]]
    report.write_page(
        path,
        f"Evaluation on {source}",
        [
            report.paragraph("With 95% intervals. The delay runs from a command's end and leaves out computing time."),
            *(report.table(*table) for table in recording_tables(evaluation)),
            *_confusions(tuple(sorted({name for pair in outcomes for name in pair if name})), outcomes),
            report.heading("Hits against false events"),
            report.paragraph("A higher sensitivity moves up the curve. The dot is the present one."),
            report.plot("Hits against false events an hour", draw),
            report.heading("The worst moments"),
            report.table(["at", "what", "command"], worst) if worst else report.paragraph("All were right."),
        ],
    )


def _confusions(commands: tuple[str, ...], outcomes: list[tuple[str | None, str | None]]) -> list[report.Html]:
    counts, labels = Counter(outcomes), [*commands, None]
    cells = [[counts[truth, answer] for answer in labels] for truth in labels]
    return [
        report.heading("What was taken for what"),
        report.paragraph("Each row is what was given, and each column the answer."),
        report.matrix([*commands, "untaught"], [*commands, _NONE], cells, range(len(labels))),
    ]
