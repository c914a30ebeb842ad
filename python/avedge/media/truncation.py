"""Cut-off WAV, AVI and Ogg files. Other formats are told by decoding less than they declare.

That fails for these: FFmpeg works their length out from the bytes that are left.
"""

from pathlib import Path

LEAST_SHARE = 0.98  # of a declared length; some writers miscount their headers and padding
_SLACK_BYTES = 64
_LONGEST_OGG_PAGE_BYTES = 65_307
_UNKNOWN_RIFF_BYTES = 0x7FFF0000  # programs that write to a pipe put a size from here upwards


def is_cut_off(path: Path) -> bool:
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(28)
        if head.startswith(b"OggS"):  # it states no total length, but each page states its own
            file.seek(max(0, size - _LONGEST_OGG_PAGE_BYTES))
            page = b"".join(file.read().rpartition(b"OggS\0")[1:])
            return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])
    declared = int.from_bytes({b"RIFF": head[4:8], b"RF64": head[20:28]}.get(head[:4], b""), "little")
    return size + _SLACK_BYTES < LEAST_SHARE * declared and declared < _UNKNOWN_RIFF_BYTES
