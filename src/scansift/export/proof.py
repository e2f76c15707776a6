"""Prove that a written image equals the scan that it was made from."""

from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np

from scansift.export.gradients import B0_LIMIT, Gradients
from scansift.io.geometry import directions
from scansift.records import Floats, Volume

_SAME_PLACE_VOXELS = 0.1
_SAME_VALUE = 1e-5  # Of the volume's largest. Scaling in 32 bits rounds by less.
_SAME_B = 0.05
_SAME_DIRECTION = np.cos(np.radians(3))
_WEIGHTED_SIGNAL = 0.7  # Unweighted volumes differ by far less than this ratio.
_GLANCE = np.s_[::5, ::5, ::2]


class UnprovenError(Exception):
    """The image is not the scan. The message says how they differ."""


def prove_voxels(
    scan: Volume, image: Volume, *, dropped: int = 0, any_scale: bool = False
) -> list[int]:
    """Find each of the scan's volumes in the image, with every value at its place in the patient.

    Args:
        dropped: How many of the scan's volumes the image is known to lack.
        any_scale: Whether a volume may be on another scale, as Philips data have two valid ones.

    Returns:
        For each volume of the image, its number in the scan.
    """
    if image.volumes != scan.volumes - dropped:
        raise UnprovenError(f"it has {image.volumes} of the scan's {scan.volumes} volumes")
    as_scan = _alignment(scan, image)

    @cache
    def glances() -> list[Floats]:
        return [as_scan(_whole(image, each))[_GLANCE].copy() for each in range(image.volumes)]

    def find(wanted: Floats) -> int | None:
        first = next(iter(unmatched), None)
        if first is None or _agree(as_scan(_whole(image, first)), wanted, any_scale):
            return first
        alike = (each for each in unmatched if _agree(glances()[each], wanted[_GLANCE], any_scale))
        same = (each for each in alike if _agree(as_scan(_whole(image, each)), wanted, any_scale))
        return next(same, None)

    unmatched = dict.fromkeys(range(image.volumes))
    order: dict[int, int] = {}
    for number in range(scan.volumes):
        if (found := find(_whole(scan, number))) is not None:
            del unmatched[found]
            order[found] = number
        elif number - len(order) >= dropped:
            raise UnprovenError(f"the values of volume {number + 1} differ from the scan's")
    return [order[each] for each in range(image.volumes)]


def prove_gradients(scan: Volume, image: Volume, gradients: Gradients, order: list[int]) -> None:
    """Check an image's gradients against those that the scan's headers state, volume by volume."""
    if scan.gradients is None or image.affine is None:
        return
    for number in set(range(scan.volumes)) - set(order):
        if np.nan_to_num(scan.gradients[number, 1:]).any():
            raise UnprovenError(f"it lacks volume {number + 1}, which has a direction of its own")
    written = zip(order, gradients.values, gradients.in_patient_space(image.affine), strict=True)
    for number, value, vector in written:
        stated, direction = scan.gradients[number, 0], scan.gradients[number, 1:]
        excess = (value - stated) / max(_SAME_B * stated, B0_LIMIT)
        # GE states the largest b-value in every image, and scales it by the direction's length.
        if excess > 1 or (excess < -1 and np.isfinite(direction).all()):
            raise UnprovenError(f"volume {number + 1} has b = {value:g}, not {stated:g}")
        if value > B0_LIMIT and np.nan_to_num(direction).any() and not _along(vector, direction):
            raise UnprovenError(f"volume {number + 1} has another gradient direction")
    # A volume that was stripped of its b-value passes for b = 0, in all but its signal.
    unweighted = np.flatnonzero(gradients.values <= B0_LIMIT).tolist()
    signals = {order[at]: _whole(image, at).mean() for at in unweighted if len(unweighted) > 1}
    for number, signal in signals.items():
        if signal < _WEIGHTED_SIGNAL * max(signals.values()):
            raise UnprovenError(f"volume {number + 1} is too dark for the b = 0 that it is given")


def _alignment(scan: Volume, image: Volume) -> Callable[[Floats], Floats]:
    """Return what turns a volume of the image into the scan's order of axes."""
    assert scan.affine is not None
    assert image.affine is not None
    cosines = np.linalg.solve(directions(image.affine), directions(scan.affine))
    axes = np.abs(cosines).argmax(axis=0)
    if sorted(axes) != [0, 1, 2] or tuple(image.shape[axis] for axis in axes) != scan.shape:
        sizes = (" x ".join(map(str, each.shape)) for each in (image, scan))
        raise UnprovenError("it has {} voxels, and the scan {}".format(*sizes))
    reverse = cosines[axes, range(3)] < 0
    last = np.array(scan.shape) - 1
    corners = np.array(list(product((0, 1), repeat=3))) * last
    transform = np.linalg.solve(image.affine, scan.affine)
    found = (corners @ transform[:3, :3].T + transform[:3, 3])[:, axes]
    if np.abs(found - np.where(reverse, last - corners, corners)).max() > _SAME_PLACE_VOXELS:
        raise UnprovenError("its voxels lie elsewhere in the patient than the scan's")
    flipped = tuple(np.flatnonzero(reverse).tolist())
    return lambda values: np.flip(values.transpose(axes), flipped)


def _whole(volume: Volume, number: int) -> Floats:
    """Return one volume, indexed (column, row, slice)."""
    return np.moveaxis(volume.read(2, range(volume.shape[2]), number), 0, 2)


def _agree(found: Floats, wanted: Floats, any_scale: bool) -> bool:
    if np.array_equal(found, wanted):
        return True
    largest = np.abs(wanted).max()
    if any_scale and (spread := np.ptp(found)):
        found = (found - found.min()) * (np.ptp(wanted) / spread) + wanted.min()
    return bool(largest and np.abs(found - wanted).max() <= _SAME_VALUE * largest)


def _along(one: Floats, other: Floats) -> bool:
    """Tell whether two directions are parallel. Diffusion is the same in opposite ones."""
    return bool(abs(one @ other) > _SAME_DIRECTION * np.linalg.norm(one) * np.linalg.norm(other))
