import os
import signal
import threading
import time
from contextlib import closing
from functools import partial

import psutil
import pytest

from scansift.errors import ScanError, ScansiftError
from scansift.workers.child import MAX_CACHED_TASKS
from scansift.workers.local import LocalPool
from scansift.workers.task import Task
from tests.services import eventually


@pytest.fixture(scope="module")
def pool():
    with closing(LocalPool(1)) as pool:
        yield pool


def run(pool, function, item, key=None):
    return pool.submit(Task(key or repr(function), function, 60), [item]).result()[0]


def fail(error):
    raise error


def process_id(_):
    return os.getpid()


def test_any_exception_becomes_that_items_answer(pool):
    assert str(run(pool, fail, ScanError("Cut short."))) == "Cut short."
    assert str(run(pool, fail, KeyError("x"))) == "Reading it failed (KeyError: 'x')."


def test_a_bad_model_stops_the_run(pool):
    with pytest.raises(ScansiftError, match="bad model"):
        run(pool, fail, ScansiftError("bad model"))


def test_a_broken_install_stops_the_run_and_blames_no_file(pool):
    class NeedsMissingModule:
        def __reduce__(self):
            return __import__, ("not_installed",)

    with pytest.raises(ScansiftError, match="No module named 'not_installed'"):
        run(pool, NeedsMissingModule(), None)


def test_a_worker_that_cannot_start_blames_no_file(tmp_path, monkeypatch):
    (tmp_path / "scansift.py").write_text("raise ImportError")
    monkeypatch.syspath_prepend(tmp_path)
    with closing(LocalPool(1)) as pool, pytest.raises(ScansiftError, match="cannot start"):
        run(pool, abs, 0)


def test_a_closed_pool_leaves_no_thread_or_process_to_race_with_the_exit():
    before = set(threading.enumerate()), set(psutil.Process().children())
    with closing(LocalPool(2)) as pool:
        for _ in range(2):
            pool.submit(Task("sleep", time.sleep, 60), [30])
        eventually(lambda: len(set(psutil.Process().children()) - before[1]) == 2)

    assert set(threading.enumerate()) <= before[0]
    assert set(psutil.Process().children()) <= before[1]


def test_a_function_is_sent_once_and_again_after_it_was_forgotten(pool):
    assert run(pool, partial(max, 1), 0, key="held") == 1
    assert run(pool, partial(max, 2), 0, key="held") == 1
    for number in range(MAX_CACHED_TASKS):
        run(pool, abs, 0, key=f"other {number}")
    assert run(pool, partial(max, 2), 0, key="held") == 2


def test_a_worker_killed_from_outside_costs_nothing(pool):
    first = run(pool, process_id, None)
    os.kill(first, signal.SIGKILL)
    assert run(pool, process_id, None) not in (first, os.getpid())


def test_what_a_decoder_prints_reaches_no_output(capfd):
    with closing(LocalPool(1)) as pool:
        for stream in (1, 2):
            assert run(pool, partial(os.write, stream), b"Doe^Jane") == 8

    assert capfd.readouterr() == ("", "")
