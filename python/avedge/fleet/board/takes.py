"""Sends a board's takes and rules: for each a JSON line, then its bytes unless the laptop has them."""

import hashlib
import json
import os
import sys
from pathlib import Path


def say(content: bytes = b"", **facts: object) -> None:
    sys.stdout.buffer.write(b"\n" + json.dumps({"avedge": facts}).encode() + b"\n" + content)


def send(root: Path, suffixes: set[str], known: set[str], max_bytes: int) -> None:
    for folder, folders, names in os.walk(root, onerror=lambda error: say(problem=str(error))):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(folder, name) for name in sorted(names, key=lambda name: (len(name), name))):
            # The service may write here, and a link of its making must not be read with the user's rights.
            if path.name.startswith(".") or path.suffix.lower() not in suffixes or path.is_symlink():
                continue
            try:
                if not path.is_file() or not 0 < path.stat().st_size <= max_bytes:
                    say(problem=f"{path}: is empty, or too large for a take")
                    continue
                content = path.read_bytes()
            except OSError as error:
                say(problem=str(error))
                continue
            checksum = hashlib.sha256(content).hexdigest()
            content = b"" if checksum in known else content
            say(content, parts=path.relative_to(root).parts, sha256=checksum, size=len(content))
            known.add(checksum)


def send_rules(path: Path, max_bytes: int) -> None:
    try:
        if path.is_symlink() or (path.exists() and not (path.is_file() and path.stat().st_size <= max_bytes)):
            say(problem=f"{path}: is a link, or no ordinary file of rules")
        elif path.exists() and (content := path.read_bytes()):
            say(content, rules=str(path), size=len(content))
    except OSError as error:
        say(problem=str(error))


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline())
    roots = [root for name in request["folders"] if os.path.lexists(root := Path(name).expanduser())]
    known = set(request["known"])
    for root in dict.fromkeys(root.resolve() for root in roots):
        send(root, set(request["suffixes"]), known, request["max_bytes"])
        send_rules(root / request["rule_file"], request["max_rule_bytes"])
    say(folders=len(roots))


if __name__ == "__main__":
    main()
