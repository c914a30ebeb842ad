"""Forced alignment: each frame's state from the sound and the transcripts, by Viterbi training from a flat start."""

from collections.abc import Iterator, Sequence

import numpy as np

from avedge.arrays import Floats, Indices
from avedge.features.cepstra import Cepstra
from avedge.learn.words.order import free_order, learned_order
from avedge.learn.words.settings import WordSettings
from avedge.learn.words.states import Labelled, fit_gaussians
from avedge.model.words.lexicon import SILENCE_STATES, Lexicon, Path

_ROUNDS = 3
_RESTARTS = 3
_REACH_FRAMES = (4, 1)  # before a word and after it
_COARSE_PARTS = 3  # of a word, whose states at first share a Gaussian, so that they cannot learn the first guess


def align(
    tracks: Sequence[Cepstra], transcripts: Sequence[Sequence[str]], settings: WordSettings
) -> tuple[Lexicon, list[Indices]]:
    """The lexicon, and for each sentence the state of each frame."""
    words, per_word = tuple(sorted({word for said in transcripts for word in said})), settings.states
    numbered = [[words.index(word) for word in said] for said in transcripts]
    count = SILENCE_STATES + len(words) * per_word
    order_costs = learned_order(numbered, len(words)) if settings.word_order else free_order(len(words))
    lexicon = Lexicon(words, per_word, np.full(count, 0.5, np.float32), order_costs)

    def realigned(labelled: Sequence[Labelled], shared: Indices) -> list[Path]:
        """`shared` gives each state its Gaussian."""
        gaussians = fit_gaussians([Labelled(frames, shared[states]) for frames, states in labelled], count, None)
        gains = (gaussians.log_likelihoods(track.frames).take(shared, axis=1) for track in tracks)
        return [lexicon.align(each, said) for each, said in zip(gains, numbered, strict=True)]

    def whole(paths: Sequence[Path]) -> list[Labelled]:
        return [Labelled(track.frames, path.states) for track, path in zip(tracks, paths, strict=True)]

    own = np.arange(count)
    word, place = np.divmod(own[:-SILENCE_STATES], per_word)
    coarse = np.append(np.zeros(SILENCE_STATES, int), 1 + word * _COARSE_PARTS + place * _COARSE_PARTS // per_word)
    paths = realigned([_first_guess(lexicon, *pair) for pair in zip(tracks, numbered, strict=True)], coarse)
    for shared in [coarse] * _ROUNDS + [own] * _ROUNDS:
        paths = realigned(whole(paths), shared)
    for _ in range(_RESTARTS):
        pieces = [piece for pair in zip(tracks, paths, strict=True) for piece in _overlapping(lexicon, *pair)]
        paths = realigned(pieces, own)
        for _ in range(_ROUNDS):
            paths = realigned(whole(paths), own)
    states = [path.states for path in paths]
    return Lexicon(words, per_word, _stay_probabilities(states, count), order_costs), states


def _spread(lexicon: Lexicon, words: Sequence[int], frames: int) -> Indices:
    states = np.concatenate([np.r_[lexicon.states_of(word)] for word in words])
    return np.asarray(states[np.arange(frames) * len(states) // frames])


def _first_guess(lexicon: Lexicon, track: Cepstra, words: Sequence[int]) -> Labelled:
    """The words spread evenly from the first loud frame to the last, with silence around them."""
    first, last = np.flatnonzero(track.loud)[[0, -1]]
    states = np.zeros(len(track.frames), np.int64)
    states[first : last + 1] = _spread(lexicon, words, last + 1 - first)
    return Labelled(track.frames, states)


def _overlapping(lexicon: Lexicon, track: Cepstra, path: Path) -> Iterator[Labelled]:
    """The silence, then each word spread evenly again, reaching into the words beside it.

    Viterbi training tends to leave a word's first consonant to the word before, and never takes it back. Once both
    words have learned those frames, they go to the one that predicts them better.
    """
    silent = path.states < SILENCE_STATES
    if silent.any():
        yield Labelled(track.frames[silent], path.states[silent])
    for word, first, end in path.spans:
        reach = np.arange(max(0, first - _REACH_FRAMES[0]), min(len(silent), end + _REACH_FRAMES[1]))
        frames = track.frames[reach[~silent[reach]]]
        yield Labelled(frames, _spread(lexicon, [word], len(frames)))


def _stay_probabilities(paths: Sequence[Indices], count: int) -> Floats:
    frames = np.bincount(np.concatenate(paths), minlength=count)
    stays = np.bincount(np.concatenate([path[1:][path[1:] == path[:-1]] for path in paths]), minlength=count)
    return np.asarray((stays + 1) / (frames + 2), np.float32)
