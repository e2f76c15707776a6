"""Spell a row's fields for storage, and give them their types again."""

import json
import zlib
from dataclasses import fields, replace
from functools import cache
from typing import Any, get_type_hints

import msgspec
import numpy as np

from scansift.records import Scan
from scansift.screening.result import ScreenResult


def to_json(value: object) -> str:
    """Spell a value as JSON. Unlike msgspec, `json` keeps a name that is valid in no encoding."""
    return json.dumps(value, default=_builtin, separators=(",", ":"))


def typed(values: dict[str, Any]) -> dict[str, Any]:
    """Give stored fields of a row their types, and pass over any that a row does not have."""
    types = _field_types()
    return {
        name: value if value is None else msgspec.convert(value, types[name])
        for name, value in values.items()
        if name in types
    }


def pack_scan(scan: Scan) -> bytes:
    """Spell a scan without its scratch files, which are gone by the time that anyone looks."""
    lasting = replace(scan, files=scan.origins or scan.files, image=None)
    return zlib.compress(to_json(lasting).encode(), 1)


def unpack_scan(packed: bytes) -> Scan:
    """Undo `pack_scan`."""
    return msgspec.convert(json.loads(zlib.decompress(packed)), Scan)


@cache
def _field_types() -> dict[str, Any]:
    return get_type_hints(ScreenResult)


def _builtin(value: Any) -> object:
    if isinstance(value, np.generic):
        return value.item()
    return {each.name: getattr(value, each.name) for each in fields(value)}
