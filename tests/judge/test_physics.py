import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scansift.classes import LABELS
from scansift.io import find_scans
from scansift.judge.facts import FIELDS, Facts, read_facts
from scansift.judge.header import header_evidence
from scansift.judge.physics import physics_likelihood
from scansift.judge.rules import rules, textbook_odds
from tests.judge.headers import nifti, series, timed

PHILIPS = {"Manufacturer": "Philips Medical Systems"}
FDG = ["Fluorodeoxyglucose", "FDG18", "2-deoxy-2-[18F]fluoro-D-glucose", "Fluordesoxyglukose"]
MPRAGE = timed("GR\\IR", 2300, 3, 900, 9)
DIFFUSION = timed("EP", 4500, 85, SequenceName="*ep_b0_1000")
FUNCTIONAL = timed("EP", 2000, 30, flip=80, SequenceName="epfid2d1_64")


def made(header, image_type):
    return header | {"ImageType": image_type.split("/")}


HEADERS = {
    "T1w": [
        MPRAGE,
        timed("SE", 500, 14, flip=90),
        timed("SE\\IR", 2200, 24, 860, 90),
        timed("GR", 8.2, 3.2, 450, 12, MRAcquisitionType="3D"),
        timed("IR", 2000, 20, 800, 90, **PHILIPS),
        timed("SE", 500, 10, Modality="OT"),
        timed("SE", 600, 10, DiffusionBValue=1000, Manufacturer="GE"),
        made(
            timed("GR", 6, 2.4, flip=10, SliceThickness=1), "DERIVED/PRIMARY/DIXON/IN/PHASE/PHASE"
        ),
        timed("GR", 250, 2.5, flip=70),
        made(timed("GR_IR", 5000, 3), "DERIVED/PRIMARY/M/UNI"),
        {"ScanningSequence": "SE", "RepetitionTime": 500, "EchoTime": 14},
    ],
    "T2w": [
        timed("SE", 5000, 100, EchoTrainLength=15, **PHILIPS),
        timed("SE", 4000, 100),
        timed("SE\\EP", 4500, 105, SequenceName="*tgse2d1_33"),
        timed("SE", 4000, 100, PulseSequenceName="GraSE", **PHILIPS),
        timed("SE", 4400, 100, PixelBandwidth=210, **PHILIPS),
    ],
    "FLAIR": [timed("SE\\IR", 9000, 90, 2500), timed("IR", 4800, 300, 1650, **PHILIPS)],
    "PD": [timed("SE", 2800, 14, MRAcquisitionType="2D")],
    "ASL": [
        timed("GR", 4500, 14, flip=90, MRAcquisitionType="2D", PixelBandwidth=3000, **PHILIPS),
        timed("RM", 4800, 10.5, 2025, 111, MRAcquisitionType="3D", SliceThickness=4),
    ],
    "MRA": [timed("GR", 22, 3.6, flip=18, SequenceVariant="TOF\\SP")],
    "DWI": [DIFFUSION, timed("SE", 4000, 80, bvals=[0, 1000], **PHILIPS)],
    "ADC": [made(DIFFUSION, "DERIVED/PRIMARY/DIFFUSION/ADC")],
    "SWI": [
        made(timed("GR", 31, 7), "ORIGINAL/PRIMARY/SW/M/FFE/PHASE"),
        timed("GR", 28, 20, flip=15),
        timed("GR", 800, 26, flip=20),
    ],
    "CT": [{"Modality": "CT"}],
    "FDG-PET": [{"Modality": "PT", "Radiopharmaceutical": each} for each in FDG],
    "PET": [{"TracerName": "Florbetapir"}, {"Modality": "PT", "TracerRadionuclide": "C11"}],
    "localizer": [
        made({"Modality": "CT"}, "ORIGINAL/PRIMARY/LOCALIZER"),
        timed("GR", 8.6, 4, flip=20, MRAcquisitionType="2D", SliceThickness=7),
    ],
    "fieldmap": [made(timed("GR", 488, 7.4, SequenceName="*fm2d2r"), "ORIGINAL/PRIMARY/P")],
    "SBRef": [FUNCTIONAL | {"SingleBandReference": True}],
    "phase": [
        made(timed("GR", 28, 20, flip=15), "ORIGINAL/PRIMARY/P/ND"),
        made(timed("GR", 28, 20), "ORIGINAL/PRIMARY/SWI") | {"ComplexImageComponent": "PHASE"},
    ],
    "MP2RAGE": [timed("GR\\IR", 5000, 3, 700, 4), timed("GR\\IR", 5000, 3, 2500, 5)],
    "FA": [made(DIFFUSION, "DERIVED/PRIMARY/DIFFUSION/FA")],
    "MIP": [made(timed("GR", 22, 3.6, flip=18), "DERIVED/PRIMARY/MIP_SAG")],
    "mask": [{"Modality": "SEG"}],
    "map": [made(MPRAGE, "DERIVED/PRIMARY/M/SUB"), made(MPRAGE, "DERIVED/PRIMARY/T1 MAP")],
    "SPECT": [{"Modality": "NM"}],
    "X-ray": [{"Modality": "DX", "BodyPart": "CHEST"}],
    "ultrasound": [{"Modality": "US"}],
    "picture": [
        {"Modality": "OT", "SOPClassUID": "1.2.840.10008.5.1.4.1.1.7"},
        made(MPRAGE, "DERIVED/SECONDARY/SCREEN SAVE"),
    ],
    "non-head": [
        {"Modality": "CT", "BodyPart": "CHEST"},
        MPRAGE | {"BodyPartExamined": "KNEE"},
        {"Modality": "MR", "BodyPart": "PROSTATE"},
        *({"BodyPart": each} for each in ("KNEE", "SSPINE", "NECKCHEST", "HUMERUS", "TIBIAFIBULA")),
    ],
}


@pytest.mark.parametrize("label", HEADERS)
def test_textbook_headers_suggest_their_label(label):
    assert [physics_likelihood(header).label for header in HEADERS[label]] == [label] * len(
        HEADERS[label]
    )


@pytest.mark.parametrize(
    ("header", "equals"),
    [
        (MPRAGE | {"ContrastBolusAgent": "Gadovist"}, ("T1w", "T1w-post", "non-head")),
        (FUNCTIONAL, ("BOLD", "SBRef")),
        (timed("EP\\SE", 8000, 66), ("DWI", "fieldmap")),
        (timed("SE", 4000, 80, **PHILIPS), ("DWI", "T2w")),
        (timed(None, 9000, 120), ("T2w", "FLAIR")),
        (made(timed("EP\\SE", 8000, 80), "DERIVED/SECONDARY/PROCESSED"), ("DWI", "ADC")),
        ({"Modality": "PT", "Radiopharmaceutical": "Solution"}, ("FDG-PET", "PET")),
    ],
)
def test_what_physics_cannot_tell_apart_is_equal(header, equals):
    assert [physics_likelihood(header).support(label) for label in equals] == pytest.approx(
        [1] * len(equals)
    )


def test_every_rule_can_apply_and_gives_built_in_labels():
    every = [(kind, rule) for kind, own in rules().items() for rule in own]
    for kind, rule in every:
        assert kind == "found" or rule.stated or rule.timings
        for conditions in (*rule.stated, *rule.timings):
            assert conditions
            assert {key.removeprefix("not_") for key in conditions} <= set(Facts.__slots__)
        assert all(0 < odds <= 1 for odds in rule.gives.values())

    assert len({rule.cue for _, rule in every}) == len(every)
    assert {entry.label for entry in textbook_odds()} <= set(LABELS)
    assert {entry.use for entry in textbook_odds()} <= {
        *LABELS,
        "best",
        "gives",
        "times",
        "at most",
    }


@pytest.mark.parametrize(
    ("image_type", "components"),
    [
        ("ORIGINAL/PRIMARY/M/ND", {"magnitude"}),
        ("ORIGINAL/PRIMARY/PHASE", {"phase"}),
        ("ORIGINAL/PRIMARY/I", {"imaginary"}),
        ("DERIVED/PRIMARY/IN_PHASE", {"in phase"}),
        ("ORIGINAL/PRIMARY/PHASE CONTRAST M", {"magnitude"}),
    ],
)
def test_image_type_tells_phase_from_magnitude(image_type, components):
    assert read_facts(made({}, image_type)).components == components


def test_a_run_of_volumes_is_no_single_band_reference():
    assert physics_likelihood(FUNCTIONAL, volumes=200).label == "BOLD"
    assert physics_likelihood(FUNCTIONAL, volumes=1).label is None


def test_no_name_is_read():
    assert (
        physics_likelihood(MPRAGE | {"SeriesDescription": "FLAIR", "ProtocolName": "DWI"}).label
        == "T1w"
    )
    assert physics_likelihood({"SeriesDescription": "FLAIR", "Manufacturer": "GE"}) is None


@pytest.mark.parametrize(
    ("header", "against", "says"),
    [
        ({"Modality": "MR"}, "CT", "The header says MR"),
        ({"Modality": "PT"}, "ASL", "The header says PET"),
        (HEADERS["PET"][0], "FDG-PET", "The header names a tracer other than FDG"),
        (HEADERS["FLAIR"][0], "T1w", "The header's timings say FLAIR"),
        (HEADERS["non-head"][0], "CT", "The header names another body part (chest)"),
    ],
)
def test_it_says_what_it_holds_against_a_label(header, against, says):
    assert physics_likelihood(header).statement == says
    assert physics_likelihood(header).support(against) < 0.05


ANYTHING = st.none() | st.floats() | st.integers() | st.text(max_size=8) | st.just("MR")


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(FIELDS), ANYTHING | st.lists(ANYTHING, max_size=3)))
def test_any_header_gives_every_label_a_probability(header):
    likelihood = physics_likelihood({"Modality": "MR"} | header) or physics_likelihood(MPRAGE)

    assert set(likelihood.weights) == set(LABELS)
    assert min(likelihood.weights.values()) > 0
    assert math.isfinite(sum(likelihood.weights.values()))
    assert likelihood.weights["T1w"] == likelihood.weights["T1w-post"]


def test_the_echo_time_tells_apart_two_echoes_of_one_name():
    labels = [header_evidence(series("t2_tse", **timed("SE", 4000, te))).label for te in (11, 92)]

    assert labels == ["PD", "T2w"]


@pytest.mark.parametrize("scan", [nifti("0001.nii.gz"), series("FLAIR", **MPRAGE)])
def test_silent_or_contradicting_sources_suggest_nothing(scan):
    assert header_evidence(scan).label is None


@pytest.mark.parametrize(
    ("folder", "labels"),
    {
        "big-endian": ["non-head"],
        "ct-gantry-tilt": ["CT"],
        "dual-echo-pd-t2": ["PD", "T2w"],
        "enhanced-canon": ["DWI"],
        "enhanced-philips": ["T1w"],
        "enhanced-siemens-xa": ["BOLD"],
        "ge-4d-classic": ["BOLD"],
        "jpeg-lossless": ["T1w"],
        "jpeg-ls": ["FLAIR"],
        "localizer-3-plane": ["localizer"],
        "magnitude-phase": ["fieldmap"],
        "monochrome1": ["X-ray"],
        "rgb-secondary-capture": ["picture"],
        "uih-grid": ["DWI"],
    }.items(),
)
def test_real_vendor_headers_give_their_label(shared, folder, labels):
    with find_scans([shared / "dicom" / folder]) as found:
        assert {header_evidence(scan).label for scan in found.scans} == set(labels)
