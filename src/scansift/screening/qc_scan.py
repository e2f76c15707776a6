"""A scan as screening compares it with others."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Self

import numpy as np

from scansift.records import UNKNOWN, Floats, Result
from scansift.screening.defect import Defect
from scansift.screening.features import QcFeatures
from scansift.screening.protocol import ScanProtocol
from scansift.screening.result import Fault

# Grouping can bear more mistakes than a label that is called `ok` can.
MIN_CONFIDENCE = 0.6


@dataclass(frozen=True, eq=False)
class QcScan:
    """A scan's features, with what its row says of it.

    Attributes:
        confident: Whether the label is certain enough to group by.
        name: The series' name, or else the file's.
        good: Whether a person marked it good or bad, if one did.
    """

    id: str
    features: QcFeatures
    protocol: ScanProtocol
    label: str = UNKNOWN
    confident: bool = False
    name: str = ""
    good: bool | None = None

    @classmethod
    def of(cls, row: Result, features: QcFeatures) -> Self:
        """Join a scan's row, which has its id, to its features."""
        assert row.id is not None
        label = row.label or UNKNOWN
        return cls(
            id=row.id,
            features=features,
            protocol=ScanProtocol.of(row, features.plane),
            label=label,
            confident=label != UNKNOWN
            and (row.reviewed or (row.confidence or 0) >= MIN_CONFIDENCE),
            name=row.description or PurePath(row.path).name,
            good=row.good,
        )

    @cached_property
    def texture(self) -> Floats:
        """The mean texture of its slices."""
        texture: Floats = self.features.texture.mean(axis=0)
        return texture

    @cached_property
    def embedding(self) -> Floats:
        """The embedding that describes its contrast, at unit length."""
        return self.features.contrast / float(np.linalg.norm(self.features.contrast) + 1e-9)

    @cached_property
    def defects(self) -> list[Defect]:
        """The defects that apply to its class, the most obvious first."""
        return [d for d in self.features.defects if d.applies_to(self.label, self.confident)]

    def defect(self, by_design: Container[Fault] = ()) -> Defect | None:
        """Return the most obvious of its defects that its protocol does not account for."""
        left = (d for d in self.defects if not (d.may_be_by_design and d.fault in by_design))
        return next(left, None)


QcScans = Sequence[QcScan]


def distinct(scans: Iterable[QcScan]) -> list[QcScan]:
    """Keep one of each set of duplicates, sorted by id so that file order changes nothing."""
    ranked = sorted(
        scans, key=lambda s: (s.id, s.good is True, s.confident, s.label, repr(s.protocol))
    )
    return list({scan.id: scan for scan in ranked}.values())
