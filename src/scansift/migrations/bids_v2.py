"""Clear a BIDS data set of 0.2.0, or of 0.1.0, of what must not be handed over."""

from collections.abc import Sequence

from msgspec.structs import replace

from scansift.export.bids.dataset import as_json, read_json
from scansift.export.bids.draft import link_ends, sidecar_digest
from scansift.export.bids.entities import parse_name
from scansift.export.bids.privacy import PrivateWords
from scansift.export.ledger import Record
from scansift.export.plan import Plan
from scansift.export.workers import Workers
from scansift.io import sidecars
from scansift.io.scrubbing import Identifiers
from scansift.records import Result, Scan

_MENTIONS = {
    ".bidsignore": b"withdrawn",
    "README": b"withdrawn/ has the files of scans that were later marked bad, "
    b"relabelled or changed.",
}
_CLEANED = "Its sidecar was written anew, without a time or words that could identify someone."


def clean(plan: Plan, rows: Sequence[Result], workers: Workers) -> None:
    """Withdraw the folder `withdrawn`, and the names and sidecars that could identify someone."""
    _clear_withdrawn(plan)
    old = [record for record in plan.by_image.values() if not record.source]
    by_id = {row.id: row for row in rows if row.id}
    known = [by_id[record.id] for record in old if record.id in by_id]
    answers = zip(known, workers.each(_identifiers, known, [None] * len(known)), strict=True)
    stated = {row.id: each for row, each in answers if isinstance(each, Identifiers)}
    for record in old:
        private = PrivateWords.of(by_id.get(record.id), stated.get(record.id, Identifiers()))
        _clean_scan(plan, record, private)
    for path in plan.ledger.files_under("held", "sub-*.json"):
        sidecar = read_json(plan, path) or {}
        if (public := PrivateWords.of(None, Identifiers()).public_fields(sidecar)) != sidecar:
            plan.write(path, as_json(public))


def _clear_withdrawn(plan: Plan) -> None:
    """Withdraw that folder, and its mentions. One without a run's number in it is the user's."""
    if (folder := plan.ledger.root / "withdrawn").exists():
        if not any(each.name.isdigit() and len(each.name) < 4 for each in folder.glob("*")):
            return
        plan.withdraw_files(*plan.ledger.files_under(folder.name))
    for path, mention in _MENTIONS.items():
        lines = (plan.read(path) or b"").splitlines(keepends=True)
        if len(kept := [line for line in lines if line.strip() != mention]) < len(lines):
            plan.write(path, b"".join(kept))


def _clean_scan(plan: Plan, record: Record, private: PrivateWords) -> None:
    """Withdraw a scan whose name leaks. Otherwise mend its sidecar, and keep a person's edits."""
    sidecar, entities = read_json(plan, record.files[1]) or {}, parse_name(record.image)[0]
    public = private.public_fields(sidecar)
    if private.public_entities(entities) != entities or "TaskName" in sidecar.keys() - public:
        plan.withdraw(record)
        plan.remarks[record.id] = "Its file name could identify someone."
        return
    if public != sidecar:
        plan.withdraw_files(record.files[1])
        plan.write(record.files[1], as_json(public))
        plan.remarks[record.id] = _CLEANED
    # Of a sidecar that was edited, nothing tells what the hash would have been.
    digest = sidecar_digest(public) if record.sidecar == sidecar_digest(sidecar) else ""
    ends = link_ends((f"sub-_{each}" for each in record.intended_for), private)
    plan.keep(replace(record, sidecar=digest, intended_for=ends))


def _identifiers(work: tuple[Scan, None]) -> Identifiers:
    return sidecars.identifiers_of(work[0])
