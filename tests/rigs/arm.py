"""A Raspberry Pi's Python under qemu, with the aarch64 wheel installed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

from avedge.fleet import offline
from avedge.fleet.wheels import built_wheel
from rigs.fetched import REPO, call, debs, kept

TARGET = "aarch64-unknown-linux-gnu"
# onnxruntime crashes where /proc/cpuinfo describes no ARM processor. qemu looks for it under its root first.
PI_4 = """processor\t: 0
Features\t: fp asimd evtstrm crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd08
CPU revision\t: 3
"""


def rust_folder():
    """Of a Rust compiler that has the target's library: the usual one, or the one that `.ci/run` adds; or None."""
    for rustc in filter(None, [shutil.which("rustc"), shutil.which(REPO / ".rigs/rust/bin/rustc")]):
        library = subprocess.check_output([rustc, "--print", "target-libdir", "--target", TARGET], text=True)
        if Path(library.strip()).is_dir():
            return Path(rustc).parent
    return None


def install(folder):
    """Builds the wheel and installs it into `folder`, as for a board with no network. Returns the wheel."""
    with mock.patch.dict(os.environ, PATH=f"{rust_folder()}{os.pathsep}{os.environ['PATH']}"):
        wheel = built_wheel(REPO, "aarch64")
    facts = {"machine": "aarch64", "glibc": "2.36", "python": "3.11", "python_full": "3.11.2"}
    libraries = offline.libraries(wheel, [], facts, folder)
    board = ["--python-platform", "aarch64-manylinux_2_36", "--python-version", "3.11", "--target", folder / "site"]
    call(
        sys.executable, "-m", "uv", "pip", "install", "-n", "--no-index", "--python", sys.executable, *board, *libraries
    )
    return wheel


def python(folder, cpu, *arguments, qemu_options=()):
    """The output of Python on that processor, with what `install` put in `folder`."""
    root = kept("arm64-python", _unpack_python)
    variables = {"PATH": os.environ["PATH"], "PYTHONHOME": str(root / "usr"), "PYTHONPATH": str(folder / "site")}
    variables |= {"OPENBLAS_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}
    qemu = ["qemu-aarch64", "-cpu", cpu, "-L", root, *qemu_options]
    return call(*qemu, root / "usr/bin/python3.11", *arguments, env=variables)


def _unpack_python(root):
    for deb in debs("arm64", "python3.11", "libstdc++6", dependencies=True):
        call("dpkg-deb", "-x", deb, root)
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc/cpuinfo").write_text(PI_4)
