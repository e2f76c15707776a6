"""Keep a rejected scan from coming back under a new id, or as a new copy under the wrong person."""

from collections.abc import Iterator

from scansift.catalogue.database import Database
from scansift.catalogue.loading import load
from scansift.findings import REJECTIONS, Code, obstacle
from scansift.records import Result

# Had the earlier scan's files still been there, the two would have been compared voxel by voxel.
_SAME_SAMPLES = """
SELECT DISTINCT new.id, old.number FROM rows AS new INDEXED BY dirty_rows
CROSS JOIN scans AS own USING (id)
CROSS JOIN scans AS other ON other.fingerprint = own.fingerprint AND other.copy_group = other.id
CROSS JOIN rows AS old ON old.id = other.id
WHERE new.dirty AND new.arrived AND other.id != own.id AND NOT old.rejected
"""

_REJECT_AGAIN = """
UPDATE rows SET rejected = 1 WHERE dirty AND arrived AND moved_from IS NULL AND (
    SELECT min(rejected) FROM copies
    WHERE scan = rows.id AND visit = rows.visit AND NOT arrived AND state != 'reference'
) AND EXISTS (
    SELECT * FROM copies WHERE scan = rows.id AND visit != rows.visit AND counts AND NOT rejected
)
"""


def hold_successors(db: Database) -> None:
    """Hold each new scan that may be a rejected one: saved anew, or with files more or fewer."""
    pairs = [(new, old) for new, n in db.run(_SAME_SAMPLES) for old in load(db, [n])]
    for scan_id, earlier in (*pairs, *_sharing_files(db)):
        if code := _rejection(earlier):
            db.run("UPDATE scans SET predecessor = ? WHERE id = ?", [code, scan_id])


def reject_again(db: Database) -> None:
    """Reject each new copy of a scan in a visit where only rejected copies of it have been."""
    db.run(_REJECT_AGAIN)


def _rejection(row: Result) -> Code | None:
    found = obstacle(row, among=(*REJECTIONS, Code.LIKE_REJECTED))
    return found.code if found else None


def _sharing_files(db: Database) -> Iterator[tuple[str, Result]]:
    """Pair new series with the rejected ones that have just left, and had an unchanged file."""
    series = "SELECT number FROM rows WHERE dirty AND format = 'dicom' AND +id IS NOT NULL AND"
    owners = {
        file: row
        for number in db.column(f"{series} state = 'removed' AND NOT rejected")
        for row in load(db, [number], scans=True)
        if _rejection(row)
        for file in _files(row)
    }
    for number in db.column(f"{series} arrived") if owners else ():
        for row in load(db, [number], scans=True):
            shared = (owners[file] for file in _files(row) if file in owners)
            if (earlier := next(shared, None)) and row.id and row.id != earlier.id:
                yield row.id, earlier


def _files(row: Result) -> Iterator[tuple[str, str]]:
    return zip(row.scan.origins, row.scan.file_signatures, strict=True) if row.scan else iter(())
