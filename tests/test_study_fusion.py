"""The fusion study: its splits, figures and files, resuming, and a real Dask cluster on loopback."""

import csv
import json
import os
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import joblib
import numpy as np
import pytest
from scipy import stats
from sklearn.pipeline import make_pipeline

import avedge
from avedge.cli import main
from avedge.errors import ClipError, SettingError
from avedge.learn.paper.estimators import METHODS
from avedge.learn.studies import people
from avedge.learn.studies.folder import StudyFolder
from avedge.learn.studies.fusion import Corpus, Plan, Settings, grid, study_corpus
from avedge.learn.studies.fusion.conclusions import findings
from avedge.learn.studies.fusion.outcomes import Outcomes
from avedge.learn.studies.jobs import Runner

DEMO = Path(avedge.__file__).parent / "demo_clips" / "clips"
SETTINGS = Settings(codewords=12, svm_c=100)
HERE = Runner(processes=1)
COMMANDS = ["=1+1", "<b>stop</b>", "قف"]
UNTIMED = ["table1", "table2", "figure1", "cells", "conclusions", "predictions", "splits"]


def made_up(count=4, streams=("voice", "gesture"), dropped=lambda person, command: False):
    rng = np.random.default_rng(0)
    takes = [(p, c) for p in range(count) for c in range(3) for _ in range(2) if not dropped(p, c)]
    bags = {s: [rng.normal(np.eye(3)[c] + rng.normal(0, 0.5, 3), 1, (40, 3)) for _, c in takes] for s in streams}
    return Corpus.of(bags, [COMMANDS[c] for _, c in takes], [f"@p{p}" for p, _ in takes])


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def assert_same_tables(first, second):
    for name in UNTIMED:
        assert (first / f"{name}.csv").read_bytes() == (second / f"{name}.csv").read_bytes(), name


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    return folder, study_corpus(made_up(), folder, SETTINGS, runner=HERE)


def test_eight_people_give_the_papers_218_splits_and_other_counts_work():
    assert {size: len(set(each)) for size, each in Plan().splits(8, 0).items()} == {3: 56, 4: 70, 5: 56, 6: 28, 7: 8}
    assert list(Plan().splits(3, 0)) == [2]
    many = Plan().splits(40, 0)
    assert [len(set(each)) for each in many.values()] == [70] * 5
    assert set(Plan().splits(40, 0, most=4)[5]) < set(many[5])
    assert [len(grid.cells(method)) for method in METHODS] == [25, 25, 25, 625, 625]


@pytest.mark.parametrize("method", METHODS)
def test_a_cell_is_what_the_estimator_predicts(studied, method):
    outcomes, split = studied[1], (0, 1, 3)
    corpus, taught = outcomes.corpus, outcomes.corpus.taught(split)
    clips = list(zip(corpus.bags("voice"), corpus.bags("gesture"), strict=True))
    for cell in range(0, len(grid.cells(method)), 3 if len(grid.cells(method)) == 25 else 47):
        arguments = [value for form in grid.cells(method)[cell] for value in (form.kernel, form.parameter)]
        pipeline = make_pipeline(SETTINGS.bag_of_words(), METHODS[method](*arguments, C=SETTINGS.svm_c, split=12))
        groups = {f"{method.lower()}__groups": corpus.person_of[taught]}
        pipeline.fit([clips[row] for row in np.flatnonzero(taught)], corpus.command_of[taught], **groups)
        np.testing.assert_array_equal(outcomes.results[split][method][cell], pipeline.predict(clips)[~taught])


def test_codebooks_never_see_the_test_people():
    corpus, altered = made_up(), made_up()
    for bag in (bag for bag, person in zip(altered.bags("voice"), altered.person_of, strict=True) if person == 3):
        bag += 50
    first, second = (grid.histograms(each, SETTINGS, (0, 1, 2))["voice"] for each in (corpus, altered))
    np.testing.assert_array_equal(first[corpus.person_of < 3], second[corpus.person_of < 3])
    assert (first != second).any()


def test_nested_choice_ignores_the_test_people_and_the_papers_does_not():
    corpus, results = made_up(streams=["voice"]), {}
    for split in [*people.splits(4, 3, 9, 0), *people.splits(4, 2, 9, 0)]:
        truth = corpus.command_of[~corpus.taught(split)]
        results[split] = {"AUD": np.tile((truth + 1) % 3, (25, 1))}
        results[split]["AUD"][13 if len(split) == 3 else 14] = truth  # two settings of chi2
    outcomes = Outcomes(corpus, {3: people.splits(4, 3, 9, 0)}, results, {})
    assert outcomes.picked_on_test("AUD", 3, ("chi2",)).accuracy.value == 100
    assert outcomes.picked_on_test("AUD", 3, ("linear",)).accuracy.value == 0
    nested = outcomes.nested("AUD", 3, ("chi2",))
    assert (set(nested.cells.values()), nested.accuracy.value) == ({14}, 0)


def test_conclusions_follow_the_predictions():
    corpus, results = made_up(), {}
    splits = {size: people.splits(4, size, 9, 0) for size in (1, 2, 3)}
    for split in (split for each in splits.values() for split in each):
        truth = corpus.command_of[~corpus.taught(split)]
        right = {"CAT": True, "CWS": len(split) == 3}
        results[split] = {m: np.tile(truth + (not right.get(m)), (len(grid.cells(m)), 1)) for m in METHODS}
    found = findings(Outcomes(corpus, {2: splits[2], 3: splits[3]}, results, {}))
    verdicts = {each.comparison: (round(each.points.value), each.verdict) for each in found}
    assert verdicts["CAT over AUD"] == (100, "holds")
    assert verdicts["MKL over CWS"] == (-50, "does not hold")
    assert verdicts["CAT: chi2 over linear"] == (0, "unclear")
    assert verdicts["CWS's loss from E3 to E2 over CAT's"] == (100, "holds")


def test_intervals_are_students_over_people():
    right = np.array([14.0, 17, 12, 15, 0])
    expected = stats.ttest_1samp(right[:4] * 5, 0).confidence_interval()
    assert people.over_people(right, np.array([20.0] * 4 + [0])) == pytest.approx((72.5, *expected))
    assert str(people.over_people(right[:1], np.array([20.0]))) == "70.0"


def test_the_tables_agree_with_the_saved_predictions(studied):
    folder = studied[0]
    predictions = rows(folder / "predictions.csv")
    assert len(predictions) == 24
    for table in ("table1", "table2"):
        for row in rows(folder / f"{table}.csv"):
            if "any" in row.values():
                right = np.mean([each[row["method"]] == each["command"] for each in predictions])
                assert float(row["nested_percent"]) == pytest.approx(100 * right, abs=1e-3)
    assert Counter(row["method"] for row in rows(folder / "table2.csv")) == {"CWS": 26, "MKL": 26}
    assert [row["classifiers"] for row in rows(folder / "table3.csv")] == ["100"] * 3 + ["2500"] * 2
    best = max(
        float(r["percent"]) for r in rows(folder / "cells.csv") if r["method"] == "CAT" and "chi2" in r["setting"]
    )
    assert [float(r["picked_on_test_percent"]) for r in rows(folder / "figure1.csv") if r["method"] == "CAT"] == [best]
    assert json.loads((folder / "settings.json").read_text())["svm_c"] == 100


def test_a_missing_command_is_stated_and_names_stay_text(tmp_path):
    corpus = made_up(streams=["gesture"], dropped=lambda person, command: command == 1 and person > 0)
    study_corpus(corpus, tmp_path, SETTINGS, runner=HERE)
    page, predictions = (tmp_path / "report.html").read_text(encoding="utf-8"), rows(tmp_path / "predictions.csv")
    assert "@p1 has no &#x27;&lt;b&gt;stop" in page and "<b>" not in page
    assert "only gesture" in page and "MKL on test" not in page
    assert {row["command"] for row in predictions} == {"'=1+1", *COMMANDS[1:]}
    assert {row["person"][:2] for row in predictions} == {"'@"}
    assert [row["VID"] == row["command"] for row in predictions if row["command"] == COMMANDS[1]] == [False, False]


def test_an_interrupted_study_resumes(studied, tmp_path, monkeypatch):
    ran, run_split = [], grid.run_split

    def counted(data, split):
        ran.append(split)
        if len(ran) == 5:
            raise KeyboardInterrupt
        return run_split(data, split)

    monkeypatch.setattr(grid, "run_split", counted)
    with pytest.raises(KeyboardInterrupt):
        study_corpus(made_up(), tmp_path, SETTINGS, runner=HERE)
    spoiled, *kept = (tmp_path / "results").iterdir()
    spoiled.write_bytes(spoiled.read_bytes()[:100])
    study_corpus(made_up(), tmp_path, SETTINGS, runner=HERE)
    assert (len(kept), len(ran)) == (3, 5 + 10 - 3)
    assert_same_tables(tmp_path, studied[0])


def test_other_settings_data_or_files_are_never_mixed_in(studied, tmp_path):
    with pytest.raises(SettingError, match="other svm_c"):
        study_corpus(made_up(), studied[0], Settings(codewords=12), runner=HERE)
    with pytest.raises(SettingError, match="other data"):
        study_corpus(made_up(5), studied[0], SETTINGS, runner=HERE)
    (tmp_path / "report.html").write_text("mine")
    for place in (tmp_path, tmp_path / "report.html"):
        with pytest.raises(SettingError, match="new or empty folder"):
            StudyFolder(place, "fusion")
    with pytest.raises(ClipError, match="3 people or more and it has 2"):
        made_up(2)


def test_two_processes_give_the_same_results(studied, tmp_path):
    study_corpus(made_up(), tmp_path, SETTINGS, runner=Runner(processes=2))
    assert_same_tables(tmp_path, studied[0])


def test_a_cluster_gives_the_same_results_though_a_worker_is_killed(studied, tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
    folder, contact = tmp_path / "study", tmp_path / "scheduler.json"
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

    def wait_until(condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    with ExitStack() as stack:

        def start(kind, *arguments):
            command = [sys.executable, "-m", f"distributed.cli.dask_{kind}", *arguments, *loopback]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0", "--scheduler-file", contact)
        wait_until(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        with pytest.raises(SettingError, match="has no workers"):
            study_corpus(made_up(), folder, SETTINGS, runner=Runner(scheduler=address, patience_s=2))

        workers = [start("worker", address, "--no-nanny", "--nthreads", "1", "--name", name) for name in "ab"]
        done_at_the_kill = []
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, 90)
            victim = next(at for at, worker in client.scheduler_info()["workers"].items() if worker["name"] == "a")

            def kill_midway():
                wait_until(lambda: any(folder.glob("results/*.npz")) and client.processing()[victim])
                workers[0].kill()
                done_at_the_kill.append(len(list(folder.glob("results/*.npz"))))

            killer = threading.Thread(target=kill_midway)
            killer.start()
            study_corpus(made_up(), folder, SETTINGS, runner=Runner(scheduler=address))
            killer.join()
        assert 0 < done_at_the_kill[0] < 10
        assert_same_tables(folder, studied[0])

        scheduler.kill()
        scheduler.wait()
        with pytest.raises(SettingError, match="no Dask scheduler answers"):
            study_corpus(made_up(), tmp_path / "other", SETTINGS, runner=Runner(scheduler=address, patience_s=0.3))


def test_the_command_studies_clips_beside_the_default_model(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("avedge.learn.setup.DEFAULT_VOICE", "mfcc")  # needs no download
    options = ["--quick", "--jobs", "1", "--codewords", "30", "--stip", "spatial_scales=2", "--stip", "taus_steps=1.5"]
    assert main(["study", "fusion", str(DEMO), "-o", str(tmp_path / "out"), *options]) == 0
    assert re.search(r"^MKL nested +\d", capsys.readouterr().out, re.MULTILINE)
    figures = {row["method"]: row for row in rows(tmp_path / "out" / "figure1.csv")}
    assert (figures["CAT"]["splits"], figures["default"]["splits"]) == ("2", "1")
    assert min(float(figures[method]["nested_percent"]) for method in ("CAT", "default")) > 60  # chance is 25
    assert json.loads((tmp_path / "out" / "settings.json").read_text())["stip_taus_steps"] == [1.5]


@pytest.mark.parametrize(
    ("clips", "options", "said"),
    [
        (DEMO / "stop", [], "no person"),
        (DEMO, ["--sizes", "3"], "with 3 people, give 2 to 2"),
        (DEMO, ["--svm-c", "nan"], "C is nan"),
        (DEMO, ["--stip", "k=1"], "harris_k"),
        (DEMO, ["--jobs", "0"], "1 or more"),
        (DEMO, ["--codewords", "0"], "codewords is 0"),
        (DEMO, ["--seed", "-1"], "seed is -1"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_folder(clips, options, said, tmp_path, capsys):
    assert main(["study", "fusion", str(clips), "-o", str(tmp_path / "out"), *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert said in line
    assert not (tmp_path / "out").exists()


def test_the_example_in_the_docs_runs(repo, tmp_path, monkeypatch):
    (example,) = re.findall(r"```python\n(.*?)```", (repo / "docs/tiny-training-sets.md").read_text("utf-8"), re.DOTALL)
    corpus = made_up(3)
    monkeypatch.chdir(tmp_path)
    clips = list(zip(corpus.bags("voice"), corpus.bags("gesture"), strict=True))
    with joblib.parallel_config("sequential"):
        exec(example, {"clips": clips, "commands": corpus.command_of, "people": corpus.person_of})
    assert len(rows(tmp_path / "my-study" / "figure1.csv")) == 5


def test_a_process_that_dies_gets_one_line(tmp_path):
    with pytest.raises(SettingError, match="fewer --jobs"):
        Runner(processes=2).run(StudyFolder(tmp_path, "any"), lambda data, job: os._exit(1), None, {"job": 0}, "")
