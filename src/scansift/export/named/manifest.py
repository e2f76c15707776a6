"""List the picked scans where they lie: as CSV, or as a data list for MONAI."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from scansift.atomic import atomic_write, claim
from scansift.catalogue import Catalogue
from scansift.errors import ScansiftError
from scansift.export.outcome import Exported
from scansift.records import Result
from scansift.screening.result import ScreenResult
from scansift.tables.cells import csv_table

VERSION = 1
LISTS = {"train": "training", "validation": "validation", "test": "test", None: "training"}
"""MONAI's name for each part of a split. With no split, all is for training."""

_OWN = ("path", "split", "file", "visit_order", "grid")
_OF_OUTCOME = ("label", "split", "visit_order", "grid")
_OF_ROW = [each.name for each in fields(ScreenResult) if each.compare and each.name != "seen"]
_COLUMNS = list(dict.fromkeys([*_OWN, *_OF_ROW]))
_LOADED = (".nii", ".nii.gz", ".nrrd")
_DESCRIPTION = "Written by scansift export --manifest"

_Entry = dict[str, Any]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Manifest:
    """A file that is to be written.

    Attributes:
        out: The folder that the scans are exported to as well, if there is one.
    """

    file: Path
    out: Path | None

    @classmethod
    def claim(cls, file: Path, out: Path | None, *, dry_run: bool) -> Self:
        """Refuse another format, a place in the export, and a file that is no manifest."""
        if file.suffix.lower() not in (".csv", ".json"):
            raise ScansiftError(f"Cannot write {file}: a manifest's name ends in .csv or .json.")
        if out and file.resolve().is_relative_to(out.resolve()):
            raise ScansiftError(f"A manifest names the sources, so it cannot lie in {out}.")
        return cls(file if dry_run else claim(file, ours=_is_manifest), out)

    def write(self, outcomes: Sequence[Exported], catalogue: Catalogue) -> None:
        """List the scans that have a destination."""
        entries = list(self._entries(outcomes, catalogue))
        if self.file.suffix.lower() == ".json":
            text = json.dumps(_data_list(entries), indent=1) + "\n"
        else:
            lines = ([each[name] for name in _COLUMNS] for each in entries)
            text = csv_table(_COLUMNS, lines)
        with atomic_write(self.file) as temporary:
            temporary.write_bytes(text.encode())
        if unjudged := sum(each["flagged"] is None for each in entries):
            _log.warning(
                "Screening has not judged %s of the listed scans. They may be bad, and have no "
                "quality numbers until they are screened.",
                f"{unjudged:,}",
            )

    def _entries(self, outcomes: Sequence[Exported], catalogue: Catalogue) -> Iterator[_Entry]:
        select = "SELECT CAST(path AS TEXT), id, number FROM rows WHERE counts ORDER BY number"
        numbers = {(path, scan_id): number for path, scan_id, number in catalogue.db.run(select)}
        picked = [each for each in outcomes if each.destination]
        rows = catalogue.numbered(
            [numbers[each.path or "", each.id] for each in picked], scans=True
        )
        for outcome, row in zip(picked, rows, strict=True):
            file = self.out / (outcome.destination or "") if self.out else _loadable(row)
            entry = {name: getattr(row, name, None) for name in _COLUMNS}
            entry |= {name: getattr(outcome, name) for name in _OF_OUTCOME}
            yield entry | {"file": file and str(file.absolute())}


def _loadable(row: Result) -> Path | None:
    """Return the file or the folder from which a loader gets this scan, whole and alone."""
    assert row.scan is not None
    first, *others = files = [Path(each) for each in row.scan.origins]
    if not first.is_file():  # It lies in an archive.
        return None
    if row.scan.format != "dicom":
        return first if first.name.lower().endswith(_LOADED) else None
    if row.shape is None or row.shape[2] != len(files):  # several frames or volumes
        return None
    if not others:
        return first
    is_alone = set(files) == {each for each in first.parent.glob("[!.]*") if each.is_file()}
    return first.parent if is_alone else None


def _data_list(entries: Sequence[_Entry]) -> dict[str, Any]:
    """Give an item for each visit. The other facts stand apart, since a null cannot be batched."""
    visits: dict[str, defaultdict[tuple[str, ...], _Entry]] = {
        name: defaultdict(dict) for name in LISTS.values()
    }
    for each in entries:
        if each["file"] is None:
            raise ScansiftError(
                f"MONAI cannot load {each['path']} where it lies: it is in an archive, shares its "
                "folder, is DICOM of several frames or volumes, or is in a rare format. "
                "Give -o too, to list converted copies."
            )
        names = {name: each[name] or "" for name in ("site", "subject", "session")}
        item = visits[LISTS[each["split"]]][tuple(names.values())]
        # MONAI would take a text that stands in the item itself for a path.
        item |= {"visit": names, each["label"]: each["file"]}
    lists = {name: list(items.values()) for name, items in visits.items()}
    facts = {each["file"]: each for each in entries}
    return {"description": _DESCRIPTION, "version": VERSION, **lists, "scans": facts}


def _is_manifest(file: Path) -> bool:
    with file.open("rb") as stored:
        start = stored.read(100)
    return start.startswith(",".join(_OWN).encode()) or _DESCRIPTION.encode() in start
