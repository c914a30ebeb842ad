"""A series of takes of one command: found, judged and saved, with what to tell the person at each moment."""

import queue
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from avedge.errors import ClipError, SettingError
from avedge.live.levels import level_db
from avedge.live.sources.device import OPENING_S, STALL_S
from avedge.media.clips import OTHER
from avedge.media.decode import Sound
from avedge.media.medium import MEDIA, PICTURE, SOUND, Piece, medium_of
from avedge.teach.finder import BUSY, GO, READY, TakeFinder
from avedge.teach.folder import ClipFolder

MAX_SERIES = 30
_MOST_REJECTIONS = 3  # in a row: then nobody is there, and the robot should listen again
_TICK_S = 0.1
_ASKED, _ASKED_OTHER = {SOUND.name: "say it", PICTURE.name: "show it"}, {SOUND.name: "say", PICTURE.name: "do"}


@dataclass(frozen=True)
class Step:
    phase: str
    prompt: str
    saved: int  # takes so far
    level_db: float | None
    remark: str = ""  # at the end of an attempt: what the take holds, or why it was rejected
    path: Path | None = None  # of a take that was saved just now


class Recording:
    """`push` and `stop` are for any thread, and `stop` for a signal handler too."""

    def __init__(
        self, folder: ClipFolder, command: str, person: str | None, streams: Collection[str], count: int
    ) -> None:
        if not 1 <= count <= MAX_SERIES:
            raise SettingError(f"{count} takes were asked for: give 1 to {MAX_SERIES}")
        if not streams or not set(streams) <= MEDIA.keys():
            raise SettingError("there is nothing to record with: use a microphone, a camera or both")
        folder.check_room()
        self.command, self.person = folder.command(command), folder.person(person) if person else None
        self.streams, self.count = tuple(stream for stream in MEDIA if stream in streams), count
        self.stopped = False
        self._folder = folder
        self._pieces: queue.SimpleQueue[Piece] = queue.SimpleQueue()

    def push(self, piece: Piece) -> None:
        self._pieces.put(piece)

    def stop(self) -> None:
        self.stopped = True

    def steps(self) -> Iterator[Step]:
        """Several a second, until the takes are saved or it is stopped. A ClipError says why it gave up."""
        finder = TakeFinder(self.streams, anything=self.command == OTHER)
        due_s = dict.fromkeys(self.streams, time.monotonic() + OPENING_S)
        saved = rejected = 0
        loudness_db = None
        self._pieces = queue.SimpleQueue()  # nothing from before the first prompt
        while saved < self.count and not (self.stopped and self._pieces.empty()):
            verdict = None
            try:
                piece = self._pieces.get(timeout=_TICK_S)
            except queue.Empty:
                pass
            else:
                if (stream := medium_of(piece).name) in due_s:
                    due_s[stream] = time.monotonic() + 2 * STALL_S
                    loudness_db = level_db(piece.samples) if isinstance(piece, Sound) else loudness_db
                    verdict = finder.push(piece)
            path = None
            if verdict and (footage := verdict.footage):
                path = self._folder.add(self.command, self.person, footage.encoded(), footage.suffix)
                saved, rejected = saved + 1, 0
            elif verdict and (rejected := rejected + 1) == _MOST_REJECTIONS:
                raise ClipError(f"stopped after {rejected} rejected takes: {verdict.remark}")
            yield Step(
                finder.phase, self._prompt(finder.phase), saved, loudness_db, verdict.remark if verdict else "", path
            )
            if self._pieces.empty() and (lost := [s for s, until_s in due_s.items() if time.monotonic() > until_s]):
                raise ClipError(f"the {MEDIA[lost[0]].device} sends nothing; check it with avedge doctor")

    def _prompt(self, phase: str) -> str:
        asked = " and ".join(_ASKED[stream] for stream in self.streams)
        if self.command == OTHER:
            asked = f"{' or '.join(_ASKED_OTHER[stream] for stream in self.streams)} something to ignore"
        rest = "Keep still" if PICTURE.name in self.streams else "Keep quiet"
        return {READY: "Get ready", GO: f"{asked.capitalize()} now", BUSY: f"{rest} when you are done"}[phase]
