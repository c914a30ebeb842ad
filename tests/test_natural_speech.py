"""Wake phrases, priority commands among other words, pieces in a row and pauses, with synthetic voices."""

import json
from dataclasses import replace

import numpy as np
import pytest

import avedge
from acting import RATE, commands_in, perform, recognise, teach, write_wav
from avedge.errors import SettingError
from avedge.reasons import ASLEEP, MUTED
from make_demo_clips import NEWCOMER, TEACHERS
from synthetic.voice import speak

pytestmark = [pytest.mark.rig("espeak-ng"), pytest.mark.network]

PHRASES = ["robot", "stop", "stop the music", "top shelf", "start the engine", "follow me", "go to", "the kitchen"]


def ruled(model, **rules):
    return replace(model, commands=replace(model.commands, rules=rules))


def said(*parts, voice=NEWCOMER.voice):
    """From texts, and pauses in seconds."""
    sounds = [speak(each, voice) if isinstance(each, str) else np.zeros(round(each * RATE)) for each in (1, *parts, 2)]
    sound = np.concatenate(sounds)
    return (0.4 * sound + np.random.default_rng(0).normal(0, 2e-4, len(sound))).astype(np.float32), []


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = teach(tmp_path_factory.mktemp("natural"), {phrase: (phrase, None, 0) for phrase in PHRASES})
    for word in ("please", "now"):
        for number, person in enumerate(TEACHERS):
            write_wav(folder / "_Filler" / f"{word}-{number}.wav", said(word, voice=person.voice)[0])
    return folder


@pytest.fixture(scope="module")
def model(clips):
    return avedge.train(clips, priority=["stop"])


@pytest.fixture(scope="module")
def guarded(clips):
    return avedge.train(clips, priority=["stop"], wake=["robot"])


@pytest.mark.parametrize(
    "words", ["robot stop", "please stop", "no no stop", "don't stop", "could you stop over there"]
)
def test_a_priority_command_is_heard_anywhere_and_soon(model, words):
    (event,) = (each for each in recognise(model, *said(words)) if each.command != "robot")
    assert event.command == "stop"
    assert event.decided_s - event.end_s < 1  # with the wait for "stop the music"


@pytest.mark.parametrize("phrase", PHRASES)
def test_a_priority_command_takes_the_place_of_no_other(model, phrase):
    assert commands_in(model, *said(phrase)) == [phrase]


def test_a_short_pause_does_not_make_a_longer_command_a_priority_one(model):
    assert commands_in(model, *said("stop", 0.15, "the music")) == ["stop the music"]


@pytest.mark.parametrize("words", ["stop the car", "follow me stop"])
def test_a_priority_command_has_the_last_word(model, words):
    assert commands_in(model, *said(words)) in (["stop"], ["follow me", "stop"])


def test_a_priority_command_that_no_other_holds_is_decided_within_a_quarter_of_a_second(tmp_path):
    model = avedge.train(teach(tmp_path, {each: (each, None, 0) for each in ("stop", "follow me")}), priority="stop")
    (event,) = recognise(model, *said("no no stop"))
    assert event.decided_s - event.end_s <= 0.25


def test_a_model_does_not_lose_its_wake_phrase_unless_that_is_asked(guarded, tmp_path):
    guarded.save(path := tmp_path / "robot.avedge")
    with pytest.raises(SettingError, match="'robot' is the wake phrase"):
        avedge.train(say=["rover", "go home"], voice="builtin", replaces=path)
    for asked in ({"wake": "rover"}, {"no_rule": "robot"}):
        assert avedge.train(say=["rover", "go home"], voice="builtin", replaces=path, **asked).names


def test_training_says_where_a_priority_command_waits(model):
    (note,) = (note for note in model.advice if "waits" in note)
    assert note.startswith("'stop' sounds like a part of") and "'stop the music'" in note and "follow me" not in note


def test_a_reply_does_not_repeat_a_priority_command_through_its_mute_but_a_later_one_comes_through(model):
    misses = []
    recognizer = avedge.Recognizer(model, on_near_miss=misses.append)
    recognizer.mute("voice", 1.9, 100)
    events = recognise(recognizer, *said("stop", 1.0, "stop", 1.5, "stop"))
    assert [(event.command, event.start_s > 4) for event in events] == [("stop", False), ("stop", True)]
    assert MUTED in {miss.reason for miss in misses}
    assert commands_in(model, *said("stop", 1.0, "stop")) == ["stop", "stop"]


@pytest.mark.parametrize("words", ["please follow me", "follow me please", "please follow me now"])
def test_fillers_may_stand_beside_a_command(model, words):
    assert commands_in(model, *said(words)) == ["follow me"]
    assert model.names == tuple(sorted(PHRASES))


@pytest.mark.parametrize("words", ["don't follow me", "please don't follow me", "follow me later", "please", "now"])
def test_other_words_may_not_and_a_filler_alone_is_nothing(model, words):
    assert commands_in(model, *said(words)) == []


@pytest.mark.parametrize("pause_s", [0, 0.1, 0.3, 0.45, 0.6])
def test_pieces_in_a_row_each_fire_once_and_share_a_number(model, pause_s):
    events = recognise(model, *said("go to", pause_s, "the kitchen", 2, "follow me"))
    assert [(each.command, each.utterance) for each in events] == [("go to", 1), ("the kitchen", 1), ("follow me", 2)]
    assert events[0].end_s <= events[1].start_s


@pytest.mark.parametrize(
    "parts",
    [
        ["robot follow me"],
        ["robot", 0.3, "follow me"],
        ["robot", 4, "follow me"],
        ["well I think that we should ask robot follow me"],
        ["robot please follow me"],
    ],
)
def test_a_wake_phrase_lets_a_command_in(guarded, parts):
    wake, command = recognise(guarded, *said(*parts))
    assert (wake.command, command.command) == ("robot", "follow me")
    assert wake.decided_s - wake.end_s <= 0.25
    assert (wake.utterance == command.utterance) == (4 not in parts)


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (["follow me"], []),
        (["robot", 6, "follow me"], ["robot"]),
        (["robot don't follow me"], ["robot"]),
        (["follow me", 1, "robot"], ["robot"]),
        (["robot follow me", 1.5, "top shelf"], ["robot", "follow me"]),
        (["robot follow me top shelf"], ["robot", "follow me", "top shelf"]),
        (["stop"], ["stop"]),
    ],
)
def test_one_wake_serves_one_utterance_within_its_window_and_priority_needs_none(guarded, parts, expected):
    assert commands_in(guarded, *said(*parts)) == expected


def test_the_window_is_a_setting(guarded, cli, tmp_path):
    write_wav(sound := tmp_path / "late.wav", said("robot", 6, "follow me")[0])
    guarded.save(path := tmp_path / "robot.avedge")
    _, out, _ = cli("run", path, "--audio", sound, "--wake-window", 8)
    assert [json.loads(line)["command"] for line in out.splitlines()] == ["robot", "follow me"]
    assert ASLEEP in cli("run", path, "--audio", sound, "--near-misses")[2]
    assert "wake.window_s" in cli("run", path, "--audio", sound, "--wake-window", 0)[2]
    with pytest.raises(SettingError, match="window_s"):
        avedge.Wake(float("nan"))


def test_a_clip_gives_the_command_after_its_wake_phrase_and_says_when_that_is_missing(guarded, tmp_path):
    write_wav(path := tmp_path / "said.wav", said("robot follow me")[0])
    assert guarded.classify(path).command == "follow me"
    write_wav(path, said("follow me")[0])
    answer = guarded.classify(path)
    assert (answer.command, answer.best, answer.reason) == (None, "follow me", ASLEEP)


def test_a_muted_wake_phrase_wakes_nothing(guarded):
    recognizer = avedge.Recognizer(guarded)
    recognizer.mute("voice", 0, 2)
    assert commands_in(recognizer, *said("robot", 1.5, "follow me")) == []


def test_the_events_do_not_depend_on_the_size_of_the_chunks(guarded):
    sound, _ = said("robot go to the kitchen", 1, "no no stop")
    whole = avedge.Recognizer(guarded)
    assert whole.push_audio(sound, RATE, 0) + whole.flush() == recognise(guarded, sound, []) != []


def test_a_model_may_be_only_a_wake_phrase(tmp_path):
    clips = teach(tmp_path, {"hey marvin": ("hey marvin", None, 0)}, people=TEACHERS, takes=1)
    model = avedge.train(clips, wake="hey marvin")
    talk = "it is raining again so hey marvin what do you make of the market in the harbour this morning"
    assert commands_in(model, *said(talk)) == ["hey marvin"]
    assert commands_in(model, *said(talk.replace("hey marvin", "my friend"))) == []


def test_a_gesture_may_be_the_wake_and_a_setting_frees_gestures(demo_model):
    scene = perform(6, [(3.2, "turn left")], [(1, "raise hand", 1.5)])
    assert commands_in(ruled(demo_model, stop="wake"), *scene) == ["stop", "turn left"]
    asleep = ruled(demo_model, **{"come here": "wake"})
    assert commands_in(asleep, *perform(4, [], [(1, "raise hand", 1.5)])) == []
    free = avedge.Recognizer(asleep, wake=avedge.Wake(for_gestures=False))
    assert commands_in(free, *perform(8, [(5.5, "turn left")], [(1, "raise hand", 1.5)])) == ["stop"]
    assert commands_in(asleep, *perform(5, [(0.7, "come here")], [(2, "raise hand", 1.5)])) == ["come here", "stop"]


def test_a_word_waits_for_the_gesture_that_would_make_it_another_command(tmp_path):
    taught = {"go": ("go", None, 0), "go left": ("go", "swipe left", 1.5), "stop": ("stop", "raise hand", 1.5)}
    model = avedge.train(teach(tmp_path, taught), voice="builtin")
    assert commands_in(model, *perform(6, [(1, "go")], [(2.2, "swipe left", 1.5)])) == ["go left"]
    assert commands_in(model, *perform(4, [(1, "go")], [])) == ["go"]
    (event,) = recognise(avedge.Recognizer(model, streams=["voice"]), *perform(4, [(1, "go")]))
    assert event.decided_s - event.end_s < 0.5  # with no camera there is nothing to wait for


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    """Three takes have something else beside the phrase: a stray word, or the phrase again."""
    folder, rng = tmp_path_factory.mktemp("slow"), np.random.default_rng(0)
    takes = {
        "rotate left": [("rotate", 0.8, "left")] * 4,
        "lights off": [("lights off",)] * 3 + [("lights off", 1, "hm")],
        "come back": [("come back", 1, "come back")] * 2 + [("come back",)],
    }
    for name, each in takes.items():
        for number, parts in enumerate(each):
            write_wav(folder / name / f"{number}.wav", said(*parts, voice=NEWCOMER.voice.varied(rng))[0])
    return avedge.train(folder)


@pytest.mark.parametrize("pause_s", [0, 0.3, 0.65, 0.8, 1.05])
def test_a_phrase_that_was_taught_with_a_pause_may_have_any_up_to_half_as_long_again(slow, pause_s):
    assert commands_in(slow, *said("rotate", pause_s, "left")) == ["rotate left"]


@pytest.mark.parametrize("parts", [["rotate"], ["left"], ["rotate", 1.8, "left"], ["lights", 0.9, "off"]])
def test_one_word_of_it_or_a_longer_pause_is_nothing(slow, parts):
    assert commands_in(slow, *said(*parts)) == []


def test_a_stray_sound_or_a_repetition_in_a_take_is_no_part_of_its_phrase(slow):
    assert commands_in(slow, *said("lights off", 1, "come back")) == ["lights off", "come back"]
    assert slow.streams["voice"].templates.pauses_s.astype(bool).tolist() == [False, False, True]
