"""Chooses what is said in the scenes: each word twice, beside a word that is easily mistaken for it."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from avedge.arrays import Floats, Indices, unit
from voice_recipe.conditions import Conditions, one_of
from voice_recipe.corpus import Piece, Word
from voice_recipe.material import Material
from voice_recipe.scenes import PAUSE_STEPS, Said, Scene
from voice_recipe.teacher import Frames

SCENE_STEPS = 160
_MANY_SPEAKERS_SHARE = 0.5  # of the words; the others have one recording each
_RIVALS = 6


class Curriculum:
    def __init__(self, material: Material, wanted: list[Frames], conditions: Conditions) -> None:
        self._pieces, self._wanted, self._conditions = material.pieces, wanted, conditions
        self._untaught_talk = material.background_talk
        self._talk = [index for index, piece in enumerate(self._pieces) if len(piece.speech) > 60]
        self._by_speaker: dict[str, list[int]] = defaultdict(list)
        tokens: dict[str, list[tuple[int, Word]]] = defaultdict(list)
        for index, piece in enumerate(self._pieces):
            self._by_speaker[piece.speaker].append(index)
            for word in piece.words:
                tokens[word.text].append((index, word))
        self._tokens = list(tokens.values())
        counts = np.array([len(each) for each in self._tokens])
        several = np.sqrt(counts - 1) / np.sqrt(counts - 1).sum()
        self._shares = np.cumsum(
            _MANY_SPEAKERS_SHARE * several + (1 - _MANY_SPEAKERS_SHARE) * (counts == 1) / (counts == 1).sum()
        )
        self._rivals = self._nearest_other_words()

    def scenes(self, count: int, rng: Generator, steps: int = SCENE_STEPS) -> list[Scene]:
        words = self._words(round(0.42 * count), rng)
        return [Scene.of([*self._script(words, steps, rng)], steps, self._conditions, rng) for _ in range(count)]

    def _words(self, groups: int, rng: Generator) -> list[tuple[int, Word]]:
        chosen = []
        for word in np.searchsorted(self._shares, rng.uniform(0, self._shares[-1], groups)):
            for tokens in (self._tokens[word], self._tokens[one_of(self._rivals[word], rng)]):
                chosen += [tokens[index] for index in rng.choice(len(tokens), 2, replace=len(tokens) < 2)]
        return [chosen[index] for index in rng.permutation(len(chosen))]

    def _script(self, words: list[tuple[int, Word]], steps: int, rng: Generator) -> Iterator[tuple[int, Said]]:
        """Takes from `words`. Their talker may say more just before or after one."""
        at = int(rng.integers(4, 45))
        if rng.random() < 0.04:
            return
        while at < steps - 35:
            size = float(np.exp(rng.uniform(-0.17, 0.2)))
            if words and rng.random() < 0.87:
                index, word = words[-1]
                utterance = [Said.of(self._pieces[index], self._wanted[index], slice(word.start, word.stop), word.text)]
                if rng.random() < 0.25:
                    more = self._excerpt(one_of(self._by_speaker[self._pieces[index].speaker], rng), 50, rng)
                    utterance.insert(rng.integers(2), more)
            else:
                utterance = [self._sentence(steps - at, rng)]
            for said in utterance:
                said = said.varied(size, rng)
                if at >= steps - 8 or (said.text and at + len(said.speech) > steps - 8):
                    return
                if said.text:
                    words.pop()
                yield at, said
                at += len(said.speech) + int(rng.integers(PAUSE_STEPS))
            at += int(rng.integers(PAUSE_STEPS + 2, 45))

    def _sentence(self, most_steps: int, rng: Generator) -> Said:
        if rng.random() < 0.8:
            return self._excerpt(one_of(self._talk, rng), most_steps, rng)
        # So that no voice is only ever in the background.
        return Said.of(piece := one_of(self._untaught_talk, rng), None, _part(piece, most_steps, rng))

    def _excerpt(self, index: int, most_steps: int, rng: Generator) -> Said:
        return Said.of(self._pieces[index], self._wanted[index], _part(self._pieces[index], most_steps, rng))

    def _nearest_other_words(self) -> Indices:
        """By the teacher. An unnamed word as near as two people's tokens of one word may be that word."""
        signatures = [unit(np.stack([self._signature(*token) for token in each])) for each in self._tokens]
        as_near = np.quantile([each[0] @ each[1] for each in signatures if len(each) > 1], 0.6)
        means, named = (
            unit(np.stack([each.mean(axis=0) for each in signatures])),
            np.array([len(s) > 1 for s in signatures]),
        )
        rivals = []
        for rows in np.array_split(np.arange(len(means)), 20):
            near = means[rows] @ means.T
            near[(near > as_near) & ~(named[rows, None] & named)] = -1
            near[np.arange(len(rows)), rows] = -1
            rivals.append(np.argpartition(-near, _RIVALS, axis=1)[:, :_RIVALS].copy())
        return np.concatenate(rivals)

    def _signature(self, index: int, word: Word) -> Floats:
        frames = self._wanted[index][word.start : word.stop].astype(np.float32)
        return np.concatenate([part.mean(axis=0) for part in np.array_split(frames, 4)])


def _part(piece: Piece, most_steps: int, rng: Generator) -> slice:
    """All of a short piece, and of a long one a word or a few, between two quiet moments."""
    count, length = len(piece.speech), int(rng.integers(18, max(19, most_steps)))
    if count <= length + 10:
        return slice(0, count)
    rough = int(np.clip(rng.integers(-15, count - length + 15), 0, count - length))
    first, last = (
        edge if edge in (0, count) else max(0, edge - 5) + int(piece.powers[max(0, edge - 5) : edge + 6].argmin())
        for edge in (rough, rough + length)
    )
    return slice(first, last) if piece.speech[first:last].sum() >= 8 else slice(0, count)
