"""Judge each T1w by its place in its study: before the first series with agent, or after it."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple, Self

from scansift.cache import unpack
from scansift.catalogue import rows
from scansift.catalogue.codec import unpack_scan
from scansift.catalogue.database import Database
from scansift.catalogue.store import Catalogue
from scansift.classes import PERFUSION, T1, T1_POST
from scansift.judge.contrast import AgentOrder, Contrast, contrast_evidence
from scansift.judge.facts import is_derived
from scansift.judge.model import Model
from scansift.judge.rows import judge
from scansift.records import Embedding, Scan

_DAY_S = 86_400
_CLOCK = re.compile(r"(\d\d?):?(\d\d):?(\d\d?(?:\.\d+)?)")


class Place(NamedTuple):
    """When a series was taken: its time of day and its number, as far as they tell."""

    time_s: float | None
    number: float | None

    @classmethod
    def of(cls, scan: Scan) -> Self:
        """Read a scan's place. A reformat is numbered when it is computed, not as it was taken."""
        clock = _CLOCK.fullmatch(str(scan.header.get("AcquisitionTime")))
        time_s = int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3]) if clock else None
        number = None if is_derived(scan.header) else scan.header.get("SeriesNumber")
        return cls(time_s or None, number)

    def lead(self, other: Self) -> float:
        """Return a positive number if this came after the other, a negative if before, else 0."""
        if self.time_s and other.time_s and self.time_s != other.time_s:
            return (self.time_s - other.time_s + _DAY_S / 2) % _DAY_S - _DAY_S / 2  # over midnight
        return self.number - other.number if self.number and other.number else 0


Injections = Mapping[str | None, list[Place]]
"""A study's series with agent, by patient: an anonymiser may give several people one study."""


def order_finder(db: Database) -> Callable[[Scan], AgentOrder | None]:
    """Return a function that places scans in their stored studies, and keeps the last few."""
    injections = lru_cache(maxsize=64)(partial(_injections, db))

    def find(scan: Scan) -> AgentOrder | None:
        study = scan.patient and scan.patient.study
        return _order(scan, injections(study)) if study else None

    return find


def judge_changed_studies(catalogue: Catalogue, model: Model) -> None:
    """Judge again the T1w of each study that has gained or lost a row, before it is reconciled.

    The outcome depends only on the rows that the study then has, not on how they arrived.
    """
    db = catalogue.db
    with db.transaction():
        for study, changed in _changed_studies(db):
            members = f"counts AND number IN ({_MEMBERS})"
            candidates = db.run(
                f"SELECT number, dirty FROM rows WHERE {members} AND label IN (?3, ?4)"
                " AND model = ?5 AND NOT pixels_only",
                [study, json.dumps(changed), T1, T1_POST, model.version],
            )
            if not candidates:
                continue
            injections = _injections(db, study, changed)
            # A row that has just been stored was judged as if its study had no agent.
            numbers = [number for number, is_new in candidates if injections or not is_new]
            for row in catalogue.numbered(numbers, scans=True, embeddings=True):
                if row.scan and row.embedding and row.number:
                    guess = judge(
                        row.scan, row.embedding, model, order=_order(row.scan, injections)
                    )
                    before = (*(row.guess or (row.status, row.label, row.reason)), row.confidence)
                    if before != (guess.status, guess.label, guess.reason, guess.confidence):
                        guess = replace(guess, path=row.path, model=model.version)
                        rows.store_prediction(db, row.number, guess)


# A row gets its `study_key` when it is reconciled, so the new ones are named one by one.
_MEMBERS = (
    "SELECT number FROM rows WHERE study_key = ?1 AND NOT dirty"
    " UNION SELECT value FROM json_each(?2)"
)


def _changed_studies(db: Database) -> Iterator[tuple[str, list[int]]]:
    """Yield each study that has dirty rows, with their numbers, holding few at a time."""
    db.run(
        "CREATE TEMP TABLE changed_studies AS SELECT json_extract(patient, '$.study') AS study,"
        " json_group_array(number) FROM rows WHERE dirty AND study IS NOT NULL GROUP BY study"
    )
    last, select = 0, "SELECT rowid, * FROM changed_studies WHERE rowid > ? ORDER BY rowid LIMIT 64"
    while some := db.run(select, [last]):
        last = some[-1][0]
        yield from ((study, json.loads(numbers)) for _, study, numbers in some)
    db.run("DROP TABLE changed_studies")


def _injections(db: Database, study: str, changed: Sequence[int] = ()) -> Injections:
    """Place the study's MR series that are said to have agent, or that show its bolus."""
    places = defaultdict(list)
    for packed, embedding in db.run(
        "SELECT scan, CASE WHEN label = ?3 THEN embedding END FROM rows JOIN readings"
        f" USING (number) WHERE counts AND scan IS NOT NULL AND number IN ({_MEMBERS})",
        [study, json.dumps(changed), PERFUSION],
    ):
        scan = unpack_scan(packed)
        is_stated = contrast_evidence(scan).stated is Contrast.GIVEN
        has_bolus = embedding is not None and unpack(embedding, Embedding).bolus
        if (is_stated or has_bolus) and scan.header.get("Modality", "MR") == "MR":
            places[scan.patient.id if scan.patient else None].append(Place.of(scan))
    return places


def _order(scan: Scan, injections: Injections) -> AgentOrder | None:
    own, place = injections.get(scan.patient.id if scan.patient else None, []), Place.of(scan)
    leads = [place.lead(each) for each in own]
    if any(lead > 0 for lead in leads):
        return "after"
    return "before" if leads and all(lead < 0 for lead in leads) else None
