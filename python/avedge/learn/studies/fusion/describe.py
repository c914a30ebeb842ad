"""From clips to a corpus, by the paper's descriptors: MFCC, and space-time interest points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import joblib
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from avedge import primitives
from avedge.arrays import Floats
from avedge.errors import ClipError, SettingError
from avedge.features import stip
from avedge.files import digest
from avedge.learn import cache
from avedge.learn.encoders.mfcc import mfcc_graph
from avedge.learn.studies.fusion.corpus import STREAMS, Corpus, check_labels, listed
from avedge.learn.takes import fingerprint
from avedge.media.clips import OTHER, Clip, find_clips
from avedge.media.decode import clip_sound
from avedge.stream.gesture import clip_motions
from avedge.stream.voice import VoiceStream


@dataclass(frozen=True)
class Descriptors:
    mfcc_derivatives: int = 0
    voice_frames: str = "speech"  # as a model hears it; or "all", every 10 ms of the clip
    points: stip.StipSettings = field(default_factory=stip.StipSettings)

    def __post_init__(self) -> None:
        if self.mfcc_derivatives not in (0, 1, 2) or self.voice_frames not in ("speech", "all"):
            raise SettingError("give mfcc_derivatives as 0, 1 or 2, and voice_frames as speech or all")


def labelled_clips(source: str | Path) -> list[Clip]:
    """Those that give a command. The paper has no rejection, and so no use for things to ignore."""
    clips, problems = find_clips(source, labelled=True)
    if problems:
        raise ClipError(*problems)
    clips = [clip for clip in clips if clip.command != OTHER]
    if unnamed := [clip.name for clip in clips if clip.person is None or clip.command is None]:
        raise ClipError(
            f"{source}: no person or no command is given for {listed(unnamed)};"
            " use the columns command and person, or folders of <command>/<person>/<file>"
        )
    check_labels(str(source), [clip.command for clip in clips], [clip.person for clip in clips])
    return clips


def describe(clips: Sequence[Clip], settings: Descriptors, threads: int | None, *, progress: bool) -> Corpus:
    voice = VoiceStream(mfcc_graph(settings.mfcc_derivatives))
    voice_key = (fingerprint(voice), settings.voice_frames)

    def cepstra(clip: Clip) -> Floats | None:
        if (sound := clip_sound(clip)) is None or not len(sound):
            return None
        if settings.voice_frames == "all":
            return primitives.run_graph(voice.encoder.graph, sound)[0]
        said = next(iter(voice.utterances(clip) or ()), None) or voice.whole(clip)
        return voice.embed(said).embeddings if said else None

    def points(clip: Clip) -> Floats | None:
        observation = stip.observe(clip_motions(clip), settings=settings.points)
        return observation.bags[stip.BAG].descriptors if observation else None

    def remembered(
        clip: Clip, path: Path | None, key: object, compute: Callable[[Clip], Floats | None]
    ) -> Floats | None:
        whole = ("paper", path and digest(path), clip.start_s, clip.end_s, clip.audio == clip.video, key)
        return cache.remembered(whole, lambda: compute(clip)) if path else None

    def both(clip: Clip) -> tuple[Floats | None, Floats | None] | str:
        try:
            heard = remembered(clip, clip.audio, voice_key, cepstra)
            return heard, remembered(clip, clip.video, (stip.VERSION, settings.points), points)
        except ClipError as error:
            return str(error)
        except OSError as error:
            return f"{clip.name}: {error.strerror}; check its permissions"

    with threadpool_limits(1):
        jobs = joblib.Parallel(threads or -1, prefer="threads", return_as="generator")(map(joblib.delayed(both), clips))
        found = list(tqdm(jobs, "Reading clips", len(clips), leave=False, disable=None if progress else True))
    cache.trim()
    if problems := [each for each in found if isinstance(each, str)]:
        raise ClipError(*problems)
    bags = {}
    for stream, column in zip(STREAMS, zip(*found, strict=True), strict=True):
        if 2 * len(present := [bag for bag in column if bag is not None]) > len(clips):
            bags[stream] = [present[0][:0] if bag is None else bag for bag in column]
    if not bags:
        raise ClipError(f"{clips[0].name} and most other clips hold no speech and no movement; record them again")
    return Corpus.of(bags, [str(c.command) for c in clips], [str(c.person) for c in clips], [c.name for c in clips])
