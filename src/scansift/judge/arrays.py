"""Convert between a classifier's dataclasses and the named arrays of a model file."""

from dataclasses import Field, fields
from typing import Any, TypeVar

import numpy as np
import xxhash
from numpy.typing import NDArray

Arrays = dict[str, Any]
_Part = TypeVar("_Part")


def to_arrays(part: Any, prefix: str = "") -> Arrays:
    """Name each field that is not None. Their order enters `Model.version`, so it must stay."""
    values = {prefix + _stored_name(each): getattr(part, each.name) for each in fields(part)}
    return {name: np.asarray(value) for name, value in values.items() if value is not None}


def from_arrays(kind: type[_Part], arrays: Arrays, prefix: str = "") -> _Part:
    """Build a dataclass from its arrays. Only one whose field defaults to None may be missing."""
    stored = {each: prefix + _stored_name(each) for each in fields(kind)}  # type: ignore[arg-type]
    wanted = (each for each, name in stored.items() if name in arrays or each.default is not None)
    return kind(**{each.name: arrays[stored[each]] for each in wanted})


def content_hash(*parts: bytes | NDArray[Any]) -> str:
    """Hash the bytes of all the parts, in order."""
    hasher = xxhash.xxh3_128()
    for each in parts:
        hasher.update(each if isinstance(each, bytes) else np.ascontiguousarray(each).tobytes())
    return hasher.hexdigest()


def _stored_name(field: Field[Any]) -> str:
    """Return a field's name in the file: its own, unless its metadata has `stored_as`."""
    return str(field.metadata.get("stored_as", field.name))
