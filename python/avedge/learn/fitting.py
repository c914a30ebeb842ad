"""From takes to a model of commands."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from avedge.arrays import Indices
from avedge.errors import SettingError
from avedge.features.observation import Observation
from avedge.learn import advice, calibration, fillers, held_out, kernel_fit, likeness
from avedge.learn.held_out import References, folds
from avedge.learn.progress import Progress, stage
from avedge.learn.svms import fit_svms
from avedge.learn.takes import Take
from avedge.media.clips import FILLER, NO_COMMANDS, OTHER
from avedge.media.medium import MEDIA
from avedge.model.classifier import IGNORED, Classifier
from avedge.model.commands import DEFAULT_METHOD, CommandModel
from avedge.model.decision import Commands
from avedge.model.kernel import Kernel
from avedge.rules import BOTH, ONLY, PRIORITY
from avedge.stream.base import Lesson, Stream
from avedge.stream.recipe import Recipe, Shares

if TYPE_CHECKING:
    from avedge.learn.paper.choice import Choice

_CALIBRATION_FOLDS = 4


@dataclass(frozen=True)
class _Compared:
    """One stream's takes, each against each."""

    recipe: Recipe
    kernel: Kernel
    references: References  # whose classes are still the commands
    likeness: likeness.Likeness
    observations: list[Observation]  # of each reference
    outliers: Indices  # the takes that were left out


def fit(
    takes: list[Take],
    streams: Mapping[str, Stream],
    rules: dict[str, str],
    seed: int,
    *,
    progress: Progress,
    choice: "Choice | None" = None,
) -> CommandModel:
    if not 0 <= seed < 2**32:
        raise SettingError(f"the seed is {seed}: give 0 to {2**32 - 1}")
    names = tuple(sorted({take.command for take in takes} - NO_COMMANDS))
    recorded = [take for take in takes if not take.clip.typed]
    counts, people = Counter(take.command for take in recorded), len({take.clip.person for take in recorded})
    general = advice.on_takes(recorded), advice.next_steps(takes, people)
    takes, filler_names = fillers.by_word(takes)
    with threadpool_limits(1):
        if choice:
            from avedge.learn.paper.classifiers import fit_classifiers

            seeded = replace(choice, settings=replace(choice.settings, seed=seed or choice.settings.seed))
            classifiers, joint, notes = fit_classifiers(takes, names, seeded)
            commands = Commands(names, dict.fromkeys(classifiers, tuple(range(len(names)))), rules, joint=joint)
            _check_rules(commands)
        else:
            taught = {stream for take in takes if take.command != OTHER for stream in take.examples}
            recipes = {name: stream.recipe for name, stream in streams.items() if name in taught}
            commands, classifiers, notes = _fit_default(takes, names + filler_names, recipes, rules, seed, progress)
    streams = {name: streams[name].taught(_lessons(takes, name, commands)) for name in classifiers}
    commands = replace(commands, names=names, classes={s: own[: len(names)] for s, own in commands.classes.items()})
    return CommandModel(
        commands,
        streams,
        classifiers,
        {name: counts[name] for name in names},
        people,
        (*general[0], *notes, *advice.on_waiting(commands, streams), *general[1]),
        choice.method if choice else DEFAULT_METHOD,
    )


def _lessons(takes: list[Take], stream: str, commands: Commands) -> list[list[Lesson]]:
    """Of each class."""
    class_of, lessons = dict(zip(commands.names, commands.classes[stream], strict=True)), defaultdict(list)
    for take in takes:
        if take.command != OTHER and stream in take.lessons:
            lessons[class_of[take.command]].append(take.lessons[stream])
    return [lessons[index] for index in range(len(lessons))]


def _fit_default(
    takes: list[Take],
    names: tuple[str, ...],
    recipes: dict[str, Recipe],
    rules: dict[str, str],
    seed: int,
    progress: Progress,
) -> tuple[Commands, dict[str, Classifier], list[str]]:
    with stage("Learning", 2 * len(recipes), progress) as advance:
        streams = {}
        for stream, recipe in recipes.items():
            streams[stream] = _compare(stream, recipe, takes, names, seed)
            advance()
        classes = _classes(streams, np.array([fillers.shown(name) == FILLER for name in names]))
        commands = Commands(names, {stream: tuple(each.tolist()) for stream, each in classes.items()}, rules)
        _check_rules(commands)
        classifiers, notes = {}, []
        for stream, compared in streams.items():
            classifiers[stream], doubts = _classifier(stream, compared, commands, takes, seed)
            notes += (
                advice.on_likeness(stream, tuple(map(fillers.shown, names)), compared.likeness.same, classes) + doubts
            )
            advance()
    return commands, classifiers, notes


def _compare(stream: str, recipe: Recipe, takes: list[Take], names: tuple[str, ...], seed: int) -> _Compared:
    own = [index for index, take in enumerate(takes) if stream in take.examples]
    class_of = {name: index for index, name in enumerate(names)}
    fold_of = {index: typed.voice % _CALIBRATION_FOLDS for index in own if (typed := takes[index].clip.typed)}
    if real := [index for index in own if index not in fold_of]:
        commands, people = [takes[i].command for i in real], [takes[i].clip.person for i in real]
        fold_of |= zip(real, folds(commands, people, _CALIBRATION_FOLDS)[0].tolist(), strict=True)
    observations = [example.observation for index in own for example in takes[index].examples[stream]]
    rows = [
        (
            class_of.get(takes[index].command, IGNORED),
            fold_of[index],
            example.recorded,
            example.mirrored,
            index,
            example.observation.quality,
            bool(takes[index].clip.typed),
        )
        for index in own
        for example in takes[index].examples[stream]
    ]
    classes, *columns = map(np.array, zip(*rows, strict=True))
    kernel, values = kernel_fit.fit_kernel(observations, classes, recipe, seed)
    references = References(values, classes, *columns)
    # If an outlier were learned, whatever is like it would give its command.
    outliers = likeness.outliers(references) if recipe.drops_outliers else classes[:0]
    usable = ~np.isin(references.takes, outliers)
    if references.mirrored.any():
        usable &= likeness.safe_to_mirror(references, len(names))
    if not usable.all():
        kept = np.flatnonzero(usable)
        kernel, references = kernel_fit.with_references(kernel, kept), references.only(kept)
        observations = [observations[row] for row in kept]
    return _Compared(recipe, kernel, references, likeness.likeness(references, len(names)), observations, outliers)


def _classes(streams: dict[str, _Compared], is_filler: NDArray[np.bool_]) -> dict[str, Indices]:
    """Commands that are the same in one stream share a class there, provided that another stream parts them."""
    count = len(is_filler)
    has = {name: np.isin(np.arange(count), stream.references.classes) for name, stream in streams.items()}
    same = {name: s.likeness.same & has[name] & has[name][:, None] for name, s in streams.items()}
    parted = np.any([(has[name] | has[name][:, None]) & ~same[name] for name in streams], axis=0)
    classes = {}
    for name in streams:
        groups = _first_linked(same[name] & parted & ~is_filler & ~is_filler[:, None])
        classes[name] = np.full(count, -1)
        classes[name][has[name]] = np.unique(groups[has[name]], return_inverse=True)[1]
    return classes


def _first_linked(links: NDArray[np.bool_]) -> Indices:
    """For each row of a symmetric matrix, the lowest row that a chain of links leads to."""
    firsts = np.arange(len(links))
    while ((lower := np.where(links, firsts, firsts[:, None]).min(axis=1)) < firsts).any():
        firsts = np.minimum(firsts, lower)
    return firsts


def _check_rules(commands: Commands) -> None:
    for name, rule in commands.rules.items():
        taught = [stream for stream, classes in commands.classes.items() if classes[commands.names.index(name)] >= 0]
        needed = MEDIA if rule == BOTH and len(taught) < 2 else [rule.removesuffix(ONLY)] * rule.endswith(ONLY)
        if missing := [stream for stream in needed if stream not in taught]:
            remedy = "record them with it, or remove the rule by --no-rule or on the page"
            raise SettingError(f"{name!r} is marked {rule} but its takes have no {missing[0]}; {remedy}")


def _classifier(
    stream: str, compared: _Compared, commands: Commands, takes: list[Take], seed: int
) -> tuple[Classifier, list[str]]:
    """With advice on the takes that look mislabelled, and on the commands that talk may set off."""
    classes, names = np.array(commands.classes[stream]), commands.names
    recipe, count, dtw = compared.recipe, int(classes.max()) + 1, compared.kernel.dtw
    references = replace(compared.references, classes=np.append(classes, IGNORED)[compared.references.classes])
    assert dtw
    prefixes = (
        likeness.prefixes(dtw, np.where(references.recorded, references.classes, IGNORED))
        if recipe.has_prefixes
        else ()
    )
    class_names = [fillers.shown(names[classes.tolist().index(index)]) for index in range(count)]
    notes = advice.on_outliers(stream, [takes[index] for index in compared.outliers])
    if isinstance(recipe.calibration, Shares):
        svms = fit_svms(references.kernel, references.classes, count, recipe.svm_c)
        lengths_s = np.array([each.end_s - each.start_s for each in compared.observations])
        taught, untaught = held_out.from_the_svms(references, recipe.svm_c)
        by_hand = calibration.by_shares(recipe.calibration, references.classes, taught, untaught)
        classifier = calibration.classifier_of(compared.kernel, svms, by_hand, taught, lengths_s, prefixes)
    else:
        fitted = calibration.fitted(recipe.calibration)
        classifier, taught, of_takes = calibration.uncalibrated(
            compared.kernel, references, compared.observations, recipe, fitted.calibration(), seed
        )
        priority = np.isin(np.arange(count), classes[[commands.rules.get(name) == PRIORITY for name in names]])
        anywhere = fitted.anywhere(of_takes, priority)
        classifier = replace(classifier, calibration=fitted.calibration(of_takes), anywhere=anywhere, prefixes=prefixes)
        classifier, needed = calibration.raised_by_talk(classifier, calibration.bundled_talk(recipe.calibration))
        notes += advice.on_safety(class_names, classifier.lengths_s, needed)
    tried, truths = [takes[index] for index in references.takes[taught.rows]], references.classes[taught.rows]
    return classifier, notes + advice.on_labels(stream, tried, truths, taught.llrs(classifier.calibration), class_names)
