"""Measure screening against a table's marks, and run the Siamese paper's experiment on them."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from scansift.api.arguments import Inputs, StrPath, as_paths, load_model
from scansift.api.feature_store import FeatureStore
from scansift.api.screener import Screener
from scansift.api.screening import ReferenceWarning
from scansift.catalogue import Catalogue
from scansift.errors import ScansiftError
from scansift.io.find.discover import absolute
from scansift.judge.metrics import Share, auroc
from scansift.judge.model import Model
from scansift.records import Result, Status
from scansift.runner import Progress, Runner
from scansift.screening import rows
from scansift.screening.recipe import ScreenRecipe
from scansift.screening.references import FEWEST_REFERENCES
from scansift.screening.result import ScreenResult
from scansift.tables.cells import Table
from scansift.tables.labels import Labelled, read_corrections

DRAWN_REFERENCES = 20
"""As in Belton et al. 2021, but never more than half of the subjects with a good scan."""


@dataclass(frozen=True)
class ScreeningFigures:
    """How well one set of references finds the bad scans. One that is not judged counts as passed.

    Attributes:
        auc: The probability that a bad scan outscores a good one. None without both.
    """

    references: int
    auc: float | None
    bad_flagged: Share
    good_flagged: Share
    not_judged: int

    @classmethod
    def of(cls, references: int, good: Sequence[ScreenResult], bad: Sequence[ScreenResult]) -> Self:
        """Compute the figures from the screened rows of the good scans and of the bad ones."""
        bad_scores, good_scores = (
            [row.score / row.threshold if row.score and row.threshold else 0 for row in each]
            for each in (bad, good)
        )
        return cls(
            references=references,
            auc=auroc(bad_scores, good_scores) if bad_scores and good_scores else None,
            bad_flagged=Share.of(bool(row.flagged) for row in bad),
            good_flagged=Share.of(bool(row.flagged) for row in good),
            not_judged=sum(row.flagged is None for row in (*good, *bad)),
        )

    def summary(self) -> dict[str, Any]:
        """Return the figures ready for JSON."""
        shares = {"bad_flagged": self.bad_flagged, "good_flagged": self.good_flagged}
        return vars(self) | {name: share._asdict() for name, share in shares.items()}


def evaluate_screening(
    table: Table,
    references: Inputs | None = None,
    *,
    draws: int | None = None,
    recipe: ScreenRecipe | StrPath | None = None,
    model: Model | StrPath | None = None,
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> list[ScreeningFigures]:
    """Screen the scans of a table, and count how the verdicts agree with its column `good`.

    Args:
        table: Has the columns `path` and `good`, and may have `subject`.
        references: Good scans. They are not scored, even if the table lists them.
        draws: In place of `references`, draw them this many times from the table's good scans,
            as the Siamese paper does. No scan of their subjects is scored.

    The other arguments are those of `screen`.

    Returns:
        The figures of each set of references.

    Example:
        >>> for each in evaluate_screening("marks.csv", draws=5, recipe="belton2021"):
        ...     print(each.auc)
    """
    if (references is None) == (not draws):
        raise ScansiftError("Give either references or a number of draws.")
    lines = [line for line in read_corrections(table) if line.good is not None]
    if not lines:
        raise ScansiftError("No row of the table is marked. Write yes or no in a column `good`.")
    if not isinstance(recipe, ScreenRecipe):
        recipe = ScreenRecipe.load(recipe or "default")
    model = load_model(model)
    with (
        Runner(jobs=jobs, cache=cache, scheduler=scheduler, progress=progress) as runner,
        Catalogue() as catalogue,
    ):
        store = FeatureStore(runner, catalogue, model, recipe, with_pictures=False)
        delivery = store.record([str(line.path) for line in lines])
        marks = _marks(catalogue.numbered(delivery.numbers), lines)
        if references is not None:
            numbers = store.record_references(as_paths(references))
            screener = Screener(store, numbers)
            given = {row.id for row in catalogue.numbered(numbers)}
            scored = [row.number for row in catalogue.rows() if row.id not in given]
            return [_figures(screener, {n: marks[n] for n in scored if n in marks})]
        figures = []
        for draw in range(draws or 0):
            drawn, scored_marks = _draw(marks, np.random.default_rng([recipe.seed, draw]))
            screener = Screener(store, drawn)
            with catalogue.trial():
                figures.append(_figures(screener, scored_marks))
        return figures


def _marks(results: Iterable[Result], lines: Sequence[Labelled]) -> dict[int, Labelled]:
    """Give each scan, by its row's number, the line that names it or a folder above it."""
    by_path = {Path(absolute(line.path)): line for line in lines}
    marks = {}
    for row in results:
        if row.status is Status.ERROR:
            raise ScansiftError(f"Cannot use {row.path}. {row.reason} Mend it, or leave it out.")
        files = [Path(each) for each in (row.origin or "", re.sub(r"#\d+$", "", row.origin or ""))]
        line = next(
            (by_path[each] for each in (*files, *files[1].parents) if each in by_path), None
        )
        if line and row.id and row.number and not row.duplicate_of:
            marks[row.number] = line
    return marks


def _draw(
    marks: Mapping[int, Labelled], rng: np.random.Generator
) -> tuple[list[int], dict[int, Labelled]]:
    """Return the rows of the references, one per subject, and the marks of the other subjects."""
    subjects = {n: line.columns.get("subject") or str(n) for n, line in marks.items()}
    good = {subjects[n]: n for n in rng.permutation(list(marks)).tolist() if marks[n].good}
    drawn = dict(list(good.items())[: min(DRAWN_REFERENCES, len(good) // 2)])
    if len(drawn) < FEWEST_REFERENCES:
        raise ScansiftError(
            f"Drawing references takes good scans of {2 * FEWEST_REFERENCES} people or more, "
            f"and the table has {len(good)}."
        )
    return list(drawn.values()), {n: line for n, line in marks.items() if subjects[n] not in drawn}


def _figures(screener: Screener, marks: Mapping[int, Labelled]) -> ScreeningFigures:
    """Screen the marked rows, and compare their flags with the marks."""
    screener.judge(list(marks), strict=True)
    for sentence in screener.warnings:
        warnings.warn(sentence, ReferenceWarning, stacklevel=3)
    good, bad = (
        list(map(rows.screened, screener.store.catalogue.numbered(numbers)))
        for numbers in ([n for n in marks if marks[n].good is mark] for mark in (True, False))
    )
    return ScreeningFigures.of(sum(len(g.references.scans) for g in screener.groups), good, bad)
