"""Say what each scan is."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, SupportsIndex, TypeVar, overload

import numpy as np

from scansift.api.arguments import Input, Inputs, StrPath, as_paths, load_model
from scansift.api.upgrading import upgraded_model
from scansift.catalogue import Catalogue, ScanOptions, record
from scansift.catalogue.database import NAME, Database
from scansift.describe import QcExtractor
from scansift.judge.model import Model
from scansift.outputs.table import write_tables
from scansift.outputs.views import publish
from scansift.records import Floats, Result, Status
from scansift.results_folder import open_results
from scansift.runner import Progress, Runner
from scansift.tables.cells import Table

Row = TypeVar("Row", bound=Result)

SHOWN_IN_NOTEBOOK = 10


class Results(list[Row]):
    """A list of rows.

    Attributes:
        ignored: Counts the files that get no row, such as sidecars.
        notices: Sentences on how the subjects were told apart, and on scans that were not found.
    """

    def __init__(
        self,
        rows: Iterable[Row] = (),
        ignored: Counter[str] | None = None,
        notices: Sequence[str] = (),
    ) -> None:
        super().__init__(rows)
        self.ignored = ignored or Counter()
        self.notices = list(notices)

    @overload
    def __getitem__(self, at: SupportsIndex) -> Row: ...
    @overload
    def __getitem__(self, at: slice) -> "Results[Row]": ...
    def __getitem__(self, at: SupportsIndex | slice) -> "Row | Results[Row]":
        if isinstance(at, slice):
            return Results(super().__getitem__(at))
        return super().__getitem__(at)

    def _repr_html_(self) -> str:
        """Show the first rows' slices in a notebook."""
        shown = "".join(row._repr_html_() for row in self[:SHOWN_IN_NOTEBOOK])
        return f"{shown}<p>{min(len(self), SHOWN_IN_NOTEBOOK)} of {len(self):,} rows</p>"

    @property
    def embeddings(self) -> Floats:
        """Shape (rows, dimensions): the mean over each scan's slices, or NaN for a row without."""
        means = {
            at: row.embedding.vectors.mean(axis=0) for at, row in enumerate(self) if row.embedding
        }
        width = max(map(len, means.values()), default=0)
        stacked = np.full((len(self), width), np.nan, np.float32)
        for at, mean in means.items():
            stacked[at] = mean
        return stacked

    def to_pandas(self) -> Any:
        """Return the rows as a DataFrame with the columns of `results.csv`."""
        import pandas  # type: ignore[import-untyped]

        rows = [each.row() | {"status": each.status.value} for each in self]
        return pandas.DataFrame(
            rows, columns=None if rows else [*Result(path="", status=Status.OK).row()]
        )


@dataclass(frozen=True)
class Recorded:
    """One call's rows in a results folder. They are read as they are gone through."""

    folder: Path
    numbers: Sequence[int]
    ignored: Counter[str]
    notices: Sequence[str]

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[Result]:
        with Catalogue(Database(self.folder / NAME)) as catalogue:
            yield from catalogue.numbered(self.numbers)

    def to_pandas(self) -> Any:
        """Return the rows as a DataFrame with the columns of `results.csv`."""
        return Results(self).to_pandas()


def scan(
    paths: Inputs,
    *,
    model: Model | StrPath | None = None,
    pixels_only: bool = False,
    pattern: str | None = None,
    subjects: Table | None = None,
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    progress: Progress | None = None,
    thumbnails: bool = True,
) -> Results[Result]:
    """Say what each scan is.

    Args:
        paths: One or more files, folders or archives; or images of nibabel, SimpleITK, TorchIO or
            MONAI, or arrays shaped (slices, rows, columns).
        model: A taught or trained model, or its file. By default, the shipped one.
        pixels_only: Judge by pixels and geometry, and pay no heed to headers and names.
        pattern: Reads people from the start of each path, as `{site}/{subject}/{session}` does.
        subjects: A table that names people.
        jobs: How many worker processes to use. By default, one per core.
        cache: Whether to reuse and keep what was read from unchanged files.
        scheduler: The address of a Dask scheduler, whose workers replace local ones.
        progress: Called with the stage, how much of it is done, and the total or None.
        thumbnails: Whether to keep pictures for a notebook and for `write_report`.

    Returns:
        A row for each scan and for each file that is no scan, in order of path. A file that
        cannot be read gives an `error` row.

    Raises:
        ScansiftError: A path does not exist, or the model cannot be used.

    Example:
        >>> for result in scan("archive/"):
        ...     print(result.path, result.status, result.label)
    """
    model = load_model(model)
    with Runner(jobs=jobs, cache=cache, scheduler=scheduler, progress=progress) as runner:
        return scan_with(
            runner,
            as_paths(paths),
            model,
            pixels_only=pixels_only,
            pattern=pattern,
            subjects=subjects,
            thumbnails=thumbnails,
        )


def scan_with(
    runner: Runner,
    paths: Iterable[Input],
    model: Model,
    *,
    pixels_only: bool = False,
    pattern: str | None = None,
    subjects: Table | None = None,
    thumbnails: bool = False,
) -> Results[Result]:
    """Do what `scan` does, on workers that stay warm from call to call."""
    options = ScanOptions(
        pixels_only=pixels_only, pattern=pattern, subjects=subjects, thumbnails=thumbnails
    )
    with Catalogue() as catalogue:
        delivery = record(runner, catalogue, paths, model, options)
        rows = catalogue.numbered(delivery.numbers, scans=True, pictures=True)
        return Results(rows, delivery.ignored, delivery.notices)


def scan_into(
    paths: Inputs,
    out: StrPath,
    *,
    model: Model | StrPath | None = None,
    pixels_only: bool = False,
    pattern: str | None = None,
    subjects: Table | None = None,
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Recorded:
    """Add scans to a results folder, and rewrite its tables and report. Memory stays flat.

    The arguments are those of `scan`. The folder keeps the model, the pattern and the table of
    subjects, and a later call that gives none uses those. It also keeps what `screen` measures.

    Example:
        >>> doubtful = [row for row in scan_into("week2/", "results/") if row.status != "ok"]
    """
    given, chosen = as_paths(paths), load_model(model) if model else None
    options = ScanOptions(
        pixels_only=pixels_only, pattern=pattern, subjects=subjects, extractor=QcExtractor()
    )
    options.check(given)
    with (
        Runner(jobs=jobs, cache=cache, scheduler=scheduler, progress=progress) as runner,
        open_results(out, "create") as catalogue,
    ):
        in_use = upgraded_model(runner, catalogue, chosen)
        delivery = record(runner, catalogue, given, in_use, options)
        if catalogue.count():
            publish(catalogue)
    return Recorded(Path(out), delivery.numbers, delivery.ignored, delivery.notices)


def write_table(results: Iterable[Result], folder: StrPath) -> None:
    """Add rows to a results folder, and rewrite its `results.csv` and `results.jsonl`."""
    with open_results(folder, "create") as catalogue:
        catalogue.add(results)
        write_tables(catalogue)
