import gzip
import io
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

from scansift.io import find_scans, limits, open_volume, walk
from tests.builders import phantom, truncate, write_dicom_series, write_nifti, write_zip
from tests.io.reading import outcome, outcomes, voxels

DATA = phantom((20, 20, 4))


@pytest.fixture
def study(tmp_path):
    write_nifti(tmp_path / "study/a.nii.gz", DATA)
    write_dicom_series(tmp_path / "study/series", DATA)
    return tmp_path / "study"


def write_tar(path, members, mode="w"):
    with tarfile.open(path, mode) as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
            else:
                entry.type, entry.linkname = content
                archive.addfile(entry)
    return path


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_archive_is_read_like_its_folder_and_leaves_nothing_behind(tmp_path, study, kind):
    archive = shutil.make_archive(tmp_path / "sent", kind, study)

    with find_scans([archive]) as found:
        paths = [entry.path for entry in found.entries]
        for scan in found.scans:
            np.testing.assert_array_equal(voxels(open_volume(scan)), DATA)

    assert paths == [f"{archive}/a.nii.gz", f"{archive}/series/IM0001.dcm"]
    assert not any(Path(file).exists() for scan in found.scans for file in scan.files)


def test_member_keeps_its_stamp_between_runs_until_the_archive_changes(tmp_path, study):
    def signature():
        with find_scans([tmp_path / "a.zip"]) as found:
            return found.scans[0].signature

    write_zip(tmp_path / "a.zip", study)
    first, second = signature(), signature()
    write_nifti(study / "a.nii.gz")
    write_zip(tmp_path / "a.zip", study)

    assert first == second != signature()


def test_path_may_lead_into_an_archive(tmp_path, study):
    archive = write_zip(tmp_path / "a.ZIP", study)

    assert outcomes(archive / "a.nii.gz") == {f"{archive}/a.nii.gz": "scan"}
    assert outcomes(archive / "series") == {f"{archive}/series/IM0001.dcm": "scan"}
    assert outcome(archive / "absent.nii") == "error: The archive holds no such file."


def test_archive_is_unpacked_once_for_many_paths_into_it(tmp_path, study):
    archive = write_zip(tmp_path / "a.zip", study)
    (scratch := tmp_path / "scratch").mkdir()

    assert len(list(walk([archive / "a.nii.gz", archive / "series"], scratch))) == 5
    assert len(list(scratch.iterdir())) == 1


def test_gzipped_dicom_files_form_a_series(study):
    for file in list((study / "series").iterdir()):
        file.with_suffix(".dcm.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()

    assert outcomes(study / "series") == {f"{study}/series/IM0001.dcm.gz": "scan"}


@pytest.mark.parametrize(("depth", "said"), [(3, "scan"), (4, "error: Archives are nested past")])
def test_archives_nest_up_to_the_limit(tmp_path, depth, said):
    write_nifti(tmp_path / "0/a.nii", DATA)
    for level in range(depth):
        (tmp_path / str(level + 1)).mkdir()
        write_zip(tmp_path / f"{level + 1}/a.zip", tmp_path / str(level))

    assert outcome(tmp_path / str(depth)).startswith(said)


def test_members_are_written_only_inside_the_scratch_folder(tmp_path):
    (scratch := tmp_path / "deep/scratch").mkdir(parents=True)
    names = ["../../up.nii", f"{tmp_path}/absolute.nii", "..\\..\\windows.nii", "link/through.nii"]
    members = dict.fromkeys(names, b"x")
    tar = write_tar(tmp_path / "a.tar", {"link": (tarfile.SYMTYPE, str(tmp_path))} | members)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in names:
            archive.writestr(name, "x")

    files = [file for file in walk([tar, tmp_path / "a.zip"], scratch) if not file.problem]

    assert len(files) == 8
    assert all(Path(file.location).resolve().is_relative_to(scratch) for file in files)
    assert {each.name for each in tmp_path.iterdir()} == {"a.tar", "a.zip", "deep"}
    assert list(scratch.parent.iterdir()) == [scratch]


def test_hard_link_is_its_target_and_a_symbolic_link_is_not_followed(tmp_path, study):
    members = {
        "a.nii.gz": (study / "a.nii.gz").read_bytes(),
        "hard.nii.gz": (tarfile.LNKTYPE, "a.nii.gz"),
        "soft.nii.gz": (tarfile.SYMTYPE, str(study / "a.nii.gz")),
    }

    said = list(outcomes(write_tar(tmp_path / "a.tar", members)).values())

    assert said == ["scan", "scan", "error: Links and devices in an archive are not followed."]


@pytest.mark.parametrize("odd", ["x" * 300 + ".nii", "a.nii.gz/b.nii", "a.nii.gz"], ids=len)
def test_member_whose_name_cannot_be_used_is_still_read(tmp_path, study, odd):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for name in "a.nii.gz", odd:
            archive.add(study / "a.nii.gz", name)

    with find_scans([tmp_path / "a.tar"]) as found:
        assert len({scan.path for scan in found.scans}) == 2


def test_bomb_is_refused_before_it_is_unpacked(tmp_path):
    entry = tarfile.TarInfo("a.nii")
    entry.size = 100 * limits.GIB
    (tmp_path / "a.tgz").write_bytes(gzip.compress(entry.tobuf() + bytes(4096)))

    assert "unpacks past the limit" in outcome(tmp_path / "a.tgz")


def test_archives_inside_one_share_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_FLOOR_BYTES", 1_500_000)
    (tmp_path / "inner").mkdir()
    (tmp_path / "outer").mkdir()
    (tmp_path / "inner/zeros.bin").write_bytes(bytes(1_000_000))
    for name in "a.zip", "b.zip":
        write_zip(tmp_path / "outer" / name, tmp_path / "inner")

    first, second = outcomes(write_zip(tmp_path / "a.zip", tmp_path / "outer")).values()

    assert first.startswith("skipped")
    assert "unpacks past the limit" in second


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_tar_cut_short_keeps_its_whole_members(tmp_path, mode):
    content = write_nifti(tmp_path / "a.nii").read_bytes()
    archive = write_tar(tmp_path / "a.tar", {"a.nii": content, "b.nii": content}, mode)

    assert outcomes(truncate(archive, 0.75)) == {
        str(archive): "error: The archive is cut short or damaged. Copy it again.",
        f"{archive}/a.nii": "scan",
    }


def test_tar_cut_between_members_is_noticed(tmp_path):
    archive = write_tar(tmp_path / "a.tar", {"a.txt": b"a", "b.nii": b"b"})
    archive.write_bytes(archive.read_bytes()[:1024])

    assert "cut short" in outcome(archive)


def test_nothing_is_trusted_from_a_tar_that_fails_its_checksum(tmp_path, study):
    archive = Path(shutil.make_archive(tmp_path / "a", "gztar", study))
    content = bytearray(archive.read_bytes())
    content[-8] ^= 1
    archive.write_bytes(content)

    assert "checksum" in outcome(archive)


def test_damaged_zip_member_costs_only_its_own_row(tmp_path, study):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("bad.nii", b"before")
        archive.write(study / "a.nii.gz", "good.nii.gz")
    (tmp_path / "a.zip").write_bytes(
        (tmp_path / "a.zip").read_bytes().replace(b"before", b"after!")
    )

    bad, good = outcomes(tmp_path / "a.zip").values()

    assert "checksum" in bad
    assert good == "scan"


def test_zip_that_is_cut_short_locked_or_empty_says_so(tmp_path, study):
    truncate(write_zip(tmp_path / "cut.zip", study))
    zipfile.ZipFile(tmp_path / "empty.zip", "w").close()
    content = bytearray(write_zip(tmp_path / "locked.zip", study).read_bytes())
    content[content.index(b"PK\1\2") + 8] |= 1
    (tmp_path / "locked.zip").write_bytes(content)

    assert "cut short" in outcome(tmp_path / "cut.zip")
    assert outcome(tmp_path / "empty.zip") == "skipped: The archive holds no files."
    assert "password" in outcome(tmp_path / "locked.zip")
