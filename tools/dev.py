"""Sets up a checkout, then runs the demo or the checks. Needs only Python 3.11 or later, and Rust."""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
VENV, OLDEST_VENV = REPO / ".venv", REPO / ".rigs" / "venv-oldest"

CHECKS = [
    "ruff check .",
    "ruff format --check .",
    "mypy",
    "lint-imports",
    "stubtest --mypy-config-file pyproject.toml avedge._core",
    "cargo fmt --all --check",
    "cargo clippy --locked --workspace --all-targets -- -D warnings",
    "cargo test --locked",
]
PYTEST = ["pytest", "-n2", "--dist=loadfile"]
# The oldest versions are tried on these files and tests, which between them call every library that avedge uses.
_OLDEST_FILES = (
    *("calibration", "cli", "decode", "encoders", "evaluate", "kernels", "model_file", "paper_methods", "pull"),
    *("released", "sound", "stip", "typed", "word_parts", "weights", "fleet", "live_parts"),
)
_OLDEST_TESTS = (
    *("graph_alone", "default_encoder_exports", "pipeline_converts", "word_model_gives", "three_daemons", "tls_and"),
    *("needs_the_token", "host_and_origin", "retraining_keeps", "borrows_the_devices", "a_cluster_gives"),
)
_OLDEST = " or ".join([*(f"test_{name}.py" for name in _OLDEST_FILES), *_OLDEST_TESTS])


def scripts(venv: Path) -> Path:
    return venv / ("Scripts" if os.name == "nt" else "bin")


def succeeds(venv: Path, program: str, *arguments: str) -> bool:
    """Runs a command in the checkout, as if the virtual environment were active."""
    print("+", program, *arguments, file=sys.stderr, flush=True)
    path = os.pathsep.join([str(scripts(venv)), os.environ.get("PATH", "")])
    # Windows would look the program up on this process's PATH, not the child's.
    found = shutil.which(program, path=path)
    if found is None:
        sys.exit(f"{program} is missing: delete {venv} and run this again")
    environment = {**os.environ, "PATH": path, "VIRTUAL_ENV": str(venv)}
    return subprocess.run([found, *arguments], cwd=REPO, env=environment).returncode == 0


def build_digest() -> str:
    """Changes when an install is due. Python source is not in it, as the install is editable."""
    files = [REPO / "pyproject.toml", *REPO.glob("Cargo.*"), *REPO.glob("rust/**/*.*")]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()


def install_steps(job: str) -> list[str]:
    if job == "oldest":
        return [
            "python -m pip install --quiet uv",
            "uv pip install --resolution lowest-direct --all-extras -r pyproject.toml",
            "uv pip install --editable . --group dev",  # which keeps the versions that are there
        ]
    extras = ".[train,mic,web] --group dev" if job == "test" else ".[train]"
    return ["python -m pip install --quiet pip>=25.1", f"python -m pip install --editable {extras}"]


def set_up(venv: Path, job: str) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - this script runs before pip can check the version
        sys.exit(f"avedge needs Python 3.11 or later, and this is {sys.version.split()[0]}")
    stamp, digest, python = venv / "avedge-installed", build_digest(), "{}.{}".format(*sys.version_info)
    installed = set(stamp.read_text().split() if stamp.exists() else ())
    built = any(path.suffix != ".pyi" for path in REPO.glob("python/avedge/_core.*"))
    if built and {digest, python} <= installed and (job in installed or job == "demo"):
        return
    if not shutil.which("cargo"):
        sys.exit("cargo is not on the PATH: install Rust with rustup, then open a new terminal")

    steps = [step.split() for step in install_steps(job)]
    if python not in installed or job == "oldest":
        steps.insert(0, [os.path.realpath(sys.executable), "-m", "venv", "--clear", str(venv)])
    if not all(succeeds(venv, *step) for step in steps):
        sys.exit("Set-up failed at the command above")
    stamp.write_text(f"{digest} {python} {job}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["demo", "test", "oldest"], help="oldest tests the lowest declared versions")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed to `avedge demo` or to pytest")
    options = parser.parse_args()
    set_up(venv := OLDEST_VENV if options.job == "oldest" else VENV, options.job)
    commands = {
        "demo": [["avedge", "demo", *options.arguments]],
        "test": [*(check.split() for check in CHECKS), [*PYTEST, *options.arguments]],
        "oldest": [[*PYTEST, "-k", _OLDEST, *options.arguments]],
    }[options.job]
    if failed := [" ".join(command) for command in commands if not succeeds(venv, *command)]:
        sys.exit("Failed: " + "; ".join(failed))


if __name__ == "__main__":
    main()
