"""Builds the voice encoders that `--voice` names."""

import zlib
from pathlib import Path

from avedge.features.encoders import check_encoder
from avedge.features.voice.encoder import Encoder, builtin_graph
from avedge.learn import cache


def voice_graph(voice: str | Path) -> bytes:
    check_encoder(voice)
    if voice == "builtin":
        return builtin_graph()
    # The graph builders import onnx, which the other encoders can do without.
    if voice in ("mfcc", "mfcc-13"):
        from avedge.learn.encoders.mfcc import mfcc_graph

        return mfcc_graph(derivatives=2 if voice == "mfcc" else 0)
    if voice == "whisper-tiny":
        from avedge.learn.encoders import whisper

        key = ("whisper", whisper.VERSION, whisper.REVISION, zlib.crc32(whisper.head_bytes()))
        return cache.remembered(key, whisper.whisper_graph)
    return Encoder(Path(voice).read_bytes(), str(voice)).graph
