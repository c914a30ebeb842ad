"""Counts the events that a model of words gives in a stream, with white noise added.

python tools/measure_words.py words.avedge test.csv other-speech/
"""

import argparse
import heapq
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from avedge.features.lips.tracker import FRAME_SIDE_PX
from avedge.learn.words.noise import with_white_noise
from avedge.media.clips import Clip, find_clips
from avedge.media.decode import Picture, Sound, clip_pictures, clip_sound, duration_s
from avedge.media.sound import SAMPLE_RATE
from avedge.model.file import load
from avedge.recognise.contract import Model
from avedge.recognise.events import Event
from avedge.recognise.recognizer import Recognizer

_CHUNK_SAMPLES = 1600
_PAUSE_SAMPLES = SAMPLE_RATE
_OTHER_S = 3.0
_OTHER_PIECES = 10  # of each file


def events_of(model: Model, clips: Sequence[Clip], snr_db: float) -> Iterator[tuple[Clip, Event]]:
    """The clips in a row, with a pause after each."""
    recognizer, start_s, rng = Recognizer(model), 0.0, np.random.default_rng(0)
    for clip in clips:
        if (sound := clip_sound(clip)) is None:
            continue
        padded = np.pad(sound, (0, _PAUSE_SAMPLES))
        noisy = with_white_noise(padded, snr_db + 10 * np.log10(len(sound) / len(padded)), rng)
        firsts = range(0, len(noisy), _CHUNK_SAMPLES)
        sounds = [Sound(noisy[first : first + _CHUNK_SAMPLES], SAMPLE_RATE, first / SAMPLE_RATE) for first in firsts]
        pictures: Iterator[Sound | Picture] = clip_pictures(clip, FRAME_SIDE_PX)
        for piece in heapq.merge(sounds, pictures, key=lambda piece: piece.time_s):
            if isinstance(piece, Sound):
                events = recognizer.push_audio(piece.samples, SAMPLE_RATE, start_s + piece.time_s)
            else:
                events = recognizer.push_frame(piece.image, start_s + piece.time_s)
            yield from ((clip, event) for event in events)
        start_s += len(noisy) / SAMPLE_RATE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("test", type=Path, help="a list of clean sentences with their words")
    parser.add_argument("other", type=Path, help=f"a folder of other speech, to be cut into pieces of {_OTHER_S:g} s")
    options = parser.parse_args()
    model, taught = load(options.model), find_clips(options.test, labelled=True)[0]
    other = [
        replace(clip, start_s=piece * _OTHER_S, end_s=(piece + 1) * _OTHER_S)
        for clip in find_clips(options.other, labelled=False)[0]
        for piece in range(min(_OTHER_PIECES, int((duration_s(Path(clip.name)) or 0) / _OTHER_S)))
    ]
    for snr_db in (60, 5, -5):
        found = list(events_of(model, taught, snr_db))
        right = sum(event.command == clip.words for clip, event in found)
        delay_s = statistics.median([event.decided_s - event.end_s for _, event in found] or [np.nan])
        false = len(list(events_of(model, other, snr_db)))
        print(
            f"{snr_db} dB: {right} right and {len(found) - right} wrong of {len(taught)}, {delay_s:.2f} s late;"
            f" {false} from {len(other)} of other speech"
        )


if __name__ == "__main__":
    main()
