"""Siemens mosaics and United Imaging grids, which tile a whole volume into one picture."""

import math
import struct

import numpy as np

from scansift.errors import ScanError
from scansift.io import limits
from scansift.io.arrays import Stored
from scansift.io.dicom.elements import Elements
from scansift.io.dicom.layout import Point, Tiles
from scansift.io.dicom.tags import Listed, Private, Tag

_CSA_ITEMS_AFTER_NAME = 84
_SMALLEST_TILE = 16
_BLOCKS = 12
_NEIGHBOURS_ALIKE = 0.5


def find_tiles(elements: Elements, orientation: list[float], spacing_mm: float) -> Tiles | None:
    """Read the tiling from the header, or return None for an ordinary picture."""
    if len(positions := uih_positions(elements)) > 1:
        count = len(positions)
        across = math.ceil(math.sqrt(count))
        step = np.subtract(positions[-1], positions[0]) / (count - 1)
        return Tiles(
            count, across, math.ceil(count / across), step.tolist(), centred=False, directed=True
        )
    if b"MOSAIC" not in elements.raw(Tag.IMAGE_TYPE):
        return None
    csa = elements.values.get(Private.SIEMENS_IMAGE_CSA, b"")
    stated = _csa_numbers(csa, b"NumberOfImagesInMosaic", 1)
    count = abs(int(stated[0])) if stated else elements.integer(Private.SIEMENS_TILES)
    # Slices may run against the cross product, which only the CSA header tells.
    normal = _csa_numbers(csa, b"SliceNormalVector", 3)
    across = math.ceil(math.sqrt(count))
    step = np.multiply(normal or _usual_direction(orientation), spacing_mm or 1)
    return Tiles(
        count, across, across, step.tolist(), centred=True, directed=bool(normal and count)
    )


def _usual_direction(orientation: list[float]) -> Stored:
    """Give the way that slices run unless the protocol reverses them: left, back or upwards."""
    normal = np.cross(orientation[:3], orientation[3:])
    usual: Stored = normal * np.sign(normal[np.abs(normal).argmax()])
    return usual


def uih_positions(elements: Elements) -> list[Point]:
    """Return the position of each tile of a United Imaging grid."""
    items = elements.lists.get(Listed.UIH_TILES, ())
    positions = (item.numbers(Tag.POSITION, 3) for item in items)
    return [each for each in positions if each and math.hypot(*each) < limits.EXTENT_MM]


def cut(sheet: Stored, across: int, down: int) -> Stored:
    """Split a picture into tiles, shaped (tiles, rows, columns)."""
    rows, columns = sheet.shape
    if rows % down or columns % across:
        raise ScanError("The mosaic's size does not fit the number of slices in its header.")
    grid = sheet.reshape(down, rows // down, across, columns // across)
    return grid.swapaxes(1, 2).reshape(across * down, rows // down, columns // across)


def infer_tiles(sheet: Stored, tiles: Tiles) -> Tiles:
    """Find a mosaic's grid from its pixels: the one in which each tile is most like the next."""
    likeness = {}
    for across in range(2, min(sheet.shape) // _SMALLEST_TILE + 1):
        if sheet.shape[0] % across or sheet.shape[1] % across:
            continue
        pieces = cut(sheet, across, across).astype(np.float32)
        count = len(np.trim_zeros(np.ptp(pieces, axis=(1, 2)), "b"))
        if count > (across - 1) ** 2:  # Scanners use the smallest square that will do.
            likeness[count, across] = _likeness(pieces[:count])
    if max(likeness.values(), default=0) < _NEIGHBOURS_ALIKE:
        raise ScanError(
            "This is a mosaic whose slice count was removed from its header, and its tiles cannot "
            "be made out. Ask for a copy that keeps Siemens' private tags."
        )
    count, across = max(likeness, key=likeness.__getitem__)
    return tiles._replace(slices=count, across=across, down=across)


def _likeness(pieces: Stored) -> float:
    """Correlate each tile with the next, in blocks that average a diffusion image's noise away."""
    for axis in 1, 2:
        blocks = np.array_split(pieces, _BLOCKS, axis)
        pieces = np.concatenate([block.mean(axis, keepdims=True) for block in blocks], axis)
    centred = pieces - pieces.mean(axis=(1, 2), keepdims=True)
    return float((centred[1:] * centred[:-1]).sum() / (np.square(centred).sum() or 1))


def _csa_numbers(csa: bytes, name: bytes, count: int) -> list[float] | None:
    """Read one entry of a CSA header: a name, then items of four integers and a padded string."""
    if (at := csa.find(name + b"\0")) < 0:
        return None
    at += _CSA_ITEMS_AFTER_NAME
    numbers = []
    try:
        for _ in range(count):
            length = struct.unpack_from("<4I", csa, at)[1]
            numbers.append(float(csa[at + 16 : at + 16 + length].partition(b"\0")[0]))
            at += 16 + (length + 3) // 4 * 4
    except (struct.error, ValueError):
        return None
    return numbers if all(abs(number) <= limits.VOLUMES for number in numbers) else None
