"""A report as lines for people, with an earlier one beside it."""

from collections.abc import Iterator

from avedge.bench.report import PERCENTILES, SECTIONS, Report
from avedge.text import printable

FIGURES = {
    "idle_cpu_percent": ("CPU in a quiet, still room", "% of a core"),
    "busy_cpu_percent": ("CPU with a command every 4 s", "% of a core"),
    "live_cpu_percent": ("CPU, less the devices' processes", "% of a core"),
    "left_percent": ("Computing left at a command's end", "% of its length"),
    "backlog_ms": ("Longest that input waits", " ms"),
    "peak_memory_mb": ("Peak memory", " MB"),
    "startup_s": ("Start-up", " s"),
    "first_command_ms": ("Computing for the first command", " ms"),
    "frames_per_s": ("Frames from the camera", " a second"),
    "dropped_frames": ("Dropped frames", ""),
    "dropped_sound_chunks": ("Dropped chunks of sound", ""),
    "microphone_overflows": ("Microphone overflows", ""),
    "undelivered": ("Events that never arrived", ""),
}


def lines(report: Report, earlier: Report | None) -> Iterator[str]:
    yield from _heading(report, earlier)
    then = earlier or {"timings": {}, "figures": {}}
    for title, names in SECTIONS.items():
        if shown := [name for name in names if name in report["timings"]]:
            yield ""
            yield _row(f"{title}, ms", "median", "95th", "99th", "samples", *(["earlier", "change"] if earlier else []))
        for name in shown:
            now, before = report["timings"][name], then["timings"].get(name)
            compared = [number(before["median_ms"]), change(now["median_ms"], before["median_ms"])] if before else []
            yield _row(f"  {name}", *(number(now[key]) for key in PERCENTILES), str(now["count"]), *compared)
    if graph := report.get("graph"):
        answers = "the same" if graph["agree"] else "OTHER"
        yield f"  From {graph['from']}, the graph takes {graph['ratio']:.1f}x as long, and names {answers} commands."
    yield ""
    for key, (title, unit) in FIGURES.items():
        if (value := report["figures"].get(key)) is not None:
            before = then["figures"].get(key)
            compared_text = "" if before is None else f" (earlier {number(before)}, {change(value, before)})"
            yield f"{title + ':':36}{number(value)}{unit}{compared_text}"
    verdict = report["verdict"]
    yield from ["", *report["notes"], "", f"This board {'keeps' if verdict['keeps_up'] else 'does not keep'} up."]
    yield from (f"  FIX: {fault}" for fault in verdict["faults"])
    yield from (f"  Mind: {warning}" for warning in verdict["warnings"])


def number(value: float) -> str:
    return f"{value:.{0 if abs(value) >= 100 or value == int(value) else 1 if abs(value) >= 10 else 2}f}"


def change(now: float, before: float) -> str:
    return f"{now / before - 1:+.0%}" if before > 0 else "same" if now == before else "-"


def _heading(report: Report, earlier: Report | None) -> Iterator[str]:
    board, model = report["board"], report["model"]
    yield f"Board: {board['name']}; {board['cores']} {board['machine']} cores; SIMD {board['simd']}"
    if board["temperature_c"] is not None:
        now, ever = board["throttling"], board["throttling_since_boot"]
        limits = "unknown, as vcgencmd does not answer" if now is None else f"{', '.join(now) or 'none'} now"
        since = f"; {', '.join(ever) or 'none'} since boot" if now is not None else ""
        yield f"Temperature: {board['temperature_c']:.0f} C; throttling: {limits}{since}"
    size = (
        f"{model['commands']} commands from {model['takes']} takes"
        if "commands" in model
        else f"{model['words']} words"
    )
    encoder = f"; encoder {model['encoder']}" if model["encoder"] else ""
    yield printable(f"Model: {model['name']}; {size}, by {' and '.join(model['streams'])}{encoder}")
    yield f"Input: {report['mode']}"
    if earlier:
        yield printable(f"Earlier: {earlier['board']['name']}; {earlier['model'].get('name')}; {earlier['mode']}")
        if (earlier["model"], earlier["mode"]) != (model, report["mode"]):
            yield "  That was another model or input, so not every change is the board's."


def _row(title: str, *cells: str) -> str:
    return f"{title:28}" + "".join(f"{cell:>9}" for cell in cells)
