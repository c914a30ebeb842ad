import logging
import platform
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from avedge.cli.devices import add_devices
from avedge.errors import AvedgeError, MissingExtraError, SettingError
from avedge.extras import require

if TYPE_CHECKING:
    from avedge.live.checkup import Finding


def add_arguments(parser: ArgumentParser) -> None:
    add_devices(parser)
    parser.add_argument("--seconds", type=float, default=3, help="how long to measure each device (default: 3)")


def run(options: Namespace) -> int:
    from avedge.live import checkup
    from avedge.live.settings import read_settings
    from avedge.live.sources.makers import source_makers
    from avedge.media.medium import PICTURE, SOUND

    if not 1 <= options.seconds <= 30:
        raise SettingError(f"--seconds is {options.seconds}: give 1 to 30")
    settings = read_settings(options.config, microphone=options.microphone, camera=options.camera, mqtt=options.mqtt)
    logging.getLogger("avedge").addHandler(logging.NullHandler())  # the findings say it all
    makers = source_makers(settings)

    def install() -> Iterator["Finding"]:
        yield checkup.Finding(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}")
        for extra in ("mic", "files", "web", "train"):
            try:
                require(extra)
                yield checkup.Finding(f"[{extra}] is installed")
            except MissingExtraError as error:
                yield checkup.Finding(f"[{extra}] is not installed. {error}")

    def microphone() -> Iterator["Finding"]:
        source = makers[SOUND.name]()
        if source.reopens:
            yield from checkup.microphones()
        yield checkup.Finding(f"listening for {options.seconds:g} s: say a command from where you would stand")
        yield from checkup.measure(source, options.seconds)

    def camera() -> Iterator["Finding"]:
        yield from checkup.cameras()
        yield from checkup.measure(makers[PICTURE.name](), options.seconds)

    faults = _print("Install", install())
    faults += _print("Microphone", microphone()) if SOUND.name in makers else 0
    faults += _print("Camera", camera()) if PICTURE.name in makers else 0
    faults += _print("MQTT", checkup.broker(settings)) if settings.mqtt.url else 0
    print(f"{faults} to fix." if faults else "Nothing to fix.")
    return 1 if faults else 0


def _print(title: str, findings: Iterator["Finding"]) -> int:
    """Returns how many are faults."""
    print(title, flush=True)
    faults = 0
    try:
        for text, fault in findings:
            print(f"  {'FIX: ' if fault else ''}{text}", flush=True)
            faults += fault
    except AvedgeError as error:
        print(f"  FIX: {error}")
        faults += 1
    return faults
