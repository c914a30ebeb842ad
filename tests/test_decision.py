"""The rules of what a robot may act on, given what each stream thinks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avedge.errors import SettingError
from avedge.model.classifier import Scores
from avedge.model.decision import CONFLICT, Commands

NAMES = ("go", "left", "stop")
CLEAR, HALF = 6.0, -0.7


def commands(voice=(0, 1, 2), gesture=(0, 1, 2), **rules):
    return Commands(NAMES, {"voice": voice, "gesture": gesture}, rules)


def says(index, llr=CLEAR, quality=1.0, classes=3):
    return Scores(np.where(np.arange(classes) == index, llr, -9.0), 0.1, quality)


@pytest.mark.parametrize("stream", ["voice", "gesture"])
def test_a_clear_stream_carries_a_command_and_a_doubtful_one_does_not(stream):
    assert commands().decide({stream: says(1)}).answer.command == "left"
    doubtful = commands().decide({stream: says(1, HALF)}).answer
    assert (doubtful.command, doubtful.best, doubtful.streams[stream].weight) == (None, "left", 1)


def test_two_doubtful_streams_that_agree_give_a_command():
    assert commands().decide({"voice": says(1, HALF), "gesture": says(1, HALF)}).answer.command == "left"


@pytest.mark.parametrize("sensitivity", [0, 0.5, 1])
def test_streams_that_clearly_differ_give_none_at_any_sensitivity(sensitivity):
    answer = commands().decide({"voice": says(0), "gesture": says(1, 2)}, sensitivity).answer
    assert (answer.command, answer.reason) == (None, CONFLICT)
    assert answer.confidence < 0.5


@pytest.mark.parametrize("other", [says(1, -8), says(1, CLEAR, quality=0.03)])
def test_a_stream_that_is_lost_or_in_the_dark_does_not_spoil_the_other(other):
    assert commands().decide({"voice": says(0, 1), "gesture": other}).answer.command == "go"


def test_a_poor_quality_costs_a_stream_its_weight():
    weights = [
        commands().decide({"voice": says(0), "gesture": says(0, quality=c)}).answer.streams["gesture"].weight
        for c in (1, 0.1)
    ]
    assert weights == pytest.approx([0.5, 0.01], abs=0.001)


def test_a_command_that_needs_both():
    both = commands(go="both")
    assert both.decide({"voice": says(0), "gesture": says(0)}).answer.command == "go"
    for scores in ({"voice": says(0)}, {"gesture": says(0)}, {"voice": says(0, 30), "gesture": says(0, -8)}):
        answer = both.decide(scores).answer
        assert (answer.command, answer.reason) == (None, "it needs the other stream")
    assert both.decide({"voice": says(0, 30), "gesture": says(0, 1, quality=0.03)}).answer.command is None


def test_a_voice_only_command_gets_no_help_from_a_gesture():
    spoken = commands(go="voice-only")
    assert spoken.decide({"voice": says(0)}).answer.command == "go"
    assert spoken.decide({"gesture": says(0)}).answer.command is None
    assert spoken.decide({"voice": says(0, HALF), "gesture": says(0)}).answer.command is None


def test_a_priority_command_fires_in_doubt_in_conflict_and_through_a_mute():
    urgent = commands(stop="priority")
    assert urgent.decide({"voice": says(2, HALF)}).answer.command == "stop"
    assert urgent.decide({"voice": says(0), "gesture": says(2, 1)}).answer.command == "stop"
    assert urgent.decide({"voice": says(2)}, muted={"voice"}).answer.command == "stop"
    assert urgent.decide({"voice": says(0)}, muted={"voice"}).answer.reason == "muted"


def test_commands_that_share_a_phrase_need_their_gesture():
    shared = commands(voice=(0, 0, 1))
    phrase = says(0, classes=2)
    assert shared.decide({"voice": phrase}, sensitivity=1).answer.command is None
    assert shared.decide({"voice": phrase, "gesture": says(1, -8)}).answer.command is None
    answers = [shared.decide({"voice": phrase, "gesture": says(index, HALF)}).answer for index in (0, 1)]
    assert [(answer.command, answer.streams["voice"].best) for answer in answers] == [("go", "go"), ("left", "left")]


def test_a_shared_phrase_alone_means_the_command_that_has_no_gesture():
    plain = commands(voice=(0, 0, 1), gesture=(-1, 0, 1))
    phrase = says(0, classes=2)
    assert plain.decide({"voice": phrase}).answer.command == "go"
    assert plain.decide({"voice": phrase, "gesture": says(0, classes=2)}).answer.command == "left"


def test_the_gesture_parts_two_priority_commands_that_share_a_phrase():
    shared, phrase = commands(voice=(0, 0, 1), go="priority", left="priority"), says(0, classes=2)
    assert [shared.decide({"voice": phrase, "gesture": says(index)}).answer.command for index in (0, 1)] == [
        "go",
        "left",
    ]
    assert shared.decide({"voice": phrase}).answer.command is None


@pytest.mark.parametrize("urgent", ["go", "left"])
def test_priority_leaves_the_other_command_of_a_shared_phrase_reachable(urgent):
    shared, phrase = commands(voice=(0, 0, 1), gesture=(-1, 0, 1), **{urgent: "priority"}), says(0, classes=2)
    assert shared.decide({"voice": phrase}).answer.command == "go"
    assert shared.decide({"voice": phrase, "gesture": says(0, classes=2)}).answer.command == "left"


scores = st.builds(
    lambda llr, quality: Scores(np.array(llr), 0.1, quality),
    st.lists(st.floats(-60, 30), min_size=3, max_size=3),
    st.floats(0.01, 1),
)


@given(st.dictionaries(st.sampled_from(["voice", "gesture"]), scores, min_size=1))
def test_confidence_and_sensitivity_agree_with_the_decision(heard):
    strict, usual, eager = (commands().decide(heard, sensitivity).answer for sensitivity in (0, 0.5, 1))
    assert 0 < usual.confidence < 1
    assert usual.confidence >= 0.5 if usual.command else usual.confidence <= 0.5
    assert strict.command in (None, usual.command) and usual.command in (None, eager.command)
    assert sum(stream.weight for stream in usual.streams.values()) == pytest.approx(1)


@pytest.mark.parametrize("sensitivity", [-0.1, 50, float("nan")])
def test_a_sensitivity_out_of_range_is_refused(sensitivity):
    with pytest.raises(SettingError, match="sensitivity"):
        commands().decide({}, sensitivity)
