"""Read a table of paths and labels: training data, examples to teach, or corrections."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from scansift.classes import proper_label
from scansift.errors import ScansiftError
from scansift.io.find.discover import outermost
from scansift.records import UNKNOWN, Seen, Status
from scansift.tables.cells import Row, Table, read_table

_ALIASES = {
    **dict.fromkeys(("file", "filename", "file_name", "filepath", "file_path", "scan"), "path"),
    **dict.fromkeys(("labels", "class", "type", "scan_type", "sequence", "modality"), "label"),
}

UNDECIDED = "undecided"
"""In `label` or `good`, it takes an earlier decision back."""

_ID = re.compile("[0-9a-fA-F]{32}")  # A column of this name may as well number the patients.

_MARKS = {
    **dict.fromkeys(("", UNDECIDED)),
    **dict.fromkeys(("yes", "y", "true", "1", "1.0", "good"), True),
    **dict.fromkeys(("no", "n", "false", "0", "0.0", "bad"), False),
}


@dataclass(frozen=True, slots=True)
class Labelled:
    """One row of a label table.

    Attributes:
        path: The file, folder or archive member, as an absolute path.
        label: The class, in its proper spelling. Empty if the row only marks good or bad.
        good: That mark, if there is one.
        row: The row's number as a spreadsheet shows it.
        columns: Every cell of the row, by column name in lower case.
        id: The scan's id, if the row gives it. It outranks the path.
        seen: What the row said when scansift wrote it, if scansift did.
        taken_back: The columns whose decisions it takes back.
    """

    path: Path
    label: str
    good: bool | None
    row: int
    columns: Mapping[str, str]
    id: str | None = None
    seen: Seen | None = None
    taken_back: tuple[str, ...] = ()


def read_labels(table: Table, classes: Iterable[str] = ()) -> list[Labelled]:
    """Read the scans to learn from: those with a label that are not marked bad.

    Args:
        table: A CSV, TSV or xlsx file, or a DataFrame, with the columns `path` and `label`.
        classes: A model's classes, so that taught ones are known in any letter case too.

    Raises:
        ScansiftError: As `read_corrections` does, or a path names no file, or no scan is left.
    """
    rows = read_table(table, ("path", "label"), aliases=_ALIASES)
    by_number = {row.number: row for row in rows}
    wanted = [each for each in _corrections(rows, classes) if each.label and each.good is not False]
    for each in wanted:
        if not _exists(each.path):
            raise by_number[each.row].error(
                f"there is no {each.columns['path']!r}. Give a full path, or one relative to the "
                "table's folder. If its letters look wrong here, save the table as UTF-8."
            )
    if not wanted:
        name = table if isinstance(table, str | os.PathLike) else "The DataFrame"
        untouched = " The model's own guesses do not count." if any(map(_guess_in, rows)) else ""
        raise ScansiftError(f"{name} has no labelled rows under its header.{untouched}")
    return wanted


def read_corrections(table: Table, classes: Iterable[str] = ()) -> list[Labelled]:
    """Read every row that gives a label, or a mark in the column `good`, once for each path.

    In a table of results, a label that is still the model's guess is read as empty.

    Raises:
        ScansiftError: A row lacks its path or label, or contradicts another.
    """
    rows = read_table(table, ("path",), aliases=_ALIASES)
    if rows and not rows[0].cells.keys() & {"label", "good"}:
        raise rows[0].error("there is no column named label or good. Add one.")
    return _corrections(rows, classes, deciding=True)


def _guess_in(row: Row) -> str | None:
    """Return what the model called the scan, if this is a row of results."""
    if not (row["closest"] and row["status"]):
        return None
    return UNKNOWN if row["status"].casefold() == Status.UNKNOWN else row["closest"]


def _label_in(row: Row, classes: Iterable[str]) -> str:
    if any(unicodedata.category(character) == "Cc" for character in row["label"]):
        raise row.error(f"the label {row['label']!r} holds a line break or control character.")
    return row["label"] and proper_label(row["label"], classes)


def _mark_in(row: Row, column: str) -> bool | None:
    if row[column].casefold() not in _MARKS:
        raise row.error(f"{column} is {row[column]!r}. Write yes or no, or leave it empty.")
    return _MARKS[row[column].casefold()]


def _seen_in(row: Row) -> Seen | None:
    """Another program's column of that name is none of ours."""
    if not re.match(r"(unread-)?[0-9a-f]{24,32}/", row["seen"]):
        return None
    try:
        seen = Seen.parse(row["seen"])
    except ValueError:
        raise row.error("its cell in `seen` has been changed. Put it back, or empty it.") from None
    if _ID.fullmatch(row["id"]) and row["id"].lower() != seen.id:
        raise row.error("its cells in `id` and `seen` are of two scans. Sort whole rows only.")
    return seen


def _corrections(
    rows: Iterable[Row], classes: Iterable[str], *, deciding: bool = False
) -> list[Labelled]:
    known = dict.fromkeys(classes)
    found: dict[tuple[Path, str | None], Labelled] = {}
    for row in rows:
        if not row["label"] and row["status"] in (Status.SKIPPED, Status.ERROR):
            continue  # an edited results.csv also lists files that are no scans
        this = _labelled(row, known, deciding)
        known[this.label] = None
        first = found.setdefault((this.path, this.id), this)
        if (first.label, first.good, first.taken_back) != (this.label, this.good, this.taken_back):
            raise row.error(f"row {first.row} says something else of {row['path']}. Keep one.")
    return list(found.values())


def _labelled(row: Row, classes: Iterable[str], deciding: bool) -> Labelled:
    seen = _seen_in(row)
    if not row["path"] or not (row["label"] or row["good"] or seen):
        empty = "label" if row["path"] else "path"
        raise row.error(f"the {empty} is empty. Fill it in, or delete the row.")
    # Programs write a column of whole numbers as 12.0 once it has a gap: still subject 12.
    columns = {name: re.sub(r"^(\d+)\.0$", r"\1", cell) for name, cell in row.cells.items()}
    taken_back = [name for name in ("label", "good") if row[name].casefold() == UNDECIDED]
    label = "" if "label" in taken_back else _label_in(row, classes)
    shown = _guess_in(row)
    # A report's download, which has the column `was`, holds no label but chosen ones.
    if seen and (shown or (deciding and "was" not in row.cells)):
        shown = proper_label(seen.label, classes)
    if label == shown:
        reviewed = _mark_in(row, "reviewed")
        if seen and seen.reviewed and reviewed is False:
            taken_back.append("label")
        made_ok = seen and seen.status is Status.REVIEW and row["status"].casefold() == Status.OK
        label = label if reviewed or made_ok else ""
    typed_id = seen.id if seen else row["id"]
    scan_id = typed_id.lower() if _ID.fullmatch(typed_id) else None
    good = _mark_in(row, "good")
    return Labelled(_locate(row), label, good, row.number, columns, scan_id, seen, (*taken_back,))


def _locate(row: Row) -> Path:
    """Find a row's path beside its table, or else from here, as results.csv writes it."""
    paths = (path for base in (row.table.parent, Path()) for path in spellings(row["path"], base))
    return next(filter(_exists, paths), None) or spellings(row["path"], row.table.parent)[0]


def spellings(typed: str, base: Path) -> list[Path]:
    """List the absolute paths that a typed one may mean from a folder."""
    portable = typed.replace("\\", "/")
    forms = [typed, *(unicodedata.normalize(form, portable) for form in ("NFC", "NFD"))]
    return [(base / os.path.expanduser(each)).absolute() for each in dict.fromkeys(forms)]  # noqa: PTH111 (never raises)


def _exists(path: Path) -> bool:
    return bool(outermost(str(path))) or os.path.lexists(path)
