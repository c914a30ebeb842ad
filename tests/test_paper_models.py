"""`train --method`: the paper's methods as ordinary models."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import avedge
from avedge.cli import main
from avedge.learn.fitting import fit
from avedge.learn.paper import Settings
from avedge.learn.paper.choice import choose
from avedge.learn.paper.estimators import METHODS
from avedge.learn.setup import Setup
from avedge.media.clips import Clip
from avedge.model.paper.forms import FAMILIES
from avedge.rules import BOTH

DEMO = Path(avedge.__file__).parent / "demo_clips"
SETTINGS = Settings(codewords=60)
STREAMS = {"aud": ["voice"], "vid": ["gesture"]}


@pytest.fixture(scope="module")
def demo():
    return Setup.of({"method": "cat"}).read(DEMO / "clips", False)


def trained(takes, streams, method, kernel="chi2=1", rules=None, settings=SETTINGS):
    return fit(takes, streams, rules or {}, 0, progress=False, choice=choose(method, kernel, settings))


def scores_of(model, take):
    return {stream: own.score(take.observations[stream]) for stream, own in model.classifiers.items()}


@pytest.mark.parametrize("kernel", FAMILIES)
@pytest.mark.parametrize("method", ["aud", "vid", "cat", "cws", "mkl"])
def test_a_saved_model_scores_as_the_estimator_does(demo, method, kernel, tmp_path):
    takes, streams = demo
    known = np.array([take.clip.person != "synthetic-3" for take in takes])
    settings, parameter = replace(SETTINGS, norm="l2" if kernel == "gaussian" else "l1"), FAMILIES[kernel].usual
    taught = [take for take, own in zip(takes, known, strict=True) if own]
    trained(taught, streams, method, f"{kernel}={parameter}", settings=settings).save(tmp_path / "m.avedge")
    model = avedge.load(tmp_path / "m.avedge")
    assert list(model.streams) == STREAMS.get(method, ["voice", "gesture"])

    bags = [tuple(next(iter(t.observations[s].bags.values())).descriptors for s in model.streams) for t in takes]
    rows = settings.bag_of_words().fit([bag for bag, own in zip(bags, known, strict=True) if own]).transform(bags)
    estimator = METHODS[method.upper()](*(kernel, parameter) * (2 if method in ("cws", "mkl") else 1))
    estimator.fit(rows[known], [take.command for take in taught], [take.clip.person for take in taught])
    assert [model.commands.decide(scores_of(model, take)).answer.best for take in takes] == list(
        estimator.predict(rows)
    )

    for take, scores in zip(takes, (estimator.class_scores(rows) + 1) / 2, strict=True):
        heard = scores_of(model, take)
        classifier = model.commands.joint or next(iter(model.classifiers.values()))
        distances = {stream: own.distances for stream, own in heard.items()}
        llrs = classifier.llrs(distances) if model.commands.joint else next(iter(heard.values())).llrs
        runner_up, best = np.sort(np.append(scores, 0))[-2:]
        if best == scores.max():
            total = (llrs.max() + classifier.calibration.lines[0].threshold) / classifier.calibration.ranking["score"]
            assert total == pytest.approx(2 * best - runner_up, abs=0.03)


def test_a_fused_model_rejects_untaught_commands_and_conflicts(demo):
    takes, streams = demo
    model = trained([take for take in takes if take.command != "turn left"], streams, "cat")
    answers = [(take.command, model.commands.decide(scores_of(model, take)).answer.command) for take in takes]
    assert all(answer == truth for truth, answer in answers if truth != "turn left")
    assert sum(answer is None for truth, answer in answers if truth == "turn left") >= 5
    stop, come = (scores_of(model, next(t for t in takes if t.command == name)) for name in ("stop", "come here"))
    assert model.commands.decide({"voice": stop["voice"], "gesture": come["gesture"]}, 1).answer.command is None


def test_a_missing_dark_or_muted_stream_leaves_it_to_the_other(demo):
    takes, streams = demo
    model = trained(takes, streams, "mkl", rules={"come here": BOTH})
    stop, come = (next(take for take in takes if take.command == name) for name in ("stop", "come here"))
    for clip in (Clip("", stop.clip.audio, None), Clip("", None, stop.clip.video)):
        assert model.classify(clip).command == "stop"
    dark = model.classifiers["gesture"].score(replace(come.observations["gesture"], quality=0.01))
    answer = model.commands.decide(scores_of(model, stop) | {"gesture": dark}).answer
    assert (answer.command, round(answer.streams["gesture"].weight, 1)) == ("stop", 0)
    assert model.commands.decide(scores_of(model, come)).answer.command == "come here"
    assert model.commands.decide(scores_of(model, come), muted={"gesture"}).answer.command is None


def test_takes_to_ignore_are_learned_even_with_one_stream(demo):
    takes, streams = demo
    ignored = [
        replace(take, clip=replace(take.clip, command="_other"), lessons={"voice": take.lessons["voice"]})
        for take in takes
        if take.command == "turn left"
    ]
    model = trained([take for take in takes if take.command != "turn left"] + ignored, streams, "cws")
    voice = model.classifiers["voice"]
    assert max(voice.score(take.observations["voice"]).llrs.max() for take in ignored) < 0


def test_two_commands_from_one_person_are_enough(demo):
    takes = [take for take in demo[0] if take.clip.person == "synthetic-1" and take.command in ("stop", "come here")]
    model = trained(takes, demo[1], "cws", "chi2,linear")
    assert [term.form.kernel for term in model.commands.joint.terms] == ["chi2", "linear"]
    assert [model.commands.decide(scores_of(model, take)).answer.command for take in takes] == [
        t.command for t in takes
    ]


def test_the_parameter_is_chosen_on_held_out_takes(demo):
    # The narrowest kernels fit their own takes perfectly and know nothing of any other.
    assert trained(*demo, "aud", "chi2").classifiers["voice"].kernel.form.parameter > 0.05


@pytest.mark.parametrize(
    ("options", "method"), [(["--method", "cat", "--kernel", "chi2"], "cat"), (["--gesture", "stip"], "default")]
)
def test_the_commands_take_such_a_model(demo, options, method, tmp_path, capsys):
    model = str(tmp_path / "m.avedge")
    assert main(["train", str(DEMO / "clips"), "-o", model, "--voice", "mfcc-13", *options]) == 0
    capsys.readouterr()

    def lines(*arguments):
        assert main(list(arguments)) == 0
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    (facts,) = lines("inspect", model, "--json")
    assert (facts["method"], facts["streams"]["gesture"]["descriptors"]) == (method, "space-time interest points")
    assert {each["command"] for each in lines("classify", model, str(DEMO / "clips/stop/synthetic-1"), "--json")} == {
        "stop"
    }
    recording = str(DEMO / "recording.mp4")
    events = lines("run", model, "--audio", recording, "--video", recording)
    assert len({event["command"] for event in events}) >= 3


def test_evaluate_takes_a_method(demo):
    result = avedge.evaluate(DEMO / "clips", method="vid", kernel="chi2=1", settings=SETTINGS)
    assert {stream for trial in result.trials for stream in trial.answers} == {"all", "gesture"}
    assert result.rates().accuracy.percent > 50


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--kernel", "chi2"], "add a method"),
        (["--svm-c", "3"], "add a method"),
        (["--method", "svm"], "aud, vid"),
        (["--method", "cat", "--kernel", "rbf"], "gaussian"),
        (["--method", "cat", "--kernel", "chi2,linear"], "give one"),
        (["--method", "mkl", "--kernel", "chi2=wide"], "a number"),
        (["--method", "aud", "--kernel", "chi2=-1"], "above 0"),
        (["--gesture", "pose"], "dense or stip"),
    ],
)
def test_a_mistake_gets_one_line(options, said, tmp_path, capsys):
    assert main(["train", str(DEMO / "clips"), "-o", str(tmp_path / "m.avedge"), *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert said in line


@pytest.mark.parametrize("method", ["cat", "vid"])
def test_a_method_whose_stream_the_clips_lack_gets_one_line(method, tmp_path, capsys):
    shutil.copytree(DEMO / "clips", tmp_path / "clips")
    rows = [f"{path.relative_to(tmp_path)},{path.parts[-3]}" for path in sorted(tmp_path.glob("clips/*/*/1.mp4"))]
    (tmp_path / "list.csv").write_text("\n".join(["audio,command", *rows]))
    assert main(["train", str(tmp_path / "list.csv"), "-o", str(tmp_path / "m.avedge"), "--method", method]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "another method" in line
