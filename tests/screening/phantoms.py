"""Small invented scans that differ from person to person, as a cohort's do."""

import hashlib
from dataclasses import replace
from functools import cache

import nibabel
import numpy as np
from scipy import ndimage

from benchmarks.screening.faults import Voxels, rician
from scansift.judge.model import Model
from scansift.screening.encoder import QcEncoder
from scansift.screening.features import compute_features
from scansift.screening.protocol import ScanProtocol
from scansift.screening.qc_scan import QcScan
from scansift.screening.recipe import ScreenRecipe

RECIPE = ScreenRecipe(size_px=96, slices=3)
model = cache(Model.load)


def head(person, shape=(64, 72, 20)):
    """An egg with a rim, a dark spot in front and a bright one behind and below."""
    rng = np.random.default_rng(person)
    grid = np.stack(np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij"), -1)
    grid = grid * rng.uniform(0.96, 1.04, 3) + rng.uniform(-0.03, 0.03, 3)

    def ball(centre, radii):
        return np.square((grid - centre) / radii).sum(axis=-1) < 1

    voxels = 0.9 * ball(0, (0.7, 0.85, 0.9)) - 0.4 * ball(0, (0.62, 0.77, 0.82))
    voxels += 0.4 * ball((0, -0.4, -0.3), (0.35, 0.25, 0.4)) - 0.3 * ball((0, 0.3, 0.2), 0.3)
    voxels *= 1 + 0.4 * ndimage.gaussian_filter(rng.standard_normal(shape), 1.5)
    voxels = rician(ndimage.gaussian_filter(voxels, (0.6, 0.6, 0)), 0.01, rng)
    return Voxels((1000 * voxels).astype(np.float32), tuple(np.divide((192, 216, 120), shape)))


def stripes(person):
    """Another body part."""
    scan = head(person)
    return scan.holding(
        scan.values * (1.2 + np.sin(np.arange(72) * 0.9))[:, None] + 300 * (scan.values < 100)
    )


def spoiled(fault, person=99, seed=0):
    return fault(head(person), np.random.default_rng(seed))


def qc_scan(scan, label="unknown", **facts):
    """Describe a scan. Its label is given, so no test hinges on what a phantom is taken for."""
    volume = getattr(scan, "volume", scan)
    features = compute_features(volume, QcEncoder.shipped(), RECIPE)
    name = hashlib.sha256(features.texture.tobytes() + features.measures.tobytes()).hexdigest()
    return QcScan(name, features, ScanProtocol(features.plane), label, label != "unknown", **facts)


def labelled(scans, label, **facts):
    return [replace(each, label=label, confident=True, **facts) for each in scans]


@cache
def copies(fault, count):
    """Scans of other people than `heads`, all with one fault."""
    return tuple(qc_scan(spoiled(fault, 50 + number, number)) for number in range(count))


@cache
def heads(count=20):
    return tuple(qc_scan(head(person)) for person in range(count))


def write(path, scan):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(scan.values, scan.volume.affine), path)
    return path
