"""Teaches many small models from the held-out vocabulary, and tries each on taught and untaught words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from avedge.arrays import Doubles
from avedge.features.observation import Observation
from avedge.learn import calibration, held_out
from avedge.learn.encoders import voice_graph
from avedge.learn.kernel_fit import fit_kernel
from avedge.learn.svms import fit_svms
from avedge.model.calibration import Calibration, Line
from avedge.model.classifier import Classifier
from avedge.stream.base import Example
from avedge.stream.voice import VoiceStream
from voice_recipe import vocabulary

RANKING = ("score", "closeness")
_START = Calibration({"score": 1, "closeness": 2.5}, (Line({"consensus": 1}, 0),))  # picks the class to verify
_TRIALS = 35  # of each kind, for each model


class Embedded(NamedTuple):
    text: str
    speaker: str
    examples: list[Example]
    trials: list[Observation]


class Trial(NamedTuple):
    features: Doubles
    taught: bool
    phrase: bool  # a taught one of several words, or an untaught one that is near a taught one
    right: bool
    lead: Doubles  # RANKING of the right class, less that of its best rival; for a taught trial


def embedded(voice: str, some: Sequence[vocabulary.Heard]) -> list[Embedded]:
    stream = VoiceStream(voice_graph(voice))
    each = [(one, stream.lesson_of(one.take, augment=True).examples) for one in some]
    return [Embedded(one.text, one.speaker, own, [*map(stream.embed, one.trials)]) for one, own in each if own]


def taught_model(stream: VoiceStream, commands: list[list[Embedded]]) -> tuple[Classifier, Doubles]:
    """As `train` makes it, and what its takes say of the offset."""
    rows = [
        (example.observation, index, place % 3, example.recorded)
        for index, takes in enumerate(commands)
        for place, take in enumerate(takes)
        for example in take.examples
    ]
    observations, recipe = [row[0] for row in rows], stream.recipe
    classes, folds, recorded = (np.array(column) for column in [*zip(*rows, strict=True)][1:])
    kernel, values = fit_kernel(observations, classes, recipe, 0)
    qualities = np.array([each.quality for each in observations])
    references = held_out.References(values, classes, folds, recorded, ~recorded & recorded, 0 * classes, qualities)
    taught = held_out.from_everything(references, observations, recipe, _START, 0)
    svms = fit_svms(values, classes, len(commands), recipe.svm_c)
    classifier = calibration.classifier_of(kernel, svms, _START, taught, qualities, ())
    return classifier, calibration.of_the_takes(classifier, taught, observations)


def episode(stream: VoiceStream, everything: list[Embedded], rng: Generator) -> Iterator[Trial]:
    """One model: of a synthetic voice, or of three to seven people."""
    alone = rng.choice(vocabulary.SYNTHETIC, p=[0.5, 0.25, 0.25]) if rng.random() < 0.4 else None
    by_text = defaultdict(list)
    for index in rng.permutation(len(everything)):
        each = everything[index]
        if each.speaker == alone or (alone is None and each.speaker not in vocabulary.SYNTHETIC):
            by_text[each.text].append(each)
    takes = 3 if alone else rng.choice([3, 7, 7])
    texts = [text for text in rng.permutation(sorted(by_text)) if len(by_text[text]) > takes]
    chosen = texts[: rng.choice([1, 2, 3, 5, 10, 10, 16])]
    classifier, of_takes = taught_model(stream, [by_text[text][:takes] for text in chosen])
    own = [(index, o) for index, text in enumerate(chosen) for each in by_text[text][takes:] for o in each.trials]
    is_near = {text: any(vocabulary.is_near(text, own) for own in chosen) for text in texts[len(chosen) :]}
    others, near = (
        [(-1, o) for text in is_near if is_near[text] == wanted for each in by_text[text] for o in each.trials]
        for wanted in (False, True)
    )
    for trials in (own, others, near):
        for truth, observation in (trials[index] for index in rng.permutation(len(trials))[:_TRIALS]):
            measures, verified, _, _ = classifier.measure(observation)
            ranks = measures.weighted(_START.ranking)[0]
            best, rival = ranks.argmax(), np.where(np.arange(len(ranks)) == truth, -np.inf, ranks).argmax()
            values = measures.of_best(np.array([best]), verified[None], np.array([observation.quality]))[0]
            lead = np.array([getattr(measures, name)[0, truth] - getattr(measures, name)[0, rival] for name in RANKING])
            yield Trial(
                np.concatenate([values, of_takes[best]]),
                truth >= 0,
                trials is near or (truth >= 0 and " " in chosen[truth]),
                best == truth,
                lead,
            )


def episodes(voice: str, everything: list[Embedded], seeds: Sequence[int]) -> list[Trial]:
    stream = VoiceStream(voice_graph(voice))
    return [trial for seed in seeds for trial in episode(stream, everything, np.random.default_rng(seed))]
