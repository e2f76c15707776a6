"""Images that are lost leave a doubt wherever they leave a trace."""

import tarfile

import numpy as np
import pytest
from pydicom import uid

from scansift.io import find_scans, open_volume
from tests.builders import add_private, dataset, phantom, truncate, write_dicom_series, write_mosaic
from tests.io.reading import only, volumes

HEAD = phantom((6, 5, 20))
RUN = phantom((6, 5, 3, 6))
UNNUMBERED = {"InstanceNumber": None, "AcquisitionNumber": None}
TIMED = {"RepetitionTime": 2000, "AcquisitionTime": lambda _, v: f"1200{2 * v:02}"}
PROTOCOL = b"sSliceArray.lSize\t = \t%d\nsKSpace.lImagesPerSlab = %d\nsKSpace.ucDimension = 0x%d\n"


def lose(files, indices):
    for index in indices:
        files[index].unlink()


@pytest.mark.parametrize(
    ("tags", "sign"),
    [
        ({}, "image numbers jump from 4 to 13"),
        ({"InstanceNumber": None}, "acquisition numbers jump from 2 to 5"),
        (UNNUMBERED | {"TemporalPositionIdentifier": lambda _, v: v + 1}, "time points jump"),
        (UNNUMBERED | TIMED, "times show 6 s between two volumes"),
        ({"AcquisitionNumber": 1, "InstanceNumber": lambda k, v: 6 * k + v + 1}, "from 2 to 5"),
    ],
)
def test_volumes_lost_from_the_middle_of_a_run(tmp_path, tags, sign):
    files = write_dicom_series(tmp_path, RUN, **tags)
    assert only(tmp_path).doubts == ()

    lose(files, range(6, 12))

    (doubt,) = only(tmp_path).doubts
    assert doubt.startswith("2 volumes are missing")
    assert sign in doubt


@pytest.mark.parametrize("weighted", [{}, {"DiffusionBValue": lambda _, v: 200.0 * v}])
@pytest.mark.parametrize("lost", [[0], [2, 3], [1, 3, 5], [1, 3, 4, 5]])
def test_mosaics_lost_anywhere_but_at_the_end(tmp_path, weighted, lost):
    write_mosaic(tmp_path, RUN, **weighted)
    lose(sorted(tmp_path.iterdir()), lost)

    assert "missing" in only(tmp_path).doubts[0]


@pytest.mark.parametrize(
    ("tags", "private"),
    [
        ({"ImagesInAcquisition": 20}, None),
        ({"Modality": "PT", "NumberOfSlices": 20}, None),
        ({}, (0x2001, "Philips Imaging DD 001", {0x18: ("SL", 20)})),
        ({}, (0x0021, "GEMS_RELA_01", {0x4F: ("SS", 20)})),
        ({}, (0x0029, "SIEMENS CSA HEADER", {0x20: ("OB", PROTOCOL % (20, 64, 2))})),
        ({}, (0x0021, "SIEMENS MR SDS 01", {0x19: ("OB", PROTOCOL % (1, 20, 4))})),
    ],
)
def test_top_slices_lost_where_the_header_counts_them(tmp_path, tags, private):
    vendor = private[1].split()[0] if private else None
    files = write_dicom_series(tmp_path, HEAD, Manufacturer=vendor, **tags)
    for file in files if private else ():
        add_private(file, *private)
    assert only(tmp_path).doubts == ()

    lose(files, range(4, 20))

    assert only(tmp_path).doubts[0].endswith("missing: it has 4, and its header says 20.")


def test_reformat_is_not_held_to_its_sources_count(tmp_path):
    reformat = ["DERIVED", "SECONDARY", "MPR"]
    write_dicom_series(tmp_path, HEAD, ImagesInAcquisition=176, ImageType=reformat)

    assert only(tmp_path).doubts == ()


@pytest.mark.parametrize(("lost", "doubts"), [(1, 1), (10, 1), (16, 0)])
def test_bottom_slices_lost_are_a_doubt_unless_a_mere_sample_is_left(tmp_path, lost, doubts):
    lose(write_dicom_series(tmp_path, HEAD), range(lost))

    volume = only(tmp_path)

    assert (len(volume.doubts), len(volume.notes)) == (doubts, 1 - doubts)
    assert f"start at {lost + 1}" in (volume.doubts + volume.notes)[0]


@pytest.mark.parametrize("number", [lambda k, _: k, lambda k, _: 20 - k, lambda k, _: 1001 + k])
def test_other_ways_of_numbering_are_no_loss(tmp_path, number):
    write_dicom_series(tmp_path, HEAD, InstanceNumber=number)

    assert only(tmp_path).doubts == ()


@pytest.mark.parametrize(("numbered", "first", "doubts"), [(7, 1, 1), (12, 0, 0), (0, 1, 0)])
def test_run_whose_later_images_have_lost_their_numbers(tmp_path, numbered, first, doubts):
    def number(k, volume):
        return first + 3 * volume + k if 3 * volume + k < numbered else None

    write_dicom_series(tmp_path, phantom((6, 5, 3, 4)), InstanceNumber=number)

    assert len(only(tmp_path).doubts) == doubts


def test_every_other_slice_lost(tmp_path):
    lose(write_dicom_series(tmp_path, HEAD), range(1, 20, 2))

    assert "10 mm apart, where the header says 5 mm" in only(tmp_path).assumed[0]


def test_every_other_slice_lost_where_no_spacing_is_stated(tmp_path):
    lose(write_dicom_series(tmp_path, HEAD, SliceThickness=None), range(1, 20, 2))

    assert "jump from 1 to 3" in only(tmp_path).doubts[0]


def test_grid_of_tiles_whose_private_tags_are_stripped_midway(tmp_path):
    tiles = [dataset(ImagePositionPatient=[0, 0, 5 * k]) for k in range(4)]
    first, _ = write_dicom_series(tmp_path, phantom((8, 8, 1, 2)), ImagePositionPatient=None)
    add_private(first, 0x65, "Image Private Header", {0x51: ("SQ", tiles)})

    assert [(each.shape[2], len(each.doubts)) for each in volumes(tmp_path)] == [(4, 1), (1, 1)]


def test_top_slice_lost_from_every_volume(tmp_path):
    lose(write_dicom_series(tmp_path, RUN), range(2, 18, 3))

    assert "jump from 2 to 4" in only(tmp_path).doubts[0]


@pytest.mark.parametrize(("vendor", "doubts"), [("Philips", 1), ("GE MEDICAL SYSTEMS", 0)])
def test_last_volumes_lost_where_the_header_counts_them(tmp_path, vendor, doubts):
    files = write_dicom_series(tmp_path, RUN, Manufacturer=vendor, NumberOfTemporalPositions=6)
    lose(files, range(12, 18))

    volume = only(tmp_path)

    assert len(volume.doubts) == doubts
    assert "it has 4, and its header says 6" in (volume.doubts + volume.notes)[0]


def test_stack_from_a_cut_archive(tmp_path):
    write_dicom_series(tmp_path / "t1", phantom((40, 40, 20)))
    with tarfile.open(tmp_path / "a.tar", "w", format=tarfile.USTAR_FORMAT) as archive:
        archive.add(tmp_path / "t1", "t1")

    with find_scans([truncate(tmp_path / "a.tar")]) as found:
        (scan,) = found.scans
        assert "archive" in open_volume(scan).doubts[0]


@pytest.mark.parametrize(
    ("lack", "said"),
    [({"normal": None}, "mirrored"), ({"SpacingBetweenSlices": None}, "voxel size")],
)
def test_mosaic_that_has_lost_its_direction_or_spacing(tmp_path, lack, said):
    write_mosaic(tmp_path, RUN, **lack)

    volume = only(tmp_path)

    assert volume.doubts == volume.assumed
    assert said in volume.doubts[0]


def test_slices_with_no_pixel_size_or_out_of_line(tmp_path):
    write_dicom_series(tmp_path / "a", HEAD, PixelSpacing=[0, 0])
    write_dicom_series(tmp_path / "b", HEAD, ImagePositionPatient=lambda k, _: [30 * (k > 9), 0, k])

    assert "voxel size" in only(tmp_path / "a").assumed[0]
    assert "to one side" in only(tmp_path / "b").assumed[0]


def test_gradients_follow_the_volumes_in_ras(tmp_path):
    directions = [None, [0.6, 0, 0.8], None]
    write_dicom_series(
        tmp_path,
        RUN[..., :3],
        DiffusionBValue=lambda _, v: 500.0 * v,
        DiffusionGradientOrientation=lambda _, v: directions[v],
        TransferSyntaxUID=uid.ImplicitVRLittleEndian,
    )

    expected = [[0, 0, 0, 0], [500, -0.6, 0, 0.8], [1000, np.nan, np.nan, np.nan]]
    np.testing.assert_array_equal(only(tmp_path).gradients, expected)


@pytest.mark.parametrize("keep", [0, 0.15, 0.9])
@pytest.mark.parametrize("suffix", [".dcm", ""])
def test_last_file_that_is_unreadable_puts_its_own_stack_in_doubt(tmp_path, keep, suffix):
    *_, last = (it.rename(it.with_suffix(suffix)) for it in write_dicom_series(tmp_path, HEAD))
    write_dicom_series(tmp_path, HEAD, prefix="OTHER")
    truncate(last, keep)

    with find_scans([tmp_path]) as found:
        own, other = (open_volume(scan).doubts for scan in found.scans)

    assert "unreadable" in own[0]
    assert other == ()


def test_echo_that_has_fewer_slices_than_the_other(tmp_path):
    for echo in 1, 2:
        tags = {"EchoTime": 40 * echo, "EchoNumbers": echo, "SeriesInstanceUID": "1.2"}
        files = write_dicom_series(tmp_path, HEAD, prefix=f"E{echo}", **tags)
    lose(files, [19])

    first, second = volumes(tmp_path)

    assert first.doubts == ()
    assert "it has 19, and another echo" in second.doubts[0]


@pytest.mark.parametrize(("keep", "doubted"), [(0.9, [True, False]), (0.02, [True, True])])
def test_a_cut_file_on_a_disc_casts_doubt_only_on_its_own_series_if_it_can_tell(
    tmp_path, keep, doubted
):
    for number in (1, 2):
        write_dicom_series(tmp_path, seed=number, prefix=f"IM{number}", SeriesNumber=number)
    truncate(sorted(tmp_path.glob("IM1*"))[-1], keep)

    with find_scans([tmp_path]) as found:
        assert [bool(scan.doubts) for scan in found.scans] == doubted
