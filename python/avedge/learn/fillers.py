"""Sorts the takes of fillers by their words. Each word becomes a class of its own, which gives no command."""

from dataclasses import replace

from avedge.learn.takes import Take
from avedge.media.clips import FILLER
from avedge.stream.templates import is_same_phrase


def by_word(takes: list[Take]) -> tuple[list[Take], tuple[str, ...]]:
    """The takes, with each filler's labelled by its group; and those labels. A filler is only ever spoken."""
    groups: list[list[Take]] = []
    labelled = []
    for take in takes:
        if take.command != FILLER:
            labelled.append(take)
        elif spoken := {stream: each for stream, each in take.lessons.items() if each.template is not None}:
            take = replace(take, lessons=spoken, gaps={})
            index = next((at for at, group in enumerate(groups) if _belongs(take, group)), len(groups))
            groups[index : index + 1] = [[*groups[index], take] if index < len(groups) else [take]]
            labelled.append(replace(take, clip=replace(take.clip, command=_label(index))))
    return labelled, tuple(map(_label, range(len(groups))))


def shown(label: str) -> str:
    return label.partition("\t")[0]


def _label(index: int) -> str:
    return f"{FILLER}\t{index}"  # no name has a tab


def _belongs(take: Take, group: list[Take]) -> bool:
    if take.clip.typed and (typed := next(filter(None, (each.clip.typed for each in group)), None)):
        return typed.phrase == take.clip.typed.phrase
    return any(is_same_phrase(own.template, group[0].lessons[stream].template) for stream, own in take.lessons.items())
