"""How the time to link grows, on made-up signatures that are pieced together from real ones."""

import time

import numpy as np

from benchmarks.markdown import table
from scansift.catalogue import rows
from scansift.catalogue.heads import link_heads
from scansift.catalogue.verdicts import store_anatomy
from scansift.records import Result, Status, no_progress
from scansift.results_folder import open_results
from scansift.screening.anatomy import Anatomy
from scansift.screening.brain_detail import region
from scansift.screening.signature import Signature

SIZES, DELIVERY, PIECES, REPEATS = (1_000, 10_000), 100, 24, 0.1


def made_up(real, rng):
    """Yield signatures without end. One in ten is a noisy repeat of the one before."""
    positions, detail = region()[1], real[0].detail
    while True:
        if rng.random() < REPEATS:
            detail = 0.8 * detail + 0.6 * rng.standard_normal(len(detail))
        else:
            centres = positions[:, rng.integers(len(detail), size=PIECES)]
            pieces = ((centres**2).sum(axis=0) - 2 * positions.T @ centres).argmin(axis=1)
            sources = np.array([real[at].detail for at in rng.choice(len(real), PIECES)])
            detail = np.take_along_axis(sources, pieces[None], 0)[0]
        yield Signature(detail, np.ones(len(detail), bool))


def seconds_to_link(catalogue, signatures, count):
    with catalogue.db.transaction():
        start = catalogue.count()
        for number, signature in zip(range(start, start + count), signatures, strict=False):
            row = Result(path=f"/{number}.nii", status=Status.OK, label="T1w", id=f"{number:032x}")
            rows.store(catalogue.db, row)
            store_anatomy(catalogue.db, row, Anatomy(signature=signature.packed()))
    began = time.process_time()
    link_heads(catalogue.db, no_progress)
    return f"{time.process_time() - began:.1f}"


def scale_table(results, work, seed):
    with open_results(results) as catalogue:
        stored = catalogue.db.column("SELECT signature FROM anatomy WHERE signature NOT NULL")
    real = [each for each in map(Signature.unpack, stored) if each.seen.mean() > 0.9]
    lines = []
    for size in SIZES:
        signatures = made_up(real, np.random.default_rng(seed))
        with open_results(work / f"scale-{size}", "create") as catalogue:
            times = [seconds_to_link(catalogue, signatures, count) for count in (size, DELIVERY)]
            taken = "SELECT sum(pgsize) FROM dbstat WHERE name IN ('anatomy', 'heads')"
            lines.append(
                [f"{size:,}", *times, f"{catalogue.db.value(taken) / catalogue.count():,.0f}"]
            )
    return table(["Scans", "CPU seconds", f"For {DELIVERY} more", "Bytes for each"], lines)
