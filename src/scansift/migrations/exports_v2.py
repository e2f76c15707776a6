"""Read the export folders of 0.2.0, and clear them of what must not be handed over.

Their records hold unkeyed hashes of paths, and they keep withdrawn scans. `bids_v2` has what only
data sets need.
"""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from scansift.export.ledger import History, hashed
from scansift.export.named.picks import visit_of
from scansift.export.plan import Plan
from scansift.export.snapshot import Snapshot
from scansift.io.subjects import pseudonym
from scansift.records import Result


def upgrade_record(stored: dict[str, Any], history: History) -> dict[str, Any]:
    """Key or drop a record's hashes of its source, and move its decision into the history."""
    if stored.get("decided_in") and stored["id"]:
        history.labels.setdefault(hashed(stored["id"]), (stored["label"], stored["decided_in"]))
    places = [pseudonym(each) for each in stored.get("places", ())]
    return stored | {"source": "", "disk": None, "places": places}


def upgrade_named_record(stored: dict[str, Any], history: History) -> dict[str, Any]:
    """Do the same for a record of `export`, which also has a hash of its visit's names."""
    return upgrade_record(stored, history) | {"family": pseudonym(stored["family"])}


def clean_named_folder(plan: Plan, rows: Sequence[Result], results: Snapshot) -> None:
    """Withdraw the hidden scans and the table's copy, and tell which visit each record is of.

    The table itself is withdrawn like one that was edited, as the history has no hash of it.
    """
    ledger = plan.ledger
    hidden = ledger.files_under(f"{ledger.state_dir}/withdrawn")
    plan.withdraw_files(f"{ledger.state_dir}/export.csv", *hidden)
    unnamed = [record for record in plan.by_image.values() if record.person is None]
    owners = (*results.owners.values(), *(row.assignment for row in rows))
    assignments = {each for each in owners if unnamed and each}
    visits = {pseudonym(hashed((each.person, each.session))): each for each in assignments}
    for record in unnamed:
        if visit := visits.get(record.family):
            plan.keep(replace(record, person=visit.person, family=visit_of(visit)))
