"""Trains the networks that ship with avedge: the built-in encoder and whisper's head.

    PYTHONPATH=tools python -m voice_recipe DATA_FOLDER

It replaces their files in the package. docs/builtin-encoder.md lists what the folder must hold and what must be
installed. Each stage keeps its result, so the same command carries on after an interruption.
"""

import argparse
import multiprocessing
from pathlib import Path

import avedge
from voice_recipe.jobs import curriculum_of, make_builtin, make_head


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("build/voice"), help="keeps each stage's result")
    parser.add_argument("--package", type=Path, default=Path(avedge.__file__).parent, help="where the files go")
    parser.add_argument("--start", type=Path, help="an earlier builtin.onnx, to begin with its weights")
    parser.add_argument("--steps", type=int, default=11_000, help="of the built-in encoder, on 77 s of sound each")
    parser.add_argument("--head-batches", type=int, default=1_000, help="of 61 s and 4.3 MB each")
    parser.add_argument("--head-steps", type=int, default=5_000)
    parser.add_argument("--adapter-steps", type=int, default=1_500, help="in which whisper itself changes")
    options = parser.parse_args()
    curriculum_of(options)  # the stages that both need
    jobs = [
        multiprocessing.get_context("spawn").Process(target=job, args=[options]) for job in (make_builtin, make_head)
    ]
    for job in jobs:
        job.start()
    for job in jobs:
        job.join()
    raise SystemExit(any(job.exitcode for job in jobs))


if __name__ == "__main__":
    main()
