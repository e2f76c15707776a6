"""Load rows as every output shows them: with subjects, verdicts and decisions applied."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from scansift.cache import unpack
from scansift.catalogue.codec import typed, unpack_scan
from scansift.catalogue.database import Database, marks
from scansift.catalogue.subjects import assignments
from scansift.classes import NON_HEAD, PICTURE
from scansift.findings import OF_FILES, RULES, UNKNOWN, Code, Finding
from scansift.judge.variants import variants_of
from scansift.records import Embedding, Guess, Result, Seen, Status, SubjectAssignment
from scansift.screening.result import Fault, ScreenResult

_OF_STATUS = {
    Status.OK: Code.REMARK,
    Status.REVIEW: Code.CLASS_IN_DOUBT,
    Status.UNKNOWN: Code.CLASS_IN_DOUBT,
    Status.SKIPPED: Code.NO_SCAN,
    Status.ERROR: Code.UNREADABLE,
}
_BESIDE_THE_LABEL = (Code.UNLISTED, *OF_FILES)

# Until it is screened itself, a scan bears the flag of its copy in another format.
_SELECT = """
SELECT number, origin, root, CAST(path AS TEXT), rows.id, state, status, rows.label,
    CAST(reason AS TEXT), model,
    CAST(duplicate_of AS TEXT), copy_conflict, CAST(conflicting_path AS TEXT), copy_group, damage,
    predecessor, former_guess, scans.label, CASE WHEN rejected THEN 0 ELSE good END, revision,
    readings.facts, code, CAST(detail AS TEXT), verdicts.facts, face, stripped, same_head,
    head_conflict,
    (SELECT CAST(path AS TEXT) FROM rows AS other WHERE other.number = rows.other_row),
    (SELECT CAST(path AS TEXT) FROM rows AS odd WHERE odd.visit = rows.visit AND odd.doubts_visit
     AND odd.counts AND odd.doubts_visit IS NOT rows.same_head AND rows.doubts_visit IS NULL),
    {bulk}
FROM rows LEFT JOIN readings USING (number) LEFT JOIN scans USING (id)
LEFT JOIN anatomy USING (id, geometry)
LEFT JOIN verdicts ON verdicts.rowid = coalesce(
    (SELECT rowid FROM verdicts WHERE id = rows.id AND geometry = rows.geometry),
    (SELECT verdicts.rowid FROM scans AS other JOIN verdicts USING (id)
     WHERE other.copy_group = scans.copy_group AND id != rows.id AND code = 'flagged')
)
WHERE number IN ({numbers})
"""
_OTHER_THUMBNAILS = "(SELECT thumbnails FROM readings AS other WHERE other.number = other_row)"


class _Stored(NamedTuple):
    """The columns of `_SELECT`."""

    number: int
    origin: bytes
    root: bytes
    path: str
    id: str | None
    state: str
    status: str
    label: str | None
    reason: str | None
    model: str | None
    duplicate_of: str | None
    copy_conflict: str | None
    conflicting_path: str | None
    copy_group: str | None
    damage: str | None
    predecessor: str | None
    former_guess: str | None
    chosen: str | None
    good: int | None
    revision: int | None
    facts: str | None
    verdict_code: str | None
    verdict_detail: str | None
    verdict_facts: str | None
    face: int | None
    stripped: int | None
    same_head: int | None
    head_conflict: str | None
    other_path: str | None
    odd_path: str | None
    scan: bytes | None
    embedding: bytes | None
    thumbnails: bytes | None
    pictures: bytes | None
    other_thumbnails: bytes | None


def load(
    db: Database,
    numbers: Sequence[int],
    *,
    scans: bool = False,
    embeddings: bool = False,
    pictures: bool = False,
) -> Iterator[Result]:
    """Yield those of the rows that exist, in the order given. See `Catalogue.numbered`."""
    wanted = {"scan": scans, "embedding": embeddings or pictures}
    wanted |= dict.fromkeys(("thumbnails", "pictures", _OTHER_THUMBNAILS), pictures)
    bulk = ", ".join(name if is_wanted else "NULL" for name, is_wanted in wanted.items())
    select = _SELECT.format(bulk=bulk, numbers=marks(numbers))
    stored = {values[0]: _Stored._make(values) for values in db.run(select, numbers)}
    subjects = assignments(db, numbers)
    return (_result(stored[number], subjects.get(number)) for number in numbers if number in stored)


def _result(stored: _Stored, assignment: SubjectAssignment | None) -> Result:
    guess = Guess(Status(stored.status), stored.label, stored.reason)
    good = None if stored.good is None else bool(stored.good)
    facts = json.loads(stored.facts or "{}") | json.loads(stored.verdict_facts or "{}")
    findings = tuple(_findings(stored, facts, guess, assignment))
    status, label = _status(guess, findings, stored.chosen, good), stored.chosen or guess.label
    reason = " ".join(filter(None, map(_sentence, findings))) or None
    reviewed = stored.chosen is not None
    seen = stored.id and Seen(stored.id, stored.revision or 0, status, reviewed, good, label or "")
    bulk = _bulk(stored, facts) | _of_head(stored, label)
    return (ScreenResult if stored.verdict_facts else Result)(
        path=stored.path,
        status=status,
        label=label,
        reason=reason,
        duplicate_of=stored.duplicate_of,
        id=stored.id,
        site=assignment.site if assignment else None,
        subject=assignment.subject if assignment else None,
        session=assignment.session if assignment else None,
        reviewed=reviewed,
        good=good,
        missing=stored.state == "missing",
        variants=variants_of(bulk.get("variant_rules", ()), label),
        seen=str(seen) if seen else None,
        findings=findings,
        copy_group=stored.copy_group,
        assignment=assignment,
        number=stored.number,
        origin=os.fsdecode(stored.origin),
        root=os.fsdecode(stored.root),
        model=stored.model,
        former_guess=stored.former_guess,
        guess=None if guess == (status, label, reason) else guess,
        **bulk,
    )


def _findings(
    stored: _Stored, facts: dict[str, Any], guess: Guess, assignment: SubjectAssignment | None
) -> Iterator[Finding]:
    """Yield them in the order in which `reason` gives them."""
    if stored.state == "missing":
        yield Finding(Code.MISSING)
    if stored.verdict_code:
        yield Finding(Code(stored.verdict_code), stored.verdict_detail)
    is_judged = facts.get("flagged") is not None
    if stored.predecessor and not (stored.predecessor == Code.FLAGGED and is_judged):
        yield Finding(Code.LIKE_REJECTED)
    if assignment and assignment.doubt:
        yield Finding(Code.SUBJECT_CONFLICT, assignment.doubt)
    if stored.copy_conflict:
        yield Finding(Code(stored.copy_conflict), stored.conflicting_path)
    if stored.head_conflict:
        yield Finding(Code(stored.head_conflict), stored.other_path)
    elif stored.odd_path and stored.id:
        yield Finding(Code.ODD_VISIT, stored.odd_path)
    if guess.reason or guess.status is not Status.OK:
        yield Finding(_OF_STATUS[guess.status], guess.reason)
    if doubts := facts.get("doubts"):
        geometry = " ".join(each for each in facts["assumed"] if each in doubts)
        yield Finding(Code.FAULTY_GEOMETRY if geometry else Code.FAULTY_FILES, geometry or doubts)
    if stored.damage:
        yield Finding(Code.DAMAGED, stored.damage)
    if assignment and assignment.note:
        yield Finding(Code.SUBJECT_NOTE, assignment.note)
    if assignment and assignment.unlisted:
        yield Finding(Code.UNLISTED)


def _sentence(finding: Finding) -> str | None:
    """A status with no explanation speaks for itself, and the model's tells of faulty files."""
    is_bare = finding.code in _OF_STATUS.values() and not finding.detail
    return None if is_bare or finding.code in OF_FILES else finding.sentence


def _status(
    guess: Guess, findings: Sequence[Finding], chosen: str | None, good: bool | None
) -> Status:
    """A status says how far the label can be trusted, so a chosen class is always `ok`."""
    if chosen:
        return Status.UNKNOWN if chosen == UNKNOWN else Status.OK
    rules = (RULES.get(each.code) for each in findings if each.code not in _BESIDE_THE_LABEL)
    is_doubted = any(rule and not (good and "good" in rule.lifted_by) for rule in rules)
    return Status.REVIEW if guess.status is Status.OK and is_doubted else guess.status


def _of_head(stored: _Stored, label: str | None) -> dict[str, Any]:
    """Return the fields that rest on the head's anatomy. A knee can be placed, too."""
    values: dict[str, Any] = {"same_head": stored.same_head and f"head-{stored.same_head}"}
    for name, value in {"face": stored.face, "stripped": stored.stripped}.items():
        values[name] = None if value is None or label in (NON_HEAD, PICTURE) else bool(value)
    is_unflagged = stored.verdict_facts and stored.verdict_code != Code.FLAGGED
    if stored.head_conflict == Code.MIRRORED and is_unflagged:
        values |= {"flagged": True, "fault": Fault.MIRRORED}
    if stored.other_thumbnails:
        slices = unpack(stored.other_thumbnails, tuple[bytes, ...])
        values["other_picture"] = slices[len(slices) // 2]
    return values


def _bulk(stored: _Stored, facts: dict[str, Any]) -> dict[str, Any]:
    values = typed(facts)
    if stored.scan:
        values["scan"] = unpack_scan(stored.scan)
    if stored.embedding:
        jpegs = unpack(stored.thumbnails, tuple[bytes, ...]) if stored.thumbnails else ()
        values["embedding"] = replace(unpack(stored.embedding, Embedding), thumbnails=jpegs)
    if stored.pictures:
        values |= typed(unpack(stored.pictures, dict))
    return values
