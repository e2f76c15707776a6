"""Take over a data set of version 1, which knew its scans by a hash of their decoded voxels."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from scansift import io
from scansift.catalogue import Catalogue
from scansift.errors import ScanError
from scansift.export import nifti
from scansift.export.bids.dataset import read_json
from scansift.export.bids.draft import tables_digest
from scansift.export.bids.held import Held
from scansift.export.bids.sheet import key_for
from scansift.export.ledger import Ledger, Record
from scansift.export.sources import on_workers
from scansift.io.arrays import split_shape
from scansift.io.faults import reading
from scansift.prep.digest import voxel_digest
from scansift.records import Result, Scan
from scansift.runner import Runner

_OLD_KEY = "id-"


def adopt(
    ledger: Ledger, held: Held, rows: Sequence[Result], catalogue: Catalogue, runner: Runner
) -> None:
    """Give ids to the old records, held scans and answers whose scans are among these rows."""
    old = [_described(each, ledger.root) for each in ledger.by_image.values() if not each.id]
    images = [ledger.root / each.image for each in old]
    images += [ledger.root / each for each in held.images(_OLD_KEY)]
    sizes = set(map(_size, images))
    unknown = {
        row.id: row
        for row in rows
        if row.id and row.id not in ledger.by_id and tuple(sorted(row.shape or ())) in sizes
    }
    candidates = list(unknown.values())
    digests = on_workers(_digest, candidates, [None] * len(candidates), catalogue, runner)
    ids = {
        digest: scan_id
        for scan_id, digest in zip(unknown, digests, strict=True)
        if scan_id and isinstance(digest, str)
    }
    for record in old:
        ledger.keep(replace(record, id=ids.get(record.voxels, "")))
    held.rekey({f"{_OLD_KEY}{digest[:10]}": key_for(scan_id) for digest, scan_id in ids.items()})


def _digest(work: tuple[Scan, None]) -> str:
    return voxel_digest(io.open_volume(work[0], keep_padding=True))


def _size(image: Path) -> tuple[int, ...] | None:
    with suppress(ScanError), reading():
        return tuple(sorted(split_shape(nifti.read_header(image).shape)[0]))
    return None


def _described(record: Record, root: Path) -> Record:
    """Hash what was filed, so that it is kept if a new conversion gives the same."""
    if record.digest:
        return record
    image, sidecar, *tables = (root / path for path in record.files)
    with suppress(ScanError), reading():
        texts = [file.read_text() for file in tables]
        suffix = sidecar.stem.rpartition("_")[2]
        hashed = tables_digest(suffix, texts, read_json(sidecar) or {})
        return replace(record, digest=nifti.digest(image), tables=hashed)
    return record
