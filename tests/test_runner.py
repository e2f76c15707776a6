import ctypes
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from scansift import io
from scansift.errors import ScanError, ScansiftError
from scansift.records import Status
from scansift.runner import Runner
from tests.builders import write_nifti

CRASHES, HANGS = 13, 14


def write_numbered(folder, numbers):
    """Write scans whose every voxel is the scan's number."""
    for number in numbers:
        write_nifti(folder / f"{number:02}.nii", np.full((8, 8, 8), number, np.int16))
    return folder


def number_of(volume):
    number = int(volume.read(2, [0], 0)[0, 0, 0])
    if number == CRASHES:
        ctypes.string_at(0)
    if number == HANGS:
        re.match(r"(a+)+b", "a" * 99)  # like a decoder, it never returns to Python
    return number


def logged_number_of(log, volume):
    with log.open("a") as file:
        print(number_of(volume), file=file)
    return number_of(volume)


def later_if_first(volume):
    time.sleep(0.3 * (number_of(volume) == 0))
    return number_of(volume)


def crash_on_one_file(file):
    return os.abort() if file.path.endswith("02.nii") else io.identify(file)


def read(runner, folder, function=number_of):
    with runner.find([folder]) as found:
        return list(runner.map(function, found.scans, key=function.__name__))


def test_answers_come_in_order_whichever_finishes_first(runner, tmp_path):
    assert read(runner, write_numbered(tmp_path, range(12)), later_if_first) == list(range(12))


def test_threads_share_one_runner(runner, tmp_path):
    folders = [write_numbered(tmp_path / str(each), [each, 20 + each]) for each in range(6)]
    with ThreadPoolExecutor(6) as threads:
        answers = list(threads.map(partial(read, runner), folders))

    assert answers == [[each, 20 + each] for each in range(6)]


def test_a_crashing_decoder_costs_one_answer(runner, tmp_path):
    before, crashed, after = read(runner, write_numbered(tmp_path, [1, CRASHES, 20]))

    assert (before, after) == (1, 20)
    assert isinstance(crashed, ScanError)
    assert "crashed" in str(crashed)


def test_a_hanging_decoder_costs_one_answer(tmp_path, monkeypatch):
    monkeypatch.setenv("SCANSIFT_TIME_LIMIT_S", "2")
    with Runner(jobs=1, cache=False) as runner:
        before, hung, after = read(runner, write_numbered(tmp_path, [1, HANGS, 20]))

    assert (before, after) == (1, 20)
    assert "given up after 2 s" in str(hung)


def test_a_header_that_crashes_its_worker_spares_the_rest_of_the_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(io, "identify", crash_on_one_file)
    with (
        Runner(jobs=1, cache=False) as runner,
        runner.find([write_numbered(tmp_path, range(4))]) as found,
    ):
        assert [Path(scan.path).stem for scan in found.scans] == ["00", "01", "03"]
        assert found.entries[2].status is Status.ERROR


def test_progress_counts_each_stage_to_its_end(tmp_path):
    calls = []
    with Runner(jobs=1, cache=False, progress=lambda *call: calls.append(call)) as runner:
        read(runner, write_numbered(tmp_path, range(3)))

    assert {stage: (done, total) for stage, done, total in calls} == {
        "Listing files": (3, None),
        "Reading headers": (3, 3),
        "Reading scans": (3, 3),
    }


@pytest.mark.parametrize("setting", ["soon", "0", "-1", "nan", "inf"])
def test_a_bad_time_limit_is_refused(monkeypatch, setting):
    monkeypatch.setenv("SCANSIFT_TIME_LIMIT_S", setting)
    with pytest.raises(ScansiftError, match="number of seconds"):
        Runner()


@pytest.fixture(scope="module")
def caching():
    with Runner(jobs=1) as runner:
        yield runner


class TestWithTheCache:
    @pytest.fixture
    def run(self, caching, tmp_path):
        """Return the answers, and the numbers of the scans that were really read."""
        log = tmp_path / "log"

        def run(key="first", stop_after=None):
            log.write_text("")
            with caching.find([tmp_path / "scans"]) as found:
                function = partial(logged_number_of, log)
                answers = caching.map(function, found.scans, key=f"{log} {key}", returns=int)
                return list(islice(answers, stop_after)), list(map(int, log.read_text().split()))

        write_numbered(tmp_path / "scans", [1, 2, 3])
        return run

    def test_a_rerun_reads_only_what_is_new(self, run, tmp_path):
        assert run() == ([1, 2, 3], [1, 2, 3])
        write_numbered(tmp_path / "scans", [4])
        assert run() == ([1, 2, 3, 4], [4])

    def test_an_interrupted_run_resumes(self, run):
        run(stop_after=2)
        answers, were_read = run()
        assert answers == [1, 2, 3]
        assert set(were_read) == {3}

    def test_a_file_rewritten_with_its_old_size_and_date_is_read_again(self, run, tmp_path):
        run()
        path = tmp_path / "scans" / "02.nii"
        old = path.stat()
        write_nifti(path, np.full((8, 8, 8), 9, np.int16))
        os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))

        assert run() == ([1, 9, 3], [9])

    def test_another_model_reads_everything_again(self, run):
        run()
        assert run(key="second") == ([1, 2, 3], [1, 2, 3])

    def test_another_version_of_the_reader_reads_everything_again(self, run, monkeypatch):
        run()
        monkeypatch.setattr("scansift.cache.READER_VERSION", 99)
        assert run() == ([1, 2, 3], [1, 2, 3])
