"""The Rust kernels. Arrays must be aligned and C-contiguous; `avedge.kernels` takes any, and documents each."""

from collections.abc import Sequence
from typing import Self, final

from avedge.arrays import Floats, Image, Indices
from avedge.kernels import Doubles

__all__ = [
    "Search",
    "align",
    "backward_flow",
    "best_path",
    "chi2_distance",
    "chi2_kernel",
    "decode",
    "direction_histograms",
    "fit_svms",
    "nearest_codeword",
    "simd_level",
]

@final
class Search:
    def __new__(cls, templates: Floats, lengths: Indices, step_costs: Sequence[float], toll: float) -> Self: ...
    def push(self, frames: Floats) -> tuple[Floats, Indices]: ...

def nearest_codeword(descriptors: Floats, codebook: Floats) -> Indices: ...
def chi2_distance(x: Floats, y: Floats) -> Floats: ...
def chi2_kernel(x: Floats, y: Floats, gamma: float) -> Floats: ...
def align(track: Floats, templates: Floats, lengths: Indices, step_costs: Sequence[float]) -> Floats: ...
def best_path(gains: Floats, step_costs: Sequence[float]) -> Indices: ...
def decode(
    gains: Floats, lengths: Indices, columns: Indices, state_costs: Floats, link_costs: Floats
) -> tuple[Indices, float]: ...
def fit_svms(
    gram: Doubles, classes: Indices, start: Doubles, c: float, tolerance: float
) -> tuple[Doubles, Doubles]: ...
def backward_flow(pictures: Image) -> Floats: ...
def direction_histograms(picture: Floats, cells: int, weights: Floats | None) -> Floats: ...
def simd_level() -> str: ...
