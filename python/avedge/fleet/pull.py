"""Merges boards' takes into one folder. Takes are told apart by their content, as their names say nothing."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import IO, Any

from avedge.errors import AvedgeError, ClipError, SettingError
from avedge.fleet.board.layout import CLIPS, sha256
from avedge.fleet.ssh import BoardError, Host
from avedge.media.clips import MEDIA_SUFFIXES, folder_label, is_visible
from avedge.teach.folder import ClipFolder
from avedge.text import printable

USUAL_FOLDERS = (str(CLIPS), "~/clips")
MAX_TAKE_BYTES = 200_000_000
_LEDGER = ".pulled"  # so that a take that was thrown out here does not come back
_MAX_LINE_BYTES = 10_000
_GARBLED = "its answer is garbled or cut off; pull again"


@dataclass
class Pulled:
    new: list[Path] = field(default_factory=list)
    present: int = 0
    removed: int = 0  # pulled before, and no longer here
    problems: list[str] = field(default_factory=list)


class Puller:
    def __init__(self, folder: ClipFolder, *, again: bool = False) -> None:
        folder.check_room()
        self._folder, self._ledger = folder, folder.root / _LEDGER
        self._present = set(_checksums(folder.root))
        self._earlier = set[str]()
        with suppress(FileNotFoundError):
            self._earlier = set() if again else set(self._ledger.read_text(errors="replace").split())

    def pull(self, host: Host, folders: Sequence[str] = USUAL_FOLDERS) -> Pulled:
        """Whatever goes wrong is among the problems, and the takes that had arrived are kept."""
        request = {"folders": folders, "suffixes": [*MEDIA_SUFFIXES], "max_bytes": MAX_TAKE_BYTES}
        message = f"{json.dumps(request | {'known': [*self._present | self._earlier]})}\n".encode()
        program = (files("avedge.fleet.board") / "takes.py").read_text("utf-8")
        pulled, found = Pulled(), None
        try:
            with host.output_of(["python3", "-I", "-c", program], [message]) as answer:
                found = self.receive(answer, host.name, pulled)
            if not found:
                where = " or ".join(folders)
                remedy = "record there, or give --from" if folders == USUAL_FOLDERS else "check the path"
                raise BoardError(_GARBLED if found is None else f"it has no {where}; {remedy}")
        except (AvedgeError, OSError) as error:
            pulled.problems.append(printable(str(error)))  # it may quote the board's stderr
        return pulled

    def receive(self, answer: IO[bytes], robot: str, pulled: Pulled) -> int | None:
        """How many of the folders the board has; None if it never said."""
        found: int | None = None
        while line := answer.readline(_MAX_LINE_BYTES):
            if not line.startswith(b'{"avedge": '):  # a login script may print too
                continue
            match _parsed(line):
                case {"folders": int(count)}:
                    found = count
                case {"problem": str(problem)}:
                    pulled.problems.append(printable(problem))
                case {"sha256": str(checksum), "size": 0}:
                    pulled.present += checksum in self._present
                    pulled.removed += checksum not in self._present
                case {"parts": list(parts), "sha256": str(checksum), "size": int(size)} if 0 < size <= MAX_TAKE_BYTES:
                    if hashlib.sha256(content := answer.read(size)).hexdigest() != checksum:
                        raise BoardError(_GARBLED)
                    try:
                        pulled.new.append(self._keep([*map(str, parts)], content, checksum, robot))
                    except SettingError as error:
                        pulled.problems.append(printable(f"{'/'.join(map(str, parts))}: {error}"))
                case _:
                    raise BoardError(_GARBLED)
        return found

    def _keep(self, parts: list[str], content: bytes, checksum: str, robot: str) -> Path:
        if len(parts) not in (2, 3) or (suffix := Path(parts[-1]).suffix.lower()) not in MEDIA_SUFFIXES:
            raise SettingError("is out of place; move it to <command>/<file> or <command>/<person>/<file>")
        command, person = folder_label(parts[0]) or "", folder_label(parts[1]) if len(parts) == 3 else None
        stem, robot = (re.sub(r"[^\w-]+", "-", name).strip("-")[:30] for name in (Path(parts[-1]).stem, robot))
        path = self._folder.add(command, person, content, suffix, [f"{robot}-{stem}", f"{robot}-{checksum[:8]}"])
        self._present.add(checksum)
        with self._ledger.open("a") as ledger:
            print(checksum, file=ledger)
        return path


def _parsed(line: bytes) -> Any:
    try:
        return json.loads(line)["avedge"]
    except (ValueError, RecursionError):
        return None


def _checksums(root: Path) -> Iterator[str]:
    """Of whatever lies where a take may, whether or not training would accept the folder as it is."""
    for path in (*root.glob("*/*"), *root.glob("*/*/*")):
        visible = all(map(is_visible, path.relative_to(root).parts))
        if visible and path.suffix.lower() in MEDIA_SUFFIXES and os.path.isfile(path):  # noqa: PTH113
            try:
                yield sha256(path)
            except OSError as error:
                raise ClipError(f"{path}: {error.strerror}; check its permissions") from None
