"""Each test is a program of its own, since only one with a single thread may fork."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

PROGRAM = """
import fcntl, os, signal, sys, tempfile, threading
from scansift.workers.fork import prefer_forking
from scansift.workers.local import LocalPool
from scansift.workers.task import Task

def run(function, item):
    return pool.submit(Task(repr(function), function, 60), [item]).result()[0]

def is_forked():
    return run(eval, "hasattr(__import__('__main__'), 'is_forked')")
"""


def printed(steps, folder=None):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM + steps + "\npool.close()"],
        capture_output=True,
        text=True,
        timeout=60,
        cwd=folder,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


@pytest.mark.parametrize(
    ("before", "forked"),
    [
        ("prefer_forking()", "True"),
        ("", "False"),
        ("prefer_forking(); threading.Thread(target=signal.pause, daemon=True).start()", "False"),
    ],
)
def test_workers_are_forked_only_on_request_and_beside_no_thread(before, forked):
    assert printed(f"{before}\npool = LocalPool(1); print(is_forked())") == [forked]


def test_a_fork_that_dies_is_replaced_and_takes_nothing_with_it():
    steps = """
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
scratch = tempfile.TemporaryDirectory()
print("once")
prefer_forking(); pool = LocalPool(1)
run(print, "Doe^Jane")
os.kill(run(eval, "__import__('os').getpid()"), signal.SIGTERM)
print(run(abs, -1), is_forked(), os.path.isdir(scratch.name))
"""
    assert printed(steps) == ["once", "1", "False", "True"]


def test_a_fork_holds_none_of_its_parents_locks(tmp_path):
    steps = """
with open("lock", "w") as held:
    fcntl.flock(held, fcntl.LOCK_EX)
    prefer_forking(); pool = LocalPool(2)
    print(is_forked())
fcntl.flock(open("lock"), fcntl.LOCK_EX)
"""
    assert printed(steps, tmp_path) == ["True"]
