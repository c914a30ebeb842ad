"""The study's extra row: avedge's default model, on the same splits of people."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from avedge.learn.fitting import fit
from avedge.learn.setup import Setup
from avedge.learn.studies.folder import Result, StudyFolder
from avedge.learn.studies.fusion.corpus import Corpus
from avedge.learn.studies.jobs import Runner
from avedge.learn.studies.people import Split, job_name
from avedge.learn.takes import Take, fingerprint, with_usual_streams
from avedge.media.clips import OTHER
from avedge.stream.base import Stream

DEFAULT = "default"
NO_ANSWER = 255


def run_default(
    source: str | Path, corpus: Corpus, splits: Sequence[Split], seed: int, folder: StudyFolder, runner: Runner
) -> dict[Split, Result]:
    takes, streams = Setup.of({}).read(source, runner.progress)
    recipe = repr([(stream.recipe, fingerprint(stream)) for stream in streams.values()]).encode()
    jobs = {job_name(f"{DEFAULT}-{hashlib.sha256(recipe).hexdigest()[:8]}", split): split for split in splits}
    # A fit uses every core by itself, and the takes are too large to send about.
    here = replace(runner, processes=1, scheduler=None)
    data = (corpus, [take for take in takes if take.command != OTHER], streams, seed)
    return dict(zip(splits, here.run(folder, _run_split, data, jobs, "The default model").values(), strict=True))


def _run_split(data: tuple[Corpus, list[Take], dict[str, Stream], int], split: Split) -> Result:
    corpus, takes, streams, seed = data
    taught = corpus.taught(split)
    known, _ = with_usual_streams([take for take, own in zip(takes, taught, strict=True) if own])
    known = [take for take in known if take.examples]
    tested = [take for take, own in zip(takes, taught, strict=True) if not own]
    if len({take.command for take in known}) < 2:
        return {DEFAULT: np.full((1, len(tested)), NO_ANSWER, np.uint8)}
    model = fit(known, streams, {}, seed, progress=False)
    # Like the paper's methods, it is given each take already cut out.
    scores = (
        {s: own.score(take.observations[s]) for s, own in model.classifiers.items() if s in take.examples}
        for take in tested
    )
    nearest = [model.commands.decide(each).answer.best for each in scores]
    return {DEFAULT: np.array([[corpus.commands.index(name) if name else NO_ANSWER for name in nearest]], np.uint8)}
