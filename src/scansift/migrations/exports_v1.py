"""Take over a BIDS data set of 0.1.0, which knew its scans by a hash of their decoded voxels."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from scansift import io
from scansift.classes import CLASSES, CORE
from scansift.errors import ScanError
from scansift.export import nifti
from scansift.export.bids.dataset import read_json
from scansift.export.bids.draft import tables_digest
from scansift.export.bids.entities import IMAGE_ENDING
from scansift.export.bids.held import Held
from scansift.export.bids.privacy import PrivateWords
from scansift.export.bids.sheet import key_for
from scansift.export.ledger import Record, hashed
from scansift.export.plan import Plan
from scansift.export.workers import Workers
from scansift.io import sidecars
from scansift.io.faults import reading
from scansift.io.fields import NUMBERS, SAFE
from scansift.io.scrubbing import Identifiers
from scansift.prep.digest import voxel_digest
from scansift.records import Result, Scan, Status

_OLD_KEY = "id-"
# It did not record whether a person chose a class, so each counts as chosen in these "results".
_IDENTITY = "version 1"
_COMPANIONS = {label for label, each in CLASSES.items() if each.accessory and each.needs_header}
_TABLES = {"dwi": ("dwi.bval", "dwi.bvec"), "asl": ("aslcontext.tsv",)}


def upgrade_record(stored: dict[str, Any]) -> dict[str, Any]:
    """Turn a record of version 1 into the fields of version 2."""
    prefix, suffix = stored["name"]["prefix"], stored["name"]["suffix"]
    endings = (f"{suffix}{IMAGE_ENDING}", f"{suffix}.json", *_TABLES.get(suffix, ()))
    return {
        "version": stored["version"],
        "id": "",
        "label": stored["label"],
        "files": [prefix + each for each in endings],
        "family": stored["name"]["family"],
        "lacks_gradient_correction": stored["lacks_gradient_correction"],
        "voxels": stored["digest"],
    }


def adopt(plan: Plan, held: Held, rows: Sequence[Result], workers: Workers) -> None:
    """Give ids to the old records, held scans and answers whose scans are among these rows."""
    old = [_with_digests(each, plan) for each in plan.by_image.values() if not each.id]
    waiting = (path for key, own in held.copies.items() if key.startswith(_OLD_KEY) for path in own)
    images = [*(each.image for each in old), *(e for e in waiting if e.endswith(IMAGE_ENDING))]
    sizes = {nifti.size(plan.ledger.root / image)[:3] for image in images}
    new = {row.id: row for row in rows if row.id and row.id not in plan.by_id}.values()
    candidates = [row for row in new if tuple(sorted(row.shape or ())) in sizes]
    answers = zip(candidates, workers.each(_read, candidates, candidates), strict=True)
    found = {each[0]: (row, each[1]) for row, each in answers if isinstance(each, tuple)}

    keys = {f"{_OLD_KEY}{key[:10]}": key_for(row.id or "") for key, (row, _) in found.items()}
    held.sheet.rekey(keys)
    held.copies = {keys.get(key, key): paths for key, paths in held.copies.items()}
    for record in old:
        row, stated = found.get(record.voxels, (None, Identifiers()))
        plan.keep(adopted := replace(record, id=row.id if row else ""))
        if row:
            plan.history.labels.setdefault(hashed(row.id), (record.label, _IDENTITY))
        if row and _names_patient(read_json(plan, record.files[1]) or {}, row, stated):
            plan.withdraw(adopted)
    _forget_mistaken_classes(plan, rows)


def _forget_mistaken_classes(plan: Plan, rows: Sequence[Result]) -> None:
    """Let the model correct a companion, which 0.1.0 could only take for a scan that it is like."""
    for row in (each for each in rows if each.label in _COMPANIONS and each.status is Status.OK):
        label, identity = plan.history.labels.get(hashed(row.id), (None, None))
        if identity == _IDENTITY and label in CORE:
            del plan.history.labels[hashed(row.id)]


def _read(work: tuple[Scan, Result]) -> tuple[str, Identifiers]:
    digest, stated = voxel_digest(io.open_volume(work[0], keep_padding=True)), Identifiers()
    with suppress(ScanError):
        stated = sidecars.identifiers_of(work[0])
    return digest, stated


def _names_patient(sidecar: dict[str, Any], row: Result, stated: Identifiers) -> bool:
    """Tell whether a sidecar leaks a name. Version 1 scrubbed none, and kept unknown fields."""
    nearby = PrivateWords.of(row, stated).nearby
    texts = ((name, str(value)) for name, value in sidecar.items() if name not in NUMBERS)
    return any(
        stated.remove_from(text) != text or (name not in SAFE and nearby.remove_from(text) != text)
        for name, text in texts
        if name != "IntendedFor"
    )


def _with_digests(record: Record, plan: Plan) -> Record:
    """Hash what was filed, so that it is kept if a new conversion gives the same."""
    if record.digest:
        return record
    image, sidecar, *tables = (plan.ledger.root / path for path in record.files)
    with suppress(ScanError), reading():
        texts = [file.read_text() for file in tables]
        suffix = sidecar.stem.rpartition("_")[2]
        stated = tables_digest(suffix, texts, read_json(plan, record.files[1]) or {})
        return replace(record, digest=nifti.digest(image), tables=stated)
    return record
