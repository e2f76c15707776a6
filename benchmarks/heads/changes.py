"""Changes that a copy of a scan may have gone through. Each draws its own strength."""

import io

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

from benchmarks.screening import faults
from benchmarks.screening.faults import Voxels


def transformed(scan, matrix, shift_mm=0):
    """Move the anatomy about the middle of the field of view."""
    spacing = np.array(scan.spacing_mm)
    in_voxels = matrix * spacing / spacing[:, None]
    middle = (np.array(scan.values.shape) - 1) / 2
    offset = middle - in_voxels @ middle + shift_mm / spacing
    return scan.holding(ndimage.affine_transform(scan.values, in_voxels, offset, order=1))


def regridded(scan, spacing_mm):
    shape = np.maximum(np.round(np.multiply(scan.values.shape, scan.spacing_mm) / spacing_mm), 1)
    spacing = np.multiply(scan.values.shape, scan.spacing_mm) / shape
    values = ndimage.zoom(
        scan.values, shape / scan.values.shape, order=1, grid_mode=True, mode="nearest"
    )
    return Voxels(values, tuple(spacing))


def depth_mm(scan):
    """How far each voxel lies beneath the skin."""
    head = ndimage.gaussian_filter(scan.values, 2 / np.array(scan.spacing_mm)) > 0.1 * scan.bright
    filled = ndimage.binary_fill_holes(head, axes=(0, 1))
    return ndimage.distance_transform_edt(np.pad(filled, 1), scan.spacing_mm)[1:-1, 1:-1, 1:-1]


def smooth_field(scan, rng):
    """Varies from -1 to 1 over several centimetres."""
    field = faults.resized(rng.standard_normal((5, 5, 5)), scan.values.shape)
    return field / np.abs(field).max()


def eight_bits(scan, rng):
    return scan.holding(
        np.round(255 * (scan.values / scan.bright).clip(0, 1) ** rng.uniform(0.6, 1.5))
    )


def z_scored(scan, _rng):
    return scan.holding((scan.values - scan.values.mean()) / scan.values.std())


def resampled(scan, rng):
    return regridded(scan, np.multiply(scan.spacing_mm, rng.uniform(0.8, 1.5)))


def cropped(scan, rng):
    shares = rng.uniform(0.03, 0.18, (3, 2)) * np.array(scan.values.shape)[:, None]
    box = tuple(slice(int(low), -int(high) or None) for low, high in shares)
    return scan.holding(scan.values[box])


def rotated(scan, rng):
    axis = rng.standard_normal(3)
    turn = Rotation.from_rotvec(axis / np.linalg.norm(axis) * rng.uniform(5, 20), degrees=True)
    return transformed(scan, turn.as_matrix(), rng.uniform(-8, 8, 3))


def outside_removed(scan, rng):
    return scan.holding(scan.values * (depth_mm(scan) > rng.uniform(11, 16)))


def shaded(scan, rng):
    return scan.holding(scan.values * np.exp(0.5 * smooth_field(scan, rng)))


def equalised(scan, _rng):
    tissue = np.sort(scan.values[scan.values > 0.1 * scan.bright])
    return scan.holding(tissue.searchsorted(scan.values) / len(tissue))


def registered(scan, rng):
    """Scaled and sheared, as to an atlas, on a grid of 2 mm."""
    matrix = np.diag(rng.uniform(0.88, 1.05, 3)) + rng.uniform(-0.06, 0.06, (3, 3))
    return regridded(transformed(scan, matrix), np.full(3, 2.0))


def warped(scan, rng):
    """Displaced smoothly by up to 5 mm."""
    moves = [5 * smooth_field(scan, rng) / side for side in scan.spacing_mm]
    places = np.indices(scan.values.shape, np.float32) + moves
    return scan.holding(ndimage.map_coordinates(scan.values, places, order=1))


def thick_slices(scan, rng):
    """Slices of 5 to 7 mm, in any plane."""
    axis, spacing = rng.integers(3), np.array(scan.spacing_mm)
    spacing[axis] = max(spacing[axis], rng.uniform(5, 7))
    width = round(spacing[axis] / scan.spacing_mm[axis])
    return regridded(scan.holding(ndimage.uniform_filter1d(scan.values, width, axis)), spacing)


def compressed(scan, rng):
    """Each slice saved as a poor JPEG."""
    grey, quality = (
        (255 * (scan.values / scan.bright).clip(0, 1)).astype("u1"),
        rng.integers(15, 40),
    )

    def saved(pixels):
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=int(quality))
        return np.asarray(Image.open(file))

    slices = [saved(each) for each in np.moveaxis(grey, scan.axis, 0)]
    return scan.holding(np.stack(slices, scan.axis))


def denoised(scan, _rng):
    return scan.holding(ndimage.median_filter(scan.values, 3))


def with_tumour(scan, rng):
    """A bright ball of 4 to 6 cm."""
    depth = depth_mm(scan)
    centre = rng.choice(np.argwhere(depth > 0.5 * depth.max()))
    offsets_mm = (np.indices(depth.shape).T - centre) * scan.spacing_mm
    inside = rng.uniform(20, 30) > np.linalg.norm(offsets_mm, axis=-1).T
    return scan.holding(np.where(inside, scan.bright, scan.values))


def squeezed(scan, _rng):
    """Resized to a cube for a network, and saved with voxels of 2 mm."""
    return Voxels(faults.resized(scan.values, (112, 112, 112)), (2.0, 2.0, 2.0))


def prepared(scan, rng):
    """Several steps of a pipeline, one after another."""
    for change in (shaded, outside_removed, rotated, registered, z_scored):
        scan = change(scan, rng)
    return scan


def mirrored(scan, _rng):
    return scan.holding(scan.values[::-1])


TUNED_ON = (
    *(eight_bits, z_scored, resampled, cropped, rotated, faults.noise, outside_removed),
    *(shaded, equalised),
)
SET_APART = (
    *(registered, warped, thick_slices, compressed, denoised, with_tumour),
    *(faults.motion, faults.ghosting, squeezed, prepared),
)
STRIPPING = (outside_removed, prepared)
