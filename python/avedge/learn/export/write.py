"""Builds a model's graph, checks it, and only then writes it."""

from importlib import import_module
from pathlib import Path

import onnx

import avedge
from avedge.errors import ClipError, ModelFileError
from avedge.files import write_atomically
from avedge.learn.export.check import Agreement
from avedge.media.clips import find_clips
from avedge.recognise.contract import Model

_DEMO_CLIPS = Path(avedge.__file__).parent / "demo_clips" / "clips"
_DEMO_STRIDE = 5  # reaches every command and person


def export(model: Model, path: str | Path, clips: str | Path | None = None) -> Agreement:
    """Writes the model as ONNX, if that agrees with it on the `clips`: a folder or list, or else bundled ones."""
    probes, problems = find_clips(clips or _DEMO_CLIPS, labelled=False)
    if problems:
        raise ClipError(*problems)
    checked_graph = import_module(f"{__package__}.{model.tag}").checked_graph  # each kind has its module
    graph, agreement = checked_graph(model, probes if clips else probes[::_DEMO_STRIDE])
    onnx.checker.check_model(graph)
    if not agreement.trials:
        raise ClipError(f"{clips}: has nothing that the model can hear or see; check with clips like its takes")
    try:
        write_atomically(Path(path), graph)
    except OSError as error:
        raise ModelFileError(f"{path}: cannot be written ({error.strerror}); choose another place") from None
    return agreement  # type: ignore[no-any-return]
