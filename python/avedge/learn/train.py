"""Training: from clips to a model."""

from pathlib import Path
from typing import Unpack

from avedge.errors import SettingError
from avedge.learn.fitting import fit
from avedge.learn.progress import Progress
from avedge.learn.setup import Options, Setup
from avedge.learn.takes import are_transcripts
from avedge.learn.words.settings import WordSettings
from avedge.media.clips import find_clips
from avedge.model.commands import DEFAULT_METHOD
from avedge.model.kinds import Model


def train(
    clips: str | Path, *, words: WordSettings | None = None, progress: Progress = False, **options: Unpack[Options]
) -> Model:
    """Learns the commands in a folder or list of clips. A ClipError lists everything that is wrong with them.

    `voice` is "whisper-tiny", "builtin", "mfcc" or an ONNX file. Commands in `priority` fire on either stream whatever
    else happens, those in `both` need phrase and gesture together, and those in `voice_only` are never given by a
    gesture. `seed` is for the codebooks.

    `method` may be one of the first paper's: "aud", "vid", "cat", "cws" or "mkl". It takes a `kernel`, such as "chi2"
    or "gaussian=0.1", and `settings`; and by default the paper's descriptors, `voice="mfcc-13"` and `gesture="stip"`.

    A list with a words column in place of commands gives a model of connected words, whose form `words` sets.
    """
    setup, found = Setup.of(options), find_clips(clips, labelled=True)
    if are_transcripts(found[0]):
        from avedge.learn.words.train import train_words

        if any(value and value != DEFAULT_METHOD for name, value in options.items() if name != "seed"):
            raise SettingError(
                f"{clips}: has transcripts, which take only the states, mixtures, lda, word order and seed;"
                " leave out the options that are for commands"
            )
        return train_words(clips, found, words or WordSettings(), setup.seed, progress=progress is True)
    if words:
        raise SettingError(f"{clips}: has commands; leave out the options that are for connected words")
    takes, graph = setup.read(clips, progress, found)
    return fit(takes, graph, setup.rules, setup.seed, progress=progress, choice=setup.choice)
