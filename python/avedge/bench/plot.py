"""A report as an SVG picture."""

import io

import matplotlib
from matplotlib.figure import Figure

from avedge.bench.report import ORDER, PERCENTILES, Report
from avedge.text import printable


def svg(report: Report, earlier: Report | None) -> bytes:
    names, picture = [name for name in ORDER if name in report["timings"]], io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "text.parse_math": False}):
        figure = Figure((8, 1.6 + 0.28 * len(names)), layout="constrained")
        axes = figure.subplots()
        for index, run in enumerate(filter(None, (report, earlier))):
            rows = [row + 0.3 * index for row, name in enumerate(names) if name in run["timings"]]
            median, p95, p99 = (
                [run["timings"][name][key] for name in names if name in run["timings"]] for key in PERCENTILES
            )
            axes.plot(
                median, rows, f"oC{index}", label=printable(f"{'Earlier' if index else 'Now'}: {run['board']['name']}")
            )
            axes.hlines(rows * 2, median * 2, p95 + p99, f"C{index}", linewidths=[4] * len(rows) + [1] * len(rows))
        axes.set(xscale="log", xlabel="ms. Dot: median. Bar: to the 95th percentile. Line: to the 99th.")
        axes.set(yticks=range(len(names)), yticklabels=names, ylim=(len(names), -1))
        axes.set_title(printable(f"{report['model']['name']} model, {report['mode']} input"))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        axes.grid(axis="x")
        figure.legend(loc="outside lower center")
        figure.savefig(picture, format="svg")
    return picture.getvalue()
