"""Trains the head that follows whisper-tiny, on the scenes and with the losses of the built-in encoder."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import nn
from torch.nn import functional

from avedge.arrays import Floats
from avedge.learn.encoders import whisper
from avedge.learn.encoders.whisper import HEAD_DILATIONS, HEAD_LAYERS, Weights
from voice_recipe.adapter import AdaptedWhisper
from voice_recipe.corpus import step_powers
from voice_recipe.curriculum import Curriculum
from voice_recipe.listener import Listener, listener
from voice_recipe.losses import Truth, encoder_losses, joined
from voice_recipe.optimiser import descend
from voice_recipe.scenes import Scene
from voice_recipe.stages import Stages
from voice_recipe.teacher import DIMENSIONS
from voice_recipe.train_student import CONTEXT_STEPS, LOOKAHEAD_STEPS, evened_out

WIDTH, HIDDEN = 384, 192
PEAK_RATE, ADAPTER_RATE = 2e-3, 6e-4
LEVELS_PER_DEVIATION = 28  # whisper's frames are held in 8 bits
_SCENES, _ROWS = 22, 3_072  # of a batch
_ADAPTER_ROWS = 1_800
_LONG_SCENE_STEPS = 300
_BATCHES_PER_SHARD = 50


class Head(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(1 + HEAD_LAYERS * WIDTH, HIDDEN)
        self.mixers = nn.ModuleList(nn.Linear(3 * HIDDEN, HIDDEN) for _ in HEAD_DILATIONS)
        self.last, self.last_speech = nn.Linear(HIDDEN + WIDTH, DIMENSIONS), nn.Linear(HIDDEN, 1)

    def forward(self, rows: torch.Tensor, scenes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Takes standardised windows end to end."""
        hidden = self.first(rows)
        for mixer, reach in zip(self.mixers, HEAD_DILATIONS, strict=True):
            own = functional.gelu(hidden)
            near = [own.roll(shift, 0) * (scenes.roll(shift) == scenes)[:, None] for shift in (reach, -reach)]
            hidden = hidden + mixer(torch.cat([near[0], own, near[1]], 1))
        frames = self.last(torch.cat([hidden, rows[:, -WIDTH:]], 1)) / DIMENSIONS**0.5
        return frames, self.last_speech(functional.gelu(hidden))[:, 0]

    def weights(self, mean: Floats, deviation: Floats, projection: Floats) -> Weights:
        """For inputs that are not standardised."""
        weights = {name.replace("last_", ""): value.numpy().copy() for name, value in self.state_dict().items()}
        for name, count in (("first", len(mean)), ("last", WIDTH)):
            weights[f"{name}.weight"][:, -count:] /= deviation[-count:]
            weights[f"{name}.bias"] -= weights[f"{name}.weight"][:, -count:] @ mean[-count:]
        return weights | {key: projection.T @ weights[key] / DIMENSIONS**0.5 for key in ("last.weight", "last.bias")}


class Schedule(NamedTuple):
    batches: int  # that whisper hears once, for the head alone to learn from many times
    head_steps: int
    adapter_steps: int  # then whisper learns too, on new batches, which takes eight times as long


def train_head(curriculum: Curriculum, silence: Weights, schedule: Schedule, stages: Stages) -> Weights:
    listen = listener(whisper.download(), silence, HEAD_LAYERS)
    sample = np.concatenate(
        [_inputs(each, listen) for seed in range(4) for each in _windows(curriculum, np.random.default_rng(seed))]
    )
    mean, deviation = sample.mean(axis=0), sample.std(axis=0)

    def shard(first: int) -> list[tuple[torch.Tensor, Truth]]:
        batches = []
        for seed in range(first, first + _BATCHES_PER_SHARD):
            windows = _windows(curriculum, np.random.default_rng([1, seed]))
            rows = [(_inputs(each, listen) - mean) * (LEVELS_PER_DEVIATION / deviation) for each in windows]
            levels = joined([np.round(each).clip(-127, 127).astype(np.int8) for each in rows], _ROWS)
            batches.append((levels, Truth.of(windows, [each.known(0) for each in windows], _ROWS)))
        return batches

    head, name = Head(), f"head-{schedule.batches}-{schedule.head_steps}"
    compiled = torch.compile(head, dynamic=False)

    @cache
    def heard() -> list[tuple[torch.Tensor, Truth]]:
        firsts = range(0, schedule.batches, _BATCHES_PER_SHARD)
        return [batch for first in firsts for batch in stages.kept(f"heard-{first}", partial(shard, first))]

    def head_losses(step: int) -> list[torch.Tensor]:
        epoch, place = divmod(step, len(heard()))
        levels, truth = heard()[np.random.default_rng(epoch).permutation(len(heard()))[place]]
        frames, logits = compiled(levels / LEVELS_PER_DEVIATION, truth.scenes)
        return encoder_losses(frames, logits, truth)

    descend(head, head_losses, schedule.head_steps, PEAK_RATE, stages.folder / f"{name}.pt")
    heard.cache_clear()
    adapted = AdaptedWhisper(whisper.download(), silence)

    def through_both(seed: int) -> tuple[torch.Tensor, torch.Tensor, Truth]:
        windows = _windows(curriculum, np.random.default_rng([2, seed]), _ADAPTER_ROWS)
        layers = adapted([each.sound for each in windows])
        rows = [
            torch.cat([torch.from_numpy(_loudness(w)), own[: len(w.speech)]], 1)
            for w, own in zip(windows, layers, strict=True)
        ]
        truth = Truth.of(windows, [each.known(0) for each in windows], sum(map(len, rows)))
        frames, logits = head((torch.cat(rows) - torch.from_numpy(mean)) / torch.from_numpy(deviation), truth.scenes)
        return frames, logits, truth

    both, checkpoint = nn.ModuleList([adapted, head]), stages.folder / f"{name}-{schedule.adapter_steps}.pt"
    descend(both, lambda step: encoder_losses(*through_both(step)), schedule.adapter_steps, ADAPTER_RATE, checkpoint)
    with torch.no_grad():
        frames = torch.cat([frames[truth.speech] for frames, _, truth in map(through_both, range(20))])
    return adapted.changes() | head.weights(mean, deviation, evened_out(frames.numpy()))


def _windows(curriculum: Curriculum, rng: Generator, rows: int = _ROWS) -> list[Scene]:
    """As many as fill a batch, some of them as long as a command can be."""
    scenes = curriculum.scenes(_SCENES * rows // _ROWS, rng) + curriculum.scenes(1, rng, _LONG_SCENE_STEPS)
    windows = [each for scene in reversed(scenes) for each in scene.windows(CONTEXT_STEPS, LOOKAHEAD_STEPS, rng)]
    return windows[: np.searchsorted(np.cumsum([len(each.speech) for each in windows]), rows, "right")]


def _loudness(window: Scene) -> Floats:
    return np.asarray(np.log(step_powers(window.sound) + np.float32(whisper.LOUDNESS_FLOOR))[:, None])


def _inputs(window: Scene, listen: Listener) -> Floats:
    return np.hstack([_loudness(window), listen(window.sound)])
