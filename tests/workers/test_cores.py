import os

import pytest

from scansift.workers.cores import usable_cores

pytestmark = pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux")


@pytest.mark.parametrize(
    ("files", "limited"),
    [
        ({}, False),
        ({"cpu.max": "max 100000\n"}, False),
        ({"cpu.max": "900000000 100000\n"}, False),
        ({"cpu.max": "50000 100000\n"}, True),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, False),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, True),
    ],
)
def test_a_containers_quota_is_heeded(tmp_path, files, limited):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    assert usable_cores(tmp_path) == (1 if limited else len(os.sched_getaffinity(0)))


def test_only_the_cores_that_a_batch_system_gave_are_counted():
    usual = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(usual)})
    try:
        assert usable_cores() == 1
    finally:
        os.sched_setaffinity(0, usual)
