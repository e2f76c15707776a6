"""The one conversion under every export: a scan of any format to a NIfTI file, with proof."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from scansift import io
from scansift.errors import ScanError, ScansiftError
from scansift.export import dicom, nifti
from scansift.export.gradients import GRADIENTS, Gradients, read_numbers
from scansift.export.outcome import Action, Refusal
from scansift.export.proof import UnprovenError, prove_gradients, prove_voxels
from scansift.export.timing import DEFAULT_STEP, REPETITION_TIME, against_header, believed_times
from scansift.findings import Code, Finding
from scansift.io import sidecars
from scansift.io.faults import explain, reading
from scansift.io.formats.nifti import open_nifti
from scansift.io.formats.nifti_header import Header
from scansift.io.scrubbing import Identifiers
from scansift.prep.digest import scan_id
from scansift.records import Result, Scan, Volume
from scansift.tables.cells import read_table

_SHORT_SIDECAR = "dcm2niix could not convert it faithfully, so its sidecar is a short one."
# These vendors state directions where only dcm2niix reads them.
_OWN_DIRECTIONS = re.compile(r"ge\b|uih|canon|toshiba", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Order:
    """A row to convert.

    Attributes:
        image: Where to write it. It is compressed if this ends in `.gz`.
        given: Sidecar values from a person, which overrule the scan's own.
    """

    row: Result
    image: Path
    given: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Converted:
    """A scan as a NIfTI file that was read back and found to be that scan.

    Attributes:
        header: The image's shape, type and geometry.
        digest: See `nifti.digest`.
        sidecar: Only the safe fields, less whatever the source says of its patient.
        identifiers: The names, ids and days that the source states. They are never written.
        doubted: For each value that was not believed, what was found.
        volume_types: The column of an `aslcontext.tsv`.
        intended_for: The file names of the scans that its source's sidecar links it to.
        notes: What a person should know of the conversion.
    """

    image: Path
    header: Header
    digest: str
    sidecar: dict[str, Any]
    doubted: dict[str, str]
    identifiers: Identifiers = field(default_factory=Identifiers, repr=False)
    gradients: Gradients | None = None
    volume_types: tuple[str, ...] = ()
    intended_for: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def convert(work: tuple[Scan, Order]) -> Converted | Refusal:
    """Write one scan as NIfTI, read it back, and prove that the two are the same."""
    scan, order = work
    volume = io.open_volume(scan, keep_padding=True)
    with reading():
        if scan_id(volume) != order.row.id:
            raise ScanError("It has changed since it was scanned. Scan it again.")
    try:
        _require_sound(volume, marked_good=bool(order.row.good))
        with TemporaryDirectory(prefix="scansift-") as scratch:
            from_format = _from_dicom if scan.format == "dicom" else _from_file
            converted = from_format(order, scan, volume, Path(scratch))
        return replace(converted, identifiers=sidecars.identifiers_of(scan))
    except UnprovenError as error:
        return Refusal(Action.HELD, f"Its conversion failed the proof: {error}.")
    except Refusal as refusal:
        return Refusal(refusal.action, refusal.reason)  # without the traceback and its pixels
    except (OSError, EOFError) as error:
        return Refusal(Action.ERROR, f"It could not be converted. {explain(error)}")


def _require_sound(volume: Volume, *, marked_good: bool) -> None:
    """Refuse a scan whose files lack something, even if a person has confirmed its class."""
    if volume.affine is None:
        raise Refusal(Action.LEFT_OUT, "It has no voxel size or orientation, which NIfTI needs.")
    if volume.assumed:
        raise Refusal(Action.HELD, Finding(Code.FAULTY_GEOMETRY, " ".join(volume.assumed)).sentence)
    if volume.doubts and not marked_good:
        raise Refusal(Action.HELD, Finding(Code.FAULTY_FILES, " ".join(volume.doubts)).sentence)


def _from_file(order: Order, scan: Scan, volume: Volume, scratch: Path) -> Converted:
    source = Path(scan.files[0])
    stated = sidecars.read_sidecars(source)
    has_step = scan.format in ("nifti", "analyze") and volume.volumes > 1
    step = nifti.time_step(source) if has_step else (0, None)
    image = source if scan.format == "nifti" else _as_read(volume, scratch)
    converted, written = _write(order, image, io.safe_fields(stated, scan), *step)
    _require_order(prove_voxels(volume, written))
    links = stated.get("IntendedFor", [])
    links = links if isinstance(links, list) else [links]
    return replace(
        _with_gradients(converted, source, volume.volumes, order.row.label),
        volume_types=_volume_types(source),
        intended_for=tuple(Path(str(each)).name for each in links),
    )


def _from_dicom(order: Order, scan: Scan, volume: Volume, scratch: Path) -> Converted:
    """Take dcm2niix's image if it is what our own reader sees, and write that otherwise."""
    for image in dicom.images_of(scan, scratch):
        with suppress(UnprovenError, ScanError):
            return _from_dcm2niix(order, scan, volume, image)
    converted, written = _write(order, _as_read(volume, scratch), io.safe_fields(scan.header, scan))
    _require_order(prove_voxels(volume, written))
    stated = volume.gradients
    if stated is None or not np.isfinite(stated).all() or written.affine is None:
        return replace(converted, notes=(_SHORT_SIDECAR,))
    gradients = Gradients.from_patient_space(stated, written.affine)
    _require_gradients(volume, written, gradients, list(range(volume.volumes)))
    return replace(converted, gradients=gradients, notes=(_SHORT_SIDECAR,))


def _from_dcm2niix(order: Order, scan: Scan, volume: Volume, image: Path) -> Converted:
    stated = dicom.sidecar_of(image) or dict(scan.header)
    sidecar, conflict = against_header(io.safe_fields(stated, scan), scan.header, order.row.label)
    converted, written = _write(order, image, sidecar)
    if conflict and REPETITION_TIME not in order.given:
        converted.doubted[REPETITION_TIME] = conflict
    dropped = volume.volumes - written.volumes if dicom.lacks_traces(image) else 0
    numbers = prove_voxels(
        volume, written, dropped=dropped, any_scale="PhilipsScaleSlope" in stated
    )
    converted = _with_gradients(converted, image, written.volumes, order.row.label)
    if converted.gradients:
        _require_gradients(volume, written, converted.gradients, numbers)
        if unknown := _unknown_directions(scan, volume, converted.gradients, numbers):
            found = {GRADIENTS: f"Its headers give no direction for volume {unknown}."}
            converted = replace(converted, gradients=None, doubted=converted.doubted | found)
    # Diffusion and ASL volumes are told apart by their own tables, and a time series by order.
    elif numbers != sorted(numbers) and order.row.label != "ASL" and not order.row.good:
        raise Refusal(
            Action.HELD,
            "Its headers give its volumes two different orders. Mark it good to take dcm2niix's.",
        )
    lost = ", ".join(str(each + 1) for each in range(volume.volumes) if each not in numbers)
    notes = (f"The trace that the scanner computed was left out: volume {lost}.",) if lost else ()
    return replace(converted, notes=notes)


def _write(
    order: Order, source: Path, sidecar: dict[str, Any], step: float = 0, unit_s: float | None = 1
) -> tuple[Converted, Volume]:
    """Write the image under its repetition time, and open what was written."""
    is_idle = step == DEFAULT_STEP and order.row.label != "BOLD"  # No one will miss its time.
    sidecar, doubted = believed_times(sidecar, 0 if is_idle else step, unit_s)
    sidecar |= order.given
    doubted = {name: found for name, found in doubted.items() if name not in order.given}
    step_s = sidecar.get(REPETITION_TIME)
    digest = nifti.repack(source, order.image, step_s if isinstance(step_s, int | float) else None)
    converted = Converted(order.image, nifti.read_header(order.image), digest, sidecar, doubted)
    return converted, open_nifti(str(order.image))


def _as_read(volume: Volume, scratch: Path) -> Path:
    if volume.colour:
        raise Refusal(Action.HELD, "Its colours would be lost in converting it.")
    nifti.write_volume(volume, image := scratch / "read.nii")
    return image


def _require_gradients(scan: Volume, image: Volume, gradients: Gradients, order: list[int]) -> None:
    """Hold a scan whose gradients fail the proof. No other converter could mend its headers."""
    try:
        prove_gradients(scan, image, gradients, order)
    except UnprovenError as error:
        raise Refusal(Action.HELD, f"Its gradients failed the proof: {error}.") from None


def _unknown_directions(scan: Scan, volume: Volume, gradients: Gradients, order: list[int]) -> str:
    """List the volumes whose direction dcm2niix did not find. It writes zeros, as for a trace."""
    if _OWN_DIRECTIONS.match(scan.header.get("Manufacturer", "")):
        return ""
    undirected = (
        number for number, is_so in zip(order, gradients.undirected, strict=True) if is_so
    )
    stated = volume.gradients
    return ", ".join(str(n + 1) for n in undirected if stated is None or np.isnan(stated[n]).any())


def _require_order(numbers: list[int]) -> None:
    if numbers != sorted(numbers):
        raise UnprovenError("its volumes are in another order than the scan's")


def _with_gradients(
    converted: Converted, image: Path, volumes: int, label: str | None
) -> Converted:
    bval, bvec = (next(sidecars.applicable(image, ending), None) for ending in (".bval", ".bvec"))
    if not (bval and bvec):
        return converted
    try:
        return replace(converted, gradients=Gradients.fitted(read_numbers(bval, bvec), volumes))
    except ValueError as error:  # Such files may lie beside any scan.
        found = {GRADIENTS: str(error)} if label == "DWI" else {}
        return replace(converted, doubted=converted.doubted | found)


def _volume_types(image: Path) -> tuple[str, ...]:
    for file in sidecars.applicable(image, ".tsv", suffix="aslcontext"):
        with suppress(ScansiftError):  # They are asked for, like any that do not fit.
            return tuple(row["volume_type"] for row in read_table(file, ["volume_type"]))
    return ()
