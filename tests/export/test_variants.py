"""Variants, from `scan -o` through `check` to both exports."""

import csv
import json

import nibabel
import numpy as np
import pytest
from pydicom import uid

import scansift
from scansift.catalogue import rows as stored
from scansift.errors import ScansiftError
from scansift.outputs.protocol import Protocol
from scansift.results_folder import open_results
from tests.builders import dataset, phantom, write_dicom_series, write_nifti
from tests.export.exports import (
    best_with,
    by_name,
    filed,
    sidecar_of,
    validator_errors,
    write_results,
    write_scan,
)

CT = {"SOPClassUID": uid.CTImageStorage, "Modality": "CT", "ImageType": ["ORIGINAL", "PRIMARY"]}
PET = {"SOPClassUID": uid.PositronEmissionTomographyImageStorage, "Modality": "PT"}
THIN = np.diag([-1.0, -1.0, 2.0, 1.0])
ANGIOGRAM = CT | {"ContrastBolusAgent": "Iohexol", "affine": THIN}
BONE = CT | {"ConvolutionKernel": "H70h", "affine": THIN}


@pytest.fixture
def series(tmp_path):
    """Write the next DICOM series of one visit."""
    numbers = iter(range(1, 99))

    def write(description, **tags):
        number = next(numbers)
        data = phantom((20, 24, 6) if "affine" not in tags else (60, 72, 15), number)
        tags = {"SeriesNumber": number, "SeriesDescription": description} | tags
        write_dicom_series(tmp_path / f"in/P1/{number}", data, **tags)

    return write


@pytest.fixture
def results(runner, tmp_path):
    return lambda label: write_results(
        runner, tmp_path / "in", tmp_path / "results", lambda _: label
    )


def test_the_new_fields_reach_every_table_and_follow_a_change_of_class(cli, series, tmp_path):
    scanner = {"Manufacturer": "=GE", "ManufacturerModelName": "Signa", "MagneticFieldStrength": 3}
    series("Ax +C", RepetitionTime=9000, EchoTime=120.5, InversionTime=2500, **scanner)
    folder, table = tmp_path / "r", tmp_path / "r/results.csv"
    printed = json.loads(cli("scan", tmp_path / "in", "-o", folder, "--json").stdout)
    assert {name: printed[name] for name in list(printed)[-7:-1]} == {
        "manufacturer": "=GE",
        "scanner_model": "Signa",
        "field_strength_t": 3,
        "repetition_time_ms": 9000,
        "echo_time_ms": 120.5,
        "inversion_time_ms": 2500,
    }

    for label, variants in (("FLAIR", ["contrast agent"]), ("T1w-post", [])):
        (row,) = csv.DictReader(table.read_text().splitlines())
        with table.open("w", newline="") as file:
            csv.writer(file).writerows([row, (row | {"label": label}).values()])
        scansift.take_labels(folder, table)

        (row,) = csv.DictReader(table.read_text().splitlines())
        assert json.loads(row["variants"]) == variants
        assert json.loads((folder / "results.jsonl").read_text())["variants"] == variants


def test_the_plain_ct_is_handed_over_though_its_variants_are_finer(runner, series, results):
    series("CTA Head", **ANGIOGRAM)
    series("Head", **BONE)
    series("Head", **CT)
    series("Head +C", affine=THIN, **CT)
    folder = results("CT")

    (cell,) = scansift.check(folder, require="CT")
    (exported,) = best_with(runner, folder, folder.with_name("out"))

    assert "/3/" in cell.path
    assert (exported.path, exported.action) == (cell.path, "filed")
    assert exported.reason == (
        "It is the best of 2 usable ones: it is the plain scan, which is preferred to a variant "
        "(contrast agent). Other variants are outside the protocol: angiogram, bone kernel."
    )


@pytest.mark.parametrize(
    ("label", "name", "tags", "variant"),
    [
        ("CT", "CTA Head", ANGIOGRAM, "angiogram"),
        ("CT", "Head", BONE, "bone kernel"),
        ("FDG-PET", "Brain", PET | {"CorrectedImage": ["DECY"]}, "no attenuation correction"),
    ],
)
def test_some_variants_do_for_their_class_only_if_the_protocol_says_so(
    runner, series, results, tmp_path, label, name, tags, variant
):
    series(name, **tags)
    folder = results(label)

    (cell,) = scansift.check(folder, require=label)
    (exported,) = best_with(runner, folder, tmp_path / "out")
    assert (cell.state, exported.action) == ("off-protocol", "left out")
    assert variant in cell.reason

    assert scansift.draft_protocol(folder, tmp_path / "p.toml").limits[label].variants == (variant,)
    (cell,) = scansift.check(folder, protocol=tmp_path / "p.toml")
    (exported,) = best_with(runner, folder, tmp_path / "out")
    assert (cell.state, exported.action) == ("present", "filed")
    assert "It is a variant: " in exported.reason


def test_a_protocol_with_a_misspelt_variant_is_refused(tmp_path):
    (tmp_path / "p.toml").write_text('require = ["CT"]\n[limits.CT]\nvariants = ["cta"]')

    with pytest.raises(ScansiftError, match=r"'cta' is none of the variants .*angiogram"):
        Protocol.load(tmp_path / "p.toml")


def test_a_whole_head_with_fat_suppression_is_preferred_to_a_plain_slab(results, tmp_path):
    write_scan(tmp_path / "in/sub-01/t2_hippocampus.nii", (40, 40, 6))
    write_scan(tmp_path / "in/sub-01/t2_fs.nii", (40, 40, 30))

    (cell,) = scansift.check(results("T2w"), require="T2w")

    assert cell.path.endswith("t2_fs.nii")
    assert cell.reason.endswith("it covers more. It is a variant: fat suppression.")


def test_bids_names_each_variant_and_is_valid(export, series, tmp_path):
    series("FLAIR")
    series("FLAIR +C", ContrastBolusAgent="Gadobutrol")
    series("FLAIR fs", ScanOptions="FS")
    series("FLAIR", ImageType=["DERIVED", "SECONDARY", "MPR"])
    series("t1_mp2rage_UNI_Images")
    for kind in ("IN_PHASE", "OPP_PHASE", "WATER", "FAT"):
        series("t1_vibe", ImageType=["ORIGINAL", "PRIMARY", "M", kind, "NORM"])
    series("Head", **CT)
    series("Head", **BONE)
    series("Head CTA", **ANGIOGRAM)
    series("adc", ContrastBolusAgent="Gadobutrol")

    found = export(by_name(flair="FLAIR", t1="T1w", head="CT", adc="ADC"))

    assert filed(tmp_path / "out") == [
        *("anat/FLAIR", "anat/UNIT1", "anat/acq-fatsat_FLAIR", "anat/ce-gad_FLAIR"),
        *(f"anat/rec-{each}_T1w" for each in ("fat", "inphase", "outphase")),
        *("anat/rec-reformat_FLAIR", "anat/rec-water_T1w"),
        *("ct/acq-angio_ce-iodine_ct", "ct/ct", "ct/rec-bone_ct", "dwi/acq-cegad_ADC"),
    ]
    assert not any("Units" in sidecar_of(tmp_path / "out", each) for each in found.values())
    assert validator_errors(tmp_path / "out") == []
    assert {each.action for each in export(None).values()} == {"present"}


def test_the_split_words_of_a_sidecar_make_no_phase_image(export, tmp_path):
    def write(name, kinds, shape):
        stated = {"SeriesNumber": shape[2], "ImageType": ["ORIGINAL", "PRIMARY", *kinds.split()]}
        write_scan(tmp_path / f"in/sub-01/{name}.nii", shape, **stated)

    write("t1_in_ph", "M IN PHASE NORM", (9, 9, 9))
    write("t1_opp_ph", "M OPP PHASE NORM", (9, 9, 9))
    for ending, kinds in {"a": "M FFE", "b": "P PHASE", "c": "SW M FFE", "d": "SW P PHASE"}.items():
        write(f"swi_{ending}", kinds, (9, 9, 8))

    export(by_name(t1="T1w", swi="SWI"))

    assert filed(tmp_path / "out") == [
        *("anat/rec-inphase_T1w", "anat/rec-outphase_T1w"),
        *(f"anat/rec-{r}_part-{p}_T2starw" for r in ("plain", "sw") for p in ("mag", "phase")),
    ]


def test_a_variant_that_was_filed_as_a_repeat_is_filed_anew(export, series, tmp_path, monkeypatch):
    series("FLAIR")
    series("FLAIR +C")
    with monkeypatch.context() as patch:  # as releases that knew no variants
        patch.setattr(stored, "header_fields", lambda scan: {})
        export("FLAIR")
    assert filed(tmp_path / "out") == ["anat/run-1_FLAIR", "anat/run-2_FLAIR"]

    found = export("FLAIR")

    assert [each.action for each in found.values()] == ["present", "filed"]
    assert filed(tmp_path / "out") == ["anat/ce-gad_FLAIR", "anat/run-1_FLAIR"]


def test_a_tracer_that_only_a_code_names_is_not_asked_for(export, series, tmp_path):
    tracer = dataset(RadiopharmaceuticalCodeSequence=[dataset(CodeMeaning="Florbetapir")])
    series("Brain", RadiopharmaceuticalInformationSequence=[tracer], **PET)

    (outcome,) = export("PET").values()

    assert "InjectedMass" in outcome.reason
    assert "TracerName" not in outcome.reason
    assert sidecar_of(tmp_path / "out", outcome)["TracerName"] == "Florbetapir"


def test_perfusion_is_filed_outside_bids_with_its_time_step(export, tmp_path):
    timing = {"RepetitionTime": 5, "AcquisitionTime": lambda _, volume: f"1010{4 * volume:02}"}
    tags = {"Manufacturer": "SIEMENS", "ContrastBolusAgent": "Dotarem", "MRAcquisitionType": "3D"}
    write_dicom_series(tmp_path / "in/dce", phantom((20, 24, 6, 5)), **timing, **tags)
    write_dicom_series(tmp_path / "in/t1", phantom((20, 24, 6), 1), SeriesDescription="t1")

    found = export(by_name(t1="T1w", series="perfusion"))

    assert filed(tmp_path / "out") == ["anat/T1w", "other/perfusion"]
    image = nibabel.load(tmp_path / "out" / found["dce/IM0001.dcm"].destination)
    assert (image.shape[3], image.header["pixdim"][4]) == (5, 4)
    assert validator_errors(tmp_path / "out") == []


def test_the_plane_is_the_scanners_and_verdicts_keep_their_key(results, tmp_path):
    write_nifti(tmp_path / "in/sagittal.nii", phantom((5, 64, 64)), np.diag([4.0, 1, 1, 1]))
    write_nifti(tmp_path / "in/coronal.nii", phantom((40, 20, 40)), np.diag([2.0, 5, 2, 1]))
    write_nifti(tmp_path / "in/even.nii", phantom((30, 30, 30)), np.diag([2.0, 2, 2, 1]))

    with open_results(results("T1w")) as catalogue:
        found = [(row.plane, stored.geometry_of(row)) for row in catalogue.rows()]

    assert found == [
        ("coronal", "axial 2 5 2"),
        ("axial", "axial 2 2 2"),
        ("sagittal", "axial 4 1 1"),
    ]
