"""Small invented scans that differ from person to person, as a cohort's do."""

import hashlib
from dataclasses import replace
from functools import cache

import nibabel
import numpy as np
from scipy import ndimage

from benchmarks.heads import changes, faces
from benchmarks.screening.faults import Voxels, rician
from scansift.judge.model import Model
from scansift.screening import template
from scansift.screening.features import compute_features
from scansift.screening.grids import Grid, resized_volume
from scansift.screening.protocol import ScanProtocol
from scansift.screening.qc_scan import QcScan

SHAPE = (128, 160, 26)
T1W = (1, 0.68, 0.2, 0.25, 0.15, 1.3, 0.25, 0.9, 0.7)
T2W = (0.5, 0.75, 1.7, 1.5, 0.1, 0.9, 1.7, 0.6, 0.35)
"""The brightness of each of the template's tissues."""

model = cache(Model.load)


def head(person, shape=SHAPE, contrast=T1W):
    """The template in a person's own size and place, with folds where its tissues mix."""
    return Voxels(_head(person, shape, contrast).copy(), tuple(np.divide((208, 256, 168), shape)))


@cache
def _head(person, shape, contrast):
    rng = np.random.default_rng(person)
    shares = np.moveaxis(template.tissues().values, 3, 0)
    scales, shift = rng.uniform(0.98, 1.06, 3), rng.uniform(-1, 1, 3)
    offset = np.array([24, 31, 36]) - scales * (26, 32, 21) + shift
    best, voxels = np.zeros((2, *shape), np.float32)
    for share, brightness in zip([*shares, 1 - shares.sum(axis=0)], [*contrast, 0], strict=True):
        moved = ndimage.affine_transform(
            share, scales, offset, (52, 64, 42), order=1, mode="nearest"
        )
        folds = ndimage.gaussian_filter(
            rng.standard_normal(moved.shape, np.float32), (0.7, 0.7, 1.5)
        )
        weight = resized_volume(moved.clip(0) * np.exp(2 * folds), shape) ** 6
        best += weight
        voxels += weight * brightness
    return 600 * rician(voxels / best, 0.012, rng)


@cache
def person(number):
    """A head whose brain has as much detail of its own as a real one has."""
    scan, rng = head(number), np.random.default_rng(1000 + number)
    widths = np.divide(4, scan.spacing_mm)
    folds = ndimage.gaussian_filter(rng.standard_normal(SHAPE, np.float32), widths)
    gain = np.exp(0.45 * np.tanh(folds / folds.std()) * (_brain_share(scan) > 0.5))
    return scan.holding(scan.values * gain)


def repeat(number, seed=0):
    """That person, scanned again a little to one side."""
    rng = np.random.default_rng(seed)
    moved = changes.transformed(person(number), np.eye(3), rng.uniform(-3, 3, 3) * (1, 1, 0))
    return moved.holding(rician(moved.values, 6, rng))


def defaced(number):
    return faces.boxed(person(number), np.random.default_rng(0))


def stripped(number):
    return person(number).holding(person(number).values * (_brain_share(head(number)) > 0.2))


def _brain_share(scan):
    brain = Grid(template.share_of(*template.BRAIN), template.tissues().spacing_mm)
    return brain.at(faces.in_template(scan).reshape(3, -1)).reshape(scan.values.shape)


def limb(person):
    """Another body part: muscle around a bone, within a rim of fat."""
    rng = np.random.default_rng(person)
    across, down, along = np.meshgrid(*(np.linspace(-1, 1, n) for n in (96, 96, 16)), indexing="ij")
    radii = np.hypot(across, down + 0.05 * along) * rng.uniform(0.97, 1.03)
    voxels = 1.0 * (radii < 0.8) - 0.5 * (radii < 0.68) + 0.4 * (np.hypot(across, down - 0.3) < 0.2)
    voxels *= 1 + 0.4 * ndimage.gaussian_filter(rng.standard_normal(voxels.shape), 1.5)
    voxels = rician(ndimage.gaussian_filter(voxels, (0.6, 0.6, 0)), 0.01, rng)
    return Voxels((900 * voxels).astype(np.float32), (1.6, 1.6, 5))


def spoiled(fault, person=99, seed=0):
    return fault(head(person), np.random.default_rng(seed))


def qc_scan(scan, label="T1w", **facts):
    """Describe a scan. Its label is given, so no test hinges on what a phantom is taken for."""
    features = compute_features(getattr(scan, "volume", scan))
    name = hashlib.sha256(repr(features.measures).encode()).hexdigest()
    return QcScan(name, features, ScanProtocol(features.plane), label, label != "unknown", **facts)


def labelled(scans, label, **facts):
    return [replace(each, label=label, **facts) for each in scans]


@cache
def copies(fault, count):
    """Scans of other people than `heads`, all with one fault."""
    return tuple(qc_scan(spoiled(fault, 50 + number, number)) for number in range(count))


@cache
def heads(count=20):
    return tuple(qc_scan(head(person)) for person in range(count))


@cache
def limbs(count=12):
    return tuple(qc_scan(limb(person), "non-head") for person in range(count))


def write(path, scan):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(scan.values, scan.volume.affine), path)
    return path
