"""Find the scans that came in two formats, and so under two ids."""

from scansift.catalogue import decisions
from scansift.catalogue.database import Database
from scansift.catalogue.reopening import reopen
from scansift.catalogue.store import ROWS_AT_ONCE, Catalogue
from scansift.errors import ScanError
from scansift.prep.digest import voxel_digest
from scansift.records import Scan
from scansift.runner import Runner

_SUSPECTS = """
SELECT max(number) FROM scans JOIN rows USING (id)
WHERE counts AND copy_group = id AND fingerprint IN (
    SELECT own.fingerprint FROM rows CROSS JOIN scans AS own USING (id) WHERE dirty
    AND EXISTS (SELECT * FROM scans WHERE fingerprint = own.fingerprint AND id != own.id)
)
GROUP BY id
"""


def link_formats(runner: Runner, catalogue: Catalogue) -> None:
    """Decode every voxel, but only where a new scan's sampled slices equal another's."""
    numbers = catalogue.db.column(_SUSPECTS)
    for start in range(0, len(numbers), ROWS_AT_ONCE):
        suspects = list(catalogue.numbered(numbers[start : start + ROWS_AT_ONCE], scans=True))
        with reopen(suspects, runner) as scans:
            pairs = zip(suspects, scans, strict=True)
            readable = {row.id: scan for row, scan in pairs if row.id and isinstance(scan, Scan)}
            answers = runner.map(
                voxel_digest,
                [*readable.values()],
                key="voxels",
                returns=str,
                stage="Comparing scans",
            )
            digests = dict(zip(readable, answers, strict=True))
        with catalogue.db.transaction():
            for scan_id, digest in digests.items():
                _link(catalogue.db, scan_id, digest)


def _link(db: Database, scan_id: str, digest: str | ScanError) -> None:
    if isinstance(digest, ScanError):  # The fault lies in a slice that was not sampled.
        db.run("UPDATE scans SET damage = ? WHERE id = ?", [str(digest), scan_id])
        return
    db.run("UPDATE scans SET copy_group = ?, damage = NULL WHERE id = ?", [digest, scan_id])
    db.run("UPDATE rows SET dirty = 1 WHERE id = ? AND counts", [scan_id])
    decisions.share(db, scan_id)
