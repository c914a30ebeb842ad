"""Trains the VAD."""

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from avedge.arrays import Floats
from avedge.features.voice.vad import BANDS, LAG_STEPS, STATE_SIZE, STEP_SAMPLES, Spectra
from avedge.learn.encoders.layers import half
from avedge.learn.graph import Graph
from voice_recipe import degrade
from voice_recipe.scenes import Sources, speech_steps

SCENE_STEPS = 200


def scene(sources: Sources, rng: Generator) -> tuple[Floats, Floats]:
    """The VAD's input for a few utterances in noise, and which steps hold speech."""
    dry, truth = np.zeros((SCENE_STEPS + 300) * STEP_SAMPLES, np.float32), np.zeros(SCENE_STEPS + 300, np.float32)
    step = int(rng.integers(4) if rng.random() < 0.15 else rng.integers(4, 170))
    while step < SCENE_STEPS:
        if rng.random() < 0.35:
            voices = sources.words[rng.integers(len(sources.words))]
            piece = voices[rng.integers(len(voices))]
        else:
            piece = sources.phrase(sources.phrase_steps(rng.choice([0.7, 0.7, 2.5]), rng))
        piece = degrade.at_speed(piece, rng.uniform(0.8, 1.25))
        steps = speech_steps(piece)
        gain = np.exp(rng.normal(0, 0.4)) / np.sqrt(degrade.power(piece))
        dry[step * STEP_SAMPLES :][: len(piece)] = piece * gain
        truth[step : step + len(steps)] = steps
        step += len(steps) + int(rng.integers(10, 150))
    snr_db = rng.uniform(-6, 15) if rng.random() < 0.65 else rng.uniform(15, 60)
    sound = sources.heard(dry[: SCENE_STEPS * STEP_SAMPLES], 1.0, snr_db, rng)
    if rng.random() < 0.1:  # a device that starts with digital silence
        sound[: rng.integers(truth.argmax() + 1) * STEP_SAMPLES] = 0
    sound *= 10 ** rng.uniform(-2.3, 0) / (np.abs(sound).max() + 1e-9)
    return Spectra().push(sound).astype(np.float16), np.pad(truth, (LAG_STEPS, 0))[:SCENE_STEPS]


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(2 * BANDS, 128), nn.Linear(128, 64)
        self.memory = nn.GRU(64, STATE_SIZE)
        self.last = nn.Linear(STATE_SIZE, 1)

    def forward(self, spectra: torch.Tensor, state: torch.Tensor | None) -> tuple[torch.Tensor, torch.Tensor]:
        steps, state = self.memory(self.second(self.first(spectra).relu()).relu(), state)
        return self.last(steps)[..., 0], state

    def graph(self) -> bytes:
        weights = {name: value.numpy() for name, value in self.state_dict().items()}

        def gates(name: str) -> Floats:
            reset, update, new = np.split(weights[f"memory.{name}_l0"], 3)
            return np.concatenate([update, reset, new])[None]

        op = Graph()
        steps, state = op.input("spectra", ["step", 2 * BANDS]), op.input("state", [1, 1, STATE_SIZE])
        for name in ("first", "second"):
            steps = op(
                "Relu", op("Gemm", steps, half(op, weights[f"{name}.weight"]), weights[f"{name}.bias"], transB=1)
            )
        memory = (
            half(op, gates("weight_ih")),
            half(op, gates("weight_hh")),
            np.hstack([gates("bias_ih"), gates("bias_hh")]),
        )
        steps, state = op.several(
            2,
            "GRU",
            op("Unsqueeze", steps, [1]),
            *memory,
            None,
            state,
            hidden_size=STATE_SIZE,
            linear_before_reset=1,
        )
        logits = op("Add", op("MatMul", steps, weights["last.weight"][0]), weights["last.bias"])
        return op.finish(
            {"chances": (op("Sigmoid", op("Reshape", logits, [-1])), ["step"]), "next": (state, [1, 1, STATE_SIZE])},
        )


def train_vad(sources: Sources, scenes: int, epochs: int, rng: Generator) -> bytes:
    spectra, truth = (
        torch.from_numpy(np.stack(part, 1)) for part in zip(*(scene(sources, rng) for _ in range(scenes)), strict=True)
    )
    network, batch = Network(), 64
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 5e-3, total_steps=epochs * (scenes // batch), pct_start=0.1
    )
    state = None
    for epoch in range(epochs):
        losses = []
        for chosen in torch.randperm(scenes)[: scenes // batch * batch].view(-1, batch):
            # Half of the scenes start in the state that another left, as in a stream that never ends.
            state = None if state is None else state.detach() * (torch.rand(1, batch, 1) < 0.5)
            logits, state = network(spectra[:, chosen].float(), state)
            loss = nn.functional.binary_cross_entropy_with_logits(logits, truth[:, chosen])
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        print(f"VAD: epoch {epoch + 1} of {epochs}, loss {np.mean(losses):.3f}", flush=True)
    return network.graph()
