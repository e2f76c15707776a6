"""Decide which rows are exported and as what, given a person's corrections."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from scansift.errors import ScanError, ScansiftError
from scansift.io.find.discover import absolute
from scansift.outputs.manifest import Entry
from scansift.records import UNKNOWN, Status
from scansift.tables.labels import Labelled, read_corrections


def corrections_for(entries: Sequence[Entry], table: Path) -> dict[str, Labelled]:
    """Match a label table to rows, and return its corrections by `Entry.origin`.

    A folder stands for the scans in it. A scan with no row takes that of one with the same voxels.
    """
    scans = [entry for entry in entries if entry.label]
    by_file, by_folder = defaultdict(list), defaultdict(list)
    for entry in entries:
        by_file[os.path.realpath(entry.origin)].append(entry)
    for entry in scans:
        for folder in Path(entry.origin).parents:
            by_folder[str(folder)].append(entry)

    own: dict[str, Labelled] = {}
    rows = read_corrections(table, {entry.label for entry in scans if entry.label})
    for row in sorted(rows, key=lambda row: len(row.path.parts)):  # a file outranks its folder
        named = by_file.get(os.path.realpath(row.path)) or by_folder.get(absolute(row.path))
        if not named:
            raise ScansiftError(
                f"{table}, row {row.row}: no row of these results has the path {row.path}. "
                "Give paths as results.csv does, or delete the row."
            )
        own |= {entry.origin: row for entry in named if _says_more(row, entry)}

    first_copy = {entry.origin: entry.duplicate_of or entry.path for entry in entries}
    said = {first_copy[origin]: row for origin, row in own.items()}
    return {origin: said[first] for origin, first in first_copy.items() if first in said} | own


def _says_more(row: Labelled, entry: Entry) -> bool:
    """A row of an edited results.csv that was left as it stood confirms nothing."""
    untouched = row.label == entry.label and row.columns.get("status", "").lower() == entry.status
    return not untouched or row.good is not None


def chosen_label(entry: Entry, correction: Labelled | None) -> str:
    """Return the class to file a row under.

    Raises:
        ScanError: The row is not to be filed, and why.
    """
    given, good = (correction.label, correction.good) if correction else ("", None)
    if good is False:
        raise ScanError("It is marked bad.")
    if entry.label is None or not (given or entry.status == Status.OK):
        raise ScanError(f"Its status is {entry.status}. {entry.reason or ''}".strip())
    if entry.flagged and not good:
        raise ScanError(f"Screening flagged it. {entry.reason or ''}".strip())
    label = given or entry.label
    if label == UNKNOWN:
        raise ScanError("Its label is unknown.")
    return label
