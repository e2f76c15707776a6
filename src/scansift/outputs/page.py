"""The page in which scans are reviewed, and the forms in which it takes their data.

`report.html` has the data written into it, and `scansift review` serves the same on request.
"""

import hashlib
import json
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import xxhash

from scansift.catalogue import Catalogue, rendering
from scansift.classes import CLASSES, IGNORED_IN_SPELLINGS, NON_HEAD
from scansift.findings import OF_HEADS, RULES, Code, obstacle
from scansift.judge import variants
from scansift.outputs.protocol import Protocol
from scansift.outputs.subject_check import SubjectCheck
from scansift.records import Result
from scansift.screening.result import ScreenResult

if TYPE_CHECKING:
    from jinja2 import Environment

Json = dict[str, Any]

_NEEDS_NO_LOOK = (Code.MARKED_BAD, Code.UNLISTED, Code.NO_SCAN, Code.UNKNOWN_CLASS)
_ACQUISITION = (
    *("RepetitionTime", "EchoTime", "InversionTime", "FlipAngle"),
    *("Manufacturer", "ManufacturersModelName", "MagneticFieldStrength"),
)
_AGENT = ("ContrastBolusAgent", "ContrastBolusIngredient")
_STYLES = ("base", "frame", "cards", "dialogs", "charts", "phone")
_SCRIPTS = (
    *("scans", "classes", "picker", "question", "decisions", "cards", "pane", "viewer"),
    *("scores", "subjects", "map", "counts", "keys", "page"),
)
_FACTS = ("plane", "shape", "voxel_mm", "volumes", "files")
_SCREENING = (
    *("kind", "reference", "nearest_reference"),
    *("fault", "worst_plane", "worst_slice", "worst_volume"),
    *("snr", "blur_mm", "motion", "coverage", "same_head"),
)
_TIMINGS = {"TR": "repetition_time_ms", "TE": "echo_time_ms", "TI": "inversion_time_ms"}
_GIVEN_PROTOCOL = "Held to the protocol that scansift check was last given."
_NO_PROTOCOL = "Every class that each visit has. To see what is missing, run scansift check."


class Copy(NamedTuple):
    """What a page that stands alone holds. The first three are JSON, in pieces.

    Attributes:
        details: `details_of` each row, by its number.
    """

    rows: Iterable[str]
    points: Iterable[str]
    visits: Iterable[str]
    details: Iterable[tuple[int, Json]]


@cache
def templates() -> "Environment":
    """Return the pages' templates, which escape all text."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loaded = Environment(
        loader=PackageLoader("scansift.outputs"), autoescape=True, undefined=StrictUndefined
    )
    loaded.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return loaded


def render(name: str, warnings: Sequence[str], copy: Copy | None = None) -> Iterator[str]:
    """Yield the page piece by piece: live, or as a copy that stands alone.

    Args:
        name: Tells this page from others, in what a browser keeps of the reader's place.
    """
    own = ("copy", "corrections") if copy else ("live", "teaching")
    scripts = ("dom", *own, *_SCRIPTS)
    script = "\n".join(templates().get_template(f"scripts/{each}.js").render() for each in scripts)
    classes = [
        {"label": each.label, "meaning": each.meaning, "spellings": each.spellings}
        | {"words": "" if each.label == NON_HEAD else _words((*each.words, *each.hints))}
        for each in CLASSES.values()
    ]
    rules = [[code, *rule] for code, rule in RULES.items()]
    data = {"name": name, "live": not copy, "classes": classes, "rules": rules}
    data["variants"] = {key: [rule.variant, rule.classes] for key, rule in variants.RULES.items()}
    return (
        templates()
        .get_template("report.html")
        .generate(
            data=data | {"ignoredInSpellings": IGNORED_IN_SPELLINGS},
            copy=copy,
            warnings=warnings,
            styles=[f"{each}.css" for each in _STYLES],
            script=script,
            script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )


def page_row(row: Result, checked: SubjectCheck) -> str:
    """Spell what the page holds of every row, in the order that `asScan` in scans.js takes it."""
    guess = row.guess or row
    screening = (getattr(row, name, None) for name in ("flagged", "score", "threshold"))
    values = [
        *(row.number, row.path, guess.status, guess.label, row.reason, row.closest, row.confidence),
        *(row.header_label, row.description, _protocol(row), row.site, row.subject, row.session),
        *(row.duplicate_of, row.label if row.reviewed else None, row.good),
        *([each.code for each in row.findings], isinstance(row, ScreenResult), *screening),
        *(row.variant_rules, row.seen, row.id, row.origin or row.path),
        *(row.former_guess, row.number in checked.blocking, checked.passed_over.get(row.number)),
    ]
    return compact(values)


def is_urgent(row: Result) -> bool:
    """Tell whether a row waits for a person."""
    found = obstacle(row)
    return found is not None and found.code not in _NEEDS_NO_LOOK


def compact(value: object) -> str:
    """Spell a value as JSON without spaces."""
    return json.dumps(value, separators=(",", ":"))


def listed(items: Iterable[str], brackets: str = "[]") -> Iterator[str]:
    """Yield the pieces of a JSON list or object, from those of its items."""
    yield brackets[0]
    for at, item in enumerate(items):
        yield f",{item}" if at else item
    yield brackets[1]


def details_of(row: Result) -> Json:
    """Return a row's pictures and further facts, which the page asks for as it shows the row."""
    times = {short: getattr(row, name) for short, name in _TIMINGS.items()}
    strength = f"{row.field_strength_t:g} T" if row.field_strength_t else None
    details = {name: getattr(row, name) for name in _FACTS} | {
        "timings": ", ".join(f"{name} {ms:g} ms" for name, ms in times.items() if ms),
        "scanner": ", ".join(filter(None, (row.manufacturer, row.scanner_model, strength))),
        "agent": next(filter(None, map(row.scan.header.get, _AGENT)), None) if row.scan else None,
        "face": {True: "shown", False: "none", None: None}[row.face],
    }
    if row.embedding:
        details["slices"] = list(map(_encoded, row.embedding.thumbnails))
    if conflict := next((each for each in row.findings if each.code in OF_HEADS), None):
        details |= {"other_path": conflict.detail, "other_picture": _encoded(row.other_picture)}
    if isinstance(row, ScreenResult):
        details |= {name: getattr(row, name) for name in _SCREENING}
        details["picture"] = _encoded(row.picture)
        details["reference_picture"] = _encoded(row.reference_picture)
    return {name: value for name, value in details.items() if value}


def visit_lines(checked: SubjectCheck) -> str:
    """Spell a subject's visits in JSON, joined by commas."""
    return ",".join(map(compact, checked.visits()))


def visit_table(lines: str, protocol: Protocol | None = None, note: str | None = None) -> str:
    """Spell the Subjects view in JSON, from the `visit_lines` of all subjects."""
    labels = compact(protocol.labels if protocol else [])
    note = note or (_GIVEN_PROTOCOL if protocol else _NO_PROTOCOL)
    return f'{{"labels":{labels},"note":{compact(note)},"visits":[{lines}]}}'


def stored_visits(catalogue: Catalogue) -> str:
    """Do the same for a catalogue whose rows have been rendered."""
    return visit_table(rendering.visits(catalogue.db), Protocol.remembered(catalogue))


def _words(patterns: Iterable[str]) -> str:
    """Join what the picker offers a class for. JavaScript spells a named group otherwise."""
    return "|".join(each for each in patterns if "(?P" not in each)


def _protocol(row: Result) -> str | None:
    """Return what the scans that were acquired alike share."""
    if row.shape is None:
        return None
    header = row.scan.header if row.scan else {}
    sizes = row.voxel_mm and [round(size, 2) for size in row.voxel_mm]
    timings = [header.get(name) for name in _ACQUISITION]
    shared = [row.description, row.shape[:2], sizes, row.plane, timings]
    return xxhash.xxh3_64_hexdigest(compact(shared).encode())


def _encoded(jpeg: bytes | None) -> str | None:
    return b64encode(jpeg).decode() if jpeg else None
