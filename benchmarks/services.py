"""Time `serve` and `listen` beside the command line: python -m benchmarks.services WORK

The clients run on the same cores as the server, and their work counts against it.
"""

import argparse
import http.client
import json
import secrets
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import psutil

from benchmarks.speed.inputs import Inputs
from scansift.api.arguments import load_model
from scansift.api.scanning import scan_with
from scansift.runner import Runner
from tests.services import LOOPBACK, dcmtk, judged, running

CLIENTS = 8
ROUNDS = 5
SENDERS = 4


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--uploads", type=int, default=500)
    parser.add_argument("work", type=Path, help="a folder outside the checkout, for the inputs")
    options = parser.parse_args()
    inputs = Inputs(options.work.absolute(), scale=1)
    volumes, archive = inputs.volumes(), inputs.classic_archive(studies=SENDERS)
    with tempfile.TemporaryDirectory(dir=inputs.work) as scratch:
        time_uploads(Path(scratch, "serve"), volumes, options.uploads)
        time_receiver(Path(scratch, "listen"), archive)


def time_uploads(folder, volumes, count):
    """Alternate uploads with what `scan` does once it has started, so that both meet one load."""
    files = sorted(volumes.iterdir())
    model = load_model(None)
    scan_s = upload_s = answered = 0
    memory_mb = []
    with (
        Runner(cache=False) as runner,
        running(folder, "serve") as server,
        ThreadPoolExecutor(CLIENTS) as clients,
    ):
        labels = {Path(row.path): row.closest for row in scan_with(runner, files, model)}

        def right(file):
            return upload(server.port, file) == labels[file]

        list(clients.map(right, files[:CLIENTS]))  # starts the workers
        for _ in range(ROUNDS):
            started = time.perf_counter()
            scan_with(runner, files, model)
            scanned = time.perf_counter()
            answered += sum(clients.map(right, islice(cycle(files), count // ROUNDS)))
            scan_s += scanned - started
            upload_s += time.perf_counter() - scanned
            memory_mb.append(resident_mb(server.process.pid))
        left = len(server.scratch)
    scan_rate, upload_rate = ROUNDS * len(files) / scan_s, answered / upload_s
    size_mb = sum(file.stat().st_size for file in files) / len(files) / 1e6
    print(f"scan, start-up aside: {scan_rate:.1f} scans/s, {size_mb:.1f} MB each")
    print(
        f"serve, {CLIENTS} clients: {upload_rate:.1f} scans/s, {upload_rate / scan_rate:.0%} of it"
    )
    print(f"  {answered} of {count // ROUNDS * ROUNDS} answered as by scan; {left} left on disk")
    print(f"  MB in the server and its workers after each round: {memory_mb}")


def upload(port, file):
    """Post a file with as little work as a client can do, and return its closest class."""
    boundary = secrets.token_hex(16)  # as requests and httpx make theirs
    part = 'Content-Disposition: form-data; name="file"; filename="a.nii.gz"'
    head, tail = f"--{boundary}\r\n{part}\r\n\r\n".encode(), f"\r\n--{boundary}--\r\n".encode()
    headers = {
        "Content-Type": f"multipart/form-data; boundary={boundary}",
        "Content-Length": len(head) + file.stat().st_size + len(tail),
    }
    connection = http.client.HTTPConnection(LOOPBACK, port)
    connection.request("POST", "/scan", head, headers)
    with file.open("rb") as content, connection.sock:
        connection.sock.sendfile(content)
        connection.send(tail)
        response = connection.getresponse()
        return json.load(response)[0]["closest"] if response.status == 200 else response.status


def resident_mb(pid):
    server = psutil.Process(pid)
    return round(sum(each.memory_info().rss for each in (server, *server.children())) / 1e6)


def time_receiver(folder, archive):
    """Send a study from each of several senders at once, and wait for the last row."""
    files = list(archive.rglob("*.dcm"))
    with (
        running(folder, "listen", "-o", "in", "--quiet-seconds", 1, "--no-cache") as receiver,
        ThreadPoolExecutor(SENDERS) as senders,
    ):

        def send(study):
            dcmtk("storescu", receiver, study, options=["+sd", "+r"]).check_returncode()

        started = time.perf_counter()
        list(senders.map(send, archive.iterdir()))
        rows = judged(folder / "in")
        wall_s = time.perf_counter() - started
    size_mb = sum(file.stat().st_size for file in files) / 1e6
    rates = f"{len(files) / wall_s:.0f} instances/s, {size_mb / wall_s:.0f} MB/s"
    print(f"listen, {SENDERS} senders: {rates}")
    print(f"  {sum(row['files'] for row in rows)} of {len(files)} judged, in {len(rows)} series")


if __name__ == "__main__":
    main()
