import gzip
import shutil
import sys
from io import StringIO
from pathlib import Path

import h5py
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
from PIL import Image

from scansift.io import find_scans
from scansift.io.formats import blocks
from tests.builders import AXIAL, RAS_TO_LPS, phantom, truncate, write_nifti
from tests.io.reading import only, outcome, outcomes, voxels, with_peak_bytes

NIBABEL_DATA = Path(nibabel.__file__).parent / "tests/data"
DATA = phantom((9, 8, 7, 2))
OBLIQUE = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.3, 0.2, 1)) @ AXIAL
PICTURE = (phantom((40, 30, 1))[..., 0] // 4).astype(np.uint8)


def write_nrrd(path, data=DATA, **header):
    lps = RAS_TO_LPS @ AXIAL
    geometry = {
        "space": "left-posterior-superior",
        "space directions": [[np.nan] * 3, *lps[:3, :3].T],
        "space origin": lps[:3, 3],
    }
    nrrd.write(str(path), np.moveaxis(data, -1, 0), geometry | header)
    return path


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (nibabel.Nifti1Pair, "a.hdr"),
        (nibabel.Nifti2Pair, "a.img.gz"),
        (nibabel.Nifti1Pair, "A.HDR"),
        (nibabel.MGHImage, "a.mgz"),
        (nibabel.MGHImage, "a.mgh"),
        (nibabel.MGHImage, "A.MGZ"),
    ],
)
def test_pairs_and_mgh_give_their_voxels_and_geometry(tmp_path, kind, name):
    kind(DATA, AXIAL).to_filename(tmp_path / name.lower())
    for file in list(tmp_path.iterdir()) if name.isupper() else ():
        file.rename(file.with_name(file.name.upper()))

    for path in tmp_path, tmp_path / name:
        volume = only(path)
        np.testing.assert_array_equal(voxels(volume), DATA)
        np.testing.assert_allclose(volume.affine, AXIAL, atol=1e-4)


def test_analyze_is_one_scan_of_two_files_whose_orientation_is_noted(tmp_path):
    nibabel.AnalyzeImage(DATA, AXIAL).to_filename(tmp_path / "a.hdr")
    (tmp_path / "a.img.gz").write_bytes(gzip.compress((tmp_path / "a.img").read_bytes()))
    (tmp_path / "a.img").unlink()
    (tmp_path / "a.mat").write_text("1 0 0 0\n")

    with find_scans([tmp_path]) as found:
        assert [len(scan.files) for scan in found.entries] == [2]
    np.testing.assert_array_equal(voxels(only(tmp_path)), DATA)
    assert "no orientation" in only(tmp_path).notes[0]


@pytest.mark.parametrize("lost", [".hdr", ".img"])
def test_half_a_pair_names_the_missing_half(tmp_path, lost):
    nibabel.Nifti1Pair(DATA, AXIAL).to_filename(tmp_path / "a.hdr")
    (tmp_path / f"a{lost}").unlink()

    assert outcome(tmp_path).startswith(f"error: The {lost} file")


@pytest.mark.parametrize("name", ["small.mnc", "minc1_1_scale.mnc", "phantom_varscale.PAR"])
def test_minc_and_parrec_are_read_as_nibabel_reads_them(name):
    volume, reference = only(NIBABEL_DATA / name), nibabel.load(NIBABEL_DATA / name)

    np.testing.assert_allclose(voxels(volume), reference.get_fdata(), rtol=1e-5)
    np.testing.assert_allclose(volume.affine, reference.affine)


@pytest.mark.parametrize("name", ["minc1_4d.mnc", "minc2_4d.mnc"])
def test_minc_time_axis_comes_last(name):
    reference = np.moveaxis(nibabel.load(NIBABEL_DATA / name).get_fdata(), 0, -1)

    np.testing.assert_allclose(voxels(only(NIBABEL_DATA / name)), reference, rtol=1e-5)


def test_parrec_of_two_echoes_is_a_doubt(tmp_path):
    header = (NIBABEL_DATA / "T1_dual_echo.PAR").read_text()
    (tmp_path / "a.PAR").write_text(header)
    (tmp_path / "a.REC").write_bytes(
        bytes(
            2 * np.prod(nibabel.parrec.PARRECHeader.from_fileobj(StringIO(header)).get_data_shape())
        )
    )

    assert "several echoes" in only(tmp_path).doubts[0]


def test_minc_that_links_to_another_file_is_refused(tmp_path):
    (tmp_path / "a.mnc").write_bytes((NIBABEL_DATA / "small.mnc").read_bytes())
    with h5py.File(tmp_path / "a.mnc", "a") as file:
        image = "minc-2.0/image"
        del file[image]
        file[image] = h5py.ExternalLink(NIBABEL_DATA / "small.mnc", image)

    assert "outside itself" in outcome(tmp_path)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("a.nrrd", "gzip"), ("a.nrrd", "bzip2"), ("a.nrrd", "raw"), ("a.nhdr", "gzip")],
)
def test_nrrd_gives_its_voxels_and_geometry(tmp_path, name, encoding):
    volume = only(write_nrrd(tmp_path / name, encoding=encoding))

    np.testing.assert_array_equal(voxels(volume), DATA)
    np.testing.assert_allclose(volume.affine, AXIAL)


def test_nrrd_with_only_spacings_keeps_them(tmp_path):
    nrrd.write(str(tmp_path / "a.nrrd"), DATA[..., 0], {"spacings": [1, 2, 3]})

    volume = only(tmp_path)

    np.testing.assert_allclose(np.abs(volume.affine), np.diag([1, 2, 3, 1]))
    assert "no orientation" in volume.notes[0]


def test_nrrd_header_cannot_name_a_file_elsewhere(tmp_path):
    (tmp_path / "in").mkdir()
    header = write_nrrd(tmp_path / "a.nhdr", encoding="raw").read_text()
    (tmp_path / "in/a.nhdr").write_text(header.replace("a.raw", "../a.raw"))

    assert "must lie beside it" in outcome(tmp_path / "in")


def test_every_format_says_when_it_is_cut_short(tmp_path):
    nibabel.MGHImage(DATA, AXIAL).to_filename(tmp_path / "a.mgz")
    nibabel.Nifti1Pair(DATA, AXIAL).to_filename(tmp_path / "b.hdr")
    write_nrrd(tmp_path / "c.nrrd")
    write_nrrd(tmp_path / "d.nrrd", encoding="raw")
    for name in "a.mgz", "b.img", "c.nrrd", "d.nrrd":
        truncate(tmp_path / name, 0.9)

    assert ["cut short" in each for each in outcomes(tmp_path).values()] == [True] * 4


def test_npy_holds_slices_first_and_has_no_geometry(tmp_path):
    np.save(tmp_path / "a.npy", DATA[..., 0].T)

    volume = only(tmp_path)

    np.testing.assert_array_equal(voxels(volume), DATA[..., 0])
    assert volume.affine is None


@pytest.mark.parametrize("array", [np.arange(9), np.array([[{}] * 3] * 3), np.full((3, 3), "a")])
def test_npy_that_is_no_image_is_an_error_and_is_never_unpickled(tmp_path, array):
    np.save(tmp_path / "a.npy", array)

    assert outcome(tmp_path).startswith("error")


@pytest.mark.parametrize(
    ("name", "mode"), [("a.png", "L"), ("a.png", "RGB"), ("a.JPG", "RGB"), ("a.tif", "I;16")]
)
def test_picture_is_read_when_named_and_skipped_in_a_folder(tmp_path, name, mode):
    Image.fromarray(PICTURE.T).convert(mode).save(tmp_path / name)

    volume = only(tmp_path / name)

    assert np.abs(voxels(volume)[..., 0] - PICTURE).mean() < (15 if name == "a.JPG" else 1e-3)
    assert (volume.affine, volume.doubts) == (None, ())
    assert outcome(tmp_path).startswith("skipped: A picture")
    assert list(outcomes(tmp_path, tmp_path / name).values()) == ["scan"]


def test_pages_of_a_tiff_are_slices(tmp_path):
    first, *rest = (Image.fromarray(PICTURE.T // each) for each in (1, 2, 3))
    first.save(tmp_path / "a.tiff", save_all=True, append_images=rest)

    np.testing.assert_array_equal(voxels(only(tmp_path / "a.tiff"))[..., 2], PICTURE // 3)


def test_cifti_is_skipped():
    assert outcome(NIBABEL_DATA / "row_major.dconn.nii").startswith("skipped: This is a CIFTI")


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("name", ["a.mha", "a.mhd", "a.nrrd", "a.nhdr"])
@pytest.mark.parametrize("kind", ["volume", "series", "vectors"])
def test_what_itk_writes_gives_its_voxels_and_geometry(tmp_path, name, compressed, kind):
    data = DATA[..., 0] if kind == "volume" else DATA
    image = SimpleITK.ReadImage(write_nifti(tmp_path / "source.nii", data, OBLIQUE))
    if kind == "vectors":
        image = SimpleITK.Compose([image[..., 0], image[..., 1]])
    SimpleITK.WriteImage(image, tmp_path / name, compressed)

    volume = only(tmp_path / name)

    np.testing.assert_array_equal(voxels(volume), data)
    np.testing.assert_allclose(volume.affine, OBLIQUE, atol=1e-4)


def test_metaimage_may_be_big_endian_after_a_foreign_header(tmp_path):
    (tmp_path / "a.raw").write_bytes(b"header" + DATA[..., 0].astype(">i2").tobytes("F"))
    (tmp_path / "a.mhd").write_text(
        "NDims = 3\nDimSize = 9 8 7\nElementType = MET_SHORT\nElementByteOrderMSB = True\n"
        "ElementSize = 1 2 3\nHeaderSize = -1\nElementDataFile = a.raw\n"
    )

    volume = only(tmp_path)

    np.testing.assert_array_equal(voxels(volume), DATA[..., 0])
    assert "no orientation" in volume.assumed[0]


@pytest.mark.parametrize("compressed", [False, True])
def test_metaimage_that_is_cut_short_or_leads_elsewhere_is_an_error(tmp_path, compressed):
    for name in "a.mha", "b.mhd":
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(DATA[..., 0]), tmp_path / name, compressed)
    header = tmp_path / "b.mhd"
    header.write_text(header.read_text().replace("= b.", "= ../b."))

    assert "cut short" in outcome(truncate(tmp_path / "a.mha", 0.9))
    assert "must lie beside it" in outcome(header)


@pytest.mark.parametrize("name", ["example4d+orig", "scaled+tlrc"])
def test_afni_is_read_as_nibabel_reads_it(tmp_path, name):
    for file in NIBABEL_DATA.glob(f"{name}.*"):
        shutil.copy(file, tmp_path)

    volume, reference = only(tmp_path), nibabel.load(tmp_path / f"{name}.HEAD")

    np.testing.assert_allclose(voxels(volume), reference.get_fdata().squeeze(), rtol=1e-5)
    np.testing.assert_allclose(volume.affine, reference.affine)


@pytest.mark.parametrize("space", ["left-posterior-superior-time", "LPST"])
def test_nrrd_in_a_space_with_time_keeps_its_orientation(tmp_path, space):
    lps = RAS_TO_LPS @ AXIAL
    steps = [[0, 0, 0, 2], *np.pad(lps[:3, :3].T, [(0, 0), (0, 1)])]
    timed = {"space": space, "space directions": steps, "space origin": [*lps[:3, 3], 0]}

    volume = only(write_nrrd(tmp_path / "a.nrrd", **timed))

    np.testing.assert_array_equal(voxels(volume), DATA)
    np.testing.assert_allclose(volume.affine, AXIAL)
    assert volume.notes == ()


def test_long_nrrd_series_is_read_some_volumes_at_a_time(tmp_path, monkeypatch):
    data = np.zeros((64, 64, 8, 200), np.int16) + np.arange(200, dtype=np.int16)
    path = write_nrrd(tmp_path / "a.nrrd", data, encoding="gzip")
    monkeypatch.setattr(blocks, "KEPT_BYTES", 2**20)
    monkeypatch.setattr(blocks, "_CHUNK_BYTES", 2**18)

    corners, peak = with_peak_bytes(
        lambda: [only(path).read(2, [3], each)[0, 0, 0] for each in (0, 199)]
    )

    assert corners == [0, 199]
    assert peak < data.nbytes / 2


@pytest.mark.parametrize("skipped", [b"", b"line skip: 1\n"])
def test_nrrd_that_inflates_far_past_its_size_is_refused_in_little_memory(tmp_path, skipped):
    header = b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 9 8 7\nencoding: gzip\n" + skipped
    stream = gzip.compress(bytes(2**26), 1)
    (tmp_path / "a.nrrd").write_bytes(header + b"\n" + b"a line\n" * bool(skipped) + stream)

    said, peak = with_peak_bytes(lambda: outcome(tmp_path))

    assert "far more data" in said
    assert peak < 2**23


@pytest.mark.parametrize("tail", [b"\n", b"\x1f", b"written by some script" * 9, bytes(9)])
@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.mgz"])
@pytest.mark.parametrize("kept_bytes", [2**20, 1])
def test_bytes_after_a_gzip_stream_are_ignored(tmp_path, monkeypatch, name, tail, kept_bytes):
    monkeypatch.setattr(blocks, "KEPT_BYTES", kept_bytes)
    path = tmp_path / name
    write_nrrd(path) if name == "a.nrrd" else nibabel.save(nibabel.Nifti1Image(DATA, AXIAL), path)
    path.write_bytes(path.read_bytes() + tail)

    np.testing.assert_array_equal(voxels(only(path)), DATA)


@pytest.mark.parametrize(
    "start",
    [b"\2\0\5\0\4\0\0\0", b"\x08\0\5\0CS\n\0", b"\0\x08\0\5UI\2\0", b"\x1f\x8b\x08\0", b"BZh9"],
)
def test_voxels_that_begin_like_dicom_or_gzip_are_voxels(tmp_path, start):
    data = DATA.copy()
    data[: len(start) // 2, 0, 0, 0] = np.frombuffer(start, "<i2")
    nibabel.Nifti1Pair(data, AXIAL).to_filename(tmp_path / "a.hdr")

    np.testing.assert_array_equal(voxels(only(tmp_path)), data)


def edited(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))
    return path


def write_afni(folder, data=DATA, order="MSB_FIRST", **attributes):
    """Sagittal slices of 2 x 3 x 4 mm, with only the attributes that every AFNI file has."""
    attributes = {
        "DATASET_RANK": [3, data.shape[3]],
        "DATASET_DIMENSIONS": data.shape[:3],
        "ORIENT_SPECIFIC": [3, 5, 1],
        "ORIGIN": [-10, 20, 30],
        "DELTA": [2, -3, -4],
    } | attributes
    text = f"type = string-attribute\nname = BYTEORDER_STRING\ncount = 10\n'{order}~\n" * bool(
        order
    )
    for name, values in attributes.items():
        text += f"type = float-attribute\nname = {name}\ncount = {len(values)}\n"
        text += " ".join(map(str, values)) + "\n"
    (folder / "a+orig.HEAD").write_text(text)
    (folder / "a+orig.BRIK").write_bytes(data.astype(">i2").tobytes("F"))
    return folder / "a+orig.HEAD"


def test_afni_needs_no_matrix_and_scales_each_volume(tmp_path):
    volume = only(write_afni(tmp_path, BRICK_FLOAT_FACS=[0, 0.5]))

    np.testing.assert_array_equal(voxels(volume), DATA * [1, 0.5])
    np.testing.assert_array_equal(
        volume.affine[:3], [[0, 0, 4, -30], [-2, 0, 0, 10], [0, -3, 0, 20]]
    )
    assert volume.doubts == volume.notes == ()
    assert "byte order" in only(write_afni(tmp_path, order=None)).doubts[0]


def unplaced_mgh(folder):
    nibabel.MGHImage(DATA, AXIAL).to_filename(path := folder / "a.mgh")
    path.write_bytes(path.read_bytes()[:28] + bytes(2) + path.read_bytes()[30:])


def pair_without_voxel_size(folder):
    image = nibabel.Nifti1Pair(DATA, None)
    image.set_qform(AXIAL, "scanner")
    image.to_filename(folder / "a.hdr")
    edited(folder / "a.hdr", np.float32(5).tobytes(), bytes(4))


def parrec_off_its_plan(folder):
    for file in NIBABEL_DATA.glob("phantom_varscale.*"):
        shutil.copy(file, folder)
    edited(folder / "phantom_varscale.PAR", b":   -13.265", b":   13.265")


def itk_image(path):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(DATA[..., 0]), path)
    return path


MADE_UP = {
    "mgh": unplaced_mgh,
    "pair": pair_without_voxel_size,
    "par": parrec_off_its_plan,
    "minc": lambda at: shutil.copy(NIBABEL_DATA / "minc1-no-att.mnc", at),
    "qform": lambda at: write_nifti(at / "a.nii", DATA, sform_code=0, qform_code=1, quatern_b=2),
    "mha letters": lambda at: edited(itk_image(at / "a.mha"), b"= RAI", b"= LPI"),
    "nrrd step": lambda at: edited(itk_image(at / "a.nrrd"), b"(0,0,1)", b"(0,0,0)"),
    "nrrd unit": lambda at: write_nrrd(at / "a.nrrd", **{"space units": ["pixel"] * 3}),
    "nrrd axes": lambda at: nrrd.write(
        str(at / "a.nrrd"), DATA, {"space": "RAS", "spacings": [2] * 4}
    ),
    "afni sign": lambda at: write_afni(at, DELTA=[2, 3, 4]),
    "afni flip": lambda at: write_afni(at, IJK_TO_DICOM_REAL=[0, 0, 4, 0, 2, 0, 0, 0, 0, -3, 0, 0]),
    "afni size": lambda at: write_afni(
        at, IJK_TO_DICOM_REAL=[0, 0, -1, 0, 1, 0, 0, 0, 0, -1, 0, 0]
    ),
}


@pytest.mark.parametrize("write", MADE_UP.values(), ids=MADE_UP)
def test_a_geometry_that_is_a_default_or_in_conflict_is_unfit_to_be_filed(tmp_path, write):
    write(tmp_path)

    assert only(tmp_path).assumed


@pytest.mark.parametrize(
    ("name", "before", "line", "size_mm"),
    [
        ("a.nrrd", b"kinds", 'space units: "µm" "µm" "µm"', 0.001),
        ("a.nrrd", b"kinds", 'space units: "Microns" "um" "um"', 0.001),
        ("a.mha", b"DimSize", "DistanceUnits = cm", 10),
    ],
)
def test_a_stated_unit_is_converted(tmp_path, name, before, line, size_mm):
    volume = only(edited(itk_image(tmp_path / name), before, f"{line}\n".encode() + before))

    np.testing.assert_allclose(np.abs(volume.affine.diagonal()[:3]), size_mm)


@pytest.mark.parametrize("factor", [0.001, 1000])
def test_metres_or_microns_passed_off_as_millimetres_are_a_doubt(tmp_path, factor):
    write_nifti(tmp_path / "a.nii", DATA, np.diag([factor] * 3 + [1]) @ AXIAL)

    assert "which no scan has" in only(tmp_path).doubts[0]


def test_nrrd_finds_a_data_file_whose_name_is_not_ascii(tmp_path):
    assert outcome(itk_image(tmp_path / "Łódź.nhdr")) == "scan"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_volumes_that_the_header_does_not_count_are_a_doubt(tmp_path, pack):
    data = phantom((20, 20, 8, 3))
    header = write_nifti(tmp_path / "a.nii", data[..., :2]).read_bytes()[:352]
    (tmp_path / "a.nii").write_bytes(pack(header + data.tobytes("F")))

    assert "a volume more" in only(tmp_path).doubts[0]


def test_minc_2_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)

    assert "pip install 'scansift[minc]'" in outcome(NIBABEL_DATA / "small.mnc")


def test_error_quotes_nothing_of_a_header(tmp_path):
    (tmp_path / "a.nrrd").write_text("NRRD0004\ntype: Secret Name\nsizes: Secret Name\n\n")

    assert outcome(tmp_path).startswith("error")
    assert "Secret" not in outcome(tmp_path)
