"""One level of noise: the voice is retrained on the clean alignment, and every weight is tried."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from avedge.arrays import Floats
from avedge.errors import ClipError
from avedge.features.cepstra import Mfcc
from avedge.features.lips.describe import describe
from avedge.learn.encoders.mfcc import mfcc_graph
from avedge.learn.studies.folder import Result
from avedge.learn.words.accuracy import Trials
from avedge.learn.words.corpus import Corpus
from avedge.learn.words.noise import with_white_noise
from avedge.learn.words.sentences import Sentence
from avedge.learn.words.settings import WordSettings
from avedge.learn.words.states import LIPS_CONTEXT, NOISY_CONTEXT, Labelled
from avedge.model.words.gaussians import Gaussians

VERSION = 1  # changes whenever the same clips and settings would give other results
# The voice's weights: the lips alone, even steps in the logarithm of s_A / s_V, and the voice alone.
WEIGHTS = np.r_[0, special.expit(np.arange(-8, 13) / 3), 1]


@dataclass(frozen=True, eq=False)
class Part:
    """Sentences to decode, with their lips, which are the same at every level."""

    trials: Trials
    lips: list[Labelled]
    gaussians: Gaussians

    def lip_gains(self) -> list[Floats]:
        return [self.gaussians.log_likelihoods(frames) * (states >= 0)[:, None] for frames, states in self.lips]


@dataclass(frozen=True, eq=False)
class Prepared:
    corpus: Corpus
    held: list[int]  # training sentences on which weights and penalties are chosen, by models fitted without them
    tuning: Part
    test: Part
    test_sounds: list[Floats]
    lips_penalty: float
    graph: bytes
    seed: int


def prepare(name: str, train: list[Sentence], test: list[Sentence], settings: WordSettings, seed: int) -> Prepared:
    graph = mfcc_graph()
    mfcc = Mfcc(graph)
    corpus = Corpus.of(train, mfcc, settings)
    if (usual := corpus.usual_mouth) is None:
        raise ClipError(f"{name}: under half of its clips show a face; the study needs the voice and the lips")
    if not (folds := corpus.folds(seed)):
        raise ClipError(f"{name}: has no sentence to spare for choosing weights; record each word in several sentences")
    lips = {index: track for index in range(len(train)) if (track := corpus.lips(index))}

    def part(sentences: list[Sentence], without: list[int]) -> Part:
        gaussians = corpus.fit(LIPS_CONTEXT, [track for index, track in lips.items() if index not in without])
        spellings, tracks = {word.casefold(): word for word in corpus.lexicon.words}, []
        for sentence in sentences:
            count = len(mfcc.describe(sentence.sound).frames)
            if track := describe(sentence.mouths, usual, count):
                tracks.append(Labelled(track.frames, np.where(track.seen, 0, -1)))
            else:
                tracks.append(
                    Labelled(np.zeros_like(next(iter(lips.values())).frames[[0] * count]), np.full(count, -1))
                )
        said = [[spellings.get(word.casefold(), word) for word in sentence.words] for sentence in sentences]
        return Part(Trials(corpus.lexicon, said), tracks, gaussians)

    tuning = part([train[index] for index in folds[0]], folds[0])
    penalty, _ = tuning.trials.best_penalty(tuning.lip_gains())
    light = replace(corpus, sentences=[replace(sentence, mouths=[]) for sentence in train])  # it goes to every worker
    return Prepared(light, folds[0], tuning, part(test, []), [each.sound for each in test], penalty, graph, seed)


def run_level(data: Prepared, snr_db: int) -> Result:
    """For the tuning and the test sentences: word errors as [sentences, WEIGHTS], and each sentence's SNR."""
    corpus, mfcc = data.corpus, Mfcc(data.graph)
    rng = np.random.default_rng(data.seed)  # the same noise at every level, so that they differ by its strength alone
    train = [mfcc.describe(with_white_noise(each.sound, snr_db, rng)) for each in corpus.sentences]
    test = [mfcc.describe(with_white_noise(sound, snr_db, rng)) for sound in data.test_sounds]
    labelled = [Labelled(track.frames, path) for track, path in zip(train, corpus.paths, strict=True)]
    result: Result = {}
    for name, part, tracks, without in (
        ("tuning", data.tuning, [train[index] for index in data.held], data.held),
        ("test", data.test, test, []),
    ):
        gaussians = corpus.fit(NOISY_CONTEXT, [each for index, each in enumerate(labelled) if index not in without])
        voice, lips = [gaussians.log_likelihoods(track.frames) for track in tracks], part.lip_gains()
        if part is data.tuning:
            result["penalties"] = np.array([part.trials.best_penalty(voice)[0], data.lips_penalty])
        errors = [part.trials.fused_errors(voice, lips, result["penalties"], [s, 1 - s]) for s in WEIGHTS]
        result[f"{name}_errors"] = np.column_stack(errors)
        result[f"{name}_clarities_db"] = np.array([track.snr_db for track in tracks])
        result[f"{name}_words"] = np.array(part.trials.words)
    return result
