"""Three speed figures on real recordings: the start of `--help`, scoring, and the computing left at a command's end."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import cv2

from avedge import timing
from avedge.bench import graph, replay, report
from avedge.bench.scene import Given
from avedge.learn.matching import read_truth
from avedge.media import decode
from avedge.model.file import load


def help_ratio() -> None:
    commands: list[list[str | Path]] = [
        [sys.executable, "-c", "pass"],
        [Path(sys.executable).with_name("avedge"), "--help"],
    ]
    shortest_s = [float("inf")] * 2
    for _ in range(30):
        for index, command in enumerate(commands):
            start_s = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            shortest_s[index] = min(shortest_s[index], time.perf_counter() - start_s)
    print(f"--help: {1000 * shortest_s[1]:.1f} ms, {shortest_s[1] / shortest_s[0]:.2f} times a bare Python start")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("truth", type=Path, help="a list of the recording's commands, with start_s and end_s")
    parser.add_argument("audio", type=Path)
    parser.add_argument("video", type=Path, nargs="?")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    help_ratio()

    model, pieces = (
        load(options.model),
        sorted(decode.replay(options.audio, options.video), key=lambda piece: piece.end_s),
    )
    commands = [Given(each.start_s, each.end_s) for each in read_truth(options.truth, model.names)]
    compared = graph.Comparison(model, None).run(pieces, commands, seconds=3)
    assert compared and compared["agree"]
    native_ms = compared["timings"][report.NATIVE]["median_ms"]
    print(f"scoring from descriptors: {native_ms:.2f} ms, {compared['ratio']:.1f} times as fast as the graph")

    samples = replay.Samples()
    for _ in range(3):  # on the thread's clock, which leaves other programs out
        replay.add_round(samples, replay.play(model, pieces, timing.Stopwatch(time.thread_time))[0], commands)
    left, computing = (
        report.spread(each) for each in (samples.stages_s[report.LEFT], samples.delays_s[report.COMPUTING])
    )
    percents = statistics.quantiles([100 * share for share in samples.left_shares], n=20)
    print(
        f"left at a command's end: {left['median_ms']:.1f} ms, {percents[9]:.2f}% of its length ({percents[18]:.2f}% at"
        f" the 95th percentile); {computing['median_ms']:.1f} ms of it delay the event"
    )


if __name__ == "__main__":
    main()
