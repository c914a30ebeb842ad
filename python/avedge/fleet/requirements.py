"""What a wheel needs on a board. pip evaluates environment markers for the machine that it runs on instead."""

import email
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from avedge.fleet.remote import Facts


def closure(wheel: Path, extras: Sequence[str], facts: Facts, at_hand: Iterable[Path]) -> tuple[set[Path], set[str]]:
    """The wheels at hand that the board needs for this one; and the requirements that none of them meets."""
    named = {parse_wheel_filename(path.name)[0]: path for path in (*at_hand, wheel)}
    due, seen, unmet = [(wheel, extra) for extra in ("", *extras)], set(), set()
    while due:
        if (job := due.pop()) in seen:
            continue
        seen.add(job)
        for needed in _requirements(*job, facts):
            found = named.get(canonicalize_name(needed.name))
            if found and needed.specifier.contains(parse_wheel_filename(found.name)[1], prereleases=True):
                due += [(found, extra) for extra in ("", *needed.extras)]
            else:
                needed.marker = None
                unmet.add(str(needed))
    return {path for path, _ in seen}, unmet


def _requirements(wheel: Path, extra: str, facts: Facts) -> list[Requirement]:
    board = {
        "extra": extra,
        "implementation_name": "cpython",
        "implementation_version": facts["python_full"],
        "os_name": "posix",
        "platform_machine": facts["machine"],
        "platform_python_implementation": "CPython",
        "platform_system": "Linux",
        "python_full_version": facts["python_full"],
        "python_version": facts["python"],
        "sys_platform": "linux",
    }
    with zipfile.ZipFile(wheel) as archive:
        (record,) = (name for name in archive.namelist() if name.partition("/")[2] == "METADATA")
        declared = map(Requirement, email.message_from_bytes(archive.read(record)).get_all("Requires-Dist", []))
    return [each for each in declared if not each.marker or each.marker.evaluate(board)]
