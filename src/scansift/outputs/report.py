"""The page in which a person reviews rows and corrects them."""

import hashlib
import json
import os
from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from scansift.atomic import atomic_write, prepare_folder
from scansift.io.find.discover import absolute
from scansift.outputs import charts
from scansift.outputs.visits import Visit, visits_of
from scansift.records import UNKNOWN, Result, Status
from scansift.screening.result import ScreenResult
from scansift.tables.labels import CLASSES

PICTURE_FOLDER = "report-pictures"
MAX_INLINE_BYTES = 40 * 2**20
"""More pictures than this would make the page slow to open, so they go into a folder beside it."""

_SCANS_PER_PACK = 5  # In another order each card loads a pack of its own, so they are small.
_SCRIPTS = ("base.js", "corrections.js", "cards.js", "subjects.js", "map.js", "page.js")
_WORST_FIRST = ("error", "flagged", "unjudged", "unknown", "review", "ok", "passed", "skipped")

_Row = dict[str, Any]


def write_report(results: Sequence[Result], folder: str | os.PathLike[str]) -> Path:
    """Write `report.html` into a folder, and return its path.

    Args:
        results: Rows of `scan` or `screen`, made from the present working folder. They have
            pictures if they were made with `thumbnails=True`.
        folder: Created if need be.
    """
    folder = prepare_folder(folder)
    ranked = sorted(results, key=_urgency)
    rows = list(map(_row, range(len(ranked)), ranked, visits_of(ranked)))
    _add_map(rows, ranked)
    inline = _store_pictures(rows, ranked, folder / PICTURE_FOLDER)
    taught = {label for result in results for label in (result.label, result.closest) if label}
    data = {
        "rows": rows,
        "screening": any(isinstance(result, ScreenResult) for result in results),
        "states": _WORST_FIRST,
        "classes": [*CLASSES, *sorted(taught - {*CLASSES, UNKNOWN})],
        "pictures": inline,
        "folder": PICTURE_FOLDER,
    }
    report = folder / "report.html"
    with atomic_write(report) as temporary:
        temporary.write_text(_render(data, results), encoding="utf-8", newline="\n")
    _remove_packs(folder / PICTURE_FOLDER, keep={row.get("pack") for row in rows})
    return report


def _state(result: Result) -> str:
    """Name what the page files a row under: its status, or the verdict of screening."""
    if isinstance(result, ScreenResult) and result.status not in (Status.ERROR, Status.SKIPPED):
        return {True: "flagged", False: "passed", None: "unjudged"}[result.flagged]
    return result.status.value


def _urgency(result: Result) -> tuple[int, float]:
    rank = _WORST_FIRST.index(_state(result))
    if isinstance(result, ScreenResult) and result.score is not None and result.threshold:
        return rank, -result.score / result.threshold
    confidence = result.confidence or 0.0
    # The surer the pixels are that a scan is not what its name says, the more it matters.
    misnamed = result.status is Status.REVIEW and result.header_label not in (None, result.label)
    return rank, -confidence if misnamed else confidence


def _row(number: int, result: Result, visit: Visit | None) -> _Row:
    row = result.row() | (visit._asdict() if visit else {})
    # Corrections name scans by `source`, which holds wherever the downloaded table lands.
    row |= {"id": number, "state": _state(result), "source": absolute(result.path)}
    return {name: value for name, value in row.items() if value is not None}


def _add_map(rows: Sequence[_Row], results: Sequence[Result]) -> None:
    centres = {
        number: result.embedding.vectors.mean(axis=0)
        for number, result in enumerate(results)
        if result.embedding is not None and len(result.embedding.vectors)
    }
    if centres:
        points = charts.flatten(np.stack(list(centres.values())))
        for number, point in zip(centres, points.astype(float).round(4).tolist(), strict=True):
            rows[number]["point"] = point


def _pictures(result: Result) -> dict[str, Sequence[bytes]]:
    slices = result.embedding.thumbnails if result.embedding else ()
    pair = (result.picture, result.reference_picture) if isinstance(result, ScreenResult) else ()
    return {"slices": slices, "comparison": [jpeg for jpeg in pair if jpeg]}


def _store_pictures(rows: Sequence[_Row], results: Sequence[Result], folder: Path) -> _Row:
    """Return the pictures to put in the page, or write them into packs if they are too many."""
    every = enumerate(map(_pictures, results))
    pictures = {number: sets for number, sets in every if any(sets.values())}
    for number in pictures:
        rows[number]["pictured"] = True

    def encoded(numbers: Sequence[int]) -> _Row:
        return {
            str(number): {
                name: [b64encode(jpeg).decode() for jpeg in jpegs]
                for name, jpegs in pictures[number].items()
            }
            for number in numbers
        }

    numbers = list(pictures)
    size = sum(len(jpeg) for sets in pictures.values() for each in sets.values() for jpeg in each)
    if size <= MAX_INLINE_BYTES:
        return encoded(numbers)
    for start in range(0, len(numbers), _SCANS_PER_PACK):
        members = numbers[start : start + _SCANS_PER_PACK]
        script = f"document.currentScript.pack = {json.dumps(encoded(members))};".encode()
        # Named by content, so that an older page can never show another scan's pictures.
        name = f"{hashlib.sha256(script).hexdigest()[:16]}.pack.js"
        with atomic_write(folder / name) as temporary:
            temporary.write_bytes(script)
        for number in members:
            rows[number]["pack"] = name
    return {}


def _remove_packs(folder: Path, *, keep: set[str | None]) -> None:
    for pack in list(folder.glob("*.pack.js")):
        if pack.name not in keep:
            pack.unlink()


def _render(data: _Row, results: Sequence[Result]) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("scansift.outputs"), autoescape=True, undefined=StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script = "\n".join(templates.get_template(name).render() for name in _SCRIPTS)
    scored = [
        (result.score, result.threshold)
        for result in results
        if isinstance(result, ScreenResult) and result.score is not None
    ]
    return templates.get_template("report.html").render(
        headline=_headline(results),
        histogram=charts.histogram(*np.array(scored).T) if scored else None,
        data=data,
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _headline(results: Sequence[Result]) -> str:
    states = Counter(map(_state, results))
    scans = len(results) - states["skipped"]
    doubted = scans - states["ok"] - states["passed"]
    verdict = f"{doubted:,} to look at" if doubted else "none in doubt"
    return f"{scans:,} scan{'' if scans == 1 else 's'}, {verdict}"
