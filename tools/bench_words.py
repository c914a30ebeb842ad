"""Times Viterbi decoding with its likelihoods against hmmlearn's, on a trained model's voice.

python tools/bench_words.py words.avedge sentence.mp4
"""

import argparse
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from avedge.media.clips import Clip
from avedge.media.decode import clip_sound
from avedge.model.file import load
from avedge.model.words.gaussians import with_neighbours
from avedge.model.words.model import WordModel
from hmm_reference import as_hmmlearn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("clip", type=Path)
    options = parser.parse_args()
    model, sound = load(options.model), clip_sound(Clip(str(options.clip), options.clip, None))
    if not isinstance(model, WordModel) or sound is None:
        parser.error("give a model of words, and a clip with sound")
    frames, reader, lexicon = model.mfcc.describe(sound).frames, model.voice[-1], model.lexicon
    reference = as_hmmlearn(lexicon.network, reader.gaussians, reader.penalty)
    points = with_neighbours(frames, reader.gaussians.offsets) @ reader.gaussians.projection
    rivals: dict[str, Callable[[], np.ndarray]] = {
        "avedge": lambda: lexicon.decode(reader.gaussians.log_likelihoods(frames), reader.penalty).states,
        "hmmlearn": lambda: lexicon.network.columns[reference.decode(points)[1]],
    }
    with threadpool_limits(1):
        ours_s, theirs_s = np.min([[timeit.timeit(run, number=1) for run in rivals.values()] for _ in range(7)], axis=0)
    same = np.mean(rivals["avedge"]() == rivals["hmmlearn"]())
    print(f"{len(frames)} frames, {len(lexicon.network.columns)} states; the paths agree in {same:.1%} of the frames")
    print(f"avedge {1000 * ours_s:.2f} ms, hmmlearn {1000 * theirs_s:.1f} ms: {theirs_s / ours_s:.0f} times as fast")


if __name__ == "__main__":
    main()
