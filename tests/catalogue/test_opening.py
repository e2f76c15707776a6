"""Results folders that are emptied, locked, read-only, or older than the reader."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import scansift
from scansift import ScansiftError
from tests.builders import truncate, write_nifti
from tests.export.exports import contents
from tests.services import eventually

T1 = "in/P01/t1.nii"


@pytest.fixture
def study(study):
    write_nifti(T1)
    study.scan("in")
    study.decide(T1, label="T1w")
    scansift.scan_into("in", "r", jobs=1)
    return study


@pytest.mark.parametrize("damage", [lambda file: file.write_bytes(b""), Path.unlink, truncate])
def test_a_lost_catalogue_is_not_made_anew(study, cli, damage):
    table = Path("r/results.csv").read_bytes()
    damage(Path("r/catalogue.sqlite"))

    for command in ("scan", "in", "-o", "r"), ("check", "r", "--require", "T1w"):
        done = cli(*command)
        assert (done.returncode, "from a backup" in done.stderr) == (2, True)
    assert Path("r/results.csv").read_bytes() == table

    scansift.scan_into("in", "new", jobs=1)
    assert scansift.take_labels("new", "r/results.csv") == 1


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_command_says_that_it_waits_for_a_lock_and_can_be_stopped(study, stop):
    command = [sys.executable, "-m", "scansift", "check", "r", "--require", "T1w"]
    with closing(sqlite3.connect("r/catalogue.sqlite")) as other, Path("log").open("w") as log:
        other.execute("BEGIN EXCLUSIVE")
        with subprocess.Popen(command, stderr=log) as waiting:
            eventually(lambda: "Waiting for another program" in Path("log").read_text())
            waiting.send_signal(stop)

            assert waiting.wait(60) == 128 + stop


@pytest.fixture
def read_only(study):
    """Run commands that cannot write to `r`. Root is bound by modes once it drops its powers."""
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if unprivileged and not shutil.which("setpriv"):
        pytest.skip("needs setpriv, or another user than root")

    def run(*arguments):
        subprocess.run(["chmod", "-R", "a-w", "r"], check=True)
        before = contents(Path("r"))
        command = [*unprivileged, sys.executable, "-m", "scansift", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert contents(Path("r")) == before
        subprocess.run(["chmod", "-R", "u+w", "r"], check=True)
        return done

    return run


def test_read_only_results_can_be_checked_and_exported_but_take_nothing_new(study, read_only):
    assert read_only("check", "r", "--require", "T1w").returncode == 0
    for command in "export", "bids":
        assert read_only(command, "r", "-o", command).returncode == 0
        assert len(list(Path(command).rglob("*.nii.gz"))) == 1

    done = read_only("scan", "in", "-o", "r")
    assert (done.returncode, "Cannot write" in done.stderr) == (2, True)


def test_an_edit_counts_in_read_only_results(study, read_only):
    study.edit(T1, good="no")

    assert "marked bad" in read_only("check", "r", "--require", "T1w").stdout


def test_another_release_reads_nothing_again_unless_its_reader_is_another(study, monkeypatch):
    read = []
    real = study.runner.map

    def counting(function, scans, **options):
        read.extend(scans)
        return real(function, scans, **options)

    monkeypatch.setattr(study.runner, "map", counting)
    monkeypatch.setattr(scansift, "__version__", "9.9.9")
    before = study.scan("in")
    assert read == []

    monkeypatch.setattr("scansift.catalogue.recording.READER_VERSION", 99)
    assert study.scan("in") == before
    assert len(read) == 1


def test_a_model_that_was_deleted_from_the_folder_is_not_replaced_in_silence(study):
    scansift.scan_into("in", "r", model=scansift.teach("mine", T1, jobs=1).model, jobs=1)
    shutil.rmtree("r/models")

    with pytest.raises(ScansiftError, match="which is gone"):
        scansift.scan_into("in", "r", jobs=1)
