import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from avedge.cli.options import add_training, add_word_settings, check_writable, given, training
from avedge.errors import ClipError, SettingError

if TYPE_CHECKING:
    from avedge.recognise.contract import Model


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("clips", type=Path, nargs="?", help="a folder of <command>/[<person>/]<file>, or a CSV list")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL", help="the model file to write")
    add_training(parser)
    add_word_settings(parser.add_argument_group("connected words, from a list with a words column"), "yes")


def run(options: Namespace) -> None:
    from avedge.learn.train import train
    from avedge.learn.words.settings import WordSettings
    from avedge.media.clips import MEDIA_SUFFIXES

    check_writable(options.output)
    if options.output.suffix.lower() in {*MEDIA_SUFFIXES, ".csv", ".tsv", ".txt", ".onnx"}:
        raise SettingError(f"{options.output}: could overwrite your own data; give a name such as robot.avedge")
    changed = given(options, WordSettings)
    words = WordSettings(**changed) if changed else None
    model = train(options.clips, **training(options), replaces=options.output, words=words, progress=True)
    model.save(options.output)
    for note in [*model.advice, *_keep_rules(options, model)]:
        print(note, file=sys.stderr)
    print(f"{options.output}: {model}")


def _keep_rules(options: Namespace, model: "Model") -> Iterator[str]:
    """Yields what to tell the user, who may not have asked for these rules just now."""
    from avedge.learn.sources import said
    from avedge.media.rule_file import add_phrases, keep_rules
    from avedge.rules import in_force

    if rules := {name: rule for name, rule in in_force(model.rulings).items() if name in model.names}:
        yield f"Rules, which stay until --no-rule removes them: {', '.join(f'{n!r} is {r}' for n, r in rules.items())}"
    try:
        if options.clips and options.clips.is_dir():
            keep_rules(options.clips, model.rulings)
            add_phrases(options.clips, said(options.say, training(options)["language"]))
    except ClipError as error:
        yield f"{error}. Until then, only the model holds its rules"
