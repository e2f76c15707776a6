"""Each layout lists paths, each with its person's letter and its visit's number, if any."""
# ruff: noqa: E501

import re
import sqlite3

import pytest

from scansift.catalogue.people import People, Sighting


def label_of(path):
    name = path.lower().split("/", 1)[-1]
    words = {"flair|t2f": "FLAIR", "t1c|_0001": "T1w-post", "t2|_0002": "T2w", "seg": "mask"}
    return next((label for word, label in words.items() if re.search(word, name)), "T1w")


def numbered(values):
    seen = list(dict.fromkeys(values))
    return [seen.index(value) for value in values]


def settle(paths, root="/data/glioma"):
    people = People(sqlite3.connect(":memory:"))
    origins = [f"{root}/{path}.nii.gz" for path in paths]
    people.see(Sighting(each, root, each, label_of(each[len(root) :])) for each in origins)
    found = dict(people.settle())
    return [found[origin] for origin in origins], people.readings


LAYOUTS = {
    "a folder each": "ann/a=a ann/b=a bob/a=b",
    "numbered series": "ann/5_t1=a ann/6_t2=a ann/7_mprage=a bob/5_t1=b",
    "folders for classes": "ann/anat/a=a ann/T2/b=a ann/c=a bob/anat/a=b",
    "sites": "north/01/a=a south/01/a=b",
    "runs": "ann/t1_run-1=a ann/t1_run-2=a ann/t1_3d=a",
    "ids in files": "p01_t1=a p01_t2=a p02_t1=b p02_t2=b",
    "IXI": "t1/IXI002-Guys-0828-T1=a t1/IXI012-HH-1211-T1=b t2/IXI002-Guys-0828-T2=a",
    "numbers": "0001=a 0002=b 0003=c 0004=d",
    "class first": "T1w/ann=a T1w/bob=b T1w/cy=c T1w/di=d",
    "repeats": "P07/T1_1=a P07/T1_2=a",
    "repeats in folders": "P07/T1_1/image=a P07/T1_2/image=a P08/T1_1/image=b",
    "series' folders": "P07/2_T1_MPRAGE/image=a P07/3_T2_TSE/image=a P08/2_T1_MPRAGE/image=b",
    "volunteers": " ".join(f"V{n:03}/t1={chr(96 + n)}" for n in range(1, 13)),
    "volunteers' files": " ".join(f"V{n:03}={chr(96 + n)}" for n in range(1, 13)),
    "a person's many visits": " ".join(f"P01/V{n:03}/t1=a{n}" for n in range(1, 13)),
    "trial visits": "P01/M3/t1=a1 P01/EOT/t1=a2 P02/M3/t1=b1",
    "visit first": "visit1/P01/t1=a1 visit2/P01/t1=a2 visit1/P02/t1=b1",
    "weeks": "week1/P01/t1=a1 week2/P01/t1=a2 week2/P02/t1=b1",
    "BIDS at two sites": "siteA/sub-01/anat/sub-01_T1w=a siteB/sub-01/anat/sub-01_T1w=b",
    "surnames": "smith_t1=a jones_t1=b",
    "surnames, unlike scans": "smith_t1=a jones_t2=b",
    "surnames last": "t1_smith=a t1_jones=b t2_smith=a t2_jones=b",
    "surnames at sites": "north/smith_t1=a north/jones_t1=b south/lee_t1=c south/kim_t1=d",
    "BraTS 2020": """
        BraTS20_Training_001/BraTS20_Training_001_t1=a BraTS20_Training_001/BraTS20_Training_001_seg=a
        BraTS20_Training_001/BraTS20_Training_001_t1ce=a BraTS20_Training_002/BraTS20_Training_002_t1=b
    """,
    "BraTS 2018": """
        HGG/Brats18_2013_2_1/Brats18_2013_2_1_t1=a HGG/Brats18_2013_2_1/Brats18_2013_2_1_t2=a
        HGG/Brats18_CBICA_AAB_1/Brats18_CBICA_AAB_1_t1=b LGG/Brats18_TCIA09_141_1/Brats18_TCIA09_141_1_t1=c
        HGG/Brats18_CBICA_AAG_1/Brats18_CBICA_AAG_1_t1=d
    """,
    "BraTS 2023": """
        BraTS-GLI-00002-000/BraTS-GLI-00002-000-t1n=a1 BraTS-GLI-00002-000/BraTS-GLI-00002-000-t2f=a1
        BraTS-GLI-00002-001/BraTS-GLI-00002-001-t1n=a2 BraTS-GLI-00003-000/BraTS-GLI-00003-000-t1c=b1
    """,
    "XNAT": """
        GLIO/GL_014/GL_014_MR1/scans/2-T1_MPRAGE/resources/NIFTI/files/o20_5=a1
        GLIO/GL_014/GL_014_MR1/scans/3-T2_TSE/resources/NIFTI/files/o20_6=a1
        GLIO/GL_014/GL_014_MR2/scans/2-T1_MPRAGE/resources/NIFTI/files/o21_5=a2
        GLIO/GL_015/GL_015_MR1/scans/2-T1_MPRAGE/resources/NIFTI/files/o22_5=b1
    """,
    "TCIA": """
        TCGA-GBM/TCGA-02-0003/06-08-1997-NA-MRI_BRAIN_W_WO-81239/10.000000-AX_T1-12345/1-01=a1
        TCGA-GBM/TCGA-02-0003/06-08-1997-NA-MRI_BRAIN_W_WO-81239/4.000000-AX_T2-55512/1-01=a1
        TCGA-GBM/TCGA-02-0003/09-02-1997-NA-MRI_BRAIN_W_WO-11111/4.000000-AX_T1-72512/1-01=a2
        TCGA-GBM/TCGA-02-0006/08-23-1996-NA-MRI_BRAIN_W_WO-42545/3.000000-AX_T1-99999/1-01=b1
    """,
    "ADNI": """
        ADNI/002_S_0295/MPRAGE/2006-04-18_08_20_30.0/I13722/ADNI_002_S_0295_MR_MPRAGE_br_raw_S13408_I13722=a1
        ADNI/002_S_0295/MPRAGE_Repeat/2006-04-18_08_29_11.0/I13721/ADNI_002_S_0295_MR_MPRAGE_S13407_I13721=a1
        ADNI/002_S_0295/MPRAGE/2006-11-02_08_16_44.0/I28561/ADNI_002_S_0295_MR_MPRAGE_S21856_I28561=a2
        ADNI/002_S_0413/MPRAGE/2006-05-02_12_31_52.0/I14437/ADNI_002_S_0413_MR_MPRAGE_S13893_I14437=b1
    """,
    "OASIS 1": """
        disc1/OAS1_0001_MR1/RAW/OAS1_0001_MR1_mpr-1_anon=a1 disc1/OAS1_0001_MR1/RAW/OAS1_0001_MR1_mpr-2_anon=a1
        disc2/OAS1_0061_MR1/RAW/OAS1_0061_MR1_mpr-1_anon=b1 disc2/OAS1_0061_MR2/RAW/OAS1_0061_MR2_mpr-1_anon=b2
    """,
    "OASIS 3": """
        OAS30001_MR_d0129/anat2/NIFTI/T1w=a1 OAS30001_MR_d0757/anat2/NIFTI/T1w=a2
        OAS30001_MR_d0757/anat3/NIFTI/T2w=a2 OAS30002_MR_d0371/anat2/NIFTI/T1w=b1
    """,
    "HCP": """
        100307/unprocessed/3T/T1w_MPR1/100307_3T_T1w_MPR1=a 100307/unprocessed/3T/T1w_MPR2/100307_3T_T1w_MPR2=a
        100408/unprocessed/3T/T2w_SPC1/100408_3T_T2w_SPC1=b
    """,
    "dcm2niix": """
        ann_t1_mprage_sag_p2_iso_20200101100000_5=a1 ann_t2_tse_tra_20200101100000_6=a1
        ann_t1_mprage_sag_p2_iso_20200601090000_5=a2 bob_t1_mprage_sag_p2_iso_20200102110000_5=b1
    """,
    "dcm2niix in folders": """
        ann/DICOM_AX_T1_20200101100000_301=a1 ann/DICOM_Sag_T1_20200101100000_401=a1
        ann/DICOM_AX_T2_20200101100000_501=a1 bob/DICOM_AX_T1_20200102100000_301=b1
    """,
    "nnU-Net": "imagesTr/BRATS_001_0000=a imagesTr/BRATS_001_0002=a imagesTr/BRATS_002_0000=b",
    "site, subject, visit": """
        leeds/1001/baseline/t1=a1 leeds/1001/month6/t1=a2 leeds/1002/baseline/t1=b1
        york/1001/baseline/t1=c1 york/2002/baseline/t2=d1
    """,
    "numbered sites": "01/001/V1/t1=a1 01/001/V2/t1=a2 01/002/V1/t1=b1 02/001/V1/t1=c1",
    "visits in words": "1001/first/t1=a1 1001/second/t1=a2 1002/first/t1=b1 1002/second/t1=b2",
    "names and visits in words": "ann/spring/t1=a1 ann/autumn/t1=a2 bob/spring/t1=b1 bob/autumn/t1=b2",
    "visits in files": "P01_V1_t1=a1 P01_V2_t1=a2 P02_V1_t1=b1",
    "dates": "ann/baseline/a=a1 ann/baseline/b=a1 ann/2021-03-04/anat/a=a2 bob/a=b",
    "weekly zips": """
        upload_2024-03-01.zip/P01/baseline/t1=a1 upload_2024-03-08.zip/P01/baseline/t2=a1
        upload_2024-03-08.zip/P01/M3/t1=a2 upload_2024-03-08.zip/P02/baseline/t1=b1
    """,
    "a zip each": "P01.zip/P01/t1=a P02.zip/t1=b P01/t2=a",
    "groups": "controls/HC_001/t1=a patients/PD_001/t1=b patients/PD_002/t1=c patients/PD_002/t2=c",
    "sites alone": "siteA/t1=a siteB/t1=b",
    "unlike scans": "north/1001/x_t1=a north/1002/x_t2=b",
    "time points": "GB01/T0/flair=a1 GB01/T1/flair=a2 GB01/T1/t2=a2 GB02/T0/flair=b1",
    "men and women": "M01/t1=a M02/t1=b F01/t1=c",
    "before and after": "GB01_pre/t1=a1 GB01_post/t1=a2 GB02_pre/t1=b1",
    "exams": "GB01/exam1/t1=a1 GB01/exam1/t2=a1 GB01/exam2/t1=a2 GB02/exam1/t1=b1",
    "numbered files": "scan1=a scan2=b scan3=c scan4=d scan5=e",
    "calibration scans": "sub-01/asl_1=a sub-01/M0_2=a sub-01/t1_v2=a",
    "month 0": "GB01/M0/t1=a1 GB01/M6/t1=a2 GB02/t1=b GB03/t1=c GB04/t1=d",
    "derivatives": "sub-01/anat/sub-01_T1w=a derivatives/fmriprep/sub-01/anat/sub-01_desc-x_T1w=a",
}


@pytest.mark.parametrize("root", ["/data/glioma", "/data/in", "/tmp/run2024x7", "/tmp/try_case3"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_one_reading_finds_the_people_and_visits_of_a_tree(layout, root):
    paths, truths = zip(*(each.split("=") for each in LAYOUTS[layout].split()), strict=True)

    found, _ = settle(paths, root)

    assert numbered([each.subject for each in found]) == numbered([each[0] for each in truths])
    assert numbered([(each.subject, each.session) for each in found]) == numbered(truths)
    assert [bool(each.session) for each in found] == [len(each) > 1 for each in truths]


@pytest.mark.parametrize(
    ("paths", "pattern"),
    [
        ("0001 0002", "{subject}"),
        ("t1_smith t2_smith t1_jones t2_jones", "*_{subject}"),
        ("x/P01_V1_t1 x/P01_V2_t1", "*/{subject}_{session}_*"),
        ("visit1/P01/t1 visit2/P01/t1", "{session}/{subject}"),
    ],
)
def test_the_reading_is_said_as_a_pattern_would_be(paths, pattern):
    assert f"'{pattern}'" in settle(paths.split())[1][0]


def test_files_that_are_named_one_by_one_are_read_together():
    people = People(sqlite3.connect(":memory:"))
    files = [f"/data/in/{name}.nii" for name in ("0001", "0002", "0003")]

    people.see(Sighting(each, each, each, "T1w") for each in files)

    assert len({assignment.subject for _, assignment in people.settle()}) == 3


def test_a_layout_that_only_the_first_scans_of_a_large_tree_have_is_read_too(monkeypatch):
    monkeypatch.setattr("scansift.catalogue.people.settling.LATEST", 2)

    found, _ = settle(["flat/0001", "flat/0002", "flat/0003", "P1/t1", "P2/t1", "P3/t1"])

    assert len({assignment.subject for assignment in found}) == 6
