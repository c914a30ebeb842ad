"""Prints the newest Python for which every library that avedge needs has a wheel. Needs uv."""

import argparse
import itertools
import subprocess
import sys
from pathlib import Path

_PROJECT = Path(__file__).resolve().parents[1] / "pyproject.toml"
_OLDEST_MINOR = 11
_SOURCE_ONLY = "python-speech-features"  # and pure Python


def resolution(minor: int) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "uv", "pip", "compile", "-q", str(_PROJECT), "--no-python-downloads"]
    command += ["--all-extras", f"--python-version=3.{minor}", "--only-binary=:all:", f"--no-binary={_SOURCE_ONLY}"]
    return subprocess.run(command, capture_output=True, text=True)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    for minor in itertools.count(_OLDEST_MINOR):
        if (tried := resolution(minor)).returncode:
            if minor == _OLDEST_MINOR or "No solution found" not in tried.stderr:  # such as a network that is down
                sys.exit(tried.stderr)
            print(f"3.{minor - 1}")
            return


if __name__ == "__main__":
    main()
