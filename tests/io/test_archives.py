import bz2
import gzip
import io
import lzma
import shutil
import tarfile
import zipfile
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest
from pydicom import uid

from scansift.io import Listings, find_scans, limits, open_volume, walk
from tests.builders import (
    phantom,
    truncate,
    write_dicom_series,
    write_enhanced_dicom,
    write_nifti,
    write_zip,
)
from tests.io.reading import outcome, outcomes, voxels, with_peak_bytes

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


def zipped(method):
    def pack(content, name="a.dcm"):
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", method) as archive:
            archive.writestr(name, content)
        return packed.getvalue()

    return pack


def tarred(content):
    packed, entry = io.BytesIO(), tarfile.TarInfo("IM1")
    entry.size = len(content)
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


PACKINGS = {
    "a.dcm.gz": gzip.compress,
    "A.IMA.GZ": gzip.compress,
    "IM1.gz": gzip.compress,
    "a.dcm": gzip.compress,
    "a.zip": zipped(zipfile.ZIP_DEFLATED),
    "bzip2.zip": zipped(zipfile.ZIP_BZIP2),
    "lzma.zip": zipped(zipfile.ZIP_LZMA),
    "gzip.zip": lambda content: zipped(zipfile.ZIP_STORED)(gzip.compress(content), "a.dcm.gz"),
    "a.tar": tarred,
    "a.tar.gz": lambda content: gzip.compress(tarred(content)),
    "a.tar.bz2": lambda content: bz2.compress(tarred(content)),
    "a.tar.xz": lambda content: lzma.compress(tarred(content)),
}


@pytest.mark.parametrize("name", PACKINGS)
def test_packed_dicom_is_read_up_to_the_limit_and_no_further(tmp_path, monkeypatch, name):
    plain = write_enhanced_dicom(tmp_path / "plain", DATA)
    (tmp_path / name).write_bytes(PACKINGS[name](plain.read_bytes()))

    monkeypatch.setattr(limits, "UNPACKED_DICOM_BYTES", plain.stat().st_size)
    assert outcome(tmp_path / name) == "scan"

    monkeypatch.setattr(limits, "UNPACKED_DICOM_BYTES", plain.stat().st_size - 1)
    assert outcome(tmp_path / name).startswith("error: It unpacks past the limit")
    assert outcome(plain) == "scan"


def test_deflated_dicom_is_held_to_the_limit(tmp_path, monkeypatch):
    syntax = uid.DeflatedExplicitVRLittleEndian
    file = write_enhanced_dicom(tmp_path / "a.dcm", DATA, TransferSyntaxUID=syntax)
    monkeypatch.setattr(limits, "UNPACKED_DICOM_BYTES", DATA.nbytes)

    assert "unpacks past the limit" in outcome(file)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_member_past_the_limit_costs_no_other(tmp_path, monkeypatch, kind):
    write_enhanced_dicom(tmp_path / "in/a.dcm", DATA)
    write_nifti(tmp_path / "in/b.nii", DATA)
    write_nifti(tmp_path / "in/c.nii", phantom())
    monkeypatch.setattr(limits, "UNPACKED_DICOM_BYTES", 1000)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 10_000)

    dicom, small, large = outcomes(
        shutil.make_archive(tmp_path / "a", kind, tmp_path / "in")
    ).values()

    assert ("for a DICOM file" in dicom, small, "past the limit" in large) == (True, "scan", True)


@pytest.mark.parametrize("name", ["a.nii.gz", "a.mgz", "a.mnc.gz"])
def test_other_formats_are_held_to_their_limit(tmp_path, monkeypatch, name):
    if name == "a.mnc.gz":  # It is refused before its header is looked at.
        (tmp_path / name).write_bytes(gzip.compress(b"CDF\1" + DATA.tobytes()))
    else:
        nibabel.save(nibabel.Nifti1Image(DATA, np.eye(4)), tmp_path / name)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", DATA.nbytes)

    assert "unpacks past the limit" in outcome(tmp_path / name)


@pytest.mark.parametrize("name", ["a.dcm.gz", "a.zip", "bzip2.zip", "a.tar.bz2"])
def test_file_past_the_limit_is_never_held_whole(tmp_path, monkeypatch, name):
    size = 2**25
    (tmp_path / name).write_bytes(PACKINGS[name](bytes(128) + b"DICM" + bytes(size)))
    monkeypatch.setattr(limits, "UNPACKED_DICOM_BYTES", 2**20)

    said, peak = with_peak_bytes(lambda: outcome(tmp_path / name))

    assert "unpacks past the limit" in said
    assert peak < size / 4


def test_damaged_bzip2_member_is_an_error(tmp_path):
    content = bytearray(
        PACKINGS["bzip2.zip"](write_enhanced_dicom(tmp_path / "a", DATA).read_bytes())
    )
    content[len(content) // 2] ^= 0xFF
    (tmp_path / "a.zip").write_bytes(content)

    assert outcome(tmp_path / "a.zip").startswith("error: The file is damaged")


def test_listing_gives_the_same_scans_without_unpacking(tmp_path, study):
    (study / "a.json").write_text('{"EchoTime": 0.01, "PatientID": "P01"}')
    write_zip(study / "inner.zip", write_nifti(tmp_path / "inner/b.nii", DATA).parent)
    archive, stored = write_zip(tmp_path / "a.zip", study), {}

    def get(origin, version):
        return stored[origin][1] if stored.get(origin, [None])[0] == version else None

    with (
        find_scans([archive], Listings(get, stored.update)) as first,
        find_scans([archive], Listings(get, stored.update)) as second,
    ):
        assert [scan.files for scan in second.scans] == [scan.origins for scan in first.scans]
        assert [replace(it, files=()) for it in second] == [replace(it, files=()) for it in first]
        for scan in second.scans:
            np.testing.assert_array_equal(voxels(open_volume(second.ready(scan))), DATA)
