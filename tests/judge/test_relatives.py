"""Scans that look like a class and are not of it, and doubt that does or does not matter."""

import pytest

from scansift import Status
from scansift.judge.rows import judge
from tests.judge.headers import nifti, timed
from tests.judge.made_up import MODEL, row, seen
from tests.judge.test_rows import EPI, T1, outcome

PHILIPS = {"Manufacturer": "Philips"}
AGENT = {"ContrastBolusAgent": "Gadobutrol"}
MT_PD = timed("GR", 28, 3, flip=6, MRAcquisitionType="3D")


@pytest.mark.parametrize(
    ("pixels", "name", "header"),
    [
        ("T2w", "Cor T2 STIR", {}),
        ("T2w", "t2_tirm_cor", timed("SE\\IR", 4000, 40, 180)),
        ("T2w", None, timed(None, 4000, 60, 150)),
        ("FLAIR", "Sag DIR", {}),
        ("FLAIR", None, timed("SE\\IR", 7500, 318, 3000, MRAcquisitionType="3D")),
        ("T1w", "T1 PSIR", {}),
        ("T1w", "t1_tir", timed("SE\\IR", 6000, 12, 400, ImageType=["ORIGINAL", "REAL"])),
        ("T1w", "t1_tir", timed("SE\\IR", 5000, 12, 400, ImageType=["ORIGINAL", "R", "ND"])),
        ("T1w", "T1W_IR_TSE", timed("IR", 3500, 15, 400, ImageType=["R_IR", "R", "IR"], **PHILIPS)),
        ("T1w", "FGATIR", {}),
        ("T1w", "WMnMPRAGE", {}),
        ("T1w", "t1_mprage", timed("GR\\IR", 3000, 4, 409, 8)),
        ("T1w", "T1rho", {}),
        ("PD", None, MT_PD | {"MTState": True}),
        ("PD", None, MT_PD | {"SequenceVariant": "MTC\\SP"}),
        ("map", "B1 map", {}),
        ("fieldmap", "fmap_B1map", {}),
        ("T2w", "svs_se_30", {}),
        ("FLAIR", "Synthetic T2 FLAIR", {}),
    ],
)
def test_a_sequence_with_no_label_is_never_ok_as_one_that_has(pixels, name, header):
    result = row(seen(pixels), name, header)

    assert result.status is Status.REVIEW
    assert "no label" in result.reason


@pytest.mark.parametrize("name", ["flip-1_mt-on_MTS", "mt-on_T1w", "acq-MTon_MTS", "TB1map"])
@pytest.mark.parametrize("pixels", ["PD", "T1w"])
def test_bids_may_name_such_a_sequence(name, pixels):
    assert judge(nifti(f"sub-01_{name}.nii"), seen(pixels), MODEL).status is Status.REVIEW


@pytest.mark.parametrize(
    ("label", "header"),
    [
        ("T1w", T1 | {"MTState": True}),
        ("T1w", timed("GR", 35, 4, flip=30, MTState=True)),
        ("T1w", timed("GR", 25, 4, flip=12, SequenceVariant="MTC", **PHILIPS)),
        ("MRA", timed("GR", 35, 4, flip=14, SequenceVariant="TOF\\MTC\\SP")),
        ("T2w", timed("SE", 4000, 80, 200, ScanOptions="FS", **PHILIPS)),
        ("FLAIR", timed("SE\\IR", 8000, 300, 2400, MRAcquisitionType="3D")),
        ("DWI", timed("EP\\IR", 8000, 70, 180, DiffusionBValue=800)),
    ],
)
def test_a_prepulse_alone_leaves_a_class_what_it_is(label, header):
    assert outcome(seen(label), None, header) == (label, Status.OK)


@pytest.mark.parametrize(
    ("pixels", "name", "header"),
    [
        ("BOLD", "ep2d_perf", EPI | AGENT),
        ("ASL", "PWI", EPI | AGENT),
        ("DWI", "PERFUSION", EPI),
        ("T1w-post", "t1_vibe_dce", timed("GR", 5, 2, flip=12)),
        ("T1w", None, timed("GR", 5, 2, flip=12, MRAcquisitionType="3D") | AGENT),
        ("CT", None, {"Modality": "CT"}),
    ],
)
def test_the_header_chooses_perfusion_for_a_long_series(pixels, name, header):
    assert outcome(seen(pixels, volumes=40), name, header) == ("perfusion", Status.OK)


def test_agent_in_a_run_of_epi_is_a_doubt_unless_it_is_named_functional():
    run = seen("BOLD", volumes=60)

    assert row(run, None, EPI | AGENT).status is Status.REVIEW
    assert outcome(run, "fMRI motor", EPI | AGENT) == ("BOLD", Status.OK)
    assert outcome(run, None, EPI) == ("BOLD", Status.OK)


@pytest.mark.parametrize("name", ["ASSET cal", "SenseRefScan", "Calibration Scan"])
def test_a_coarse_calibration_is_a_localizer_whatever_blur_it_resembles(name):
    blur = seen({"ASL": 0.7, "FDG-PET": 0.2, "PD": 0.1}, shape=(50, 50, 26), voxel_mm=(5, 5, 8))

    assert outcome(blur, name, timed("GR", 4, 0.8, flip=1)) == ("localizer", Status.OK)


def test_spin_labelling_may_be_named_perfusion():
    labelled = timed("EP", 4000, 14, flip=90, PostLabelingDelay=1.8)

    assert outcome(seen("ASL", volumes=60), "Perfusion", labelled) == ("ASL", Status.OK)
    assert outcome(seen("ASL"), "perfusion_calib") == ("ASL", Status.OK)


@pytest.mark.parametrize("pixels", ["BOLD", "ASL", "T1w", "CT"])
def test_a_series_that_shows_a_bolus_is_perfusion_or_in_doubt(pixels):
    bolus = seen(pixels, volumes=40, bolus=True)

    assert outcome(bolus) == outcome(bolus, pixels_only=True) == ("perfusion", Status.OK)
    assert outcome(bolus, "dynamic", EPI) == ("perfusion", Status.OK)
    assert outcome(bolus, "rest_bold", EPI) == ("perfusion", Status.REVIEW)


@pytest.mark.parametrize(
    ("pixels", "expected"),
    [
        ({"map": 0.5, "FA": 0.3, "ADC": 0.2}, ("map", Status.OK)),
        ({"FA": 0.6, "map": 0.35, "T1w": 0.05}, ("map", Status.OK)),
        ({"FA": 0.99, "map": 0.01}, ("FA", Status.OK)),
        ({"ADC": 0.6, "map": 0.4}, ("ADC", Status.REVIEW)),
        ({"map": 0.6, "FA": 0.2, "T2w": 0.2}, ("map", Status.REVIEW)),
    ],
)
def test_doubt_among_computed_images_is_settled_as_a_map(pixels, expected):
    assert outcome(seen(pixels)) == expected


@pytest.mark.parametrize(
    ("name", "header", "image_type"),
    [
        ("t1_vibe_tra_SUB", T1, "DERIVED/PRIMARY/M/SUB"),
        (None, T1, "DERIVED/SECONDARY/SUBTRACTION"),
        ("(812/6/1)-(812/5/1)", T1, "DERIVED/SECONDARY/PROCESSED"),
        ("rCBV", EPI, "DERIVED/SECONDARY"),
        ("ep2d_perf_relMTT", EPI, "DERIVED/PRIMARY/PERFUSION/RELMTT"),
        ("Perfusion Parameter", {"Modality": "CT"}, "DERIVED/SECONDARY"),
    ],
)
def test_a_stated_map_is_one_unless_the_pixels_are_sure_of_another_label(name, header, image_type):
    header = header | {"ImageType": image_type.split("/")}
    unsure = seen({"non-head": 0.5, "T1w-post": 0.3, "MRA": 0.2})

    assert outcome(unsure, name, header) == ("map", Status.OK)
    assert outcome(seen("FLAIR"), name, header) == ("FLAIR", Status.REVIEW)


def test_a_radiograph_is_one_unless_the_pixels_are_sure_and_then_their_confidence_is_shown():
    chest = {"Modality": "DX", "BodyPart": "CHEST"}
    sure = row(seen({"T1w": 0.97, "X-ray": 0.03}), None, chest)

    assert outcome(seen({"T1w": 0.7, "CT": 0.3}), None, chest) == ("X-ray", Status.OK)
    assert (sure.closest, sure.status) == ("T1w", Status.REVIEW)
    assert sure.confidence == pytest.approx(0.97, abs=0.01)


@pytest.mark.parametrize(
    ("post", "name", "reason"),
    [
        (0.99, "T1", "Named T1, but contrast agent is visible."),
        (0.81, "T1", "Named T1, but it may have contrast agent."),
        (0.3, "T1 +C", "Named T1w-post, but it may have no contrast agent."),
    ],
)
def test_agent_is_called_visible_only_by_sure_pixels(post, name, reason):
    assert row(seen({"T1w-post": post, "T1w": 1 - post}), name, T1).reason == reason


@pytest.mark.parametrize(
    ("header", "status"),
    [
        ({}, Status.REVIEW),
        (EPI | {"SeriesDescription": "ep2d_bold"}, Status.REVIEW),
        (EPI | {"ImageType": ["ORIGINAL", "PRIMARY", "M", "MB"]}, Status.REVIEW),
        (EPI | {"SeriesDescription": "ep2d_bold_SBRef"}, Status.OK),
        (EPI | {"SeriesDescription": "ep2d_bold", "SingleBandReference": True}, Status.OK),
    ],
)
def test_a_files_name_alone_makes_no_single_band_reference(header, status):
    assert judge(nifti("sub-01_sbref.nii", **header), seen("BOLD"), MODEL).status is status
