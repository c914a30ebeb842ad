"""What counts as too faint, too loud or too dark, for the doctor and for recording alike."""

from collections.abc import Iterable, Sequence

import numpy as np

from avedge.arrays import Floats
from avedge.features.voice.steadiness import peak_snr_db
from avedge.media.decode import Picture, Sound
from avedge.media.sound import Resampler

LEAST_SNR_DB = 15  # by peak_snr_db, about what speech has that is as loud as its background
CLIPPED_SHARE = 0.001
DIM = 0.12
_CLIPPED_LEVEL = 0.98


def level_db(samples: Floats) -> float:
    return float(20 * np.log10(samples.std() + 1e-5))


def resampled(sounds: Sequence[Sound]) -> Floats:
    resampler = Resampler(sounds[0].sample_rate)
    return np.concatenate([*(resampler.push(sound.samples) for sound in sounds), resampler.flush()])


def snr_db(sounds: Sequence[Sound]) -> float:
    """The level alone says nothing: I2S microphones are quiet but clean."""
    return peak_snr_db(resampled(sounds))


def clipped_share(samples: Floats) -> float:
    return float(np.mean(np.abs(samples) >= _CLIPPED_LEVEL))


def brightness(pictures: Iterable[Picture]) -> float:
    return float(np.mean([picture.image.mean() for picture in pictures]) / 255)
