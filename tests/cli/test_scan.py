import json
import os
import pty
import resource
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from scansift import Model
from scansift.api.scanning import scan_with
from scansift.catalogue import Catalogue
from scansift.catalogue.database import NAME, Database
from scansift.outputs.table import json_line
from scansift.results_folder import is_results_folder, open_results
from tests.builders import truncate, write_nifti, write_zip
from tests.services import eventually

SCAN = [sys.executable, "-m", "scansift", "scan"]


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    write_nifti(folder / "a.nii.gz")
    write_nifti(folder / "b [red]\x1b[2J.nii")
    (folder / "README.txt").write_text("Notes")
    return folder


def test_json_and_the_files_hold_the_rows_of_the_python_function(cli, runner, scans, tmp_path):
    expected = "".join(f"{json_line(row)}\n" for row in scan_with(runner, [scans], Model.load()))

    done = cli("scan", scans, "--json", "-o", tmp_path / "out")

    assert (done.returncode, done.stdout) == (0, expected)
    assert (tmp_path / "out" / "results.jsonl").read_text() == expected
    assert {"results.csv", "report.html"} <= {each.name for each in (tmp_path / "out").iterdir()}


def test_the_table_shows_names_as_text_and_ends_with_a_summary(cli, scans):
    done = cli("scan", ".", cwd=scans)

    header, first, second, *summary = done.stdout.splitlines()
    assert header.split() == ["status", "label", "confidence", "size", "path", "reason"]
    assert "60x64x16  ./a.nii.gz" in first
    assert r"./b [red]\x1b[2J.nii" in second
    assert second.endswith("Same voxels as ./a.nii.gz.")
    assert summary[-3:-1] == ["Duplicates: 1.", "Files without a row: documents (1)."]
    assert summary[-1].startswith("People were read")
    assert done.stderr == ""


def test_progress_is_drawn_on_a_terminal_and_stays_out_of_the_json(scans):
    screen, terminal = pty.openpty()
    process = subprocess.Popen(
        [*SCAN, scans, "--json"],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(terminal)
    drawn = b""
    with os.fdopen(screen, "rb", buffering=0) as file, suppress(OSError):
        while chunk := file.read(4096):
            drawn += chunk

    assert b"Reading scans" in drawn
    assert len([json.loads(line) for line in process.communicate()[0].splitlines()]) == 2


def test_an_unreadable_file_gives_exit_code_1(cli, tmp_path):
    truncate(write_nifti(tmp_path / "cut.nii.gz"))
    done = cli("scan", tmp_path, "--json")
    assert (done.returncode, json.loads(done.stdout)["status"]) == (1, "error")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["."], "No scan found"),
        (["missing"], "no file or folder at 'missing'"),
        ([".", "--jobs", "0"], "--jobs"),
        # There is no scan either: the output is checked before anything is read.
        ([".", "-o", f"{__file__}/out"], "Cannot write"),
    ],
)
def test_a_wrong_call_gives_exit_code_2_and_the_cause(cli, tmp_path, arguments, message):
    done = cli("scan", *arguments, cwd=tmp_path)

    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_a_full_disk_is_said_and_loses_nothing(cli, scans, tmp_path):
    cli("scan", scans, "-o", out := tmp_path / "out")
    before = {each.name: each.read_bytes() for each in out.iterdir() if each.is_file()}
    for seed in range(4):
        write_nifti(tmp_path / "more" / f"{seed}.nii", seed=seed + 1)

    def allow_no_growth():
        limit = (out / "catalogue.sqlite").stat().st_size
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    # Python would leave cut-off .pyc files behind.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = cli("scan", tmp_path / "more", "-o", out, preexec_fn=allow_no_growth, env=env)

    assert (done.returncode, done.stderr.startswith(f"Error: Cannot use {out}")) == (2, True)
    assert (out / "results.csv").read_bytes() == before["results.csv"]
    assert cli("scan", tmp_path / "more", "-o", out).returncode == 0
    assert len((out / "results.jsonl").read_text().splitlines()) == 6


def test_two_writers_at_once_lose_no_row(tmp_path):
    for seed in range(12):
        write_nifti(tmp_path / "ab"[seed % 2] / f"P{seed:02}" / "t1.nii", seed=seed)

    writers = [subprocess.Popen([*SCAN, each, "-o", "r", "-j1"], cwd=tmp_path) for each in "ab"]

    assert [each.wait(timeout=120) for each in writers] == [0, 0]
    rows = [*map(json.loads, (tmp_path / "r/results.jsonl").read_text().splitlines())]
    assert len({row["subject"] for row in rows}) == len(rows) == 12


def test_a_name_that_the_terminal_cannot_spell_does_not_end_the_run(cli, tmp_path):
    write_nifti(tmp_path / "Łódź" / "a.nii")
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}

    done = cli("scan", tmp_path, env=env, encoding="cp1252")

    assert (done.returncode, "\\u0141ód" in done.stdout) == (0, True)


def test_modules_in_the_working_folder_are_not_imported(scans, tmp_path):
    for name in ("loky", "pickle", "dl"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(9)")
    command = [sys.executable, "-P", *SCAN[1:], scans, "--no-cache"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("stop", "code"),
    [
        (lambda pid: os.killpg(pid, signal.SIGINT), 130),
        (lambda pid: os.kill(pid, signal.SIGTERM), 143),
        (lambda pid: os.kill(pid, signal.SIGHUP), 129),
        (lambda pid: os.kill(pid, signal.SIGKILL), -9),
    ],
    ids=["Ctrl-C", "SIGTERM", "SIGHUP", "SIGKILL"],
)
def test_stopping_leaves_no_worker_and_keeps_the_finished_rows(tmp_path, stop, code):
    scratch, out = tmp_path / "scratch", tmp_path / "out"
    scratch.mkdir()
    first = write_nifti(tmp_path / "scans" / "first.nii.gz")
    write_zip(tmp_path / "scans" / "packed.zip", write_nifti(tmp_path / "zip" / "a.nii").parent)
    for number in range(3000):
        first.with_name(f"{number}.nii.gz").hardlink_to(first)
    process = psutil.Popen(
        [*SCAN, first.parent, "-o", out, "--no-cache"],
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        start_new_session=True,
        # A test run that a shell put in the background would pass on its deafness to Ctrl-C.
        preexec_fn=lambda: [
            signal.signal(it, signal.SIG_DFL) for it in (signal.SIGINT, signal.SIGHUP)
        ],
    )
    eventually(lambda: stored_rows(out))
    children, finished = process.children(recursive=True), stored_rows(out)

    stop(process.pid)

    errors = process.communicate(timeout=60)[1]  # ends only once every child has closed the pipe
    assert process.returncode == code
    eventually(lambda: not any(map(is_alive, children)))
    with open_results(out) as catalogue:
        subjects = [row.subject for row in catalogue.rows()]
    assert len(subjects) >= finished
    assert all(subjects)
    if code > 0:
        assert (errors, list(scratch.glob("scansift*"))) == (b"", [])


def stored_rows(folder):
    if not is_results_folder(folder):
        return 0
    with Catalogue(Database(folder / NAME)) as catalogue:
        return catalogue.count()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
