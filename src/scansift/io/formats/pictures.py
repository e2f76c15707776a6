"""Read the formats that have no geometry: NumPy stacks, and PNG, JPEG and TIFF slices."""

import numpy as np

from scansift.errors import ScanError
from scansift.io.arrays import Stored, array_volume, colour_volume
from scansift.io.limits import check_shape
from scansift.records import Volume

_GREY_MODES = ("1", "L", "I", "F", "I;16", "I;16B", "I;16L")


def open_npy(location: str) -> Volume:
    """Open an array of slices, rows and columns, as MRNet stores them."""
    # Unlike np.load, this knows no pickle.
    return slices_volume(np.lib.format.open_memmap(location, mode="r"))


def slices_volume(stack: Stored) -> Volume:
    """Make a `Volume` from an array of slices, rows and columns."""
    if stack.ndim not in (2, 3) or stack.dtype.kind not in "biufc":
        raise ScanError(
            f"The array has shape {stack.shape} and type {stack.dtype}, "
            "but a scan is numbers shaped (slices, rows, columns) or (rows, columns)."
        )
    return array_volume(lambda _: stack.T, stack.T.shape, None)


def open_picture(location: str) -> Volume:
    """Open a picture as one slice, or the pages of a TIFF as a stack."""
    from PIL import Image, ImageOps

    with Image.open(location, formats=("PNG", "JPEG", "TIFF")) as picture:
        pages = getattr(picture, "n_frames", 1) if picture.format == "TIFF" else 1
        slices = []
        for page in range(pages):
            picture.seek(page)
            check_shape((*picture.size, pages))
            upright = ImageOps.exif_transpose(picture)
            pixels = np.asarray(upright if upright.mode in _GREY_MODES else upright.convert("RGB"))
            slices.append(pixels.swapaxes(0, 1))
    stack = np.stack(slices, axis=2)
    if stack.ndim == 4:
        return colour_volume(stack, None)
    return array_volume(lambda _: stack, stack.shape, None)
