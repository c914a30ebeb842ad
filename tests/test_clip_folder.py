"""Adding, deleting and restoring takes."""

import errno
import ntpath
import os
import shutil
import stat
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from pathlib import PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avedge.errors import ClipError, SettingError
from avedge.media.clips import as_label, find_clips, folder_label, folder_name, is_visible
from avedge.teach.folder import ClipFolder

is_reserved = getattr(ntpath, "isreserved", lambda name: PureWindowsPath(name).is_reserved())  # from Python 3.13

AWKWARD = ["../x", "..", ".", "/etc", "<script>", "قف", "a\\b", "50%", "%2F", "NUL", "lost+found", "-x", "go.", "C:"]


@pytest.fixture
def folder(tmp_path):
    return ClipFolder(tmp_path / "home" / "clips")


def contents(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", AWKWARD)
def test_a_name_stays_a_name(name, folder, tmp_path):
    path = folder.add(name, name, b"take", ".wav")
    assert path.resolve().parents[2] == folder.root
    (clip,), problems = find_clips(folder.root, labelled=True)
    assert (clip.command, clip.person, problems) == (name, name, [])
    assert len(contents(tmp_path)) == 1


@given(
    st.lists(st.sampled_from([*AWKWARD, "%", "2", "5", "E", " ", "con", "@eadir"]) | st.text(max_size=3)).map("".join)
)
def test_any_label_has_a_folder_that_every_system_takes_and_that_gives_it_back(text):
    if (label := as_label(text)) and label.isprintable():
        name = folder_name(label)
        assert folder_label(name) == label
        assert is_visible(name)
        assert not (set(name) & set('/\\:*?"<>|') or name.endswith(".") or is_reserved(name))


def test_a_folder_that_a_person_named_is_read_as_it_stands():
    assert [folder_label(name) for name in ("100%", "a%20b", "what?", "%41")] == ["100%", "a%20b", "what?", "%41"]


@pytest.mark.parametrize("name", ["", "  ", "\u200b", "a\0b", "\x1b[2J", "\udc80", "\u202epots", "ق" * 101])
def test_what_is_no_name_is_refused(name, folder):
    with pytest.raises(SettingError, match="name"):
        folder.add(name, None, b"take", ".wav")
    assert not folder.root.exists()


def test_names_that_differ_in_case_or_unicode_form_share_the_folder_that_is_there(folder):
    decomposed = unicodedata.normalize("NFD", "Arrêt")
    (folder.root / decomposed / "Zoë").mkdir(parents=True)
    path = folder.add(" ARRÊT ", unicodedata.normalize("NFD", "zoë"), b"1", ".wav")
    assert path == folder.root / decomposed / "Zoë" / "1.wav"
    assert folder.add("_OTHER", "ZOË", b"2", ".wav") == folder.root / "_other" / "Zoë" / "1.wav"
    assert folder.command("arrêt") == "Arrêt"


def test_takes_that_are_added_at_once_overwrite_nothing(folder):
    (folder.root / "stop").mkdir(parents=True)
    (folder.root / "stop" / "2.WAV").write_bytes(b"old")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: folder.add("stop", None, b"%d" % number, ".wav"), range(24)))
    assert sorted(contents(folder.root).values()) == sorted([b"old", *(b"%d" % number for number in range(24))])


def test_undo_brings_takes_back_beside_one_that_took_their_name(folder):
    folder.add("go", None, b"go", ".wav")
    folder.add("stop", "ana", b"old", ".wav")
    ticket = folder.delete(["stop/ana/1.wav"])
    clips, problems = folder.clips()
    assert ([clip.command for clip in clips], problems) == (["go"], [])
    folder.add("Stop", "ana", b"new", ".wav")
    folder.forget_deleted()
    folder.restore(ticket)
    assert contents(folder.root) == {"go/1.wav": b"go", "Stop/ana/1.wav": b"new", "Stop/ana/2.wav": b"old"}


def test_deleted_takes_are_gone_for_good_in_the_end(folder):
    folder.add("stop", None, b"take", ".wav")
    ticket = folder.delete(["stop/1.wav"])
    folder.forget_deleted(0)
    assert not any(folder.root.iterdir())
    for late in (ticket, "..", ""):
        with pytest.raises(ClipError, match="too late"):
            folder.restore(late)


def test_only_takes_within_the_folder_can_be_named(folder):
    folder.add("stop", None, b"take", ".wav")
    (outside := folder.root.parent / "private.wav").touch()
    (folder.root / "stop" / "notes.txt").touch()
    for name in ("../private.wav", str(outside), "stop/notes.txt", "stop", "stop/\0.wav", ""):
        with pytest.raises(ClipError, match="no such take"):
            folder.delete(["stop/1.wav", name])
    assert folder.take("stop/1.wav").exists()


def test_a_full_disk_loses_nothing_and_leaves_nothing(folder, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    folder.add("go", None, b"go", ".wav")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(ClipError, match="disk is full"):
        folder.add("stop", "ana", b"take", ".wav")
    assert [path.name for path in folder.root.rglob("*")] == ["go", "1.wav"]
    usage = shutil.disk_usage(folder.root)._replace(free=1_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(ClipError, match="disk is full"):
        folder.check_room()


def test_new_folders_stay_open_to_the_group_that_shares_the_root(folder):
    folder.root.mkdir(parents=True)
    folder.root.chmod(0o2770)
    path = folder.add("stop", "ana", b"take", ".wav")
    assert all(each.stat().st_mode & stat.S_IWGRP for each in path.parents[:2])
