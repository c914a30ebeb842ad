"""The optimiser, its learning-rate schedule, and a training loop that carries on where it was stopped."""

import io
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from avedge.files import write_atomically

WEIGHT_DECAY = 0.05
MOMENTUM = 0.95
WARM_UP_STEPS = 100
DECAY_SHARE = 0.7  # of the steps, at the end
SAVE_EVERY_STEPS = 250


def descend(
    network: nn.Module, losses: Callable[[int], Sequence[torch.Tensor]], steps: int, peak_rate: float, checkpoint: Path
) -> None:
    """Muon for the inner matrices, which learn much faster with it, and Adam for the rest."""
    named = dict(network.named_parameters())
    inner = [each for name, each in named.items() if each.ndim == 2 and "last" not in name]
    adam = torch.optim.AdamW(
        [e for name, e in named.items() if e.ndim == 1 or "last" in name], weight_decay=0, fused=True
    )
    done, momenta, recent = 0, [torch.zeros_like(each) for each in inner], []
    if checkpoint.exists():
        done, weights, adam_state, momenta = torch.load(checkpoint)
        network.load_state_dict(weights)
        adam.load_state_dict(adam_state)
    for step in range(done + 1, steps + 1):
        network.zero_grad()
        parts = torch.stack([*losses(step)])
        parts.sum().backward()
        adam.param_groups[0]["lr"] = rate = peak_rate * min(step / WARM_UP_STEPS, 1, (1 - step / steps) / DECAY_SHARE)
        adam.step()
        with torch.no_grad():
            for matrix, momentum in zip(inner, momenta, strict=True):
                update = _orthogonalised(matrix.grad.lerp(momentum.lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM))
                matrix.mul_(1 - rate * WEIGHT_DECAY).sub_(update, alpha=rate * 0.2 * max(matrix.shape) ** 0.5)
        recent.append(parts.detach().numpy())
        if step % SAVE_EVERY_STEPS == 0 or step == steps:
            torch.save([step, network.state_dict(), adam.state_dict(), momenta], saved := io.BytesIO())
            write_atomically(checkpoint, saved.getvalue())
            print(f"{time.strftime('%X')} step {step} of {steps}: {np.mean(recent, axis=0).round(4)}", flush=True)
            recent.clear()


def _orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """By Newton-Schulz iteration. PyTorch's Muon does it in bfloat16, which many processors run 50 times slower."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix
