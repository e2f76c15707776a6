import shutil

import numpy as np
from PIL import Image

from scansift.io import find_scans, open_volume, scans_at
from tests.builders import phantom, write_dicom_series, write_enhanced_dicom, write_nifti, write_zip
from tests.io.reading import voxels

DATA = phantom((6, 5, 6))


def read(*paths):
    with scans_at(paths) as found:
        return [[voxels(open_volume(scan)).tolist() for scan in scans] for scans in found]


def test_any_one_file_gives_its_whole_stack_and_no_other(tmp_path):
    one = write_dicom_series(tmp_path, DATA, SeriesInstanceUID="1.2", EchoTime=9)
    other = write_dicom_series(tmp_path, DATA + 1, prefix="E2", SeriesInstanceUID="1.2")

    assert read(one[0], one[4], other[2]) == [[each.tolist()] for each in (DATA, DATA, DATA + 1)]


def test_every_rows_path_gives_back_that_rows_scan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dicom_series("in/a", DATA)
    write_nifti("in/b.nii.gz", DATA + 1)
    write_enhanced_dicom("in/c.dcm", phantom((6, 5, 4, 2)), echo_times=[10, 90])
    write_dicom_series("packed/d", DATA + 2)
    write_enhanced_dicom("packed/e.dcm", phantom((6, 5, 3, 2)), echo_times=[10, 90])
    write_zip("in/f.zip", "packed")
    with find_scans(["in"]) as found:
        rows = [(scan.path, scan.signature) for scan in found.entries]

    for path, signature in rows:
        with scans_at([path]) as ((scan,),):
            assert (scan.path, scan.signature) == (path, signature)
            assert voxels(open_volume(scan)).any()
    assert len(rows) == 7


def test_series_spread_over_neighbouring_folders_is_found_whole(tmp_path):
    files = write_dicom_series(tmp_path / "a", DATA)
    for file, folder in zip(files[3:], ["a/more", "b", "c/deeper"], strict=True):
        (tmp_path / folder).mkdir(parents=True)
        shutil.move(file, tmp_path / folder)

    assert read(files[0]) == [[DATA.tolist()]]


def test_copies_of_a_series_each_give_the_stack(tmp_path):
    first = write_dicom_series(tmp_path / "a", DATA)[0]
    copy = shutil.copytree(tmp_path / "a", tmp_path / "b")

    assert read(first, copy / first.name, copy) == [[DATA.tolist()]] * 3


def test_folder_gives_all_that_it_holds_and_a_named_picture_is_read(tmp_path):
    write_nifti(tmp_path / "in/a.nii", DATA)
    write_dicom_series(tmp_path / "in/b", DATA)
    write_nifti(tmp_path / "in-other/a.nii", DATA)
    Image.fromarray(np.ones((4, 4), np.uint8)).save(tmp_path / "in-other/b.png")

    found = read(tmp_path / "in", tmp_path / "in-other/a.nii", tmp_path / "in-other/b.png")

    assert list(map(len, found)) == [2, 1, 1]


def test_path_that_leads_nowhere_gives_an_error_row(tmp_path):
    write_nifti(tmp_path / "in/a.nii", DATA)
    archive = write_zip(tmp_path / "a.zip", tmp_path / "in")

    with scans_at([tmp_path / "absent.nii", archive / "absent.nii"]) as found:
        assert [row.status for (row,) in found] == ["error", "error"]
