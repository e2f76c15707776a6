"""Start the real servers on loopback, talk to them, and stop them."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import pytest

LOOPBACK = "127.0.0.1"


def eventually(get, seconds=120):
    """Return the first true answer of a function."""
    deadline = time.monotonic() + seconds
    while not (answer := get()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return answer


@dataclass
class Service:
    process: subprocess.Popen
    folder: Path
    port: int = 0

    @property
    def url(self):
        return f"http://{LOOPBACK}:{self.port}"

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def scratch(self):
        return list((self.folder / "tmp").glob("scansift-*"))

    def stop(self):
        self.process.terminate()
        return self.process.wait(120)


@contextmanager
def running(folder, *arguments, env=None):
    """Run `scansift serve` or `listen` in a folder, on a free port, until the block ends."""
    (folder / "tmp").mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "scansift", *map(str, arguments), "--port", "0"]
    environment = {**os.environ, **(env or {}), "TMPDIR": str(folder / "tmp")}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder, env=environment)
    service = Service(process, folder)

    def announcement():
        assert process.poll() is None, service.log
        return re.search(rf"{LOOPBACK}:(\d+)", service.log)

    try:
        service.port = int(eventually(announcement)[1])
        yield service
    finally:
        service.stop()


def dcmtk(program, service, *files, options=()):
    """Call DCMTK's `storescu` or `echoscu`. pynetdicom installs programs of the same names."""
    folders = (each for each in os.get_exec_path() if not Path(each, "qrscp").exists())
    path = shutil.which(program, path=os.pathsep.join(folders)) or pytest.skip("needs DCMTK")
    command = [path, "-aec", "SCANSIFT", *options, LOOPBACK, str(service.port), *files]
    environment = {**os.environ, "TCP_NODELAY": "1"}
    return subprocess.run(
        command, capture_output=True, text=True, errors="replace", env=environment
    )


@contextmanager
def associated(service, instances, proposals=None):
    """Hold an association open as pynetdicom's sender, with a context for each list of syntaxes."""
    from pynetdicom import AE

    entity = AE("PACS")
    for syntaxes in proposals or [[instances[0].file_meta.TransferSyntaxUID]]:
        entity.add_requested_context(instances[0].SOPClassUID, syntaxes)
    association = entity.associate(LOOPBACK, service.port, ae_title="SCANSIFT")
    try:
        yield association
    finally:
        association.release()


def send(service, instances, *, abort=False):
    """Send data sets in one association, and return the status of each."""
    with associated(service, instances) as association:
        statuses = [association.send_c_store(each).get("Status") for each in instances]
        if abort:
            association.abort()
    return statuses


def send_part(association, instance, whole=None):
    """Send all but the end of an instance or, in its name, `whole` bytes. Await no answer."""
    from pynetdicom.dimse_messages import C_STORE_RQ
    from pynetdicom.dimse_primitives import C_STORE
    from pynetdicom.dsutils import encode
    from pynetdicom.pdu import P_DATA_TF

    (context,) = association.accepted_contexts
    (syntax,) = context.transfer_syntax
    request, message = C_STORE(), C_STORE_RQ()
    request.MessageID, request.AffectedSOPClassUID = 99, instance.SOPClassUID
    request.AffectedSOPInstanceUID = instance.SOPInstanceUID
    encoded = encode(instance, syntax.is_implicit_VR, True, syntax.is_deflated)
    request.DataSet = BytesIO(whole or encoded)
    message.primitive_to_message(request)
    pieces = list(message.encode_msg(context.context_id, 256))
    for piece in pieces if whole else pieces[:-1]:
        association.dul.socket.socket.sendall(P_DATA_TF(piece).encode())


def hang_up(association):
    """End a connection as a crash of the sender would."""
    with suppress(OSError, AttributeError):
        association.dul.socket.socket.shutdown(socket.SHUT_RDWR)
    eventually(lambda: not association.is_established)


def json_rows(text):
    """The rows in whole lines of JSON."""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def judged(folder):
    """Each series' latest rows in a receiver's folder, once no series is pending."""
    eventually(lambda: not any((folder / "spool/.v1/pending").iterdir()))
    batches = {}
    for row in json_rows((folder / "results.jsonl").read_text()):
        batches.setdefault(Path(row["path"]).parent, {}).setdefault(
            row.pop("judged_at"), []
        ).append(row)
    return [row for series in batches.values() for row in series[max(series)]]


def without_paths(rows):
    """Rows in a fixed order, less the names, which the DICOM network does not carry."""
    return sorted(({**row, "path": None, "duplicate_of": None} for row in rows), key=json.dumps)


@contextmanager
def dask_cluster(folder, workers=2):
    """A real scheduler with worker processes."""
    from distributed import LocalCluster

    with LocalCluster(
        host=LOOPBACK,
        n_workers=workers,
        threads_per_worker=1,
        dashboard_address=f"{LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        worker_dashboard_address=f"{LOOPBACK}:0",
        local_directory=str(folder),
    ) as cluster:
        yield cluster
