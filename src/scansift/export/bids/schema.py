"""What the official BIDS schema requires of a file, and which values it allows."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from scansift.export.bids.expressions import evaluate

Context = Mapping[str, Any]
"""A file, as the schema's rules speak of it."""

GRADIENT_CORRECTION = "NonlinearGradientCorrection"
"""BIDS requires this of every MRI scan in a data set that holds PET."""

_OUTSIDE_BIDS = ("acq", "ce", "rec", "run", "echo", "part", "chunk")
# A check that speaks of other files is for the validator: those files are not there yet.
_OF_OTHER_FILES = re.compile(r"associations\b(?!\.aslcontext)|exists\(|dataset\.|IntendedFor")


def context_of(
    folder: str,
    suffix: str,
    entities: Mapping[str, str],
    sidecar: Mapping[str, Any],
    shape: tuple[int, ...],
) -> Context:
    """Describe an image as it would be filed, in a data set that has PET too."""
    modalities = _schema()["rules"]["modalities"].items()
    step_s = sidecar.get("RepetitionTime")
    return {
        "datatype": folder,
        "modality": next((name for name, each in modalities if folder in each["datatypes"]), None),
        "suffix": suffix,
        "extension": ".nii.gz",
        "entities": dict(entities),
        "sidecar": dict(sidecar),
        "dataset": {"modalities": ["mri", "pet"]},
        "associations": {"aslcontext": {"n_rows": (*shape, 1)[3]}} if suffix == "asl" else {},
        "nifti_header": {
            "dim": [len(shape), *shape, 1],
            "pixdim": [None, None, None, None, step_s],
            "xyzt_units": {"t": "sec"},
        },
    }


def missing(file: Context) -> list[str]:
    """List the required fields that a file's sidecar lacks."""
    required = (name for rule in _selected("sidecars", file) for name in _required_by(rule))
    lacking = [name for name in dict.fromkeys(required) if file["sidecar"].get(name, "") == ""]
    if "RepetitionTime" in lacking:  # Either will do, so the usual one is asked for.
        return [name for name in lacking if name != "VolumeTiming"]
    return lacking


def broken_rules(file: Context) -> Iterator[tuple[str, list[str]]]:
    """Yield the standard's words on each error that a file would have, and the fields at fault."""
    for rule in _selected("checks", file):
        checks = (each for each in rule["checks"] if not _OF_OTHER_FILES.search(each))
        if failed := next((each for each in checks if not evaluate(each, file)), None):
            names = list(dict.fromkeys(re.findall(r"sidecar\.(\w+)", failed)))
            yield _plain(rule["issue"]["message"]), names[:1] if "||" in failed else names


@cache
def entities_allowed(folder: str, suffix: str) -> tuple[str, ...]:
    """List the entities that may follow the subject and session in a file's name, in order."""
    rules = _schema()["rules"]
    for rule in rules["files"]["raw"].get(folder, {}).values():
        if suffix in rule["suffixes"]:
            keys = (each for each in rules["entities"] if each in rule["entities"])
            names = (_schema()["objects"]["entities"][key]["name"] for key in keys)
            return tuple(name for name in names if name not in ("sub", "ses"))
    return _OUTSIDE_BIDS


def is_entity(key: str) -> bool:
    """Tell whether BIDS has an entity of this name."""
    return any(each["name"] == key for each in _schema()["objects"]["entities"].values())


def is_label(key: str, label: str) -> bool:
    """Tell whether an entity may have this value."""
    objects = _schema()["objects"]
    entity = next(each for each in objects["entities"].values() if each["name"] == key)
    is_spelled = re.fullmatch(objects["formats"][entity["format"]]["pattern"], label)
    return bool(is_spelled) and label in entity.get("enum", [label])


def volume_types() -> list[str]:
    """List what a volume of an ASL scan can be."""
    return list(_schema()["objects"]["columns"]["volume_type"]["enum"])


def is_defined(name: str) -> bool:
    """Tell whether BIDS has a field of this name."""
    return name in _fields()


def is_allowed(name: str, value: object) -> bool:
    """Check a value against the official schema. A field that BIDS does not define is free."""
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:
        return False
    return not is_defined(name) or bool(_validator(name).is_valid(value))


def explanation(name: str) -> str:
    """Return the standard's own words on a field."""
    definition = _fields()[name]
    text = _plain(definition["description"])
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


def _plain(markdown: str) -> str:
    return re.sub(r"\]\(\S+\)|[`*]|\[(?=[A-Z])", "", " ".join(markdown.split()))


def _readings(name: str, text: str) -> Iterator[object]:
    word = text.casefold()
    choices = _fields()[name].get("enum", ())
    yield from (choice for choice in choices if str(choice).casefold() == word)
    if word in ("yes", "true", "no", "false"):
        yield word in ("yes", "true")
    # Where a field takes several numbers, 2,5 may be one or two. 2,500 is unclear anywhere.
    if re.fullmatch(r"-?(0,\d+|\d+,\d\d?)", text) and not is_allowed(name, [1, 2]):
        yield float(text.replace(",", "."))
    items = re.sub(r",\s|[;\s]+", ",", text) if not re.search(r"\d,\d", text) else ""
    for spelling in (text, f"[{items}]" if items else ""):
        with suppress(ValueError):
            yield json.loads(re.sub(r"(?<!\d)\.(?=\d)", "0.", spelling))  # .5 is no JSON
    text = word if word in ("n/a", "none") else text
    yield from (text, re.split(r"\s*[,;]\s*", text))


@cache
def _schema() -> Any:
    from bidsschematools.schema import load_schema

    return load_schema().to_dict()


def _fields() -> Any:
    return _schema()["objects"]["metadata"]


@cache
def _rules(kind: str, folder: str) -> list[Any]:
    """List the rules of one kind, less those that are plainly for other folders."""
    rules = (rule for group in _schema()["rules"][kind].values() for rule in group.values())
    return [rule for rule in rules if "selectors" in rule and _may_apply(rule, folder)]


def _may_apply(rule: Any, folder: str) -> bool:
    on_folder = (each for each in rule["selectors"] if re.fullmatch(r"datatype == \S+", each))
    is_strict = _required_by(rule) or rule.get("issue", {}).get("level") == "error"
    return bool(is_strict) and all(evaluate(each, {"datatype": folder}) for each in on_folder)


def _required_by(rule: Any) -> list[str]:
    levels = rule.get("fields", {}).items()
    return [
        _fields()[key]["name"]
        for key, level in levels
        if "required" in (level, isinstance(level, dict) and level["level"])
    ]


def _selected(kind: str, file: Context) -> Iterator[Any]:
    rules = _rules(kind, file["datatype"])
    return (rule for rule in rules if all(evaluate(each, file) for each in rule["selectors"]))


@cache
def _validator(name: str) -> Any:
    from jsonschema import Draft202012Validator, FormatChecker

    formats = FormatChecker(())
    time = re.compile(_schema()["objects"]["formats"]["time"]["pattern"])
    formats.checks("time")(lambda value: not isinstance(value, str) or bool(time.match(value)))
    return Draft202012Validator(_fields()[name], format_checker=formats)


def version() -> str:
    """The release of BIDS that the schema describes."""
    return str(_schema()["bids_version"])
