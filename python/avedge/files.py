"""Writing a file so that a failure leaves the old one, and telling files apart by their content."""

import hashlib
import os
import secrets
from functools import lru_cache
from pathlib import Path


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    """`durable` also survives a power cut, at the cost of waiting for the disk."""
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def digest(path: Path) -> str:
    """The SHA-256 of its content, which is read again only after a change."""
    status = path.stat()
    return _file_digest(os.fspath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=4096)  # a list may cut many clips from one long recording, and the page asks again and again
def _file_digest(path: str, *_: int) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
