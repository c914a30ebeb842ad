"""The rows of a CSV list of clips, as people and spreadsheets save it."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from avedge.errors import ClipError
from avedge.limits import MAX_LIST_BYTES

FILE_COLUMNS = ("path", "audio", "video")
COLUMNS = (*FILE_COLUMNS, "command", "words", "person", "start_s", "end_s", "text", "language")

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 50
# Passing over such a column as a note would silently use the whole file.
_MISNAMED_TIME = re.compile(r"(start|end)_?(time|ms|secs?|seconds)?")


class Row(NamedTuple):
    line: int
    cells: dict[str, str]  # the filled cells of known columns
    surplus: list[str]  # filled cells beyond the header


class Table(NamedTuple):
    columns: list[str]
    rows: list[Row]
    separator: str


def read_table(path: Path, marks: tuple[str, ...] = FILE_COLUMNS) -> Table:
    """Read a list, passing over titles, comments, empty rows, repeated headers and unknown columns.

    The header is a row that names one of the `marks` columns.
    """
    if path.stat().st_size > MAX_LIST_BYTES:
        raise ClipError(f"{path}: the list is over the limit of {MAX_LIST_BYTES // 10**6} MB; split it")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ClipError(f'{path}: the list is not UTF-8 text; save it as "CSV UTF-8"') from None
    separator, header_line, columns = _find_header(path, text, marks)
    _check_header(f"{path} line {header_line}", columns)
    rows = []
    for line, cells in _records(path, text, separator):
        if line <= header_line or not any(cells) or _column_names(cells) == columns:
            continue
        if cells[0].startswith("#") and not any(cells[1:]):
            continue
        known = {column: cell for column, cell in zip(columns, cells, strict=False) if cell and column in COLUMNS}
        rows.append(Row(line, known, [cell for cell in cells[len(columns) :] if cell]))
    return Table(columns, rows, separator)


def _records(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip().strip("\u200b\ufeff") for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise ClipError(f"{path} line {line}: {error}; look for a quotation mark that is not closed") from None


def _column_names(cells: list[str]) -> list[str]:
    """Names in the form of COLUMNS: "Start (s)" is start_s."""
    names = ["_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", cell).casefold())) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def _find_header(path: Path, text: str, marks: tuple[str, ...]) -> tuple[str, int, list[str]]:
    """The separator and the early row that together name the most columns."""
    candidates = [
        (separator, line, names)
        for separator in _SEPARATORS
        for line, cells in islice(_records(path, text, separator), _HEADER_WITHIN_ROWS)
        if set(names := _column_names(cells)) & set(marks)
    ]
    if not candidates:
        raise ClipError(f"{path}: no header names a {' or '.join(marks)} column; start the list with its columns")
    return max(candidates, key=lambda candidate: len(set(candidate[2]) & set(COLUMNS)))


def _check_header(where: str, columns: list[str]) -> None:
    for column in dict.fromkeys(columns):
        if column in COLUMNS and columns.count(column) > 1:
            raise ClipError(f"{where}: there are {columns.count(column)} {column} columns; keep one")
        if (time := _MISNAMED_TIME.fullmatch(column)) and f"{time[1]}_s" not in columns:
            raise ClipError(f"{where}: the column {column} is unknown; name it {time[1]}_s and give seconds")
