"""Whether the board keeps up, and what to change."""

from typing import Any

from avedge import timing
from avedge.bench.board import UNDERVOLTAGE
from avedge.bench.report import COMPUTING, DELIVERY, HEARING, PER_COMMAND, WATCHING, Report
from avedge.media.medium import PICTURE, SOUND

MOST_CPU_PERCENT = 70  # of the one core that recognition can use
MOST_COMPUTING_MS = 300  # as long again as the wait for a command's end
MOST_MEMORY_SHARE = 0.6
_HOT_C = 80  # where a Pi begins to slow itself
_MOST_PREEMPTED_PERCENT = 20
_LEAST_FRAMES_PER_S = 9
_MOST_DELIVERY_MS = 100
_SMALL_ENCODER_BYTES = 4e6  # such as the built-in one, so that changing to that would gain nothing

_FEWER_FRAMES = "set camera.frames_per_s = 10, or run with --camera none"
_FEWER_TAKES = "train with fewer takes or commands"
_REMEDIES = {
    timing.descriptors(SOUND.name): "train with --voice builtin",
    timing.descriptors(PICTURE.name): f"use shorter gestures, or {_FEWER_FRAMES}",
    timing.descriptors("lips"): "run with --camera none",
    timing.QUANTISATION: "train with fewer --codewords, or the default method",
    timing.KERNEL: _FEWER_TAKES,
    timing.SCORES: _FEWER_TAKES,
    timing.FUSION: _FEWER_TAKES,
}


def judge(report: Report) -> dict[str, Any]:
    """Each fault and warning comes with its remedy. Only faults mean that it does not keep up."""
    faults = _faults(report)
    return {"keeps_up": not faults, "faults": faults, "warnings": _warnings(report)}


def _faults(report: Report) -> list[str]:
    figures, timings, faults = report["figures"], report["timings"], []
    medians_ms = {name: each["median_ms"] for name, each in timings.items()}
    per_command = [name for name in PER_COMMAND if name in medians_ms]
    slowest = max(per_command, key=medians_ms.__getitem__, default=None)
    remedy = f"most goes on {slowest}, so {_REMEDIES[slowest]}" if slowest else "run without --live to see the cause"
    if slowest == timing.descriptors(SOUND.name) and report["model"]["encoder_bytes"] < _SMALL_ENCODER_BYTES:
        remedy = f"most goes on {slowest}, so use a faster board"

    if (busy := figures.get("busy_cpu_percent", 0)) > MOST_CPU_PERCENT:
        cure = remedy
        if figures["idle_cpu_percent"] > busy / 2:
            watching = medians_ms.get(WATCHING, 0) > medians_ms.get(HEARING, 0)
            cure = _FEWER_FRAMES if watching else "use a faster board"
        faults.append(f"it needs {busy:.0f}% of a core, and {MOST_CPU_PERCENT}% is safe: {cure}")
    if (computing_ms := timings.get(COMPUTING, {}).get("p95_ms", 0)) > MOST_COMPUTING_MS:
        faults.append(f"computing delays a command by up to {computing_ms:.0f} ms: {remedy}")
    elif WATCHING in timings and figures["backlog_ms"] > 1000 * PICTURE.max_wait_s:
        faults.append(f"frames would wait {figures['backlog_ms']:.0f} ms and be dropped: {remedy}")
    if (figures.get("peak_memory_mb") or 0) > MOST_MEMORY_SHARE * (report["board"]["memory_mb"] or float("inf")):
        faults.append(f"it needs {figures['peak_memory_mb']:.0f} MB, most of the board's memory: {_FEWER_TAKES}")
    if dropped := figures.get("dropped_frames"):
        faults.append(f"frames were dropped ({dropped}): {_FEWER_FRAMES}")
    if lost := figures.get("dropped_sound_chunks", 0) + figures.get("microphone_overflows", 0):
        faults.append(f"sound was lost ({lost} times): free a core, or run with --camera none")
    if lost := figures.get("undelivered"):
        faults.append(f"events never reached the subscriber ({lost}): check the broker with avedge doctor")
    return faults


def _warnings(report: Report) -> list[str]:
    board, figures, warnings = report["board"], report["figures"], []
    limits = {*(board["throttling"] or ()), *(board["throttling_since_boot"] or ())}
    if UNDERVOLTAGE in limits:
        warnings.append("the voltage has been too low, which slows the board: use a stronger power supply")
    elif limits:
        warnings.append("the board has slowed itself to stay cool: add a heat sink or a fan")
    if (board["temperature_c"] or 0) >= _HOT_C and (not limits or UNDERVOLTAGE in limits):
        warnings.append(f"the board is at {board['temperature_c']:.0f} C: add a heat sink or a fan")
    if board["simd"] == "scalar":
        warnings.append("the kernels run without SIMD: use a 64-bit system on ARM, or a processor with AVX2")
    if board["governor"] == "powersave" and board["machine"] == "aarch64":
        warnings.append("the CPU governor holds the clock at its lowest: set it to ondemand")
    if (preempted := figures.get("preempted_percent", 0)) > _MOST_PREEMPTED_PERCENT:
        warnings.append(f"other programs had this core {preempted:.0f}% of the time: stop them, and measure again")
    if (rate := figures.get("frames_per_s")) is not None and rate < _LEAST_FRAMES_PER_S:
        warnings.append(f"the camera gave {rate:.1f} frames a second: add light, or lower camera.width_px")
    if (delivery_ms := report["timings"].get(DELIVERY, {}).get("p95_ms", 0)) > _MOST_DELIVERY_MS:
        warnings.append(f"delivery took up to {delivery_ms:.0f} ms: use a broker on this board, or a wired network")
    return warnings
