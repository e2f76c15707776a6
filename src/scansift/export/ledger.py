"""What an output folder remembers of the exports into it. It holds no path and no former name."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import msgspec

from scansift.errors import ScansiftError
from scansift.export.named.shares import Split
from scansift.io.subjects import pseudonym

VERSION = 3
HISTORY = "history.json"


class Record(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One filed scan.

    Attributes:
        id: The scan's id. It is empty if 0.1.0 filed the scan and no row has matched it yet.
        files: Paths within the folder, the image first.
        source: A keyed hash that changes when the scan is worth converting again. It is empty
            until this version has converted the scan.
        disk: The same for the source files as they are now, and not as they were scanned.
        places: Keyed hashes of where its source lay.
        digest: A hash of the image.
        tables: A hash of its gradients, volume types and repetition time.
        sidecar: A hash of its other fields. If it is empty, any fields count as unchanged.
        person: What the results call its subject.
        key: Tells which key made `person`, if that is a pseudonym.
        subject_from: The identity of the results in which the user named its subject.
        session_from: The same for its session.
        family: In BIDS, its name before it was told apart from others. Otherwise its visit.
        needs: The ids of the scans that it cannot stay without.
        intended_for: The scans that its source linked it to, by the ends of their names.
        links: What was last written as its `IntendedFor`.
        slices: Hashes of its middle slices, once they have been needed.
        face: As in its row.
        part: Its part of the folder's split.
        voxels: The hash by which 0.1.0 knew its scan.
    """

    version: int
    id: str
    label: str
    files: tuple[str, ...]
    source: str = ""
    disk: str | None = None
    places: tuple[str, ...] = ()
    digest: str = ""
    tables: str = ""
    sidecar: str = ""
    person: str | None = None
    key: str | None = None
    subject_from: str = ""
    session_from: str = ""
    family: str = ""
    needs: tuple[str, ...] = ()
    intended_for: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    lacks_gradient_correction: bool = False
    slices: tuple[str, ...] | None = None
    voxels: str = ""
    face: bool | None = None
    part: str | None = None

    @property
    def image(self) -> str:
        """The image's path within the folder."""
        return self.files[0]


class History(msgspec.Struct, kw_only=True):
    """The decisions that a folder follows, which older or other results must not undo.

    Results are known by their identity, and scans by a hash of their id.

    Attributes:
        steps: The last step that was exported, by results.
        rejected: By scan, the results in which it is bad or flagged.
        labels: By scan, the class that a person chose, and in which results.
        table: A hash of `export.csv` as it was written, which shows whether it has been edited.
        has_subjects_table: Whether a table of subjects has named its people, or left some out.
        no_faces: Whether it has ever been exported with `--no-faces`, which then holds.
        split: The shares and the seed of its split, which hold too.
    """

    version: int = VERSION
    steps: dict[str, int] = {}
    rejected: dict[str, str] = {}
    labels: dict[str, tuple[str, str]] = {}
    table: str = ""
    has_subjects_table: bool = False
    no_faces: bool = False
    split: Split | None = None


Upgrade = Callable[[dict[str, Any], History], dict[str, Any]]
"""Turns a stored record of an older version into today's fields, and adds to the history."""


@dataclass(frozen=True)
class Ledger:
    """An output folder as it was found. Only the reconciler changes the folder.

    Attributes:
        state_dir: The folder within `root` that holds the records and the history.
        records: By image.
        record_files: Where each record is stored, by image.
    """

    root: Path
    state_dir: str
    history: History
    records: dict[str, Record] = field(default_factory=dict)
    record_files: dict[str, Path] = field(default_factory=dict)

    @classmethod
    def read(cls, root: Path, state_dir: str, upgrade: Upgrade) -> Self:
        """Read the records of a folder, which need not exist."""
        ledger = cls(root, state_dir, read_history(root / state_dir))
        for file in sorted((root / state_dir).glob("[!.]*.json")):
            if file.name != HISTORY:
                record = _read_record(file, upgrade, ledger.history)
                ledger.records[record.image] = record
                ledger.record_files[record.image] = file
        return ledger

    def on_disk(self, path: str) -> list[str]:
        """List the files that have a path. An image that was unzipped counts."""
        paths = dict.fromkeys((path, path.removesuffix(".gz")))
        return [each for each in paths if os.path.lexists(self.root / each)]

    def files_under(self, folder: str, pattern: str = "**/*") -> list[str]:
        """List the files and empty folders that match a pattern, by their paths within the root."""
        found = sorted((self.root / folder).glob(pattern))
        files = (e for e in found if e.is_symlink() or not (e.is_dir() and any(e.iterdir())))
        return [each.relative_to(self.root).as_posix() for each in files]


def read_history(state_dir: Path) -> History:
    """Read a folder's history. A new folder, and one of an earlier release, has an empty one."""
    file = state_dir / HISTORY
    try:
        history = msgspec.json.decode(file.read_bytes(), type=History)
    except (FileNotFoundError, NotADirectoryError):
        return History()
    except (OSError, msgspec.DecodeError) as error:
        raise ScansiftError(f"{file} is damaged. Restore it, or use a new folder.") from error
    if history.version != VERSION:
        raise _other_version(file)
    return history


def hashed(*parts: object) -> str:
    """Hash anything that JSON can hold. A right guess matches it, so use `keyed` for paths."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


def keyed(*parts: object) -> str:
    """Hash with the pseudonym key, so that whoever gets the folder cannot confirm a guess."""
    return pseudonym(hashed(*parts))


def _read_record(file: Path, upgrade: Upgrade, history: History) -> Record:
    try:
        stored = json.loads(file.read_bytes())
        if stored["version"] not in range(1, VERSION + 1):
            raise _other_version(file)
        is_old = stored["version"] < VERSION
        record = msgspec.convert(upgrade(stored, history) if is_old else stored, Record)
        paths = map(Path, (record.image, *record.files))
        if any(path.is_absolute() or ".." in path.parts for path in paths):
            raise ValueError(record.image)
    except (ValueError, LookupError, TypeError, msgspec.ValidationError) as error:
        raise ScansiftError(
            f"{file} is damaged. Delete it and its scan, then export again."
        ) from error
    return record


def _other_version(file: Path) -> ScansiftError:
    return ScansiftError(f"{file} was written by another version of scansift. Use that one.")
