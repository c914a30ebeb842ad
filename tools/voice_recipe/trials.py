"""Teaches many small models from the held-out vocabulary, and tries each on taught and untaught words, and on talk."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from avedge import kernels
from avedge.arrays import Doubles
from avedge.features.observation import Observation
from avedge.learn import calibration, held_out
from avedge.learn.encoders import voice_graph
from avedge.learn.kernel_fit import fit_kernel
from avedge.model.calibration import Calibration, Line
from avedge.model.classifier import Classifier
from avedge.stream.base import Lesson
from avedge.stream.templates import Templates
from avedge.stream.utterance import Utterance
from avedge.stream.voice import VoiceStream
from voice_recipe import vocabulary
from voice_recipe.vocabulary import SYNTHETIC, TYPED

RANKING = ("score", "closeness")
TAUGHT, OTHER_WORD, NEAR_PHRASE, IN_TALK = range(4)
_START = Calibration({"score": 1, "closeness": 2.5}, (Line({"consensus": 1}, 0),))  # picks the class to verify
_TRIALS = 35  # of each kind, for each model
_SPOTS = 8  # the best matches in the talk, of one command of each model


class Embedded(NamedTuple):
    text: str
    speaker: str
    lesson: Lesson
    trials: list[Observation]


class Episode(NamedTuple):
    classifier: Classifier
    of_takes: Doubles
    texts: list[str]
    trials: list[tuple[int, int, Observation]]  # the kind, and the class if it is taught


class Trial(NamedTuple):
    features: Doubles
    kind: int
    phrase: bool  # whether the command that it was taken for has several words
    right: bool
    lead: Doubles  # RANKING of the right class, less that of its best rival; for a taught trial


def embedded(voice: str, some: Sequence[vocabulary.Heard]) -> list[Embedded]:
    stream = VoiceStream(voice_graph(voice))
    each = [(one, stream.lesson_of(one.take, augment=True)) for one in some]
    return [Embedded(one.text, one.speaker, own, [*map(stream.embed, one.trials)]) for one, own in each if own.examples]


def taught_model(stream: VoiceStream, commands: list[list[Embedded]]) -> tuple[Classifier, Doubles]:
    """As `train` makes it, and what its takes say of the offset."""
    rows = [
        (example.observation, index, place % 3, example.recorded, take.speaker == TYPED)
        for index, takes in enumerate(commands)
        for place, take in enumerate(takes)
        for example in take.lesson.examples
    ]
    observations, recipe = [row[0] for row in rows], stream.recipe
    classes, folds, recorded, typed = (np.array(column) for column in [*zip(*rows, strict=True)][1:])
    kernel, values = fit_kernel(observations, classes, recipe, 0)
    qualities = np.array([each.quality for each in observations])
    references = held_out.References(values, classes, folds, recorded, typed & False, 0 * classes, qualities, typed)
    classifier, _, of_takes = calibration.uncalibrated(kernel, references, observations, recipe, _START, 0)
    return classifier, of_takes


def episode(stream: VoiceStream, everything: list[Embedded], talk: Utterance, rng: Generator) -> Episode:
    """One model: of a synthetic voice, of three to seven people, of typed phrases, or of both the last."""
    alone = rng.choice(SYNTHETIC, p=[0.5, 0.25, 0.25]) if rng.random() < 0.35 else None
    is_typed = alone is None and rng.random() < 0.3
    by_text, typed = defaultdict(list), defaultdict[str, list[Embedded]](list)
    for each in (everything[index] for index in rng.permutation(len(everything))):
        if each.speaker == TYPED:
            typed[each.text] += [each] * is_typed
        elif each.speaker == alone or (alone is None and each.speaker not in SYNTHETIC):
            by_text[each.text].append(each)
    takes = 3 if alone else rng.choice([0, 0, 0, 3] if is_typed else [3, 7, 7])
    texts = [text for text in rng.permutation(sorted(by_text)) if len(by_text[text]) > takes]
    chosen = texts[: rng.choice([1, 2, 3, 5, 10, 10, 16])]
    commands = [by_text[text][:takes] + typed[text] for text in chosen]
    own = [(index, o) for index, text in enumerate(chosen) for each in by_text[text][takes:] for o in each.trials]
    is_near = {text: any(vocabulary.is_near(text, own) for own in chosen) for text in texts[len(chosen) :]}
    others, near = (
        [(-1, o) for text in is_near if is_near[text] == wanted for each in by_text[text] for o in each.trials]
        for wanted in (False, True)
    )
    trials = [
        (kind, *some[index])
        for kind, some in ((TAUGHT, own), (OTHER_WORD, others), (NEAR_PHRASE, near))
        for index in rng.permutation(len(some))[:_TRIALS]
    ]
    trials += [(IN_TALK, 0, stream.embed(each.segment())) for each in _spots(commands[0], talk)]
    return Episode(*taught_model(stream, commands), chosen, trials)


def _spots(takes: list[Embedded], talk: Utterance) -> Iterator[Utterance]:
    templates = Templates.of([[take.lesson.template for take in takes if take.lesson.template is not None]])
    search = kernels.Search(templates.rows, templates.lengths, templates.step_costs, templates.toll)
    scores, lengths = search.push(templates.scaled(talk.embeddings))
    totals = np.where(scores >= templates.inner_score, (scores - templates.toll) * lengths, 0)
    for _ in range(_SPOTS):
        last, template = np.unravel_index(totals.argmax(), totals.shape)
        if totals[last, template] > 0:
            yield talk.part(int(last + 1 - lengths[last, template]), int(last) + 1)
        totals[max(0, last - 40) : last + 40] = 0


def measured(
    classifier: Classifier, of_takes: Doubles, texts: list[str], trials: list[tuple[int, int, Observation]]
) -> Iterator[Trial]:
    for kind, truth, observation in trials:
        measures, verified, _, _ = classifier.measure(observation)
        ranks = measures.weighted(_START.ranking)[0]
        best, rival = ranks.argmax(), np.where(np.arange(len(ranks)) == truth, -np.inf, ranks).argmax()
        values = measures.of_best(np.array([best]), verified[None], np.array([observation.quality]))[0]
        lead = np.array([getattr(measures, name)[0, truth] - getattr(measures, name)[0, rival] for name in RANKING])
        if kind != IN_TALK or best == truth:
            features = np.concatenate([values, of_takes[best]])
            yield Trial(features, kind, " " in texts[best], kind == TAUGHT and best == truth, lead)


def episodes(voice: str, everything: list[Embedded], talk: Utterance, seeds: Sequence[int]) -> list[Trial]:
    stream = VoiceStream(voice_graph(voice))
    return [
        each for seed in seeds for each in measured(*episode(stream, everything, talk, np.random.default_rng(seed)))
    ]
