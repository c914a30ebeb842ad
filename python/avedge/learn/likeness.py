"""How alike a stream's commands are: shared phrases and gestures, and gestures that a mirror turns into others."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from avedge.arrays import Doubles, Indices
from avedge.learn.held_out import References
from avedge.model.classifier import Neighbours
from avedge.model.dtw import DtwTerm

_BEGINS = 0.7  # of the similarity between takes of one command
_OUTLIER = 0.3  # of the usual likeness to the nearest take of one's own; spoken takes mostly reach 0.5
AT_MEAN_DISTANCE = np.exp(-1)  # the kernel value of unrelated takes


@dataclass(frozen=True)
class Likeness:
    """For each two classes, on held-out takes."""

    alike: Doubles  # 1 as takes of one command are, 0 as strangers are
    confused: Doubles  # the share of their takes that is nearer to the other

    @property
    def same(self) -> NDArray[np.bool_]:
        """Classes are the same if they are both similar and confused: long phrases that differ in one word are only
        similar. One phrase recorded at two sittings may not be confused, so a very high similarity is enough."""
        return (self.alike > 0.75) & (self.confused > 0.2) | (self.alike > 0.88) | np.eye(len(self.alike), dtype=bool)


def likeness(references: References, count: int) -> Likeness:
    usable = references.recorded & (references.classes >= 0)
    closeness = np.full((len(usable), count), np.nan)
    for fold in np.unique(references.folds):
        inside, outside = usable & (references.folds == fold), (references.classes >= 0) & (references.folds != fold)
        kernel = references.kernel[inside] - AT_MEAN_DISTANCE
        for index in np.unique(references.classes[outside]):
            ranked = np.sort(kernel[:, outside & (references.classes == index)])
            closeness[inside, index] = ranked[:, -Neighbours().count(ranked.shape[1]) :].mean(axis=1)
    own = closeness[np.arange(len(usable)), references.classes, None]
    members, known = references.classes == np.arange(count)[:, None], np.isfinite(closeness + own)

    def class_means(values: Doubles) -> Doubles:
        return np.asarray(members @ np.where(known, values, 0) / np.maximum(members @ known.astype(float), 1))

    means, confused = class_means(closeness), class_means(np.sign(closeness - own) / 2 + 0.5)
    within = np.maximum(np.diag(means), 0.02)
    return Likeness((means + means.T) / (within + within[:, None]), (confused + confused.T) / 2)


def outliers(references: References) -> Indices:
    """The takes that are far less like any other of their class than takes usually are, as a cough is.

    Only where two others agree: otherwise there is no telling which is the mistake.
    """
    rows = np.flatnonzero(references.recorded & ~references.typed & (references.classes >= 0))
    kernel, classes = references.kernel[np.ix_(rows, rows)], references.classes[rows]
    same = classes[:, None] == classes
    if same.all():
        return rows[:0]
    nearest = np.where(same & ~np.eye(len(rows), dtype=bool), (kernel + kernel.T) / 2, 0).max(axis=1)
    nearest -= np.median(kernel[~same])
    outlier = nearest < _OUTLIER * np.median(nearest)
    return np.asarray(references.takes[rows[outlier & (same[:, ~outlier].sum(axis=1) >= 2)]])


def safe_to_mirror(references: References, count: int) -> NDArray[np.bool_]:
    """For each row, False if it is a mirrored copy of a command that the mirror makes into another.

    That is a command whose mirror image is far more like another command than like itself. Commands that are
    merely alike, as walking and running are, stay as like themselves in the mirror as they are like each other.
    """
    classes, recorded, in_mirror = references.classes, references.recorded, references.mirrored
    above = np.where(references.folds[:, None] != references.folds, references.kernel - AT_MEAN_DISTANCE, 0)

    def nearest(rows: NDArray[np.bool_]) -> Doubles:
        """For the takes of each class, the mean likeness to the nearest of these rows in each class."""
        best = np.stack([above[:, rows & (classes == index)].max(axis=1, initial=0) for index in range(count)], axis=1)
        members = recorded & (classes == np.arange(count)[:, None])
        return np.asarray(members @ best / np.maximum(members.sum(axis=1, keepdims=True), 1))

    own = np.maximum(np.diag(nearest(classes >= 0)), 0.02)
    plain, mirrored = ((each + each.T) / (own + own[:, None]) for each in (nearest(recorded), nearest(in_mirror)))
    itself = np.diag(mirrored)
    collides = (mirrored > np.maximum.outer(itself, itself) + 0.2) & (mirrored > plain - 0.05)
    unsafe = np.append(collides.any(axis=0), True)  # ignored takes may be mirrored commands
    return np.asarray(~in_mirror | ~unsafe[classes])


def prefixes(dtw: DtwTerm, classes: Indices) -> tuple[int, ...]:
    """The classes that a longer class starts with, as "go home" does with "go"."""
    members = [np.flatnonzero(classes == index) for index in range(classes.max() + 1)]
    examples = [[dtw.templates[row] for row in rows[:: -(-len(rows) // 4)]] for rows in members]
    steps = [np.median([len(template) for template in templates]) for templates in examples]
    found = []
    for index, own in enumerate(examples):
        if longer := [
            template
            for templates, count in zip(examples, steps, strict=True)
            if count > 1.3 * steps[index]
            for template in templates
        ]:
            # A word is shorter at the start of a phrase than on its own.
            cuts = DtwTerm.of([t[: round(steps[index] * pace) + 1] for t in longer for pace in (0.5, 0.7, 1)])
            usual = DtwTerm.of(own[1:]).similarities(own[0]).mean()
            if max(cuts.similarities(template).max() for template in own) > _BEGINS * usual:
                found.append(index)
    return tuple(found)
