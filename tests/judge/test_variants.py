"""Each vendor's way of stating a variant is known, and a plain scan has none."""

import pytest

from scansift.classes import CLASSES
from scansift.judge.variants import RULES, header_fields, variants_of
from scansift.records import Scan

AGENT, FAT, BONE, NAC = (
    "contrast agent",
    "fat suppression",
    "bone kernel",
    "no attenuation correction",
)
TAGGED = {"ContrastBolusAgent": "Dotarem"}


def kinds(*words):
    return {"ImageType": ["ORIGINAL", "PRIMARY", *words]}


def variants(label, name, header):
    is_file = name.endswith(".nii")
    description = header.get("SeriesDescription") if is_file else name
    scan = Scan(name, (), "nifti" if is_file else "dicom", description, header)
    return variants_of(header_fields(scan).get("variant_rules", ()), label)


@pytest.mark.parametrize(
    ("label", "name", "header", "expected"),
    [
        ("FLAIR", "Ax FLAIR +C", {}, [AGENT]),
        ("FLAIR", "sub-01_ce-gad_FLAIR.nii", {}, [AGENT]),
        ("T2w", "t2_tse_tra", TAGGED, [AGENT]),
        ("MRA", "CEMRA", {}, [AGENT]),
        ("DWI", "ep2d_diff", TAGGED, [AGENT]),
        ("CT", "Schaedel mit KM", {}, [AGENT]),
        ("CT", "CTA Head Angio", {"ContrastBolusAgent": "Iohexol"}, [AGENT, "angiogram"]),
        ("CT", "CarotidAngio 0.6 H20f", {}, ["angiogram"]),
        *(("CT", name, {}, [AGENT]) for name in ("HEAD W", "CT HEAD W/", "CECT Brain")),
        ("CT", "AX 0.625", TAGGED | {"ProtocolName": "1.5 CTA HEAD"}, [AGENT, "angiogram"]),
        ("CT", "Delayed head", TAGGED | {"ProtocolName": "CTA HEAD"}, [AGENT]),
        *(
            ("T2w", name, {}, ["steady state"])
            for name in ("t2_ci3d_tra_iso", "Ax FIESTA-C", "3D bFFE IAC", "t2_trufi_sag")
        ),
        ("T2w", "IAM", {"SequenceName": "*ci3d1_55"}, ["steady state"]),
        ("CT", "CTA venogram", {}, ["venogram"]),
        ("MRA", "MRV_sag-sinus", {}, ["venogram"]),
        *(
            ("CT", "Head", {"ConvolutionKernel": kernel}, [BONE])
            for kernel in ("H70h", "Hr60f\\3", "J70h\\2", "BONEPLUS", "YD", "FC30", "H_SHARP")
        ),
        ("CT", "Head 1.0 H60s", {}, [BONE]),
        ("CT", "Schädel Knochenfenster", {}, [BONE]),
        ("CT", "Head VNC", {}, ["dual energy"]),
        ("CT", "AC CT Brain", {}, ["CT for PET"]),
        ("FDG-PET", "Brain", {"CorrectedImage": "DECY\\DTIM\\NORM"}, [NAC]),
        ("PET", "Brain", {"AttenuationCorrection": "None"}, [NAC]),
        ("PET", "PET Brain Uncorrected", {}, [NAC]),
        ("FDG-PET", "sub-01_rec-nacstat_pet.nii", {}, [NAC]),
        ("T1w", "t1", kinds("M", "UNI"), ["MP2RAGE uniform"]),
        ("T1w", "sub-01_UNIT1.nii", {}, ["MP2RAGE uniform"]),
        ("T1w-post", "t1_mp2rage_sag_UNI_Images", TAGGED, ["MP2RAGE uniform"]),
        ("T2w", "Cube", {"ScanOptions": "SAT_GEMS\\EDR_GEMS\\FS"}, [FAT]),
        ("T1w-post", "T1W_TSE SPIR", {}, [FAT]),
        ("T1w", "t1_se", {"MTState": True}, ["magnetisation transfer"]),
        ("T1w", "mDixon", kinds("W", "W", "DERIVED"), ["Dixon water"]),
        ("T2w", "FAT: Ax T2 IDEAL", {}, ["Dixon fat"]),
        ("T1w", "t1", kinds("M", "IN", "PHASE", "DIS2D"), ["Dixon in-phase"]),
        ("T1w", "t1_vibe_dixon_tra_in_phMag.nii", {}, ["Dixon in-phase"]),
        ("T1w", "t1_vibe_dixon_opp_7_ph.nii", {}, ["Dixon opposed-phase"]),
        ("T1w", "LAVA", kinds("DIXON", "OUT_OF_PHASE"), ["Dixon opposed-phase"]),
        ("FLAIR", "SyMRI T2W FLAIR", {}, ["synthetic"]),
        ("T1w", "t1", {"ImageType": ["DERIVED", "SECONDARY", "REFORMATTED"]}, ["reformat"]),
        ("FLAIR", "t2_space_flair_MPR_Tra.nii", {}, ["reformat"]),
    ],
)
def test_a_variant_is_known_by_its_header_or_its_name(label, name, header, expected):
    assert list(variants(label, name, header)) == expected


@pytest.mark.parametrize(
    ("label", "name", "header"),
    [
        ("T1w-post", "T1 +C", TAGGED),
        *(("T2w", f"Ax T2 {each}", {}) for each in ("POST FOSSA", "post ictal", "ant-post", "W")),
        ("CT", "NCCT (CTA protocol)", {}),
        ("CT", "Head 5 mm", {"ProtocolName": "CTA HEAD"}),
        ("MRA", "TOF angio", {"SequenceVariant": "TOF\\MTC\\SP"}),
        ("DWI", "ep2d_diff", {"ScanOptions": "PFP\\FS"}),
        ("BOLD", "rest_post", {}),
        ("FLAIR", "FLAIR pre gad", TAGGED),
        ("FLAIR", "sub-01_ses-post_FLAIR.nii", {}),
        ("FDG-PET", "PET CT with contrast", TAGGED | {"CorrectedImage": "DECY\\ATTN"}),
        ("PET", "NAC study", {"CorrectedImage": "ATTN"}),
        ("CT", "CTA head non-contrast", {}),
        ("CT", "CTA_Head_2.nii", {"ProtocolName": "CTA Head", "SeriesDescription": "Head 5.0"}),
        ("CT", "Temporal bone", {"ConvolutionKernel": "H31s"}),
        *(
            ("CT", "Head", {"ConvolutionKernel": kernel})
            for kernel in ("H30s", "Hr40f\\3", "STANDARD", "UB", "FC26", "FC64", "H_SOFT_B")
        ),
        ("T1w", "t1_mpr_sag.nii", {}),
        ("T1w", "T1w_MPR", {"ScanOptions": "FSA_GEMS", "MTState": False}),
        ("T1w", "Uni Leipzig T1", {}),
        ("T1w", "sub-01_acq-vibe_T1w.nii", {}),
        ("T2w", "T2 no FS", {}),
        ("T2w", "FS_T2.nii", {}),
        ("SWI", "swi", {"ImageType": ["DERIVED", "SECONDARY", "MIN IP"]}),
        ("a taught class", "CTA", TAGGED),
    ],
)
def test_what_is_usual_for_a_class_is_no_variant(label, name, header):
    assert variants(label, name, header) == ()


def test_every_rule_is_for_classes_that_exist():
    assert {label for rule in RULES.values() for label in rule.classes} <= CLASSES.keys()


def test_gauss_and_milliseconds_are_converted_and_zero_is_not_stated():
    header = {"MagneticFieldStrength": 15000, "RepetitionTime": 600, "InversionTime": 0}

    found = header_fields(Scan("a", (), "nifti", header=header))

    assert found == {"field_strength_t": 1.5, "repetition_time_ms": 600}
