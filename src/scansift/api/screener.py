"""One screening of a catalogue's scans: read what is missing, choose references, and judge."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from scansift.cache import pack, unpack
from scansift.catalogue import Catalogue, Delivery, record, reopen
from scansift.describe import Examination
from scansift.errors import ScanError, ScansiftError
from scansift.io.find.discover import absolute
from scansift.judge.model import Model
from scansift.judge.pixels import embed
from scansift.papers.detector import Slices
from scansift.records import Embedding, Result, Scan, Status, Volume
from scansift.runner import Runner
from scansift.screening import rows
from scansift.screening.baselines import fit_baseline, read_slices
from scansift.screening.findings import Finding, assess, assess_archive, own_group
from scansift.screening.groups import Group, Grouping, find_groups, given_groups, saved_groups
from scansift.screening.peer import Peer, distinct
from scansift.screening.profile import Profile
from scansift.screening.recipe import ScreenRecipe
from scansift.screening.references import FEWEST_REFERENCES
from scansift.screening.result import ScreenResult
from scansift.screening.selection import MARKED_BAD
from scansift.screening.traits import VERSION, Pictures, Traits, examine

SCANS_AT_ONCE = 256


@dataclass
class Screener:
    """Use it once: take references or a profile if there are any, then `judge`.

    Attributes:
        warnings: What is wrong with the references, in sentences.
        groups: The references that `judge` used.
    """

    runner: Runner
    catalogue: Catalogue
    model: Model
    recipe: ScreenRecipe
    pictures: bool
    warnings: list[str] = field(default_factory=list, init=False)
    groups: list[Group] = field(default_factory=list, init=False)
    _profile: Profile | None = field(default=None, init=False)
    _given: list[Peer] | None = field(default=None, init=False)
    # Where each scan can be found again, by its id.
    _homes: dict[str, tuple[Catalogue, int]] = field(default_factory=dict, init=False)
    _unreadable: dict[str, ScanError] = field(default_factory=dict, init=False)

    @cached_property
    def examination(self) -> Examination:
        """What to take of each scan while it is open."""
        recipe = self._checks
        key = f"{VERSION} {self.model.encoder_digest} {recipe.size_px} {recipe.slices}"
        return Examination(f"{key} {self.pictures}", self._traits_of)

    @property
    def _traits_of(self) -> "partial[bytes]":
        return partial(_packed_traits, self.model, self._checks, self.pictures)

    @property
    def _checks(self) -> ScreenRecipe:
        """Another method reads for itself. The checks then only group scans and name faults."""
        return self.recipe if self.recipe.method == "checks" else ScreenRecipe.load()

    def read(self, paths: Sequence[Any], **options: Any) -> Delivery:
        """Record scans with their traits, in one read. The options are those of `record`."""
        options |= {"thumbnails": self.pictures, "examination": self.examination}
        return record(self.runner, self.catalogue, paths, self.model, **options)

    def take_profile(self, profile: Profile) -> None:
        """Use saved references."""
        profile.check_made_with(self.model)
        self._profile = profile

    def take_references(self, paths: Sequence[Any], apart: Catalogue) -> None:
        """Read references into a catalogue `apart`, since they get no row."""
        # Those that were screened before have their traits already.
        examination = None if any(map(self._holds, paths)) else self.examination
        options: dict[str, Any] = {"thumbnails": self.pictures, "examination": examination}
        numbers = record(self.runner, apart, paths, self.model, **options).numbers
        self._given = self._peers(apart, numbers)
        for row in apart.numbered(numbers):
            if row.status is Status.ERROR or row.id in self._unreadable:
                cause = self._unreadable.get(row.id or "", row.reason)
                self._warn(row, f"cannot be read, so it was left out. {cause}")

    def take_rows_as_references(self, numbers: Sequence[int]) -> None:
        """Use rows of the catalogue itself."""
        self._given = self._peers(self.catalogue, numbers)

    def judge(self, numbers: Sequence[int], *, archive: bool = False) -> None:
        """Judge these rows, and record the verdicts.

        Args:
            archive: Whether they are of any kind. Otherwise all should be like the references.
        """
        scans = self._peers(self.catalogue, numbers)
        others = distinct([*scans, *self._peers(self.catalogue, self._earlier(numbers))])
        rate = self._checks.false_alarm_rate
        grouping = self._chosen(others, rate)
        self.groups = list(grouping.groups)
        if self.groups and not archive:
            findings = assess(scans, self.groups)
        else:
            rest = [each for each in others if not own_group(each, self.groups)]
            self.groups += find_groups(rest, rate).groups
            findings = assess_archive(scans, self.groups)
        by_id = {each.id: (each, finding) for each, finding in zip(scans, findings, strict=True)}
        if self.recipe.method != "checks":
            for group in self.groups:
                by_id |= self._rescored(group, by_id)
        self.catalogue.record_screening(
            self._verdicts(numbers, by_id, grouping.set_aside, keep_flags=not archive),
            recipe=repr(self.recipe),
            warnings=self.warnings,
            hold_unjudged=not archive,
        )

    def _holds(self, path: object) -> bool:
        if not isinstance(path, str | os.PathLike):
            return False
        start = os.fsencode(absolute(path))
        below = "SELECT 1 FROM results WHERE substr(origin, 1, ?) = ? LIMIT 1"
        return bool(self.catalogue.query(below, [len(start), start]))

    def _earlier(self, numbers: Sequence[int]) -> list[int]:
        """The other rows that have a say: those with a mark, and earlier deliveries' peers."""
        has_own = self._given is not None or self._profile is not None
        select = "SELECT min(number) FROM results WHERE good IS NOT NULL OR (screened AND NOT ?)"
        found = self.catalogue.query(f"{select} GROUP BY id", [has_own])
        return sorted({number for (number,) in found} - set(numbers))

    def _chosen(self, others: Sequence[Peer], rate: float) -> Grouping:
        """Return the groups that the user gave or saved, and warn of the references set aside."""
        if self._profile:
            return saved_groups(self._profile.groups, others)
        if self._given is None:
            return Grouping()
        given = distinct(self._given)
        grouping = given_groups(given, rate, others)
        for each, finding in zip(given, assess(given, grouping.groups), strict=True):
            if (reason := grouping.set_aside.get(each.id)) == MARKED_BAD:
                self._warn(self._row(each.id), f"was set aside: {reason}.")
            elif reason:
                self._warn(
                    self._row(each.id), f"is itself an outlier, and was set aside: {reason}."
                )
            elif grouping.groups and finding and finding.flagged:
                fault = rows.explain(each, finding)
                self._warn(self._row(each.id), f"is itself an outlier, but was kept. {fault}")
        if not grouping.groups:
            usable = sum(each.id not in grouping.set_aside for each in given)
            raise ScansiftError(
                f"Too few references to judge by: {usable} different scans that can be read and "
                f"look good. Give at least {FEWEST_REFERENCES}; about 20 is best."
            )
        return grouping

    def _peers(self, source: Catalogue, numbers: Sequence[int]) -> list[Peer]:
        """Return the rows that are scans, reading only those whose traits are not kept yet."""
        peers = []
        for start in range(0, len(numbers), SCANS_AT_ONCE):
            some = source.numbered(numbers[start : start + SCANS_AT_ONCE], scans=True)
            scans = [row for row in some if row.id]
            self._examine(source, [row for row in scans if not self._stored(source, row)])
            for row in scans:
                if row.id and row.number and (traits := self._stored(source, row)):
                    self._homes.setdefault(row.id, (source, row.number))
                    bare = replace(unpack(traits, Traits), pictures=Pictures())
                    peers.append(Peer.of(row, bare))
        return peers

    def _stored(self, source: Catalogue, row: Result) -> bytes | None:
        scan_id, key = row.id or "", self.examination.key
        return source.traits(scan_id, key) or self.catalogue.traits(scan_id, key)

    def _examine(self, source: Catalogue, unread: Sequence[Result]) -> None:
        by_id = {row.id: row for row in unread if row.id}
        key, function = self.examination.key, self._traits_of
        with reopen(by_id.values(), self.runner) as scans:
            ready = [each for each in scans if isinstance(each, Scan)]
            answers = self.runner.map(function, ready, key=f"traits {key}", returns=bytes)
            for scan_id, scan in zip(by_id, scans, strict=True):
                answer = next(answers) if isinstance(scan, Scan) else scan
                if isinstance(answer, ScanError):
                    self._unreadable[scan_id] = answer
                else:
                    source.keep_traits({scan_id: answer}, key)

    def _row(self, scan_id: str) -> Result:
        source, number = self._homes[scan_id]
        return next(source.numbered([number], scans=True))

    def _pictures(self, scan_id: str) -> Pictures:
        if not self.pictures:
            return Pictures()
        source, key = self._homes[scan_id][0], self.examination.key
        stored = source.traits(scan_id, key) or self.catalogue.traits(scan_id, key)
        return unpack(stored or b"", Traits).pictures

    def _warn(self, reference: Result, trouble: str) -> None:
        self.warnings.append(f"The reference {reference.path} {trouble}")

    def _verdicts(
        self,
        numbers: Sequence[int],
        findings: Mapping[str, tuple[Peer, Finding | None]],
        set_aside: Mapping[str, str],
        *,
        keep_flags: bool,
    ) -> Iterator[tuple[ScreenResult, str | None]]:
        """Yield each row with the sentence that leads its reason.

        A flag stays if the scan cannot be read now or, with `keep_flags`, cannot be judged.
        """
        for row in self.catalogue.numbered(numbers):
            was_flagged = isinstance(row, ScreenResult) and row.flagged
            scan, finding = findings.get(row.id or "", (None, None))
            if scan and finding:
                result = rows.judged(row, scan, finding, self._pictures(scan.id))
                result = self._beside_nearest(result, finding)
                sentence = rows.explain(scan, finding) if finding.flagged else None
                yield replace(result, set_aside=set_aside.get(scan.id)), sentence
            elif scan and not (was_flagged and keep_flags):
                yield rows.unjudged(row), rows.TOO_FEW
            elif row.id and not was_flagged:
                cause = self._unreadable.get(row.id, "Scan it again.")
                yield rows.unjudged(row), f"Not judged: it could not be read again. {cause}"

    def _beside_nearest(self, result: ScreenResult, finding: Finding) -> ScreenResult:
        nearest = finding.nearest
        if nearest is None or nearest.id not in self._homes:
            return result
        shown = nearest.traits.indices and not result.worst_volume
        pictures = self._pictures(nearest.id).slices
        return replace(
            result,
            nearest_reference=self._row(nearest.id).path,
            reference_picture=pictures.get(nearest.traits.indices[finding.worst])
            if shown
            else None,
        )

    def _rescored(
        self, group: Group, findings: Mapping[str, tuple[Peer, Finding | None]]
    ) -> Iterator[tuple[str, tuple[Peer, Finding]]]:
        """Give one group's scans the score and threshold of the paper's method or its baseline."""
        own = [(each, found) for each, found in findings.values() if found and found.group is group]
        if own:
            detector = fit_baseline(list(self._slices(group.references.peers)), self.recipe)
            scores = map(detector.score, self._slices([each for each, _ in own]))
            for (each, found), score in zip(own, scores, strict=True):
                yield each.id, (each, replace(found, score=score, threshold=detector.threshold))

    def _slices(self, peers: Sequence[Peer]) -> Iterator[Slices]:
        function, key = partial(read_slices, recipe=self.recipe), f"slices {self.recipe}"
        wanted = [self._row(each.id) for each in peers]
        with reopen(wanted, self.runner) as scans:
            ready = [each for each in scans if isinstance(each, Scan)]
            answers = self.runner.map(function, ready, key=key, stage="Scoring")
            for row, scan in zip(wanted, scans, strict=True):
                if isinstance(
                    answer := next(answers) if isinstance(scan, Scan) else scan, ScanError
                ):
                    raise ScansiftError(f"{row.path} could not be read a second time. {answer}")
                yield answer


def _packed_traits(
    model: Model,
    recipe: ScreenRecipe,
    pictures: bool,
    volume: Volume,
    embedding: Embedding | None = None,
) -> bytes:
    embedding = embedding or embed(volume, model, all_vectors=True)
    return pack(examine(volume, embedding, model, recipe, pictures=pictures))
