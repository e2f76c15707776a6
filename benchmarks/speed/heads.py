"""Real heads at the size and depth at which scanners write them.

The corpus keeps its scans shrunk and in 8 bits. Each is enlarged, and given the fine noise that a
scanner leaves in every voxel, which is what makes a scan slow to inflate.
"""

import csv
from functools import cache
from pathlib import Path

import nibabel as nib
import numpy as np

SHARED = Path(__file__).resolve().parents[3] / "shared"
LEAST_SLICES = 20
WHITE, NOISE = 700, 8


def head(label, shape, seed):
    """Return int16 voxels in RAS order. Seeds take the corpus's heads of that class in turn."""
    return with_noise(enlarged(label, shape, seed), seed)


def enlarged(label, shape, number):
    """Return a head's signal, without added noise."""
    images = _whole_heads(label)
    image = nib.as_closest_canonical(images[number % len(images)])
    voxels = image.get_fdata(dtype=np.float32).reshape(*image.shape[:3], -1)[..., -1]
    voxels = (voxels - voxels.min()) * (WHITE / np.ptp(voxels))
    for size in shape:  # Each turn interpolates the first axis linearly, and puts it last.
        gaps = np.arange(len(voxels))[:, None] - np.linspace(0, len(voxels) - 1, size)
        voxels = np.tensordot(voxels, (1 - abs(gaps)).clip(0).astype(np.float32), (0, 0))
    return voxels


def with_noise(signal, seed):
    """Add Rician noise."""
    random = np.random.default_rng(seed)
    real, imaginary = NOISE * random.standard_normal((2, *signal.shape), dtype=np.float32)
    return np.hypot(signal + real, imaginary).astype(np.int16)


@cache
def _whole_heads(label):
    wanted = {"label": label, "kind": "scan", "expect": "label", "skull_stripped": "no"}
    with (SHARED / "corpus" / "labels.csv").open(encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table) if wanted.items() <= row.items()]
    images = (nib.load(SHARED / "corpus" / row["path"]) for row in rows)
    return [image for image in images if min(image.shape[:3]) >= LEAST_SLICES]
