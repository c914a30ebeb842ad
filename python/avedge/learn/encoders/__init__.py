"""Builds the voice encoders that `--voice` names."""

import zlib
from pathlib import Path

from avedge.errors import SettingError
from avedge.features.voice.encoder import Encoder, builtin_graph
from avedge.learn import cache

MAX_GRAPH_BYTES = 500_000_000


def voice_graph(voice: str | Path) -> bytes:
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
    path = Path(voice)
    if not path.is_file() or path.stat().st_size > MAX_GRAPH_BYTES:
        raise SettingError(
            f"{voice}: is no voice encoder; give whisper-tiny, builtin, mfcc, mfcc-13 or an ONNX file of up to 500 MB"
        )
    return Encoder(path.read_bytes(), str(path)).graph
