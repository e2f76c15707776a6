"""Find the bad scans."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scansift.api.peer_reader import PeerReader
from scansift.api.scanning import Input, Inputs, Recorded, Results, StrPath, as_paths, load_model
from scansift.api.screener import Screener
from scansift.atomic import claim
from scansift.catalogue import Catalogue, Delivery, is_results_folder
from scansift.errors import ScansiftError
from scansift.judge.model import Model
from scansift.outputs.views import publish
from scansift.runner import Progress, Runner
from scansift.screening import rows
from scansift.screening.profile import Profile, is_profile
from scansift.screening.recipe import ScreenRecipe
from scansift.screening.result import ScreenResult
from scansift.tables.cells import Table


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
        references: Good scans; about twenty. By default, the best of each class and protocol.
        profile: A file of references that `save` wrote, in place of `references` and `recipe`.
        save: A file in which to keep the references.
        recipe: The method: a shipped recipe's name, or a TOML file.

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
    call = _Call.of(paths, references, profile, save, recipe, model)
    with (
        Runner(jobs=jobs, cache=cache, scheduler=scheduler, progress=progress) as runner,
        Catalogue.open(call.results) if call.results else Catalogue() as catalogue,
    ):
        delivery, said = call.run(runner, catalogue, thumbnails or call.results is not None)
        return _screened(catalogue, delivery, said)


def screen_into(
    paths: Inputs,
    out: StrPath,
    references: Inputs | None = None,
    *,
    profile: StrPath | None = None,
    save: StrPath | None = None,
    recipe: ScreenRecipe | StrPath | None = None,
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
    call = _Call.of(paths, references, profile, save, recipe, model)
    if call.results and Path(call.results).resolve() != Path(out).resolve():
        raise ScansiftError(f"The verdicts on {call.results} are recorded there. Leave out -o.")
    with (
        Runner(jobs=jobs, cache=cache, scheduler=scheduler, progress=progress) as runner,
        Catalogue.open(out, create=True) as catalogue,
    ):
        delivery, _ = call.run(runner, catalogue, True, pattern=pattern, subjects=subjects)
    return ScreenedInto(Path(out), *delivery)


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
        reader = PeerReader(runner, record, model, profile.recipe, thumbnails or bool(catalogue))
        screener = Screener(reader, profile)
        delivery = reader.read(list(paths))
        screener.judge(delivery.numbers)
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
    recipe: ScreenRecipe
    model: Model | StrPath | None

    @classmethod
    def of(
        cls,
        paths: Inputs,
        references: Inputs | None,
        profile: StrPath | None,
        save: StrPath | None,
        recipe: ScreenRecipe | StrPath | None,
        model: Model | StrPath | None,
    ) -> "_Call":
        if profile and (references is not None or recipe):
            raise ScansiftError("A profile has its own references and recipe. Give it or them.")
        kept = Profile.load(profile) if profile else None
        if not isinstance(recipe, ScreenRecipe):
            recipe = kept.recipe if kept else ScreenRecipe.load(recipe or "default")
        if save and recipe.method != "checks":
            raise ScansiftError(
                f"The {recipe.method} method cannot be saved. Use the default recipe."
            )
        file = claim(save, inputs=[profile], ours=is_profile) if save else None
        given = None if references is None else as_paths(references)
        scans = as_paths(paths)
        return cls(scans, results_folder(scans), given, kept, file, recipe, model)

    def run(
        self, runner: Runner, catalogue: Catalogue, pictures: bool, **people: Any
    ) -> tuple[Delivery, Sequence[str]]:
        """Screen into a catalogue. Return the rows' numbers, and the warnings that were given."""
        model = load_model(self.model or catalogue.note("model"))
        reader = PeerReader(runner, catalogue, model, self.recipe, pictures)
        screener = Screener(reader, self.profile)
        with Catalogue() as apart:
            if self.references is not None:
                screener.read_references(self.references, apart)
            if self.results:
                every = catalogue.query("SELECT number FROM results ORDER BY origin")
                delivery = Delivery([number for (number,) in every], Counter(), ())
            else:
                delivery = reader.read(self.paths, **people)
            try:
                screener.judge(delivery.numbers, archive=self.results is not None)
            finally:
                for sentence in screener.warnings:
                    warnings.warn(sentence, ReferenceWarning, stacklevel=3)
                if catalogue.folder and delivery.numbers:
                    publish(catalogue)
        if self.save:
            if not screener.groups:
                raise ScansiftError(
                    f"Nothing was saved to {self.save}: too few scans to find references."
                )
            Profile(model.encoder_digest, self.recipe, tuple(screener.groups)).save(self.save)
        return delivery, screener.warnings


def _screened(catalogue: Catalogue, delivery: Delivery, said: Sequence[str]) -> Screened:
    every = catalogue.numbered(delivery.numbers, scans=True, pictures=True)
    results = Screened(map(rows.screened, every), delivery.ignored, delivery.readings)
    results.warnings = tuple(said)
    return results
