"""Turn a scan of any format into a NIfTI file and the facts that go beside it."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from scansift.errors import ScanError
from scansift.export import nifti
from scansift.export.fields import Sidecar
from scansift.export.voxels import Voxels, holds
from scansift.io import open_volume
from scansift.io.faults import reading
from scansift.io.names import split_suffix
from scansift.records import Scan
from scansift.tables.cells import read_table

_TIME_LIMIT_S = 600


@dataclass(frozen=True, slots=True)
class Converted:
    """A scan as NIfTI.

    Attributes:
        image: The input itself if that is NIfTI, else a scratch file.
        bval: Its b-values, and `bvec` its directions, where it has them.
        volume_types: The column of an `aslcontext.tsv`.
        entities: Those of its file name, if that is a BIDS name.
        note: What a person should know of the conversion.
    """

    image: Path
    sidecar: Sidecar
    bval: Path | None = None
    bvec: Path | None = None
    volume_types: list[str] = field(default_factory=list)
    entities: dict[str, str] = field(default_factory=dict)
    note: str | None = None


def convert(scan: Scan, voxels: Voxels, scratch: Path) -> Converted:
    """Use dcm2niix for DICOM if its output is what we read, and our own reader otherwise."""
    first = Path(scan.files[0])
    if scan.format == "nifti":
        return _with_companions(first)
    if scan.format == "dicom" and (converted := _from_dcm2niix(scan, voxels, scratch)):
        return converted
    image = scratch / "own.nii"
    nifti.write_volume(open_volume(scan), image)
    if scan.format == "dicom":
        note = "dcm2niix could not convert it faithfully, so its sidecar is a short one."
        return Converted(image, dict(scan.header), note=note)
    return replace(_with_companions(first), image=image)


def _from_dcm2niix(scan: Scan, voxels: Voxels, scratch: Path) -> Converted | None:
    import dcm2niix

    listing = scratch / "files.txt"
    listing.write_bytes(b"".join(os.fsencode(file) + b"\n" for file in scan.files))
    options = ["-g", "i", "-b", "y", "-ba", "y", "-z", "n", "-f", "x", "-s", "y"]
    try:
        command = [dcm2niix.bin, *options, "-o", str(scratch), str(listing)]
        subprocess.run(command, capture_output=True, check=True, timeout=_TIME_LIMIT_S)
    except subprocess.SubprocessError:
        return None

    outputs = sorted(scratch.glob("*.nii"))
    described = (each for each in outputs if each.with_suffix(".json").exists())
    resampled = next((each for each in outputs if "_Eq_" in each.name), None)
    source = next((each for each in described if resampled or holds(each, voxels)), None)
    if source is None:
        return None
    try:
        # It writes Japanese and other character sets raw, escape codes and all.
        text = source.with_suffix(".json").read_text("utf-8", errors="replace")
        sidecar = json.loads(text, strict=False)
    except ValueError:
        sidecar = dict(scan.header)
    names = ("SeriesDescription", "ProtocolName")
    sidecar |= {name: scan.header[name] for name in names if name in scan.header}
    bval, bvec = (next(_applicable(source, ending), None) for ending in (".bval", ".bvec"))
    note = "Its slices are unevenly spaced, so dcm2niix resampled them." if resampled else None
    return Converted(resampled or source, sidecar, bval, bvec, note=note)


def _with_companions(image: Path) -> Converted:
    sidecar: Sidecar = {}
    for file in _applicable(image, ".json"):
        sidecar = _read_sidecar(file) | sidecar
    bval, bvec = (next(_applicable(image, ending), None) for ending in (".bval", ".bvec"))
    context = image.with_name(re.sub("_asl$", "", _stem(image)) + "_aslcontext.tsv")
    with reading():
        rows = read_table(context, ["volume_type"]) if context.is_file() else []
    types = [row["volume_type"] for row in rows]
    return Converted(image, sidecar, bval, bvec, types, _entities(image))


def _read_sidecar(file: Path) -> Sidecar:
    with reading():
        content = file.read_bytes()
    try:
        return {**json.loads(content)}
    except (ValueError, TypeError, RecursionError):
        raise ScanError(f"Its sidecar {file.name} is no valid JSON. Mend or remove it.") from None


def _applicable(image: Path, ending: str) -> Iterator[Path]:
    """Yield the image's own companion file, then those that it inherits within a BIDS data set."""
    spellings = (ending, ending.upper(), f"{ending}s")
    own = [image.with_name(_stem(image) + spelling) for spelling in spellings]
    yield from filter(Path.is_file, [*own, image.with_name(f"{ending[1:]}s")])  # FSL's `bvals`

    folders = image.parents[:4]  # at most the data type, session, subject and root
    roots = [at for at, each in enumerate(folders) if (each / "dataset_description.json").exists()]
    *words, suffix = _stem(image).split("_")
    for folder in folders[: roots[0] + 1] if roots and suffix.isalnum() else ():
        for file in sorted(folder.glob(f"*{suffix}{ending}"), key=lambda each: -len(each.name)):
            if {*_stem(file).split("_")} <= {*words, suffix}:
                yield file


def _entities(image: Path) -> dict[str, str]:
    is_bids = image.name.startswith("sub-")
    return dict(re.findall(r"_([a-z]+)-([A-Za-z0-9+]+)(?=_)", image.name)) if is_bids else {}


def _stem(file: Path) -> str:
    return split_suffix(file.name)[0]
