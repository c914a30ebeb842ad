from argparse import ArgumentParser, Namespace
from pathlib import Path

from avedge.cli.options import check_writable
from avedge.errors import SettingError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.onnx", help="the graph to write")
    parser.add_argument("--check-with", type=Path, metavar="CLIPS", help="a folder or list (default: bundled clips)")


def run(options: Namespace) -> None:
    from avedge.learn.export import export
    from avedge.model.file import load

    if options.output.suffix.lower() != ".onnx" or options.output.resolve() == options.model.resolve():
        raise SettingError(f"{options.output}: could overwrite your own data; give a name such as robot.onnx")
    check_writable(options.output)
    agreement = export(load(options.model), options.output, options.check_with)
    print(f"{options.output}: {options.output.stat().st_size / 1e6:.1f} MB; {agreement}")
