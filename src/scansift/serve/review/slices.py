"""Any slice of a scan, upright and in real units, for the viewer."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from scansift.errors import ScanError
from scansift.prep.intensity import Window, coarsen
from scansift.prep.orient import View, acquired_plane, sharpest_plane
from scansift.records import PLANES, Floats, Volume

MOST_VOXELS_HELD = 2**26
"""A volume of up to this many is decoded once and kept. A larger one is read slice by slice."""

_WINDOW_SLICES = 7


class Slices:
    """An opened scan, in each plane that it can be cut in."""

    def __init__(self, volume: Volume) -> None:
        self._volumes = volume.volumes
        self._plane = sharpest_plane(volume) or "stored"
        planes = PLANES if min(volume.shape) > 1 else (acquired_plane(volume),)
        held = _held(volume)
        self._views: dict[str, View] = {
            plane or "stored": View.of(held, plane)
            for plane in (planes if volume.affine is not None else (None,))
        }

    def describe(self) -> dict[str, Any]:
        """Return what the page calls a stack: the planes' sizes, and the first window."""
        plane = self._plane if self._plane in self._views else next(iter(self._views))
        count = self._views[plane].shape[0]
        spread = np.unique(np.linspace(0.2 * count, 0.8 * count, _WINDOW_SLICES).astype(int))
        coarse = coarsen(self._views[plane].read(spread.tolist()))
        window = Window.of(coarse).legible(coarse)
        return {
            "plane": plane,
            "planes": {name: _geometry(view) for name, view in self._views.items()},
            "volumes": self._volumes,
            "black": window.black,
            "white": window.white,
        }

    def read(self, plane: str, index: int, volume: int) -> bytes:
        """Return one slice as float32, row by row."""
        view = self._views.get(plane)
        if view is None or not (0 <= index < view.shape[0] and 0 <= volume < self._volumes):
            raise ScanError("The scan has no such slice.")
        return view.read([index], volume).astype("<f4").tobytes()


def _held(volume: Volume) -> Volume:
    """Scrolling would otherwise unpack a compressed file again for every slice."""
    if prod(volume.shape) > MOST_VOXELS_HELD:
        return volume

    @lru_cache(maxsize=1)
    def voxels(number: int) -> Floats:
        return np.moveaxis(volume.read(2, range(volume.shape[2]), number), 0, 2)

    def read(axis: int, indices: Sequence[int], number: int) -> Floats:
        return np.moveaxis(voxels(number), axis, 0)[list(indices)]

    return replace(volume, read=read)


def _geometry(view: View) -> dict[str, Any]:
    slices, rows, columns = view.shape
    return {
        "slices": slices,
        "rows": rows,
        "columns": columns,
        "aspect": columns * view.spacing_mm[2] / (rows * view.spacing_mm[1]),
        "positions": _positions_mm(view),
    }


def _positions_mm(view: View) -> list[float] | None:
    """Return how far to the right, front or top the middle of each slice lies."""
    affine = view.volume.affine
    if affine is None:
        return None
    middle = affine @ [*((np.array(view.volume.shape) - 1) / 2), 1]
    step = affine[:3, view.axes[0]]
    world = np.abs(step).argmax()
    offsets = np.arange(view.shape[0]) - (view.shape[0] - 1) / 2
    return [round(float(each), 2) for each in middle[world] + offsets * abs(step[world])]
