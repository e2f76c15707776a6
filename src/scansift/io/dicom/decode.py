"""Decode one frame that is compressed or in colour, through pydicom and its codecs."""

from io import BytesIO
from typing import Any

import numpy as np

from scansift.io.dicom.codecs import gdcm

# isort: split
from pydicom import dcmread
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut
from pydicom.uid import UID, JPEG2000TransferSyntaxes, JPEGExtended12Bit

from scansift.errors import ScanError
from scansift.io.arrays import Stored
from scansift.io.dicom.elements import UNDEFINED
from scansift.io.dicom.files import DataSet
from scansift.io.dicom.layout import Storage
from scansift.io.dicom.tags import Tag

_FLOAT_KEYWORDS = {"f4": "FloatPixelData", "f8": "DoubleFloatPixelData"}


def decode(location: str, data_set: DataSet, storage: Storage, number: int) -> Stored:
    """Return a frame as (rows, columns), or as (rows, columns, 3) of red, green and blue."""
    syntax = UID(data_set.syntax)
    if syntax == JPEGExtended12Bit and storage.bits > 8:
        return _decode_12_bit_jpeg(location, storage, number)
    try:
        decoder = get_decoder(syntax)
    except NotImplementedError:
        raise ScanError(f"Its transfer syntax is not supported ({syntax.name[:64]}).") from None
    if decoder.is_encapsulated != (data_set.length == UNDEFINED):
        raise ScanError("The pixels are not stored in the transfer syntax that the header states.")
    # GDCM, the default, is slower at JPEG 2000 and can abort the process.
    plugin = "pylibjpeg" if syntax in JPEG2000TransferSyntaxes else ""
    source: Any = (
        BytesIO(data_set.buffer) if isinstance(data_set.buffer, bytes) else data_set.buffer
    )
    source.seek(data_set.start)
    options = _options(data_set, storage)
    try:
        frame, _ = decoder.as_array(source, index=number, decoding_plugin=plugin, **options)
    except RuntimeError as error:
        raise ScanError(f"Its compressed pixels cannot be decoded ({syntax.name}).") from error
    if storage.photometric == "PALETTE COLOR":
        source.seek(0)
        return apply_color_lut(frame, dcmread(source, stop_before_pixels=True, force=True))
    return frame


def _decode_12_bit_jpeg(location: str, storage: Storage, number: int) -> Stored:
    """pydicom refuses these, but GDCM decodes them when it is given the whole file."""
    reader = gdcm.ImageReader()
    reader.SetFileName(location)
    if not reader.Read() or (text := reader.GetImage().GetBuffer()) is None:
        raise ScanError("Its 12-bit JPEG pixels are damaged.")
    pixels = np.frombuffer(text.encode(errors="surrogateescape"), storage.dtype)
    frame: Stored = pixels.reshape(-1, storage.rows, storage.columns)[number]
    return frame


def _options(data_set: DataSet, storage: Storage) -> dict[str, Any]:
    elements = data_set.elements
    return {
        "rows": storage.rows,
        "columns": storage.columns,
        "number_of_frames": int(elements.number(Tag.FRAMES) or 1),
        "samples_per_pixel": elements.integer(Tag.SAMPLES) or 1,
        "planar_configuration": elements.integer(Tag.PLANAR),
        "photometric_interpretation": storage.photometric or "MONOCHROME2",
        "bits_allocated": elements.integer(Tag.BITS_ALLOCATED),
        "bits_stored": storage.bits,
        "pixel_representation": int("i" in storage.dtype),
        "pixel_keyword": _FLOAT_KEYWORDS.get(storage.dtype[1:], "PixelData"),
        "pixel_vr": data_set.buffer[data_set.start - 8 : data_set.start - 6].decode("latin-1"),
    }
