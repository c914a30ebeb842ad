"""What counts as too faint, too loud or too dark, for the doctor and for recording alike."""

from collections.abc import Iterable

import numpy as np

from avedge.arrays import Floats
from avedge.media.decode import Picture

FAINT_DB = -50
CLIPPED_SHARE = 0.001
DIM = 0.12
_CLIPPED_LEVEL = 0.98


def level_db(samples: Floats) -> float:
    return float(20 * np.log10(samples.std() + 1e-5))


def clipped_share(samples: Floats) -> float:
    return float(np.mean(np.abs(samples) >= _CLIPPED_LEVEL))


def brightness(pictures: Iterable[Picture]) -> float:
    return float(np.mean([picture.image.mean() for picture in pictures]) / 255)
