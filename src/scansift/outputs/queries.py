"""Write what `check` found as a workbook of queries for the sites."""

import hashlib
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from scansift import io
from scansift.catalogue import Catalogue
from scansift.errors import ScanError
from scansift.findings import IDENTITY, OF_FILES, Code
from scansift.outputs.check import COLUMNS, Cell, State, obstacle_to_report

_WIDTHS = {
    **dict(zip((*COLUMNS, "reply"), (12, 14, 14, 11, 13, 44, 70, 36), strict=True)),
    **dict.fromkeys(("site_subject", "site_session", *io.StudyIdentifiers._fields), 16),
    "example_path": 44,
}
_NO_STUDY = io.StudyIdentifiers(None, None, None)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def query(cell: Cell, study: io.StudyIdentifiers = _NO_STUDY) -> str:
    """Tell a site, in its own names, what is wrong and what to do."""
    subject = cell.assignment.own_subject or study.patient_id or cell.subject
    visit = cell.assignment.own_session or study.study_date or cell.session
    where = f"{subject}, visit {visit}" if visit else subject
    about = next((row for row in cell.scans if row.path == cell.path), None)
    found = about and obstacle_to_report(about)
    if about is None:
        request = f"Please send the {cell.label}, or tell us why there is none."
    elif cell.state is not State.DOUBTFUL:
        request = "Please send a repeat if there is one, or tell us why there is none."
    elif found and found.code in (Code.UNREADABLE, *OF_FILES):
        request = "Please send it again."
    elif found and found.code in IDENTITY:
        request = "Please tell us whose it is, and send the right one."
    else:
        request = "We are looking at it. Nothing is needed from you yet."
    return f"{where}: {cell.reason} {request}"


def _studies(cells: Sequence[Cell], catalogue: Catalogue) -> Iterator[io.StudyIdentifiers]:
    """Read from a header how the site knows a study, unless its paths name subject and visit."""
    with io.Sources() as sources:

        @cache
        def read(number: int) -> io.StudyIdentifiers:
            for row in catalogue.numbered([number], scans=True):
                with suppress(ScanError):  # Its path still tells the site something.
                    return io.study_identifiers(sources.ready(row.scan)) if row.scan else _NO_STUDY
            return _NO_STUDY

        for cell in cells:
            own, example = cell.assignment, cell.example
            if not example or (own.own_subject and (own.own_session or not own.session)):
                yield _NO_STUDY
            elif example.session == cell.session:
                yield read(example.number or 0)
            else:  # Nothing of this visit has come.
                yield _NO_STUDY._replace(patient_id=read(example.number or 0).patient_id)


def write_workbook(path: Path, cells: Sequence[Cell], catalogue: Catalogue) -> None:
    """Write a query for each cell that is not `present`."""
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font

    cells = [cell for cell in cells if cell.state is not State.PRESENT]
    studies = list(_studies(cells, catalogue))
    book = Workbook()
    sheet = book.active
    sheet.title = "Queries"
    sheet.append(list(_WIDTHS))
    wrapped = Alignment(wrap_text=True, vertical="top")
    for number, (cell, study) in enumerate(zip(cells, studies, strict=True), 2):
        own, example = cell.assignment, cell.example and cell.example.path
        asked = cell.row() | {
            "state": cell.state.value,
            "reason": query(cell, study),
            "reply": None,
        }
        texts = (*asked.values(), own.own_subject, own.own_session, *study, example)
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


def is_untouched_workbook(path: Path) -> bool:
    """Tell whether a workbook is still as it was written, with no reply."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.comment == _seal(archive)
    except zipfile.BadZipFile:
        return False


def _seal(archive: zipfile.ZipFile) -> bytes:
    """No longer fits once a spreadsheet has saved the workbook, as with a site's replies."""
    sums = " ".join(str(member.CRC) for member in archive.infolist())
    return b"scansift " + hashlib.sha256(os.fsencode(sums)).hexdigest().encode()
