import csv
import os
import sys
from dataclasses import replace

import httpx
import numpy as np
import pytest

from scansift import Model, scan_into
from scansift.catalogue.models import use_lesson
from scansift.errors import ScansiftError
from scansift.outputs import report
from scansift.outputs.views import publish
from scansift.records import Status, Volume
from scansift.results_folder import open_results
from scansift.serve.review import slices as review_slices
from tests.builders import write_nifti
from tests.serve.reviews import decisions, lay_out_trial, reviewing
from tests.services import eventually

BAD = [[1, {"good": False, "revision": 0}]]


@pytest.fixture(scope="module")
def rows(tmp_path_factory, runner):
    return lay_out_trial(tmp_path_factory.mktemp("trial"), runner)


@pytest.fixture(scope="module")
def server(tmp_path_factory, rows):
    with reviewing(tmp_path_factory.mktemp("review"), rows) as service:
        yield service


@pytest.fixture
def client(server):
    with httpx.Client(base_url=server.address, timeout=120, trust_env=False) as client:
        yield client
    assert decisions(server.folder) == {}


@pytest.mark.parametrize("start", ["", "/guess", "/%C3%A9"])
def test_nothing_is_shown_or_changed_without_the_secret(server, client, start):
    answers = [client.get(f"{server.url}{start}/{path}") for path in ("", "scans", "scans/1")]
    answers.append(client.post(f"{server.url}{start}/decisions", json=BAD))

    assert [answer.status_code for answer in answers] == [403] * 4
    assert client.get("scans").status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.example"},
        {"Origin": "https://page.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_another_web_page_is_refused_even_with_the_secret(client, headers):
    assert client.get("scans", headers=headers).status_code == 403
    assert client.post("decisions", json=BAD, headers=headers).status_code == 403


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ([[1, {"good": "perhaps", "revision": 0}]], 400),
        ([[1, {"chosen": "=1+1", "revision": 0}]], 400),
        ([[1, {"chosen": "T1w\n", "revision": 0}]], 400),
        ([[1, {"good": False}]], 400),
        ([[10**30, {"good": False, "revision": 0}]], 400),
        ([*BAD, [999, {"good": True, "revision": 0}]], 409),
    ],
)
def test_a_faulty_decision_changes_nothing(client, changes, status):
    assert client.post("decisions", json=changes).status_code == status


@pytest.mark.parametrize("path", ["scans/{}", "scans/{}/stack", "changes/{}"])
def test_a_number_that_is_too_long_is_refused(client, path):
    assert client.get(path.format(10**30)).status_code == 400
    assert client.post(f"undo/{10**30}").status_code == 400


def test_a_lesson_is_not_used_once_its_examples_have_changed(tmp_path):
    for seed in range(3):
        write_nifti(tmp_path / f"in/{seed}.nii.gz", seed=seed)
    scan_into(tmp_path / "in", tmp_path / "results", jobs=1)
    with (
        reviewing(tmp_path) as server,
        httpx.Client(base_url=server.address, timeout=120, trust_env=False) as client,
    ):
        client.post("decisions", json=[[1, {"chosen": "QSM", "revision": 0}]])
        lesson = client.post("lessons").json()["lesson"]
        client.post("decisions", json=[[2, {"chosen": "FLAIR", "revision": 0}]])

        assert "Teach again" in client.post(f"lessons/{lesson}").text


def test_a_slice_that_does_not_exist_is_refused(client):
    place = {"plane": "axial", "slice": 0, "volume": 0}
    wrongs = [{}, {"plane": "oblique"}, {"slice": -1}, {"slice": 16}, {"volume": 9}]

    answers = [client.get("scans/1/slice", params=place | wrong) for wrong in wrongs]

    assert [answer.status_code for answer in answers] == [200, 409, 409, 409, 409]


def test_scans_that_another_model_judged_are_not_judged_again_by_the_shipped_one(tmp_path, rows):
    with open_results(tmp_path, "create") as catalogue:
        catalogue.add(replace(row, model="a site's own") for row in rows)
        catalogue.decide(labels={1: "QSM"})

        with pytest.raises(ScansiftError, match="not at hand"):
            use_lesson(catalogue, Model.load())


def test_the_tables_follow_in_a_pause_and_kill_9_loses_no_decision(tmp_path, rows):
    def marks():
        with (tmp_path / "results/results.csv").open(encoding="utf-8") as file:
            return [line["good"] for line in csv.DictReader(file) if line["good"]]

    with reviewing(tmp_path, rows) as server:
        httpx.post(f"{server.address}decisions", json=BAD, trust_env=False, timeout=120)
        assert eventually(marks) == ["false"]
        changes = [[2, {"chosen": "t2 flair", "revision": 0}]]
        httpx.post(f"{server.address}decisions", json=changes, trust_env=False, timeout=120)
        server.process.kill()

    assert list(decisions(tmp_path).values()) == [(None, False), ("FLAIR", None)]


@pytest.mark.skipif(sys.platform != "linux", reason="needs any bytes in a name")
def test_a_name_that_is_valid_in_no_encoding_is_listed(tmp_path, rows):
    name = os.fsdecode(b"caf\xe9.nii")
    with reviewing(tmp_path, [replace(rows[0], path=name, origin=f"/{name}")]) as server:
        [row] = httpx.get(f"{server.address}scans", trust_env=False, timeout=120).json()["rows"]

    assert row[1] == name


def test_a_table_of_decisions_is_taken_and_shown_in_the_copy(cli, tmp_path, rows):
    with open_results(tmp_path / "results", "create") as catalogue:
        catalogue.add(rows)
    (tmp_path / "c.csv").write_text(f"path,label,good\n{rows[1].path},QSM,yes\n")

    run = cli("review", tmp_path / "results", "--labels", tmp_path / "c.csv")

    assert (run.returncode, list(decisions(tmp_path).values())) == (0, [("QSM", True)])
    assert '"QSM"' in (tmp_path / "results/report.html").read_text(encoding="utf-8")


def test_the_copy_of_a_large_catalogue_holds_the_urgent_rows_and_says_so(
    tmp_path, rows, monkeypatch
):
    monkeypatch.setattr(report, "MOST_ROWS", 5)
    monkeypatch.setattr(report, "ROWS_OF_MORE", 4)
    with open_results(tmp_path, "create") as catalogue:
        catalogue.add(rows)
        publish(catalogue)
    text = (tmp_path / "report.html").read_text(encoding="utf-8")

    assert "only the 4 most urgent of 6 rows" in text
    assert [row.path in text for row in rows] == [row.status is Status.REVIEW for row in rows]


@pytest.mark.parametrize("most_held", [0, 10**6])
def test_slices_are_upright_in_every_plane(monkeypatch, most_held):
    monkeypatch.setattr(review_slices, "MOST_VOXELS_HELD", most_held)
    voxels = np.zeros((4, 5, 6), np.float32)
    voxels[0, 4, 5] = 7  # right, front and top, as the columns run to the left

    def read(axis, indices, _):
        return np.moveaxis(voxels, axis, 0)[list(indices)]

    slices = review_slices.Slices(Volume((4, 5, 6), np.diag([-1.0, 1, 2, 1]), read))

    planes = slices.describe()["planes"]
    for name, plane in planes.items():
        last = np.frombuffer(slices.read(name, plane["slices"] - 1, 0), "<f4")
        assert (last[0], last.size) == (7, plane["rows"] * plane["columns"])
    assert planes["axial"]["positions"] == [0, 2, 4, 6, 8, 10]
    assert planes["coronal"]["aspect"] == 4 / 12
