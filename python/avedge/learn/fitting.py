"""From takes to a model of commands."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from avedge.arrays import Doubles, Indices
from avedge.errors import SettingError
from avedge.learn import advice, kernel_fit, likeness
from avedge.learn.calibration import References, calibrate, calibrated_classifier, folds, held_out
from avedge.learn.progress import Progress, stage
from avedge.learn.svms import fit_svms
from avedge.learn.takes import Take
from avedge.media.clips import OTHER
from avedge.media.medium import MEDIA
from avedge.model.classifier import IGNORED, Classifier
from avedge.model.commands import DEFAULT_METHOD, CommandModel
from avedge.model.decision import Commands
from avedge.model.kernel import Kernel
from avedge.rules import BOTH, ONLY
from avedge.stream.base import Stream
from avedge.stream.recipe import Recipe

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
    lengths_s: Doubles  # of each reference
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
    counts = Counter(take.command for take in takes if take.command != OTHER)
    names = tuple(sorted(counts))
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
            commands, classifiers, notes = _fit_default(takes, names, recipes, rules, seed, progress)
    people = len({take.clip.person for take in takes})
    pauses_s = [take.pauses_s for take in takes if take.command != OTHER]
    return CommandModel(
        commands,
        {name: streams[name].allowing(max(each.get(name, 0) for each in pauses_s)) for name in classifiers},
        classifiers,
        dict(sorted(counts.items())),
        people,
        (*advice.on_takes(takes), *notes, *advice.next_steps(takes, people)),
        choice.method if choice else DEFAULT_METHOD,
    )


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
        classes = _classes(streams, len(names))
        commands = Commands(names, {stream: tuple(each.tolist()) for stream, each in classes.items()}, rules)
        _check_rules(commands)
        classifiers, notes = {}, []
        for stream, compared in streams.items():
            classifiers[stream], doubts = _classifier(stream, compared, classes[stream], takes, names)
            notes += advice.on_likeness(stream, names, compared.likeness.same, classes) + doubts
            advance()
    return commands, classifiers, notes


def _compare(stream: str, recipe: Recipe, takes: list[Take], names: tuple[str, ...], seed: int) -> _Compared:
    own = [index for index, take in enumerate(takes) if stream in take.examples]
    class_of = {name: index for index, name in enumerate(names)}
    fold_of, _ = folds([takes[i].command for i in own], [takes[i].clip.person for i in own], _CALIBRATION_FOLDS)
    observations = [example.observation for index in own for example in takes[index].examples[stream]]
    rows = [
        (
            class_of.get(takes[index].command, IGNORED),
            fold,
            example.recorded,
            example.mirrored,
            index,
            example.observation.quality,
        )
        for index, fold in zip(own, fold_of, strict=True)
        for example in takes[index].examples[stream]
    ]
    classes, *columns = map(np.array, zip(*rows, strict=True))
    whitening = None
    if recipe.whitening != "none":
        rng, standardise = np.random.default_rng(seed), recipe.whitening == "standardised"
        whitening = kernel_fit.fit_whitening(observations, classes, rng, standardise=standardise)
    kernel, values = kernel_fit.fit_kernel(observations, whitening, recipe, seed)
    references = References(values, classes, *columns)
    lengths_s = np.array([observation.end_s - observation.start_s for observation in observations])
    # If an outlier were learned, whatever is like it would give its command.
    outliers = likeness.outliers(references) if recipe.drops_outliers else classes[:0]
    usable = ~np.isin(references.takes, outliers)
    if references.mirrored.any():
        usable &= likeness.safe_to_mirror(references, len(names))
    if not usable.all():
        kept = np.flatnonzero(usable)
        kernel, references, lengths_s = kernel_fit.with_references(kernel, kept), references.only(kept), lengths_s[kept]
    return _Compared(recipe, kernel, references, likeness.likeness(references, len(names)), lengths_s, outliers)


def _classes(streams: dict[str, _Compared], count: int) -> dict[str, Indices]:
    """Commands that are the same in one stream share a class there, provided that another stream parts them."""
    has = {name: np.isin(np.arange(count), stream.references.classes) for name, stream in streams.items()}
    same = {name: s.likeness.same & has[name] & has[name][:, None] for name, s in streams.items()}
    parted = np.any([(has[name] | has[name][:, None]) & ~same[name] for name in streams], axis=0)
    classes = {}
    for name in streams:
        groups = _first_linked(same[name] & parted)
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
    stream: str, compared: _Compared, classes: Indices, takes: list[Take], names: tuple[str, ...]
) -> tuple[Classifier, list[str]]:
    """With advice on the takes that look mislabelled."""
    recipe, count, dtw = compared.recipe, int(classes.max()) + 1, compared.kernel.dtw
    references = replace(compared.references, classes=np.append(classes, IGNORED)[compared.references.classes])
    assert dtw
    taught, untaught = held_out(references, dtw, recipe)
    calibration = calibrate(references.classes, taught, untaught, recipe)
    svms = fit_svms(references.kernel, references.classes, count, recipe.svm_c)
    prefixes = likeness.prefixes(dtw, references.classes) if recipe.has_prefixes else ()
    classifier, llrs = calibrated_classifier(compared.kernel, svms, calibration, taught, compared.lengths_s, prefixes)
    class_names = [names[classes.tolist().index(index)] for index in range(count)]
    tried = [takes[index] for index in references.takes[taught.rows]]
    notes = advice.on_outliers(stream, [takes[index] for index in compared.outliers])
    return classifier, notes + advice.on_labels(stream, tried, references.classes[taught.rows], llrs, class_names)
