"""Writes the folder of the present format: `python tests/released/make.py`. Never run it for a released format."""

import json
import lzma
import shutil
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE.parent), str(HERE.parents[1] / "tools")]

import avedge  # noqa: E402
from avedge.live.settings import read_settings  # noqa: E402
from avedge.media.clips import find_clips  # noqa: E402
from avedge.model.file import FORMAT_VERSION  # noqa: E402
from avedge.teach.folder import ClipFolder  # noqa: E402
from rigs.takes import DEMO  # noqa: E402
from talking import TAUGHT, say, write_clip, write_list  # noqa: E402

NAMES = {"stop": "stop", "come here": "come here", "turn left": "left/right?"}
SETTINGS = """name = "rover"
sensitivity = 0.4
max_age_s = 3
near_misses = true

[microphone]
device = "USB"
sample_rate = 48000
channels = 2

[camera]
device = "ribbon:1"
width_px = 320
height_px = 240
frames_per_s = 12
rotate_degrees = 90
delay_s = 0.1

[mqtt]
url = "mqtts://broker.local:8884"
topic = "robots"
username = "rover"
password_file = "password"
ca_file = "ca.pem"
cert_file = "rover.pem"
key_file = "rover.key"
heartbeat_s = 10
home_assistant = true
discovery_topic = "ha"

[web]
enabled = true
host = "::1"
port = 9000
clips = "clips"
voice = "mfcc"
"""


def make(folder, scratch):
    taught, tried = ClipFolder(scratch / "taught"), ClipFolder(folder / "clips")
    for source, name in NAMES.items():
        for path in sorted((DEMO / "clips" / source).glob("synthetic-[12]/[12].mp4")):
            taught.add(name, path.parent.name, path.read_bytes(), ".mp4")
        tried.add(name, ".ana", (DEMO / "clips" / source / "synthetic-1" / "3.mp4").read_bytes(), ".mp4")
    rows = [(write_clip(scratch / f"{n}.mkv", *say(text, n)), text, f"p{n % 3}") for n, text in enumerate(TAUGHT * 2)]
    sentence = tried.add("_other", None, write_clip(scratch / "s.mkv", *say("go two one", 99)).read_bytes(), ".mkv")
    clips, _ = find_clips(tried.root, labelled=True)
    paths = [clip.audio for clip in clips]
    small = avedge.paper.Settings(codewords=40)
    models = {
        "commands": (avedge.train(taught.root, voice="mfcc", priority=["stop"], both=["come here"]), paths),
        "paper": (avedge.train(taught.root, method="mkl", kernel="chi2", settings=small), paths),
        "words": (
            avedge.train(write_list(scratch / "list.csv", rows), words=avedge.WordSettings(states=4)),
            [sentence],
        ),
    }
    answers = {}
    for name, (model, probes) in models.items():
        model.save(scratch / name)
        (folder / f"{name}.avedge.xz").write_bytes(lzma.compress((scratch / name).read_bytes(), preset=9))
        answers[f"{name}.avedge.xz"] = {p.relative_to(folder).as_posix(): asdict(model.classify(p)) for p in probes}
    (folder / "avedge.toml").write_text(SETTINGS)
    recorded = {
        "models": answers,
        "settings": json.loads(
            json.dumps(asdict(read_settings(folder / "avedge.toml")), default=lambda path: path.name)
        ),
        "clips": {clip.audio.relative_to(folder).as_posix(): [clip.command, clip.person] for clip in clips},
    }
    (folder / "recorded.json").write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    shutil.rmtree(target := HERE / f"format-{FORMAT_VERSION}", ignore_errors=True)
    target.mkdir()
    with tempfile.TemporaryDirectory() as temporary:
        make(target, Path(temporary))
