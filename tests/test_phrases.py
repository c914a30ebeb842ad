"""What the learned voice encoders may and may not act on, with synthetic voices."""

from dataclasses import replace

import numpy as np
import pytest

import avedge
from acting import RATE, commands_in, perform, recognise, teach
from make_demo_clips import NEWCOMER
from synthetic.voice import speak

pytestmark = pytest.mark.rig("espeak-ng")

LONG = "please drive to the kitchen and bring me a glass of cold water"
PHRASES = ["go", "go home", "stop", "open the front door", LONG]


@pytest.fixture(scope="module", params=["builtin", pytest.param("whisper-tiny", marks=pytest.mark.network)])
def model(request, tmp_path_factory):
    clips = teach(tmp_path_factory.mktemp("phrases"), {phrase: (phrase, None, 0) for phrase in PHRASES}, takes=3)
    return avedge.train(clips, voice=request.param, priority=["stop"])


@pytest.mark.parametrize("phrase", PHRASES)
def test_someone_new_gives_each_phrase(model, phrase):
    assert commands_in(model, *perform(7, [(1, phrase)])) == [phrase]


@pytest.mark.parametrize(
    "phrase",
    [
        "don't go",
        "lock the front door",
        "we could go later",
        "open the",
        "front door",
        "open the back door",
        "close the front door",
        "please drive to the kitchen",
        "bring me a glass of cold water",
        LONG.replace("kitchen", "garden"),
        LONG.replace("cold", "hot"),
        LONG.replace("water", "milk"),
    ],
)
def test_part_of_a_phrase_a_changed_word_or_a_command_inside_speech_is_nothing(model, phrase):
    assert commands_in(model, *perform(7, [(1, phrase)])) == []


def test_a_pause_inside_a_phrase_does_not_give_the_shorter_command(model):
    assert commands_in(model, *perform(4, [(1, "go"), (1.62, "home")])) == ["go home"]


@pytest.mark.parametrize("phrase", ["stop, stop, stop", "stop stop stop", "stop " * 20])
def test_a_repeated_priority_command_fires_once_and_early(model, phrase):
    (event,) = recognise(model, *perform(12, [(1, phrase)]))
    assert event.command == "stop"
    assert event.decided_s < 2.1


def test_a_priority_command_on_the_heels_of_other_speech_fires(model):
    assert commands_in(model, *perform(5, [(1, "go home"), (2.1, "stop")])) == ["go home", "stop"]
    after_s = 1.3 + len(speak("no no not that way", NEWCOMER.voice)) / RATE
    assert commands_in(model, *perform(6, [(1, "no no not that way"), (after_s, "stop now")])) == ["stop"]


def test_a_shouted_priority_command_fires(model):
    shouter = replace(NEWCOMER, voice=replace(NEWCOMER.voice, pitch=95, words_per_minute=110))
    sound, _ = perform(4, [(1, "stop!")], person=shouter)
    assert commands_in(model, np.clip(12 * sound, -1, 1), []) == ["stop"]
