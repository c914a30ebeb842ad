"""Runs every fenced example of the README and the manual, a page at a time, on synthetic clips and the rigs.

A line of shell that cannot run here is parsed, and must be in ELSEWHERE. Anything else that is new fails.
"""

import argparse
import ast
import asyncio
import csv
import json
import lzma
import re
import runpy
import shlex
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
import tomllib
import types
from contextlib import ExitStack, suppress
from dataclasses import asdict, fields
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

import avedge
import avedge.cli
from acting import write_wav
from avedge.live import listen
from avedge.live.events import Health, LiveEvent, StreamHealth
from avedge.live.settings import read_settings
from avedge.media.clips import Clip, find_clips
from avedge.media.rule_file import parse as parse_commands
from rigs import broker, microphone
from rigs.camera import Camera, install_ribbon
from rigs.daemon import Daemon
from rigs.processes import collect, wait_for
from rigs.takes import DEMO, take
from talking import TAUGHT, say, write_clip, write_list

pytestmark = pytest.mark.rig("ffmpeg", "espeak-ng", *microphone.PROGRAMS, *broker.PROGRAMS)

REPO = Path(__file__).resolve().parents[1]
RELEASED = REPO / "tests" / "released" / "format-1"
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
PAGES = [page for page in (REPO / "README.md", *sorted(REPO.glob("docs/*.md"))) if "```" in page.read_text("utf-8")]

BY_HAND = None  # it measures, or sets this machine up, so no test can stand for it
ELSEWHERE = {
    r"pip install \S*\.": "test_the_wheel_runs_the_demo",
    r"python tools/dev\.py demo": "test_the_demo_gets_every_command_and_nothing_else",
    r"avedge deploy --setup": "test_a_second_board_is_refused_untouched_then_set_up_offline",
    r"avedge deploy --(status|rollback)": "test_a_new_model_is_reloaded_with_no_sudo_and_can_be_rolled_back",
    r"avedge deploy|ssh \S+ journalctl": "test_a_first_install_ends_with_a_confined_daemon",
    r"ssh |avedge pull": "test_takes_are_recorded_beside_the_service_and_by_its_page_and_then_pulled",
    r"ansible-playbook .* deploy/playbook\.yml": "test_the_playbook_deploys_once",
    r"avedge bench .*--live": "test_the_delay_is_what_a_stopwatch_shows_and_no_robot_hears_the_commands",
    r"avedge doctor": "test_the_doctor_measures_good_devices",
    r"dask |avedge study .*--scheduler": "test_a_cluster_gives_the_same_results_though_a_worker_is_killed",
    r"avedge study fusion": "test_the_command_studies_clips_beside_the_default_model",
    r"avedge study weights": "test_the_study_reports_and_resumes",
    r"from sklearn.model_selection": "test_the_example_in_the_docs_runs",
    r"python tools/|PYTHONPATH=tools |git show ": BY_HAND,
    r"pip install faiss|sudo apt-get install|rustup target add": BY_HAND,
}


def is_elsewhere(example):
    return any(re.match(pattern, example) for pattern in ELSEWHERE)


@pytest.mark.parametrize("test", sorted(filter(None, ELSEWHERE.values())))
def test_the_test_that_stands_for_an_example_exists(test):
    assert any(f"\ndef {test}(" in module.read_text("utf-8") for module in REPO.glob("tests/**/test_*.py"))


@pytest.fixture(scope="module")
def files(tmp_path_factory, demo_model_file):
    """What the examples name."""
    folder = tmp_path_factory.mktemp("examples")
    shutil.copytree(DEMO / "clips", folder / "clips", ignore=shutil.ignore_patterns("3.mp4", "synthetic-3", "turn *"))
    shutil.copy(demo_model_file, folder / "robot.avedge")
    shutil.copy(DEMO / "clips" / "stop" / "synthetic-1" / "3.mp4", folder / "take.mp4")
    for name in ("kitchen.mp4", "v.mp4", "a.opus"):
        shutil.copy(DEMO / "recording.mp4", folder / name)
    (folder / "kitchen.csv").write_text(re.sub(r"turn \w+", "_other", (DEMO / "recording.csv").read_text()))
    (folder / "avedge.toml").write_text((REPO / "deploy" / "avedge.toml").read_text("utf-8"), "utf-8")
    write_wav(folder / "take.wav", take("stop").sound)
    rows = [(write_clip(folder / f"{n}.mkv", say(text, n)[0]), text, n % 2) for n, text in enumerate(TAUGHT)]
    write_list(folder / "sentences.csv", rows)
    (folder / "train.csv").write_text(
        "\n".join(["path,command", *(f"{p},{p.parts[-3]}" for p in folder.glob("clips/*/*/*"))])
    )
    (folder / "test.csv").write_text("path,command\ntake.mp4,stop\n")
    return folder


class Reader:
    """Follows a page. Each method takes a block of the language that it is named after."""

    def __init__(self, stack, folder, cli, monkeypatch):
        self._stack, self._folder, self._cli, self._patch = stack, folder, cli, monkeypatch

    @cached_property
    def microphone(self):
        rig = self._stack.enter_context(microphone.Microphone())
        for name, value in rig.variables.items():
            self._patch.setenv(name, value)
        return rig

    @cached_property
    def camera(self):
        rig = self._stack.enter_context(Camera(take("stop").images[0]))
        install_ribbon(self._folder, rig)
        self._patch.setenv("PATH", str(self._folder), prepend=":")
        return rig

    @cached_property
    def broker(self):
        return self._stack.enter_context(broker.Broker(self._folder))

    def sh(self, block):
        for line in block.replace("\\\n", " ").splitlines():
            words = shlex.split(line, comments=True)
            if is_elsewhere(shlex.join(words)):
                parse(words)
            elif words[0] == "mosquitto_pub":
                self._publish(words)
            else:
                assert words[0] == "avedge", f"nothing runs or stands for: {line}"
                self._avedge(words[1:])

    def _avedge(self, words):
        if words[0] == "record":
            self._record(words)
        elif words[0] == "run" and "--audio" not in words:
            self._run_live(words[1:])
        else:
            words, target = (words[:-2], words[-1]) if ">" in words else (words, None)
            status, out, err = self._cli(*words, *["--seconds=0.01"] * (words[0] == "bench"))
            assert out and (status == 0 or (words[0] == "bench" and "keep" in out)), err  # the machine may be busy
            if target:
                Path(target).write_text(out)

    def _record(self, words):
        """Up to the first prompt."""
        assert self.microphone
        command = [sys.executable, "-m", "avedge", *words, "--camera", self.camera.url]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
            log, reader = collect(process.stderr)
            try:
                wait_for(lambda: any("Take 1 of" in line for line in log), lambda: "\n".join(log))
            finally:
                process.send_signal(signal.SIGINT)
                reader.join()
        assert process.returncode == 130

    def _run_live(self, words):
        """Until its devices are open, or its page is served."""
        assert self.microphone
        words = [self.broker.url if word.startswith("mqtt://") else word for word in words]
        with_page = "--web" in words
        with Daemon("--camera", self.camera.url, *words, *["--web-port=0"] * with_page) as daemon:
            daemon.until_said("the page is at" if with_page else "is open")
            daemon.process.terminate()
            assert daemon.wait() == 0

    def _publish(self, words):
        """With the rig's client in place of that program."""
        assert self.microphone
        given, watcher = dict(zip(words[1::2], words[2::2], strict=True)), self.broker.watch()
        with Daemon("robot.avedge", "--name=rover", "--camera=none", "--mqtt", self.broker.url) as daemon:
            daemon.until(lambda: watcher.json("avedge/rover/health"))
            watcher.client.publish(given["-t"], given["-m"])
            daemon.until(lambda: any(h["streams"]["voice"]["muted_s"] for h in watcher.json("avedge/rover/health")))

    def python(self, block):
        """A comment that shows an array is what its line gives."""
        if is_elsewhere(block):
            compile(block, "example", "exec")
            return
        names = self._names(block)
        for statement in ast.parse(block).body:
            shown = re.search(r"# (array\(.*)", block.splitlines()[statement.lineno - 1])
            if shown:
                assert repr(eval(ast.unparse(statement), names)) == shown[1]
                continue
            code = compile(ast.unparse(statement), "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            names["robot"] = types.SimpleNamespace(say=str, do=Awaitable)
            if coroutine := eval(code, names):
                asyncio.run(coroutine)

    def _names(self, block):
        """What the text around an example says that it has."""
        given = take("stop")
        names = {"avedge": avedge, "model": avedge.load("robot.avedge"), "time_s": 0.0, "image": given.images[0]}
        names |= {
            "samples": given.sound,
            "sample_rate": 16_000,
            "frames": [(f, n / 15) for n, f in enumerate(given.images)],
        }
        if "listen" in block:
            self._hear_one_command_each_time()
        if "usual_mouth" in block:
            Path("words.avedge").write_bytes(lzma.decompress((RELEASED / "words.avedge.xz").read_bytes()))
            clip = Clip("sentence", *[RELEASED / "clips" / "_other" / "1.mkv"] * 2)
            names |= {"model": avedge.load("words.avedge"), "clip": clip, "voice_frames": range(100)}
        if "pipeline" in block:
            rows = np.random.default_rng(0).random((12, 8))
            names |= {"X": rows, "pipeline": make_pipeline(avedge.paper.CAT()).fit(rows, np.arange(12) % 3)}
        return names

    def _hear_one_command_each_time(self):
        """So that a loop runs its body once, and ends."""
        rig, opened, get = self.microphone, listen._Listening.__init__, listen._Listening.get

        def speak(listener):
            with suppress(AssertionError):
                wait_for(lambda: listener.health().healthy)
                rig.play(take("stop").sound)
                wait_for(lambda: not listener.running)
            listener.close()

        def start(listener, *arguments, **settings):
            opened(listener, *arguments, **settings | {"camera": "none", "max_age_s": 20})
            self._stack.callback(listener.close)
            threading.Thread(target=speak, args=(listener,), daemon=True).start()

        def get_one(listener, timeout_s=None):
            if event := get(listener, timeout_s):
                listener.close()
            assert event or listener.running or listener.health().sequence, "it heard nothing"
            return event

        self._patch.setattr(listen._Listening, "__init__", start)
        self._patch.setattr(listen._Listening, "get", get_one)

    def json(self, block):
        """It has the fields of something that avedge prints, in their order."""
        shown, answer = json.loads(block), avedge.load("robot.avedge").classify("take.mp4")
        event = avedge.Event("stop", 1, 0, 0, 0, {})
        real = [{"clip": "", **asdict(answer)}, asdict(event), json.loads(LiveEvent(event, "", 1, 0, 0).to_json())]
        inner = answer.streams["voice"]
        if "healthy" in shown:
            del shown["run"]
            shown["streams"] = shown.pop("streams")
            real, inner = [[each.name for each in fields(Health)]], StreamHealth
        assert list(shown) in map(list, real)
        assert all(list(stream) == [each.name for each in fields(inner)] for stream in shown["streams"].values())

    def csv(self, block):
        rows = list(csv.DictReader(block.splitlines()))
        self._make_files(row[column] for row in rows for column in row.keys() & {"path", "audio", "video"})
        Path("shown/list.csv").write_text(block)
        clips, problems = find_clips("shown/list.csv", labelled=True)
        assert not problems
        assert [clip.command or clip.words for clip in clips] == [row.get("command") or row["words"] for row in rows]

    def toml(self, block):
        Path("shown.toml").write_text(block)
        assert (
            parse_commands(block, "").rulings if "rule =" in block else read_settings("shown.toml") != read_settings()
        )

    def text(self, block):
        """A folder of clips."""
        _, *names = (line.strip().split("  ")[0] for line in block.splitlines())
        self._make_files(names)
        clips, problems = find_clips("shown", labelled=True)
        assert (sorted(clip.command for clip in clips), problems) == (sorted(n.split("/")[0] for n in names), [])

    def _make_files(self, names):
        for name in names:
            (path := Path("shown", name)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy("take.mp4", path)


class Awaitable(str):
    def __await__(self):
        return iter(())


class Parsed(BaseException):
    pass


def parse(words):
    """By the program's own parser, where it is one of ours."""
    if "avedge" in words and words[0] in ("avedge", "ssh") and "journalctl" not in words:
        avedge.cli.parse(words[words.index("avedge") + 1 :])
    elif words[:2] == ["pip", "install"] and words[2].startswith("."):
        extras = tomllib.loads((REPO / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
        assert set(re.findall(r"\w+", words[2])) <= extras.keys()
    elif words[0] == "python":
        tool, parse_args = REPO / words[1], argparse.ArgumentParser.parse_args

        def parse_and_stop(parser):
            parse_args(parser, words[2:])
            raise Parsed

        assert "parse_args()" in (tool if tool.is_file() else tool / "__main__.py").read_text("utf-8")
        # A tool's peers, such as faiss, need not be installed.
        with pytest.MonkeyPatch.context() as patch, suppress(Parsed, ModuleNotFoundError):
            patch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
            runpy.run_path(str(tool), run_name="__main__")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_example_on_a_page_works(page, files, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "home"))
    monkeypatch.setattr("avedge.learn.setup.DEFAULT_VOICE", "builtin")
    blocks = FENCE.findall(text := page.read_text("utf-8"))
    assert 2 * len(blocks) == text.count("```")
    with ExitStack() as stack:
        reader = Reader(stack, tmp_path, cli, monkeypatch)
        for _, language, block in blocks:
            getattr(reader, language or "text")(textwrap.dedent(block))
