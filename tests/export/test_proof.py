"""Nothing takes its name unless it is the scan, and no value is made up."""

import shutil
import threading
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest
from nibabel.orientations import apply_orientation, inv_ornt_aff
from pydicom import uid

from scansift.errors import ScanError
from scansift.export import nifti
from scansift.export.gradients import Gradients
from scansift.export.proof import UnprovenError, prove_gradients, prove_voxels
from scansift.io.arrays import array_volume
from scansift.runner import Runner
from tests.builders import AXIAL, phantom, truncate, write_dicom_series, write_mosaic, write_nifti
from tests.export.exports import (
    assert_same_image,
    contents,
    filed,
    fill_in,
    sidecar_of,
    write_json,
    write_scan,
)

RUN = phantom((20, 24, 6, 6))
BOLD = {"SeriesDescription": "task-nback", "RepetitionTime": 2000, "EchoTime": 30}
STATED = np.array([[0, 0, 0, 0], [1000, 0.6, 0.8, 0], [1000, 0, 0.6, 0.8]])


def volume_of(data, affine=AXIAL):
    return array_volume(lambda number: data[..., number], data.shape, affine)


def changed(data, where, by=1):
    data = data.copy()
    data[where] += by
    return data


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1), (1, 0, 2)])
@pytest.mark.parametrize("signs", [(1, 1, 1), (-1, 1, -1), (1, -1, 1)])
def test_a_scan_is_known_in_any_order_of_axes_and_volumes(axes, signs):
    turn = np.column_stack([axes, signs])
    turned = apply_orientation(RUN[..., [2, 0, 1, 3, 4, 5]], turn)
    image = volume_of(turned, AXIAL @ inv_ornt_aff(turn, RUN.shape[:3]))

    assert prove_voxels(volume_of(RUN), image) == [2, 0, 1, 3, 4, 5]


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (volume_of(RUN[..., :2]), "2 of the scan's 6 volumes"),
        (volume_of(changed(RUN, (0, 0, 0, 5))), "volume 6"),
        (volume_of(RUN[..., [0, 1, 2, 3, 4, 4]]), "volume 6"),
        (volume_of(RUN[::-1]), "volume 1"),
        (volume_of(RUN * 2), "volume 1"),
        (volume_of(RUN[:, :, 1:]), "20 x 24 x 5"),
        (volume_of(RUN, AXIAL @ np.diag([1, 1, 1.1, 1])), "elsewhere"),
        (volume_of(RUN, np.diag([-1, 1, 1, 1]) @ AXIAL), "elsewhere"),
    ],
)
def test_any_difference_fails_the_proof(image, cause):
    with pytest.raises(UnprovenError, match=cause):
        prove_voxels(volume_of(RUN), image)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda each: replace(each, vectors=each.vectors * [[-1], [1], [1]]), "direction"),
        (lambda each: replace(each, vectors=each.vectors[:, [0, 2, 1]]), "direction"),
        (lambda each: replace(each, values=each.values / 2), "b = 500, not 1000"),
    ],
)
def test_gradients_are_held_to_the_headers(spoil, cause):
    scan = replace(volume_of(RUN[..., :3]), gradients=STATED)
    right = Gradients.from_patient_space(STATED, AXIAL)
    prove_gradients(scan, scan, right, [0, 1, 2])

    with pytest.raises(UnprovenError, match=cause):
        prove_gradients(scan, scan, spoil(right), [0, 1, 2])


def write_diffusion(folder, stated, **tags):
    data = phantom((20, 24, 6, len(stated)))
    lps = (stated[:, 1:] * (-1, -1, 1)).tolist()
    write_dicom_series(
        folder,
        data,
        Manufacturer="Philips",
        DiffusionBValue=lambda _, volume: float(stated[volume, 0]),
        DiffusionGradientOrientation=lambda _, volume: lps[volume],
        **tags,
    )
    return data


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
def test_gradients_point_the_same_way_whoever_converts_them(export, tmp_path, syntax):
    write_diffusion(tmp_path / "in", STATED, TransferSyntaxUID=syntax)

    (outcome,) = export("DWI").values()

    image = tmp_path / "out" / outcome.destination
    axes = nibabel.load(image).affine[:3, :3] / (3, 3, 5)
    vectors = np.loadtxt(str(image).replace(".nii.gz", ".bvec"))
    vectors[0] *= -np.sign(np.linalg.det(axes))
    assert np.allclose((axes @ vectors).T, STATED[:, 1:], atol=1e-4)


@pytest.mark.parametrize(
    ("tags", "wanted"),
    [
        ({}, "held"),
        ({"SeriesDescription": "dwi_TRACEW"}, "filed"),
        ({"DiffusionGradientOrientation": [0.0, 0.0, 0.0]}, "filed"),
    ],
)
def test_a_direction_that_is_not_stated_makes_no_trace(export, tmp_path, tags, wanted):
    tags = tags | {"DiffusionBValue": lambda _, volume: 1000.0 * volume, "Manufacturer": "Philips"}
    write_dicom_series(tmp_path / "in", phantom((20, 24, 6, 2)), **tags)

    (outcome,) = export("DWI").values()

    assert outcome.action == wanted
    assert filed(tmp_path / "out") == ["dwi/trace"] * (wanted == "filed")


def test_a_dropped_trace_volume_is_noted(export, tmp_path):
    stated = np.vstack([STATED, [1000, 0.8, 0, 0.6], [1000, 0, 0, 0]])
    data = write_diffusion(tmp_path / "in", stated)

    (outcome,) = export("DWI").values()

    assert "trace that the scanner computed was left out: volume 5" in outcome.reason
    assert_same_image(tmp_path / "out" / outcome.destination, data[..., :4])


@pytest.mark.parametrize(
    "varied",
    [
        {"StudyTime": lambda _, volume: "120000" if volume < 2 else "120500"},
        {"TriggerTime": lambda _, volume: 0 if volume < 2 else 40},
        {"ImageType": lambda _, volume: ["ORIGINAL", "PRIMARY", "M"] + ["NORM"] * (volume > 1)},
        {"RepetitionTime": lambda _, volume: 2000 if volume < 2 else 2500},
    ],
    ids=lambda varied: next(iter(varied)),
)
def test_a_run_whose_tags_vary_is_filed_whole_or_held(export, tmp_path, varied):
    write_dicom_series(tmp_path / "in", RUN, **BOLD | varied)

    (outcome,) = export("BOLD").values()

    assert outcome.action == ("held" if "RepetitionTime" in varied else "filed")
    if outcome.action == "filed":
        assert_same_image(tmp_path / "out" / outcome.destination, RUN)


def test_a_series_that_was_exported_twice_is_filed_once(export, tmp_path):
    series = uid.generate_uid()
    for prefix in "ab":
        write_dicom_series(tmp_path / "in", prefix=prefix, SeriesInstanceUID=series)

    (outcome,) = export("T1w").values()

    assert_same_image(tmp_path / "out" / outcome.destination, phantom())


def test_confirming_a_class_does_not_file_a_run_that_lost_volumes(export, decide, tmp_path):
    paths = write_dicom_series(tmp_path / "in", RUN, **BOLD)
    for path in paths[12:24]:
        path.unlink()
    export("BOLD")
    decide("IM0001.dcm", label="BOLD")

    (outcome,) = export(None).values()
    assert (outcome.action, filed(tmp_path / "out")) == ("held", [])

    decide("IM0001.dcm", good=True)
    export(None)
    assert filed(tmp_path / "out") == ["func/task-nback_bold"]


def test_a_tilted_stack_states_no_upright_geometry_beside_its_own(export, tmp_path):
    write_nifti(tmp_path / "in/a.nii", affine=changed(AXIAL, (1, 2), by=2))

    image = nibabel.load(tmp_path / "out" / export("CT")["a.nii"].destination)

    assert (image.affine[1, 2], image.header["qform_code"]) == (2, 0)


def gapped(folder):
    write_dicom_series(folder)[5].unlink()


@pytest.mark.parametrize(
    "write",
    [
        gapped,
        lambda folder: write_nifti(folder / "a.nii", qform_code=0, sform_code=0),
        lambda folder: write_nifti(
            folder / "a.nii", affine=np.eye(4), pixdim=[1, 3, 3, 5, 1, 1, 1, 1]
        ),
        lambda folder: write_mosaic(folder, phantom((32, 32, 9)), counted=False),
    ],
    ids=["gap", "no orientation", "unit sform", "mosaic of unknown direction"],
)
def test_no_decision_files_a_geometry_that_would_be_made_up(export, decide, tmp_path, write):
    write(tmp_path / "in")
    (name,) = export()
    decide(name, label="T1w", good=True)

    (outcome,) = export(None).values()

    assert (outcome.action, filed(tmp_path / "out")) == ("held", [])
    assert "No geometry is made up" in outcome.reason


@pytest.mark.parametrize(
    ("step", "stated", "wanted"),
    [(1, "2.5", 2.5), (2, None, 2), (1, 1, 1), (2000, 2, 2), (0, 0.8, 0.8)],
)
def test_a_repetition_time_is_taken_where_it_is_sure(export, tmp_path, step, stated, wanted):
    sidecar = {"RepetitionTime": stated} if stated else {}
    write_scan(tmp_path / "in/a.nii", (9, 9, 9, 3), step=step, TaskName="a", **sidecar)

    outcome = export("BOLD")["a.nii"]

    assert sidecar_of(tmp_path / "out", outcome)["RepetitionTime"] == wanted
    image = nibabel.load(tmp_path / "out" / outcome.destination)
    assert image.header.get_zooms()[3] == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("step", "stated", "found"),
    [
        (1, None, "when they know none"),
        (2, 2000, "2000 s, and its header 2 s"),
        (2, 3, "3 s, and its header 2 s"),
        (1, 2000, "too long"),
        (2000, None, "not credible"),
        (2, 0.002, "too short"),
        (2, "2500 ms", "'2500 ms'"),
    ],
)
def test_a_default_or_a_conflict_is_held_until_a_person_says(export, tmp_path, step, stated, found):
    sidecar = {"RepetitionTime": stated} if stated else {}
    write_scan(tmp_path / "in/a.nii", (9, 9, 9, 3), step=step, TaskName="a", **sidecar)

    outcome = export("BOLD")["a.nii"]
    assert outcome.action == "held"
    assert found in outcome.reason

    fill_in(tmp_path / "out", {"RepetitionTime": "2.2"})
    image = nibabel.load(tmp_path / "out" / export(None)["a.nii"].destination)
    assert image.header.get_zooms()[3] == pytest.approx(2.2)


def test_no_time_in_milliseconds_is_filed_as_seconds(export, tmp_path):
    times = {"RepetitionTime": 8.2, "EchoTime": 3.1, "TotalReadoutTime": 48, "EchoTime1": 4.92}
    times |= {"EffectiveEchoSpacing": 0.58, "RepetitionTimePreparation": [2300]}
    write_scan(tmp_path / "in/a.nii", MRAcquisitionType="3d", PhaseEncodingDirection="AP", **times)

    outcome = export("T1w")["a.nii"]

    assert sidecar_of(tmp_path / "out", outcome) == {"MRAcquisitionType": "3D"}
    assert all(word in outcome.reason for word in ("8.2", "3.1", "0.58", "'AP'"))


@pytest.mark.parametrize(
    ("bval", "first_row", "found"),
    [
        ("0 1000 1000 1000", "nan 1 nan 1", "direction of volume 3"),
        ("0 1000 1000 1000", "0 1 0 0", "2 of its weighted volumes have no direction"),
        ("0 1000 -1 1000", "0 1 1 1", "negative"),
        ("0 1000 1000 1000", "0 1 1", "directions"),
    ],
)
def test_an_unknown_direction_is_not_filed_as_none(export, tmp_path, bval, first_row, found):
    path = write_scan(tmp_path / "in/a.nii", (9, 9, 9, 4))
    path.with_suffix(".bval").write_text(bval)
    path.with_suffix(".bvec").write_text(f"{first_row}\n0 0 0 0\n0 0 0 0\n")

    outcome = export("DWI")["a.nii"]

    assert outcome.action == "held"
    assert found in outcome.reason


def test_values_that_contradict_each_other_are_held(export, tmp_path):
    timing = {"RepetitionTime": 2, "SliceTiming": [0, 1000, 500]}
    write_scan(tmp_path / "in/a.nii", (9, 9, 3, 3), TaskName="a", **timing)

    outcome = export("BOLD")["a.nii"]

    assert outcome.action == "held"
    assert "SliceTiming" in outcome.reason


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_a_short_source_is_never_packed_as_if_whole(tmp_path, name):
    with pytest.raises((ScanError, EOFError)):
        nifti.repack(truncate(write_nifti(tmp_path / name)), tmp_path / "packed.nii.gz", None)


@pytest.mark.parametrize(
    "harm", [truncate, lambda path: path.unlink(), write_scan], ids=["cut", "gone", "replaced"]
)
def test_a_source_that_is_harmed_in_mid_export_costs_only_itself(export, tmp_path, harm):
    # More scans than one worker converts ahead, so that the last is still unread.
    paths = [write_scan(tmp_path / f"in/sub-{number:02}/t1.nii") for number in range(16)]

    def progress(stage, done, total):
        if done == 1:
            harm(paths[-1])

    with Runner(jobs=1, cache=False) as runner:
        actions = [each.action for each in export(runner=runner, progress=progress).values()]

    assert actions == ["filed"] * 15 + ["error"]
    assert export(None)["sub-15/t1.nii"].action == "error"
    assert len(filed(tmp_path / "out")) == 15


def test_two_exports_at_once_file_each_scan_once(export, tmp_path):
    for number in range(12):
        write_scan(tmp_path / f"in/sub-01/{number}.nii")
    export(dry_run=True)
    found = []
    threads = [threading.Thread(target=lambda: found.extend(export(None).values())) for _ in "ab"]

    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert sorted(each.action for each in found) == ["filed"] * 12 + ["present"] * 12
    images = [data for path, (data, _) in contents(tmp_path / "out").items() if ".nii" in path]
    assert len(images) == len(set(images)) == 12


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
def test_a_run_that_an_anonymiser_split_is_one_run_with_a_full_sidecar(export, tmp_path, syntax):
    uids = {"SeriesInstanceUID": lambda *_: uid.generate_uid(), "TransferSyntaxUID": syntax}
    write_dicom_series(tmp_path / "in", RUN, **BOLD, **uids)

    (outcome,) = export("BOLD").values()

    assert_same_image(tmp_path / "out" / outcome.destination, RUN)
    assert sidecar_of(tmp_path / "out", outcome)["ConversionSoftware"] == "dcm2niix"


def test_no_sidecar_however_odd_stops_an_export(export, tmp_path):
    names = ["EchoTime", "EchoNumber", "SeriesNumber", "InversionTime", "ImageType", "ShimSetting"]
    names += ["SeriesDescription", "PhaseEncodingDirection", "IntendedFor", "TaskName", "Units"]
    labels = ["T1w", "BOLD", "SBRef", "phase", "fieldmap", "MP2RAGE", "ASL", "PET"]
    for number, value in enumerate(["text", [1, 2], [["a"], {}], -1.5, True]):
        for label in labels:
            shape = (9, 9, 9, 2)[: 4 if label == "BOLD" else 3]
            write_scan(tmp_path / f"in/sub-01/{label}.{number}.nii", shape, step=2)
            write_json(tmp_path / f"in/sub-01/{label}.{number}.json", **dict.fromkeys(names, value))

    found = export(lambda scan: Path(scan.path).name.partition(".")[0])

    assert [each.action for each in found.values() if each.label == "T1w"] == ["filed"] * 5
    assert "error" not in {each.action for each in found.values()}


def test_a_run_whose_clock_contradicts_its_repetition_time_is_held(export, tmp_path):
    clock = {"AcquisitionTime": lambda _, volume: f"1000{3 * volume:02}.0"}
    write_dicom_series(tmp_path / "in", RUN, Manufacturer="SIEMENS", **BOLD, **clock)

    (outcome,) = export("BOLD").values()

    assert outcome.action == "held"
    assert "state 2 s, but its volumes lie 3 s apart" in outcome.reason


def test_half_a_head_from_a_cut_archive_is_held_though_its_class_is_confirmed(
    export, decide, tmp_path
):
    write_dicom_series(tmp_path / "loose")
    (tmp_path / "in").mkdir()
    truncate(shutil.make_archive(tmp_path / "in/site", "gztar", tmp_path / "loose"))
    export()
    decide("IM0001.dcm", label="T1w")

    assert {each.action for each in export(None).values()} == {"left out", "held"}
    assert filed(tmp_path / "out") == []


@pytest.mark.parametrize(("first_lost", "cause"), [(12, "too dark"), (15, "state no b-value")])
def test_b_values_that_were_stripped_midway_are_not_taken_for_zero(
    export, tmp_path, first_lost, cause
):
    data = (phantom((20, 24, 6, 3)) * [1, 0.4, 0.4]).astype(np.int16)

    def kept(value):
        return lambda index, volume: value(volume) if 6 * volume + index < first_lost else None

    b, direction = kept(lambda volume: STATED[volume, 0]), kept(lambda _: [1.0, 0.0, 0.0])
    write_dicom_series(
        tmp_path / "in", data, DiffusionBValue=b, DiffusionGradientOrientation=direction
    )

    (outcome,) = export("DWI").values()

    assert outcome.action == "held"
    assert cause in outcome.reason
