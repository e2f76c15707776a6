"""One read of a scan, on a worker, for all that is kept of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from scansift.judge.model import Model
from scansift.judge.pixels import embed
from scansift.prep.digest import scan_id
from scansift.records import Embedding, Volume


class QcExtractor(NamedTuple):
    """Takes a scan's features for screening, while the scan is open anyway.

    Attributes:
        key: Names everything that the features depend on, besides the scan.
        extract: Must pickle.
    """

    key: str
    extract: Callable[[Volume], bytes]


@dataclass(frozen=True, slots=True)
class Described:
    """A scan's id, its embedding with any pictures, and its QC features if they were asked for."""

    id: str
    embedding: Embedding
    features: bytes | None = None


def describe(
    volume: Volume, model: Model, *, thumbnails: bool, extractor: QcExtractor | None = None
) -> Described:
    """Read a scan."""
    embedding = embed(volume, model, thumbnails=thumbnails)
    features = extractor.extract(volume) if extractor else None
    return Described(scan_id(volume), embedding, features)
