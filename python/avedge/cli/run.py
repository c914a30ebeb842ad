import os
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from avedge.cli.devices import add_devices, default_clips
from avedge.cli.options import add_sensitivity, check_writable
from avedge.errors import SettingError
from avedge.extras import require

if TYPE_CHECKING:
    from avedge.live.service import Page
    from avedge.live.settings import Settings
    from avedge.recognise.events import Event, NearMiss
    from avedge.recognise.recognizer import Recognizer

_OVERRIDES = ("microphone", "camera", "mqtt", "name", "sensitivity", "near_misses")
_WEB_FLAGS = {"enabled": "web", "host": "web_host", "port": "web_port", "clips": "clips", "voice": "voice"}
_FIRST_MODEL = "robot.avedge"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, nargs="?", help="with --web, a folder of clips will do, or nothing")
    parser.add_argument("stray", nargs="?", help=SUPPRESS)
    add_devices(parser)
    parser.add_argument("--name", help="the robot's name in events and topics (default: the host's)")
    add_sensitivity(parser, default=None)
    parser.add_argument("--near-misses", action="store_true", default=None, help="log what was rejected, and why")
    wake = parser.add_argument_group("for a model with a wake phrase")
    wake.add_argument("--wake-window", type=float, metavar="SECONDS", help="in which a command may follow (default: 5)")
    wake.add_argument("--free-gestures", action="store_true", help="let a gesture act with no wake phrase")
    page = parser.add_argument_group("the page for watching, teaching and correcting")
    page.add_argument("--web", action="store_true", default=None, help="serve it, and print its address")
    page.add_argument("--clips", type=Path, metavar="FOLDER", help="for its takes (default: clips, beside the model)")
    page.add_argument("--voice", metavar="ENCODER", help="to train with (default: the model's, or else train's)")
    page.add_argument("--web-host", metavar="ADDRESS", help="to listen on (default: 127.0.0.1, this machine only)")
    page.add_argument("--web-port", type=int, metavar="N", help="0 is any free one (default: 8765)")
    replay = parser.add_argument_group("recordings, in place of the devices")
    replay.add_argument("--audio", type=Path, metavar="FILE", help="listen to it at full speed; - is raw on stdin")
    replay.add_argument("--video", type=Path, metavar="FILE", help="watch it; it may be the same file")


def run(options: Namespace) -> None:
    from avedge.live.settings import read_settings

    web = {name: value for name, flag in _WEB_FLAGS.items() if (value := getattr(options, flag)) is not None}
    wake = {"window_s": options.wake_window} if options.wake_window is not None else {}
    wake |= {"for_gestures": False} if options.free_gestures else {}
    settings = read_settings(
        options.config, web=web, wake=wake, **{name: getattr(options, name) for name in _OVERRIDES}
    )
    replaying = options.audio or options.video
    if web and (replaying or not settings.web.enabled):
        flag = _WEB_FLAGS[next(iter(web))].replace("_", "-")
        raise SettingError(f"--{flag} is for the page: {'leave out --audio and --video' if replaying else 'add --web'}")
    if settings.web.enabled and not replaying:
        _serve_with_page(options, settings)
    elif options.stray:
        raise SettingError(f"{options.stray}: name a recording with --audio, --video or both")
    elif not options.model:
        raise SettingError("name a model, as in avedge run robot.avedge; or teach one with avedge run --web")
    elif replaying:
        _replay(options, settings)
    else:
        from avedge.live.service import serve

        serve(options.model, settings)


def _serve_with_page(options: Namespace, settings: "Settings") -> None:
    """The model and the folder may be named in either order, and neither need be there yet."""
    from avedge.live.service import serve

    require("web")
    named = [Path(path) for path in (options.model, options.stray) if path]
    models = [path for path in named if path.is_file() or (path.suffix == ".avedge" and not path.is_dir())]
    folders = [path for path in (*named, options.clips) if path and path not in models]
    if len(models) > 1 or len(folders) > 1:
        raise SettingError("name one model and one folder at most, as in avedge run robot.avedge --web --clips clips/")
    clips = folders[0] if folders else settings.web.clips or default_clips(models[0].parent if models else Path())
    model = models[0] if models else Path(os.path.abspath(clips)).parent / _FIRST_MODEL  # noqa: PTH100 (keeps links)
    if not model.exists():
        check_writable(model)

    def make_page() -> "Page":
        from avedge.web.page import Page

        return Page(settings.web, clips, model)

    serve(model, settings, make_page)


def _replay(options: Namespace, settings: "Settings") -> None:
    from avedge.live.events import near_miss_line
    from avedge.live.settings import STDIN
    from avedge.media.medium import SOUND
    from avedge.model.file import load
    from avedge.recognise.recognizer import Recognizer, recognise_recording

    def log(miss: "NearMiss") -> None:
        print(f"avedge: {near_miss_line(miss)}", file=sys.stderr)

    if live := [name for name in ("microphone", "camera", "mqtt") if getattr(options, name)]:
        raise SettingError(f"--{live[0]} is for live use: leave it out, or leave out --audio and --video")
    model = load(options.model)
    controls: dict[str, Any] = {"sensitivity": settings.sensitivity, "wake": settings.wake}
    controls["on_near_miss"] = log if settings.near_misses else None
    if str(options.audio) == STDIN:
        if options.video or SOUND.name not in model.inputs:
            raise SettingError("--audio - needs a model with voice and no --video; with a camera, use --microphone -")
        recognizer = Recognizer(model, streams=[SOUND.name], **controls)
        events = _hear_stdin(recognizer, settings)
    else:
        events = recognise_recording(model, options.audio, options.video, **controls)
    for event in events:
        print(event.to_json(), flush=True)


def _hear_stdin(recognizer: "Recognizer", settings: "Settings") -> Iterator["Event"]:
    from avedge.live.sources.microphone import stdin_sounds

    for sound in stdin_sounds(settings.microphone):
        yield from recognizer.push_audio(*sound)
    yield from recognizer.flush()
