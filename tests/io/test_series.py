"""What anonymisers and re-exports do to a series, and series that are not one flat stack."""

import shutil

import nibabel
import numpy as np
import pytest
from pydicom import dcmread, uid

from scansift.io import find_scans, group, identify, open_volume, walk
from scansift.io.find.inventory import partition_keys
from tests.builders import (
    AXIAL,
    phantom,
    write_dicom_series,
    write_enhanced_dicom,
    write_mosaic,
    write_nifti,
)
from tests.io.reading import only, volumes, voxels

DATA = phantom((6, 5, 7))
RUN = phantom((6, 5, 3, 6))
ONE_SERIES = {"SeriesInstanceUID": "1.2.3"}
ANOTHER = {"SeriesInstanceUID": ("1.1", "1.2"), "SeriesNumber": (1, 2)}


def from_image(start, slices, tags):
    """Give each tag its second value from that image on."""
    return {name: lambda k, v, it=it: it[slices * v + k >= start] for name, it in tags.items()}


def per_file(*_):
    return uid.generate_uid()


def per_volume(_, volume):
    return f"1.2.{volume + 1}"


def turned(degrees, axis="x", height=0):
    turn = nibabel.eulerangles.euler2mat(**{axis: np.radians(degrees)})
    return nibabel.affines.from_matvec(turn, [0, 0, height]) @ AXIAL


def resave(files, folder, **tags):
    folder.mkdir(exist_ok=True)
    for file in files:
        header = dcmread(file)
        for keyword, value in tags.items():
            setattr(header, keyword, value(header))
        header.save_as(folder / file.name)


@pytest.mark.parametrize(
    "damage",
    [
        {"SeriesInstanceUID": per_file},
        {"SeriesInstanceUID": per_volume},
        {"SeriesInstanceUID": lambda _, volume: "1.2." + "122112"[volume]},
        {"StudyInstanceUID": per_file},
        {"SeriesInstanceUID": per_file, "StudyInstanceUID": per_file},
        {"SeriesInstanceUID": None, "StudyInstanceUID": None, "SOPInstanceUID": "1.2"},
        {"SeriesInstanceUID": None, "DiffusionBValue": lambda _, volume: 100.0 * volume},
        {"SeriesInstanceUID": None, "FlipAngle": lambda _, volume: 90 - volume},
        {"SeriesInstanceUID": per_file, "InstanceNumber": None},
        {"SeriesInstanceUID": per_file, "SeriesNumber": None, "SeriesDescription": None},
        {"SeriesInstanceUID": per_volume, "InstanceNumber": lambda k, _: k + 1, "SeriesTime": "09"},
        {"SeriesDescription": lambda _, volume: f"run {volume > 2}"},
        {"EchoTime": lambda k, _: 101.9 + 0.4 * (k % 2)},
        {"EchoTime": lambda _, volume: 30 + 0.1 * (volume > 2)},
        {"StudyTime": lambda _, volume: f"12000{volume}", "TriggerTime": lambda k, _: k},
    ],
)
def test_series_whose_uids_or_names_were_changed_is_whole_again(tmp_path, damage):
    write_dicom_series(tmp_path, RUN, **damage)

    volume = only(tmp_path)

    np.testing.assert_array_equal(voxels(volume), RUN)
    assert volume.doubts == ()


def test_mosaics_with_a_uid_each_are_one_run(tmp_path):
    write_mosaic(tmp_path, RUN, SeriesInstanceUID=per_file)

    np.testing.assert_array_equal(voxels(only(tmp_path)), RUN)


@pytest.mark.parametrize(
    ("folder", "other"),
    [
        ("a", {"SeriesNumber": 2}),
        ("a", {"SeriesTime": "13"}),
        ("a", {"RepetitionTime": 9}),
        ("a", {"PatientID": "another"}),
        ("a", {"EchoTime": 90}),
        ("b", {}),
    ],
)
def test_two_series_in_pieces_are_not_mixed(tmp_path, folder, other):
    write_dicom_series(tmp_path / "a", DATA, SeriesInstanceUID=per_file)
    write_dicom_series(tmp_path / folder, DATA + 1, prefix="X", SeriesInstanceUID=per_file, **other)

    assert [voxels(each).tolist() for each in volumes(tmp_path)] == [
        DATA.tolist(),
        (DATA + 1).tolist(),
    ]


def test_series_that_were_given_one_uid_stay_apart(tmp_path):
    write_dicom_series(tmp_path, DATA, **ONE_SERIES)
    write_dicom_series(tmp_path, DATA + 1, prefix="X", SeriesNumber=2, **ONE_SERIES)

    assert [each.volumes for each in volumes(tmp_path)] == [1, 1]


def test_lone_slices_of_many_studies_in_one_folder_stay_apart(tmp_path):
    apart = {"SeriesInstanceUID": per_file, "StudyInstanceUID": per_file}
    write_dicom_series(tmp_path, DATA, InstanceNumber=lambda k, _: 1 + 9 * k, **apart)

    assert len(volumes(tmp_path)) == 7


def test_files_that_may_be_joined_share_a_key(tmp_path):
    write_dicom_series(tmp_path, DATA, SeriesInstanceUID=per_file, StudyInstanceUID=per_file)
    identified = [(file, identify(file)) for file in walk([tmp_path], tmp_path)]

    assert len(group(identified).scans) == 1
    assert set.intersection(*(set(partition_keys(*each)) for each in identified))


@pytest.mark.parametrize("data", [DATA, RUN])
@pytest.mark.parametrize(
    "renewed",
    [
        {"SOPInstanceUID": per_file},
        {"AcquisitionTime": lambda _: "0900", "DiffusionBValue": lambda _: 800.0},
        {"SOPInstanceUID": per_file, "InstanceNumber": lambda it: it.InstanceNumber + 100},
    ],
)
def test_second_export_of_every_image_is_counted_as_copies(tmp_path, data, renewed):
    files = write_dicom_series(tmp_path / "first", data)
    resave(files, tmp_path / "again", **renewed)

    with find_scans([tmp_path]) as found:
        (scan,) = found.entries

    np.testing.assert_array_equal(voxels(open_volume(scan)), data)
    assert (len(scan.files), open_volume(scan).doubts) == (len(files), ())
    assert found.ignored == {"copies of DICOM instances": len(files)}


def test_stray_copies_under_new_series_uids_are_no_rows(tmp_path):
    files = write_dicom_series(tmp_path / "first", DATA)
    resave(files[2:4], tmp_path / "again", SeriesInstanceUID=per_file)

    np.testing.assert_array_equal(voxels(only(tmp_path)), DATA)


def test_image_in_two_transfer_syntaxes_is_one_image(tmp_path):
    for file in write_dicom_series(tmp_path, DATA)[:3]:
        header = dcmread(file)
        header.compress(uid.RLELossless, generate_instance_uid=False)
        header.save_as(file.with_suffix(".rle"))

    np.testing.assert_array_equal(voxels(only(tmp_path)), DATA)


def test_other_pixels_under_the_same_uid_and_numbers_are_kept_and_doubted(tmp_path):
    for prefix, data in ("A", DATA), ("B", DATA + 1):
        write_dicom_series(tmp_path, data, prefix=prefix, SOPInstanceUID="1.2", **ONE_SERIES)

    volume = only(tmp_path)

    assert volume.volumes == 2
    assert "same position, numbers and time" in volume.doubts[0]


def test_one_volume_that_comes_again_under_new_numbers_is_a_doubt(tmp_path):
    files = write_dicom_series(tmp_path / "run", RUN)
    resave(files[-3:], tmp_path / "again", InstanceNumber=lambda it: it.InstanceNumber + 3)

    assert "more than once" in only(tmp_path).doubts[0]


def test_whole_series_under_a_new_series_uid_is_a_second_row(tmp_path):
    write_dicom_series(tmp_path / "a", DATA)
    write_dicom_series(tmp_path / "b", DATA)
    shutil.copytree(tmp_path / "a", tmp_path / "copy")

    assert [each.shape for each in volumes(tmp_path)] == [DATA.shape] * 2


@pytest.mark.parametrize("series", [ONE_SERIES, {"SeriesInstanceUID": per_file}])
def test_slabs_angled_to_each_disc_are_one_row_that_cannot_be_filed(tmp_path, series):
    for slab in range(5):
        write_dicom_series(
            tmp_path,
            DATA[..., :3] + slab,
            turned(2 * slab, height=40 * slab),
            prefix=f"S{slab}",
            InstanceNumber=lambda k, _, slab=slab: 3 * slab + k + 1,
            **series,
        )

    volume = only(tmp_path)

    np.testing.assert_array_equal(voxels(volume), np.dstack([DATA[..., :3] + n for n in range(5)]))
    assert volume.doubts == volume.assumed
    assert "differ in angle" in volume.doubts[0]


def test_ct_whose_field_of_view_changes_is_one_row(tmp_path):
    write_dicom_series(tmp_path, DATA, Modality="CT", PixelSpacing=lambda k, _: [3 + k / 9] * 2)

    assert "pixel size" in only(tmp_path).assumed[0]


@pytest.mark.parametrize("step", [15, 90])
def test_rotating_projection_is_one_row_with_no_geometry(tmp_path, step):
    for view in range(DATA.shape[2]):
        one = {"InstanceNumber": view + 1, "prefix": f"V{9 - view}", **ONE_SERIES}
        write_dicom_series(tmp_path, DATA[..., view : view + 1], turned(view * step / 1.01), **one)

    volume = only(tmp_path)

    np.testing.assert_array_equal(voxels(volume), DATA)
    assert (volume.affine, volume.doubts) == (None, ())


def test_rotating_projection_in_one_enhanced_file_is_one_row(tmp_path):
    header = dcmread(path := write_enhanced_dicom(tmp_path / "a.dcm", DATA))
    shared = header.SharedFunctionalGroupsSequence[0]
    for view, frame in enumerate(header.PerFrameFunctionalGroupsSequence):
        frame.PlaneOrientationSequence = [plane := type(shared)()]
        angle = np.radians(20 * view)
        plane.ImageOrientationPatient = [
            f"{np.cos(angle):.5f}",
            f"{np.sin(angle):.5f}",
            0,
            0,
            0,
            -1,
        ]
    header.save_as(path)

    with find_scans([path]) as found:
        (scan,) = found.entries

    assert scan.files == (str(path),)
    np.testing.assert_array_equal(voxels(open_volume(scan)), DATA)


@pytest.mark.parametrize("start", [3, 6, 10])
@pytest.mark.parametrize(
    "tag",
    [
        {"EchoTime": (30, 35)},
        {"RepetitionTime": (2000, 2500)},
        {"PixelSpacing": ([3, 3], [2, 2])},
        {"ImageOrientationPatient": ([1, 0, 0, 0, 1, 0], None)},
        {"ImageOrientationPatient": ([1, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0.96, 0.28])},
        {"ImageOrientationPatient": ([1, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0, -1])},
    ],
)
def test_no_part_of_a_run_passes_if_its_acquisition_changes_midway(tmp_path, tag, start):
    write_dicom_series(tmp_path, RUN, **from_image(start, 3, tag))

    assert all(each.doubts for each in volumes(tmp_path))


@pytest.mark.parametrize("echo_numbers", [(None, None), (1, 2)])
@pytest.mark.parametrize(
    "number",
    [
        lambda echo, k, v: 18 * echo + 3 * v + k + 1,
        lambda echo, k, v: 6 * v + 3 * echo + k + 1,
        lambda echo, k, v: 6 * v + 2 * k + echo + 1,
        lambda echo, k, v: 12 * k + 6 * echo + v + 1,
    ],
)
def test_echoes_pass_however_they_share_their_numbers(tmp_path, echo_numbers, number):
    for echo in 0, 1:
        write_dicom_series(
            tmp_path,
            RUN + echo,
            prefix=f"E{echo}",
            EchoTime=15 + 20 * echo,
            EchoNumbers=echo_numbers[echo],
            InstanceNumber=lambda k, v, echo=echo: number(echo, k, v),
            **ONE_SERIES,
        )

    assert [(each.volumes, each.doubts) for each in volumes(tmp_path)] == [(6, ())] * 2


@pytest.mark.parametrize(("data", "start"), [(DATA, 1), (DATA, 4), (RUN, 3), (RUN, 9), (RUN, 10)])
@pytest.mark.parametrize(
    "changed",
    [
        {"SeriesNumber": (1, 2)},
        {"SeriesDescription": ("one", "other"), "StudyInstanceUID": ("1.3", "1.4")},
        {"EchoTime": (30, 60)},
        {"PatientID": ("one", "other")},
    ],
)
def test_no_piece_passes_if_more_than_its_uid_changes_midway(tmp_path, data, start, changed):
    changed = {"SeriesInstanceUID": ("1.1", "1.2"), **changed}
    write_dicom_series(tmp_path, data, **from_image(start, data.shape[2], changed))

    assert [bool(each.doubts) for each in volumes(tmp_path)] == [True, True]


@pytest.mark.parametrize("number", [None, lambda k, _: k % 4 + 1])
def test_halves_that_fill_one_grid_do_not_pass_whatever_their_numbers(tmp_path, number):
    write_dicom_series(tmp_path, DATA, InstanceNumber=number, **from_image(4, 7, ANOTHER))

    assert ["carry on" in each.doubts[0] for each in volumes(tmp_path)] == [True, True]


def test_slices_sorted_into_a_folder_for_each_new_uid_are_joined_by_their_time(tmp_path):
    apart = {"SeriesInstanceUID": per_file, "StudyInstanceUID": per_file}
    for file in write_dicom_series(tmp_path, DATA, SeriesTime="091347", **apart):
        (folder := file.with_suffix("")).mkdir()
        file.rename(folder / file.name)

    np.testing.assert_array_equal(voxels(only(tmp_path)), DATA)


def test_mosaics_whose_slice_spacing_changes_cannot_be_filed(tmp_path):
    write_mosaic(tmp_path, RUN, **from_image(4, 1, {"SpacingBetweenSlices": (5, 7)}))

    assert only(tmp_path).assumed


@pytest.mark.parametrize("computed", [["B0 MAP", "B0"], ["B0", "B0"], ["T2 MAP", "T2"]])
def test_map_that_philips_writes_into_its_sources_series_is_a_stack(tmp_path, computed):
    for at, words in enumerate([["M_FFE", "M"], computed]):
        tags = {"ImageType": ["ORIGINAL", "PRIMARY", *words], **ONE_SERIES}
        tags["InstanceNumber"] = lambda k, _, at=at: 7 * at + k + 1
        write_dicom_series(tmp_path, DATA + at, prefix=f"P{at}", **tags)

    assert [(each.volumes, each.doubts) for each in volumes(tmp_path)] == [(1, ())] * 2


def test_mosaics_that_go_on_as_another_series_do_not_pass(tmp_path):
    write_mosaic(tmp_path, RUN, **from_image(4, 1, ANOTHER))

    assert "carry on" in volumes(tmp_path)[0].doubts[0]


@pytest.mark.parametrize(
    ("data", "number", "doubts"), [(DATA, 1, 1), (DATA, 2, 1), (RUN, 1, 1), (RUN, 2, 0)]
)
def test_part_that_comes_again_is_doubted_unless_a_series_of_volumes(
    tmp_path, data, number, doubts
):
    files = write_dicom_series(tmp_path / "a", data)
    again = {"SeriesInstanceUID": lambda _: "1.2", "SeriesNumber": lambda _: number}
    resave(files[:3], tmp_path / "b", **again)

    assert [len(each.doubts) for each in volumes(tmp_path)] == [0, doubts]


@pytest.mark.parametrize(("echo_time", "doubted"), [(77, [True, True]), (30.2, [False])])
def test_copies_that_state_another_echo_time_are_no_second_echo(tmp_path, echo_time, doubted):
    files = write_dicom_series(tmp_path / "a", DATA, EchoTime=30, EchoNumbers=1)
    resave(files, tmp_path / "b", EchoTime=lambda _: echo_time)

    assert [bool(each.doubts) for each in volumes(tmp_path)] == doubted


@pytest.mark.parametrize(
    ("affine", "first"),
    [(turned(0, height=2), 1), (turned(0, height=90), 1), (AXIAL, 8), (turned(90), 8)],
)
def test_scan_is_not_doubted_for_one_that_only_lies_near_or_numbers_on(tmp_path, affine, first):
    write_dicom_series(tmp_path, DATA)
    tags = {"SeriesNumber": 2, "InstanceNumber": lambda k, _: first + k, "AcquisitionNumber": 2}
    write_dicom_series(tmp_path, DATA + 1, affine, prefix="X", **tags)

    assert volumes(tmp_path)[0].doubts == ()


def write_echo(folder, echo, **tags):
    usual = {"EchoTime": 15 + 70 * echo, "EchoNumbers": echo + 1, "RepetitionTime": 4000}
    usual |= ONE_SERIES | {"InstanceNumber": lambda k, _: 7 * echo + k + 1}
    return write_dicom_series(folder, DATA + echo, prefix=f"E{echo}", **usual | tags)


@pytest.mark.parametrize(
    ("repetition", "passes"),
    [
        (3000, False),
        (lambda k, _: 4000 - 1000 * (k > 3), False),
        (lambda k, _: 4000 + 300 * (k % 2), True),
    ],
)
def test_echoes_must_share_their_repetition_time(tmp_path, repetition, passes):
    write_echo(tmp_path, 0)
    write_echo(tmp_path, 1, RepetitionTime=repetition)

    assert [not each.doubts for each in volumes(tmp_path)] == [passes, passes]


@pytest.mark.parametrize("name", ["series", lambda k, _: ["series", "other"][k > 3]])
def test_echoes_that_each_lost_another_end_are_both_short(tmp_path, name):
    write_echo(tmp_path, 0)[-1].unlink()
    write_echo(tmp_path, 1, SeriesDescription=name)[0].unlink()

    assert all("another echo" in each.doubts[0] for each in volumes(tmp_path))


def test_echoes_whose_positions_were_rounded_apart_are_whole(tmp_path):
    write_echo(tmp_path, 0)
    write_echo(tmp_path, 1, ImagePositionPatient=lambda k, _: [-96, -96, 5 * k - 40 + k % 2 / 100])

    assert [each.doubts for each in volumes(tmp_path)] == [(), ()]


def test_grouping_by_partition_gives_what_grouping_all_at_once_does(tmp_path):
    for seed in range(3):
        files = write_dicom_series(tmp_path / str(seed), seed=seed)
        files[3].rename(tmp_path / f"stray{seed}")
        image = write_nifti(tmp_path / f"{seed}/a.nii", seed=seed + 3)
        image.with_suffix(".json").write_text("{}")
    whole = group((file, identify(file)) for file in walk([tmp_path], tmp_path))

    with find_scans([tmp_path]) as found:
        assert (found.entries, found.ignored) == (whole.entries, {"sidecars": 3})
        assert [len(scan.files) for scan in found.scans] == [16, 1] * 3
