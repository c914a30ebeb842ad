"""Aligned sentences, from which training and the study fit their streams."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from avedge.arrays import Floats, Indices
from avedge.features.cepstra import FRAME_S, Mfcc
from avedge.features.lips.describe import Place, describe, mean_patch, usual_mouth
from avedge.features.lips.tracker import Mouth
from avedge.learn.words.alignment import align
from avedge.learn.words.sentences import Sentence
from avedge.learn.words.settings import WordSettings
from avedge.learn.words.states import Context, Labelled, fit_gaussians
from avedge.model.words.gaussians import Gaussians
from avedge.model.words.lexicon import SILENCE_STATES, Lexicon

_FOLDS = 4
_ENOUGH_HELD_OUT = 100  # sentences
_MARGIN_FRAMES = 30  # as a recogniser leaves around an utterance


@dataclass(frozen=True, eq=False)
class Corpus:
    sentences: Sequence[Sentence]
    settings: WordSettings
    lexicon: Lexicon
    paths: list[Indices]
    usual_mouth: Floats | None  # None where fewer than half of the sentences show a face

    @classmethod
    def of(cls, sentences: Sequence[Sentence], mfcc: Mfcc, settings: WordSettings) -> "Corpus":
        tracks = [mfcc.describe(sentence.sound) for sentence in sentences]
        lexicon, paths = align(tracks, [sentence.words for sentence in sentences], settings)
        means = [mean for sentence in sentences if (mean := mean_patch(sentence.mouths)) is not None]
        return cls(sentences, settings, lexicon, paths, usual_mouth(means) if 2 * len(means) >= len(paths) else None)

    def fit(self, context: Context, tracks: Sequence[Labelled]) -> Gaussians:
        count = len(self.lexicon.stay_probabilities)
        return fit_gaussians(tracks, count, context if self.settings.lda else None, self.settings.mixtures)

    def lips(self, index: int, rng: np.random.Generator | None = None) -> Labelled | None:
        """A sentence's lips; with `rng`, a copy that is misplaced a little, and cut as in a stream."""
        if self.usual_mouth is None:
            return None
        mouths, path, nudge = self.sentences[index].mouths, self.paths[index], None
        if rng:
            first, last = np.flatnonzero(path >= SILENCE_STATES)[[0, -1]]
            start = max(0, first - _MARGIN_FRAMES)
            path = path[start : last + _MARGIN_FRAMES]
            shifted = (Mouth(patch, time_s - start * FRAME_S) for patch, time_s in mouths)
            mouths = [mouth for mouth in shifted if 0 <= mouth.time_s <= len(path) * FRAME_S]
            nudge = Place(rng.normal(0, 0.7), rng.normal(0, 0.7), rng.normal(1, 0.03))
        track = describe(mouths, self.usual_mouth, len(path), nudge)
        return track and Labelled(track.frames, np.where(track.seen, path, -1))

    def folds(self, seed: int) -> list[list[int]]:
        """Sentences to hold out in turn, by person if there are three or more. No fold takes all of a word."""
        people = sorted({sentence.clip.person or "" for sentence in self.sentences})
        counts = Counter(word for sentence in self.sentences for word in sentence.words)
        order = np.random.default_rng(seed).permutation(len(self.sentences)).tolist()
        groups = [people.index(self.sentences[index].clip.person or "") for index in order]
        if len(people) < 3:
            groups = list(range(len(order)))
        folds: list[list[int]] = []
        for fold in range(_FOLDS):
            held, left = [], counts.copy()
            for index, group in zip(order, groups, strict=True):
                words = Counter(self.sentences[index].words)
                if group % _FOLDS == fold and all(left[word] > count for word, count in words.items()):
                    held.append(index)
                    left -= words
            if held and sum(map(len, folds)) < _ENOUGH_HELD_OUT:
                folds.append(held)
        return folds
