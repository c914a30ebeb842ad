"""The options of commands that open devices."""

import os
from argparse import ArgumentParser
from pathlib import Path


def add_devices(parser: ArgumentParser, *, broker: bool = True) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="a TOML file of settings, which flags override")
    parser.add_argument(
        "--microphone", metavar="NAME", help="part of its name, - for raw samples on stdin, or none (default: default)"
    )
    parser.add_argument(
        "--camera", metavar="NAME", help="part of its name, a number, a URL, ribbon, or none (default: auto)"
    )
    if broker:
        parser.add_argument("--mqtt", metavar="URL", help="a broker, as mqtt://HOST[:PORT] or mqtts://HOST[:PORT]")


def default_config() -> Path | None:
    """On a deployed board, the service's: takes should come through its devices, turned as it turns them."""
    from avedge.fleet.board.layout import OWN_SETTINGS

    return OWN_SETTINGS if os.access(OWN_SETTINGS, os.R_OK) else None


def default_clips(beside: Path = Path()) -> Path:
    from avedge.fleet.board.layout import CLIPS

    return CLIPS if os.access(CLIPS, os.W_OK) else beside / "clips"
