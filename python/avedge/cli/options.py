"""Options that several commands share."""

import os
from argparse import ArgumentParser, BooleanOptionalAction, Namespace, _ArgumentGroup
from dataclasses import fields
from pathlib import Path
from typing import Any

from avedge.errors import SettingError

_PAPER_SETTINGS = ("svm_c", "norm", "codewords", "codebook_sample", "codebook_rounds")


def add_sensitivity(parser: ArgumentParser, default: float | None = 0.5) -> None:
    parser.add_argument(
        "--sensitivity", type=float, default=default, metavar="0..1", help="0 is strict and 1 eager (default: 0.5)"
    )


def add_training(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--voice", metavar="ENCODER", help="whisper-tiny (the default), builtin, mfcc, mfcc-13 or an ONNX file"
    )
    parser.add_argument("--gesture", metavar="DESCRIPTORS", help="dense (the default) or stip")
    parser.add_argument(
        "--say", action="append", default=[], metavar="[COMMAND=]PHRASE", help="a typed command; it needs espeak-ng"
    )
    parser.add_argument(
        "--language", action="append", metavar="CODE", help="of typed phrases, as espeak-ng names it (default: en)"
    )
    for flag, meaning in (
        ("--wake", "is heard anywhere, and must come before the others"),
        ("--priority", "is heard anywhere, on either stream, and through a mute or a conflict"),
        ("--both", "needs its phrase and its gesture together"),
        ("--voice-only", "is never given by a gesture"),
    ):
        parser.add_argument(flag, action="append", default=[], metavar="COMMAND", help=f"a command that {meaning}")
    parser.add_argument("--no-rule", action="append", default=[], metavar="COMMAND", help="removes a command's rule")
    parser.add_argument("--seed", type=int, default=0, help="for the codebooks (default: 0)")
    paper = parser.add_argument_group("the first paper's methods, which default to --voice mfcc-13 --gesture stip")
    paper.add_argument("--method", default="default", help="aud, vid, cat, cws or mkl, in place of avedge's own")
    paper.add_argument(
        "--kernel",
        metavar="NAME[=PARAMETER]",
        help="linear, polynomial, gaussian, chi2 (the default) or sigmoid; for cws and mkl also VOICE,GESTURE."
        " With no parameter, that which does best on held-out takes",
    )
    add_paper_settings(paper)


def add_paper_settings(group: _ArgumentGroup) -> None:
    group.add_argument("--svm-c", type=float, metavar="C", help="the SVMs' C (default: 1000)")
    group.add_argument("--norm", choices=("l1", "l2", "none"), help="of each histogram (default: l1)")
    group.add_argument("--codewords", type=int, metavar="K", help="for each stream (default: 500)")
    group.add_argument("--codebook-sample", type=int, metavar="N", help="descriptors for k-means (default: 15000)")
    group.add_argument("--codebook-rounds", type=int, metavar="N", help="of k-means (default: 10)")


def add_word_settings(group: _ArgumentGroup, usual: str) -> None:
    group.add_argument("--states", type=int, metavar="N", help="for each word (default: 8)")
    group.add_argument("--mixtures", type=int, metavar="N", help="Gaussians for each state (default: 1)")
    for flag, meaning in (
        ("--lda", "project the frames by LDA"),
        ("--word-order", "learn which word may follow which"),
    ):
        group.add_argument(flag, action=BooleanOptionalAction, help=f"{meaning} (default: {usual})")


def given(options: Namespace, settings: Any) -> dict[str, Any]:
    """The options that were given and are named as the fields of a dataclass."""
    return {each.name: value for each in fields(settings) if (value := getattr(options, each.name, None)) is not None}


def training(options: Namespace) -> dict[str, Any]:
    names = (
        "voice",
        "gesture",
        "method",
        "kernel",
        "say",
        "seed",
        "wake",
        "priority",
        "both",
        "voice_only",
        "no_rule",
    )
    settings = None
    if any(getattr(options, name) is not None for name in _PAPER_SETTINGS):
        from avedge.learn.paper import Settings

        settings = Settings(**given(options, Settings))
    if len({*(options.language or ())}) > 1:
        raise SettingError("--language is for every --say at once; to mix languages, use a list or commands.toml")
    language = options.language and options.language[0]
    return {name: getattr(options, name) for name in names} | {"settings": settings, "language": language}


def check_writable(path: Path) -> None:
    """Before long work, not after it."""
    if path.is_dir() or not os.access(path.resolve().parent, os.W_OK):
        raise SettingError(f"{path}: cannot be written; name a file in a folder that exists and that you may write to")
