"""The model file: one safetensors container with a JSON manifest, arrays and a checksum. It holds no code."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from avedge import schema
from avedge.errors import ModelFileError
from avedge.files import write_atomically
from avedge.recognise.contract import Model

FORMAT_VERSION = 2
MAX_MODEL_BYTES = 1_000_000_000
_KINDS = schema.OneOf(lambda: {"commands": "avedge.model.layout:MODEL", "words": "avedge.model.words.layout:MODEL"})


def write(path: Path, model: Model) -> None:
    tensors: schema.Tensors = {}
    manifest: dict[str, Any] = {"format": FORMAT_VERSION, "kind": model.tag, "descriptors": model.versions}
    manifest["model"] = schema.encode(_KINDS[model.tag], model, "model", tensors)
    tensors["manifest"] = np.frombuffer(json.dumps(manifest, allow_nan=False).encode(), np.uint8)
    tensors["sha256"] = np.frombuffer(_checksum(tensors), np.uint8)
    try:
        write_atomically(path, safetensors.numpy.save(tensors))
    except OSError as error:
        raise ModelFileError(f"{path}: cannot be written ({error.strerror}); choose another place") from None


def load(path: str | Path) -> Model:
    """Reads a model file. Raises ModelFileError if it is missing, cut off, altered or too new."""
    return read(Path(path))[0]


def read(path: Path) -> tuple[Model, int]:
    """The model, and the format that it was stored in."""
    tensors = _tensors(path)
    try:
        manifest = json.loads(tensors["manifest"].tobytes())
        if (version := manifest["format"]) > FORMAT_VERSION or manifest["kind"] not in _KINDS.records():
            formats = f"its format is {version}, and this one reads up to {FORMAT_VERSION}"
            raise ModelFileError(f"{path}: was made by a newer avedge ({formats}); upgrade this one")
        if version == 1:
            from avedge.model.format_1 import migrated

            manifest["model"] = migrated(manifest["kind"], manifest["model"], tensors)
        model: Model = schema.decode(_KINDS[manifest["kind"]], manifest["model"], tensors)
        for name, own in model.versions.items():
            if (taught := manifest.get("descriptors", {}).get(name, 0)) != own:
                remedy = "upgrade avedge" if taught > own else "train it again"
                raise ModelFileError(
                    f"{path}: needs version {taught} of the {name} descriptors, and this avedge has {own}; {remedy}"
                )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise ModelFileError(f"{path}: is not a model that avedge can use ({error}); train it again") from None
    return model, version


def _tensors(path: Path) -> schema.Tensors:
    try:
        if not path.is_file() or path.stat().st_size > MAX_MODEL_BYTES:
            raise ModelFileError(f"{path}: there is no such model file; make one with avedge train")
        tensors = safetensors.numpy.load(path.read_bytes())
        intact = tensors.pop("sha256").tobytes() == _checksum(tensors)
    except OSError as error:
        raise ModelFileError(f"{path}: cannot be read ({error.strerror}); check its permissions") from None
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError, AttributeError):
        raise ModelFileError(
            f"{path}: is cut off, or is no avedge model; name the model first, or copy or train it again"
        ) from None
    if not intact:
        raise ModelFileError(f"{path}: was altered, as its checksum shows; copy or train it again")
    return tensors


def _checksum(tensors: schema.Tensors) -> bytes:
    digest = hashlib.sha256()
    for name, array in sorted(tensors.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(array.data)
    return digest.digest()
