"""The stream interface: a third stream needs one file, and the rest of the package does not care which there are."""

import re
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest

import avedge
from acting import RATE, commands_in, perform, recognise, teach, write_wav
from avedge.features.observation import Bag, Observation
from avedge.learn.evaluate import trials_of
from avedge.learn.export import export
from avedge.learn.takes import Take
from avedge.media.clips import Clip
from avedge.media.decode import clip_sound
from avedge.media.medium import SOUND
from avedge.model.decision import CONFLICT
from avedge.schema import Record
from avedge.stream import STREAMS
from avedge.stream.base import Example, Lesson, Segment, Segmenter, Stream, Update
from avedge.stream.recipe import DTW, Recipe, Shares

BLOCK = 800
TUNES_HZ = {"stop": (7200, 6200), "come here": (6200, 7200), "turn left": (6500, 6500), "turn right": (7500, 6900)}


class WhistleSegmenter(Segmenter):
    """Runs of 50 ms blocks that are loud above 6 kHz."""

    medium = SOUND

    def __init__(self, least_level):
        self.least_level, self.rest, self.run, self.time_s = least_level, np.empty(0), [], None

    def push(self, piece):
        self.time_s = piece.time_s - len(self.rest) / RATE
        self.rest, updates = np.concatenate([self.rest, piece.samples]), []
        while len(self.rest) >= BLOCK:
            spectrum = np.abs(np.fft.rfft(self.rest[:BLOCK] * np.hanning(BLOCK)))[300:400].reshape(10, 10).max(axis=1)
            self.rest, self.time_s = self.rest[BLOCK:], self.time_s + BLOCK / RATE
            if spectrum.max() > self.least_level:
                self.run.append(spectrum)
                updates.append(Update(self.time_s, self.time_s - len(self.run) * BLOCK / RATE))
            else:
                updates += self.flush()
        return updates

    def flush(self):
        if self.time_s is None:
            return []
        run, self.run = np.array(self.run, np.float32), []
        found = [Segment(run, self.time_s - len(run) * BLOCK / RATE, self.time_s)] if len(run) > 3 else []
        return [Update(self.time_s, None, found)]


@dataclass(frozen=True)
class WhistleStream(Stream):
    least_level: float = 4.0

    tag, medium, noun, title, versions = "whistle", SOUND, "tune", "spectral peaks", {"whistle": 1}
    empty_reason, poor_reason = "nobody whistles", "is breathy"
    recipe = Recipe({"peaks": 8}, {"peaks": 1, DTW: 2}, 10, Shares(4, 1, 0.5, 0, 0.2))

    def segmenter(self, previous=None):
        return WhistleSegmenter(self.least_level)

    def embed(self, segment):
        peaks = segment.source / np.linalg.norm(segment.source, axis=1, keepdims=True)
        return Observation({"peaks": Bag(peaks, peaks[:, :1] * 0 + 1)}, peaks, segment.start_s, segment.end_s, 1.0)

    def whole(self, clip):
        return None

    def lesson(self, clip, *, ignored, augment):
        return Lesson([Example(self.embed(each)) for update in self.segmenter().read(clip) for each in update.segments])


WhistleStream.schema = Record(WhistleStream, least_level=float)


def whistled(sound, command, start_s, rng):
    pitches_hz = np.repeat(rng.normal(TUNES_HZ[command], 15), rng.integers(3500, 4500, 2))
    tune = 0.05 * np.sin(2 * np.pi * np.cumsum(pitches_hz) / RATE)
    return sound + np.pad(tune, (round(start_s * RATE), len(sound)))[: len(sound)].astype(np.float32)


@pytest.fixture(scope="module")
def three_streams(demo_clips, tmp_path_factory):
    folder, rng, rows = tmp_path_factory.mktemp("whistles"), np.random.default_rng(0), ["audio,video,command,person"]
    for number, path in enumerate(sorted(demo_clips.rglob("*.mp4"))):
        command, person = path.parts[-3:-1]
        sound = np.pad(clip_sound(Clip("", path, None)), (0, RATE))
        write_wav(folder / f"{number}.wav", whistled(sound, command, len(sound) / RATE - 0.8, rng))
        rows.append(f"{number}.wav,{path},{command},{person}")
    (folder / "list.csv").write_text("\n".join(rows))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(STREAMS, WhistleStream.tag, WhistleStream)
        avedge.train(folder / "list.csv", voice="builtin").save(folder / "m.avedge")
        yield avedge.load(folder / "m.avedge")


@pytest.mark.rig("espeak-ng")
def test_a_third_stream_is_trained_stored_fused_run_and_exported(three_streams, tmp_path):
    model, rng, misses = three_streams, np.random.default_rng(1), []
    assert list(model.streams) == ["voice", "gesture", "whistle"]

    quiet, _ = perform(4, [])
    write_wav(tmp_path / "tune.wav", whistled(quiet, "turn right", 1, rng))
    assert model.classify(tmp_path / "tune.wav").command == "turn right"

    sound, frames = perform(5, [(1.5, "stop")], [(1, "raise hand", 1.5)])
    recognizer = avedge.Recognizer(model, on_near_miss=misses.append)
    (event,) = recognise(recognizer, whistled(sound, "stop", 0.4, rng), frames)
    assert {name: each.best for name, each in event.streams.items()} == dict.fromkeys(model.streams, "stop")
    assert recognise(recognizer, whistled(sound, "come here", 0.4, rng), frames) == []
    assert [miss.reason for miss in misses] == [CONFLICT]
    assert export(model, tmp_path / "m.onnx", tmp_path / "tune.wav").accepted


def test_few_files_name_a_stream(repo):
    sources = {path: path.read_text("utf-8") for path in repo.glob("python/avedge/**/*.py")}
    assert len([path.name for path, text in sources.items() if re.search(r"""["'](voice|gesture)["']""", text)]) <= 15


def test_the_default_path_imports_none_of_the_papers_code(demo_clips, tmp_path):
    program = f"""
import sys, avedge
avedge.train({str(demo_clips)!r}, voice="builtin").save({str(tmp_path / "m.avedge")!r})
assert avedge.load({str(tmp_path / "m.avedge")!r}).classify({str(next(demo_clips.rglob("*.mp4")))!r}).command
print(*(name for name in sys.modules if name.startswith("avedge")))
"""
    imported = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "avedge.model.classifier" in imported
    assert [
        name for name in imported if re.search(r"paper|stip|\.lips|studies|model\.words|cepstra|weights", name)
    ] == []


@pytest.mark.rig("espeak-ng")
def test_classify_and_evaluate_say_what_the_daemon_would_do(tmp_path):
    """Live, a priority "stop" is heard among other words."""
    phrases = {phrase: (phrase, None, 0) for phrase in ("stop", "stop the music", "come here")}
    model = avedge.train(teach(tmp_path / "clips", phrases, takes=3), voice="builtin", priority=["stop"])
    for phrase, expected in (("come here", "come here"), ("stop the music", "stop the music"), ("no no stop", "stop")):
        sound, _ = perform(4, [(1, phrase)])
        write_wav(path := tmp_path / "take.wav", sound)
        (trial,) = trials_of(model, [Take(Clip("take", path, None, phrase))], 0.5)
        assert commands_in(model, sound, []) == [expected]
        assert trial.answers["all"].command == model.classify(path).command == expected


def test_a_gesture_may_hold_still_for_as_long_as_its_takes_do():
    stream = STREAMS["gesture"]()
    assert [stream.taught([[Lesson([], pause_s=pause_s)]]).pauses.hold_s for pause_s in (0.1, 0.8, 5)] == [
        1.2,
        1.6,
        1.9,
    ]
