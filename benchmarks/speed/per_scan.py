"""Print one program's wall and CPU seconds per scan, start-up aside.

    python per_scan.py PROGRAM WARM_UP_FILE FILE...

It runs in the peers' environments too, so each program is imported only when it is chosen.
"""

import sys
import time
from contextlib import contextmanager, redirect_stdout

import psutil


@contextmanager
def nibabel():
    import nibabel as nib

    yield lambda files: [nib.load(file).get_fdata().shape for file in files]


@contextmanager
def totalsegmentator():
    import nibabel as nib
    from totalsegmentator.bin.totalseg_get_modality import get_modality

    yield lambda files: [get_modality(nib.load(file)) for file in files]


@contextmanager
def scan():
    from scansift import Model
    from scansift.api.scanning import scan_with
    from scansift.runner import Runner

    model = Model.load(None)

    def run(files):
        assert all(result.closest for result in scan_with(runner, files, model))

    with Runner(jobs=1, cache=False) as runner:
        yield run


@contextmanager
def screen():
    """Unlike the others it starts a worker on each call, and that is counted against it."""
    import scansift

    yield lambda files: scansift.screen(files, jobs=1, cache=False)


def cpu_seconds():
    this = psutil.Process()
    return sum(sum(each.cpu_times()[:4]) for each in (this, *this.children(recursive=True)))


def main(program, warm_up, *files):
    with redirect_stdout(sys.stderr), globals()[program]() as run:
        run([warm_up])
        wall, cpu = time.perf_counter(), cpu_seconds()
        run(files)
        wall, cpu = time.perf_counter() - wall, cpu_seconds() - cpu
    print(wall / len(files), cpu / len(files))


if __name__ == "__main__":
    main(*sys.argv[1:])
