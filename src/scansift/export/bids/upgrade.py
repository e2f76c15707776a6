"""Take over a data set of version 1, which knew its scans by a hash of their decoded voxels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import combinations
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from scansift import io
from scansift.catalogue import Catalogue
from scansift.errors import ScanError
from scansift.export import nifti
from scansift.export.bids.dataset import read_json
from scansift.export.bids.draft import tables_digest
from scansift.export.bids.held import Held
from scansift.export.bids.sheet import key_for
from scansift.export.ledger import Ledger, Record, hashed
from scansift.export.sources import on_workers
from scansift.io import sidecars
from scansift.io.arrays import split_shape
from scansift.io.faults import reading
from scansift.io.formats.nifti import open_nifti
from scansift.prep.digest import voxel_digest
from scansift.records import Floats, Result, Scan
from scansift.runner import Runner

_OLD_KEY = "id-"
_UNLIKE_ANY = "names the patient"  # As the hash of a sidecar, it has the scan filed anew.
_TELLING_VALUES = 8


def adopt(
    ledger: Ledger, held: Held, rows: Sequence[Result], catalogue: Catalogue, runner: Runner
) -> list[tuple[Record, Result]]:
    """Give ids to the old records, held scans and answers whose scans are among these rows.

    Returns:
        The records that hold a row's scan only in part or in a wrong order, each with that row.
    """
    old = [_described(each, ledger.root) for each in ledger.by_image.values() if not each.id]
    images = [*(each.image for each in old), *held.images(_OLD_KEY)]
    sizes = {_size(ledger.root / image)[:3] for image in images}
    unknown = {row.id: row for row in rows if row.id and row.id not in ledger.by_id}
    candidates = [row for row in unknown.values() if tuple(sorted(row.shape or ())) in sizes]
    digests = on_workers(_digest, candidates, [None] * len(candidates), catalogue, runner)
    found = {d: row for row, d in zip(candidates, digests, strict=True) if isinstance(d, str)}
    held.rekey({f"{_OLD_KEY}{d[:10]}": key_for(row.id or "") for d, row in found.items()})

    met = [each for each in old if each.voxels in found]
    own = [found[each.voxels] for each in met]
    written = [read_json(ledger.root / each.files[1]) or {} for each in met]
    leaks = on_workers(_leaks, own, written, catalogue, runner)
    for record, row, leak in zip(met, own, leaks, strict=True):
        ledger.keep(replace(record, id=row.id, sidecar=_UNLIKE_ANY if leak is True else ""))
    others = [_with_slices(each, ledger.root) for each in old if each.voxels not in found]
    for record in others:
        ledger.keep(record)
    return _pieces(others, ledger.root, list(unknown.values()), catalogue, runner)


def _pieces(
    old: list[Record], root: Path, rows: list[Result], catalogue: Catalogue, runner: Runner
) -> list[tuple[Record, Result]]:
    """Find what the first release made of a series that it read in pieces, or mirrored."""
    sizes = {each.image: _size(root / each.image) for each in old if each.slices}
    planes = {plane for size in sizes.values() for plane in combinations(size[:3], 2)}
    stacks = (row for row in rows if row.scan and row.scan.format == "dicom")
    rows = [row for row in stacks if row.shape and tuple(sorted(row.shape[:2])) in planes]
    by_slice: defaultdict[str, list[Record]] = defaultdict(list)
    for record in old:
        for mark in record.slices or ():
            by_slice[mark].append(record)
    pieces = {}
    answers = on_workers(_slices, rows, [None] * len(rows), catalogue, runner)
    for row, marks in zip(rows, answers, strict=True):
        shared = marks & by_slice.keys() if isinstance(marks, set) else ()
        for record in (each for mark in shared for each in by_slice[mark]):
            # Otherwise it is the row that is a piece, of a scan from other results.
            if prod(sizes[record.image]) <= prod(row.shape or ()) * (row.volumes or 1):
                pieces[record.image] = record, row
    return [pieces[image] for image in sorted(pieces)]


def _digest(work: tuple[Scan, None]) -> str:
    return voxel_digest(io.open_volume(work[0], keep_padding=True))


def _leaks(work: tuple[Scan, dict[str, Any]]) -> bool:
    return sidecars.names_patient(work[1], work[0])


def _slices(work: tuple[Scan, None]) -> set[str]:
    volume = io.open_volume(work[0], keep_padding=True)
    volumes = (volume.read(2, range(volume.shape[2]), number) for number in range(volume.volumes))
    return {mark for slices in volumes for mark in _marks(slices)}


def _marks(slices: Iterable[Floats]) -> Iterator[str]:
    """Hash how often each value occurs, which no turning, mirroring or scaling changes."""
    histograms = (np.unique(each, return_counts=True)[1] for each in slices)
    return (hashed(each.tolist()) for each in histograms if len(each) >= _TELLING_VALUES)


def _with_slices(record: Record, root: Path) -> Record:
    """Take a slice across each axis, as dcm2niix may have turned the image."""
    if record.slices is None:
        with suppress(ScanError), reading():
            image = open_nifti(str(root / record.image))
            middles = (image.read(axis, [size // 2], 0)[0] for axis, size in enumerate(image.shape))
            return replace(record, slices=tuple(_marks(middles)))
    return record


def _size(image: Path) -> tuple[int, ...]:
    """Return the lengths of its axes from the shortest, and then its count of volumes."""
    with suppress(ScanError), reading():
        spatial, volumes = split_shape(nifti.read_header(image).shape)
        return *sorted(spatial), volumes
    return (0, 0, 0, 0)


def _described(record: Record, root: Path) -> Record:
    """Hash what was filed, so that it is kept if a new conversion gives the same."""
    if record.digest:
        return record
    image, sidecar, *tables = (root / path for path in record.files)
    with suppress(ScanError), reading():
        texts = [file.read_text() for file in tables]
        suffix = sidecar.stem.rpartition("_")[2]
        stated = tables_digest(suffix, texts, read_json(sidecar) or {})
        return replace(record, digest=nifti.digest(image), tables=stated)
    return record
