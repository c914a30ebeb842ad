"""Gathers what a model is taught from: the clips of a folder or a list, and typed phrases."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from avedge.errors import SettingError
from avedge.media import typed
from avedge.media.clips import FILLER, NO_COMMANDS, OTHER, Clip, Found, as_label, find_clips, typed_clip
from avedge.media.rule_file import Phrases, read_phrases
from avedge.media.typed import Phrase


def said(options: Iterable[str] | str, language: str | None) -> Phrases:
    """From "go home", which is its own name, or "NAME=go home"."""
    phrases = Phrases()
    for option in [options] if isinstance(options, str) else options:
        name, equals, text = option.partition("=")
        if not (label := as_label(name)):
            raise SettingError(f"--say {option!r} has no name; give a phrase, or COMMAND=PHRASE")
        if label.startswith("_") and label not in NO_COMMANDS:
            raise SettingError(f"--say {option!r}: there is no {label}; give {FILLER} or {OTHER}, or a name without _")
        phrases[label] = (*phrases.get(label, ()), Phrase.of(text if equals else name, language))
    return phrases


def gather(source: str | Path | None, phrases: Phrases, language: str | None) -> Found:
    """A typed phrase gives a clip in each synthetic voice."""
    if source is None and not phrases:
        raise SettingError('there is nothing to learn from: give a folder or list of clips, or --say "go home"')
    stored = read_phrases(Path(source), language) if source else {}
    given = [typed_clip(name, each) for some in (stored, phrases) for name, own in some.items() for each in own]
    clips, problems = find_clips(source, labelled=True, typed=given, language=language)
    unique = list({(clip.command, clip.typed): clip for clip in clips if clip.typed}.values())
    for code in {clip.typed.phrase.language for clip in unique if clip.typed}:
        typed.check(code)
    voiced = [replace(clip, typed=each) for clip in unique if clip.typed for each in clip.typed.in_every_voice()]
    return [clip for clip in clips if not clip.typed] + voiced, problems


def phrases_in(clips: Iterable[Clip]) -> Phrases:
    phrases = Phrases()
    for clip in clips:
        if clip.command and clip.typed and not clip.typed.voice:
            phrases[clip.command] = (*phrases.get(clip.command, ()), clip.typed.phrase)
    return phrases
