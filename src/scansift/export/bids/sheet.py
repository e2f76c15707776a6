"""The sheet in which a person gives the required values that no header holds."""

import csv
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from scansift.atomic import atomic_write
from scansift.export.bids import schema
from scansift.export.gradients import GRADIENTS, Numbers, read_numbers
from scansift.export.timing import is_in_milliseconds
from scansift.tables.cells import Row, escape_cell, read_table

EVERY_MRI = "every MRI scan"
VOLUME_TYPES = "VolumeTypes"

_COLUMNS = ("scan", "field", "value", "meaning")
_OWN_FIELDS = {
    GRADIENTS: "The path of its .bval file, with the .bvec beside it; or the word trace.",
    VOLUME_TYPES: "What each volume is, in order: control, label, m0scan, deltam, cbf or noRF. "
    "A pattern such as 'm0scan control label' repeats, apart from its m0scan.",
}


Answers = dict[str, dict[str, Any]]
"""What has been filled in, by a scan's key and then by field."""


class Sheet:
    """A row for each value that is wanted. Rows are only ever added.

    Args:
        file: The CSV. Answers in a copy that was saved beside it as xlsx count too.
        earlier: What it held at the last export. That stands for rows that have gone since.
    """

    def __init__(self, file: Path, earlier: Answers | None = None) -> None:
        self._file = file
        rows, copied = (
            read_table(each, _COLUMNS[:3]) if each.exists() else []
            for each in (file, file.with_suffix(".xlsx"))
        )
        self._rows = [dict(row.cells) for row in rows]
        self._changed = False
        self._asked = set(map(_question, rows))
        self.given: Answers = defaultdict(dict)
        for row in (each for each in rows + copied if re.search(r"\w", each["value"])):
            key, name = _question(row)
            value = _value(row, (earlier or {}).get(key, {}))
            if self.given[key].setdefault(name, value) != value:
                raise row.error(f"another row gives this scan another {name}. Keep one of them.")
        for key, answers in (earlier or {}).items():
            for name in (each for each in answers if (key, each) not in self._asked):
                self.given[key].setdefault(name, answers[name])

    def answers(self, key: str) -> Mapping[str, Any]:
        """Return what has been filled in for a scan, by field."""
        return self.given.get(key, {})

    def ask(self, scan: str, names: Iterable[str]) -> None:
        """Add a row for each of these fields, unless the scan has one."""
        for name in names:
            if (question := (key_of(scan), name)) not in self._asked:
                self._asked.add(question)
                self._rows.append({"scan": scan, "field": name, "meaning": _meaning(name)})
                self._changed = True

    def rekey(self, keys: Mapping[str, str]) -> None:
        """Know some scans by other keys from now on."""
        for row in self._rows:
            if new := keys.get(old := key_of(row["scan"])):
                row["scan"] = row["scan"].replace(old, new)
                self._asked.discard((old, row["field"]))
                self._asked.add((new, row["field"]))
                self._changed = True
        for old in keys.keys() & self.given.keys():
            self.given[keys[old]] |= self.given.pop(old)

    def save(self) -> None:
        """Write it, if it has changed."""
        if not self._changed:
            return
        columns = dict.fromkeys([*_COLUMNS, *self._rows[0]])
        with (
            atomic_write(self._file) as temporary,
            temporary.open("w", encoding="utf-8-sig", newline="") as file,
        ):
            writer = csv.DictWriter(file, columns)
            writer.writeheader()
            writer.writerows(
                {name: _cell(text) for name, text in row.items()} for row in self._rows
            )
        self._changed = False


def key_for(scan_id: str) -> str:
    """Return the part of a held scan's name that outlasts a change of subject or class."""
    return f"scan-{scan_id[:10]}"


def key_of(name: str) -> str:
    """Find that part in a name. Version 1 of the data set wrote `id-` and another hash."""
    return found[1] if (found := re.search(r"_((?:scan|id)-[0-9a-f]+)_", name)) else name


def _cell(text: str) -> str:
    return text if re.fullmatch(r"-[\d.]+", text) else escape_cell(text)


def _meaning(name: str) -> str:
    return _OWN_FIELDS.get(name) or schema.explanation(name)


def _question(row: Row) -> tuple[str, str]:
    return key_of(row["scan"]), row["field"]


def _value(row: Row, earlier: Mapping[str, Any]) -> Any:
    name, text = row["field"], row["value"]
    try:
        if name == GRADIENTS:
            return "trace" if text.lower() == "trace" else _gradients(row, earlier.get(name))
        if name == VOLUME_TYPES:
            types = {each.lower(): each for each in schema.volume_types()}
            return [types[word] for word in re.findall(r"\w+", text.lower())]
        if not schema.is_defined(name):
            raise row.error(f"BIDS has no field {name!r}. Check its spelling and letter case.")
        value = schema.parse(name, text)
    except (KeyError, ValueError):
        raise row.error(
            f"{text!r} is no value for {name}. Write numbers with a decimal point and no unit, "
            f"and put spaces between several. {_meaning(name)}"
        ) from None
    if is_in_milliseconds(name, value):
        raise row.error(f"{text} is too long for {name}. Give it in seconds.")
    return value


def _gradients(row: Row, earlier: Numbers | None) -> Numbers:
    """The files may have gone since they were first read."""
    file = row.table.parent / os.path.expanduser(row["value"].strip('"'))  # noqa: PTH111
    names = (re.sub("bv(al|ec)(?=s?$)", ending, file.name) for ending in ("bval", "bvec"))
    bval, bvec = map(file.with_name, names)
    if bval == bvec:
        raise ValueError(file)
    return earlier if earlier and not bval.exists() else read_numbers(bval, bvec)
