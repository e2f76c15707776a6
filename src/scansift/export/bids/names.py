"""Tell a visit's new scans apart, leaving the names of its old ones as they are.

Other parameters get `acq-`, other reconstructions `rec-`, and only true repeats `run-`.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, Self

import numpy as np

from scansift.errors import ScanError
from scansift.export import nifti
from scansift.export.bids import schema
from scansift.export.bids.dataset import read_json
from scansift.export.bids.draft import Draft, image_types
from scansift.export.bids.entities import alphanumeric, parse_name
from scansift.export.bids.header_fields import header_of, words_of
from scansift.export.bids.privacy import only_terms
from scansift.export.ledger import Record
from scansift.export.plan import Plan
from scansift.io.faults import reading
from scansift.io.formats.nifti_header import Header
from scansift.io.grouping import grouped
from scansift.records import Result

# These set apart the images of one acquisition, which therefore share the other entities.
_WITHIN_ACQUISITION = ("echo", "part", "inv")
_NAMED_RECONSTRUCTIONS = {
    "nd", "norm", "orig", "pure", "pu", "scic", "moco", "filtered", "rms", "den", "uniden",
    "denoised", "dl", "nac",
}  # fmt: skip
_SAYS_NOTHING = {
    "", "original", "primary", "none", "other", "mosaic", "m", "magnitude", "p", "phase", "r",
    "real", "i", "imaginary",
}  # fmt: skip


@dataclass(slots=True)
class NameCandidate:
    """A scan, filed or new, as far as its name depends on the others'.

    Attributes:
        own: Its entities before it is told apart.
        entities: Those of its name, once it has one.
        row: If these results have one. It tells what no sidecar may: the time and the full name.
    """

    folder: str
    suffix: str
    own: Mapping[str, str]
    sidecar: Mapping[str, Any]
    header: Header | None
    row: Result | None
    entities: dict[str, str] | None = None

    @classmethod
    def of_draft(cls, draft: Draft) -> Self:
        """Describe a scan that has no name yet."""
        header = draft.converted.header
        return cls(draft.folder, draft.suffix, draft.entities, draft.sidecar, header, draft.row)

    @classmethod
    def of_record(cls, record: Record, row: Result | None, plan: Plan) -> Self:
        """Describe a scan that has its name, from its files."""
        entities, suffix = parse_name(record.image)
        header = None
        with suppress(ScanError), reading():
            header = nifti.read_header(image) if (image := plan.locate(record.image)) else None
        sidecar = read_json(plan, record.files[1]) or {}
        folder, own = record.image.split("/")[-2], parse_name(record.family)[0]
        return cls(folder, suffix or "", own, sidecar, header, row, entities)

    @property
    def order(self) -> tuple[float, str]:
        """The series number and time of day, which sort scans as they were acquired."""
        number = self.sidecar.get("SeriesNumber")
        time = str(header_of(self.row).get("AcquisitionTime", "")) if self.row else ""
        return number if isinstance(number, int | float) else 0, time

    @property
    def part(self) -> Hashable:
        """The entities that set it apart from the other images of its acquisition."""
        return tuple(map({"part": "mag", **self.own}.get, _WITHIN_ACQUISITION))

    @property
    def grid(self) -> Hashable:
        """The matrix and voxel size, and which way the slices lie."""
        if self.header is None:
            return None
        axes = self.header.affine[:3, :3]
        sizes = np.linalg.norm(axes, axis=0).round(1).tolist()
        return self.header.shape[:2], *sizes, int(np.abs(axes[:, 2]).argmax())


def name_all(scans: Sequence[NameCandidate], is_free: Callable[[NameCandidate], bool]) -> None:
    """Give `entities` to the scans that have none.

    Args:
        is_free: Tells whether a scan can have the name that it has just been given, and if so
            keeps it for that scan.
    """
    for family in grouped(sorted(scans, key=lambda each: each.order), _family):
        protocols = grouped(family, _protocol)
        for protocol, acq in zip(protocols, _labels(protocols, "acq", _plane), strict=True):
            words = partial(_reconstruction, by_name=_any_simultaneous(protocol))
            versions = grouped(protocol, words)
            shared = frozenset.intersection(*(words(each[0]) for each in versions))
            labels = _labels(versions, "rec", partial(_rec, words, shared))
            for repeats, rec in zip(versions, labels, strict=True):
                _number_runs(repeats, _entities(repeats[0], acq, rec), is_free)


def _plane(group: list[NameCandidate]) -> str:
    return (group[0].row and group[0].row.plane) or ""


def _family(scan: NameCandidate) -> Hashable:
    own = sorted(pair for pair in scan.own.items() if pair[0] not in _WITHIN_ACQUISITION)
    return scan.folder, scan.suffix, *own


def _protocol(scan: NameCandidate) -> Hashable:
    varied = {"echo": ["EchoTime"], "inv": ["InversionTime", "FlipAngle"]}
    ignored = [name for key in scan.own for name in varied.get(key, ())]
    names = ("RepetitionTime", "EchoTime", "InversionTime", "FlipAngle")
    values = (scan.sidecar.get(name) for name in names if name not in ignored)
    return scan.grid, *(f"{value:.3g}" for value in values if isinstance(value, int | float))


def _any_simultaneous(scans: Sequence[NameCandidate]) -> bool:
    """Tell whether two that seem to be repeats were acquired at one moment, and so are none."""
    timed = (scan for scan in scans if scan.order[1].strip("0:."))
    moments = [(scan.order[1], scan.part, _reconstruction(scan, by_name=False)) for scan in timed]
    return len(set(moments)) < len(moments)


def _reconstruction(scan: NameCandidate, *, by_name: bool) -> frozenset[str]:
    def words(name: str) -> set[str]:
        return set(words_of(str(scan.sidecar.get(name, ""))))

    typed = words_of(scan.row.description) if scan.row else words("SeriesDescription")
    named = {word for word in typed if by_name or word in _NAMED_RECONSTRUCTIONS}
    stated = image_types(scan.sidecar) | words("ConvolutionKernel") | words("ReconstructionMethod")
    return frozenset(alphanumeric(word).lower() for word in named | stated) - _SAYS_NOTHING


def _rec(
    words: Callable[[NameCandidate], frozenset[str]],
    shared: frozenset[str],
    group: list[NameCandidate],
) -> str:
    """Label a reconstruction by the words that set it apart, less any that could be a name."""
    scan = group[0]
    name = (scan.row and scan.row.description) or ""
    private = set(words_of(name)).difference(words_of(only_terms(name)))
    unsure = {alphanumeric(word).lower() for word in private}
    return "".join(sorted(words(scan) - shared - unsure))[:30] or "plain"


def _labels(
    groups: list[list[NameCandidate]], key: str, word: Callable[[list[NameCandidate]], str]
) -> list[str]:
    """Label each group: as it is filed, or else by a word that no other group has."""
    own = groups[0][0].own.get(key, "")
    filed = [
        next((each.entities.get(key, "") for each in group if each.entities is not None), None)
        for group in groups
    ]
    used = {label for label in filed if label is not None}
    numbers: defaultdict[str, count[int]] = defaultdict(lambda: count(1))
    labels = []
    for group, label in zip(groups, filed, strict=True):
        if label is None and len(groups) > 1:
            stem = own + word(group)
            spellings = (f"{stem}{number if number > 1 else ''}" for number in numbers[stem])
            used.add(label := next(each for each in spellings if each not in used))
        labels.append(own if label is None else label)
    return labels


def _entities(scan: NameCandidate, acq: str, rec: str) -> dict[str, str]:
    allowed = schema.entities_allowed(scan.folder, scan.suffix)
    if "rec" not in allowed:
        return {"acq": acq + rec * (not acq.endswith(rec))}
    return {"acq": acq, "rec": rec} if "acq" in allowed else {"rec": acq + rec}


def _number_runs(
    scans: list[NameCandidate], labels: Mapping[str, str], is_free: Callable[[NameCandidate], bool]
) -> None:
    """Number repeats. One that was filed with no `run-` keeps its name, and counts as the first."""
    taken: set[tuple[Hashable, int]] = set()
    run_of_series: dict[float, int] = {}
    unnumbered = False
    for scan in scans:
        if scan.entities is not None:
            taken.add((scan.part, run := int(scan.entities.get("run", 1))))
            run_of_series[scan.order[0]] = run
            unnumbered |= "run" not in scan.entities
    alone = len({scan.part for scan in scans}) == len(scans) and (unnumbered or not taken)
    unused: defaultdict[Hashable, count[int]] = defaultdict(lambda: count(1))
    for scan in (each for each in scans if each.entities is None):
        series = scan.order[0]
        run = int(scan.own.get("run") or (series and run_of_series.get(series)) or 0)
        while True:
            if run and (scan.part, run) not in taken:
                taken.add((scan.part, run))
                is_plain = run == 1 and (alone or unnumbered) and "run" not in scan.own
                spelled = scan.own["run"] if int(scan.own.get("run", 0)) == run else str(run)
                scan.entities = {**scan.own, **labels, "run": "" if is_plain else spelled}
                if is_free(scan):
                    break
            run = next(unused[scan.part])
        run_of_series.setdefault(series, run)
