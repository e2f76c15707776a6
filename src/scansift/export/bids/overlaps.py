"""Find filed images that share their slices with a series that has come in another form.

A transfer may be completed under another name, and 0.1.0 read some series in pieces.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import combinations
from math import prod
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from scansift import io
from scansift.errors import ScanError
from scansift.export import nifti
from scansift.export.bids.dataset import read_json
from scansift.export.bids.header_fields import header_of
from scansift.export.ledger import Record, hashed
from scansift.export.plan import Plan
from scansift.export.workers import Workers
from scansift.io.faults import reading
from scansift.io.formats.nifti import open_nifti
from scansift.records import Floats, Result, Scan

_SERIES = ("SeriesNumber", "SeriesDescription")
_RECURRING_VALUES = 8  # That many must recur. A blank slice is like any other.


def overlaps(
    records: Sequence[Record], rows: Sequence[Result], plan: Plan, workers: Workers
) -> Iterator[tuple[Record, Result, int]]:
    """Yield each record with a row that has its middle slice, and how many more voxels that has."""
    root = plan.ledger.root
    stacks = [row for row in rows if row.scan and row.scan.format == "dicom"]
    sizes = {each.image: nifti.size(root / each.image) for each in records if stacks}
    planes = {plane for size in sizes.values() for plane in combinations(size[:3], 2)}
    stacks = [row for row in stacks if row.shape and tuple(sorted(row.shape[:2])) in planes]
    by_slice: defaultdict[str, list[Record]] = defaultdict(list)
    for record in records if stacks else ():
        if record.slices is None:
            plan.keep(record := replace(record, slices=_middles(root / record.image)))
        for mark in record.slices or ():
            by_slice[mark].append(record)
    answers = workers.each(_slices, stacks, [None] * len(stacks))
    for row, marks in zip(stacks, answers, strict=True):
        shared = marks & by_slice.keys() if isinstance(marks, set) else ()
        found = {each.image: each for mark in shared for each in by_slice[mark]}
        for image, record in sorted(found.items()):
            # Siemens copies a run's b = 0 image into the series of its trace.
            filed, own = read_json(plan, record.files[1]) or {}, header_of(row)
            if any(filed.get(name) == own.get(name) for name in _SERIES):
                yield record, row, prod(row.shape or ()) * (row.volumes or 1) - prod(sizes[image])


def _slices(work: tuple[Scan, None]) -> set[str]:
    volume = io.open_volume(work[0], keep_padding=True)
    volumes = (volume.read(2, range(volume.shape[2]), number) for number in range(volume.volumes))
    return {mark for slices in volumes for mark in _marks(slices)}


def _middles(file: Path) -> tuple[str, ...] | None:
    """Take a slice across each axis, as dcm2niix may have turned the image."""
    with suppress(ScanError), reading():
        image = open_nifti(str(file))
        middles = (image.read(axis, [size // 2], 0)[0] for axis, size in enumerate(image.shape))
        return tuple(_marks(middles))
    return None


def _marks(slices: Iterable[Floats]) -> Iterator[str]:
    """Hash how often each value occurs, which no turning, mirroring or scaling changes."""
    histograms = (np.unique(each, return_counts=True)[1] for each in slices)
    return (hashed(each.tolist()) for each in histograms if (each > 1).sum() >= _RECURRING_VALUES)
