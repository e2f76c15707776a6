"""Unpack what a release stored, and do to it what its user would."""

import csv
import json
import re
import tarfile
from pathlib import Path

from tests.releases import weights
from tests.releases.relocation import relocate

STORED = Path(__file__).with_name("stored")
VERSIONS = ("0.1.0", "0.2.0")
HOME = Path("/tmp/made-up-study")
"""The working folder in which every fixture was written. No test touches it."""

KEY = "a made-up key"
"""The pseudonym key under which every fixture but `key` was written."""

EDITED = "in/leeds/P02/baseline/edited.nii.gz"
"""The row of each study's `results.csv` whose label was changed to PD after the last command."""

SPLIT_OFF = "in/leeds/P01/month3/t1/IM0001.dcm"
"""A series that 0.1.0 took for another person's. The changelog says that its subject may change."""


def unpack(version, name, folder):
    """Put a fixture in a folder as if written there, and return the rows that its release printed.

    To results of 0.1.0 the scans are untouched, until `touch`. To those of 0.2.0 they are copies.
    """
    with tarfile.open(STORED / version / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    relocate(folder, HOME)
    for parts in list(folder.rglob(f"*.scansift{weights.SUFFIX}")):
        weights.put_together(parts)
    printed = (STORED / version / f"{name}.json").read_text()
    return json.loads(printed.replace(str(HOME), str(folder)))


def touch(folder):
    """Change every file's stamp and none of its bytes, as a copy or a restored backup does."""
    for file in Path(folder).rglob("*"):
        if file.is_file():
            file.touch()


def write_table(path, *lines):
    Path(path).write_text("".join(f"{line}\n" for line in lines))
    return Path(path)


def edit_results(path, **cells):
    """Change one row of `r/results.csv`, as in a spreadsheet."""
    _edit(Path("r/results.csv"), lambda row: row | cells if row["path"] == path else row)


def answer_sheet(dataset, **values):
    """Fill in values for a data set's held scans, by field."""
    sheet = dataset / "held/fill-in.csv"
    _edit(sheet, lambda row: row | {"value": values.get(row["field"], row["value"])})


def _edit(table, change):
    rows = list(csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines()))
    with table.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(map(change, rows))


def stored_rows(results="r"):
    """Return the rows of a results folder's `results.jsonl`, by path."""
    lines = Path(results, "results.jsonl").read_text().splitlines()
    return {row["path"]: row for row in map(json.loads, lines)}


def contents(folder):
    """Return every file's bytes and time of change, by relative path."""
    files = (file for file in sorted(Path(folder).rglob("*")) if file.is_file())
    return {
        file.relative_to(folder).as_posix(): (file.read_bytes(), file.stat().st_mtime_ns)
        for file in files
    }


def picked(rows, *names):
    """Return some fields of each row, by path. A row is a dict or a result of the Python API."""
    fields = (row if isinstance(row, dict) else row.row() for row in rows)
    plain = json.loads(json.dumps(list(fields)))
    return {row["path"]: {name: row[name] for name in names} for row in plain}


def pictures(results="r"):
    """Return the JPEG pictures in a results folder's report."""
    return set(re.findall(r"/9j/[\w+/=]+", Path(results, "report.html").read_text()))
