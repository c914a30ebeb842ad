"""Finding and judging takes in made-up streams, and the files that they become."""

import json
import subprocess

import numpy as np
import pytest

import avedge
from avedge.live.checkup import judge_sound
from avedge.live.levels import level_db
from avedge.media.clips import Clip
from avedge.media.decode import Picture, Sound, clip_pictures, clip_sound
from avedge.media.footage import Footage
from avedge.teach.finder import TakeFinder
from rigs.takes import lesson
from synthetic.voice import speak

BOTH = ("voice", "gesture")
FIRST_S, APART_S = 3, 5


def stream(takes, length_s, *, gain=1.0, light=1.0, hiss=3e-4, moving=True, first_s=FIRST_S):
    """A still room in which the takes are given in turn, in pieces as devices send them."""
    sound = np.random.default_rng(0).normal(0, hiss, length_s * 16_000).astype(np.float32)
    images = [lesson("stop", 1).images[0]] * (length_s * 15)
    for index, take in enumerate(takes):
        start_s = first_s + index * APART_S
        sound[start_s * 16_000 :][: len(take.sound)] += gain * take.sound
        if moving:
            images[start_s * 15 :] = (take.images + take.images[-1:] * len(images))[: len(images) - start_s * 15]
    pieces = [Sound(np.clip(sound[i : i + 960], -1, 1), 16_000, i / 16_000) for i in range(0, len(sound), 960)]
    pieces += [Picture((image * light).astype(np.uint8), i / 15) for i, image in enumerate(images)]
    return sorted(pieces, key=lambda piece: piece.time_s)


def verdicts(pieces, streams=BOTH, **options):
    finder = TakeFinder(streams, **options)
    return [verdict for piece in pieces if (verdict := finder.push(piece))]


def saved(footage, folder):
    (path := folder / f"take{footage.suffix}").write_bytes(footage.encoded())
    return Clip("take", path, path)


@pytest.mark.parametrize("streams", [BOTH, ("voice",), ("gesture",)])
def test_each_take_is_cut_out_whole_with_only_its_streams(streams, demo_model, tmp_path):
    commands = ["stop", "turn left", "come here"]
    found = verdicts(stream([lesson(command, 1) for command in commands], 19), streams)
    assert len(found) == 3
    for command, verdict in zip(commands, found, strict=True):
        answer = demo_model.classify(saved(verdict.footage, tmp_path))
        assert answer.command == command
        assert tuple(name for name, own in answer.streams.items() if own.best) == streams
        pieces = verdict.footage.sounds or verdict.footage.pictures
        assert pieces[-1].time_s - pieces[0].time_s < 3.5


@pytest.mark.parametrize(
    ("fault", "streams", "words"),
    [
        ({"gain": 12}, BOTH, "clipped"),
        ({"gain": 0.2, "hiss": 0.02}, ("voice",), "faint"),
        ({"gain": 0}, BOTH, "silent; speak too"),
        ({"gain": 0}, ("voice",), "silent; speak up"),
        ({"gain": 0, "hiss": 0}, ("voice",), "only zeros"),
        ({"light": 0.1}, BOTH, "dark"),
        ({"light": 0}, ("gesture",), "dark"),
        ({"moving": False}, ("gesture",), "nothing moved"),
    ],
)
def test_a_bad_take_is_rejected_with_its_reason(fault, streams, words):
    (verdict,) = verdicts(stream([lesson("stop", 1)], 13, **fault), streams)
    assert verdict.footage is None
    assert words in verdict.remark


def test_a_quiet_but_clean_take_is_kept_and_recognised(demo_clips, tmp_path):
    """As from an I2S microphone: speech near -65 dBFS, over noise at -90."""
    (verdict,) = verdicts(stream([lesson("stop", 1)], 9, gain=0.005, hiss=3e-5), ("voice",))
    assert max(level_db(sound.samples) for sound in verdict.footage.sounds) < -55
    assert avedge.train(demo_clips, voice="builtin").classify(saved(verdict.footage, tmp_path)).command == "stop"
    assert not any(finding.fault for finding in judge_sound("it", verdict.footage.sounds))


def test_a_burst_of_hiss_is_no_take():
    hiss = np.random.default_rng(0).normal(0, 0.05, 9_600).astype(np.float32)
    (verdict,) = verdicts(stream([lesson("stop", 1)._replace(sound=hiss)], 9), ("voice",))
    assert (verdict.footage, "steady noise" in verdict.remark) == (None, True)


@pytest.mark.parametrize("streams", [BOTH, ("voice",)])
def test_a_hesitation_does_not_make_two_takes_or_half_of_one(streams):
    take = lesson("come here", 1)
    said = np.flatnonzero(abs(take.sound) > 0.05)
    twice = np.concatenate([take.sound[: said[-1]], np.zeros(14_000, np.float32), take.sound[said[0] :]])
    (verdict,) = verdicts(stream([take._replace(sound=twice)], 10), streams)
    held_s = verdict.footage.sounds[-1].end_s - verdict.footage.sounds[0].time_s
    assert held_s > (2 * (said[-1] - said[0]) + 14_000) / 16_000


def test_a_take_with_a_hole_is_rejected():
    pieces = stream([lesson("stop", 1)], 9)
    (verdict,) = verdicts(each for each in pieces if isinstance(each, Sound) or not 4 < each.time_s < 4.7)
    assert "dropped out" in verdict.remark


def test_a_phrase_with_no_gesture_is_kept_and_said_to_have_none():
    (verdict,) = verdicts(stream([lesson("stop", 1)], 9, moving=False))
    assert verdict.footage.pictures
    assert verdict.remark == "a phrase, with no gesture"


def test_what_came_before_the_prompt_and_fidgeting_are_no_part_of_a_take():
    assert not verdicts(stream([lesson("stop", 1)], 8, first_s=0))
    wave = lesson("turn left", 1)
    (verdict,) = verdicts(stream([wave._replace(sound=0 * wave.sound), lesson("stop", 1)], 13))
    assert verdict.footage.pictures[0].time_s > FIRST_S + 4


def talking(length_s):
    said = speak("and then we walked along the river to the old mill where my uncle lived as a boy " * 3)
    return lesson("come here", 1)._replace(sound=said[: round(length_s * 16_000)])


@pytest.mark.rig("espeak-ng")
def test_what_never_ends_is_no_command_but_is_something_to_ignore():
    take, talk = lesson("come here", 1), talking(8)
    assert "too long" in verdicts(stream([talk], 12, moving=False), ("voice",))[0].remark
    assert verdicts(stream([talk], 12, moving=False), ("voice",), anything=True)[0].footage
    dance = take._replace(images=(take.images[10:28] + take.images[28:10:-1]) * 4)
    assert "never stopped" in verdicts(stream([dance], 14))[0].remark


@pytest.mark.rig("espeak-ng")
def test_a_message_gives_the_limit_as_it_is():
    talk = talking(5.8)
    assert "keep to 5.5 s" in verdicts(stream([talk], 12, moving=False), ("voice",))[0].remark


def test_a_silent_movement_is_something_to_ignore():
    (verdict,) = verdicts(stream([lesson("stop", 1)], 9, gain=0), anything=True)
    assert verdict.footage.pictures


@pytest.mark.rig("ffprobe")
@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_a_file_keeps_the_sound_exactly_and_each_frames_time_and_brightness(rate, tmp_path):
    samples = (np.random.default_rng(0).integers(-(2**15), 2**15, 2 * rate) / 2**15).astype(np.float32)
    times_s = [0.03, 0.1, 0.17, 0.4, 0.45, 1.2, 1.9]
    pictures = [Picture(np.full((91, 161), 40 * index, np.uint8), 50 + time_s) for index, time_s in enumerate(times_s)]
    clip = saved(Footage([Sound(samples[:rate], rate, 50), Sound(samples[rate:], rate, 51)], pictures), tmp_path)

    def output(program, options):
        command = [program, "-v", "error", "-i", clip.audio, *options.split()]
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout

    np.testing.assert_array_equal(np.frombuffer(output("ffmpeg", "-f f32le -"), np.float32), samples)
    frames = json.loads(output("ffprobe", "-select_streams v -show_frames -of json"))["frames"]
    assert [float(frame["pts_time"]) for frame in frames] == pytest.approx(times_s, abs=0.002)
    read = list(clip_pictures(clip))
    assert [picture.time_s for picture in read] == pytest.approx(times_s, abs=0.002)
    assert [picture.image.mean() for picture in read] == pytest.approx(range(0, 280, 40), abs=2)
    assert len(clip_sound(clip)) == 32_000
