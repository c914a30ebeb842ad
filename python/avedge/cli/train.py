import shlex
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from avedge.cli.options import add_training, add_word_settings, check_writable, given, training
from avedge.errors import ModelFileError, SettingError

if TYPE_CHECKING:
    from avedge.model.kinds import Model


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("clips", type=Path, help="a folder of <command>/[<person>/]<file>, or a CSV list")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL", help="the model file to write")
    add_training(parser)
    add_word_settings(parser.add_argument_group("connected words, from a list with a words column"), "yes")


def run(options: Namespace) -> None:
    from avedge.learn.train import train
    from avedge.learn.words.settings import WordSettings
    from avedge.media.clips import MEDIA_SUFFIXES
    from avedge.model.words.model import WordModel

    check_writable(options.output)
    if options.output.suffix.lower() in {*MEDIA_SUFFIXES, ".csv", ".tsv", ".txt", ".onnx"}:
        raise SettingError(f"{options.output}: could overwrite your own data; give a name such as robot.avedge")
    changed = given(options, WordSettings)
    model = train(options.clips, **training(options), words=WordSettings(**changed) if changed else None, progress=True)
    notes = [*model.advice, *_lost_rules(options.output, model)]
    model.save(options.output)
    for note in notes:
        print(note, file=sys.stderr)
    learned = f"{len(model.takes)} commands from {sum(model.takes.values())} takes ({', '.join(model.takes)})"
    if isinstance(model, WordModel):
        learned = f"{len(model.takes)} words from {model.sentences} sentences"
    print(f"{options.output}: {learned}, by {' and '.join(model.streams)}")


def _lost_rules(path: Path, new: "Model") -> list[str]:
    """Clips do not hold rules, so one that was set on the page, or last time, is easily forgotten."""
    from avedge.model.commands import CommandModel, load

    try:
        old = load(path).commands.rules
    except ModelFileError:
        return []
    return [
        f"{name!r} was marked {rule} in the model that this replaces; to keep that, add --{rule} {shlex.quote(name)}"
        for name, rule in old.items()
        if isinstance(new, CommandModel) and name in new.names and name not in new.commands.rules
    ]
