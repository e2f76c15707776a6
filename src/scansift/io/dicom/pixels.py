"""Open a DICOM stack as a `Volume` that touches only the frames that are asked for."""

from collections.abc import Iterator, Sequence
from operator import mul

import numpy as np
from xxhash import xxh3_128_digest

from scansift.io.arrays import COLOUR, Stored, brightness, is_colourful, rescaled
from scansift.io.dicom.completeness import check_complete
from scansift.io.dicom.files import DataSet, content_of, parse
from scansift.io.dicom.layout import Frame, Layout, Moment, Storage
from scansift.io.dicom.stack import Slice, Stack, arrange
from scansift.io.dicom.tiles import cut, infer_tiles
from scansift.io.limits import check_shape
from scansift.io.remarks import NOTHING, Remarks, note
from scansift.records import Floats, Scan, Volume

_INFERRED = note("The mosaic's tiles were counted from its pixels.", assumed=True)
_AIR_HU, _DENSEST_HU = -1024, 3000


def open_dicom(scan: Scan, *, keep_padding: bool = False) -> Volume:
    """Build the stack from the layouts that indexing kept, without parsing any header again."""
    frames = _Frames(scan)
    first, remarks = frames.layouts[0], NOTHING
    if frames.tiles and not frames.tiles.slices:
        frames.tiles = infer_tiles(frames.grey(0, first.frames[0].number), frames.tiles)
        remarks += _INFERRED
    if colour := frames.is_colourful():
        remarks += note(COLOUR)
    across, down = (frames.tiles.across, frames.tiles.down) if frames.tiles else (1, 1)
    size = (first.storage.columns // across, first.storage.rows // down)
    check_shape((*size, frames.tiles.slices if frames.tiles else 1))
    stack = arrange(frames.layouts, frames.tiles)
    shape = (*size, len(stack.volumes[0]))
    check_shape(shape, len(stack.volumes))
    remarks += stack.remarks + Remarks(scan.doubts)
    remarks += check_complete(scan, stack, frames.layouts, frames.files[0])
    hounsfield = scan.header.get("Modality") == "CT"

    def read(axis: int, indices: Sequence[int], volume: int) -> Floats:
        slices, wanted = stack.volumes[volume], list(indices)
        if axis == 2:
            slices = [slices[index] for index in wanted]
        window = (np.s_[:, wanted], np.s_[wanted, :], np.s_[:, :])[axis]
        stored = np.array([frames.plane(each, volume)[window] for each in slices])
        scales = np.array([(each.frame.slope, each.frame.intercept) for each in slices], np.float64)
        values = rescaled(stored, *scales.T.astype(np.float32)[:, :, None, None])
        for at, each in enumerate(() if keep_padding else slices):
            storage = frames.layouts[each.layout].storage
            _blank_padding(values[at], stored[at], storage, each.frame, hounsfield)
        return np.moveaxis(values.T, axis, 0)

    return Volume(
        shape,
        stack.affine,
        read,
        len(stack.volumes),
        doubts=remarks.doubts,
        notes=remarks.notes,
        assumed=remarks.assumed,
        colour=colour,
        is_excerpt=remarks.is_excerpt,
        stored=lambda: [checksum for *_, checksum in sorted(frames.checksums())],
        gradients=_gradients(stack),
    )


def _blank_padding(
    values: Floats, stored: Stored, storage: Storage, frame: Frame, hounsfield: bool
) -> None:
    """Give the pixels that are declared to be no image the value of air."""
    if storage.padding is None:
        return
    least, greatest = np.sort(_bright_is_high(np.array(storage.padding, stored.dtype), storage))
    if hounsfield and _AIR_HU <= least * frame.slope + frame.intercept <= _DENSEST_HU:
        return  # Some declare zero, which is water too.
    values[(stored >= least) & (stored <= greatest)] = _AIR_HU if hounsfield else 0


def _bright_is_high(picture: Stored, storage: Storage) -> Stored:
    """Make higher values the brighter ones."""
    if storage.photometric != "MONOCHROME1":
        return picture
    return 2**storage.bits - 1 - picture if picture.dtype.kind == "u" else -1 - picture


def _gradients(stack: Stack) -> Floats | None:
    frames = [volume[0].frame for volume in stack.volumes]
    if not any(frame.b_value for frame in frames):
        return None
    unstated = [np.nan] * 3
    table = [(f.b_value, *((f.gradient or unstated) if f.b_value else (0, 0, 0))) for f in frames]
    in_ras: Floats = np.array(table) * (1, -1, -1, 1)
    return in_ras


class _Frames:
    """Reads a scan's frames, and keeps those of one volume."""

    def __init__(self, scan: Scan) -> None:
        files = zip(scan.files, scan.layouts, strict=True)
        pairs = [(file, Layout.loads(line)) for file, lines in files for line in lines.split("\n")]
        # The file that was acquired first gives the stack its header, however the files are named.
        pairs.sort(key=lambda pair: pair[1].frames[0].moment)
        self.files = [file for file, _ in pairs]
        self.layouts = [layout for _, layout in pairs]
        self.tiles = self.layouts[0].tiles
        self._volume = 0
        self._kept: dict[tuple[int, int], Stored] = {}
        self._parsed: dict[str, DataSet] = {}

    def plane(self, where: Slice, volume: int) -> Stored:
        """Return one slice's stored values, shaped (rows, columns)."""
        if volume != self._volume:
            self._volume, self._kept = volume, {}
        key = where.layout, where.frame.number
        if key not in self._kept:
            picture, tiles = self.grey(*key), self.tiles
            self._kept[key] = cut(picture, tiles.across, tiles.down) if tiles else picture[None]
        plane: Stored = self._kept[key][where.tile or 0]
        return plane

    def grey(self, layout: int, number: int) -> Stored:
        """Return a frame in which higher values are brighter."""
        picture, storage = self._decoded(layout, number), self.layouts[layout].storage
        return brightness(picture) if picture.ndim == 3 else _bright_is_high(picture, storage)

    def is_colourful(self) -> bool:
        """Tell colour by the middle picture, since the ends of a colour map are often black."""
        middle = len(self.layouts) // 2
        storage, _, _, frames, *_ = self.layouts[middle]
        if storage.photometric.startswith("MONO"):
            return False
        picture = self._decoded(middle, frames[len(frames) // 2].number)
        return picture.ndim == 3 and is_colourful(picture)

    def checksums(self) -> Iterator[tuple[float, Moment, int, bytes]]:
        """Hash each frame as it is stored, after the header values that put it in order.

        A scan's `id` rests on this never changing.
        """
        cosines = self.layouts[0].orientation
        normal = np.cross(cosines[:3], cosines[3:]).tolist() if cosines else [0, 0, 0]
        for file, (storage, _, _, frames, *_) in zip(self.files, self.layouts, strict=True):
            whole = self._checksum(file) if storage.offset is None else b""
            for frame in frames:
                if storage.offset is None:
                    pixels = whole + b"%d" % frame.number
                else:
                    pixels = xxh3_128_digest(_raw(file, storage, storage.offset, frame.number).data)
                height_mm = round(sum(map(mul, frame.position or (), normal)), 2)
                scale = f"{storage.dtype} {frame.slope:g} {frame.intercept:g}"
                yield height_mm, frame.moment, frame.number, pixels + scale.encode()

    def _checksum(self, file: str) -> bytes:
        data_set = self._data_set(file)
        with memoryview(data_set.buffer) as content:
            return xxh3_128_digest(content[data_set.start : data_set.end])

    def _decoded(self, layout: int, number: int) -> Stored:
        file, storage = self.files[layout], self.layouts[layout].storage
        if storage.offset is not None:
            return _without_spare_bits(_raw(file, storage, storage.offset, number), storage)
        from scansift.io.dicom.decode import decode

        return decode(file, self._data_set(file), storage, number)

    def _data_set(self, file: str) -> DataSet:
        if file not in self._parsed:
            self._parsed = {file: parse(content_of(file))}
        return self._parsed[file]


def _raw(location: str, storage: Storage, offset: int, number: int) -> Stored:
    picture = np.empty((storage.rows, storage.columns), storage.dtype)
    with open(location, "rb", buffering=0) as file:  # noqa: PTH123 (pathlib is slower)
        file.seek(offset + number * picture.nbytes)
        if file.readinto(picture.data) < picture.nbytes:
            raise EOFError
    return picture


def _without_spare_bits(picture: Stored, storage: Storage) -> Stored:
    if picture.dtype.kind != "f" and (unused := 8 * picture.itemsize - storage.bits):
        # The high bits may hold an overlay, and a signed value needs its sign extended.
        picture <<= unused
        picture >>= unused
    return picture
