"""A rule goes only when someone removes it."""

import lzma
import shutil
import unicodedata
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import avedge
from avedge.errors import ClipError
from avedge.media.clips import as_label
from avedge.media.rule_file import keep_rules, parse, read_rules
from avedge.rules import NO_RULE, RULES, Ruling, in_force

RULED = {"come here": "both", "stop": "priority"}


@pytest.fixture
def clips(demo_clips, tmp_path):
    return shutil.copytree(demo_clips, tmp_path / "clips", ignore=shutil.ignore_patterns("synthetic-[23]", "* right"))


@pytest.fixture
def train(cli, clips, tmp_path):
    """Gives the rules of the model that it writes."""

    def call(*options, source=clips, model="robot.avedge"):
        status, _, call.said = cli("train", source, "-o", tmp_path / model, "--voice=mfcc", *options)
        assert status == 0, call.said
        return avedge.load(tmp_path / model).commands.rules

    assert call("--priority=stop", "--both=come here") == RULED
    return call


def test_the_folder_keeps_them_for_any_model_and_for_python(train, clips):
    assert train(model="new.avedge") == avedge.train(clips, voice="mfcc").commands.rules == RULED
    alone = avedge.evaluate(clips, voice="mfcc").rates("voice", "come here")
    assert alone.hits.count == 0 < alone.accuracy.count


def test_the_model_keeps_them_for_a_folder_that_lacks_them(train, clips):
    (clips / "commands.toml").unlink()
    assert train() == in_force(read_rules(clips)) == RULED


def test_the_model_keeps_them_for_a_list_even_while_a_command_is_left_out(train, clips, tmp_path):
    def listed(*names):
        rows = [f"{path},{name}" for name in names for path in clips.glob(f"{name}/*/*")]
        (tmp_path / "list.csv").write_text("\n".join(["path,command", *rows]))
        return tmp_path / "list.csv"

    assert train(source=listed("come here", "turn left")) == {"come here": "both"}
    assert "'stop' is marked priority but has no takes" in train.said
    assert train(source=listed("come here", "turn left", "stop")) == RULED
    assert not (tmp_path / "commands.toml").exists()


def test_a_removal_or_a_change_also_reaches_an_older_model(train, tmp_path):
    shutil.copy(tmp_path / "robot.avedge", tmp_path / "older.avedge")
    changed = {"come here": "voice-only"}
    assert train("--no-rule=stop", "--voice-only=come here") == train() == train(model="older.avedge") == changed


def test_training_again_with_the_same_options_gives_the_same_files(train, clips, tmp_path):
    before = [path.read_bytes() for path in (tmp_path / "robot.avedge", clips / "commands.toml")]
    train("--priority=stop", "--both=come here")
    assert [path.read_bytes() for path in (tmp_path / "robot.avedge", clips / "commands.toml")] == before


def test_a_failed_training_stores_no_rule(train, cli, clips, tmp_path):
    for option in ("--priority=stpo", "--no-rule=stpo"):
        status, _, err = cli("train", clips, "-o", tmp_path / "robot.avedge", "--voice=mfcc", "--no-rule=stop", option)
        assert (status, "'stpo'" in err) == (1, True)
    assert in_force(read_rules(clips)) == RULED


def test_an_edit_by_hand_counts_and_its_comments_stay(train, clips):
    path = clips / "commands.toml"
    path.write_text(path.read_text().replace('"both"', '"voice-only"  # no camera at night'))
    assert train() == RULED | {"come here": "voice-only"}
    assert "# no camera at night" in path.read_text()
    path.write_bytes('\ufeff# Mine\r\nStop.rule = "None"\r\n["Turn  left"]\r\nrule = "Voice only"\r\n'.encode())
    assert train("--both=turn left") == train() == {"come here": "voice-only", "turn left": "both"}
    assert "# Mine" in path.read_text()


def test_a_model_of_the_first_release_hands_its_rules_on(cli, repo, clips, tmp_path):
    (model := tmp_path / "old.avedge").write_bytes(
        lzma.decompress((repo / "tests/released/format-1/commands.avedge.xz").read_bytes())
    )
    rules = avedge.load(model).commands.rules
    assert cli("train", clips, "-o", model, "--voice=mfcc")[0] == 0
    assert rules and in_force(read_rules(clips)) == rules
    assert avedge.load(model).commands.rules["stop"] == rules["stop"]


@pytest.mark.parametrize(("folder", "typed"), [("NFC", "NFD"), ("NFD", "NFC"), ("NFD", "NFD")])
def test_a_name_may_be_typed_in_either_unicode_form(cli, clips, tmp_path, folder, typed):
    (clips / "stop").rename(clips / unicodedata.normalize(folder, "arrêt"))
    name = unicodedata.normalize(typed, "arrêt")
    assert cli("train", clips, "-o", tmp_path / "m.avedge", "--voice=mfcc", "--priority", name)[0] == 0
    assert avedge.load(tmp_path / "m.avedge").commands.rules == {unicodedata.normalize("NFC", "arrêt"): "priority"}


@pytest.mark.parametrize(
    "text",
    [
        'stop = "priority"',
        '[stop]\nrule = "urgent"',
        '[stop]\nrules = "both"',
        "[stop",
        'a.rule = "both"\nA.rule = "both"',
    ],
)
def test_a_file_in_doubt_stops_training_and_is_left_as_it_is(cli, clips, tmp_path, text):
    (clips / "commands.toml").write_text(text)
    status, _, err = cli("train", clips, "-o", tmp_path / "m.avedge", "--voice=mfcc", "--priority=stop")
    assert (status, len(err.splitlines()), "commands.toml" in err) == (1, 1, True)
    assert (clips / "commands.toml").read_text() == text


_NAMES = st.text(st.characters(codec="utf-8"), max_size=12).map(as_label).filter(bool)


@given(st.lists(st.tuples(_NAMES, st.sampled_from([*RULES, NO_RULE])), max_size=4))
def test_any_name_stays_text(tmp_path_factory, changes):
    folder = tmp_path_factory.mktemp("rules")
    for revision, (name, rule) in enumerate(changes, 1):
        keep_rules(folder, {name: Ruling(rule, revision)})
        assert Ruling(rule, revision) in read_rules(folder).values()
    assert read_rules(folder).keys() <= {name for name, _ in changes}


_LINES = ["[a]", "[[a]]", '[""]', "[a.rule]", 'rule = "both"', "rule = 1", "revision = -1", "revision = true", "a = {}"]


@given(st.lists(st.sampled_from(_LINES) | st.text(max_size=8), max_size=4))
def test_any_text_gives_rules_or_a_message(lines):
    with suppress(ClipError):
        for ruling in parse("\n".join(lines), "it").rulings.values():
            assert ruling.rule in (*RULES, NO_RULE) and ruling.revision >= 0
