"""Training: from clips to a model."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import connected_components
from threadpoolctl import threadpool_limits

from avedge.arrays import Indices
from avedge.errors import ClipError, SettingError
from avedge.features import stip
from avedge.features.movement import DENSE, STIP
from avedge.learn import advice, likeness, vocabulary
from avedge.learn.calibration import References, calibrate, calibrated_scorer, folds, held_out
from avedge.learn.encoders import voice_graph
from avedge.learn.heads import fit_heads
from avedge.learn.paper.choice import DEFAULT, Choice
from avedge.learn.paper.scorers import fit_scorers
from avedge.learn.paper.settings import Settings
from avedge.learn.paper.words import CODEWORDS
from avedge.learn.progress import Progress, stage
from avedge.learn.recipes import RECIPES, TRACK, Recipe
from avedge.learn.setup import Setup
from avedge.learn.takes import NO_STREAM, Take, describe, loaded_encoder, with_usual_streams
from avedge.learn.words.sentences import has_transcripts
from avedge.learn.words.settings import WordSettings
from avedge.learn.words.train import train_words
from avedge.limits import MAX_TAKES
from avedge.media.clips import OTHER, Clip, find_clips
from avedge.media.decode import streams_in
from avedge.model.commands import CommandModel
from avedge.model.decision import BOTH, PRIORITY, VOICE_ONLY, Commands
from avedge.model.kinds import Model
from avedge.model.scorer import IGNORED, Kernel, Rows, Scorer

_CALIBRATION_FOLDS = 4


def train(
    clips: str | Path,
    *,
    voice: str | Path | None = None,
    gesture: str | None = None,
    method: str = DEFAULT,
    kernel: str | None = None,
    settings: Settings | None = None,
    priority: Collection[str] = (),
    both: Collection[str] = (),
    voice_only: Collection[str] = (),
    words: WordSettings | None = None,
    seed: int = 0,
    progress: Progress = False,
) -> Model:
    """Learns the commands in a folder or list of clips. A ClipError lists everything that is wrong with them.

    `voice` is "whisper-tiny", "mfcc" or an ONNX file. Commands in `priority` fire on either stream whatever else
    happens, those in `both` need phrase and gesture together, and those in `voice_only` are never given by a gesture.

    `method` may be one of the first paper's: "aud", "vid", "cat", "cws" or "mkl". It takes a `kernel`, such as "chi2"
    or "gaussian=0.1", and `settings`; and by default the paper's descriptors, `voice="mfcc-13"` and `gesture="stip"`.

    A list with a words column in place of commands gives a model of connected words, whose form `words` sets.
    """
    if has_transcripts(clips):
        if any([voice, gesture, method != DEFAULT, kernel, settings, priority, both, voice_only]):
            raise SettingError(
                f"{clips}: has transcripts, which take only the states, mixtures, lda, word order and seed;"
                " leave out the options that are for commands"
            )
        return train_words(clips, words or WordSettings(), seed, progress=progress is True)
    if words:
        raise SettingError(f"{clips}: has commands; leave out the options that are for connected words")
    rules = marked_rules({PRIORITY: priority, BOTH: both, VOICE_ONLY: voice_only})
    setup = Setup.of(voice, gesture, method, kernel, settings)
    takes, graph = read_takes(
        clips, setup.voice, rules, gesture=setup.gesture, mirrored=not setup.choice, progress=progress
    )
    return fit(takes, graph, rules, seed, progress=progress, choice=setup.choice)


def marked_rules(marked: dict[str, Collection[str]]) -> dict[str, str]:
    rules: dict[str, str] = {}
    for rule, names in marked.items():
        for name in [names] if isinstance(names, str) else names:
            if rules.setdefault(name, rule) != rule:
                raise SettingError(f"{name!r} is marked both {rules[name]} and {rule}; choose one")
    return dict(sorted(rules.items()))


def read_takes(
    source: str | Path,
    voice: str | Path | None,
    rules: dict[str, str],
    *,
    gesture: str | None = DENSE,
    mirrored: bool = True,
    progress: Progress,
) -> tuple[list[Take], bytes | None]:
    """The takes, and the voice encoder that described them if any has sound. None leaves a stream out."""
    clips, problems = find_clips(source, labelled=True)
    if len(clips) > MAX_TAKES:
        raise ClipError(f"{source}: holds more than the limit of {MAX_TAKES:,} takes to learn from; give fewer")
    if clips and not any(clip.command for clip in clips):
        raise ClipError(f"{source}: has transcripts, and this takes commands; measure it with avedge study weights")
    if any(clip.command is None for clip in clips):
        raise ClipError(f"{source}: has rows with words and no command; give each a command")
    names = sorted({clip.command or OTHER for clip in clips} - {OTHER})
    if len(names) < 2 and (names or not problems):
        held = f"only the command {names[0]!r}" if names else "no command"
        problems.append(f"{source}: has {held}; a model needs two or more")
    problems += [
        f"{name!r} is marked {rule} but is no command; they are {names}"
        for name, rule in rules.items()
        if name not in names
    ]
    graph = voice_graph(voice) if voice and any(map(_has_sound, clips)) else None
    with threadpool_limits(1):
        takes, unread = describe(clips, graph, gesture, mirrored=mirrored, progress=progress)
    if not takes and not (voice and gesture) and all(NO_STREAM in line for line in unread) and not problems:
        raise ClipError(f"{source}: has no {'sound' if voice else 'video'}; choose another method")
    takes, scarce = with_usual_streams(takes)
    if problems or unread or scarce:
        raise ClipError(*problems, *unread, *scarce)
    return takes, graph


def _has_sound(clip: Clip) -> bool:
    try:
        return clip.audio is not None and "audio" in streams_in(clip.audio)
    except ClipError:
        return False  # it is reported with the rest


@dataclass(frozen=True)
class _Stream:
    kernel: Kernel
    references: References  # whose classes are still the commands
    likeness: likeness.Likeness
    lengths_s: Rows  # of each reference


def fit(
    takes: list[Take],
    graph: bytes | None,
    rules: dict[str, str],
    seed: int,
    *,
    progress: Progress,
    choice: Choice | None = None,
) -> CommandModel:
    if not 0 <= seed < 2**32:
        raise SettingError(f"the seed is {seed}: give 0 to {2**32 - 1}")
    counts = Counter(take.command for take in takes if take.command != OTHER)
    names = tuple(sorted(counts))
    if choice:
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
        choice.method if choice else DEFAULT,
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


def _recipe(stream: str, takes: list[Take]) -> Recipe:
    if stream == "gesture" and takes[0].gesture_descriptors == STIP:
        return replace(RECIPES[stream], codewords={stip.BAG: CODEWORDS}, term_weights={stip.BAG: 4, TRACK: 1})
    return RECIPES[stream]


def _compare(stream: str, takes: list[Take], names: tuple[str, ...], graph: bytes | None, seed: int) -> _Stream:
    recipe = _recipe(stream, takes)
    own = [index for index, take in enumerate(takes) if stream in take.observations]
    commands = [takes[index].command for index in own]
    class_of = {name: index for index, name in enumerate(names)}
    fold_of, _ = folds(commands, [takes[index].clip.person for index in own], _CALIBRATION_FOLDS)
    rows = [
        (
            observation,
            class_of.get(command, IGNORED),
            fold,
            copy == 0 or (command == OTHER and not recipe.mirrored_copies),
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
    if recipe.mirrored_copies:
        kept = np.flatnonzero(likeness.safe_to_mirror(references, len(names)))
        kernel, references, lengths_s = vocabulary.with_references(kernel, kept), references.only(kept), lengths_s[kept]
    return _Stream(kernel, references, likeness.likeness(references, len(names)), lengths_s)


def _classes(streams: dict[str, _Stream], count: int) -> dict[str, Indices]:
    """Commands that are the same in one stream share a class there, provided that another stream parts them."""
    has = {name: np.isin(np.arange(count), stream.references.classes) for name, stream in streams.items()}
    same = {name: s.likeness.same & has[name] & has[name][:, None] for name, s in streams.items()}
    parted = np.any([(has[name] | has[name][:, None]) & ~same[name] for name in streams], axis=0)
    classes = {}
    for name in streams:
        groups = connected_components(same[name] & parted)[1]
        classes[name] = np.full(count, -1)
        classes[name][has[name]] = np.unique(groups[has[name]], return_inverse=True)[1]
    return classes


def _check_rules(commands: Commands) -> None:
    for name, rule in commands.rules.items():
        for stream in {BOTH: tuple(RECIPES), VOICE_ONLY: ("voice",)}.get(rule, ()):
            if stream not in commands.classes or commands.classes[stream][commands.names.index(name)] < 0:
                raise SettingError(f"{name!r} is marked {rule} but its takes have no {stream}; record them with it")


def _scorer(
    stream: str, compared: _Stream, classes: Indices, takes: list[Take], names: tuple[str, ...]
) -> tuple[Scorer, list[str]]:
    """The stream's scorer, and advice on the takes that look mislabelled."""
    recipe, count = _recipe(stream, takes), classes.max() + 1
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
    return scorer, advice.on_labels(stream, tried, truths, evidence, class_names)
