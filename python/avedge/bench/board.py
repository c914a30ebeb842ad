"""What this board is, and whether heat or its power supply holds it back."""

import os
import platform
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

ROOT = Path("/")
# Bits of `vcgencmd get_throttled`. The same, 16 places up, say that it has happened since boot.
UNDERVOLTAGE = "undervoltage"
_LIMITS = (UNDERVOLTAGE, "frequency capped", "throttled", "soft temperature limit")


def describe() -> dict[str, Any]:
    """Call it after the work, while the board is still warm."""
    from avedge import kernels

    processor = re.search(r"^model name\s*: (.*)", _read("proc/cpuinfo"), re.MULTILINE)
    name = _read("proc/device-tree/model") or (processor[1] if processor else platform.processor() or "unknown")
    is_pi, flags = name.startswith("Raspberry Pi"), None
    millidegrees = _read("sys/class/thermal/thermal_zone0/temp") if is_pi else ""
    if is_pi:
        flags = _throttle_flags()
    return {
        "name": name,
        "machine": platform.machine(),
        "cores": os.cpu_count(),
        "simd": kernels.simd_level(),
        "python": platform.python_version(),
        "memory_mb": memory_mb("meminfo", "MemTotal"),
        "governor": _read("sys/devices/system/cpu/cpu0/cpufreq/scaling_governor") or None,
        "temperature_c": int(millidegrees) / 1000 if millidegrees.removeprefix("-").isdecimal() else None,
        "throttling": None if flags is None else _limits(flags),
        "throttling_since_boot": None if flags is None else _limits(flags >> 16),
    }


def memory_mb(file: str, key: str) -> float | None:
    """From a file in Linux's /proc."""
    found = re.search(rf"^{key}:\s*(\d+) kB", _read(f"proc/{file}"), re.MULTILINE)
    return int(found[1]) * 1024 / 1e6 if found else None


def _throttle_flags() -> int | None:
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        if program := shutil.which("vcgencmd"):
            said = subprocess.run([program, "get_throttled"], capture_output=True, text=True, timeout=5).stdout
            return int(said.removeprefix("throttled="), 16)
    return None


def _limits(flags: int) -> list[str]:
    return [name for bit, name in enumerate(_LIMITS) if flags >> bit & 1]


def _read(path: str) -> str:
    try:
        return (ROOT / path).read_text(errors="replace").strip("\0\n ")
    except OSError:
        return ""
