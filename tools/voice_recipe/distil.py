"""Trains the built-in encoder, and carries on from where it was stopped."""

import io
import time
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from avedge.files import write_atomically
from voice_recipe.lessons import Lessons
from voice_recipe.student import Student

PEAK_RATE = 2e-3
WARM_UP_STEPS = 100
DECAY_SHARE = 0.6  # of the steps, at the end
EASING_SHARE = 0.7  # of the steps, at the start: easy lessons teach more in the same time
SAVE_EVERY_STEPS = 1_000
CONTRAST_WEIGHT = 0.3
TEMPERATURE = 0.1
_RIVAL_STRIDE = 8


def losses(
    student: Student, spectra: torch.Tensor, windows: torch.Tensor, speech: torch.Tensor, wanted: torch.Tensor
) -> torch.Tensor:
    """Three aims: mark the speech, give the teacher's frame, and be nearer to it than to those of other words.

    The second is a squared distance, whose best answer shrinks with doubt: so a frame's length is its condition.
    """
    frames, odds = student(spectra, windows)
    directions, rivals = functional.normalize(frames), slice(None, None, _RIVAL_STRIDE)
    likeness = (directions.bfloat16() @ wanted[rivals].bfloat16().T).float()
    usable = (windows[:, None] != windows[rivals]) * speech[rivals]
    own = (directions * wanted).sum(1)
    contrast = torch.log1p((torch.exp((likeness - own[:, None]) / TEMPERATURE) * usable).sum(1))
    return torch.stack(
        [
            0.3 * functional.binary_cross_entropy_with_logits(odds, speech),
            (frames - wanted).square().sum(1) @ speech / speech.sum(),
            CONTRAST_WEIGHT * contrast @ speech / speech.sum(),
        ]
    )


def distil(lessons: Lessons, steps: int, checkpoint: Path) -> Student:
    student, done = Student(), 0
    inner = [value for name, value in student.named_parameters() if value.ndim == 2 and name != "last.weight"]
    rest = [value for name, value in student.named_parameters() if value.ndim == 1 or name == "last.weight"]
    optimisers = (
        torch.optim.Muon(inner, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, weight_decay=0, fused=True),
    )
    if checkpoint.exists():
        done, *states = torch.load(checkpoint)
        for part, state in zip((student, *optimisers), states, strict=True):
            part.load_state_dict(state)
    compiled, recent = torch.compile(losses, dynamic=False), []
    for step in range(done + 1, steps + 1):
        hardness = min(1, step / steps / EASING_SHARE)
        parts = compiled(student, *map(torch.from_numpy, lessons.batch(hardness, np.random.default_rng(step))))
        student.zero_grad()
        parts.sum().backward()  # type: ignore[no-untyped-call]
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = PEAK_RATE * min(step / WARM_UP_STEPS, 1, (1 - step / steps) / DECAY_SHARE)
            optimiser.step()
        recent.append(parts.detach().numpy())
        if step % SAVE_EVERY_STEPS == 0 or step == steps:
            torch.save([step, *(part.state_dict() for part in (student, *optimisers))], saved := io.BytesIO())
            write_atomically(checkpoint, saved.getvalue())
            print(
                f"{time.strftime('%X')} step {step} of {steps}, losses {np.mean(recent, axis=0).round(4)}", flush=True
            )
            recent.clear()
    return student


def clear_length(student: Student, lessons: Lessons) -> float:
    """The mean length of a frame of speech in a quiet place."""
    rng, lengths = np.random.default_rng(0), []
    for spectra, speech, _ in (lessons.window(40, 1, rng) for _ in range(500)):
        with torch.no_grad():
            frames, _ = student(torch.from_numpy(spectra), torch.zeros(len(spectra)))
        lengths.append(frames[speech].norm(dim=1))
    return float(torch.cat(lengths).mean())
