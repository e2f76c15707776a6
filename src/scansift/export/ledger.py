"""An output folder, and its record of what exports put there. Nothing in it is ever overwritten."""

import hashlib
import json
import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import msgspec
from filelock import FileLock

from scansift.atomic import atomic_write, explaining_failure, prepare_folder
from scansift.errors import ScansiftError
from scansift.export.outcome import Action, Refusal

VERSION = 2
FIRST_RELEASE = "version 1"


class Record(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A filed scan. Its source is known by hashes alone, since a path can name a patient.

    Attributes:
        id: The scan's. Empty in a record of version 1, until its scan is met again.
        files: Paths within the folder, the image first.
        decided_in: Marks the results in which a person chose its class, if one did or may have.
        source: Changes when the scan is worth converting again. So does `disk`, which tells of
            the files as they are now, and not as they were scanned.
        digest: Of the image. `tables` is the same of its gradients, volume types and repetition
            time, and `sidecar` of its other fields.
        places: Where its source lay.
        person: The pseudonym that the results gave its person, and `key` tells whose key made it.
        family: Its name before it was told apart from the others of its visit.
        needs: The ids of the scans that it cannot stay without.
        intended_for: The scans that its source linked it to, by the ends of their names.
        links: What was last written as its `IntendedFor`.
        voxels: The hash by which version 1 knew its scan.
        slices: What tells its middle slices in another scan, once that has been asked.
    """

    version: int
    id: str
    label: str
    files: tuple[str, ...]
    decided_in: str = ""
    source: str = ""
    disk: str | None = None
    digest: str = ""
    tables: str = ""
    sidecar: str = ""
    places: tuple[str, ...] = ()
    person: str | None = None
    key: str | None = None
    family: str = ""
    needs: tuple[str, ...] = ()
    intended_for: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    lacks_gradient_correction: bool = False
    voxels: str = ""
    slices: tuple[str, ...] | None = None

    @property
    def image(self) -> str:
        """The image's path within the folder."""
        return self.files[0]


class Ledger:
    """Use it in a `with` block, which waits for any other export into the folder to end.

    In a dry run it changes only in memory.

    Args:
        shelf: The folder within `root` for the records.
        aside: The same for the files of scans that are withdrawn.
    """

    def __init__(self, root: Path, *, shelf: str, aside: str, dry_run: bool = False) -> None:
        self.root = root
        self.dry_run = dry_run
        self.shelf = root / shelf
        self.by_image: dict[str, Record] = {}
        self.by_id: dict[str, Record] = {}
        self._aside = aside
        self._aside_now: str | None = None
        self._record_files: dict[str, Path] = {}
        self._freed: set[str] = set()
        self._staged = count()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if not self.dry_run:
                stack.enter_context(FileLock(prepare_folder(self.shelf) / "lockfile"))
                for stray in self.shelf.glob(".staging-*"):  # of a run that was killed
                    shutil.rmtree(stray)
            within = None if self.dry_run else self.shelf  # so that filing is a rename
            staging = TemporaryDirectory(prefix=".staging-", dir=within)
            self._staging = Path(stack.enter_context(staging)).absolute()
            self._load()
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    def stage(self, ending: str) -> Path:
        """Return a path at which a file can wait for its name."""
        return self._staging / f"{next(self._staged)}{ending}"

    def has(self, path: str) -> bool:
        """Tell whether a path is taken, by us or by anyone. An unzipped image counts."""
        return path in self.by_image or (path not in self._freed and bool(self._on_disk(path)))

    def is_recorded(self, image: str) -> bool:
        """Tell whether an image is ours, zipped or not, or was until this dry run withdrew it."""
        return any(each in self.by_image or each in self._freed for each in (image, f"{image}.gz"))

    def put(self, record: Record, image: Path, texts: Mapping[str, str]) -> None:
        """Give a staged image its name, after its record and its other files have theirs."""
        if taken := next(filter(self.has, record.files), None):
            raise Refusal(Action.HELD, f"{taken} exists, and is not ours to replace. Move it away.")
        self.keep(record)
        if self.dry_run:
            return
        try:
            for path, text in texts.items():
                self.write(path, text)
            self.move(image, record.image)
        except (OSError, ScansiftError) as error:
            self.withdraw(record)
            raise Refusal(Action.ERROR, f"It could not be filed. {error}") from error

    def keep(self, record: Record) -> None:
        """Store a record, in place of any of the same image."""
        if (old := self.by_image.get(record.image)) == record:
            return
        if old:
            self.by_id.pop(old.id, None)
        self._remember(record)
        if not self.dry_run:
            name = f"{Path(record.image).name.partition('.')[0][:100]}.{hashed(record.image)[:8]}"
            file = self._record_files.setdefault(record.image, self.shelf / f"{name}.json")
            with atomic_write(file) as temporary:
                temporary.write_bytes(msgspec.json.format(msgspec.json.encode(record)) + b"\n")

    def withdraw(self, record: Record) -> str:
        """Move a scan's files aside, the image first, and say where they went."""
        self.by_image.pop(record.image, None)
        self.by_id.pop(record.id, None)
        folder = self.set_aside(*record.files)
        if (file := self._record_files.pop(record.image, None)) and not self.dry_run:
            file.unlink(missing_ok=True)
        return f"{record.image} was moved to {folder}/."

    def set_aside(self, *paths: str) -> str:
        """Move files to this run's folder of withdrawn ones, and return that folder."""
        files = [file for path in paths for file in self._on_disk(path)]
        folder = self._aside_now
        if folder is None or any(self._on_disk(f"{folder}/{path}") for path in paths):
            numbered = (f"{self._aside}/{number}" for number in count(1))
            folder = next(each for each in numbered if not (self.root / each).exists())
        self._aside_now = folder
        if self.dry_run:
            self._freed.update(paths)
            return folder
        with explaining_failure(self.root / folder):
            for file in files:
                self.move(file, f"{folder}/{file.relative_to(self.root)}")
                self.prune(file.parent)
        return folder

    def write(self, path: str, content: str | bytes) -> None:
        """Write a small file whole."""
        if not self.dry_run:
            staged = self.stage("")
            with explaining_failure(self.root / path):
                staged.write_bytes(content.encode() if isinstance(content, str) else content)
                self.move(staged, path)

    def move(self, file: Path, path: str) -> None:
        """Rename a file to a path within the folder."""
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        file.replace(self.root / path)

    def prune(self, folder: Path) -> None:
        """Remove a folder and those above it, as far as they are empty."""
        with suppress(OSError):
            while folder != self.root:
                folder.rmdir()
                folder = folder.parent

    def _remember(self, record: Record) -> None:
        self.by_image[record.image] = record
        if record.id:
            self.by_id[record.id] = record

    def _on_disk(self, path: str) -> list[Path]:
        files = dict.fromkeys(self.root / each for each in (path, path.removesuffix(".gz")))
        return [file for file in files if os.path.lexists(file)]

    def _load(self) -> None:
        for file in sorted(self.shelf.glob("[!.]*.json")):
            record = _read_record(file)
            self._record_files[record.image] = file
            if self._on_disk(record.image):
                self._remember(record)
            else:  # A run was killed between the record and the image, or a person deleted it.
                self.withdraw(record)


def hashed(*parts: object) -> str:
    """Hash anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


def _read_record(file: Path) -> Record:
    try:
        stored = json.loads(file.read_bytes())
        if stored["version"] not in (1, VERSION):
            raise ScansiftError(f"{file} was written by another version of scansift. Use that one.")
        record = msgspec.convert(
            _from_version_1(stored) if stored["version"] == 1 else stored, Record
        )
        if any(Path(path).is_absolute() or ".." in Path(path).parts for path in record.files):
            raise ValueError(record.image)
    except (ValueError, LookupError, TypeError, msgspec.ValidationError) as error:
        raise ScansiftError(
            f"{file} is damaged. Delete it and its scan, then export again."
        ) from error
    return record


def _from_version_1(stored: dict[str, Any]) -> dict[str, Any]:
    prefix, suffix = stored["name"]["prefix"], stored["name"]["suffix"]
    others = {"dwi": ("dwi.bval", "dwi.bvec"), "asl": ("aslcontext.tsv",)}.get(suffix, ())
    return {
        "version": VERSION,
        "id": "",
        "decided_in": FIRST_RELEASE,
        "label": stored["label"],
        "files": [prefix + each for each in (f"{suffix}.nii.gz", f"{suffix}.json", *others)],
        "family": stored["name"]["family"],
        "lacks_gradient_correction": stored["lacks_gradient_correction"],
        "voxels": stored["digest"],
    }
