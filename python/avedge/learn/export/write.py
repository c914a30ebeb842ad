"""Builds a model's graph, checks it, and only then writes it."""

from pathlib import Path

import onnx

import avedge
from avedge.errors import ClipError, ModelFileError
from avedge.files import write_atomically
from avedge.learn.export.check import Agreement, check_commands, sources_of
from avedge.learn.export.commands import command_graph
from avedge.learn.export.probes import reference_probes
from avedge.learn.export.words import check_words, word_graph
from avedge.media.clips import find_clips
from avedge.model.commands import CommandModel
from avedge.model.kinds import Model

_DEMO_CLIPS = Path(avedge.__file__).parent / "demo_clips" / "clips"
_DEMO_STRIDE = 5  # reaches every command and person


def export(model: Model, path: str | Path, clips: str | Path | None = None) -> Agreement:
    """Writes the model as ONNX, if that agrees with it on the `clips`: a folder or list, or else bundled ones."""
    probes, problems = find_clips(clips or _DEMO_CLIPS, labelled=False)
    if problems:
        raise ClipError(*problems)
    probes = probes if clips else probes[::_DEMO_STRIDE]
    if isinstance(model, CommandModel):
        graph = command_graph(model)
        agreement = check_commands(model, graph, (sources_of(model, clip) for clip in probes))
    else:
        graph = word_graph(model)
        agreement = check_words(model, graph, probes)
    onnx.checker.check_model(graph)
    if not agreement.trials:
        raise ClipError(f"{clips}: has nothing that the model can hear or see; check with clips like its takes")
    if isinstance(model, CommandModel):
        # Clips may all be rejected, which would leave acceptance untried. The references are descriptors, so they
        # go through the same graph less its encoder.
        check_commands(model, command_graph(model, with_encoder=False), reference_probes(model), agreement)
    try:
        write_atomically(Path(path), graph)
    except OSError as error:
        raise ModelFileError(f"{path}: cannot be written ({error.strerror}); choose another place") from None
    return agreement
