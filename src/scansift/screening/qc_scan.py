"""A scan as screening compares it with others."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Self

from scansift.classes import CLASSES, MAP, MASK, NON_HEAD, PERFUSION, PICTURE
from scansift.findings import Code, obstacle
from scansift.io.components import components_in
from scansift.records import UNKNOWN, Result
from scansift.screening.check import Family
from scansift.screening.features import QcFeatures
from scansift.screening.measurement import Defect
from scansift.screening.placement import FAIR_FIT
from scansift.screening.protocol import ScanProtocol

STRUCTURAL = ("T1w", "T1w-post", "T2w", "FLAIR", "PD")
PHASE, FIELDMAP = "phase", "fieldmap"
# Ultrasound is saved as the screen showed it, with text and colour.
COMPUTED = (MASK, MAP, PICTURE, PHASE, "FA", "ultrasound")
# Scans with coarser pixels are seldom structural.
FINE_PIXEL_MM = 1.5
# A label that is in doubt may hide any class that has this probability.
POSSIBLE = 0.2


@dataclass(frozen=True, eq=False)
class QcScan:
    """A scan's features, with what its row says of it.

    Attributes:
        trusted: Whether its label is `ok` or a person's.
        possible: The labels that the model finds likely, whatever a person has said.
        name: The series' name, or else the file's.
        good: Whether a person marked it good or bad, if one did.
    """

    id: str
    features: QcFeatures
    protocol: ScanProtocol
    label: str = UNKNOWN
    trusted: bool = False
    possible: tuple[str, ...] = ()
    volumes: int = 1
    name: str = ""
    good: bool | None = None

    @classmethod
    def of(cls, row: Result, features: QcFeatures) -> Self:
        """Join a scan's row, which has its id, to its features."""
        assert row.id is not None
        label = row.label or UNKNOWN
        trusted = label != UNKNOWN and not obstacle(row, among=[Code.CLASS_IN_DOUBT])
        name = row.description or PurePath(row.path).name
        if _is_stated_phase(row, name):
            label, trusted = PHASE, True
        elif label == PHASE:  # Values that have overflowed look like phase, so pixels cannot tell.
            trusted = row.reviewed
        likely = (each for each, chance in row.probabilities.items() if chance >= POSSIBLE)
        return cls(
            id=row.id,
            features=features,
            protocol=ScanProtocol.of(row, features.plane),
            label=label,
            trusted=trusted,
            possible=tuple(likely),
            volumes=row.volumes or 1,
            name=name,
            good=row.good,
        )

    @property
    def family(self) -> Family:
        """Whose norms it is held to. A fault may have changed its label, but not its shape."""
        if self.trusted or self.label in STRUCTURAL:
            return family_of(self.label)
        misfit = self.features.measures.get("misfit")
        is_head = misfit is not None and misfit.value < FAIR_FIT
        is_fine = self.volumes == 1 and min(self.protocol.voxel_mm or (0,)) <= FINE_PIXEL_MM
        may_be_structural = not set(self.possible).isdisjoint(STRUCTURAL)
        if is_fine and (may_be_structural or (is_head and self.label in (UNKNOWN, NON_HEAD))):
            return Family.STRUCTURAL
        if is_head and self.label == UNKNOWN:
            return Family.HEAD
        return Family.HEAD if family_of(self.label) is Family.HEAD else Family.OTHER

    @property
    def defects(self) -> Sequence[Defect]:
        """The defects of its volumes. A tracer or a bolus washes in and out, and a film moves."""
        modalities = CLASSES.get(self.label, CLASSES[UNKNOWN]).modalities or ["MR"]
        is_steady = self.label != PERFUSION and not {"MR", "CT"}.isdisjoint(modalities)
        return self.features.defects if is_steady else ()

    def may_be(self, label: str) -> bool:
        """Tell whether it is of a class, or may be so."""
        return label == self.label or (not self.trusted and label in self.possible)


QcScans = Sequence[QcScan]


def _is_stated_phase(row: Result, name: str) -> bool:
    """Tell a phase image by its header, whether it is labelled so or as part of a field map."""
    if row.label == FIELDMAP:
        return PHASE in components_in(row.scan.header if row.scan else {}) or PHASE in name.lower()
    return row.label == row.header_label == PHASE


def family_of(label: str) -> Family:
    """Return the family of a class."""
    if label in STRUCTURAL:
        return Family.STRUCTURAL
    if label in COMPUTED:
        return Family.COMPUTED
    return Family.HEAD if CLASSES.get(label, CLASSES[UNKNOWN]).core else Family.OTHER


def distinct(scans: Iterable[QcScan]) -> list[QcScan]:
    """Keep one of each set of duplicates, sorted by id so that file order changes nothing."""
    ranked = sorted(
        scans, key=lambda s: (s.id, s.good is True, s.trusted, s.label, repr(s.protocol))
    )
    return list({scan.id: scan for scan in ranked}.values())
