"""Rows as CSV and JSON Lines."""

import csv
import json
import os
from collections.abc import Sequence
from pathlib import Path

from scansift.atomic import atomic_write
from scansift.outputs.manifest import write_manifest
from scansift.records import Result, Status
from scansift.tables.cells import escape_cell


def write_table(results: Sequence[Result], folder: str | os.PathLike[str]) -> None:
    """Write `results.csv`, `results.jsonl`, and the manifest that `export_bids` reads."""
    folder = Path(folder)
    # Nested, so that a full disk leaves the old set of files, not a mix of old and new.
    with atomic_write(folder / "results.jsonl") as jsonl:
        _write_jsonl(results, jsonl)
        with atomic_write(folder / "results.csv") as table:
            _write_csv(results, table)
            write_manifest(results, folder)


def json_line(result: Result) -> str:
    """Return a row as one line of JSON, in ASCII so that no terminal or encoding can alter it."""
    return json.dumps(result.row())


def _write_jsonl(results: Sequence[Result], path: Path) -> None:
    with path.open("w", encoding="ascii") as file:
        file.writelines(f"{json_line(result)}\n" for result in results)


def _write_csv(results: Sequence[Result], path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.DictWriter(file, _columns(results))
        writer.writeheader()
        for result in results:
            writer.writerow({name: _cell(value) for name, value in result.row().items()})


def _columns(results: Sequence[Result]) -> list[str]:
    kinds = {type(each): each for each in (Result(path="", status=Status.OK), *results)}
    return list({name: None for result in kinds.values() for name in result.row()})


def _cell(value: object) -> object:
    if isinstance(value, str):
        return escape_cell(value)
    return json.dumps(value) if isinstance(value, tuple | list | bool) else value
