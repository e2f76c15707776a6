"""The class that a scan's names and header suggest, as a second opinion on its pixels."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from scansift.records import Scan
from scansift.tables.labels import CLASSES

_T1, _POST = "T1w", "T1w-post"
_MR = frozenset(CLASSES) - {"CT", "FDG-PET"}

# Patterns match whole words of a name as `_words` splits it: "sT1W_3D+C" is "s t1 w 3 d + c".
# Each class comes with those that it outranks, as in "T2 FLAIR". Other pairs name nothing.
_NAMES: dict[str, tuple[str, set[str]]] = {
    "ADC": ("d?adc|apparent diff(usion)?|avg dc", {"DWI"}),
    "DWI": (r"(iso|[se])?dwi|dw|dti\d*|dki|d ?mri|diff(usion)?|tracew|hardi", {"T2w"}),
    "ASL": ("(p|c|pc)?asl", {"BOLD", "PD"}),
    "BOLD": ("(?<!ven )bold|(rs|r|t|fc)?f ?mri|fc mri|resting( state)?", {"SWI", "T2w"}),
    "MRA": ("(ce)?mra|tof\\d?|time of flight|angio", {_T1}),
    "SWI": (
        r"e?swan|swip?|ven ?bold|susceptibility|hemo|t2 (w )?(\*|starw?)"
        r"|t2 (w )?((ax|tra|cor|sag) )?(gre|ffe|fe|fl[23] d|mpgr|medic)|(gre|ffe) t2",
        {"T2w"},
    ),
    "FLAIR": ("(ax|sag|cor)?flair|da(rk)? ?fl(uid)?|t2 f", {"T2w", "PD"}),
    _T1: (
        "(ax|sag|cor|tra|[sed]|ce|pre|post)?t1|(me)?mp ?rage|mp2 rage|bravo|(ir)?f?spgr",
        {"PD", "CT"},
    ),
    "T2w": ("(ax|sag|cor|tra|[sed]|pd)?t2", {"CT"}),
    "PD": (r"(pdw?|proton density)(?! \d{2,}\b)|pdt2", set()),  # "PD 012" is a patient
    "CT": ("(nc|cb)?ct|cta", set()),
    "FDG-PET": ("f?fdg", {"CT"}),
}
_T1_FLAIR = "t1 (w )?((ax|sag|cor|tra|tse|fse|tirm|ir|fs|[23] d) )*(flair|dark fluid)"
_AGENT = (
    r"\+ (c|k|iv)|c \+|(t1|t1 w|with) c|ce(t1)?|gd|gad\w*|dotarem|magnevist|\w+hance|enhanced"
    r"|(post?(t1|gad|gd|contrast)?|contrast[eo]?|km|(?<!\d )cm|mdc|pg)(?! (op|surg\w*|rt)\b)"
)
_NO_AGENT = (
    r"pre(t1|gad|gd|contrast)?(?! (op|surg\w*|scan)\b)|nativ[eo]?|t1 n|plain|unenhanced"
    r"|(no|non|without|wo|w o|ohne|sans|sin|sem|senza) ?(ce?|contrast[eo]?|gad\w*|gd|km|mdc)"
    r"|ce (no|none)"
)
# Contrasts and derived images that borrow a class's name. Nothing is claimed of them.
_OTHER = (
    r"stir|(t2|space|spc) dir|psir|ciss|fiesta|trufi|b ?ffe|fgatir|rho|"
    r"inv ?[12]|m0|mrv|dsc|dce|pwi|e adc|eadc"
    r"|exp(onential)?|t[12] (\* |star )?map(ping|s)?|qsm|mask|seg\w*|labels?|sub(traction)?$"
    r"|subtract\w*|ratio|b0|t2 s|tensor|[tz] ?(stat|map)\d*"
)
# Images that are of no class, whatever they look like: by name, and by a value of ImageType.
_NO_CLASS = {
    "a localizer": (r"locali[sz]er|(aa ?head ?)?scout|survey|pl(ane)? loc|topogram", "LOCALIZER"),
    "a phase image": ("pha images|part phase|phasediff|filt pha", "P|PHASE|PHASE MAP"),
    "a field map": ("field ?map(ping)?", "FIELD_?MAP"),
    "an anisotropy map": (r"(col ?)?fa$|fractional aniso\w*", "FA"),
}
_IMAGE_TYPES = {"ADC": "ADC", "TRACEW": "DWI", "ASL": "ASL", "FMRI": "BOLD", "SWI": "SWI"}


@dataclass(frozen=True, slots=True)
class Opinion:
    """What the header makes of a scan.

    Attributes:
        label: The class that the names or the header suggest.
        disagrees: Whether they contradict the pixels, which turns `ok` into `review`.
        reason: The contradiction, or a remark that changes no status.
    """

    label: str | None = None
    disagrees: bool = False
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class _Claim:
    """What one source says: as the start of a sentence, and as the classes that it allows."""

    says: str
    allows: frozenset[str] = frozenset()
    label: str | None = None


def second_opinion(scan: Scan, seen: str | None) -> Opinion:
    """Set a scan's names and header against the class seen in its pixels.

    Args:
        scan: Its file name, description and header are read.
        seen: The class from the pixels, or None if none fits. A taught class is never
            contradicted, since the rules cannot know what its scans are called.
    """
    claim = _claim(scan)
    if claim is None or seen not in CLASSES:
        return Opinion(claim.label if claim else None)
    if seen in claim.allows:
        omitted = seen == _POST and claim.label != _POST and not _records_agent(scan)
        remark = "Contrast agent is visible, though the header does not record it."
        return Opinion(claim.label, reason=remark if omitted else None)
    if (claim.label, seen) == (_T1, _POST):
        return Opinion(_T1, True, "Named T1, but contrast agent is visible.")
    if (claim.label, seen) == (_POST, _T1):
        return Opinion(_POST, True, f"{claim.says}, but no contrast agent is visible.")
    return Opinion(claim.label, True, f"{claim.says}, but it looks like {seen}.")


def _claim(scan: Scan) -> _Claim | None:
    """Ask the sources in order of trust, and take the first answer."""
    names = _names(scan)
    modality = _text(scan.header, "Modality")
    if modality == "PT":
        return _tracer(scan.header, names)
    if claim := _no_class(scan.header, names):
        return claim
    if modality == "CT":
        return _only("CT", "The header says")
    anything = _Claim("The header says MR", _MR) if modality == "MR" else None
    if any(_has(_OTHER, name) for name in names):
        return anything
    return _image_type(scan.header) or _named(scan, names) or _acquired(scan) or anything


def _names(scan: Scan) -> list[str]:
    """List the scan's names as words, the most deliberate first."""
    # Some vendors give the whole exam one ProtocolName, so it only stands in.
    series = scan.description or scan.header.get("SeriesDescription")
    names = [_words(str(series or scan.header.get("ProtocolName") or ""))]
    if scan.format != "dicom":
        stem = re.sub(r"(\.[a-z][a-z0-9]*)(\.gz)?$", "", PurePath(scan.path).name, flags=re.I)
        # These BIDS entities hold free text: "ses-post" says nothing of contrast agent.
        words = _words(re.sub(r"(sub|ses|task|space|desc)-[^_]*_", "", stem))
        # "T2_regtoFLAIR" ends with the name of another scan.
        names.insert(0, re.split(r" (?:(?:co)?reg)?(?:to|in) ", words)[0])
    return [name for name in names if name]


def _no_class(header: Mapping[str, Any], names: list[str]) -> _Claim | None:
    for what, (name_pattern, type_pattern) in _NO_CLASS.items():
        if any(_has(name_pattern, name) for name in names):
            return _Claim(f"Named as {what}")
        if _has(type_pattern, _text(header, "ImageType")):
            return _Claim(f"The header says it is {what}")
    return None


def _tracer(header: Mapping[str, Any], names: list[str]) -> _Claim:
    tracer = _words(_text(header, "TracerName") + " " + _text(header, "Radiopharmaceutical"))
    if any(_has(r"f?fdg|flu\w*glucose|deoxy\w*", name) for name in (tracer, *names)):
        return _only("FDG-PET", "The header says")
    others = r"pib|pittsburgh|av ?(45|1451)|fb[bp]|f?dopa|fet|psma|flor\w+|flute\w+|raclopride"
    if any(_has(f"{others}|amyloid|tau|methionine", name) for name in (tracer, *names)):
        return _Claim("The header names a tracer other than FDG")
    return _Claim("The header says PET", frozenset({"FDG-PET"}))


def _image_type(header: Mapping[str, Any]) -> _Claim | None:
    """Trust what the scanner says that it computed: a map inherits the name of its source."""
    types = _text(header, "ImageType")
    label = next((label for word, label in _IMAGE_TYPES.items() if _has(word, types)), None)
    return _only(label, "The header says") if label else None


def _named(scan: Scan, names: list[str]) -> _Claim | None:
    for name in names:
        labels = _classes_in(name)
        if labels and labels <= {"PD", "T2w"}:  # both echoes of a pair bear one name
            echo = _weighting(scan.header)
            if echo in ("PD", "T2w") and labels != {echo}:
                return _only(echo, "The header's timings say")
        if labels == {_T1}:
            return _named_t1(scan, name)
        if len(labels) == 1:
            return _only(labels.pop(), "Named")
    return None


def _classes_in(name: str) -> set[str]:
    labels = {label for label, (pattern, _) in _NAMES.items() if _has(pattern, name)}
    if _has(_T1_FLAIR, name):
        labels.discard("FLAIR")
    return labels.difference(*(_NAMES[label][1] for label in labels))


def _named_t1(scan: Scan, name: str) -> _Claim:
    if _has(_NO_AGENT, name):
        both = _has("pre (and |\\+ )?post", name)
        return _Claim("Named T1", frozenset({_T1, _POST})) if both else _only(_T1, "Named")
    if _has(_AGENT, name):
        return _only(_POST, "Named")
    # Pipelines pick BIDS files by name alone, so no sidecar excuses a name without "ce-".
    if _records_agent(scan) and not PurePath(scan.path).name.startswith("sub-"):
        return _only(_POST, "The header says")
    return _only(_T1, "Named")


def _acquired(scan: Scan) -> _Claim | None:
    """Go by how a scan with no telling name was acquired."""
    if _has("ORIGINAL PRIMARY DIFFUSION", _text(scan.header, "ImageType")):
        return _only("DWI", "The header says")
    label = _weighting(scan.header)
    if label == _T1 and _records_agent(scan):
        return _only(_POST, "The header says")
    if label == _T1:  # timings cannot say that no agent was given
        return _Claim("The header's timings say T1w", frozenset({_T1, _POST}), _T1)
    return _only(label, "The header's timings say") if label else None


def _weighting(header: Mapping[str, Any]) -> str | None:
    """Name the contrast of textbook sequences only, from their times in seconds."""
    sequence = _text(header, "ScanningSequence")
    if _has("EP", sequence):
        return None
    tr, te, ti = (_seconds(header, f"{each}Time") for each in ("Repetition", "Echo", "Inversion"))
    spin_echo = _has("SE", sequence) and not ti and not _has("IR", sequence)
    rules = {
        "FLAIR": 1.5 <= ti <= 3 and tr >= 4.5 and te >= 0.07,
        _T1: (spin_echo and 0.3 <= tr <= 0.8 and 0 < te <= 0.025)
        or (_has("GR", sequence) and 0.4 <= ti <= 1.3 and tr <= 3 and 0 < te <= 0.008),
        "T2w": spin_echo and tr >= 2 and te >= 0.07,
        "PD": spin_echo and tr >= 1.8 and 0 < te <= 0.035,
    }
    return next((label for label, holds in rules.items() if holds), None)


def _records_agent(scan: Scan) -> bool:
    """Say whether a contrast tag holds more than a way of typing "none", or the name tells."""
    tags = (_text(scan.header, f"ContrastBolus{each}") for each in ("Agent", "Ingredient"))
    nothing = (
        r"\W*(|N|NO\b.*|NONE|N\W?A|NIL|NEIN|OHNE.*|WITHOUT.*|NATIVE?|UNKNOWN|0+\W?0*\s*\w*)\W*"
    )
    series = _words(scan.description or "")
    return any(not re.fullmatch(nothing, tag) for tag in tags) or (
        _has(_AGENT, series) and not _has(_NO_AGENT, series)
    )


def _only(label: str, source: str) -> _Claim:
    return _Claim(f"{source} {label}", frozenset({label}), label)


def _words(name: str) -> str:
    """Split a name at punctuation, after digits and inside camelCase. `*` and `+` are words."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=[A-Za-z])", " ", plain)
    return " ".join(re.findall(r"[a-z0-9]+|[*+]", spaced.lower()))


def _has(pattern: str, words: str) -> bool:
    return re.search(rf"(?<![^\W_])(?:{pattern})(?![^\W_])", words) is not None


def _text(header: Mapping[str, Any], key: str) -> str:
    value = header.get(key) or ""
    return (" ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)).upper()


def _seconds(header: Mapping[str, Any], key: str) -> float:
    value = header.get(key)
    return value if isinstance(value, int | float) else 0
