"""Keep faces out of an export that is to have none. Both layouts use this."""

from dataclasses import replace

import msgspec

from scansift.export.plan import Plan
from scansift.export.selection import with_finding
from scansift.export.snapshot import Snapshot
from scansift.findings import RULES, Code


def without_faces(plan: Plan, results: Snapshot) -> Snapshot:
    """Bar each row that may show a face, and withdraw each such scan that has no row."""
    known = {row.id for row in results.rows}
    for record in list(plan.by_image.values()):
        if record.id not in known and record.face is not False:
            plan.withdraw(record)
            plan.remarks[record.id] = RULES[Code.FACE].summary
    rows = [with_finding(e, Code.FACE) if e.id and e.face is not False else e for e in results.rows]
    return replace(results, rows=rows)


def record_faces(plan: Plan, results: Snapshot) -> None:
    """Have each record say what its row does, for the day when it has none."""
    faces = {row.id: row.face for row in results.rows}
    for record in list(plan.by_image.values()):
        plan.keep(msgspec.structs.replace(record, face=faces.get(record.id, record.face)))
