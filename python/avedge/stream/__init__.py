"""Streams: each finds segments in one medium, embeds them, augments its takes and states its settings.

To add one, write a subclass of `base.Stream` and list it here.
"""

from avedge.stream.base import Stream
from avedge.stream.gesture import GestureStream
from avedge.stream.voice import VoiceStream

STREAMS: dict[str, type[Stream]] = {stream.tag: stream for stream in (VoiceStream, GestureStream)}
