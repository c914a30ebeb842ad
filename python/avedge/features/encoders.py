"""What `--voice` may name."""

from pathlib import Path

from avedge.errors import SettingError

NAMES = ("whisper-tiny", "builtin", "mfcc", "mfcc-13")
_MAX_BYTES = 500_000_000


def check_encoder(voice: str | Path) -> None:
    if voice not in NAMES and not (Path(voice).is_file() and Path(voice).stat().st_size <= _MAX_BYTES):
        raise SettingError(f"{voice}: is no voice encoder; give {', '.join(NAMES)} or an ONNX file of up to 500 MB")
