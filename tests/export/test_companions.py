"""Scans that belong together are filed as BIDS says."""

import json
import re
from functools import partial

import pytest

from tests.builders import phantom, write_dicom_series, write_zip
from tests.export.exports import (
    by_name,
    filed,
    fill_in,
    sidecar_of,
    tail,
    validator_errors,
    write_json,
    write_scan,
)

RUN = (12, 14, 6, 3)
EPI = {
    "RepetitionTime": 2,
    "EchoTime": 0.03,
    "PhaseEncodingDirection": "j",
    "TotalReadoutTime": 0.05,
}
ASL = {
    "ArterialSpinLabelingType": "PCASL", "PostLabelingDelay": 1.8, "LabelingDuration": 1.6,
    "BackgroundSuppression": True, "M0Type": "Separate", "TotalAcquiredPairs": 1, "EchoTime": 0.01,
    "RepetitionTimePreparation": 4, "MagneticFieldStrength": 3, "MRAcquisitionType": "3D",
}  # fmt: skip
MP2RAGE = {
    "FlipAngle": 4, "RepetitionTimeExcitation": 0.007, "RepetitionTimePreparation": 5,
    "NumberShots": 176, "MagneticFieldStrength": 3,
}  # fmt: skip
LABELS = by_name(
    sbref="SBRef", _ph="phase", field="fieldmap", inv="MP2RAGE", rest="BOLD", nback="BOLD",
    dmri="DWI", asl="ASL", m0="ASL", swi="SWI", fa="FA", scout="localizer", t1="T1w",
)  # fmt: skip


@pytest.fixture
def series(tmp_path):
    """Write the next series of one visit, as dcm2niix would."""
    numbers = iter(range(1, 100))

    def write(description, shape=RUN[:3], *, number=None, ending="", **sidecar):
        number = number or next(numbers)
        path = tmp_path / f"in/sub-01/{description}_{number}{ending}.nii"
        write_scan(path, shape, SeriesDescription=description, SeriesNumber=number, **sidecar)
        if description == "dMRI":
            path.with_suffix(".bval").write_text("0 1000 1000")
            path.with_suffix(".bvec").write_text("0 1 0\n0 0 1\n0 0 0")
        return number

    return write


def gradient_echo_map(series, **sidecar):
    number = series("field", ending="_e1", EchoNumber=1, EchoTime=0.005, **sidecar)
    series("field", number=number, ending="_e2", EchoNumber=2, EchoTime=0.0075, **sidecar)
    series("field", ending="_e2_ph", EchoNumber=2, EchoTime=0.0075, **sidecar)


def links(dataset, ending):
    (file,) = dataset.glob(f"sub-*/**/*{ending}.json")
    stated = json.loads(file.read_text()).get("IntendedFor", [])
    return [each.rpartition("/sub-01_")[2].removesuffix(".nii.gz") for each in stated]


def test_a_whole_visit_is_valid(export, series, tmp_path):
    series("scout")
    series("t1_INV1", InversionTime=0.7, **MP2RAGE)
    series("t1_INV1", ending="_ph", InversionTime=0.7, **MP2RAGE)
    series("t1_UNI")
    series("t1_INV2", InversionTime=2.5, **MP2RAGE)
    gradient_echo_map(series)
    series("field_PA", RUN, ScanningSequence="EP", **EPI | {"PhaseEncodingDirection": "j-"})
    series("rest_SBRef", **EPI)
    series("rest", RUN, **EPI)
    series("rest", RUN, ending="_ph", **EPI)
    series("dMRI_SBRef", **EPI)
    series("dMRI", RUN, **EPI)
    series("FA")
    series("m0scan", (10, 10, 4), EchoTime=0.01, RepetitionTimePreparation=6)
    series("asl", (10, 10, 4, 2), **ASL)
    out = tmp_path / "out"

    export(LABELS)
    fill_in(out, {"VolumeTypes": "control label"})
    found = export(None)

    assert filed(out) == [
        "anat/UNIT1",
        "anat/inv-1_part-mag_MP2RAGE",
        "anat/inv-1_part-phase_MP2RAGE",
        "anat/inv-2_MP2RAGE",
        "dwi/FA",
        "dwi/dir-AP_dwi",
        "dwi/dir-AP_sbref",
        "fmap/dir-PA_epi",
        "fmap/magnitude1",
        "fmap/magnitude2",
        "fmap/phasediff",
        "func/task-rest_dir-AP_part-mag_bold",
        "func/task-rest_dir-AP_part-mag_sbref",
        "func/task-rest_dir-AP_part-phase_bold",
        "perf/asl",
        "perf/m0scan",
    ]
    assert "no place for a localizer" in found["sub-01/scout_1.nii"].reason
    difference = sidecar_of(out, found["sub-01/field_7_e2_ph.nii"])
    assert (difference["EchoTime1"], difference["EchoTime2"]) == (0.005, 0.0075)
    assert links(out, "m0scan") == ["asl"]
    assert len(links(out, "phasediff")) == 7
    assert links(out, "epi") == [each for each in links(out, "phasediff") if "dir-" in each]
    assert validator_errors(out) == []


def test_a_reference_takes_the_name_of_its_own_run_and_leaves_with_it(
    export, decide, series, tmp_path
):
    for description in ["rest_SBRef", "rest_SBRef", "rest", "rest_SBRef", "rest", "nback_SBRef"]:
        series(description, RUN if description == "rest" else RUN[:3], **EPI)

    found = export(LABELS)

    names = {int(path[-5]): tail(each) for path, each in found.items() if each.destination}
    assert {
        number: name.removeprefix("func/task-rest_dir-AP_") for number, name in names.items()
    } == {
        2: "run-1_sbref.nii.gz",
        3: "run-1_bold.nii.gz",
        4: "run-2_sbref.nii.gz",
        5: "run-2_bold.nii.gz",
    }
    decide("rest_3.nii", good=False)
    assert export(None)["sub-01/rest_SBRef_2.nii"].action == "withdrawn"
    assert filed(tmp_path / "out") == [
        f"func/task-rest_dir-AP_run-2_{e}" for e in ("bold", "sbref")
    ]


def test_a_reference_waits_while_its_run_is_held(export, series, tmp_path):
    series("nback_SBRef", **EPI)
    series("nback", RUN, **EPI)

    assert [each.action for each in export(LABELS).values()] == ["held", "held"]
    fill_in(tmp_path / "out", {"TaskName": "memory"})
    export(None)
    assert filed(tmp_path / "out") == [f"func/task-memory_dir-AP_{e}" for e in ("bold", "sbref")]
    fill_in(tmp_path / "out", {"TaskName": "motor"})
    export(None)
    assert filed(tmp_path / "out") == [f"func/task-motor_dir-AP_{e}" for e in ("bold", "sbref")]


def test_links_follow_the_runs_and_keep_a_persons_edits(export, decide, series, tmp_path):
    out = tmp_path / "out"
    gradient_echo_map(series)
    series("rest", RUN, **EPI)
    gradient_echo_map(series)
    series("rest", RUN, **EPI)
    series("t1")
    export(LABELS)
    assert links(out, "run-1_phasediff") == ["task-rest_dir-AP_run-1_bold"]
    assert links(out, "run-2_phasediff") == ["task-rest_dir-AP_run-2_bold"]
    (file,) = out.glob("**/*run-2_phasediff.json")
    edited = json.loads(file.read_text())
    edited["IntendedFor"].append("bids::sub-01/anat/sub-01_T1w.nii.gz")
    write_json(file, **edited)

    decide("rest_6.nii", good=False)
    series("dMRI", RUN, **EPI)
    export(LABELS)

    assert links(out, "run-2_phasediff") == ["T1w", "dir-AP_dwi"]


def test_a_field_map_is_not_linked_across_a_new_shim(export, series, tmp_path):
    gradient_echo_map(series, ShimSetting=[1, 2])
    series("rest", RUN, ShimSetting=[1, 2], **EPI)
    series("dMRI", RUN, ShimSetting=[1, 3], **EPI)

    export(LABELS)

    assert links(tmp_path / "out", "phasediff") == ["task-rest_dir-AP_bold"]


def test_two_phases_and_a_map_in_hertz_have_their_own_suffixes(export, series, tmp_path):
    for echo in (1, 2):
        times = {"EchoNumber": echo, "EchoTime": 0.0023 * echo, "number": 1}
        series("field", ending=f"_e{echo}", **times)
        series("field", ending=f"_e{echo}_ph", **times)
    series("field_B0", (9, 9, 9), number=5)
    series("field_B0", (9, 9, 9), number=5, ending="_fieldmaphz", Units="Hz")

    export(LABELS)

    assert [name[5:] for name in filed(tmp_path / "out")] == [
        *("fieldmap", "magnitude", "magnitude1", "magnitude2", "phase1", "phase2")
    ]


def test_half_a_field_map_is_not_filed(export, decide, series, tmp_path):
    gradient_echo_map(series)
    export(LABELS)
    decide("field_2_e2_ph.nii", good=False)

    assert {each.action for each in export(None).values()} == {"withdrawn"}
    assert filed(tmp_path / "out") == []


@pytest.mark.parametrize("zipped", [False, True])
def test_bids_input_keeps_its_companions_links_and_chunks(export, tmp_path, zipped):
    root = tmp_path / ("loose" if zipped else "in")
    folder = root / "sub-01"
    for task in "ab":
        write_scan(folder / f"func/sub-01_task-{task}_bold.nii", RUN, RepetitionTime=2)
    meant = ["func/sub-01_task-b_bold.nii"]
    write_scan(folder / "fmap/sub-01_dir-AP_epi.nii", IntendedFor=meant, **EPI)
    write_scan(folder / "perf/sub-01_asl.nii", (9, 9, 9, 2), **ASL)
    write_scan(folder / "perf/sub-01_m0scan.nii", (9, 9, 9), **ASL)
    (root / "aslcontext.tsv").write_text("volume_type\nlabel\ncontrol\n")
    for chunk in (1, 2):
        write_scan(folder / f"anat/sub-01_chunk-{chunk}_T1w.nii")
    write_scan(folder / "anat/sub-01_mt-on_T1w.nii")
    write_json(root / "dataset_description.json", Name="Old")
    if zipped:
        (tmp_path / "in").mkdir()
        write_zip(tmp_path / "in/old.zip", root)

    export(by_name(bold="BOLD", epi="fieldmap", asl="ASL", m0scan="PD", t1w="T1w"))

    assert filed(tmp_path / "out") == [
        *("anat/acq-mton_T1w", "anat/chunk-1_T1w", "anat/chunk-2_T1w", "fmap/dir-AP_epi"),
        *("func/task-a_bold", "func/task-b_bold", "perf/asl", "perf/m0scan"),
    ]
    assert links(tmp_path / "out", "epi") == ["task-b_bold"]
    context = tmp_path / "out/sub-01/perf/sub-01_aslcontext.tsv"
    assert context.read_text().split() == ["volume_type", "label", "control"]


def test_asl_waits_for_its_separate_m0(export, series, tmp_path):
    series("asl", (10, 10, 4, 2), **ASL)
    (tmp_path / "in/sub-01/asl_1_aslcontext.tsv").write_text("volume_type\ncontrol\nlabel\n")

    (outcome,) = export(LABELS).values()
    assert (outcome.action, filed(tmp_path / "out")) == ("held", [])
    assert "no M0 scan" in outcome.reason

    series("m0scan", (10, 10, 4), EchoTime=0.01, RepetitionTimePreparation=6)
    export(LABELS)
    assert filed(tmp_path / "out") == ["perf/asl", "perf/m0scan"]


@pytest.mark.parametrize(
    ("kinds", "names"),
    [
        (["M/ND", "M/ND/NORM"], ["rec-norm", "rec-plain"]),
        (["W/W", "F/F", "IP/IP", "OP/OP"], ["rec-fat", "rec-inphase", "rec-outphase", "rec-water"]),
        (["M/ND", "M/ND"], ["run-1", "run-2"]),
        (
            ["M", "M/NORM"] * 2,
            [f"rec-{rec}_run-{run}" for rec in ("norm", "plain") for run in "12"],
        ),
    ],
)
def test_reconstructions_are_not_runs(export, tmp_path, kinds, names):
    for number, kind in enumerate(kinds, 1):
        tags = {"SeriesNumber": number, "ImageType": ["ORIGINAL", "PRIMARY", *kind.split("/")]}
        write_dicom_series(tmp_path / f"in/{number}", phantom((20, 24, 6), number), **tags)

    export("T1w")

    assert filed(tmp_path / "out") == [f"anat/{name}_T1w" for name in names]


def write_echoes(folder, echoes, volumes=lambda echo: 3):
    for echo in echoes:
        data = phantom((20, 24, 6, volumes(echo)), echo)
        tags = {"EchoNumbers": echo, "EchoTime": 14 * echo, "RepetitionTime": 2000}
        write_dicom_series(folder / str(echo), data, SeriesDescription="rest", **tags)


def test_a_short_echo_keeps_its_number(export, tmp_path):
    write_echoes(tmp_path / "in", [1, 2, 3], lambda echo: 2 if echo == 3 else 3)

    export("BOLD")

    assert filed(tmp_path / "out") == [f"func/task-rest_echo-{echo}_bold" for echo in "123"]


@pytest.mark.parametrize(("first", "then"), [([3, 4], [1, 2]), ([1], [2, 3, 4])])
def test_echoes_have_their_own_numbers_whichever_come_first(export, tmp_path, first, then):
    write_echoes(tmp_path / "in", first)
    export("BOLD")
    write_echoes(tmp_path / "in", then)

    found = export("BOLD").values()

    assert filed(tmp_path / "out") == [f"func/task-rest_echo-{echo}_bold" for echo in "1234"]
    times = {tail(each)[20]: sidecar_of(tmp_path / "out", each)["EchoTime"] for each in found}
    assert times == {"1": 0.014, "2": 0.028, "3": 0.042, "4": 0.056}


def test_the_echoes_of_a_run_share_its_number(export, series, tmp_path):
    for number, echoes in {1: [1], 2: [1, 2]}.items():
        for echo in echoes:
            times = {"EchoNumber": echo, "EchoTime": echo / 100, "RepetitionTime": 2}
            series("rest", RUN, number=number, ending=f"_e{echo}", **times)

    export(LABELS)

    names = ["run-1_echo-1", "run-2_echo-1", "run-2_echo-2"]
    assert filed(tmp_path / "out") == [f"func/task-rest_{name}_bold" for name in names]


def names_by_number(found):
    filed_ones = ((path, each) for path, each in found.items() if each.destination)
    return {int(re.findall(r"_(\d+)", path)[-1]): tail(each)[:-7] for path, each in filed_ones}


def test_a_run_that_was_lost_leaves_its_companions_to_no_other(export, series):
    series("rest_SBRef", **EPI)
    series("rest", RUN, **EPI)
    series("rest", RUN, ending="_ph", **EPI)
    series("rest_SBRef", **EPI)
    series("rest", RUN, number=6, ending="_ph", **EPI)
    for number, ending in ((7, "_e1"), (8, "_e2_ph"), (10, "_e2_ph")):
        series("field", number=number, ending=ending, EchoTime1=0.005, EchoTime2=0.007)

    found = export(LABELS)

    assert {number: name.rpartition("_")[2] for number, name in names_by_number(found).items()} == {
        1: "sbref",
        2: "bold",
        3: "bold",
        7: "fmap/magnitude1",
        8: "fmap/phasediff",
    }
    assert {each.action for each in found.values()} == {"filed", "left out"}


def test_a_reference_goes_over_to_its_own_run_when_that_comes(export, series):
    series("rest", RUN, number=2, **EPI)
    series("rest_SBRef", number=3, **EPI)
    export(LABELS)
    series("rest", RUN, number=4, **EPI)

    assert names_by_number(export(LABELS))[3] == "func/task-rest_dir-AP_run-2_sbref"


def test_real_imaginary_and_phase_images_are_known_by_their_headers(export, series):
    for description, shape in (("rest_SBRef", RUN[:3]), ("rest", RUN)):
        number = series(description, shape, ImageType=["ORIGINAL", "PRIMARY", "M"], **EPI)
        for ending, kind in {"a": "P", "b": "REAL", "c_ph": "I"}.items():
            kinds = ["ORIGINAL", "PRIMARY", kind]
            series(description, shape, number=number, ending=ending, ImageType=kinds, **EPI)

    found = export(by_name(c_ph="phase", sbref="SBRef", rest="BOLD"))

    assert [tail(each).removeprefix("func/task-rest_dir-AP_")[:-7] for each in found.values()] == [
        f"part-{part}_{suffix}"
        for suffix in ("bold", "sbref")
        for part in ("mag", "phase", "real", "imag")
    ]


def test_philips_field_maps_of_each_kind_are_filed(export, series, tmp_path):
    philips = {"Manufacturer": "Philips", "ScanningSequence": "GR"}
    for ending, kind in {"a": "R_FFE/R", "b": "M_FFE/M", "c": "B0/B0", "d": "I_FFE/I"}.items():
        stated = {"ImageType": ["ORIGINAL", "PRIMARY", *kind.split("/")], "EchoTime": 0.004}
        series("field_B0", number=1, ending=ending, **philips, **stated)
    series("field_PA", RUN, number=2, **philips, **EPI)

    export(LABELS)
    fill_in(tmp_path / "out", {"Units": "hz"})
    found = export(None)

    assert [each.destination and tail(each)[5:-7] for each in found.values()] == [
        *(None, "magnitude", "fieldmap", None, "dir-AP_epi")
    ]


def test_each_phase_of_a_philips_swi_goes_with_its_own_magnitude(export, series):
    for ending, kind in {"a": "M", "b_ph": "P", "c": "SW_M", "d": "SW_P"}.items():
        series("swi", number=1, ending=ending, ImageType=["ORIGINAL", "PRIMARY", kind])

    assert list(map(tail, export(LABELS).values())) == [
        f"anat/rec-{rec}_part-{part}_T2starw.nii.gz"
        for rec in ("plain", "swm")
        for part in ("mag", "phase")
    ]


def test_series_that_were_acquired_at_one_moment_are_no_repeats(export, tmp_path):
    for number, name in enumerate(["T1", "T1 sharp"], 1):
        tags = {"SeriesNumber": number, "SeriesDescription": name, "AcquisitionTime": "101010"}
        write_dicom_series(tmp_path / f"in/{number}", phantom((20, 24, 6), number), **tags)

    export("T1w")

    assert filed(tmp_path / "out") == ["anat/rec-plain_T1w", "anat/rec-sharp_T1w"]


def test_echoes_without_sidecars_are_no_repeats(export, tmp_path):
    for name in ("swi_e1", "swi_e2", "swi_e2_ph", "field_e1", "field_e2", "field_e2_ph"):
        write_scan(tmp_path / f"in/sub-01/{name}.nii", (9, 9, 9 + len(name.split("_")[0])))

    export(LABELS)
    fill_in(tmp_path / "out", {"EchoTime1": "0.005", "EchoTime2": "0.007"})
    export(None)

    assert filed(tmp_path / "out") == [
        "anat/acq-echo1_T2starw",
        *(f"anat/acq-echo2_part-{part}_T2starw" for part in ("mag", "phase")),
        *("fmap/magnitude1", "fmap/magnitude2", "fmap/phasediff"),
    ]


def test_a_source_that_names_its_fields_is_followed(export, series, tmp_path):
    series("field_PA", ScanningSequence="EP", B0FieldIdentifier="one", **EPI)
    series("rest", RUN, B0FieldSource="other", **EPI)
    series("dMRI", RUN, B0FieldSource=["one"], **EPI)

    export(LABELS)

    assert links(tmp_path / "out", "epi") == ["dir-AP_dwi"]


def test_a_weighted_field_map_keeps_its_gradients(export, series, tmp_path):
    series("dMRI", RUN, **EPI)

    export("fieldmap")

    assert next((tmp_path / "out").rglob("*_epi.bval")).read_text() == "0 1000 1000\n"


def write_asl(series, tmp_path, types="control label", **stated):
    number = series("asl", (10, 10, 4, 2), **ASL | stated)
    table = tmp_path / f"in/sub-01/asl_{number}_aslcontext.tsv"
    table.write_text("\n".join(["volume_type", *types.split()]))


@pytest.mark.parametrize(("bad", "kept"), [("m0scan_1", [2, 4]), ("asl_2", [1, 3])])
def test_the_repeat_of_a_bad_asl_or_m0_scan_takes_its_place(
    export, decide, series, tmp_path, bad, kept
):
    m0 = partial(series, "m0scan", (10, 10, 4), EchoTime=0.01, RepetitionTimePreparation=6)
    m0()
    write_asl(series, tmp_path)
    m0(number=4) if bad == "m0scan_1" else write_asl(series, tmp_path)
    assert {each.action for each in export(LABELS).values()} <= {"filed", "left out"}

    decide(f"{bad}.nii", good=False)

    assert sorted(names_by_number(export(None))) == kept
    assert len(links(tmp_path / "out", "m0scan")) == 1


def test_month_0_is_no_m0_scan(export, tmp_path):
    write_scan(tmp_path / "in/sub-01/M0_pd.nii")
    write_scan(tmp_path / "in/sub-01/M0_asl.nii", RUN)

    assert tail(export(by_name(pd="PD", asl="ASL"))["sub-01/M0_pd.nii"]) == "anat/PDw.nii.gz"


@pytest.mark.parametrize(
    ("types", "m0", "found"),
    [
        ("deltam", "Absent", "2 volumes, and types are given for 1"),
        ("control label", "Included", "contradicts"),
        ("m0scan deltam", "Absent", "contradicts"),
    ],
)
def test_volume_types_that_do_not_fit_are_held(export, series, tmp_path, types, m0, found):
    write_asl(series, tmp_path, types, M0Type=m0)

    (outcome,) = export(LABELS).values()

    assert outcome.action == "held"
    assert found in outcome.reason


@pytest.mark.parametrize(
    ("descriptions", "second", "names"),
    [
        (["T1", "T1 DEN"], {}, ["rec-plain", "rec-den"]),
        (["T1", "T1 smooth"], {"AcquisitionTime": "10:00:00"}, ["rec-plain", "rec-smooth"]),
        (["T1", "T1 again"], {"AcquisitionTime": "10:09:00"}, ["run-1", "run-2"]),
        (["T1", "T1"], {"ConvolutionKernel": "H70h"}, ["rec-plain", "rec-h70h"]),
        (["T1 VIBE fat sat", "T1 VIBE fs w Gd"], {}, ["acq-fatsat_run-1", "acq-fatsat_run-2"]),
        (["WATER Ax Flex", "t1_dixon_opp"], {}, ["rec-water", "rec-outphase"]),
    ],
)
def test_reconstructions_are_known_by_time_kernel_and_name(
    export, series, descriptions, second, names
):
    series(descriptions[0], AcquisitionTime="10:00:00")
    series(descriptions[1], **second)

    assert names_by_number(export("T1w")) == {1: f"anat/{names[0]}_T1w", 2: f"anat/{names[1]}_T1w"}
