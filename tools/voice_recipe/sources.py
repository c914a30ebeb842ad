"""Which recordings the recipe reads, in a folder that holds each source unpacked under its own name."""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

SENTENCES = "speechocean762"  # the one source with transcripts, and with many people who say the same words

# No model may learn or be calibrated on the words on which avedge's accuracy is measured.
MEASURED_WORDS = frozenset(
    [
        "yes",
        "no",
        "up",
        "down",
        "left",
        "right",
        "on",
        "off",
        "stop",
        "go",
        "zero",
        "one",
        "two",
        "three",
        "four",
        "five",
        "six",
        "seven",
        "eight",
        "nine",
        "alexa",
        "jarvis",
        "smart",
        "mirror",
        "computer",
    ]
)
_NUMERALS = re.compile(
    r"U003\d|^\d+$|^\d+_desc|[零〇一二两三四五六七八九十]|^cmn-(ling2|yi1|er4|san1|si4|wu3|liu4|qi1|ba1|jiu3)$"
)


class Source(NamedTuple):
    pattern: str
    speaker: str  # a regular expression, whose match in a path stands for the speaker
    most: int  # files; the teacher's time limits them


class Recording(NamedTuple):
    path: Path
    speaker: str
    text: str = ""


WORDS = (
    Source("gcompris-voices/*/words/*.ogg", r"voices/\w+/", 3_600),
    Source("gcompris-voices/*/colors/*.ogg", r"voices/\w+/", 400),
    Source("gcompris-voices/*/alphabet/*.ogg", r"voices/\w+/", 700),
    Source("gcompris-voices/*/geography/*.ogg", r"voices/\w+/", 900),
    Source("audio-cmn/64k/*/*.mp3", r"64k/\w+/", 2_200),
    Source("japanese-vocabulary/lib/mp3/*.mp3", r"japanese", 1_800),
    Source("tuxpaint-stamps-default/**/*_desc_*.ogg", r"desc_\w+", 1_200),
    Source("ktuberling-data/**/sounds/*/*.ogg", r"sounds/[^/]+/", 700),
    Source("klettres-data/**/syllab/*.ogg", r"\w+/syllab", 900),
)
TALK = (
    Source("librispeech/*-[0-6].*", r"[^/]+$", 7),
    Source("fillets-ng-data-cs/**/*.ogg", r"-[mv]-|data-cs", 300),
)
BACKGROUND_TALK = (  # no teacher reads these, so there may be more
    Source("gcompris-voices/[a-k]*/intro/*.ogg", r"voices/\w+/", 400),
    Source("fillets-ng-data-cs/**/*.ogg", r"-[mv]-|data-cs", 900),
)
HELD_OUT_TALK = (
    Source("librispeech/*-[7-9].*", r"[^/]+$", 3),
    Source("gcompris-voices/[l-z]*/intro/*.ogg", r"voices/\w+/", 250),
    Source("fillets-ng-data-nl/**/*.ogg", r"-[mv]-|data-nl", 400),
)
MUSIC = (
    Source("fillets-ng-data/**/music/*.ogg", "", 20),
    Source("extremetuxracer-data/**/music/*.ogg", "", 20),
    Source("frozen-bubble-data/**/*zik*.ogg", "", 20),
    Source("lincity-ng-data/**/music/*/*.ogg", "", 20),
)
NOISE = (
    Source("noise/*", "", 100),
    Source("lincity-ng-data/**/sounds/*.wav", "", 150),
    Source("tuxpaint-stamps-default/**/animals/**/*[a-z][a-z][a-z][a-z].ogg", "", 100),
    Source("tuxpaint-stamps-default/**/household/**/*[a-z][a-z][a-z][a-z].ogg", "", 100),
)


def recordings(data: Path, sources: tuple[Source, ...]) -> list[Recording]:
    found = []
    for source in sources:
        paths = [path for path in data.glob(source.pattern) if not _NUMERALS.search(path.stem)]
        paths = [
            path for path in paths if path.stem not in MEASURED_WORDS and (source.speaker or "_desc" not in path.stem)
        ]
        if not paths:
            raise SystemExit(f"{data}: holds no {source.pattern}; docs/builtin-encoder.md lists what to put there")
        # In the order of their hashes, so that the first ones are a fair sample.
        for path in sorted(paths, key=lambda path: zlib.crc32(str(path.relative_to(data)).encode()))[: source.most]:
            speaker = re.findall(source.speaker, path.as_posix())[-1]
            found.append(Recording(path, f"{source.pattern.split('/')[0]} {speaker}"))
    return found


def sentences(data: Path, *, held_out: bool) -> Iterator[Recording]:
    """A quarter of the speakers are held out, to calibrate on."""
    for part in ("train", "test"):
        for line in (data / SENTENCES / part / "text").read_text().splitlines():
            name, text = line.split(maxsplit=1)
            speaker = f"SPEAKER{name[1:5]}"
            if (zlib.crc32(speaker.encode()) % 4 == 0) == held_out:
                yield Recording(data / SENTENCES / "WAVE" / speaker / f"{name}.WAV", speaker, text.lower())
