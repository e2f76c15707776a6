import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from scansift.errors import ScansiftError
from scansift.io import File, find_scans, identify, is_unreadable
from tests.builders import phantom, write_dicom_series, write_nifti
from tests.io.reading import outcome, outcomes, with_peak_bytes

SMALL = phantom((6, 5, 3))


def test_rows_begin_with_the_path_as_given_and_come_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["./in/a b/頭.nii", "./in/a b.nii", os.fsdecode(b"./in/caf\xe9.nii"), "./in/z/a.nii"]
    for name in reversed(names):
        write_nifti(name, SMALL)

    assert list(outcomes("./in/").items()) == [(name, "scan") for name in names]


def test_every_file_is_a_scan_a_row_or_a_count(tmp_path):
    write_nifti(tmp_path / "a.nii.gz", SMALL)
    write_dicom_series(tmp_path / "series", SMALL)
    counted = "a.json a.bval a.bvec motion.par README notes.TXT ._a.nii.gz ._b.zip .DS_Store"
    for name in [*counted.split(), "viewer.exe", "b.nii", "c.dcm"]:
        (tmp_path / name).write_text("words")
    (tmp_path / "empty.nii").touch()
    (tmp_path / "nothing").mkdir()

    with find_scans([tmp_path]) as found:
        assert found.ignored == {"sidecars": 4, "documents": 2, "system files": 3}
    assert {Path(path).name: said[:24] for path, said in outcomes(tmp_path).items()} == {
        "a.nii.gz": "scan",
        "b.nii": "error: The file is named",
        "c.dcm": "error: The file is named",
        "empty.nii": "error: The file is empty",
        "IM0001.dcm": "scan",
        "viewer.exe": "skipped: This is not a s",
    }


def test_dicom_is_known_by_its_content_whatever_its_name(tmp_path):
    for file, name in zip(
        write_dicom_series(tmp_path, SMALL), ["1.2.3", "b.txt", "c.img"], strict=True
    ):
        file.rename(tmp_path / name)

    with find_scans([tmp_path]) as found:
        assert [len(scan.files) for scan in found.entries] == [3]


def test_empty_folder_holds_nothing_and_a_missing_path_stops_the_run(tmp_path):
    assert outcomes(tmp_path) == {}
    for missing in tmp_path / "absent", "":
        with pytest.raises(ScansiftError, match="no file or folder"):
            outcomes(tmp_path, missing)


def test_file_reached_by_two_paths_gets_one_row(tmp_path):
    path = write_nifti(tmp_path / "in/a.nii", SMALL)

    with find_scans([path, tmp_path / "in", tmp_path, tmp_path / "in/../in/a.nii"]) as found:
        assert len(found.entries) == 1


def test_placeholders_say_that_the_content_was_never_downloaded(tmp_path):
    key = "annex/objects/Xy/MD5E-s99--0123.nii.gz"
    (tmp_path / "lfs.nii.gz").write_text("version https://git-lfs.github.com/spec/v1\nsize 9\n")
    (tmp_path / "unlocked.nii.gz").write_text(f"/{key}\n")
    (tmp_path / "locked.nii.gz").symlink_to(f".git/{key}")
    (tmp_path / "lfs.zip").write_bytes((tmp_path / "lfs.nii.gz").read_bytes())
    write_nifti(tmp_path / ".git/annex/objects/other.nii.gz", SMALL)

    said = list(outcomes(tmp_path).values())

    assert [each.startswith("error") and "never downloaded" in each for each in said] == [True] * 4


def test_links_are_followed_but_not_round_in_circles(tmp_path):
    write_nifti(tmp_path / "elsewhere/a.nii", SMALL)
    write_nifti(tmp_path / "not asked for.nii", SMALL)
    (folder := tmp_path / "in").mkdir()
    links = {"out": "../elsewhere", "up": "..", "here": ".", "loop": "loop", "broken.nii": "gone"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    (tmp_path / "elsewhere/back").symlink_to(folder)

    broken = "error: This link is broken: it leads to no file."
    assert outcomes(folder) == {
        f"{folder}/broken.nii": broken,
        f"{folder}/loop": broken,
        f"{folder}/out/a.nii": "scan",
    }


def test_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "a.nii")

    assert "pipe" in outcome(tmp_path)


def test_unreadable_file_and_folder_are_errors(tmp_path):
    write_nifti(tmp_path / "a.nii", SMALL).chmod(0)
    write_nifti(tmp_path / "closed/a.nii", SMALL).parent.chmod(0)
    program = "import sys; from tests.io.reading import *; print(*outcomes(sys.argv[1]).values())"
    # Root reads anything, unless it gives up the power to.
    humble = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    root = Path(__file__).parents[2]

    said = subprocess.check_output([*humble, sys.executable, "-c", program, tmp_path], cwd=root)

    (tmp_path / "closed").chmod(0o700)
    assert said.count(b"error: It cannot be read: permission denied.") == 2


def test_file_that_vanishes_after_the_walk_is_unreadable(tmp_path):
    assert is_unreadable(identify(File(*[str(tmp_path / "gone.nii")] * 3)))


def test_sidecar_describes_its_scan_even_when_only_the_scan_is_named(tmp_path):
    path = write_nifti(tmp_path / "a.b.nii.gz", SMALL)
    sidecar = {"SeriesDescription": "t2_tse", "EchoTime": 0.1, "FlipAngle": "n/a", "Other": 1}
    (tmp_path / "a.b.json").write_text(json.dumps(sidecar), encoding="utf-8-sig")

    for given in path, tmp_path:
        with find_scans([given]) as found:
            assert found.scans[0].header == {"SeriesDescription": "t2_tse", "EchoTime": 0.1}
            assert found.scans[0].description == "t2_tse"


@pytest.mark.parametrize("text", ["", "{", "[1]", "[" * 99_999], ids=len)
def test_damaged_sidecar_costs_no_scan(tmp_path, text):
    write_nifti(tmp_path / "a.nii", SMALL)
    (tmp_path / "a.json").write_text(text)

    assert outcome(tmp_path) == "scan"


def test_stamp_changes_when_a_file_changes_or_leaves(tmp_path):
    files = write_dicom_series(tmp_path, SMALL)

    def signature():
        with find_scans([tmp_path]) as found:
            return found.scans[0].signature

    file_signatures = [signature(), signature()]
    os.utime(files[1], (0, 0))
    file_signatures.append(signature())
    files[2].unlink()

    assert file_signatures[0] == file_signatures[1]
    assert len({*file_signatures, signature()}) == 3


def test_what_a_results_folder_keeps_is_passed_over_only_there(tmp_path):
    folders = [
        "conflicts",
        "edited",
        "exports",
        "lessons",
        "models",
        "report-pictures",
        "withdrawn",
    ]
    for folder in folders:
        write_nifti(tmp_path / folder / "a.nii", SMALL)
    (tmp_path / "references.profile").write_text("x")
    assert len(outcomes(tmp_path)) == len(folders) + 1

    (tmp_path / "catalogue.sqlite").touch()

    with find_scans([tmp_path]) as found:
        assert (len(found), found.ignored) == (0, {})


def test_finding_holds_little_more_than_a_name_for_each_file(tmp_path):
    image = write_nifti(tmp_path / "a.nii", SMALL).read_bytes()

    def peak_bytes(scans):
        (folder := tmp_path / str(scans)).mkdir()
        for number in range(scans):
            (folder / f"{number}.nii").write_bytes(image)
            (folder / f"{number}.json").write_text('{"EchoTime": 0.01}')

        def count():
            with find_scans([folder]) as found:
                return sum(1 for _ in found)

        counted, peak = with_peak_bytes(count)
        assert counted == scans
        return peak

    few = peak_bytes(50)
    assert peak_bytes(550) - few < 500 * 300
