from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import avedge
from avedge.media.clips import Clip
from avedge.media.decode import clip_pictures, clip_sound

DEMO = Path(avedge.__file__).parent / "demo_clips"
_SPANS_S = {"come here": (1.0, 3.4), "turn left": (4.7, 7.0), "stop": (8.3, 10.8)}


class Take(NamedTuple):
    clip: Clip
    sound: object  # 16 kHz floats
    images: list


@cache
def take(command):
    """By the demo recording's person, whom the demo model has not met."""
    start_s, end_s = _SPANS_S[command]
    clip = Clip(command, DEMO / "recording.mp4", DEMO / "recording.mp4", start_s=start_s, end_s=end_s)
    return Take(clip, clip_sound(clip), [picture.image for picture in clip_pictures(clip)])


@cache
def lesson(command, number, person="synthetic-1"):
    """One of the demo's training clips."""
    path = DEMO / "clips" / command / person / f"{number}.mp4"
    clip = Clip(command, path, path)
    return Take(clip, clip_sound(clip), [picture.image for picture in clip_pictures(clip)])


def only(model, *streams):
    """The model without its other streams."""
    commands = replace(model.commands, classes={name: model.commands.classes[name] for name in streams})
    kept = {part: {name: getattr(model, part)[name] for name in streams} for part in ("streams", "classifiers")}
    return replace(model, commands=commands, **kept)
