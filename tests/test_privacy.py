"""Nothing is sent, and nothing identifies the machine. Each run has a new home, and a network with no way out."""

import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version

import pytest
from huggingface_hub.constants import HF_HUB_CACHE
from packaging.version import Version

from avedge.learn.encoders import whisper
from rigs.takes import DEMO, take

pytestmark = pytest.mark.rig("strace", "unshare")

RECORDING, CLIP = DEMO / "recording.mp4", DEMO / "clips/stop/synthetic-1/1.mp4"
OWN_FILES = re.compile(r"\.cache/(avedge|matplotlib|fontconfig)/|\.local/state/avedge/")


@pytest.fixture
def watched(tmp_path):
    """Runs Python, and gives the internet addresses that it tried, and others' files that it left in its home."""
    if subprocess.run(["unshare", "-rn", "true"], capture_output=True).returncode:
        pytest.skip("needs network namespaces")
    (home := tmp_path / "home").mkdir()

    def run(*arguments, status=0, given=b"", **variables):
        strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg,sendmmsg", "-o", "trace"]
        environment = {"HOME": str(home), "PATH": os.environ["PATH"], **variables}
        command = ["unshare", "-rn", *strace, sys.executable, *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment, input=given, capture_output=True)
        assert done.returncode == status, done.stderr.decode()
        run.said = done.stderr.decode()
        left = [path.relative_to(home).as_posix() for path in home.rglob("*") if path.is_file()]
        tried = [line for line in (tmp_path / "trace").read_text().splitlines() if "AF_INET" in line]
        return tried, [name for name in left if not OWN_FILES.match(name)]

    return run


def test_the_watch_sees_a_connection_and_what_onnxruntime_leaves_by_itself(watched):
    tried, left = watched("-c", "import onnxruntime, socket; socket.socket().connect_ex(('127.0.0.1', 9))")
    assert tried
    assert any("deviceid" in name for name in left) == (Version(version("onnxruntime")) >= Version("1.29"))


@pytest.mark.parametrize(
    "arguments",
    [
        "demo",
        "classify {model} {clip}",
        "run {model} --audio {recording} --video {recording}",
        "run {model} --microphone - --camera none",
        "export {model} -o robot.onnx",
        "evaluate {model} {recording} --report report.html",
    ],
)
def test_a_command_opens_no_connection_and_leaves_no_id(watched, demo_model_file, arguments):
    words = [word.format(model=demo_model_file, recording=RECORDING, clip=CLIP) for word in arguments.split()]
    samples = (take("stop").sound * 32767).astype("<i2").tobytes()
    assert watched("-m", "avedge", *words, given=samples) == ([], [])


def test_nor_does_a_program_or_a_child_process(watched, demo_model_file):
    child = "subprocess.run([sys.executable, '-c', 'import onnxruntime'], check=True)"
    script = f"import avedge, subprocess, sys; avedge.load(sys.argv[1]).classify(sys.argv[2]); {child}"
    assert watched("-c", script, demo_model_file, CLIP) == ([], [])


@pytest.mark.network
def test_nor_does_training_once_the_encoder_is_downloaded(watched, demo_clips, tmp_path):
    whisper.download()
    clips = shutil.copytree(demo_clips, tmp_path / "clips", ignore=shutil.ignore_patterns("synthetic-[23]"))
    assert watched("-m", "avedge", "train", clips, "-o", "robot.avedge", HF_HUB_CACHE=HF_HUB_CACHE) == ([], [])


def test_with_no_network_the_download_is_tried_once_and_the_remedy_named(watched, demo_clips):
    tried, left = watched("-m", "avedge", "train", demo_clips, "-o", "m", status=1, HF_ENDPOINT="http://127.0.0.1:9")
    (line,) = watched.said.splitlines()
    assert (len(tried), left, "--voice builtin" in line) == (1, [], True)
