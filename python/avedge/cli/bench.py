import json
import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from avedge.cli import report as say
from avedge.cli.devices import add_devices, default_config
from avedge.cli.options import check_writable
from avedge.errors import SettingError
from avedge.extras import require

_LIVE_ONLY = ("config", "microphone", "camera", "mqtt", "commands")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, nargs="?", help="default: a small bundled one")
    parser.add_argument("--seconds", type=float, help="how long to measure (default: 10; with --live, 120 at most)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--compare", type=Path, metavar="EARLIER.json", help="show the change since that output")
    parser.add_argument("--plot", type=Path, metavar="FILE.svg", help="also draw the timings")
    parser.add_argument("--onnx", type=Path, metavar="FILE.onnx", help="the model's export, to time beside it")
    parser.add_argument("--live", action="store_true", help="measure on the devices, while you give commands")
    parser.add_argument("--commands", type=int, metavar="N", help="with --live, stop after this many (default: 10)")
    add_devices(parser)


def run(options: Namespace) -> int:
    _check(options)
    import cv2

    from avedge.bench import report, scene, text, verdict
    from avedge.files import write_atomically

    cv2.setNumThreads(1)  # as in the daemon
    earlier = report.read_earlier(options.compare) if options.compare else None
    model = scene.open_model(options.model)
    if options.live:
        from avedge.bench import live
        from avedge.live.settings import read_settings

        logging.getLogger("avedge").addHandler(logging.NullHandler())  # the report says it all
        devices = {name: getattr(options, name) for name in ("microphone", "camera", "mqtt")}
        settings = read_settings(options.config or default_config(), **devices)
        found = live.measure(model, options.model, settings, options.commands or 10, options.seconds or 120, say)
    else:
        from avedge.bench import synthetic

        found = synthetic.measure(model, options.model, options.onnx, options.seconds or 10, say)
    found["verdict"] = verdict.judge(found)
    try:
        if options.plot:  # first, as a reader of stdout may leave early
            from avedge.bench import plot

            write_atomically(options.plot, plot.svg(found, earlier))
    except OSError as error:
        raise SettingError(f"{options.plot}: cannot be written ({error.strerror}); choose another place") from None
    finally:
        as_json = json.dumps(found | ({"earlier": earlier} if earlier else {}), indent=1)
        print(as_json if options.json else "\n".join(text.lines(found, earlier)))
    return 0 if found["verdict"]["keeps_up"] else 1


def _check(options: Namespace) -> None:
    if options.seconds is not None and not 0 < options.seconds <= 3600:
        raise SettingError(f"--seconds is {options.seconds:g}: give more than 0, and up to 3600")
    if options.commands is not None and options.commands < 1:
        raise SettingError(f"--commands is {options.commands}: give 1 or more")
    if not options.live and (given := [name for name in _LIVE_ONLY if getattr(options, name)]):
        raise SettingError(f"--{given[0]} is for --live: add that, or leave it out")
    if options.live and options.onnx:
        raise SettingError("--onnx is timed on synthetic input: leave out that or --live")
    if options.plot:
        if options.plot.suffix.lower() != ".svg":
            raise SettingError(f"{options.plot}: the plot is SVG; give a name such as bench.svg")
        check_writable(options.plot)
        require("plot")
