"""Voice encoders against independent references, and the contract that a user's own must keep."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
import python_speech_features as reference
from numpy.testing import assert_allclose
from scipy import special

import avedge
from avedge.errors import AvedgeError, SettingError
from avedge.features.runtime import open_graph
from avedge.features.voice.encoder import Encoder
from avedge.learn.encoders import voice_graph, whisper
from avedge.learn.encoders.mfcc import mfcc_graph
from avedge.learn.graph import Graph
from avedge.media.clips import Clip
from avedge.media.decode import clip_sound
from avedge.stream.voice import VoiceStream
from make_demo_clips import NEWCOMER
from synthetic.voice import speak


@pytest.fixture(scope="module")
def phrase(demo_clips):
    path = demo_clips / "come here" / "synthetic-1" / "1.mp4"
    return clip_sound(Clip("", path, None))[8_000:32_000]


@pytest.mark.parametrize("count", [2, 399, 400, 401, 560, 561, 24_000])
def test_mfcc_equals_python_speech_features(phrase, count):
    cepstra = reference.mfcc(phrase[:count].astype(float))
    deltas = reference.delta(cepstra, 2)
    (frames,) = open_graph(mfcc_graph()).run(None, {"samples": phrase[:count]})
    assert_allclose(frames, np.hstack([cepstra, deltas, reference.delta(deltas, 2)]), atol=2e-2, rtol=1e-3)


def plain_whisper(samples, weights):
    """The published architecture, in float64."""

    def dense(rows, name):
        return rows @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)

    def norm(rows, name):
        scaled = (rows - rows.mean(1, keepdims=True)) / np.sqrt(rows.var(1, keepdims=True) + 1e-5)
        return scaled * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def gelu(rows):
        return rows * special.ndtr(rows)

    windows = np.lib.stride_tricks.sliding_window_view
    powers = np.abs(np.fft.rfft(windows(np.pad(samples, 200), 400)[::160][:-1] * np.hanning(401)[:-1])) ** 2
    levels = np.log10(np.maximum(powers @ whisper.mel_bank(), 1e-10))
    rows = (np.maximum(levels, levels.max() - 8) + 4) / 4
    for name, stride in (("conv1", 1), ("conv2", 2)):
        taps = windows(np.pad(rows, ((1, 1), (0, 0))), 3, axis=0)[::stride]
        rows = gelu(np.tensordot(taps, weights[f"{name}.weight"], ([1, 2], [1, 2])) + weights[f"{name}.bias"])
    rows = rows + weights["embed_positions.weight"][: len(rows)]
    for name in (f"layers.{layer}" for layer in range(4)):
        normed = norm(rows, f"{name}.self_attn_layer_norm")
        heads = zip(*(np.split(dense(normed, f"{name}.self_attn.{part}_proj"), 6, 1) for part in "qkv"), strict=True)
        attended = np.hstack([special.softmax(q @ k.T / 8, axis=1) @ v for q, k, v in heads])
        rows = rows + dense(attended, f"{name}.self_attn.out_proj")
        rows = rows + dense(gelu(dense(norm(rows, f"{name}.final_layer_norm"), f"{name}.fc1")), f"{name}.fc2")
    return norm(rows, "layer_norm")


def last_layer(samples, weights, silence):
    op = Graph()
    layers, _ = whisper.transformer(op, op.input("samples", ["n"]), weights, silence)
    return open_graph(op.finish({"frames": (layers[-1], ["t", 384])})).run(None, {"samples": samples})[0]


@pytest.mark.network
def test_the_converted_whisper_is_whisper(phrase):
    weights = whisper.download()
    assert_allclose(last_layer(phrase, weights, None), plain_whisper(phrase.astype(float), weights), atol=2e-2)


@pytest.mark.network
def test_summarised_silence_stands_in_for_whispers_long_window(phrase):
    weights = whisper.download()
    full = last_layer(np.pad(phrase, (0, 30 * 16_000 - len(phrase))), weights, None)[:50]
    short, summarised = (last_layer(phrase, weights, silence)[:50] for silence in (None, whisper.additions()))
    assert np.linalg.norm(summarised - full) < 0.7 * np.linalg.norm(short - full)


def train_offline(clips, tmp_path, *options):
    offline = {
        "HF_HOME": str(tmp_path),
        "HF_HUB_CACHE": str(tmp_path),
        "HF_HUB_OFFLINE": "1",
        "AVEDGE_CACHE": str(tmp_path),
    }
    command = [sys.executable, "-m", "avedge", "train", clips, "-o", tmp_path / "m.avedge", *options]
    return subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)


def test_with_no_network_the_remedy_is_named(demo_clips, tmp_path):
    done = train_offline(demo_clips, tmp_path)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert "openai/whisper-tiny" in line and "--voice builtin" in line
    assert not (tmp_path / "m.avedge").exists()


def test_the_builtin_encoder_is_small_and_needs_no_network(demo_clips, tmp_path):
    assert train_offline(demo_clips, tmp_path, "--voice", "builtin").returncode == 0
    encoder = avedge.load(tmp_path / "m.avedge").streams["voice"].encoder
    assert encoder.name == "builtin" and len(encoder.graph.content) <= 1_500_000


@pytest.mark.parametrize("count", [1, 319, 320, 641, 24_000])
def test_the_builtin_encoder_gives_a_frame_for_each_step(phrase, count):
    frames, probabilities = open_graph(voice_graph("builtin")).run(None, {"samples": phrase[:count]})
    assert len(frames) == len(probabilities) and 0 <= len(frames) - count / 320 < 2
    assert np.isfinite(frames).all()


@pytest.mark.rig("espeak-ng")
@pytest.mark.parametrize("name", ["builtin", pytest.param("whisper-tiny", marks=pytest.mark.network)])
def test_all_of_a_long_phrase_is_marked_as_speech_and_none_of_the_noise_around_it(name):
    said = speak("please drive to the kitchen and bring me a glass of very cold water", NEWCOMER.voice)
    said = said[: len(said) // 320 * 320] * 0.05 / said.std()
    sound = np.pad(said, 10 * 320) + np.random.default_rng(0).normal(0, 0.004, len(said) + 20 * 320)
    _, probabilities = open_graph(voice_graph(name)).run(None, {"samples": sound.astype(np.float32)})
    loud = 10 + np.flatnonzero(said.reshape(-1, 320).std(axis=1) > 0.02)
    assert len(said) > 3 * 16_000
    assert np.mean(probabilities[loud] > 0.4) > 0.97
    assert probabilities[:6].max() < 0.4


def test_a_users_own_encoder_is_stored_and_used(demo_clips, tmp_path):
    graph = onnx.load_from_string(mfcc_graph(derivatives=1))
    onnx.helper.set_model_props(graph, {"hop_samples": "160", "context_samples": "0", "lookahead_samples": "400"})
    onnx.save(graph, tmp_path / "own.onnx")
    avedge.train(demo_clips, voice=tmp_path / "own.onnx").save(tmp_path / "m.avedge")
    (tmp_path / "own.onnx").unlink()
    model = avedge.load(tmp_path / "m.avedge")
    assert model.streams["voice"].title == "own"
    assert model.classify(Clip("", demo_clips / "stop" / "synthetic-2" / "1.mp4", None)).command == "stop"


def test_an_encoder_that_breaks_the_contract_is_refused_by_name(tmp_path):
    graph = onnx.load_from_string(mfcc_graph())
    onnx.helper.set_model_props(graph, {})
    with pytest.raises(SettingError, match=r"mine\.onnx: set its metadata hop_samples"):
        Encoder(graph.SerializeToString(), "mine.onnx")
    (tmp_path / "text.onnx").write_text("not a graph")
    for name in (tmp_path / "text.onnx", "wisper"):
        with pytest.raises(AvedgeError, match=r"text\.onnx: onnxruntime cannot load|wisper: is no voice encoder"):
            voice_graph(name)


def test_an_encoders_settings_come_from_its_metadata_and_not_from_its_name():
    def recipe(**changes):
        graph = onnx.load_from_string(voice_graph("builtin"))
        onnx.helper.set_model_props(graph, {each.key: each.value for each in graph.metadata_props} | changes)
        return VoiceStream(graph.SerializeToString()).recipe

    assert recipe(name="mine") == recipe() != VoiceStream(mfcc_graph()).recipe
    assert recipe(calibration="other").calibration == "other"
