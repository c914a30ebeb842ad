"""Commands in a lived-in room, with synthetic voices: other talk, echo, and the talker's own other words."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import avedge
from acting import RATE, commands_in, perform, recognise, teach, write_wav
from avedge.features.voice import streaming
from avedge.reasons import IN_SENTENCE, TOO_FAR, TOO_NOISY
from make_demo_clips import NEWCOMER, TEACHERS
from synthetic.voice import speak
from voice_recipe import degrade

pytestmark = pytest.mark.rig("espeak-ng")

PHRASES = ["go home", "lights off", "right", "follow me"]
NEWS = "the harbour was closed for a third day as the storm moved north and several villages remain without power"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    clips = teach(tmp_path_factory.mktemp("rooms"), {phrase: (phrase, None, 0) for phrase in PHRASES}, takes=3)
    return avedge.train(clips, voice="builtin")


def loud(text, voice=NEWCOMER.voice):
    said = speak(text, voice)
    return said * (0.05 / said.std())


def scene(*said, length_s=8.0, talk_down_db=None):
    """From (start_s, text); or (None, text), 0.2 s after the one before."""
    rng, end = np.random.default_rng(0), 0
    sound = rng.normal(0, 2e-4, round(length_s * RATE))
    for start_s, text in said:
        start = end + round(0.2 * RATE) if start_s is None else round(start_s * RATE)
        words = loud(text)
        end = start + len(words)
        sound[start:end] += words
    if talk_down_db:
        talk = degrade.in_room(np.resize(loud(NEWS, TEACHERS[0].voice), len(sound)), degrade.room(rng))
        sound += talk * (0.05 / talk.std() * 10 ** (-talk_down_db / 20))
    return sound.astype(np.float32), []


def reasons(model, sound, frames):
    misses = []
    assert recognise(avedge.Recognizer(model, on_near_miss=misses.append), sound, frames) == []
    return [(miss.best, miss.reason) for miss in misses if miss.reason != TOO_FAR]


@pytest.mark.parametrize("down_db", [15, 25, 40])
def test_commands_are_heard_through_talk_that_never_pauses(model, down_db):
    events = recognise(model, *scene((2, "go home"), (5, "lights off"), talk_down_db=down_db))
    assert [event.command for event in events] == ["go home", "lights off"]
    assert [event.start_s for event in events] == pytest.approx([2, 5], abs=0.15)
    assert all(event.decided_s - event.end_s < 0.45 for event in events)


def test_the_talk_alone_gives_nothing(model):
    assert commands_in(model, *scene(length_s=20, talk_down_db=3)) == []


@pytest.mark.parametrize("down_db", [None, 20])
@pytest.mark.parametrize(
    "said",
    [
        [(2, "right"), (None, "so as I was saying")],
        [(2, "I would rather not"), (None, "go home")],
        [(2, "we should"), (None, "go home"), (None, "before it rains")],
    ],
)
def test_a_command_among_its_talkers_other_words_is_a_near_miss(model, said, down_db):
    (command,) = {text for _, text in said} & {*PHRASES}
    assert commands_in(model, *scene((2, command), talk_down_db=down_db)) == [command]
    assert reasons(model, *scene(*said, talk_down_db=down_db)) == [(command, IN_SENTENCE)]


def test_classify_says_that_a_command_was_part_of_a_sentence(model, tmp_path):
    write_wav(path := tmp_path / "said.wav", scene((1, "go home"), (None, "and then wait for me by the door"))[0])
    answer = model.classify(path)
    assert (answer.command, answer.best, answer.reason) == (None, "go home", IN_SENTENCE)
    assert answer.confidence < 0.5


def test_a_command_that_noise_drowns_is_put_down_to_the_noise(model):
    sound, _ = scene((2, "lights off"), length_s=4)
    hiss = np.random.default_rng(0).normal(0, 0.05, len(sound)).astype(np.float32)
    outcomes = []
    for noise_db in range(-30, 13, 3):
        misses = []
        recognizer = avedge.Recognizer(model, on_near_miss=misses.append)
        heard = commands_in(recognizer, sound + hiss * 10 ** (noise_db / 20), [])
        outcomes += heard or [miss.reason for miss in misses]
    assert outcomes[0] == "lights off" and outcomes[-1] == TOO_NOISY


def test_the_encoder_rests_in_a_silent_room_and_wakes_for_a_command(model, monkeypatch):
    calls, run = [], streaming._Network.run
    recognizer = avedge.Recognizer(model)
    monkeypatch.setattr(streaming._Network, "run", lambda *given: calls.append(1) or run(*given))
    assert commands_in(recognizer, *scene((57, "follow me"), length_s=60)) == ["follow me"]
    assert len(calls) < 0.15 * 60 * RATE / streaming.BLOCK_SAMPLES


def test_the_search_holds_no_more_after_minutes_of_talk_than_after_seconds(model):
    (talk, _), recognizer, held = scene(length_s=10, talk_down_db=1), avedge.Recognizer(model), []
    tracemalloc.start()
    for round_ in range(8):
        recognizer.push_audio(talk, RATE, 10.0 * round_)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] < held[2] + 200_000  # a tenth of what the embeddings of that time take


def test_only_what_resembles_a_command_is_verified(model, monkeypatch):
    sound, verified = scene((1, "it is raining"), (3, "seventeen"), (5, "thank you"), (7, "go home"), length_s=9), []
    voice = model.streams["voice"]
    embed = type(voice).embed
    monkeypatch.setattr(type(voice), "embed", lambda own, segment: verified.append(segment) or embed(own, segment))
    assert commands_in(model, *sound) == ["go home"]
    searched = len(verified)
    commands_in(replace(model, streams={"voice": replace(voice, templates=None)}), *sound)
    assert searched < len(verified) - searched == 4


def test_one_command_is_enough(tmp_path):
    clips = teach(tmp_path, {"follow me": ("follow me", None, 0)}, people=TEACHERS[:1], takes=3)
    avedge.train(clips, voice="builtin").save(tmp_path / "one.avedge")
    model, others = avedge.load(tmp_path / "one.avedge"), ["go home", "hello there", "forty three", "swallow", "stop"]
    sound = np.concatenate([np.pad(loud(text, TEACHERS[0].voice), RATE) for text in ["follow me", *others]])
    assert commands_in(model, sound.astype(np.float32), []) == ["follow me"]


def test_one_gesture_is_enough(tmp_path):
    model = avedge.train(teach(tmp_path, {"stop": (None, "raise hand", 1.5)}))
    moves = [(1, "raise hand", 1.5), (5, "swipe left", 1.5)]
    events = recognise(model, *perform(8, gestures=moves))
    assert [(event.command, round(event.start_s)) for event in events] == [("stop", 1)]
