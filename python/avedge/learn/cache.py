"""Keeps what was slow to compute between runs, by a key that says all it depends on."""

import hashlib
import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import platformdirs

from avedge.files import write_atomically

MAX_BYTES = 2_000_000_000

Value = TypeVar("Value")


def remembered(key: object, compute: Callable[[], Value]) -> Value:
    """A cache that is damaged or cannot be written only costs time."""
    folder = _folder()
    path = folder / hashlib.sha256(repr(key).encode(errors="surrogatepass")).hexdigest()
    with suppress(Exception):  # a damaged pickle may raise anything
        value: Value = pickle.loads(path.read_bytes())
        with suppress(OSError):
            os.utime(path)
        return value
    value = compute()
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, pickle.dumps(value, pickle.HIGHEST_PROTOCOL), durable=False)
    return value


def trim() -> None:
    """Drops what was used longest ago, down to MAX_BYTES."""
    with suppress(OSError), os.scandir(_folder()) as entries:
        kept_bytes = 0
        for entry in sorted(filter(os.DirEntry.is_file, entries), key=lambda entry: -entry.stat().st_mtime):
            if (kept_bytes := kept_bytes + entry.stat().st_size) > MAX_BYTES:
                Path(entry).unlink()


def _folder() -> Path:
    return Path(os.environ.get("AVEDGE_CACHE") or platformdirs.user_cache_dir("avedge")) / "descriptors"
