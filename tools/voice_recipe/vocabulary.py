"""Words and phrases by people whom the encoders have not heard, as takes and as trials in a lived-in room."""

import difflib
import itertools
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from avedge import kernels
from avedge.arrays import Floats
from avedge.features.voice.pace import at_pace
from avedge.features.voice.streaming import BLOCK_SAMPLES, BLOCK_STEPS, STEP_S, StreamEncoder, stream_graph
from avedge.media.sound import SAMPLE_RATE
from avedge.media.typed import Phrase, Reading
from avedge.primitives import STEP_COSTS
from avedge.stream.base import Segment
from avedge.stream.utterance import Utterance
from voice_recipe import material, sources, words
from voice_recipe.conditions import Conditions, Setting, one_of
from voice_recipe.corpus import aligner, utterances_in
from voice_recipe.sources import MEASURED_WORDS
from voice_recipe.stages import Stages

SPEAKERS = 12  # of each word
READER = "espeak-ng"  # in another of its voices each time
SYNTHETIC = (READER, *words.PIPER_VOICES)
TYPED = "typed"
_CANDIDATES = 24
_REPEATS = 6  # by a synthetic voice, which stands for a user who teaches and uses a model alone
_REPEATED_WORDS = 40
_FAMILIES, _READINGS = 7, 7
_MINIMAL_PAIRS = 36  # of which Piper's voices read every third
_LEAD_SAMPLES = 20_000


class Token(NamedTuple):
    text: str
    speaker: str
    sound: Floats


class Heard(NamedTuple):
    text: str
    speaker: str
    take: Segment  # in quiet
    trials: list[Segment]


def conditions(data: Path, stages: Stages) -> Conditions:
    held_out = partial(material.held_out, data, stages)
    return stages.kept("held-out-conditions", lambda: Conditions.of(held_out(), 400, np.random.default_rng(1)))


def tokens(data: Path, stages: Stages) -> list[Token]:
    """Of words; of phrases that share all but one word, spliced or read; and of words that one voice repeats."""
    rng, said = np.random.default_rng(0), defaultdict[str, dict[str, Floats]](dict)
    for piece in material.held_out(data, stages).pieces:
        for word in piece.words:
            said[word.text][piece.speaker] = piece.part(slice(word.start, word.stop))
    sounds = {_sound_of(text): text for text in sorted(said, key=lambda text: len(said[text]))}  # one of homophones
    texts = sorted(text for text in sounds.values() if _could_be_a_command(text, said))
    single = stages.in_shards("typical", [[Token(t, *each) for each in said[t].items()] for t in texts], _typical, 10)
    by_text = {text: [each for each in single if each.text == text] for text in texts}
    spliced = [
        Token(" ".join(parts), same[0].speaker, np.concatenate([each.sound for each in same]))
        for _ in range(_FAMILIES)
        for parts in _family(texts, rng.integers(2, 4), rng)
        for same in zip(*(by_text[text] for text in parts), strict=False)
    ]
    phrases = [" ".join(parts) for _ in range(_FAMILIES) for parts in _family(texts, rng.integers(3, 9), rng)]
    read = [Token(text, READER, words.espeak(text, rng)) for text in phrases + texts[::4] for _ in range(_READINGS)]
    repeated = stages.in_shards("repeated", texts[:: len(texts) // _REPEATED_WORDS], _repeated, 5)
    pairs = _minimal_pairs([each.text for each in sources.sentences(data, held_out=True)], rng)
    read += [Token(text, READER, words.espeak(text, rng)) for pair in pairs for text in pair for _ in range(_READINGS)]
    repeated += stages.in_shards("repeated-pairs", [text for pair in pairs[::3] for text in pair], _repeated, 4)
    typed = [
        Token(text, TYPED, reading.sound())
        for text in sorted({each.text for each in single + spliced})
        for reading in Reading(Phrase.of(text, "en")).in_every_voice()
    ]
    return single + spliced + read + repeated + typed


def _minimal_pairs(sentences: list[str], rng: Generator) -> list[tuple[str, str]]:
    """A few words of a sentence, and the same with one syllable of one of them changed, or one put in front."""
    sounds = {word: _sound_of(word).split() for sentence in sentences for word in sentence.split()}
    sounds = {word: own for word, own in sorted(sounds.items()) if word not in MEASURED_WORDS and word.isalpha()}

    def differ_little(first: list[str], second: list[str]) -> bool:
        shared = sum(block.size for block in difflib.SequenceMatcher(None, first, second).get_matching_blocks())
        return shared >= len(first) / 2 and 2 <= len(first) + len(second) - 2 * shared <= 4

    pairs = list[tuple[str, str]]()
    while len(pairs) < _MINIMAL_PAIRS:
        said = one_of(sentences, rng).split()[rng.integers(3) :][: rng.integers(3, 6)]
        if len(said) < 3 or any(word not in sounds for word in said) or len(said[at := rng.integers(len(said))]) <= 3:
            continue
        if others := [word for word, own in sounds.items() if len(word) > 3 and differ_little(sounds[said[at]], own)]:
            pairs.append((" ".join(said), " ".join([*said[:at], one_of(others, rng), *said[at + 1 :]])))
    return pairs


def is_near(first: str, second: str) -> bool:
    """Whether two phrases differ in one word, and have another."""
    longer, shorter = sorted((first.split(), second.split()), key=len, reverse=True)
    without = [longer[:at] + longer[at + 1 :] for at in range(len(longer))]
    return len(longer) > 1 and any(own in (shorter, shorter[:at] + shorter[at + 1 :]) for at, own in enumerate(without))


def _family(texts: list[str], length: np.integer[Any], rng: Generator) -> list[list[str]]:
    """A phrase; the same with one word changed, twice; and with one left out."""
    *phrase, other, third = map(str, rng.choice(texts, length + 2, replace=False))
    at, elsewhere = rng.permutation(length)[:2]
    changed = [[*phrase[:place], word, *phrase[place + 1 :]] for place, word in ((at, other), (elsewhere, third))]
    return [phrase, *changed] + [phrase[:at] + phrase[at + 1 :]] * int(length > 2)


def heard(conditions: Conditions, some: Sequence[Token]) -> list[Heard]:
    rng, found = np.random.default_rng(len(some[0].sound)), []
    for token in some:
        if token.speaker == TYPED:
            found += [Heard(token.text, TYPED, each, []) for each in utterances_in(token.sound)[:1]]
            continue
        quiet = Setting(rng.random() < 0.3, rng.uniform(25, 50), None)
        paced = [at_pace(token.sound, np.exp(rng.triangular(-0.5, 0, 0.2))), token.sound]
        trials = [segment_of(sound, Setting.random(rng), conditions, rng) for sound in paced]
        if " " in token.text:  # a near phrase is most like a command where little else disturbs it
            trials.append(segment_of(token.sound, quiet._replace(in_room=False), conditions, rng))
        if take := segment_of(token.sound, quiet, conditions, rng):
            found.append(Heard(token.text, token.speaker, take, [*filter(None, trials)]))
    return found


def short_talk(data: Path, stages: Stages, count: int) -> list[Segment]:
    """What people say between two pauses or breaths, as short as a command is."""
    rng, found = np.random.default_rng(0), list[Segment]()
    surroundings, talk = conditions(data, stages), material.held_out(data, stages).background_talk
    while len(found) < count:
        piece = one_of(talk, rng)
        quiet = np.flatnonzero(piece.powers < 0.03 * piece.powers.mean())
        edges = np.concatenate([[0], quiet, [len(piece.speech)]])
        parts = [slice(a, b) for a, b in itertools.pairwise(edges) if 12 <= b - a <= 45]
        setting = Setting(rng.random() < 0.3, rng.uniform(20, 50), None)
        if parts and (segment := segment_of(piece.part(one_of(parts, rng)), setting, surroundings, rng)):
            found.append(segment)
    return found


def long_talk(data: Path, stages: Stages) -> Utterance:
    """All of the held-out talk in which no word of the vocabulary is said, as the stream hears it."""
    rng, surroundings = np.random.default_rng(0), conditions(data, stages)
    pieces = [each for each in material.held_out(data, stages).background_talk if "librispeech" not in each.speaker]
    sounds = [
        surroundings.heard(
            np.concatenate([each.sound for each in pieces[at : at + 8]]), Setting(rng.random() < 0.3, 35, None), rng
        )
        for at in range(0, len(pieces), 8)
    ]
    sound, encoder = np.concatenate(sounds) * np.float32(0.03), StreamEncoder(stream_graph())
    blocks = sound[: len(sound) // BLOCK_SAMPLES * BLOCK_SAMPLES].reshape(-1, BLOCK_SAMPLES)
    rest = np.zeros((BLOCK_STEPS, encoder.width), np.float32)
    steps = np.concatenate([each.embeddings if each else rest for each in map(encoder.push, blocks)])
    steps = steps[encoder.delay_steps[0] :]
    return Utterance(sound, slice(0, len(sound)), steps, np.ones(len(steps), bool), np.arange(len(steps)) * STEP_S)


def segment_of(dry: Floats, setting: Setting, conditions: Conditions, rng: Generator) -> Segment | None:
    """The utterance that the endpointer finds where `dry` was said."""
    sound = conditions.heard(np.pad(dry / dry.std(), (_LEAD_SAMPLES, SAMPLE_RATE // 2)), setting, rng)
    middle_s = (_LEAD_SAMPLES + len(dry) / 2) / SAMPLE_RATE
    return next(
        (each for each in utterances_in(sound * np.float32(0.03)) if each.start_s < middle_s < each.end_s), None
    )


def _could_be_a_command(text: str, said: dict[str, dict[str, Floats]]) -> bool:
    """Not a word that is said in passing, as "the" is, nor one that differs from another by its ending alone."""
    inflected = any(text.endswith(ending) and text.removesuffix(ending) in said for ending in ("s", "'s", "ed"))
    lengths = [*map(len, said[text].values())]
    return len(lengths) >= SPEAKERS - 3 and float(np.median(lengths)) >= 0.33 * SAMPLE_RATE and not inflected


def _sound_of(text: str) -> str:
    return str(aligner().lookup_word(text))


def _typical(groups: Sequence[list[Token]]) -> list[Token]:
    """Of each word, the tokens that are most like the others. The rest are slurred or misread, as no command is."""
    kept = []
    for group in groups:
        found = [(each, utterances_in(np.pad(each.sound * np.float32(0.03), 3_200))) for each in group[:_CANDIDATES]]
        tracks = {index: own[0].source.embeddings for index, (_, own) in enumerate(found) if len(own) == 1}
        tracks = {index: rows / np.linalg.norm(rows, axis=1, keepdims=True) for index, rows in tracks.items()}
        together, lengths = np.concatenate([*tracks.values()]), [*map(len, tracks.values())]
        alike = {i: np.median(kernels.align(rows, together, lengths, STEP_COSTS)) for i, rows in tracks.items()}
        best = sorted(alike, key=alike.__getitem__, reverse=True)[: min(SPEAKERS, round(0.8 * len(alike)))]
        kept += [group[index] for index in sorted(best)]
    return kept


def _repeated(texts: Sequence[str]) -> list[Token]:
    rng = np.random.default_rng(0)
    voices = [voice for voice in words.PIPER_VOICES for _ in range(_REPEATS)]
    said = [Token(text, voice, words.piper(text, voice, rng)) for text in texts for voice in voices]
    return [each for each in said if 2_900 < len(each.sound) < 16_000 * len(each.text.split())]
