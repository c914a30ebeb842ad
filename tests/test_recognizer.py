"""Finding commands in a stream, with the demo's model."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import avedge
from acting import RATE, commands_in, perform, recognise
from avedge.errors import SettingError
from avedge.media.clips import Clip
from avedge.media.decode import clip_pictures, clip_sound
from avedge.model.decision import CONFLICT
from avedge.stream.movements import MovementFinder
from avedge.timing import Stopwatch

speaks = pytest.mark.rig("espeak-ng")


def with_rules(model, **rules):
    return replace(model, commands=replace(model.commands, rules=rules))


@pytest.fixture(scope="module")
def recording(demo_clips):
    clip = Clip("", *[demo_clips.with_name("recording.mp4")] * 2, end_s=7.5)
    return clip_sound(clip), list(clip_pictures(clip))


def in_chunks(model, sound, rate, pictures, sizes, video_lead_s=0.0):
    recognizer, events, start, waiting = avedge.Recognizer(model), [], 0, list(pictures)
    while start < len(sound):
        size = next(sizes)
        while waiting and waiting[0].time_s < start / rate + video_lead_s:
            events += recognizer.push_frame(*waiting.pop(0))
        events += recognizer.push_audio(sound[start : start + size], rate, start / rate)
        start += size
    return events + [event for picture in waiting for event in recognizer.push_frame(*picture)] + recognizer.flush()


@pytest.fixture(scope="module")
def references(demo_model, recording):
    sounds = {rate: soxr.resample(recording[0], RATE, rate) for rate in (16_000, 44_100)}
    return {rate: (s, in_chunks(demo_model, s, rate, recording[1], iter(lambda: 512, 0))) for rate, s in sounds.items()}


@settings(max_examples=12)
@given(st.sampled_from([16_000, 44_100]), st.floats(0.002, 0.6), st.floats(-0.3, 0.3), st.randoms(use_true_random=True))
def test_events_depend_on_neither_chunk_size_nor_order(
    demo_model, recording, references, rate, longest_s, lead_s, random
):
    sound, expected = references[rate]
    sizes = iter(lambda: random.randint(0, round(longest_s * rate)), None)
    assert [event.command for event in expected] == ["come here", "turn left"]
    assert in_chunks(demo_model, sound, rate, recording[1], sizes, lead_s) == expected


def test_a_whole_recording_may_be_pushed_at_once(demo_model, recording, references):
    sound, expected = references[RATE]
    assert in_chunks(demo_model, sound, RATE, recording[1], iter([len(sound)])) == expected


def test_a_camera_that_dies_in_mid_gesture_does_not_hold_up_the_voice(demo_model, recording):
    events = in_chunks(demo_model, recording[0], RATE, recording[1][:33], iter(lambda: 800, 0))
    assert [event.command for event in events] == ["come here", "turn left"]
    assert events[1].decided_s < events[1].end_s + 0.4


def test_switching_models_in_mid_command_loses_nothing(demo_model, demo_model_file, recording):
    recognizer, events = avedge.Recognizer(demo_model), []
    models = [avedge.load(demo_model_file), demo_model]
    for index, picture in enumerate(recording[1]):
        recognizer.model = models[index % 2]
        start, end = (round(at / 15 * RATE) for at in (index, index + 1))
        events += recognizer.push_frame(*picture) + recognizer.push_audio(recording[0][start:end], RATE, start / RATE)
    assert [event.command for event in events + recognizer.flush()] == ["come here", "turn left"]


@speaks
@pytest.mark.parametrize("word_s", [0.6, 2.0, 3.8, 5.3, 6.4])
def test_a_word_up_to_a_second_and_a_half_from_its_gesture_is_one_command(demo_model, word_s):
    scene = perform(9, [(word_s, "stop")], [(2.6 if word_s < 1 else 3.4, "raise hand", 1.5)])
    assert commands_in(demo_model, *scene) == ["stop"]
    assert commands_in(with_rules(demo_model, stop="both"), *scene) == ["stop"]


@speaks
def test_two_commands_two_seconds_apart_are_two(demo_model):
    assert commands_in(demo_model, *perform(5, [(1, "stop"), (3, "stop")])) == ["stop", "stop"]
    scene = perform(7, [(1.3, "stop"), (4.8, "stop")], [(1, "raise hand", 1.5), (4.5, "raise hand", 1.5)])
    assert commands_in(demo_model, *scene) == ["stop", "stop"]


@speaks
def test_a_conflict_gives_no_event_but_a_near_miss_unless_it_is_a_priority(demo_model):
    scene, misses = perform(4.5, [(1.2, "stop")], [(1, "swipe left", 1.5)]), []
    assert recognise(avedge.Recognizer(demo_model, on_near_miss=misses.append), *scene) == []
    assert [miss.reason for miss in misses] == [CONFLICT]
    assert commands_in(with_rules(demo_model, stop="priority"), *scene) == ["stop"]


@speaks
@pytest.mark.parametrize(("phrase", "expected"), [("come here", []), ("stop", ["stop"])])
def test_a_stray_sound_does_not_take_a_gesture_away_from_the_phrase_after_it(demo_model, phrase, expected):
    events = recognise(demo_model, *perform(6, [(0.8, "hm"), (2.5, phrase)], [(1, "raise hand", 1.5)]))
    assert [(event.command, event.streams["voice"].best) for event in events] == [(name, name) for name in expected]


@speaks
def test_a_conflict_is_seen_across_a_pause_in_the_gesture(demo_model):
    sound, frames = perform(5, [(1.1, "come here")], [(1, "raise hand", 1.5)])
    held = frames[:19] + [frames[19]] * 10 + frames[19:-10]
    assert commands_in(demo_model, sound, held) == []


@speaks
def test_a_gesture_alone_counts_unless_the_command_is_marked(demo_model):
    scene = perform(4, [], [(1, "raise hand", 1.5)])
    assert commands_in(demo_model, *scene) == ["stop"]
    for rule in ("both", "voice-only"):
        assert commands_in(with_rules(demo_model, stop=rule), *scene) == []


@speaks
def test_a_mute_covers_its_span_and_spares_priority_commands(demo_model):
    scene = perform(7, [(1, "come here"), (3, "stop"), (5, "turn left")])
    recognizer = avedge.Recognizer(with_rules(demo_model, stop="priority"))
    recognizer.mute("voice", 0, 100)
    recognizer.mute("voice", 4, 4)
    assert commands_in(recognizer, *scene) == ["stop", "turn left"]


@speaks
def test_a_word_with_a_hole_in_it_is_dropped(demo_model):
    sound, _ = perform(4, [(1, "turn left")])
    recognizer, cut = avedge.Recognizer(demo_model, streams=["voice"]), round(1.4 * RATE)
    events = recognizer.push_audio(sound[:cut], RATE, 0) + recognizer.push_audio(sound[cut:], RATE, 60)
    assert events + recognizer.flush() == []


def replayed(recognizer, recording, start_s, end_s, sound_clock_s=0.0, frame_clock_s=0.0):
    events = []
    for index in range(round(start_s * 15), round(end_s * 15)):
        first, last = (round(at / 15 * RATE) for at in (index, index + 1))
        events += recognizer.push_audio(recording[0][first:last], RATE, sound_clock_s + first / RATE)
        events += recognizer.push_frame(recording[1][index].image, frame_clock_s + index / 15)
    return events


@pytest.mark.parametrize("step_s", [-30, -3, 30])
@pytest.mark.parametrize("at_s", [2.0, 2.4, 2.8])
def test_a_command_that_a_clocks_step_cuts_off_never_comes_later(demo_model, recording, step_s, at_s):
    recognizer = avedge.Recognizer(demo_model)
    replayed(recognizer, recording, 0, at_s, 100, 100)
    events = []
    for round_ in range(12):  # "turn left", until the clock has passed the moment of the step again
        origin_s = 100 + at_s + step_s + 3.4 * round_ - 4
        events += replayed(recognizer, recording, 4, 7.4, origin_s, origin_s)
    assert [event.command for event in events + recognizer.flush()] == ["turn left"] * 12


def test_a_mute_keeps_the_time_that_it_has_left_when_the_clock_steps_back(demo_model, recording):
    recognizer = avedge.Recognizer(demo_model)
    for stream in ("voice", "gesture"):
        recognizer.mute(stream, 100, 104)
    events = replayed(recognizer, recording, 0, 0.6, 100, 100) + replayed(recognizer, recording, 0.6, 7.4, 70, 70)
    assert [event.command for event in events + recognizer.flush()] == ["turn left"]


@pytest.mark.parametrize("clocks_s", [(0, 1.8e9), (1.8e9, 0), (0, 8)])
def test_streams_on_different_clocks_are_refused_before_any_event(demo_model, recording, clocks_s):
    with pytest.raises(SettingError, match="stamp both by one clock"):
        replayed(avedge.Recognizer(demo_model), recording, 0, 1.4, *clocks_s)


def test_a_camera_that_returns_after_a_minute_is_on_the_same_clock(demo_model, recording):
    recognizer = avedge.Recognizer(demo_model)
    replayed(recognizer, recording, 0, 0.6)
    for second in range(1, 60):
        recognizer.push_audio(np.zeros(RATE), RATE, second - 0.4)
    events = replayed(recognizer, recording, 0.6, 7.4, 59, 59)
    assert [event.command for event in events + recognizer.flush()] == ["come here", "turn left"]


@pytest.mark.parametrize("kind", ["silence", "hiss", "hum", "clicks"])
def test_sounds_that_are_not_speech_give_nothing(demo_model, kind):
    time_s, rng = np.arange(10 * RATE) / RATE, np.random.default_rng(0)
    sound = {
        "silence": 0 * time_s,
        "hiss": rng.normal(0, 0.1, len(time_s)) * (time_s % 3 > 1),
        "hum": np.sign(np.sin(2 * np.pi * 50 * time_s)) * 0.2 * (time_s % 3 > 1),
        "clicks": rng.random(len(time_s)) < 2e-4,
    }[kind]
    assert commands_in(with_rules(demo_model, stop="priority"), sound.astype(np.float32), []) == []


def test_memory_stays_flat_under_talk_and_movement_that_never_pause(demo_model, recording):
    talk, recognizer = np.tile(recording[0][31_000:41_000], 8), avedge.Recognizer(demo_model)
    frames, peaks = [picture.image for picture in recording[1][26:41]], []
    tracemalloc.start()
    for round_ in range(9):
        recognizer.push_audio(talk, RATE, 5.0 * round_)
        for index in range(75):
            recognizer.push_frame(frames[index % 15], 5.0 * round_ + index / 15)
        peaks.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(peaks) < 25_000_000  # of 65 MB that the steps of these frames take


@pytest.mark.parametrize(
    ("push", "message"),
    [
        (lambda r: r.push_audio([np.nan], RATE, 0), "NaN"),
        (lambda r: r.push_audio([0.0], 0, 0), "sample rate"),
        (lambda r: r.push_audio([0.0], RATE, np.nan), "time_s"),
        (lambda r: r.push_frame(np.zeros((4, 4)), 0), "uint8"),
        (lambda r: r.push_frame(None, 0), "uint8"),
        (lambda r: r.push_frame(np.zeros((3, 40, 40), np.uint8), 0), "grey or BGR"),
        (lambda r: [r.push_audio([0.0], RATE, 0) for _ in range(2)], "time_s is 0 again"),
        (lambda r: avedge.Recognizer("robot.avedge"), "avedge.load"),
        (lambda r: r.mute("ears", 0, 1), "no stream 'ears'"),
    ],
)
def test_bad_input_is_named(demo_model, push, message):
    with pytest.raises(SettingError, match=message):
        push(avedge.Recognizer(demo_model))


def test_a_gesture_is_described_while_its_pause_is_awaited_and_the_events_are_the_same(
    demo_model, recording, monkeypatch
):
    def watch():
        recognizer, stopwatch, described_s, events = (
            avedge.Recognizer(demo_model, streams=["gesture"]),
            Stopwatch(),
            [],
            [],
        )
        with stopwatch.watching():
            for picture in recording[1]:
                events += recognizer.push_frame(*picture)
                described_s += [picture.time_s] * ("gesture descriptors" in stopwatch.take())
        return events, described_s

    events, early_s = watch()
    monkeypatch.setattr(MovementFinder, "foreseen", lambda _: None)
    same_events, late_s = watch()
    assert events == same_events
    assert np.subtract(late_s, early_s) == pytest.approx([0.2, 0.2], abs=0.01)
