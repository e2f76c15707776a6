"""Open a results folder of format 1, which was two tables, a manifest and a report.

It knew scans by their paths. Each row comes in under a stand-in id, which gives way to the true one
once its scan is found again: at its path, or by its pictures wherever it is scanned.
"""

import json
import os
import re
from base64 import b64decode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from scansift.catalogue import decisions, rows, subjects
from scansift.catalogue.codec import typed
from scansift.catalogue.database import Database
from scansift.catalogue.decision_tables import EDITED
from scansift.catalogue.formats import link_formats
from scansift.catalogue.recording import describe_scans
from scansift.catalogue.store import Catalogue
from scansift.catalogue.verdicts import Basis, Verdict, store_verdict
from scansift.describe import Described
from scansift.errors import ScansiftError
from scansift.findings import Code, Finding
from scansift.judge.model import Model
from scansift.judge.variants import header_fields
from scansift.patient import hash_fields
from scansift.records import Embedding, Floats, Guess, Result, Scan, Status
from scansift.runner import Runner
from scansift.screening.result import ScreenResult

_Fields = dict[str, Any]

_MANIFEST = "manifest.json"
_MANIFEST_START = b'{"version": 1, "rows": ['
# Releases draw one slice a little differently. A second scan differs by more in its noise alone.
_GREY_LEVELS_APART = 1.5
_SKETCH_PX = 16


def has_manifest(folder: Path) -> bool:
    """Tell that format's `manifest.json` from any other file of that name."""
    with suppress(OSError), (folder / _MANIFEST).open("rb") as file:
        return file.read(len(_MANIFEST_START)) == _MANIFEST_START
    return False


def is_unmigrated(folder: Path) -> bool:
    """Tell whether the tables are of that format too. Release 0.2.0 left the manifest in place."""
    with suppress(FileNotFoundError), (folder / "results.jsonl").open("rb") as lines:
        return has_manifest(folder) and b'"reviewed"' not in lines.readline()
    return has_manifest(folder)


def migrate(catalogue: Catalogue) -> bool:
    """Bring in the old rows once, and their scans when those can be reached. Say if any came."""
    folder, db = catalogue.folder, catalogue.db
    assert folder is not None
    is_old = has_manifest(folder)
    if is_old:
        with db.transaction():
            if not _was_brought_in(db):
                _bring_in(catalogue, folder)
        if not catalogue.is_read_only:  # Release 0.1.0 would export from it, past later decisions.
            (folder / EDITED).mkdir(exist_ok=True)
            with suppress(FileNotFoundError):
                (folder / _MANIFEST).replace(folder / EDITED / "manifest-0.1.0.json")
    if _was_brought_in(db):
        catalogue.on_arrival = _identify_moved
    waiting = _waiting(db)
    present = {
        key: each for key, each in waiting.items() if all(map(os.path.isfile, each["files"]))
    }
    if present:
        _identify_in_place(catalogue, present)
    return is_old or bool(present)


def await_scans(db: Database, entries: Mapping[str, _Fields]) -> None:
    """Keep the manifest's entries, by stand-in id, until their files have been looked at."""
    assert db.file is not None
    manifest = db.file.with_name(_MANIFEST)
    written = manifest.stat().st_mtime if manifest.exists() else 0
    db.run("CREATE TABLE unidentified (id TEXT PRIMARY KEY, entry TEXT NOT NULL)")
    for key, entry in entries.items():
        text = json.dumps(entry | {"written": written})
        db.run("INSERT INTO unidentified VALUES (?, ?)", [key, text])


def _identify_moved(catalogue: Catalogue) -> None:
    """Give each new row the decisions, verdict and names of the old row of the same scan."""
    db, stand_in = catalogue.db, "id BETWEEN 'unread-' AND 'unread.'"
    old = db.column(f"SELECT number FROM rows WHERE {stand_in} AND counts")
    new = db.column(f"SELECT number FROM rows WHERE dirty AND arrived AND NOT {stand_in}")
    if not (old and new):
        return
    sketches = np.array([_sketch(row) for row in catalogue.numbered(new, pictures=True)])
    for row in catalogue.numbered(old, pictures=True):
        near = np.flatnonzero(np.abs(sketches - _sketch(row)).mean(axis=1) < _GREY_LEVELS_APART)
        candidates = catalogue.numbered([new[at] for at in near], pictures=True)
        same = {each.id for each in candidates if each.id and _shows_same(row, each.embedding)}
        if len(same) == 1:
            _rename(db, row, same.pop())


def _sketch(row: Result) -> Floats:
    """Shrink a row's middle picture, so that few pairs need comparing in full."""
    from PIL import Image

    jpegs = row.embedding.thumbnails if row.embedding else ()
    if not jpegs:
        return np.full(_SKETCH_PX**2, np.nan)
    picture = Image.open(BytesIO(jpegs[len(jpegs) // 2])).convert("F")
    return np.asarray(picture.resize((_SKETCH_PX, _SKETCH_PX), Image.Resampling.BOX)).ravel()


def _was_brought_in(db: Database) -> bool:
    return bool(db.value("SELECT 1 FROM sqlite_master WHERE name = 'unidentified'"))


def _waiting(db: Database) -> dict[str, _Fields]:
    entries = db.run("SELECT id, entry FROM unidentified") if _was_brought_in(db) else ()
    return {key: json.loads(entry) for key, entry in entries}


def _bring_in(catalogue: Catalogue, folder: Path) -> None:
    db, waiting = catalogue.db, {}
    try:
        entries = json.loads((folder / _MANIFEST).read_bytes())["rows"]
        lines = _lines(folder, entries)
        pictures = dict(_pictures(folder))
        root = os.path.commonpath([Path(each["origin"]).parent for each in entries] or [Path()])
        for entry, line in zip(entries, lines, strict=True):
            row = _row(entry, line, root, pictures.get(entry["origin"], {}))
            number = rows.store(db, row)
            if row.subject:
                names = {"site": None, "subject": row.subject, "session": row.session}
                subjects.keep_names(db, number, **names, given=False)
            if isinstance(row, ScreenResult) and row.id:
                finding = Finding(Code.FLAGGED, row.reason) if row.flagged else None
                basis = Basis("0.1.0" if (row.kind or "").startswith("given") else None)
                store_verdict(db, Verdict(row, finding, basis))
            if row.id and entry["files"]:
                waiting[row.id] = entry
    except (ValueError, KeyError, TypeError) as error:
        raise ScansiftError(
            f"The results in {folder} are damaged. Scan again into another folder."
        ) from error
    db.run("UPDATE rows SET since = 0")
    await_scans(db, waiting)
    db.add_step("migration")


def _lines(folder: Path, entries: list[_Fields]) -> list[_Fields]:
    """The manifest alone was enough for an export, so the other files may have been deleted."""
    with suppress(FileNotFoundError):
        return [json.loads(line) for line in (folder / "results.jsonl").read_bytes().splitlines()]
    names = ("path", "status", "label", "reason", "flagged")
    return [{name: each[name] for name in names if each[name]} for each in entries]


def _row(entry: _Fields, line: _Fields, root: str, pictures: dict[str, list[bytes]]) -> Result:
    values: _Fields = typed(line)
    values |= {"origin": entry["origin"], "root": root, "model": "0.1.0"}
    values |= {"subject": entry["subject"], "session": entry["session"]}
    values["stored_plane"] = line.get("plane")
    if entry["label"]:
        values |= header_fields(Scan(line["path"], (), "", line.get("description")))
        stand_in = hash_fields(os.fsencode(entry["origin"]))
        slices = tuple(pictures.get("slices", ()))
        values["id"], values["pixel_label"] = f"unread-{stand_in}", line.get("closest")
        values["embedding"] = Embedding(
            np.empty(0), (0, 0, 0), None, None, 0, stand_in, thumbnails=slices
        )
    if line.get("flagged"):  # The reason is screening's, and goes when its verdict does.
        values["guess"] = Guess(values["status"], values["label"], None)
    if "flagged" not in line:
        return Result(**values)
    values |= zip(("picture", "reference_picture"), pictures.get("comparison", ()), strict=False)
    return ScreenResult(**values)


def _pictures(folder: Path) -> Iterator[tuple[str, dict[str, list[bytes]]]]:
    """Yield each row's absolute path and its pictures, from the report and the packs beside it."""
    with suppress(OSError, ValueError, KeyError, IndexError):
        page = (folder / "report.html").read_text(encoding="utf-8")
        data = json.loads(re.findall(r'<script[^>]* id="data"[^>]*>(.*?)</script>', page, re.S)[0])
        for row in data["rows"]:
            held = data["pictures"]
            if "pack" in row:
                script = (folder / data["folder"] / row["pack"]).read_text()
                held = json.loads(script.partition("=")[2].rstrip(";"))
            sets = held.get(str(row["id"]), {})
            yield row["source"], {name: [*map(b64decode, each)] for name, each in sets.items()}


def _identify_in_place(catalogue: Catalogue, entries: dict[str, _Fields]) -> None:
    model, db = Model.load(), catalogue.db
    numbers = db.column("SELECT number FROM rows JOIN unidentified USING (id) WHERE counts")
    old = {row.origin: row for row in catalogue.numbered(numbers, pictures=True)}
    files = dict.fromkeys(file for each in entries.values() for file in each["files"])
    with Runner() as runner, runner.find(files) as found:
        scans = [scan for scan in found.scans if scan.path in old]
        answers = describe_scans(runner, scans, model, thumbnails=True)
        for scan, answer in zip(scans, answers, strict=True):
            row = old[scan.path]
            entry = entries.get(row.id or "")
            if not (entry and isinstance(answer, Described)):
                continue
            if _is_untouched(entry, scan) or _shows_same(row, answer.embedding):
                with db.transaction():
                    _rename(db, row, answer.id)
                    rows.store(db, _with_reading(row, scan, answer), network=model.digest)
        link_formats(runner, catalogue)
    with db.transaction():
        for key in entries:
            db.run("DELETE FROM unidentified WHERE id = ?", [key])
        catalogue.reconcile()


def _is_untouched(entry: _Fields, scan: Scan) -> bool:
    if scan.format == "dicom":  # Its signature was made of what the reader of that day saw.
        return all(Path(file).stat().st_ctime <= entry["written"] for file in entry["files"])
    state = "\0".join(map("".join, zip(scan.origins, scan.file_signatures, strict=True)))
    return bool(hash_fields(os.fsencode(state)) == entry["stamp"])


def _shows_same(row: Result, now: Embedding | None) -> bool:
    """After a move, a copy or a `chmod`, only the pictures can tell."""
    before = row.embedding.thumbnails if row.embedding else ()
    if not (now and before):
        return False
    sizes = (now.shape, now.volumes, len(now.thumbnails))
    return sizes == (row.shape, row.volumes, len(before)) and all(
        map(_look_alike, before, now.thumbnails)
    )


def _look_alike(jpeg: bytes, other: bytes) -> bool:
    from PIL import Image

    one, two = (np.asarray(Image.open(BytesIO(each)), np.float32) for each in (jpeg, other))
    return one.shape == two.shape and bool(np.abs(one - two).mean() < _GREY_LEVELS_APART)


def _with_reading(row: Result, scan: Scan, now: Described) -> Result:
    """Keep the old label, unless today's reader finds fault with the files."""
    status, label, reason = row.guess or (row.status, row.label, row.reason)
    doubts = [each for each in now.embedding.doubts if each not in (reason or "")]
    if doubts:
        status = Status.REVIEW if status is Status.OK else status
        reason = " ".join(filter(None, [reason, *doubts]))
    guess, scan = Guess(status, label, reason), replace(scan, path=row.path)
    return replace(row, id=now.id, guess=guess, scan=scan, embedding=now.embedding)


def _rename(db: Database, row: Result, scan_id: str) -> None:
    """Move all that hangs on a stand-in to the true id, which a copy may have brought already."""
    db.run("INSERT OR IGNORE INTO scans (id, copy_group) VALUES (?1, ?1)", [scan_id])
    group = "(SELECT copy_group FROM scans WHERE id = ?)"
    db.run(f"UPDATE scans SET copy_group = {group} WHERE id = ?", [scan_id, row.id])
    decisions.share(db, scan_id)
    for table in "rows", "verdicts", "decisions":
        db.run(f"UPDATE OR IGNORE {table} SET id = ? WHERE id = ?", [scan_id, row.id])
    for table in "scans", "verdicts", "unidentified":
        db.run(f"DELETE FROM {table} WHERE id = ?", [row.id])
