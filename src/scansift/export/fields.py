"""Sidecar fields: which identify someone, which BIDS requires, and what values it allows."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

Sidecar = dict[str, Any]

GRADIENT_CORRECTION = "NonlinearGradientCorrection"
"""BIDS requires this of every MRI scan in a data set that holds PET."""

_IDENTIFYING = re.compile(
    r"(?<!orientation)patient(?!position)|subject|participant|person|birth|mrn|accession|diagnos"
    r"|physician|operator|technician|referring|request|admi(ssion|tting)|study(id|desc)|procedure"
    r"|institution|hospital|station|serial|address|phone|comment|filename|uids?$|(?<!up)date"
    r"|^(name|id|dob|age|sex)$"
)
_DATE = re.compile(r"(19|20)\d\d-?[01]\d-?[0-3]\d")
# These name files by their old paths, or are a converter's guess or its copy of the whole header.
_STALE = frozenset({"IntendedFor", "Sources", "RawSources", "BidsGuess", "global", "time"})

_ASL = (
    *("ArterialSpinLabelingType", "PostLabelingDelay", "BackgroundSuppression", "M0Type"),
    *("TotalAcquiredPairs", "RepetitionTimePreparation", "MagneticFieldStrength"),
    *("MRAcquisitionType", "EchoTime"),
)
_PET = (
    *("Manufacturer", "ManufacturersModelName", "Units", "TracerName", "TracerRadionuclide"),
    *("InjectedRadioactivity", "InjectedRadioactivityUnits", "InjectedMass", "InjectedMassUnits"),
    *("SpecificRadioactivity", "SpecificRadioactivityUnits", "ModeOfAdministration", "TimeZero"),
    *("ScanStart", "InjectionStart", "FrameTimesStart", "FrameDuration", "AcquisitionMode"),
    *("ImageDecayCorrected", "ImageDecayCorrectionTime", "ReconMethodName"),
    *("ReconMethodParameterLabels", "ReconFilterType", "AttenuationCorrection"),
)
_REQUIRED = {"bold": ("TaskName", "RepetitionTime"), "asl": _ASL, "pet": _PET}
# A field, the value that it may have, and what that value requires besides.
_REQUIRED_IF: tuple[tuple[str, object, tuple[str, ...]], ...] = (
    ("MRAcquisitionType", "2D", ("SliceTiming",)),
    ("M0Type", "Estimate", ("M0Estimate",)),
    ("ArterialSpinLabelingType", "CASL", ("LabelingDuration",)),
    ("ArterialSpinLabelingType", "PCASL", ("LabelingDuration",)),
    ("ArterialSpinLabelingType", "PASL", ("BolusCutOffFlag",)),
    ("BolusCutOffFlag", True, ("BolusCutOffDelayTime", "BolusCutOffTechnique")),
    ("LookLocker", True, ("FlipAngle",)),
    (
        "ModeOfAdministration",
        "bolus-infusion",
        (
            *("InfusionRadioactivity", "InfusionStart", "InfusionSpeed", "InfusionSpeedUnits"),
            "InjectedVolume",
        ),
    ),
)
_REQUIRED_UNLESS_NONE = {
    "ReconMethodParameterLabels": ("ReconMethodParameterValues", "ReconMethodParameterUnits"),
    "ReconFilterType": ("ReconFilterSize",),
}
_PER_VOLUME = (
    *("FrameTimesStart", "FrameDuration", "PostLabelingDelay", "LabelingDuration"),
    *("RepetitionTimePreparation", "FlipAngle"),
)


def cleaned(sidecar: Mapping[str, Any]) -> Sidecar:
    """Drop the fields that identify a person, place or day, and values that BIDS forbids."""
    kept = _anonymous({name: value for name, value in sidecar.items() if name not in _STALE})
    return {name: value for name, value in kept.items() if is_allowed(name, value)}


def _anonymous(value: Any) -> Any:
    if isinstance(value, list):
        return [_anonymous(each) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        name: _anonymous(each)
        for name, each in value.items()
        if not _IDENTIFYING.search(re.sub(r"[\W_]", "", name.lower()))
        and not (isinstance(each, str) and _DATE.match(each))
    }


def missing(suffix: str, sidecar: Sidecar, volumes: int) -> list[str]:
    """List the required fields that a sidecar lacks, or that do not suit the count of volumes."""
    required = list(_REQUIRED.get(suffix, ()))
    if suffix == "bold" and "VolumeTiming" in sidecar:
        required.remove("RepetitionTime")
    if suffix in ("asl", "pet"):
        for name, value, more in _REQUIRED_IF:
            required += more if sidecar.get(name) == value else ()
        for name, more in _REQUIRED_UNLESS_NONE.items():
            required += more if "none" not in sidecar.get(name, "none") else ()
        lists = (name for name in _PER_VOLUME if isinstance(sidecar.get(name), list))
        misfits = [name for name in lists if len(sidecar[name]) != volumes]
    else:
        misfits = []
    return [name for name in required if sidecar.get(name, "") == ""] + misfits


def is_defined(name: str) -> bool:
    """Tell whether BIDS has a field of this name."""
    return name in _schema().objects.metadata


def is_allowed(name: str, value: object) -> bool:
    """Check a value against the official schema. A field that BIDS does not define is free."""
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:
        return False
    return not is_defined(name) or bool(_validator(name).is_valid(value))


def explanation(name: str) -> str:
    """Return the standard's own words on a field."""
    definition = _schema().objects.metadata[name]
    text = re.sub(r"\]\(\S+\)|[`*]|\[(?=[A-Z])", "", " ".join(definition["description"].split()))
    choices = definition.get("enum") or {"boolean": ["yes", "no"]}.get(definition.get("type"))
    return f"One of: {', '.join(choices)}. {text}" if choices else text


def parse(name: str, text: str) -> object:
    """Turn a typed cell into the value that a field takes.

    Raises:
        ValueError: No reading of the text suits the field.
    """
    for value in _readings(name, text):
        if is_allowed(name, value):
            return value
    raise ValueError(text)


def _readings(name: str, text: str) -> Iterator[object]:
    word = text.casefold()
    choices = _schema().objects.metadata[name].get("enum", ())
    yield from (choice for choice in choices if str(choice).casefold() == word)
    if word in ("yes", "true", "no", "false"):
        yield word in ("yes", "true")
    # Only a space, a semicolon or brackets make a list: 2,5 may be one number or two.
    items = re.sub(r",\s|[;\s]+", ",", text) if not re.search(r"\d,\d", text) else ""
    for spelling in (text, f"[{items}]" if items else ""):
        with suppress(ValueError):
            yield json.loads(re.sub(r"(?<!\d)\.(?=\d)", "0.", spelling))  # .5 is no JSON
    text = word if word in ("n/a", "none") else text
    yield from (text, re.split(r"\s*[,;]\s*", text))


@cache
def _schema() -> Any:
    from bidsschematools.schema import load_schema

    return load_schema()


@cache
def _validator(name: str) -> Any:
    from jsonschema import Draft202012Validator, FormatChecker

    formats = FormatChecker(())
    time = re.compile(_schema().objects.formats.time.pattern)
    formats.checks("time")(lambda value: not isinstance(value, str) or bool(time.match(value)))
    return Draft202012Validator(_schema().objects.metadata[name].to_dict(), format_checker=formats)


def version() -> str:
    """The release of BIDS that the schema describes."""
    return str(_schema().bids_version)
