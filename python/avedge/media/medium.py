"""The two kinds of input: sound from a microphone, and pictures from a camera."""

from dataclasses import dataclass

from avedge.media.decode import Picture, Sound

Piece = Sound | Picture


@dataclass(frozen=True)
class Medium:
    name: str  # in mutes, health and `Recognizer(streams=...)`, whatever a model reads from it
    device: str  # also its table in the settings
    track: str  # of a media file; also its column in a list, and its flag
    noun: str
    # How long the daemon lets a piece wait. A gesture survives a lower frame rate, and a word does not survive a hole.
    max_wait_s: float


SOUND = Medium("voice", "microphone", "audio", "sound", 2.0)
PICTURE = Medium("gesture", "camera", "video", "video", 0.5)
MEDIA = {medium.name: medium for medium in (SOUND, PICTURE)}


def medium_of(piece: Piece) -> Medium:
    return SOUND if isinstance(piece, Sound) else PICTURE
