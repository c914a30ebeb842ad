"""The parts of the encoders' recipe that need no PyTorch."""

import numpy as np
import pytest

from avedge.features.voice.pace import at_pace
from make_demo_clips import SCRIPT
from voice_recipe.corpus import talk_in
from voice_recipe.scenes import Scene
from voice_recipe.sources import Recording
from voice_recipe.vocabulary import is_near

RATE = 16_000


def test_a_recording_is_cut_at_its_pauses(demo_clips, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("no sound")
    pieces = talk_in([Recording(path, "") for path in (notes, demo_clips.parent / "recording.mp4")])
    assert len(pieces) == len(SCRIPT)
    assert all(piece.speech.mean() > 0.7 and len(piece.sound) == 320 * len(piece.speech) for piece in pieces)


@pytest.mark.parametrize("pace", [0.5, 0.8, 1.5])
def test_another_pace_keeps_the_pitch_and_the_loudness(pace):
    paced = at_pace(np.sin(2 * np.pi * 220 * np.arange(RATE) / RATE, dtype=np.float32), pace)
    assert len(paced) == round(RATE / pace)
    assert np.abs(np.fft.rfft(paced, 4 * RATE)).argmax() / 4 == pytest.approx(220, abs=2)
    assert paced[600:-600].std() == pytest.approx(0.5**0.5, rel=0.02)


def test_other_talk_has_no_mark_until_the_nearest_talker_can_be_heard():
    speech = (np.arange(200) >= 50) & (np.arange(200) < 70)
    scene = Scene(np.zeros(0), speech, np.zeros(0), [], has_other_talk=True)
    assert [np.flatnonzero(scene.known(delay))[[0, -1]].tolist() for delay in (5, 27)] == [[48, 144], [26, 144]]


def test_a_near_phrase_has_one_word_changed_added_or_left_out():
    near = [
        is_near("turn on the oven", text) for text in ("turn off the oven", "turn the oven", "turn on the oven now")
    ]
    assert near == [True] * 3
    assert not is_near("turn on the oven", "turn off the light") and not is_near("go", "no")
