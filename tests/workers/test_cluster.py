import os
from contextlib import closing

from scansift.workers.cluster import ClusterPool
from scansift.workers.task import Task
from tests.builders import write_nifti
from tests.services import dask_cluster, eventually


def test_a_scheduler_with_no_workers_is_reported_and_then_given_up(cli, tmp_path):
    scan = write_nifti(tmp_path / "a.nii")
    with dask_cluster(tmp_path / "dask", workers=0) as cluster:
        environment = os.environ | {"SCANSIFT_WORKER_WAIT_S": "0.5"}
        done = cli("scan", scan, "--scheduler", cluster.scheduler_address, env=environment)

    warning, error = done.stderr.splitlines()
    assert done.returncode == 2
    assert "has no workers. Waiting up to 0.5 s" in warning
    assert "raise SCANSIFT_WORKER_WAIT_S" in error


def test_a_worker_that_comes_late_gets_the_work(tmp_path, caplog):
    with (
        dask_cluster(tmp_path, workers=0) as cluster,
        closing(ClusterPool(cluster.scheduler_address)) as pool,
    ):
        work = pool.submit(Task("abs", abs, 60), [-3])
        eventually(lambda: "has no workers" in caplog.text)
        cluster.scale(1)

        assert work.result() == [3]
