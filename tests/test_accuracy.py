"""Floors on real recordings under default settings, a few clips below docs/accuracy.md, so that a regression fails."""

import functools

import pytest

import avedge
from avedge.learn.evaluate import evaluate_model
from avedge.learn.evaluate_recording import evaluate_recording

pytestmark = pytest.mark.network  # for the default encoder


@pytest.fixture(scope="module")
def trained(shared_data):
    return functools.cache(lambda name, **rules: avedge.train(shared_data / "lists" / f"{name}-train.csv", **rules))


@pytest.mark.parametrize(
    ("train", "test", "least_hits", "most_wrong", "most_untaught"),
    [
        ("voice-english", "voice-new-english", 202, 1, 2),
        ("voice-english", "voice-noisy-english", 62, 3, 3),
        ("voice-arabic", "voice-new-arabic", 172, 1, 5),
        ("fused", "fused-clean-a", 126, 1, 2),
        ("fused", "fused-conflict-a", 0, 0, 6),
    ],
)
def test_clips_by_new_people(shared_data, trained, train, test, least_hits, most_wrong, most_untaught):
    rates = evaluate_model(trained(train), shared_data / "lists" / f"{test}-test.csv").rates()
    assert rates.hits.count >= least_hits
    assert rates.wrong.count <= most_wrong
    assert rates.untaught_accepted.count <= most_untaught


@pytest.mark.parametrize(
    ("train", "audio", "video", "truth", "least_hits", "most_false"),
    [
        ("voice-english", "voice-english.opus", None, "stream-voice-english", 64, 3),
        ("voice-arabic", "room-machines-arabic.opus", None, "room-machines-arabic", 52, 1),
        ("voice-arabic", "room-tv-arabic.opus", None, "room-tv-arabic", 63, 1),
        ("voice-arabic", "talk-inside-arabic.opus", None, "talk-inside-arabic", 53, 3),
        ("typed-phrases", "room-quiet-phrases.opus", None, "room-quiet-phrases", 83, 1),
        ("fused", "fused-p6.opus", "fused-p6.mp4", "stream-fused-6", 15, 1),
    ],
)
def test_long_recordings(shared_data, trained, train, audio, video, truth, least_hits, most_false):
    audio, video = (name and shared_data / "streams" / name for name in (audio, video))
    result = evaluate_recording(trained(train), audio, video, shared_data / "lists" / f"{truth}-truth.csv")
    assert result.hits().count >= least_hits
    assert len(result.false) <= most_false
    assert result.delay_ms <= 450  # on the recording's clock


@pytest.mark.parametrize(
    ("train", "rules", "name", "least_hits"),
    [
        ("talk-wake", {"wake": "options"}, "talk-wake-arabic", 109),
        ("voice-arabic", {"priority": "stop"}, "talk-priority-arabic", 66),
    ],
)
def test_what_is_heard_anywhere(shared_data, trained, train, rules, name, least_hits):
    audio, truth = shared_data / "streams" / f"{name}.opus", shared_data / "lists" / f"{name}-truth.csv"
    result = evaluate_recording(trained(train, **rules), audio, None, truth)
    assert result.hits().count >= least_hits
    assert len(result.false) <= 2
    assert result.delay_ms <= 300
