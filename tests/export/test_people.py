"""Who is in an export's folder, and under which name, as tables and results come and go."""

import shutil

import pytest

from scansift.errors import ScansiftError
from tests.builders import phantom, write_dicom_series, write_nifti
from tests.export.exports import best_with, bids_with, contents, leaks, validator_errors, write_scan
from tests.export.test_handover import Study

PEOPLE = ("P01", "P02", "P03")


@pytest.fixture(params=[bids_with, best_with], ids=["bids", "export"])
def study(request, runner, tmp_path):
    return Study(runner, tmp_path, request.param)


@pytest.fixture
def dataset(runner, tmp_path):
    return Study(runner, tmp_path, bids_with)


def export_people(study, pattern=None, names=PEOPLE):
    for name in names:
        write_scan(study.source / name / "t1.nii")
    study.scan(pattern=pattern)
    return study.export()


def write_tsv(file, *lines):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(line.replace(" ", "\t") + "\n" for line in lines))
    return file


def tsv(file):
    return file.read_text().replace("\t", " ").splitlines()


def test_a_scan_with_no_row_stays_and_every_run_says_so(study, caplog):
    export_people(study)
    assert "no row" not in caplog.text
    shutil.rmtree(study.source / "P03")
    shutil.rmtree(study.results)
    study.scan()

    for dry_run in (True, False, False):
        caplog.clear()
        study.export(dry_run=dry_run)
        assert "no row for 1 of the scans" in caplog.text
    assert len(study.images()) == 3


@pytest.mark.parametrize("pattern", [None, "{subject}"])
def test_results_without_the_table_that_a_folder_follows_are_refused(study, pattern):
    export_people(study)
    study.export(subjects=(table := study.table("P01,S1", "P02,S2")))
    shutil.rmtree(study.results)
    study.scan(pattern=pattern)
    before = contents(study.out)

    for dry_run in (True, False):
        with pytest.raises(ScansiftError, match="Give that table with --subjects"):
            study.export(dry_run=dry_run)

    assert contents(study.out) == before
    assert study.actions(subjects=table, dry_run=True).count("present") == 2
    assert study.actions(subjects=table).count("present") == 2
    assert "filed" not in study.actions()


def test_every_run_counts_the_people_whom_only_the_pattern_names(study, caplog):
    write_scan(study.source / "P02/t2.nii")
    export_people(study, "{subject}")
    assert "pattern" not in caplog.text

    for options in ({"dry_run": True}, {}, None):
        caplog.clear()
        study.export(**({} if options is None else options | {"subjects": study.table("P01,S1")}))
        assert "lacks 2 of the exported people" in caplog.text

    caplog.clear()
    study.export(subjects=study.table("*,keep"))
    assert "pattern" not in caplog.text


def test_a_users_columns_follow_new_and_swapped_names(dataset, caplog):
    export_people(dataset, "{subject}/{session}", [f"{name}/base" for name in PEOPLE])
    rows = ("participant_id age", "sub-P01 41", "sub-P02 42", "sub-P03 43")
    table = write_tsv(dataset.out / "participants.tsv", *rows)
    rows = ("session_id visit_order mood", "ses-base 1 calm")
    write_tsv(dataset.out / "sub-P01/sub-P01_sessions.tsv", *rows)

    dataset.export(subjects=dataset.table("P01,S1", "P02,S2", "P03,S3"))
    assert tsv(table)[1:] == ["sub-S1 41", "sub-S2 42", "sub-S3 43"]

    dataset.table().write_text("source,subject,session\nP01,S2,first\nP02,S1,")
    dataset.export(subjects=dataset.folder / "subjects.csv")

    assert tsv(table) == ["participant_id age", "sub-S1 42", "sub-S2 41", "sub-S3 43"]
    assert tsv(dataset.out / "sub-S2/sub-S2_sessions.tsv")[1] == "ses-first 1 calm"
    assert "calm" not in (dataset.out / "sub-S1/sub-S1_sessions.tsv").read_text()
    assert "your own" not in caplog.text
    assert leaks(dataset.out, "sub-P0") == validator_errors(dataset.out) == []


def test_columns_of_people_who_are_joined_go_to_neither_and_are_warned_of(dataset, caplog):
    export_people(dataset, "{subject}", PEOPLE[:2])
    rows = ("participant_id age", "sub-P01 41", "sub-P02 42")
    table = write_tsv(dataset.out / "participants.tsv", *rows)

    dataset.export(subjects=dataset.table("P01,S1", "P02,S1"))

    assert tsv(table) == ["participant_id age", "sub-S1 n/a"]
    assert "loses your own columns for 2 of its rows" in caplog.text
    assert tsv(dataset.results / "withdrawn/out/1/participants.tsv") == list(rows)


def test_a_former_name_in_a_users_files_is_warned_of(study, caplog):
    export_people(study, "{subject}")
    write_tsv(study.out / "phenotype/moca.tsv", "id score", "P01 28")
    write_tsv(study.out / "phenotype/others.tsv", "id score", "P02 28", "P011 3")
    write_tsv(study.out / "derivatives/masks/sub-P01/mask.bin")
    study.export()
    assert "former name" not in caplog.text

    study.export(subjects=study.table("P01,S1", "*,keep"))

    assert "in 2 of your own files" in caplog.text
    assert "derivatives/masks/sub-P01/mask.bin, phenotype/moca.tsv" in caplog.text


def test_a_data_set_warns_of_a_former_label_until_it_is_gone(dataset, caplog):
    export_people(dataset, "{subject}")
    scores = write_tsv(dataset.out / "phenotype/moca.tsv", "participant_id", "sub-P01")
    masks = write_tsv(dataset.out / "derivatives/sub-P01/mask.bin").parent
    dataset.export(subjects=dataset.table("P01,S1", "*,keep"))

    caplog.clear()
    dataset.export()
    assert "derivatives/sub-P01, phenotype/moca.tsv" in caplog.text

    write_tsv(scores, "participant_id", "sub-S1")
    masks.rename(masks.with_name("sub-S1"))
    caplog.clear()
    dataset.export()
    assert [each.partition(":")[0] for each in caplog.messages] == ["Images that may show a face"]


def test_a_second_run_changes_no_file(study):
    export_people(study)
    study.export(subjects=(table := study.table("P01,S1", "P02,S2")))
    before = contents(study.out)

    study.export()
    study.export(subjects=table)

    assert contents(study.out) == before


def test_a_namesake_keeps_one_name_in_both_layouts_when_the_other_is_renamed(study):
    export_people(study, "{site}/{subject}", ["leeds/001"])
    export_people(study, "{site}/{subject}", ["york/001"])

    def folders():
        return [each.partition("/")[0].removeprefix("sub-") for each in study.images()]

    assert folders() == ["001", "york001"]
    study.export(subjects=study.table("leeds/001,S1"))
    assert folders() == ["S1", "york001"]


def test_a_scan_that_may_be_a_rejected_one_is_held(study, decide):
    file = write_nifti(study.source / "P01/t1.nii")
    study.scan()
    decide("t1.nii", good=False)
    write_nifti(file, phantom().astype("float32"))
    study.scan()

    (outcome,) = study.export()

    assert (outcome.action, outcome.destination) == ("held", None)
    assert "Mark it good" in outcome.reason
    assert study.images() == []


def export_then_replace_a_patient(study):
    """Export a patient's scan, and then put another patient's in its files."""
    for seed, patient in enumerate(["MRN77810", "MRN77821"]):
        write_dicom_series(study.source / "inbox", phantom((20, 24, 6), seed), PatientID=patient)
        study.scan()
        study.export()
    assert len(study.images()) == 2


@pytest.mark.parametrize("rows", [["MRN77821,S2"], ["MRN77810,S1", "MRN77821,S2"]])
def test_a_scan_that_has_left_the_results_goes_if_unlisted_or_renamed(study, rows):
    export_then_replace_a_patient(study)
    former = [each.partition("/")[0].removeprefix("sub-") for each in study.images()]

    plan = study.export(subjects=study.table(*rows), dry_run=True)

    assert study.export(subjects=study.table(*rows)) == plan
    assert sorted(each.action for each in plan) == ["filed", "withdrawn"]
    assert len(study.images()) == 1
    assert leaks(study.out, *former) == []


def test_a_scan_that_has_left_the_results_stays_if_its_person_is_listed(study):
    table = study.table("MRN77810,S1", "MRN77821,S2")
    for seed, patient in enumerate(["MRN77810", "MRN77821"]):
        write_dicom_series(study.source / "inbox", phantom((20, 24, 6), seed), PatientID=patient)
        study.scan()
        study.export(subjects=table)

    assert (study.actions(), len(study.images())) == (["present"], 2)
