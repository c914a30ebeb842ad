"""Times the voice encoders side by side on the utterances of a recording: python tools/bench_encoders.py AUDIO"""

import argparse
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np

from avedge import primitives
from avedge.learn.encoders import voice_graph
from avedge.stream.base import Segment
from avedge.stream.voice import VoiceStream
from voice_recipe.corpus import utterances_in, whole_sound

NAMES = ("whisper-tiny", "builtin", "mfcc")
_REPEATS = 5


def least_ms(work: Callable[[], object]) -> float:
    return 1e3 * min(timeit.repeat(work, timer=time.thread_time, repeat=_REPEATS, number=1))


def cpu_ms(stream: VoiceStream, segment: Segment) -> tuple[float, float]:
    """For the graph alone, and for all the way from the utterance to its embeddings."""
    samples, speech, *_ = segment.source
    window = stream.encoder.window(samples, speech.start, speech.stop)
    return least_ms(lambda: primitives.run_graph(stream.encoder.graph, window)), least_ms(lambda: stream.embed(segment))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio", type=Path)
    utterances = utterances_in(whole_sound(parser.parse_args().audio))
    encoders = [VoiceStream(voice_graph(name)) for name in NAMES]
    for label, least_s, most_s in (("words", 0, 1), ("phrases", 1, np.inf)):
        if chosen := [each for each in utterances if least_s <= each.end_s - each.start_s < most_s]:
            medians_ms = np.median([[cpu_ms(encoder, each) for encoder in encoders] for each in chosen], axis=0)
            print(f"{len(chosen)} {label} of {np.median([each.end_s - each.start_s for each in chosen]):.2f} s")
            for name, encoder, own_ms in zip(NAMES, encoders, medians_ms, strict=True):
                graph, whole = (
                    f"{ms:5.2f} ms {most / ms:4.1f}x" for ms, most in zip(own_ms, medians_ms[0], strict=True)
                )
                print(f"  {name:13}{len(encoder.graph) / 1e6:6.2f} MB   graph {graph}   in all {whole}")


if __name__ == "__main__":
    main()
