"""Tells a sound that rises and falls, as any word does, from a steady one such as hiss or hum."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from avedge.arrays import Floats
from avedge.features.bands import BLOCK_SAMPLES, band_powers

_SMOOTHING_BLOCKS = 4  # 64 ms
_STEADY_DB = 8.0  # white, pink and brown noise of up to 3 s reach 7.3 by chance
_EDGE_SAMPLES = 960  # by which the marks may overshoot a sound's start and end
_PITCH_FRAME, _PITCH_LAGS = 640, slice(40, 320)  # 40 ms; 400 to 50 Hz
_VOICED = 0.22  # of the autocorrelation; noise stays under 0.15
_LEAKAGE = 1e-4  # of the strongest band: below this, a band holds only what the window and the codec leave


def peak_snr_db(samples: Floats) -> float:
    """The most by which a band's loudest moment exceeds its quiet ones, in 16 kHz sound. The gain does not matter."""
    if len(samples) < _SMOOTHING_BLOCKS * BLOCK_SAMPLES:
        return 0.0
    smoothed = band_powers(samples, _SMOOTHING_BLOCKS)
    levels_db = 10 * np.log10(smoothed + _LEAKAGE * smoothed.max() + 1e-20)
    return float((levels_db.max(axis=0) - np.percentile(levels_db, 10, axis=0)).max())


def is_hiss(speech: Floats) -> bool:
    """Whether what was marked as speech is steady and has no pitch. A held vowel is steady too, but has one."""
    middle = speech[_EDGE_SAMPLES:-_EDGE_SAMPLES] if len(speech) > 4 * _EDGE_SAMPLES else speech
    if len(middle) <= _PITCH_FRAME or peak_snr_db(middle) >= _STEADY_DB:
        return False
    frames = sliding_window_view(np.diff(middle), _PITCH_FRAME)[::_PITCH_FRAME]  # differences, as rumble has no pitch
    correlations = np.fft.irfft(np.square(np.abs(np.fft.rfft(frames, 2 * _PITCH_FRAME))))
    return bool(np.median(correlations[:, _PITCH_LAGS].max(axis=1) / (correlations[:, 0] + 1e-20)) < _VOICED)
