"""The sheet in which a person gives the required values that no header holds."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from scansift.atomic import atomic_write
from scansift.export import fields
from scansift.tables.cells import Row, escape_cell, read_table

EVERY_MRI = "every MRI scan"
GRADIENTS = "Gradients"
VOLUME_TYPES = "VolumeTypes"

_COLUMNS = ("scan", "field", "value", "meaning")
_OWN_FIELDS = {
    GRADIENTS: "The path of its .bval file, with the .bvec beside it; or the word trace.",
    VOLUME_TYPES: "What each volume is, in order: control, label, m0scan, deltam, cbf or noRF. "
    "A pattern such as 'm0scan control label' repeats, apart from its m0scan.",
}
_ASL_VOLUMES = {
    each.lower(): each for each in ["control", "label", "m0scan", "deltam", "cbf", "noRF"]
}


class Sheet:
    """A row for each value that is wanted. Rows are only ever added."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._rows = read_table(file, _COLUMNS[:3]) if file.exists() else []
        self._answers: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        for row in self._rows:
            if row["value"]:
                self._answers[_key(row["scan"])][row["field"]] = _value(row)

    def answers(self, scan: str) -> Mapping[str, Any]:
        """Return what has been filled in for a held scan, by field."""
        return self._answers.get(_key(scan), {})

    def ask(self, questions: Iterable[tuple[str, str]]) -> None:
        """Add the pairs of scan and field that have no row yet."""
        asked = {(_key(row["scan"]), row["field"]) for row in self._rows}
        new = [pair for pair in dict.fromkeys(questions) if (_key(pair[0]), pair[1]) not in asked]
        if not new:
            return
        rows = [dict(row.cells) for row in self._rows]
        rows += [{"scan": scan, "field": name, "meaning": _meaning(name)} for scan, name in new]
        columns = dict.fromkeys([*_COLUMNS, *rows[0]])
        with (
            atomic_write(self._file) as temporary,
            temporary.open("w", encoding="utf-8-sig", newline="") as file,
        ):
            writer = csv.DictWriter(file, columns)
            writer.writeheader()
            writer.writerows({name: _cell(text) for name, text in row.items()} for row in rows)


def _cell(text: str) -> str:
    return text if re.fullmatch(r"-[\d.]+", text) else escape_cell(text)


def _key(scan: str) -> str:
    """Know a held scan by the hash in its name, which outlasts a change of subject."""
    return found[1] if (found := re.search(r"_id-(\w+?)_", scan)) else scan


def _meaning(name: str) -> str:
    return _OWN_FIELDS.get(name) or fields.explanation(name)


def _value(row: Row) -> Any:
    name, text = row["field"], row["value"]
    try:
        if name == GRADIENTS:
            return "trace" if text.lower() == "trace" else _bval_file(row.table.parent / text)
        if name == VOLUME_TYPES:
            return [_ASL_VOLUMES[word] for word in re.findall(r"\w+", text.lower())]
        if not fields.is_defined(name):
            raise row.error(f"BIDS has no field {name!r}. Check its spelling and letter case.")
        return fields.parse(name, text)
    except (KeyError, ValueError):
        raise row.error(
            f"{text!r} is no value for {name}. Write numbers with a decimal point and no unit, "
            f"and put spaces between several. {_meaning(name)}"
        ) from None


def _bval_file(file: Path) -> Path:
    if not (file.is_file() and file.with_suffix(".bvec").is_file()):
        raise ValueError(file)
    return file
