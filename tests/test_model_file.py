import json
import pickle
from dataclasses import replace

import numpy as np
import onnx
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

import avedge
from avedge.errors import ModelFileError
from avedge.features.gesture import describe
from avedge.model import file
from avedge.stream.endpointer import Endpointing
from rigs.takes import only


def test_a_loaded_model_answers_and_saves_exactly_as_the_trained_one(demo_model, demo_model_file, demo_clips, tmp_path):
    loaded, clip = avedge.load(demo_model_file), demo_clips / "stop" / "synthetic-1" / "1.mp4"
    assert loaded.classify(clip) == demo_model.classify(clip)
    loaded.save(tmp_path / "again.avedge")
    assert (tmp_path / "again.avedge").read_bytes() == demo_model_file.read_bytes()


@settings(max_examples=60)
@given(share=st.floats(0, 1, exclude_max=True), header=st.booleans(), cut=st.booleans(), flip=st.integers(1, 255))
def test_a_cut_or_altered_file_is_refused_by_name(demo_model_file, share, header, cut, flip):
    content = bytearray(demo_model_file.read_bytes())
    place = int(share * (len(content[: content.index(b"}}")]) if header else len(content)))
    content[place] ^= flip
    broken = demo_model_file.with_name("broken.avedge")
    broken.write_bytes(content[:place] if cut else content)
    with pytest.raises(ModelFileError, match=r"broken\.avedge"):
        avedge.load(broken)


def test_a_newer_format_is_refused(demo_model, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(file, "FORMAT_VERSION", file.FORMAT_VERSION + 1)
        demo_model.save(tmp_path / "new.avedge")
    with pytest.raises(ModelFileError, match=r"new\.avedge: was made by a newer avedge \(its format is 3.* up to 2"):
        avedge.load(tmp_path / "new.avedge")


@pytest.mark.parametrize(("change", "remedy"), [(1, "train it again"), (-1, "upgrade avedge")])
def test_a_release_that_describes_gestures_otherwise_refuses_only_models_with_them(
    demo_model, demo_model_file, tmp_path, monkeypatch, change, remedy
):
    only(demo_model, "voice").save(tmp_path / "voice.avedge")
    taught = describe.VERSION
    monkeypatch.setattr(describe, "VERSION", taught + change)
    with pytest.raises(ModelFileError, match=rf"demo\.avedge: needs version {taught} of the dense desc.*; {remedy}"):
        avedge.load(demo_model_file)
    assert avedge.load(tmp_path / "voice.avedge").inputs == ("voice",)


def test_loading_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    (tmp_path / "trap.avedge").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(ModelFileError):
        avedge.load(tmp_path / "trap.avedge")
    assert not (tmp_path / "sprung").exists()


def test_other_files_are_refused_by_name(tmp_path):
    safetensors.numpy.save_file({"weights": np.ones(3)}, tmp_path / "other.safetensors")
    hollow = {"manifest": np.frombuffer(b'{"format": 2, "kind": "commands", "model": {}}', np.uint8)}
    hollow["sha256"] = np.frombuffer(file._checksum(hollow), np.uint8)
    safetensors.numpy.save_file(hollow, tmp_path / "hollow.avedge")
    for name in ("other.safetensors", "hollow.avedge", "missing.avedge", "."):
        with pytest.raises(ModelFileError, match=str(tmp_path / name)):
            avedge.load(tmp_path / name)


def test_any_safetensors_reader_can_see_what_a_model_is(demo_model_file):
    manifest = json.loads(safetensors.numpy.load_file(demo_model_file)["manifest"].tobytes())
    assert (manifest["format"], manifest["kind"]) == (2, "commands")
    assert "turn left" in manifest["model"]["commands"]["names"]


def test_a_failed_write_leaves_the_old_model_and_no_litter(demo_model, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    demo_model.save(tmp_path / "robot.avedge")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(ModelFileError, match="No space left"):
        replace(demo_model, people=99).save(tmp_path / "robot.avedge")
    assert avedge.load(tmp_path / "robot.avedge").people == 3
    assert [path.name for path in tmp_path.iterdir()] == ["robot.avedge"]


def test_the_file_holds_the_constants_that_decide_an_answer(demo_model, demo_clips, tmp_path):
    """So a release that changes a default leaves stored models as they were."""
    voice, classifier, clip = (
        demo_model.streams["voice"],
        demo_model.classifiers["voice"],
        next(demo_clips.rglob("1.mp4")),
    )
    costly = replace(classifier.kernel, dtw=replace(classifier.kernel.dtw, step_costs=(0.5, 0, 0.5, 0.9)))
    deaf = onnx.load_from_string(voice.endpointing.encoder)
    next(node for node in deaf.graph.node if node.op_type == "Sigmoid").op_type = "Neg"
    for change in (
        {"commands": replace(demo_model.commands, fusion=replace(demo_model.commands.fusion, agreement=1))},
        {"streams": demo_model.streams | {"voice": replace(voice, templates=replace(voice.templates, least_score=2))}},
        {"classifiers": demo_model.classifiers | {"voice": replace(classifier, kernel=costly)}},
        {"streams": demo_model.streams | {"voice": replace(voice, endpointing=Endpointing(deaf.SerializeToString()))}},
    ):
        (changed := replace(demo_model, **change)).save(tmp_path / "m.avedge")
        assert avedge.load(tmp_path / "m.avedge").classify(clip) == changed.classify(clip) != demo_model.classify(clip)
