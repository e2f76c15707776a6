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
    sheet.save()

    lines = (tmp_path / "sheet.csv").read_text().splitlines()
    assert len(lines) == 3
    assert lines[1] == f"{SCAN},InjectionStart,-60,,Physics"
    assert Sheet(tmp_path / "sheet.csv").answers(KEY) == {"InjectionStart": -60}
