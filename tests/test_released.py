"""What users of an earlier release hold must still work. docs/development.md has the rule."""

import json
import lzma
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import avedge
from avedge.live.settings import read_settings
from avedge.media.clips import find_clips
from avedge.model.file import FORMAT_VERSION
from avedge.rules import PRIORITY, in_force

RELEASED = Path(__file__).with_name("released")
RECORDED = {path.parent: json.loads(path.read_text()) for path in sorted(RELEASED.glob("format-*/recorded.json"))}
MODELS = [folder / name for folder, recorded in RECORDED.items() for name in recorded["models"]]
# Format 1 stored these, which nothing read: a comparison's name in the default method, and weights in the paper's.
UNUSED = {"chi2", ((1,), np.float32(1).tobytes())}
each_format = pytest.mark.parametrize("folder", RECORDED, ids=lambda folder: folder.name)


def leaves(tree, place=()):
    if not isinstance(tree, dict | list):
        return {place: tree}
    items = tree.items() if isinstance(tree, dict) else enumerate(tree)
    return {deeper: leaf for key, item in items for deeper, leaf in leaves(item, (*place, key)).items()}


def contents(path):
    """Every value and array of a model file. A migration may move them, but must keep each."""
    tensors = safetensors.numpy.load_file(path)
    values = leaves(json.loads(tensors["manifest"].tobytes())["model"]).values()
    return Counter((tensors[v].shape, tensors[v].tobytes()) if v in tensors else v for v in values if v is not None)


def test_every_earlier_format_has_a_folder():
    """The present one gets its folder as it is released."""
    assert {folder.name for folder in RECORDED} >= {f"format-{n}" for n in range(1, FORMAT_VERSION)} | {"format-1"}


@each_format
def test_no_file_is_left_untried(folder):
    models, clips = RECORDED[folder]["models"], RECORDED[folder]["clips"]
    tried = {"recorded.json", "avedge.toml", *models, *clips, *(clip for each in models.values() for clip in each)}
    assert {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()} == tried


@pytest.mark.parametrize("packed", MODELS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_model_opens_whole_and_answers_as_it_did(packed, tmp_path, cli):
    (path := tmp_path / "old.avedge").write_bytes(lzma.decompress(packed.read_bytes()))
    model = avedge.load(path)
    model.save(tmp_path / "new.avedge")
    assert (contents(path) - contents(tmp_path / "new.avedge")).keys() <= UNUSED
    assert cli("inspect", path)[0] == 0
    for clip, answer in RECORDED[packed.parent]["models"][packed.name].items():
        if in_force(model.rulings).get(answer["command"]) == PRIORITY:  # it fires before the other stream has its say
            answer = {key: value for key, value in answer.items() if key != "streams"}
        then, now = leaves(answer), leaves(asdict(model.classify(packed.parent / clip)))
        assert {place: now[place] for place in then} == pytest.approx(then, abs=0.03)  # decoders and SIMD levels vary


@each_format
def test_the_settings_mean_what_they_did(folder):
    settings = leaves(asdict(read_settings(folder / "avedge.toml")))
    for place, value in leaves(RECORDED[folder]["settings"]).items():
        assert settings[place] == (folder / value if isinstance(settings[place], Path) else value)


@each_format
def test_the_clips_have_the_labels_that_they_had(folder):
    clips, problems = find_clips(folder / "clips", labelled=True)
    labels = {clip.audio.relative_to(folder).as_posix(): [clip.command, clip.person] for clip in clips}
    assert (labels, problems) == (RECORDED[folder]["clips"], [])
