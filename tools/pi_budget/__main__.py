"""Counts the instructions of each stage under qemu, and from them estimates a Pi 4's and a Pi 5's times.

It needs what tests/test_arm.py needs, with qemu 7 or 8, and a C compiler.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from avedge.bench.report import ORDER, SECTIONS

HERE = Path(__file__).resolve().parent


class Board(NamedTuple):
    cpu: str
    hertz: float
    instructions_per_cycle: float  # assumed: it is what makes the times estimates

    @property
    def instructions_per_s(self) -> float:
        return self.hertz * self.instructions_per_cycle


BOARDS = {"Pi 4": Board("cortex-a72", 1.5e9, 0.9), "Pi 5": Board("cortex-a76", 2.4e9, 1.7)}


def emulate(folder: Path, model: Path | None) -> dict[str, Any]:
    sys.path.append(str(HERE.parents[1] / "tests"))
    arm, plugin, counter = import_module("rigs.arm"), folder / "counter.so", folder / "count"
    arm.install(folder)
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", HERE / "counter.c", "-o", plugin], check=True)
    counter.write_bytes(bytes(8))
    results = {}
    for name, board in BOARDS.items():
        arguments = [HERE / "guest.py", counter, str(board.instructions_per_s), *([model] if model else [])]
        output = arm.python(folder, board.cpu, *arguments, qemu_options=["-plugin", f"{plugin},count={counter}"])
        results[name] = json.loads(output)
        print(f"{name}: {results[name]['simd']}, {len(results[name]['events'])} events", file=sys.stderr)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, nargs="?", help="default: the one that avedge bench bundles")
    model = parser.parse_args().model
    with tempfile.TemporaryDirectory() as folder:
        results = emulate(Path(folder), model)
    print("| median |", *(f"{name}, million instructions | estimated ms |" for name in BOARDS))
    print("|---" * (1 + 2 * len(BOARDS)) + "|")
    for stage in (stage for stage in ORDER if stage in results["Pi 4"]["times_s"]):
        cells = []
        for name, board in BOARDS.items():
            median_s = statistics.median(results[name]["times_s"][stage])
            millions = median_s * board.instructions_per_s / 1e6
            cells += ["" if stage in SECTIONS["From a command's end"] else f"{millions:.3g}", f"{1000 * median_s:.3g}"]
        print("|", " | ".join([stage, *cells]), "|")
    for load in ("idle", "busy"):
        print(f"| CPU, {load} |", *(f"| {100 * results[name]['shares'][load]:.1f}% of a core |" for name in BOARDS))


if __name__ == "__main__":
    main()
