import gzip
import struct
import subprocess
import sys

import nibabel
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scansift.io import image_volume
from scansift.io.formats import blocks
from scansift.prep.digest import voxel_digest
from tests.builders import AXIAL, phantom, truncate, write_dicom_series, write_nifti
from tests.io.reading import only, outcome, voxels, with_peak_bytes

DATA = phantom((9, 8, 7))


def patch(path, offset, form, *values):
    content = bytearray(path.read_bytes())
    struct.pack_into(form, content, offset, *values)
    path.write_bytes(content)
    return path


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    kind=st.sampled_from([nibabel.Nifti1Image, nibabel.Nifti2Image]),
    order=st.sampled_from("<>"),
    dtype=st.sampled_from(["u1", "i1", "i2", "u2", "i4", "u4", "i8", "f4", "f8"]),
    suffix=st.sampled_from([".nii", ".nii.gz"]),
    form=st.sampled_from(["set_qform", "set_sform"]),
    angles=st.tuples(*[st.floats(-3.1, 3.1)] * 3),
    sizes=st.tuples(*[st.sampled_from([-2.5, -1, 0.4, 3])] * 3),
)
def test_voxels_and_geometry_are_nibabels(
    tmp_path_factory, kind, order, dtype, suffix, form, angles, sizes
):
    path = tmp_path_factory.mktemp("nifti") / f"a{suffix}"
    image = kind(phantom((5, 4, 3, 2)) / 7, None, kind.header_class(endianness=order), dtype=dtype)
    rotation = nibabel.eulerangles.euler2mat(*angles)
    getattr(image, form)(nibabel.affines.from_matvec(rotation * sizes, [1, 2, 3]), code=1)
    image.header.set_zooms((*np.abs(sizes), 1))
    image.to_filename(path)

    volume, reference = only(path), nibabel.load(path)

    np.testing.assert_allclose(voxels(volume), reference.get_fdata(), atol=1e-3)
    np.testing.assert_allclose(volume.affine, reference.affine, atol=5e-3)
    assert volume.doubts + volume.notes == ()


@pytest.mark.parametrize("axis", range(3))
def test_slices_come_across_any_axis_in_the_order_asked(tmp_path, axis):
    slices = only(write_nifti(tmp_path / "a.nii.gz", DATA)).read(axis, [4, 1], 0)

    assert slices.dtype == np.float32
    np.testing.assert_array_equal(slices, np.moveaxis(DATA, axis, 0)[[4, 1]])


@pytest.mark.parametrize(
    ("slope", "intercept", "expected"),
    [(2, -1024, DATA * 2 - 1024), (0, 5, DATA), (np.nan, np.nan, DATA), (2, np.nan, DATA * 2)],
)
def test_scl_slope_applies_unless_it_is_unset(tmp_path, slope, intercept, expected):
    path = patch(write_nifti(tmp_path / "a.nii", DATA), 112, "<2f", slope, intercept)

    np.testing.assert_array_equal(voxels(only(path)), expected)


def test_absent_qform_and_sform_keep_the_voxel_size_and_are_noted(tmp_path):
    volume = only(write_nifti(tmp_path / "a.nii", DATA, qform_code=0, sform_code=0))

    np.testing.assert_allclose(volume.affine, np.diag([-3, 3, 5, 1]))
    assert "no orientation" in volume.notes[0]


@pytest.mark.parametrize(("degrees", "doubts"), [(10, 0), (90, 1), (180, 1)])
def test_sform_wins_a_conflict_which_is_a_doubt_if_axes_change(tmp_path, degrees, doubts):
    turn = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(x=np.radians(degrees)))
    image = nibabel.Nifti1Image(DATA, AXIAL)
    image.header.set_qform(turn @ AXIAL, code=1)
    image.to_filename(tmp_path / "a.nii")

    volume = only(tmp_path / "a.nii")

    np.testing.assert_allclose(volume.affine, AXIAL)
    assert (len(volume.doubts), len(volume.notes)) == (doubts, 1 - doubts)
    assert "qform" in (volume.doubts + volume.notes)[0]


def test_qform_stands_in_for_an_sform_of_zeros(tmp_path):
    zeros = dict.fromkeys(["srow_x", "srow_y", "srow_z"], 0)

    volume = only(write_nifti(tmp_path / "a.nii", DATA, qform_code=1, **zeros))

    np.testing.assert_allclose(volume.affine, AXIAL, atol=1e-5)


def test_sheared_axes_are_kept(tmp_path):
    sheared = AXIAL.copy()
    sheared[1, 2] = 1.5

    np.testing.assert_allclose(only(write_nifti(tmp_path / "a.nii", DATA, sheared)).affine, sheared)


def test_zero_voxel_size_is_a_doubt_that_names_it(tmp_path):
    volume = only(write_nifti(tmp_path / "a.nii", DATA, srow_z=[0, 0, 0, -40]))

    np.testing.assert_allclose(volume.affine[:3, :3], np.diag([-3, -3, 1]))
    assert volume.doubts == volume.assumed
    assert "3 x 3 x 0 mm" in volume.doubts[0]


def test_single_slice_needs_no_thickness(tmp_path):
    assert only(write_nifti(tmp_path / "a.nii", DATA[..., 0], srow_z=[0, 0, 0, 0])).doubts == ()


@pytest.mark.parametrize("qform_code", [0, 1])
@pytest.mark.parametrize(
    ("sform_mm", "pixdim", "read_mm", "doubt"),
    [
        ([1, 1, 1], [0.65, 0.65, 6.4], [0.65, 0.65, 6.4], "1 x 1 x 1 mm, but pixdim gives 0.65 x"),
        ([1, 1, 1], [1, 1, 1.2], [1, 1, 1.2], "pixdim gives 1 x 1 x 1.2 mm"),
        ([3, 3, 5], [1, 1, 1], [3, 3, 5], "3 x 3 x 5 mm, but pixdim gives 1 x 1 x 1 mm"),
        ([3.3, 2.9, 5.5], [3, 3, 5], [3.3, 2.9, 5.5], None),
    ],
)
def test_sform_is_held_to_pixdim_beyond_what_registration_scales(
    tmp_path, qform_code, sform_mm, pixdim, read_mm, doubt
):
    fields = {"pixdim": [1, *pixdim, 1, 1, 1, 1], "qform_code": qform_code}

    volume = only(write_nifti(tmp_path / "a.nii", DATA, np.diag([*sform_mm, 1]), **fields))

    np.testing.assert_allclose(np.diag(volume.affine)[:3], read_mm, rtol=1e-6)
    assert [doubt in each for each in volume.assumed] == [True] * bool(doubt)
    assert volume.doubts == volume.assumed


@pytest.mark.parametrize(("code", "factor", "notes"), [(1, 1e-3, 0), (3, 1e3, 0), (1, 1, 1)])
def test_metres_and_microns_become_millimetres_unless_absurd(tmp_path, code, factor, notes):
    stored = np.diag([factor] * 3 + [1]) @ AXIAL

    volume = only(write_nifti(tmp_path / "a.nii", DATA, stored, xyzt_units=code))

    np.testing.assert_allclose(volume.affine, AXIAL, rtol=1e-5)
    assert len(volume.notes) == notes


@pytest.mark.parametrize(
    ("shape", "spatial", "count", "doubts"),
    [
        ((9, 8), (9, 8, 1), 1, 0),
        ((9, 8, 7, 1, 1), (9, 8, 7), 1, 0),
        ((9, 8, 1, 4), (9, 8, 1), 4, 0),
        ((9, 8, 7, 1, 3), (9, 8, 7), 3, 1),
        ((9, 8, 7, 2, 3), (9, 8, 7), 6, 0),
    ],
)
def test_any_rank_is_read_and_a_vector_field_is_a_doubt(tmp_path, shape, spatial, count, doubts):
    data = phantom(shape)
    path = write_nifti(tmp_path / "a.nii.gz", data)

    for volume in only(path), image_volume(nibabel.load(path)):
        assert (volume.shape, volume.volumes, len(volume.doubts)) == (spatial, count, doubts)
        np.testing.assert_array_equal(voxels(volume).ravel("F"), data.ravel("F"))


@pytest.mark.parametrize(("blue", "colour"), [(1, False), (0, True)])
def test_rgb_is_read_as_brightness_and_real_colour_is_told(tmp_path, blue, colour):
    rgb = np.zeros(DATA.shape, [("R", "u1"), ("G", "u1"), ("B", "u1")])
    rgb["R"], rgb["G"], rgb["B"] = DATA // 4, DATA // 4, DATA // 4 * blue

    volume = only(write_nifti(tmp_path / "a.nii", rgb))

    np.testing.assert_allclose(voxels(volume), DATA // 4 * (0.886 + 0.114 * blue), rtol=1e-5)
    assert volume.colour == len(volume.notes) == colour


def test_complex_voxels_are_read_as_magnitude(tmp_path):
    volume = only(write_nifti(tmp_path / "a.nii", (DATA * (0.6 + 0.8j)).astype(np.complex64)))

    np.testing.assert_allclose(voxels(volume), DATA, rtol=1e-5)
    assert "magnitude" in volume.notes[0]


def test_nan_and_infinite_voxels_are_read_as_zero(tmp_path):
    data, expected = DATA.astype(np.float64), DATA.copy()
    data[:4, 1, 1], expected[:4, 1, 1] = [np.nan, np.inf, -np.inf, 1e300], 0

    volume = only(write_nifti(tmp_path / "a.nii", data))

    np.testing.assert_array_equal(voxels(volume), expected)
    assert "NaN" in volume.notes[0]


def test_all_zero_image_is_read(tmp_path):
    assert not voxels(only(write_nifti(tmp_path / "a.nii.gz", np.zeros_like(DATA)))).any()


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz"])
@pytest.mark.parametrize("keep", [0.002, 0.6, 0.9999])
def test_file_cut_anywhere_is_an_error_even_after_its_first_volume(tmp_path, suffix, keep):
    path = truncate(write_nifti(tmp_path / f"a{suffix}", phantom((30, 30, 9, 4))), keep)

    assert outcome(path).startswith("error: The file is cut short")


def test_failed_checksum_is_an_error(tmp_path):
    assert "checksum" in outcome(patch(write_nifti(tmp_path / "a.nii.gz"), -8, "<I", 1))


def test_content_decides_whatever_the_name_and_however_it_was_gzipped(tmp_path):
    plain = write_nifti(tmp_path / "a.nii", DATA).read_bytes()
    variants = {
        "UPPER.NII.GZ": gzip.compress(plain),
        "inflated.nii.gz": plain,
        "gzipped.nii": gzip.compress(plain),
        "members.nii.gz": gzip.compress(plain[:700]) + gzip.compress(plain[700:]) + bytes(9),
        "no extension": plain,
        "頭 é #1.nii": plain,
    }
    for name, content in variants.items():
        (tmp_path / name).write_bytes(content)
        np.testing.assert_array_equal(voxels(only(tmp_path / name)), DATA)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("dim", "cause"),
    [
        ((3, 4000, 4000, 3200), "past the limit"),
        ((4, 512, 512, 200, 1000), "cut short"),
        ((5, 9, 8, 7, 30000, 30000), "past the limit"),
        ((3, -9, -8, 7), "empty"),
        ((9, 9, 8, 7), "damaged"),
        ((1, 504), "not an image"),
    ],
)
def test_absurd_header_is_refused_without_allocating(tmp_path, pack, dim, cause):
    path = patch(write_nifti(tmp_path / "a.nii", DATA), 40, f"<{len(dim)}h", *dim)
    path.write_bytes(pack(path.read_bytes()))

    said, peak = with_peak_bytes(lambda: outcome(path))

    assert cause in said
    assert peak < 2**22


def test_long_series_is_read_a_volume_at_a_time(tmp_path, monkeypatch):
    data = np.random.default_rng(0).integers(0, 4, (64, 64, 32, 60), np.int16)
    path = write_nifti(tmp_path / "a.nii.gz", data)
    monkeypatch.setattr(blocks, "KEPT_BYTES", data.nbytes // 20)

    def read_some():
        volume = only(path)
        return [volume.read(2, [5], each)[0] for each in (0, 2, 3, 59, 30)]

    slices, peak = with_peak_bytes(read_some)

    np.testing.assert_array_equal(np.stack(slices, axis=-1), data[:, :, 5, [0, 2, 3, 59, 30]])
    assert peak < data.nbytes / 4


def test_same_voxels_share_a_digest_and_one_changed_voxel_breaks_it(tmp_path):
    data = phantom((9, 8, 20, 2))
    changed = data.copy()
    changed[8, 7, 19, 1] += 1
    files = {"a.nii": data, "b.nii.gz": data.astype(np.float64), "c.nii": changed}

    a, b, c = (voxel_digest(only(write_nifti(tmp_path / n, d))) for n, d in files.items())

    assert a == b != c


def test_image_in_memory_keeps_an_affine_that_was_changed_in_place():
    image = nibabel.Nifti1Image(DATA, AXIAL.copy())
    image.affine[0, 0] = 2

    assert image_volume(image).affine[0, 0] == 2


def test_nifti_and_plain_dicom_are_read_without_heavy_imports(tmp_path):
    write_nifti(tmp_path / "a.nii.gz")
    write_dicom_series(tmp_path / "series", DATA)
    program = f"""
import sys
from scansift import io
from scansift.prep.digest import voxel_digest
with io.find_scans([{str(tmp_path)!r}]) as found:
    print(len([voxel_digest(io.open_volume(scan)) for scan in found.scans]))
print(sorted({{"nibabel", "pydicom", "PIL", "scipy", "gdcm", "nrrd"}} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"2", b"[]"]
