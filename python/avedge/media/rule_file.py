"""`commands.toml`: the rules and the typed phrases that are kept in a folder of clips."""

import os
import re
import threading
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from avedge.errors import ClipError
from avedge.files import write_atomically
from avedge.limits import MAX_RULE_FILE_BYTES
from avedge.media.clips import as_label, spelling_key
from avedge.media.typed import DEFAULT_LANGUAGE, Phrase
from avedge.rules import NO_RULE, RULES, UNRULED, Ruling, Rulings

NAME = "commands.toml"
_HEADER = f"""\
# Each command's rule: {", ".join(RULES)} or {NO_RULE}. Training, the page and pull keep this file up to date.
# To change a rule by hand, edit it and leave its revision, which counts the changes, as it is.
# Typed phrases are given as: say = ["go home", "head home"] and language = "en".
"""
_KEYS = {"rule", "revision", "say", "language"}
_NEEDS_RULE = "needs a table with a rule, which is one of " + ", ".join(f'"{rule}"' for rule in (*RULES, NO_RULE))
_one_writer = threading.Lock()
_Changes = dict[str, dict[str, Any]]
_Value = TypeVar("_Value")


Phrases = dict[str, tuple[Phrase, ...]]  # by command; none where they were removed


class Stored(NamedTuple):
    rulings: Rulings
    phrases: Phrases


def read_rules(folder: Path) -> Rulings:
    """A list of clips has none, and nor has a folder without the file."""
    return parse(_text(folder / NAME), str(folder / NAME), DEFAULT_LANGUAGE).rulings


def read_phrases(folder: Path, language: str | None = None) -> Phrases:
    """Those that name no language are in this one."""
    return parse(_text(folder / NAME), str(folder / NAME), language).phrases


def parse(text: str, source: str, language: str | None = None) -> Stored:
    try:
        tables = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ClipError(f"{source}: is not valid TOML; correct it: {error}") from None
    stored, seen = Stored({}, {}), set[str]()
    for key, table in tables.items():
        if not (name := as_label(key)) or spelling_key(name) in seen:
            raise ClipError(f"{source}: the command {key!r} has no name, or is there twice; keep one table for each")
        seen.add(spelling_key(name))
        try:
            if not (isinstance(table, dict) and {"rule", "say"} & table.keys() and table.keys() <= _KEYS):
                unknown = sorted(table.keys() - _KEYS) if isinstance(table, dict) else []
                raise ClipError(f"{_NEEDS_RULE}; or with say and language" + "".join(f", not {e!r}" for e in unknown))
            if "rule" in table:
                stored.rulings[name] = _ruling(table["rule"], table.get("revision", 0))
            if "say" in table:
                said = table["say"] if isinstance(table["say"], list) else [table["say"]]
                stored.phrases[name] = tuple(_phrase(each, table.get("language", language)) for each in said)
        except ClipError as error:
            raise ClipError(f"{source}: the command {key!r}: {error}") from None
    return stored


def _ruling(typed: object, revision: object) -> Ruling:
    rule = re.sub("[ _]", "-", str(typed).strip().lower())
    if rule in (*RULES, NO_RULE) and type(revision) is int and 0 <= revision < 2**31:
        return Ruling(rule, revision)
    raise ClipError(f"{_NEEDS_RULE}; and a whole number for its revision, if any")


def _phrase(said: object, language: object) -> Phrase:
    match said, language:
        case str(text), str() | None:
            return Phrase.of(text, language)
        case {"text": str(text), "language": str(own), **rest}, _ if not rest:
            return Phrase.of(text, own)
    raise ClipError('give say = ["a phrase", "another"], and its language in quotation marks')


def keep_rules(folder: Path, rulings: Mapping[str, Ruling]) -> None:
    """Writes those that are later than the file's."""

    def due(stored: Stored) -> _Changes:
        own = spelt_as(rulings, {*stored.rulings, *stored.phrases}).items()
        return {name: vars(new) for name, new in own if new.revision > stored.rulings.get(name, UNRULED).revision}

    _change(folder, due)


def change_phrases(folder: Path, change: Callable[[Phrases], Mapping[str, Sequence[Phrase]]]) -> None:
    """`change` is given the file's phrases, and gives those of the commands that are to have others."""

    def due(stored: Stored) -> _Changes:
        new = spelt_as(change(stored.phrases), {*stored.rulings, *stored.phrases})
        return {name: _table(own) for name, own in new.items() if tuple(own) != stored.phrases.get(name)}

    _change(folder, due)


def add_phrases(folder: Path, phrases: Mapping[str, Sequence[Phrase]]) -> None:
    change_phrases(
        folder, lambda old: {n: [*dict.fromkeys([*old.get(n, ()), *new])] for n, new in spelt_as(phrases, old).items()}
    )


def _table(phrases: Sequence[Phrase]) -> dict[str, Any]:
    language = phrases[0].language if phrases else DEFAULT_LANGUAGE
    return {"say": [each.text if each.language == language else vars(each) for each in phrases], "language": language}


def _change(folder: Path, changes: Callable[[Stored], _Changes]) -> None:
    """The file's comments stay, and so does what was saved meanwhile."""
    path = folder / NAME
    with _one_writer:
        if not (due := changes(parse(text := _text(path), str(path), DEFAULT_LANGUAGE))):
            return
        import tomlkit  # slow, and seldom needed

        document = tomlkit.parse(text or _HEADER)
        keys = {as_label(key): key for key in document}
        for name, values in due.items():
            document.setdefault(keys.get(name, name), {}).update(values)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            write_atomically(path, tomlkit.dumps(document).encode())
        except OSError as error:
            raise ClipError(f"{path}: cannot be written ({error.strerror}); check its folder's permissions") from None


def spelt_as(by_command: Mapping[str, _Value], names: Iterable[str]) -> dict[str, _Value]:
    """A rule for "Stop" is one for the command "stop"."""
    spellings = {spelling_key(name): name for name in names}
    return {spellings.get(spelling_key(name), name): value for name, value in by_command.items()}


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
