"""The benchmark without devices."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

from avedge import timing
from avedge.bench import replay, report, scene, startup
from avedge.bench.graph import Comparison
from avedge.bench.report import Report
from avedge.recognise.contract import Model

_GRAPH_SHARE = 0.1  # of the time


def measure(
    model: Model, model_path: Path | None, graph_path: Path | None, seconds: float, say: Callable[[str], None]
) -> Report:
    comparison = Comparison(model, graph_path)
    say(f"measuring the start-up, then {seconds:g} s of synthetic commands")
    figures = startup.measure(model_path)
    model, stopwatch, samples = replay.heeding_any_length(model), timing.Stopwatch(), replay.Samples()
    commands, busy = scene.given_commands(model), list(scene.busy(model.inputs))
    replay.play(model, busy[: len(busy) // 6], stopwatch)  # the first command is measured with the start-up

    wall_s = cpu_s = played_s = 0.0
    stop_s = time.perf_counter() + seconds
    while not played_s or time.perf_counter() < stop_s:
        pushes, round_cpu_s = replay.play(model, busy, stopwatch)
        replay.add_round(samples, pushes, commands)
        wall_s += sum(sum(push.spent_s.values()) for push in pushes)
        cpu_s, played_s = cpu_s + round_cpu_s, played_s + pushes[-1].arrival_s
    quiet, idle_cpu_s = replay.play(model, scene.idle(model.inputs), stopwatch)
    figures |= {
        "idle_cpu_percent": 100 * idle_cpu_s / quiet[-1].arrival_s,
        "busy_cpu_percent": 100 * cpu_s / played_s,
        "preempted_percent": 100 * max(0, 1 - cpu_s / wall_s),
        "backlog_ms": 1000 * statistics.median(samples.backlogs_s),
        "left_percent": 100 * statistics.median(samples.left_shares) if samples.left_shares else None,
    }
    graph = comparison.run(busy, commands, _GRAPH_SHARE * seconds)
    times_s = samples.stages_s | samples.delays_s
    timings = {name: report.spread(times_s[name]) for name in report.ORDER if times_s.get(name)}
    timings |= graph.pop("timings") if graph else {}
    notes = [f"The exported graph was not timed: {comparison.why_not}."] if comparison.why_not else []
    if "lips" in model.streams:
        notes.append("The synthetic person is a drawing, whose lips may not be found; --live measures real ones.")
    notes.append(
        "Not counted: capturing sound and frames, the devices' own delay, and delivery. --live adds what it can."
    )
    return report.assemble("synthetic", model, model_path, timings, figures, notes) | {"graph": graph}
