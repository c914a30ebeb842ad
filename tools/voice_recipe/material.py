"""Gathers the speech and the noise that the encoders learn from, and that which is held out from them."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from avedge.arrays import Floats
from voice_recipe import corpus, sources, words
from voice_recipe.corpus import Piece
from voice_recipe.stages import Stages

_SYNTHETIC_WORDS = 500


class Material(NamedTuple):
    pieces: list[Piece]
    background_talk: list[Piece]
    music: Floats
    noise: Floats


def for_training(data: Path, stages: Stages) -> Material:
    said = stages.in_shards("sentences", [*sources.sentences(data, held_out=False)], corpus.sentences_in)
    common = Counter(word.text for piece in said for word in piece.words).most_common(_SYNTHETIC_WORDS)
    pieces = [
        *said,
        *stages.in_shards("words", sources.recordings(data, sources.WORDS), corpus.words_in),
        *stages.in_shards("talk", sources.recordings(data, sources.TALK), corpus.talk_in),
        *stages.in_shards("synthetic", [text for text, _ in common], words.spoken, 50),
    ]
    background = stages.in_shards("background", sources.recordings(data, sources.BACKGROUND_TALK), corpus.talk_in)
    return Material(
        pieces, background + [piece for piece in pieces if not piece.words] + said[::3], *_sounds(data, stages)
    )


def held_out(data: Path, stages: Stages) -> Material:
    """Other people, and other talk. The music and the noise are the same."""
    said = stages.in_shards("held-out-sentences", [*sources.sentences(data, held_out=True)], corpus.sentences_in)
    talk = stages.in_shards("held-out-talk", sources.recordings(data, sources.HELD_OUT_TALK), corpus.talk_in)
    return Material(said, talk, *_sounds(data, stages))


def _sounds(data: Path, stages: Stages) -> list[Floats]:
    kinds = (sources.MUSIC, sources.NOISE)
    return stages.kept("sounds", lambda: [corpus.end_to_end(sources.recordings(data, kind)) for kind in kinds])
