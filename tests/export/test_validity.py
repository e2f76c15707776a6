"""The official validator judges whole exports."""

import json

import nibabel
import numpy as np

from scansift.classes import CORE
from scansift.export.bids import schema
from tests.builders import phantom, write_nifti
from tests.export.exports import (
    bids_with,
    by_name,
    fill_in,
    sidecar_of,
    tail,
    validator_errors,
    write_json,
    write_results,
    write_scan,
)

TYPED = {
    "TaskName": "finger tapping",
    "ArterialSpinLabelingType": "pcasl",
    "PostLabelingDelay": "1.8",
    "LabelingDuration": "1.65",
    "BackgroundSuppression": "No",
    "M0Type": "included",
    "TotalAcquiredPairs": "2",
    "RepetitionTimePreparation": "4",
    "MagneticFieldStrength": "3",
    "MRAcquisitionType": "3d",
    "EchoTime": ".012",
    "VolumeTypes": "m0scan, control, label",
    "Manufacturer": "GE",
    "ManufacturersModelName": "710",
    "Units": "Bq/mL",
    "TracerName": "FDG",
    "TracerRadionuclide": "F18",
    "InjectedRadioactivity": "185",
    "InjectedRadioactivityUnits": "MBq",
    "InjectedMass": "N/A",
    "InjectedMassUnits": "n/a",
    "SpecificRadioactivity": "n/a",
    "SpecificRadioactivityUnits": "n/a",
    "ModeOfAdministration": "bolus",
    "TimeZero": "11:20:00",
    "ScanStart": "0",
    "InjectionStart": "-1800",
    "FrameTimesStart": "0",
    "FrameDuration": "600",
    "AcquisitionMode": "list mode",
    "ImageDecayCorrected": "TRUE",
    "ImageDecayCorrectionTime": "0",
    "ReconMethodName": "OSEM",
    "ReconMethodParameterLabels": "None",
    "ReconFilterType": "none",
    "AttenuationCorrection": "CT",
    "NonlinearGradientCorrection": "yes",
}


def test_every_class_is_valid_both_while_held_and_once_filled_in(export, tmp_path):
    folder, out = tmp_path / "in/patient", tmp_path / "out"
    volumes = {"BOLD": (3,), "DWI": (2,), "ASL": (5,), "T1w": (1,)}
    for seed, label in enumerate([*CORE, "QSM"]):
        data = phantom((20, 24, 8, *volumes.get(label, ())), seed)
        write_nifti(folder / f"{label}.nii.gz", data)
    (folder / "DWI.bval").write_text("0\n1000\n")
    (folder / "DWI.bvec").write_text("0 0 0\n0 1 0\n")
    write_json(folder / "BOLD.json", RepetitionTime=2.5, PhaseEncodingDirection="j")
    write_json(folder / "T2w.json", EchoTime="n/a", IntendedFor="gone.nii", FlipAngle=90)

    first = export(lambda scan: scan.path.rpartition("/")[2].removesuffix(".nii.gz"))

    held = {each.label for each in first.values() if each.action == "held"}
    assert held == {"BOLD", "ASL", "FDG-PET"}
    assert validator_errors(out) == []

    fill_in(out, TYPED)
    export(None)
    fill_in(out, TYPED)  # PCASL requires a labelling duration, which only now is asked for
    last = {each.label: each for each in export(None).values()}

    assert {label: tail(each) for label, each in last.items()} == {
        "T1w": "anat/T1w.nii.gz",
        "T1w-post": "anat/ce-gad_T1w.nii.gz",
        "T2w": "anat/T2w.nii.gz",
        "FLAIR": "anat/FLAIR.nii.gz",
        "PD": "anat/PDw.nii.gz",
        "SWI": "anat/T2starw.nii.gz",
        "MRA": "anat/angio.nii.gz",
        "DWI": "dwi/dwi.nii.gz",
        "ADC": "dwi/ADC.nii.gz",
        "BOLD": "func/task-fingertapping_dir-AP_bold.nii.gz",
        "ASL": "perf/asl.nii.gz",
        "FDG-PET": "pet/trc-FDG_pet.nii.gz",
        "CT": "ct/ct.nii.gz",
        "QSM": "other/QSM.nii.gz",
    }
    assert validator_errors(out) == []
    assert [file.name for file in (out / "held").iterdir()] == ["fill-in.csv"]
    assert next(out.rglob("*aslcontext.tsv")).read_text().split()[1:] == [
        *("m0scan", "control", "label", "control", "label")
    ]
    pet = sidecar_of(out, last["FDG-PET"])
    assert (pet["InjectionStart"], pet["FrameDuration"]) == (-1800, [600])
    assert (pet["ManufacturersModelName"], pet["InjectedMass"]) == ("710", "n/a")


def test_vendor_dicom_is_valid_and_keeps_its_geometry(shared, runner, tmp_path):
    """Every stack is filed, whatever the model would say, to try each vendor's conversion."""

    def label_of(scan):
        by_modality = {"CT": "CT", "PT": "FDG-PET"}.get(scan.header.get("Modality"))
        case = scan.path.split("/")[-2]
        if case in ("dwi-4d-classic", "oblique", "enhanced-canon", "uih-grid"):
            return "DWI"
        return by_modality or ("BOLD" if "mosaic" in case or "4d" in case else "T2w")

    out = tmp_path / "out"
    write_results(runner, shared / "dicom", tmp_path / "results", label_of)
    bids_with(runner, tmp_path / "results", out)
    fill_in(out, TYPED)
    outcomes = bids_with(runner, tmp_path / "results", out)

    assert validator_errors(out) == []
    unfiled = {each.path.split("/")[-2] for each in outcomes if each.action in ("error", "held")}
    assert unfiled == {"ct-uneven-spacing", "siemens-mosaic-anonymised"}
    cases = json.loads((shared / "dicom/expected.json").read_text())["cases"]
    by_case = {each.path.split("/")[-2]: each for each in outcomes if each.destination}
    for case in ("ct-gantry-tilt", "enhanced-philips", "oblique", "siemens-mosaic-sagittal"):
        image = nibabel.load(out / by_case[case].destination)
        voxels = image.get_fdata().reshape(*image.shape[:3], -1)[..., 0]
        weights = voxels - voxels.min()
        centre = [np.average(axis, weights=weights) for axis in np.indices(voxels.shape)]
        centroid = nibabel.affines.apply_affine(image.affine, centre)
        assert np.allclose(centroid, cases[case]["stacks"][0]["centroid_ras_mm"], atol=0.5), case
    sidecars = b"".join(file.read_bytes() for file in out.rglob("*.json"))
    assert b"EffectiveEchoSpacing" in sidecars
    assert not [word for word in (b"Institution", b"Station", b"Serial") if word in sidecars]


def test_the_validator_can_fail(export, tmp_path):
    write_nifti(tmp_path / "in/a.nii")
    image = tmp_path / "out" / export()["a.nii"].destination
    image.rename(image.with_name("nonsense.nii.gz"))

    assert validator_errors(tmp_path / "out")


def test_pet_waits_for_the_mri_of_its_own_visit(export, tmp_path):
    write_scan(tmp_path / "in/sub-01/t1.nii")
    write_scan(tmp_path / "in/sub-01/pet.nii")
    labels = by_name(t1="T1w", pet="PET")
    pet = {name: schema.parse(name, text) for name, text in list(TYPED.items())[12:-1]}
    write_json(tmp_path / "in/sub-01/pet.json", **pet)

    outcome = export(labels)["sub-01/pet.nii"]

    assert (
        outcome.reason == "With PET, BIDS requires NonlinearGradientCorrection of every MRI scan."
    )
