"""Names for the array types that pass between packages, and rows of unit length."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.int64]
Image = NDArray[np.uint8]


def unit(rows: Floats | Doubles, floor: float = 1e-9) -> Floats:
    return np.asarray(rows / (np.sqrt(np.vecdot(rows, rows))[..., None] + floor), np.float32)
