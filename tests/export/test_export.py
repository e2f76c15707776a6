import gzip
import json

import nibabel
import numpy as np
import pytest
from pydicom import uid

from scansift.errors import ScansiftError
from tests.builders import (
    AXIAL,
    PATIENT,
    phantom,
    write_dicom_series,
    write_enhanced_dicom,
    write_nifti,
    write_zip,
)
from tests.export.exports import (
    assert_same_image,
    bids_with,
    contents,
    fill_in,
    sidecar_of,
    tail,
    write_json,
    write_results,
)

REVIEW = {"label": "T1w", "status": "review", "reason": "It may be FLAIR."}


def test_only_ok_and_corrected_scans_are_filed(export, tmp_path):
    for seed, name in enumerate(["ok", "doubted", "confirmed", "corrected", "bad", "none"]):
        write_nifti(tmp_path / f"in/{name}/x.nii", seed=seed)
    (tmp_path / "in/broken.nii").touch()
    table = tmp_path / "in/corrections.csv"
    table.write_text(
        "path,label,good\nconfirmed/x.nii,T1w,yes\ncorrected,flair,\n"
        "bad/x.nii,,no\nnone/x.nii,unknown,\n"
    )

    found = export(lambda scan: REVIEW if "ed/x" in scan.path else "T1w", labels=table)

    assert {path: tail(each) for path, each in found.items() if each.destination} == {
        "ok/x.nii": "anat/T1w.nii.gz",
        "confirmed/x.nii": "anat/T1w.nii.gz",
        "corrected/x.nii": "anat/FLAIR.nii.gz",
    }
    assert len(list((tmp_path / "out").rglob("*.nii.gz"))) == 3
    assert "may be FLAIR" in found["doubted/x.nii"].reason
    assert "marked bad" in found["bad/x.nii"].reason
    assert "unknown" in found["none/x.nii"].reason
    assert found["broken.nii"].reason == "Its status is error. The file is empty."


def test_a_correction_for_another_run_is_refused_before_anything_is_written(export, tmp_path):
    write_nifti(tmp_path / "in/a.nii")
    (tmp_path / "table.csv").write_text(f"path,label\n{write_nifti(tmp_path / 'b.nii')},T2w\n")

    with pytest.raises(ScansiftError, match="row 2: no scan in these results"):
        export(labels=tmp_path / "table.csv")
    assert not (tmp_path / "out").exists()


def test_the_same_voxels_are_filed_once(export, tmp_path):
    write_nifti(tmp_path / "in/p/a.nii")
    write_nifti(tmp_path / "in/p/b.nii.gz")

    found = export()

    assert found["p/a.nii"].action == "filed"
    assert "same voxels" in found["p/b.nii.gz"].reason


def test_a_dry_run_writes_nothing_and_foretells_the_real_one(export, tmp_path):
    write_dicom_series(tmp_path / "in/a", seed=1)
    write_dicom_series(tmp_path / "in/b", seed=2)
    write_nifti(tmp_path / "in/bold.nii", phantom((20, 20, 6, 3)))
    before = contents(tmp_path / "in")

    plan = export(lambda scan: "BOLD" if "bold" in scan.path else "T1w", dry_run=True)

    assert not (tmp_path / "out").exists()
    assert [each.action for each in plan.values()] == ["filed", "filed", "held"]
    assert export(None) == plan
    assert contents(tmp_path / "in") == before


def test_a_second_run_adds_what_is_new_and_touches_nothing_else(export, tmp_path):
    out = tmp_path / "out"
    write_nifti(tmp_path / "in/p/m.nii", seed=1)
    write_nifti(tmp_path / "in/p/bold.nii", phantom((20, 20, 6, 3)))
    export(label_of := lambda scan: "BOLD" if "bold" in scan.path else "T1w")
    (subject,) = (each.name for each in out.glob("sub-*"))
    (out / "participants.tsv").write_text(f"participant_id\tage\n{subject}\t71")
    before = contents(out)

    export(None)
    assert contents(out) == before

    write_nifti(tmp_path / "in/p/a.nii", seed=2)
    write_nifti(tmp_path / "in/p/b.nii", phantom((30, 30, 9)))
    write_nifti(tmp_path / "in/q/a.nii", seed=3)
    (tmp_path / "in/p/m.nii").rename(tmp_path / "in/p/renamed.nii")
    found = export(label_of)

    assert [(each.action, tail(each)) for path, each in found.items() if "bold" not in path] == [
        ("filed", "anat/run-2_T1w.nii.gz"),
        ("filed", "anat/acq-axial_T1w.nii.gz"),
        ("present", "anat/T1w.nii.gz"),
        ("filed", "anat/T1w.nii.gz"),
    ]
    after = contents(out)
    changed = [path for path in before if after[path] != before[path] and "code/" not in path]
    assert changed == ["participants.tsv"]
    ages = dict(line.split("\t") for line in (out / "participants.tsv").read_text().splitlines())
    (newcomer,) = {each.name for each in out.glob("sub-*")} - {subject}
    assert ages == {"participant_id": "age", subject: "71", newcomer: "n/a"}


def test_a_file_that_a_person_put_there_is_never_replaced(export, tmp_path):
    write_nifti(tmp_path / "in/sub-01/x.nii")
    own = write_nifti(tmp_path / "out/sub-01/anat/sub-01_T1w.nii", seed=9)
    write_json(tmp_path / "out/dataset_description.json", Name="Mine")
    write_json(own.with_suffix(".json"), EchoTime=0.003)
    before = contents(tmp_path / "out")

    assert tail(export()["sub-01/x.nii"]) == "anat/run-2_T1w.nii.gz"
    assert contents(tmp_path / "out").items() >= before.items()


def test_a_folder_that_holds_other_things_is_refused(export, tmp_path):
    write_nifti(tmp_path / "in/a.nii")
    write_nifti(tmp_path / "out/precious.nii")

    with pytest.raises(ScansiftError, match="neither empty nor a BIDS data set"):
        export()


def test_an_interrupted_plan_changes_nothing_and_the_next_run_completes_it(export, tmp_path):
    for seed in range(3):
        write_nifti(tmp_path / f"in/sub-0{seed}/t1.nii", seed=seed)
    plan = export(dry_run=True)

    def interrupt(stage, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export(None, progress=interrupt)

    assert not [path for path in contents(tmp_path / "out") if "lockfile" not in path]
    assert export(None) == plan


def test_a_scan_that_changed_after_its_review_is_not_filed(export, tmp_path):
    write_nifti(tmp_path / "in/a.nii", seed=1)
    gone = write_nifti(tmp_path / "in/b.nii", seed=2)
    export(dry_run=True)
    write_nifti(tmp_path / "in/a.nii", phantom((9, 9, 9)))
    gone.unlink()

    for outcome in export(None).values():
        assert outcome.action == "error"
        assert "Scan " in outcome.reason


def test_scans_are_found_from_another_folder_and_inside_archives(runner, tmp_path, monkeypatch):
    write_dicom_series(tmp_path / "loose/dicom", seed=1)
    write_json(write_nifti(tmp_path / "loose/a.nii", seed=2).with_suffix(".json"), FlipAngle=8)
    write_zip(tmp_path / "site.zip", tmp_path / "loose")
    monkeypatch.chdir(tmp_path)
    write_results(runner, "site.zip", tmp_path / "results", lambda _: "T1w")
    monkeypatch.chdir(tmp_path / "loose")

    nifti, dicom = bids_with(runner, tmp_path / "results", tmp_path / "out")

    assert sidecar_of(tmp_path / "out", nifti) == {"FlipAngle": 8}
    assert_same_image(tmp_path / "out" / dicom.destination, phantom(seed=1))


def test_each_echo_of_one_file_gets_its_own_voxels(export, tmp_path):
    data = phantom((60, 64, 16, 2))
    write_enhanced_dicom(tmp_path / "in/dual.dcm", data, echo_times=[12.0, 95.0])

    found = export(lambda scan: "PD" if scan.header["EchoTime"] < 0.05 else "T2w").values()

    assert list(map(tail, found)) == ["anat/acq-PDT2_PDw.nii.gz", "anat/acq-PDT2_T2w.nii.gz"]
    for echo, outcome in enumerate(found):
        assert_same_image(tmp_path / "out" / outcome.destination, data[..., echo])


def test_what_dcm2niix_cannot_read_is_converted_by_our_own_reader(export, tmp_path):
    syntax = uid.DeflatedExplicitVRLittleEndian
    write_dicom_series(tmp_path / "in/a", TransferSyntaxUID=syntax, EchoTime=30)
    nibabel.save(nibabel.MGHImage(phantom(seed=5), AXIAL), tmp_path / "in/b.mgz")

    dicom, mgz = export().values()

    assert_same_image(tmp_path / "out" / dicom.destination, phantom())
    assert sidecar_of(tmp_path / "out", dicom)["EchoTime"] == 0.03
    assert_same_image(tmp_path / "out" / mgz.destination, phantom(seed=5))


def test_stored_voxels_keep_their_type_and_scale(export, tmp_path):
    header = nibabel.Nifti2Header(endianness=">")
    header.set_data_dtype(np.int16)
    (tmp_path / "in").mkdir()
    nibabel.Nifti2Image(phantom() / 7, AXIAL, header).to_filename(tmp_path / "in/a.nii")

    file = tmp_path / "out" / export()["a.nii"].destination

    found, source = nibabel.load(file), nibabel.load(tmp_path / "in/a.nii")
    assert np.array_equal(found.dataobj.get_unscaled(), source.dataobj.get_unscaled())
    assert np.allclose(found.get_fdata(), source.get_fdata(), atol=1e-4)


def test_nothing_that_names_the_patient_reaches_the_data_set(export, tmp_path):
    folder = tmp_path / "in/Secret Name"
    write_dicom_series(folder / "dicom", InstitutionName="Secret Clinic", ImageComments="Secret")
    image = nibabel.load(write_nifti(folder / "Secret.nii.gz", seed=1, descrip=b"Secret"))
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"Secret"))
    nibabel.save(nibabel.Nifti1Image(image.get_fdata(), AXIAL, image.header), image.get_filename())
    private = {"station_name": "Secret", "Extra": [{"OtherPatientIDs": "Secret"}]}
    dates = {"AcquisitionDateTime": "19610203T10", "SeriesTime": "1961-02-03T10:00:00"}
    write_json(folder / "Secret.json", **PATIENT, **private, **dates, PatientPosition="HFS", Own=1)

    found = export()

    assert [each.action for each in found.values()] == ["filed", "filed"]
    sidecar = sidecar_of(tmp_path / "out", found["Secret Name/Secret.nii.gz"])
    assert sidecar == {"PatientPosition": "HFS"}
    for path, (content, _) in contents(tmp_path / "out").items():
        text = path.encode() + content + (gzip.decompress(content) if ".gz" in path else b"")
        assert not [word for word in (b"Secret", b"ID-7741", b"19610203") if word in text], path


def test_what_only_looks_like_an_entity_stays_out_of_the_name(export, tmp_path):
    write_nifti(tmp_path / "in/sub-01/sub-01_mrn-7741_date-20200101_mt-on_T1w.nii")

    assert list(map(tail, export().values())) == ["anat/acq-mton_T1w.nii.gz"]


def test_bids_input_keeps_its_labels_entities_and_inherited_fields(export, tmp_path):
    name = "sub-07/ses-pre/func/sub-07_ses-pre_task-nback_acq-mb4_run-3_bold.nii.gz"
    write_nifti(tmp_path / "in" / name, phantom((20, 20, 6, 3)))
    write_json(tmp_path / "in/dataset_description.json", Name="Old")
    write_json(tmp_path / "in/task-nback_bold.json", RepetitionTime=0.8, FlipAngle=1)
    write_json(tmp_path / "in/task-rest_bold.json", EchoTime=9)
    write_json(tmp_path / "in" / name.replace(".nii.gz", ".json"), FlipAngle=52)

    outcome = export("BOLD")[name]

    assert outcome.destination == name
    wanted = {"TaskName": "nback", "RepetitionTime": 0.8, "FlipAngle": 52}
    assert sidecar_of(tmp_path / "out", outcome) == wanted
    assert nibabel.load(tmp_path / "out" / name).header.get_zooms()[3] == pytest.approx(0.8)


@pytest.mark.parametrize("header", [{"xyzt_units": 0}, {"pixdim": [1, 3, 3, 5, 2000, 1, 1, 1]}])
def test_no_repetition_time_is_taken_from_a_doubtful_header(export, tmp_path, header):
    write_nifti(tmp_path / "in/a.nii", phantom((20, 20, 6, 3)), **header)
    write_json(tmp_path / "in/a.json", SeriesDescription="fMRI_resting_state")

    assert export("BOLD")["a.nii"].reason.startswith("BIDS requires RepetitionTime.")


def test_diffusion_waits_for_gradients_that_fit_it(export, tmp_path):
    write_nifti(tmp_path / "in/a.nii", phantom((20, 20, 6, 2)))
    for folder, bval in (("in", "0 5 5"), (".", "0 800")):
        (tmp_path / folder / "a.bval").write_text(bval)
        (tmp_path / folder / "a.bvec").write_text("0 1\n0 0\n0 0\n")

    assert export("DWI")["a.nii"].reason.endswith("2 volumes, and a table of 3 b-values.")
    fill_in(tmp_path / "out", {"Gradients": str(tmp_path / "a.bval")})
    assert export(None)["a.nii"].action == "filed"
    (bval,) = (tmp_path / "out").rglob("*_dwi.bval")
    assert bval.read_text() == "0 800\n"

    assert str(tmp_path) not in (tmp_path / "out/held/fill-in.csv").read_text()
    assert export(None)["a.nii"].action == "present"

    (tmp_path / "a.bval").write_text("0 900")
    fill_in(tmp_path / "out", {"Gradients": str(tmp_path / "a.bval")})
    assert (export(None)["a.nii"].action, bval.read_text()) == ("filed", "0 900\n")
    (tmp_path / "a.bval").unlink()
    assert export(None)["a.nii"].action == "present"


@pytest.mark.parametrize(
    ("label", "shape", "reason"),
    [("T1w", (9, 9, 9, 2), "one volume"), ("BOLD", (9, 9, 9), "series")],
)
def test_a_shape_that_bids_forbids_is_left_out(export, tmp_path, label, shape, reason):
    write_nifti(tmp_path / "in/a.nii", phantom(shape))

    outcome = export(label)["a.nii"]

    assert outcome.action == "left out"
    assert reason in outcome.reason


def test_complex_voxels_are_left_out(export, tmp_path):
    write_nifti(tmp_path / "in/a.nii", phantom().astype(np.complex64))

    assert "complex numbers" in export()["a.nii"].reason


def test_a_broken_sidecar_costs_only_its_own_scan(export, tmp_path):
    write_nifti(tmp_path / "in/a.nii", seed=1).with_suffix(".json").write_text("{")
    write_nifti(tmp_path / "in/b.nii", seed=2)

    broken, sound = export().values()

    assert (broken.action, sound.action) == ("error", "filed")
    assert "a.json" in broken.reason


def test_a_table_gives_subjects_their_own_labels(export, tmp_path):
    write_dicom_series(tmp_path / "in/dicom")
    for seed, folder in enumerate(["Ann/baseline", "Ann/week12", "Bob", "Cy"], 1):
        write_nifti(tmp_path / "in" / folder / "x.nii", seed=seed)
    table = tmp_path / "subjects.csv"
    table.write_text(
        "Source;Subject;Session\nID-7741;sub-001;A\nAnn/baseline;002;1\nAnn\\week12;002;2\n"
        "in/Bob;003;\nnobody;004;\n"
    )

    found = export(subjects=table)

    assert [each.destination for each in found.values()] == [
        "sub-002/ses-1/anat/sub-002_ses-1_T1w.nii.gz",
        "sub-002/ses-2/anat/sub-002_ses-2_T1w.nii.gz",
        "sub-003/anat/sub-003_T1w.nii.gz",
        None,
        "sub-001/ses-A/anat/sub-001_ses-A_T1w.nii.gz",
    ]
    assert "leaves this person out" in found["Cy/x.nii"].reason


def test_records_of_another_version_are_refused(export, tmp_path):
    write_nifti(tmp_path / "in/a.nii")
    export()
    (file,) = tmp_path.glob("out/code/scansift/sub-*.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"version": 99}))

    with pytest.raises(ScansiftError, match="another version"):
        export(None)


def test_a_data_set_inside_the_archive_is_not_exported_into_itself(runner, tmp_path):
    write_dicom_series(tmp_path / "in/a")
    for results in ("first", "second"):
        write_results(runner, tmp_path / "in", tmp_path / results, lambda _: "T1w")
        outcomes = bids_with(runner, tmp_path / results, tmp_path / "in/bids")

    assert [each.action for each in outcomes] == ["present", "left out"]


def test_a_run_that_was_killed_before_an_image_took_its_name_is_completed(export, tmp_path):
    write_nifti(tmp_path / "in/a.nii")
    first = export()["a.nii"]
    (tmp_path / "out/code/scansift/.staging-1").mkdir()
    (tmp_path / "out" / first.destination).rename(
        tmp_path / "out/code/scansift/.staging-1/0.nii.gz"
    )

    assert export(None)["a.nii"] == first
    assert len(list((tmp_path / "out").rglob("*.nii.gz"))) == 1
