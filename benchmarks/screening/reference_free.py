"""What needs no references: real scans of many kinds, and faults in one volume of a series."""

from collections import defaultdict

import nibabel
import numpy as np

from benchmarks.markdown import table
from benchmarks.screening import cohorts, series
from benchmarks.screening.default import RATE, qc_scan_of
from benchmarks.screening.tables import share
from scansift.classes import CORE
from scansift.io import image_volume
from scansift.judge.model import Model
from scansift.prep.orient import View, acquired_plane
from scansift.screening.assessment import assess_archive
from scansift.screening.qc_scan import STRUCTURAL
from scansift.screening.series import series_defects

TRIALS = 5
# These move between volumes on purpose, as their sources say and their pictures show.
MOVED = {"corpus/0016", "corpus/0170", "corpus/0546", "fresh/004"}


def archive_table(shared):
    """Judge each real scan alone. Its source calls it good, but nobody has rated it."""
    model, flags = Model.load(), defaultdict(list)
    rows = [row for row in cohorts.read_rows(shared / "corpus") if row["expect"] == "label"]
    for row in rows + cohorts.read_rows(shared / "fresh"):
        if row["label"] in CORE and f"{row['path'].parents[1].name}/{_stem(row)}" not in MOVED:
            scan = qc_scan_of(image_volume(nibabel.load(row["path"])), model, "")
            (found,) = assess_archive([scan], [], RATE)
            kind = "Structural" if row["label"] in STRUCTURAL else "Other head scans"
            use = "set no limit" if row.get("use", "train") != "train" else "set the limits"
            flags[f"{kind} whose studies {use}"].append(found and found.flagged)
    lines = [
        (name, share(list(map(bool, each))), share([flag is None for flag in each]))
        for name, each in sorted(flags.items())
    ]
    return table(["Real scans, alone", "Flagged", "Not judged"], lines)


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
