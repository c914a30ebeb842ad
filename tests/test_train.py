import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import avedge
from acting import RATE, commands_in, perform, teach, write_wav
from avedge.errors import ClipError, SettingError
from avedge.learn import cache
from avedge.media.clips import Clip
from avedge.media.decode import clip_sound
from avedge.stream import STREAMS
from make_demo_clips import TEACHERS

speaks = pytest.mark.rig("espeak-ng")


@pytest.fixture
def spoken(demo_clips, tmp_path):
    """The demo's clips as WAV files."""
    for path in demo_clips.rglob("*.mp4"):
        write_wav(
            tmp_path / "clips" / path.relative_to(demo_clips).with_suffix(".wav"), clip_sound(Clip("", path, None))
        )
    return tmp_path / "clips"


def test_the_same_clips_and_seed_give_the_same_file_cached_or_not(demo_clips, demo_model_file, tmp_path, monkeypatch):
    def trained(**settings):
        avedge.train(demo_clips, voice="mfcc", **settings).save(tmp_path / "m.avedge")
        return (tmp_path / "m.avedge").read_bytes()

    monkeypatch.setenv("AVEDGE_CACHE", str(tmp_path / "cache"))
    cold = trained()
    for stream in STREAMS.values():
        monkeypatch.setattr(stream, "lesson", lambda *_, **__: pytest.fail("a clip was read again"))
    assert cold == trained() == demo_model_file.read_bytes() != trained(seed=1)


def test_the_cache_goes_by_content(spoken):
    assert not any("stop" in note for note in avedge.train(spoken, voice="mfcc").advice)
    shutil.copy(spoken / "come here" / "synthetic-1" / "1.wav", spoken / "stop" / "synthetic-1" / "1.wav")
    assert any(
        "1.wav: its phrase is unlike every other take of 'stop'" in note
        for note in avedge.train(spoken, voice="mfcc").advice
    )


def test_a_damaged_cache_is_passed_over_and_what_was_used_longest_ago_goes_first(tmp_path, monkeypatch):
    monkeypatch.setenv("AVEDGE_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 2500)
    for key in "abc":
        cache.remembered(key, lambda: bytes(1000))
    for path in tmp_path.glob("*/*"):
        os.utime(path, (0, 0))
    assert [cache.remembered(key, list) for key in "ac"] == [bytes(1000)] * 2
    cache.trim()
    assert [cache.remembered(key, list) for key in "abc"] == [bytes(1000), [], bytes(1000)]
    for path in tmp_path.glob("*/*"):
        path.write_bytes(path.read_bytes()[:-2])
    assert cache.remembered("a", dict) == {}


def test_training_with_the_builtin_encoder_imports_neither_onnx_nor_plots(spoken, tmp_path):
    barred = ["onnx.helper", "matplotlib.pyplot"]
    program = f"import sys, avedge.cli; sys.exit(avedge.cli.main() or any(map(sys.modules.get, {barred})))"
    command = [sys.executable, "-c", program, "train", spoken, "-o", tmp_path / "m.avedge", "--voice", "builtin"]
    assert subprocess.run(command).returncode == 0


def test_a_mistyped_option_is_refused(demo_clips):
    with pytest.raises(TypeError, match="no option 'priorty'"):
        avedge.train(demo_clips, priorty=["stop"])


def test_advice_names_a_command_that_was_filed_under_other(spoken):
    (spoken / "_other").mkdir(exist_ok=True)
    (spoken / "stop" / "synthetic-1" / "1.wav").rename(spoken / "_other" / "misfiled.wav")
    advice = avedge.train(spoken, voice="builtin").advice
    assert any("misfiled.wav: its phrase is like 'stop'; check its label" in note for note in advice)


def test_a_cough_among_the_takes_is_refused_by_name(spoken):
    rng, (first, *_) = np.random.default_rng(0), sorted(spoken.glob("stop/*/*.wav"))
    cough = np.convolve(rng.normal(0, 0.05, 6000), np.ones(6), "same") * np.exp(-np.arange(6000) / 2500)
    write_wav(first, np.pad(cough, 8000) + rng.normal(0, 3e-4, 22_000))
    with pytest.raises(ClipError, match=r"1\.wav: its sound .* holds no phrase"):
        avedge.train(spoken, voice="mfcc")


@pytest.mark.rig("espeak-ng")
def test_other_words_among_the_takes_are_named_and_not_learned(spoken):
    write_wav(first := min(spoken.glob("stop/*/*.wav")), perform(2.5, [(0.5, "is it recording")])[0])
    model = avedge.train(spoken, voice="mfcc")
    assert [note.partition(": ")[0] for note in model.advice if "unlike every other" in note] == [str(first)]
    assert model.classify(first).command is None


@pytest.mark.parametrize(("length_s", "margin_s"), [(0.3, 0), (0.6, 0), (2, 0), (0.6, 0.5)])
@pytest.mark.parametrize("kind", ["hiss", "rumble"])
def test_steady_noise_is_no_take_and_no_command(spoken, demo_model, kind, length_s, margin_s):
    for number, rng in enumerate(np.random.default_rng(0).spawn(3)):
        noise = np.convolve(rng.normal(0, 0.02, round(length_s * RATE)), np.ones(8 if kind == "rumble" else 1), "same")
        noise = np.pad(noise, round(margin_s * RATE))
        write_wav(path := spoken / "noise" / f"{number}.wav", noise + rng.normal(0, 1e-4, len(noise)))
        assert demo_model.classify(path, sensitivity=1).command is None
    with pytest.raises(ClipError) as raised:
        avedge.train(spoken, voice="mfcc")
    assert ["a steady noise" in problem for problem in raised.value.problems] == [True] * 3


@speaks
def test_a_held_vowel_is_a_take(spoken):
    assert "ah" in avedge.train(teach(spoken, {"ah": ("aaah", None, 0)}), voice="mfcc").names


def test_training_works_where_the_cache_cannot_be_written(spoken, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("AVEDGE_CACHE", str(tmp_path / "file" / "cache"))
    assert len(avedge.train(spoken, voice="mfcc").takes) == 4


@pytest.mark.parametrize(("column", "stream"), [("audio", "voice"), ("video", "gesture")])
def test_a_model_of_one_stream(demo_clips, tmp_path, column, stream):
    rows = [f"{path},{path.parts[-3]}" for path in demo_clips.glob("*/synthetic-[12]/*.mp4")]
    (tmp_path / "list.csv").write_text("\n".join([f"{column},command", *rows]))
    model = avedge.train(tmp_path / "list.csv", voice="mfcc")
    assert list(model.streams) == [stream]
    assert [model.classify(demo_clips / name / "synthetic-3" / "1.mp4").best for name in model.takes] == list(
        model.takes
    )


def test_every_problem_is_reported_at_once(spoken):
    (spoken / "stop" / "empty.wav").touch()
    (spoken / "stop" / "cut.wav").write_bytes((spoken / "stop" / "synthetic-1" / "1.wav").read_bytes()[:20_000])
    (spoken / "stop" / "gone.wav").symlink_to("nowhere")
    write_wav(spoken / "stop" / "silent.wav", np.zeros(RATE))
    write_wav(spoken / "stop" / "blip.wav", np.sin(np.arange(200)))
    (spoken / "lonely").mkdir()
    shutil.copy(spoken / "stop" / "synthetic-1" / "1.wav", spoken / "lonely")
    (spoken / "stop" / "notes.txt").write_text("passed over")
    with pytest.raises(ClipError) as raised:
        avedge.train(spoken, voice="mfcc", priority=["halt"])
    names = ["empty.wav", "cut.wav", "gone.wav", "silent.wav", "blip.wav", "lonely: has only one", "'halt'"]
    assert [sum(name in problem for problem in raised.value.problems) for name in names] == [1] * len(names)
    assert len(raised.value.problems) == len(names)


def test_two_takes_of_one_command_are_enough(spoken):
    for path in [*spoken.glob("turn*"), *spoken.glob("*/synthetic-[23]")]:
        shutil.rmtree(path, ignore_errors=True)
    for path in spoken.rglob("3.wav"):
        path.rename(spoken.parent / f"{path.parts[-3]}.wav")
    model = avedge.train(spoken, voice="mfcc")
    assert [model.classify(spoken.parent / f"{name}.wav").command for name in model.takes] == ["come here", "stop"]
    assert any("a third take" in note for note in model.advice)
    shutil.rmtree(spoken / "come here")
    assert avedge.train(spoken, voice="mfcc").classify(spoken.parent / "stop.wav").command == "stop"
    (spoken / "stop").rename(spoken / "_other")
    with pytest.raises(ClipError, match="has no command"):
        avedge.train(spoken, voice="mfcc")


def test_too_many_takes_are_refused_before_any_is_read(tmp_path):
    (tmp_path / "a.wav").touch()
    (tmp_path / "list.csv").write_text("path,command\n" + "a.wav,go\n" * 2_501)
    with pytest.raises(ClipError, match="limit of 2,500 takes"):
        avedge.train(tmp_path / "list.csv")


def test_marks_that_cannot_be_kept_are_refused(spoken):
    with pytest.raises(SettingError, match="'stop' is marked both but its takes have no gesture"):
        avedge.train(spoken, voice="mfcc", both=["stop"])
    with pytest.raises(SettingError, match="choose one"):
        avedge.train(spoken, voice="mfcc", priority=["stop"], voice_only=["stop"])


def test_advice_names_clipped_takes_and_commands_that_are_too_alike(spoken):
    loud = spoken / "stop" / "synthetic-2" / "2.wav"
    write_wav(loud, 20 * clip_sound(Clip("", loud, None)))
    shutil.copytree(spoken / "turn left", spoken / "port")
    model = avedge.train(spoken, voice="mfcc")
    assert any(note.startswith(f"{loud}: is clipped") for note in model.advice)
    assert any("'port' and 'turn left' are too alike" in note for note in model.advice)
    assert model.classify(spoken / "port" / "synthetic-1" / "1.wav").command is None


def test_advice_names_copied_takes_and_labels_that_mean_nothing(spoken, tmp_path):
    for path in spoken.rglob("*.wav"):
        command, person, name = path.parts[-3:]
        write_wav(tmp_path / "swapped" / name[0] / person / f"{command}.wav", clip_sound(Clip("", path, None)))
    assert any("folders are <command>/<person>" in n for n in avedge.train(tmp_path / "swapped", voice="mfcc").advice)
    shutil.copy(spoken / "stop" / "synthetic-1" / "1.wav", spoken / "stop" / "synthetic-1" / "4.wav")
    assert any("4.wav: is a copy of" in note for note in avedge.train(spoken, voice="mfcc").advice)


def test_a_command_whose_files_are_all_unknown_is_not_dropped_in_silence(spoken):
    for name in ("dance/1.xyz", "notes/plan.md"):
        (spoken / name).parent.mkdir()
        (spoken / name).write_text("x")
    with pytest.raises(ClipError, match="dance: the command has no clips") as raised:
        avedge.train(spoken, voice="mfcc")
    assert len(raised.value.problems) == 1


@speaks
def test_clips_of_other_teach_it_to_ignore_a_similar_phrase(spoken):
    similar = perform(3, [(1, "turn light")])
    eager = {"sensitivity": 1}
    assert commands_in(avedge.Recognizer(avedge.train(spoken, voice="mfcc"), **eager), *similar) == ["turn right"]
    model = avedge.train(teach(spoken, {"_other": ("turn light", None, 0)}), voice="mfcc")
    assert commands_in(avedge.Recognizer(model, **eager), *similar) == []
    assert commands_in(model, *perform(3, [(1, "turn right")])) == ["turn right"]


@pytest.fixture(scope="module")
def mixed_model(tmp_path_factory):
    commands = {
        "left": ("go", "swipe left", 1.4),
        "right": ("go", "swipe right", 1.4),
        "lights": ("lights on", None, 0),
        "yes": (None, "nod", 1.4),
        "hello": ("hello there", "wave", 4),
    }
    return avedge.train(teach(tmp_path_factory.mktemp("mixed"), commands, TEACHERS), voice="mfcc", both=["hello"])


@speaks
@pytest.mark.parametrize(
    ("phrase", "gesture", "expected"),
    [
        ("go", ("swipe left", 1.4), ["left"]),
        ("go", ("swipe right", 1.4), ["right"]),
        ("go", None, []),
        ("lights on", None, ["lights"]),
        (None, ("nod", 1.4), ["yes"]),
        ("hello there", ("wave", 4), ["hello"]),
        ("hello there", None, []),
    ],
)
def test_spoken_gestured_shared_and_long_commands_in_one_model(mixed_model, phrase, gesture, expected):
    scene = perform(7, [(1.2, phrase)] if phrase else [], [(1, *gesture)] if gesture else [])
    assert commands_in(mixed_model, *scene) == expected
