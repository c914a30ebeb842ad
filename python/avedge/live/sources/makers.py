"""The sources that the settings name."""

from collections.abc import Callable
from functools import partial

from avedge.live.settings import OFF, Settings
from avedge.live.sources.camera import Camera
from avedge.live.sources.microphone import microphone
from avedge.live.sources.source import Source
from avedge.media.medium import PICTURE, SOUND


def source_makers(settings: Settings) -> dict[str, Callable[[], Source]]:
    """For each medium whose device is not turned off."""
    makers: dict[str, Callable[[], Source]] = {}
    if settings.microphone.device != OFF:
        makers[SOUND.name] = partial(microphone, settings.microphone)
    if settings.camera.device != OFF:
        makers[PICTURE.name] = partial(Camera, settings.camera)
    return makers
