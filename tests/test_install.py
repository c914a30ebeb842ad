"""avedge as a user gets it: built, then installed into a new environment outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from rigs.fetched import native_wheel

pytestmark = pytest.mark.rig("cargo")


def run(*command: str | Path, cwd: Path, status: int | None = 0, **variables: str) -> subprocess.CompletedProcess[str]:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert status in (None, result.returncode), result.stdout + result.stderr
    return result


def install(requirement: str, folder: Path, **variables: str) -> Path:
    """Returns the new environment's folder of programs."""
    uv = (sys.executable, "-m", "uv")
    run(*uv, "venv", "--python", sys.executable, "venv", cwd=folder)
    run(*uv, "pip", "install", "--python", "venv", requirement, cwd=folder, **variables)
    return folder / "venv" / ("Scripts" if os.name == "nt" else "bin")


def run_demo(programs: Path, folder: Path) -> None:
    # A cache of its own, so that nothing comes from what other tests computed or fetched.
    variables = {"AVEDGE_CACHE": str(folder / "cache"), "HF_HOME": str(folder / "hub"), "HF_HUB_OFFLINE": "1"}
    assert run(programs / "avedge", "demo", cwd=folder, **variables).stdout.strip()


@pytest.fixture(scope="module")
def wheel(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return native_wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def plain_install(wheel: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    return install(f"avedge @ {wheel.as_uri()}", tmp_path_factory.mktemp("plain"))


def test_one_typed_wheel_serves_python_3_11_and_later(wheel: Path) -> None:
    assert "-cp311-abi3-" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {"avedge/_core.pyi", "avedge/py.typed"} <= set(names)
    assert sum(name.endswith((".so", ".pyd")) for name in names) == 1


@pytest.mark.network
def test_the_wheel_runs_the_demo(wheel: Path, tmp_path: Path) -> None:
    run_demo(install(f"avedge[train] @ {wheel.as_uri()}", tmp_path), tmp_path)


@pytest.mark.network
@pytest.mark.rig("git")
def test_the_last_commit_installed_by_git_url_runs_the_demo(repo: Path, tmp_path: Path) -> None:
    # Not the checkout's own build folder: cargo goes by file times, and would take this build for the work tree's.
    target = repo / "target" / "from-git"
    run_demo(install(f"avedge[train] @ git+{repo.as_uri()}", tmp_path, CARGO_TARGET_DIR=str(target)), tmp_path)


@pytest.mark.network
def test_the_plain_install_has_the_recognizer_and_the_kernels(plain_install: Path, tmp_path: Path) -> None:
    script = "import avedge; print(avedge.Recognizer.__name__, *avedge.kernels.nearest_codeword([[4]], [[0], [5]]))"
    assert run(plain_install / "python", "-c", script, cwd=tmp_path).stdout.split() == ["Recognizer", "1"]


@pytest.mark.network
def test_the_plain_install_runs_the_benchmark(plain_install: Path, tmp_path: Path) -> None:
    out = run(plain_install / "avedge", "bench", "--seconds=0.01", cwd=tmp_path, status=None).stdout
    assert all(part in out for part in ("gesture descriptors", "name that file with --onnx", "This board"))


@pytest.mark.network
def test_the_plain_install_says_how_to_add_training(plain_install: Path, tmp_path: Path) -> None:
    result = run(plain_install / "avedge", "train", "x", "-o", "y", cwd=tmp_path, status=None)
    assert result.returncode != 0
    (line,) = result.stderr.splitlines()
    assert "pip install" in line
    assert "[train]" in line


def test_the_release_workflow_passes_actionlint(repo: Path) -> None:
    if not (actionlint := shutil.which("actionlint") or shutil.which(repo / ".rigs/actionlint/bin/actionlint")):
        pytest.skip("needs actionlint on the PATH")
    run(actionlint, ".github/workflows/release.yml", cwd=repo)
