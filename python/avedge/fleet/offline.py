"""Fetches, on the laptop, what a board with no network needs."""

import hashlib
import shutil
import subprocess
import sys
import urllib.request
from collections.abc import Sequence
from pathlib import Path

from avedge.fleet.remote import Facts, without_credentials
from avedge.fleet.requirements import closure
from avedge.fleet.ssh import BoardError

_OLDEST_GLIBC = 17


def libraries(wheel: Path, extras: Sequence[str], facts: Facts, folder: Path) -> list[Path]:
    """Wheels for the board's processor, C library and Python."""
    folder = folder / f"{facts['machine']}-{facts['glibc']}-{facts['python_full']}-{'-'.join(extras)}"
    wanted = {str(wheel.resolve()) + (f"[{','.join(extras)}]" if extras else "")}
    while True:
        needed, unmet = closure(wheel, extras, facts, folder.glob("*.whl"))
        if not unmet:
            return sorted(needed)
        if unmet <= wanted:
            raise BoardError(f"its libraries could not be fetched, as pip passes over {min(unmet)}; upgrade pip")
        wanted |= unmet
        shutil.rmtree(folder, ignore_errors=True)  # the next round may settle on other versions; pip has a cache
        _download(sorted(wanted), facts, folder)


def _download(requirements: list[str], facts: Facts, folder: Path) -> None:
    newest = int(facts["glibc"].split(".")[1])
    tags = [*(f"manylinux_2_{minor}" for minor in range(newest, _OLDEST_GLIBC - 1, -1)), "manylinux2014", "linux"]
    command = [sys.executable, "-m", "pip", "download", "-q", "--only-binary=:all:", "--disable-pip-version-check"]
    command += [f"--platform={tag}_{facts['machine']}" for tag in tags]
    command += [f"--python-version={facts['python_full']}", "--dest", str(folder)]
    result = subprocess.run([*command, *requirements], capture_output=True, text=True, errors="replace")
    if result.returncode:
        said = without_credentials(result.stderr.strip().rpartition("\n")[2])
        raise BoardError(f"its libraries could not be fetched ({said}); this computer needs pip and a network")


def packages(facts: Facts, folder: Path) -> list[Path]:
    """The system packages that the board's apt asks for, checked against its signed lists."""
    paths = []
    for url, checksum in facts["downloads"]:
        path = folder / f"{hashlib.sha256(checksum.encode()).hexdigest()}.deb"
        if not path.exists():
            try:
                if not url.startswith(("http://", "https://")):
                    raise ValueError("it is not on the web")
                with urllib.request.urlopen(url, timeout=60) as response:
                    content = response.read()
                if hashlib.sha256(content).hexdigest() != checksum:
                    raise ValueError("its checksum is wrong")
            except (OSError, ValueError) as error:
                remedy = "check this computer's network, or run sudo apt-get update on the board once"
                raise BoardError(without_credentials(f"{url} could not be fetched ({error}); {remedy}")) from None
            path.write_bytes(content)
        paths.append(path)
    return paths
