"""Write what `check` found: every row as CSV, or the queries as a workbook for the sites."""

import csv
import hashlib
import os
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from scansift.atomic import atomic_write, claim
from scansift.errors import ScansiftError
from scansift.outputs.check import COLUMNS, Cell, State
from scansift.records import Status
from scansift.tables.cells import escape_cell

_WIDTHS = dict(zip((*COLUMNS, "reply"), (12, 14, 14, 11, 13, 44, 70, 36), strict=True))
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def claim_file(file: Path, inputs: Iterable[Path | None]) -> None:
    """Refuse another format, and a file that `check` did not write or that has been filled in."""
    if file.suffix.lower() not in (".csv", ".xlsx"):
        raise ScansiftError(f"Cannot write {file}: its name must end in .csv or .xlsx.")
    claim(file, inputs=inputs, ours=_is_untouched_workbook if _is_xlsx(file) else _is_our_csv)


def write_cells(cells: Sequence[Cell], file: Path) -> None:
    """Write in the format that the file's name gives."""
    with atomic_write(file) as temporary:
        (_write_workbook if _is_xlsx(file) else _write_csv)(cells, temporary)


def query(cell: Cell) -> str:
    """Tell a site, in its own names, what is wrong and what to do."""
    subject, visit = cell.own_names()
    where = f"{subject}, visit {visit}" if visit else subject
    about = next((row for row in cell.scans if row.path == cell.path), None)
    if about is None:
        request = f"Please send the {cell.label}, or tell us why there is none."
    elif about.status is Status.ERROR:
        request = "Please send it again."
    elif cell.state is not State.DOUBTFUL:
        request = "Please send a repeat if there is one, or tell us why there is none."
    elif about.assignment and about.assignment.doubt:
        request = "Please tell us whose it is, and send the right one."
    else:
        request = "We are looking at it. Nothing is needed from you yet."
    return f"{where}: {cell.reason} {request}"


def _is_xlsx(file: Path) -> bool:
    return file.suffix.lower() == ".xlsx"


def _write_csv(cells: Sequence[Cell], path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        writer.writerows(
            [escape_cell(text or "") for text in cell.row().values()] for cell in cells
        )


def _is_our_csv(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(200).rstrip() == ",".join(COLUMNS).encode()


def _write_workbook(cells: Sequence[Cell], path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font

    book = Workbook()
    sheet = book.active
    sheet.title = "Queries"
    sheet.append(list(_WIDTHS))
    wrapped = Alignment(wrap_text=True, vertical="top")
    queried = (cell for cell in cells if cell.state is not State.PRESENT)
    for number, cell in enumerate(queried, 2):
        texts = (cell.site, *cell.own_names(), cell.label, cell.state.value, cell.path, query(cell))
        for column, text in enumerate(texts, 1):
            box = sheet.cell(number, column, _NOT_IN_XML.sub("?", text) if text else None)
            box.data_type, box.number_format, box.alignment = "s", "@", wrapped  # never a formula
    for box, width in zip(sheet[1], _WIDTHS.values(), strict=True):
        box.font = Font(bold=True)
        sheet.column_dimensions[box.column_letter].width = width
    sheet.freeze_panes, sheet.auto_filter.ref = "A2", sheet.dimensions
    book.save(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = _seal(archive)


def _is_untouched_workbook(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.comment == _seal(archive)
    except zipfile.BadZipFile:
        return False


def _seal(archive: zipfile.ZipFile) -> bytes:
    """No longer fits once a spreadsheet has saved the workbook, as with a site's replies."""
    sums = " ".join(str(member.CRC) for member in archive.infolist())
    return b"scansift " + hashlib.sha256(os.fsencode(sums)).hexdigest().encode()
