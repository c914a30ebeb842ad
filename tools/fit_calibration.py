"""Fits the voice's model of the log-likelihood ratio, and embeds the talk that `train` tries each command against.

    python tools/fit_calibration.py DATA_FOLDER

The folder is that of tools/voice_recipe, whose held-out speakers it reads. It teaches many small models, tries each on
taught and untaught words in rooms, talk and noise, and on talk alone, and fits logistic regressions to all the trials.
It replaces the files in avedge/learn/calibrations, so run it after the recipe.
"""

import argparse
import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from avedge.features.voice.streaming import STEP_S, stream_graph
from avedge.learn import calibration
from avedge.learn.calibration import ANY_ENCODER, OF_THE_TAKES, TALK_LEVELS, TALK_STRIDE, Fitted, FittedLine
from avedge.learn.encoders import voice_graph
from avedge.model.calibration import MEASURES
from avedge.stream.base import Segment
from avedge.stream.voice import VoiceStream
from voice_recipe import vocabulary
from voice_recipe.stages import Stages
from voice_recipe.trials import IN_TALK, NEAR_PHRASE, OTHER_WORD, RANKING, TAUGHT, Trial, embedded, episodes

Flags = NDArray[np.bool_]

# What passes of such trials. It sets the cost of a false event against that of a miss.
OTHER_WORDS_ACCEPTED, NEAR_PHRASES_ACCEPTED, SPOTS_PER_HOUR = 0.025, 0.08, 1.5
TALK_UTTERANCES = 400
FEATURES = (*MEASURES, *OF_THE_TAKES)
AGAINST_OTHER_WORDS = ("score", "consensus", "noise", "taught", "fewness", "typed")
AGAINST_NEAR_PHRASES = ("weakest_fit", "typical_fit", "shortness", "noise", "own_weakest", "typed")
AGAINST_TALK = ("consensus", "noise", "length")


def fit(trials: list[Trial], name: str, talk_hours: float) -> Fitted:
    """`talk_hours` are those of all the models together."""
    features, kinds, phrase, right, leads = map(np.array, zip(*trials, strict=True))
    taught, other, near, in_talk = (kinds == kind for kind in (TAUGHT, OTHER_WORD, NEAR_PHRASE, IN_TALK))
    leads = leads[taught & leads.any(axis=1)]
    ranker = LogisticRegression(C=100, fit_intercept=False)
    ranker.fit(np.vstack([leads, -leads]), np.repeat([1, 0], len(leads)))

    def line(names: Sequence[str], used: Flags, counted: Flags, accepted: float) -> tuple[FittedLine, Flags]:
        """Its threshold lets through so many of the trials that are `counted`. Also gives all that pass."""
        columns = features[:, [*map(FEATURES.index, names)]]
        regression = LogisticRegression(C=10, class_weight="balanced", max_iter=1_000).fit(columns[used], right[used])
        slopes = dict(zip(names, regression.coef_[0].round(3).tolist(), strict=True))
        llrs = columns @ [*slopes.values()]
        threshold = round(float(np.quantile(llrs[counted], max(0, 1 - accepted / counted.sum()))), 3)
        of_measures, of_takes = ({n: slopes[n] for n in names if n in own} for own in (MEASURES, OF_THE_TAKES))
        return FittedLine(of_measures, of_takes, threshold), llrs > threshold

    others = (*AGAINST_OTHER_WORDS, *["unrelated"] * (name == ANY_ENCODER))
    words = other & ~phrase  # a longer command is far safer
    other_words, passes = line(others, taught | other, words, OTHER_WORDS_ACCEPTED * words.sum())
    near_phrase, whole = line(
        AGAINST_NEAR_PHRASES, passes & (near | right & phrase), passes & near, NEAR_PHRASES_ACCEPTED * near.sum()
    )
    # With a poor encoder the best spans of talk outscore commands in noise, so slopes cannot be fitted on them.
    names, used = (others, taught | other) if name in ("mfcc", ANY_ENCODER) else (AGAINST_TALK, right | in_talk)
    talk, _ = line(names, used, in_talk, SPOTS_PER_HOUR * talk_hours)
    accepted = (right & passes & whole).sum()
    print(f"{name}: of {taught.sum()} taught trials, {right.sum()} named rightly and {accepted} accepted")
    return Fitted(dict(zip(RANKING, ranker.coef_[0].round(3).tolist(), strict=True)), other_words, near_phrase, talk)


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
    long_talk = own.kept("long-talk", lambda: vocabulary.long_talk(options.data, stages))
    hours = len(long_talk.marks) * STEP_S / 3600

    trials, fits, files = dict[str, list[Trial]](), dict[str, Fitted](), dict[str, bytes]()
    for voice in ("mfcc", "builtin", "whisper-tiny"):
        stream = VoiceStream(voice_graph(voice))
        name, count = str(stream.recipe.calibration), options.models // (2 if stream.recipe.whitens else 1)
        everything = own.in_shards(f"embedded-{name}", heard, partial(embedded, voice))
        trials[voice] = own.in_shards(
            f"trials-{name}", range(count), partial(episodes, voice, everything, long_talk), 25
        )
        fits[name] = fit(trials[voice], voice, count * hours)
        if not stream.recipe.whitens:
            files[f"{name}.safetensors"] = packed_talk(stream, talk)
    # An unknown encoder may be as good as ours or as poor as MFCCs, which only its takes can show.
    mixed = [each for some in trials.values() for each in some[: len(trials["mfcc"])]]
    fits[ANY_ENCODER] = fit(mixed, ANY_ENCODER, len(trials) * options.models / 2 * hours)
    files["slopes.json"] = f"{json.dumps({name: asdict(each) for name, each in fits.items()}, indent=2)}\n".encode()
    for stale in folder.glob("*.safetensors"):
        stale.unlink()
    for name, content in files.items():
        (folder / name).write_bytes(content)


if __name__ == "__main__":
    main()
