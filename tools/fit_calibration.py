"""Fits the voice's model of the log-likelihood ratio, and embeds the talk that `train` tries each command against.

    python tools/fit_calibration.py DATA_FOLDER

The folder is that of tools/voice_recipe, whose held-out speakers it reads. It teaches many small models, tries each on
taught and untaught words in rooms, talk and noise, and fits one logistic regression to all the trials. It replaces
the files in avedge/learn/calibrations, so run it after the recipe.
"""

import argparse
import json
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from avedge.arrays import Doubles
from avedge.features.observation import Observation
from avedge.features.voice.streaming import stream_graph
from avedge.learn import calibration, held_out
from avedge.learn.calibration import ANY_ENCODER, OF_THE_TAKES, TALK_LEVELS, TALK_STRIDE, Fitted, FittedLine
from avedge.learn.encoders import voice_graph
from avedge.learn.kernel_fit import fit_kernel
from avedge.learn.svms import fit_svms
from avedge.model.calibration import MEASURES, Calibration, Line
from avedge.model.classifier import Classifier
from avedge.stream.base import Example, Segment
from avedge.stream.voice import VoiceStream
from voice_recipe import vocabulary
from voice_recipe.stages import Stages

# The shares of such trials that pass. They set the cost of a false event against that of a miss.
OTHER_WORDS_ACCEPTED, NEAR_PHRASES_ACCEPTED = 0.04, 0.2
TALK_UTTERANCES = 400
RANKING = ("score", "closeness")
FEATURES = (*MEASURES, *OF_THE_TAKES)
AGAINST_OTHER_WORDS = ("score", "lead", "closeness", "consensus", "log_steps", "noise", *OF_THE_TAKES)
AGAINST_NEAR_PHRASES = ("consensus", "weakest", "noise", "taught")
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


def taught_model(stream: VoiceStream, commands: list[list[Embedded]]) -> tuple[Classifier, list[float]]:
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
                np.concatenate([values, of_takes]),
                truth >= 0,
                trials is near or (truth >= 0 and " " in chosen[truth]),
                best == truth,
                lead,
            )


def episodes(voice: str, everything: list[Embedded], seeds: Sequence[int]) -> list[Trial]:
    stream = VoiceStream(voice_graph(voice))
    return [trial for seed in seeds for trial in episode(stream, everything, np.random.default_rng(seed))]


def fit(trials: list[Trial], name: str) -> Fitted:
    features, taught, phrase, right, leads = map(np.array, zip(*trials, strict=True))
    leads, passes = leads[taught & leads.any(axis=1)], np.ones(len(trials), bool)
    ranker = LogisticRegression(C=100, fit_intercept=False)
    ranker.fit(np.vstack([leads, -leads]), np.repeat([1, 0], len(leads)))

    def line(names: Sequence[str], used: NDArray[np.bool_], accepted: float) -> FittedLine:
        """Its threshold lets through that share of the untaught trials that it uses, after the lines before it."""
        columns = features[:, [*map(FEATURES.index, names)]]
        regression = LogisticRegression(C=10, class_weight="balanced", max_iter=1_000).fit(columns[used], right[used])
        slopes = dict(zip(names, regression.coef_[0].round(3).tolist(), strict=True))
        llrs = columns @ [*slopes.values()]
        threshold = round(float(np.quantile(np.where(passes, llrs, llrs.min())[used & ~taught], 1 - accepted)), 3)
        passes[llrs <= threshold] = False
        return FittedLine(*({n: slopes[n] for n in names if n in own} for own in (MEASURES, OF_THE_TAKES)), threshold)  # type: ignore[call-arg, arg-type]

    fitted = Fitted(
        dict(zip(RANKING, ranker.coef_[0].round(3).tolist(), strict=True)),
        line(AGAINST_OTHER_WORDS, taught | ~phrase, OTHER_WORDS_ACCEPTED),
        line(AGAINST_NEAR_PHRASES, phrase & (right | ~taught), NEAR_PHRASES_ACCEPTED),
    )
    print(
        f"{name}: of {taught.sum()} taught trials, {right.sum()} are named rightly and {(right & passes).sum()} accepted"
    )
    return fitted


def packed_talk(stream: VoiceStream, talk: list[Segment]) -> bytes:
    tracks = [each for each in (stream.embed(segment).embeddings for segment in talk) if len(each) >= 4 * TALK_STRIDE]
    tracks = [
        t[: len(t) // TALK_STRIDE * TALK_STRIDE].reshape(-1, TALK_STRIDE, t.shape[1]).mean(axis=1) for t in tracks
    ]
    steps = np.concatenate(tracks)
    scales = (np.abs(steps).max(axis=1) / TALK_LEVELS).astype(np.float16)
    levels = np.round(steps / scales[:, None]).clip(-TALK_LEVELS, TALK_LEVELS).astype(np.int8)
    return safetensors.numpy.save({"levels": levels, "scales": scales, "lengths": np.array([*map(len, tracks)])})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("build/voice"), help="keeps each stage's result")
    parser.add_argument("--models", type=int, default=250, help="for each encoder")
    options = parser.parse_args()
    stages, folder = Stages(options.work), Path(str(calibration.FOLDER))
    own = Stages(options.work / f"calibration-{zlib.crc32(stream_graph()):08x}")
    listen = partial(vocabulary.heard, vocabulary.conditions(options.data, stages))
    heard = own.in_shards("heard", vocabulary.tokens(options.data, stages), listen)
    talk = own.kept("talk", lambda: vocabulary.short_talk(options.data, stages, TALK_UTTERANCES))

    trials, fits, files = dict[str, list[Trial]](), dict[str, Fitted](), dict[str, bytes]()
    for voice in ("mfcc", "builtin", "whisper-tiny"):
        stream = VoiceStream(voice_graph(voice))
        name, count = str(stream.recipe.calibration), options.models // (2 if stream.recipe.whitens else 1)
        everything = own.in_shards(f"embedded-{name}", heard, partial(embedded, voice))
        trials[voice] = own.in_shards(f"trials-{name}", range(count), partial(episodes, voice, everything), 25)
        fits[name] = fit(trials[voice], voice)
        if not stream.recipe.whitens:
            files[f"{name}.safetensors"] = packed_talk(stream, talk)
    # An unknown encoder may be as good as ours or as poor as MFCCs, which only its takes can show.
    fits[ANY_ENCODER] = fit([each for some in trials.values() for each in some[: len(trials["mfcc"])]], ANY_ENCODER)
    files["slopes.json"] = f"{json.dumps({name: asdict(each) for name, each in fits.items()}, indent=2)}\n".encode()
    for stale in folder.glob("*.safetensors"):
        stale.unlink()
    for name, content in files.items():
        (folder / name).write_bytes(content)


if __name__ == "__main__":
    main()
