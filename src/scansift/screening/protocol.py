"""How a scan was acquired, as far as that changes how a good one looks."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from scansift.records import Plane, Result

# The most by which two scans of one protocol differ, as a ratio. Scanners fit the field of view
# and the repetition time to the person.
VOXEL_RATIO, TIMING_RATIO = 1.1, 1.4
_TIMINGS = ("MagneticFieldStrength", "RepetitionTime", "EchoTime", "InversionTime")
_PLANE_WORDS: dict[Plane, str] = {
    "sagittal": "sag(it+al)?",
    "coronal": "cor(onal)?",
    "axial": "ax|axi|axial|tra|trans(verse|versal)?",
}


@dataclass(frozen=True)
class ScanProtocol:
    """What is known of an acquisition. Whatever is not known matches anything.

    Attributes:
        voxel_mm: The voxel's sides, ascending.
        timings: The field strength and the repetition, echo and inversion times. Zero if unknown.
        matrix: The slices' sides in pixels. Cropping changes them, so they only hint at a site.
    """

    plane: Plane | None = None
    voxel_mm: tuple[float, ...] = ()
    modality: str = ""
    timings: tuple[float, ...] = ()
    matrix: tuple[int, ...] = ()

    @classmethod
    def of(cls, row: Result, plane: Plane | None) -> Self:
        """Read the protocol from a row's geometry and header."""
        header = row.scan.header if row.scan else {}
        values = (header.get(name) for name in _TIMINGS)
        return cls(
            plane,
            tuple(sorted(round(side, 2) for side in row.voxel_mm or ())),
            str(header.get("Modality") or ""),
            tuple(float(f"{each:.3g}") if isinstance(each, int | float) else 0 for each in values),
            tuple(sorted(row.shape[:2])) if row.shape else (),
        )

    def matches(self, other: "ScanProtocol") -> bool:
        """Tell whether good scans of both should look alike."""
        return (
            self.plane == other.plane
            and len({self.modality, other.modality} - {""}) < 2
            and _close(self.voxel_mm, other.voxel_mm, VOXEL_RATIO)
            and _close(self.timings, other.timings, TIMING_RATIO)
        )

    def shares_site_with(self, other: "ScanProtocol") -> bool:
        """Tell whether the protocols match and have the same matrix, as those of one site do."""
        return _close(self.matrix, other.matrix, 1) and self.matches(other)


def canonical_protocols(protocols: Iterable[ScanProtocol]) -> dict[ScanProtocol, ScanProtocol]:
    """Map each protocol to the commonest that it matches, whatever order they come in."""
    counts = Counter(protocols)
    canonical: list[ScanProtocol] = []
    mapped = {}
    # One without timings would gather protocols that do not match each other, so it comes last.
    for each in sorted(counts, key=lambda p: (not any(p.timings), -counts[p], repr(p))):
        mapped[each] = next((other for other in canonical if other.matches(each)), each)
        if mapped[each] is each:
            canonical.append(each)
    return mapped


def named_plane(name: str) -> Plane | None:
    """Return the plane that a series' name asks for, if it names just one."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    named = [
        plane
        for plane, pattern in _PLANE_WORDS.items()
        if any(re.fullmatch(pattern, word, re.IGNORECASE) for word in words)
    ]
    return named[0] if len(named) == 1 else None


def _close(first: tuple[float, ...], second: tuple[float, ...], ratio: float) -> bool:
    pairs = zip(first, second, strict=False)
    return all(max(pair) <= ratio * min(pair) for pair in pairs if min(pair) > 0)
