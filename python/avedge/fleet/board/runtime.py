"""A runtime is a virtual environment with one build of avedge. None is changed once it is made."""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from .layout import OWN_SETTINGS, RUNTIMES, Refusal, run

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_SITE = f"lib/python{PYTHON}/site-packages"
_TRIAL = """
import sys, avedge
from avedge.live.settings import read_settings
try:
    for settings in sys.argv[1:3]:
        read_settings(settings)
    for model in sys.argv[3:]:
        avedge.load(model)
except avedge.AvedgeError as error:
    sys.exit(str(error))
"""


def build_of(name: str) -> dict[str, Any] | None:
    """What was installed; None if it cannot run, as after the system's Python was upgraded."""
    folder = RUNTIMES / name
    return json.loads((folder / "build.json").read_text()) if (folder / _SITE).is_dir() else None


def install(name: str, wheel: Path, build: dict[str, Any], like: str | None, wheelhouse: Path | None) -> None:
    folder = RUNTIMES / name
    run(sys.executable, "-m", "venv", "--without-pip", folder, doing="making the environment")
    if like and build_of(like):
        # pip replaces files and never writes into them, so the libraries can be shared by hard links.
        shutil.copytree(RUNTIMES / like / _SITE, folder / _SITE, True, copy_function=os.link, dirs_exist_ok=True)
    pip = max(Path("/usr/share/python-wheels").glob("pip-*.whl")) / "pip"
    command: list[str | Path] = [folder / "bin/python", pip, "install", "-q", "--no-cache-dir", "--prefer-binary"]
    command += ["--no-input", "--disable-pip-version-check"]
    command += ["--no-index", "--find-links", wheelhouse] if wheelhouse else []
    try:
        run(*command, "--force-reinstall", "--no-deps", wheel, doing="installing avedge")
        run(*command, f"{wheel}[{','.join(build['extras'])}]", doing="installing avedge's libraries")
    except Refusal as refusal:
        unfound = "No matching" in str(refusal) and not wheelhouse
        raise Refusal(f"{refusal}{'; if the board has no network, use --offline' * unfound}") from None
    (folder / "build.json").write_text(json.dumps(build))


def try_out(name: str, settings: Path, models: list[Path]) -> None:
    """Before the service is stopped: with bad settings of the board's own, the old release would not start again."""
    python = RUNTIMES / name / "bin/python"
    run(python, "-I", "-c", _TRIAL, settings, OWN_SETTINGS, *models, doing="checking the release")
