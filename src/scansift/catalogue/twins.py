"""Find twins: one scan in two formats, and so under two ids."""

import json
from collections.abc import Sequence
from dataclasses import replace

from scansift.catalogue import rows
from scansift.catalogue.database import Database
from scansift.catalogue.reopening import reopen
from scansift.catalogue.store import ROWS_AT_ONCE, Catalogue
from scansift.errors import ScanError
from scansift.prep.digest import voxel_digest
from scansift.records import Guess, Result, Scan, Status
from scansift.runner import Runner

_SUSPECTS = """
SELECT min(number) FROM scans JOIN rows USING (id)
WHERE voxels IS NULL AND fingerprint IN (
    SELECT own.fingerprint FROM json_each(?) AS given CROSS JOIN rows ON number = given.value
    CROSS JOIN scans AS own ON own.id = rows.id
    WHERE EXISTS (SELECT * FROM scans WHERE fingerprint = own.fingerprint AND id != own.id)
)
GROUP BY id
"""


def link_twins(runner: Runner, catalogue: Catalogue, new: Sequence[int]) -> None:
    """Decode every voxel, but only where a new scan's sampled slices equal another's."""
    numbers = catalogue.db.column(_SUSPECTS, [json.dumps(new)])
    for start in range(0, len(numbers), ROWS_AT_ONCE):
        suspects = list(catalogue.numbered(numbers[start : start + ROWS_AT_ONCE], scans=True))
        with reopen(suspects, runner) as scans:
            readable = {at: each for at, each in enumerate(scans) if isinstance(each, Scan)}
            answers = runner.map(
                voxel_digest,
                [*readable.values()],
                key="voxels",
                returns=str,
                stage="Comparing scans",
            )
            digests = dict(zip(readable, answers, strict=True))
        with catalogue.db.transaction():
            for at, digest in digests.items():
                if isinstance(digest, ScanError):
                    _doubt(catalogue.db, suspects[at], digest)
                else:
                    _link(catalogue.db, suspects[at], digest)


def _link(db: Database, row: Result, voxels: str) -> None:
    """Twins share their decisions."""
    db.run("INSERT OR IGNORE INTO unsettled (number) VALUES (?)", [row.number])
    db.run("UPDATE scans SET voxels = ? WHERE id = ?", [voxels, row.id])
    db.run(
        "UPDATE scans SET"
        " label = coalesce(label, (SELECT min(label) FROM scans WHERE voxels = ?1)),"
        " good = coalesce(good, (SELECT min(good) FROM scans WHERE voxels = ?1))"
        " WHERE voxels = ?1",
        [voxels],
    )


def _doubt(db: Database, row: Result, error: ScanError) -> None:
    """The fault lies in a slice that was not sampled."""
    status, label, reason = row.guess or (row.status, row.label, row.reason)
    sentence = f"Some of its slices could not be read. {error}"
    if row.number and sentence not in (reason or ""):
        status = Status.REVIEW if status is Status.OK else status
        guess = Guess(status, label, f"{reason or ''} {sentence}".strip())
        rows.store_guess(db, row.number, replace(row, guess=guess))
