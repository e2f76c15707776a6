"""The page in which scans are reviewed, and the forms in which it takes their data.

`report.html` has the data written into it, and `scansift review` serves the same on request.
"""

import hashlib
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from scansift.catalogue import Catalogue
from scansift.classes import CLASSES, IGNORED_IN_SPELLINGS
from scansift.outputs import charts
from scansift.outputs.check import Cell, check_visits, stored_rows
from scansift.outputs.protocol import Protocol
from scansift.records import Floats, Result
from scansift.screening.result import ScreenResult

Json = dict[str, Any]

COLUMNS = (
    *("number", "path", "status", "label", "guessed_status", "guessed_label", "reason", "closest"),
    *("confidence", "header_label", "description", "protocol", "site", "subject", "session"),
    *("conflict", "duplicate_of", "reviewed", "good", "screened", "flagged", "score", "threshold"),
)
"""What the page holds of every row, to count, filter and sort by: columns of the catalogue.

`asScan` in scans.js takes them in this order.
"""

_TO_LOOK_AT = "good IS NOT 0 AND (status NOT IN ('ok', 'skipped') OR flagged AND good IS NULL)"
_STYLES = ("base", "frame", "cards", "dialogs", "charts", "phone")
_SCRIPTS = (
    *("scans", "classes", "picker", "decisions", "cards", "pane", "viewer"),
    *("scores", "subjects", "map", "counts", "keys", "page"),
)
_FACTS = ("plane", "shape", "voxel_mm", "volumes", "files")
_SCREENING = (
    *("kind", "reference", "nearest_reference"),
    *("worst_plane", "worst_slice", "worst_volume"),
)
_TIMINGS = {"TR": "RepetitionTime", "TE": "EchoTime", "TI": "InversionTime"}
_GIVEN_PROTOCOL = "Held to the protocol that scansift check was last given."
_USUAL_PROTOCOL = "Held to the classes and visits that most have. scansift check sets a protocol."


def render(
    name: str,
    warnings: Sequence[str],
    copy: Json | None = None,
    details: Iterable[tuple[int, Json]] = (),
) -> Iterator[str]:
    """Yield the page piece by piece: live, or with `copy` and `details` as one that stands alone.

    Args:
        name: Tells this page from others, in what a browser keeps of the reader's place.
    """
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("scansift.outputs"), autoescape=True, undefined=StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    scripts = ("dom", *(("copy", "corrections") if copy else ("live",)), *_SCRIPTS)
    script = "\n".join(templates.get_template(f"scripts/{each}.js").render() for each in scripts)
    classes = [
        {"label": each.label, "meaning": each.meaning, "spellings": each.spellings}
        for each in CLASSES.values()
    ]
    data = {"name": name, "live": not copy, "classes": classes}
    return templates.get_template("report.html").generate(
        data=data | {"ignoredInSpellings": IGNORED_IN_SPELLINGS} | (copy or {}),
        details=details,
        warnings=warnings,
        styles=[f"{each}.css" for each in _STYLES],
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def details_of(row: Result) -> Json:
    """Return a row's pictures and further facts, which the page asks for as it shows the row."""
    header = row.scan.header if row.scan else {}
    seconds = {short: header.get(name) for short, name in _TIMINGS.items()}
    timings = [
        f"{name} {1000 * s:g} ms" for name, s in seconds.items() if isinstance(s, int | float)
    ]
    details = {name: getattr(row, name) for name in _FACTS} | {"timings": ", ".join(timings)}
    if row.embedding:
        details["slices"] = list(map(_encoded, row.embedding.thumbnails))
    if isinstance(row, ScreenResult):
        details |= {name: getattr(row, name) for name in _SCREENING}
        details["picture"] = _encoded(row.picture)
        details["reference_picture"] = _encoded(row.reference_picture)
    return {name: value for name, value in details.items() if value}


def map_points(centres: Mapping[int, Floats]) -> dict[int, list[float]]:
    """Give each row its place on the map. Only vectors of the commonest length can be compared."""
    lengths = [len(each) for each in centres.values()]
    usual = np.bincount(lengths).argmax() if lengths else None
    alike = {number: each for number, each in centres.items() if len(each) == usual}
    if not alike:
        return {}
    points = charts.flatten(np.stack(list(alike.values())))
    return dict(zip(alike, points.astype(float).round(4).tolist(), strict=True))


def most_urgent(catalogue: Catalogue, count: int) -> list[int]:
    """Return the numbers of the newest rows to look at, and then of the newest others."""
    select = "SELECT number FROM results WHERE {} ORDER BY number DESC LIMIT ?"
    found = (catalogue.db.column(select.format(each), [count]) for each in (_TO_LOOK_AT, "1"))
    return list(dict.fromkeys(chain(*found)))[:count]


def stored_centres(catalogue: Catalogue, numbers: Iterable[int]) -> dict[int, Floats]:
    """Return the mean embedding of each of these rows that has one."""
    select = "SELECT centre FROM readings WHERE number = ? AND centre IS NOT NULL"
    return {
        number: np.frombuffer(centre, np.float32)
        for number in numbers
        for [centre] in catalogue.query(select, [number])
    }


def stored_visits(catalogue: Catalogue) -> Json:
    """Hold a catalogue's visits to the protocol that `check` was last given."""
    protocol = Protocol.remembered(catalogue)
    # Only limits need the headers, which take longer to load than all else.
    rows = stored_rows(catalogue) if protocol and protocol.limits else catalogue.rows()
    return visit_table(rows, protocol)


def visit_table(rows: Iterable[Result], protocol: Protocol | None = None) -> Json:
    """Arrange the cells of `check` as a line for each visit."""
    note = _GIVEN_PROTOCOL if protocol else _USUAL_PROTOCOL
    by_visit: defaultdict[tuple[str | None, ...], list[Cell]] = defaultdict(list)
    labels: dict[str, None] = {}
    for cell in check_visits(rows, protocol):
        by_visit[cell.site, cell.subject, cell.session].append(cell)
        labels[cell.label] = None
    return {"labels": list(labels), "visits": list(map(_visit, by_visit.values())), "note": note}


def _visit(cells: Sequence[Cell]) -> Json:
    first = cells[0]
    paths = (scan.path for cell in cells for scan in cell.scans)
    return {
        "name": " / ".join(filter(None, (first.site, *first.own_names()))),
        "visit": " / ".join(filter(None, (first.site, first.subject, first.session))),
        "path": next(paths, None),
        "cells": {
            cell.label: {
                "state": cell.state,
                "reason": cell.reason,
                "keys": [scan.number for scan in cell.scans],
            }
            for cell in cells
        },
    }


def _encoded(jpeg: bytes | None) -> str | None:
    return b64encode(jpeg).decode() if jpeg else None
