import resource
import shutil
import signal
import socket
import sys

import psutil
import pydicom
import pytest
from pydicom import uid

import scansift
from scansift.api.arguments import load_model
from scansift.catalogue import Catalogue, record
from scansift.outputs.table import json_line
from scansift.serve.receiver import listen
from tests.builders import PATIENT, phantom, write_dicom_series, write_enhanced_dicom, write_nifti
from tests.services import (
    LOOPBACK,
    associated,
    dask_cluster,
    dcmtk,
    eventually,
    json_rows,
    judged,
    running,
    send,
    without_paths,
)

LISTEN = ("listen", "-o", "in", "--jobs", 1, "--quiet-seconds")
PROPOSALS = {
    uid.ImplicitVRLittleEndian: "-xi",
    uid.ExplicitVRLittleEndian: "-xe",
    uid.ExplicitVRBigEndian: "-xb",
    uid.DeflatedExplicitVRLittleEndian: "-xd",
    uid.JPEGLosslessSV1: "-xs",
    uid.JPEGLSLossless: "-xt",
    uid.JPEG2000Lossless: "-xv",
    uid.JPEG2000: "-xw",
    uid.RLELossless: "-xr",
}


def store(receiver, files, *options):
    return dcmtk("storescu", receiver, *files, options=["-R", "-aet", "PACS", *options])


@pytest.fixture(scope="module")
def receiver(tmp_path_factory):
    options = ("--allow", "PACS", "--max-instance-mb", 8)
    with running(tmp_path_factory.mktemp("listen"), *LISTEN, 0.3, *options) as service:
        yield service


def rows_named(receiver, description):
    return [row for row in judged(receiver.folder / "in") if row["description"] == description]


def test_only_listed_callers_are_answered(receiver):
    assert dcmtk("echoscu", receiver, options=["-aet", "PACS"]).returncode == 0
    assert "Calling AE Title Not Recognized" in dcmtk("echoscu", receiver).stderr


def test_a_series_is_judged_again_when_late_slices_come(receiver, tmp_path):
    files = write_dicom_series(tmp_path, SeriesDescription="late")

    store(receiver, files[:10])
    assert [row["files"] for row in rows_named(receiver, "late")] == [10]
    store(receiver, files[8:])
    assert [row["files"] for row in rows_named(receiver, "late")] == [16]


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_a_series_with_a_malformed_uid_is_judged_inside_the_spool(receiver, tmp_path):
    file = write_enhanced_dicom(
        tmp_path / "a.dcm", SeriesInstanceUID="../x", SeriesDescription="odd"
    )

    store(receiver, [file])

    (row,) = rows_named(receiver, "odd")
    assert (receiver.folder / row["path"]).resolve().parents[1] == receiver.folder / "in/spool"


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_an_instance_that_does_not_fit_is_refused_and_can_be_sent_again(receiver, tmp_path):
    file = write_enhanced_dicom(
        tmp_path / "a.dcm", phantom((128, 128, 40)), SeriesDescription="big"
    )

    usual = resource.prlimit(receiver.process.pid, resource.RLIMIT_FSIZE, (2**20, -1))
    refused = store(receiver, [file], "-v")
    resource.prlimit(receiver.process.pid, resource.RLIMIT_FSIZE, usual)

    assert "Refused: OutOfResources" in refused.stderr
    assert not rows_named(receiver, "big")
    assert not any((receiver.folder / "in/spool/.v1/incoming").iterdir())
    assert store(receiver, [file]).returncode == 0
    assert rows_named(receiver, "big")[0]["shape"] == [128, 128, 40]


def test_the_size_limit_holds_for_each_instance_and_not_for_their_sum(receiver, tmp_path):
    many = write_dicom_series(tmp_path / "a", phantom((512, 512, 20)), SeriesDescription="many")
    huge = write_enhanced_dicom(
        tmp_path / "b.dcm", phantom((512, 512, 20)), SeriesDescription="huge"
    )

    assert store(receiver, [huge]).returncode != 0
    assert store(receiver, many).returncode == 0

    assert "Refused an instance of over 8 MB" in receiver.log
    assert [row["files"] for row in rows_named(receiver, "many")][-1] == 20
    assert not rows_named(receiver, "huge")


INCOMPLETE = "part of it may be missing"


def read(files):
    return [pydicom.dcmread(file) for file in files]


def test_a_cut_series_is_held_for_review_everywhere_until_it_is_sent_again(receiver, tmp_path):
    series = read(write_dicom_series(tmp_path, seed=21, SeriesDescription="cut"))
    folder = receiver.folder / "in/spool" / series[0].SeriesInstanceUID

    send(receiver, series, abort=True)
    (row,) = rows_named(receiver, "cut")
    assert row["status"] != "ok"
    assert INCOMPLETE in row["reason"]
    assert INCOMPLETE in scansift.scan(folder, jobs=1)[0].reason

    send(receiver, series)
    assert INCOMPLETE not in (rows_named(receiver, "cut")[0]["reason"] or "")


@pytest.mark.parametrize(
    ("seed", "tags"),
    [
        (22, {"SOPInstanceUID": "1.2.3"}),
        (23, dict.fromkeys(["SeriesInstanceUID", "StudyInstanceUID"], lambda at, _: f"1.23.{at}")),
    ],
)
def test_a_series_whose_uids_an_anonymiser_wrote_is_judged_whole(receiver, tmp_path, seed, tags):
    files = write_dicom_series(tmp_path, seed=seed, SeriesDescription=f"uids {seed}", **tags)

    assert store(receiver, files).returncode == 0

    (row,) = rows_named(receiver, f"uids {seed}")
    assert (row["files"], row["shape"][2]) == (16, 16)


@pytest.mark.parametrize(("ids", "seed"), [(("P1", "P1", "P2"), 30), (("anonymous",) * 3, 40)])
def test_people_are_told_apart_across_series(receiver, tmp_path, ids, seed):
    names = [f"who {seed + index}" for index in range(3)]
    for index, (patient, study) in enumerate(zip(ids, "112", strict=True)):
        tags = {"PatientID": patient, "PatientName": patient, "SeriesDescription": names[index]}
        tags |= {"StudyInstanceUID": f"1.{seed}.{study}", "seed": seed + index}
        store(receiver, write_dicom_series(tmp_path / str(index), **tags))

    first, second, other = (row["subject"] for name in names for row in rows_named(receiver, name))

    assert first == second != other


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_it_despite_stalled_senders_and_a_reading_that_hangs(tmp_path, number):
    series = read(write_dicom_series(tmp_path / "a"))
    usual = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The tests may run under nohup.
    with (
        dask_cluster(tmp_path / "dask", workers=0) as cluster,
        running(
            tmp_path,
            *(*LISTEN, 0, "--scheduler", cluster.scheduler_address),
            env={"SCANSIFT_WORKER_WAIT_S": "3600"},
        ) as receiver,
        socket.create_connection((LOOPBACK, receiver.port)),
        associated(receiver, series) as stalled,
    ):
        signal.signal(signal.SIGHUP, usual)
        stalled.send_c_store(series[0])
        stalled.dul.socket.socket.sendall(b"\x04\x00\x00\x01")
        eventually(lambda: "has no workers" in receiver.log)

        receiver.process.send_signal(number)

        assert receiver.process.wait(50) == 0
    assert "1 series will be judged at the next start" in receiver.log
    assert not receiver.scratch


def test_what_arrives_can_be_reviewed_checked_filed_and_taught_meanwhile(cli, tmp_path):
    def run(*arguments):
        done = cli(*arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stdout + done.stderr

    with running(tmp_path, *LISTEN, 0.3) as receiver:
        for seed in range(5):
            store(receiver, write_dicom_series(tmp_path / f"sent{seed}", seed=seed))
        paths = [row["path"] for row in judged(tmp_path / "in")]
        lines = (tmp_path / "in/results.jsonl").read_text()
        (tmp_path / "t.csv").write_text("path,label\n" + "".join(f"{p},T1w\n" for p in paths))

        run("review", "in", "--labels", "t.csv")
        run("check", "in", "--require", "T1w")
        run("bids", "in", "-o", "ds", "--jobs", 1)
        run("teach", "--labels", "in", "-o", "lesson.scansift", "--jobs", 1)

    assert len(list(tmp_path.glob("ds/sub-*/**/*T1w.nii.gz"))) == 5
    assert (tmp_path / "in/results.csv").read_text().count("T1w") >= 5
    assert (tmp_path / "in/report.html").exists()
    assert (tmp_path / "in/results.jsonl").read_text() == lines


def test_someone_elses_files_are_not_taken_for_its_own(tmp_path):
    (tmp_path / "results.jsonl").write_text("mine")

    with pytest.raises(scansift.ScansiftError, match="would be lost"):
        listen(tmp_path, port=0)


def test_every_acknowledged_instance_is_judged_after_a_kill(tmp_path):
    files = [*write_dicom_series(tmp_path / "a"), *write_dicom_series(tmp_path / "b", seed=1)[:5]]
    with running(tmp_path, *LISTEN, 3600) as first:
        assert store(first, files).returncode == 0
        first.process.kill()
    assert (tmp_path / "in/results.jsonl").read_text() == ""

    with running(tmp_path, *LISTEN, 0, "--keep-hours", 0) as second:
        assert sorted(row["files"] for row in judged(tmp_path / "in")) == [5, 16]
        eventually(lambda: not any((tmp_path / "in/spool").glob("[0-9]*")))
        workers = psutil.Process(second.process.pid).children()
        assert second.stop() == 0

    eventually(lambda: not any(map(is_alive, workers)))
    assert not any(value in second.log for value in PATIENT.values())


def test_arrivals_are_screened_against_a_profile(tmp_path):
    references = [write_nifti(tmp_path / f"{seed}.nii", seed=seed) for seed in range(6)]
    files = write_dicom_series(tmp_path / "new", phantom(seed=9) // 200 * 7 % 5)
    expected = scansift.screen(tmp_path / "new", references, save=tmp_path / "profile", jobs=1)

    with running(tmp_path, *LISTEN, 0.3, "--profile", "profile") as receiver:
        store(receiver, files)
        (row,) = judged(tmp_path / "in")

    (twin,) = (each for each in expected if not each.reference)
    assert (row["flagged"], row["score"]) == (True, twin.score)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_real_vendor_series_give_the_rows_of_their_files(shared, runner, tmp_path):
    folders = sorted(each.name for each in (shared / "dicom").iterdir() if each.is_dir())
    # These repeat a series of another folder, so they go once the spool has emptied.
    repeats = [["deflate", "rle", "missing-slice", "non-image"], ["no-preamble"]]
    rounds = [[name for name in folders if not any(name in each for each in repeats)], *repeats]
    model = load_model(None)

    with (
        running(tmp_path, *LISTEN, 0.2, "--keep-hours", 0, "--no-cache") as receiver,
        Catalogue() as catalogue,  # What is said of people depends on who came before.
    ):
        for names in rounds:
            expected = []
            for name in names:
                files = send_folder(receiver, shared / "dicom" / name)
                # A named file would bring in its series' copies from the folders beside it.
                # The folder's name is not sent, so it must say nothing of people here either.
                (sent := tmp_path / "sent" / f"series{folders.index(name)}").mkdir(parents=True)
                for file in files:
                    shutil.copy(file, sent)
                rows = catalogue.numbered(record(runner, catalogue, [sent], model).numbers)
                expected += json_rows("".join(f"{json_line(row)}\n" for row in rows))

                assert comparable(judged(tmp_path / "in")) == comparable(expected), name
            eventually(lambda: not any((tmp_path / "in/spool").glob("[0-9]*")))
            (tmp_path / "in/results.jsonl").unlink()


def comparable(rows):
    """A patient whose id is a placeholder is named after a folder, which is not sent."""
    return without_paths(row | {"subject": None} for row in rows)


def send_folder(receiver, folder):
    """Send all but a DICOMDIR, which is no instance, in the folder's own transfer syntax."""
    files = [file for file in sorted(folder.rglob("*")) if file.is_file()]
    headers = {file: pydicom.dcmread(file, force=True, stop_before_pixels=True) for file in files}
    instances = [file for file in files if "SOPClassUID" in headers[file]]
    syntax = headers[instances[0]].file_meta.get("TransferSyntaxUID", uid.ImplicitVRLittleEndian)
    outcome = store(receiver, instances, PROPOSALS[syntax])
    assert outcome.returncode == 0, outcome.stderr
    return instances
