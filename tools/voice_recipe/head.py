"""Trains the head that follows whisper, so that a word aligns with itself in any voice and noise, and no other."""

import numpy as np
import scipy.linalg
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from torch import nn
from torch.nn import functional

from avedge import kernels
from avedge.arrays import Floats
from avedge.learn.encoders.whisper import HEAD_DILATIONS, HEAD_LAYERS, Weights
from avedge.model.dtw import STEP_COSTS
from voice_recipe.hearings import LEVELS_PER_DEVIATION, Hearing

WIDTH = 384
HIDDEN = 192
DIMENSIONS = 96
PAIRS = 64  # in a batch
RIVALS = 4  # hard negatives for each pair: the most alike of the batch
MARGIN = 0.15
TEMPERATURE = 0.07
TEACHER_WEIGHT = 20


class Head(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(HEAD_LAYERS * WIDTH, HIDDEN)
        self.mixers = nn.ModuleList(nn.Linear(3 * HIDDEN, HIDDEN) for _ in HEAD_DILATIONS)
        self.last, self.speech = nn.Linear(HIDDEN + WIDTH, DIMENSIONS), nn.Linear(HIDDEN, 1)

    def forward(self, frames: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Takes the frames of many windows end to end."""
        hidden = self.first(frames)
        for mixer, reach in zip(self.mixers, HEAD_DILATIONS, strict=True):
            rows = functional.pad(functional.gelu(hidden), (0, 0, reach, reach))
            hidden = hidden + mixer(torch.cat([rows[: -2 * reach], rows[reach:-reach], rows[2 * reach :]], 1))
        described = self.last(torch.cat([hidden, frames[:, -WIDTH:]], 1))
        return described.float(), self.speech(functional.gelu(hidden))[:, 0].float()

    def scale_to_unit(self, clean: list[NDArray[np.float16]]) -> None:
        """Scales these standardised frames to a norm of about 1. Noisy sound then has a smaller one."""
        with torch.no_grad():
            length = torch.cat([self(torch.from_numpy(frames).float())[0] for frames in clean]).norm(dim=1).mean()
            for parameter in self.last.parameters():
                parameter /= length

    def weights(self, mean: Floats, deviation: Floats) -> Weights:
        """For frames that are not standardised."""
        weights = {name: value.numpy().copy() for name, value in self.state_dict().items()}
        for name, count in (("first", len(mean)), ("last", WIDTH)):
            weights[f"{name}.weight"][:, -count:] /= deviation[-count:]
            weights[f"{name}.bias"] -= weights[f"{name}.weight"][:, -count:] @ mean[-count:]
        return weights


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True), np.float32)


def targets(taught: list[NDArray[np.float16]]) -> list[Floats]:
    """The teacher's frames in their strongest directions, less what all words have at that distance from the start."""
    frames = np.concatenate(taught).astype(np.float32)
    places = np.concatenate([np.minimum(np.arange(len(each)), 40) for each in taught])
    for place in np.unique(places):
        frames[places == place] -= frames[places == place].mean(axis=0)
    frames /= frames.std(axis=0)
    variances, directions = scipy.linalg.eigh(frames[::2].T @ frames[::2])
    reduced = _unit(frames @ (directions[:, -DIMENSIONS:] / variances[-DIMENSIONS:] ** 0.25))
    return list(np.split(reduced, np.cumsum([len(each) for each in taught])[:-1]))


def _pair(group: list[Hearing], rng: Generator) -> tuple[Hearing, Hearing]:
    """A positive pair: any augmented copy, and a fairly clean one, in another voice if there is one."""
    take = group[rng.integers(group[-1].voice + 1)]
    others = [each for each in group if each is not take and (each.voice != take.voice or not group[-1].voice)]
    return others[rng.integers(len(others))], take


def _contrast(described: torch.Tensor, lengths: list[int]) -> torch.Tensor:
    """The first half of the sequences are queries, and the second their positives."""
    starts = np.concatenate([[0], np.cumsum(lengths)])
    tracks = np.split(described.detach().numpy(), starts[1:-1])
    takes, steps, matches, pairs = np.concatenate(tracks[PAIRS:]), [], [], []
    for heard, track in enumerate(tracks[:PAIRS]):
        similarities = kernels.align(track, takes, lengths[PAIRS:], STEP_COSTS)
        similarities[heard] = np.inf
        for rank, take in enumerate(PAIRS + np.argsort(-similarities)[: RIVALS + 1]):
            path = kernels.best_path(track @ tracks[take].T, STEP_COSTS)
            matches.append(starts[take] + (path if len(path) else np.arange(len(track)) * lengths[take] // len(track)))
            steps.append(starts[heard] + np.arange(len(track)))
            pairs.append(np.full(len(track), heard * (RIVALS + 1) + rank))
    step, match, pair = (torch.from_numpy(np.concatenate(each)) for each in (steps, matches, pairs))
    gains = (described.index_select(0, step) * described.index_select(0, match)).sum(1)
    means = (
        torch.zeros(PAIRS * (RIVALS + 1)).index_add(0, pair, gains).view(PAIRS, -1)
        / torch.tensor(lengths[:PAIRS])[:, None]
    )
    logits = (means - MARGIN * (torch.arange(RIVALS + 1) == 0)) / TEMPERATURE
    return functional.cross_entropy(logits, torch.zeros(PAIRS, dtype=torch.long))


def train_head(groups: list[list[Hearing]], wanted: list[Floats], steps: int, rng: Generator) -> Head:
    """Three losses: mark the speech, give the teacher's frames for the clean piece, and align the pairs best."""
    head, losses = Head(), []
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=steps, pct_start=0.1)
    sizes = np.array([len(group) for group in groups])
    for step in range(1, steps + 1):
        chosen = rng.choice(len(groups), PAIRS, replace=False, p=sizes / sizes.sum())
        hearings = [
            each for side in zip(*(_pair(groups[index], rng) for index in chosen), strict=True) for each in side
        ]
        speech = np.concatenate([each.speech for each in hearings])
        # A few fixed sizes let the matrix library keep its plans.
        frames = np.concatenate(
            [*(each.frames for each in hearings), np.zeros((-len(speech) % 512, HEAD_LAYERS * WIDTH), np.int8)]
        )
        with torch.autocast("cpu", torch.bfloat16):
            described, logits = head(torch.from_numpy(frames).bfloat16() / LEVELS_PER_DEVIATION)
        described = functional.normalize(described.index_select(0, torch.from_numpy(np.flatnonzero(speech))))
        goals = [
            wanted[i][(each.places * len(wanted[i])).astype(int)]
            for i, each in zip([*chosen] * 2, hearings, strict=True)
        ]
        parts = (
            2 * functional.binary_cross_entropy_with_logits(logits[: len(speech)], torch.from_numpy(speech).float()),
            TEACHER_WEIGHT * (1 - (described * torch.from_numpy(np.concatenate(goals))).sum(1).mean()),
            _contrast(described, [len(each.places) for each in hearings]),
        )
        optimiser.zero_grad()
        torch.stack(parts).sum().backward()
        optimiser.step()
        schedule.step()
        losses.append([part.item() for part in parts])
        if step % 200 == 0:
            print(f"head: step {step} of {steps}, losses {np.mean(losses[-200:], axis=0).round(3)}", flush=True)
    return head


def phrase_marker(head: Head, phrases: list[Hearing]) -> Weights:
    """A second speech classifier. The head's own was trained on words, and fails past about 1.5 s."""
    inputs = []
    with torch.no_grad(), head.speech.register_forward_pre_hook(lambda _, given: inputs.append(given[0].numpy())):
        for each in phrases:
            head(torch.from_numpy(each.frames).float() / LEVELS_PER_DEVIATION)
    marker = LogisticRegression(max_iter=300).fit(np.concatenate(inputs), np.concatenate([p.speech for p in phrases]))
    return {"phrase.weight": marker.coef_, "phrase.bias": marker.intercept_}
