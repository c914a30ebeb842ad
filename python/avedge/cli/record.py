import logging
import select
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from avedge.cli.devices import add_devices, default_clips, default_config
from avedge.extras import require

if TYPE_CHECKING:
    from avedge.media.medium import Piece
    from avedge.teach.recording import Recording, Step

_METER_CELLS, _METER_FLOOR_DB = 20, -60


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("clips", type=Path, nargs="?", help="the folder (default: the board's own, or else clips)")
    parser.add_argument(
        "--command", action="append", required=True, metavar="NAME", help="may be repeated; _other is what to ignore"
    )
    parser.add_argument("--person", metavar="NAME", help="who gives the takes")
    parser.add_argument("--takes", type=int, default=3, metavar="N", help="of each command (default: 3)")
    add_devices(parser, broker=False)


def run(options: Namespace) -> int:
    from avedge.live.settings import read_settings
    from avedge.live.sharing import Sharing
    from avedge.live.sources.makers import source_makers
    from avedge.teach.devices import working_streams
    from avedge.teach.folder import ClipFolder
    from avedge.teach.recording import Recording

    require("files")
    settings = read_settings(options.config or default_config(), microphone=options.microphone, camera=options.camera)
    folder = ClipFolder(options.clips or settings.web.clips or default_clips())
    for command in options.command:  # every mistake shows before a device is opened
        Recording(folder, command, options.person, source_makers(settings), options.takes)
    logging.getLogger("avedge").addHandler(logging.NullHandler())
    recording: Recording | None = None

    def deliver(piece: "Piece") -> None:
        if recording and not recording.stopped:
            recording.push(piece)

    def stop(*_: object) -> None:
        if recording:
            recording.stop()

    with (
        _on_signals(signal.default_int_handler),
        closing(Sharing()) as sharing,
        sharing.borrowed() as paused,
        working_streams(settings, deliver, _say) as streams,
    ):
        if paused:
            _say("The running avedge is paused, and acts on nothing until this ends.")
        if len(streams) > 1:
            _say("Any movement is learned too. For a phrase alone add --camera none; for a gesture, --microphone none.")
        for command in options.command:
            recording = Recording(folder, command, options.person, streams, options.takes)
            with _on_signals(stop):  # so that a finished take is saved first
                saved = _prompt(recording)
            if saved < recording.count:
                _say(f"Stopped, with {saved} of {recording.count} takes of {recording.command!r} saved.")
            if recording.stopped:
                return 130
    return 0


@contextmanager
def _on_signals(end: Callable[..., object]) -> Iterator[None]:
    """Ctrl-Z ends it too, or the robot would stay deaf."""
    with ExitStack() as stack:
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGTSTP"):
            if number := getattr(signal, name, None):
                stack.callback(signal.signal, number, signal.signal(number, end))
        yield


def _prompt(recording: "Recording") -> int:
    from avedge.teach.finder import BUSY

    at_terminal, shown, saved = sys.stderr.isatty(), "", 0
    wipe = "\r\x1b[K" * at_terminal
    _say(f"Recording {recording.command!r}{f' by {recording.person!r}' if recording.person else ''}:")
    try:
        for step in recording.steps():
            saved = step.saved
            if _nobody_reads():
                recording.stop()
            if step.remark:
                _say(f"{wipe}  {'Saved' if step.path else 'Rejected'}: {step.remark}.")
                shown = ""
            if step.path:
                with suppress(OSError):
                    print(step.path, flush=True)
            line = f"  Take {saved + 1} of {recording.count}: {_meter(step) * at_terminal}{step.prompt}"
            if line != shown and saved < recording.count and (at_terminal or step.phase != BUSY):
                _say(f"{wipe}{line}", end="" if at_terminal else "\n")
                shown = line
    finally:
        _say(wipe, end="")
    return saved


def _nobody_reads() -> bool:
    """An ssh connection with no terminal sends no signal as it drops, and passing talk would become takes."""
    if not hasattr(select, "poll"):
        return False
    poll = select.poll()
    poll.register(2, select.POLLERR | select.POLLHUP)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0))


def _meter(step: "Step") -> str:
    if step.level_db is None:
        return ""
    cells = max(0, min(_METER_CELLS, round(_METER_CELLS * (1 - step.level_db / _METER_FLOOR_DB))))
    return f"[{'#' * cells:<{_METER_CELLS}}] "


def _say(text: str, end: str = "\n") -> None:
    with suppress(OSError):  # the terminal may be gone
        print(text, end=end, file=sys.stderr, flush=True)
