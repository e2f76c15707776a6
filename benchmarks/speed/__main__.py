"""Time scansift beside its peers, on real anatomy from ../shared. Linux only.

    python -m benchmarks.speed ~/scansift-bench [--earlier CHECKOUT]

Each part makes its inputs in that folder on first use, and installs its peers there. All parts
together take 1.6 GB of inputs and 8 GB of peers.
"""

import argparse
import compileall
import os
import platform
import shutil
from pathlib import Path

import scansift
from benchmarks.speed import against_peers, features, screening
from benchmarks.speed.bench import Bench
from benchmarks.speed.inputs import Inputs

PARTS = {
    "per-scan": against_peers.per_scan,
    "commands": against_peers.commands,
    "scaling": against_peers.scaling,
    "features": features.features,
    "screening": screening.screening,
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path, help="a folder outside the checkout")
    parser.add_argument("--earlier", type=Path, help="a checkout of another version, to time too")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of inputs")
    parser.add_argument("--runs", type=int, default=3, help="runs of each comparison")
    options = parser.parse_args()

    work, earlier = options.work.absolute(), options.earlier and options.earlier.absolute() / "src"
    for source in filter(None, [Path(scansift.__file__).parent, earlier]):
        compileall.compile_dir(source, quiet=1)  # As pip does when it installs.
    bench = Bench(work, Inputs(work, options.scale), options.runs, earlier)
    cores, load = len(os.sched_getaffinity(0)), os.getloadavg()[0]
    print(f"{cores} cores, Python {platform.python_version()}, load at the start {load:.1f}")
    for part in options.only:
        PARTS[part](bench)
    shutil.rmtree(work / "scratch")


main()
