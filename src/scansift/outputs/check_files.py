"""Write what `check` found, in the format that a file's name gives."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from scansift.atomic import atomic_write, claim
from scansift.catalogue import Catalogue
from scansift.errors import ScansiftError
from scansift.outputs.check import COLUMNS, Cell
from scansift.outputs.cohort.page import is_our_page, write_page
from scansift.outputs.limits import Limits
from scansift.outputs.queries import is_untouched_workbook, write_workbook
from scansift.records import Result
from scansift.tables.cells import csv_table

PAGE = ".html"


def claim_file(file: Path, inputs: Iterable[Path | None]) -> None:
    """Refuse another format, and a file that `check` did not write or that has been filled in."""
    is_ours = {".csv": _is_our_csv, ".xlsx": is_untouched_workbook, PAGE: is_our_page}
    if file.suffix.lower() not in is_ours:
        raise ScansiftError(f"Cannot write {file}: its name must end in .csv, .xlsx or .html.")
    claim(file, inputs=inputs, ours=is_ours[file.suffix.lower()])


def write_cells(
    cells: Sequence[Cell],
    file: Path,
    catalogue: Catalogue,
    rows: Sequence[Result] = (),
    limits: Mapping[str, Limits] | None = None,
) -> None:
    """Write a file that has been claimed. The page also needs the cells' rows and limits."""
    with atomic_write(file) as temporary:
        if file.suffix.lower() == PAGE:
            write_page(temporary, rows, cells, limits or {}, catalogue)
        elif file.suffix.lower() == ".xlsx":
            write_workbook(temporary, cells, catalogue)
        else:
            lines = (cell.row().values() for cell in cells)
            temporary.write_bytes(csv_table(COLUMNS, lines).encode())


def _is_our_csv(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(200).rstrip() == ",".join(COLUMNS).encode()
