import json
from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from avedge.cli.options import add_sensitivity, add_training, check_writable, training
from avedge.cli.tables import print_table
from avedge.errors import SettingError

if TYPE_CHECKING:
    from avedge.learn.evaluate import Rates
    from avedge.learn.intervals import Share


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source", type=Path, metavar="CLIPS|MODEL", help="labelled clips; or a model, with what to try it on"
    )
    parser.add_argument(
        "recording", type=Path, nargs="?", metavar="CLIPS|RECORDING", help="other labelled clips, or a long recording"
    )
    parser.add_argument("--audio", type=Path, metavar="FILE", help="instead: only the sound of this recording")
    parser.add_argument("--video", type=Path, metavar="FILE", help="instead: only the picture of this recording")
    parser.add_argument(
        "--truth", type=Path, metavar="CSV", help="its commands: command, start_s, end_s (default: none)"
    )
    parser.add_argument("--report", type=Path, metavar="HTML", help="also write a page with charts and the worst clips")
    parser.add_argument("--json", action="store_true", help="print the figures as one JSON object")
    add_sensitivity(parser)
    add_training(parser)


def run(options: Namespace) -> None:
    from avedge.media.clips import is_collection

    if options.report:
        check_writable(options.report)
        if options.report.suffix.lower() not in (".html", ".htm"):
            raise SettingError(f"{options.report}: could overwrite your own data; give a name such as report.html")
    asked = any(value and value != "default" for value in training(options).values())
    if asked and (options.recording or options.audio or options.video):
        raise SettingError(
            f"{options.source}: is trained already; leave out the options of train, or train again with them"
        )
    if options.recording and is_collection(options.recording):
        if options.truth or options.audio or options.video:
            raise SettingError(
                f"{options.recording}: clips have their own labels; leave out --truth, --audio and --video"
            )
        _on_clips(options)
    elif options.recording or options.audio or options.video:
        _on_recording(options)
    elif options.truth or options.source.suffix == ".avedge":
        raise SettingError(f"{options.source}: a model is evaluated on a recording or on clips; name those after it")
    else:
        _on_clips(options)


def _on_clips(options: Namespace) -> None:
    from avedge.learn import evaluation_report
    from avedge.learn.evaluate import evaluate, evaluate_model
    from avedge.model.file import load

    if options.recording:
        result = evaluate_model(load(options.source), options.recording, options.sensitivity)
    else:
        result = evaluate(options.source, **training(options), sensitivity=options.sensitivity, progress=True)
    if options.report:
        evaluation_report.write_clips_report(options.report, options.recording or options.source, result)
    if options.json:
        streams = {stream: _rates(result.rates(stream)) for stream in result.streams}
        if not result.commands:
            for stream, rates in streams.items():
                rates["word_accuracy"] = result.word_accuracy(stream)
        commands = {name: _rates(result.rates(command=name)) for name in result.commands}
        print(json.dumps({"by_person": result.by_person, "streams": streams, "commands": commands}))
    else:
        print(evaluation_report.method(result), end="\n\n")
        for table in evaluation_report.clip_tables(result):
            print_table(*table)


def _on_recording(options: Namespace) -> None:
    from avedge.learn import evaluation_report
    from avedge.learn.evaluate_recording import evaluate_recording
    from avedge.model.file import load

    audio, video = options.audio or options.recording, options.video or options.recording
    result = evaluate_recording(load(options.source), audio, video, options.truth, options.sensitivity)
    if options.report:
        evaluation_report.write_recording_report(options.report, audio or video, result)
    if options.json:
        names = ("length_s", "false_per_hour", "false_per_hour_interval", "delay_ms")
        print(json.dumps({"hits": _share(result.hits()), **{name: getattr(result, name) for name in names}}))
    else:
        for table in evaluation_report.recording_tables(result):
            print_table(*table)


def _rates(rates: "Rates") -> dict[str, object]:
    return {field.name: _share(getattr(rates, field.name)) for field in fields(rates)}


def _share(share: "Share") -> dict[str, object]:
    return {"percent": share.percent, "interval": share.interval, "count": share.count, "total": share.total}
