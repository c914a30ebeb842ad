"""What a benchmark finds, as one JSON object."""

import json
import math
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from avedge import timing
from avedge.bench import board
from avedge.errors import SettingError
from avedge.media.medium import MEDIA, SOUND
from avedge.recognise.contract import Model

FORMAT = 1
_MAX_BYTES = 1_000_000

HEARING, WATCHING, LEFT = "each 80 ms of sound", "each frame", "left at a command's end"
WAITING, COMPUTING, DELIVERY, TOTAL = "waiting", "computing", "delivery", "end to event"
NATIVE, EXPORTED = "native", "exported graph"
DESCRIPTORS = tuple(map(timing.descriptors, (*MEDIA, "lips")))
PER_COMMAND = (*DESCRIPTORS, timing.QUANTISATION, timing.KERNEL, timing.SCORES, timing.FUSION)
SECTIONS = {
    "All the time": (HEARING, WATCHING),
    "For each command": (*PER_COMMAND, LEFT),
    "From a command's end": (WAITING, COMPUTING, DELIVERY, TOTAL),
    "Scoring one command": (NATIVE, EXPORTED),
}
ORDER = [name for names in SECTIONS.values() for name in names]
PERCENTILES = {"median_ms": 50, "p95_ms": 95, "p99_ms": 99}

Report = dict[str, Any]
Spread = dict[str, float]


def spread(times_s: Sequence[float]) -> Spread:
    """A percentile is a time that was seen, so with few samples the 99th is the worst."""
    times_ms = 1000 * np.percentile(times_s, [*PERCENTILES.values()], method="inverted_cdf")
    return {"count": len(times_s), **dict(zip(PERCENTILES, times_ms.tolist(), strict=True))}


def assemble(
    mode: str, model: Model, path: Path | None, timings: dict[str, Spread], figures: dict[str, Any], notes: list[str]
) -> Report:
    summary = model.summary()
    facts = {
        "name": path.name if path else "bundled",
        model.tag: len(model.names),
        "takes": sum(model.takes.values()),
        "streams": list(model.streams),
        "encoder": summary.get("streams", {}).get(SOUND.name, {}).get("descriptors"),
        "encoder_bytes": summary["encoder_bytes"],
    }
    return {
        "format": FORMAT,
        "avedge": version("avedge"),
        "mode": mode,
        "board": board.describe(),
        "model": facts,
        "timings": timings,
        "figures": figures,
        "notes": notes,
    }


def read_earlier(path: Path) -> Report:
    """The parts of a saved report that a comparison uses."""
    try:
        with path.open("rb") as file:
            saved = json.loads(file.read(_MAX_BYTES))  # as bytes, so that PowerShell's UTF-16 is understood
        if saved["format"] != FORMAT:
            raise SettingError(f"{path}: was written by another version of avedge; run avedge bench --json again")
        return {
            "mode": str(saved["mode"]),
            "board": {"name": str(saved["board"]["name"])},
            "model": dict(saved["model"]),
            "timings": {
                name: {key: _number(each[key]) for key in PERCENTILES} for name, each in saved["timings"].items()
            },
            "figures": {name: _number(value) for name, value in saved["figures"].items() if value is not None},
        }
    except SettingError:
        raise
    except OSError as error:
        raise SettingError(f"{path}: cannot be read ({error.strerror}); name what avedge bench --json wrote") from None
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        raise SettingError(f"{path}: is no benchmark; name what avedge bench --json wrote") from None


def _number(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError(value)
    return float(value)
