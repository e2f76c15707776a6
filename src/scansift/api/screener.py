"""One screening of a catalogue's scans: choose references, judge, and record the verdicts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from scansift.api.peer_reader import PeerReader
from scansift.api.scanning import Input
from scansift.catalogue import Catalogue
from scansift.errors import ScansiftError
from scansift.records import Result, Status
from scansift.screening import rows
from scansift.screening.assessment import Assessment, assess, assess_archive, own_group
from scansift.screening.baselines import fit_baseline
from scansift.screening.groups import Group, Grouping, find_groups, given_groups, saved_groups
from scansift.screening.profile import Profile
from scansift.screening.qc_scan import QcScan, QcScans, distinct
from scansift.screening.references import FEWEST_REFERENCES
from scansift.screening.result import ScreenResult
from scansift.screening.selection import MARKED_BAD

Findings = Mapping[str, tuple[QcScan, Assessment | None]]


@dataclass
class Screener:
    """Judges once, against a profile, against given references, or else against found ones.

    Attributes:
        warnings: What is wrong with the references, in sentences.
        groups: The references that `judge` used.
    """

    reader: PeerReader
    profile: Profile | None = None
    given: QcScans | None = None
    warnings: list[str] = field(default_factory=list, init=False)
    groups: list[Group] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        if self.profile:
            self.profile.check_made_with(self.reader.model)

    def read_references(self, paths: Sequence[Input], apart: Catalogue) -> None:
        """Read given references into a catalogue `apart`, since they get no row."""
        numbers = self.reader.read(paths, apart).numbers
        self.given = self.reader.peers(numbers, apart)
        for row in apart.numbered(numbers):
            if row.status is Status.ERROR or row.id in self.reader.unreadable:
                cause = self.reader.unreadable.get(row.id or "", row.reason)
                self._warn(row, f"cannot be read, so it was left out. {cause}")

    def judge(self, numbers: Sequence[int], *, archive: bool = False) -> None:
        """Judge these rows, and record the verdicts.

        Args:
            archive: Whether they are of any kind. Otherwise all should be like the references.
        """
        reader = self.reader
        scans, rate = reader.peers(numbers), reader.checks.false_alarm_rate
        others = distinct([*scans, *reader.peers(self._earlier(numbers))])
        chosen = self._chosen(others, rate)
        self.groups = list(chosen.groups)
        if not archive and (self.profile or self.given):
            found = assess(scans, self.groups)
        else:
            rest = [each for each in others if not own_group(each, self.groups)]
            self.groups += find_groups(rest, rate).groups
            found = assess_archive(scans, self.groups)
        findings = {each.id: (each, finding) for each, finding in zip(scans, found, strict=True)}
        if reader.recipe.method != "checks":
            for group in self.groups:
                findings |= self._rescored(group, findings)
        reader.catalogue.record_screening(
            self._verdicts(numbers, findings, chosen.set_aside, keep_flags=not archive),
            recipe=repr(reader.recipe),
            warnings=self.warnings,
            hold_unjudged=not archive,
        )

    def _earlier(self, numbers: Sequence[int]) -> list[int]:
        """The other rows that have a say: those with a mark, and earlier deliveries' peers."""
        peers = "" if self.profile or self.given else " OR screened"
        select = f"SELECT min(number) FROM results WHERE good IS NOT NULL{peers} GROUP BY id"
        return sorted({number for (number,) in self.reader.catalogue.query(select)} - set(numbers))

    def _chosen(self, others: QcScans, rate: float) -> Grouping:
        """Return the groups that the user gave or saved, and warn of the references set aside."""
        if self.profile:
            return saved_groups(self.profile.groups, others)
        if self.given is None:
            return Grouping()
        given = distinct(self.given)
        grouping = given_groups(given, rate, others)
        for each, finding in zip(given, assess(given, grouping.groups), strict=True):
            row = self.reader.row(each.id)
            if (reason := grouping.set_aside.get(each.id)) == MARKED_BAD:
                self._warn(row, f"was set aside: {reason}.")
            elif reason:
                self._warn(row, f"is itself an outlier, and was set aside: {reason}.")
            elif grouping.groups and finding and finding.flagged:
                kept = finding.group is not None and each.id in finding.group.references.positions
                fate = "but was kept" if kept else "and was not used"
                self._warn(row, f"is itself an outlier, {fate}. {rows.explain(each, finding)}")
        if not grouping.groups:
            usable = sum(each.id not in grouping.set_aside for each in given)
            raise ScansiftError(
                f"Too few references to judge by: {usable} different scans that can be read and "
                f"look good. Give at least {FEWEST_REFERENCES}; about 20 is best."
            )
        return grouping

    def _warn(self, reference: Result, trouble: str) -> None:
        self.warnings.append(f"The reference {reference.path} {trouble}")

    def _rescored(self, group: Group, findings: Findings) -> Findings:
        """Give one group's scans the score and threshold of the paper's method or its baseline."""
        own = [(each, found) for each, found in findings.values() if found and found.group is group]
        if not own:
            return {}
        detector = fit_baseline([*self.reader.slices(group.references.peers)], self.reader.recipe)
        scores = map(detector.score, self.reader.slices([each for each, _ in own]))
        return {
            each.id: (each, replace(found, score=score, threshold=detector.threshold))
            for (each, found), score in zip(own, scores, strict=True)
        }

    def _verdicts(
        self,
        numbers: Sequence[int],
        findings: Findings,
        set_aside: Mapping[str, str],
        *,
        keep_flags: bool,
    ) -> Iterator[tuple[ScreenResult, str | None]]:
        """Yield each row with the sentence that leads its reason.

        A flag stays if the scan cannot be read now or, with `keep_flags`, cannot be judged.
        """
        for row in self.reader.catalogue.numbered(numbers):
            was_flagged = isinstance(row, ScreenResult) and row.flagged
            scan, finding = findings.get(row.id or "", (None, None))
            if scan and finding:
                result = rows.judged(row, scan, finding, self.reader.pictures(scan.id))
                result = replace(
                    self._with_nearest(result, finding), set_aside=set_aside.get(scan.id)
                )
                yield result, rows.explain(scan, finding) if finding.flagged else None
            elif scan and not (was_flagged and keep_flags):
                yield rows.unjudged(row), rows.TOO_FEW
            elif row.id in self.reader.unreadable and not was_flagged:
                cause = self.reader.unreadable[row.id]
                yield rows.unjudged(row), f"Not judged: it could not be read again. {cause}"

    def _with_nearest(self, result: ScreenResult, finding: Assessment) -> ScreenResult:
        nearest = finding.nearest
        if nearest is None or nearest.id not in self.reader:
            return result
        picture = None
        if nearest.features.indices and not result.worst_volume:
            index = nearest.features.indices[finding.worst]
            picture = self.reader.pictures(nearest.id).slices.get(index)
        path = self.reader.row(nearest.id).path
        return replace(result, nearest_reference=path, reference_picture=picture)
