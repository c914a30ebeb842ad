"""From a list with transcripts to checked sentences: their sound and their mouths."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import joblib
from tqdm import tqdm

from avedge.arrays import Floats
from avedge.errors import ClipError
from avedge.features.cepstra import FRAME_S
from avedge.features.lips.describe import clip_mouths
from avedge.features.lips.tracker import Mouth
from avedge.media.clips import OTHER, Clip, Found, find_clips
from avedge.media.decode import clip_sound
from avedge.media.sound import SAMPLE_RATE
from avedge.model.words.confidence import Limits
from avedge.stream.utterance import is_audible

MAX_WORDS = 200
MAX_SOUND_S = 2 * 3600  # all of it is held in memory
_MOST_NAMED = 10


@dataclass(frozen=True, eq=False)
class Sentence:
    clip: Clip
    sound: Floats
    mouths: list[Mouth]

    @property
    def words(self) -> list[str]:
        return (self.clip.words or "").split()


def read_sentences(source: str | Path, states: int, *, progress: bool, found: Found | None = None) -> list[Sentence]:
    """A ClipError lists everything that is wrong with them. `found` is the list, if it was read already."""
    clips, problems = found or find_clips(source, labelled=True)
    if clips and not any(clip.words for clip in clips):
        raise ClipError(f"{source}: has no transcripts; give a CSV list with a words column")
    problems += [
        f"{clip.name}: has no transcript; give the words that are said, or remove the row"
        for clip in clips
        if clip.words in (None, OTHER)
    ]
    if len({word for clip in clips for word in (clip.words or "").split()}) > MAX_WORDS:
        raise ClipError(f"{source}: has more than the limit of {MAX_WORDS} different words; teach fewer")
    sentences, total_s = [], 0.0
    with joblib.Parallel(-1, prefer="threads", return_as="generator") as parallel:
        results = parallel(joblib.delayed(_sentence)(clip, states) for clip in clips)
        for result in tqdm(results, "Reading clips", len(clips), leave=False, disable=None if progress else True):
            if isinstance(result, ClipError):
                problems.append(str(result))
                continue
            sentences.append(result)
            if (total_s := total_s + len(result.sound) / SAMPLE_RATE) > MAX_SOUND_S:
                raise ClipError(f"{source}: is over the limit of {MAX_SOUND_S / 3600:g} hours; give fewer sentences")
    if problems:
        raise ClipError(*problems)
    return sentences


def _sentence(clip: Clip, states: int) -> Sentence | ClipError:
    try:
        sound = clip_sound(clip)
        if sound is None:
            return ClipError(f"{clip.name}: has no sound, by which its words are found; record it with sound")
        count, length_s = len((clip.words or "").split()), len(sound) / SAMPLE_RATE
        if length_s < (least_s := (count * states + 2) * FRAME_S):
            return ClipError(
                f"{clip.name}: lasts {length_s:.2f} s, too short for its {count} words, which need {least_s:.2f} s;"
                " correct its transcript or its times"
            )
        if not is_audible(sound):
            return ClipError(f"{clip.name}: its sound is silent or too short; record it again")
        return Sentence(clip, sound, clip_mouths(clip))
    except ClipError as error:
        return error


def word_counts(sentences: Sequence[Sentence]) -> dict[str, int]:
    return dict(sorted(Counter(word for sentence in sentences for word in sentence.words).items()))


def rare_word_advice(sentences: Sequence[Sentence]) -> list[str]:
    counts = word_counts(sentences)
    lines = [
        f"{sentence.clip.name}: the word {word!r} is said only once, too little to learn it well;"
        " check its spelling, or add sentences with it"
        for sentence in sentences
        for word in sentence.words
        if counts[word] == 1
    ]
    more = [f"{len(lines) - _MOST_NAMED} more words are said only once"] if len(lines) > _MOST_NAMED else []
    if rare := [repr(word) for word, count in counts.items() if count < Limits.fewest_takes]:
        more.append(
            f"Record next: sentences with {', '.join(rare)}. Until a word is in {Limits.fewest_takes}, sentences"
            " in which it could stand may give no command"
        )
    return lines[:_MOST_NAMED] + more
