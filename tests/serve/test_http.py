import resource
import select
import socket
import sys
from contextlib import ExitStack

import httpx
import nrrd
import pytest

from scansift.classes import CORE
from tests.builders import PATIENT, phantom, truncate, write_dicom_series, write_nifti
from tests.services import LOOPBACK, eventually, running

TOKEN = "s3cret"
FORM = {"Content-Type": "multipart/form-data; boundary=B"}
PART = b'--B\r\nContent-Disposition: form-data; name="file"; filename="%b"\r\n\r\n'
END = b"\r\n--B--\r\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    limits = ("--max-upload-mb", 1, "--max-uploads", 2, "--jobs", 1)
    with running(tmp_path_factory.mktemp("serve"), "serve", "--token", TOKEN, *limits) as service:
        yield service


@pytest.fixture
def client(server):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=server.url, headers=headers, timeout=120, trust_env=False) as client:
        yield client
    eventually(lambda: not server.scratch)


@pytest.fixture
def scan(tmp_path):
    return write_nifti(tmp_path / "scan.nii.gz").read_bytes()


def begin_upload(server, length):
    connection = socket.create_connection((LOOPBACK, server.port))
    head = f"Authorization: Bearer {TOKEN}\r\nContent-Type: {FORM['Content-Type']}\r\n"
    request = f"POST /scan HTTP/1.1\r\nHost: x\r\n{head}Content-Length: {length}\r\n\r\n"
    connection.sendall(request.encode())
    return connection


def test_health_and_docs_are_open_but_the_rest_needs_the_token(client):
    stranger = {"Authorization": "Bearer wrong"}
    paths = ["/health", "/docs", "/openapi.json", "/model"]

    assert [client.get(path, headers=stranger).status_code for path in paths] == [
        200,
        200,
        200,
        401,
    ]
    assert client.post("/scan", headers=stranger).status_code == 401
    assert client.post("/report", headers={"Authorization": ""}).status_code == 401
    assert set(client.get("/model").json()["classes"]) >= set(CORE)


def test_loose_files_of_two_series_may_share_names(server, client, tmp_path):
    files = [*write_dicom_series(tmp_path / "a"), *write_dicom_series(tmp_path / "b")]

    rows = client.post("/scan", files=[("file", (f.name, f.read_bytes())) for f in files]).json()

    assert [(row["path"], row["files"], row["duplicate_of"]) for row in rows] == [
        ("IM0001.dcm", 16, None),
        ("(2)/IM0001.dcm", 16, "IM0001.dcm"),
    ]
    assert not any(value in server.log for value in (*PATIENT.values(), "IM0001", TOKEN))


def test_a_sidecar_goes_with_its_scan(client, scan):
    files = {"头 1.nii.gz": scan, "头 1.json": b'{"SeriesDescription": "Ax FLAIR"}'}

    (row,) = client.post("/scan", files=[("file", each) for each in files.items()]).json()

    assert (row["path"], row["header_label"]) == ("头 1.nii.gz", "FLAIR")


@pytest.mark.parametrize("name", ["../up.nii.gz", "C:\\fakepath\\up.nii.gz", "{}/up.nii.gz"])
def test_a_file_name_cannot_choose_a_folder(client, scan, tmp_path, name):
    (row,) = client.post("/scan", files={"file": (name.format(tmp_path), scan)}).json()

    assert row["path"] == "up.nii.gz"
    assert not (tmp_path / "up.nii.gz").exists()


def test_files_of_a_tree_keep_their_folders(client, scan):
    files = [("tree", (name, scan)) for name in ("trial/P1/a.nii.gz", "trial/P2/a.nii.gz")]

    rows = client.post("/scan", files=files).json()

    assert [row["path"] for row in rows] == ["trial/P1/a.nii.gz", "trial/P2/a.nii.gz"]


@pytest.mark.parametrize("name", ["../up.nii.gz", "a/../../up.nii.gz", "{}/up.nii.gz", "a/C:b"])
def test_a_tree_stays_within_the_upload(client, scan, tmp_path, name):
    response = client.post("/scan", files={"tree": (name.format(tmp_path), scan)})

    assert (response.status_code, list(tmp_path.glob("up*"))) == (422, [])


def test_loose_scans_are_not_taken_for_one_person(client, tmp_path):
    files = [write_nifti(tmp_path / f"{name}.nii.gz", seed=n) for n, name in enumerate("ab")]

    rows = client.post("/scan", files=[("file", (f.name, f.read_bytes())) for f in files]).json()

    assert rows[0]["subject"] is None or rows[0]["subject"] != rows[1]["subject"]


def test_no_path_that_a_client_names_is_read(client, tmp_path):
    private = write_nifti(tmp_path / "private.nii.gz")
    nrrd.write(str(tmp_path / "a.nhdr"), phantom(), {"encoding": "raw"})
    header = (tmp_path / "a.nhdr").read_text().replace("a.raw", str(tmp_path / "a.raw"))

    as_field = client.post("/scan", files={"file": (None, str(private))})
    in_header = client.post("/scan", files={"file": ("a.nhdr", header)})

    assert (as_field.status_code, in_header.status_code) == (422, 422)
    assert "must lie beside it" in in_header.text


@pytest.mark.parametrize(
    ("request_parts", "status", "cause"),
    [
        ({"content": b"raw"}, 415, "multipart field `file`"),
        ({"files": {"scan": b"x"}}, 422, "holds no file"),
        ({"files": {"file": ("..", b"x")}}, 422, "name is empty"),
        ({"files": {"file": ("a" * 300, b"x")}}, 422, "too long"),
        ({"files": {"file": ("notes.docx", b"text")}}, 422, "no readable scan"),
        ({"files": [("tree", (name, b"x")) for name in ("a", "a/b")]}, 422, "same name"),
        ({"content": b"junk", "headers": FORM}, 400, "multipart"),
        ({"content": PART % b"a.nii" + b"cut", "headers": FORM}, 400, "ends before"),
        ({"files": {"file": ("a.nii", bytes(2**20))}}, 413, "limit of 1 MB"),
        (
            {"content": iter([PART % b"a", bytes(2**20), END]), "headers": FORM},
            413,
            "limit of 1 MB",
        ),
    ],
)
def test_a_bad_request_is_told_why(client, request_parts, status, cause):
    response = client.post("/scan", **request_parts)

    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_a_damaged_scan_is_named_with_its_fault(server, client, tmp_path):
    cut = truncate(write_nifti(tmp_path / "cut.nii.gz"))

    response = client.post("/scan", files={"file": (cut.name, cut.read_bytes())})

    assert response.status_code == 422
    assert "cut.nii.gz: " in response.text
    assert str(server.folder) not in response.text


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_an_upload_that_does_not_fit_on_disk_is_told_so(server, client):
    usual = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (2**16, -1))
    response = client.post("/scan", files={"file": ("a.nii", bytes(2**17))})
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, usual)

    assert response.status_code == 507


def test_overload_is_told_to_retry_and_ends_when_clients_leave(server, client, scan):
    with ExitStack() as stack:
        for _ in range(2):
            stack.enter_context(begin_upload(server, 1000))
        eventually(lambda: len(server.scratch) == 2)

        busy = client.post("/scan", files={"file": ("a.nii.gz", scan)})

        assert (busy.status_code, busy.headers["Retry-After"]) == (503, "2")
        assert client.get("/health").status_code == 200
    eventually(lambda: not server.scratch)
    assert client.post("/scan", files={"file": ("a.nii.gz", scan)}).status_code == 200


def test_trickling_uploads_give_way_to_another(server, client, scan):
    with ExitStack() as stack:
        slow = [stack.enter_context(begin_upload(server, 10**5)) for _ in range(2)]
        for connection in slow:
            connection.sendall(PART % b"a.nii")
        eventually(lambda: len(server.scratch) == 2)

        def is_answered():
            for connection in slow:
                connection.sendall(b"x")
            return client.post("/scan", files={"file": ("a.nii.gz", scan)}).status_code == 200

        eventually(is_answered, seconds=50)
        [evicted], *_ = select.select(slow, [], [], 50)
        assert evicted.makefile().readline().split()[1] == "408"


def test_connections_that_bring_no_whole_request_are_closed(server):
    with ExitStack() as stack:
        _, unfinished, kept_alive = connections = [
            stack.enter_context(socket.create_connection((LOOPBACK, server.port), 60))
            for _ in range(3)
        ]
        unfinished.sendall(b"GET /health HTTP/1.1\r\nHost")
        kept_alive.sendall(b"GET /health HTTP/1.1\r\nHost: x\r\n\r\nGET /hea")

        assert [each.makefile("rb").read()[:12] for each in connections] == [
            b"",
            b"",
            b"HTTP/1.1 200",
        ]


def test_sigterm_lets_an_upload_in_hand_finish_and_ends_a_stalled_one(tmp_path, scan):
    body = PART % b"a.nii.gz" + scan + END
    with (
        running(tmp_path, "serve") as server,
        begin_upload(server, len(body)) as connection,
        begin_upload(server, len(body)) as stalled,
    ):
        eventually(lambda: len(server.scratch) >= 2)
        server.process.terminate()
        connection.sendall(body)

        assert connection.makefile().readline().split()[1] == "200"
        assert stalled.makefile().readline().split()[1] == "408"
        assert server.process.wait(120) == 0
        assert not server.scratch
