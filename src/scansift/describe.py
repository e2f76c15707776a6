"""One read of a scan, on a worker, for all that is kept of it."""

from contextlib import suppress
from dataclasses import dataclass

from scansift.cache import pack
from scansift.errors import ScanError
from scansift.judge.model import Model
from scansift.judge.pixels import embed
from scansift.migrations.features_v2 import FormerFeatures
from scansift.prep.digest import scan_id
from scansift.records import READER_VERSION, Embedding, Volume
from scansift.screening.anatomy import Anatomy
from scansift.screening.features import SLICES, VERSION, PlacedScan, compute_features


@dataclass(frozen=True, slots=True)
class Extracted:
    """What screening keeps of a scan: its packed `QcFeatures`, and what no profile may hold."""

    features: bytes
    anatomy: Anatomy


@dataclass(frozen=True)
class QcExtractor:
    """Takes a scan's features for screening, while the scan is open anyway.

    Attributes:
        slices: How many are measured closely.
        former: Adds the features that an earlier release's profile needs.
    """

    slices: int = SLICES
    former: FormerFeatures | None = None

    @property
    def key(self) -> str:
        """Names everything that the features depend on, besides the scan."""
        former = self.former and (self.former.digest, self.former.size_px)
        return f"{VERSION} {self.slices} {former} {READER_VERSION}"

    def __call__(self, volume: Volume) -> Extracted:
        """Read a scan."""
        placed = PlacedScan.of(volume)
        features = compute_features(placed, self.slices)
        packed = pack(self.former.added(features, volume) if self.former else features)
        return Extracted(packed, Anatomy.of(placed.head))


@dataclass(frozen=True, slots=True)
class Described:
    """A scan's id, its embedding with any pictures, and its QC features if they were asked for."""

    id: str
    embedding: Embedding
    features: Extracted | None = None


def describe(
    volume: Volume, model: Model, *, thumbnails: bool, extractor: QcExtractor | None = None
) -> Described:
    """Read a scan."""
    embedding = embed(volume, model, thumbnails=thumbnails)
    features = None
    with suppress(ScanError):  # Screening will say so, and the scan's class stands.
        features = extractor(volume) if extractor else None
    return Described(scan_id(volume), embedding, features)
