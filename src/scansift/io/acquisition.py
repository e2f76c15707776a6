"""The facts that a scan keeps of its header, which are the same from DICOM and from sidecars."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from scansift.io.fields import FLAGS, NUMBERS, TYPED, keep_safe
from scansift.io.scrubbing import Identifiers
from scansift.patient import Patient, hash_patient

# The safe fields that tell what a scan is, tell it from its neighbours, or that a protocol may
# limit. Every row keeps these.
_KEPT_TEXT = """
    AcquisitionContrast AcquisitionTime AngioFlag ArterialSpinLabelingType AttenuationCorrection
    AttenuationCorrectionMethod BodyPart BodyPartExamined ComplexImageComponent ContrastBolusAgent
    ContrastBolusIngredient ContrastBolusRoute ContrastBolusVolume ConversionType ConvolutionKernel
    CorrectedImage DiffusionBValue EchoNumber EchoTime EchoTime1 EchoTime2 EchoTrainLength FlipAngle
    ImageType ImageTypeText InversionTime MagneticFieldStrength Manufacturer ManufacturersModelName
    Modality MRAcquisitionType MTState MultibandAccelerationFactor PhaseEncodingDirection
    PixelBandwidth PostLabelingDelay ProtocolName PulseSequenceName PulseSequenceType
    Radiopharmaceutical RepetitionTime RepetitionTimeExcitation RepetitionTimePreparation
    ScanningSequence ScanOptions SequenceName SequenceVariant SeriesDescription SeriesNumber
    SliceThickness TaskName TracerName TracerRadionuclide Units
    InPlanePhaseEncodingDirectionDICOM KVP ParallelReductionFactorInPlane ReceiveCoilName
    SoftwareVersions
"""
_KEPT = frozenset(_KEPT_TEXT.split())
_LISTS = ("ImageType", "ImageTypeText")
_CODED = ("TracerName", "TracerRadionuclide")
_STANDARD_CLASS = re.compile(r"1\.2\.840\.10008(\.\d{1,3}){1,9}")
_SINGLE_BAND = "single-band reference"

_NAME_FIELD = re.compile(
    r"(patient|subject|participant|last|first|family|given|middle|sur|full|birth|^)s?names?$"
    r"|physician|operator|patients?address|responsibleperson",
    re.IGNORECASE,
)
_ID_FIELD = re.compile(
    r"(patient|subject|participant|study|health|hospital|admission|^)s?(ids?|number)$"
    r"|mrn|accession|medicalrecord|phone",
    re.IGNORECASE,
)
_DAY_FIELD = re.compile(r"(?<!up)date|birth|dob$|day$", re.IGNORECASE)
_PLACE_FIELD = re.compile(r"institution|stationname", re.IGNORECASE)
_IDENTIFYING = (_NAME_FIELD, _ID_FIELD, _DAY_FIELD, _PLACE_FIELD)

Fields = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Facts:
    """What is kept of a header, as `Scan.header` and `Scan.patient`."""

    header: dict[str, Any] = field(hash=False)
    patient: Patient | None = None


def facts(fields: Fields) -> Facts:
    """Turn a header's fields, under the names that a sidecar gives them, into what may be kept."""

    def text(*names: str) -> str:
        return str(next(filter(None, map(fields.get, names)), ""))

    patient = hash_patient(
        id=text("PatientID"),
        name=text("PatientName"),
        born=text("PatientBirthDate"),
        sex=text("PatientSex"),
        age=text("PatientAge"),
        study=text("StudyInstanceUID"),
        date=text("StudyDate", "SeriesDate", "AcquisitionDateTime"),
        time=text("StudyTime"),
        institution=text("InstitutionName"),
    )
    return Facts(header_of(fields), None if patient == Patient() else patient)


def header_of(fields: Fields) -> dict[str, Any]:
    """Give `Scan.header`: single numbers, texts, and lists of words for the types of image."""
    wanted = {name: value for name, value in fields.items() if name in _KEPT}
    safe = keep_safe(wanted, identifiers(fields))
    if "BodyPartExamined" in safe:
        safe.setdefault("BodyPart", safe.pop("BodyPartExamined"))
    header = {name: _in_one_form(name, value) for name, value in safe.items()}
    if _STANDARD_CLASS.fullmatch(sop_class := str(fields.get("SOPClassUID"))):
        header["SOPClassUID"] = sop_class
    if _SINGLE_BAND in str(fields.get("ImageComments")).lower():
        header["SingleBandReference"] = True
    return {name: value for name, value in header.items() if value not in (None, "", [""], [])}


def with_own_texts(converted: Fields, header: Fields) -> dict[str, Any]:
    """Take from `Scan.header`, or else leave out, the text that a converter may have changed.

    dcm2niix respells series' names and reads all as Latin-1, after which no name can be found.
    It also misses a tracer that is stated only as a code.
    """
    sound = {
        name: value for name, value in converted.items() if all(map(_is_plain, _listed(value)))
    }
    replaced = {*TYPED, *(converted.keys() - sound.keys())}
    coded = {name: header[name] for name in _CODED if name in header}
    return coded | sound | {name: value for name, value in header.items() if name in replaced}


def identifiers(fields: Fields) -> Identifiers:
    """Gather the people, days and places that a header names, by the names of its fields."""
    found: dict[re.Pattern[str] | None, list[str]] = defaultdict(list)
    for name, value in _at_any_depth(fields):
        if value and (kind := _identifying(name)):
            found[kind] += [each for item in _listed(value) for each in str(item)[:256].split("\\")]
    return Identifiers(*(tuple(found[kind][:32]) for kind in _IDENTIFYING))


def _at_any_depth(fields: Fields) -> Iterator[tuple[str, Any]]:
    """HeuDiConv, for one, keeps the whole DICOM header in a field of the sidecar."""
    waiting = [fields]
    while waiting:
        for name, value in waiting.pop().items():
            if isinstance(value, dict):
                waiting.append(value)
            else:
                yield name, value


@lru_cache(maxsize=1024)
def _identifying(name: str) -> re.Pattern[str] | None:
    letters = re.sub(r"[\W_]", "", name[:64])
    return next((kind for kind in _IDENTIFYING if kind.search(letters)), None)


def _is_plain(value: object) -> bool:
    return not isinstance(value, str) or (value.isascii() and "\x1b" not in value)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _in_one_form(name: str, value: Any) -> Any:
    items = _listed(value)
    if (
        name in NUMBERS or name in FLAGS
    ):  # A list of one for each volume counts where they are all the same.
        return items[0] if len(set(items)) == 1 and not isinstance(items[0], str) else None
    text = "\\".join(items)
    return [word.strip() for word in text.split("\\")] if name in _LISTS else text
