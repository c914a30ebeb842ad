import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from acting import write_wav
from rigs.takes import take


def test_the_demo_gets_every_command_and_nothing_else(cli):
    status, out, _ = cli("demo")
    assert (status, out.splitlines()[-1]) == (0, "8 of 8 commands recognised, 0 false events.")


@pytest.mark.parametrize(("last", "words"), [("pi@robot", "not between them"), ("--fast", "no such option")])
def test_an_argument_out_of_place_gets_one_line(cli, capfd, last, words):
    with pytest.raises(SystemExit, match="2"):
        cli("deploy", "robot.avedge", "--dry-run", last)
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith(f"avedge deploy: {last}: ") and words in line


def test_train_then_inspect(cli, demo_clips, tmp_path):
    model, demo_clips = tmp_path / "robot.avedge", shutil.copytree(demo_clips, tmp_path / "clips")
    status, out, err = cli(
        "train", demo_clips, "-o", model, "--voice", "mfcc", "--priority", "stop", "--both", "come here"
    )
    assert (status, out) == (
        0,
        f"{model}: 4 commands from 36 takes (come here, stop, turn left, turn right), by voice and gesture\n",
    )
    assert "Record next" in err
    assert re.search(r"stop +9 +voice, gesture +voice, gesture +priority", cli("inspect", model)[1])
    facts = json.loads(cli("inspect", model, "--json")[1])
    assert (facts["commands"][0]["alone"], facts["bytes"]) == ([], model.stat().st_size)
    assert "'come here' is both, 'stop' is priority" in err


def test_a_failed_train_leaves_the_old_model(cli, demo_model_file, tmp_path):
    old = shutil.copy(demo_model_file, tmp_path / "robot.avedge")
    (tmp_path / "list.csv").write_text("path,command\nnone.wav,stop\nnor.wav,go\n")
    status, _, err = cli("train", tmp_path / "list.csv", "-o", old)
    assert (status, len(err.splitlines())) == (1, 2)
    assert old.read_bytes() == demo_model_file.read_bytes()


def test_classify_gives_a_line_a_clip_in_order_whatever_is_wrong_with_one(cli, demo_model_file, demo_clips, tmp_path):
    write_wav(tmp_path / "silent.wav", np.zeros(16_000))
    (tmp_path / "empty.mp4").touch()
    clips = [demo_clips / "stop" / "synthetic-1" / "1.mp4", tmp_path / "empty.mp4", tmp_path / "silent.wav"]
    status, out, err = cli("classify", demo_model_file, *clips, demo_clips / "turn left" / "synthetic-2", "--json")
    answers = [json.loads(line) for line in out.splitlines()]
    assert status == 1
    assert [answer["command"] for answer in answers] == ["stop", None, None, *["turn left"] * 3]
    assert answers[0]["clip"] == str(clips[0]) and 0.5 < answers[0]["confidence"] < 1
    assert [stream["best"] for stream in answers[0]["streams"].values()] == ["stop", "stop"]
    assert "empty.mp4" in err and "silent.wav: its sound is silent" in err
    assert cli("classify", demo_model_file, clips[0])[1].startswith(f"{clips[0]}: stop (confidence 0.9")


@pytest.mark.parametrize(("sources", "count"), [(["--audio"], 8), (["--video"], 7), (["--audio", "--video"], 8)])
def test_run_uses_only_the_sources_named(cli, demo_model_file, demo_clips, sources, count):
    recording = demo_clips.with_name("recording.mp4")
    status, out, _ = cli("run", demo_model_file, *(part for source in sources for part in (source, recording)))
    events = [json.loads(line) for line in out.splitlines()]
    assert (status, len(events)) == (0, count)
    assert list(events[0]) == ["command", "confidence", "start_s", "end_s", "decided_s", "streams", "utterance"]
    assert events[0]["start_s"] < events[0]["end_s"] < events[0]["decided_s"] < events[0]["end_s"] + 0.5
    assert [stream["weight"] > 0 for stream in events[0]["streams"].values()] == [
        s in sources for s in ("--audio", "--video")
    ]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("train nowhere -o m.avedge", "nowhere"),
        ("train {clips} -o no/such/m.avedge", "no/such/m.avedge"),
        ("train {clips} -o take.wav", "take.wav"),
        ("train {clips} -o m.avedge --voice mfcc --seed -1", "seed"),
        ("classify none.avedge {clips}", "none.avedge"),
        ("classify {model} none.wav", "none.wav"),
        ("classify {model} {clips} --sensitivity 7", "sensitivity"),
        ("run {model} --audio none.wav", "none.wav"),
        ("run {model} take.wav", "--audio"),
        ("evaluate {model} {clips} --seed 1", "is trained already"),
        ("inspect {clips}", "clips"),
        ("evaluate {model}", "recording"),
        ("evaluate {clips} --report list.csv", "list.csv"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(
    cli, demo_model_file, demo_clips, tmp_path, monkeypatch, arguments, named
):
    monkeypatch.chdir(tmp_path)
    status, out, err = cli(*(part.format(clips=demo_clips, model=demo_model_file) for part in arguments.split()))
    (line,) = err.splitlines()
    assert (status != 0, out) == (True, "")
    assert named in line


def test_help_loads_nothing_heavy_and_a_closed_pipe_is_quiet(demo_model_file, demo_clips):
    command = [sys.executable, "-X", "importtime", "-m", "avedge", "--help"]
    assert "numpy" not in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "avedge", "classify", demo_model_file, demo_clips]
    assert subprocess.run(command, stdout=writer, stderr=subprocess.PIPE).stderr == b""
    os.close(writer)


@pytest.mark.parametrize(
    "arguments",
    ["run {model} --audio {recording}", "run {model} --microphone - --camera none", "inspect {model}", "--version"],
)
def test_a_full_disk_behind_stdout_gets_one_line(demo_model_file, demo_clips, arguments):
    names = {"model": demo_model_file, "recording": demo_clips.with_name("recording.mp4")}
    command = [sys.executable, "-m", "avedge", *(part.format(**names) for part in arguments.split())]
    samples = (take("stop").sound * 32767).astype("<i2").tobytes()
    with open("/dev/full", "wb") as full, subprocess.Popen(command, stdin=-1, stdout=full, stderr=-1) as process:  # noqa: PTH123
        if "--microphone" in command:  # and it stays open, so only the failure can end the daemon
            process.stdin.write(samples)
            process.stdin.flush()
        lines = process.stderr.read().decode().splitlines()
    assert (process.returncode, "No space left" in lines[-1]) == (1, True)
    assert all(line.startswith("avedge: ") for line in lines)


def test_a_name_that_the_outputs_code_page_lacks_is_escaped(demo_model_file, tmp_path):
    model = shutil.copy(demo_model_file, tmp_path / "\u0642\u0641.avedge")
    command = [sys.executable, "-m", "avedge", "inspect", model]
    assert rb"\u0642" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
