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
from scansift.screening.lone import applies
from scansift.screening.protocol import ScanProtocol
from scansift.screening.result import Fault

# Grouping can bear more mistakes than a label that is called `ok` can.
SURE = 0.6


@dataclass(frozen=True, eq=False)
class QcScan:
    """A scan's traits, with what its row says of it.

    Attributes:
        sure: Whether the label is sure enough to group by.
        name: The series' name, or else the file's.
        good: A person's mark.
    """

    id: str
    features: QcFeatures
    protocol: ScanProtocol
    label: str = UNKNOWN
    sure: bool = False
    name: str = ""
    good: bool | None = None

    @classmethod
    def of(cls, row: Result, features: QcFeatures) -> Self:
        """Join a scan's row, which has its id, to its traits."""
        assert row.id is not None
        label = row.label or UNKNOWN
        return cls(
            id=row.id,
            features=features,
            protocol=ScanProtocol.of(row, features.plane),
            label=label,
            sure=label != UNKNOWN and (row.reviewed or (row.confidence or 0) >= SURE),
            name=row.description or PurePath(row.path).name,
            good=row.good,
        )

    @cached_property
    def texture(self) -> Floats:
        """Its slices' mean texture."""
        texture: Floats = self.features.texture.mean(axis=0)
        return texture

    @cached_property
    def direction(self) -> Floats:
        """Its contrast at unit length."""
        return self.features.contrast / float(np.linalg.norm(self.features.contrast) + 1e-9)

    @cached_property
    def defects(self) -> list[Defect]:
        """What is wrong with it whatever it is compared with, the plainest first."""
        return [each for each in self.features.defects if applies(each, self.label, self.sure)]

    def defect(self, by_design: Container[Fault] = ()) -> Defect | None:
        """Return the plainest of its defects that its protocol does not account for."""
        return next(
            (d for d in self.defects if not (d.may_be_meant and d.fault in by_design)), None
        )


QcScans = Sequence[QcScan]


def distinct(peers: Iterable[QcScan]) -> list[QcScan]:
    """Keep one of each set of copies, in an order that no path has a say in."""
    ranked = sorted(peers, key=lambda p: (p.id, p.good is True, p.sure, p.label, repr(p.protocol)))
    return list({each.id: each for each in ranked}.values())
