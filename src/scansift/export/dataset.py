"""The data set on disk: what it holds already, and adding to it without replacing anything."""

import json
import shutil
from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

from scansift import __version__
from scansift.atomic import atomic_write, prepare_folder
from scansift.errors import ScansiftError
from scansift.export import fields
from scansift.export.draft import Draft
from scansift.export.names import IMAGE_ENDING, Name, visit_parts
from scansift.outputs.visits import Visit

HELD = "held"
SHEET = f"{HELD}/fill-in.csv"
LEDGER = "code/scansift"
LEDGER_VERSION = 1

_DESCRIPTION = "dataset_description.json"
_IGNORED = (HELD, "ct", "other")
_README = """This data set was sorted by scansift, which names scans from their pixels.

CT lies in ct/ folders and classes that BIDS lacks in other/; .bidsignore lists both.
held/ has scans that lack a required value, and the sheet to give it in.
code/scansift/ lets a later export add to this one. The images are not defaced.
"""


@dataclass(frozen=True, slots=True)
class Record:
    """A filed scan. It is known by hashes alone, since a source's path can name a patient."""

    name: Name
    label: str
    digest: str
    stamp: str
    lacks_gradient_correction: bool


class Dataset:
    """A folder that is empty, absent or BIDS. In a dry run it changes only in memory."""

    def __init__(self, root: Path, *, dry_run: bool) -> None:
        if not (root / _DESCRIPTION).exists() and any(root.glob("[!.]*")):
            raise ScansiftError(f"{root} is neither empty nor a BIDS data set. Give a new folder.")
        self.root = root if dry_run else prepare_folder(root)
        self.dry_run = dry_run
        self.by_digest: dict[str, Record] = {}
        self.by_stamp: dict[str, Record] = {}
        self.has_pet = False
        self.lacking_gradient_correction: set[str] = set()  # the suffixes of such scans
        self._by_subject: defaultdict[str, list[Name]] = defaultdict(list)
        for file in sorted((root / LEDGER).glob("sub-*.json")):
            record = _read_record(file)
            # The record is written first: with no image, it was interrupted or the image deleted.
            if self.has_image(record.name.image):
                self._remember(record)

    def has_image(self, path: str) -> bool:
        """Count an uncompressed image, and a link whose content is elsewhere."""
        files = (self.root / path, self.root / path.removesuffix(".gz"))
        return any(file.is_symlink() or file.exists() for file in files)

    def names_of(self, visit: Visit) -> list[Name]:
        """Return the names of all that is filed for a visit's subject."""
        return self._by_subject[visit_parts(visit)[0]]

    def file(self, draft: Draft, name: Name, stamp: str, packed: Path) -> None:
        """Put a scan in its place, and drop its held copy."""
        lacks = draft.lacks_gradient_correction
        record = Record(name, draft.label, draft.voxels.digest, stamp, lacks)
        self._remember(record)
        if self.dry_run:
            return
        self._start()
        entry = f"{LEDGER}/{Path(name.prefix).name}{name.suffix}.json"
        self._write({entry: _json({"version": LEDGER_VERSION, **asdict(record)})})
        self._write(_files(draft, name.prefix, packed))
        for file in list((self.root / HELD).glob(f"*_id-{short(draft.voxels.digest)}_*")):
            file.unlink()

    def hold(self, draft: Draft, prefix: str, packed: Path) -> None:
        """Keep a scan where the validator does not look."""
        if not self.dry_run:
            self._start()
            self._write(_files(draft, prefix, packed))

    def finish(self, gradient_correction: bool | None) -> None:
        """Bring the files that describe the whole data set up to date."""
        if self.dry_run or not self.by_digest:
            return
        self._list_participants()
        for suffix in self.lacking_gradient_correction if gradient_correction is not None else ():
            # Inherited by every scan with that suffix, so none of their own sidecars changes.
            self._create(f"{suffix}.json", _json({fields.GRADIENT_CORRECTION: gradient_correction}))

    def _remember(self, record: Record) -> None:
        self.by_digest[record.digest] = self.by_stamp[record.stamp] = record
        self._by_subject[record.name.prefix.partition("/")[0]].append(record.name)
        self.has_pet |= record.name.suffix == "pet"
        if record.lacks_gradient_correction:
            self.lacking_gradient_correction.add(record.name.suffix)

    def _start(self) -> None:
        description = {
            "Name": self.root.resolve().name,
            "BIDSVersion": fields.version(),
            "DatasetType": "raw",
            "GeneratedBy": [{"Name": "scansift", "Version": __version__}],
        }
        if self._create(_DESCRIPTION, _json(description)):
            self._create("README", _README)
        self._append(".bidsignore", {each: each for each in _IGNORED})

    def _list_participants(self) -> None:
        table = self.root / "participants.tsv"
        self._create(table.name, "participant_id\n")
        blanks = "\tn/a" * table.read_bytes().partition(b"\n")[0].count(b"\t")
        subjects = sorted(each.name for each in self.root.glob("sub-*") if each.is_dir())
        self._append(table.name, {subject: subject + blanks for subject in subjects})

    def _create(self, path: str, text: str) -> bool:
        is_new = not (self.root / path).exists()
        if is_new:
            self._write({path: text})
        return is_new

    def _append(self, path: str, lines: Mapping[str, str]) -> None:
        """Add the lines whose keys begin no line yet, keeping a person's own edits."""
        file = self.root / path
        old = file.read_bytes().splitlines() if file.exists() else []
        present = {line.partition(b"\t")[0] for line in old}
        if new := [line.encode() for key, line in lines.items() if key.encode() not in present]:
            with atomic_write(file) as temporary:
                temporary.write_bytes(b"".join(line + b"\n" for line in [*filter(None, old), *new]))

    def _write(self, files: Mapping[str, str | Path]) -> None:
        """Write texts and copies under other names, then rename them all, the first one last."""
        with ExitStack() as renames:
            for path, content in files.items():
                target = self.root / path
                for stray in target.parent.glob(f".*.{target.name}"):  # of a run that was killed
                    stray.unlink()
                temporary = renames.enter_context(atomic_write(target))
                if isinstance(content, Path):
                    shutil.copyfile(content, temporary)
                else:
                    temporary.write_text(content, encoding="utf-8", newline="\n")


def short(digest: str) -> str:
    """The part of a digest that names a held scan."""
    return digest[:10]


def _files(draft: Draft, prefix: str, packed: Path) -> dict[str, str | Path]:
    return {
        f"{prefix}{draft.suffix}{IMAGE_ENDING}": packed,
        f"{prefix}{draft.suffix}.json": _json(draft.sidecar),
        **{prefix + ending: text for ending, text in draft.companions.items()},
    }


def _json(content: object) -> str:
    return json.dumps(content, indent=2) + "\n"


def _read_record(file: Path) -> Record:
    try:
        stored = json.loads(file.read_bytes())
        if stored.pop("version") != LEDGER_VERSION:
            raise ScansiftError(f"{file} was written by another version of scansift. Use that one.")
        return Record(**stored | {"name": Name(**stored["name"])})
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ScansiftError(
            f"{file} is damaged. Delete it and its scan, then export again."
        ) from error
