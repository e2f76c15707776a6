"""How closely each quality number follows the size of its fault, in real scans."""

from multiprocessing import Pool

import numpy as np
from scipy import ndimage, stats

from benchmarks.markdown import table
from benchmarks.screening import cohorts, faults
from scansift.screening.features import compute_features


def noisy(scan, share, rng):
    return scan.holding(faults.rician(scan.values, share * scan.bright, rng))


def blurred(scan, sigma_mm, _):
    sigmas = [sigma_mm / scan.spacing_mm[axis] for axis in scan.in_plane]
    return scan.holding(ndimage.gaussian_filter(scan.values, sigmas, axes=scan.in_plane))


def shaded(scan, strength, rng):
    """A smooth field, brightest at a coil somewhere beside the head."""
    places = np.meshgrid(*(np.linspace(-1, 1, n) for n in scan.values.shape), indexing="ij")
    coil = rng.standard_normal(3)
    pairs = zip(places, 1.2 * coil / np.linalg.norm(coil), strict=True)
    return scan.holding(
        scan.values * np.exp(-strength * np.sqrt(sum((x - c) ** 2 for x, c in pairs)))
    )


def ghosted(scan, share, rng):
    axis = rng.choice(scan.in_plane)
    shift = scan.values.shape[axis] // rng.integers(2, 5)
    return scan.holding(scan.values + share * np.roll(scan.values, shift, axis))


def moved(scan, reach_mm, rng):
    """The head wanders while k-space is filled in order, and is still for its centre."""
    axis = rng.choice(scan.in_plane)
    cycles_per_mm = np.fft.fftfreq(scan.values.shape[axis], scan.spacing_mm[axis])
    shifts = ndimage.gaussian_filter1d(rng.standard_normal(len(cycles_per_mm)), 1.5)
    shifts_mm = reach_mm * shifts / shifts.std() * (np.abs(cycles_per_mm) > 0.015)
    return faults.with_lines_scaled(scan, axis, np.exp(-2j * np.pi * cycles_per_mm * shifts_mm))


def cut(scan, lost_mm, _):
    """The top of the head is outside the stack."""
    filled = np.flatnonzero((scan.values > 0.2 * scan.bright).mean(axis=(0, 1)) > 0.02)
    return scan.holding(scan.values[..., : filled[-1] + 1 - round(lost_mm / scan.spacing_mm[2])])


SERIES = {
    "snr": (noisy, (0, 0.01, 0.02, 0.04, 0.06, 0.09, 0.12)),
    "blur_mm": (blurred, (0, 0.5, 0.8, 1.2, 1.6, 2, 3)),
    "nonuniformity": (shaded, (0, 0.2, 0.4, 0.6, 0.9, 1.2, 1.6)),
    "ghosting": (ghosted, (0, 0.02, 0.05, 0.08, 0.12, 0.2, 0.3)),
    "motion": (moved, (0, 0.25, 0.5, 1, 1.5, 2, 3)),
    "coverage": (cut, (0, 18, 26, 34, 42, 50, 60)),
}
"""For each number, a fault that takes a size, and the sizes that it is measured at."""


def _numbers(path, seed):
    scan, found = cohorts.load(path), {}
    for name, (spoil, sizes) in SERIES.items():
        spoiled = (spoil(scan, size, np.random.default_rng(seed)) for size in sizes)
        # A head that cannot be placed counts as the worst answer.
        found[name] = [compute_features(each.volume).numbers.get(name, 1) for each in spoiled]
    return found


def correlations(shared, seed):
    """Table Spearman's correlation with the size, over the glioma cohort."""
    rows = [row for row in cohorts.read_rows(shared / "fresh") if row["study"] == cohorts.GLIOMAS]
    with Pool() as pool:
        scans = pool.starmap(_numbers, [(row["path"], [seed, n]) for n, row in enumerate(rows)])
    lines = []
    for name, (_, sizes) in SERIES.items():
        values = np.array([each[name] for each in scans]) * (
            -1 if name in ("snr", "coverage") else 1
        )
        own = [stats.spearmanr(sizes, each).statistic for each in values]
        pooled = stats.spearmanr(np.tile(sizes, len(scans)), values.ravel()).statistic
        lines.append([f"`{name}`", *(f"{each:.2f}" for each in (np.mean(own), min(own), pooled))])
    return table([f"{len(scans)} scans", "Within a scan: mean", "Least", "Across all scans"], lines)
