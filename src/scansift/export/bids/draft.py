"""Work out a converted scan's files in BIDS, and which required values it still lacks."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scansift.export.bids import schema
from scansift.export.bids.entities import alphanumeric, parse_name
from scansift.export.bids.header_fields import file_name
from scansift.export.bids.privacy import PrivateWords
from scansift.export.bids.roles import Role
from scansift.export.bids.sheet import VOLUME_TYPES
from scansift.export.convert import Converted
from scansift.export.gradients import GRADIENTS, Gradients, Numbers
from scansift.export.ledger import hashed
from scansift.export.outcome import Action, Refusal, sentences
from scansift.export.timing import believed_times
from scansift.io.arrays import split_shape
from scansift.io.components import components_in
from scansift.io.formats.nifti_header import Header
from scansift.records import Floats, Result

_TRACE_WORDS = {"TRACEW", "TRACE", "ISODWI", "ISOTROPIC"}
_TABLES = {"dwi": GRADIENTS, "asl": VOLUME_TYPES}
_ONE_VOLUME = ("magnitude", "magnitude1", "magnitude2")


@dataclass(slots=True)
class Draft:
    """A scan that lacks only its name among the others of its visit.

    Attributes:
        row: With the label that it is filed under.
        entities: Its own, before it is told apart from the others.
        tables: The text of its other files, by what follows the entities in their names.
        needs: The ids of the scans without which it is not filed.
        doubted: For each value that was stated and is not used, what was found.
        intended_for: See `link_ends`.
    """

    row: Result
    converted: Converted
    folder: str
    suffix: str
    entities: dict[str, str]
    sidecar: dict[str, Any]
    tables: dict[str, str]
    leader: str | None
    needs: tuple[str, ...]
    doubted: dict[str, str]
    intended_for: tuple[str, ...]

    @property
    def id(self) -> str:
        """The scan's id."""
        return self.row.id or ""

    def lacks(self) -> tuple[list[str], str | None]:
        """List the values that a person must give, and say why.

        The gradient correction is listed without a reason, as only a data set with PET needs it.
        """
        spatial, volumes = split_shape(self.converted.header.shape)
        shape = (*spatial, volumes) if volumes > 1 else spatial
        file = schema.context_of(self.folder, self.suffix, self.entities, self.sidecar, shape)
        names = [name for name in schema.missing(file) if name != "IntendedFor"]
        names += [_TABLES[self.suffix]] if self.suffix in _TABLES and not self.tables else []
        if asked := [name for name in names if name != schema.GRADIENT_CORRECTION]:
            found = map(self.doubted.get, asked)
            return names, sentences(f"BIDS requires {', '.join(asked)}.", *found)
        broken = [*schema.broken_rules(file), *self._m0_conflict()]
        names += [name for _, at_fault in broken for name in at_fault]
        return names, sentences(*(message for message, _ in broken))

    def _m0_conflict(self) -> Iterator[tuple[str, list[str]]]:
        types, stated = self.tables.get("aslcontext.tsv"), self.sidecar.get("M0Type")
        if types and stated == ("Absent" if "m0scan" in types else "Included"):
            yield f"Its M0Type, {stated}, contradicts its volumes' types.", ["M0Type", VOLUME_TYPES]


def draft(row: Result, role: Role, converted: Converted, answers: Mapping[str, Any]) -> Draft:
    """Join what the scan's files say with what was filled in for it.

    Raises:
        Refusal: BIDS has no place for a scan of this class and shape.
    """
    header, private = converted.header, PrivateWords.of(row, converted.identifiers)
    volumes = split_shape(header.shape)[1]
    suffix = "colFA" if role.suffix == "FA" and header.dtype.names else role.suffix
    _require_shape(row.label, role.folder, suffix, header, volumes)
    own = private.public_entities(parse_name(file_name(row))[0])
    stated, doubted = _allowed(believed_times(role.fields)[0] | converted.sidecar)
    sidecar = private.public_fields(stated) | {k: stated[k] for k in answers if k in stated}
    doubted = (doubted if file_name(row) else {}) | converted.doubted  # dcm2niix's are no news.
    tables: dict[str, str] = {}
    needs = role.needs
    try:
        if suffix == "bold" and not role.leader and (task := _task(own, stated, private)):
            sidecar.setdefault("TaskName", task)
        elif suffix == "dwi":
            suffix, tables = _diffusion(converted, answers.get(GRADIENTS), volumes)
            if tables or suffix == "trace":
                doubted.pop(GRADIENTS, None)
        elif suffix == "epi" and converted.gradients and converted.gradients.has_both_weightings:
            tables = {f"epi{end}": text for end, text in converted.gradients.texts().items()}
        elif suffix == "asl":
            needs += (role.m0 or "",) if sidecar.get("M0Type") == "Separate" else ()
            types = _repeated(answers.get(VOLUME_TYPES, []), volumes) or converted.volume_types
            tables = _asl_context(types, volumes)
    except ValueError as error:
        doubted[_TABLES[suffix]] = str(error)
    entities = {**role.entities, **_stated(row, role.folder, sidecar, header.affine)}
    entities = _with_own(entities, own, row.label, schema.entities_allowed(role.folder, suffix))
    if entities.get("part") == "phase" and sidecar.get("Units") != "rad":
        sidecar["Units"] = "arbitrary"  # BIDS's word for a scanner's own scale
    place = (role.folder, suffix, entities)
    links = link_ends(converted.intended_for, private)
    return Draft(row, converted, *place, sidecar, tables, role.leader, needs, doubted, links)


def link_ends(names: Iterable[str], private: PrivateWords) -> tuple[str, ...]:
    """Cut the files that a source links a scan to down to their public entities and suffixes."""
    return tuple(
        "_".join([*map("-".join, private.public_entities(entities).items()), f"{suffix}"])
        for entities, suffix in map(parse_name, names)
    )


def sidecar_digest(sidecar: Mapping[str, Any]) -> str:
    """Hash a sidecar, apart from its links and the converter's version."""
    fields = {name: value for name, value in sidecar.items() if name != "IntendedFor"}
    return hashed(fields | {"ConversionSoftware": None, "ConversionSoftwareVersion": None})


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


def _allowed(stated: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """Respell what BIDS would write otherwise, such as `pcasl`, and say what it has no word for."""
    sidecar, doubted = {}, {}
    for name, value in stated.items():
        try:
            is_allowed = schema.is_allowed(name, value)
            sidecar[name] = value if is_allowed else schema.parse(name, str(value))
        except ValueError:
            if value not in ("", "n/a"):
                doubted[name] = f"Its sidecar gives {name} {value!r}, which BIDS does not allow."
    return sidecar, doubted


def _task(own: Mapping[str, str], sidecar: Mapping[str, Any], private: PrivateWords) -> str | None:
    description = str(sidecar.get("SeriesDescription") or sidecar.get("ProtocolName"))
    named = re.search(r"task-([A-Za-z0-9]+)", description)
    if named and not private.are_in(named[1]):
        return own.get("task", named[1])
    rests = re.search(r"(?<![a-z])(rest(ing)?(state)?|rs[-_ ]?fmri)(?![a-z])", description.lower())
    return own.get("task", "rest" if rests else None)


def _diffusion(
    converted: Converted, answer: Numbers | str | None, volumes: int
) -> tuple[str, dict[str, str]]:
    """Return the suffix and the gradient files, or raise ValueError with why they do not fit."""
    gradients = (
        Gradients.fitted(answer, volumes) if isinstance(answer, list) else converted.gradients
    )
    name = str(converted.sidecar.get("SeriesDescription", "")).upper()
    is_named_trace = bool(
        _TRACE_WORDS & {*image_types(converted.sidecar), *re.split(r"[\W_]", name)[-1:]}
    )
    if answer == "trace" or (is_named_trace and not (gradients and gradients.vectors.any())):
        return "trace", {}
    if gradients is None:
        return "dwi", {}
    # A trace has one volume for each b-value. With more, the directions were lost.
    if len(undirected := gradients.values[gradients.undirected]) > len(set(undirected)):
        raise ValueError(f"{len(undirected)} of its weighted volumes have no direction.")
    if len(undirected) and not gradients.vectors.any():
        return "trace", {}
    return "dwi", {f"dwi{ending}": text for ending, text in gradients.texts().items()}


def _repeated(typed: list[str], volumes: int) -> list[str]:
    """Repeat the pattern of volume types that a person typed, to fill the series."""
    lead = typed[:1] if typed[:1] == ["m0scan"] else []
    pattern = typed[len(lead) :]
    repeats = (volumes - len(lead)) // len(pattern) if pattern and "m0scan" not in pattern else 1
    return lead + pattern * max(repeats, 1)


def _asl_context(types: Sequence[str], volumes: int) -> dict[str, str]:
    if types and len(types) != volumes:
        raise ValueError(f"It has {volumes} volumes, and types are given for {len(types)}.")
    if not {*types} <= {*schema.volume_types()}:
        raise ValueError("Its aslcontext.tsv has a type that BIDS does not know.")
    return {"aslcontext.tsv": "\n".join(["volume_type", *types, ""])} if types else {}


def _stated(row: Result, folder: str, sidecar: Mapping[str, Any], affine: Floats) -> dict[str, str]:
    """Return the entities that follow from a scan's class and sidecar."""
    entities = {}
    if folder == "pet":
        entities["trc"] = alphanumeric(sidecar.get("TracerName", ""))
    if folder == "func":
        task = sidecar.get("TaskName", "")
        entities["task"] = alphanumeric(task) or hashed(task)[:6]  # It is in another script.
    if folder in ("func", "dwi", "fmap") and (code := sidecar.get("PhaseEncodingDirection")):
        entities["dir"] = _phase_direction(code, affine)
    if "phase" in components_in(sidecar):
        entities["part"] = "phase"
    if row.label == "T1w-post":
        entities["ce"] = "gad"
    return entities


def _with_own(
    entities: Mapping[str, str], own: Mapping[str, str], label: str | None, allowed: tuple[str, ...]
) -> dict[str, str]:
    """Keep the entities of a source's BIDS name. Any that its class may not have go into `acq`.

    What only looks like one, such as `mrn-123`, is dropped.
    """
    own = {key: value for key, value in own.items() if (key, label) != ("ce", "T1w")}
    valid = {key: own[key] for key in own if key in allowed and schema.is_label(key, own[key])}
    kept = {**entities, **valid}
    others = (key + own[key] for key in own if key not in valid and schema.is_entity(key))
    acq = kept.get("acq", "")
    kept["acq"] = acq + "".join(each for each in others if each not in acq)
    return {key: value for key, value in kept.items() if key in allowed and value}


def _phase_direction(code: str, affine: Floats) -> str:
    """Turn a direction along a stored axis, such as `j-`, into an anatomical one, such as `AP`."""
    axis = affine[:3, "ijk".index(code[0])] * (-1 if code.endswith("-") else 1)
    nearest = int(np.abs(axis).argmax())
    ascending = ("LR", "PA", "IS")[nearest]
    return ascending if axis[nearest] > 0 else ascending[::-1]
