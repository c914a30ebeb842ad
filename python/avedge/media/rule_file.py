"""`commands.toml`: the rules that are kept in a folder of clips."""

import os
import re
import threading
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

from avedge.errors import ClipError
from avedge.files import write_atomically
from avedge.limits import MAX_RULE_FILE_BYTES
from avedge.media.clips import as_label, spelling_key
from avedge.rules import NO_RULE, RULES, UNRULED, Ruling, Rulings

NAME = "commands.toml"
_HEADER = f"""\
# Each command's rule: {", ".join(RULES)} or {NO_RULE}. Training, the page and pull keep this file up to date.
# To change a rule by hand, edit it and leave its revision, which counts the changes, as it is.
"""
_one_writer = threading.Lock()


def read_rules(folder: Path) -> Rulings:
    """A list of clips has none, and nor has a folder without the file."""
    return parse_rules(_text(folder / NAME), str(folder / NAME))


def parse_rules(text: str, source: str) -> Rulings:
    try:
        tables = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ClipError(f"{source}: is not valid TOML; correct it: {error}") from None
    rulings, seen = Rulings(), set[str]()
    for key, table in tables.items():
        if not (name := as_label(key)) or spelling_key(name) in seen:
            raise ClipError(f"{source}: the command {key!r} has no name, or is there twice; keep one table for each")
        seen.add(spelling_key(name))
        match table:
            case {"rule": str(typed), **rest} if rest.keys() <= {"revision"}:
                rule, revision = re.sub("[ _]", "-", typed.strip().lower()), rest.get("revision", 0)
                if rule in (*RULES, NO_RULE) and type(revision) is int and 0 <= revision < 2**31:
                    rulings[name] = Ruling(rule, revision)
                    continue
        choices = ", ".join(f'"{rule}"' for rule in (*RULES, NO_RULE))
        raise ClipError(f"{source}: the command {key!r} needs a table with a rule, which is one of {choices}")
    return rulings


def keep_rules(folder: Path, rulings: Mapping[str, Ruling]) -> None:
    """Writes those that are later than the file's. Its comments stay, and so does what was saved meanwhile."""
    path = folder / NAME
    with _one_writer:
        stored = parse_rules(text := _text(path), str(path))
        due = {n: new for n, new in spelt_as(rulings, stored).items() if new.revision > stored.get(n, UNRULED).revision}
        if not due:
            return
        import tomlkit  # slow, and seldom needed

        document = tomlkit.parse(text or _HEADER)
        keys = {as_label(key): key for key in document}
        for name, ruling in due.items():
            document.setdefault(keys.get(name, name), {}).update(rule=ruling.rule, revision=ruling.revision)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            write_atomically(path, tomlkit.dumps(document).encode())
        except OSError as error:
            raise ClipError(f"{path}: cannot be written ({error.strerror}); check its folder's permissions") from None


def spelt_as(rulings: Mapping[str, Ruling], names: Iterable[str]) -> Rulings:
    """A rule for "Stop" is one for the command "stop"."""
    spellings = {spelling_key(name): name for name in names}
    return {spellings.get(spelling_key(name), name): ruling for name, ruling in rulings.items()}


def _text(path: Path) -> str:
    if not os.path.lexists(path):
        return ""
    try:
        if not path.is_file() or path.stat().st_size > MAX_RULE_FILE_BYTES:
            raise ClipError(f"{path}: is no ordinary file of up to {MAX_RULE_FILE_BYTES // 1000} kB; replace it")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ClipError(f"{path}: is not UTF-8 text; save it as that") from None
    except OSError as error:
        raise ClipError(f"{path}: cannot be read ({error.strerror}); check its permissions") from None
