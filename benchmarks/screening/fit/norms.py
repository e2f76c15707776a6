"""Derive every limit from good scans: `python -m benchmarks.screening.fit.norms ../shared`.

They are the head scans of the corpus and those of `fresh/` that may be trained on. Each study's
first few are also taken with made-up disease, and as other sites might have stored them.
"""

import argparse
import csv
from collections import Counter, defaultdict
from multiprocessing import Pool
from pathlib import Path
from statistics import NormalDist
from typing import NamedTuple

import nibabel
import numpy as np

from benchmarks.screening import cohorts, harmless
from scansift.classes import CORE
from scansift.io import image_volume
from scansift.screening.check import Family, Norm
from scansift.screening.checks import CHECKS, NORMS
from scansift.screening.features import compute_features
from scansift.screening.protocol import ScanProtocol
from scansift.screening.qc_scan import QcScan, family_of
from scansift.screening.references import References, measured, threshold

RATE = 0.01
# No one study may decide a limit.
MOST_OF_STUDY, CHANGED_OF_STUDY = 15, 2
FEWEST_OF_COHORT = 5
# A scan that lacks more of the brain than this is not good, whatever its source says.
LEAST_COVERAGE = 0.85
# Spreads are read off this far into the tail. Beyond it lie faults that no source has marked.
TAIL = 0.96
# Which quantile of the cohorts gives the spread within one. Most hold some real, unmarked motion.
COHORT = {(Family.STRUCTURAL, "log_motion"): 0.25}


class Good(NamedTuple):
    study: str
    scan: QcScan
    is_changed: bool


def good_rows(shared):
    rows = [row for row in cohorts.read_rows(shared / "corpus") if row["expect"] == "label"]
    rows += [row for row in cohorts.read_rows(shared / "fresh") if row["use"] == "train"]
    seen = Counter()
    for row in rows:
        seen[key := (row["study"], row["label"])] += 1
        if row["label"] in CORE and seen[key] <= MOST_OF_STUDY:
            yield row, seen[key] <= CHANGED_OF_STUDY


def describe(row, with_changes):
    """Return a scan as it is, and then its harmless changes."""

    def good(volume, change=""):
        features = compute_features(volume)
        scan = QcScan(f"{row['path']} {change}", features, ScanProtocol(), row["label"], True)
        return Good(row["study"], scan, bool(change))

    image = nibabel.load(row["path"])
    first = image.get_fdata(dtype="f4").reshape(*image.shape[:3], -1)[..., 0]
    found = [good(image_volume(nibabel.Nifti1Image(first, image.affine)))]
    coverage = found[0].scan.features.numbers.get("coverage", 0)
    if with_changes and image.ndim == 3 and coverage > LEAST_COVERAGE:
        rng, scan = np.random.default_rng(int(row["path"].name[:-7])), cohorts.load(row["path"])
        structural = family_of(row["label"]) is Family.STRUCTURAL
        for change in (*harmless.DISEASES, *harmless.HANDLING) if structural else ():
            found.append(good(change(scan, rng).volume, change.__name__))
    return found


def spread_of(deviations, check):
    """Return the deviation of a normal distribution whose tail is as long, on the bad side."""
    known = deviations[np.isfinite(deviations)]
    spread = np.quantile(known, TAIL) / NormalDist().inv_cdf(TAIL) if known.size else 0
    return max(spread, check.visible / threshold(RATE))


def fit(every, family):
    """Return each check's norm."""
    every = [each for each in every if family_of(each.scan.label) is family]
    by_cohort = defaultdict(list)
    for each in every:
        if not each.is_changed:
            by_cohort[each.study, each.scan.label, each.scan.features.plane].append(each.scan)
    within = []
    for scans in (each for each in by_cohort.values() if len(each) >= FEWEST_OF_COHORT):
        values = np.ma.masked_invalid(References(scans, family, RATE).values(scans))
        within.append((values - np.ma.median(values, axis=0)).filled(np.nan))
    norms = {}
    for column, (name, check) in enumerate(CHECKS.items()):
        values = measured([each.scan for each in every], {name: check})
        values = values[np.isfinite(values)]
        if name in ("cut_off", "out_of_view"):
            values = values[values < 1 - LEAST_COVERAGE]
        deviations = [cohort[:, column] for cohort in within]
        centre = np.median(values) if values.size else 0
        spread = spread_of(values - centre if values.size else np.hstack(deviations), check)
        narrow = np.quantile(
            [spread_of(each, check) for each in deviations], COHORT.get((family, name), 0.75)
        )
        norms[name] = Norm(centre, spread, min(narrow, spread) if check.by_protocol else spread)
    return norms


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds corpus/ and fresh/")
    with Pool() as pool:
        described = pool.starmap(describe, good_rows(parser.parse_args().shared), chunksize=4)
    write([each for scans in described for each in scans])


def write(every):
    with NORMS.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["family", "check", *Norm._fields])
        for family in (Family.STRUCTURAL, Family.HEAD):
            for name, norm in fit(every, family).items():
                table.writerow([family, name, *(f"{each:.3g}" for each in norm)])


if __name__ == "__main__":
    main()
