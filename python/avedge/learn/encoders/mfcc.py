"""MFCC as a voice encoder: python_speech_features' default cepstra, with their first and second derivatives."""

import numpy as np
import python_speech_features
from scipy.fft import dct

from avedge.learn.encoders.layers import power_spectrum
from avedge.learn.graph import Graph
from avedge.media.sound import SAMPLE_RATE

_WINDOW_SAMPLES = 400
_HOP_SAMPLES = 160
_FFT_SIZE = 512
_FILTERS = 26
_CEPSTRA = 13
_PREEMPHASIS = 0.97


def mfcc_graph(derivatives: int = 2) -> bytes:
    op = Graph()
    samples = op.input("samples", ["sample"])
    previous = op("Pad", samples[:-1], [1, 0])
    emphasised = samples - previous * _PREEMPHASIS
    # The last window is filled up with zeros, and there is always one.
    padding = np.maximum(_WINDOW_SAMPLES - samples.shape[0], _HOP_SAMPLES - 1)
    padded = op("Pad", emphasised, op.integers(0, padding))
    spectrum = power_spectrum(padded, np.ones(_WINDOW_SAMPLES), _HOP_SAMPLES, _FFT_SIZE)

    # The total energy rides along as one more filter, and takes the place of the first cepstrum.
    bank = python_speech_features.get_filterbanks(_FILTERS, _FFT_SIZE, SAMPLE_RATE)
    energies = op("MatMul", spectrum, np.vstack([bank, np.ones(bank.shape[1])]).T / _FFT_SIZE)
    to_cepstra = np.zeros((_FILTERS + 1, _CEPSTRA))
    to_cepstra[:-1, 1:] = python_speech_features.lifter(dct(np.eye(_FILTERS), norm="ortho")[:, :_CEPSTRA])[:, 1:]
    to_cepstra[-1, 0] = 1
    parts = [op("MatMul", op("Log", op("Max", energies, np.finfo(float).eps)), to_cepstra)]

    for _ in range(derivatives):
        edged = op("Pad", parts[-1], [2, 0, 2, 0], mode="edge")
        terms = [edged[2 + k : k - 2 or None] * (k / 10) for k in (-2, -1, 1, 2)]
        parts.append(op("Sum", *terms))
    return op.finish(
        {"frames": (op("Concat", *parts, axis=1), ["frame", _CEPSTRA * len(parts)])},
        {"name": "mfcc", "calibration": f"mfcc-{_CEPSTRA * len(parts)}"}
        | {"hop_samples": str(_HOP_SAMPLES), "context_samples": "640", "lookahead_samples": "880"},
    )
