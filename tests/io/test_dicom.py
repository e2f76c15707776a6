import gzip
import itertools
import random
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid

from scansift.io import find_scans, open_volume
from scansift.io.dicom import files, tags
from tests.builders import (
    AXIAL,
    dataset,
    phantom,
    truncate,
    write_dicom_series,
    write_enhanced_dicom,
    write_mosaic,
)
from tests.io.reading import only, outcome, outcomes, volumes, voxels

PYDICOM_DATA = Path(pydicom.__file__).parent / "data/test_files"
DATA = phantom((6, 5, 7))
SERIES = phantom((6, 5, 4, 3))
SAGITTAL = AXIAL[[2, 0, 1, 3]]
ONE_SERIES = {"SeriesInstanceUID": "1.2.3"}
seeded = settings(max_examples=25, derandomize=True, deadline=None, database=None)


@seeded
@given(
    angles=st.tuples(*[st.floats(-3.2, 3.2)] * 3),
    step=st.sampled_from([-4, -0.5, 0.3, 7]),
    tilt=st.sampled_from([0, 0.3]),
    enhanced=st.booleans(),
)
def test_every_voxel_lands_where_it_was_acquired(tmp_path_factory, angles, step, tilt, enhanced):
    folder = tmp_path_factory.mktemp("dicom")
    axes = nibabel.eulerangles.euler2mat(*angles) @ [[0.8, 0, 0], [0, 1.7, tilt], [0, 0, step]]
    affine = nibabel.affines.from_matvec(axes, [10, -20, 30])
    data = np.arange(60, dtype=np.int16).reshape(5, 4, 3)
    (write_enhanced_dicom if enhanced else write_dicom_series)(folder / "a", data, affine)

    volume = only(folder)

    def positions(voxels, affine):
        return nibabel.affines.apply_affine(affine, np.argwhere(voxels >= 0))[voxels.argsort(None)]

    np.testing.assert_allclose(
        positions(voxels(volume), volume.affine), positions(data, affine), atol=1e-3
    )
    assert np.linalg.det(volume.affine) > 0
    assert volume.doubts + volume.notes == ()


@seeded
@given(
    sizes=st.lists(st.tuples(st.integers(1, 4), st.integers(1, 2)), min_size=1, max_size=3),
    apart_by=st.sampled_from(["SeriesInstanceUID", "EchoTime", "PatientID"]),
    instance_number=st.sampled_from([{}, {"InstanceNumber": 1}, {"InstanceNumber": None}]),
    seed=st.integers(0, 99),
)
def test_stacks_survive_any_names_folders_and_copies(
    tmp_path_factory, sizes, apart_by, instance_number, seed
):
    source, mixed = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("mixed")
    stacks = [phantom((4, 3, *size), seed=number) for number, size in enumerate(sizes)]
    files = []
    for number, data in enumerate(stacks):
        given = ONE_SERIES | instance_number | {apart_by: str(number + 1)}
        files += write_dicom_series(source / str(number), data, **given)
    chance = random.Random(seed)
    copies = chance.choices(files, k=2)
    for file in files + copies:
        (folder := mixed / chance.choice("abc")).mkdir(exist_ok=True)
        shutil.copy(file, folder / str(chance.getrandbits(48)))

    with find_scans([mixed]) as found:
        read = [voxels(open_volume(scan)) for scan in found.entries]

    assert sorted(each.ravel().tolist() for each in read) == sorted(
        each.ravel().tolist() for each in stacks
    )
    assert sum(len(scan.files) for scan in found.scans) == len(files)
    assert found.ignored == {"copies of DICOM instances": 2}


@pytest.mark.parametrize("axis", range(3))
def test_slices_come_across_any_axis_each_with_its_own_rescale(tmp_path, axis):
    write_dicom_series(tmp_path, DATA, RescaleSlope=lambda k, _: k + 1, RescaleIntercept=-1024)

    slices = only(tmp_path).read(axis, [4, 1], 0)

    assert slices.dtype == np.float32
    expected = DATA * np.arange(1, 8) - 1024
    np.testing.assert_array_equal(slices, np.moveaxis(expected, axis, 0)[[4, 1]])


def test_only_the_slices_asked_for_are_opened(tmp_path):
    files = write_dicom_series(tmp_path, DATA)
    volume = only(tmp_path)
    for file in files[1:]:
        file.unlink()

    np.testing.assert_array_equal(volume.read(2, [0], 0)[0], DATA[..., 0])


@pytest.mark.parametrize(
    "other",
    [
        {"affine": SAGITTAL},
        {"data": DATA[:4]},
        {"PixelSpacing": [1, 1]},
        {"ImageType": ["ORIGINAL", "PRIMARY", "P"]},
        {"ImageType": ["ORIGINAL", "PRIMARY", "SW_M_FFE", "SW_M", "FFE"]},
        {"ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"]},
    ],
)
def test_planes_matrices_and_components_of_one_series_are_separate_stacks(tmp_path, other):
    write_dicom_series(tmp_path, DATA, **ONE_SERIES)
    write_dicom_series(tmp_path, **{"data": DATA, "prefix": "other"} | ONE_SERIES | other)

    assert [(each.shape[2], each.volumes) for each in volumes(tmp_path)] == [(7, 1), (7, 1)]


@pytest.mark.parametrize(
    "quirk",
    [
        {"ImageOrientationPatient": lambda k, _: [1, k * 1e-4, 0, -k * 1e-4, 1, 0]},
        {"ImageType": lambda k, _: ["ORIGINAL", "PRIMARY", "AXIAL", *["ADD"] * (k > 3)]},
        {"SOPInstanceUID": "1.2.4"},
        {"SeriesInstanceUID": None},
        {"SeriesNumber": lambda k, _: k},
        {"TransferSyntaxUID": uid.ImplicitVRLittleEndian},
        {"TransferSyntaxUID": uid.DeflatedExplicitVRLittleEndian},
        {"IconImageSequence": [dataset(Rows=2, Columns=2, BitsAllocated=8, PixelData=b"icon")]},
    ],
)
def test_quirks_do_not_split_or_change_a_stack(tmp_path, quirk):
    write_dicom_series(tmp_path, DATA, **quirk)

    np.testing.assert_array_equal(voxels(only(tmp_path)), DATA)


@pytest.mark.parametrize(
    ("lost", "doubt"), [([3], "A slice is missing"), ([2, 3], "2 slices are missing")]
)
def test_missing_slices_are_a_doubt(tmp_path, lost, doubt):
    files = write_dicom_series(tmp_path, DATA)
    for index in lost:
        files[index].unlink()

    assert only(tmp_path).doubts[0].startswith(doubt)


def test_file_cut_short_is_an_error_and_its_stack_misses_a_slice(tmp_path):
    cut = truncate(write_dicom_series(tmp_path)[3], 0.9)

    with find_scans([tmp_path]) as found:
        scan, row = found.entries

    assert (row.path, row.status) == (str(cut), "error")
    assert "cut short" in row.reason
    assert "missing" in open_volume(scan).doubts[0]


@pytest.mark.parametrize(
    ("lost", "kept", "numbered"), [(11, [0, 1], None), (11, [0, 1], True), (1, [1, 2], True)]
)
def test_incomplete_volume_is_dropped_and_is_a_doubt(tmp_path, lost, kept, numbered):
    numbers = {} if numbered else {"AcquisitionNumber": None}
    write_dicom_series(tmp_path, SERIES, **numbers)[lost].unlink()

    volume = only(tmp_path)

    np.testing.assert_array_equal(voxels(volume), SERIES[..., kept])
    assert volume.doubts == (
        "A volume is incomplete, with slices missing: 3 of 11 images were dropped.",
    )


def test_diffusion_images_numbered_in_no_order_are_sorted_by_weighting(tmp_path):
    write_dicom_series(
        tmp_path,
        SERIES,
        AcquisitionNumber=1,
        InstanceNumber=lambda k, v: 3 * k + (k + v) % 3,
        DiffusionBValue=lambda _, v: 500.0 * v,
    )

    np.testing.assert_array_equal(voxels(only(tmp_path)), SERIES)


def test_echoes_in_one_enhanced_file_get_a_row_and_a_stamp_each(tmp_path):
    path = write_enhanced_dicom(tmp_path / "a.dcm", SERIES, echo_times=[10, 90, 90])

    with find_scans([path]) as found:
        first, second = found.entries

    assert (first.path, second.path) == (str(path), f"{path}#2")
    assert (first.header["EchoTime"], second.header["EchoTime"]) == (0.01, 0.09)
    assert first.signature != second.signature
    np.testing.assert_array_equal(voxels(open_volume(second)), SERIES[..., 1:])


def test_enhanced_volumes_that_drift_with_the_head_stay_one_series(tmp_path):
    for time in range(3):
        moved = nibabel.affines.from_matvec(np.eye(3), [0, 0, 0.4 * time]) @ AXIAL
        path = tmp_path / f"{9 - time}.dcm"
        write_enhanced_dicom(path, SERIES[..., time], moved, InstanceNumber=time, **ONE_SERIES)

    volume = only(tmp_path)

    np.testing.assert_array_equal(voxels(volume), SERIES)
    np.testing.assert_allclose(volume.affine, AXIAL)


@pytest.mark.parametrize(("counted", "doubts"), [(True, 0), (False, 1)])
def test_mosaic_is_cut_by_its_header_or_else_by_its_pixels(tmp_path, counted, doubts):
    data = phantom((32, 36, 16))[..., 4:12]
    write_mosaic(tmp_path, data, counted=counted)

    volume = only(tmp_path)

    np.testing.assert_array_equal(voxels(volume), data)
    np.testing.assert_allclose(volume.affine, AXIAL)
    assert len(volume.doubts) == doubts


def test_mosaic_whose_tiles_cannot_be_made_out_is_refused(tmp_path):
    noise = np.random.default_rng(0).integers(0, 99, (32, 32, 9), np.int16)
    write_mosaic(tmp_path, noise, counted=False)

    assert "tiles cannot be made out" in outcome(tmp_path)


def test_monochrome1_is_inverted(tmp_path):
    data = DATA.astype(np.uint16)
    write_dicom_series(tmp_path, data, PhotometricInterpretation="MONOCHROME1", BitsStored=12)

    np.testing.assert_array_equal(voxels(only(tmp_path)), 4095 - DATA)


def test_unused_high_bits_are_no_part_of_a_value(tmp_path):
    write_dicom_series(tmp_path, (DATA - 500) & 0x0FFF | 0x4000, BitsStored=12, HighBit=11)

    np.testing.assert_array_equal(voxels(only(tmp_path)), DATA - 500)


@pytest.mark.parametrize(
    "lack", [{"ImagePositionPatient": None}, {"ImageOrientationPatient": [0] * 6}]
)
def test_slices_without_geometry_stack_by_number_and_say_so(tmp_path, lack):
    write_dicom_series(tmp_path, DATA, **lack)

    volume = only(tmp_path)

    np.testing.assert_array_equal(voxels(volume), DATA)
    assert volume.affine is None
    assert "no position" in volume.notes[0]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"Rows": 65535, "Columns": 65535}, "error: The header claims"),
        ({"Rows": 4}, "error: The header's image size does not match"),
        ({"NumberOfFrames": 50_000}, "error: The header's image size does not match"),
        ({"PixelData": None}, "error: The file is cut short or was stripped"),
        ({"SOPClassUID": uid.RawDataStorage, "PixelData": None}, "skipped: This DICOM file is raw"),
        ({"SOPClassUID": uid.SegmentationStorage}, "skipped: This DICOM file is a segmentation"),
    ],
)
def test_bad_header_or_non_image_names_its_cause(tmp_path, fault, said):
    write_dicom_series(tmp_path, DATA[..., :1], **fault)

    assert outcome(tmp_path).startswith(said)


def test_file_cut_at_any_byte_is_never_read_as_a_scan(tmp_path):
    content = write_enhanced_dicom(tmp_path / "a.dcm", DATA[..., :2]).read_bytes()
    (tmp_path / "a.dcm").unlink()
    for length in range(0, len(content), 7):
        (tmp_path / f"{length}.dcm").write_bytes(content[:length])

    assert {said.partition(":")[0] for said in outcomes(tmp_path).values()} == {"error"}


def test_header_is_the_first_acquired_files_whatever_the_names(tmp_path):
    files = write_dicom_series(tmp_path, SERIES, DiffusionBValue=lambda _, v: 500.0 * v)
    files[-1].rename(tmp_path / "A.dcm")

    with find_scans([tmp_path]) as found:
        assert found.scans[0].header["DiffusionBValue"] == 0


def test_header_facts_have_bids_names_and_units(tmp_path):
    given = {"EchoTime": 9.5, "RepetitionTime": 2000, "ContrastBolusAgent": "Gadovist"}
    japanese = {"SpecificCharacterSet": ["", "ISO 2022 IR 87"], "SeriesDescription": "頭部 T1"}
    write_dicom_series(tmp_path, DATA, **given, **japanese)

    with find_scans([tmp_path]) as found:
        (scan,) = found.entries

    assert scan.description == "頭部 T1"
    assert scan.header.items() >= (given | {"EchoTime": 0.0095, "RepetitionTime": 2}).items()


@pytest.mark.parametrize(
    "name",
    [
        "CT_small.dcm",
        "MR_small_bigendian.dcm",
        "MR_small_implicit.dcm",
        "MR_small_padded.dcm",
        "MR_small_RLE.dcm",
        "MR_small_jp2klossless.dcm",
        "MR_small_jpeg_ls_lossless.dcm",
        "JPEG2000.dcm",
        "image_dfl.dcm",
        "SC_rgb_jpeg_dcmtk.dcm",
        "SC_rgb_jpeg_gdcm.dcm",
        "SC_rgb_rle_2frame.dcm",
        "SC_ybr_full_422_uncompressed.dcm",
        "examples_palette.dcm",
    ],
)
@pytest.mark.filterwarnings("ignore:The pixel data is")
def test_every_transfer_syntax_gives_pydicoms_pixels(tmp_path, name):
    reference = pydicom.dcmread(PYDICOM_DATA / name)
    pixels = pydicom.pixels.apply_modality_lut(reference.pixel_array, reference)
    if reference.PhotometricInterpretation == "PALETTE COLOR":
        pixels = pydicom.pixels.apply_color_lut(pixels, reference)
    if pixels.shape[-1] == 3:
        pixels = pixels @ [0.299, 0.587, 0.114]

    np.testing.assert_allclose(voxels(alone(name, tmp_path)).T.squeeze(), pixels, rtol=1e-5)


def test_twelve_bit_lossy_jpeg_is_close_to_the_same_image_in_jpeg_2000(tmp_path):
    jpeg, other = (voxels(alone(n, tmp_path / n)) for n in ("JPGExtended.dcm", "JPEG2000.dcm"))

    assert np.corrcoef(jpeg.ravel(), other.ravel())[0, 1] > 0.9


def test_elements_are_those_that_pydicom_parses():
    names = "CT_* MR_small*.dcm SC_* JPEG* rtdose* rtplan.dcm ExplVR* *SQ.dcm UN_* liver*"
    paths = itertools.chain.from_iterable(map(PYDICOM_DATA.glob, names.split()))

    assert sum(map(count_agreeing_elements, paths)) > 1000


def test_elements_of_vendor_files_are_those_that_pydicom_parses(shared):
    firsts = (min(folder.iterdir()) for folder in (shared / "dicom").iterdir() if folder.is_dir())

    assert sum(map(count_agreeing_elements, firsts)) > 1000


def alone(name, folder):
    """Open one of pydicom's samples away from the others of its series."""
    folder.mkdir(exist_ok=True)
    shutil.copy(PYDICOM_DATA / name, folder)
    return only(folder)


def count_agreeing_elements(path):
    ours = files.parse(path.read_bytes()).elements
    with warnings.catch_warnings(action="ignore"):
        theirs = pydicom.dcmread(path, force=True, stop_before_pixels=True)
    raw = [theirs.get_item(tag) for tag in theirs.keys() & tags.KEPT]
    pairs = [(ours.values[each.tag], each.value or b"") for each in raw if each.is_raw]
    if 0x5200_9229 not in theirs:  # Shared functional groups overrule the top level.
        assert [one for one, _ in pairs] == [other for _, other in pairs], path.name
    return len(pairs)


@pytest.mark.parametrize("name", ["{}", "{}.gz", "{}.dcm", "{}.IMA.gz"])
def test_gzipped_dicom_is_read_under_any_name(tmp_path, name):
    for file in write_dicom_series(tmp_path, DATA):
        packed = gzip.compress(file.read_bytes())
        file.unlink()
        file.with_name(name.format(file.stem)).write_bytes(packed)

    assert outcome(tmp_path) == "scan"
    with find_scans([tmp_path]) as found:
        np.testing.assert_array_equal(voxels(open_volume(found.scans[0])), DATA)


def test_dicom_without_a_preamble_may_be_named_img(tmp_path):
    for file in write_dicom_series(tmp_path, DATA):
        file.with_suffix(".img").write_bytes(file.read_bytes()[132:])
        file.unlink()

    np.testing.assert_array_equal(voxels(only(tmp_path)), DATA)


@pytest.mark.parametrize(
    ("dtype", "stored", "tags", "read"),
    [
        ("i2", -2000, {"PixelPaddingValue": -2000}, 0),
        ("u2", 65535, {"PixelPaddingValue": 65535}, 0),
        ("i2", -1700, {"PixelPaddingValue": -2000, "PixelPaddingRangeLimit": -1500}, 0),
        ("i2", -2000, {"PixelPaddingValue": -2000, "BitsStored": 12}, 0),
        ("i2", -2000, {"PixelPaddingValue": -2000, "Modality": "CT"}, -1024),
        ("i2", 0, {"PixelPaddingValue": 0, "Modality": "CT"}, 0),
    ],
)
def test_declared_padding_is_read_as_air(tmp_path, dtype, stored, tags, read):
    data, expected = DATA.astype(dtype), DATA.copy()
    data[0], expected[0] = stored, read
    write_dicom_series(tmp_path, data, **tags)

    with find_scans([tmp_path]) as found:
        np.testing.assert_array_equal(voxels(open_volume(found.scans[0])), expected)
        np.testing.assert_array_equal(voxels(open_volume(found.scans[0], keep_padding=True)), data)


def test_stored_voxels_depend_on_pixels_their_order_and_scale_alone(tmp_path):
    def stored(name, data=DATA, **tags):
        write_dicom_series(tmp_path / name, data, **tags)
        return list(only(tmp_path / name).stored())

    changed = DATA.copy()
    changed[0, 0, 6] += 1

    assert stored("a") == stored("b", PatientID="other", InstanceNumber=lambda k, _: 7 - k)
    assert stored("c", changed) != stored("a") != stored("d", RescaleSlope=2)
    assert stored("e", DATA[..., ::-1]) != stored("f")
    assert stored("g", SERIES[..., ::-1]) != stored("h", SERIES)


def test_compressed_dicom_is_read_beside_a_folder_named_dl(tmp_path):
    (tmp_path / "dl").mkdir()
    shutil.copy(PYDICOM_DATA / "MR_small_jpeg_ls_lossless.dcm", tmp_path / "a.dcm")
    program = """
from scansift import io
with io.find_scans(["a.dcm"]) as found:
    print(io.open_volume(found.scans[0]).read(2, [0], 0).shape)
import dl
"""
    said = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)

    assert said == "(1, 64, 64)\n"


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_a_header_is_the_same_whatever_was_parsed_before_it(tmp_path, syntax):
    def sometimes(value, *slices):
        return lambda k, _: value if k in slices else None

    paths = write_dicom_series(
        tmp_path,
        phantom((4, 3, 30)),
        TransferSyntaxUID=syntax,
        EchoTime=lambda k, _: 10 ** (k // 9),
        InversionTime=sometimes(900, 5, 6, 7, 12),
        FlipAngle=sometimes(9, 13, 20),
        SliceLocation=lambda k, _: k,
        DetectorInformationSequence=lambda k, _: (
            [dataset(ImagePositionPatient=[0, 0, k // 27])] if k > 21 else None
        ),
    )

    def parsed(path):
        data_set = files.parse(path.read_bytes())
        return data_set.elements.values, data_set.start, data_set.end

    def parsed_afresh(path):
        parsed(PYDICOM_DATA / "CT_small.dcm")
        return parsed(path)

    assert list(map(parsed, paths)) == list(map(parsed_afresh, paths))
