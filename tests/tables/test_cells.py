import csv
import io
import os
import unicodedata

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scansift.errors import ScansiftError
from scansift.tables.cells import MAX_TABLE_BYTES, escape_cell, read_table

CLEAN = "path,label\nMüller.nii,T1w\nJosé Ñ.nii,CT\n"
CELLS = [{"path": "Müller.nii", "label": "T1w"}, {"path": "José Ñ.nii", "label": "CT"}]


def read(folder, data):
    table = folder / "table.csv"
    table.write_bytes(data.encode() if isinstance(data, str) else data)
    return read_table(table, ("path", "label"))


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, text in sheets.items():
        sheet = book.create_sheet(title)
        for cells in csv.reader(io.StringIO(text)):
            sheet.append(cells)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


VARIANTS = {
    "clean": CLEAN,
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "markdown": "|path|label|\n|---|---|\n|Müller.nii|T1w|\n|José Ñ.nii|CT|",
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "title": "Labels, by site; draft\n\n" + CLEAN,
    "case and spaces": ' PATH , Label,\n Müller.nii\xa0, T1w ,\n\n,,\n "José Ñ.nii",CT',
    "joined": "path,label\nMüller.nii,T1w\n\ufeffpath,label\nJosé Ñ.nii,CT\n",
    "xlsx": workbook(notes="Read me", labels="Our labels\n\n" + CLEAN),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_tables_as_people_save_them_read_like_a_clean_one(tmp_path, variant):
    assert [row.cells for row in read(tmp_path, VARIANTS[variant])] == CELLS


@pytest.mark.parametrize("label", ["Rië Mâdü-Riçlänâ", "Łódź", "Голова", "头部扫描"])
def test_utf8_is_never_taken_for_a_code_page(tmp_path, label):
    rows = read(tmp_path, f"{CLEAN}a.nii,{label}")

    assert [row.cells for row in rows] == [*CELLS, {"path": "a.nii", "label": label}]


WESTERN = """
    Müller ü Sjögren été Ñ à Sæþór Françoise créée ações Größe ÄRZTE Œuvre l’été «été» „Kopf“ ¿Qué
    1º nº5 mm³ s/mm² 5µm ±5° 256×256 T1–T2 Ø Sørensen Å £5 São_João_2 Päätalo Šimon Magnevist®
"""  # noqa: RUF001


@pytest.mark.parametrize("rows", [1, 2, 200])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16", "utf-16-be", "utf-32"])
def test_western_text_is_read_in_every_promised_encoding(tmp_path, encoding, rows):
    for label in WESTERN.split():
        text = "path,label\n" + f"a.nii,{label}\n" * rows

        assert [row["label"] for row in read(tmp_path, text.encode(encoding))] == [label] * rows


@pytest.mark.parametrize("rows", [1, 200])
@pytest.mark.parametrize(
    ("encoding", "label"),
    [
        *(("cp1251", each) for each in ("Голова", "КТ", "Т1", "T1_мозг", "Иванов Пётр")),  # noqa: RUF001
        *(("cp1250", each) for each in ("Łódź", "Wałęsa", "Paweł", "Bożena", "Dvořák", "Jiří")),
        *(("koi8-r", "Голова"), ("cp1253", "κεφάλι"), ("cp1255", "ראש"), ("cp1256", "رأس")),
        *(("gbk", "头部"), ("big5", "頭部"), ("shift_jis", "頭部"), ("euc-kr", "머리")),
        *(("mac_roman", "Müller"), ("mac_roman", "René"), ("cp850", "Sjögren")),
    ],
)
def test_another_code_page_is_refused_and_never_garbled(tmp_path, encoding, label, rows):
    text = "path,label\nb.nii,T1w\n" + f"a.nii,{label}\n" * rows

    with pytest.raises(ScansiftError, match=r"row 3: the encoding is .* UTF-8"):
        read(tmp_path, text.encode(encoding))


@pytest.mark.parametrize("data", [CLEAN.encode("cp850"), CLEAN.encode() + "b,ü".encode("cp1252")])
def test_bytes_that_fit_no_one_encoding_are_refused(tmp_path, data):
    with pytest.raises(ScansiftError, match="encoding"):
        read(tmp_path, data)


def test_accents_are_composed_except_in_paths(tmp_path):
    apart = unicodedata.normalize("NFD", "été")

    (row,) = read(tmp_path, f"path,label,{apart}\n{apart}.nii,{apart},x")

    assert row.cells == {"path": f"{apart}.nii", "label": "été", "été": "x"}


FAULTS = {
    "no header row with the columns path and label": "a.nii,T1w\n",
    "row 1: two columns are named label": "path,label,Label\na,b,c\n",
    "row 4: it has 3 cells, but the header has 2": "Title\npath,label\n\nDoe, J.nii,T1w\n",
    "row 2: a quotation mark is never closed": 'path,label,note\na,T1w,"5 mm\nb,CT,\n',
    r"several sheets \(old, new\)": workbook(old=CLEAN, new=CLEAN),
    "is damaged or is no xlsx": workbook(labels=CLEAN)[:900],
    "save the table as xlsx, or as CSV": b"\xd0\xcf\x11\xe0" + bytes(range(256)),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_table_is_refused_with_the_cause(tmp_path, message):
    with pytest.raises(ScansiftError, match=message):
        read(tmp_path, FAULTS[message])


def test_a_pipe_is_refused_without_waiting_for_it(tmp_path):
    os.mkfifo(tmp_path / "table.csv")

    with pytest.raises(ScansiftError, match="is a pipe or a device"):
        read_table(tmp_path / "table.csv", ("path", "label"))


def test_a_missing_or_oversized_table_is_refused(tmp_path):
    with pytest.raises(ScansiftError, match="No such file"):
        read_table(tmp_path / "big.csv", ("path",))

    with (tmp_path / "big.csv").open("wb") as sparse:
        sparse.truncate(MAX_TABLE_BYTES + 1)
    with pytest.raises(ScansiftError, match="over the limit of 256 MB"):
        read_table(tmp_path / "big.csv", ("path",))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text("'=+-@a, \"", min_size=1, max_size=5).map(str.strip))
def test_text_escaped_for_spreadsheets_reads_back_unchanged(tmp_path_factory, text):
    written = io.StringIO()
    csv.writer(written).writerows([("path", "label"), (escape_cell(text), "T1w")])

    (row,) = read(tmp_path_factory.mktemp("escape"), written.getvalue())

    assert not escape_cell(text).startswith(tuple("=+-@"))
    assert row["Path"] == text
