"""Have dcm2niix convert a stack. It knows each vendor's timings, but its images need proof."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from scansift.errors import ScansiftError
from scansift.records import Scan
from scansift.workers.task import time_limit_s

_OPTIONS = ("-g", "i", "-b", "y", "-ba", "y", "-z", "n", "-f", "x", "-s", "y")


def images_of(scan: Scan, scratch: Path) -> Iterator[Path]:
    """Yield the NIfTI files that may be the scan, each with a sidecar beside it."""
    listing = scratch / "files.txt"
    listing.write_bytes(b"".join(os.fsencode(file) + b"\n" for file in scan.files))
    yield from (pieces := _run(listing, scratch / "apart"))
    if len(pieces) > 1:  # It cuts a series wherever a tag changes, unless it is told not to.
        yield from _run(listing, scratch / "merged", "-m", "y")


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


def _run(listing: Path, folder: Path, *options: str) -> list[Path]:
    try:
        import dcm2niix
    except ImportError:
        raise ScansiftError("Exporting DICOM needs: pip install '.[bids]'") from None

    folder.mkdir()
    command = [dcm2niix.bin, *_OPTIONS, *options, "-o", str(folder), str(listing)]
    try:
        subprocess.run(command, capture_output=True, check=True, timeout=time_limit_s() / 3)
    except subprocess.SubprocessError:
        return []
    return [each for each in sorted(folder.glob("*.nii")) if each.with_suffix(".json").exists()]
