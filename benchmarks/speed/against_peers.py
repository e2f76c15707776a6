"""Our time beside other programs', and beside our own with the cache or on fewer cores."""

import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.speed.bench import BIN, count, heading, memory, ratios, row, seconds, warmed
from benchmarks.speed.heads import SHARED
from benchmarks.speed.peers import INSTALLS, peer_python, peer_settings

PER_SCAN = Path(__file__).with_name("per_scan.py")
CLASSIFY = Path(__file__).with_name("classify_studies.py")
COLUMNS = ("Work", "Ours", "Baseline", "Its time", "Ratio", "Our MB: parent / worker")
EARLIER = "earlier version"


def per_scan(bench):
    """One scan's cost, start-up aside."""
    heading("Per scan on one core, start-up aside (ms, wall / CPU)", *COLUMNS)
    files = sorted(warmed(bench.inputs.volumes()).iterdir())

    def timed(program, env=None):
        python = peer_python(bench.work, program) if program in INSTALLS else sys.executable
        command = (python, "-P", PER_SCAN, program, bench.inputs.tiny_volume(), *files)
        cost = bench.time(*command, cores=1, env=env or peer_settings(bench.work))
        wall_s, cpu_s = map(float, cost.output.split())
        return replace(cost, wall_s=wall_s, cpu_s=cpu_s)

    for ours, peers in {"scan": ("nibabel", "totalsegmentator"), "screen": ()}.items():
        baselines = {peer: partial(timed, peer) for peer in peers}
        if bench.earlier:
            baselines[EARLIER] = partial(timed, ours, bench.as_earlier)
        work = f"`{ours}`, {len(files)} `.nii.gz` of 192x192x176"
        _compare(bench, work, partial(timed, ours), baselines, _milliseconds)


def commands(bench):
    """Whole commands, from start to answer."""
    heading("Whole commands on one core (s, wall / CPU)", *COLUMNS)
    peer = partial(bench.time, cores=1, env=peer_settings(bench.work))

    def compare(work, path, baselines):
        ours = partial(bench.scansift, "scan", path, "--json", cores=1, may_fail=True)
        if bench.earlier:
            baselines[EARLIER] = partial(ours, env=bench.as_earlier)
        _compare(bench, work, ours, baselines)

    one = warmed(bench.inputs.volumes()) / "000.nii.gz"
    program = peer_python(bench.work, "totalsegmentator").with_name("totalseg_get_modality")
    compare("One scan", one, {"totalsegmentator": partial(peer, program, "-i", one, "-o", "json")})

    classify = partial(peer, peer_python(bench.work, "dcm-classifier"), "-P", CLASSIFY)
    archive, vendors = warmed(bench.inputs.classic_archive()), warmed(SHARED / "dicom")
    convert = (shutil.which("dcm2niix", path=BIN), "-z", "n", "-f", "%j", "-o", ".", archive)
    compare(
        f"Classic DICOM, {len(list(archive.glob('*/*')))} series in {count(archive):,} files",
        archive,
        {"dcm-classifier": partial(classify, archive), "dcm2niix": partial(peer, *convert)},
    )
    compare(
        f"Vendors' samples, {count(vendors)} files",
        vendors,
        {"dcm-classifier": partial(classify, vendors)},
    )


def scaling(bench):
    """The cache, and a second core."""
    heading("Cache and cores (s, wall / CPU)", *COLUMNS)
    folders = {"Classic DICOM": bench.inputs.classic_archive(), "NIfTI": bench.inputs.volumes()}
    for kind, folder in folders.items():
        work = f"{kind}, {count(warmed(folder)):,} files"
        scan = partial(bench.scansift, "scan", folder, "--json", cores=2)
        one_core, first, rerun = bench.in_turn(
            partial(scan, cores=1), scan, partial(scan, keep_cache=True)
        )
        assert rerun.output == first.output
        cost_row(f"{work}: two cores", first, "one core", one_core)
        cost_row(f"{work}: rerun", rerun, "first run", first)


def _compare(bench, work, run, baselines, show=seconds):
    ours, *others = bench.in_turn(run, *baselines.values())
    for baseline, theirs in zip(baselines, others, strict=True):
        cost_row(work, ours, baseline, theirs, show)


def cost_row(work, ours, baseline, theirs, show=seconds):
    """Add a row under `COLUMNS`."""
    row(work, show(ours), baseline, show(theirs), ratios(theirs, ours), memory(ours))


def _milliseconds(cost):
    return f"{1000 * cost.wall_s:,.1f} / {1000 * cost.cpu_s:,.1f}"
