"""What both encoders learn: mark the nearest talker, give the teacher's frames, and tell words apart under DTW."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from avedge import kernels
from avedge.primitives import STEP_COSTS
from voice_recipe.corpus import Word
from voice_recipe.scenes import Scene
from voice_recipe.teacher import DIMENSIONS

MARK_WEIGHT, FRAME_CONTRAST_WEIGHT, DTW_WEIGHT = 0.7, 0.15, 0.12
_FRAME_TEMPERATURE, _DTW_TEMPERATURE, _DTW_MARGIN = 0.1, 0.06, 0.08
_RIVALS = 3  # the nearest other words of the batch
_NO_SPEECH = 0.2 * torch.eye(DIMENSIONS)[0]  # short, and like no word


class Truth(NamedTuple):
    """Of scenes end to end, a row for each step."""

    scenes: torch.Tensor  # the index of each row's
    speech: torch.Tensor
    known: torch.Tensor
    wanted: torch.Tensor
    words: list[Word]

    @classmethod
    def of(cls, scenes: Sequence[Scene], known: Sequence[np.ndarray], rows: int) -> "Truth":
        """Cut or filled up to `rows`."""
        starts = np.cumsum([0, *(len(scene.speech) for scene in scenes)])
        words = [
            Word(w.text, w.start + at, w.stop + at) for s, at in zip(scenes, starts, strict=False) for w in s.words
        ]
        ids = [np.full(len(scene.speech), index + 1) for index, scene in enumerate(scenes)]
        columns = ids, [scene.speech for scene in scenes], known, [scene.wanted for scene in scenes]
        return cls(*(joined(each, rows) for each in columns), [word for word in words if word.stop <= rows])  # type: ignore[call-arg]


def joined(parts: Sequence[np.ndarray], rows: int) -> torch.Tensor:
    whole = np.concatenate(parts)[:rows]
    return torch.from_numpy(np.concatenate([whole, np.zeros((rows - len(whole), *whole.shape[1:]), whole.dtype)]))


def mark_loss(logits: torch.Tensor, speech: torch.Tensor, known: torch.Tensor) -> torch.Tensor:
    return MARK_WEIGHT * functional.binary_cross_entropy_with_logits(logits[known], speech[known].float())


def encoder_losses(frames: torch.Tensor, logits: torch.Tensor, truth: Truth) -> list[torch.Tensor]:
    """The second is a squared distance, whose best answer shrinks with doubt: so a frame's length is its quality."""
    wanted = truth.wanted.float()
    taught = truth.speech & (wanted[:, :4] != 0).any(1) & truth.known
    goals = torch.where(taught[:, None], wanted, _NO_SPEECH)
    shares = taught + 0.25 * (~truth.speech & truth.known)
    directions = functional.normalize(frames)
    return [
        mark_loss(logits, truth.speech, truth.known),
        (frames - goals).square().sum(1) @ shares / taught.sum(),
        FRAME_CONTRAST_WEIGHT * _frame_contrast(directions[taught], wanted[taught], truth.scenes[taught]),
        DTW_WEIGHT * _dtw_contrast(directions, truth.words),
    ]


def _frame_contrast(directions: torch.Tensor, wanted: torch.Tensor, scenes: torch.Tensor) -> torch.Tensor:
    """Each frame must be nearer to its teacher's than to those of other scenes."""
    rivals = slice(None, None, 6)
    leads = directions @ wanted[rivals].T - (directions * wanted).sum(1, keepdim=True)
    return torch.log1p((torch.exp(leads / _FRAME_TEMPERATURE) * (scenes[:, None] != scenes[rivals])).sum(1)).mean()


def _dtw_contrast(directions: torch.Tensor, words: list[Word]) -> torch.Tensor:
    """A word must align better with its other token than with its rivals, and than other words do with theirs:
    one threshold has to serve them all."""
    plain, texts = directions.detach().numpy(), np.array([word.text for word in words])
    tracks = [plain[word.start : word.stop] for word in words]
    together, lengths = np.concatenate(tracks), [len(track) for track in tracks]
    steps, matches = list[np.ndarray](), list[np.ndarray]()
    for index, (word, track) in enumerate(zip(words, tracks, strict=True)):
        same = np.flatnonzero(texts == word.text)
        if len(same) < 2:
            continue
        similarities = kernels.align(track, together, lengths, STEP_COSTS)
        similarities[same] = -np.inf
        for other in (same[same != index][0], *np.argsort(-similarities)[:_RIVALS]):
            path = kernels.best_path(track @ tracks[other].T, STEP_COSTS)
            matches.append(
                words[other].start + (path if len(path) else np.arange(len(track)) * lengths[other] // len(track))
            )
            steps.append(np.arange(word.start, word.stop))
    if not steps:
        return directions.new_zeros(())
    sizes = torch.tensor([len(each) for each in steps])
    step, match = (torch.from_numpy(np.concatenate(each)) for each in (steps, matches))
    gains = (directions.index_select(0, step) * directions.index_select(0, match)).sum(1)
    means = torch.zeros(len(sizes)).index_add(0, torch.repeat_interleave(sizes), gains) / sizes
    scores = torch.exp(means.view(-1, 1 + _RIVALS) / _DTW_TEMPERATURE)
    rivals = scores[:, 1:].sum(1)
    return torch.log1p((rivals + rivals.mean()) / 2 / scores[:, 0] * np.exp(_DTW_MARGIN / _DTW_TEMPERATURE)).mean()
