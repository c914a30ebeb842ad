"""From sentences to a model: the voice at several levels of noise, the lips, and the weights between them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from avedge import weights
from avedge.arrays import Floats
from avedge.errors import ClipError
from avedge.features.cepstra import Mfcc
from avedge.features.lips.describe import describe, mean_patch
from avedge.learn.encoders.mfcc import mfcc_graph
from avedge.learn.words.accuracy import VARIANCE_RATIOS, Trials, least
from avedge.learn.words.corpus import Corpus
from avedge.learn.words.noise import with_coloured_noise
from avedge.learn.words.sentences import Sentence, rare_word_advice, read_sentences, word_counts
from avedge.learn.words.settings import WordSettings
from avedge.learn.words.states import CLEAN_CONTEXT, LIPS_CONTEXT, NOISY_CONTEXT, Context, Labelled
from avedge.media.clips import Found
from avedge.model.words import confidence
from avedge.model.words.confidence import Limits
from avedge.model.words.model import AcousticModel, WordModel

# For each of the voice's acoustic models, the SNRs of its copies of every sentence. None is as recorded.
# The first copy is the one that is tested, when its sentence is held out.
_COPIES_DB = ((None, 35), (19, 24, 15), (10, 13, 7), (3, 5, 1), (-2, 0, -4), (-7, -5, -9), (-12, -10, -15))
_MOST_TRIALS = 200
_MISFIT_ALLOWANCE = 1.2  # over what nearly all held-out sentences stay within
_LEAST_MISFIT = 1.0  # a few sentences may fit perfectly, which the next need not
_MOST_LIPS_ERROR = 0.9
_WRONG_ACCEPTED = 0.01  # of held-out sentences


class _Fitted(NamedTuple):
    model: AcousticModel
    held_out: dict[int, Floats]  # by sentence: state likelihoods from Gaussians that were fitted without it


def train_words(source: str | Path, found: Found, settings: WordSettings, seed: int, *, progress: bool) -> WordModel:
    sentences = read_sentences(source, settings.states, progress=progress, found=found)
    with threadpool_limits(1):
        return fit(sentences, settings, seed, source=str(source), progress=progress)


def fit(
    sentences: Sequence[Sentence],
    settings: WordSettings,
    seed: int = 0,
    *,
    source: str = "the list",
    progress: bool = False,
) -> WordModel:
    graph, rng = mfcc_graph(), np.random.default_rng(abs(seed))
    mfcc = Mfcc(graph)
    corpus = Corpus.of(sentences, mfcc, settings)
    if not (folds := corpus.folds(abs(seed))):
        raise ClipError(f"{source}: every sentence has a word that no other has; record each word in several sentences")
    lips, advice = _fit_lips(corpus, folds, rng)
    models, errors, mistaken_leads = [], np.zeros(len(VARIANCE_RATIOS)), list[float]()
    for copies_db in tqdm(_COPIES_DB, "Training in noise", leave=False, disable=None if progress else True):
        voice = _fit_voice(corpus, folds, mfcc, copies_db, rng)
        models.append(voice.model)
        errors += _errors_by_ratio(corpus, voice, lips) if lips else 0
        if lips or voice.model.error <= max(Limits.most_lone_error, 2 * models[0].error):  # or it is never acted on
            mistaken_leads += _mistaken_leads(corpus, voice, lips, VARIANCE_RATIOS[least(errors)])
    least_lead = max(Limits.least_lead, float(np.quantile(mistaken_leads, 1 - _WRONG_ACCEPTED)))
    return WordModel(
        corpus.lexicon,
        graph,
        tuple(sorted(models, key=lambda model: model.condition)),
        lips.model if lips else None,
        corpus.usual_mouth if lips else None,
        float(VARIANCE_RATIOS[least(errors)]),
        word_counts(sentences),
        len(sentences),
        len({sentence.clip.person for sentence in sentences}),
        (*rare_word_advice(sentences), *advice),
        limits=Limits(least_lead=least_lead),
    )


def _fit_voice(
    corpus: Corpus, folds: list[list[int]], mfcc: Mfcc, copies_db: Sequence[int | None], rng: np.random.Generator
) -> _Fitted:
    copies, snrs_db = {}, []
    for index, sentence in enumerate(corpus.sentences):
        sounds = [sentence.sound if db is None else with_coloured_noise(sentence.sound, db, rng) for db in copies_db]
        tracks = [mfcc.describe(sound) for sound in sounds]
        copies[index] = [Labelled(track.frames, corpus.paths[index]) for track in tracks]
        snrs_db.append(tracks[0].snr_db)
    context = CLEAN_CONTEXT if None in copies_db else NOISY_CONTEXT
    return _fit_stream(corpus, context, copies, folds, float(np.mean(snrs_db)))


def _fit_lips(corpus: Corpus, folds: list[list[int]], rng: np.random.Generator) -> tuple[_Fitted | None, list[str]]:
    """With what the user should know of it."""
    filmed = [sentence for sentence in corpus.sentences if sentence.mouths]
    faceless = [sentence.clip.name for sentence in filmed if mean_patch(sentence.mouths) is None]
    remedy = "film the face from the front, in good light"
    advice = [f"{faceless[0]}: shows no face ({len(faceless)} of the clips do not); {remedy}"] if faceless else []
    copies, movements = {}, []
    for index, (sentence, path) in enumerate(zip(corpus.sentences, corpus.paths, strict=True)):
        if corpus.usual_mouth is not None and (track := describe(sentence.mouths, corpus.usual_mouth, len(path))):
            copies[index] = [copy for copy in (corpus.lips(index), corpus.lips(index, rng)) if copy]
            movements.append(track.movement)
    folds = [held for fold in folds if 0 < len(held := [index for index in fold if index in copies]) < len(copies)]
    if not folds:
        return None, advice + ["The lips are left out, as too few clips show a face."] * bool(filmed)
    fitted = _fit_stream(corpus, LIPS_CONTEXT, copies, folds, float(np.median(movements)))
    if fitted.model.error > _MOST_LIPS_ERROR or not fitted.model.condition:
        return None, [*advice, f"The lips are left out, as they tell nothing of the words; {remedy}, as it speaks."]
    return fitted, advice


def _fit_stream(
    corpus: Corpus, context: Context, copies: dict[int, list[Labelled]], folds: list[list[int]], condition: float
) -> _Fitted:
    def without(held: set[int]) -> list[Labelled]:
        return [copy for index, each in copies.items() if index not in held for copy in each]

    held_out: dict[int, Floats] = {}
    for fold in folds:
        gaussians = corpus.fit(context, without(set(fold)))
        held_out |= {index: gaussians.log_likelihoods(copies[index][0].frames) for index in fold[:_MOST_TRIALS]}
    gains = list(held_out.values())
    penalty, error = _trials(corpus, list(held_out)).best_penalty(gains)
    misfits = [confidence.misfit(each, corpus.lexicon.decode(each, penalty), Limits.misfit_frames) for each in gains]
    usual, high = np.maximum(np.percentile(misfits, [50, 98]), _LEAST_MISFIT).tolist()
    gaussians = corpus.fit(context, without(set()))
    return _Fitted(AcousticModel(gaussians, error, penalty, _MISFIT_ALLOWANCE * high, condition, usual), held_out)


def _errors_by_ratio(corpus: Corpus, voice: _Fitted, lips: _Fitted) -> list[int]:
    """Held-out word errors with Eq. 17's weights, for each variance ratio."""
    both = [index for index in lips.held_out if index in voice.held_out]
    trials, heard, seen = _trials(corpus, both), [voice.held_out[i] for i in both], [lips.held_out[i] for i in both]
    errors, penalties = [voice.model.error, lips.model.error], [voice.model.penalty, lips.model.penalty]
    return [
        sum(trials.fused_errors(heard, seen, penalties, weights.from_errors(errors, [1, ratio])))
        for ratio in VARIANCE_RATIOS
    ]


def _mistaken_leads(corpus: Corpus, voice: _Fitted, lips: _Fitted | None, variance_ratio: float) -> list[float]:
    """For each held-out sentence that is heard with a wrong word, the lead of its weakest word; 0 for the others."""
    streams, lexicon, leads = [voice, lips] if lips else [voice], corpus.lexicon, []
    shares = weights.from_errors([each.model.error for each in streams], [1, variance_ratio][: len(streams)])
    penalty = float(shares @ [each.model.penalty for each in streams])
    for index in streams[-1].held_out.keys() & voice.held_out.keys():
        gains = np.asarray(weights.log_product([each.held_out[index] for each in streams], shares), np.float32)
        path, said = lexicon.decode(gains, penalty), list(corpus.sentences[index].words)
        mistaken = len(path.spans) == len(said) and lexicon.spelled(path) != said  # a poor fit shows the other errors
        leads.append(confidence.weakest_word(lexicon, gains, penalty, path)[1] if mistaken else 0.0)
    return leads


def _trials(corpus: Corpus, indices: list[int]) -> Trials:
    return Trials(corpus.lexicon, [corpus.sentences[index].words for index in indices])
