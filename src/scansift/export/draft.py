"""Work out what a converted scan is in BIDS, and which required values it still lacks."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from scansift.errors import ScanError
from scansift.export import fields, nifti
from scansift.export.convert import Converted
from scansift.export.fields import Sidecar
from scansift.export.sheet import GRADIENTS, VOLUME_TYPES
from scansift.export.voxels import Voxels
from scansift.io.arrays import split_shape
from scansift.records import Floats

_PLACES = {
    "T1w": ("anat", "T1w"),
    "T1w-post": ("anat", "T1w"),
    "T2w": ("anat", "T2w"),
    "FLAIR": ("anat", "FLAIR"),
    "PD": ("anat", "PDw"),
    "SWI": ("anat", "T2starw"),
    "MRA": ("anat", "angio"),
    "DWI": ("dwi", "dwi"),
    "ADC": ("dwi", "ADC"),
    "BOLD": ("func", "bold"),
    "ASL": ("perf", "asl"),
    "CT": ("ct", "ct"),
}
_MRI_FOLDERS = ("anat", "dwi", "func", "perf")
_B0_LIMIT = 50  # s/mm²: scanners round b = 0 up to about this
_PROTOCOL = ("RepetitionTime", "EchoTime", "InversionTime", "FlipAngle")


@dataclass(frozen=True, slots=True)
class Draft:
    """A scan that lacks only its place among the others of its visit.

    Attributes:
        companions: The text of its other files, by what follows the entities in their names.
        missing: Required values that nothing gave. It is held until there are none.
        protocol: Equal for repeats with the same parameters.
    """

    label: str
    folder: str
    suffix: str
    entities: Mapping[str, str]
    image: Path
    shape: tuple[int, ...]
    sidecar: Sidecar
    companions: Mapping[str, str]
    missing: tuple[str, ...]
    voxels: Voxels
    protocol: str
    note: str | None

    @property
    def lacks_gradient_correction(self) -> bool:
        """Whether this is MRI that could not share a data set with PET as it stands."""
        return self.folder in _MRI_FOLDERS and fields.GRADIENT_CORRECTION not in self.sidecar


def place(label: str) -> tuple[str, str]:
    """Return a class's folder and suffix. A taught class that is no PET lies outside BIDS."""
    if re.search(r"\bpet\b", label.replace("_", " "), re.IGNORECASE):
        return "pet", "pet"
    return _PLACES.get(label, ("other", alphanumeric(label) or "scan"))


def alphanumeric(text: str) -> str:
    """Keep what BIDS allows in a label."""
    return re.sub("[^A-Za-z0-9]", "", text)[:40]


def draft(label: str, converted: Converted, voxels: Voxels, answers: Mapping[str, Any]) -> Draft:
    """Join what the scan's files say with what was filled in for it.

    Raises:
        ScanError: BIDS has no place for a scan of this class and shape.
    """
    folder, suffix = place(label)
    stored = nifti.read_header(converted.image)
    spatial, volumes = split_shape(stored.shape)
    _check_volumes(label, folder, volumes)
    if stored.dtype.kind not in "iuf":
        raise ScanError("Its voxels are colours or complex numbers, which BIDS does not expect.")
    given = {name: value for name, value in answers.items() if fields.is_defined(name)}
    sidecar = fields.cleaned(converted.sidecar) | given
    companions: dict[str, str] = {}
    lacking = []
    if suffix == "bold":
        sidecar = _stated_elsewhere(converted, sidecar) | sidecar
    elif suffix == "dwi":
        suffix, companions = _diffusion(converted, answers.get(GRADIENTS), volumes)
        lacking = [GRADIENTS] if suffix == "dwi" and not companions else []
    elif suffix == "asl":
        companions = _asl_context(answers.get(VOLUME_TYPES, converted.volume_types), volumes)
        lacking = [] if companions else [VOLUME_TYPES]

    entities = _entities(label, folder, converted.entities, sidecar, stored.affine)
    if entities.get("part") == "phase" and sidecar.get("Units") != "rad":
        sidecar["Units"] = "arbitrary"  # BIDS's word for a scanner's own scale
    parameters = [voxels.plane, spatial[:2], np.round(voxels.voxel_mm, 1).tolist()]
    parameters += [f"{value:.3g}" for value in map(sidecar.get, _PROTOCOL) if _is_number(value)]
    return Draft(
        label=label,
        folder=folder,
        suffix=suffix,
        entities=entities,
        image=converted.image,
        shape=(*spatial, volumes) if volumes > 1 or suffix in ("dwi", "asl", "pet") else spatial,
        sidecar=sidecar,
        companions=companions,
        missing=(*fields.missing(suffix, sidecar, volumes), *lacking),
        voxels=voxels,
        protocol=hashlib.sha256(repr(parameters).encode()).hexdigest()[:12],
        note=converted.note,
    )


def _is_number(value: object) -> bool:
    return isinstance(value, int | float)


def _image_types(sidecar: Sidecar) -> set[str]:
    kinds = sidecar.get("ImageType")
    return {str(each).upper() for each in kinds} if isinstance(kinds, list) else set()


def _check_volumes(label: str, folder: str, volumes: int) -> None:
    if folder == "anat" and volumes > 1:
        raise ScanError(f"BIDS takes a {label} scan as one volume, and this has {volumes}.")
    if folder == "func" and volumes == 1:
        raise ScanError("BIDS takes a BOLD scan as a series of volumes, and this has one.")


def _stated_elsewhere(converted: Converted, sidecar: Sidecar) -> Sidecar:
    """Find a BOLD scan's task in its names, and its repetition time in its NIfTI header."""
    description = str(sidecar.get("SeriesDescription", ""))
    named = re.search(r"task-([A-Za-z0-9]+)", description)
    resting = re.search(
        r"(?<![a-z])(rest(ing)?(state)?|rs[-_ ]?fmri)(?![a-z])", description.lower()
    )
    found = {
        "TaskName": converted.entities.get("task") or (named and named[1]) or (resting and "rest"),
        "RepetitionTime": "VolumeTiming" not in sidecar and nifti.time_step_s(converted.image),
    }
    return {name: value for name, value in found.items() if value}


def _diffusion(
    converted: Converted, answer: Path | str | None, volumes: int
) -> tuple[str, dict[str, str]]:
    """Return the suffix and the gradient files, which are left out unless they fit the scan."""
    bval, bvec = converted.bval, converted.bvec
    if isinstance(answer, Path):
        bval, bvec = answer, answer.with_suffix(".bvec")
    values, vectors = _matrix(bval, 1, volumes), _matrix(bvec, 3, volumes)
    kinds = _image_types(converted.sidecar)
    if answer == "trace":
        return "trace", {}
    if values is None or vectors is None:
        return "trace" if kinds & {"TRACEW", "ISODWI", "ISOTROPIC"} else "dwi", {}
    if values.max() > _B0_LIMIT and not vectors.any():  # weighted, but in no one direction
        return "trace", {}
    return "dwi", {"dwi.bval": _text(values), "dwi.bvec": _text(vectors)}


def _matrix(file: Path | None, rows: int, columns: int) -> Floats | None:
    """Read numbers that are laid out either way round."""
    try:
        lines = file.read_text("utf-8-sig").replace(",", " ").strip().splitlines() if file else []
        numbers = np.array([line.split() for line in lines if line.strip()], dtype=float)
    except (OSError, ValueError):
        return None
    fitting = (each for each in (numbers, numbers.T) if each.shape == (rows, columns))
    # FSL writes NaN for the direction of a volume that has none.
    return next(map(np.nan_to_num, fitting), None)


def _text(numbers: Floats) -> str:
    return "".join(" ".join(f"{number:.10g}" for number in row) + "\n" for row in numbers)


def _asl_context(types: list[str], volumes: int) -> dict[str, str]:
    if len(types) < volumes:
        lead = types[:1] if types[:1] == ["m0scan"] else []
        pattern = types[len(lead) :]
        if pattern and "m0scan" not in pattern:
            types = lead + pattern * ((volumes - len(lead)) // len(pattern))
    lines = "".join(f"{each}\n" for each in ("volume_type", *types))
    return {"aslcontext.tsv": lines} if len(types) == volumes else {}


def _entities(
    label: str, folder: str, inherited: Mapping[str, str], sidecar: Sidecar, affine: Floats
) -> dict[str, str]:
    entities = {}
    if folder == "pet":
        entities["trc"] = alphanumeric(sidecar.get("TracerName", ""))
    if folder == "func":
        entities["task"] = alphanumeric(sidecar.get("TaskName", "")) or "task"
    if folder in ("func", "dwi") and (code := sidecar.get("PhaseEncodingDirection")):
        entities["dir"] = _phase_direction(code, affine)
    if "PHASE" in _image_types(sidecar):
        entities["part"] = "phase"
    if label == "T1w-post":
        entities["ce"] = "gad"
    entities |= inherited
    if label == "T1w":
        entities.pop("ce", None)
    if "EchoTime" not in sidecar:  # which `echo-` requires
        entities.pop("echo", None)
    return entities


def _phase_direction(code: str, affine: Floats) -> str:
    """Turn a direction along a stored axis, such as `j-`, into an anatomical one, such as `AP`."""
    axis = affine[:3, "ijk".index(code[0])] * (-1 if code.endswith("-") else 1)
    nearest = int(np.abs(axis).argmax())
    ascending = ("LR", "PA", "IS")[nearest]
    return ascending if axis[nearest] > 0 else ascending[::-1]
