"""The Rust tests and the wheel, cross-compiled and run under qemu, so that the NEON code is tested without a Pi."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from rigs import arm
from rigs.arm import TARGET
from rigs.fetched import call
from rigs.takes import take

RECOGNISE = """
import json, sys, numpy as np, avedge
model, results = avedge.load(sys.argv[1]), []
for path in sys.argv[2:]:
    recognizer, (sound, images) = avedge.Recognizer(model), np.load(path).values()
    events = []
    for index, image in enumerate(images):
        start, stop = (len(sound) * each // len(images) for each in (index, index + 1))
        events += recognizer.push_audio(sound[start:stop], 16000, start / 16000)
        events += recognizer.push_frame(image, start / 16000)
    results += [json.loads(event.to_json()) for event in events + recognizer.flush()]
print(json.dumps([avedge.kernels.simd_level(), results]))
"""

pytestmark = pytest.mark.rig("qemu-aarch64", "aarch64-linux-gnu-gcc")


@pytest.fixture(scope="module")
def arm_rust() -> Path:
    return arm.rust_folder() or pytest.skip(f"needs `rustup target add {TARGET}`")


@pytest.mark.parametrize("cpu", ["cortex-a53", "cortex-a72", "cortex-a76"], ids=["pi3", "pi4", "pi5"])
def test_the_rust_tests_pass_on_an_emulated_pi(repo: Path, arm_rust: Path, cpu: str) -> None:
    environment = {
        **os.environ,
        "PATH": f"{arm_rust}{os.pathsep}{os.environ['PATH']}",
        # Apart, or two compilers would keep rebuilding each other's build scripts.
        "CARGO_TARGET_DIR": str(repo / "target" / "arm"),
        "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER": "aarch64-linux-gnu-gcc",
        "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER": f"qemu-aarch64 -cpu {cpu} -L /usr/aarch64-linux-gnu",
    }
    command = [arm_rust / "cargo", "test", "--locked", "--tests", "--target", TARGET]
    result = subprocess.run(command, cwd=repo, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"test result: ok\. [1-9]", result.stdout)


@pytest.mark.network
@pytest.mark.rig("apt-get", "dpkg-deb")
def test_the_wheel_gives_the_same_commands_on_an_emulated_pi_4(arm_rust, demo_model_file, tmp_path):
    assert arm.install(tmp_path).name.endswith("-cp311-abi3-manylinux_2_28_aarch64.whl")
    said = ["turn left", "stop"]
    for command in said:
        np.savez(tmp_path / command, take(command).sound, take(command).images)
    script = ["-c", RECOGNISE, demo_model_file, *(tmp_path / f"{command}.npz" for command in said)]

    _, native = json.loads(call(sys.executable, *script))
    level, emulated = json.loads(arm.python(tmp_path, "cortex-a72", *script))
    assert level == "neon"
    assert [event["command"] for event in emulated] == [event["command"] for event in native] == said
    for there, here in zip(emulated, native, strict=True):
        assert there["confidence"] == pytest.approx(here["confidence"], abs=0.02)
        assert [stream["best"] for stream in there["streams"].values()] == [there["command"]] * 2
