"""Work out a converted scan's files in BIDS, and which required values it still lacks."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from scansift.export import nifti
from scansift.export.bids import schema
from scansift.export.bids.entities import alphanumeric, parse_name
from scansift.export.bids.roles import Role
from scansift.export.bids.sheet import GRADIENTS, VOLUME_TYPES
from scansift.export.convert import Converted
from scansift.export.gradients import Gradients
from scansift.export.ledger import hashed
from scansift.export.outcome import Action, Refusal, sentences
from scansift.io.arrays import split_shape
from scansift.io.formats.nifti_header import Header
from scansift.records import Floats, Result

_TRACE_WORDS = {"TRACEW", "TRACE", "ISODWI", "ISOTROPIC"}
_DIXON = {
    "W": "water", "WATER": "water", "F": "fat", "FAT": "fat", "IP": "inphase", "IN": "inphase",
    "IN_PHASE": "inphase", "INPHASE": "inphase", "OP": "outphase", "OPP": "outphase",
    "OPP_PHASE": "outphase", "OUT_OF_PHASE": "outphase", "OUTPHASE": "outphase",
}  # fmt: skip
_IS_DIXON = re.compile("dixon|ideal|flex|vibe", re.IGNORECASE)
_ONE_VOLUME = ("magnitude", "magnitude1", "magnitude2")


@dataclass(slots=True)
class Draft:
    """A scan that lacks only its name among the others of its visit.

    Attributes:
        row: With the label that it is filed under.
        entities: Its own, before it is told apart from the others.
        tables: The text of its other files, by what follows the entities in their names.
        needs: The ids of the scans without which it is not filed.
    """

    row: Result
    converted: Converted
    header: Header
    folder: str
    suffix: str
    entities: dict[str, str]
    sidecar: dict[str, Any]
    tables: dict[str, str]
    leader: str | None
    needs: tuple[str, ...]

    @property
    def id(self) -> str:
        """The scan's."""
        return self.row.id or ""

    def lacks(self) -> tuple[list[str], str | None]:
        """List the values that a person must give, and say why. Mind PET's rule yourself."""
        spatial, volumes = split_shape(self.header.shape)
        shape = (*spatial, volumes) if volumes > 1 else spatial
        file = schema.context_of(self.folder, self.suffix, self.entities, self.sidecar, shape)
        names = [name for name in schema.missing(file) if name != "IntendedFor"]
        own = {"dwi": GRADIENTS, "asl": VOLUME_TYPES}.get(self.suffix)
        names += [own] if own and not self.tables else []
        if asked := [name for name in names if name != schema.GRADIENT_CORRECTION]:
            found = map(self.converted.doubted.get, asked)
            return names, sentences(f"BIDS requires {', '.join(asked)}.", *found)
        broken = list(schema.broken_rules(file))
        names += [name for _, at_fault in broken for name in at_fault]
        return names, sentences(*(message for message, _ in broken))


def draft(row: Result, role: Role, converted: Converted, answers: Mapping[str, Any]) -> Draft:
    """Join what the scan's files say with what was filled in for it.

    Raises:
        Refusal: BIDS has no place for a scan of this class and shape.
    """
    header = nifti.read_header(converted.image)
    volumes = split_shape(header.shape)[1]
    suffix = "colFA" if role.suffix == "FA" and header.dtype.names else role.suffix
    _require_shape(row.label, role.folder, suffix, header, volumes)
    own = parse_name(row.path)[0] if row.scan and row.scan.format != "dicom" else {}
    sidecar = {
        name: value
        for name, value in {**role.fields, **converted.sidecar}.items()
        if schema.is_allowed(name, value)
    }
    tables: dict[str, str] = {}
    needs = role.needs
    if suffix == "bold" and not role.leader and (task := _task(own, sidecar)):
        sidecar.setdefault("TaskName", task)
    elif suffix == "dwi":
        suffix, tables = _diffusion(converted, answers.get(GRADIENTS), volumes)
    elif suffix == "asl":
        tables = _asl_context(list(answers.get(VOLUME_TYPES, converted.volume_types)), volumes)
        if sidecar.get("M0Type") == "Separate":
            needs += (role.m0 or "",)
    entities = {**role.entities, **_stated(row.label, role.folder, sidecar, header.affine)}
    entities = _with_own(entities, own, row.label, schema.entities_allowed(role.folder, suffix))
    if entities.get("part") == "phase" and sidecar.get("Units") != "rad":
        sidecar["Units"] = "arbitrary"  # BIDS's word for a scanner's own scale
    return Draft(
        row, converted, header, role.folder, suffix, entities, sidecar, tables, role.leader, needs
    )


def tables_digest(suffix: str, texts: Iterable[str], sidecar: Mapping[str, Any]) -> str:
    """Hash what, besides its image, decides how a scan is analysed."""
    step_s = sidecar.get("RepetitionTime") if suffix == "bold" else None
    return hashed(list(texts), step_s and float(step_s))


def image_types(sidecar: Mapping[str, Any]) -> set[str]:
    """Return the words with which the scanner describes how it made an image."""
    lists = (sidecar.get(name) for name in ("ImageType", "ImageTypeText"))
    return {str(word).upper() for words in lists if isinstance(words, list) for word in words}


def _require_shape(
    label: str | None, folder: str, suffix: str, header: Header, volumes: int
) -> None:
    if (folder == "anat" or suffix in _ONE_VOLUME) and volumes > 1:
        reason = f"BIDS takes a {label} scan as one volume, and this has {volumes}."
    elif suffix == "bold" and volumes == 1:
        reason = "BIDS takes a BOLD scan as a series of volumes, and this has one."
    elif header.dtype.kind not in "iuf" and suffix != "colFA":
        reason = "Its voxels are colours or complex numbers, which BIDS does not expect."
    else:
        return
    raise Refusal(Action.LEFT_OUT, reason)


def _task(own: Mapping[str, str], sidecar: Mapping[str, Any]) -> str | None:
    description = str(sidecar.get("SeriesDescription", ""))
    if named := re.search(r"task-([A-Za-z0-9]+)", description):
        return own.get("task", named[1])
    rests = re.search(r"(?<![a-z])(rest(ing)?(state)?|rs[-_ ]?fmri)(?![a-z])", description.lower())
    return own.get("task", "rest" if rests else None)


def _diffusion(
    converted: Converted, answer: Path | str | None, volumes: int
) -> tuple[str, dict[str, str]]:
    """Return the suffix and the gradient files, which are left out unless they fit the scan."""
    gradients = converted.gradients
    if isinstance(answer, Path):
        gradients = Gradients.read(answer, answer.with_suffix(".bvec"), volumes)
    is_named_trace = bool(_TRACE_WORDS & image_types(converted.sidecar))
    if answer == "trace" or (gradients is None and is_named_trace):
        return "trace", {}
    if gradients is None:
        return "dwi", {}
    if len(undirected := gradients.undirected) and not gradients.vectors.any():
        # A trace has one volume for each b-value. With more, the directions were lost.
        is_trace = is_named_trace or len(set(undirected)) == len(undirected)
        return "trace" if is_trace else "dwi", {}
    return "dwi", {f"dwi{ending}": text for ending, text in gradients.texts().items()}


def _asl_context(types: list[str], volumes: int) -> dict[str, str]:
    if len(types) < volumes:
        lead = types[:1] if types[:1] == ["m0scan"] else []
        pattern = types[len(lead) :]
        if pattern and "m0scan" not in pattern:
            types = lead + pattern * ((volumes - len(lead)) // len(pattern))
    fits = len(types) == volumes and {*types} <= {*schema.volume_types()}
    return {"aslcontext.tsv": "\n".join(["volume_type", *types, ""])} if fits else {}


def _stated(
    label: str | None, folder: str, sidecar: Mapping[str, Any], affine: Floats
) -> dict[str, str]:
    """Return the entities that follow from a scan's class and sidecar."""
    entities = {}
    if folder == "pet":
        entities["trc"] = alphanumeric(sidecar.get("TracerName", ""))
    if folder == "func":
        entities["task"] = alphanumeric(sidecar.get("TaskName", "")) or "task"
    if folder in ("func", "dwi", "fmap") and (code := sidecar.get("PhaseEncodingDirection")):
        entities["dir"] = _phase_direction(code, affine)
    if "PHASE" in image_types(sidecar) and label != "fieldmap":
        entities["part"] = "phase"
    if label == "T1w-post":
        entities["ce"] = "gad"
    if folder == "anat" and (component := _dixon_component(sidecar)):
        entities["rec"] = component
    return entities


def _dixon_component(sidecar: Mapping[str, Any]) -> str | None:
    description = str(sidecar.get("SeriesDescription"))
    named = re.split(r"[\W_]+", description.upper()) if _IS_DIXON.search(description) else []
    words = [*sorted(image_types(sidecar)), *reversed(named)]
    return next((_DIXON[word] for word in words if word in _DIXON), None)


def _with_own(
    entities: Mapping[str, str], own: Mapping[str, str], label: str | None, allowed: tuple[str, ...]
) -> dict[str, str]:
    """Keep the entities of a source's BIDS name. Any that its class may not have go into `acq`."""
    own = {key: value for key, value in own.items() if (key, label) != ("ce", "T1w")}
    valid = {key: own[key] for key in own if key in allowed and schema.is_label(key, own[key])}
    kept = {**entities, **valid}
    kept["acq"] = kept.get("acq", "") + "".join(key + own[key] for key in own if key not in valid)
    return {key: value for key, value in kept.items() if key in allowed and value}


def _phase_direction(code: str, affine: Floats) -> str:
    """Turn a direction along a stored axis, such as `j-`, into an anatomical one, such as `AP`."""
    axis = affine[:3, "ijk".index(code[0])] * (-1 if code.endswith("-") else 1)
    nearest = int(np.abs(axis).argmax())
    ascending = ("LR", "PA", "IS")[nearest]
    return ascending if axis[nearest] > 0 else ascending[::-1]
