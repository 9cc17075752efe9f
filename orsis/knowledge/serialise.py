"""Nested frozen dataclasses as named arrays and back, so that a fit is stored without a pickle."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

Record = TypeVar("Record")


def flattened(record: Any, prefix: str = "") -> dict[str, NDArray[Any]]:
    """The fields of `record` under dotted names. A field that is None is left out."""
    arrays = {}
    for field in fields(record):
        value = getattr(record, field.name)
        if is_dataclass(value):
            arrays.update(flattened(value, f"{prefix}{field.name}."))
        elif isinstance(value, Mapping):
            arrays[f"{prefix}{field.name}.keys"] = np.array(list(value), np.str_)
            arrays[f"{prefix}{field.name}.values"] = np.array(list(value.values()))
        elif value is not None:
            arrays[prefix + field.name] = np.asarray(value, np.str_ if isinstance(value, tuple) else None)
    return arrays


def rebuilt(kind: type[Record], arrays: Mapping[str, NDArray[Any]], prefix: str = "") -> Record:
    """The inverse of `flattened`. Raises `KeyError` for a field that is missing."""
    values: dict[str, Any] = {}
    for field in fields(kind):  # type: ignore[arg-type]
        name, optional = prefix + field.name, isinstance(field.type, UnionType)
        inner = get_args(field.type)[0] if optional else field.type
        if optional and not any(key.startswith(f"{name}.") for key in arrays):
            values[field.name] = None
        elif isinstance(inner, type) and is_dataclass(inner):
            values[field.name] = rebuilt(inner, arrays, f"{name}.")
        elif get_origin(inner) is Mapping:
            items = map(get_args(inner)[1], arrays[f"{name}.values"].tolist())
            values[field.name] = dict(zip(arrays[f"{name}.keys"].tolist(), items, strict=True))
        elif get_origin(inner) is tuple:
            values[field.name] = tuple(arrays[name].tolist())
        else:
            values[field.name] = arrays[name].item() if inner in (bool, int, float, str) else np.array(arrays[name])
    return kind(**values)
