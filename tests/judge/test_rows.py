"""How pixels, physics and names are weighed together."""

import pytest

from scansift import Status
from tests.judge.made_up import row, seen

SPIN_ECHO = {"Modality": "MR", "ScanningSequence": "SE"}
T1 = SPIN_ECHO | {"RepetitionTime": 0.5, "EchoTime": 0.012}
T2 = SPIN_ECHO | {"RepetitionTime": 4.0, "EchoTime": 0.1}
FLAIR = SPIN_ECHO | {"RepetitionTime": 9.0, "EchoTime": 0.12, "InversionTime": 2.5}
EPI = {"Modality": "MR", "ScanningSequence": "EP", "RepetitionTime": 2.0, "EchoTime": 0.03}
IN_DOUBT = {"T1w": 0.6, "FLAIR": 0.4}


def outcome(*arguments, **options):
    result = row(*arguments, **options)
    return result.label, result.status


def test_agreement_settles_what_pixels_alone_leave_for_review():
    assert outcome(seen({"FLAIR": 0.7, "T1w": 0.3})) == ("FLAIR", Status.REVIEW)
    assert outcome(seen({"FLAIR": 0.7, "T1w": 0.3}), "flair", FLAIR) == ("FLAIR", Status.OK)


def test_physics_decides_what_pixels_leave_in_doubt():
    result = row(seen(IN_DOUBT), None, FLAIR)

    assert (result.label, result.status, result.pixel_label) == ("FLAIR", Status.OK, "T1w")
    assert sum(result.probabilities.values()) == pytest.approx(1)
    assert result.confidence == pytest.approx(result.probabilities["FLAIR"], abs=1e-3)


def test_pixels_only_reads_no_header():
    result = row(seen(IN_DOUBT), "flair", FLAIR, pixels_only=True)

    assert (result.label, result.status, result.header_label) == ("T1w", Status.REVIEW, None)


@pytest.mark.parametrize(
    ("name", "header", "side"),
    [("flair", {}, "Named FLAIR"), (None, FLAIR, "timings say FLAIR"), ("flair", FLAIR, "FLAIR")],
)
def test_no_header_overrules_sure_pixels_and_both_sides_are_given(name, header, side):
    result = row(seen({"T2w": 0.96, "FLAIR": 0.03, "non-head": 0.01}), name, header)

    assert (result.label, result.status) == ("T2w", Status.REVIEW)
    assert f"{side}, but it looks like T2w." in result.reason


def test_a_name_and_physics_that_disagree_give_review():
    assert row(seen({"T2w": 0.5, "FLAIR": 0.5}), "flair", T2).status is Status.REVIEW


@pytest.mark.parametrize("refuge", ["non-head", "unknown"])
def test_a_disagreement_is_not_settled_as_something_that_fits_any_header(refuge):
    assert outcome(seen({"T1w": 0.8, refuge: 0.2}), "flair", FLAIR) == ("T1w", Status.REVIEW)


@pytest.mark.parametrize(
    ("post", "name", "expected"),
    [
        (0.99, "T1", ("T1w-post", Status.REVIEW)),
        (0.6, "T1 pre", ("T1w-post", Status.REVIEW)),
        (0.4, "T1 +C", ("T1w", Status.REVIEW)),
        (0.7, "T1 +C", ("T1w-post", Status.OK)),
        (0.15, "T1", ("T1w", Status.OK)),
        (0.5, None, ("T1w", Status.REVIEW)),
    ],
)
def test_contrast_agent_is_judged_from_pixels(post, name, expected):
    assert outcome(seen({"T1w-post": post, "T1w": 1 - post}), name, T1) == expected


@pytest.mark.parametrize(
    ("pixels", "name", "header", "label"),
    [
        ("BOLD", "rest_SBRef", EPI, "SBRef"),
        ("FDG-PET", None, {"Modality": "PT", "TracerName": "florbetapir"}, "PET"),
        ("FDG-PET", None, {"Modality": "NM"}, "SPECT"),
        ("PET", None, {"Modality": "PT", "TracerName": "FDG"}, "FDG-PET"),
        ("non-head", None, {"Modality": "DX"}, "X-ray"),
        ("unknown", None, {"Modality": "US"}, "ultrasound"),
    ],
)
def test_the_header_names_what_pixels_cannot_show(pixels, name, header, label):
    assert outcome(seen(pixels), name, header) == (label, Status.OK)


@pytest.mark.parametrize("label", ["FDG-PET", "X-ray", "fieldmap"])
def test_such_a_label_is_never_ok_without_the_header(label):
    result = row(seen(label), None, {})

    assert (result.label, result.status) == (label, Status.REVIEW)
    assert "header" in result.reason


def test_only_a_quick_scan_is_taken_for_a_localizer_on_its_name():
    sparse = seen("T1w", shape=(256, 256, 3), voxel_mm=(1, 1, 10))

    assert outcome(sparse, "localizer") == ("localizer", Status.OK)
    assert outcome(seen("T1w"), "localizer") == ("T1w", Status.REVIEW)
    assert "perhaps a localizer" in row(sparse).reason


@pytest.mark.parametrize(
    ("facts", "label"), [({"colour": True}, "picture"), ({"shape": (200, 200, 600)}, "non-head")]
)
def test_a_head_in_colour_or_atop_a_whole_body_is_no_head_scan(facts, label):
    assert outcome(seen("CT", **facts)) == (label, Status.REVIEW)


@pytest.mark.parametrize("label", ["T1w", "non-head"])
def test_a_fault_in_the_files_calls_for_a_person(label):
    result = row(seen(label, doubts=("A slice is missing.",)))

    assert (result.label, result.status) == (label, Status.REVIEW)
    assert result.reason == "A slice is missing."


def test_an_excerpt_of_a_series_is_trusted_only_to_be_no_head():
    assert row(seen("T1w", is_excerpt=True)).status is Status.REVIEW
    assert row(seen("non-head", is_excerpt=True)).status is Status.OK


def test_a_mask_is_one_under_its_sources_name_but_not_as_a_screen_save():
    few_values = seen("map", unfit="Only 2 distinct values: a mask.", is_mask=True)
    screen_save = {"Modality": "CT", "ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"]}

    assert outcome(few_values, "T1", T1) == ("mask", Status.OK)
    assert outcome(few_values, None, screen_save) == ("picture", Status.OK)
