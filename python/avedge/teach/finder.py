"""Finds where each take starts and ends, by the recogniser's own segmenters, and judges it. It reads no clock."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from avedge.features.voice.steadiness import is_hiss
from avedge.live import levels
from avedge.live.sources.device import ONLY_ZEROS, is_blank
from avedge.live.sources.remedies import MIXER
from avedge.media.decode import Sound
from avedge.media.footage import Footage, Ring
from avedge.media.medium import PICTURE, SOUND, Piece, medium_of
from avedge.model.decision import Fusion
from avedge.stream.base import Update
from avedge.stream.endpointer import Endpointing
from avedge.stream.gesture import GestureSegmenter
from avedge.stream.movements import Pauses
from avedge.stream.voice import LONGEST_PAUSE_S, VoiceSegmenter

READY, GO, BUSY = "ready", "go", "busy"
MARGIN_S = 0.6  # of rest, kept on either side
PATIENCE_S = 10.0  # for a take to begin
LONGEST_S = 10.0
_READY_S = 1.5, 4.0  # at least, for the hand to leave the keyboard; at most, if it never gets calm
_CALM_S = 0.4

_SILENT = f"the microphone {ONLY_ZEROS}"
_TOO_LONG = f"it went on for too long; keep to {Endpointing.longest_s:g} s, then pause"
_DARK = "the picture is too dark; add light, or record the voice alone"
_RESTLESS = "the movement never stopped; keep still before and after the gesture, or record the voice alone"


@dataclass(frozen=True)
class Verdict:
    footage: Footage | None  # None where the take is rejected
    remark: str  # why it was; or what an accepted one holds


@dataclass
class _Attempt:
    go_s: float
    spans: dict[str, dict[float, float]] = field(
        default_factory=lambda: {SOUND.name: {}, PICTURE.name: {}}
    )  # start to end
    begun: bool = False
    restless_s: float | None = None  # when endless movement was last seen
    lone_movement: bool = False


class TakeFinder:
    """Where sound is recorded, a take needs a phrase, so that fidgeting is none; unless `anything` will do."""

    def __init__(self, streams: Collection[str], *, anything: bool = False) -> None:
        self._streams, self._anything = tuple(streams), anything
        self._voice, self._gesture = VoiceSegmenter(Endpointing()), GestureSegmenter(Pauses())
        self._ring = Ring(LONGEST_S + Fusion.window_s + 4)
        self._read_s: dict[str, float] = {}
        self._active_since_s: dict[str, float | None] = {}
        self._first_s: float | None = None
        self._stirred_s = 0.0
        self._attempt: _Attempt | None = None

    @property
    def phase(self) -> str:
        return READY if self._attempt is None else BUSY if self._attempt.begun else GO

    def push(self, piece: Piece) -> Verdict | None:
        stream = medium_of(piece).name
        if stream not in self._streams:
            return None
        self._ring.push(piece)
        for update in self._voice.push(piece) if isinstance(piece, Sound) else self._gesture.push(piece):
            self._note(stream, update)
        if len(self._read_s) < len(self._streams):
            return None
        now_s = min(self._read_s.values())
        if self._attempt is None:
            self._get_ready(now_s)
        elif verdict := self._conclude(self._attempt, now_s):
            self._attempt = _Attempt(now_s) if verdict.footage else None  # a pause, to read why
            self._first_s = now_s
            return verdict
        return None

    def _note(self, stream: str, update: Update) -> None:
        self._read_s[stream], self._active_since_s[stream] = update.time_s, update.active_since_s
        if update.active_since_s is not None:
            self._stirred_s = update.time_s
        if attempt := self._attempt:
            if stream == PICTURE.name and self._gesture.finder.endless:
                attempt.restless_s = update.time_s
            for segment in update.segments:
                # A hand may come to rest and go straight on into the gesture; half a phrase is of no use.
                if (segment.end_s if stream == PICTURE.name else segment.start_s + _CALM_S) > attempt.go_s:
                    attempt.spans[stream][max(segment.start_s, attempt.go_s)] = segment.end_s

    def _get_ready(self, now_s: float) -> None:
        self._first_s = now_s if self._first_s is None else self._first_s
        waited_s = now_s - self._first_s
        if waited_s >= _READY_S[1] or (waited_s >= _READY_S[0] and now_s - self._stirred_s >= _CALM_S):
            self._attempt = _Attempt(now_s)

    def _conclude(self, attempt: _Attempt, now_s: float) -> Verdict | None:
        said, moved = attempt.spans[SOUND.name], attempt.spans[PICTURE.name]
        active = {s: max(since_s, attempt.go_s) for s, since_s in self._active_since_s.items() if since_s is not None}
        needs_phrase = SOUND.name in self._streams and not self._anything
        if needs_phrase:
            phrase_s = min(said, default=active.get(SOUND.name, now_s))
            for start_s in [start_s for start_s, end_s in moved.items() if phrase_s - end_s > Fusion.window_s]:
                del moved[start_s]
                attempt.lone_movement = True
        spans = [*said.items(), *moved.items()]
        starts_s = [*(start_s for start_s, _ in spans), *active.values()]
        first_s = min(starts_s, default=None)
        attempt.begun = bool(said or SOUND.name in active) if needs_phrase else first_s is not None

        talking_s = now_s - active.get(SOUND.name, now_s)
        if first_s is not None and (now_s - first_s > LONGEST_S or talking_s > Endpointing.longest_s):
            if self._anything:
                return self._judge(attempt, first_s, now_s - MARGIN_S)
            if talking_s or said:
                return Verdict(None, _TOO_LONG)
            return Verdict(None, self._why_nothing(attempt, now_s))
        if spans and not active and (said or not needs_phrase):
            end_s = max(end_s for _, end_s in spans)
            both = len(self._streams) > 1
            awaited = both and not (said and moved)
            rest_s = Fusion.window_s if awaited else Pauses.hold_s
            if now_s - end_s >= rest_s and now_s - max(said.values(), default=-np.inf) >= LONGEST_PAUSE_S:
                return self._judge(attempt, min(start_s for start_s, _ in spans), end_s)
        elif first_s is None and now_s - attempt.go_s > PATIENCE_S:
            return Verdict(None, self._why_nothing(attempt, now_s))
        return None

    def _judge(self, attempt: _Attempt, start_s: float, end_s: float) -> Verdict:
        footage = self._ring.cut(max(start_s - MARGIN_S, attempt.go_s - _CALM_S), end_s + MARGIN_S)
        said, moved = attempt.spans[SOUND.name], attempt.spans[PICTURE.name]
        if footage.broken or bool(footage.sounds) + bool(footage.pictures) < len(self._streams):
            return Verdict(None, "a device dropped out in the middle; if that goes on, run avedge doctor")
        if footage.pictures and levels.brightness(footage.pictures) < levels.DIM:
            return Verdict(None, _DARK)
        if self._anything:
            return Verdict(footage, "something to ignore")
        if said and max(said.values()) - min(said) > Endpointing.longest_s:
            return Verdict(None, _TOO_LONG)
        if said:
            speech = self._ring.cut(min(said) - 0.1, max(said.values())).sounds
            if levels.clipped_share(np.concatenate([sound.samples for sound in speech])) > levels.CLIPPED_SHARE:
                return Verdict(None, f"the sound is clipped; stand further back, or lower the level in {MIXER}")
            if levels.snr_db(footage.sounds) < levels.LEAST_SNR_DB:
                return Verdict(None, "the phrase is too faint beside the background; come closer, or speak up")
            if is_hiss(levels.resampled(speech)):
                return Verdict(None, "it was only a steady noise; say the phrase")
        if attempt.restless_s is not None and attempt.restless_s > start_s:
            return Verdict(None, _RESTLESS)
        held = " and ".join(["a phrase"] * bool(said) + ["a gesture"] * bool(moved))
        return Verdict(footage, f"{held}, with no gesture" if footage.pictures and not moved else held)

    def _why_nothing(self, attempt: _Attempt, now_s: float) -> str:
        footage = self._ring.cut(attempt.go_s, now_s)
        if footage.sounds and all(map(is_blank, footage.sounds)):
            return _SILENT
        if SOUND.name in self._streams:
            moved = attempt.lone_movement or attempt.spans[PICTURE.name]
            return "it was silent; " + (
                "speak too, or record the gesture alone" if moved else "speak up, or come closer"
            )
        if footage.pictures and levels.brightness(footage.pictures) < levels.DIM:
            return _DARK
        return "nothing moved; stand where the camera sees you" if attempt.restless_s is None else _RESTLESS
