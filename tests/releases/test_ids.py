"""Decisions and exports hang on ids and pseudonyms, so no upgrade may change either."""

import gzip
import shutil
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
from PIL import Image
from pydicom import dcmread, uid

import scansift
from tests.builders import (
    AXIAL,
    RAS_TO_LPS,
    write_dicom_series,
    write_enhanced_dicom,
    write_mosaic,
    write_nifti,
    write_zip,
)
from tests.releases.fixtures import KEY, VERSIONS, unpack

# No random numbers, whose stream NumPy may change.
SERIES = (np.arange(32 * 36 * 9 * 3) ** 2 % 997).astype(np.int16).reshape(32, 36, 9, 3)
VOLUME = SERIES[..., 0].copy()
MIRRORED = AXIAL @ np.diag([-1, 1, 1, 1])

IDS = {
    "in/afni+orig.HEAD": "13658ca4c987106beed1957fcbc6b347",
    "in/analyze.hdr": "ecaa12b61fde46fdb2e60bf406d16560",
    "in/archive.zip/IM0001.dcm": "99c26bde20d945ba7597b95e8ce48fbe",
    "in/array.npy": "13658ca4c987106beed1957fcbc6b347",
    "in/classic/IM0001.dcm": "99c26bde20d945ba7597b95e8ce48fbe",
    "in/classic-series/IM0001.dcm": "bbce7dcf21ecf0b65f2d4a1d4f10fab0",
    "in/enhanced.dcm": "99c26bde20d945ba7597b95e8ce48fbe",
    "in/float.nii": "e1f6f78680d9689fe4d998140ccb94f7",
    "in/freesurfer.mgz": "6a87cf602d54b4f43453ca9cbf0843c9",
    "in/gzip.nii.gz": "13658ca4c987106beed1957fcbc6b347",
    "in/implicit/IM0001.dcm": "99c26bde20d945ba7597b95e8ce48fbe",
    "in/itk.mha": "13658ca4c987106beed1957fcbc6b347",
    "in/mirrored.nii": "9a99389668ec5f2a826c44427b2332c2",
    "in/mosaic/IM0001.dcm": "18b38e9dd4eadf97f3b07a6576b97c4e",
    "in/nifti2.nii": "13658ca4c987106beed1957fcbc6b347",
    "in/pair.hdr": "13658ca4c987106beed1957fcbc6b347",
    "in/plain.nii": "13658ca4c987106beed1957fcbc6b347",
    "in/rescaled/IM0001.dcm": "fe270870ba1483c599772f3a1325904e",
    "in/rle/IM0001.dcm": "32e96c4e3173d25713178d534642bcd9",
    "in/series.nii": "a2cd36238a6ecabdd6e6b8cd76b68fd6",
    "in/teem.nrrd": "13658ca4c987106beed1957fcbc6b347",
    "in/small.mnc": "f14feb1b92fb77f22f7b9301bf701db8",
    "in/minc1_1_scale.mnc": "6f469bf2f1b026c22504c9cfe675ff48",
    "in/phantom_varscale.PAR": "ed6e12e35710412942d6aa259c9d2c06",
    "picture.png": "c7d233c9a0d3eda37356b083ec5cc2b8",
}


def write_nifti_and_kin(folder):
    write_nifti(folder / "plain.nii", VOLUME)
    write_nifti(folder / "gzip.nii.gz", VOLUME)
    write_nifti(folder / "mirrored.nii", VOLUME, MIRRORED)
    write_nifti(folder / "series.nii", SERIES)
    write_nifti(folder / "float.nii", VOLUME.astype(np.float32))
    nibabel.Nifti2Image(VOLUME, AXIAL).to_filename(folder / "nifti2.nii")
    nibabel.Nifti1Pair(VOLUME, AXIAL).to_filename(folder / "pair.hdr")
    nibabel.AnalyzeImage(VOLUME, AXIAL).to_filename(folder / "analyze.hdr")
    nibabel.MGHImage(VOLUME, AXIAL).to_filename(folder / "freesurfer.mgz")


def write_dicom_kinds(folder):
    write_dicom_series(folder / "classic", VOLUME)
    write_dicom_series(folder / "classic-series", SERIES)
    write_dicom_series(folder / "rescaled", VOLUME, RescaleSlope=2, RescaleIntercept=-5)
    write_dicom_series(folder / "implicit", VOLUME, TransferSyntaxUID=uid.ImplicitVRLittleEndian)
    for path in write_dicom_series(folder / "rle", VOLUME):
        instance = dcmread(path)
        instance.compress(uid.RLELossless, encoding_plugin="pydicom")
        instance.save_as(path)
    write_enhanced_dicom(folder / "enhanced.dcm", VOLUME)
    write_mosaic(folder / "mosaic", SERIES)
    packed = write_dicom_series(folder.with_name("packed"), VOLUME)[0].parent
    write_zip(folder / "archive.zip", packed)


def write_other_formats(folder):
    lps = RAS_TO_LPS @ AXIAL
    geometry = {"space": "LPS", "space directions": lps[:3, :3].T, "space origin": lps[:3, 3]}
    nrrd.write(str(folder / "teem.nrrd"), VOLUME, geometry)
    image = SimpleITK.ReadImage(folder / "plain.nii")
    SimpleITK.WriteImage(image, folder / "itk.mha")
    for name in "small.mnc", "minc1_1_scale.mnc", "phantom_varscale.PAR", "phantom_varscale.REC":
        shutil.copy(Path(nibabel.__file__).parent / "tests/data" / name, folder)
    np.save(folder / "array.npy", VOLUME.T)
    (folder / "afni+orig.HEAD").write_text(
        _afni_attributes("integer", DATASET_RANK="3 1", DATASET_DIMENSIONS="32 36 9")
        + _afni_attributes("integer", BRICK_TYPES="1", ORIENT_SPECIFIC="0 3 4", SCENE_DATA="0 0 0")
        + _afni_attributes("float", DELTA="3 3 5", ORIGIN="-96 -96 -40")
        + "\ntype = string-attribute\nname = BYTEORDER_STRING\ncount = 10\n'LSB_FIRST~\n"
    )
    (folder / "afni+orig.BRIK.gz").write_bytes(gzip.compress(VOLUME.T.astype("<i2").tobytes()))
    Image.fromarray((VOLUME[..., 0] // 4).astype(np.uint8)).save(folder.with_name("picture.png"))


def _afni_attributes(kind, **values):
    return "".join(
        f"\ntype = {kind}-attribute\nname = {name}\ncount = {len(text.split())}\n{text}\n"
        for name, text in values.items()
    )


def test_every_format_keeps_its_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for write in write_nifti_and_kin, write_dicom_kinds, write_other_formats:
        write(tmp_path / "in")

    rows = scansift.scan(["in", "picture.png"], jobs=1, thumbnails=False)

    assert {row.path: row.id for row in rows} == IDS


def test_a_key_keeps_its_pseudonyms(tmp_path, monkeypatch):
    monkeypatch.setenv("SCANSIFT_PSEUDONYM_KEY", KEY)
    patient = {"PatientID": "MRN0042", "PatientName": "Made^Up", "StudyInstanceUID": "1.2.3.4"}
    write_dicom_series(tmp_path / "series", VOLUME, **patient)

    (row,) = scansift.scan(tmp_path / "series", jobs=1)

    assert (row.subject, row.session) == ("7ddeb9bd5b9b", "7d968d594691")


@pytest.mark.parametrize("version", VERSIONS)
def test_a_stored_key_gives_the_pseudonyms_that_it_gave(version, folder, monkeypatch, rows_of):
    (before,) = unpack(version, "key", folder)["scan"]
    monkeypatch.delenv("SCANSIFT_PSEUDONYM_KEY")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
    key = (folder / "config/scansift/pseudonym-key-v1").read_bytes()

    (after,) = rows_of("scan", "in")

    assert before["subject"]
    assert (after["subject"], after["session"]) == (before["subject"], before["session"])
    assert (folder / "config/scansift/pseudonym-key-v1").read_bytes() == key
