from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from avedge.cli.tables import print_table

if TYPE_CHECKING:
    from avedge.recognise.events import Event

_FOLDER = Path(__file__).parents[1] / "demo_clips"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar="MODEL", help="also save the model, to try other commands on"
    )


def run(options: Namespace) -> None:
    from avedge.learn.matching import match, read_truth
    from avedge.learn.train import train
    from avedge.recognise.recognizer import recognise_recording

    model = train(_FOLDER / "clips", voice="builtin", progress=True)
    if options.output:
        model.save(options.output)
    print(
        f"Learned {', '.join(model.takes)} from {sum(model.takes.values())} takes by {model.people} synthetic people."
    )
    recording = _FOLDER / "recording.mp4"
    print(f"Listening to and watching another synthetic person, who also says other things, in\n{recording}\n")
    truth = read_truth(recording.with_suffix(".csv"), model.names)
    pairs, false = match(recognise_recording(model, recording, recording), truth)
    rows = [(given.end_s, given.command, event) for given, event in pairs] + [(e.end_s, "", e) for e in false]
    print_table(
        ["ends at", "truth", "event", "decided at", "confidence", "by"],
        [[f"{end_s:.1f} s", command, *_cells(event)] for end_s, command, event in sorted(rows, key=lambda row: row[0])],
    )
    hits = sum(event is not None for _, event in pairs)
    print(f"{hits} of {len(truth)} commands recognised, {len(false)} false events.")


def _cells(event: "Event | None") -> list[str]:
    if event is None:
        return ["missed", "", "", ""]
    streams = " and ".join(name for name, stream in event.streams.items() if stream.best == event.command)
    return [event.command, f"{event.decided_s:.1f} s", f"{event.confidence:.2f}", streams]
