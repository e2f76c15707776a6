"""Each layout lists paths, each with its person's letter and its visit's number, if any."""
# ruff: noqa: E501

import re
from itertools import product

import pytest

from tests.catalogue.archives import Archive


def numbered(values):
    seen = list(dict.fromkeys(values))
    return [seen.index(value) for value in values]


def scan(paths, root="/data/glioma"):
    top, _, name = root.rpartition("/")
    return Archive(top).scan(name, " ".join(f"{path}.nii.gz" for path in paths))


def split(layout):
    return zip(*(each.split("=") for each in layout.split()), strict=True)


def assert_read_as(archive, truths):
    people, sessions = archive.all("person"), archive.all("session")
    assert numbered(people) == numbered([each[0] for each in truths])
    assert numbered(list(zip(people, sessions, strict=True))) == numbered(truths)
    assert [bool(each) for each in sessions] == [len(each) > 1 for each in truths]


LAYOUTS = {
    "numbered series": "ann/5_t1=a ann/6_t2=a ann/7_mprage=a bob/5_t1=b",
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
    "visits in files": "P01_V1_t1=a1 P01_V2_t1=a2 P02_V1_t1=b1",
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
    "numbered files": "scan1=a scan2=b scan3=c scan4=d scan5=e",
    "calibration scans": "sub-01/asl_1=a sub-01/M0_2=a sub-01/t1_v2=a",
    "month 0": "GB01/M0/t1=a1 GB01/M6/t1=a2 GB02/t1=b GB03/t1=c GB04/t1=d",
    "dated folders": "ann/2021-03-04/t1=a1 ann/2021-03-04/t2=a1 ann/2022-01-05/t1=a2 bob/t1=b",
    "one name for every file": "ann/baseline/image=a1 ann/M3/image=a2 bob/baseline/image=b1",
    "a scanner's own words": """
        ann/AAHead_Scout=a ann/t1_mprage_sag=a ann/t1_fl2d_tra=a ann/t2_blade=a ann/cmrr_mb_bold=a
        GB01/GB01_cmrr_t2=b GB01/GB01_t1_mprage=b GB01/GB01_ep2d_diff_mddw_20=b
    """,
    "before and after agent": "ann/pre_t1=a ann/post_t1=a bob/pre_t1=b",
    "a person's visits in words": "P01/first/t1=a1 P01/first/t2=a1 P01/then/t1=a2 P02/first/t1=b1",
    "a person's other folders": "P01/t1=a P01/t2=a P01/dwi=a P01/mine/flair=a P02.zip/P02/t1=b",
    "years": "2024/ann/t1=a 2024/ann/t2=a 2024/bob/t1=b",
    "derivatives": "sub-01/anat/sub-01_T1w=a derivatives/fmriprep/sub-01/anat/sub-01_desc-x_T1w=a",
}

UNCLEAR = {
    "a folder each": "ann/a=a ann/b=a bob/a=b",
    "folders for classes": "ann/anat/a=a ann/T2/b=a ann/c=a bob/anat/a=b",
    "surnames last": "t1_smith=a t1_jones=b t2_smith=a t2_jones=b",
    "visits in words": "1001/first/t1=a1 1001/second/t1=a2 1002/first/t1=b1 1002/second/t1=b2",
    "names and visits in words": "ann/spring/t1=a1 ann/autumn/t1=a2 bob/spring/t1=b1 bob/autumn/t1=b2",
    "dates": "ann/baseline/a=a1 ann/baseline/b=a1 ann/2021-03-04/anat/a=a2 bob/a=b",
    "exams": "GB01/exam1/t1=a1 GB01/exam1/t2=a1 GB01/exam2/t1=a2 GB02/exam1/t1=b1",
    "class first, with two each": "T1w/ann=a T1w/bob=b T2w/ann=a T2w/bob=b",
    "numbers last": "t1_0001=a t2_0001=a t1_0002=b t2_0002=b",
    "numbered series of one patient": "ann/0001=a ann/0002=a bob/0001=b bob/0002=b",
    "numbered visits": "0001/0001_01/t1=a1 0001/0001_02/t1=a2 0002/0002_01/t1=b1",
    "padded series": "ann/01_t1=a ann/02_t2=a bob/01_t1=b bob/02_flair=b",
    "a site's surnames": "north/t1_smith=a north/t2_smith=a north/t1_jones=b north/t2_jones=b",
    "a number with and without its series": "T1/001=a T1/002=b T2/001_t2=a T2/002_t2=b",
    "a word after a person": "P01_fl2d_t1=a P01_t2=a P02_t2=b",
    "ADNI's files": """
        ADNI_002_S_0295_MR_MPR__GradWarp__B1_Correction__N3__Scaled_Br_20070319113435616_S13408_I45108=a
        ADNI_002_S_0295_MR_MPR-R__GradWarp__N3_Br_20070319113435617_S21856_I40966=a
        ADNI_002_S_0413_MR_MPR__GradWarp_Br_20070319113435616_S13893_I45117=b
    """,
    "ADNI's raw files": """
        ADNI_002_S_0295_MR_MPRAGE_br_raw_S13408_I13722=a ADNI_002_S_0295_MR_MPRAGE_br_raw_S13409_I13724=a
        ADNI_002_S_0413_MR_MPRAGE_br_raw_S1349_I13725=b
    """,
    "long ids": "t1_a_b_c_d_e_01=a t2_a_b_c_d_e_01=a t1_a_b_c_d_e_02=b t2_a_b_c_d_e_02=b",
    "deliveries with any name": "spring/P01/t1=a autumn/P01/t2=a autumn/P02/t1=b",
}
STRANGERS = {
    "matching numbers": "a/0001 b/0001",
    "matching numbers, unlike scans": "a/0001_t1 b/0001_t2",
    "matching numbers in deliveries": "batch1/0001 batch2/0001 batch1/002_t1 batch2/002_t2",
    "matching cases": "a/case1/t1 b/case1/t2",
    "numbers after unlike series": "x/t1_0001 x/t2_0002 x/flair_0003",
    "numbers before unlike series": "x/001_t1 x/002_t2 x/003_flair",
    "numbers under classes": "T1w/0001 T2w/0002 FLAIR/0003",
    "numbered repeats": "x/t1_1 x/t1_2 x/t1_3",
    "numbered files under an id": "ds000228/0001 ds000228/0002",
    "surnames, one scan each": "x/t1_smith x/t1_jones",
    "a site's men": "north/M01/t1 north/M02/t2",
    "days": "2021-03-04/t1 2021-03-05/t2",
    "deliveries": "batch1/t1 batch2/t2",
    "a study's number": "NCT01234567/ann/t1 NCT01234567/bob/t2",
    "a site's number": "101/101-001/t1 101/101-002/t2",
    "a phase": "glioma_p2/ann/t1 glioma_p2/bob/t2",
    "numbered runs": "x/dwi_1 x/dwi_2 x/dwi_3",
    "surnames after runs": "x/bold_smith x/bold_jones",
    "surnames under classes": "T1w/ann T2w/bob",
    "many series of one class": "x/series1 x/series2 x/series3 x/series4",
    "downloads": "x/t1 x/t1(1) x/t1(2) x/t1(3)",
    "dated files": "20210304_t1 20210305_t2",
    "a trial's long ids": "TRIAL-01001-001/baseline/t1 TRIAL-01001-002/month6/t1",
    "ids that end like channels": "TRIAL_01_0001/t1 TRIAL_01_0002/t2 UK_02_0001 UK_02_0002",
    "data sets": "dataset1/sub-01/t1 dataset2/sub-01/t2 data_a/sub-01/flair",
    "studies": "trial/sub-01/t1 cohort/sub-01/t2 project/sub-01/flair",
    "discs": "CD1/P01/t1 CD2/P01/t2 disc_3/P01/flair",
    "a number after a person": "P1-1/t1 P1-2/t2 P2-1_t1 P2-2_t2",
    "twins": "P01_twin1/t1 P01_twin2/t2",
    "a site after a person": "P01_Leeds_t1 P01_York_t1",
    "a stray file beside people": "north/t1 north/ann/t2 north/bob/flair",
}
ROOTS = ["/data/glioma", "/data/in", "/tmp/run2024x7", "/tmp/try_case3", "/data/post", "/data/m2"]


@pytest.mark.parametrize("root", ROOTS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_plain_tree_is_read_with_no_option(layout, root):
    paths, truths = split(LAYOUTS[layout])

    assert_read_as(scan(paths, root), truths)


@pytest.mark.parametrize("layout", UNCLEAR)
def test_an_unclear_tree_is_kept_apart_and_the_printed_pattern_joins_it(layout):
    paths, truths = split(UNCLEAR[layout])

    archive = scan(paths)

    people = archive.all("person")
    assert len(set(people)) == len(set(zip(people, (t[0] for t in truths), strict=True)))
    assert archive.people() > len({each[0] for each in truths})
    assert_read_as(archive.scan("glioma", "", pattern=archive.suggested()), truths)
    assert "apart" not in archive.said


@pytest.mark.parametrize("root", ROOTS)
@pytest.mark.parametrize("layout", STRANGERS)
def test_scans_that_may_be_strangers_are_not_joined(layout, root):
    paths = STRANGERS[layout].split()

    assert scan(paths, root).people() == len(paths)


@pytest.mark.parametrize("layout", [*LAYOUTS.values(), *UNCLEAR.values(), *STRANGERS.values()])
def test_every_printed_pattern_is_accepted_and_joins_somebody(layout):
    paths = [each.partition("=")[0] for each in layout.split()]
    first = scan(paths)

    for pattern in re.findall(r"stands, give --pattern '([^']+)'", first.said):
        assert scan(paths).scan("glioma", "", pattern=pattern).people() < first.people()


@pytest.mark.parametrize("place", ["{0}/t1_{1} {0}/t2_{1}", "{0}/T1/{1} {0}/T2/{1}", "{0}/{1}/t1"])
def test_a_pattern_that_would_merge_two_sites_comes_after_one_that_does_not(place):
    people = list(product(("leeds", "york"), ("001", "002")))
    archive = scan([path.format(*person) for person in people for path in place.split()])
    assert "leeds and york are sites" in archive.said

    archive.scan("glioma", "", pattern=re.findall(r"--pattern '([^']+)'", archive.said)[0])

    assert {(each.site, each.subject) for each in archive.assignment.values()} == set(people)


def test_sites_that_are_scanned_one_by_one_are_offered_a_pattern_from_above():
    archive = Archive("/data").scan("leeds", "001/baseline/t1.nii 002/baseline/t1.nii")

    archive.scan("york", "001/month6/t1.nii 002/month6/t1.nii")

    assert archive.people() == 4
    assert "scan the folder above with --pattern '{site}/{subject}/{session}'" in archive.said


@pytest.mark.parametrize("roots", ["corpus/scans fresh/scans", "a b", "week1 week2", "case3 p2"])
def test_folders_of_numbered_files_are_each_many_people(roots):
    files = [f"{root}/{n:04}.nii" for root in roots.split() for n in range(1, 10)]

    archive = Archive("/data").scan(roots.split(), " ".join(files))

    assert archive.people() == 18
    assert set(archive.all("own_subject")) == {None}
    assert "as one person to a scan (18 scans)" in archive.said


@pytest.mark.parametrize(
    ("paths", "pattern"),
    [
        ("ann/t1 bob/t1", "{subject}"),
        ("smith_t1 smith_t2 jones_t1", "{subject}_*"),
        ("x/P01_V1_t1 x/P01_V2_t1", "*/{subject}_{session}_*"),
        ("visit1/P01/t1 visit2/P01/t1", "{session}/{subject}"),
    ],
)
def test_the_reading_is_said_as_a_pattern_would_be_and_again_at_a_rescan(paths, pattern):
    archive = scan(paths.split())

    assert f"as '{pattern}'" in archive.said
    assert "apart" not in archive.said
    assert archive.said == archive.scan("glioma", "").said


def test_a_scanned_folder_that_may_be_one_person_can_be_joined_from_above():
    archive = scan(["t1_fl2d", "t1_tirm_dark", "t2_blade"], "/data/ann")

    assert archive.people() == 3
    assert "scan the folder above with --pattern '{subject}'" in archive.said
    assert set(archive.scan("", "", pattern="{subject}").all("subject")) == {"ann"}


def test_files_that_are_named_one_by_one_are_read_together():
    files = [f"in/{name}.nii" for name in ("0001", "0002", "smith_t1", "smith_t2")]

    archive = Archive("/data").scan(files, " ".join(files))

    assert numbered(archive.all("subject")) == [0, 1, 2, 2]
    assert archive.scan(files[2:], "", pattern="{subject}_*").all("subject")[2:] == ["smith"] * 2


def test_a_path_that_is_valid_in_no_encoding_keeps_its_names():
    archive = scan(["m\udcfcller/t1", "m\udcfcller/t2"])

    assert archive.all("own_subject") == ["m\udcfcller"] * 2
    assert archive.scan("glioma", "", pattern="{subject}").all("subject") == ["m\udcfcller"] * 2
