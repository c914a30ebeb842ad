"""From described takes to a model of commands."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from avedge.arrays import Indices
from avedge.errors import SettingError
from avedge.features import stip
from avedge.features.movement import STIP
from avedge.learn import advice, likeness, vocabulary
from avedge.learn.calibration import References, calibrate, calibrated_scorer, folds, held_out
from avedge.learn.heads import fit_heads
from avedge.learn.progress import Progress, stage
from avedge.learn.recipes import BUILTIN_VOICE, RECIPES, TRACK, Recipe
from avedge.learn.takes import Take, loaded_encoder
from avedge.media.clips import OTHER
from avedge.model.commands import DEFAULT_METHOD, CommandModel
from avedge.model.decision import Commands
from avedge.model.scorer import IGNORED, Kernel, Rows, Scorer
from avedge.rules import BOTH, VOICE_ONLY

if TYPE_CHECKING:
    from avedge.learn.paper.choice import Choice

_CALIBRATION_FOLDS = 4
_STIP_CODEWORDS = 500


@dataclass(frozen=True)
class _Stream:
    recipe: Recipe
    kernel: Kernel
    references: References  # whose classes are still the commands
    likeness: likeness.Likeness
    lengths_s: Rows  # of each reference
    strays: Indices  # the takes that were left out


def fit(
    takes: list[Take],
    graph: bytes | None,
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
    if choice:
        from avedge.learn.paper.scorers import fit_scorers

        with threadpool_limits(1):
            seeded = replace(choice, settings=replace(choice.settings, seed=seed or choice.settings.seed))
            scorers, joint, doubts = fit_scorers(takes, names, seeded)
        commands = Commands(names, dict.fromkeys(scorers, tuple(range(len(names)))), rules, joint)
        _check_rules(commands)
        notes = advice.on_takes(takes) + doubts
    else:
        commands, scorers, notes = _fit_default(takes, names, graph, rules, seed, progress)
    people = len({take.clip.person for take in takes})
    notes += advice.next_steps(takes, people)
    return CommandModel(
        commands,
        scorers,
        graph if "voice" in scorers else None,
        dict(sorted(counts.items())),
        people,
        tuple(notes),
        takes[0].gesture_descriptors,
        choice.method if choice else DEFAULT_METHOD,
    )


def _fit_default(
    takes: list[Take], names: tuple[str, ...], graph: bytes | None, rules: dict[str, str], seed: int, progress: Progress
) -> tuple[Commands, dict[str, Scorer], list[str]]:
    used = [s for s in RECIPES if any(s in take.observations for take in takes if take.command != OTHER)]
    with threadpool_limits(1), stage("Learning", 2 * len(used), progress) as advance:
        streams = {}
        for stream in used:
            streams[stream] = _compare(stream, takes, names, graph, seed)
            advance()
        classes = _classes(streams, len(names))
        commands = Commands(names, {stream: tuple(each.tolist()) for stream, each in classes.items()}, rules)
        _check_rules(commands)
        scorers, notes = {}, advice.on_takes(takes)
        for stream, compared in streams.items():
            scorers[stream], doubts = _scorer(stream, compared, classes[stream], takes, names)
            notes += advice.on_likeness(stream, names, compared.likeness.same, classes) + doubts
            advance()
    return commands, scorers, notes


def _recipe(stream: str, takes: list[Take], graph: bytes | None) -> Recipe:
    if stream == "voice" and graph and loaded_encoder(graph).name == "builtin":
        return BUILTIN_VOICE
    if stream == "gesture" and takes[0].gesture_descriptors == STIP:
        return replace(RECIPES[stream], codewords={stip.BAG: _STIP_CODEWORDS}, term_weights={stip.BAG: 4, TRACK: 1})
    return RECIPES[stream]


def _compare(stream: str, takes: list[Take], names: tuple[str, ...], graph: bytes | None, seed: int) -> _Stream:
    recipe = _recipe(stream, takes, graph)
    own = [index for index, take in enumerate(takes) if stream in take.observations]
    commands = [takes[index].command for index in own]
    class_of = {name: index for index, name in enumerate(names)}
    fold_of, _ = folds(commands, [takes[index].clip.person for index in own], _CALIBRATION_FOLDS)
    rows = [
        (
            observation,
            class_of.get(command, IGNORED),
            fold,
            copy == 0 or (command, stream) == (OTHER, "voice"),  # there, they are further utterances
            index,
        )
        for index, command, fold in zip(own, commands, fold_of, strict=True)
        for copy, observation in enumerate(takes[index].observations[stream])
    ]
    observations = [row[0] for row in rows]
    classes, fold_of, recorded, sources = (np.array(column) for column in list(zip(*rows, strict=True))[1:])
    projection = None
    if stream == "voice" and graph:
        rng = np.random.default_rng(seed)
        projection = vocabulary.fit_projection(
            observations, classes, rng, standardise=not loaded_encoder(graph).comparable
        )
    kernel, values = vocabulary.fit_kernel(observations, projection, recipe, seed)
    references = References(values, classes, fold_of, recorded, sources, np.array([o.condition for o in observations]))
    lengths_s = np.array([observation.end_s - observation.start_s for observation in observations])
    # Learned, a stray phrase would let whatever is like it give its command.
    strays = likeness.strays(references) if stream == "voice" else sources[:0]
    usable = ~np.isin(sources, strays)
    if recipe.mirrored_copies:
        usable &= likeness.safe_to_mirror(references, len(names))
    if not usable.all():
        kept = np.flatnonzero(usable)
        kernel, references, lengths_s = vocabulary.with_references(kernel, kept), references.only(kept), lengths_s[kept]
    return _Stream(recipe, kernel, references, likeness.likeness(references, len(names)), lengths_s, strays)


def _classes(streams: dict[str, _Stream], count: int) -> dict[str, Indices]:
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
        for stream in {BOTH: tuple(RECIPES), VOICE_ONLY: ("voice",)}.get(rule, ()):
            if stream not in commands.classes or commands.classes[stream][commands.names.index(name)] < 0:
                remedy = "record them with it, or remove the rule by --no-rule or on the page"
                raise SettingError(f"{name!r} is marked {rule} but its takes have no {stream}; {remedy}")


def _scorer(
    stream: str, compared: _Stream, classes: Indices, takes: list[Take], names: tuple[str, ...]
) -> tuple[Scorer, list[str]]:
    """The stream's scorer, and advice on the takes that look mislabelled."""
    recipe, count = compared.recipe, int(classes.max()) + 1
    references = replace(compared.references, classes=np.append(classes, IGNORED)[compared.references.classes])
    alignment = compared.kernel.alignment
    assert alignment
    taught, untaught = held_out(references, alignment, recipe)
    acceptance = calibrate(references.classes, taught, untaught, recipe)
    heads = fit_heads(references.kernel, references.classes, count, recipe.svm_c)
    beginnings = likeness.beginnings(alignment, references.classes) if stream == "voice" else ()
    scorer, evidence = calibrated_scorer(compared.kernel, heads, acceptance, taught, compared.lengths_s, beginnings)
    truths = references.classes[taught.rows]
    class_names = [names[classes.tolist().index(index)] for index in range(count)]
    tried = [takes[index] for index in references.takes[taught.rows]]
    notes = advice.on_strays([takes[index] for index in compared.strays])
    return scorer, notes + advice.on_labels(stream, tried, truths, evidence, class_names)
