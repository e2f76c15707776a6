"""The files that describe a data set as a whole. A person's own edits to them are kept."""

import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scansift import __version__
from scansift.errors import ScansiftError
from scansift.export.bids import schema
from scansift.export.bids.entities import Visit, parse_name
from scansift.export.ledger import Ledger

HELD = "held"
SHEET = f"{HELD}/fill-in.csv"
WITHDRAWN = "withdrawn"

_SHELF = "code/scansift"
ANSWERS = f"{_SHELF}/sheet/answers.json"

_DESCRIPTION = "dataset_description.json"
_IGNORED = (HELD, "ct", "other")
_ORDER = "visit_order"
_NONE = "n/a"
_README = """This data set was sorted by scansift, which names scans from their pixels.

CT lies in ct/ folders and classes that BIDS lacks in other/; .bidsignore lists both.
held/ has scans that lack a required value, and the sheet to give it in.
withdrawn/ has the files of scans that were later marked bad, relabelled or changed.
code/scansift/ lets a later export add to this one. The images are not defaced.
"""


def ledger_of(root: Path, *, dry_run: bool) -> Ledger:
    """Return the ledger of a folder that is empty, absent or BIDS."""
    # A run that began a moment ago may have made no more than the first folder of its shelf.
    is_used = any(each.name != "code" or any(each.glob("*")) for each in root.glob("[!.]*"))
    if is_used and not any((root / each).exists() for each in (_DESCRIPTION, _SHELF)):
        raise ScansiftError(f"{root} is neither empty nor a BIDS data set. Give a new folder.")
    return Ledger(root, shelf=_SHELF, aside=WITHDRAWN, dry_run=dry_run)


def is_written(path: str) -> bool:
    """Tell the parts of a data set that exports write from the rest, such as `sourcedata`."""
    return path.startswith(("sub-", f"{HELD}/", f"{WITHDRAWN}/", f"{_SHELF}/"))


def describe(
    ledger: Ledger, orders: Mapping[Visit, int | None], gradient_correction: bool | None
) -> None:
    """Bring the data set's own files up to date with its scans.

    Args:
        orders: The place of each visit that the results know, among its subject's.
    """
    if ledger.dry_run or not any((ledger.root / each).exists() for each in _content(ledger)):
        return
    description = {
        "Name": ledger.root.resolve().name,
        "BIDSVersion": schema.version(),
        "DatasetType": "raw",
        "GeneratedBy": [{"Name": "scansift", "Version": __version__}],
    }
    if _create(ledger, _DESCRIPTION, as_json(description)):
        _create(ledger, "README", _README)
    _ignore(ledger, [*_IGNORED, *[WITHDRAWN] * (ledger.root / WITHDRAWN).exists()])
    _list_sessions(ledger, orders)
    subjects = sorted(each.name for each in ledger.root.glob("sub-*") if each.is_dir())
    _list(ledger, "participants.tsv", "participant_id", dict.fromkeys(subjects))
    _state_gradient_correction(ledger, gradient_correction)


def as_json(content: object) -> str:
    """Lay out a sidecar."""
    return json.dumps(content, indent=2) + "\n"


def read_json(file: Path) -> dict[str, Any] | None:
    """Read a sidecar of the data set, which a person may have removed or spoilt."""
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def _content(ledger: Ledger) -> list[str]:
    return [HELD, WITHDRAWN, *list(ledger.by_image)[:1]]


def _create(ledger: Ledger, path: str, text: str) -> bool:
    if is_new := not ledger.has(path):
        ledger.write(path, text)
    return is_new


def _ignore(ledger: Ledger, names: list[str]) -> None:
    file = ledger.root / ".bidsignore"
    old = file.read_bytes().splitlines() if file.exists() else []
    if new := [name.encode() for name in names if name.encode() not in old]:
        ledger.write(file.name, b"\n".join([*old, *new, b""]))


def _list_sessions(ledger: Ledger, orders: Mapping[Visit, int | None]) -> None:
    known: defaultdict[str, dict[str, int | None]] = defaultdict(dict)
    for visit, order in orders.items():
        known[f"sub-{visit.subject}"][f"ses-{visit.session}"] = order
    for folder in sorted(each for each in ledger.root.glob("sub-*") if each.is_dir()):
        sessions = sorted(each.name for each in folder.glob("ses-*") if each.is_dir())
        ranks = known[folder.name]
        # Ranks from other results say nothing of how their visits lie among these.
        values = {each: ranks[each] if ranks.keys() >= {*sessions} else None for each in sessions}
        ranked = dict(sorted(values.items(), key=lambda each: (each[1] is None, each[1])))
        _list(ledger, f"{folder.name}/{folder.name}_sessions.tsv", "session_id", ranked, _ORDER)
    if any(ledger.root.glob("sub-*/sub-*_sessions.tsv")):
        meaning = {"Description": "The visit's place in time among the subject's, from 1."}
        _create(ledger, "sessions.json", as_json({_ORDER: meaning}))


def _list(
    ledger: Ledger, path: str, index: str, values: Mapping[str, int | None], column: str = ""
) -> None:
    """Give a table one row for each key, and put the values that are known in a column."""
    file = ledger.root / path
    text = file.read_text("utf-8-sig", "surrogateescape") if file.exists() else ""
    header, *lines = [line.split("\t") for line in text.splitlines() if line] or [[index]]
    old = {cells[0]: dict(zip(header, cells, strict=False)) for cells in lines}
    rows = {key: old.get(key, {header[0]: key}) for key in values}
    rows |= {key: rows[key] | {column: str(value)} for key, value in values.items() if value}
    if rows == old:
        return
    if old.keys() - rows.keys():  # BIDS allows no row without a folder, but it may hold edits.
        ledger.set_aside(path)
    if rows:
        columns = list(dict.fromkeys([*header, *filter(None, [column])]))
        table = [columns, *([row.get(name, _NONE) for name in columns] for row in rows.values())]
        content = "".join("\t".join(cells) + "\n" for cells in table)
        ledger.write(path, content.encode("utf-8", "surrogateescape"))


def _state_gradient_correction(ledger: Ledger, answer: bool | None) -> None:
    """Every scan with a suffix inherits its file at the root, so no sidecar has to change."""
    if answer is None:
        return
    records = ledger.by_image.values()
    lacking = {parse_name(each.image)[1] for each in records if each.lacks_gradient_correction}
    for suffix in lacking:
        _create(ledger, f"{suffix}.json", as_json({schema.GRADIENT_CORRECTION: answer}))
    for file in ledger.root.glob("*.json"):
        is_ours = list(read_json(file) or ()) == [schema.GRADIENT_CORRECTION]
        if is_ours and not any(ledger.root.glob(f"sub-*/**/*_{file.stem}.nii*")):
            ledger.set_aside(file.name)
