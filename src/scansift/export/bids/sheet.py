"""The sheet in which a person gives the required values that no header holds."""

import csv
import io
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from scansift.export.bids import schema
from scansift.export.gradients import GRADIENTS, Numbers, read_numbers
from scansift.export.timing import is_in_milliseconds
from scansift.tables.cells import Row, escape_cell, read_table

EVERY_MRI = "every MRI scan"
VOLUME_TYPES = "VolumeTypes"

_RECORDED = "recorded"  # stands in for the path of gradients that have been read
_COLUMNS = ("scan", "field", "value", "meaning")
_OWN_FIELDS = {
    GRADIENTS: "The path of its .bval file, with the .bvec beside it; or the word trace.",
    VOLUME_TYPES: "What each volume is, in order: control, label, m0scan, deltam, cbf or noRF. "
    "A pattern such as 'm0scan control label' repeats, apart from its m0scan.",
}


Answers = dict[str, dict[str, Any]]
"""What has been filled in, by a scan's key and then by field."""


class Sheet:
    """A row for each value that is wanted.

    Args:
        file: The CSV. Answers in a copy that was saved beside it as xlsx count too.
        earlier: What it held at the last export. That stands for rows that have gone since.

    Attributes:
        outdated: Those of the two files that have rows which must not stay in the data set.
    """

    def __init__(self, file: Path, earlier: Answers | None = None) -> None:
        self._file, self._workbook = file, file.with_suffix(".xlsx")
        rows, copied = (
            read_table(each, _COLUMNS[:3]) if each.exists() else []
            for each in (self._file, self._workbook)
        )
        self.outdated: set[Path] = set()
        self._as_read = [dict(row.cells) for row in rows]
        self._rows = [dict(row.cells) for row in rows]
        self._copied = [dict(row.cells) for row in copied]
        self._asked = set(map(_question, rows))
        self.given: Answers = defaultdict(dict)
        for row in filter(_is_answered, rows + copied):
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
                self._rows.append(
                    dict(zip(_COLUMNS, (scan, name, "", _meaning(name)), strict=True))
                )

    def rekey(self, keys: Mapping[str, str]) -> None:
        """Know some scans by other keys from now on."""
        for old in keys.keys() & self.given.keys():
            self.given[keys[old]] |= self.given.pop(old)
        self.rename(lambda name: name.replace(key := key_of(name), keys.get(key, key)))

    def rename(self, new_name: Callable[[str], str | None]) -> None:
        """Give each row its scan's new name, or drop it for None, and take paths out of answers."""
        rows, copied = (_renamed(each, new_name) for each in (self._rows, self._copied))
        if len(rows) < len(self._rows):
            self.outdated.add(self._file)
        if copied != self._copied:  # The CSV takes over its answers.
            self.outdated.add(self._workbook)
            typed = {_question(row): row for row in copied if _is_answered(row)}
            for row in rows:
                row["value"] = typed.pop(_question(row), row)["value"]
            rows, copied = [*rows, *typed.values()], []
        self._rows, self._copied, self._asked = rows, copied, set(map(_question, rows))

    def forget(self, keys: Iterable[str]) -> None:
        """Drop the answers for some scans."""
        for key in keys:
            self.given.pop(key, None)

    def content(self) -> bytes | None:
        """Return the CSV, unless it has not changed or has no rows."""
        if self._rows in ([], self._as_read):
            return None
        columns = dict.fromkeys([*_COLUMNS, *(name for row in self._rows for name in row)])
        writer = csv.DictWriter(text := io.StringIO(), columns)
        writer.writeheader()
        writer.writerows({name: _cell(cell) for name, cell in row.items()} for row in self._rows)
        return text.getvalue().encode("utf-8-sig")


def key_for(scan_id: str) -> str:
    """Return the part of a held scan's name that outlasts a change of subject or class."""
    return f"scan-{scan_id[:10]}"


def key_of(name: str) -> str:
    """Find a scan's key in a name, or return the name. An older one is `id-` and another hash."""
    return found[1] if (found := re.search(r"_((?:scan|id)-[0-9a-f]+)_", name)) else name


def _renamed(
    rows: Iterable[dict[str, str]], new_name: Callable[[str], str | None]
) -> list[dict[str, str]]:
    renamed = []
    for row in rows:
        has_path = row["field"] == GRADIENTS and re.search(r"[/\\]", row["value"])
        if (name := new_name(row["scan"])) is not None:
            renamed.append(row | {"scan": name, "value": _RECORDED if has_path else row["value"]})
    return renamed


def _cell(text: str) -> str:
    return text if re.fullmatch(r"-[\d.]+", text) else escape_cell(text)


def _meaning(name: str) -> str:
    return _OWN_FIELDS.get(name) or schema.explanation(name)


def _is_answered(row: Row | Mapping[str, str]) -> bool:
    return bool(re.search(r"\w", row["value"]))


def _question(row: Row | Mapping[str, str]) -> tuple[str, str]:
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
    """Read the files that a row names, or take the earlier numbers if those are gone."""
    if earlier and row["value"] == _RECORDED:
        return earlier
    file = row.table.parent / os.path.expanduser(row["value"].strip('"'))  # noqa: PTH111
    names = (re.sub("bv(al|ec)(?=s?$)", ending, file.name) for ending in ("bval", "bvec"))
    bval, bvec = map(file.with_name, names)
    if bval == bvec:
        raise ValueError(file)
    return earlier if earlier and not bval.exists() else read_numbers(bval, bvec)
