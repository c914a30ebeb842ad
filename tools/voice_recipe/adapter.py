"""Adapts whisper-tiny itself to rooms and other talk, by low-rank changes to its matrices (LoRA), with its head."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from avedge.arrays import Floats
from avedge.features.runtime import open_graph
from avedge.learn.encoders import whisper
from avedge.learn.encoders.whisper import HEAD_LAYERS, HEAD_SIZE, SILENCE_SAMPLES, Weights
from avedge.learn.graph import Graph

RANK = 16


class Adapted(nn.Module):
    """One of whisper's layers, which stays as it is, and the change to it."""

    def __init__(self, matrix: Floats, bias: Floats) -> None:
        super().__init__()
        self.matrix, self.bias = torch.tensor(matrix), torch.tensor(bias)
        self.down = nn.Parameter(torch.randn(RANK, matrix.shape[1]) * 1.5 / matrix.shape[1] ** 0.5)
        self.up = nn.Parameter(torch.zeros(len(matrix), RANK))

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return torch.addmm(functional.linear(rows, self.matrix, self.bias), rows @ self.down.T, self.up.T)


class AdaptedWhisper(nn.Module):
    """What `whisper.transformer` computes with a summary of silence."""

    def __init__(self, weights: Weights, silence: Weights) -> None:
        super().__init__()
        layers = whisper.dense_layers(weights)
        self.names, self.layers = list(layers), nn.ModuleList(Adapted(*each) for each in layers.values())
        self.fixed = {name: torch.tensor(each) for name, each in (weights | silence).items()}
        op = Graph()
        self.spectra = open_graph(op.finish({"all": (whisper.log_mel(op, op.input("samples", ["n"])), ["t", "d"])}))

    def forward(self, windows: list[Floats]) -> list[torch.Tensor]:
        """For each window, the last layers side by side."""
        dense = dict(zip(self.names, self.layers, strict=True))
        parts = [
            torch.from_numpy(self.spectra.run(None, {"samples": np.pad(w, (0, SILENCE_SAMPLES))})[0]) for w in windows
        ]
        for name, stride in (("conv1", 1), ("conv2", 2)):
            taps = [
                functional.pad(each, (0, 0, 1, 1)).unfold(0, 3, stride).transpose(1, 2).flatten(1) for each in parts
            ]
            parts = list(functional.gelu(dense[name](torch.cat(taps))).split([*map(len, taps)]))
        lengths, outputs = [*map(len, parts)], list[torch.Tensor]()
        rows = torch.cat([each + self.fixed["embed_positions.weight"][: len(each)] for each in parts])
        while (name := f"layers.{len(outputs)}") + ".fc1" in dense:
            heads = dense[f"{name}.self_attn"](self._normalised(rows, f"{name}.self_attn_layer_norm"))
            rows = rows + dense[f"{name}.self_attn.out_proj"](
                torch.cat([self._attended(e, name) for e in heads.split(lengths)])
            )
            inner = functional.gelu(dense[f"{name}.fc1"](self._normalised(rows, f"{name}.final_layer_norm")))
            rows = rows + dense[f"{name}.fc2"](inner)
            outputs.append(rows)
        return list(
            torch.cat([self._normalised(each, "layer_norm") for each in outputs[-HEAD_LAYERS:]], 1).split(lengths)
        )

    def changes(self) -> Weights:
        named = zip(self.names, self.layers, strict=True)
        return {
            f"{name}.{part}": getattr(layer, part).detach().numpy() for name, layer in named for part in ("up", "down")
        }

    def _normalised(self, rows: torch.Tensor, name: str) -> torch.Tensor:
        return functional.layer_norm(rows, rows.shape[1:], self.fixed[f"{name}.weight"], self.fixed[f"{name}.bias"])

    def _attended(self, heads: torch.Tensor, name: str) -> torch.Tensor:
        queries, keys, values = heads.view(len(heads), 3, -1, HEAD_SIZE).permute(1, 2, 0, 3).unbind()
        keys, values = (
            torch.cat([own, self.fixed[f"{name}.{part}"]], 1) for own, part in ((keys, "keys"), (values, "values"))
        )
        counts = functional.pad(self.fixed[f"{name}.log_counts"], (len(heads), 0))[:, None]
        return (torch.baddbmm(counts, queries, keys.transpose(1, 2)).softmax(2) @ values).transpose(0, 1).flatten(1)
