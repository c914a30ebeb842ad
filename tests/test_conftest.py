"""An unmet need must show as a skip, and must fail CI."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

NEEDY_TESTS = """
import pytest

@pytest.mark.rig("no-such-program")
def test_rig(): pass

@pytest.mark.network
def test_network(): pass

def test_data(shared_data): pass

def test_inline(): pytest.skip("inline")

@pytest.mark.xfail
def test_expected_failure(): assert False
"""


@pytest.mark.parametrize(
    ("ci", "status", "summary"), [("", 0, "5 skipped, 1 xfailed in"), ("true", 1, "1 failed, 1 xfailed, 4 errors in")]
)
def test_a_skip_fails_only_in_ci(repo: Path, tmp_path: Path, ci: str, status: int, summary: str) -> None:
    tests = tmp_path / "checkout" / "tests"
    tests.mkdir(parents=True)
    shutil.copy(repo / "tests" / "conftest.py", tests)
    (tests / "test_needs.py").write_text(NEEDY_TESTS)
    (tests / "test_import.py").write_text("import pytest\npytest.importorskip('no_such_module')\n")
    command = [sys.executable, "-m", "pytest", "-ra", "--color=no", "--continue-on-collection-errors"]
    environment = {**os.environ, "CI": ci, "AVEDGE_OFFLINE": "1", "AVEDGE_TEST_DATA": ""}
    result = subprocess.run(command, cwd=tests, env=environment, capture_output=True, text=True)
    assert result.returncode == status
    assert summary in result.stdout
    assert "needs no-such-program on the PATH" in result.stdout
