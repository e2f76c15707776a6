"""Take over a data set of version 1, which knew its scans by a hash of their decoded voxels."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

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
from scansift.io import sidecars
from scansift.io.faults import reading
from scansift.prep.digest import voxel_digest
from scansift.records import Result, Scan
from scansift.runner import Runner

_OLD_KEY = "id-"
_UNLIKE_ANY = "names the patient"  # As the hash of a sidecar, it has the scan filed anew.


def adopt(
    ledger: Ledger, held: Held, rows: Sequence[Result], catalogue: Catalogue, runner: Runner
) -> None:
    """Give ids to the old records, held scans and answers whose scans are among these new rows."""
    old = [_described(each, ledger.root) for each in ledger.by_image.values() if not each.id]
    images = [*(each.image for each in old), *held.images(_OLD_KEY)]
    sizes = {nifti.size(ledger.root / image)[:3] for image in images}
    distinct = {row.id: row for row in rows}.values()
    candidates = [row for row in distinct if tuple(sorted(row.shape or ())) in sizes]
    digests = on_workers(_digest, candidates, [None] * len(candidates), catalogue, runner)
    found = {d: row for row, d in zip(candidates, digests, strict=True) if isinstance(d, str)}
    held.rekey({f"{_OLD_KEY}{d[:10]}": key_for(row.id or "") for d, row in found.items()})

    met = [each for each in old if each.voxels in found]
    own = [found[each.voxels] for each in met]
    written = [read_json(ledger.root / each.files[1]) or {} for each in met]
    leaks = on_workers(_leaks, own, written, catalogue, runner)
    for record, row, leak in zip(met, own, leaks, strict=True):
        ledger.keep(replace(record, id=row.id, sidecar=_UNLIKE_ANY if leak is True else ""))
    for record in old:
        if record.voxels not in found:
            ledger.keep(record)


def _digest(work: tuple[Scan, None]) -> str:
    return voxel_digest(io.open_volume(work[0], keep_padding=True))


def _leaks(work: tuple[Scan, dict[str, Any]]) -> bool:
    return sidecars.names_patient(work[1], work[0])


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
