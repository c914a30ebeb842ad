import json
import re
import shutil
import subprocess

import pytest
from scipy import stats

import avedge
from avedge.errors import ClipError
from avedge.learn import evaluate as evaluation
from avedge.learn.intervals import Share, count_interval

HOSTILE = "<img src=x onerror=\"document.title='run'\">"


def write_list(folder, demo_clips, pattern, rename=lambda name: name):
    rows = [
        f'{p},"{rename(p.parts[-3]).replace(chr(34), 2 * chr(34))}",{p.parts[-2]}'
        for p in sorted(demo_clips.glob(pattern))
    ]
    (folder / "list.csv").write_text("\n".join(["audio,command,person", *rows]))
    return folder / "list.csv"


@pytest.mark.parametrize(("count", "total"), [(0, 9), (7, 9), (9, 9), (130, 400)])
def test_intervals_are_scipys(count, total):
    expected = stats.binomtest(count, total).proportion_ci(method="wilson")
    assert Share(count, total).interval == pytest.approx([100 * expected.low, 100 * expected.high], abs=1e-9)
    assert stats.poisson.cdf(count, count_interval(count)[1]) == pytest.approx(0.025)


def test_nobody_is_tried_on_a_model_that_they_taught(demo_clips, tmp_path, monkeypatch):
    teachers, fit = [], evaluation.fit
    monkeypatch.setattr(
        evaluation, "fit", lambda takes, *a, **k: teachers.append({t.clip.person for t in takes}) or fit(takes, *a, **k)
    )
    result = avedge.evaluate(write_list(tmp_path, demo_clips, "*/*/*.mp4"), voice="mfcc")
    taught = [trial.clip.split("/")[-2] for trial in result.trials if trial.truth]
    assert result.by_person and len(taught) == 36
    assert all(person not in teachers[2 * (index // 12)] for index, person in enumerate(taught))
    assert result.rates().accuracy.percent > 90
    assert result.rates(command="stop").hits.total == 9
    assert result.rates().untaught_accepted.total == 36


def test_one_person_is_evaluated_by_takes_and_needs_three(demo_clips, tmp_path):
    result = avedge.evaluate(write_list(tmp_path, demo_clips, "*/synthetic-1/*.mp4"), voice="mfcc")
    assert (result.by_person, result.folds, result.rates().accuracy) == (False, 3, Share(12, 12))
    with pytest.raises(ClipError, match="record three of each"):
        avedge.evaluate(write_list(tmp_path, demo_clips, "*/synthetic-1/[12].mp4"), voice="mfcc")


def test_a_recording_is_held_against_its_truth(cli, demo_model_file, demo_clips, tmp_path):
    recording = demo_clips.with_name("recording.mp4")
    lines = recording.with_suffix(".csv").read_text().splitlines()
    (tmp_path / "truth.csv").write_text("\n".join([*lines[:-1], "stop,12,13"]).replace(",", ";"))
    arguments = ["evaluate", demo_model_file, "--audio", recording, "--truth", tmp_path / "truth.csv"]
    figures = json.loads(cli(*arguments, "--json", "--report", tmp_path / "r.html")[1])
    assert (figures["hits"]["count"], figures["hits"]["total"]) == (7, 8)
    assert figures["false_per_hour"] == pytest.approx(3600 / 37.5, rel=0.01)
    assert -600 < figures["delay_ms"] < 400
    assert "<td>12.0 s</td><td>missed</td>" in (tmp_path / "r.html").read_text()
    (tmp_path / "truth.csv").write_text("command,start_s,end_s\nhalt,1,2\n")
    assert "truth.csv line 2: the model has no command 'halt'" in cli(*arguments)[2]


@pytest.mark.rig("chromium")
def test_the_report_stands_alone_in_a_browser_and_names_stay_text(cli, demo_clips, tmp_path):
    clips = write_list(tmp_path, demo_clips, "*/*/*.mp4", lambda name: HOSTILE if name == "stop" else name)
    status, out, _ = cli("evaluate", clips, "--voice", "mfcc", "--report", tmp_path / "r.html")
    assert status == 0 and re.search(r"come here +100.0% \(70-100\)", out)
    offline = "--host-resolver-rules=MAP * ~NOTFOUND"
    browser = [shutil.which("chromium"), "--headless", "--no-sandbox", offline, f"--user-data-dir={tmp_path}/profile"]
    page = subprocess.run(
        [*browser, "--dump-dom", (tmp_path / "r.html").as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    assert "<title>Evaluation of" in page and "&lt;img src=x" in page
    assert re.findall(r'src="(.{14})', page) == ["data:image/svg"]
    assert "The worst clips" in page and 'class="matrix"' in page


def test_a_model_is_evaluated_on_other_clips(cli, demo_model_file, demo_clips, tmp_path):
    clips = write_list(
        tmp_path, demo_clips, "*/synthetic-1/*.mp4", lambda name: "halt" if name == "stop" else "come here"
    )
    figures = json.loads(cli("evaluate", demo_model_file, clips, "--json", "--report", tmp_path / "r.html")[1])
    counts = {name: (each["count"], each["total"]) for name, each in figures["streams"]["all"].items()}
    assert counts == {"accuracy": (3, 9), "hits": (3, 9), "wrong": (6, 9), "untaught_accepted": (3, 3)}
    assert "is trained already" in cli("evaluate", demo_model_file, clips, "--priority", "stop")[2]
    assert "own labels" in cli("evaluate", demo_model_file, clips, "--truth", clips)[2]
