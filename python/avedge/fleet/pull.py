"""Merges boards' takes into one folder. Takes are told apart by their content, as their names say nothing."""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path, PurePosixPath
from typing import IO, Any

from avedge import rules
from avedge.errors import AvedgeError, ClipError, SettingError
from avedge.fleet.board.layout import CLIPS, sha256
from avedge.fleet.ledger import Label, Ledger
from avedge.fleet.ssh import BoardError, Host
from avedge.limits import MAX_RULE_FILE_BYTES
from avedge.media import rule_file
from avedge.media.clips import MEDIA_SUFFIXES, folder_label, is_visible, spelling_key
from avedge.teach.folder import ClipFolder, checked_name
from avedge.text import printable

USUAL_FOLDERS = (CLIPS.as_posix(), "~/clips")
MAX_TAKE_BYTES = 200_000_000
_MAX_LINE_BYTES = 10_000
_GARBLED = "its answer is garbled or cut off; pull again"


@dataclass
class Pulled:
    new: list[Path] = field(default_factory=list)
    present: int = 0
    removed: int = 0  # pulled before, and no longer here
    moved: list[Path] = field(default_factory=list)  # to the label that they now have on the board
    rules: dict[str, str] = field(default_factory=dict)  # that changed here
    problems: list[str] = field(default_factory=list)


class Puller:
    def __init__(self, folder: ClipFolder, *, again: bool = False) -> None:
        folder.check_room()
        self._folder, self._ledger, self._again = folder, Ledger(folder.root), again
        self._present = dict(_checksums(folder.root))
        self._earlier = set() if again else self._ledger.checksums

    def pull(self, host: Host, folders: Sequence[str] = USUAL_FOLDERS) -> Pulled:
        """Whatever goes wrong is among the problems, and the takes that had arrived are kept."""
        request = {"folders": folders, "suffixes": [*MEDIA_SUFFIXES], "max_bytes": MAX_TAKE_BYTES}
        request |= {"rule_file": rule_file.NAME, "max_rule_bytes": MAX_RULE_FILE_BYTES}
        message = f"{json.dumps(request | {'known': [*self._present, *self._earlier]})}\n".encode()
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
        arrived = set[str]()
        labels: dict[str, list[Label]] = defaultdict(list)  # on the board, of the takes that are here too
        while line := answer.readline(_MAX_LINE_BYTES):
            if not line.startswith(b'{"avedge": '):  # a login script may print too
                continue
            try:
                match _parsed(line):
                    case {"folders": int(count)}:
                        for checksum, own in labels.items():
                            self._follow_label(checksum, own, robot, pulled, arrived)
                        return count
                    case {"problem": str(problem)}:
                        pulled.problems.append(printable(problem))
                    case {"rules": str(path), "size": int(size)} if 0 < size <= MAX_RULE_FILE_BYTES:
                        self._follow_rules(_content(answer, size), path, pulled)
                    case {"parts": list(parts), "sha256": str(checksum), "size": 0} if checksum in self._present:
                        labels[checksum].append(_label([*map(str, parts)]))
                    case {"sha256": str(), "size": 0}:
                        pulled.removed += 1
                    case {"parts": list(parts), "sha256": str(checksum), "size": int(size)} if (
                        0 < size <= MAX_TAKE_BYTES
                    ):
                        if hashlib.sha256(content := _content(answer, size)).hexdigest() != checksum:
                            raise BoardError(_GARBLED)
                        pulled.new.append(self._keep([*map(str, parts)], content, checksum, robot))
                        arrived.add(checksum)
                        labels[checksum].append(_label([*map(str, parts)]))
                    case _:
                        raise BoardError(_GARBLED)
            except SettingError as error:
                pulled.problems.append(printable(str(error)))
        return None

    def _keep(self, parts: list[str], content: bytes, checksum: str, robot: str) -> Path:
        label, file = _label(parts), PurePosixPath(parts[-1])
        stem, prefix = (re.sub(r"[^\w-]+", "-", name).strip("-")[:30] for name in (file.stem, robot))
        path = self._folder.add(*label, content, file.suffix.lower(), [f"{prefix}-{stem}", f"{prefix}-{checksum[:8]}"])
        self._present[checksum] = path
        self._ledger.note(checksum, robot, label)
        return path

    def _follow_label(self, checksum: str, labels: list[Label], robot: str, pulled: Pulled, arrived: set[str]) -> None:
        """A take that was moved on the board moves here too. One that was moved here stays."""
        path, there, before = self._present[checksum], labels[0], self._ledger.label(checksum, robot)
        folders = path.relative_to(self._folder.root).parts[:-1]
        here = Label(folder_label(folders[0]) or "", folder_label("".join(folders[1:])))
        commands = {spelling_key(label.command): label.command for label in labels}
        if len(commands) > 1:
            both = " and ".join(map(repr, commands.values()))
            pulled.problems.append(printable(f"{path}: is a take of {both} on the board; delete one there"))
            return
        if before and before != there and not _alike(here, there) and (_alike(here, before) or self._again):
            self._move(checksum, there, pulled)
        elif before == there or spelling_key(here.command) in commands:
            pulled.present += len(labels) - (checksum in arrived)
        elif self._again:
            self._move(checksum, there, pulled)
        else:  # moved on both sides, or pulled by a release that noted no labels
            remedy = "move it on the side that is wrong, or take the board's label with --again"
            pulled.problems.append(printable(f"{path}: is a take of {there.command!r} on the board; {remedy}"))
            return
        self._ledger.note(checksum, robot, there)

    def _move(self, checksum: str, label: Label, pulled: Pulled) -> None:
        self._present[checksum] = self._folder.move(self._present[checksum], *label)
        pulled.moved.append(self._present[checksum])

    def _follow_rules(self, content: bytes, source: str, pulled: Pulled) -> None:
        try:
            own = rule_file.read_rules(self._folder.root)
            theirs, phrases = rule_file.parse(content.decode("utf-8-sig", "replace"), source)
        except ClipError as error:
            raise SettingError(f"its rules were not pulled: {error}") from None
        theirs = rule_file.spelt_as(theirs, own)
        due, clashes = rules.pulled(own, theirs)
        rule_file.keep_rules(self._folder.root, due)
        # A command whose phrases were all removed here does not get them back.
        removed = {spelling_key(name) for name, own in rule_file.read_phrases(self._folder.root).items() if not own}
        new = {name: own for name, own in phrases.items() if own and spelling_key(name) not in removed}
        rule_file.add_phrases(self._folder.root, new)
        pulled.rules |= {name: new.rule for name, new in due.items() if new.rule != own.get(name, rules.UNRULED).rule}
        pulled.problems += [
            f"the rule of {name!r} was set to {theirs[name].rule} there, and to {own[name].rule} here;"
            f" it is now {due[name].rule}, which you can change as you train"
            for name in clashes
        ]


def _content(answer: IO[bytes], size: int) -> bytes:
    if len(content := answer.read(size)) < size:
        raise BoardError(_GARBLED)
    return content


def _label(parts: list[str]) -> Label:
    try:
        if len(parts) not in (2, 3) or PurePosixPath(parts[-1]).suffix.lower() not in MEDIA_SUFFIXES:
            raise SettingError("is out of place; move it to <command>/<file> or <command>/<person>/<file>")
        person = folder_label(parts[1]) if len(parts) == 3 else None
        return Label(checked_name(folder_label(parts[0]) or ""), person and checked_name(person))
    except SettingError as error:
        raise SettingError(f"{'/'.join(parts)}: {error}") from None


def _alike(first: Label, second: Label) -> bool:
    return all(spelling_key(a or "") == spelling_key(b or "") for a, b in zip(first, second, strict=True))


def _parsed(line: bytes) -> Any:
    try:
        return json.loads(line)["avedge"]
    except (ValueError, RecursionError):
        return None


def _checksums(root: Path) -> Iterator[tuple[str, Path]]:
    """Of whatever lies where a take may, whether or not training would accept the folder as it is."""
    for path in (*root.glob("*/*"), *root.glob("*/*/*")):
        visible = all(map(is_visible, path.relative_to(root).parts))
        if visible and path.suffix.lower() in MEDIA_SUFFIXES and os.path.isfile(path):  # noqa: PTH113
            try:
                yield sha256(path), path
            except OSError as error:
                raise ClipError(f"{path}: {error.strerror}; check its permissions") from None
