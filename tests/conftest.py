"""What all tests share: a private cache, seeded examples, and ways to say what a test needs.

    @pytest.mark.rig("ffmpeg", "espeak-ng")    programs on the PATH
    @pytest.mark.network                       a package registry or a model hub; AVEDGE_OFFLINE=1 skips these
    def test_x(shared_data): ...               the real recordings, in the folder that AVEDGE_TEST_DATA names

A test whose need is not met is skipped, with the reason. Where CI=true, every skip is a failure.
"""

import functools
import os
import shutil
import socket
import urllib.request
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TypeVar

import pytest
from hypothesis import HealthCheck, settings

import avedge
from avedge.cli import main

REPO = Path(__file__).resolve().parents[1]
Report = TypeVar("Report", pytest.TestReport, pytest.CollectReport)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AVEDGE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def repo() -> Path:
    return REPO


@pytest.fixture(scope="session")
def shared_data() -> Path:
    if not (folder := os.environ.get("AVEDGE_TEST_DATA")) or not Path(folder).is_dir():
        pytest.skip("needs AVEDGE_TEST_DATA to name the folder of real recordings")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def demo_clips() -> Path:
    return REPO / "python" / "avedge" / "demo_clips" / "clips"


@pytest.fixture(scope="session")
def demo_model(demo_clips: Path):
    return avedge.train(demo_clips, voice="mfcc")


@pytest.fixture(scope="session")
def demo_model_file(demo_model, tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("demo") / "demo.avedge"
    demo_model.save(path)
    return path


@pytest.fixture
def cli(capfd: pytest.CaptureFixture[str]):
    """Calls the command line in this process, for its status, stdout and stderr."""

    def call(*arguments: object) -> tuple[int, str, str]:
        status = main([str(argument) for argument in arguments])
        return status, *capfd.readouterr()

    return call


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "rig(*programs): needs these programs on the PATH")
    config.addinivalue_line("markers", "network: needs a package registry or a model hub")


def pytest_runtest_setup(item: pytest.Item) -> None:
    missing = [name for mark in item.iter_markers("rig") for name in mark.args if not shutil.which(name)]
    if missing:
        pytest.skip(f"needs {', '.join(missing)} on the PATH")
    if item.get_closest_marker("network") and (reason := _why_offline()):
        pytest.skip(f"needs the network, and {reason}")


@functools.cache
def _why_offline() -> str | None:
    if os.environ.get("AVEDGE_OFFLINE") == "1":
        return "AVEDGE_OFFLINE=1"
    if os.environ.get("CI") == "true" or urllib.request.getproxies().get("https"):
        return None
    try:
        socket.getaddrinfo("huggingface.co", 443)
    except OSError:
        return "the model hub's name does not resolve"
    return None


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport() -> Generator[None, pytest.TestReport, pytest.TestReport]:
    return _forbid_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report() -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    return _forbid_skip_in_ci((yield))


def _forbid_skip_in_ci(report: Report) -> Report:
    # pytest reports an expected failure as a skip too.
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr
        report.outcome = "failed"
        report.longrepr = f"No test may be skipped where CI=true. {reason}"
    return report
