import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from avedge.cli.options import add_training, add_word_settings, check_writable, given, training
from avedge.errors import ClipError, SettingError

if TYPE_CHECKING:
    from avedge.model.commands import CommandModel


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("clips", type=Path, help="a folder of <command>/[<person>/]<file>, or a CSV list")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL", help="the model file to write")
    add_training(parser)
    add_word_settings(parser.add_argument_group("connected words, from a list with a words column"), "yes")


def run(options: Namespace) -> None:
    from avedge.learn.train import train
    from avedge.learn.words.settings import WordSettings
    from avedge.media.clips import MEDIA_SUFFIXES
    from avedge.model.commands import CommandModel
    from avedge.model.words.model import WordModel

    check_writable(options.output)
    if options.output.suffix.lower() in {*MEDIA_SUFFIXES, ".csv", ".tsv", ".txt", ".onnx"}:
        raise SettingError(f"{options.output}: could overwrite your own data; give a name such as robot.avedge")
    changed = given(options, WordSettings)
    words = WordSettings(**changed) if changed else None
    model = train(options.clips, **training(options), replaces=options.output, words=words, progress=True)
    model.save(options.output)
    for note in [*model.advice, *(_keep_rules(options.clips, model) if isinstance(model, CommandModel) else ())]:
        print(note, file=sys.stderr)
    learned = f"{len(model.takes)} commands from {sum(model.takes.values())} takes ({', '.join(model.takes)})"
    if isinstance(model, WordModel):
        learned = f"{len(model.takes)} words from {model.sentences} sentences"
    print(f"{options.output}: {learned}, by {' and '.join(model.streams)}")


def _keep_rules(clips: Path, model: "CommandModel") -> Iterator[str]:
    """Yields what to tell the user, who may not have asked for these rules just now."""
    from avedge.media.rule_file import keep_rules

    if rules := model.commands.rules:
        yield f"Rules, which stay until --no-rule removes them: {', '.join(f'{n!r} is {r}' for n, r in rules.items())}"
    try:
        if clips.is_dir():
            keep_rules(clips, model.rulings)
    except ClipError as error:
        yield f"{error}. Until then, only the model holds its rules"
