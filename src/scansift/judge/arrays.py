"""A classifier's arrays: how they are named, stored, hashed and applied."""

import io
from dataclasses import Field, fields
from typing import Any, TypeVar

import numpy as np
import xxhash
from numpy.typing import NDArray

from scansift.records import Floats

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


def pack_arrays(arrays: Arrays) -> bytes:
    """Spell arrays as an npz file, in 16 bits where they lose nothing by it."""
    file = io.BytesIO()
    np.savez(file, **{name: _narrowed(each) for name, each in arrays.items()})
    return file.getvalue()


def unpack_arrays(packed: bytes) -> Arrays:
    """Undo `pack_arrays`. The bank stays in 16 bits: it is large, and only teaching needs it."""
    with np.load(io.BytesIO(packed)) as stored:
        arrays = {name: each if each.ndim else each.item() for name, each in stored.items()}
    narrow = (name for name, each in arrays.items() if np.asarray(each).dtype == np.float16)
    return arrays | {name: arrays[name].astype("f4") for name in narrow if "bank." not in name}


def content_hash(*parts: bytes | NDArray[Any]) -> str:
    """Hash the bytes of all the parts, in order."""
    hasher = xxhash.xxh3_128()
    for each in parts:
        hasher.update(each if isinstance(each, bytes) else np.ascontiguousarray(each).tobytes())
    return hasher.hexdigest()


def linear(layer: Floats, rows: Floats) -> Floats:
    """Apply a linear layer whose last row is its bias."""
    outputs: Floats = rows @ layer[:-1] + layer[-1]
    return outputs


def log_softmax(logits: Floats) -> Floats:
    """Normalise logits along their last axis."""
    normalised: Floats = logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)
    return normalised


def _narrowed(array: NDArray[Any]) -> Any:
    if array.dtype != np.float32:
        return array
    with np.errstate(over="ignore"):
        narrow = array.astype(np.float16)
    return narrow if np.array_equal(narrow, array) else array


def _stored_name(field: Field[Any]) -> str:
    """Return a field's name in the file: its own, unless its metadata has `stored_as`."""
    return str(field.metadata.get("stored_as", field.name))
