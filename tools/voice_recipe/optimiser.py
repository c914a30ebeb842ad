"""The built-in encoder's optimiser, and the schedule of its learning rate."""

import torch
from torch import nn

PEAK_RATE = 2e-3
WEIGHT_DECAY = 0.05
WARM_UP_STEPS = 100
DECAY_SHARE = 0.6  # of the steps, at the end


class Optimiser:
    """Muon for the inner matrices, which learn much faster with it, and Adam for the rest."""

    def __init__(self, network: nn.Module, steps: int) -> None:
        self._network, self._steps = network, steps
        inner = [each for name, each in network.named_parameters() if each.ndim == 2 and name != "last.weight"]
        rest = [each for name, each in network.named_parameters() if each.ndim == 1 or name == "last.weight"]
        self.parts = (
            torch.optim.Muon(inner, weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(rest, weight_decay=0, fused=True),
        )

    def descend(self, loss: torch.Tensor, step: int) -> None:
        self._network.zero_grad()
        loss.backward()
        for part in self.parts:
            part.param_groups[0]["lr"] = PEAK_RATE * min(
                step / WARM_UP_STEPS, 1, (1 - step / self._steps) / DECAY_SHARE
            )
            part.step()
