"""The cohorts of the benchmark: real scans, and the faults that each is tested with."""

import csv
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, compress, cycle
from pathlib import Path

import nibabel
import numpy as np

from benchmarks.screening import faults, local, physical, unseen
from benchmarks.screening.faults import Voxels

GOOD = "good"
REAL_MOTION = "real_motion"
GLIOMAS = "TCGA-LGG-DU"
FAULTS = (*faults.GROSS, *faults.MILD, *faults.FURTHER)
OF_VOLUMES = (*local.LOCAL, *physical.LOCAL, *unseen.LOCAL)
COPIES = 10
"""How many scans of a cohort each fault is put into."""

HELD_OUT = ("motion", "spine", "hippocampus", "TCGA")
"""The cohorts whose names begin so had no part in `norms.csv` or the motion network."""


@dataclass(frozen=True)
class Case:
    person: str
    fault: str
    path: Path
    inject: Callable | None = None
    seed: int = 0

    def load(self):
        scan = load(self.path)
        return self.inject(scan, np.random.default_rng(self.seed)) if self.inject else scan


@dataclass(frozen=True)
class Cohort:
    """`copies` has a noisy or a ghosted copy of every good scan, to spoil half the cohort with."""

    name: str
    references: int
    cases: list[Case]
    copies: list[Case]


def read_rows(folder):
    with (folder / "labels.csv").open(encoding="utf-8") as table:
        return [row | {"path": folder / row["path"]} for row in csv.DictReader(table)]


@lru_cache(maxsize=100)
def load(path):
    """Read a scan with its darkest value at zero, as a magnitude image has it."""
    image = nibabel.as_closest_canonical(nibabel.load(path))
    voxels = image.get_fdata(dtype=np.float32)
    return Voxels(voxels - min(voxels.min(), 0), tuple(map(float, image.header.get_zooms())))


def is_axial(row):
    return load(row["path"]).axis == 2


def name_of(fault):
    """Name a fault. Those of a region or a slice are named with their set."""
    module = fault.__module__.rpartition(".")[2]
    return f"{module} {fault.__name__}" if fault in OF_VOLUMES else fault.__name__


def injected(row, fault, rng):
    return Case(row["subject"], name_of(fault), row["path"], fault, int(rng.integers(2**32)))


def real(rows, fault):
    return [Case(row["subject"], fault, row["path"]) for row in rows]


def with_faults(name, rows, seed, references=20, without=(), **real_faults):
    """Make a cohort of good rows. A fault for which there are real rows is not injected."""
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    cases = real(rows, GOOD)
    for fault in (*FAULTS, *OF_VOLUMES):
        if fault in without:
            continue
        source = real_faults.get(fault.__name__, rows)
        chosen = [source[index] for index in rng.permutation(len(source))[:COPIES]]
        if source is not rows:
            cases += real(chosen, fault.__name__)
            continue
        for row in chosen:
            cases.append(injected(row, fault, rng))
    rng = np.random.default_rng([seed, zlib.crc32(name.encode()), 1])
    in_turn = zip(rng.permutation(len(rows)), cycle([faults.noise, faults.ghosting]))
    copies = [injected(rows[index], fault, rng) for index, fault in in_turn]
    return Cohort(name, references, cases, copies)


def one_protocol(shared: Path, seed):
    """Yield the cohorts whose good scans share a protocol."""
    rows = read_rows(shared / "cohorts/ds003639-motion")
    still, moved = ([row for row in rows if row["good"] == good] for good in ("yes", "no"))
    yield Cohort("motion", 15, real(still, GOOD) + real(moved, REAL_MOTION), [])
    yield with_faults("spine", read_rows(shared / "cohorts/spine-myosegmentum"), seed)
    crops = read_rows(shared / "cohorts/hippocampus-msd")
    yield with_faults("hippocampus", crops, seed, without=OF_VOLUMES)
    corpus = read_rows(shared / "corpus")
    yield with_faults("ds000228", [row for row in corpus if row["study"] == "ds000228"], seed)


def clinical(shared: Path, seed):
    """Yield cohorts of patients from many sites. Their wrong contrasts are real scans."""
    corpus = [row for row in read_rows(shared / "corpus") if row["expect"] == "label"]

    def axial_volumes(*labels, study=None):
        rows = [row for row in corpus if row["label"] in labels and row["kind"] == "scan"]
        rows = [row for row in rows if row["study"] != "ds000228" and study in (None, row["study"])]
        shapes = [nibabel.load(row["path"]).shape for row in rows]
        volumes = [len(shape) == 3 and min(shape) > 1 for shape in shapes]
        return list(filter(is_axial, compress(rows, volumes)))

    contrasts = ("T1w", "T2w", "FLAIR")
    for label in contrasts:
        others = [other for other in contrasts if other != label]
        rows, wrong = axial_volumes(label), axial_volumes(*others)
        yield with_faults(f"pooled-{label}", rows, seed, another_contrast=wrong)
    for label in ("T1w-post", "FLAIR"):
        others = [other for other in contrasts if other != label]
        rows, wrong = axial_volumes(label, study="BraTS"), axial_volumes(*others, study="BraTS")
        yield with_faults(f"BraTS-{label}", rows, seed, 10, another_contrast=wrong)

    cheng = [row for row in corpus if row["study"] == "Cheng"]
    axial = list(filter(is_axial, cheng))
    turned = [row for row in cheng if row not in axial]
    without = [faults.blank_slab, *OF_VOLUMES]
    yield with_faults("Cheng", axial, seed, without=without, wrong_plane=turned)

    gliomas = [row for row in read_rows(shared / "fresh") if row["study"] == GLIOMAS]
    for label, other in (("FLAIR", "T1w"), ("T1w", "FLAIR"), ("T1w-post", "FLAIR")):
        rows, wrong = ([row for row in gliomas if row["label"] == x] for x in (label, other))
        yield with_faults(f"TCGA-{label}", rows, seed, 10, another_contrast=wrong)


def every(shared: Path, seed):
    return chain(one_protocol(shared, seed), clinical(shared, seed))
