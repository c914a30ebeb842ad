"""How well a set of clips will work for someone new: trains without some takes, and plays those to the recogniser."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import joblib
import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from avedge.errors import ClipError
from avedge.learn.fitting import fit
from avedge.learn.held_out import folds
from avedge.learn.intervals import Share
from avedge.learn.setup import Options, Setup
from avedge.learn.takes import Take, are_transcripts, with_usual_streams
from avedge.media.clips import FILLER, NO_COMMANDS, OTHER, find_clips
from avedge.recognise.clips import Updates, answers, segmented
from avedge.recognise.contract import DEFAULT_SENSITIVITY, Model, checked_sensitivity
from avedge.recognise.events import Answer
from avedge.rules import in_force

TOGETHER = "all"
_MOST_FOLDS = 8


@dataclass(frozen=True)
class Trial:
    clip: str
    truth: str | None  # None where the model was not taught it
    answers: dict[str, Answer]  # from all streams TOGETHER, and from each alone


@dataclass(frozen=True)
class Rates:
    accuracy: Share  # of taught clips, whose nearest command is right
    hits: Share  # accepted as the right command
    wrong: Share  # accepted as another
    untaught_accepted: Share


@dataclass(frozen=True)
class Evaluation:
    commands: tuple[str, ...]
    trials: list[Trial]
    folds: int  # 0 for a model that was trained on other clips
    by_person: bool

    @property
    def streams(self) -> list[str]:
        names = list(dict.fromkeys(stream for trial in self.trials for stream in trial.answers))
        return names if len(names) > 2 else [TOGETHER]

    def rates(self, stream: str = TOGETHER, command: str | None = None) -> Rates:
        """For one command, `untaught_accepted` counts what was taken for that command."""
        tried = [(trial.truth, trial.answers[stream]) for trial in self.trials if stream in trial.answers]
        taught = [(truth, answer) for truth, answer in tried if truth and command in (None, truth)]
        return Rates(
            Share.of(answer.best == truth for truth, answer in taught),
            Share.of(answer.command == truth for truth, answer in taught),
            Share.of(answer.command not in (None, truth) for truth, answer in taught),
            Share.of(answer.command and command in (None, answer.command) for truth, answer in tried if not truth),
        )

    def word_accuracy(self, stream: str = TOGETHER) -> float:
        """In percent, for a model of words."""
        from avedge.learn.words.accuracy import word_accuracy, word_errors

        tried = [
            (trial.truth.split(), trial.answers[stream])
            for trial in self.trials
            if trial.truth and stream in trial.answers
        ]
        errors = sum(word_errors(said, vars(answer)["words"].split()) for said, answer in tried)
        return word_accuracy(errors, max(1, sum(len(said) for said, _ in tried)))


def evaluate(
    clips: str | Path, *, sensitivity: float = DEFAULT_SENSITIVITY, progress: bool = False, **options: Unpack[Options]
) -> Evaluation:
    """Leaves out each person in turn, or each take where there is one person. Takes the settings of `train`.

    Untaught clips are those of `_other` and, with three commands or more, those of commands left out in turn.
    """
    checked_sensitivity(sensitivity)
    setup = Setup.of(options)
    takes, streams = setup.read(clips, progress)
    names = tuple(sorted({take.command for take in takes} - NO_COMMANDS))
    untried = [take for take in takes if take.clip.typed or take.command == FILLER]  # a synthetic voice would flatter
    if not (takes := [take for take in takes if not (take.clip.typed or take.command == FILLER)]):
        raise ClipError(f"{clips}: has only typed phrases; record some takes to try them on")
    fold_of, by_person = folds([take.command for take in takes], [take.clip.person for take in takes], _MOST_FOLDS)
    count, all_rules = len(np.unique(fold_of)), in_force(setup.rulings(clips, set(names), {}))

    def model(known: list[Take]) -> Model:
        known, scarce = with_usual_streams(known)
        taught = {take.command for take in known} - NO_COMMANDS
        if scarce or len(taught) < 2:
            left_out = "person" if by_person else "take"
            raise ClipError(f"{clips}: with a {left_out} left out, too few takes remain; record three of each command")
        rules = {name: rule for name, rule in all_rules.items() if name in taught}
        return fit(known, streams, rules, setup.seed, progress=False, choice=setup.choice)

    trials: list[Trial] = []
    for fold in tqdm(range(count), "Leaving out", leave=False, disable=None if progress else True):
        known = [take for take, own in zip(takes, fold_of, strict=True) if own != fold] + untried
        trials += trials_of(
            model(known), [t for t, own in zip(takes, fold_of, strict=True) if own == fold], sensitivity
        )
        if len(names) >= 3 and (untaught := names[fold :: max(3, count)]):
            without = model([take for take in known if take.command not in untaught])
            trials += trials_of(without, [take for take in takes if take.command in untaught], sensitivity)
    return Evaluation(names, trials, count, by_person)


def evaluate_model(model: Model, clips: str | Path, sensitivity: float = DEFAULT_SENSITIVITY) -> Evaluation:
    """On clips that it was not trained on. Those of `_other`, or of a command that it lacks, count as untaught."""
    found, problems = find_clips(clips, labelled=True)
    if problems:
        raise ClipError(*problems)
    if are_transcripts(found) == bool(model.commands_listed):
        raise ClipError(f"{clips}: is not labelled with {model.tag}, as this model needs")
    return Evaluation(
        model.commands_listed, trials_of(model, [*map(Take, found)], checked_sensitivity(sensitivity)), 0, False
    )


def trials_of(model: Model, takes: list[Take], sensitivity: float) -> list[Trial]:
    jobs = (joblib.delayed(_trial)(model, take, sensitivity) for take in takes)
    with threadpool_limits(1):
        return list(joblib.Parallel(-1, prefer="threads")(jobs))


def _trial(model: Model, take: Take, sensitivity: float) -> Trial:
    clip, updates = take.clip, segmented(model, take.clip)
    truth = (clip.command if clip.command in model.names else None) if model.commands_listed else clip.words

    def answer(fed: Updates) -> Answer:
        """A robot acts on every event, so a wrong one counts even beside the right one."""
        return min(answers(model, clip, fed, sensitivity, awake=True), key=lambda each: each.command == truth)

    # A stream that a command was taught without is not tried alone on it.
    alone = {s: answer({s: own}) for s, own in updates.items() if not take.examples or s in take.examples | take.gaps}
    return Trial(clip.name, None if truth == OTHER else truth, {TOGETHER: answer(updates), **alone})
