"""Tell a visit's new scans apart, leaving the names of its old ones as they are.

Other parameters get `acq-`, other reconstructions `rec-`, and only true repeats `run-`.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from scansift.export.bids import schema
from scansift.export.bids.draft import image_types
from scansift.export.bids.entities import alphanumeric
from scansift.export.bids.signs import words_of
from scansift.io.formats.nifti_header import Header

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
class Namesake:
    """A scan, filed or new, as far as its name depends on the others'.

    Attributes:
        own: Its entities before it is told apart.
        entities: Those of its name, once it has one.
        plane: In which it was acquired.
    """

    folder: str
    suffix: str
    own: Mapping[str, str]
    sidecar: Mapping[str, Any]
    header: Header | None
    plane: str = ""
    entities: dict[str, str] | None = None

    @property
    def order(self) -> tuple[float, str]:
        """Sorts scans by their time of acquisition."""
        number = self.sidecar.get("SeriesNumber")
        time = str(self.sidecar.get("AcquisitionTime", ""))
        return number if isinstance(number, int | float) else 0, time

    @property
    def part(self) -> Hashable:
        """Sets it apart from the other images of its acquisition."""
        return tuple(map({"part": "mag", **self.own}.get, _WITHIN_ACQUISITION))

    @property
    def grid(self) -> Hashable:
        """The matrix and voxel size, and which way the slices lie."""
        if self.header is None:
            return None
        axes = self.header.affine[:3, :3]
        sizes = np.linalg.norm(axes, axis=0).round(1).tolist()
        return self.header.shape[:2], *sizes, int(np.abs(axes[:, 2]).argmax())


def name_all(scans: Sequence[Namesake], is_free: Callable[[Namesake], bool]) -> None:
    """Give `entities` to the scans that have none.

    Args:
        is_free: Tells whether a scan can have the name that it has just been given, and if so
            keeps it for that scan.
    """
    for family in _grouped(sorted(scans, key=lambda each: each.order), _family):
        protocols = _grouped(family, _protocol)
        acquisitions = _labels(protocols, "acq", lambda group: group[0].plane)
        for protocol, acq in zip(protocols, acquisitions, strict=True):
            words = partial(_reconstruction, by_name=_any_simultaneous(protocol))
            versions = _grouped(protocol, words)
            shared = frozenset.intersection(*(words(each[0]) for each in versions))
            labels = _labels(versions, "rec", partial(_rec, words, shared))
            for repeats, rec in zip(versions, labels, strict=True):
                _number_runs(repeats, _entities(repeats[0], acq, rec), is_free)


def _grouped(
    scans: Iterable[Namesake], key: Callable[[Namesake], Hashable]
) -> list[list[Namesake]]:
    groups: defaultdict[Hashable, list[Namesake]] = defaultdict(list)
    for scan in scans:
        groups[key(scan)].append(scan)
    return list(groups.values())


def _family(scan: Namesake) -> Hashable:
    own = sorted(pair for pair in scan.own.items() if pair[0] not in _WITHIN_ACQUISITION)
    return scan.folder, scan.suffix, *own


def _protocol(scan: Namesake) -> Hashable:
    varied = {"echo": ["EchoTime"], "inv": ["InversionTime", "FlipAngle"]}
    ignored = [name for key in scan.own for name in varied.get(key, ())]
    names = ("RepetitionTime", "EchoTime", "InversionTime", "FlipAngle")
    values = (scan.sidecar.get(name) for name in names if name not in ignored)
    return scan.grid, *(f"{value:.3g}" for value in values if isinstance(value, int | float))


def _any_simultaneous(scans: Sequence[Namesake]) -> bool:
    """Tell whether two that seem to be repeats were acquired at one moment, and so are none."""
    timed = (scan for scan in scans if scan.order[1].strip("0:."))
    moments = [(scan.order[1], scan.part, _reconstruction(scan, by_name=False)) for scan in timed]
    return len(set(moments)) < len(moments)


def _reconstruction(scan: Namesake, *, by_name: bool) -> frozenset[str]:
    def words(name: str) -> set[str]:
        return set(words_of(str(scan.sidecar.get(name, ""))))

    named = {
        word for word in words("SeriesDescription") if by_name or word in _NAMED_RECONSTRUCTIONS
    }
    stated = image_types(scan.sidecar) | words("ConvolutionKernel") | words("ReconstructionMethod")
    return frozenset(alphanumeric(word).lower() for word in named | stated) - _SAYS_NOTHING


def _rec(
    words: Callable[[Namesake], frozenset[str]], shared: frozenset[str], group: list[Namesake]
) -> str:
    return "".join(sorted(words(group[0]) - shared))[:30] or "plain"


def _labels(
    groups: list[list[Namesake]], key: str, word: Callable[[list[Namesake]], str]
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


def _entities(scan: Namesake, acq: str, rec: str) -> dict[str, str]:
    allowed = schema.entities_allowed(scan.folder, scan.suffix)
    if "rec" not in allowed:
        return {"acq": acq + rec * (not acq.endswith(rec))}
    return {"acq": acq, "rec": rec} if "acq" in allowed else {"rec": acq + rec}


def _number_runs(
    scans: list[Namesake], labels: Mapping[str, str], is_free: Callable[[Namesake], bool]
) -> None:
    """A scan that was filed with no `run-` keeps its name, and counts as the first."""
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
