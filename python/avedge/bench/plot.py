"""A report as an SVG picture, which needs no plotting library on the board."""

import math
from html import escape

from avedge.bench.report import PERCENTILES, SECTIONS, Report, Spread
from avedge.bench.text import number
from avedge.text import printable

_LEFT_PX, _AXIS_PX, _WIDTH_PX, _TOP_PX, _ROW_PX = 190, 520, 780, 76, 22
_NOW, _EARLIER = "#1b6ca8", "#c77700"
_SHORTEST_MS = 0.01


def svg(report: Report, earlier: Report | None) -> str:
    """Each timing on a logarithmic axis: a dot at its median, a bar to its 95th percentile, a line to its 99th."""
    runs = [(report["timings"], _NOW, 0), *([(earlier["timings"], _EARLIER, 7)] if earlier else [])]
    longest_ms = max(each["p99_ms"] for each in report["timings"].values())
    decades = max(3, math.ceil(math.log10(2 * longest_ms / _SHORTEST_MS)))

    def x_px(time_ms: float) -> float:
        return round(_LEFT_PX + _AXIS_PX * min(1, math.log10(max(1, time_ms / _SHORTEST_MS)) / decades), 1)

    def mark(times: Spread, y_px: int, colour: str) -> str:
        median, p95, p99 = (x_px(times[key]) for key in PERCENTILES)
        bars = (
            f'<path d="M{median} {y_px}H{end}" stroke="{colour}" stroke-width="{w}"/>'
            for end, w in ((p95, 4), (p99, 1))
        )
        return f'{"".join(bars)}<circle cx="{median}" cy="{y_px}" r="3.5" fill="{colour}"/>'

    rows, y_px = [], _TOP_PX
    for title, names in SECTIONS.items():
        if shown := [name for name in names if name in report["timings"]]:
            rows.append(_text(8, y_px := y_px + _ROW_PX, title, 'font-weight="bold"'))
        for name in shown:
            rows.append(_text(20, y_px := y_px + _ROW_PX, name))
            rows += [mark(timings[name], y_px - 5 + down, colour) for timings, colour, down in runs if name in timings]
            rows.append(_text(_WIDTH_PX - 8, y_px, number(report["timings"][name]["median_ms"]), 'text-anchor="end"'))
    grid = []
    for tick_ms in (_SHORTEST_MS * 10**decade for decade in range(decades + 1)):
        grid.append(f'<path d="M{x_px(tick_ms)} {_TOP_PX + 6}V{y_px + 10}" stroke="#ddd"/>')
        grid.append(_text(x_px(tick_ms), _TOP_PX, f"{tick_ms:g} ms", 'text-anchor="middle"'))
    title = f"{report['board']['name']}: {report['model']['name']} model, {report['mode']} input"
    heading = [
        _text(8, 22, title, 'font-size="15" font-weight="bold"'),
        _text(8, 44, "Dot: median. Bar: to the 95th percentile. Line: to the 99th.", f'fill="{_NOW}"'),
        _text(420, 44, f"Earlier: {earlier['board']['name']}", f'fill="{_EARLIER}"') if earlier else "",
    ]
    size = f'width="{_WIDTH_PX}" height="{y_px + 20}"'
    parts = "\n".join([f'<rect {size} fill="white"/>', *heading, *grid, *rows])
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">\n{parts}\n</svg>\n'


def _text(x_px: float, y_px: float, text: str, style: str = "") -> str:
    return f'<text x="{x_px}" y="{y_px}" {style}>{escape(printable(text))}</text>'
