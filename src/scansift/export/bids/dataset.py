"""The files that describe a data set as a whole. A person's own edits to them are kept."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import cache, partial
from typing import Any

from scansift import __version__
from scansift.export.bids import schema
from scansift.export.bids.entities import Visit, parse_name
from scansift.export.plan import Plan
from scansift.io.grouping import by_key

HELD = "held"
SHEET = f"{HELD}/fill-in.csv"
STATE_DIR = "code/scansift"
ANSWERS = f"{STATE_DIR}/sheet/answers.json"
DESCRIPTION = "dataset_description.json"

_IGNORED = (HELD, "ct", "other")
_PARTICIPANTS = "participants.tsv"
_ORDER = "visit_order"
_NONE = "n/a"
_README = """This data set was sorted by scansift, which names scans from their pixels.

CT lies in ct/ folders and classes that BIDS lacks in other/; .bidsignore lists both.
held/ has scans that lack a required value, and the sheet to give it in.
code/scansift/ lets a later export add to this one. The images are not defaced.
"""

_Place = tuple[str, str]
"""A table's path, and the key of a row in it."""


def is_written(path: str) -> bool:
    """Tell the parts of a data set that any release writes from the rest, such as `sourcedata`."""
    return path.startswith(("sub-", f"{HELD}/", "withdrawn/", f"{STATE_DIR}/"))


def describe(
    plan: Plan,
    orders: Mapping[Visit, int | None],
    moves: Collection[tuple[Visit, Visit | None]],
    gradient_correction: bool | None,
) -> set[str]:
    """Plan the data set's own files, to agree with its planned scans, and return its subjects.

    Args:
        orders: The place of each visit that the results know, among its subject's.
        moves: Where scans were filed, and where they belong now.
    """
    if not (plan.by_image or plan.staged or plan.unwanted):
        return set()
    description = {
        "Name": plan.ledger.root.resolve().name,
        "BIDSVersion": schema.version(),
        "DatasetType": "raw",
        "GeneratedBy": [{"Name": "scansift", "Version": __version__}],
    }
    if _create(plan, DESCRIPTION, as_json(description)):
        _create(plan, "README", _README)
    ignored = (plan.read(".bidsignore") or b"").splitlines()
    if new := [name.encode() for name in _IGNORED if name.encode() not in ignored]:
        plan.write(".bidsignore", b"\n".join([*ignored, *new, b""]))
    filed = by_key({Visit.of(image) for image in plan.by_image}, lambda visit: visit.parts[0])
    origins = _origins(moves)
    for subject in _folders(plan, "", "sub-*", filed):
        _list_sessions(plan, subject, filed.get(subject, ()), orders, origins)
    subjects = _folders(plan, "", "sub-*", filed)  # again, as a table may have been one's last file
    _list(plan, _PARTICIPANTS, "participant_id", dict.fromkeys(subjects), origins)
    _state_gradient_correction(plan, gradient_correction)
    return {each.removeprefix("sub-") for each in subjects}


def as_json(content: object) -> str:
    """Lay out a sidecar."""
    return json.dumps(content, indent=2) + "\n"


def read_json(plan: Plan, path: str) -> dict[str, Any] | None:
    """Read a sidecar as it is planned. A person may have removed or spoilt it."""
    try:
        return dict(json.loads(plan.read(path) or b""))
    except (OSError, ValueError, TypeError):
        return None


def _create(plan: Plan, path: str, text: str) -> bool:
    if is_new := not plan.locate(path):
        plan.write(path, text)
    return is_new


def _folders(plan: Plan, parent: str, pattern: str, planned: Collection[str]) -> list[str]:
    """List the folders that have planned scans, and the others in which some file will stay."""
    on_disk = {each.name for each in (plan.ledger.root / parent).glob(pattern) if each.is_dir()}
    others = ((e, plan.ledger.files_under(f"./{parent}/{e}")) for e in on_disk.difference(planned))
    staying = (name for name, paths in others if not plan.unwanted.issuperset(paths))
    return sorted([*planned, *staying])


def _list_sessions(
    plan: Plan,
    subject: str,
    filed: Iterable[Visit],
    orders: Mapping[Visit, int | None],
    origins: Mapping[_Place, _Place | None],
) -> None:
    sessions = _folders(plan, subject, "ses-*", {each.parts[1] for each in filed if each.session})
    visits = {name: Visit.of(f"{subject}/{name}") for name in sessions}
    # Ranks from other results say nothing of how their visits lie among these.
    are_ranked = all(visit in orders for visit in visits.values())
    ranks = {name: orders[visit] if are_ranked else None for name, visit in visits.items()}
    ranked = dict(sorted(ranks.items(), key=lambda each: (each[1] is None, each[1])))
    _list(plan, _sessions_table(subject), "session_id", ranked, origins, _ORDER)
    if sessions:
        meaning = {"Description": "The visit's place in time among the subject's, from 1."}
        _create(plan, "sessions.json", as_json({_ORDER: meaning}))


def _sessions_table(subject: str) -> str:
    return f"{subject}/{subject}_sessions.tsv"


def _places(visit: Visit | None) -> tuple[_Place | None, _Place | None]:
    """Return a visit's row among the participants, and its row among its subject's sessions."""
    if visit is None:
        return None, None
    subject, *session = visit.parts
    return (_PARTICIPANTS, subject), (_sessions_table(subject), session[0]) if session else None


def _origins(moves: Iterable[tuple[Visit, Visit | None]]) -> dict[_Place, _Place | None]:
    """Give the row that each renamed row continues, or None for a name that has been vacated.

    People who were joined or parted continue no row, as it could be the other's.
    """
    pairs = {pair for old, new in moves for pair in zip(_places(old), _places(new), strict=True)}
    kept = [(old, new) for old, new in pairs if old and new]
    leaving, coming = Counter(old for old, _ in kept), Counter(new for _, new in kept)
    vacated = {old: None for old, _ in pairs if old and (old, old) not in pairs}
    return {**vacated, **{new: old for old, new in kept if leaving[old] == coming[new] == 1}}


def _read_table(plan: Plan, path: str) -> tuple[list[str], dict[str, dict[str, str]]]:
    """Read a table as it was found: its header, and its other cells by each row's first."""
    file = plan.ledger.root / path
    text = file.read_bytes().decode("utf-8-sig", "surrogateescape") if file.is_file() else ""
    header, *lines = [line.split("\t") for line in text.splitlines() if line] or [[]]
    return header, {key: dict(zip(header[1:], cells, strict=False)) for key, *cells in lines}


def _list(
    plan: Plan,
    path: str,
    index: str,
    values: Mapping[str, int | None],
    origins: Mapping[_Place, _Place | None],
    column: str = "",
) -> None:
    """Give a table one row for each key, and put the values that are known in a column."""
    read = cache(partial(_read_table, plan))
    header, old = read(path)
    rows = {}
    continued = set()
    for key, value in values.items():
        continued.add(origin := origins.get((path, key), (path, key)))
        row = read(origin[0])[1].get(origin[1], {}) if origin else {}
        rows[key] = row | ({column: str(value)} if value else {})
    if rows == old:
        return
    continued |= {origin for place, origin in origins.items() if old and place[0] != path}
    dropped = [key for key in old if (path, key) not in continued]
    # BIDS allows no row without a folder, but it may hold edits.
    if dropped or old.keys() - rows.keys():
        plan.withdraw_files(path)
    if edited := [key for key in dropped if _has_own_values(old[key])]:
        plan.warnings.append(
            f"{path} loses your own columns for {len(edited):,} of its rows, such as {edited[0]}. "
            "Its earlier version goes to withdrawn/ in the results."
        )
    if rows:
        carried = (name for row in rows.values() for name in row)
        columns = list(dict.fromkeys([*(header or [index]), *carried, *filter(None, [column])]))
        lines = ([key, *(row.get(e, _NONE) for e in columns[1:])] for key, row in rows.items())
        content = "".join("\t".join(cells) + "\n" for cells in (columns, *lines))
        plan.write(path, content.encode("utf-8", "surrogateescape"))


def _has_own_values(row: Mapping[str, str]) -> bool:
    return any(cell not in ("", _NONE) for name, cell in row.items() if name != _ORDER)


def _state_gradient_correction(plan: Plan, answer: bool | None) -> None:
    """State the answer in a file at the root for each suffix, so that no sidecar has to change."""
    if answer is None:
        return
    records = plan.by_image.values()
    for suffix in {parse_name(e.image)[1] for e in records if e.lacks_gradient_correction}:
        _create(plan, f"{suffix}.json", as_json({schema.GRADIENT_CORRECTION: answer}))
    on_disk = (e for e in plan.ledger.files_under("", "sub-*/**/*.nii*") if e not in plan.unwanted)
    in_use = {f"{parse_name(image)[1]}.json" for image in (*plan.by_image, *on_disk)}
    for path in set(plan.ledger.files_under("", "*.json")) - in_use:
        if list(read_json(plan, path) or ()) == [schema.GRADIENT_CORRECTION]:
            plan.withdraw_files(path)
