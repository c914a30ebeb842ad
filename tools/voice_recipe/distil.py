"""Trains the built-in encoder, and carries on from where it was stopped."""

import io
import time
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from avedge.arrays import Floats
from avedge.files import write_atomically
from voice_recipe.lessons import Lessons
from voice_recipe.optimiser import Optimiser
from voice_recipe.student import Student
from voice_recipe.teacher import DIMENSIONS

EASING_SHARE = 0.7  # of the steps, at the start, where more of each batch is speech
SAVE_EVERY_STEPS = 1_000
CONTRAST_WEIGHT = 0.3
TEMPERATURE = 0.1
NO_SPEECH = 0.2 * torch.eye(DIMENSIONS)[0]
_RIVAL_STRIDE = 8


def losses(
    student: Student, spectra: torch.Tensor, windows: torch.Tensor, speech: torch.Tensor, wanted: torch.Tensor
) -> torch.Tensor:
    """Three losses: mark the speech, give the teacher's frame, and be nearer to it than to those of other words.

    The second is a squared distance, whose best answer shrinks with doubt: so a frame's length is its condition.
    """
    frames, odds = student(spectra, windows)
    directions, rivals = functional.normalize(frames), slice(None, None, _RIVAL_STRIDE)
    likeness = (directions.bfloat16() @ wanted[rivals].bfloat16().T).float()
    usable = (windows[:, None] != windows[rivals]) * speech[rivals]
    own = (directions * wanted).sum(1)
    # Other sounds get one target of a small norm, which matches no word.
    goals, shares = torch.where(speech[:, None] > 0, wanted, NO_SPEECH), speech + 0.3 * (1 - speech)
    contrast = torch.log1p((torch.exp((likeness - own[:, None]) / TEMPERATURE) * usable).sum(1))
    return torch.stack(
        [
            0.6 * functional.binary_cross_entropy_with_logits(odds, speech),
            (frames - goals).square().sum(1) @ shares / speech.sum(),
            CONTRAST_WEIGHT * contrast @ speech / speech.sum(),
        ]
    )


def distil(lessons: Lessons, steps: int, checkpoint: Path) -> Student:
    student, done = Student(), 0
    optimiser = Optimiser(student, steps)
    if checkpoint.exists():
        done, *states = torch.load(checkpoint)
        for part, state in zip((student, *optimiser.parts), states, strict=True):
            part.load_state_dict(state)
    compiled, recent = torch.compile(losses, dynamic=False), []
    for step in range(done + 1, steps + 1):
        hardness = min(1, step / steps / EASING_SHARE)
        parts = compiled(student, *map(torch.from_numpy, lessons.batch(hardness, np.random.default_rng(step))))
        optimiser.descend(parts.sum(), step)
        recent.append(parts.detach().numpy())
        if step % SAVE_EVERY_STEPS == 0 or step == steps:
            torch.save([step, *(part.state_dict() for part in (student, *optimiser.parts))], saved := io.BytesIO())
            write_atomically(checkpoint, saved.getvalue())
            print(
                f"{time.strftime('%X')} step {step} of {steps}, losses {np.mean(recent, axis=0).round(4)}", flush=True
            )
            recent.clear()
    return student


def evened_out(student: Student, lessons: Lessons) -> Floats:
    """A projection that restores the variance which the student lacks, and gives clear speech a norm of 1."""
    rng, tracks = np.random.default_rng(0), []
    for spectra, speech, _ in (lessons.window(40, 1, rng) for _ in range(1_000)):
        with torch.no_grad():
            tracks.append(student(torch.from_numpy(spectra), torch.zeros(len(spectra)))[0].numpy()[speech])
    frames = np.concatenate(tracks)
    variances, directions = np.linalg.eigh(frames.T @ frames)
    matrix = directions / variances**0.35
    return np.asarray(matrix / np.linalg.norm(frames @ matrix, axis=1).mean(), np.float32)
