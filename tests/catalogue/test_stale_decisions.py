"""No table undoes a later decision, and no edit is lost without a word."""

import shutil
from pathlib import Path

import pytest

import scansift
from scansift import ScansiftError
from tests.builders import write_dicom_series, write_nifti
from tests.sheets import read_rows, save_rows

T1, T2, SHEET = "in/P01/t1.nii.gz", "in/P01/t2.nii.gz", "r/results.csv"


@pytest.fixture
def study(study):
    write_nifti(T1, seed=1)
    write_nifti(T2, seed=2)
    study.scan("in")
    return study


def table(name, *lines):
    Path(name).write_text("\n".join(["path,label,good", *lines]))
    return name


def decided(study, path=T1):
    row = study.rows()[path]
    return row.label if row.reviewed else None, row.good


def conflicts():
    return [row for file in Path("r").glob("conflicts/*.csv") for row in read_rows(file)]


@pytest.mark.parametrize("later", [("PD", False), (None, None)])
def test_a_sheet_that_is_saved_untouched_decides_nothing(study, later):
    study.decide(T1, label="T1w", good=True)
    study.scan("in")
    sheet = read_rows(SHEET)
    study.decide(T1, label=later[0], good=later[1])
    study.scan("in")

    save_rows(SHEET, sheet)
    save_rows("copy.csv", sheet)
    study.take("copy.csv")

    assert (decided(study), conflicts()) == (later, [])


def test_an_edit_in_a_stale_sheet_is_listed_and_applied_only_on_request(study, cli):
    sheet = read_rows(SHEET)
    study.decide(T1, good=False)
    save_rows(SHEET, [row | {"good": "yes", "label": "PD"} for row in sheet])

    done = cli("check", "r", "--require", "PD")

    assert f"row 2 sets good to yes for {T1}. Not applied" in done.stderr
    assert [decided(study, path) for path in (T1, T2)] == [("PD", False), ("PD", True)]
    [listed] = Path("r/conflicts").iterdir()
    assert cli("review", "r", "--labels", listed).returncode == 0
    assert decided(study) == ("PD", True)


def test_a_cell_can_be_edited_again_once_the_sheet_is_opened_again(study):
    for mark in False, True, False:
        study.edit(T1, good=str(mark))
        assert decided(study) == (None, mark)


@pytest.mark.parametrize("mangled", ["1.23457E+31", "0", ""])
def test_an_edit_counts_though_a_spreadsheet_turned_its_id_into_a_number(study, mangled):
    study.edit(T1, id=mangled, good="no")

    assert decided(study) == (None, False)


def test_an_edit_counts_without_the_column_seen(study):
    rows = [{k: v for k, v in row.items() if k != "seen"} for row in read_rows(SHEET)]
    save_rows(SHEET, [rows[0] | {"id": "1.2E+31", "label": "PD"}, rows[1]])

    assert [decided(study, path) for path in (T1, T2)] == [("PD", None), (None, None)]


def test_a_sheet_of_which_one_column_was_sorted_is_refused(study):
    first, second = read_rows(SHEET)
    save_rows(SHEET, [first | {"seen": second["seen"], "good": "no"}, second])

    with pytest.raises(ScansiftError, match=r"row 2: .* Sort whole rows"):
        study.rows()


def test_an_edit_follows_its_scan_when_another_takes_the_path(study):
    sheet = read_rows(SHEET)
    Path(T1).rename("in/P01/renamed.nii.gz")
    write_nifti(T1, seed=3)
    study.scan("in")

    save_rows(SHEET, [sheet[0] | {"good": "no"}, sheet[1]])

    assert (decided(study), decided(study, "in/P01/renamed.nii.gz")) == ((None,) * 2, (None, False))


@pytest.mark.parametrize("cells", [{"label": "undecided"}, {"reviewed": "false"}])
def test_a_decision_is_taken_back_by_a_word_and_not_by_an_empty_cell(study, caplog, cells):
    study.edit(T1, label="PD", good="no")
    study.rows()
    study.edit(T1, label="", good="")
    assert decided(study) == ("PD", False)
    assert "write undecided" in caplog.text

    study.edit(T1, good="Undecided", **cells)

    assert decided(study) == (None, None)


@pytest.mark.parametrize("line", [f"{T1},PD,yes", f"{T1},,no", "in/P01,PD,"])
def test_a_copy_of_a_table_gives_no_old_decision_to_a_new_scan(study, cli, line):
    study.take(table("first.csv", line))
    write_nifti(T1, seed=3)
    study.scan("in")

    done = cli("review", "r", "--labels", table("copy.csv", line))

    assert (done.returncode, decided(study)) == (1, (None, None))
    assert [(row["path"], "earlier scan" in row["conflict"]) for row in conflicts()] == [(T1, True)]


@pytest.mark.parametrize("again", ["first.csv", "copy.csv"])
def test_a_table_that_is_taken_again_undoes_nothing(study, again):
    study.take(table("first.csv", f"{T1},PD,yes"))
    study.take(table("second.csv", f"{T1},T2w,no"))

    study.take(table(again, f"{T1},PD,yes", f"{T2},FLAIR,"))

    assert [decided(study, path) for path in (T1, T2)] == [("T2w", False), ("FLAIR", None)]
    assert [(row["label"], row["good"]) for row in conflicts()] == [("PD", "yes")]


def test_a_table_that_was_saved_before_a_decision_does_not_overrule_it(study):
    early = table("early.csv", f"{T1},,yes")
    study.decide(T1, good=False)

    assert scansift.take_labels("r", early) == 0
    assert decided(study) == (None, False)


def test_one_table_may_change_its_mind(study):
    for mark in "no", "yes", "no":
        scansift.take_labels("r", table("mine.csv", f"{T1},,{mark}"))
        assert decided(study) == (None, mark == "yes")


def test_a_table_of_other_results_adds_decisions_and_replaces_none(study):
    shutil.copytree("r", "other")
    study.decide(T1, label="PD")
    scansift.take_labels("other", table("theirs.csv", f"{T1},SWI,", f"{T2},,no"))

    study.take("other/results.csv")

    assert [decided(study, path) for path in (T1, T2)] == [("PD", None), (None, False)]
    assert [row["label"] for row in conflicts()] == ["SWI"]


def test_two_labels_for_copies_of_one_scan_are_refused(study):
    shutil.copy(T1, "in/P01/t1_copy.nii.gz")
    study.scan("in")

    with pytest.raises(ScansiftError, match="rows 2 and 3 give two labels"):
        study.take(table("both.csv", f"{T1},PD,", "in/P01/t1_copy.nii.gz,SWI,"))


def test_rows_bring_their_decisions_into_other_results(study):
    scansift.write_table(study.decide(T1, label="PD", good=False).values(), "other")

    first = read_rows("other/results.csv")[0]
    assert (first["label"], first["reviewed"], first["good"]) == ("PD", "true", "false")


@pytest.mark.parametrize("again", ["first.csv", "copy.csv"])
def test_a_line_for_a_folder_passes_to_no_series_that_came_later(study, again):
    write_dicom_series("in/P01/t1", seed=3)
    study.scan("in")
    study.take(table("first.csv", "in/P01/t1,T2w,no"))
    shutil.rmtree("in/P01/t1")
    new, *_ = write_dicom_series("in/P01/t1", seed=4, prefix="MR")
    study.scan("in")

    study.take(again if again == "first.csv" else shutil.copy("first.csv", again))

    assert (decided(study, str(new)), len(conflicts())) == ((None, None), 1)


def test_deleting_columns_from_the_sheet_confirms_nothing(study):
    kept = ("path", "label", "good", "id", "seen")
    save_rows(SHEET, [{name: row[name] for name in kept} for row in read_rows(SHEET)])

    assert [decided(study, path) for path in (T1, T2)] == [(None, None)] * 2
