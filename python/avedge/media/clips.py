"""Finds clips and their labels in a file, a folder or a list. Opens no media."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from avedge.errors import ClipError
from avedge.limits import MAX_CLIPS, MAX_COMMANDS, MAX_FOLDER_ENTRIES
from avedge.media.table import FILE_COLUMNS, Row, read_table
from avedge.media.typed import Phrase, Reading

OTHER, FILLER = "_other", "_filler"
NO_COMMANDS = frozenset({OTHER, FILLER})

MEDIA_SUFFIXES = frozenset(
    f".{suffix}"
    for kind in (
        "aac aif aifc aiff amr au caf flac m4a m4b m4r 3ga mka mp2 mp3 oga ogg opus w64 wav wave weba wma",
        "3g2 3gp avi flv h264 m2ts m4v mkv mov mp4 mpeg mpg mts ogv ts webm wmv",
    )
    for suffix in kind.split()
)
_LIST_SUFFIXES = {".csv", ".tsv", ".txt"}
_SPREADSHEET_SUFFIXES = {".numbers", ".ods", ".xls", ".xlsx"}
_NOTE_SUFFIXES = _LIST_SUFFIXES | _SPREADSHEET_SUFFIXES | {"", ".docx", ".html", ".jpg", ".json", ".md", ".pdf", ".png"}
_SYSTEM_FOLDERS = {"__macosx", "__pycache__", "$recycle.bin", "@eadir", "lost+found", "system volume information"}
_PUNCTUATION = '.,;:!?"()\u00a1\u00bf\u00ab\u00bb\u201c\u201d\u2026\u060c\u061f\u0964\u3001\u3002\uff01\uff0c\uff1f'
# What some file system refuses or hides, and a percent sign that would be read as standing for one of those.
_UNSAFE_IN_FOLDER = re.compile(r'[/\\:*?"<>|]|^\.|\.$|%(?=[0-9A-F]{2})|^(?=(?i:con|prn|aux|nul|com\d|lpt\d)(\.|$)).')
_LAYOUT = "<command>/<file> or <command>/<person>/<file>"


@dataclass(frozen=True)
class Clip:
    """One take. Where `audio` and `video` are the same file, whichever streams it has are used."""

    name: str
    audio: Path | None
    video: Path | None
    command: str | None = None
    words: str | None = None
    person: str | None = None
    start_s: float | None = None
    end_s: float | None = None
    typed: Reading | None = None  # in place of the files


Found = tuple[list[Clip], list[str]]


def is_collection(path: Path) -> bool:
    """A folder or a list, and not one media file."""
    return path.is_dir() or path.suffix.lower() in _LIST_SUFFIXES | _SPREADSHEET_SUFFIXES


def typed_clip(command: str, phrase: Phrase) -> Clip:
    return Clip(f"the typed phrase {phrase.text!r}", None, None, command, typed=Reading(phrase))


def find_clips(
    source: str | Path | None, *, labelled: bool, typed: list[Clip] | None = None, language: str | None = None
) -> Found:
    """The usable clips in a stable order, and one line for each problem with the rest.

    `typed` are added to them. Only if it is given may a list have typed rows, which are in `language` unless they
    name their own. Raises ClipError only where the source as a whole is unusable.
    """
    path, problems = Path(source or "--say"), list[str]()
    try:
        if source is None:
            clips = []
        elif path.is_dir():
            exempt = {spelling_key(name) for name in (*NO_COMMANDS, *(str(clip.command) for clip in typed or ()))}
            clips = list(_folder_clips(path, labelled, exempt, problems))
        elif not path.exists():
            raise ClipError(f"{path}: no such file or folder; check the path")
        elif path.suffix.lower() in _SPREADSHEET_SUFFIXES:
            raise ClipError(f'{path}: spreadsheets are not read; save it as "CSV UTF-8"')
        elif path.suffix.lower() in _LIST_SUFFIXES:
            clips = list(_list_clips(path, labelled, language, problems))
            if typed is None and any(clip.typed for clip in clips):
                raise ClipError(f"{path}: has typed phrases, which only training takes; give a list of recordings")
        elif labelled:
            raise ClipError(f"{path}: one file has no labels; give a .csv list or a folder of {_LAYOUT}")
        else:
            clips = [Clip(_nfc(str(source)), path, path)]
    except OSError as error:
        raise ClipError(f"{path}: {error.strerror}; check the path and its permissions") from None
    clips += typed or []
    if not clips and not problems:
        raise ClipError(f"{path}: holds no clips; add audio or video files to it")
    _check_count(path, len(clips), MAX_CLIPS, "clips")
    if labelled:
        _check_count(path, len({clip.command for clip in clips} - {None, *NO_COMMANDS}), MAX_COMMANDS, "commands")
        problems += _label_clashes(clips)
    return _with_usual_spellings(clips), problems


def _check_count(source: Path, count: int, limit: int, things: str) -> None:
    if count > limit:
        raise ClipError(f"{source}: holds more than the limit of {limit:,} {things}; give a smaller set")


def _nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def as_label(text: str) -> str | None:
    label = " ".join(_nfc(text).split())
    return label.casefold() if label.casefold() in NO_COMMANDS else label or None


def folder_name(label: str) -> str:
    """The folder for a command or a person, on any system: "left/right" is left%2Fright."""
    name = _UNSAFE_IN_FOLDER.sub(lambda unsafe: f"%{ord(unsafe[0]):02X}", label)
    return f"%{ord(name[0]):02X}{name[1:]}" if name.casefold() in _SYSTEM_FOLDERS and name.isascii() else name


def folder_label(name: str) -> str | None:
    """The reverse. A name that `folder_name` would not have written is read as it stands."""
    label = unquote(name)
    return as_label(label if folder_name(label) == name else name)


def spelling_key(label: str) -> str:
    """The same for names that a person would take for one."""
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".")


def _folder_clips(root: Path, labelled: bool, exempt: set[str], problems: list[str]) -> Iterator[Clip]:
    """The `exempt` commands need no clips."""
    for file in _media_files(root, problems):
        name, folders = _nfc(str(file)), file.relative_to(root).parts[:-1]
        if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises on some errors)
            problems.append(f"{name}: is a broken link or not an ordinary file; replace or remove it")
        elif not labelled:
            yield Clip(name, file, file)
        elif len(folders) not in (1, 2) or not as_label(folders[0]):
            problems.append(f"{name}: is out of place; move it to {_LAYOUT} under {root}")
        elif any(unicodedata.category(letter) == "Cs" for letter in "".join(folders)):
            problems.append(f"{name!a}: a folder's name is not UTF-8; rename it")
        else:
            yield Clip(name, file, file, folder_label(folders[0]), person=folder_label("".join(folders[1:])))
    if labelled:
        problems += [
            f"{folder}: the command has no clips; add takes in a known format, or remove the folder"
            for folder in sorted(root.iterdir())
            if is_visible(folder.name)
            and spelling_key(folder_label(folder.name) or "") not in exempt
            and _lacks_clips(folder)
        ]


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name.casefold() not in _SYSTEM_FOLDERS


def _lacks_clips(path: Path) -> bool:
    """Whether this is a folder with no clips that is not plainly one of notes."""
    if not path.is_dir() or not os.access(path, os.R_OK):
        return False
    suffixes = {
        Path(name).suffix.lower()
        for _, _, names in os.walk(path, followlinks=False)
        for name in filter(is_visible, names)
    }
    linked = any(entry.is_symlink() for entry in path.iterdir())
    return not (linked or suffixes & MEDIA_SUFFIXES or (suffixes and suffixes <= _NOTE_SUFFIXES))


def _media_files(root: Path, problems: list[str]) -> list[Path]:
    def report(error: OSError) -> None:
        problems.append(f"{error.filename}: {error.strerror}; check its permissions")

    found, entries = list[Path](), 0
    for name, folders, files in os.walk(root, onerror=report, followlinks=True):
        folder = Path(name)
        entries += len(folders) + len(files)
        _check_count(root, entries, MAX_FOLDER_ENTRIES, "files and folders")
        if folder != root and folder.is_symlink() and any(map(folder.samefile, folder.parents)):
            folders.clear()  # a link back to a folder above
            continue
        folders[:] = sorted(filter(is_visible, folders))
        found += [folder / f for f in files if is_visible(f) and Path(f).suffix.lower() in MEDIA_SUFFIXES]
        _check_count(root, len(found), MAX_CLIPS, "clips")
    return sorted(found, key=lambda file: [_natural_order(part) for part in file.parts])


def _natural_order(name: str) -> tuple[str, str]:
    """Puts 2.wav before 10.wav."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), _nfc(name)), name


def _list_clips(path: Path, labelled: bool, language: str | None, problems: list[str]) -> Iterator[Clip]:
    table = read_table(path, (*FILE_COLUMNS, "text"))
    _check_count(path, len(table.rows), MAX_CLIPS, "clips")
    if labelled and not {"command", "words", "text"} & set(table.columns):
        raise ClipError(f"{path}: the header has no command or words column; add one to label the clips")
    for row in table.rows:
        try:
            yield _row_clip(row, path.parent, table.separator, labelled, language)
        except ClipError as error:
            problems += [f"{path} line {row.line}: {problem}" for problem in error.problems]


def _row_clip(row: Row, folder: Path, separator: str, labelled: bool, language: str | None) -> Clip:
    cells = row.cells
    if row.surplus:
        raise ClipError(f"has more cells than the header; put quotation marks around values that hold {separator!r}")
    if any("\n" in cell for cell in cells.values()):
        raise ClipError("a cell runs over several lines; remove the line break or close its quotation mark")
    named = {column: cells[column] for column in FILE_COLUMNS if column in cells}
    if "text" in cells and not named:  # beside a file it is a note, as a transcript is
        phrase = Phrase.of(cells["text"], cells.get("language", language))
        return typed_clip(as_label(cells.get("command", phrase.text)) or phrase.text, phrase)
    if not named or ("path" in named and len(named) > 1):
        raise ClipError("give either a path, or an audio file, a video file or both")

    files = {cell: _existing_file(folder, cell) for cell in named.values()}
    problems = [f"no file {cell!r}; paths count from the list's folder" for cell, file in files.items() if not file]
    command, words, person = (as_label(cells.get(column, "")) for column in ("command", "words", "person"))
    if labelled and not command and not words:
        problems.append("has no label; fill in its command (or its words)")
    try:
        start_s, end_s = (seconds_in(column, cells.get(column), separator) for column in ("start_s", "end_s"))
        if end_s is not None and end_s <= (start_s or 0):
            problems.append(f"end_s {end_s:g} is not after start_s {start_s or 0:g}; correct the times")
    except ClipError as error:
        problems += error.problems
    if problems:
        raise ClipError(*problems)

    name = " + ".join(_nfc(cell).replace("\\", "/") for cell in files)
    if start_s is not None or end_s is not None:
        name += f" [{start_s or 0:g} s to {'the end' if end_s is None else f'{end_s:g} s'}]"
    audio, video = (files.get(named.get(column) or named.get("path", "")) for column in ("audio", "video"))
    return Clip(name, audio, video, command, words, person, start_s, end_s)


def _existing_file(folder: Path, cell: str) -> Path | None:
    """Lists travel between systems, which differ in their slashes and in how they store accents."""
    slashed = cell.replace("\\", "/")
    spellings = (cell, slashed, _nfc(slashed), unicodedata.normalize("NFD", slashed))
    return next(filter(os.path.isfile, (folder / spelling for spelling in spellings)), None)


def seconds_in(column: str, cell: str | None, separator: str) -> float | None:
    if cell is None:
        return None
    if separator != ";" and re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        raise ClipError(f"{column} {cell!r} is ambiguous; write {cell.replace(',', '.')} or {cell.replace(',', '')}")
    if not (number := re.fullmatch(r"\+?((\d{1,9}([.,]\d*)?|[.,]\d+)([eE][-+]?0?\d)?)\s*s?", cell)):
        raise ClipError(f"{column} {cell!r} is not a time; give seconds from the file's start, such as 12.5")
    return float(number[1].replace(",", "."))


def _label_clashes(clips: list[Clip]) -> list[str]:
    """A command's spelling reaches the robot's code, so it is not guessed."""
    problems: dict[object, str] = {}
    first_of_command: dict[str, Clip] = {}
    first_of_media: dict[object, Clip] = {}
    for clip in clips:
        if clip.command is None:
            continue
        first = first_of_command.setdefault(spelling_key(clip.command), clip)
        twin = first_of_media.setdefault((clip.audio, clip.video, clip.start_s, clip.end_s, clip.typed), clip)
        if first.command != clip.command:
            problems.setdefault(
                clip.command,
                f"{clip.name}: its command {clip.command!r} looks like {first.command!r}"
                f" of {first.name}; spell them alike, letter case included",
            )
        elif twin.command != clip.command and (not clip.typed or {twin.command, clip.command} & NO_COMMANDS):
            problems[clip] = f"{clip.name}: is listed as both {twin.command!r} and {clip.command!r}; keep one"
    return list(problems.values())


def _words(transcript: str) -> list[str]:
    """Without the punctuation of a sentence, which nobody says."""
    return [word for part in transcript.split() if (word := part.strip(_PUNCTUATION))]


def _with_usual_spellings(clips: list[Clip]) -> list[Clip]:
    """Ana and ana are one person, and a word is the same word at the start of a sentence."""

    def usual(names: Iterable[str]) -> dict[str, str]:
        return {name.casefold(): name for name, _ in reversed(Counter(names).most_common())}

    people = usual(clip.person for clip in clips if clip.person)
    said = [word for clip in clips for word in _words(clip.words or "")]
    words = usual(said) | {word.casefold(): word for word in said if word.islower()}
    return [
        replace(
            clip,
            person=clip.person and people[clip.person.casefold()],
            words=(clip.words and " ".join(words[word.casefold()] for word in _words(clip.words))) or None,
        )
        for clip in clips
    ]
