"""Runs under qemu: the benchmark's replay, on a clock that ticks with each instruction."""

import json
import mmap
import sys
from pathlib import Path

import cv2

from avedge import kernels, timing
from avedge.bench import replay, scene

counter_path, per_s, *model_path = sys.argv[1:]
with Path(counter_path).open("r+b") as file:
    count = memoryview(mmap.mmap(file.fileno(), 8)).cast("Q")
cv2.setNumThreads(1)
model = replay.heeding_any_length(scene.open_model(Path(model_path[0]) if model_path else None))
stopwatch, samples = timing.Stopwatch(lambda: count[0] / float(per_s)), replay.Samples()
pushes = {
    name: replay.play(model, make(model.inputs), stopwatch)[0]
    for name, make in (("idle", scene.idle), ("busy", scene.busy))
}
replay.add_round(samples, pushes["busy"], scene.given_commands(model))
shares = {name: sum(sum(push.spent_s.values()) for push in each) / each[-1].arrival_s for name, each in pushes.items()}
events = [event.command for push in pushes["busy"] for event in push.events]
times_s = samples.stages_s | samples.delays_s
print(json.dumps({"simd": kernels.simd_level(), "times_s": times_s, "shares": shares, "events": events}))
