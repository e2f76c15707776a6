"""Screening beside MRQy, and what it costs to scan, screen and keep the results."""

import json
from dataclasses import replace
from functools import partial

from benchmarks.speed.against_peers import COLUMNS, EARLIER, cost_row
from benchmarks.speed.bench import count, heading, row, warmed
from benchmarks.speed.heads import SHARED
from benchmarks.speed.measure import median_cost
from benchmarks.speed.peers import peer_python


def screening(bench):
    """Whole commands on one core."""
    # MRQy's t-SNE fails on 30 scans or fewer, so this folder is never scaled down.
    clinical = replace(bench.inputs, scale=max(1, bench.inputs.scale)).volumes((256, 256, 25), 32)
    folders = {
        "Vendors' samples": SHARED / "dicom",
        "Classic DICOM": bench.inputs.classic_archive(),
        "NIfTI of 256x256x25": clinical,
        "NIfTI of 192x192x176": bench.inputs.volumes(count=10),
    }
    _scan_then_screen(bench, folders)
    _against_mrqy(bench, clinical)


def _against_mrqy(bench, folder):
    """MRQy takes minutes, so it runs once. It writes below the working folder."""
    mrqy = (peer_python(bench.work, "mrqy"), "-m", "mrqy.QC", "out", warmed(folder))
    heading("Screening on one core (s, wall / CPU)", *COLUMNS)
    ours = median_cost(bench.runs, partial(bench.scansift, "screen", folder, cores=1))
    cost_row(f"`screen`, {count(folder)} NIfTI", ours, "MRQy", bench.time(*mrqy, cores=1))


def _scan_then_screen(bench, folders):
    versions = {"ours": None} | ({EARLIER: bench.as_earlier} if bench.earlier else {})
    columns = ("Scans", "CPU s", "Times ours", "Bytes per scan: catalogue / folder")
    heading("`scan -o`, then `screen`, on one core", "Input", "Version", *columns)
    for name, folder in folders.items():
        work = f"{name}, {count(warmed(folder)):,} files"
        runs = (partial(_both, bench, folder, *version) for version in versions.items())
        costs = bench.in_turn(*runs)
        for version, cost in zip(versions, costs, strict=True):
            scans, stored = _stored(bench.work / "scratch" / version)
            ratio = cost.cpu_s / costs[0].cpu_s
            row(work, version, scans, f"{cost.cpu_s:.2f}", f"{ratio:.2f}x", stored)


def _both(bench, folder, version, env):
    """Add up the two commands' times. The cache starts empty, and `screen` finds what is left."""
    results = bench.fresh(version)
    run = partial(bench.scansift, cores=1, env=env, may_fail=True)
    scan, screen = run("scan", folder, "-o", results), run("screen", results, keep_cache=True)
    return replace(screen, wall_s=scan.wall_s + screen.wall_s, cpu_s=scan.cpu_s + screen.cpu_s)


def _stored(results):
    """Return the number of scans, and the bytes for each. A file that was not read is no scan."""
    rows = map(json.loads, (results / "results.jsonl").read_bytes().splitlines())
    scans = sum(bool(each.get("closest")) for each in rows)
    catalogue = (results / "catalogue.sqlite").stat().st_size
    whole = sum(file.stat().st_size for file in results.rglob("*") if file.is_file())
    return scans, f"{catalogue / scans:,.0f} / {whole / scans:,.0f}"
