"""Changes that leave a scan good: disease, and what sites and pipelines do to their images."""

import numpy as np
from scipy import ndimage

from benchmarks.screening import faults
from benchmarks.screening.faults import Voxels
from scansift.screening import template
from scansift.screening.grids import Grid
from scansift.screening.images import QcImages
from scansift.screening.placement import place


def _in_template(scan):
    """Return a function that gives the share of some tissues at each voxel, and their places."""
    placement = place(QcImages.of(scan.volume).grid)
    coarse = Grid(scan.values, np.array(scan.spacing_mm)).coarsened(3)
    places = placement.in_template(coarse.positions_mm(coarse.values > -np.inf))

    def spread(values):
        return (
            Grid(values.reshape(coarse.shape), coarse.spacing_mm).resized(scan.values.shape).values
        )

    def share_of(*names):
        return spread(Grid(template.share_of(*names), template.tissues().spacing_mm).at(places))

    return share_of, lambda centre: spread(np.linalg.norm(places.T - centre, axis=1))


def _with_fluid(scan, share_of, region, rng):
    """Fill a region with fluid that is as dark or as bright as the purest in the ventricles."""
    near, white = scan.values[share_of("ventricles") > 0.3], scan.values[share_of("white") > 0.7]
    if not (near.size and white.size):
        return scan
    level = np.quantile(near, 0.05 if near.mean() < white.mean() else 0.95)
    fluid = faults.rician(np.full_like(scan.values, level), 0.01 * scan.bright, rng)
    return scan.holding(scan.values * (1 - region) + fluid * region)


def _lesion(scan, rng, radius_mm):
    share_of, distances_mm = _in_template(scan)
    centre = template.CENTRE_MM + rng.uniform((20, -50, -10), (50, 50, 35)) * (
        rng.choice([-1, 1]),
        1,
        1,
    )
    inside = (share_of(*template.BRAIN, "fluid") * 4 - 2).clip(0, 1)
    return share_of, ((radius_mm - distances_mm(centre)) / 4 + 0.5).clip(0, 1) * inside


def cavity(scan, rng):
    """A resection of 3 to 5 cm, filled with fluid."""
    return _with_fluid(scan, *_lesion(scan, rng, rng.uniform(15, 25)), rng)


def infarct(scan, rng):
    """A region of 6 to 8 cm at 0.4 to 1.8 times its signal."""
    _, region = _lesion(scan, rng, rng.uniform(30, 40))
    return scan.holding(scan.values * (1 + region * rng.uniform(-0.6, 0.8)))


def atrophy(scan, rng):
    """Ventricles of several times their usual size."""
    share_of, _ = _in_template(scan)
    near = ndimage.gaussian_filter(share_of("ventricles"), 5 / np.array(scan.spacing_mm))
    return _with_fluid(scan, share_of, ((near - rng.uniform(0.05, 0.12)) * 30).clip(0, 1), rng)


def thicker(scan, rng):
    """Slices up to 8 mm apart."""
    step = max(int(rng.uniform(5, 8.5) / scan.spacing_mm[scan.axis]), 1)
    kept = np.arange(0, scan.values.shape[scan.axis], step)
    spacing_mm = np.multiply(scan.spacing_mm, np.where(np.arange(3) == scan.axis, step, 1))
    return Voxels(scan.values.take(kept, scan.axis), tuple(spacing_mm))


def windowed(scan, rng):
    """Stored in 8 bits, with up to 0.5% of the pixels white."""
    white = np.quantile(scan.values, rng.uniform(0.995, 0.999))
    return scan.holding((scan.values / white * 255).clip(0, 255).round())


def cropped(scan, rng):
    """Cut to the anatomy's bounding box, or up to 4 mm within it."""
    box = []
    for axis, spacing_mm in enumerate(scan.spacing_mm):
        areas = np.moveaxis(scan.values > 0.2 * scan.bright, axis, 0).sum(axis=(1, 2))
        filled, margin = (
            np.flatnonzero(areas > 0.02 * areas.max()),
            int(rng.uniform(0, 4) / spacing_mm),
        )
        box.append(slice(filled[0] + margin, filled[-1] + 1 - margin))
    return scan.holding(scan.values[tuple(box)])


def grainy(scan, rng):
    """Noise of 1.5 to 3.5% of the 99th percentile, as the corpus had before it was shrunk."""
    return scan.holding(faults.rician(scan.values, rng.uniform(0.015, 0.035) * scan.bright, rng))


DISEASES = (cavity, infarct, atrophy)
HANDLING = (thicker, windowed, cropped, grainy)
