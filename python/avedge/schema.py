"""The terms in which a model file's layout is written down, and the conversion between objects and that layout.

A type is `str`, `int`, `float`, `bytes`, or one of the classes here. An object becomes JSON in which each array is
replaced by the name of a tensor.
"""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

Tensors = dict[str, np.ndarray]


@dataclass(frozen=True)
class Array:
    dtype: str
    dimensions: int


@dataclass(frozen=True)
class List:
    item: Any


@dataclass(frozen=True)
class Map:
    item: Any


@dataclass(frozen=True)
class Optional:
    item: Any


@dataclass(frozen=True)
class OneOf:
    """Records by the tag that they are stored with. A record's address, as "module:name", is imported when needed."""

    records: Callable[[], Mapping[str, "Record | str"]]

    def __getitem__(self, tag: str) -> "Record":
        record = self.records()[tag]
        return pkgutil.resolve_name(record) if isinstance(record, str) else record


class Record:
    """The keys of a JSON object, each with its type, or with the attribute that it fills and its type."""

    def __init__(self, make: Callable[..., Any], /, **keys: Any) -> None:
        self.make = make
        self.fields = {key: kind if isinstance(kind, tuple) else (key, kind) for key, kind in keys.items()}


def encode(kind: Any, value: Any, place: str, tensors: Tensors) -> Any:
    match kind:
        case Record():
            fields = kind.fields.items()
            return {key: encode(own, getattr(value, name), f"{place}/{key}", tensors) for key, (name, own) in fields}
        case OneOf():
            return {"type": value.tag, **encode(kind[value.tag], value, place, tensors)}
        case Optional():
            return None if value is None else encode(kind.item, value, place, tensors)
        case List():
            return [encode(kind.item, item, f"{place}/{index}", tensors) for index, item in enumerate(value)]
        case Map():
            return {key: encode(kind.item, item, f"{place}/{key}", tensors) for key, item in value.items()}
        case Array():
            tensors[place] = np.ascontiguousarray(value, kind.dtype)
            return place
    if kind is bytes:
        return encode(Array("uint8", 1), np.frombuffer(value, np.uint8), place, tensors)
    return kind(value)


def decode(kind: Any, value: Any, tensors: Tensors) -> Any:
    """Raises KeyError, TypeError, ValueError or AttributeError where the value is not of this type."""
    match kind:
        case Record():
            return kind.make(**{name: decode(own, value[key], tensors) for key, (name, own) in kind.fields.items()})
        case OneOf():
            return decode(kind[value["type"]], value, tensors)
        case Optional():
            return None if value is None else decode(kind.item, value, tensors)
        case List():
            return tuple(decode(kind.item, item, tensors) for item in value)
        case Map():
            return {key: decode(kind.item, item, tensors) for key, item in value.items()}
        case Array():
            if (tensors[value].dtype.name, tensors[value].ndim) != (kind.dtype, kind.dimensions):
                raise ValueError(f"{value} is not {kind.dtype} with {kind.dimensions} dimensions")
            return tensors[value]
    return decode(Array("uint8", 1), value, tensors).tobytes() if kind is bytes else kind(value)
