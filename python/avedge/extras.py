"""Checks for the optional parts of an install."""

from importlib.util import find_spec

from avedge.errors import MissingExtraError

_FILES = ("av", "tqdm")
_TRAIN = ("huggingface_hub", "joblib", "matplotlib", "onnx", "platformdirs", "python_speech_features", "sklearn")
_EXTRAS = {
    "mic": ("Listening to a microphone", ("sounddevice",)),
    "files": ("Reading audio and video files", _FILES),
    "plot": ("Drawing a plot", ("matplotlib",)),
    "train": ("Training", _FILES + _TRAIN),
    "web": ("Serving the page", (*_FILES, "aiohttp")),
    "cluster": ("Running on a Dask cluster", ("distributed",)),
}


def require(extra: str) -> None:
    """Raise MissingExtraError unless the extra is installed. Imports nothing."""
    job, modules = _EXTRAS[extra]
    if missing := [module for module in modules if find_spec(module) is None]:
        install = f'pip install ".[{extra}]" in a clone of the avedge repository'
        raise MissingExtraError(f"{job} needs {', '.join(missing)}: run {install}")
