import gzip
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from scansift import ScansiftError
from scansift.api.scanning import scan_into
from scansift.catalogue import reopen, reopened_volume
from scansift.errors import ScanError
from scansift.io import INCOMPLETE_MARKER
from scansift.results_folder import open_results
from tests.builders import AXIAL, phantom, write_dicom_series, write_nifti, write_zip


def test_an_id_outlasts_moving_renaming_packing_and_new_headers(study):
    plain = write_nifti("in/a/t1.nii", seed=1)
    write_dicom_series("in/b", seed=2)
    ids = [row.id for row in study.scan("in").values()]

    Path("later/x").mkdir(parents=True)
    Path("later/x/other.nii.gz").write_bytes(gzip.compress(plain.read_bytes()))
    for number, file in enumerate(write_dicom_series("later/y", seed=2, PatientName="Anon")):
        file.rename(file.with_name(f"{99 - number}"))
    write_zip("later.zip", "later")

    assert [row.id for row in study.scan("later.zip").values()] == ids * 2


def test_one_voxel_anywhere_or_a_mirrored_header_gives_another_id(study):
    voxels = phantom((20, 20, 30, 3))
    write_nifti("in/a.nii.gz", voxels)
    write_dicom_series("in/d", voxels[..., 0])
    write_nifti("in/m.nii.gz", voxels, AXIAL * [-1, 1, 1, 1])
    voxels[1, 1, 0, 2] += 1
    write_nifti("in/b.nii.gz", voxels)
    voxels[1, 1, 0, 0] += 1
    write_dicom_series("in/e", voxels[..., 0])

    rows = study.scan("in").values()

    assert len({row.id for row in rows}) == 5
    assert not any(row.duplicate_of for row in rows)


def test_each_scan_adds_to_the_results_and_a_rescan_updates_its_own_rows(study):
    write_nifti("w1/P01/t1.nii", seed=1)
    gone = write_nifti("w1/P02/t1.nii", seed=2)
    write_nifti("w10/P03/t1.nii", seed=3)
    first = study.scan("w1")
    assert len(study.scan("w10")) == 3

    gone.unlink()
    write_nifti("w1/P01/t1.nii", seed=4)
    rows = study.scan("w1")

    assert {path: row.missing for path, row in rows.items()} == {
        "w1/P01/t1.nii": False,
        "w1/P02/t1.nii": True,
        "w10/P03/t1.nii": False,
    }
    assert rows["w1/P01/t1.nii"].id != first["w1/P01/t1.nii"].id
    assert {row.model for row in rows.values()} == {study.model.version}
    assert len(Path("r/results.csv").read_text().splitlines()) == 4


def test_rows_outlast_an_empty_mount_and_an_archive_that_cannot_be_opened(study):
    archive = write_zip("a.zip", write_nifti("packed/t1.nii").parent)
    write_nifti("share/t1.nii", seed=1)
    before = study.scan("a.zip", "share")

    Path("share/t1.nii").unlink()
    Path(archive).write_bytes(b"PK")
    study.scan("share")

    assert set(study.scan("a.zip")) == {*before, "a.zip"}


def test_an_unchanged_archive_is_neither_unpacked_nor_read_again(study, monkeypatch):
    write_dicom_series("packed/P01/t1", seed=1)
    write_nifti("packed/P01/t2.nii.gz", seed=2)
    write_zip("a.zip", "packed")
    before = study.scan("a.zip")

    monkeypatch.setattr("scansift.io.find.discover.unpack", None)
    monkeypatch.setattr(study.runner, "_pool", None)

    assert study.scan("a.zip") == before
    assert study.scan("a.zip", pixels_only=True).keys() == before.keys()


def test_a_series_that_a_later_archive_completes_is_read_whole(study):
    files = write_dicom_series("first")
    Path("second").mkdir()
    for file in files[9:]:
        shutil.move(file, "second")
    Path("in").mkdir()
    write_zip("in/1.zip", "first")
    assert [row.files for row in study.scan("in").values()] == [9]

    write_zip("in/2.zip", "second")

    assert [(row.files, row.shape[2]) for row in study.scan("in").values()] == [(16, 16)]


def test_a_folder_that_is_marked_incomplete_is_doubted_until_the_mark_goes(study):
    write_dicom_series("in")
    Path("in", INCOMPLETE_MARKER).touch()
    [row] = study.scan("in").values()
    assert "transfer was cut short" in row.reason

    Path("in", INCOMPLETE_MARKER).unlink()
    [row] = study.scan("in").values()
    assert "transfer" not in (row.reason or "")


def test_a_row_reopens_after_chmod_but_not_as_other_pixels(study):
    files = [write_nifti(f"in/{name}.nii", seed=seed) for seed, name in enumerate("abc")]
    files.append(write_zip("in/d.zip", write_dicom_series("packed", seed=4)[0].parent))
    rows = list(study.scan("in").values())
    for file in files:
        Path(file).chmod(0o640)
    write_nifti(files[1], seed=9)
    files[2].unlink()

    with reopen(rows, study.runner) as (same, changed, gone, packed):
        assert (same.files, len(packed.files)) == ((str(files[0].absolute()),), 16)
        assert "changed" in str(changed)
        assert "moved or deleted" in str(gone)
    with reopened_volume(rows[3]) as volume:
        assert volume.shape == rows[3].shape
    with pytest.raises(ScanError, match="changed"), reopened_volume(rows[1]):
        pass


def test_results_inside_the_input_never_replace_a_users_file_nor_become_rows(study):
    write_nifti("in/a.nii")
    Path("in/results.csv").write_text("my own")
    with pytest.raises(ScansiftError, match="would be lost"):
        scan_into("in", "in")
    assert sorted(each.name for each in Path("in").iterdir()) == ["a.nii", "results.csv"]

    Path("in/results.csv").rename("in/mine.csv")
    for _ in range(2):
        assert [row.path for row in scan_into("in", "in", jobs=1)] == ["in/a.nii"]


def test_what_was_exported_into_the_input_is_no_delivery(study):
    shutil.copytree(write_nifti("in/P01/t1.nii").parent, "in/bids/sub-1")
    with open_results("r", "create") as catalogue:
        catalogue.update_settings(exports=(str(Path("in/bids").absolute()),))

    assert list(study.scan("in")) == ["in/P01/t1.nii"]


def test_names_in_no_valid_encoding_are_kept(study):
    shutil.copytree(write_nifti("in/caf\udce9/t1.nii").parent, "in/th\udce9")

    rows = study.scan("in", pattern="{subject}")

    assert rows["in/th\udce9/t1.nii"].duplicate_of == "in/caf\udce9/t1.nii"
    assert study.scan("in") == rows


def test_a_newer_or_damaged_catalogue_is_refused_and_left_alone(study):
    write_nifti("in/a.nii")
    study.scan("in")
    with closing(sqlite3.connect("r/catalogue.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(ScansiftError, match="newer scansift"):
        study.scan("in")

    Path("r/catalogue.sqlite").write_bytes(b"damaged" * 999)
    with pytest.raises(ScansiftError, match="not a database"):
        study.scan("in")
    assert Path("r/catalogue.sqlite").read_bytes() == b"damaged" * 999
