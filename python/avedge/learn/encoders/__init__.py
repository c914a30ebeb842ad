"""Builds the voice encoders that `--voice` names."""

import zlib
from pathlib import Path

from avedge.errors import SettingError
from avedge.features.voice.encoder import Encoder, builtin_graph
from avedge.learn import cache
from avedge.learn.encoders import mfcc, whisper

MAX_GRAPH_BYTES = 500_000_000


def voice_graph(voice: str | Path) -> bytes:
    if voice == "builtin":
        return builtin_graph()
    if voice == "mfcc":
        return mfcc.mfcc_graph()
    if voice == "mfcc-13":
        return mfcc.mfcc_graph(derivatives=0)
    if voice == "whisper-tiny":
        key = ("whisper", whisper.VERSION, whisper.REVISION, zlib.crc32(whisper.head_bytes()))
        return cache.remembered(cache.folder(), key, whisper.whisper_graph)
    path = Path(voice)
    if not path.is_file() or path.stat().st_size > MAX_GRAPH_BYTES:
        raise SettingError(
            f"{voice}: is no voice encoder; give whisper-tiny, builtin, mfcc, mfcc-13 or an ONNX file of up to 500 MB"
        )
    return Encoder(path.read_bytes(), str(path)).graph
