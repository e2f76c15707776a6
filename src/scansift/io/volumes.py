"""Open any scan with the reader for its format."""

from dataclasses import replace
from typing import Any

from scansift.io.dicom.pixels import open_dicom
from scansift.io.faults import reading
from scansift.io.formats.afni import open_afni
from scansift.io.formats.in_memory import from_memory
from scansift.io.formats.metaimage import open_metaimage
from scansift.io.formats.nifti import open_nifti
from scansift.io.formats.pictures import open_npy, open_picture
from scansift.records import Scan, Volume


def open_volume(scan: Scan, *, keep_padding: bool = False) -> Volume:
    """Open a scan. Both this and the volume's functions raise only `ScanError` on a bad file.

    Args:
        keep_padding: Leave the pixels that DICOM declares to be padding as stored, not as air.
    """
    with reading():
        return _guarded(_open(scan, keep_padding))


def image_volume(image: Any) -> Volume:
    """Open a nibabel, SimpleITK, TorchIO or MONAI image, or an array of (slices, rows, columns)."""
    with reading():
        return _guarded(from_memory(image))


def _open(scan: Scan, keep_padding: bool) -> Volume:
    match scan.format:
        case "dicom":
            return open_dicom(scan, keep_padding=keep_padding)
        case "nifti" | "analyze":
            return open_nifti(*scan.files)
        case "afni":
            return open_afni(scan.files)
        case "npy":
            return open_npy(scan.files[0])
        case "picture":
            return open_picture(scan.files[0])
        case "metaimage":
            return open_metaimage(scan.files)
        case "nrrd":
            from scansift.io.formats.nrrd import open_nrrd

            return open_nrrd(scan.files)
        case _:
            from scansift.io.formats.via_nibabel import open_with_nibabel

            return open_with_nibabel(scan.format, scan.files)


def _guarded(volume: Volume) -> Volume:
    @reading()
    def stored() -> list[bytes]:
        return list(volume.stored() if volume.stored else ())

    return replace(volume, read=reading()(volume.read), stored=stored)
