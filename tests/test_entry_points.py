"""Every way in gives the rows of the command line."""

import os
import signal

import httpx
import pytest

import scansift
from scansift.outputs.table import json_line
from tests.builders import truncate, write_dicom_series, write_nifti, write_zip
from tests.services import dask_cluster, dcmtk, json_rows, judged, running, without_paths


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


def as_rows(results):
    return json_rows("".join(f"{json_line(result)}\n" for result in results))


def test_every_entry_point_gives_the_rows_of_the_command_line(cli, cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dicom = write_dicom_series(tmp_path / "site/dicom", SeriesDescription="Ax T2")
    write_nifti(tmp_path / "site/sub-01_T1w.nii.gz", seed=1)
    write_nifti(tmp_path / "site/twin.nii", seed=1)
    truncate(write_nifti(tmp_path / "site/was-cut/sub-01_T2w.nii.gz"))
    archive = write_zip(tmp_path / "site.zip", tmp_path / "site")
    scan = ("scan", "site.zip", "--json", "--no-cache")

    expected = json_rows(cli(*scan).stdout)

    assert [bool(row["label"]) for row in expected] == [True, True, True, False]
    assert as_rows(scansift.scan("site.zip", cache=False)) == expected
    assert json_rows(cli(*scan, "--scheduler", cluster.scheduler_address).stdout) == expected
    with running(tmp_path, "serve") as server, archive.open("rb") as file:
        answer = httpx.post(
            f"{server.url}/scan", files={"file": file}, timeout=120, trust_env=False
        )
        assert answer.json() == expected
    with running(tmp_path, "listen", "-o", "in", "--quiet-seconds", 0.3) as receiver:
        dcmtk("storescu", receiver, *dicom)
        assert without_paths(judged(tmp_path / "in")) == without_paths(expected[:1])


def test_a_cluster_worker_killed_in_mid_run_loses_no_scan(cluster, tmp_path):
    for seed in range(30):
        write_nifti(tmp_path / f"{seed:02}.nii.gz", seed=seed)
    killed = []

    def kill_a_busy_worker(stage, done, total):
        busy = [each.name for each in list(cluster.scheduler.workers.values()) if each.processing]
        if stage == "Reading scans" and done >= 3 and busy and not killed:
            killed.append(cluster.workers[busy[0]].pid)
            os.kill(killed[0], signal.SIGKILL)

    results = scansift.scan(
        tmp_path, scheduler=cluster.scheduler_address, cache=False, progress=kill_a_busy_worker
    )

    assert killed
    assert all(result.label for result in results)
    assert results == scansift.scan(tmp_path, cache=False)
