"""Convert the wanted scans, and plan each as filed, held, or present already."""

from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from scansift.errors import ScanError
from scansift.export import nifti
from scansift.export.bids import schema
from scansift.export.bids.admission import Wanted
from scansift.export.bids.dataset import as_json
from scansift.export.bids.draft import Draft, draft, sidecar_digest, tables_digest
from scansift.export.bids.entities import IMAGE_ENDING, Visit, parse_name
from scansift.export.bids.held import Held
from scansift.export.bids.names import NameCandidate, name_all
from scansift.export.bids.schema import GRADIENT_CORRECTION
from scansift.export.bids.sheet import EVERY_MRI
from scansift.export.convert import Converted, Order
from scansift.export.ledger import Record
from scansift.export.outcome import Action, Refusal, sentences
from scansift.export.plan import Plan
from scansift.export.workers import Workers
from scansift.io.faults import reading
from scansift.io.grouping import by_key
from scansift.judge.variants import rules_for
from scansift.records import Result

NO_PARTNER = "A scan that it belongs with is not filed."

_NO_M0 = "Its M0Type is Separate, and no M0 scan of its visit can be filed with it."
_PET_RULE = f"With PET, BIDS requires {GRADIENT_CORRECTION} of {EVERY_MRI}."


def convert_and_file(
    plan: Plan, wanted: Sequence[Wanted], rows: Sequence[Result], held: Held, workers: Workers
) -> None:
    """Convert ahead on the workers, and plan each visit once all its scans are ready."""
    by_id = {row.id: row for row in rows}
    filed = by_key(plan.by_image, Visit.of)
    rowless = {e.digest: e.image for e in plan.by_image.values() if not e.id or e.id not in by_id}
    done = 0
    for is_pet in (False, True):  # Whether PET can be filed depends on the MRI.
        some = [each for each in wanted if (each.role.folder == "pet") == is_pet]
        orders = [Order(e.row, plan.staging_path(IMAGE_ENDING), _given(e.answers)) for e in some]
        clashes = held.gradient_correction is None and any(
            each.lacks_gradient_correction if is_pet else parse_name(each.image)[1] == "pet"
            for each in plan.by_image.values()
        )
        answers = zip(some, workers.convert(orders), strict=True)
        for visit, group in groupby(answers, lambda pair: pair[0].visit):
            pairs = sorted(group, key=lambda pair: pair[0].role.leader is not None)
            new = list(_changed(plan, visit, pairs, rowless))
            records = filter(None, map(plan.by_image.get, sorted(filed.get(visit, ()))))
            scans = {
                each.id or each.image: NameCandidate.of_record(each, by_id.get(each.id), plan)
                for each in records
            }
            _VisitPlanner(plan, held, visit, scans, clashes).file(new)
            for each, converted in pairs:
                staged = plan.staged.get(plan.outcomes[each.row.number].destination or "")
                if isinstance(converted, Converted) and converted.image != staged:
                    converted.image.unlink(missing_ok=True)
            workers.progress("Converting scans", done := done + len(pairs), len(wanted))


def _given(answers: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in answers.items() if schema.is_defined(name)}


def _changed(
    plan: Plan,
    visit: Visit,
    pairs: Sequence[tuple[Wanted, Converted | Refusal]],
    rowless: dict[str, str],
) -> Iterator[tuple[Draft, Record]]:
    """Settle the scans that cannot be filed or are filed already, and yield the others.

    Args:
        rowless: The filed images that have no row, by digest. One may be a scan in another format.

    Yields:
        A draft and its record, whose files are those of its former name if it had one.
    """
    unrecorded = _unrecorded(plan, visit)
    for (_, row, role, answers, started), converted in pairs:
        old = plan.by_id.get(started.id)
        try:
            if isinstance(converted, Refusal):
                raise converted
            if same := not old and unrecorded.get(converted.digest):
                raise Refusal(Action.LEFT_OUT, f"The data set has it already, as {same}.")
            made = draft(row, role, converted, answers)
        except Refusal as refusal:
            if old and refusal.action is Action.ERROR:  # What was filed is still that scan.
                plan.settle(row, Action.PRESENT, refusal.reason, old.image)
            else:
                plan.refuse(row, refusal)
            continue
        record = _completed(started, made)
        if (old := old or plan.by_image.get(rowless.pop(record.digest, ""))) is None:
            yield made, record
            continue
        record = replace(record, files=old.files, family=old.family)
        is_same = Visit.of(old.image) == visit and _is_unchanged(old, record, made)
        if not is_same or role.leader in plan.withdrawn:
            plan.withdraw(old, row)
            yield made, record
            continue
        plan.by_id.pop(old.id, None)
        lacked = old.lacks_gradient_correction
        key = record.key and (old.key or record.key)
        plan.keep(replace(record, links=old.links, key=key, lacks_gradient_correction=lacked))
        plan.settle(row, Action.PRESENT, destination=old.image)


def _unrecorded(plan: Plan, visit: Visit) -> dict[str, str]:
    """Return a visit's images that a person renamed or put there, by their digests."""
    found = {}
    for path in plan.ledger.files_under("/".join(visit.parts), "*/*.nii*"):
        if plan.ledger.records.keys().isdisjoint({path, f"{path}.gz"}):
            with suppress(ScanError), reading():
                found[nifti.digest(plan.ledger.root / path)] = path
    return found


def _completed(record: Record, draft: Draft) -> Record:
    """Add to a record what its scan turned out to be."""
    return replace(
        record,
        digest=draft.converted.digest,
        tables=tables_digest(draft.suffix, draft.tables.values(), draft.sidecar),
        sidecar=sidecar_digest(draft.sidecar),
        needs=draft.needs,
        intended_for=draft.intended_for,
        lacks_gradient_correction=GRADIENT_CORRECTION in draft.lacks()[0],
    )


def _is_unchanged(old: Record, new: Record, draft: Draft) -> bool:
    """Tell whether a new conversion would file the same as is filed."""
    entities, suffix = parse_name(old.image)
    return (
        (old.label, old.digest, old.tables, suffix)
        == (new.label, new.digest, new.tables, draft.suffix)
        and old.sidecar in ("", new.sidecar)
        and old.needs in ((), new.needs)
        and draft.entities.get("echo") in (None, entities.get("echo"))
        and draft.entities.get("part", "mag") == entities.get("part", "mag")
        and _variants_named(draft.row, draft.entities) <= _variants_named(draft.row, entities)
    )


def _variants_named(row: Result, entities: Mapping[str, str]) -> set[str]:
    """Return the labels of those of a scan's variants that a name has."""
    labels = (rule.bids[1] for rule in rules_for(row.variant_rules, row.label))
    return {label for label in labels if label in " ".join(entities.values())}


@dataclass(frozen=True)
class _VisitPlanner:
    """Names the new scans of one visit.

    Attributes:
        scans: The visit's filed scans by id, to which the new ones are added.
        clashes: Whether the data set has PET, for MRI, or MRI that lacks a value, for PET. The two
            cannot share a data set, so the later one waits.
    """

    plan: Plan
    held: Held
    visit: Visit
    scans: dict[str, NameCandidate]
    clashes: bool

    def file(self, new: Sequence[tuple[Draft, Record]]) -> None:
        """Plan each scan as filed or held."""
        scans = self.scans
        drafts = {draft.id: draft for draft, _ in new}
        records = {draft.id: record for draft, record in new}
        for each in sorted(drafts.values(), key=lambda each: _depth(each, drafts)):
            if reason := self._complete_from_leader(each, drafts):
                self.plan.settle(each.row, Action.HELD, reason)
            elif not self._hold_if_lacking(each):
                scans[each.id] = NameCandidate.of_draft(each)
        while lonely := [each for each in drafts.values() if _lacks_partner(each, scans)]:
            for each in lonely:
                del scans[each.id]
                reason = _NO_M0 if each.suffix == "asl" and not each.leader else NO_PARTNER
                self.plan.settle(each.row, Action.HELD, reason)

        ready = [each for each in drafts.values() if each.id in scans]
        self._name(ready, records)
        for each in sorted(ready, key=lambda each: (_depth(each, drafts), scans[each.id].order)):
            if each.leader:
                part = {key: each.entities[key] for key in {"part"} & each.entities.keys()}
                scans[each.id].entities = {**(scans[each.leader].entities or {}), **part}
            self._add(each, records[each.id])

    def _complete_from_leader(self, draft: Draft, drafts: Mapping[str, Draft]) -> str | None:
        """Give a companion its leader's task and tables, or say why it cannot join that."""
        if (leader := self.scans.get(draft.leader or "")) is None:
            # Only its run is asked for the task.
            return NO_PARTNER if draft.leader and draft.folder == "func" else None
        directions = {each.sidecar.get("PhaseEncodingDirection") for each in (draft, leader)}
        if draft.suffix == "sbref" and len(directions - {None}) > 1:
            return "Its run has another phase encoding."
        draft.sidecar |= {key: leader.sidecar[key] for key in {"TaskName"} & {*leader.sidecar}}
        if draft.suffix == leader.suffix and (with_tables := drafts.get(draft.leader or "")):
            draft.tables = draft.tables or with_tables.tables
        return None

    def _hold_if_lacking(self, draft: Draft) -> bool:
        """Hold a scan if it lacks a required value, and say whether it does."""
        names, reason = draft.lacks()
        if self.clashes and (draft.folder == "pet" or GRADIENT_CORRECTION in names):
            self.held.sheet.ask(EVERY_MRI, [GRADIENT_CORRECTION])
            reason = sentences(reason, _PET_RULE)
        if reason:
            questions = [name for name in names if name != GRADIENT_CORRECTION]
            image = self.held.hold(self.visit, draft, questions)
            self.plan.settle(draft.row, Action.HELD, reason, image)
        return bool(reason)

    def _name(self, drafts: Sequence[Draft], records: Mapping[str, Record]) -> None:
        """Name the scans that follow no other. One that is filed anew gets its old name back."""
        claimed: set[str] = set()

        def is_free(scan: NameCandidate) -> bool:
            stem = self.visit.prefix(scan.folder, scan.suffix, scan.entities or {}) + scan.suffix
            files = (stem + ending for ending in (IMAGE_ENDING, ".json"))
            is_taken = stem in claimed or any(map(self.plan.locate, files))
            claimed.add(stem)
            return not is_taken

        for each in drafts:
            former, scan = records[each.id], self.scans[each.id]
            if former.files and former.family == self._family(each) and not each.leader:
                scan.entities = parse_name(former.image)[0]
                scan.entities = scan.entities if is_free(scan) else None
        followers = {each.id for each in drafts if each.leader}
        name_all([scan for key, scan in self.scans.items() if key not in followers], is_free)

    def _add(self, draft: Draft, record: Record) -> None:
        prefix = self.visit.prefix(draft.folder, draft.suffix, self.scans[draft.id].entities or {})
        texts = {f"{draft.suffix}.json": as_json(draft.sidecar), **draft.tables}
        texts = {prefix + ending: text for ending, text in texts.items()}
        files = (f"{prefix}{draft.suffix}{IMAGE_ENDING}", *texts)
        record = replace(record, files=files, family=self._family(draft))
        try:
            self.plan.add(record, draft.converted.image, texts)
        except Refusal as refusal:
            self.plan.refuse(draft.row, refusal)
        else:
            notes = sentences(*draft.converted.notes, *draft.doubted.values())
            self.plan.settle(draft.row, Action.FILED, notes, record.image)

    def _family(self, draft: Draft) -> str:
        return self.visit.prefix(draft.folder, draft.suffix, draft.entities) + draft.suffix


def _lacks_partner(draft: Draft, ready: Container[str]) -> bool:
    return draft.id in ready and any(each not in ready for each in draft.needs)


def _depth(draft: Draft, drafts: Mapping[str, Draft]) -> int:
    """Count the scans that must have their names before this one."""
    leader = drafts.get(draft.leader or "")
    return 1 + _depth(leader, drafts) if leader else int(draft.leader is not None)
