"""The kernels through their Python interface, against float64 references."""

import sys
import threading
import tracemalloc
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from numpy.typing import NDArray
from sklearn.metrics import pairwise

from avedge import kernels

Array = NDArray[Any]

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
widths = st.integers(0, 70) | st.sampled_from([128, 257, 384])
step_costs = st.tuples(*[st.sampled_from([0.0, 0.25, 1.5, -0.5, np.inf])] * 4)


def squared_distances(descriptors: Array, codebook: Array) -> Array:
    return ((descriptors[:, None].astype(np.float64) - codebook) ** 2).sum(axis=2)


def chi2_reference(x: Array, y: Array) -> Array:
    x = x[:, None].astype(np.float64)
    return ((x - y) ** 2 / np.where(x + y > 0, x + y, 1)).sum(axis=2)


def align_reference(track: Array, template: Array, costs: tuple[float, ...]) -> float:
    if not len(track) or not len(template):
        return -np.inf
    gains = track.astype(np.float64) @ template.T
    totals = np.where(np.arange(len(template)) == 0, gains[0], -np.inf)
    for row in gains[1:]:
        moved = [np.r_[[-np.inf] * advance, totals][: len(row)] - cost for advance, cost in enumerate(costs)]
        totals = row + np.max(moved, axis=0)
    return float(totals[-1] / len(track))


def histograms(rng: np.random.Generator, rows: int, bins: int, filled: float) -> Array:
    return (rng.random((rows, bins)) * (rng.random((rows, bins)) < filled)).astype(np.float32)


@given(generators, st.integers(0, 80), st.integers(1, 70), widths, st.sampled_from([0, 30, 1e4]), st.integers(-9, 9))
def test_nearest_codeword_is_float64s_even_far_from_the_origin(
    rng: np.random.Generator, rows: int, codewords: int, width: int, offset: float, exponent: int
) -> None:
    points = ((rng.standard_normal((rows + codewords, width)) + offset) * 10.0**exponent).astype(np.float32)
    distances = squared_distances(points[:rows], points[rows:])
    found = kernels.nearest_codeword(points[:rows], points[rows:])
    assert found.dtype == np.int64
    assert_allclose(distances[np.arange(rows), found], distances.min(axis=1), rtol=1e-5)


@given(generators, st.integers(1, 80), st.integers(1, 70), st.integers(1, 20))
def test_a_tie_goes_to_the_first_codeword(rng: np.random.Generator, rows: int, codewords: int, width: int) -> None:
    descriptors, codebook = rng.integers(-1, 2, (rows, width)), rng.integers(-1, 2, (codewords, width))
    expected = squared_distances(descriptors, codebook).argmin(axis=1)
    assert_array_equal(kernels.nearest_codeword(descriptors, codebook), expected)


@given(generators, st.integers(1, 80), widths)
def test_near_ties_do_not_depend_on_the_other_rows(rng: np.random.Generator, rows: int, width: int) -> None:
    codebook = rng.standard_normal((9, width), np.float32)
    midpoints = codebook[rng.integers(0, 9, (2, rows))].mean(axis=0)
    alone = [kernels.nearest_codeword(row[None], codebook)[0] for row in midpoints]
    assert_array_equal(kernels.nearest_codeword(midpoints, codebook), alone)


HARD_TO_SCREEN: dict[str, Callable[[np.random.Generator, Array], Array]] = {
    "one wide column": lambda rng, a: a * np.r_[300, np.ones(a.shape[1] - 1)],
    "rows of any size": lambda rng, a: a * 10.0 ** rng.uniform(-3, 3, (len(a), 1)),
    "heavy tails": lambda rng, a: a**5,
    "tight clusters": lambda rng, a: a[rng.integers(0, 5, len(a))] + 1e-3 * a,
    "mostly zeros": lambda rng, a: a * (a > 1.5),
    "tiny": lambda rng, a: a * 1e-17,
    "huge": lambda rng, a: a * 1e17,
}


@pytest.mark.parametrize("shape", HARD_TO_SCREEN)
@pytest.mark.parametrize("width", [2, 13, 66])
def test_the_screen_never_changes_an_answer(shape: str, width: int) -> None:
    rng = np.random.default_rng(width)
    points = HARD_TO_SCREEN[shape](rng, rng.standard_normal((700, width))).astype(np.float32)
    descriptors, codebook = points[:400], points[400:]
    unscreened = [kernels.nearest_codeword(row[None], codebook)[0] for row in descriptors]
    assert_array_equal(kernels.nearest_codeword(descriptors, codebook), unscreened)


def drifting(rng: np.random.Generator, count: int, side: int) -> Array:
    """Pictures of a texture that moves 1.5 pixels to the right and 0.5 up each time."""
    texture = cv2.GaussianBlur(rng.uniform(-400, 650, (200, 200)).astype(np.float32), (0, 0), 2)
    cuts = [cv2.getRectSubPix(texture, (side, side), (100 - 1.5 * at, 100 + 0.5 * at)) for at in range(count)]
    return np.clip(cuts, 0, 255).astype(np.uint8)


def test_backward_flow_is_opencvs_dense_inverse_search() -> None:
    pictures = drifting(np.random.default_rng(0), 4, 72)
    pictures[2, 20:40, 10:35] = 90  # something bare comes and goes
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    search.setGradientDescentIterations(8)
    expected = [search.calc(pictures[at + 1], pictures[at], None) for at in range(3)]
    flows = kernels.backward_flow(pictures)
    assert np.percentile(np.abs(flows - expected), 95) < 0.01
    assert_allclose(np.median(flows[0], axis=(0, 1)), [-1.5, 0.5], atol=0.1)


@given(generators, st.integers(0, 3), st.sampled_from([16, 24, 40]), st.sampled_from([1, 2, 256]))
def test_backward_flow_is_finite_on_noise_and_blanks(rng: np.random.Generator, count: int, side: int, levels: int):
    flows = kernels.backward_flow(rng.integers(0, levels, (count, side, side), np.uint8))
    assert flows.shape == (max(count - 1, 0), side, side, 2)
    assert np.isfinite(flows).all()


@pytest.mark.parametrize(("extend", "beyond"), [(True, 50), (False, 0)])
def test_warp_maps_the_cut_into_the_picture(extend: bool, beyond: int):
    cut = kernels.warp(np.array([[10, 30, 50]] * 3, np.uint8), [[1.5, 0, 0.5], [0, 1, 0]], 3, extend=extend)
    assert cut.tolist() == [[20, 50, beyond]] * 3


@given(generators, st.integers(2, 9), st.integers(1, 4), st.booleans())
def test_direction_histograms_are_float64s(rng: np.random.Generator, cells: int, span: int, edges: bool) -> None:
    picture, weights = rng.integers(0, 5, (2, cells * span, cells * span)).astype(float)
    down, right = (each[1:-1, 1:-1] * 2 for each in np.gradient(np.pad(picture, 1, "reflect")))
    votes = np.hypot(right, down) ** 0.5 if edges else np.hypot(right, down) * weights
    place = np.arctan2(down, right) / (np.pi if edges else 2 * np.pi) * 8
    shares = np.maximum(1 - np.abs((place[..., None] - np.arange(8) + 4) % 8 - 4), 0)
    expected = (votes[..., None] * shares).reshape(cells, span, cells, span, 8).sum(axis=(1, 3))
    assert_allclose(kernels.direction_histograms(picture, cells, None if edges else weights), expected, atol=2e-3)


@given(generators, st.integers(0, 11), st.integers(0, 11), widths, st.sampled_from([0, 0.2, 1]), st.integers(-25, 25))
def test_chi2_distance_is_float64s_at_any_scale(
    rng: np.random.Generator, rows: int, columns: int, bins: int, filled: float, exponent: int
) -> None:
    x, y = (histograms(rng, count, bins, filled) * 10.0**exponent for count in (rows, columns))
    distances = kernels.chi2_distance(x, y)
    assert (distances.dtype, distances.shape) == (np.float32, (rows, columns))
    assert_allclose(distances, chi2_reference(x, y), rtol=1e-5)


@given(generators, st.integers(1, 11), st.integers(1, 70), st.floats(0.01, 2))
def test_chi2_kernel_is_scikit_learns(rng: np.random.Generator, rows: int, bins: int, gamma: float) -> None:
    x, y = histograms(rng, rows, bins, 0.5), histograms(rng, 5, bins, 0.5)
    expected = pairwise.chi2_kernel(x.astype(np.float64), y.astype(np.float64), gamma=gamma)
    assert_allclose(kernels.chi2_kernel(x, y, gamma=gamma), expected, rtol=1e-4)
    assert_allclose(kernels.chi2_kernel(x), pairwise.chi2_kernel(x.astype(np.float64)), rtol=1e-4)


@given(generators, st.integers(1, 20), widths)
def test_a_gram_matrix_is_exactly_symmetric_with_ones_on_its_diagonal(
    rng: np.random.Generator, rows: int, bins: int
) -> None:
    x = histograms(rng, rows, bins, 0.5)
    gram = kernels.chi2_kernel(x, gamma=0.1)
    assert_array_equal(gram, gram.T)
    assert_array_equal(gram.diagonal(), 1)
    assert_array_equal(gram, kernels.chi2_kernel(x, x.copy(), gamma=0.1))


def test_negative_zero_is_an_empty_bin() -> None:
    assert kernels.chi2_distance([[-0.0, 3.0]], [[-0.0, 1.0]]) == 1


@given(
    generators, st.integers(0, 70), st.lists(st.integers(0, 9) | st.integers(0, 150), max_size=7), widths, step_costs
)
def test_align_is_float64s(
    rng: np.random.Generator, steps: int, lengths: list[int], width: int, costs: tuple[float, ...]
) -> None:
    track, templates = (rng.standard_normal((rows, width), np.float32) for rows in (steps, sum(lengths)))
    expected = [align_reference(track, part, costs) for part in np.split(templates, np.cumsum(lengths, dtype=int))[:-1]]
    scores = kernels.align(track, templates, lengths, costs)
    assert scores.dtype == np.float32
    assert_allclose(scores, expected, rtol=1e-4, atol=1e-4)


@given(generators, st.integers(0, 20), st.integers(0, 30))
def test_best_path_earns_the_best_score(rng, steps, length):
    track, template = (rng.standard_normal((rows, 5), np.float32) for rows in (steps, length))
    costs, gains = (0.1, 0.0, 0.2, 0.5), track @ template.T
    path, best = kernels.best_path(gains, costs), align_reference(track, template, costs)
    if np.isinf(best):
        assert len(path) == 0
    else:
        assert (path[0], path[-1]) == (0, length - 1)
        earned = gains[np.arange(steps), path].sum() - sum(costs[advance] for advance in np.diff(path))
        assert_allclose(earned / steps, best, atol=1e-4)


def test_align_charges_each_advance_its_own_cost() -> None:
    template = np.eye(7)
    track = template[[0, 0, 1, 3, 6]]
    assert_allclose(kernels.align(track, template, [7], [0.01, 0.02, 0.04, 0.08]), [(5 - 0.15) / 5], rtol=1e-6)


def test_a_template_too_long_to_cross_has_no_path() -> None:
    assert_array_equal(kernels.align(np.ones((3, 1)), np.ones((15, 1)), [7, 8]), [1, -np.inf])


def align_whole(track: Any, template: Any) -> Array:
    return kernels.align(track, template, [len(template)])


Kernel = Callable[[Any, Any], Array]
ARGUMENTS: dict[Kernel, tuple[str, str]] = {
    kernels.nearest_codeword: ("descriptors", "codebook"),
    kernels.chi2_distance: ("X", "Y"),
    kernels.chi2_kernel: ("X", "Y"),
    align_whole: ("track", "templates"),
}
each_kernel = pytest.mark.parametrize("kernel", ARGUMENTS)

LAYOUTS: dict[str, Callable[[Array], Any]] = {
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "unaligned": lambda a: np.frombuffer(b"\0" + a.tobytes(), np.float32, offset=1).reshape(a.shape),
    "read-only": lambda a: np.frombuffer(a.tobytes(), np.float32).reshape(a.shape),
    "big-endian": lambda a: a.astype(">f4"),
    "float64": lambda a: a.astype(np.float64),
    "float16": lambda a: a.astype(np.float16),
    "uint8": lambda a: a.astype(np.uint8),
    "lists": lambda a: a.tolist(),
}


@each_kernel
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_and_dtype_do_not_change_the_answer(kernel: Kernel, layout: str) -> None:
    a, b = np.random.default_rng(0).integers(0, 4, (2, 9, 21)).astype(np.float32)
    assert_array_equal(kernel(LAYOUTS[layout](a), LAYOUTS[layout](b)), kernel(a, b))


@each_kernel
def test_numpy_makes_no_copy_of_contiguous_float32(kernel: Kernel) -> None:
    def peak_bytes(large: Array) -> int:
        tracemalloc.start()
        try:
            kernel(large[:2], large)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    large = np.ones((1000, 256), np.float32)
    assert peak_bytes(large) < large.nbytes / 10
    assert peak_bytes(np.asfortranarray(large)) >= large.nbytes


@each_kernel
def test_other_threads_run_during_a_call(kernel: Kernel) -> None:
    rows = np.random.default_rng(0).random((300, 300), np.float32)
    go, ran = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: go.wait() and ran.set())
    interval_s = sys.getswitchinterval()
    # With forced switches put off, the other thread gets the GIL only if the kernel gives it up.
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        assert any(kernel(rows, rows).size and ran.is_set() for _ in range(2000))
    finally:
        sys.setswitchinterval(interval_s)
        other.join()


@each_kernel
@given(generators, st.integers(1, 40), st.integers(1, 40), st.sampled_from([np.nan, np.inf, -np.inf]), st.booleans())
def test_a_value_that_is_not_finite_is_refused_by_argument_and_row(
    kernel: Kernel, rng: np.random.Generator, rows: int, width: int, value: float, second: bool
) -> None:
    arrays = [histograms(rng, rows, width, 0.5), histograms(rng, 11, width, 0.5)]
    row = rng.integers(len(arrays[second]))
    arrays[second][row, rng.integers(width)] = value
    with pytest.raises(ValueError, match=f"row {row} of {ARGUMENTS[kernel][second]} holds"):
        kernel(*arrays)


@each_kernel
def test_bad_values_are_refused_beside_empty_input_too(kernel: Kernel) -> None:
    with pytest.raises(ValueError, match="NaN"):
        kernel(np.ones((0, 2)), [[1, np.nan]])


@each_kernel
def test_values_that_would_overflow_are_refused(kernel: Kernel) -> None:
    with pytest.raises(ValueError, match="too large"):
        kernel([[3e38, 0]], [[2e38, 0]])


@each_kernel
@pytest.mark.parametrize(
    ("first", "message"),
    [
        (np.ones(3), r"must have 2 dimensions.*\(3,\)"),
        (np.ones((1, 2, 3)), "must have 2 dimensions"),
        (np.ones((2, 4)), "and .* same number of columns, not 4 and 3"),
        (np.ones((2, 3), complex), "must hold real numbers"),
        ([["a", "b", "c"]], "must hold real numbers"),
    ],
)
def test_a_wrong_shape_or_dtype_is_refused(kernel: Kernel, first: Any, message: str) -> None:
    with pytest.raises(ValueError, match=f"{ARGUMENTS[kernel][0]} {message}"):
        kernel(first, np.ones((2, 3)))


ONES = np.ones((4, 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kernels.warp(np.zeros((4, 0), np.uint8), np.eye(2, 3), 4, extend=True), "must not be empty"),
        (lambda: kernels.warp(np.zeros((4, 4), np.uint8), np.full((2, 3), np.nan), 4, extend=True), "finite 2x3 map"),
        (lambda: kernels.backward_flow(np.zeros((2, 16, 16))), "pictures must be uint8"),
        (lambda: kernels.backward_flow(np.zeros((2, 16, 24), np.uint8)), "pictures must be square"),
        (lambda: kernels.backward_flow(np.zeros((2, 0, 0), np.uint8)), "a side of 16 or more"),
        (lambda: kernels.direction_histograms(np.ones((6, 6)), 4), "a side that cells divides"),
        (lambda: kernels.direction_histograms(np.ones((6, 6)), 3, np.ones((5, 5))), "one square"),
        (lambda: kernels.nearest_codeword(ONES, ONES[:0]), "codebook has no rows"),
        (lambda: kernels.chi2_kernel([[1, 1], [1, -1e-9]]), "row 1 of X holds a negative"),
        (lambda: kernels.chi2_distance(ONES, -ONES), "row 0 of Y holds a negative"),
        (lambda: kernels.chi2_kernel(ONES, gamma=0), "gamma must be positive"),
        (lambda: kernels.chi2_kernel(ONES, gamma=np.nan), "gamma must be positive"),
        (lambda: kernels.align(ONES, ONES, [1, 2]), "lengths add up to 3, but templates has 4 rows"),
        (lambda: kernels.align(ONES, ONES, [2**63 - 1, 2**63 - 1, 6]), "lengths add up to"),
        (lambda: kernels.align(ONES, ONES, [5, -1]), "lengths must not be negative"),
        (lambda: kernels.align(ONES, ONES, [1.5, 2.5]), "lengths must be a row of integers"),
        (lambda: kernels.align(ONES, ONES, [4], [0, 0, 0]), "step_costs must have 4 values"),
        (lambda: kernels.align(ONES, ONES, [4], [0, np.nan, 0, 0]), "step_costs must be finite"),
        (lambda: kernels.align(ONES, ONES, [4], [0, -np.inf, 0, 0]), "step_costs must be finite"),
    ],
)
def test_a_bad_argument_is_named(call: Callable[[], Array], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        call()


def test_the_simd_level_is_the_best_that_numpy_detects() -> None:
    has = np._core._multiarray_umath.__cpu_features__
    avx512 = ["AVX512F", "AVX512BW", "AVX512DQ", "AVX512VL"]
    needs = {"avx512-vnni": [*avx512, "AVX512VNNI"], "avx512": avx512, "avx2": ["AVX2", "FMA3"]}
    needs |= {"neon-dotprod": ["ASIMDDP"], "neon": ["ASIMD"]}
    levels = [level for level, features in needs.items() if all(has[feature] for feature in features)]
    assert kernels.simd_level() == [*levels, "scalar"][0]
