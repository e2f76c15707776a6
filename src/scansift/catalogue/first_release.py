"""Open a results folder of format 1, which was two tables, a manifest and a report.

It knew scans by their paths. Each row comes in under a stand-in id, which gives way to the true
one once its files are found to hold the same scan still.
"""

import json
import os
import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from scansift.catalogue import rows
from scansift.catalogue.recording import describe_scans
from scansift.catalogue.store import Catalogue, has_manifest, sightings
from scansift.catalogue.twins import link_twins
from scansift.describe import Described
from scansift.errors import ScansiftError
from scansift.judge.model import Model
from scansift.patient import hash_fields
from scansift.records import Embedding, Guess, Result, Scan, Status
from scansift.runner import Runner
from scansift.screening.result import ScreenResult

_Fields = dict[str, Any]

# Releases draw one slice a little differently. A second scan differs by more in its noise alone.
_GREY_LEVELS_APART = 1.5


def migrate(catalogue: Catalogue) -> None:
    """Bring in the folder's old rows once, and their scans as soon as those can be reached."""
    folder = catalogue.folder
    if folder is None or not has_manifest(folder):
        return
    if catalogue.note("unread") is None:
        with catalogue.db.transaction():
            if catalogue.note("unread") is None:
                _bring_in(catalogue, folder)
    unread: dict[str, _Fields] = catalogue.note("unread")
    present = {key: each for key, each in unread.items() if all(map(os.path.isfile, each["files"]))}
    if present:
        _identify(catalogue, present, (folder / "manifest.json").stat().st_mtime)
        catalogue.set_note("unread", {key: unread[key] for key in unread.keys() - present})


def _bring_in(catalogue: Catalogue, folder: Path) -> None:
    db, people, unread = catalogue.db, catalogue.people(), {}
    try:
        entries = json.loads((folder / "manifest.json").read_bytes())["rows"]
        lines = _lines(folder, entries)
        pictures = dict(_pictures(folder))
        root = os.path.commonpath([Path(each["origin"]).parent for each in entries] or [Path()])
        for entry, line in zip(entries, lines, strict=True):
            row = _row(entry, line, root, pictures.get(entry["origin"], {}))
            number = rows.store(db, people, row, encoder=None, pixels_only=False)
            db.run("INSERT INTO shown VALUES (?, ?, '')", [number, json.dumps(row.row())])
            if isinstance(row, ScreenResult) and row.id:
                doubt = row.reason if row.flagged else None
                rows.store_verdict(db, row, doubt, None, held=bool(doubt))
            if row.id and entry["files"]:
                unread[row.id] = entry
    except (ValueError, KeyError, TypeError) as error:
        raise ScansiftError(
            f"The results in {folder} are damaged. Scan again into another folder."
        ) from error
    db.run("UPDATE places SET since = 0")
    catalogue.set_note("unread", unread)


def _lines(folder: Path, entries: list[_Fields]) -> list[_Fields]:
    """The manifest alone was enough for an export, so the other files may have been deleted."""
    with suppress(FileNotFoundError):
        return [json.loads(line) for line in (folder / "results.jsonl").read_bytes().splitlines()]
    names = ("path", "status", "label", "reason", "flagged")
    return [{name: each[name] for name in names if each[name]} for each in entries]


def _row(entry: _Fields, line: _Fields, root: str, pictures: dict[str, list[bytes]]) -> Result:
    values: _Fields = rows.typed(line)
    values |= {"origin": entry["origin"], "root": root, "model": "0.1.0"}
    values |= {"subject": entry["subject"], "session": entry["session"]}
    if entry["label"]:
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


def _identify(catalogue: Catalogue, entries: dict[str, _Fields], written: float) -> None:
    model, people = Model.load(), catalogue.people()
    old = {row.origin: row for row in catalogue.rows("id LIKE 'unread-%'", pictures=True)}
    files = dict.fromkeys(file for each in entries.values() for file in each["files"])
    with Runner() as runner, runner.find(files) as found:
        scans = [scan for scan in found.scans if scan.path in old]
        answers = describe_scans(runner, scans, model, thumbnails=True)
        for scan, answer in zip(scans, answers, strict=True):
            row = old[scan.path]
            entry = entries.get(row.id or "")
            if (
                entry
                and isinstance(answer, Described)
                and _is_same(row, entry, scan, answer, written)
            ):
                with catalogue.db.transaction():
                    _rename(catalogue, row, answer.id)
                    row = _with_reading(row, scan, answer)
                    rows.store(catalogue.db, people, row, encoder=model.digest, pixels_only=False)
                    earlier = entry["subject"], entry["session"]
                    people.see(replace(each, earlier=earlier) for each in sightings([row]))
        link_twins(runner, catalogue, catalogue.db.column("SELECT number FROM rows"))
    catalogue.settle(people)


def _is_same(row: Result, entry: _Fields, scan: Scan, now: Described, written: float) -> bool:
    """Go by the files' stamps or times; after a `chmod` or a copy, by the pictures."""
    if scan.format == "dicom":  # Its stamp was made of what the reader of that day saw.
        untouched = all(Path(file).stat().st_ctime <= written for file in entry["files"])
    else:
        state = "\0".join(map("".join, zip(scan.origins, scan.file_signatures, strict=True)))
        untouched = hash_fields(os.fsencode(state)) == entry["stamp"]
    if untouched:
        return True
    before, after = row.embedding.thumbnails if row.embedding else (), now.embedding.thumbnails
    sizes = (now.embedding.shape, now.embedding.volumes, len(after))
    return sizes == (row.shape, row.volumes, len(before)) and all(map(_look_alike, before, after))


def _look_alike(jpeg: bytes, other: bytes) -> bool:
    from PIL import Image

    one, two = (np.asarray(Image.open(BytesIO(each)), np.float32) for each in (jpeg, other))
    return one.shape == two.shape and bool(np.abs(one - two).mean() < _GREY_LEVELS_APART)


def _with_reading(row: Result, scan: Scan, now: Described) -> Result:
    """Keep the old verdict, unless today's reader finds fault with the files."""
    status, label, reason = row.guess or (row.status, row.label, row.reason)
    doubts = [each for each in now.embedding.doubts if each not in (reason or "")]
    if doubts:
        status = Status.REVIEW if status is Status.OK else status
        reason = " ".join(filter(None, [reason, *doubts]))
    guess, scan = Guess(status, label, reason), replace(scan, path=row.path)
    return replace(row, id=now.id, guess=guess, scan=scan, embedding=now.embedding)


def _rename(catalogue: Catalogue, row: Result, scan_id: str) -> None:
    """Move all that hangs on a stand-in to the true id, which a copy may have brought already."""
    db, ids = catalogue.db, [scan_id, row.id]
    for table in "rows", "places", "taken", "scans", "verdicts":
        db.run(f"UPDATE OR IGNORE {table} SET id = ? WHERE id = ?", ids)
    db.run("UPDATE history SET target = ? WHERE target = ?", ids)
    db.run("UPDATE shown SET json = replace(json, ?2, ?1) WHERE number = ?3", [*ids, row.number])
    for name in "label", "good":
        own = f"(SELECT {name} FROM scans WHERE id = ?2)"
        db.run(f"UPDATE scans SET {name} = coalesce({name}, {own}) WHERE id = ?1", ids)
