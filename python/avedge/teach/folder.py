"""Changes to a folder of clips. Nothing here overwrites a file, or leaves a folder that training would refuse."""

import errno
import itertools
import os
import secrets
import shutil
import stat
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from avedge.errors import ClipError, SettingError
from avedge.files import write_atomically
from avedge.limits import MAX_COMMANDS
from avedge.media.clips import (
    MEDIA_SUFFIXES,
    NO_COMMANDS,
    Clip,
    as_label,
    find_clips,
    folder_label,
    folder_name,
    is_visible,
    spelling_key,
)

UNDO_S = 600.0
_TRASH = ".avedge-deleted"
_MAX_NAME_BYTES = 200
_SPARE_BYTES = 20_000_000  # a robot whose disk is full cannot log, retrain or be deployed to
_REORDERING = set("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def checked_name(text: str) -> str:
    name = as_label(text) or ""
    kinds = {unicodedata.category(letter) for letter in name}
    if kinds & {"Cc", "Cs"} or _REORDERING & set(name):
        raise SettingError(f"the name {name[:40]!a} has control characters; give plain text")
    if not kinds - {"Cf", "Zs"}:
        raise SettingError("the name is empty; give one")
    if len(folder_name(name).encode()) > _MAX_NAME_BYTES:
        raise SettingError(f"the name {name[:40]!r}... is too long; give a shorter one")
    return name


class ClipFolder:
    """The folder is made with its first take."""

    def __init__(self, root: Path) -> None:
        self.root = root
        if os.path.lexists(root) and not root.is_dir():
            raise SettingError(f"{root}: is not a folder; name the folder that takes should go to")

    def clips(self) -> tuple[list[Clip], list[str]]:
        """As training will find them, with its complaints."""
        if not any(self._subfolders(self.root)):
            return [], []
        try:
            return find_clips(self.root, labelled=True)
        except ClipError as error:
            return [], [] if "holds no clips" in str(error) else list(error.problems)

    def commands(self) -> set[str]:
        return {label for each in self._subfolders(self.root) if (label := folder_label(each.name))} - NO_COMMANDS

    def command(self, text: str) -> str:
        """The name as the folder already spells it, if it does."""
        name = checked_name(text)
        if known := self._match([self.root], name):
            return folder_label(known.name) or name
        if name not in NO_COMMANDS and len(self.commands()) >= MAX_COMMANDS:
            raise SettingError(f"{self.root}: holds the limit of {MAX_COMMANDS} commands; remove one first")
        return name

    def person(self, text: str) -> str:
        name = checked_name(text)
        known = self._match(self._subfolders(self.root), name)
        return (known and folder_label(known.name)) or name

    def check_room(self, size_bytes: int = 0) -> None:
        """Before a take is asked for, as well as before it is written."""
        nearest = next(path for path in (self.root, *self.root.absolute().parents) if os.path.lexists(path))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise ClipError(f"{self.root}: cannot be written; name a folder that you may write to")
        if shutil.disk_usage(nearest).free < size_bytes + _SPARE_BYTES:
            raise self._full()

    def add(self, command: str, person: str | None, content: bytes, suffix: str, stems: Iterable[str] = ()) -> Path:
        """Under the first of `stems` that is free, or else the next number."""
        self.check_room(len(content))
        folder = self._place(command, person)
        draft = folder / f".{secrets.token_hex(8)}.take"
        with self._writing(folder):
            try:
                write_atomically(draft, content)
                return _settle(draft, folder, stems, suffix)
            finally:
                draft.unlink(missing_ok=True)

    def move(self, take: Path, command: str, person: str | None) -> Path:
        with self._writing(folder := self._place(command, person)):
            moved = _settle(take, folder, [take.stem], take.suffix)
        self._prune(take.parent)
        return moved

    def take(self, name: str) -> Path:
        """The file with this path within the folder, for a name that comes from outside."""
        parts = Path(name).parts
        plain = len(parts) in (2, 3) and not Path(name).anchor and all(map(is_visible, parts))
        if not (plain and Path(name).suffix.lower() in MEDIA_SUFFIXES and os.path.isfile(self.root / name)):  # noqa: PTH113
            raise ClipError("there is no such take; it may have been deleted")
        return self.root / name

    def delete(self, names: Iterable[str]) -> str:
        """Hides the takes until `forget_deleted`, and gives the ticket that restores them."""
        takes, ticket = [self.take(name) for name in dict.fromkeys(names)], secrets.token_hex(8)
        for take in takes:
            hidden = self.root / _TRASH / ticket / take.relative_to(self.root)
            with self._writing(hidden.parent):
                shutil.move(take, hidden)
            self._prune(take.parent)
        return ticket

    def restore(self, ticket: str) -> None:
        held = self.root / _TRASH / ticket
        if not (ticket.isalnum() and os.path.isdir(held)):  # noqa: PTH112
            raise ClipError(f"it is too late to undo that; deleted takes are kept for {UNDO_S / 60:.0f} minutes")
        for hidden in sorted(path for path in held.rglob("*") if not path.is_dir()):
            folder = self.root
            for name in hidden.relative_to(held).parts[:-1]:
                folder = self._match([folder], folder_label(name) or name) or folder / name
            with self._writing(folder):
                _settle(hidden, folder, [hidden.stem], hidden.suffix)
        shutil.rmtree(held, ignore_errors=True)
        self._prune(held.parent)

    def forget_deleted(self, age_s: float = UNDO_S) -> None:
        with suppress(OSError):
            for held in (self.root / _TRASH).iterdir():
                if abs(time.time() - held.stat().st_mtime) >= age_s:
                    shutil.rmtree(held, ignore_errors=True)
            (self.root / _TRASH).rmdir()

    def _subfolders(self, folder: Path) -> Iterator[Path]:
        with suppress(OSError), os.scandir(folder) as entries:
            yield from sorted(Path(entry) for entry in entries if is_visible(entry.name) and entry.is_dir())

    def _match(self, parents: Iterable[Path], name: str) -> Path | None:
        key, folders = spelling_key(name), (each for parent in parents for each in self._subfolders(parent))
        return next((each for each in folders if spelling_key(folder_label(each.name) or "") == key), None)

    def _place(self, command: str, person: str | None) -> Path:
        folder = self._subfolder(self.root, checked_name(command), self.command)
        return self._subfolder(folder, checked_name(person), self.person) if person else folder

    def _subfolder(self, parent: Path, name: str, spelling: Callable[[str], str]) -> Path:
        exact = parent / folder_name(name)
        return exact if os.path.isdir(exact) else self._match([parent], name) or parent / folder_name(spelling(name))  # noqa: PTH112

    @contextmanager
    def _writing(self, folder: Path) -> Iterator[None]:
        try:
            _make(folder)
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise self._full() from None
            raise ClipError(f"{folder}: cannot be written ({error.strerror}); check its permissions") from None
        finally:
            self._prune(folder)

    def _prune(self, folder: Path) -> None:
        """Training refuses a command with no clips."""
        with suppress(OSError):
            while folder != self.root:
                folder.rmdir()
                folder = folder.parent

    def _full(self) -> ClipError:
        return ClipError(f"{self.root}: the disk is full; free some space. The takes that were saved are safe")


def _make(folder: Path) -> None:
    if not folder.is_dir():
        _make(folder.parent)
        folder.mkdir(exist_ok=True)
        # On a board the user and the service both add takes, whatever the user's umask.
        shared = stat.S_ISGID | stat.S_IWGRP
        if (mode := folder.parent.stat().st_mode) & shared == shared and not folder.stat().st_mode & stat.S_IWGRP:
            folder.chmod(stat.S_IMODE(mode))


def _settle(file: Path, folder: Path, stems: Iterable[str], suffix: str) -> Path:
    """Moves the file to a name that nothing has, in any letter case: the folder may be copied to a Mac."""
    taken = {spelling_key(path.stem) for path in folder.iterdir()}
    first = 1 + max((int(stem) for stem in taken if stem.isdecimal() and len(stem) < 7), default=0)
    names = (
        stem for stem in itertools.chain(stems, map(str, itertools.count(first))) if spelling_key(stem) not in taken
    )
    while True:
        target = folder / f"{next(names)}{suffix}"
        with suppress(FileExistsError):
            target.touch(exist_ok=False)  # a claim that also works on FAT, which has no hard links
            try:
                shutil.move(file, target)
            except BaseException:
                target.unlink()
                raise
            return target
