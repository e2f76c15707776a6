"""Carry one visit's converted scans into the data set."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from scansift.errors import ScanError
from scansift.export import nifti
from scansift.export.bids.dataset import as_json, read_json
from scansift.export.bids.draft import Draft, tables_digest
from scansift.export.bids.entities import IMAGE_ENDING, Visit, parse_name
from scansift.export.bids.held import Held
from scansift.export.bids.links import LINKING, links_in
from scansift.export.bids.names import Namesake, name_all
from scansift.export.bids.schema import GRADIENT_CORRECTION
from scansift.export.bids.sheet import EVERY_MRI
from scansift.export.ledger import Ledger, Record, hashed
from scansift.export.outcome import Action, Exported, Refusal, outcome_of, sentences
from scansift.io.faults import reading

_URI = "bids::"
_ADDED = ("events.*", "physio.*", "stim.*", "recording-*")
_NO_M0 = "Its M0Type is Separate, and no M0 scan of its visit can be filed with it."
NO_PARTNER = "A scan that it belongs with is not filed."


class Filer:
    """The data set's scans, visit by visit."""

    def __init__(self, ledger: Ledger, held: Held) -> None:
        self.moved: dict[str, str] = {}
        """What was said of each scan that this run withdrew, by id."""
        self.gradient_correction = held.sheet.answers(EVERY_MRI).get(GRADIENT_CORRECTION)
        self._ledger = ledger
        self._held = held
        self._withdrawn: list[Record] = []
        self._unrecorded: dict[Visit, dict[str, str]] = {}
        self._images: defaultdict[Visit, set[str]] = defaultdict(set)
        self._pet: set[str] = set()
        self._lacking_correction: set[str] = set()
        for record in ledger.by_image.values():
            self._note(record)

    def withdraw(self, record: Record) -> str:
        """Move a scan's files aside, and say where they went."""
        self.moved[record.id] = self._ledger.withdraw(record)
        self._withdrawn.append(record)
        for images in (self._images[Visit.of(record.image)], self._pet, self._lacking_correction):
            images.discard(record.image)
        return self.moved[record.id]

    def withdraw_events(self) -> None:
        """Move what a person added to a withdrawn run, lest it pass for that of the next one."""
        root = self._ledger.root
        for old in self._withdrawn:
            prefix, is_run, _ = old.image.partition(f"_bold{IMAGE_ENDING}")
            now = self._ledger.by_image.get(old.image)
            if is_run and not (now and now.id == old.id):
                files = (file for ending in _ADDED for file in root.glob(f"{prefix}_{ending}"))
                if paths := [file.relative_to(root).as_posix() for file in files]:
                    self._ledger.set_aside(*paths)

    def withdraw_orphans(self, visits: Iterable[Visit] | None = None) -> None:
        """Withdraw the companions of scans that are gone, and theirs in turn."""
        for visit in list(self._images) if visits is None else visits:
            filed = self._ledger.by_id.keys()
            while orphans := [e for e in self._records(visit) if not filed >= {*e.needs}]:
                for record in orphans:
                    self.withdraw(record)

    def unrecorded(self, visit: Visit) -> dict[str, str]:
        """Return a visit's images that a person renamed or put there, by their digests."""
        if visit not in self._unrecorded:
            found, root = self._unrecorded.setdefault(visit, {}), self._ledger.root
            for file in root.joinpath(*visit.parts).glob("*/*.nii*"):
                if not self._ledger.is_recorded(path := file.relative_to(root).as_posix()):
                    with suppress(ScanError), reading():
                        found[nifti.digest(file)] = path
        return self._unrecorded[visit]

    def file(self, visit: Visit, new: Sequence[tuple[Draft, Record]]) -> Iterator[Exported]:
        """File or hold each scan.

        Args:
            new: Each with its record, whose files are those of its former name, if it had one.
        """
        drafts = {draft.id: draft for draft, _ in new}
        records = {draft.id: record for draft, record in new}
        scans = {each.id or each.image: self._filed(each) for each in self._records(visit)}
        for draft in sorted(drafts.values(), key=lambda each: _depth(each, drafts)):
            if refused := self._check(visit, draft, drafts, scans):
                yield refused
            else:
                scans[draft.id] = _namesake(draft)
        while lonely := [each for each in drafts.values() if _is_lonely(each, scans)]:
            for draft in lonely:
                del scans[draft.id]
                reason = _NO_M0 if draft.suffix == "asl" and not draft.leader else NO_PARTNER
                yield outcome_of(draft.row, Action.HELD, reason)

        ready = [draft for draft in drafts.values() if draft.id in scans]
        self._name(visit, ready, records, scans)
        for draft in sorted(ready, key=lambda each: (_depth(each, drafts), scans[each.id].order)):
            scan = scans[draft.id]
            if draft.leader:
                scan.entities = {**(scans[draft.leader].entities or {}), **_own_part(draft)}
            yield self._put(visit, draft, scan, records[draft.id])

    def link(self) -> None:
        """Bring each `IntendedFor` up to date. Entries that a person added or removed stay so."""
        for visit in list(self._images):
            records = self._records(visit)
            if not any(parse_name(each.image)[1] in LINKING for each in records):
                continue
            scans = {each.image: self._filed(each) for each in records}
            for image, targets in links_in(records, scans).items():
                record = self._ledger.by_image[image]
                if list(record.links) != targets:
                    self._relink(record, targets)

    def _relink(self, record: Record, targets: list[str]) -> None:
        if (sidecar := read_json(self._ledger.root / record.files[1])) is None:
            return
        stated = sidecar.pop("IntendedFor", None) or []
        gone = {_URI + each for each in record.links if each not in targets}
        kept = [
            each for each in ([stated] if isinstance(stated, str) else stated) if each not in gone
        ]
        added = [_URI + each for each in targets if each not in record.links]
        if links := list(dict.fromkeys(kept + added)):
            sidecar["IntendedFor"] = links
        self._ledger.write(record.files[1], as_json(sidecar))
        self._ledger.keep(replace(record, links=tuple(targets)))

    def _check(
        self, visit: Visit, draft: Draft, drafts: dict[str, Draft], scans: dict[str, Namesake]
    ) -> Exported | None:
        """Complete a scan from its leader, and hold it if it still lacks a value."""
        if leader := scans.get(draft.leader or ""):
            if draft.suffix == "sbref" and _differ("PhaseEncodingDirection", draft, leader):
                return outcome_of(draft.row, Action.HELD, "Its run has another phase encoding.")
            draft.sidecar |= {key: leader.sidecar[key] for key in {"TaskName"} & {*leader.sidecar}}
            if draft.suffix == leader.suffix and (with_tables := drafts.get(draft.leader or "")):
                draft.tables = draft.tables or with_tables.tables
        elif draft.leader and draft.folder == "func":  # Only its run is asked for the task.
            return outcome_of(draft.row, Action.HELD, NO_PARTNER)
        names, reason = draft.lacks()
        questions = [name for name in names if name != GRADIENT_CORRECTION]
        if self.gradient_correction is None and self._clashes(draft, GRADIENT_CORRECTION in names):
            self._held.sheet.ask(EVERY_MRI, [GRADIENT_CORRECTION])
            reason = sentences(
                reason, f"With PET, BIDS requires {GRADIENT_CORRECTION} of {EVERY_MRI}."
            )
        if reason is None:
            return None
        return outcome_of(draft.row, Action.HELD, reason, self._held.hold(visit, draft, questions))

    def _clashes(self, draft: Draft, lacks_correction: bool) -> bool:
        """PET and MRI that does not state it cannot share a data set, so the later one waits."""
        others = (
            self._lacking_correction if draft.folder == "pet" else lacks_correction and self._pet
        )
        return bool(others)

    def _name(
        self,
        visit: Visit,
        drafts: Sequence[Draft],
        records: dict[str, Record],
        scans: dict[str, Namesake],
    ) -> None:
        claimed: set[str] = set()

        def is_free(scan: Namesake) -> bool:
            stem = visit.prefix(scan.folder, scan.suffix, scan.entities or {}) + scan.suffix
            taken = stem in claimed or any(
                self._ledger.has(stem + e) for e in (IMAGE_ENDING, ".json")
            )
            claimed.add(stem)
            return not taken

        for draft in drafts:
            former, scan = records[draft.id], scans[draft.id]
            if former.files and former.family == _family(visit, draft) and not draft.leader:
                scan.entities = parse_name(former.image)[0]
                scan.entities = scan.entities if is_free(scan) else None
        followers = {draft.id for draft in drafts if draft.leader}
        name_all([scan for key, scan in scans.items() if key not in followers], is_free)

    def _put(self, visit: Visit, draft: Draft, scan: Namesake, record: Record) -> Exported:
        prefix = visit.prefix(draft.folder, draft.suffix, scan.entities or {})
        texts = {f"{draft.suffix}.json": as_json(draft.sidecar), **draft.tables}
        texts = {prefix + ending: text for ending, text in texts.items()}
        files = (f"{prefix}{draft.suffix}{IMAGE_ENDING}", *texts)
        record = replace(record, files=files, family=_family(visit, draft))
        try:
            self._ledger.put(record, draft.converted.image, texts)
        except Refusal as refusal:
            return outcome_of(draft.row, refusal.action, refusal.reason)
        self._note(record)
        self._held.release(draft.id, has_other_copy=True)
        notes = sentences(*draft.converted.notes, *draft.doubted.values())
        return outcome_of(draft.row, Action.FILED, notes, record.image)

    def _records(self, visit: Visit) -> list[Record]:
        return [self._ledger.by_image[image] for image in sorted(self._images[visit])]

    def _note(self, record: Record) -> None:
        self._images[Visit.of(record.image)].add(record.image)
        if parse_name(record.image)[1] == "pet":
            self._pet.add(record.image)
        if record.lacks_gradient_correction:
            self._lacking_correction.add(record.image)

    def _filed(self, record: Record) -> Namesake:
        entities, suffix = parse_name(record.image)
        header = None
        with suppress(ScanError), reading():
            header = nifti.read_header(self._ledger.root / record.image)
        sidecar = read_json(self._ledger.root / record.files[1]) or {}
        folder, own = record.image.split("/")[-2], parse_name(record.family)[0]
        return Namesake(folder, suffix or "", own, sidecar, header, entities=entities)


def described(record: Record, draft: Draft) -> Record:
    """Add to a record what its scan turned out to be."""
    versions = {"ConversionSoftware": None, "ConversionSoftwareVersion": None}
    ends = (parse_name(name) for name in draft.converted.intended_for)
    return replace(
        record,
        digest=draft.converted.digest,
        tables=tables_digest(draft.suffix, draft.tables.values(), draft.sidecar),
        sidecar=hashed(draft.sidecar | versions),
        needs=draft.needs,
        intended_for=tuple(
            "_".join([*map("-".join, own.items()), f"{kind}"]) for own, kind in ends
        ),
        lacks_gradient_correction=GRADIENT_CORRECTION in draft.lacks()[0],
    )


def is_unchanged(old: Record, new: Record, draft: Draft) -> bool:
    """Tell whether a new conversion would file the same. Version 1 knew no sidecar or partner."""
    entities, suffix = parse_name(old.image)
    return (
        (old.label, old.digest, old.tables, suffix)
        == (new.label, new.digest, new.tables, draft.suffix)
        and old.sidecar in ("", new.sidecar)
        and old.needs in ((), new.needs)
        and draft.entities.get("echo") in (None, entities.get("echo"))
    )


def _is_lonely(draft: Draft, ready: Container[str]) -> bool:
    return draft.id in ready and any(each not in ready for each in draft.needs)


def _namesake(draft: Draft) -> Namesake:
    plane = draft.row.plane or ""
    return Namesake(draft.folder, draft.suffix, draft.entities, draft.sidecar, draft.header, plane)


def _family(visit: Visit, draft: Draft) -> str:
    return visit.prefix(draft.folder, draft.suffix, draft.entities) + draft.suffix


def _depth(draft: Draft, drafts: dict[str, Draft]) -> int:
    """Count the scans that must have their names before this one."""
    leader = drafts.get(draft.leader or "")
    return 1 + _depth(leader, drafts) if leader else int(draft.leader is not None)


def _own_part(draft: Draft) -> dict[str, str]:
    return {"part": draft.entities["part"]} if "part" in draft.entities else {}


def _differ(name: str, draft: Draft, leader: Namesake) -> bool:
    values: set[Any] = {draft.sidecar.get(name), leader.sidecar.get(name)}
    return len(values - {None}) > 1
