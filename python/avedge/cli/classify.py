import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from avedge.cli import report
from avedge.cli.options import add_sensitivity
from avedge.errors import ClipError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path)
    parser.add_argument("clips", nargs="+", help="media files, folders or CSV lists")
    parser.add_argument("--json", action="store_true", help="one JSON line for each clip")
    add_sensitivity(parser)


def run(options: Namespace) -> int:
    from avedge.media.clips import find_clips
    from avedge.model.file import load
    from avedge.recognise.clips import classify_all

    model = load(options.model)
    found = [find_clips(source, labelled=False) for source in options.clips]
    if problems := [problem for _, problems in found for problem in problems]:
        raise ClipError(*problems)  # answers go by their order, so none may be missing
    clips, failed = [clip for clips, _ in found for clip in clips], False
    for clip, (answer, error) in zip(clips, classify_all(model, clips, options.sensitivity), strict=True):
        failed |= error is not None
        if answer.best is None:
            report(error or f"{clip.name}: {answer.reason}")
        if options.json:
            print(json.dumps({"clip": clip.name, **asdict(answer)}), flush=True)
        elif answer.best:
            verdict = answer.command or f"no command: {answer.reason}; nearest is {answer.best}"
            weights = ", ".join(f"{name} {stream.weight:.2f}" for name, stream in answer.streams.items())
            print(f"{clip.name}: {verdict} (confidence {answer.confidence:.3f}; weights: {weights})", flush=True)
        else:
            print(f"{clip.name}: no command", flush=True)
    return failed
