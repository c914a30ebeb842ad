"""The hot loops, in Rust.

Each runs on one thread and releases the GIL. C-contiguous float32 arrays are read in place; other layouts and real
dtypes are converted first. Bad input raises `ValueError`, which names the argument.
"""

import numpy as np
from numpy.typing import ArrayLike

from avedge import _core
from avedge.arrays import Doubles, Floats, Image, Indices

__all__ = [
    "Doubles",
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
    "warp",
]


def nearest_codeword(descriptors: ArrayLike, codebook: ArrayLike) -> Indices:
    """For each row of `descriptors`, the index of the nearest row of `codebook`; of equal rows, the first."""
    try:
        # For a row or two, looking the arrays over in Python would take as long as the search.
        return _core.nearest_codeword(descriptors, codebook)  # type: ignore[arg-type]
    except TypeError:
        pass
    return _core.nearest_codeword(_matrix("descriptors", descriptors), _matrix("codebook", codebook))


def chi2_distance(X: ArrayLike, Y: ArrayLike | None = None) -> Floats:
    """`sum((x - y)**2 / (x + y))` for each row of `X` with each row of `Y`, or of `X` itself. Empty bins add 0."""
    x = _matrix("X", X)
    return _core.chi2_distance(x, x if Y is None else _matrix("Y", Y))


def chi2_kernel(X: ArrayLike, Y: ArrayLike | None = None, gamma: float = 1.0) -> Floats:
    """`exp(-gamma * chi2_distance(X, Y))`: scikit-learn's `chi2_kernel`, in float32."""
    x = _matrix("X", X)
    return _core.chi2_kernel(x, x if Y is None else _matrix("Y", Y), gamma)


def align(
    track: ArrayLike, templates: ArrayLike, lengths: ArrayLike, step_costs: ArrayLike = (0.0, 0.0, 0.0, 0.0)
) -> Floats:
    """DTW of the embeddings in `track` with each template: the best path's mean gain, or -inf if there is none.

    `templates` holds the templates end to end, `lengths[i]` rows each. A path matches every step of `track` to one
    template step and gains their dot product. It starts on the template's first step and ends on its last. Between
    two steps it advances by 0, 1, 2 or 3 and pays `step_costs[advance]`; a cost of +inf forbids that advance.
    """
    counts = _integers("lengths", lengths)
    return _core.align(_matrix("track", track), _matrix("templates", templates), counts, _costs(step_costs))


def best_path(gains: ArrayLike, step_costs: ArrayLike = (0.0, 0.0, 0.0, 0.0)) -> Indices:
    """The template step for each track step on the path that `align` scores; empty if there is none.

    `gains[i, j]` is what matching track step i to template step j gains.
    """
    return _core.best_path(_matrix("gains", gains), _costs(step_costs))


class Search:
    """Subsequence DTW of an endless stream with templates that are given as to `align`. Its state does not grow.

    A path may start at any frame. It pays `toll` for each, so it starts where the gains rise above that.
    """

    def __init__(
        self, templates: ArrayLike, lengths: ArrayLike, step_costs: ArrayLike = (0.0, 0.0, 0.0, 0.0), toll: float = 0.0
    ) -> None:
        rows, counts = _matrix("templates", templates), _integers("lengths", lengths)
        self._search = _core.Search(rows, counts, _costs(step_costs), toll)

    def push(self, frames: ArrayLike) -> tuple[Floats, Indices]:
        """For each of the next frames and each template, the path with the best total that ends there: its mean gain
        before the toll, or -inf if there is none; and its length in frames."""
        return self._search.push(_matrix("frames", frames))

    def under_way(self) -> tuple[Floats, Indices]:
        """Likewise for each template's best path at the last frame, however far into the template it has come."""
        return self._search.under_way()


def decode(
    gains: ArrayLike, lengths: ArrayLike, columns: ArrayLike, state_costs: ArrayLike, link_costs: ArrayLike
) -> tuple[Indices, float]:
    """The best path through linked left-to-right chains, as a state for each step, and its total; or none and -inf.

    The chains lie end to end, `lengths[i]` states each. At a step, state s gains `gains[step, columns[s]]`. Staying in
    it costs `state_costs[s, 0]` and leaving it `state_costs[s, 1]`. Going from the end of chain i to the start of
    chain j costs `link_costs[i, j]`; one more row is for the path's start, and one more column for its end. A cost of
    +inf forbids the move.
    """
    return _core.decode(
        _matrix("gains", gains),
        _integers("lengths", lengths),
        _integers("columns", columns),
        _matrix("state_costs", state_costs),
        _matrix("link_costs", link_costs),
    )


def fit_svms(
    gram: ArrayLike, classes: ArrayLike, count: int, c: float, start: ArrayLike | None = None, tolerance: float = 1e-3
) -> tuple[Doubles, Doubles]:
    """One-against-rest SVMs on a symmetric kernel matrix, in float64: coefficients [count, rows], and intercepts.

    Machine k learns the rows whose class is k against all others, and scores `kernel @ coefficients[k] +
    intercepts[k]`, as scikit-learn's `SVC` does. `start` is the coefficients of an earlier fit with the same classes
    and `c`, or a blend of several; the nearer its kernel was, the sooner this one ends.
    """
    matrix, labels = np.require(gram, np.float64, ["C", "A"]), np.asarray(classes)
    if labels.ndim != 1 or labels.dtype.kind not in "iu" or matrix.shape != labels.shape * 2:
        raise ValueError(f"gram must be square with an integer in classes for each row, not of shape {matrix.shape}")
    first = np.zeros((count, len(labels))) if start is None else np.require(start, np.float64, ["C", "A"])
    if first.shape != (count, len(labels)):
        raise ValueError(f"start must have shape {(count, len(labels))}, not {first.shape}")
    return _core.fit_svms(matrix, labels.astype(np.int64), first, c, tolerance)


def backward_flow(pictures: Image) -> Floats:
    """From uint8 [count, side, side] to [count - 1, side, side, 2]: the x and y shift from each pixel of a picture to
    where it was in the one before, by dense inverse search at two sizes. The side is 16 or more, and 8 divides it."""
    return _core.backward_flow(_pixels("pictures", pictures, 3))


def warp(picture: Image, to_picture: ArrayLike, side: int, *, extend: bool) -> Image:
    """A square cut from a grey picture, interpolated linearly. The 2x3 map takes the cut's x, y and 1 to the picture's
    x and y. Past the picture, its edge goes on if it is to `extend`, and otherwise all is 0."""
    import cv2

    flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE if extend else cv2.BORDER_CONSTANT
    picture, matrix = _pixels("picture", picture, 2), np.asarray(to_picture, float)
    if not picture.size or side < 1 or matrix.shape != (2, 3) or not np.isfinite(matrix).all():
        raise ValueError("picture and side must not be empty, and to_picture must be a finite 2x3 map")
    return np.asarray(cv2.warpAffine(picture, matrix, (side, side), flags=flags, borderMode=border), np.uint8)


def direction_histograms(picture: ArrayLike, cells: int, weights: ArrayLike | None = None) -> Floats:
    """[cells, cells, 8] for a square picture: each pixel's gradient, shared between the two nearest directions.

    With `weights`, a pixel counts for its weight times its gradient's length. Without, it is an edge: it counts for
    the root of that length, and the same whichever side is darker.
    """
    return _core.direction_histograms(
        _matrix("picture", picture), cells, None if weights is None else _matrix("weights", weights)
    )


def simd_level() -> str:
    """The instructions in use: "avx512-vnni", "avx512", "avx2", "neon-dotprod", "neon" or "scalar"."""
    return _core.simd_level()


def _integers(name: str, values: ArrayLike) -> Indices:
    array = np.asarray(values)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise ValueError(f"{name} must be a row of integers, not {array.dtype} of shape {array.shape}")
    return array.astype(np.int64)


def _pixels(name: str, values: Image, dimensions: int) -> Image:
    array = np.ascontiguousarray(values)
    if array.dtype != np.uint8 or array.ndim != dimensions:
        raise ValueError(f"{name} must be uint8 with {dimensions} dimensions, not {array.dtype} of shape {array.shape}")
    return array


def _costs(step_costs: ArrayLike) -> list[float]:
    costs = np.asarray(step_costs, np.float32)
    if costs.shape != (4,):
        raise ValueError(f"step_costs must have 4 values, for advances of 0 to 3, not shape {costs.shape}")
    return list(costs.tolist())


def _matrix(name: str, values: ArrayLike) -> Floats:
    array = np.asarray(values)
    if array.ndim != 2:
        raise ValueError(f"{name} must have 2 dimensions, one row an item, not shape {array.shape}")
    if array.dtype.kind not in "fiub":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    return np.asarray(array, np.float32, order="C", copy=None if array.flags.aligned else True)
