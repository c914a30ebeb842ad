"""`avedge pull` through a real sshd, on which each robot is a home folder."""

import hashlib
import io
import json
import unicodedata
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avedge.fleet.pull import Pulled, Puller
from avedge.fleet.ssh import BoardError
from avedge.media.rule_file import keep_rules, read_rules
from avedge.rules import Ruling, in_force
from avedge.teach.folder import ClipFolder
from rigs import sshd as sshd_rig


def fill(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def takes_in(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.glob("*/**/*") if path.is_file()}


@pytest.fixture
def pull(cli, tmp_path):
    (folder := tmp_path / "ssh").mkdir()
    with sshd_rig.Sshd(folder) as server:
        for robot in ("a", "b", "bare"):
            (tmp_path / robot).mkdir()
            server.give_home(robot, tmp_path / robot)
        yield lambda *arguments: cli("pull", "--ssh-config", server.config, *arguments, tmp_path / "clips")


@pytest.mark.rig(*sshd_rig.PROGRAMS)
def test_two_robots_with_the_same_file_names_are_merged_once(pull, tmp_path):
    clips = tmp_path / "clips"
    fill(clips, {"stop/ana/1.wav": b"laptop", "stop/ana/A-1.WAV": b"mine", "arrêt/1.wav": b"both"})
    fill(
        tmp_path / "a/clips",
        {"stop/ana/1.wav": b"a", "go/1.mp4": b"go", ".avedge-deleted/1/go/2.wav": b"x", "go/x.txt": b"x"},
    )
    decomposed = unicodedata.normalize("NFD", "Arrêt")
    fill(tmp_path / "b/clips", {"STOP/Ana/1.wav": b"b", f"{decomposed}/1.wav": b"both", f"{decomposed}/2.wav": b"b2"})
    (tmp_path / "b/clips/STOP/link.wav").symlink_to(tmp_path / "ssh/user")
    assert pull("a", "b") == (0, "a: 2 new, 0 here already\nb: 2 new, 1 here already\n", "")
    merged = takes_in(clips)
    assert merged == {
        "stop/ana/1.wav": b"laptop",
        "stop/ana/A-1.WAV": b"mine",
        f"stop/ana/a-{hashlib.sha256(b'a').hexdigest()[:8]}.wav": b"a",
        "stop/ana/b-1.wav": b"b",
        "go/a-1.mp4": b"go",
        "arrêt/1.wav": b"both",
        "arrêt/b-2.wav": b"b2",
    }
    assert pull("b", "a")[1] == "b: 0 new, 3 here already\na: 0 new, 2 here already\n"
    assert takes_in(clips) == merged

    (clips / "stop/ana/b-1.wav").rename(clips / "go/relabelled.wav")
    (clips / "arrêt/b-2.wav").unlink()
    assert pull("b")[1].startswith("b: 0 new, 2 here already, 1 pulled before and removed")
    assert pull("--again", "b")[1].startswith("b: 1 new")


@pytest.mark.rig(*sshd_rig.PROGRAMS)
def test_a_take_that_was_moved_on_the_board_moves_here_and_one_that_was_moved_here_stays(pull, tmp_path):
    board, clips = tmp_path / "a/clips", tmp_path / "clips"
    fill(board, {"go/1.wav": b"1", "go/2.wav": b"2", "go/3.wav": b"3", "stop/1.wav": b"4", "_other/1.wav": b"5"})
    pull("a")
    (board / "go/1.wav").rename(board / "stop/9.wav")
    (clips / "go/a-2.wav").rename(clips / "stop/mine.wav")
    assert pull("a") == (0, "a: 0 new, 4 here already, 1 moved as on the board\n", "")
    assert pull("a") == (0, "a: 0 new, 5 here already\n", "")

    (board / "go/3.wav").rename(board / "stop/3.wav")
    (clips / "go/a-3.wav").rename(clips / "_other/3.wav")
    for _ in range(2):
        status, out, err = pull("a")
        assert (status, out, "3.wav: is a take of 'stop' on the board" in err) == (
            1,
            "a: 0 new, 4 here already\n",
            True,
        )
    assert pull("--again", "a")[0] == 0
    labels = {content: name.partition("/")[0] for name, content in takes_in(clips).items()}
    assert labels == {b"1": "stop", b"2": "stop", b"3": "stop", b"4": "stop", b"5": "_other"}


@pytest.mark.rig(*sshd_rig.PROGRAMS)
def test_a_label_in_doubt_is_named_and_the_first_releases_ledger_still_holds(pull, tmp_path):
    fill(tmp_path / "a/clips", {"stop/1.wav": b"moved", "go/2.wav": b"gone", "go/3.wav": b"two", "up/3.wav": b"two"})
    ledger = "".join(f"{hashlib.sha256(content).hexdigest()}\n" for content in (b"moved", b"gone"))
    fill(tmp_path / "clips", {"go/a-1.wav": b"moved", ".pulled": ledger.encode()})
    status, out, err = pull("a")
    assert (status, out) == (1, "a: 1 new, 0 here already, 1 pulled before and removed since (see --again)\n")
    assert "a-1.wav: is a take of 'stop' on the board" in err and "is a take of 'go' and 'up' on the board" in err


@pytest.mark.rig(*sshd_rig.PROGRAMS)
def test_rules_come_with_the_takes_and_the_later_change_wins(pull, tmp_path):
    board, clips = tmp_path / "a/clips", tmp_path / "clips"
    fill(board, {"go/1.wav": b"1"})
    keep_rules(board, {"go": Ruling("both", 1), "stop": Ruling("priority", 1)})
    assert "the rule of 'go' is now both" in pull("a")[1]
    assert in_force(read_rules(clips)) == {"go": "both", "stop": "priority"}
    keep_rules(clips, {"go": Ruling("none", 2), "up": Ruling("voice-only", 1)})
    keep_rules(board, {"stop": Ruling("none", 2), "up": Ruling("both", 1)})
    status, _, err = pull("a")
    assert (status, "'up' was set to both there, and to voice-only here" in err) == (1, True)
    assert in_force(read_rules(clips)) == {"up": "voice-only"}
    assert pull("a") == (0, "a: 0 new, 1 here already\n", "")

    fill(board, {"commands.toml": b"[go", "go/2.wav": b"2"})
    status, out, err = pull("a")
    assert (status, out, "its rules were not pulled" in err) == (1, "a: 1 new, 1 here already\n", True)


@pytest.mark.rig(*sshd_rig.PROGRAMS)
def test_what_cannot_be_pulled_is_named_and_the_rest_arrives(pull, tmp_path):
    fill(tmp_path / "a/clips", {"loose.wav": b"1", "go/empty.wav": b"", "\x1b[2J/1.wav": b"2", "%2E.%2Fx/1.wav": b"3"})
    status, out, err = pull("bare", "a")
    assert (status, out) == (1, "a: 1 new, 0 here already\n")
    for words in ("bare: it has no", "out of place", "is empty", "control characters"):
        assert words in err
    assert "\x1b" not in err
    assert [clip.command for clip in ClipFolder(tmp_path / "clips").clips()[0]] == ["../x"]
    fill(tmp_path / "it's $(here)", {"go/1.wav": b"4"})
    assert pull("--from", tmp_path / "it's $(here)", "bare")[:2] == (0, "bare: 1 new, 0 here already\n")


def test_a_forgotten_folder_is_not_made_of_a_hosts_name(cli):
    status, _, err = cli("pull", "pi@a", "pi@b")
    assert (status, "looks like a host" in err) == (1, True)


def record(parts, content=b"take", **changes):
    facts = {"parts": parts, "sha256": hashlib.sha256(content).hexdigest(), "size": len(content)} | changes
    return b"\n" + json.dumps({"avedge": facts}).encode() + b"\n" + content


def test_a_cut_connection_keeps_the_whole_takes_and_no_half(tmp_path):
    answer = b"Welcome\n" + record(["go", "1.wav"]) + record(["go", "2.wav"], b"longer")[:-1]
    with pytest.raises(BoardError, match="cut off"):
        Puller(ClipFolder(tmp_path)).receive(io.BytesIO(answer), "a", Pulled())
    assert takes_in(tmp_path) == {"go/a-1.wav": b"take"}


_PART = (
    st.sampled_from(["..", "/", "", "go", "../../x.wav", "1.wav", "1.sh", "\0", "\ud800", "%2E.", None, 1]) | st.text()
)
_RECORD = st.builds(record, st.lists(_PART, max_size=4)) | st.builds(record, _PART, size=st.integers() | st.none())


@given(st.lists(_RECORD | st.binary(max_size=20).map(b'{"avedge": '.__add__), max_size=4))
def test_no_answer_writes_anything_but_takes_within_the_folder(tmp_path_factory, records):
    root = tmp_path_factory.mktemp("pull") / "a" / "b" / "clips"
    pulled = Pulled()
    with suppress(BoardError):
        Puller(ClipFolder(root)).receive(io.BytesIO(b"".join(records)), "../robot", pulled)
    written = {path for path in root.parents[2].rglob("*") if path.is_file()} - {root / ".pulled"}
    assert written == set(pulled.new) == {clip.audio for clip in ClipFolder(root).clips()[0]}
