"""Times the kernels beside numpy, faiss, numba and scikit-learn, on one thread each, through their Python interfaces.

    pip install faiss-cpu numba
    python tools/bench_kernels.py [nearest] [chi2] [align]

Rivals take turns and each keeps its shortest time, so that other load on the machine cancels out of the ratios.
"""

import argparse
import os
import time
from collections.abc import Callable
from functools import partial

# BLAS reads these as it loads. A forced core type would hold it to older instructions than the processor has.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")

import faiss
import numba
import numpy as np
from sklearn.metrics import pairwise

from avedge import kernels
from avedge.arrays import Floats, Indices

ROUNDS = 7
TURN_S = 0.005
LONG_S = 0.1  # calls that take longer are steady enough after two rounds


def shortest_times_us(*calls: Callable[[], object]) -> list[float]:
    shortest_s = [float("inf")] * len(calls)
    for turn in range(ROUNDS):
        if turn >= 2 and sum(shortest_s) > LONG_S:
            break
        for index, call in enumerate(calls):
            turn_end_s = time.perf_counter() + TURN_S
            while time.perf_counter() < turn_end_s:
                start_cpu_s = time.thread_time()
                start_s = time.perf_counter()
                call()
                wall_s = time.perf_counter() - start_s
                cpu_s = time.thread_time() - start_cpu_s
                # A long call is sure to be interrupted. The thread's clock leaves that out, but is coarse.
                shortest_s[index] = min(shortest_s[index], cpu_s if cpu_s > 0.002 else wall_s)
    return [1e6 * seconds for seconds in shortest_s]


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:,.1f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print("|" + "---|" * len(names))


def numpy_nearest(descriptors: Floats, codebook: Floats) -> Indices:
    scores = descriptors @ codebook.T
    scores -= 0.5 * np.einsum("ij,ij->i", codebook, codebook)
    return np.asarray(scores.argmax(axis=1))


def check_answers(descriptors: Floats, codebook: Floats) -> None:
    """Where numpy's rounding picks another codeword, that must be no nearer in float64."""
    ours, theirs = kernels.nearest_codeword(descriptors, codebook), numpy_nearest(descriptors, codebook)
    differ = ours != theirs
    near, far = (np.square(descriptors[differ].astype(float) - codebook[c[differ]]).sum(1) for c in (ours, theirs))
    assert np.all(near <= far * (1 + 1e-6))


def bench_nearest(rng: np.random.Generator) -> None:
    """Times faster than the faster of numpy and faiss, and in brackets avedge's µs. All start from a bare codebook."""
    shapes = ((39, 256), (39, 500), (39, 4000), (66, 384), (96, 256), (384, 256), (384, 500), (384, 4000))
    print_header("rows", *(f"{width}, K={codewords}" for width, codewords in shapes))
    for rows in (1, 2, 4, 8, 16, 24, 32, 100, 1000, 20_000):
        cells = []
        for width, codewords in shapes:
            descriptors, codebook = (rng.standard_normal((count, width), np.float32) for count in (rows, codewords))
            check_answers(descriptors, codebook)
            ours, *theirs = shortest_times_us(
                partial(kernels.nearest_codeword, descriptors, codebook),
                partial(numpy_nearest, descriptors, codebook),
                partial(faiss.knn, descriptors, codebook, 1),
            )
            cells.append(f"{min(theirs) / ours:.2f} ({ours:,.{int(ours < 10)}f})")
        print_row(rows, *cells)


def chi2_loop(x: Floats, y: Floats) -> Floats:
    values = np.empty((len(x), len(y)), np.float32)
    for i in range(len(x)):
        for j in range(len(y)):
            total = np.float32(0)
            for k in range(x.shape[1]):
                difference, both = x[i, k] - y[j, k], x[i, k] + y[j, k]
                if both > 0:
                    total += difference * difference / both
            values[i, j] = np.exp(-total)
    return values


def bench_chi2(rng: np.random.Generator) -> None:
    """The tuned loop may reorder its sums and skips Python's check on division, so numba vectorises it."""
    loops = numba.njit(chi2_loop), numba.njit(chi2_loop, fastmath=True, error_model="numpy")
    print_header("histograms of 1,000 bins", "bins set", "avedge µs", "x scikit-learn", "x numba", "x numba, tuned")
    for rows, columns in ((1, 200), (216, 216)):
        for filled in (1.0, 0.2):
            counts = rng.random((rows + columns, 1000), np.float32) * (rng.random((rows + columns, 1000)) < filled)
            x, y = np.split(counts / counts.sum(axis=1, keepdims=True), [rows])
            assert all(np.allclose(loop(x, y), kernels.chi2_kernel(x, y), rtol=1e-4) for loop in loops)
            rivals = (kernels.chi2_kernel, pairwise.chi2_kernel, *loops)
            ours, *theirs = shortest_times_us(*(partial(rival, x, y) for rival in rivals))
            print_row(f"{rows} x {columns}", f"{filled:.0%}", ours, *(each / ours for each in theirs))


def bench_align(rng: np.random.Generator) -> None:
    """numpy computes only the dot products, not the paths."""
    print_header("track steps", "dimensions", "templates x steps", "avedge µs", "numpy's product alone µs", "ratio")
    for steps, width, count, length in ((10, 48, 30, 10), (40, 48, 300, 40), (40, 384, 300, 40), (200, 96, 300, 200)):
        track = rng.standard_normal((steps, width), np.float32)
        templates = rng.standard_normal((count * length, width), np.float32)
        ours, product = shortest_times_us(
            partial(kernels.align, track, templates, np.full(count, length)), partial(np.matmul, track, templates.T)
        )
        print_row(steps, width, f"{count} x {length}", ours, product, f"{product / ours:.2f}")


def main() -> None:
    benches = {"nearest": bench_nearest, "chi2": bench_chi2, "align": bench_align}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kernels", nargs="*", help=f"any of {', '.join(benches)} (default: all)")
    names = parser.parse_args().kernels or list(benches)
    if unknown := set(names) - set(benches):
        parser.error(f"no kernel is called {', '.join(sorted(unknown))}")
    print(f"SIMD level {kernels.simd_level()}, numpy {np.__version__}, faiss {faiss.__version__}")
    for name in names:
        benches[name](np.random.default_rng(0))


if __name__ == "__main__":
    main()
