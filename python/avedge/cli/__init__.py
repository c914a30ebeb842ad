"""The command line. Each command is a module with `add_arguments` and `run`, imported only when it is called."""

import argparse
import os
import sys
from importlib import import_module

from avedge.errors import AvedgeError

COMMANDS = {
    "demo": "train on bundled synthetic clips, then listen to a recording",
    "record": "record takes of a command with this machine's microphone and camera",
    "train": "learn commands from a folder or list of clips",
    "evaluate": "measure how well it will work for someone new, or on a long recording",
    "classify": "name the command in each clip",
    "run": "print a JSON line for each command that is given",
    "inspect": "describe a model",
    "export": "write a model as an ONNX graph that runs without avedge",
    "deploy": "install the runtime, a model and settings on boards, over ssh",
    "pull": "add the takes that were recorded on boards to a folder here",
    "doctor": "check the microphone, the camera and the install",
    "bench": "measure the delay, CPU and memory on this board",
    "study": "repeat a paper's experiments on your own clips",
}


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    # Work is shared out by clip and by stream; a library's own threads would only spin.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    parser = argparse.ArgumentParser(
        "avedge", description="Teach a robot spoken and gestured commands from a few takes."
    )
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    commands = parser.add_subparsers(dest="subcommand", metavar="COMMAND")
    try:
        for name, summary in COMMANDS.items():
            command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
            if arguments[:1] == [name]:
                module = import_module(f"avedge.cli.{name}")
                module.add_arguments(command)
                command.set_defaults(run=module.run)
        options = parser.parse_args(arguments)
        if options.version:
            print("avedge", import_module("importlib.metadata").version("avedge"))
        elif options.subcommand:
            return int(options.run(options) or 0)
        else:
            parser.print_help()
    except AvedgeError as error:
        report(error)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        return 141
    return 0


def report(problem: object) -> None:
    for line in str(problem).splitlines():
        print(f"avedge: {line}", file=sys.stderr)
