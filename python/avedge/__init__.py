"""Spoken and gestured commands for robots, learned from a few takes."""

import os as _os

# onnxruntime and the model hub's client report on their users unless these are set before they are imported. Here,
# that holds for every module of the package, and for each child process.
_os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

# Names load on first use, so that the command line starts at once and a board never imports training code.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from avedge import kernels as kernels
    from avedge import weights as weights
    from avedge.errors import AvedgeError as AvedgeError
    from avedge.learn import paper as paper
    from avedge.learn.evaluate import evaluate as evaluate
    from avedge.learn.train import train as train
    from avedge.learn.words.settings import WordSettings as WordSettings
    from avedge.live.listen import listen as listen
    from avedge.live.listen import listen_async as listen_async
    from avedge.model.file import load as load
    from avedge.recognise.contract import Wake as Wake
    from avedge.recognise.events import Answer as Answer
    from avedge.recognise.events import Event as Event
    from avedge.recognise.events import NearMiss as NearMiss
    from avedge.recognise.recognizer import Recognizer as Recognizer

_HOMES = {
    "Answer": "avedge.recognise.events",
    "AvedgeError": "avedge.errors",
    "Event": "avedge.recognise.events",
    "NearMiss": "avedge.recognise.events",
    "Recognizer": "avedge.recognise.recognizer",
    "Wake": "avedge.recognise.contract",
    "WordSettings": "avedge.learn.words.settings",
    "evaluate": "avedge.learn.evaluate",
    "listen": "avedge.live.listen",
    "listen_async": "avedge.live.listen",
    "load": "avedge.model.file",
    "train": "avedge.learn.train",
}
_MODULES = {"kernels": "avedge.kernels", "paper": "avedge.learn.paper", "weights": "avedge.weights"}


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name in _MODULES:
        return import_module(_MODULES[name])
    if name not in _HOMES:
        raise AttributeError(f"module 'avedge' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*_HOMES, *_MODULES]
