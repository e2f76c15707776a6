"""Have dcm2niix convert a stack. It knows each vendor's timings, but its images need proof."""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from scansift.errors import ScanError, ScansiftError
from scansift.export.nifti import opened
from scansift.io.faults import reading
from scansift.records import Scan
from scansift.workers.task import time_limit_s

_OPTIONS = ("-g", "i", "-b", "y", "-ba", "y", "-z", "n", "-f", "x", "-s", "y")
_SERIES_TAGS = (
    *("StudyInstanceUID", "StudyDate", "StudyTime", "FrameOfReferenceUID", "SeriesInstanceUID"),
    *("SeriesNumber", "SeriesTime", "SeriesDescription", "ProtocolName", "ImageType"),
)


def images_of(scan: Scan, scratch: Path) -> Iterator[Path]:
    """Yield the NIfTI files that may be the scan, each with a sidecar beside it."""
    yield from (pieces := _run(scan.files, scratch / "found"))
    if len(pieces) != 1:
        # It cuts a series wherever an anonymiser changed a tag, and reads nothing that is zipped.
        copies = _as_one_series(scan.files, scratch / "copies")
        yield from _run(copies, scratch / "merged", "-m", "y") if copies else ()


def sidecar_of(image: Path) -> dict[str, Any] | None:
    """Return what dcm2niix wrote of an image, which may name the patient."""
    with suppress(ValueError):
        # It writes Japanese and other character sets raw, escape codes and all.
        text = image.with_suffix(".json").read_text("utf-8", errors="replace")
        return dict(json.loads(text, strict=False))
    return None


def lacks_traces(image: Path) -> bool:
    """Tell whether dcm2niix took computed volumes out of a diffusion image."""
    return image.with_name(f"{image.stem}_ADC.nii").exists()


def _as_one_series(files: Sequence[str], folder: Path) -> list[str]:
    """Copy files that our reader has found to be one stack, with the first one's series tags."""
    from pydicom import dcmread, uid

    folder.mkdir()
    copies = [str(folder / f"{number}.dcm") for number in range(len(files))]
    shared: dict[str, Any] = {}
    with suppress(ScanError), reading():
        for file, copy in zip(files, copies, strict=True):
            with opened(Path(file)) as stream:
                header = dcmread(stream, force=True)
            shared = shared or {name: header.get(name) for name in _SERIES_TAGS if name in header}
            for name, value in shared.items():
                setattr(header, name, value)
            if header.file_meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
                header.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
            header.save_as(copy)
        return copies
    return []


def _run(files: Sequence[str], folder: Path, *options: str) -> list[Path]:
    try:
        import dcm2niix
    except ImportError:
        raise ScansiftError("Exporting DICOM needs: pip install '.[bids]'") from None

    folder.mkdir()
    listing = folder / "files.txt"
    listing.write_bytes(b"".join(os.fsencode(file) + b"\n" for file in files))
    command = [dcm2niix.bin, *_OPTIONS, *options, "-o", str(folder), str(listing)]
    try:
        subprocess.run(command, capture_output=True, check=True, timeout=time_limit_s() / 3)
    except subprocess.SubprocessError:
        return []
    return [each for each in sorted(folder.glob("*.nii")) if each.with_suffix(".json").exists()]
