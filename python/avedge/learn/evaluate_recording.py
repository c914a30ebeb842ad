"""How a model does on a long recording."""

import statistics
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from avedge.errors import ClipError, ModelFileError
from avedge.learn.intervals import Share, count_interval
from avedge.learn.matching import Given, match, read_truth
from avedge.reasons import TOO_FAR, TOO_NOISY
from avedge.recognise.contract import DEFAULT_SENSITIVITY, Model
from avedge.recognise.events import Event, NearMiss
from avedge.recognise.recognizer import recognise_recording


@dataclass(frozen=True)
class RecordingEvaluation:
    length_s: float
    pairs: list[tuple[Given, Event | None]]
    false: list[Event]
    curve: list[tuple[float, float]]  # false events an hour and percent of hits, as the threshold is lowered

    def hits(self, command: str | None = None) -> Share:
        return Share.of(event for given, event in self.pairs if command in (None, given.command))

    @property
    def false_per_hour(self) -> float:
        return 3600 * len(self.false) / self.length_s

    @property
    def false_per_hour_interval(self) -> tuple[float, float]:
        low, high = count_interval(len(self.false))
        return 3600 * low / self.length_s, 3600 * high / self.length_s

    @property
    def delay_ms(self) -> float | None:
        """The median from a command's end to its decision; computing time comes on top."""
        delays_s = [event.decided_s - given.end_s for given, event in self.pairs if event]
        return 1000 * statistics.median(delays_s) if delays_s else None


def evaluate_recording(
    model: Model,
    audio: Path | None,
    video: Path | None,
    truth: Path | None,
    sensitivity: float = DEFAULT_SENSITIVITY,
) -> RecordingEvaluation:
    """With no `truth`, the recording is taken to hold no command."""
    if not model.commands_listed:
        raise ModelFileError("only a model of commands is evaluated on a recording; give this one a list of sentences")
    given = read_truth(truth, model.commands_listed) if truth else []
    misses: list[NearMiss] = []
    length_s = 0.0
    with tqdm(desc="Listening", unit=" s", leave=False, disable=None) as bar:

        def note(read_s: float) -> None:
            nonlocal length_s
            length_s = max(length_s, read_s)
            bar.update(int(length_s) - bar.n)

        events = list(
            recognise_recording(model, audio, video, sensitivity=sensitivity, on_near_miss=misses.append, on_read=note)
        )
    if length_s <= 0:
        raise ClipError(f"{audio or video}: holds nothing that the model uses; name another recording")
    if late := [each for each in given if each.start_s > length_s]:
        raise ClipError(
            f"{truth}: {late[0].command!r} at {late[0].start_s:g} s is after the recording's end; give seconds"
        )

    # What a lower threshold would have let through, in one pass.
    possible = list(events)
    for miss in sorted(misses, key=lambda miss: -miss.confidence):
        if miss.reason in (TOO_FAR, TOO_NOISY) and not any(
            e.start_s < miss.end_s and miss.start_s < e.end_s for e in possible
        ):
            possible.append(Event(miss.best, miss.confidence, miss.start_s, miss.end_s, miss.decided_s, miss.streams))
    right = [event for _, event in match(possible, given)[0] if event]
    curve, hits, false = [(0.0, 0.0)], 0, 0
    for event in sorted(possible, key=lambda event: -event.confidence):
        hits, false = hits + (event in right), false + (event not in right)
        curve.append((3600 * false / length_s, 100 * hits / max(1, len(given))))
    return RecordingEvaluation(length_s, *match(events, given), curve)
