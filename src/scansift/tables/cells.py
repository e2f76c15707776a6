"""Read CSV, TSV and xlsx tables as people save and type them, and DataFrames."""

import csv
import io
import json
import math
import os
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from scansift.errors import ScansiftError

MAX_TABLE_BYTES = 256 * 2**20
SEPARATORS = (",", ";", "\t", "|")

# Offered every code page, the detector takes a lone "ü" for Baltic or Japanese.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_OR_ENCODING = ", or its encoding is neither Unicode nor Windows-1252"
_ACCENTED = "À-ÖØ-öø-ÿŠŒŽšœžŸ"
_LETTER = f"[A-Za-z{_ACCENTED}]"
_ODD_SIGN = "[¢£¤¥¦¨¬¯¶¸¹¼½¾÷†‡ˆ˜‰ƒ]"  # noqa: RUF001
# Text in any code page can be decoded as Windows-1252, but then gives what no Western text holds.
_NOT_WESTERN = re.compile(
    rf"""
      (?<![^\W_]) (?=\d*[{_ACCENTED}]) [\d{_ACCENTED}]{{2,}} (?![^\W_])  # a word with no A to Z
    | [^\0-\xa0\u2013\u2014]{{4}}                       # a long run with no ASCII or dash
    | {_LETTER}{_ODD_SIGN} | {_ODD_SIGN}{_LETTER}       # signs that stand for letters elsewhere
    | {_LETTER}[¡¿§©®±²³\u201a„”]{_LETTER} | (?<={_LETTER})(?<!m)³
    | [a-z][ŠŒŽŸ] | Ÿ[a-z] | ø[áíì]                     # letters that never meet
    | [ÂÃ][^\0-\x7fÀ-ÿ] | [ÄÅ][¡-º] | â€                # rows of UTF-8 among others
    """,
    re.VERBOSE,
)
# These may hold a path, which must stay as typed: a file system may tell é from e and an accent.
_PATH_COLUMNS = frozenset({"path", "source", "scan", "duplicate_of", "value"})
_TITLE_ROWS = 50
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\u202a-\u202e\u2060\x1a]")

_Grid = list[list[str]]


class DataFrame(Protocol):
    """The part of a pandas DataFrame that is used here."""

    index: Any

    def to_csv(self, *, index: bool) -> str:
        """Write the table as CSV text."""


Table = str | os.PathLike[str] | DataFrame


@dataclass(frozen=True, slots=True)
class Row:
    """One row under a table's header.

    Attributes:
        table: The file that holds it.
        number: Its number as a spreadsheet shows it.
        cells: Trimmed text by column name, in lower case with `_` between words. Accents
            are composed (NFC), except in columns of paths.
    """

    table: Path
    number: int
    cells: Mapping[str, str]

    def __getitem__(self, column: str) -> str:
        """Return a cell by its column's name in any case, or "" if there is no such column."""
        return self.cells.get(_column_name(column), "")

    def error(self, cause: str) -> ScansiftError:
        """Make an error that names the table and this row."""
        return ScansiftError(f"{self.table}, row {self.number}: {cause}")


def read_table(
    table: Table, required: Sequence[str], *, aliases: Mapping[str, str] | None = None
) -> list[Row]:
    """Read the rows under the first row that names all the required columns.

    Args:
        table: A CSV, TSV or xlsx file, known by its content; or a DataFrame.
        required: The columns that mark the header.
        aliases: Other names for columns, such as `{"file": "path"}`. One counts only where the
            table lacks the column that it stands for.

    Raises:
        ScansiftError: The table is unreadable, lacks a column or has a malformed row.
    """
    if isinstance(table, str | os.PathLike):
        file, data = Path(table), _read_file(Path(table))
    elif hasattr(table, "to_csv"):
        file, data = Path("DataFrame"), table.to_csv(index=any(table.index.names)).encode()
    else:
        raise ScansiftError(f"Expected a table's file or a DataFrame, not {type(table).__name__}.")
    wanted = _RequiredHeader(file, [_column_name(name) for name in required], aliases or {})
    read = _read_workbook if data.startswith(b"PK\x03\x04") else _read_text
    return list(_rows(read(data, wanted), wanted))


def escape_cell(text: str) -> str:
    """Keep a spreadsheet from running text as a formula. `read_table` undoes it."""
    return f"'{text}" if _FORMULA.match(text) else text


def csv_line(values: Iterable[object]) -> str:
    """Spell one line of a table that a spreadsheet can open safely. Lists and truths are JSON."""

    def cell(value: object) -> object:
        if isinstance(value, str):
            return escape_cell(value)
        return json.dumps(value) if isinstance(value, tuple | list | bool) else value

    csv.writer(line := io.StringIO()).writerow(map(cell, values))
    return line.getvalue().encode(errors="backslashreplace").decode()


def csv_table(columns: Sequence[str], lines: Iterable[Iterable[object]]) -> str:
    """Spell a header and the lines under it, each as `csv_line` does."""
    return "".join(map(csv_line, [columns, *lines]))


@dataclass(frozen=True, slots=True)
class _RequiredHeader:
    """What the header of a table must hold."""

    table: Path
    required: Sequence[str]
    aliases: Mapping[str, str]

    def names(self, cells: Sequence[str]) -> list[str]:
        names = [_column_name(cell) for cell in cells]
        for alias, name in self.aliases.items():
            if alias in names and name not in names:
                names[names.index(alias)] = name
        return names

    def position(self, grid: _Grid) -> int | None:
        rows = enumerate(grid[:_TITLE_ROWS])
        return next((at for at, cells in rows if {*self.required} <= {*self.names(cells)}), None)

    def missing(self, other_cause: str = "") -> ScansiftError:
        columns = " and ".join(self.required)
        return ScansiftError(
            f"{self.table} has no header row with the columns {columns}{other_cause}. "
            "Add one, and save the table as xlsx, or as CSV or TSV in UTF-8."
        )


def _read_file(table: Path) -> bytes:
    try:
        if table.is_fifo() or table.is_char_device():  # It has no size, and can be read only once.
            raise ScansiftError(f"{table} is a pipe or a device. Save the table as a file.")
        _check_size(table, table.stat().st_size)
        return table.read_bytes()
    except OSError as error:
        raise ScansiftError(f"Cannot read the table {table}: {error.strerror}.") from error


def _read_text(data: bytes, wanted: _RequiredHeader) -> _Grid:
    from charset_normalizer import from_bytes

    # An encoding must fit every byte, but is ranked by the first few, which are a header. Ranked
    # by all its cells, a table with many accents would be refused as no text, or misread.
    decoded = from_bytes(
        data, cp_isolation=_ENCODINGS, steps=1, chunk_size=16, threshold=math.inf
    ).best()
    if decoded is None:
        raise wanted.missing(_OR_ENCODING)
    # A blank last line comes out as an empty row unless an open quotation mark swallows it.
    lines = io.StringIO(f"{decoded}\n\n", newline=None).readlines()

    def split(text: Sequence[str], separator: str) -> _Grid:
        return list(csv.reader(text, delimiter=separator, skipinitialspace=True))

    def header_width(separator: str) -> int:
        top = split(lines[:_TITLE_ROWS], separator)
        at = wanted.position(top)
        return 0 if at is None else len(top[at])

    try:
        grid = split(lines, max(SEPARATORS, key=header_width))
    except csv.Error as error:
        raise ScansiftError(
            f"{wanted.table} is not a table, or a quotation mark in it is never closed: {error}."
        ) from error
    if grid[-1]:
        raise Row(wanted.table, len(grid), {}).error("a quotation mark is never closed.")
    if decoded.encoding != "utf_8" and wanted.position(grid) is None:
        raise wanted.missing(_OR_ENCODING)
    if decoded.encoding == "cp1252":
        _refuse_other_code_pages(grid, wanted.table)
    return grid


def _refuse_other_code_pages(grid: _Grid, table: Path) -> None:
    for number, cells in enumerate(grid, 1):
        if garbled := next(filter(_NOT_WESTERN.search, cells), None):
            raise Row(table, number, {}).error(
                "the encoding is neither Unicode nor Windows-1252, so a cell would be read as "
                f"{garbled[:40]!r}. Save the table as xlsx, or as CSV or TSV in UTF-8."
            )


def _read_workbook(data: bytes, wanted: _RequiredHeader) -> _Grid:
    try:
        sheets = _sheets(data, wanted.table)
    except ScansiftError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise ScansiftError(
            f"{wanted.table} is damaged or is no xlsx workbook. Save it again as xlsx or CSV."
        ) from error
    fitting = [name for name, grid in sheets.items() if wanted.position(grid) is not None]
    if len(fitting) > 1:
        raise ScansiftError(
            f"{wanted.table} has the wanted columns on several sheets ({', '.join(fitting)}). "
            "Keep one, or hide the others."
        )
    return sheets[fitting[0]] if fitting else []


def _sheets(data: bytes, table: Path) -> dict[str, _Grid]:
    from openpyxl import load_workbook

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        _check_size(table, sum(member.file_size for member in archive.infolist()))
    sheets = {}
    for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True):
        if sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # some programs record too small a range, hiding rows
            sheets[sheet.title] = [
                ["" if value is None else str(value) for value in values]
                for values in sheet.iter_rows(values_only=True)
            ]
    return sheets


def _rows(grid: _Grid, wanted: _RequiredHeader) -> Iterator[Row]:
    start = wanted.position(grid)
    if start is None:
        raise wanted.missing()
    names = wanted.names(grid[start])
    if doubled := [name for name in wanted.required if names.count(name) > 1]:
        raise Row(wanted.table, start + 1, {}).error(f"two columns are named {doubled[0]}.")
    for number, raw in enumerate(grid[start + 1 :], start + 2):
        cells = [_cell_text(cell) for cell in raw]
        # Ruled lines hold no word, and tables that were joined end to end repeat their header.
        if not re.search(r"[^\W_]", "".join(cells)) or wanted.names(raw) == names:
            continue
        padded = zip(names, cells + [""] * len(names), strict=False)
        row = Row(wanted.table, number, {name: _composed(name, it) for name, it in padded if name})
        if any(cells[len(names) :]):
            raise row.error(
                f"it has {len(cells)} cells, but the header has {len(names)}. "
                "Name every column, and put quotation marks around a cell that holds a separator."
            )
        yield row


def _cell_text(cell: str) -> str:
    text = _INVISIBLE.sub("", cell).strip()
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def _composed(column: str, cell: str) -> str:
    """Join accents to their letters, which macOS may leave apart, unless the cell may be a path."""
    return cell if column in _PATH_COLUMNS else unicodedata.normalize("NFC", cell)


def _column_name(cell: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", cell).casefold()))


def _check_size(table: Path, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise ScansiftError(f"{table} is over the limit of {MAX_TABLE_BYTES >> 20} MB for a table.")
