"""Whisper's encoder as a voice encoder, converted without PyTorch.

Whisper expects 30 s of sound and describes a word worse in less. So each attention layer here also sees a short,
fixed summary of the silence that would have followed, which gives the long window's quality at the short one's cost.
Low-rank changes to its matrices and a small head, trained by tools/voice_recipe, then take out echo, noise, other talk
and the speaker, and mark the frames of the nearest talker.
"""

from importlib.resources import files

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from avedge.arrays import Floats
from avedge.learn.encoders.layers import calibration_name, dense, power_spectrum, taps
from avedge.learn.graph import Graph, Tensor
from avedge.learn.hub import hub_file
from avedge.media.sound import SAMPLE_RATE

REPOSITORY = "openai/whisper-tiny"
REVISION = "169d4a4341b33bc18d8881c4b69c2e104e1cc0af"
HEAD_SIZE = 64
HEAD_LAYERS = 3  # the last ones
HEAD_DILATIONS = (1, 2, 4)
LOUDNESS_FLOOR = 1e-7  # of the power of a frame, which the head is given too
SILENCE_SAMPLES = 4_800  # of real zeros, before the summarised ones
_HOP_SAMPLES = 320
_LONGEST_FRAMES = 400
_BANDS = 80
_WEIGHTS = "model.safetensors"

Weights = dict[str, Floats]


def download(repository: str = REPOSITORY, revision: str = REVISION) -> Weights:
    path = hub_file(repository, _WEIGHTS, revision, "the voice encoder", 150)
    prefix = "model.encoder."
    with safetensors.safe_open(path, "np") as file:
        names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
        return {name.removeprefix(prefix): file.get_tensor(name) for name in names}


def additions() -> Weights:
    """What avedge adds to whisper: the summary of silence, the changes to its matrices, and the head."""
    stored = safetensors.numpy.load((files(__package__) / "whisper_head.safetensors").read_bytes())
    return {name: value.astype(np.float32) for name, value in stored.items()}


def whisper_graph() -> bytes:
    weights, head = download(), additions()
    op = Graph()
    samples = op.input("samples", ["sample"])
    layers, _ = transformer(op, op("Pad", samples, [0, SILENCE_SAMPLES]), weights, head, head)
    count = samples.shape[0] // _HOP_SAMPLES
    powers = np.square(samples[: count * _HOP_SAMPLES]).reshape(-1, _HOP_SAMPLES).mean(axis=1, keepdims=True)
    heard = op("Concat", *layers[-HEAD_LAYERS:], axis=1)[:count]
    # The loudness is in a product of its own, as 8 bits cannot hold its range beside that of the rest.
    hidden = dense(heard, head["first.weight"][:, 1:], head["first.bias"])
    hidden = hidden + np.log(powers + LOUDNESS_FLOOR) * head["first.weight"][:, 0]
    for index, dilation in enumerate(HEAD_DILATIONS):
        near = taps(_gelu(op, hidden), dilation=dilation)
        hidden = op("Add", hidden, dense(near, head[f"mixers.{index}.weight"], head[f"mixers.{index}.bias"]))
    frames = dense(op("Concat", hidden, layers[-1][:count], axis=1), head["last.weight"], head["last.bias"], False)
    speech = op("Add", op("MatMul", _gelu(op, hidden), head["speech.weight"][0]), head["speech.bias"])
    return op.finish(
        {"frames": (frames, ["frame", len(head["last.bias"])]), "speech": (op("Sigmoid", speech), ["frame"])},
        {
            "name": "whisper-tiny",
            "comparable": "cosine",
            "calibration": calibration_name("whisper-tiny", head["last.bias"]),
        }
        | {"hop_samples": str(_HOP_SAMPLES), "context_samples": "4800", "lookahead_samples": "3200"},
    )


def dense_layers(weights: Weights) -> dict[str, tuple[Floats, Floats]]:
    """Each product's matrix and bias. A convolution is one over its taps; queries, keys and values are one too."""
    layers = {}
    for name in [key.removesuffix(".bias") for key in sorted(weights) if key.endswith(".bias")]:
        matrix, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        if name.startswith("conv"):
            layers[name] = matrix.transpose(0, 2, 1).reshape(len(bias), -1), bias
        elif name.endswith(("out_proj", "fc1", "fc2")):
            layers[name] = matrix, bias
        elif name.endswith("q_proj"):
            own, scale = name.removesuffix(".q_proj"), np.float32(HEAD_SIZE**-0.5)
            matrices = [matrix * scale, weights[f"{own}.k_proj.weight"], weights[f"{own}.v_proj.weight"]]
            layers[own] = np.vstack(matrices), np.hstack([bias * scale, 0 * bias, weights[f"{own}.v_proj.bias"]])
    return layers


def transformer(
    op: Graph, samples: Tensor, weights: Weights, silence: Weights | None, changes: Weights | None = None
) -> tuple[list[Tensor], list[Tensor]]:
    """Each layer's normalised output, and each layer's keys and values. With no summary of silence it is exact."""
    matrices, quantised = dense_layers(weights), silence is not None

    def linear(rows: Tensor, name: str) -> Tensor:
        matrix, bias = matrices[name]
        if changes:
            matrix = matrix + changes[f"{name}.up"] @ changes[f"{name}.down"]
        return dense(rows, matrix, bias, quantised and name != "conv1")

    def normalised(rows: Tensor, name: str) -> Tensor:
        return op("LayerNormalization", rows, weights[f"{name}.weight"], weights[f"{name}.bias"])

    rows = log_mel(op, samples)
    for name, stride in (("conv1", 1), ("conv2", 2)):
        rows = _gelu(op, linear(taps(rows, stride), name))
    positions = weights["embed_positions.weight"][: _LONGEST_FRAMES if quantised else None]
    rows = op("Add", rows, op("Slice", positions, [0], op("Shape", rows, end=1)))

    layers, memories = list[Tensor](), list[Tensor]()
    while f"layers.{len(layers)}.fc1.bias" in weights:
        name = f"layers.{len(layers)}"
        heads = linear(normalised(rows, f"{name}.self_attn_layer_norm"), f"{name}.self_attn")
        heads = op("Transpose", op("Reshape", heads, [0, -1, HEAD_SIZE]), perm=[1, 0, 2])
        queries, keys, values = op.several(3, "Split", heads, axis=0)
        memories += [keys, values]
        attention = op("MatMul", queries, op("Transpose", keys, perm=[0, 2, 1]))
        if silence is not None:
            to_silence = op("MatMul", queries, silence[f"{name}.keys"].transpose(0, 2, 1))
            attention = op("Concat", attention, op("Add", to_silence, silence[f"{name}.log_counts"][:, None]), axis=2)
            values = op("Concat", values, silence[f"{name}.values"], axis=1)
        attended = op("Transpose", op("MatMul", op("Softmax", attention), values), perm=[1, 0, 2])
        rows = op("Add", rows, linear(op("Reshape", attended, [0, -1]), f"{name}.self_attn.out_proj"))
        inner = _gelu(op, linear(normalised(rows, f"{name}.final_layer_norm"), f"{name}.fc1"))
        rows = op("Add", rows, linear(inner, f"{name}.fc2"))
        layers.append(normalised(rows, "layer_norm"))
    return layers, memories


def mel_bank() -> NDArray[np.float64]:
    """Slaney's: linear to 1 kHz and logarithmic above, each filter of unit area."""
    mels = np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), _BANDS + 2)
    edges_hz = np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    bins_hz = np.fft.rfftfreq(400, 1 / SAMPLE_RATE)
    triangles = np.stack([np.interp(bins_hz, edges_hz[band : band + 3], [0, 1, 0]) for band in range(_BANDS)], axis=1)
    return np.asarray(triangles * 2 / (edges_hz[2:] - edges_hz[:-2]))


def log_mel(op: Graph, samples: Tensor) -> Tensor:
    spectrum = power_spectrum(op("Pad", samples, [200, 199]), np.hanning(401)[:-1], 160, 400)
    levels = op("Div", op("Log", op("Max", op("MatMul", spectrum, mel_bank()), 1e-10)), np.log(10))
    return op("Div", op("Add", op("Max", levels, op("Sub", op("ReduceMax", levels), 8.0)), 4.0), 4.0)


def _gelu(op: Graph, rows: Tensor) -> Tensor:
    return op("Mul", op("Mul", rows, op("Add", op("Erf", op("Div", rows, 2**0.5)), 1.0)), 0.5)
