import errno
import os

import pytest

from scansift import screen
from scansift.atomic import atomic_write, claim, prepare_folder
from scansift.errors import ScansiftError
from tests.builders import write_nifti


def write_then(path, failure):
    with atomic_write(path) as temporary:
        temporary.write_text("half")
        raise failure


def test_the_file_appears_only_when_it_is_whole(tmp_path):
    path = tmp_path / "new" / "scan.nii.gz"
    with atomic_write(path) as temporary:
        temporary.write_text("whole")
        assert temporary.name.endswith(".nii.gz")
        assert not path.exists()

    assert list(path.parent.iterdir()) == [path]
    assert path.read_text() == "whole"


def test_an_interruption_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "results.csv"
    path.write_text("old")

    with pytest.raises(KeyboardInterrupt):
        write_then(path, KeyboardInterrupt())

    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_a_full_disk_is_named_with_the_file(tmp_path):
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with pytest.raises(ScansiftError, match=r"results\.csv: No space left on device"):
        write_then(tmp_path / "results.csv", full)

    assert not any(tmp_path.iterdir())


def test_a_pipe_or_device_is_never_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ScansiftError, match="folder or device"), atomic_write(tmp_path / "pipe"):
        pass


@pytest.mark.parametrize("folder", ["file", "file/below"])
def test_a_folder_that_cannot_be_made_is_refused(tmp_path, folder):
    (tmp_path / "file").touch()
    with pytest.raises(ScansiftError, match="Cannot write"):
        prepare_folder(tmp_path / folder)


def test_claim_refuses_what_the_command_did_not_write_and_any_name_of_an_input(tmp_path):
    file = tmp_path / "s0.nii.gz"
    file.write_text("the user's")
    (tmp_path / "link").symlink_to(file)

    for ours in (None, lambda path: False):
        with pytest.raises(ScansiftError, match="would be lost"):
            claim(file, ours=ours)
    with pytest.raises(ScansiftError, match="is an input"):
        claim(tmp_path / "link", inputs=[None, tmp_path / "gone", file], ours=lambda path: True)
    assert claim(file, ours=lambda path: True) == file
    assert claim(tmp_path / "new" / "file").parent.is_dir()
    assert file.read_text() == "the user's"


def test_screening_never_saves_its_profile_over_a_scan(tmp_path):
    scan = write_nifti(tmp_path / "in/s0.nii.gz")
    before = scan.read_bytes()

    with pytest.raises(ScansiftError, match="would be lost"):
        screen(tmp_path / "in", save=scan)

    assert scan.read_bytes() == before
