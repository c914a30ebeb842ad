"""Opens the devices for a recording that has no daemon behind it."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from avedge.errors import SettingError
from avedge.live.settings import CameraSettings, MicrophoneSettings, Settings
from avedge.live.sources.device import OK, STARTING, Device
from avedge.live.sources.makers import source_makers
from avedge.media.medium import PICTURE, SOUND, Piece


@contextmanager
def working_streams(
    settings: Settings, deliver: Callable[[Piece], None], say: Callable[[str], None]
) -> Iterator[list[str]]:
    """The streams whose devices open. One that nobody named may be missing: many robots have only one."""
    named = {
        SOUND.name: settings.microphone.device != MicrophoneSettings().device,
        PICTURE.name: settings.camera.device != CameraSettings().device,
    }
    with ExitStack() as stack:
        devices = {}
        for stream, make in source_makers(settings).items():
            devices[stream] = device = Device(make(), deliver)
            stack.callback(device.join, 2)
            stack.callback(device.stop)
        while any(device.state == STARTING for device in devices.values()):
            time.sleep(0.02)
        missing = {s: d.problem or f"{d.source.label} has ended" for s, d in devices.items() if d.state != OK}
        if len(missing) == len(devices) or any(named[stream] for stream in missing):
            raise SettingError("\n".join(missing.values()))
        streams = [stream for stream in devices if stream not in missing]
        say(f"Using {' and '.join(devices[stream].source.full_label for stream in streams)}.")
        for stream, problem in missing.items():
            devices[stream].stop()
            say(f"Recording the {streams[0]} alone: {problem}.")
        yield streams
