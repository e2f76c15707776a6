"""The facts that a scan keeps of its header, which are the same from DICOM and from sidecars."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from functools import lru_cache
from typing import Any

from scansift.io.fields import NUMBERS, keep_safe
from scansift.io.scrubbing import Identifiers
from scansift.patient import conceal_patient

# The safe fields that tell what a scan is, or tell it from its neighbours. Every row keeps these.
_KEPT_TEXT = """
    AcquisitionContrast AcquisitionTime AngioFlag ArterialSpinLabelingType BodyPart
    BodyPartExamined ComplexImageComponent ContrastBolusAgent ContrastBolusIngredient
    ContrastBolusRoute ContrastBolusVolume ConversionType ConvolutionKernel DiffusionBValue
    EchoNumber EchoTime EchoTime1 EchoTime2 EchoTrainLength FlipAngle ImageType ImageTypeText
    InversionTime MagneticFieldStrength Manufacturer ManufacturersModelName Modality
    MRAcquisitionType MultibandAccelerationFactor PhaseEncodingDirection PixelBandwidth
    PostLabelingDelay ProtocolName PulseSequenceName PulseSequenceType Radiopharmaceutical
    RepetitionTime RepetitionTimeExcitation RepetitionTimePreparation ScanningSequence ScanOptions
    SequenceName SequenceVariant SeriesDescription SeriesNumber SliceThickness TaskName TracerName
    TracerRadionuclide Units
"""
_KEPT = frozenset(_KEPT_TEXT.split())
_LISTS = ("ImageType", "ImageTypeText")
_STANDARD_CLASS = re.compile(r"1\.2\.840\.10008(\.\d{1,3}){1,9}")
_SINGLE_BAND = "single-band reference"

_NAME_FIELD = re.compile(
    r"(patient|subject|participant|last|first|family|given|middle|sur|full|birth|^)s?_?names?$"
    r"|physician|operator",
    re.IGNORECASE,
)
_ID_FIELD = re.compile(
    r"(patient|subject|participant|study|health|hospital|^)_?(ids?|number)$|mrn|accession",
    re.IGNORECASE,
)
_DAY_FIELD = re.compile(r"(?<!up)date|birth|dob$|day$", re.IGNORECASE)
_IDENTIFYING = (_NAME_FIELD, _ID_FIELD, _DAY_FIELD)

Fields = Mapping[str, Any]


def facts(fields: Fields) -> dict[str, Any]:
    """Turn a header's fields, under the names that a sidecar gives them, into what may be kept."""

    def text(*names: str) -> str:
        return str(next(filter(None, map(fields.get, names)), ""))

    patient = conceal_patient(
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
    stated = {name: value for name, value in asdict(patient).items() if value}
    return {"header": header_of(fields), "patient": stated}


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


def identifiers(fields: Fields) -> Identifiers:
    """Gather whom and which days a header names, by the names of its fields."""
    found: dict[re.Pattern[str] | None, list[str]] = defaultdict(list)
    for name, value in fields.items():
        if value and (kind := _identifying(name)):
            found[kind].append(str(value)[:256])
    return Identifiers(*(tuple(found[kind][:16]) for kind in _IDENTIFYING))


@lru_cache(maxsize=1024)
def _identifying(name: str) -> re.Pattern[str] | None:
    return next((kind for kind in _IDENTIFYING if kind.search(name[:64])), None)


def _in_one_form(name: str, value: Any) -> Any:
    items = value if isinstance(value, list) else [value]
    if name in NUMBERS:  # A list of one for each volume counts where they are all the same.
        return items[0] if len(set(items)) == 1 and not isinstance(items[0], str) else None
    text = "\\".join(items)
    return [word.strip() for word in text.split("\\")] if name in _LISTS else text
