import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from avedge.cli import report
from avedge.cli.deploy import add_ssh, hosts
from avedge.errors import SettingError
from avedge.fleet.pull import USUAL_FOLDERS, Puller
from avedge.teach.folder import ClipFolder


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("hosts", nargs="+", metavar="HOST", help="USER@HOST, or a name that ssh knows")
    parser.add_argument("clips", help="the folder here that the takes are added to")
    parser.add_argument(
        "--from", dest="source", metavar="FOLDER", help=f"on the boards (default: {' and '.join(USUAL_FOLDERS)})"
    )
    parser.add_argument(
        "--again", action="store_true", help="also takes that were removed here; in doubt, the board's labels"
    )
    add_ssh(parser)


def run(options: Namespace) -> int:
    if not os.path.lexists(options.clips) and ("@" in options.clips or options.clips.endswith(".local")):
        raise SettingError(f"{options.clips}: looks like a host; end with a folder, as in avedge pull pi@robot clips/")
    boards = dict.fromkeys(hosts(options.hosts, options))
    puller, failed = Puller(ClipFolder(Path(options.clips)), again=options.again), False
    for host in boards:
        pulled = puller.pull(host, [options.source] if options.source else USUAL_FOLDERS)
        for problem in pulled.problems:
            report(f"{host.destination}: {problem}")
        failed |= bool(pulled.problems)
        if pulled.new or pulled.present or pulled.moved or not pulled.problems:
            removed = f", {pulled.removed} pulled before and removed since (see --again)" * bool(pulled.removed)
            moved = f", {len(pulled.moved)} moved as on the board" * bool(pulled.moved)
            counts = f"{len(pulled.new)} new, {pulled.present} here already{moved}{removed}"
            print(f"{host.destination}: {counts}", flush=True)
        for name, rule in pulled.rules.items():
            print(f"{host.destination}: the rule of {name!r} is now {rule}", flush=True)
    return int(failed)
