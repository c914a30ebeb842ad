"""Training: from clips to a model."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

from avedge.errors import ModelFileError, SettingError
from avedge.files import digest
from avedge.learn.fitting import fit
from avedge.learn.progress import Progress
from avedge.learn.setup import Options, Setup
from avedge.learn.sources import phrases_in
from avedge.learn.takes import are_transcripts
from avedge.learn.words.settings import WordSettings
from avedge.media.clips import NO_COMMANDS, OTHER
from avedge.media.rule_file import Phrases
from avedge.model.commands import DEFAULT_METHOD
from avedge.model.file import load
from avedge.recognise.contract import Model
from avedge.rules import WAKE, Rulings, in_force


def train(
    clips: str | Path | None = None,
    *,
    replaces: str | Path | None = None,
    words: WordSettings | None = None,
    progress: Progress = False,
    **options: Unpack[Options],
) -> Model:
    """Learns the commands in a folder or list of clips. A ClipError lists everything that is wrong with them.

    `say` adds typed phrases, as "go home" or "COMMAND=go home", in `language`. With them, no clips are needed.

    `voice` is "whisper-tiny", "builtin", "mfcc" or an ONNX file. Commands in `wake` are heard anywhere, and the
    others then need one before them. Those in `priority` fire on either stream whatever
    else happens, those in `both` need phrase and gesture together, and those in `voice_only` are never given by a
    gesture. Those in `no_rule` lose their rule. Other commands keep the rules in the folder's commands.toml, and those
    of the model file that this one `replaces`. `seed` is for the codebooks.

    `method` may be one of the first paper's: "aud", "vid", "cat", "cws" or "mkl". It takes a `kernel`, such as "chi2"
    or "gaussian=0.1", and `settings`; and by default the paper's descriptors, `voice="mfcc-13"` and `gesture="stip"`.

    A list with a words column in place of commands gives a model of connected words, whose form `words` sets.
    """
    setup = Setup.of(options)
    found = setup.find(clips)
    if clips and are_transcripts(found[0]):
        from avedge.learn.words.train import train_words

        if any(value and value != DEFAULT_METHOD for name, value in options.items() if name != "seed"):
            raise SettingError(
                f"{clips}: has transcripts, which take only the states, mixtures, lda, word order and seed;"
                " leave out the options that are for commands"
            )
        return train_words(clips, found, words or WordSettings(), setup.seed, progress=progress is True)
    if words:
        raise SettingError(f"{clips}: has commands; leave out the options that are for connected words")
    names = {clip.command for clip in found[0] if clip.command} - NO_COMMANDS
    inherited, notes = _inheritance(replaces, phrases := phrases_in(found[0]))
    rulings = setup.rulings(clips, names, inherited)
    rules = in_force(rulings)
    takes, streams = setup.read(clips, progress, found)
    if (wakes := [name for name, rule in rules.items() if rule == WAKE]) and names.isdisjoint(wakes):
        raise SettingError(
            f"{wakes[0]!r} is the wake phrase but is not taught, so every command would act without one; teach it,"
            f" mark another with --wake, or give --no-rule {wakes[0]!r}"
        )
    model = fit(
        takes,
        streams,
        {n: rule for n, rule in rules.items() if n in names},
        setup.seed,
        progress=progress,
        choice=setup.choice,
    )
    notes += [
        f"{name!r} is marked {rule} but has no takes. The rule waits for them; if you renamed it, mark the new name"
        for name, rule in rules.items()
        if name not in names
    ]
    notes += [
        f"{name!r} is no longer {rule}" for name, rule in in_force(inherited).items() if name in names - rules.keys()
    ]
    ignored = {
        digest(path) for t in takes if t.command == OTHER and t.examples and (path := t.clip.audio or t.clip.video)
    }
    model = replace(model, advice=(*notes, *model.advice), rule_history=rulings, ignored_takes=tuple(sorted(ignored)))
    return replace(model, phrases=phrases)


def _inheritance(path: str | Path | None, phrases: Phrases) -> tuple[Rulings, list[str]]:
    """The rulings of the model that is replaced; and notes on why there are none, or on typed phrases that go."""
    if path is None or not Path(path).is_file() or not Path(path).stat().st_size:
        return {}, []
    try:
        old = load(path)
    except ModelFileError:
        return {}, ["The file that this model replaces could not be read, so no rule was taken over from it"]
    gone = [repr(each.text) for name, own in old.phrases.items() for each in own if each not in phrases.get(name, ())]
    return old.rulings, [f"No longer typed: {', '.join(gone)}. To keep a phrase, give --say again"] * bool(gone)
