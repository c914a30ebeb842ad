"""Changes the pace of speech."""

import numpy as np

from avedge.arrays import Floats

_CROSSFADE = np.hanning(513)[:-1].astype(np.float32)


def at_pace(sound: Floats, factor: float) -> Floats:
    """Faster or slower in the same voice, by waveform-similarity overlap-add (WSOLA)."""
    hop, slack = 256, 96
    count = round(len(sound) / factor)
    padded = np.pad(sound, (hop + slack, 8 * hop))
    result, start = np.zeros(count + 3 * hop, np.float32), slack - hop
    for at in range(0, count + hop, hop):
        earliest, continuation = round(at * factor), padded[max(0, start + hop) :][: 2 * hop]
        start = earliest + int(np.correlate(padded[earliest : earliest + 2 * (hop + slack)], continuation).argmax())
        result[at : at + 2 * hop] += padded[start : start + 2 * hop] * _CROSSFADE
    return result[hop : hop + count]
