"""The command line. Each command is a module with `add_arguments` and `run`, imported only when it is called."""

import argparse
import errno
import io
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
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # Windows redirects to a code page that lacks most scripts
    try:
        try:
            options = parse(arguments)
            return int(options.run(options) or 0)
        finally:
            if sys.stdout:
                sys.stdout.flush()  # here, where a failure can still be explained
    except AvedgeError as error:
        report(error)
        return 1
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        # Code that writes a file explains its own failures, so these come from printing.
        if error.filename or error.errno not in (errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        if error.errno == errno.EPIPE:
            return 141
        report(f"the output cannot be written ({error.strerror}); free some space, or send it elsewhere")
        return 1


def parse(arguments: list[str]) -> argparse.Namespace:
    """The options, whose `run` takes them and does the job."""
    parser = chosen = argparse.ArgumentParser(
        "avedge", description="Teach a robot spoken and gestured commands from a few takes."
    )
    parser.set_defaults(run=lambda _: parser.print_help())
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if arguments[:1] == [name]:
            module, chosen = import_module(f"avedge.cli.{name}"), command
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    options, rest = parser.parse_known_args(arguments)
    if rest:
        problem = "is unexpected; quote a name with spaces, and put options before or after the names, not between them"
        chosen.exit(2, f"{chosen.prog}: {rest[0]}: {'no such option; see --help' if rest[0][:1] == '-' else problem}\n")
    if options.version:
        options.run = lambda _: print("avedge", import_module("importlib.metadata").version("avedge"))
    return options


def report(problem: object) -> None:
    for line in str(problem).splitlines():
        print(f"avedge: {line}", file=sys.stderr)
