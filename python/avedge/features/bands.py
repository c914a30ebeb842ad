"""Power in a few wide frequency bands, and the SNR that it shows."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from avedge import primitives
from avedge.arrays import Floats
from avedge.media.sound import SAMPLE_RATE

BLOCK_SAMPLES = 256
_BINS_HZ, _EDGES_HZ = np.fft.rfftfreq(BLOCK_SAMPLES, 1 / SAMPLE_RATE), (125, 500, 1000, 2000, 4000)
_BANDS = np.array([(low <= _BINS_HZ) & (high > _BINS_HZ) for low, high in pairwise(_EDGES_HZ)], np.float32).T
_SMOOTHING_BLOCKS = 8
_MOST_RISE_DB = 45.0


def neighbours(rows: Floats, offsets: Iterable[int]) -> Floats:
    """[rows, offsets, ...]. Past either end, the end's row repeats."""
    places = primitives.arange(rows.shape[0])[:, None] + np.array([*offsets])
    return rows[np.minimum(np.maximum(places, 0), rows.shape[0] - 1)]


def band_powers(sound: Floats, smoothing_blocks: int) -> Floats:
    """[times, bands], each the mean of that many blocks of 16 ms."""
    blocks = sound[: sound.shape[0] // BLOCK_SAMPLES * BLOCK_SAMPLES].reshape(-1, BLOCK_SAMPLES)
    powers = primitives.power_spectra(blocks, np.hanning(BLOCK_SAMPLES).astype(np.float32)) @ _BANDS
    return neighbours(powers, range(smoothing_blocks)).mean(axis=1)[: 1 - smoothing_blocks or None]


def snr_db(sound: Floats) -> float:
    """How far the loud moments rise above the quiet ones, averaged over bands so that it suits noise of any colour."""
    levels_db = np.percentile(10 * np.log10(band_powers(sound, _SMOOTHING_BLOCKS) + 1e-12), [12, 95], axis=0)
    return np.minimum(levels_db[1] - levels_db[0], _MOST_RISE_DB).mean()
