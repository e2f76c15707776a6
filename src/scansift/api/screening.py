"""Find the bad scans."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from scansift.api.arguments import Input, Inputs, StrPath, as_paths, load_model
from scansift.api.feature_store import FeatureStore
from scansift.api.scanning import Recorded, Results
from scansift.api.screener import Screener
from scansift.api.upgrading import upgraded_model
from scansift.atomic import claim
from scansift.catalogue import Catalogue, Delivery, ScanOptions
from scansift.catalogue.heads import link_heads
from scansift.catalogue.recording import missing_notice
from scansift.catalogue.references import remember_references, remembered_profile
from scansift.catalogue.settings import Screening
from scansift.errors import ScansiftError
from scansift.judge.model import Model
from scansift.outputs.views import publish
from scansift.results_folder import is_results_folder, open_results
from scansift.runner import Progress, Runner
from scansift.screening import rows
from scansift.screening.profile import Profile, is_profile
from scansift.screening.recipe import ScreenRecipe
from scansift.screening.result import ScreenResult
from scansift.tables.cells import Table

_OWN_RECIPE = "A profile has its own references and recipe. Give it or them."


class ReferenceWarning(UserWarning):
    """A scan that was given as a reference cannot be read, or does not look good."""


class Screened(Results[ScreenResult]):
    """The rows of `screen`. `warnings` names each reference that is unreadable or set aside."""

    warnings: Sequence[str] = ()


class ScreenedInto(Recorded):
    """The rows of `screen_into`."""

    def __iter__(self) -> Iterator[ScreenResult]:
        return map(rows.screened, super().__iter__())


def screen(
    paths: Inputs,
    references: Inputs | None = None,
    *,
    profile: StrPath | None = None,
    save: StrPath | None = None,
    recipe: ScreenRecipe | StrPath | None = None,
    forget_references: bool = False,
    model: Model | StrPath | None = None,
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    progress: Progress | None = None,
    thumbnails: bool = True,
) -> Screened:
    """Score each scan by how unlike the good ones it is, and flag the bad.

    Args:
        paths: Files, folders, archives or images in memory. Or one results folder, whose scans
            are then screened, and in which the verdicts are recorded.
        references: Good scans; about twenty. By default, those that a results folder was last
            given, or else the best of each class and protocol.
        profile: A file of references that `save` wrote, in place of `references` and `recipe`.
        save: A file in which to keep the references.
        recipe: The method: a shipped recipe's name, or a TOML file.
        forget_references: Have a results folder find its own references again.

    The other arguments are those of `scan`.

    Returns:
        The rows of `scan`, each with its score. `flagged` is None where a scan was not judged.

    Raises:
        ScansiftError: There are too few references, or the profile does not fit the model.

    Warns:
        ReferenceWarning: A reference is unreadable or was set aside.

    Example:
        >>> bad = [result for result in screen("cohort/", "good/") if result.flagged]
    """
    call = _Call.of(paths, references, profile, save, recipe, model, forget_references)
    with (
        Runner(jobs=jobs, cache=cache, scheduler=scheduler, progress=progress) as runner,
        open_results(call.results, "write") if call.results else Catalogue() as catalogue,
    ):
        delivery, said = call.run(
            runner, catalogue, ScanOptions(thumbnails=thumbnails or bool(call.results))
        )
        return _screened(catalogue, delivery, said)


def screen_into(
    paths: Inputs,
    out: StrPath,
    references: Inputs | None = None,
    *,
    profile: StrPath | None = None,
    save: StrPath | None = None,
    recipe: ScreenRecipe | StrPath | None = None,
    forget_references: bool = False,
    model: Model | StrPath | None = None,
    pattern: str | None = None,
    subjects: Table | None = None,
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> ScreenedInto:
    """Add scans and their verdicts to a results folder, and rewrite its tables and report.

    The marks that people made there count, and without references so do the scans that were
    screened there before. The arguments are those of `screen` and `scan`.

    Example:
        >>> bad = [row for row in screen_into("week2/", "results/", "good/") if row.flagged]
    """
    call = _Call.of(paths, references, profile, save, recipe, model, forget_references)
    if call.results and Path(call.results).resolve() != Path(out).resolve():
        raise ScansiftError(f"The verdicts on {call.results} are recorded there. Leave out -o.")
    options = ScanOptions(pattern=pattern, subjects=subjects)
    options.check([*call.paths, *(call.references or ())])
    with (
        Runner(jobs=jobs, cache=cache, scheduler=scheduler, progress=progress) as runner,
        open_results(out, "create") as catalogue,
    ):
        delivery, _ = call.run(runner, catalogue, options)
    return ScreenedInto(Path(out), delivery.numbers, delivery.ignored, delivery.notices)


def screen_with(
    runner: Runner,
    paths: Iterable[StrPath],
    model: Model,
    profile: Profile,
    catalogue: Catalogue | None = None,
    *,
    thumbnails: bool = False,
) -> Screened:
    """Screen scans against a loaded profile, on workers that stay warm. Threads may share them.

    Args:
        catalogue: Where to record the scans and their verdicts. Its tables are not rewritten.
    """
    with nullcontext(catalogue) if catalogue else Catalogue() as record:
        store = FeatureStore(
            runner, record, model, profile.recipe, thumbnails or bool(catalogue), profile
        )
        screener = Screener(store, profile)
        delivery = store.record(list(paths))
        screener.judge(delivery.numbers, strict=True)
        return _screened(record, delivery, screener.warnings)


def results_folder(paths: Sequence[object]) -> StrPath | None:
    """Return the results folder, if that is what the paths name."""
    folders = [p for p in paths if isinstance(p, str | os.PathLike) and is_results_folder(p)]
    if folders and len(paths) > 1:
        raise ScansiftError(
            f"{folders[0]} is a results folder, which is screened alone. "
            f"To add scans to it: scansift screen PATH -o {folders[0]}"
        )
    return folders[0] if folders else None


@dataclass(frozen=True)
class _Call:
    """Arguments that have been checked, as far as that takes no reading of scans."""

    paths: Sequence[Input]
    results: StrPath | None
    references: Sequence[Input] | None
    profile: Profile | None
    save: Path | None
    recipe: ScreenRecipe | None
    model: Model | None
    forget: bool

    @classmethod
    def of(
        cls,
        paths: Inputs,
        references: Inputs | None,
        profile: StrPath | None,
        save: StrPath | None,
        recipe: ScreenRecipe | StrPath | None,
        model: Model | StrPath | None,
        forget: bool,
    ) -> "_Call":
        if profile and (references is not None or recipe):
            raise ScansiftError(_OWN_RECIPE)
        if forget and (profile or references is not None):
            raise ScansiftError(
                "Give new references, or have the old ones forgotten, but not both."
            )
        kept = Profile.load(profile) if profile else None
        method = recipe if isinstance(recipe, ScreenRecipe | None) else ScreenRecipe.load(recipe)
        _require_savable(save, method)
        file = claim(save, inputs=[profile], ours=is_profile) if save else None
        given, scans = None if references is None else as_paths(references), as_paths(paths)
        loaded = load_model(model) if model else None
        return cls(scans, results_folder(scans), given, kept, file, method, loaded, forget)

    @property
    def is_told(self) -> bool:
        """Whether it says which references to use, so that the remembered ones do not count."""
        return self.references is not None or self.profile is not None or self.forget

    def run(
        self, runner: Runner, catalogue: Catalogue, options: ScanOptions
    ) -> tuple[Delivery, Sequence[str]]:
        """Screen into a catalogue. Return the rows' numbers, and the warnings that were given."""
        earlier = catalogue.settings.screening
        profile = self.profile if self.is_told else remembered_profile(catalogue)
        recipe = self._recipe(profile, earlier)
        store = FeatureStore(
            runner, catalogue, self._model(runner, catalogue), recipe, options.thumbnails, profile
        )
        given = None if self.is_told else earlier.references or None
        if self.references is not None:
            given = tuple(store.record_references(self.references))
        screener = Screener(store, profile or given, is_told=self.is_told)
        is_whole = self.results is not None
        is_strict = not is_whole if self.is_told else earlier.strict
        delivery = _every_row(catalogue) if is_whole else store.record(self.paths, options)
        try:
            screener.judge(delivery.numbers, strict=is_strict and not is_whole, whole=is_whole)
            link_heads(catalogue.db, runner.progress)
            now = Screening(
                recipe=None if profile else recipe,
                references=given or (),
                has_profile=profile is not None,
                strict=is_strict,
                warnings=tuple(screener.warnings),
            )
            remember_references(catalogue, now, self.profile)
        finally:
            for sentence in screener.warnings:
                warnings.warn(sentence, ReferenceWarning, stacklevel=3)
            if catalogue.folder and catalogue.count():
                publish(catalogue)
        self._save(screener, recipe)
        return delivery._replace(notices=[*delivery.notices, *screener.notices]), screener.warnings

    def _recipe(self, profile: Profile | None, earlier: Screening) -> ScreenRecipe:
        """Choose the profile's recipe, or else the one given now, or before, or the default."""
        if profile and self.recipe:
            raise ScansiftError(
                f"{_OWN_RECIPE} These results remember one: see --forget-references."
            )
        recipe = profile.recipe if profile else self.recipe or earlier.recipe or ScreenRecipe.load()
        _require_savable(self.save, recipe)
        return recipe

    def _model(self, runner: Runner, catalogue: Catalogue) -> Model:
        if self.results and self.model:  # No scan is named, so the folder keeps its own model.
            return self.model
        return upgraded_model(runner, catalogue, self.model)

    def _save(self, screener: Screener, recipe: ScreenRecipe) -> None:
        if self.save is None:
            return
        if not screener.groups:
            raise ScansiftError(
                f"Nothing was saved to {self.save}: too few scans to find references."
            )
        earlier = screener.store.profile
        Profile(recipe, tuple(screener.groups), earlier.encoder if earlier else None).save(
            self.save
        )


def _every_row(catalogue: Catalogue) -> Delivery:
    return Delivery(catalogue.numbers(by_path=True), Counter(), missing_notice(catalogue))


def _require_savable(save: StrPath | None, recipe: ScreenRecipe | None) -> None:
    if save and recipe and recipe.method != "checks":
        raise ScansiftError(f"The {recipe.method} method cannot be saved. Use the default recipe.")


def _screened(catalogue: Catalogue, delivery: Delivery, said: Sequence[str]) -> Screened:
    every = catalogue.numbered(delivery.numbers, scans=True, pictures=True)
    results = Screened(map(rows.screened, every), delivery.ignored, delivery.notices)
    results.warnings = tuple(said)
    return results
