"""The model file: one safetensors container with a JSON manifest, arrays and a checksum. It holds no code."""

import dataclasses
import hashlib
import json
import types
from pathlib import Path
from typing import Any, Protocol, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
import safetensors
import safetensors.numpy

from avedge.errors import ModelFileError
from avedge.files import write_atomically

FORMAT_VERSION = 2
KINDS = ("commands", "words")
MAX_MODEL_BYTES = 1_000_000_000


class Storable(Protocol):
    @property
    def descriptor_versions(self) -> dict[str, int]:
        """Of the descriptors that it needs from code outside the file, as this release computes them."""


Stored = TypeVar("Stored", bound=Storable)
_Tensors = dict[str, np.ndarray]


def write(path: Path, kind: str, model: Storable) -> None:
    """Stores a tree of dataclasses, dicts, tuples, arrays, bytes and JSON values."""
    tensors: _Tensors = {}
    manifest: dict[str, Any] = {"format": FORMAT_VERSION, "kind": kind, "descriptors": model.descriptor_versions}
    manifest["model"] = _flatten(model, tensors)
    tensors["manifest"] = np.frombuffer(json.dumps(manifest, allow_nan=False).encode(), np.uint8)
    tensors["sha256"] = np.frombuffer(_checksum(tensors), np.uint8)
    try:
        write_atomically(path, safetensors.numpy.save(tensors))
    except OSError as error:
        raise ModelFileError(f"{path}: cannot be written ({error.strerror}); choose another place") from None


def read(path: Path, kinds: dict[str, type[Stored]]) -> Stored:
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
    try:
        manifest = json.loads(tensors["manifest"].tobytes())
        if manifest["kind"] in set(KINDS) - kinds.keys():
            raise ModelFileError(f"{path}: is a model of {manifest['kind']}; this takes one of {' or '.join(kinds)}")
        if manifest["format"] > FORMAT_VERSION or manifest["kind"] not in kinds:
            formats = f"its format is {manifest['format']}, and this one reads up to {FORMAT_VERSION}"
            raise ModelFileError(f"{path}: was made by a newer avedge ({formats}); upgrade this one")
        model: Stored = _restore(kinds[manifest["kind"]], manifest["model"], tensors)
        for name, version in model.descriptor_versions.items():
            if (taught := manifest.get("descriptors", {}).get(name, 0)) != version:
                remedy = "upgrade avedge" if taught > version else "train it again"
                raise ModelFileError(
                    f"{path}: needs version {taught} of the {name} descriptors, and this avedge has {version}; {remedy}"
                )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise ModelFileError(f"{path}: is not a model that avedge can use ({error}); train it again") from None
    return model


def _checksum(tensors: _Tensors) -> bytes:
    digest = hashlib.sha256()
    for name, array in sorted(tensors.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(array.data)
    return digest.digest()


def _flatten(value: Any, tensors: _Tensors) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: _flatten(getattr(value, field.name), tensors) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: _flatten(item, tensors) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_flatten(item, tensors) for item in value]
    if isinstance(value, bytes | np.ndarray):
        name = str(len(tensors))
        tensors[name] = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else np.ascontiguousarray(value)
        return name
    return value


def _restore(kind: Any, value: Any, tensors: _Tensors) -> Any:
    """Goes by the annotations of the dataclasses, so the file never names a class."""
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin is types.UnionType:
        return None if value is None else _restore(arguments[0], value, tensors)
    if dataclasses.is_dataclass(kind) and isinstance(kind, type):
        hints = get_type_hints(kind)
        return kind(**{name: _restore(hints[name], item, tensors) for name, item in value.items()})
    if origin is dict:
        return {key: _restore(arguments[1], item, tensors) for key, item in value.items()}
    if origin is tuple:
        return tuple(_restore(arguments[0], item, tensors) for item in value)
    if origin is bytes:
        return tensors[value].tobytes()
    if origin in (str, int, float, bool):
        origin(value)  # only to refuse what is nothing of the kind
        return value
    return tensors[value]
