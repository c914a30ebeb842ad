"""Exported graphs against the native models."""

import json
import re
import subprocess
import sys
import wave
from dataclasses import asdict, replace

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

import avedge
from avedge.errors import ModelFileError
from avedge.features.runtime import open_graph
from avedge.learn.export import commands as exporting
from avedge.learn.export import export, register_converters
from avedge.learn.export.check import check_commands, reference_probes, run, sources_of
from avedge.learn.export.commands import command_graph
from avedge.learn.fitting import fit
from avedge.learn.graph import Graph
from avedge.learn.paper import CWS, BagOfWords, Settings
from avedge.learn.paper.choice import choose
from avedge.learn.paper.estimators import METHODS
from avedge.learn.setup import Setup
from avedge.learn.words.noise import with_white_noise
from avedge.learn.words.settings import WordSettings
from avedge.model.classifier import Scores
from avedge.model.decision import Commands
from avedge.model.dtw import DtwTerm
from avedge.model.graph_inputs import inputs_for
from avedge.model.paper.forms import FAMILIES
from avedge.rules import RULES
from rigs.takes import only, take
from talking import TAUGHT, say, write_clip, write_list

SAID = ("come here", "turn left", "stop")
SIZES = (("voice", 3), ("gesture", 5))


@pytest.fixture(scope="module")
def paper_takes(demo_clips):
    return Setup.of({"method": "cat"}).read(demo_clips, False)


@pytest.fixture(scope="module")
def paper_probes(paper_takes):
    model = paper_model(paper_takes, "cat", "chi2")
    return [sources_of(model, take(command).clip) for command in SAID]


def paper_model(paper_takes, method, kernel):
    takes, streams = paper_takes
    choice = choose(method, f"{kernel}={FAMILIES[kernel].usual}", Settings(codewords=30, codebook_rounds=2))
    return fit(takes[::3] + takes[1::3], streams, {}, 0, progress=False, choice=choice)


def test_the_graph_alone_gives_what_classify_gives(cli, demo_model, demo_model_file, tmp_path):
    status, out, _ = cli("export", demo_model_file, "-o", tmp_path / "robot.onnx")
    assert status == 0
    assert re.search(r"the same \d+ decisions \([1-9]", out)
    graph = onnx.load(tmp_path / "robot.onnx")
    assert [(each.domain, each.version) for each in graph.opset_import] == [("", 17)]
    facts = {each.key: json.loads(each.value) for each in graph.metadata_props}
    assert facts["thresholds"]["voice"] == json.loads(json.dumps(asdict(demo_model.classifiers["voice"].calibration)))

    session = open_graph(graph.SerializeToString())
    for command in SAID:
        results = run(session, inputs_for(session, sources_of(demo_model, take(command).clip)))
        answer = demo_model.classify(take(command).clip)
        assert facts["commands"][results["command"]] == answer.command == command
        assert results["confidence"] == pytest.approx(answer.confidence, abs=1e-3)
        assert results["weights"] == pytest.approx([answer.streams[s].weight for s in facts["streams"]], abs=1e-3)
    nothing = run(session, inputs_for(session, {}))
    assert (nothing["command"], nothing["best"], nothing["confidence"]) == (-1, -1, 0)


@pytest.mark.network
def test_the_default_encoder_exports_with_takes_to_ignore(demo_clips, tmp_path):
    takes, streams = Setup.of({"method": "aud", "voice": "whisper-tiny"}).read(demo_clips, False)
    clips = [replace(t.clip, command="_other") if t.command == "turn right" else t.clip for t in takes]
    model = fit([replace(t, clip=c) for t, c in zip(takes, clips, strict=True)][1:], streams, {}, 0, progress=False)
    assert "turn right" not in model.commands.names
    agreement = export(model, tmp_path / "robot.onnx")
    assert 0 < agreement.accepted < agreement.decisions


@pytest.mark.parametrize("kernel", FAMILIES)
@pytest.mark.parametrize("method", ["aud", "vid", "cat", "cws", "mkl"])
def test_every_method_and_kernel_of_the_paper(paper_takes, paper_probes, method, kernel):
    model = paper_model(paper_takes, method, kernel)
    probes = [{stream: probe[stream] for stream in model.streams} for probe in paper_probes]
    assert check_commands(model, command_graph(model), probes).decisions >= 6


@pytest.mark.parametrize("fault", ["scores", "codewords", "decision"])
def test_a_graph_that_differs_is_not_written(demo_model, fault, monkeypatch, tmp_path):
    voice = demo_model.classifiers["voice"]
    (term,), commands = voice.kernel.histograms, demo_model.commands
    if fault == "scores":
        voice = replace(voice, svms=replace(voice.svms, intercepts=voice.svms.intercepts + 0.003))
    elif fault == "codewords":
        term = replace(term, stored_codebook=term.stored_codebook[::-1])
        voice = replace(voice, kernel=replace(voice.kernel, histograms=(term,)))
    else:
        commands = replace(commands, classes={stream: each[::-1] for stream, each in commands.classes.items()})
    wrong = replace(demo_model, commands=commands, classifiers=demo_model.classifiers | {"voice": voice})
    monkeypatch.setattr(exporting, "command_graph", lambda _, **options: command_graph(wrong, **options))
    (path := tmp_path / "robot.onnx").write_text("old")
    with pytest.raises(ModelFileError, match=fault):
        export(demo_model, path)
    assert path.read_text() == "old"


@pytest.mark.parametrize("method", ["default", "aud", "vid", "mkl"])
def test_acceptance_is_checked_even_if_the_model_rejects_every_clip(demo_model, paper_takes, method, tmp_path):
    model = demo_model if method == "default" else paper_model(paper_takes, method, "chi2")
    agreement = check_commands(model, command_graph(model, with_encoder=False), reference_probes(model))
    assert agreement.accepted >= len(model.names)
    if method == "default":
        stranger = write_clip(tmp_path / "other.mkv", say(TAUGHT[0], 0)[0])
        assert model.classify(stranger, sensitivity=1).command is None
        assert export(model, tmp_path / "robot.onnx", stranger).accepted >= len(model.names)


def test_export_never_overwrites_the_model(cli, demo_model_file):
    status, _, err = cli("export", demo_model_file, "-o", demo_model_file)
    assert (status, len(err.splitlines())) == (1, 1)


@pytest.mark.parametrize("steps", [1, 2, 7, 30, 90])
def test_dtw_at_awkward_lengths(steps):
    random = np.random.default_rng(steps)
    embeddings, *templates = (random.normal(size=(n, 6)).astype(np.float32) / 3 for n in (steps, 1, 4, 12, 25, 60))
    term, op = DtwTerm.of(templates), Graph()
    traced, nearest = op.input("embeddings", ["steps", 6]), op.input("nearest", ["count"], np.int64)
    outputs = {"similarities": (term.similarities(traced), [5]), "verified": (term.verify(traced, nearest), [2])}
    session = open_graph(op.finish(outputs))
    for rows in ([3, 2, 4, 1], [0], [4, 1]):
        similarities, verified = session.run(None, {"embeddings": embeddings, "nearest": np.array([*rows, -1])})
        assert similarities == pytest.approx(term.similarities(embeddings), abs=1e-5)
        assert verified == pytest.approx(term.verify(embeddings, np.array(rows)), abs=1e-5)


def test_traced_code_cannot_branch_on_a_value():
    with pytest.raises(TypeError, match="must not branch"):
        max(Graph().input("x", []), 0)


@settings(max_examples=25)
@given(
    rules=st.dictionaries(st.sampled_from("abcd"), st.sampled_from(RULES)),
    voice=st.sampled_from([(0, 1, 2, 3), (0, 0, 1, 2), (0, 1, 2, -1)]),
    gesture=st.sampled_from([(0, 1, 2, 3), (0, 1, 1, 2), (-1, 0, 1, 2)]),
)
def test_decisions_are_the_same_under_any_rules(rules, voice, gesture):
    commands, errors = Commands(tuple("abcd"), {"voice": voice, "gesture": gesture}, rules), (0.03, 0.1)
    op, present, traced = Graph(), {}, {}
    for (stream, classes), error in zip(commands.classes.items(), errors, strict=True):
        present[stream] = op.input(f"{stream}?", [], bool)
        traced[stream] = Scores(
            op.input(stream, [max(classes) + 1], float), error, op.input(f"{stream} quality", [], float)
        )
    outcome = commands.fuse(traced, commands.fusion.threshold(op.input("sensitivity", [], float)), present, present)
    session = open_graph(op.finish({name: (getattr(outcome, name), []) for name in ("command", "best", "confidence")}))
    random = np.random.default_rng(0)
    for _ in range(150):
        inputs, scores = {"sensitivity": random.random()}, {}
        for (stream, classes), error in zip(commands.classes.items(), errors, strict=True):
            llrs, quality = random.normal(-2, 4, max(classes) + 1), random.choice([1, 0.6, 0.2, 0.0])
            inputs |= {stream: llrs, f"{stream} quality": quality, f"{stream}?": random.random() < 0.8}
            if inputs[f"{stream}?"]:
                scores[stream] = Scores(llrs, error, quality)
        if not scores:
            continue
        command, best, confidence = session.run(None, {name: np.asarray(value) for name, value in inputs.items()})
        native, names = commands.decide(scores, inputs["sensitivity"]).answer, [*commands.names, None]
        assert (names[command], names[best]) == (native.command, native.best)
        assert confidence == pytest.approx(native.confidence, abs=1e-9)


@pytest.mark.parametrize("kernel", FAMILIES)
@pytest.mark.parametrize("method", METHODS)
def test_a_users_pipeline_converts(method, kernel):
    from skl2onnx import to_onnx

    register_converters()
    classes = np.arange(30) % 3
    rows = (np.random.default_rng(0).random((30, 12)) + np.eye(12)[classes] + np.eye(12)[-classes - 1]).astype("f")
    labels = np.array(["go", "قف", "left"])[classes] if kernel == "chi2" else classes * 10
    estimator = METHODS[method](*(kernel, None) * (2 if method in ("CWS", "MKL") else 1), split=6, C=10)
    pipeline = make_pipeline(Normalizer("l1"), estimator).fit(rows[:21], labels[:21])
    label, scores = open_graph(to_onnx(pipeline, rows[:1]).SerializeToString()).run(None, {"X": rows})
    assert label.tolist() == pipeline.predict(rows).tolist()
    assert scores == pytest.approx(estimator.class_scores(pipeline[0].transform(rows)), abs=1e-3)


def test_a_pipeline_converts_from_two_streams_of_descriptors():
    from skl2onnx import to_onnx
    from skl2onnx.common.data_types import FloatTensorType

    register_converters()
    random, classes = np.random.default_rng(0), np.arange(18) % 3
    streams = {name: (random.normal(size=(18, 20, n)) + classes[:, None, None]).astype("f") for name, n in SIZES}
    clips = list(zip(*streams.values(), strict=True))
    pipeline = make_pipeline(BagOfWords(8), CWS()).fit(clips, classes)
    types = [(name, FloatTensorType([None, None, n])) for name, n in SIZES]
    label, scores = open_graph(to_onnx(pipeline, initial_types=types).SerializeToString()).run(None, streams)
    assert label.tolist() == pipeline.predict(clips).tolist()
    assert scores == pytest.approx(pipeline[1].class_scores(pipeline[0].transform(clips)), abs=1e-3)


def test_a_word_model_gives_likelihoods_that_decode_to_its_words(cli, tmp_path):
    rows = [(write_clip(tmp_path / f"{n}.mkv", *say(text, n)), text, f"{n % 2}") for n, text in enumerate(TAUGHT)]
    model = avedge.train(write_list(tmp_path / "list.csv", rows), words=WordSettings(mixtures=2))
    model.save(tmp_path / "words.avedge")
    for check in ([], ["--check-with", rows[0][0]]):
        assert cli("export", tmp_path / "words.avedge", "-o", tmp_path / "words.onnx", *check)[0] == 0
    session, readers = open_graph((tmp_path / "words.onnx").read_bytes()), set()
    inputs, facts = inputs_for(session, {}), session.get_modelmeta().custom_metadata_map
    for snr_db in (40, 0):
        sound = with_white_noise(say(TAUGHT[0], 99)[0], snr_db, np.random.default_rng(0))
        results = run(session, inputs | {"voice_samples": sound})
        readers.add(reader := int(results["voice_reader"]))
        penalty = json.loads(facts["readers"])["voice"][reader]["penalty"]
        path = model.lexicon.decode(results["voice_log_likelihoods"], penalty)
        assert " ".join(model.lexicon.spelled(path)) == model.recognise(sound, []).best
        assert len(results["lips_log_likelihoods"]) == 0
    assert len(readers) == 2


@pytest.mark.parametrize("streams", [["voice"], ["voice", "gesture"]])
def test_the_example_in_the_docs_runs_without_avedge_or_warnings(repo, demo_model, tmp_path, streams):
    example = re.search(r"```python\n(.*?)```", (repo / "docs/export.md").read_text(), re.S)[1]
    model = only(demo_model, *streams)
    export(model, tmp_path / "robot.onnx")
    said = sources_of(model, take("stop").clip)["voice"]
    with wave.open(str(tmp_path / "take.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes((said.samples * 32767).astype("<i2").tobytes())
    script = f"import sys; sys.modules['avedge'] = None\n{example}"
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, text=True, capture_output=True)
    assert (result.stdout.split()[:1], result.stderr) == (["stop"], "")
