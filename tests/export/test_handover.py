"""An export's folder can be sent as it is, and no other results undo what it follows."""

import csv
import json
import logging
import os
import shutil
from contextlib import contextmanager

import nibabel
import numpy as np
import openpyxl
import pytest

from scansift import results_folder
from scansift.catalogue.presence import mark_gone
from scansift.errors import ScansiftError
from scansift.export import reconcile
from scansift.export.ledger import hashed
from scansift.outputs.limits import Limits
from scansift.outputs.protocol import Protocol
from scansift.results_folder import open_results
from tests.builders import AXIAL, phantom, write_dicom_series, write_nifti
from tests.export.exports import (
    assert_same_image,
    best_with,
    bids_with,
    by_name,
    contents,
    filed,
    fill_in,
    leaks,
    sidecar_of,
    tail,
    validator_errors,
    write_results,
    write_scan,
)

LABELS = by_name(bold="BOLD", t2="T2w", **{"": "T1w"})
PEOPLE = ("Abernathy_4471", "Brzezinski_5582", "Castellano_6693")
RUN = (9, 9, 9, 3)


class Study:
    """Scans in `in`, their results, and one kind of export of them in `out`."""

    def __init__(self, runner, folder, function):
        self._runner, self._function, self.folder = runner, function, folder
        self.source, self.results, self.out = (folder / each for each in ("in", "results", "out"))

    def scan(self, labels=LABELS, pattern=None):
        write_results(self._runner, self.source, self.results, labels, pattern)

    def export(self, results=None, **options):
        return self._function(self._runner, results or self.results, self.out, **options)

    def actions(self, results=None, **options):
        return sorted(each.action for each in self.export(results, **options))

    def table(self, *lines):
        (file := self.folder / "subjects.csv").write_text("\n".join(["source,subject", *lines]))
        return file

    def images(self, folder=None):
        folder = folder or self.out
        return sorted(each.relative_to(folder).as_posix() for each in folder.rglob("*.nii.gz"))

    def ids(self, word):
        with open_results(self.results) as catalogue:
            return [row.id[:10] for row in catalogue.rows() if word in row.path]


@pytest.fixture(params=[bids_with, best_with], ids=["bids", "export"])
def study(request, runner, tmp_path):
    return Study(runner, tmp_path, request.param)


@pytest.fixture
def dataset(runner, tmp_path):
    return Study(runner, tmp_path, bids_with)


def write_people(study):
    """Give three people a scan to file and one that `bids` holds, under their own names."""
    for person in PEOPLE:
        write_scan(study.source / person / "t1.nii")
        write_scan(study.source / person / "bold.nii", RUN)
    study.scan(pattern="{subject}")


@contextmanager
def read_only(folder, monkeypatch):
    """Root may write anywhere, so for root the test of permission is answered for it."""
    files = [folder, *folder.rglob("*")]
    for each in files:
        each.chmod(0o555)
    with monkeypatch.context() as patch:
        if os.access(folder, os.W_OK):
            patch.setattr(results_folder, "_is_writable", lambda *_, **__: False)
        before = contents(folder)
        yield
    assert contents(folder) == before
    for each in files:
        each.chmod(0o755)


@pytest.mark.parametrize("filed_before", [False, True])
def test_a_person_whom_the_table_does_not_list_is_not_handed_over(study, filed_before):
    for number, person in enumerate(PEOPLE):
        tags = {"PatientID": f"MRN{number}7781", "PatientName": person}
        write_dicom_series(study.source / person, phantom((20, 24, 6), number), **tags)
    study.scan()
    (third,) = (each for each in study.export(dry_run=not filed_before) if PEOPLE[2] in each.path)

    found = study.export(subjects=study.table("MRN07781,001", "MRN17781,002"))

    assert sorted(each.subject for each in found if each.destination) == ["001", "002"]
    assert len(study.images()) == 2
    assert leaks(study.out, third.subject, third.id[:10], *PEOPLE, "MRN") == []
    (outcome,) = (each for each in found if each.id == third.id)
    assert outcome.action == ("withdrawn" if filed_before else "left out")


def test_no_former_name_path_or_rejected_scan_stays_anywhere(study, decide):
    write_people(study)
    study.export()
    first = {path: (study.out / path).read_bytes() for path in study.images()}
    assert leaks(study.out, "Abernathy")

    decide("Castellano_6693/t1.nii", good=False)
    decide("Castellano_6693/bold.nii", good=False)
    study.export(subjects=study.table(*(f"{name},S0{at}" for at, name in enumerate(PEOPLE))))

    sources = list(study.source.rglob("*.nii"))
    guesses = [hashed(str(each)) for each in sources]
    guesses += [hashed((name.replace("_", ""), None)) for name in PEOPLE]
    names = (name.partition("_")[0] for name in PEOPLE)
    assert leaks(study.out, *names, study.source, *guesses, *study.ids("Castellano")) == []
    assert len(study.images()) == 4
    withdrawn = study.results / "withdrawn/out/1"
    kept = {file.read_bytes() for each in (withdrawn, study.out) for file in each.rglob("*.gz")}
    assert kept >= set(first.values())
    with (study.results / "exports/out.csv").open(encoding="utf-8-sig") as file:
        paths = {row["path"] for row in csv.DictReader(file)}
    assert paths == set(map(str, sources))


def test_a_pattern_hands_over_no_dated_folder(study):
    write_scan(study.source / "P01/2019-03-04/t1.nii")
    study.scan(pattern="{subject}/*")

    assert study.actions() == ["filed"]
    assert leaks(study.out, "2019-03", "20190304") == []


def test_a_session_that_is_a_date_is_warned_of_and_leaves_when_renamed(study, caplog):
    write_scan(study.source / "P01/2019-03-04/t1.nii")
    study.scan(pattern="{subject}/{session}")
    with caplog.at_level(logging.WARNING):
        study.export()
    assert "named by a date" in caplog.text

    (table := study.table()).write_text("source,subject,session\nP01/2019-03-04,P01,baseline")
    study.export(subjects=table)

    assert len(study.images()) == 1
    assert leaks(study.out, "2019-03", "20190304") == []


def test_a_reason_that_names_a_file_stays_in_the_results(study):
    write_scan(study.source / "sub-01/t1_Abernathy.nii").with_suffix(".json").write_text("{")
    study.scan()

    (outcome,) = study.export()

    assert "Abernathy" in outcome.reason
    assert leaks(study.out, "Abernathy") == []
    assert "Abernathy.json" in (study.results / "exports/out.csv").read_text()


def test_a_class_that_was_asked_for_earlier_keeps_no_former_name(runner, tmp_path):
    study = Study(runner, tmp_path, best_with)
    write_people(study)
    study.export()

    study.export(require="T1w", subjects=study.table("Abernathy_4471,S01", "*,keep"))

    assert leaks(study.out, "Abernathy") == []
    assert "Brzezinski_5582/BOLD.nii.gz" in study.images()


def test_a_scan_from_other_results_does_not_keep_a_former_name(study):
    earlier = write_scan(study.source / "Abernathy/t2.nii")
    study.scan(pattern="{subject}")
    study.export()
    earlier.unlink()
    shutil.rmtree(study.results)
    write_scan(study.source / "Abernathy/t1.nii")
    study.scan(pattern="{subject}")
    assert (study.actions(), len(study.images())) == (["filed"], 2)

    assert study.actions(subjects=study.table("Abernathy,S01")) == ["filed", "withdrawn"]
    assert leaks(study.out, "Abernathy") == []


def test_a_users_file_leaves_with_the_folder_of_a_former_name(dataset):
    write_people(dataset)
    dataset.export()
    (dataset.out / "sub-Abernathy4471/anat/notes.txt").write_text("mine")
    (dataset.out / "sub-Abernathy4471/empty").mkdir()

    dataset.export(subjects=dataset.table("Abernathy_4471,S01", "*,keep"))

    assert leaks(dataset.out, "Abernathy") == []
    assert next(dataset.results.rglob("notes.txt")).read_text() == "mine"


def test_the_sheet_and_its_workbook_keep_their_answers_under_new_names(dataset, decide):
    write_people(dataset)
    dataset.export()
    fill_in(dataset.out, {"TaskName": "motor"})
    book = openpyxl.Workbook()
    book.active.append(["scan", "field", "value"])
    (held,) = dataset.out.glob("held/sub-Aber*.json")
    book.active.append([held.stem, "RepetitionTime", 2])
    book.save(dataset.out / "held/fill-in.xlsx")
    decide("Castellano_6693/bold.nii", good=False)

    dataset.export(subjects=dataset.table(*(f"{name},S0{at}" for at, name in enumerate(PEOPLE))))
    dataset.export()

    assert not (dataset.out / "held/fill-in.xlsx").exists()
    assert leaks(dataset.out, "Abern", "Brzez", "Castel", *dataset.ids("6693/bold")) == []
    assert "sub-S00/func/sub-S00_task-motor_bold.nii.gz" in dataset.images()
    assert (dataset.out / "held/fill-in.csv").read_text().count("motor") == 2
    assert validator_errors(dataset.out) == []


@pytest.mark.parametrize(
    ("path", "stated"),
    [
        ("sub-01_acq-Smith20190304_T1w", {"PatientName": "Smith^Jo", "StudyDate": "20190304"}),
        ("sub-01_acq-t1smith_rec-190304_T1w", {"PatientName": "SMITH", "StudyDate": "20190304"}),
        ("sub-01_acq-20190304_T1w", {}),
        ("sub-01_desc-Smith_T1w", {"PatientName": "Smith"}),
        ("Smith_John/sub-01_acq-JSmith_T1w", {}),
        ("Smith_John/t1", {"SeriesDescription": "T1 Smith", "ProtocolName": "johnsmith_t1"}),
        ("p/t1", {"SeriesDescription": "T1 for Dr Smith 04.03.2019"}),
        ("p/t1", {"ProtocolName": "StSmith_T1", "InstitutionName": "St Smith's Hospital"}),
        ("p/t1", {"ProtocolName": "Smith Clinic T1", "AcquisitionTime": "09:03:04.2019"}),
        ("Smith/t1", {"ContrastBolusAgent": "none for smith", "B0FieldSource": ["Smith1"]}),
    ],
)
def test_no_name_or_date_reaches_a_file_name_or_sidecar(export, tmp_path, path, stated):
    write_scan(tmp_path / f"in/{path}.nii", FlipAngle=8, **stated)

    (outcome,) = export().values()

    assert tail(outcome) == "anat/T1w.nii.gz"
    assert sidecar_of(tmp_path / "out", outcome)["FlipAngle"] == 8
    assert leaks(tmp_path / "out", "smith", "john", "190304", "09:03", ".2019") == []


def test_the_terms_of_a_series_name_stay_though_its_files_are_named_after_it(export, tmp_path):
    name = "t1_mprage_sag_p2_iso 1.0mm 256 SBRef"
    write_scan(tmp_path / f"in/P07/{name[:20]}.nii", SeriesDescription=name, ProtocolName="T1 P07")

    (outcome,) = export().values()

    assert sidecar_of(tmp_path / "out", outcome) == {
        "SeriesDescription": name,
        "ProtocolName": "T1 [patient]",
    }


def test_dicom_series_are_told_apart_without_their_names_or_times(export, tmp_path):
    for number, name in enumerate(["T1", "T1 Smith", "T1 Jones"], 1):
        tags = {"SeriesNumber": number, "SeriesDescription": name, "AcquisitionTime": "101112"}
        tags |= {"InstitutionName": "Addenbrooke", "ProtocolName": "Addenbrooke head"}
        write_dicom_series(tmp_path / f"in/Smith/{number}", phantom((20, 24, 6), number), **tags)
        export()

    assert filed(tmp_path / "out") == ["anat/T1w", "anat/rec-plain2_T1w", "anat/rec-plain_T1w"]
    assert leaks(tmp_path / "out", "Smith", "Jones", "Addenb", "10:11", "AcquisitionTime") == []


@pytest.mark.parametrize(
    ("name", "stated"),
    [
        ("bold", {"TaskName": "Smith walks"}),
        ("bold", {"SeriesDescription": "task-Smith"}),
        ("bold", {"TaskName": "Jones", "PatientName": "Jones"}),
        ("bold", {"TaskName": "Addenbrooke", "InstitutionName": "Addenbrooke Hospital"}),
        ("sub-01_task-Smith_bold", {}),
    ],
)
def test_a_task_that_names_someone_is_asked_for(export, tmp_path, name, stated):
    write_scan(tmp_path / f"in/Smith/{name}.nii", RUN, RepetitionTime=2, **stated)

    (outcome,) = export("BOLD").values()

    assert (outcome.action, outcome.reason) == ("held", "BIDS requires TaskName.")
    assert leaks(tmp_path / "out", "Smith", "Jones", "Addenb") == []


def test_a_link_that_names_someone_is_followed_and_not_recorded(export, tmp_path):
    folder, run = tmp_path / "in/Smith/sub-01", "sub-01_task-a_acq-Smith_bold.nii"
    write_scan(folder / run, RUN, RepetitionTime=2)
    stated = {"PhaseEncodingDirection": "j", "TotalReadoutTime": 0.05, "IntendedFor": run}
    write_scan(folder / "sub-01_dir-AP_epi.nii", **stated)

    found = export(by_name(bold="BOLD", epi="fieldmap"))

    links = sidecar_of(tmp_path / "out", found["Smith/sub-01/sub-01_dir-AP_epi.nii"])["IntendedFor"]
    assert links == ["bids::sub-01/func/sub-01_task-a_bold.nii.gz"]
    assert leaks(tmp_path / "out", "Smith") == []


def test_colour_fa_is_written_with_its_colours(study):
    colours = np.zeros((20, 24, 8), [(name, "u1") for name in "RGB"])
    for seed, name in enumerate("RGB"):
        colours[name] = phantom(colours.shape, seed) % 256
    (study.source / "sub-01").mkdir(parents=True)
    nibabel.Nifti1Image(colours, AXIAL).to_filename(study.source / "sub-01/fa.nii")
    study.scan(lambda _: "FA")

    (outcome,) = study.export()

    assert outcome.action == "filed"
    assert np.array_equal(nibabel.load(study.out / outcome.destination).dataobj[...], colours)


def test_read_only_results_are_exported_until_something_must_be_kept(study, decide, monkeypatch):
    for subject in ("01", "02"):
        write_scan(study.source / f"sub-{subject}/t1.nii")
    study.scan()
    with read_only(study.results, monkeypatch):
        with pytest.raises(ScansiftError, match="read-only"):
            study.export(subjects=study.table("01,A"))
        assert not study.out.exists()
        assert study.actions() == ["filed"] * 2
        assert study.actions() == ["present"] * 2

    decide("sub-01/t1.nii", good=False)
    write_scan(study.source / "sub-03/t1.nii")
    study.scan()
    before = contents(study.out)
    with read_only(study.results, monkeypatch):
        assert study.actions(dry_run=True) == ["filed", "present", "withdrawn"]
        with pytest.raises(ScansiftError, match=r"must be withdrawn .* read-only"):
            study.export()
    assert contents(study.out) == before


def test_an_older_copy_of_the_results_is_refused(study, decide):
    write_people(study)
    study.export()
    older = shutil.copytree(study.results, study.folder / "older")
    decide("Abernathy_4471/t1.nii", good=False)
    study.export()
    before = contents(study.out), contents(older)

    for options in ({}, {"dry_run": True}, {"subjects": study.table("*,keep")}):
        with pytest.raises(ScansiftError, match="Export from that copy"):
            study.export(older, **options)

    assert (contents(study.out), contents(older)) == before
    assert "filed" not in study.actions(shutil.copytree(study.results, study.folder / "newer"))


def test_fresh_results_undo_no_rejection_and_no_chosen_class(study, decide):
    for name in ("01/bad", "02/flagged", "03/corrected", "04/unknown"):
        write_scan(study.source / f"sub-{name}.nii")
    study.scan()
    study.export()
    study.scan(by_name(flagged={"label": "T1w", "flagged": True}, nii="T1w"))
    decide("bad.nii", good=False)
    decide("corrected.nii", label="FLAIR")
    decide("unknown.nii", label="unknown")
    study.export()
    (image,) = study.images()
    assert "FLAIR" in image
    shutil.rmtree(study.results)
    study.scan()

    for _ in range(2):
        reasons = {each.subject: each.reason for each in study.export()}
        assert study.images() == [image]
    assert "Mark it good" in reasons["01"]
    assert "Mark it good" in reasons["02"]

    decide("bad.nii", good=True)
    decide("corrected.nii", label="T2w")
    study.export()
    assert [each[-10:] for each in study.images()] == ["T1w.nii.gz", "T2w.nii.gz"]


def test_a_mark_that_is_taken_back_lets_the_scan_return(study, decide):
    write_scan(study.source / "sub-01/t1.nii")
    study.scan()
    study.export()
    decide("t1.nii", good=False)
    assert study.actions() == ["withdrawn"]

    decide("t1.nii", good=None)

    assert study.actions() == ["filed"]


def test_a_missing_scan_stays_until_the_user_says_that_it_is_gone(study):
    first, second = (write_scan(study.source / f"sub-0{number}/t1.nii") for number in "12")
    write_scan(study.source / "sub-03/t1.nii")
    second.rename(aside := study.folder / "aside.nii")
    study.scan()
    study.export()
    aside.rename(second)
    study.scan()
    first.unlink()
    second.unlink()
    study.scan()

    found = {each.subject: each for each in study.export()}
    assert (found["01"].action, found["02"].action) == ("present", "error")
    assert "not found" in found["02"].reason

    with open_results(study.results, "write") as catalogue:
        mark_gone(catalogue.db, [first, second])
    assert study.actions() == ["present", "withdrawn"]
    assert len(study.images()) == len(study.images(study.results)) == 1


def test_a_dry_run_with_a_table_keeps_nothing_and_foretells_the_real_run(study):
    write_people(study)
    study.export()
    table = study.table("Abernathy_4471,S01", "*,keep")
    before = contents(study.out), contents(study.results)

    plan = study.export(subjects=table, dry_run=True)

    assert (contents(study.out), contents(study.results)) == before
    assert study.export(subjects=table) == plan


def test_a_dry_run_keeps_no_image_on_disk(study, monkeypatch):
    write_people(study)
    (scratch := study.folder / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    left = []

    def count_at_the_end(stage, done, total):
        if done == total:
            left.append([each.suffix for each in scratch.rglob("*")])

    study.export(dry_run=True, progress=count_at_the_end)

    assert left[-1], "the staging folder is elsewhere"
    assert ".gz" not in left[-1]


def test_a_second_run_converts_nothing(study):
    source = write_scan(study.source / "sub-01/t1.nii")
    study.scan()
    study.export()
    times = source.stat()
    source.write_bytes(bytes(times.st_size))
    os.utime(source, ns=(times.st_atime_ns, times.st_mtime_ns))

    (outcome,) = study.export()

    assert outcome.action == "present"
    assert "scan" not in (outcome.reason or "").lower()


@pytest.mark.parametrize("step", ["_move_out", "_place", "_store"])
@pytest.mark.parametrize("calls", [1, 3])
def test_a_run_that_stops_while_it_is_applied_can_be_repeated(study, monkeypatch, step, calls):
    write_people(study)
    study.export()
    table = study.table(*(f"{name},S0{at}" for at, name in enumerate(PEOPLE)))
    real, left = getattr(reconcile, step), iter(range(calls))

    def stopping(*arguments, **options):
        if next(left, None) is None:
            raise KeyboardInterrupt
        real(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(reconcile, step, stopping)
        with pytest.raises(KeyboardInterrupt):
            study.export(subjects=table)
    study.export()

    after = {path: data for path, (data, _) in contents(study.out).items()}
    assert leaks(study.out, "Abern", "Brzez", "Castel") == []
    shutil.rmtree(study.out)
    study.export()
    fresh = {path: data for path, (data, _) in contents(study.out).items()}
    assert after.keys() == fresh.keys()
    assert all(after[path] == fresh[path] for path in fresh if path.endswith(".gz"))


@pytest.mark.parametrize("out", [".", "results", "results/exports", "results/withdrawn"])
def test_a_folder_that_would_hold_the_results_is_refused(study, out):
    write_scan(study.source / "sub-01/t1.nii")
    study.scan()
    study.out = study.folder / out

    with pytest.raises(ScansiftError, match="would hold the results"):
        study.export()


def test_two_folders_of_one_name_have_a_table_of_sources_each(study):
    write_scan(study.source / "sub-01/t1.nii")
    study.scan()
    for parent in "aba":
        study.out = study.folder / parent / "out"
        study.export()

    assert sorted(contents(study.results / "exports")) == ["out-2.csv", "out.csv"]


def test_export_writes_the_scan_that_keeps_the_protocols_limits(runner, tmp_path):
    study = Study(runner, tmp_path, best_with)
    fine = write_nifti(study.source / "sub-01/t1_fine.nii", seed=1, affine=AXIAL * [0.9, 1, 1, 1])
    fine.with_suffix(".json").write_text(json.dumps({"RepetitionTime": 9}))
    write_nifti(study.source / "sub-01/t1.nii", seed=2)
    write_scan(study.source / "sub-01/t2.nii")
    study.scan()
    assert study.export(dry_run=True)[0].path == str(fine)
    with open_results(study.results, "write") as catalogue:
        limits = {"t1": Limits(facts={"repetition_time_ms": (1, 3000)})}
        Protocol(("T1w",), limits=limits).remember(catalogue)

    study.export()

    assert study.images() == ["01/T1w.nii.gz", "01/T2w.nii.gz"]
    assert_same_image(study.out / "01/T1w.nii.gz", phantom(seed=2))
    assert study.actions(require="T1w") == ["present"]
