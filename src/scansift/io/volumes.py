"""Open any scan with the reader for its format."""

from dataclasses import replace
from typing import Any

from scansift.io.dicom.pixels import open_dicom
from scansift.io.faults import reading
from scansift.io.formats.nifti import open_nifti
from scansift.io.formats.pictures import open_npy, open_picture
from scansift.records import Scan, Volume


def open_volume(scan: Scan) -> Volume:
    """Open a scan. Both this and the volume's `read` raise only `ScanError` on a bad file."""
    with reading():
        return _guarded(_open(scan))


def image_volume(image: Any) -> Volume:
    """Open a nibabel image, whether it is in memory or on disk."""
    from scansift.io.formats.via_nibabel import from_nibabel

    with reading():
        return _guarded(from_nibabel(image))


def _open(scan: Scan) -> Volume:
    match scan.format:
        case "dicom":
            return open_dicom(scan)
        case "nifti":
            return open_nifti(scan.files[0])
        case "npy":
            return open_npy(scan.files[0])
        case "picture":
            return open_picture(scan.files[0])
        case "nrrd":
            from scansift.io.formats.nrrd import open_nrrd

            return open_nrrd(scan.files)
        case _:
            from scansift.io.formats.via_nibabel import open_with_nibabel

            return open_with_nibabel(scan.format, scan.files)


def _guarded(volume: Volume) -> Volume:
    return replace(volume, read=reading()(volume.read))
