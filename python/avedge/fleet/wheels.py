"""The build of avedge that a board gets: a wheel that was named, or one built from the checkout."""

import email
import hashlib
import json
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterable
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import avedge
from avedge.errors import SettingError

PACKAGE = Path(avedge.__file__).parent
_TOOL = Path("tools/build_wheel.py")
_ROBOT_EXTRAS = ("files", "mic", "web")
_CONTENT = (".py", ".onnx", ".safetensors", ".html", ".css", ".js", ".svg")


def digest(files: Iterable[tuple[str, bytes]]) -> str:
    """Of names and contents, whatever line ends git gave them."""
    listing = sorted((name, hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()) for name, data in files)
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()


def _folder_digest(root: Path, paths: Iterable[Path]) -> str:
    return digest((path.relative_to(root).as_posix(), path.read_bytes()) for path in paths)


def code_digest(package: Path) -> str:
    return _folder_digest(package, (path for path in package.rglob("*") if path.suffix in _CONTENT))


def checkout() -> Path | None:
    """The one that this avedge runs from, or was installed from."""
    origin = urlsplit(json.loads(distribution("avedge").read_text("direct_url.json") or "{}").get("url", ""))
    folders = [PACKAGE.parents[1], *([Path(url2pathname(origin.path))] if origin.scheme == "file" else [])]
    return next((folder for folder in folders if (folder / _TOOL).is_file()), None)


def source_digest(root: Path) -> str:
    """Of what goes into a wheel besides the Python code."""
    return _folder_digest(root, [root / "pyproject.toml", *root.glob("Cargo.*"), *root.glob("rust/**/*.*")])


def built_wheel(root: Path, machine: str) -> Path:
    """It is kept until the source changes."""
    version = source_digest(root)[:8] + code_digest(root / "python" / "avedge")[:8]
    folder = root / "target" / "deployed" / f"{machine}-{version}"
    if not any(folder.glob("*.whl")):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as draft:
            command = [sys.executable, str(root / _TOOL), "--machine", machine, "--out", draft]
            result = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if result.returncode:
                raise SettingError(f"the wheel could not be built: see why with python {root / _TOOL}, or give --wheel")
            for wheel in Path(draft).glob("*.whl"):
                wheel.replace(folder / wheel.name)
    return next(folder.glob("*.whl"))


def describe(wheel: Path) -> tuple[str, str, list[str]]:
    """Its version, the digest of its Python code, and those of its extras that a robot needs."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            names = archive.namelist()
            (record,) = (name for name in names if name.startswith("avedge-") and name.endswith("-info/METADATA"))
            metadata = email.message_from_bytes(archive.read(record))
            code = digest(
                (name.removeprefix("avedge/"), archive.read(name)) for name in names if name.endswith(_CONTENT)
            )
    except (OSError, ValueError, zipfile.BadZipFile):
        raise SettingError(f"{wheel}: is no wheel of avedge; build one with python {_TOOL}") from None
    return metadata["Version"], code, [name for name in _ROBOT_EXTRAS if name in metadata.get_all("Provides-Extra", [])]
