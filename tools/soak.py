"""Replays hours of talk and movement that never pause through a recogniser, and fails if its memory grows."""

import argparse
import sys
import time
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
import psutil

import avedge
from avedge.media.clips import Clip
from avedge.media.decode import clip_pictures, clip_sound
from avedge.media.sound import SAMPLE_RATE
from avedge.model.file import load
from voice_recipe.corpus import utterances_in

_RECORDING = Path(avedge.__file__).parent / "demo_clips" / "recording.mp4"
_ALLOWED_GROWTH_MB = 2.0
_REPORTS = 24


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--hours", type=float, default=24)
    parser.add_argument("--frames-per-s", type=int, default=15, help="3 or more; fewer take less time")
    parser.add_argument("--pauses", action="store_true", help="keep the pauses, so that commands are scored too")
    options = parser.parse_args()
    cv2.setNumThreads(1)

    clip = Clip("soak", _RECORDING, _RECORDING, start_s=0, end_s=29)
    sound, images = clip_sound(clip), [picture.image for picture in clip_pictures(clip)]
    assert sound is not None
    if not options.pauses:
        sound = np.concatenate([each.source.samples[each.source.speech] for each in utterances_in(sound)])
        changes = [cv2.norm(image, images[index - 1]) for index, image in enumerate(images)]
        images = [images[index] for index in np.flatnonzero(changes > np.percentile(changes, 75))]
    seconds = cycle(sound[: len(sound) // SAMPLE_RATE * SAMPLE_RATE].reshape(-1, SAMPLE_RATE))
    frames = cycle(images)

    recognizer, events, sizes_mb = avedge.Recognizer(load(options.model)), 0, []
    span_s = round(options.hours * 3600 / _REPORTS)
    for second in range(span_s * _REPORTS):
        events += len(recognizer.push_audio(next(seconds), SAMPLE_RATE, second))
        for index in range(options.frames_per_s):
            events += len(recognizer.push_frame(next(frames), second + index / options.frames_per_s))
        if (second + 1) % span_s == 0:
            sizes_mb.append(psutil.Process().memory_info().rss / 1e6)
            cost = f"{time.process_time():.0f} s of CPU"
            print(f"{(second + 1) / 3600:5.2f} h  {sizes_mb[-1]:.1f} MB  {events} events  {cost}", flush=True)
    growth_mb = max(sizes_mb[_REPORTS // 2 :]) - max(sizes_mb[: _REPORTS // 8])
    print(f"growth: {growth_mb:.1f} MB")
    sys.exit(1 if growth_mb > _ALLOWED_GROWTH_MB else 0)


if __name__ == "__main__":
    main()
