"""Bags of words: from any local descriptors to one histogram for each stream."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from avedge.arrays import Floats
from avedge.errors import SettingError
from avedge.kernels import Doubles, nearest_codeword
from avedge.learn.codebook import fit_codebook
from avedge.model.paper.forms import NORMS
from avedge.model.paper.kernel import plain_histogram

CODEWORDS = 500
SAMPLE = 15_000
ROUNDS = 10


class BagOfWords(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns clips into histograms of `codewords` bins for each stream, end to end.

    A clip is an array of [descriptors, dimensions], or a tuple of one such array for each stream: (voice, gesture).
    Each codebook comes from `rounds` of k-means on about `sample` descriptors. `norm` is "l1", "l2" or "none".
    """

    def __init__(
        self,
        codewords: int = CODEWORDS,
        *,
        norm: str = "l1",
        sample: int = SAMPLE,
        rounds: int = ROUNDS,
        random_state: int | None = 0,
    ) -> None:
        self.codewords = codewords
        self.norm = norm
        self.sample = sample
        self.rounds = rounds
        self.random_state = random_state

    def check_settings(self) -> None:
        if self.norm not in NORMS:
            raise SettingError(f"the norm is {self.norm!r}: give one of {', '.join(NORMS)}")
        for name, least, most in (("codewords", 1, 10**5), ("sample", self.codewords, 10**8), ("rounds", 1, 10**4)):
            if not least <= getattr(self, name) <= most:
                raise SettingError(f"the codebook's {name} is {getattr(self, name)}: give {least} to {most}")
        if not 0 <= (self.random_state or 0) < 2**32:
            raise SettingError(f"the seed is {self.random_state}: give 0 to {2**32 - 1}")

    def fit(self, X: Sequence[Any], y: object = None) -> Self:
        self.check_settings()
        self.codebooks_ = [
            fit_codebook(bags, self.codewords, self.sample, self.rounds, self.random_state) for bags in _streams(X)
        ]
        return self

    def transform(self, X: Sequence[Any]) -> Doubles:
        check_is_fitted(self)
        streams = _streams(X)
        if len(streams) != len(self.codebooks_):
            raise SettingError(f"the clips have {len(streams)} streams: give the {len(self.codebooks_)} of the fit")
        rows = np.zeros((len(streams[0]), len(streams), self.codewords))
        for stream, (bags, codebook) in enumerate(zip(streams, self.codebooks_, strict=True)):
            rows[:, stream, : len(codebook)] = [
                plain_histogram(nearest_codeword(bag, codebook), len(codebook), self.norm) for bag in bags
            ]
        return rows.reshape(len(rows), -1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


def _streams(clips: Sequence[Any]) -> list[list[Floats]]:
    bags = [[np.asarray(bag, np.float32) for bag in (clip if isinstance(clip, tuple) else (clip,))] for clip in clips]
    shapes = {tuple(bag.shape[1] if bag.ndim == 2 else 0 for bag in clip) for clip in bags}
    if len(shapes) != 1 or not all(shapes.pop()):
        raise SettingError(
            "give each clip as an array of [descriptors, dimensions], or a tuple of one for each stream,"
            " with the same dimensions in every clip"
        )
    return [list(stream) for stream in zip(*bags, strict=True)]
