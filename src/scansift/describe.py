"""One read of a scan, on a worker, for all that is kept of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from scansift.judge.model import Model
from scansift.judge.pixels import embed
from scansift.prep.digest import scan_id
from scansift.records import Embedding, Volume


class Examination(NamedTuple):
    """How to take a scan's traits for screening, while it is open anyway.

    Attributes:
        key: Names everything that the traits depend on, besides the scan.
        examine: Must pickle.
    """

    key: str
    examine: Callable[[Volume, Embedding], bytes]


@dataclass(frozen=True, slots=True)
class Described:
    """A scan's id, its embedding with any pictures, and its traits if they were asked for."""

    id: str
    embedding: Embedding
    features: bytes | None = None


def describe(
    volume: Volume, model: Model, *, thumbnails: bool, examination: Examination | None = None
) -> Described:
    """Read a scan."""
    embedding = embed(volume, model, thumbnails=thumbnails, all_vectors=examination is not None)
    features = examination.examine(volume, embedding) if examination else None
    return Described(scan_id(volume), embedding, features)
