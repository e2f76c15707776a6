"""One screening of a catalogue's scans: choose references, judge, and record the verdicts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from scansift.api.feature_store import FeatureStore
from scansift.catalogue.verdicts import Basis, Verdict, marked_rows, screened_rows
from scansift.errors import ScansiftError
from scansift.findings import Code, Finding
from scansift.patient import hash_fields
from scansift.records import Result, Status
from scansift.screening import rows
from scansift.screening.assessment import Assessment, assess, assess_archive, own_group
from scansift.screening.baselines import fit_baseline
from scansift.screening.check import Family
from scansift.screening.groups import (
    Grouping,
    ReferenceGroup,
    find_groups,
    given_groups,
    saved_groups,
)
from scansift.screening.profile import Profile
from scansift.screening.qc_scan import QcScan, QcScans, distinct
from scansift.screening.references import FEWEST_REFERENCES
from scansift.screening.result import ScreenResult
from scansift.screening.selection import MARKED_BAD

Assessments = Mapping[int, Assessment | None]
"""By row number. None marks a scan that cannot be judged."""


@dataclass
class Screener:
    """Judges once: against a profile, against given references, or else against found ones.

    Attributes:
        references: A profile, or the numbers of the rows that hold given references.
        is_told: Whether the user has just chosen these, or chosen to have none. If not, a verdict
            that rests on other references of theirs stays as it is.
        warnings: What is wrong with the references, in sentences.
        notices: What else the user should know.
        groups: The references that `judge` used.
    """

    store: FeatureStore
    references: Profile | Sequence[int] | None = None
    is_told: bool = True
    warnings: list[str] = field(default_factory=list, init=False)
    notices: list[str] = field(default_factory=list, init=False)
    groups: list[ReferenceGroup] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self._catalogue, self._rate = self.store.catalogue, self.store.checks.false_alarm_rate
        self._numbers: dict[str, int] = {}  # a row of each scan that was met, by its id
        self._given: QcScans = ()
        if isinstance(self.references, Profile):
            self._given = [each for g in self.references.groups for each in g.references.scans]
        elif self.references is not None:
            self._given = self._read_references(self.references)
        # Not their ids, which a profile of format 1 lacks.
        sketches = sorted(each.features.vectors["sketch"].tobytes() for each in self._given)
        self._name = hash_fields(*sketches) if sketches else None

    def judge(self, numbers: Sequence[int], *, strict: bool, whole: bool = False) -> None:
        """Judge these rows, and record the verdicts.

        Args:
            strict: Whether all should be like the user's references, whatever their class. A scan
                that was once held to the same references in this way still is.
            whole: Whether they are a whole folder, where an unjudged scan keeps its status.
        """
        earlier = screened_rows(self._catalogue.db)
        scans = self._scans(numbers)
        was_strict = Basis(self._name, strict=True)
        held = {n for n in scans if self._name and (strict or earlier.get(n) == was_strict)}
        # Marked scans have a say, and so do earlier deliveries where references are to be found.
        related = {*marked_rows(self._catalogue.db), *(earlier if len(held) < len(scans) else ())}
        others = {**self._scans(sorted(related - {*numbers})), **scans}
        chosen = self._chosen(distinct(others.values()))
        self.groups = list(chosen.groups)
        found = self._assessed(scans, others, held)
        bases = {n: self._basis(each, n in held, chosen.groups) for n, each in found.items()}
        due = [n for n in numbers if self._may_replace(earlier.get(n), bases.get(n))]
        if kept := len(numbers) - len(due):
            self.notices.append(
                f"Verdicts that rest on other references of yours, and stay: {kept:,}. To replace "
                "them, give references of their class, or --forget-references."
            )
        judged = {n: (scans[n], each) for n in due if (each := found.get(n))}
        pictures = self.store.pictures({n: it for n, it in judged.items() if it[1].flagged})

        def verdicts() -> Iterator[Verdict]:
            for number, row in zip(due, self._catalogue.numbered(due), strict=True):
                basis = bases.get(number, Basis())
                if number in judged:
                    scan, assessment = judged[number]
                    result = replace(
                        self._with_nearest(rows.judged(row, scan, assessment), scan, assessment),
                        set_aside=chosen.set_aside.get(scan.id),
                        picture=pictures.get(number),
                    )
                    yield Verdict(result, rows.finding(scan, assessment), basis)
                elif finding := self._why_unjudged(row, scans.get(number), whole=whole):
                    yield Verdict(rows.unjudged(row, scans.get(number)), finding, basis)

        self._catalogue.record_screening(verdicts())

    def _assessed(
        self, scans: Mapping[int, QcScan], others: Mapping[int, QcScan], held: set[int]
    ) -> Assessments:
        """Hold some scans to the user's groups, and add groups that are found for the rest."""
        strictly = assess([scans[number] for number in held], self.groups, self._rate)
        found = dict(zip(held, strictly, strict=True))
        if free := [number for number in scans if number not in held]:
            pool = (each for number, each in others.items() if number not in held)
            rest = [each for each in distinct(pool) if not own_group(each, self.groups)]
            self.groups += find_groups(rest, self._rate).groups
            assessments = assess_archive([scans[n] for n in free], self.groups, self._rate)
            found |= zip(free, assessments, strict=True)
        for group in self.groups if self.store.recipe.method != "checks" else ():
            found |= self._rescored(group, found)
        return found

    def _scans(self, numbers: Sequence[int]) -> dict[int, QcScan]:
        scans = self.store.scans(numbers)
        for number, each in scans.items():
            self._numbers.setdefault(each.id, number)
        return scans

    def _row(self, scan_id: str) -> Result:
        return next(self._catalogue.numbered([self._numbers[scan_id]]))

    def _read_references(self, numbers: Sequence[int]) -> QcScans:
        scans = self._scans(numbers)
        for row in self._catalogue.numbered(numbers):
            if row.status is Status.ERROR or row.number in self.store.unreadable:
                cause = self.store.unreadable.get(row.number or 0, row.reason)
                self._warn(row, f"cannot be read, so it was left out. {cause}")
        return distinct(scans.values())

    def _chosen(self, others: QcScans) -> Grouping:
        """Return the groups that the user gave or saved, and warn of the references set aside."""
        if isinstance(self.references, Profile):
            return saved_groups(self.references.groups, others)
        if self.references is None:
            return Grouping()
        given = self._given
        grouping = given_groups(given, self._rate, others)
        for each, found in zip(given, assess(given, grouping.groups, self._rate), strict=True):
            row = self._row(each.id)
            if (reason := grouping.set_aside.get(each.id)) == MARKED_BAD:
                self._warn(row, f"was set aside: {reason}.")
            elif reason:
                self._warn(row, f"is itself an outlier, and was set aside: {reason}.")
            elif grouping.groups and found and found.flagged:
                kept = found.group is not None and each.id in found.group.references.positions
                outcome = "but was kept" if kept else "and was not used"
                self._warn(row, f"is itself an outlier, {outcome}. {rows.explain(found)}")
        if not grouping.groups:
            usable = sum(each.id not in grouping.set_aside for each in given)
            raise ScansiftError(
                f"Too few references to judge by: {usable} different scans that can be read and "
                f"look good. Give at least {FEWEST_REFERENCES}; about 20 is best."
            )
        return grouping

    def _warn(self, reference: Result, trouble: str) -> None:
        self.warnings.append(f"The reference {reference.path} {trouble}")

    def _rescored(self, group: ReferenceGroup, found: Assessments) -> Assessments:
        """Give one group's scans the score and threshold of the paper's method or its baseline."""
        own = {number: each for number, each in found.items() if each and each.group is group}
        if not own:
            return {}
        references = [self._numbers[each.id] for each in group.references.scans]
        detector = fit_baseline([*self.store.slices(references)], self.store.recipe)
        scores = map(detector.score, self.store.slices([*own]))
        return {
            number: replace(each, score=score, threshold=detector.threshold)
            for (number, each), score in zip(own.items(), scores, strict=True)
        }

    def _basis(
        self, found: Assessment | None, is_strict: bool, chosen: Sequence[ReferenceGroup]
    ) -> Basis:
        is_given = is_strict or any(found and found.group is each for each in chosen)
        return Basis(self._name if is_given else None, is_strict)

    def _may_replace(self, old: Basis | None, new: Basis | None) -> bool:
        """A verdict by the user's references gives way only to those, or to the user's word."""
        if old is None or old.given is None or new is None or old.given == self._name:
            return True
        return self.is_told and (new.given is not None or self.references is None)

    def _why_unjudged(self, row: Result, scan: QcScan | None, *, whole: bool) -> Finding | None:
        """Return None if the row stays as it is. A flag does, unless the user asks afresh."""
        code = Code.SCREENING_NOTE if whole else Code.NOT_JUDGED
        if isinstance(row, ScreenResult) and row.flagged and not (scan and whole and self.is_told):
            return None
        if scan and scan.family is Family.COMPUTED:
            return Finding(Code.SCREENING_NOTE, rows.NOT_SCREENED)
        if scan:
            return Finding(code, rows.TOO_FEW)
        if cause := self.store.unreadable.get(row.number or 0):
            return Finding(code, f"Not judged: it could not be read again. {cause}")
        return None

    def _with_nearest(self, result: ScreenResult, scan: QcScan, found: Assessment) -> ScreenResult:
        """Name the most similar reference, and show it beside a fault of the whole scan."""
        nearest = found.group.references.nearest(scan) if found.group else None
        if nearest is None or nearest.id not in self._numbers:
            return result
        is_shown = found.flagged and found.place is None
        [row] = self._catalogue.numbered([self._numbers[nearest.id]], pictures=is_shown)
        slices = row.embedding.thumbnails if row.embedding else ()
        picture = slices[len(slices) // 2] if slices else None
        return replace(result, nearest_reference=row.path, reference_picture=picture)
