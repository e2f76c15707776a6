"""The scans that a label table, a results folder, or a folder of class folders names."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from scansift import io
from scansift.catalogue import reopen
from scansift.catalogue.decision_tables import TABLE
from scansift.classes import proper_label
from scansift.errors import ScanError, ScansiftError
from scansift.judge.model import Model
from scansift.judge.pixels import embed_thumbnails
from scansift.prep.digest import scan_id
from scansift.records import Embedding, Result, Scan, Status
from scansift.results_folder import is_results_folder, open_results
from scansift.runner import Runner
from scansift.tables.cells import Table
from scansift.tables.labels import Labelled, read_labels

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelledScan:
    """A scan, and the row of the table that names it.

    Attributes:
        embedding: What a results folder kept of it. Its files may then be gone.
    """

    scan: Scan
    row: Labelled
    embedding: Embedding | None = None

    @property
    def person(self) -> str:
        """Who it shows: by the table, else the headers, else the file's name."""
        name = Path(self.scan.path).name.partition(".")[0]
        return self.column("subject") or self.scan.subject or name

    @property
    def atypical(self) -> bool:
        """Whether it is a phantom or another body part, with its class's contrast."""
        return self.column("expect").casefold() == "label-or-unknown"

    def column(self, name: str) -> str:
        """Return its cell in that column, or an empty string."""
        return self.row.columns.get(name, "")

    def unreadable(self, error: ScanError) -> ScansiftError:
        """Leaving a scan out would silently change a model or a figure, so it stops the run."""
        return _unreadable(self.scan.path, str(error))


def labelled_scans(
    source: Table,
    classes: Iterable[str] = (),
    *,
    runner: Runner | None = None,
    model: Model | None = None,
) -> AbstractContextManager[list[LabelledScan]]:
    """Find the scans of a table, of a folder with a subfolder for each class, or of results.

    Of a results folder, or its `results.csv`, only the classes that people decided count.

    Args:
        runner: Reads the headers. By default this process does.
        model: Results give the embeddings that they have from it. For a scan that another network
            read and that is gone, they give that of its thumbnails.
    """
    if not isinstance(source, str | os.PathLike):
        return scans_named(read_labels(source, classes), runner=runner)
    path = Path(source)
    folder = path.parent if path.name == TABLE else path
    if is_results_folder(folder):
        return _decided(folder, model, runner)
    rows = _class_folders(path, classes) if path.is_dir() else read_labels(path, classes)
    return scans_named(rows, runner=runner)


@contextmanager
def scans_named(
    rows: Sequence[Labelled], *, runner: Runner | None = None
) -> Iterator[list[LabelledScan]]:
    """Find every labelled scan, once. Those in archives can be read until the block ends."""
    find = runner.find if runner else io.find_scans
    with io.scans_at([str(row.path) for row in rows], find) as found:
        scans: dict[str, LabelledScan] = {}
        for row, entries in zip(rows, found, strict=True):
            for each in _scans_of(row, entries):
                first = scans.setdefault(each.scan.path, each)
                if first.row.label != row.label:
                    raise ScansiftError(
                        f"{each.scan.path} is labelled both {first.row.label} and {row.label}."
                    )
        yield [_unreplaced(each) for each in scans.values()]


@contextmanager
def scans_given(
    label: str, inputs: Sequence[object], *, runner: Runner
) -> Iterator[list[LabelledScan]]:
    """Give one label to all that some paths name, and to images in memory."""
    paths = [each for each in inputs if isinstance(each, str | os.PathLike)]
    rows = [Labelled(Path(path), label, None, 0, {}) for path in paths]
    with (
        scans_named(rows, runner=runner) as named,
        runner.find(filter(io.is_image, inputs)) as held,
    ):
        rows = [Labelled(Path(scan.path), label, None, 0, {}) for scan in held.scans]
        yield [*named, *map(LabelledScan, held.scans, rows)]


@contextmanager
def _decided(
    folder: Path, model: Model | None, runner: Runner | None
) -> Iterator[list[LabelledScan]]:
    with open_results(folder) as catalogue:
        decided = list(catalogue.decided(model.digest if model else None))
    if not decided:
        raise ScansiftError(
            f"Nobody has chosen or confirmed a class in {folder} yet. Run: scansift review {folder}"
        )
    unread = [row for row, is_read in decided if not is_read]
    with nullcontext(runner) if runner else Runner() as workers, reopen(unread, workers) as scans:
        reopened = iter(scans)
        labelled = []
        for row, is_read in decided:
            scan = row.scan if row.scan and is_read else next(reopened)
            embedding = row.embedding if is_read else None
            if isinstance(scan, ScanError):
                if not (model and row.scan and row.embedding and row.embedding.thumbnails):
                    raise _unreadable(row.path, str(scan))
                _log.warning("%s is learnt from its stored pictures. %s", row.path, scan)
                scan, embedding = row.scan, embed_thumbnails(row.embedding, model)
            columns = {"subject": row.subject or ""}
            line = Labelled(Path(row.path), row.label or "", row.good, 0, columns, row.id)
            labelled.append(LabelledScan(scan, line, embedding))
        yield labelled


def _unreplaced(each: LabelledScan) -> LabelledScan:
    """The tables that scansift writes say by its id which scan a label was meant for."""
    if each.row.id and (each.column("was") or each.column("closest")):
        with suppress(ScanError):  # It is said when the scan is read.
            if scan_id(io.open_volume(each.scan)) != each.row.id:
                raise _unreadable(each.scan.path, "It is no longer the scan that was labelled.")
    return each


def _class_folders(root: Path, classes: Iterable[str]) -> list[Labelled]:
    folders = sorted(each for each in root.iterdir() if each.is_dir() and each.name[0] != ".")
    if not folders:
        raise ScansiftError(f"{root} has no subfolders. Give one for each class, or a table.")
    known = tuple(classes)
    return [Labelled(f.absolute(), proper_label(f.name, known), None, 0, {}) for f in folders]


def _scans_of(row: Labelled, entries: list[Scan | Result]) -> list[LabelledScan]:
    for entry in entries:
        if isinstance(entry, Result) and entry.status is Status.ERROR:
            raise _unreadable(entry.path, entry.reason)
    if scans := [LabelledScan(entry, row) for entry in entries if isinstance(entry, Scan)]:
        return scans
    raise _unreadable(str(row.path), "It holds no scan.")


def _unreadable(path: str, reason: str | None) -> ScansiftError:
    return ScansiftError(f"Cannot use {path}. {reason} Mend it, or leave it out.")
