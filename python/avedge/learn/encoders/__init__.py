"""Builds the voice encoders that `--voice` names."""

import zlib
from importlib.resources import files
from pathlib import Path

from avedge.features.encoders import check_encoder
from avedge.features.voice.encoder import Encoder, builtin_graph
from avedge.learn import cache

_WHISPER_FILES = (
    "encoders/whisper.py",
    "encoders/layers.py",
    "encoders/whisper_head.safetensors",
    "graph/builder.py",
    "graph/functions.py",
)


def voice_graph(voice: str | Path) -> bytes:
    check_encoder(voice)
    if voice == "builtin":
        return builtin_graph()
    # The graph builders import onnx, which is slow, and needless for a graph that is at hand.
    if voice in ("mfcc", "mfcc-13"):
        from avedge.learn.encoders.mfcc import mfcc_graph

        return mfcc_graph(derivatives=2 if voice == "mfcc" else 0)
    if voice == "whisper-tiny":
        made_of = [zlib.crc32((files("avedge.learn") / name).read_bytes()) for name in _WHISPER_FILES]
        return cache.remembered(("whisper", made_of), _whisper_graph)
    return Encoder(Path(voice).read_bytes(), str(voice)).graph.content


def _whisper_graph() -> bytes:
    from avedge.learn.encoders.whisper import whisper_graph

    return whisper_graph()
