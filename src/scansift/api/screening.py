"""Find the bad scans."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from scansift import io
from scansift.api.scanning import Results, StrPath, as_paths, error_row, load_model, results_for
from scansift.atomic import prepare_folder
from scansift.errors import ScanError, ScansiftError
from scansift.judge.model import Model
from scansift.judge.rows import judge
from scansift.papers.detector import Slices
from scansift.records import Result, Scan, Status
from scansift.runner import Progress, Runner
from scansift.screening import rows
from scansift.screening.baselines import fit_baseline, read_slices
from scansift.screening.findings import Finding, assess, assess_archive
from scansift.screening.kinds import Kind, Member, find_kinds, given_kind, usable
from scansift.screening.profile import Profile
from scansift.screening.recipe import ScreenRecipe
from scansift.screening.references import FEWEST_REFERENCES
from scansift.screening.result import ScreenResult
from scansift.screening.traits import Seen, look
from scansift.screening.typical import majority


class ReferenceWarning(UserWarning):
    """A scan that was given as a reference cannot be read, or does not look good."""


@dataclass(frozen=True)
class _Read:
    scan: Scan
    row: Result
    seen: Seen
    member: Member


def screen(
    paths: StrPath | Iterable[StrPath],
    references: StrPath | Iterable[StrPath] | None = None,
    *,
    profile: StrPath | None = None,
    save: StrPath | None = None,
    recipe: ScreenRecipe | StrPath | None = None,
    model: Model | StrPath | None = None,
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    progress: Progress | None = None,
    thumbnails: bool = False,
) -> Results[ScreenResult]:
    """Score each scan by how unlike the good ones it is, and flag the bad.

    Args:
        paths: One or more files, folders or archives.
        references: Good scans; about twenty. By default, the typical ones of each kind in `paths`.
        profile: A file of references that `save` wrote, in place of `references` and `recipe`.
        save: A file in which to keep the references.
        recipe: The method: a shipped recipe's name, or a TOML file.

    The other arguments are those of `scan`.

    Returns:
        The rows of `scan`, each with its score. `flagged` is None where a scan was not judged.

    Raises:
        ScansiftError: There are too few references, or the profile does not fit the model.

    Warns:
        ReferenceWarning: A reference is unreadable or is itself an outlier.

    Example:
        >>> bad = [result for result in screen("cohort/", "good/") if result.flagged]
    """
    model = load_model(model)
    if profile and (references is not None or recipe):
        raise ScansiftError("A profile has its own references and recipe. Give it or them.")
    kept = Profile.load(profile, model) if profile else None
    if not isinstance(recipe, ScreenRecipe):
        recipe = kept.recipe if kept else ScreenRecipe.load(recipe or "default")
    if save:
        _check_can_save(Path(save), recipe)

    runner = Runner(jobs=jobs, cache=cache, scheduler=scheduler, progress=progress)
    with runner, ExitStack() as stack:
        run = _Run(runner, model, recipe, thumbnails)
        found = stack.enter_context(runner.find(as_paths(paths)))
        given: list[_Read] = []
        kinds: Sequence[Kind] | None = kept.kinds if kept else None
        if references is not None:
            given, kind = run.given(stack.enter_context(runner.find(as_paths(references))))
            kinds = (kind,)
        results, kinds = run.screen(found, kinds, given)
    if save:
        if not kinds:
            raise ScansiftError(f"Nothing was saved to {save}: too few scans to find references.")
        Profile(model.encoder_digest, recipe, tuple(kinds)).save(save)
    return results


def screen_with(
    runner: Runner,
    paths: Iterable[StrPath],
    model: Model,
    profile: Profile,
    *,
    thumbnails: bool = False,
) -> Results[ScreenResult]:
    """Screen any number of scans against a loaded profile, on workers that stay warm."""
    profile.check_made_with(model)
    with runner.find(paths) as found:
        return _Run(runner, model, profile.recipe, thumbnails).screen(found, profile.kinds)[0]


def _check_can_save(path: Path, recipe: ScreenRecipe) -> None:
    if recipe.method != "checks":
        raise ScansiftError(f"The {recipe.method} method cannot be saved. Use the default recipe.")
    prepare_folder(path.parent)


@dataclass(frozen=True)
class _Run:
    runner: Runner
    model: Model
    recipe: ScreenRecipe
    thumbnails: bool

    def given(self, found: io.Inventory) -> tuple[list[_Read], Kind]:
        """Read the user's references, and warn of each that is unreadable or odd."""
        answers = list(self._read(found.scans, "Reading references"))
        for entry in (*found.entries, *answers):
            if isinstance(entry, Result) and entry.status is Status.ERROR:
                _warn(entry, f"cannot be read, so it was left out. {entry.reason}")
        given = [each for each in answers if isinstance(each, _Read)]
        members = usable([each.member for each in given])
        if len(members) < FEWEST_REFERENCES:
            raise ScansiftError(
                f"Too few references to judge by: {len(members)} different scans that can be read "
                f"and show anatomy. Give at least {FEWEST_REFERENCES}; about 20 is best."
            )
        kind = given_kind(members, self.recipe.false_alarm_rate)
        core = given_kind(members, self.recipe.false_alarm_rate, majority)
        for each, finding in zip(given, assess([g.member for g in given], [core]), strict=True):
            kept, central = (
                each.seen.traits.identity in k.references.positions for k in (kind, core)
            )
            if finding.flagged and not (kept and central):
                fate = "but was kept, as others are like it" if kept else "so it was left out"
                fault = rows.explain(each.row, each.seen, finding)
                _warn(each.row, f"is itself an outlier, {fate}. {fault}")
        return given, kind

    def screen(
        self, found: io.Inventory, kinds: Sequence[Kind] | None, given: Sequence[_Read] = ()
    ) -> tuple[Results[ScreenResult], Sequence[Kind]]:
        """Return the rows, and the kinds: those that were given, or else those that were found."""
        answers = list(self._read(found.scans, "Reading scans"))
        read = [each for each in answers if isinstance(each, _Read)]
        members = [each.member for each in read]
        findings: Sequence[Finding | None]
        if kinds is None:
            kinds = find_kinds(members, self.recipe.false_alarm_rate)
            findings = assess_archive(members, kinds)
        else:
            findings = assess(members, kinds)
        if self.recipe.method != "checks":
            for kind in kinds:
                findings = self._rescored(kind, given or read, read, findings)

        known = {each.seen.traits.identity: each.seen for each in (*given, *read)}
        judged = (
            rows.screened(each.row, each.seen, finding, known)
            if finding
            else rows.unjudged(each.row)
            for each, finding in zip(read, findings, strict=True)
        )
        outcomes = (next(judged) if isinstance(each, _Read) else each for each in answers)
        every = results_for(self.runner, found, outcomes)
        alike = (row if isinstance(row, ScreenResult) else rows.unscreened(row) for row in every)
        return Results(alike, every.ignored), kinds

    def _read(self, scans: Sequence[Scan], stage: str) -> Iterator[_Read | Result]:
        """Yield each scan as it was read, or its error row."""
        # Another method reads for itself. This reading then only labels, groups and explains.
        recipe = self.recipe if self.recipe.method == "checks" else ScreenRecipe.load()
        function = partial(look, model=self.model, recipe=recipe, pictures=self.thumbnails)
        key = f"look {self.model.digest} {recipe.size_px} {recipe.slices} {self.thumbnails}"
        answers = self.runner.map(function, scans, key=key, returns=Seen, stage=stage)
        for scan, seen in zip(scans, answers, strict=True):
            if isinstance(seen, ScanError):
                yield error_row(scan, seen)
            else:
                row = judge(scan, seen.embedding, self.model)
                yield _Read(scan, row, seen, Member.of(seen, row))

    def _rescored(
        self,
        kind: Kind,
        candidates: Sequence[_Read],
        read: Sequence[_Read],
        findings: Sequence[Finding | None],
    ) -> list[Finding | None]:
        """Give one kind's scans the score and threshold of the paper's method or its baseline."""
        scans = {each.seen.traits.identity: each.scan for each in candidates}
        references = [scans[identity] for identity in kind.references.positions]
        baseline = fit_baseline(list(self._stacks(references)), self.recipe)
        own = {i: each for i, each in enumerate(findings) if each and each.kind is kind}
        rescored = list(findings)
        for index, stack in zip(own, self._stacks([read[i].scan for i in own]), strict=True):
            score = baseline.score(stack)
            rescored[index] = replace(own[index], score=score, threshold=baseline.threshold)
        return rescored

    def _stacks(self, scans: Sequence[Scan]) -> Iterator[Slices]:
        function = partial(read_slices, recipe=self.recipe)
        stacks = self.runner.map(function, scans, key=f"stack {self.recipe}", stage="Scoring")
        for scan, stack in zip(scans, stacks, strict=True):
            if isinstance(stack, ScanError):
                raise ScansiftError(f"{scan.path} could not be read a second time. {stack}")
            yield stack


def _warn(reference: Result, trouble: str) -> None:
    warnings.warn(f"The reference {reference.path} {trouble}", ReferenceWarning, stacklevel=4)
