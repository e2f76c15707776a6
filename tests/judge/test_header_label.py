import pytest

from scansift.io import find_scans
from scansift.judge.header_label import Opinion, second_opinion
from scansift.records import Scan

SERIES_NAMES = {
    "T1w": "t1_mprage_sag_p2_iso; t1_tirm_tra_dark-fluid; MPRAGE GRAPPA2; Ax T1 FLAIR; AxT1; 3DT1;"
    "Sag IR-FSPGR; 3D Ax BRAVO; sT1W_3D_TFE; sag T1W_3D_TFE nativ; SAG T1 PRE; T1 post-op;"
    "T1 3D sin contraste; AX T1 W/O CONTRAST; T1 non-contrast; anat-T1w_acq-tfl; T1WI轴位",
    "T1w-post": "Ax T1 FLAIR +C; +C Ax T1; T1+C; AX T1 C+; t1_se_tra_KM; T1_MPRAGE_postGd;"
    "T1 3D pós-contraste; eeT1W_3D_TFE_SPAIR GD; Ax FSPGR POST; T1 MDC; t1ce; T1 pre-op +C;"
    "t1 axial stealth-post : Processed_CaPTk",
    "T2w": "t2_tse_tra; t2_spc_sag; Ax T2 PROPELLER; eT2W_TSE; Cor T2 FSE +C; T2WI",
    "FLAIR": "t2_tirm_tra_dark-fluid; t2_spc_da-fl_sag; Ax T2 FLAIR; SagT2FLAIR; Sag CUBE FLAIR;"
    "3D_Brain_VIEW_FLAIR_SHC; FLAIR 3D pos contraste; eFLAIR_longTR",
    "PD": "pd_tse_cor; Ax PD; PDW_TSE; Proton Density",
    "ASL": "pCASL; ep2d_pasl; 3D ASL (non-contrast); asl_3d_tra_iso; ASL resting",
    "MRA": "tof_fl3d_tra_multi-slab; Ax 3D TOF MRA; s3DI_MC_HR TOF",
    "DWI": "ep2d_diff_3scan_trace; Ax DWI b1000; eDW_SSh SENSE; DTI_PA-ALL_20d; isoDWI; dMRI_dir98",
    "ADC": "ep2d_diff_tra_ADC; dADC; Apparent Diffusion Coefficient (mm2/s); dDW_SSh ADC; IsoADC",
    "BOLD": "ep2d_bold_moco; rfMRI_REST_AP; Axial EPI-FMRI; Resting State fMRI; rsfMRI",
    "SWI": "SWI_Images; t2_swi_tra_p2; Ax SWAN; SWIp; VEN_BOLD; Ax T2* GRE; t2_fl2d_tra_hemo;"
    "T2W_FFE; Axial T2 Star",
    None: "; AX; ep2d_se; pd+t2_tse_tra; T1 map; T2 STIR; mp2rage_INV1; eADC; DTI_ColFA; T1rho;"
    "t2_localizer; 3-Plane Loc; fcMRI Field Mapping; ASL M0; T1 pre and post; DSC T2*; test1",
}
FILE_NAMES = {
    "sub-01_ses-post_T1w.nii.gz": "T1w",
    "sub-01_dir-AP_dwi.nii.gz": "DWI",
    "T1 24cm FOV.nii": "T1w",
    "sub-t2_ce-gad_T1w.nii.gz": "T1w-post",
    "sub-01_task-t1_space-T1w_desc-preproc_bold.nii": "BOLD",
    "sub-01_space-T1w_desc-brain_mask.nii.gz": None,
    "BraTS-GLI-00000-000-t1c.nii.gz": "T1w-post",
    "BraTS-GLI-00000-000-t1n.nii.gz": "T1w",
    "BraTS-GLI-00000-000-t2f.nii.gz": "FLAIR",
    "IXI002-Guys-0828-PD.NII.GZ": "PD",
    "PD_012_T2.nii": "T2w",
    "T2_N4_regtoFLAIR.nii.gz": "T2w",
    "t1/subject1.nii.gz": None,
    "head_ct.nrrd": "CT",
}
SPIN_ECHO_T1 = {"ScanningSequence": "SE", "RepetitionTime": 0.5, "EchoTime": 0.01}


def series(description=None, **header):
    return Scan("T2/IM_T2_0001", (), "dicom", description, {"Modality": "MR", **header})


def nifti(path, **header):
    return Scan(path, (), "nifti", header.get("SeriesDescription"), header)


@pytest.mark.parametrize("label", SERIES_NAMES)
def test_series_names_of_all_vendors_give_their_class(label):
    names = SERIES_NAMES[label].split(";")

    labels = {name: second_opinion(series(name), None).label for name in names}

    assert labels == dict.fromkeys(names, label)


def test_file_names_give_their_class():
    assert {name: second_opinion(nifti(name), None).label for name in FILE_NAMES} == FILE_NAMES


@pytest.mark.parametrize(
    "scan",
    [
        series("Ax T1 SE"),
        series("Ax T1 SE", ContrastBolusAgent="none"),
        series("Ax T1 PRE", ContrastBolusAgent="Gadovist"),
        nifti("T1.nii.gz"),
        nifti("sub-01_T1w.nii.gz", SeriesDescription="T1 POST", ContrastBolusAgent="Gadovist"),
    ],
)
def test_visible_agent_contradicts_a_plain_t1_name(scan):
    assert second_opinion(scan, "T1w-post") == Opinion(
        "T1w", True, "Named T1, but contrast agent is visible."
    )


@pytest.mark.parametrize("scan", [series("AX 5mm"), series(**SPIN_ECHO_T1)])
def test_a_header_that_merely_omits_the_agent_is_only_noted(scan):
    opinion = second_opinion(scan, "T1w-post")

    assert not opinion.disagrees
    assert "does not record" in opinion.reason


@pytest.mark.parametrize("description", ["Ax T1 SE", None])
def test_the_contrast_tag_makes_a_t1_post(description):
    scan = series(description, ContrastBolusAgent="10 ml Dotarem", **SPIN_ECHO_T1)

    assert second_opinion(scan, "T1w-post") == Opinion("T1w-post")
    assert "no contrast agent is visible" in second_opinion(scan, "T1w").reason


@pytest.mark.parametrize(
    ("scan", "seen", "reason"),
    [
        (series("Ax FLAIR"), "T2w", "Named FLAIR, but it looks like T2w."),
        (series("t2_localizer"), "T2w", "Named as a localizer, but it looks like T2w."),
        (series("AX"), "CT", "The header says MR, but it looks like CT."),
        (series(Modality="PT"), "ASL", "The header says PET, but it looks like ASL."),
        (
            series(Modality="PT", Radiopharmaceutical="Florbetapir"),
            "FDG-PET",
            "The header names a tracer other than FDG, but it looks like FDG-PET.",
        ),
    ],
)
def test_a_contradiction_says_what_each_side_holds(scan, seen, reason):
    opinion = second_opinion(scan, seen)

    assert (opinion.disagrees, opinion.reason) == (True, reason)


@pytest.mark.parametrize(
    ("scan", "seen"),
    [
        (series("T1 neuromelanin"), "Neuromelanin"),
        (series("localizer"), "Localizer"),
        (series("Ax T1"), None),
        (nifti("0001.nii.gz"), "T1w-post"),
        (series("PET AC", Modality="PT"), "FDG-PET"),
        (nifti("x.nii", EchoTime="n/a", ImageType=7, ScanningSequence=None), "T2w"),
    ],
)
def test_nothing_is_said_without_cause(scan, seen):
    opinion = second_opinion(scan, seen)

    assert (opinion.disagrees, opinion.reason) == (False, None)


@pytest.mark.parametrize(
    ("folder", "labels"),
    {
        "big-endian": ["ADC"],
        "coronal": ["T2w"],
        "ct-gantry-tilt": ["CT"],
        "dual-echo-pd-t2": ["PD", "T2w"],
        "dwi-4d-classic": ["DWI"],
        "enhanced-canon": ["DWI"],
        "enhanced-philips": ["T1w"],
        "enhanced-siemens-xa": ["BOLD"],
        "ge-4d-classic": ["BOLD"],
        "jpeg-lossless": ["T1w"],
        "jpeg-ls": ["FLAIR"],
        "localizer-3-plane": [None],
        "magnitude-phase": [None],
        "pet-per-slice-rescale": ["FDG-PET"],
        "siemens-mosaic": [None],
        "siemens-mosaic-anonymised": ["DWI"],
        "uih-grid": ["DWI"],
    }.items(),
)
def test_real_vendor_headers_give_their_class(shared, folder, labels):
    with find_scans([shared / "dicom" / folder]) as found:
        assert {second_opinion(scan, None).label for scan in found.scans} == set(labels)
