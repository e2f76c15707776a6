"""What needs no references: gross faults of a volume, and faults in one volume of a series."""

from collections import defaultdict

import nibabel
import numpy as np
from scansift.screening.defect import STRUCTURAL

from benchmarks.markdown import table
from benchmarks.screening import cohorts, faults, series
from benchmarks.screening.default import qc_scan_of
from benchmarks.screening.tables import share
from scansift.classes import CORE
from scansift.io import image_volume
from scansift.judge.model import Model
from scansift.prep.orient import View, acquired_plane
from scansift.screening.series import series_defects

SPOILED_SCANS = 20
TRIALS = 5
# These move between volumes on purpose, as their sources say and their pictures show.
MOVED = {"corpus/0016", "corpus/0170", "corpus/0546", "fresh/004"}


def top_lost(scan, rng):
    """The top 30 to 45% of the head is outside the stack."""
    filled = np.flatnonzero((scan.values > 0.2 * scan.bright).mean(axis=(0, 1)) > 0.02)
    height = min(len(filled), 150 / scan.spacing_mm[2])
    return scan.holding(scan.values[..., : round(filled[-1] - rng.uniform(0.3, 0.45) * height)])


GROSS_FAULTS = (faults.no_anatomy, faults.blank_slab, faults.out_of_view, top_lost, faults.motion)


def volume_table(shared, seed):
    """The scans of `fresh` had no part in setting any limit."""
    model, rng, flags = Model.load(), np.random.default_rng(seed), defaultdict(list)

    def is_flagged(volume):
        return bool(qc_scan_of(volume, model, "").defects)

    rows = [row for row in cohorts.read_rows(shared / "fresh") if row["label"] in CORE]
    rows = [row for row in rows if f"fresh/{_stem(row)}" not in MOVED]
    flags["Good head scans"] = [is_flagged(image_volume(nibabel.load(r["path"]))) for r in rows]
    shapes = ((row, nibabel.load(row["path"]).shape) for row in rows if row["label"] in STRUCTURAL)
    whole = [row for row, shape in shapes if len(shape) == 3 and min(shape) >= 15]
    for index in rng.permutation(len(whole))[:SPOILED_SCANS]:
        for fault in GROSS_FAULTS:
            spoiled = fault(cohorts.load(whole[index]["path"]), rng)
            flags[fault.__name__.replace("_", " ").capitalize()].append(is_flagged(spoiled.volume))
    for name in ("ds003639-motion", "knee-motion-pair"):
        for row in cohorts.read_rows(shared / "cohorts" / name):
            title = f"{name}, {'still' if row['good'] == 'yes' else 'moved'}"
            flags[title].append(is_flagged(cohorts.load(row["path"]).volume))
    return table(
        ["Without references", "Flagged"], [(name, share(each)) for name, each in flags.items()]
    )


def series_table(shared, seed):
    """Series of residuals repeat no anatomy, so they count as good scans but get no fault."""
    rng, found = np.random.default_rng(seed), defaultdict(list)
    for folder in ("corpus", "fresh"):
        for row in cohorts.read_rows(shared / folder):
            image = nibabel.load(row["path"])
            if image.ndim != 4 or image.shape[3] < 2:
                continue
            volume = image_volume(nibabel.Nifti1Image(image.get_fdata(dtype="f4"), image.affine))
            moved = f"{folder}/{_stem(row)}" in MOVED
            found["Real motion" if moved else "Good series"].append(bool(_defects(volume)))
            if volume.volumes > 3 and not moved and row["label"] != "map":
                for name, hit in _trials(volume, rng):
                    found[name].append(hit)
    return table(["Series", "Flagged"], [(name, share(each)) for name, each in found.items()])


def _trials(volume, rng):
    """A fault counts as found only if its own volume is the one that is named."""
    slices = volume.shape[2]
    for title, group in (("", series.NAMED), ("Other faults: ", series.RELATIVES)):
        for fault in group * TRIALS:
            for index in (None, int(rng.integers(slices // 4, slices - slices // 4))):
                number = int(rng.integers(volume.volumes))
                defects = _defects(
                    series.spoiled(volume, fault, number, index, rng.integers(2**32))
                )
                hit = bool(defects) and defects[0].volume == number
                yield f"{title}{fault.__name__} volume or slice".capitalize(), hit


def _defects(volume):
    return series_defects(View.of(volume, acquired_plane(volume)))


def _stem(row):
    return row["path"].name.partition(".")[0]
