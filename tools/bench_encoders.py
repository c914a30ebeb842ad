"""Times the voice encoders side by side on the utterances of a recording: python tools/bench_encoders.py AUDIO"""

import argparse
import time
from pathlib import Path

import numpy as np

from avedge.features.voice.encoder import Encoder
from avedge.features.voice.utterances import Utterance, utterances_in
from avedge.learn.encoders import voice_graph
from voice_recipe.corpus import whole_sound

NAMES = ("whisper-tiny", "builtin", "mfcc")
_REPEATS = 5


def cpu_ms(encoder: Encoder, utterance: Utterance) -> float:
    """From the utterance to its descriptors, at best."""
    times_s = []
    for _ in range(_REPEATS):
        start_s = time.thread_time()
        encoder.observe(utterance)
        times_s.append(time.thread_time() - start_s)
    return 1e3 * min(times_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio", type=Path)
    utterances = utterances_in(whole_sound(parser.parse_args().audio))
    encoders = [Encoder(voice_graph(name)) for name in NAMES]
    for label, least_s, most_s in (("words", 0, 1), ("phrases", 1, np.inf)):
        if chosen := [each for each in utterances if least_s <= each.end_s - each.start_s < most_s]:
            medians_ms = np.median([[cpu_ms(encoder, each) for encoder in encoders] for each in chosen], axis=0)
            print(f"{len(chosen)} {label} of {np.median([each.end_s - each.start_s for each in chosen]):.2f} s")
            for name, encoder, median_ms in zip(NAMES, encoders, medians_ms, strict=True):
                size_mb = len(encoder.graph) / 1e6
                print(f"  {name:13}{size_mb:6.2f} MB{median_ms:7.2f} ms{medians_ms[0] / median_ms:6.1f}x")


if __name__ == "__main__":
    main()
