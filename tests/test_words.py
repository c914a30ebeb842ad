"""Connected words as a product: training, classify, inspect, streams and the study."""

import csv
import json
import subprocess
import sys

import numpy as np
import pytest

import avedge
import talking
from avedge.errors import SettingError
from avedge.learn.studies.weights import level
from avedge.learn.words.accuracy import word_errors
from avedge.learn.words.noise import with_white_noise
from avedge.live.outputs.home_assistant import discovery
from avedge.live.settings import MqttSettings
from avedge.media.clips import Clip, find_clips
from avedge.media.decode import clip_pictures, clip_sound
from avedge.recognise.recognizer import recognise_recording
from rigs import microphone
from rigs.camera import FRAMES_PER_S, Camera
from rigs.daemon import Daemon
from talking import TAUGHT, say, write_clip, write_list


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sentences")
    return [
        (write_clip(folder / f"{seed}.mkv", *say(text, seed)), text, f"<i>{seed % 5}")
        for seed, text in enumerate(TAUGHT * 2)
    ]


@pytest.fixture(scope="module")
def model_file(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("words")
    avedge.train(write_list(folder / "list.csv", rows)).save(folder / "words.avedge")
    return folder / "words.avedge"


@pytest.fixture(scope="module")
def model(model_file):
    return avedge.load(model_file)


@pytest.fixture
def hear(model, tmp_path):
    return lambda *streams: model.classify(write_clip(tmp_path / "clip.mkv", *streams))


def noisy(sound, snr_db):
    return with_white_noise(sound, snr_db, np.random.default_rng(0))


def test_classify_gives_words_from_either_stream(cli, model_file, tmp_path):
    clip = write_clip(tmp_path / "new.mkv", *say("stop two two", 99))
    (tmp_path / "broken.mp4").write_text("no clip")
    rows = [(clip, clip), (clip, ""), ("", clip), ("broken.mp4", "")]
    status, out, err = cli("classify", model_file, write_list(tmp_path / "l.csv", rows, ("audio", "video")), "--json")
    answers = [json.loads(line) for line in out.splitlines()]
    assert [answer["words"] for answer in answers] == ["stop two two"] * 3 + [""]
    assert [answer["command"] for answer in answers] == ["stop two two"] * 2 + [None] * 2
    assert [list(answer["streams"]) for answer in answers] == [["voice", "lips"], ["voice"], ["lips"], []]
    assert (status, err.count("\n")) == (1, 1)


def test_weights_follow_the_noise_and_the_face(hear):
    sound, frames = say("go three one", 98)
    clean, loud = hear(sound, frames), hear(noisy(sound, -25), frames)
    assert clean.words == loud.words == "go three one"
    assert loud.streams["lips"].weight > clean.streams["lips"].weight + 0.1
    blank = [np.full_like(frames[0], 90)] * len(frames)
    assert hear(sound, blank) == hear(sound, [frames[0]] * len(frames)) == hear(sound)
    assert hear(sound, frames[:20] + blank[20:]).streams["lips"].weight < 0.8 * clean.streams["lips"].weight


@pytest.mark.parametrize("text", ["one two go", "go untaught one", "stop go", "go one two stop"])
def test_what_fits_no_taught_sequence_is_rejected(hear, text):
    answer = hear(*say(text, 97))
    assert (answer.command, answer.words) == (None, "")
    assert answer.confidence < 0.5 < hear(*say("go one two", 97)).confidence


@pytest.mark.parametrize("sound", [np.zeros(16_000), np.ones(5), np.random.default_rng(0).normal(0, 0.1, 32_000)])
def test_no_speech_gives_no_command(hear, sound):
    assert hear(sound).command is None


def test_inspect_and_evaluate(cli, model_file, rows, tmp_path):
    facts = json.loads(cli("inspect", model_file, "--json")[1])
    assert (facts["kind"], facts["sentences"], facts["states"], facts["mixtures"]) == ("words", 36, 8, 1)
    assert [word["name"] for word in facts["words"] if word["begins"]] == ["go", "stop"]
    assert "one three two" in cli("inspect", model_file)[1]
    mislabelled = write_list(tmp_path / "test.csv", [rows[0], (rows[1][0], rows[0][1], "")])  # by one word of three
    figures = json.loads(cli("evaluate", model_file, mislabelled, "--json", "--report", tmp_path / "r.html")[1])
    assert figures["streams"]["all"]["word_accuracy"] == pytest.approx(100 * 5 / 6)
    for arguments in ([model_file, rows[0][0]], [write_list(tmp_path / "l.csv", rows)]):
        status, _, err = cli("evaluate", *arguments)
        assert (status, err.count("\n")) == (1, 1)
        assert "commands" in err


def test_mistakes_get_a_line_each(cli, rows, tmp_path):
    bad = [(rows[0][0], ""), (rows[1][0], "go " * 40), (write_clip(tmp_path / "mute.wav", np.zeros(16_000)), "go")]
    listed, output = write_list(tmp_path / "l.csv", rows[2:5] + bad), tmp_path / "m.avedge"
    status, _, err = cli("train", listed, "-o", output)
    assert status == 1
    assert not output.exists()
    for line, expected in zip(
        err.splitlines(), ["line 5: has no label", "short for its 40 words", "silent"], strict=True
    ):
        assert expected in line
    assert "for commands" in cli("train", listed, "-o", output, "--priority", "stop")[2]
    assert "give 2 to 32" in cli("train", listed, "-o", output, "--states", 1)[2]
    assert "several sentences" in cli("train", write_list(listed, rows[:1]), "-o", output)[2]


def test_sound_alone_trains_and_a_word_said_once_is_named(cli, tmp_path):
    texts = [*TAUGHT[::2], "go untaught"]
    rows = [(write_clip(tmp_path / f"{seed}.wav", say(text, seed)[0]), text) for seed, text in enumerate(texts)]
    options = ("-o", tmp_path / "m.avedge", "--states", 5, "--mixtures", 2, "--no-lda", "--no-word-order")
    status, out, err = cli("train", write_list(tmp_path / "l.csv", rows), *options)
    assert status == 0
    assert out.endswith("6 words from 10 sentences, by voice\n")
    assert "9.wav: the word 'untaught' is said only once" in err
    clip = write_clip(tmp_path / "new.mkv", *say("two go one", 50))
    answer = avedge.load(tmp_path / "m.avedge").classify(clip)
    assert (answer.best, answer.command) == ("two go one", None)
    assert answer.reason.startswith("too few sentences taught")


def test_a_board_needs_no_training_library(model_file, rows):
    script = (
        "import sys, avedge; model = avedge.load(sys.argv[1]); avedge.Recognizer(model); avedge.listen;"
        "print(model.classify(sys.argv[2]).words, {'scipy', 'sklearn', 'onnx', 'joblib'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, model_file, rows[0][0]], text=True)
        == "go one one set()\n"
    )


def test_a_recogniser_switches_kinds_and_needs_sound(model, demo_model):
    recognizer = avedge.Recognizer(demo_model, sensitivity=0.7)
    for each in (model, model, demo_model):
        recognizer.model = each
        assert recognizer.push_frame(talking.face(), 0.0) + recognizer.flush() == []
        assert (recognizer.model, recognizer.sensitivity) == (each, 0.7)
    with pytest.raises(SettingError, match="microphone"):
        avedge.Recognizer(model, streams=["gesture"])


def test_home_assistant_gets_the_words():
    event = json.loads(next(iter(discovery(MqttSettings(), "base", "robot", None, []).values())))
    assert event["event_types"] == ["words"]
    assert "value_json.words" in event["value_template"]


def test_the_study_reports_and_resumes(cli, rows, tmp_path, monkeypatch):
    listed, folder = write_list(tmp_path / "l.csv", rows), tmp_path / "study"
    arguments = ("study", "weights", listed, "-o", folder, "--jobs", 1, "--levels", -35, 20)
    status, out, err = cli(*arguments)
    assert status == 0
    assert "held-out people" in err
    with (folder / "levels.csv").open(encoding="utf-8-sig") as file:
        loud, quiet = ({k: float(v) for k, v in row.items() if k != "comparable"} for row in csv.DictReader(file))
    assert loud["audio_accuracy"] < 70 < 90 < min(quiet["audio_accuracy"], loud["unsupervised_accuracy"])
    assert loud["video_accuracy"] == quiet["video_accuracy"]
    assert loud["unsupervised_weight"] < quiet["unsupervised_weight"]
    page = (folder / "report.html").read_text()
    assert page.count("<img") == 2
    assert "<i>" not in page
    assert "&lt;i&gt;" in page
    monkeypatch.setattr(level, "run_level", None)
    assert cli(*arguments)[:2] == (0, out)
    assert "other states" in cli(*arguments, "--states", 4)[2]


@pytest.fixture(scope="module")
def grid(shared_data, tmp_path_factory):
    """A model of real speech, which the speech detector needs, and sentences that it has not heard."""
    clips, _ = find_clips(shared_data / "lists" / "lips-train.csv", labelled=True)
    # With few letters and digits, few sentences teach each word well.
    clips = [clip for clip in clips if clip.words.split()[3] in "afoqrs" and clip.words.split()[4] > "o"]
    listed = write_list(tmp_path_factory.mktemp("grid") / "l.csv", [(clip.audio, clip.words) for clip in clips[:-8]])
    return avedge.train(listed), clips[-8:]


def test_real_sentences_in_a_stream(grid, shared_data):
    model, clips = grid
    eager = {"sensitivity": 0.8}  # so few sentences teach it that few are sure
    found = [(clip, event) for clip in clips for event in recognise_recording(model, clip.audio, clip.video, **eager)]
    assert len(found) >= 3
    assert sum(word_errors(clip.words.split(), event.words.split()) for clip, event in found) <= len(found)
    clip, event = found[0]
    assert json.loads(event.to_json())["words"] == event.command
    assert 0 < event.streams["lips"].weight < 0.5

    def stream(sound, chunk, mute=None):
        recognizer, events = avedge.Recognizer(model), []
        if mute:
            recognizer.mute(mute, 0, 9)
        pieces = [(at / 16_000, sound[at : at + chunk]) for at in range(0, len(sound), chunk)]
        for time_s, piece in sorted(pieces + [each[::-1] for each in clip_pictures(clip, 640)], key=lambda p: p[0]):
            events += (
                recognizer.push_audio(piece, 16_000, time_s)
                if piece.ndim == 1
                else recognizer.push_frame(piece, time_s)
            )
        return [(each.words, each.confidence, list(each.streams)) for each in events + recognizer.flush()]

    sound, other = clip_sound(clip), sorted(path for path in (shared_data / "speech").rglob("*.*"))[0]
    assert stream(sound, 333) == stream(sound, 4000) == [(event.words, event.confidence, ["voice", "lips"])]
    assert stream(sound, 4000, "voice") == stream(clip_sound(Clip("other", other, None, end_s=3)), 4000) == []


@pytest.mark.rig(*microphone.PROGRAMS)
def test_a_sentence_played_live_gives_its_words(grid, tmp_path):
    model, clips = grid
    clip = max(clips, key=lambda clip: model.classify(clip).confidence)
    images = [picture.image for picture in clip_pictures(clip, 640)]
    model.save(tmp_path / "m.avedge")
    (tmp_path / "c.toml").write_text("max_age_s = 20")
    with microphone.Microphone() as speaker, Camera(images[0]) as camera:
        flags = ("--camera", camera.url, "--config", tmp_path / "c.toml", "--sensitivity", 0.8, "--near-misses")
        with Daemon(tmp_path / "m.avedge", *flags, variables=speaker.variables) as daemon:
            daemon.until_said("is open", times=2)
            speaker.play(clip_sound(clip))
            camera.play([images[index * 25 // FRAMES_PER_S] for index in range(len(images) * FRAMES_PER_S // 25)])
            daemon.until_events(1)
    assert daemon.events[0]["words"] == model.classify(clip).words
    assert daemon.events[0]["streams"]["lips"]["weight"] > 0
