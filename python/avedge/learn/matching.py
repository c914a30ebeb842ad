"""Holds the events in a recording against the commands that were really given."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from avedge.errors import ClipError
from avedge.media.clips import OTHER, as_label, seconds_in
from avedge.media.table import read_table
from avedge.recognise.events import Event

SLACK_S = 0.5  # by which an event's span may miss the command's
LATEST_S = 2.0  # after the command's end


class Given(NamedTuple):
    command: str
    start_s: float
    end_s: float


def read_truth(path: Path, commands: Collection[str]) -> list[Given]:
    """A list with the columns command, start_s and end_s. Rows of `_other` are left out."""
    if not path.is_file():
        raise ClipError(f"{path}: no such file; check the path")
    table, truth, problems = read_table(path, ("command",)), [], []
    unknown: list[str] = []
    for row in table.rows:
        try:
            command = as_label(row.cells.get("command", ""))
            start_s, end_s = (seconds_in(name, row.cells.get(name), table.separator) for name in ("start_s", "end_s"))
            if row.surplus or command is None or start_s is None or end_s is None or end_s <= start_s:
                raise ClipError("give one command, its start_s and a later end_s")
            if command not in (*commands, OTHER, *unknown):
                unknown.append(command)
                raise ClipError(f"the model has no command {command!r}; spell it as taught, or write {OTHER}")
            truth += [Given(command, start_s, end_s)] * (command != OTHER)
        except ClipError as error:
            problems.append(f"{path} line {row.line}: {error}")
    if problems:
        raise ClipError(*problems)
    return truth


def match(events: Iterable[Event], truth: Iterable[Given]) -> tuple[list[tuple[Given, Event | None]], list[Event]]:
    """Each given command with its event, if any; and the false events."""
    left, pairs = list(events), []
    for given in truth:
        found = next((event for event in left if _answers(event, given)), None)
        pairs.append((given, found))
        if found:
            left.remove(found)
    return pairs, left


def _answers(event: Event, given: Given) -> bool:
    overlaps = event.start_s < given.end_s + SLACK_S and event.end_s > given.start_s - SLACK_S
    return event.command == given.command and overlaps and given.start_s <= event.decided_s <= given.end_s + LATEST_S
