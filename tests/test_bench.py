"""`avedge bench` without devices. Nothing here depends on how fast the machine is."""

import copy
import itertools
import json
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from avedge import timing
from avedge.bench import board, plot, replay, report, scene, text, verdict
from avedge.bench.graph import Comparison
from avedge.bench.report import COMPUTING, HEARING, LEFT, TOTAL, WAITING, WATCHING
from avedge.errors import SettingError
from avedge.learn.export import export
from avedge.learn.matching import read_truth
from avedge.learn.train import train
from avedge.learn.words.settings import WordSettings
from avedge.model.calibration import Line
from rigs.takes import only
from talking import TAUGHT, say, write_clip, write_list

STALE = "run python tools/make_bench_model.py"
PLAIN = """
import sys
sys.modules.update(dict.fromkeys(["av", "sounddevice", "onnx", "sklearn", "scipy", "matplotlib", "tqdm", "psutil"]))
from avedge.cli import main
sys.exit(main())
"""


@pytest.fixture(scope="module")
def found():
    """With none of the extras."""
    result = subprocess.run([sys.executable, "-c", PLAIN, "bench", "--json", "--seconds=0.01"], capture_output=True)
    assert result.stdout, result.stderr
    assert result.returncode == (not json.loads(result.stdout)["verdict"]["keeps_up"])
    return json.loads(result.stdout)


def test_the_plain_install_times_every_stage_of_every_command(found):
    assert set(report.ORDER) - set(found["timings"]) == {"lips descriptors", "delivery", report.NATIVE, report.EXPORTED}
    assert [found["timings"][name]["count"] for name in (TOTAL, "voice descriptors", "gesture descriptors")] == [
        8,
        8,
        7,
    ]
    assert all(0 < each["median_ms"] <= each["p95_ms"] <= each["p99_ms"] for each in found["timings"].values())
    assert 200 < found["timings"][WAITING]["median_ms"] < 500  # on the stream's clock
    assert "--onnx" in found["notes"][0]
    assert all(found["figures"][name] > 0 for name in ("idle_cpu_percent", "busy_cpu_percent", "startup_s"))
    assert 40 < found["figures"]["peak_memory_mb"] < 400


def test_the_bundled_model_knows_the_synthetic_commands():
    model = scene.open_model(None)
    pushes, _ = replay.play(model, scene.busy(model.inputs), timing.Stopwatch())
    truth = read_truth(scene.VIDEO.with_suffix(".csv"), model.names)
    assert [event.command for push in pushes for event in push.events] == [each.command for each in truth], STALE


def test_a_stage_leaves_out_the_stages_within_it():
    stopwatch = timing.Stopwatch(itertools.count().__next__)
    with stopwatch.watching(), timing.stage("outer"):
        for _ in range(2):
            with timing.stage("inner"):
                pass
    with timing.stage("unwatched"):
        pass
    assert (stopwatch.take(), stopwatch.take()) == ({"outer": 3, "inner": 2}, {})


def test_on_a_board_that_falls_behind_the_backlog_counts_as_computing(demo_model):
    model, samples = only(demo_model, "voice"), replay.Samples()
    ticks_s = (0.12 * tick for tick in itertools.count())  # every 80 ms of sound takes 120
    pushes, _ = replay.play(model, scene.busy(model.inputs), timing.Stopwatch(ticks_s.__next__))
    replay.add_round(samples, pushes, commands := scene.given_commands(model))
    for given_, waiting_s, computing_s, total_s in zip(
        commands, *map(samples.delays_s.get, (WAITING, COMPUTING, TOTAL)), strict=True
    ):
        assert computing_s > given_.end_s / 2
        assert total_s == pytest.approx(waiting_s + computing_s)
    assert max(samples.stages_s[LEFT]) < 3


def test_a_model_that_knows_none_of_the_commands_is_timed_all_the_same(cli, demo_model, tmp_path):
    model = only(demo_model, "gesture")
    classifier = model.classifiers["gesture"]
    classifier = replace(classifier, longest_s=0.3, calibration=replace(classifier.calibration, lines=(Line({}, 100),)))
    replace(model, classifiers={"gesture": classifier}).save(tmp_path / "strict.avedge")
    own = json.loads(cli("bench", tmp_path / "strict.avedge", "--json", "--seconds=0.01")[1])
    assert own["timings"][TOTAL]["count"] == 7
    assert HEARING not in own["timings"]
    assert (own["graph"]["from"], own["graph"]["agree"]) == ("descriptors", True)


def test_a_model_of_words_is_timed(cli, tmp_path):
    rows = [(write_clip(tmp_path / f"{n}.mkv", *say(words, n)), words, f"{n % 2}") for n, words in enumerate(TAUGHT)]
    train(write_list(tmp_path / "list.csv", rows), words=WordSettings()).save(tmp_path / "words.avedge")
    out = cli("bench", tmp_path / "words.avedge", "--seconds=0.01")[1]
    assert all(part in out for part in ("voice descriptors", "fusion", TOTAL, "graph was not timed"))


def test_an_exported_file_is_timed_from_the_sound_and_must_be_this_models(demo_model, tmp_path):
    export(model := only(demo_model, "voice"), path := tmp_path / "robot.onnx")
    compared = Comparison(model, path).run(scene.busy(model.inputs), scene.given_commands(model), 0)
    assert (compared["from"], compared["agree"]) == ("sound", True)
    with pytest.raises(SettingError, match="another model"):
        Comparison(demo_model, path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_an_earlier_run_is_shown_beside_this_one_and_its_text_stays_text(found, tmp_path, encoding):
    earlier = copy.deepcopy(found)
    earlier["timings"]["kernel"]["median_ms"] *= 2
    earlier["figures"]["startup_s"] /= 2
    earlier["board"]["name"] = "<script>\x1b[2J"
    (tmp_path / "earlier.json").write_text(json.dumps(earlier), encoding)
    earlier = report.read_earlier(tmp_path / "earlier.json")
    lines = list(text.lines(found, earlier))
    assert next(line for line in lines if line.startswith("  kernel")).endswith("-50%")
    assert next(line for line in lines if line.startswith("Start-up")).endswith("+100%)")
    assert "\x1b" not in "".join(lines)

    picture = ElementTree.fromstring(plot.svg(found, earlier))
    assert {*found["timings"], "Earlier: <script>?[2J"} <= {each.text for each in picture.iterfind(".//{*}text")}
    series = [[float(dot.get("x")) for dot in group.findall("{*}use")] for group in picture.iterfind(".//{*}g")]
    now_px, then_px = (each for each in series if len(each) == len(found["timings"]))
    moved_px = [then - now for now, then in zip(now_px, then_px, strict=True) if then != now]
    assert len(moved_px) == 1
    assert moved_px[0] > 0


values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.just(10**400) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
)
PLACES = ["format", "mode", "board", "board/name", "model", "model/name", "timings", "timings/kernel"]
PLACES += ["timings/kernel/median_ms", "timings/kernel/p99_ms", "figures", "figures/startup_s"]


@settings(max_examples=60)
@given(st.sampled_from(PLACES), values)
def test_a_damaged_earlier_run_is_refused_by_name_or_shown(found, tmp_path_factory, place, value):
    table = damaged = copy.deepcopy(found)
    *parents, key = place.split("/")
    for parent in parents:
        table = table[parent]
    table[key] = value
    (path := tmp_path_factory.getbasetemp() / "damaged.json").write_text(json.dumps(damaged))
    try:
        earlier = report.read_earlier(path)
    except SettingError as error:
        assert "damaged.json" in str(error)
    else:
        assert "This board" in "\n".join(text.lines(found, earlier))
        assert ElementTree.fromstring(plot.svg(found, earlier)).tag.endswith("svg")


@pytest.fixture
def healthy(found):
    made = copy.deepcopy(found)
    made["model"]["encoder_bytes"] = 10_000_000
    made["timings"] = {name: report.spread([0.001]) for name in made["timings"]}
    made["figures"] = {"idle_cpu_percent": 3, "busy_cpu_percent": 9, "backlog_ms": 1, "peak_memory_mb": 130}
    made["board"] |= {"simd": "neon", "memory_mb": 1000, "temperature_c": 50, "throttling": [], "governor": "ondemand"}
    made["board"]["throttling_since_boot"] = []
    assert verdict.judge(made) == {"keeps_up": True, "faults": [], "warnings": []}
    return made


@pytest.mark.parametrize(
    ("figures", "slow", "remedy"),
    [
        ({"busy_cpu_percent": 90, "idle_cpu_percent": 60}, [WATCHING], "camera.frames_per_s = 10"),
        ({"busy_cpu_percent": 90}, ["kernel"], "fewer takes"),
        ({}, ["voice descriptors", COMPUTING], "--voice builtin"),
        ({"backlog_ms": 900}, ["gesture descriptors"], "shorter gestures"),
        ({"peak_memory_mb": 800}, [], "800 MB"),
        ({"dropped_frames": 3}, [], "frames were dropped (3)"),
        ({"microphone_overflows": 1}, [], "sound was lost"),
    ],
)
def test_a_board_that_does_not_keep_up_is_told_what_to_change(healthy, figures, slow, remedy):
    healthy["figures"] |= figures
    healthy["timings"] |= dict.fromkeys(slow, report.spread([0.5]))
    judged = verdict.judge(healthy)
    assert not judged["keeps_up"]
    (fault,) = judged["faults"]
    assert remedy in fault


@pytest.mark.parametrize(
    ("said", "shown", "remedy"),
    [
        ("throttled=0x50005", "undervoltage, throttled now; undervoltage, throttled since boot", "power supply"),
        ("throttled=0x80000", "none now; soft temperature limit since boot", "to stay cool"),
        ("VCHI initialization failed", "unknown", "at 81 C"),
    ],
)
def test_a_pi_shows_its_temperature_and_throttling(healthy, tmp_path, monkeypatch, said, shown, remedy):
    files = {
        "proc/device-tree/model": "Raspberry Pi 4 Model B Rev 1.4\0",
        "sys/class/thermal/thermal_zone0/temp": "81234\n",
        "vcgencmd": f"#!/bin/sh\necho {said}\n",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    (tmp_path / "vcgencmd").chmod(0o755)
    monkeypatch.setattr(board, "ROOT", tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    healthy["board"] = board.describe()
    out = "\n".join(text.lines(healthy | {"verdict": verdict.judge(healthy)}, None))
    assert all(part in out for part in ("Raspberry Pi 4 Model B Rev 1.4;", f"81 C; throttling: {shown}", remedy))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.avedge"], "no such model"),
        (["--seconds", "nan"], "--seconds is nan"),
        (["--compare", "missing.json"], "missing.json: cannot be read"),
        (["--compare", scene.SOUND], "is no benchmark"),
        (["--onnx", scene.SOUND], "cannot be read as a graph"),
        (["--plot", "bench.png"], "the plot is SVG"),
        (["--camera", "ribbon"], "--camera is for --live"),
        (["--live", "--microphone", "none", "--camera", "none"], "name a device"),
    ],
)
def test_a_mistake_gets_one_line(cli, arguments, message):
    status, out, err = cli("bench", *arguments)
    (line,) = err.splitlines()
    assert (status, out) == (1, "")
    assert message in line
