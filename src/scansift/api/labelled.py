"""The scans that a label table, or a folder with one subfolder per class, names."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from scansift import io
from scansift.errors import ScanError, ScansiftError
from scansift.records import Result, Scan, Status
from scansift.tables.labels import Labelled, proper_label, read_labels


@dataclass(frozen=True)
class LabelledScan:
    """A scan, and the row of the table that names it."""

    scan: Scan
    row: Labelled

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
    source: str | Path, classes: Iterable[str] = ()
) -> AbstractContextManager[list[LabelledScan]]:
    """Find the scans of a table, or of a folder with a subfolder for each class."""
    is_folder = Path(source).is_dir()
    rows = _class_folders(Path(source), classes) if is_folder else read_labels(source, classes)
    return scans_named(rows)


@contextmanager
def scans_named(rows: Sequence[Labelled]) -> Iterator[list[LabelledScan]]:
    """Find every labelled scan, once. Those in archives can be read until the block ends."""
    with io.scans_at([str(row.path) for row in rows]) as found:
        scans: dict[str, LabelledScan] = {}
        for row, entries in zip(rows, found, strict=True):
            for each in _scans_of(row, entries):
                first = scans.setdefault(each.scan.path, each)
                if first.row.label != row.label:
                    raise ScansiftError(
                        f"{each.scan.path} is labelled both {first.row.label} and {row.label}."
                    )
        yield list(scans.values())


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
