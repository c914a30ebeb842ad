"""What the daemon costs, beside its peers in one run. Linux only, with the test rigs' programs installed."""

import argparse
import os
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
import wave
from contextlib import ExitStack
from importlib import import_module
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import psutil

import avedge
from avedge.arrays import Floats
from avedge.media.decode import Picture, Sound, replay
from avedge.media.sound import SAMPLE_RATE, Resampler
from avedge.model.file import load

_AVEDGE = [sys.executable, "-m", "avedge"]
_LEAD_S = 3  # a run this long is subtracted, as the cost of starting
_PEER_START_S, _IDLE_S = 25, 15
_HOLISTIC = """
import sys, time, mediapipe, numpy
frames = [numpy.dstack([grey] * 3) for grey in numpy.load(sys.argv[1])]
holistic = mediapipe.solutions.holistic.Holistic()
holistic.process(frames[0])
start_s = time.process_time()
for frame in frames:
    holistic.process(frame)
print((time.process_time() - start_s) / len(frames))
"""


def cpu_s(*command: str | Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def opening(path: Path, length_s: int) -> Floats:
    parts, resampler = [], None
    for sound in replay(path, None):
        assert isinstance(sound, Sound)
        if sound.time_s > length_s:
            break
        resampler = resampler or Resampler(sound.sample_rate)
        parts.append(resampler.push(sound.samples))
    return np.concatenate(parts)


def share_of_core(command: list[str | Path], sounds: dict[str, Floats], folder: Path) -> dict[str, float]:
    def cost_s(sound: Floats) -> float:
        with wave.open(str(folder / "sound.wav"), "wb") as file:
            file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            file.writeframes((sound.clip(-1, 1) * 32767).astype("<i2").tobytes())
        return cpu_s(*command, "--audio", folder / "sound.wav")

    start_s = min(cost_s(np.zeros(_LEAD_S * SAMPLE_RATE, np.float32)) for _ in range(2))
    return {name: (cost_s(sound) - start_s) / (len(sound) / SAMPLE_RATE - _LEAD_S) for name, sound in sounds.items()}


def row(name: str, ours: float, theirs: float, unit: str, peer: str) -> None:
    print(f"{name}: {ours:.2f} {unit}; {peer} {theirs:.2f}; ratio {ours / theirs:.3f}", flush=True)


def voice(options: argparse.Namespace, folder: Path) -> None:
    sounds = {path.name: opening(path, options.seconds) for path in options.audio}
    sounds["quiet room"] = np.random.default_rng(0).normal(0, 5e-4, options.seconds * SAMPLE_RATE).astype(np.float32)
    shares = []
    for index, program in enumerate((_AVEDGE, shlex.split(options.voice_peer))):
        cpu_s(*program, "train", options.voice_clips.resolve(), "-o", folder / f"{index}.model")
        shares.append(share_of_core([*program, "run", folder / f"{index}.model"], sounds, folder))
    for name in sounds:
        row(f"CPU, {name}", 100 * shares[0][name], 100 * shares[1][name], "% of a core", "peer")


def gesture(options: argparse.Namespace, folder: Path) -> None:
    pictures = [piece for piece in islice(replay(None, options.video, 640), 300) if isinstance(piece, Picture)]
    recognizer = avedge.Recognizer(load(options.model), streams=["gesture"])
    start_s = time.process_time()
    for picture in pictures:
        recognizer.push_frame(*picture)
    ours_s = (time.process_time() - start_s) / len(pictures)
    np.save(folder / "frames.npy", [picture.image for picture in pictures])
    peer = subprocess.run([options.mediapipe, "-c", _HOLISTIC, folder / "frames.npy"], capture_output=True, check=True)
    row("CPU a frame, gesturing", 1000 * ours_s, 1000 * float(peer.stdout), "ms", "Holistic")


def live(options: argparse.Namespace) -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    rigs = {name: import_module(f"rigs.{name}") for name in ("camera", "daemon", "microphone")}
    images = [piece.image for piece in islice(replay(None, options.video, 640), 150) if isinstance(piece, Picture)]
    with ExitStack() as stack:
        microphone = stack.enter_context(rigs["microphone"].Microphone())
        camera = stack.enter_context(rigs["camera"].Camera(images[0]))
        daemon_class, imports_s, readies_s, opens_s = rigs["daemon"].Daemon, [], [], []
        for _ in range(5):
            start_s = time.monotonic()
            subprocess.run([sys.executable, "-c", "import numpy, cv2, onnxruntime"], check=True)
            imports_s.append(time.monotonic() - start_s)
            start_s = time.monotonic()
            with daemon_class(options.model, "--camera", camera.url, variables=microphone.variables) as daemon:
                daemon.until_said("ready")
                readies_s.append(time.monotonic() - start_s)
                daemon.until_said("is open", times=2)
                opens_s.append(time.monotonic() - start_s)
        row("start to ready", statistics.median(readies_s), statistics.median(imports_s), "s", "imports")
        print(f"start to both devices delivering: {statistics.median(opens_s):.2f} s")

        with daemon_class(options.model, "--camera", "none", variables=microphone.variables) as daemon:
            daemon.until_said("is open")
            percent = idle_percent(daemon.process.pid)
        if options.live_peer:
            with subprocess.Popen(shlex.split(options.live_peer), env=os.environ | microphone.variables) as peer:
                time.sleep(_PEER_START_S)
                row("CPU, quiet room, live voice", percent, idle_percent(peer.pid), "% of a core", "peer")
                peer.kill()
        with daemon_class(options.model, "--camera", camera.url, variables=microphone.variables) as daemon:
            daemon.until_said("is open", times=2)
            print(f"CPU, quiet and still room, both live: {idle_percent(daemon.process.pid):.1f} % of a core")
            camera.play(images)
            microphone.play(opening(options.audio[0], 10)).wait()
            own_mb, files_mb = memory_mb(daemon.process.pid)
            print(f"memory after use: {own_mb + files_mb:.0f} MB, of which {files_mb:.0f} are mapped libraries")


def family(pid: int) -> list[psutil.Process]:
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def idle_percent(pid: int) -> float:
    time.sleep(1)
    before_s = sum(sum(process.cpu_times()[:2]) for process in family(pid))
    time.sleep(_IDLE_S)
    return 100 * (sum(sum(process.cpu_times()[:2]) for process in family(pid)) - before_s) / _IDLE_S


def memory_mb(pid: int) -> tuple[float, float]:
    """Resident memory, with each library counted once. PSS would pass a share of them to unrelated programs."""
    own, files = 0, dict[str, int]()
    for process in family(pid):
        for region in process.memory_maps():
            own += region.anonymous
            files[region.path] = max(files.get(region.path, 0), region.rss - region.anonymous)
    return own / 1e6, sum(files.values()) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="with both streams")
    parser.add_argument("--audio", type=Path, nargs="+", required=True, help="recordings; the first has commands")
    parser.add_argument("--video", type=Path, required=True, help="a recording of gestures")
    parser.add_argument("--seconds", type=int, default=120, help="how much of each sound recording is used")
    parser.add_argument("--voice-peer", metavar="COMMAND", help="local-wake behind avedge's command line")
    parser.add_argument("--voice-clips", type=Path, help="the list that both learn from")
    parser.add_argument("--live-peer", metavar="COMMAND", help="local-wake on the default microphone")
    parser.add_argument("--mediapipe", metavar="PYTHON", help="an interpreter that has mediapipe 0.10.14")
    options = parser.parse_args()
    if options.voice_peer and not options.voice_clips:
        parser.error("--voice-peer needs --voice-clips")
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        if options.mediapipe:
            gesture(options, Path(folder))
        if options.voice_peer:
            voice(options, Path(folder))
    live(options)


if __name__ == "__main__":
    main()
