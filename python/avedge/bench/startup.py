"""Start-up and peak memory, which only a new process can show. Run as a program, this is that process."""

import json
import subprocess
import sys
import time
from pathlib import Path

from avedge.bench.board import memory_mb
from avedge.errors import AvedgeError


def measure(model_path: Path | None) -> dict[str, float | None]:
    command = [sys.executable, "-P", "-m", __name__, *([str(model_path)] if model_path else [])]
    start_s, lines_s = time.perf_counter(), {}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        assert process.stdout
        for line in process.stdout:
            lines_s[line.strip()] = time.perf_counter() - start_s
    if process.returncode:
        cause = next(reversed(lines_s), "") if process.returncode > 0 else "it was killed; free some memory"
        raise AvedgeError(f"a second process failed with status {process.returncode}: {cause}")
    figures = next(line for line in lines_s if line.startswith('{"first_command_ms"'))  # libraries may print too
    return {"startup_s": lines_s["ready"], **json.loads(figures)}


def _be_measured(model_path: Path | None) -> None:
    import cv2

    from avedge import timing
    from avedge.bench import replay, report, scene
    from avedge.recognise.recognizer import Recognizer

    cv2.setNumThreads(1)
    model = replay.heeding_any_length(scene.open_model(model_path))
    Recognizer(model)
    print("ready", flush=True)
    samples = replay.Samples()
    pushes, _ = replay.play(model, scene.busy(model.inputs), timing.Stopwatch())
    replay.add_round(samples, pushes, scene.given_commands(model))
    first_ms = next((1000 * each for each in samples.delays_s[report.COMPUTING]), None)
    print(json.dumps({"first_command_ms": first_ms, "peak_memory_mb": memory_mb("self/status", "VmHWM")}))


if __name__ == "__main__":
    _be_measured(Path(sys.argv[1]) if sys.argv[1:] else None)
