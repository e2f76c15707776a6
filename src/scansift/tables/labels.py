"""Read a table of paths and labels: training data, examples to teach, or corrections."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from scansift.errors import ScansiftError
from scansift.io.find.discover import outermost
from scansift.records import UNKNOWN, Status
from scansift.tables.cells import Row, read_table

_ALIASES = {
    **dict.fromkeys(("file", "filename", "file_name", "filepath", "file_path", "scan"), "path"),
    **dict.fromkeys(("labels", "class", "type", "scan_type", "sequence", "modality"), "label"),
}

_MARKS = {
    "": None,
    **dict.fromkeys(("yes", "y", "true", "1", "1.0", "good"), True),
    **dict.fromkeys(("no", "n", "false", "0", "0.0", "bad"), False),
}

# Spellings are folded as `_fold` folds them.
_SPELLINGS = {
    "T1w": "t1(w|wi|weighted)?(pre|precontrast|native)?",
    "T1w-post": r"t1(w|wi|weighted)?\+?(c|ce|gd|gad|gado|post|contrast|post(contrast|gd|gad))"
    "|(ce|cegad|post|postcontrast)t1w?",
    "T2w": "t2(w|wi|weighted)?",
    "FLAIR": "(t2w?)?flair",
    "PD": "(pd|protondensity)(w|weighted)?",
    "ASL": "(p|c|pc)?asl",
    "MRA": "mra|tof|tofmra|mratof",
    "CT": "ct",
    "FDG-PET": "(18f)?fdg(pet)?|petfdg",
    "DWI": "dwi|dti|dmri|diffusion(weighted)?",
    "ADC": "adc(map)?",
    "BOLD": "bold|fmri",
    "SWI": r"swi|t2(\*|star)(w|weighted)?",
    UNKNOWN: UNKNOWN,
}

CLASSES = tuple(label for label in _SPELLINGS if label != UNKNOWN)
"""The classes whose usual spellings are known."""


@dataclass(frozen=True, slots=True)
class Labelled:
    """One row of a label table.

    Attributes:
        path: The file, folder or archive member, as an absolute path.
        label: The class, in its proper spelling. Empty if the row only marks good or bad.
        good: That mark, if there is one.
        row: The row's number as a spreadsheet shows it.
        columns: Every cell of the row, by column name in lower case.
    """

    path: Path
    label: str
    good: bool | None
    row: int
    columns: Mapping[str, str]


def read_labels(table: str | Path, classes: Iterable[str] = ()) -> list[Labelled]:
    """Read the scans to learn from: those with a label that are not marked bad.

    Args:
        table: A CSV, TSV or xlsx file with the columns `path` and `label`.
        classes: A model's classes, so that taught ones are known in any letter case too.

    Raises:
        ScansiftError: As `read_corrections` does, or no such scan is left.
    """
    rows = [row for row in read_corrections(table, classes) if row.label and row.good is not False]
    if not rows:
        raise ScansiftError(f"{table} has no labelled rows under its header.")
    return rows


def read_corrections(table: str | Path, classes: Iterable[str] = ()) -> list[Labelled]:
    """Read every row that gives a label or a mark in the column `good`, once for each path.

    Raises:
        ScansiftError: A row lacks its path or label, names no file, or contradicts another.
    """
    known = dict.fromkeys(classes)
    found: dict[Path, Labelled] = {}
    for row in read_table(table, ("path", "label"), aliases=_ALIASES):
        if not row["label"] and row["status"] in (Status.SKIPPED, Status.ERROR):
            continue  # an edited results.csv also lists files that are no scans
        this = _labelled(row, known)
        known[this.label] = None
        first = found.setdefault(this.path, this)
        if (first.label, first.good) != (this.label, this.good):
            raise row.error(f"row {first.row} says something else of {row['path']}. Keep one.")
    return list(found.values())


def proper_label(typed: str, classes: Iterable[str] = ()) -> str:
    """Return the class that a typed label means, or the label itself if it is a new one.

    `t1`, `T1W` and `T1-weighted` all mean `T1w`. One of `classes` wins over a usual spelling.
    """
    folded = _fold(typed)
    own = (label for label in classes if _fold(label) == folded)
    usual = (label for label, pattern in _SPELLINGS.items() if re.fullmatch(pattern, folded))
    return next(own, None) or next(usual, None) or " ".join(typed.split())


def _labelled(row: Row, classes: Iterable[str]) -> Labelled:
    if not row["path"] or not (row["label"] or row["good"]):
        empty = "label" if row["path"] else "path"
        raise row.error(f"the {empty} is empty. Fill it in, or delete the row.")
    if any(unicodedata.category(character) == "Cc" for character in row["label"]):
        raise row.error(f"the label {row['label']!r} holds a line break or control character.")
    if row["good"].casefold() not in _MARKS:
        raise row.error(f"good is {row['good']!r}. Write yes or no, or leave it empty.")
    # Programs write a column of whole numbers as 12.0 once it has a gap: still subject 12.
    columns = {name: re.sub(r"^(\d+)\.0$", r"\1", cell) for name, cell in row.cells.items()}
    label = proper_label(row["label"], classes)
    return Labelled(_locate(row), label, _MARKS[row["good"].casefold()], row.number, columns)


def _fold(label: str) -> str:
    """Drop case, spaces and dashes, but keep the signs that tell T2* from T2."""
    return re.sub(r"[\s_\-\u2010-\u2015()]", "", unicodedata.normalize("NFKC", label).casefold())


def _locate(row: Row) -> Path:
    """Find a row's path beside its table, or else from here, as results.csv writes it."""
    typed = row["path"]
    portable = typed.replace("\\", "/")
    spellings = [typed, *(unicodedata.normalize(form, portable) for form in ("NFC", "NFD"))]
    for base in (row.table.parent, Path()):
        for spelling in spellings:
            path = (base / os.path.expanduser(spelling)).absolute()  # noqa: PTH111 (never raises)
            if outermost(re.sub(r"#\d+$", "", str(path))) or os.path.lexists(path):
                return path
    raise row.error(
        f"there is no {typed!r}. Give a full path, or one relative to the table's folder. "
        "If its letters look wrong here, save the table as UTF-8."
    )
