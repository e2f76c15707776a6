import pytest

from scansift.judge.names import name_likelihood
from tests.judge.headers import nifti, series

SERIES_NAMES = {
    "T1w": "t1_mprage_sag_p2_iso; t1_tirm_tra_dark-fluid; MPRAGE GRAPPA2; Ax T1 FLAIR; AxT1; 3DT1;"
    "Sag IR-FSPGR; 3D Ax BRAVO; sT1W_3D_TFE; sag T1W_3D_TFE nativ; SAG T1 PRE; T1 post-op;"
    "T1 3D sin contraste; AX T1 W/O CONTRAST; T1 non-contrast; anat-T1w_acq-tfl; T1WI轴位;"
    "MPRAGE_highContrast; t1_mp2rage_UNI_Images; T1 pre and post; T1 mDIXON in phase;"
    "T1w_MPR_vNav; T1 SE MT on; T1 for MRS; T1 pre DCE",
    "T1w-post": "Ax T1 FLAIR +C; +C Ax T1; T1+C; AX T1 C+; t1_se_tra_KM; T1_MPRAGE_postGd;"
    "T1 3D pós-contraste; eeT1W_3D_TFE_SPAIR GD; Ax FSPGR POST; T1 MDC; t1ce; T1 pre-op +C;"
    "t1 axial stealth-post : Processed_CaPTk",
    "T2w": "t2_tse_tra; t2_spc_sag; Ax T2 PROPELLER; eT2W_TSE; Cor T2 FSE +C; T2WI",
    "FLAIR": "t2_tirm_tra_dark-fluid; t2_spc_da-fl_sag; Ax T2 FLAIR; SagT2FLAIR; Sag CUBE FLAIR;"
    "3D_Brain_VIEW_FLAIR_SHC; FLAIR 3D pos contraste; eFLAIR_longTR",
    "PD": "pd_tse_cor; Ax PD; PDW_TSE; Proton Density",
    "ASL": "pCASL; ep2d_pasl; 3D ASL (non-contrast); asl_3d_tra_iso; ASL resting; ASL M0;"
    "ASL perfusion; pCASL perfusion map",
    "MRA": "tof_fl3d_tra_multi-slab; Ax 3D TOF MRA; s3DI_MC_HR TOF",
    "DWI": "ep2d_diff_3scan_trace; Ax DWI b1000; eDW_SSh SENSE; DTI_PA-ALL_20d; isoDWI; dMRI_dir98;"
    "DTI 30 dir; DTI ax dir 64; DWI multi dir; Ax Diffusion Tensor DTI",
    "ADC": "ep2d_diff_tra_ADC; dADC; Apparent Diffusion Coefficient (mm2/s); dDW_SSh ADC; IsoADC",
    "BOLD": "ep2d_bold_moco; rfMRI_REST_AP; Axial EPI-FMRI; Resting State fMRI; rsfMRI;"
    "fMRI left hand",
    "SWI": "SWI_Images; t2_swi_tra_p2; Ax SWAN; SWIp; VEN_BOLD; Ax T2* GRE; t2_fl2d_tra_hemo;"
    "T2W_FFE; Axial T2 Star",
    "localizer": "t2_localizer; 3-Plane Loc; AAHead_Scout_MPR_sag; SURVEY; Topogram 0.6; 定位像;"
    "T1w_vNav_setter; ASSET cal; SENSE ref; Calibration",
    "fieldmap": "fcMRI Field Mapping; gre_field_mapping; SpinEchoFieldMap_AP; fmap_acq-SE",
    "SBRef": "rfMRI_REST_AP_SBRef; dMRI_dir98_AP_SBRef",
    "phase": "Pha_Images; FILT_PHA: Ax SWAN; mp2rage_INV1_PHS",
    "MP2RAGE": "mp2rage_INV1; t1_mp2rage_sag_INV2",
    "FA": "DTI_ColFA; ep2d_diff_FA; Fractional Aniso.",
    "MIP": "TOF_3D_MIP_SAG; mIP_Images(SW); PJN:Ax 3D TOF",
    "mask": "T1 brain mask; FLAIR segmentation",
    "map": "T1 map; eADC; t1_vibe_tra_SUB; ep2d_perf_relCBV; t1_mp2rage_T1_Images;"
    "Perfusion Parameter; rCBV; MTT; Ax T1 SUB; (812/6/1)-(812/5/1); Subtraktion;"
    "DTI_TENSOR; T1rho map",
    "FDG-PET": "PET Brain FDG; 18F-FDG PET/CT",
    "PET": "Brain AV45; PIB dynamic TOF PET",
    "SPECT": "DaTscan; HMPAO SPECT",
    "picture": "Screen Save; Dose Report",
    "non-head": "Sag T2 L-SPINE; CT CHEST; t2_tse_tra prostate",
    None: "; AX; ep2d_se; pd+t2_tse_tra; T2 STIR; T1rho; test1; PET AC",
    "perfusion": "DSC T2*; Perfusion; ep2d_perf; PWI; t1_vibe_DCE; CT perfusion; VPCT head",
}
FILE_NAMES = {
    "sub-01_ses-post_T1w.nii.gz": "T1w",
    "sub-01_dir-AP_dwi.nii.gz": "DWI",
    "T1 24cm FOV.nii": "T1w",
    "sub-t2_ce-gad_T1w.nii.gz": "T1w-post",
    "sub-01_task-t1_space-T1w_desc-preproc_bold.nii": "BOLD",
    "sub-01_space-T1w_desc-brain_mask.nii.gz": "mask",
    "BraTS-GLI-00000-000-t1c.nii.gz": "T1w-post",
    "BraTS-GLI-00000-000-t1n.nii.gz": "T1w",
    "BraTS-GLI-00000-000-t2f.nii.gz": "FLAIR",
    "IXI002-Guys-0828-PD.NII.GZ": "PD",
    "PD_012_T2.nii": "T2w",
    "T2_N4_regtoFLAIR.nii.gz": "T2w",
    "t1/subject1.nii.gz": None,
    "sub-01_dir-PA_epi.nii.gz": "fieldmap",
    "sub-01_part-phase_T2starw.nii.gz": "phase",
    "head_ct.nrrd": "CT",
}


def label_of(scan):
    likelihood = name_likelihood(scan)
    return likelihood and likelihood.label


@pytest.mark.parametrize("label", SERIES_NAMES)
def test_series_names_of_all_vendors_give_their_label(label):
    typed = SERIES_NAMES[label].split(";")

    assert {name: label_of(series(name)) for name in typed} == dict.fromkeys(typed, label)


def test_file_names_give_their_label():
    assert {name: label_of(nifti(name)) for name in FILE_NAMES} == FILE_NAMES


@pytest.mark.parametrize(
    ("name", "possible", "ruled_out"),
    [
        ("Ax T1", "T1w-post", "FLAIR"),
        ("Ax T2", "non-head", "T1w"),
        ("DTI", "ADC", "BOLD"),
        ("TOF", "MIP", "T2w"),
        ("SWI", "phase", "FLAIR"),
    ],
)
def test_a_name_leaves_possible_what_often_bears_it(name, possible, ruled_out):
    likelihood = name_likelihood(series(name))

    assert likelihood.support(ruled_out) < 0.01 < 0.1 < likelihood.support(possible)


def test_the_file_name_comes_first_unless_the_series_is_an_accessory():
    assert label_of(nifti("T2.nii", SeriesDescription="FLAIR")) == "T2w"
    assert label_of(nifti("bold.nii", SeriesDescription="rest_SBRef")) == "SBRef"


@pytest.mark.parametrize(
    ("name", "says"),
    [("Ax FLAIR", "Named FLAIR"), ("Ax T1", "Named T1"), ("t2_localizer", "Named as a localizer")],
)
def test_it_begins_a_reason(name, says):
    assert name_likelihood(series(name)).statement == says
