"""Open a DICOM stack as a `Volume` that touches only the frames that are asked for."""

from collections.abc import Sequence

import numpy as np

from scansift.io.arrays import COLOUR, Stored, brightness, is_colourful, rescaled
from scansift.io.dicom.elements import DataSet, map_file, parse
from scansift.io.dicom.layout import Layout, Storage
from scansift.io.dicom.stack import Slice, arrange
from scansift.io.dicom.tiles import cut, infer_tiles
from scansift.io.limits import check_shape
from scansift.records import Floats, Scan, Volume

_INFERRED = (
    "This mosaic's slice count was removed from its header, so its tiles were found from the "
    "pixels and their order was assumed."
)


def open_dicom(scan: Scan) -> Volume:
    """Build the stack from the layouts that indexing kept, without parsing any header again."""
    pairs = zip(scan.files, map(Layout.loads, scan.layouts), strict=True)
    # The file that was acquired first speaks for the stack, however the files are named.
    frames = _Frames(*zip(*sorted(pairs, key=lambda pair: pair[1].frames[0].moment), strict=True))
    first = frames.layouts[0]
    doubts: tuple[str, ...] = ()
    if frames.tiles and not frames.tiles.slices:
        frames.tiles = infer_tiles(frames.grey(0, first.frames[0].number), frames.tiles)
        doubts += (_INFERRED,)
    if not first.storage.photometric.startswith("MONO"):
        picture = frames.stored(0, first.frames[0].number)
        doubts += (COLOUR,) if picture.ndim == 3 and is_colourful(picture) else ()
    across, down = (frames.tiles.across, frames.tiles.down) if frames.tiles else (1, 1)
    size = (first.storage.columns // across, first.storage.rows // down)
    check_shape((*size, frames.tiles.slices if frames.tiles else 1))
    stack = arrange(frames.layouts, frames.tiles)
    shape = (*size, len(stack.volumes[0]))
    check_shape(shape, len(stack.volumes))

    def read(axis: int, indices: Sequence[int], volume: int) -> Floats:
        slices, wanted = stack.volumes[volume], list(indices)
        if axis == 2:
            slices = [slices[index] for index in wanted]
        window = (np.s_[:, wanted], np.s_[wanted, :], np.s_[:, :])[axis]
        stored = np.array([frames.plane(each, volume)[window] for each in slices])
        scales = np.array([(each.frame.slope, each.frame.intercept) for each in slices], np.float64)
        values = rescaled(stored, *scales.T.astype(np.float32)[:, :, None, None])
        return np.moveaxis(values.T, axis, 0)

    doubts += stack.doubts
    return Volume(
        shape, stack.affine, read, len(stack.volumes), doubts, stack.notes, COLOUR in doubts
    )


class _Frames:
    """Reads a scan's frames, and keeps those of one volume."""

    def __init__(self, files: Sequence[str], layouts: Sequence[Layout]) -> None:
        self.layouts = layouts
        self.tiles = layouts[0].tiles
        self._files = files
        self._volume = 0
        self._kept: dict[tuple[int, int], Stored] = {}
        self._parsed: dict[int, DataSet] = {}

    def plane(self, where: Slice, volume: int) -> Stored:
        """Return one slice's stored values, shaped (rows, columns)."""
        if volume != self._volume:
            self._volume, self._kept = volume, {}
        key = where.file, where.frame.number
        if key not in self._kept:
            picture, tiles = self.grey(*key), self.tiles
            self._kept[key] = cut(picture, tiles.across, tiles.down) if tiles else picture[None]
        plane: Stored = self._kept[key][where.tile or 0]
        return plane

    def grey(self, file: int, number: int) -> Stored:
        """Return a frame in which higher values are brighter."""
        picture, storage = self.stored(file, number), self.layouts[file].storage
        if picture.ndim == 3:
            return brightness(picture)
        if storage.photometric != "MONOCHROME1":
            return picture
        return 2**storage.bits - 1 - picture if picture.dtype.kind == "u" else -1 - picture

    def stored(self, file: int, number: int) -> Stored:
        """Return a frame as the file has it."""
        storage = self.layouts[file].storage
        if storage.offset is not None:
            return _read_plain(self._files[file], storage, storage.offset, number)
        from scansift.io.dicom.decode import decode

        if file not in self._parsed:
            self._parsed = {file: parse(map_file(self._files[file]))}
        return decode(self._files[file], self._parsed[file], storage, number)


def _read_plain(location: str, storage: Storage, offset: int, number: int) -> Stored:
    picture = np.empty((storage.rows, storage.columns), storage.dtype)
    with open(location, "rb", buffering=0) as file:  # noqa: PTH123 (pathlib is slower)
        file.seek(offset + number * picture.nbytes)
        if file.readinto(picture.data) < picture.nbytes:
            raise EOFError
    if picture.dtype.kind != "f" and (unused := 8 * picture.itemsize - storage.bits):
        # The high bits may hold an overlay, and a signed value needs its sign extended.
        picture <<= unused
        picture >>= unused
    return picture
