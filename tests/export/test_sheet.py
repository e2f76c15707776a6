import openpyxl
import pytest

from scansift.errors import ScansiftError
from scansift.export.bids.sheet import Sheet

KEY = "scan-0123456789"
SCAN = f"sub-a_{KEY}_pet"


def sheet_with(tmp_path, field, text):
    file = tmp_path / "sheet.csv"
    file.write_text(f'scan,field,value,asked whom\n{SCAN},{field},"{text}",Physics\n')
    return Sheet(file)


@pytest.mark.parametrize(
    ("field", "text", "value"),
    [
        ("PostLabelingDelay", "1.8", 1.8),
        ("PostLabelingDelay", ".5 1; 1.5, 2", [0.5, 1, 1.5, 2]),
        ("FrameDuration", "[60,120]", [60, 120]),
        ("FrameDuration", "60", [60]),
        ("RepetitionTime", "2,5", 2.5),
        ("BackgroundSuppression", "YES", True),
        ("M0Type", "absent", "Absent"),
        ("TaskName", "2", "2"),
        ("TaskName", "no", "no"),
        ("ReconMethodParameterLabels", "subsets, iterations", ["subsets", "iterations"]),
    ],
)
def test_typed_values_take_the_type_that_bids_wants(tmp_path, field, text, value):
    assert sheet_with(tmp_path, field, text).answers(KEY) == {field: value}


@pytest.mark.parametrize(
    ("field", "text"),
    [
        ("PostLabelingDelay", "1,8"),
        ("PostLabelingDelay", "1.8 s"),
        ("PostLabelingDelay", "-1"),
        ("PostLabelingDelay", "1 1800"),
        ("RepetitionTime", "2000"),
        ("InjectedRadioactivity", "1,850"),
        ("ScanStart", "NaN"),
        ("ScanStart", "1e999"),
        ("TimeZero", "noon"),
        ("M0Type", "maybe"),
        ("VolumeTypes", "control tag"),
        ("Gradients", "nowhere.bval"),
        ("Echotime", "1"),
    ],
)
def test_a_doubtful_value_is_refused_with_its_row(tmp_path, field, text):
    with pytest.raises(ScansiftError, match=f"row 2: .*{field}"):
        sheet_with(tmp_path, field, text)


def test_new_questions_keep_old_answers_and_added_columns(tmp_path):
    sheet = sheet_with(tmp_path, "InjectionStart", "-60")
    sheet.ask(SCAN.replace("sub-a", "sub-renamed"), ["InjectionStart", "Units"])
    (tmp_path / "sheet.csv").write_bytes(sheet.content())

    lines = (tmp_path / "sheet.csv").read_text().splitlines()
    assert len(lines) == 3
    assert lines[1] == f"{SCAN},InjectionStart,-60,,Physics"
    assert Sheet(tmp_path / "sheet.csv").answers(KEY) == {"InjectionStart": -60}


@pytest.mark.parametrize("text", ["?", "-"])
def test_a_cell_with_no_word_is_no_answer(tmp_path, text):
    assert sheet_with(tmp_path, "TaskName", text).answers(KEY) == {}


@pytest.mark.parametrize("typed", ["a.bval", "a.bvec", '""a.bval""', "bvals"])
def test_gradients_are_found_by_either_of_their_files(tmp_path, typed):
    for name in ("a.bv{}", "bv{}s"):
        (tmp_path / name.format("al")).write_text("0 800")
        (tmp_path / name.format("ec")).write_text("0 1\n0 0\n0 0")

    numbers = sheet_with(tmp_path, "Gradients", typed).answers(KEY)["Gradients"]

    assert numbers == [[[0, 800]], [[0, 1], [0, 0], [0, 0]]]


def test_a_copy_that_was_saved_as_a_workbook_counts_unless_the_two_disagree(tmp_path):
    book = openpyxl.Workbook()
    for row in (["scan", "field", "value"], [SCAN, "EchoTime", 0.03]):
        book.active.append(row)
    book.save(tmp_path / "sheet.xlsx")

    assert sheet_with(tmp_path, "EchoTime", "").answers(KEY) == {"EchoTime": 0.03}
    with pytest.raises(ScansiftError, match=r"xlsx, row 2: .* another EchoTime"):
        sheet_with(tmp_path, "EchoTime", "0.04")
