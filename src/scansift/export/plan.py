"""What an output folder should hold after an export. Making a plan changes nothing in it."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from copy import deepcopy
from dataclasses import replace
from itertools import count
from pathlib import Path

import msgspec

from scansift.atomic import explaining_failure
from scansift.export.ledger import VERSION, Ledger, Record
from scansift.export.outcome import Action, Exported, Refusal, outcome_of, sentences
from scansift.records import Result


class Plan:
    """The files that a layout wants, and the outcome of each row. It begins as the folder is.

    Attributes:
        by_image: The records of the scans that are wanted. `by_id` has one for each id.
        staged: For each path that is to be written, the file that waits for that name.
        unwanted: The paths that are to be withdrawn. One that is also staged is replaced.
        spare: The paths of our own copies that are no longer needed, and are to be deleted.
        outcomes: By whatever the layout lists: rows, or the classes of visits.
        remarks: What to add to some scans' reasons, by id.
        withdrawn: The scans that leave, by the id of the row that tells of it.
        warnings: What the user must know of the folder as a whole.
    """

    def __init__(self, ledger: Ledger, staging: Path) -> None:
        self.ledger = ledger
        self.history = deepcopy(ledger.history)
        self.by_image: dict[str, Record] = {}
        self.by_id: dict[str, Record] = {}
        self.staged: dict[str, Path] = {}
        self.unwanted: set[str] = set()
        self.spare: set[str] = set()
        self.outcomes: dict[Hashable, Exported] = {}
        self.remarks: dict[str | None, str] = {}
        self.withdrawn: defaultdict[str, list[Record]] = defaultdict(list)
        self.warnings: list[str] = []
        self._staging = (staging / str(number) for number in count())
        for record in ledger.records.values():
            if ledger.on_disk(record.image):
                self.keep(msgspec.structs.replace(record, version=VERSION))
            else:  # A run was killed between the record and the image, or a person deleted it.
                self.withdraw_files(*record.files)

    def staging_path(self, ending: str = "") -> Path:
        """Return a new path in the staging folder."""
        return Path(f"{next(self._staging)}{ending}")

    def locate(self, path: str) -> Path | None:
        """Return the file that has what a path will hold, or None if it will hold nothing."""
        if path in self.staged:
            return self.staged[path]
        staying = (each for each in self.ledger.on_disk(path) if each not in self.unwanted)
        return next((self.ledger.root / each for each in staying), None)

    def read(self, path: str) -> bytes | None:
        """Return what a path will hold."""
        file = self.locate(path)
        return file.read_bytes() if file and file.is_file() else None

    def keep(self, record: Record) -> None:
        """Want a scan, under this record in place of any other of its image."""
        self.by_image[record.image] = record
        if record.id:
            self.by_id[record.id] = record

    def add(self, record: Record, image: Path, texts: Mapping[str, str]) -> None:
        """Want a scan that was converted into the staging folder.

        Raises:
            Refusal: One of its paths is taken.
        """
        folders = (each.as_posix() for each in Path(record.image).parents[:-1])
        blocking = (each for each in folders if (self.ledger.root / each).is_file())
        if taken := next(filter(self.locate, (*record.files, *blocking)), None):
            raise Refusal(Action.HELD, f"{taken} exists, and is not ours to replace. Move it away.")
        self.keep(record)
        self.staged[record.image] = image
        for path, text in texts.items():
            self.write(path, text)

    def write(self, path: str, content: str | bytes) -> None:
        """Want a small file to have this content."""
        content = content.encode() if isinstance(content, str) else content
        if self.read(path) != content:
            self.staged[path] = self.staging_path()
            with explaining_failure(self.staged[path]):
                self.staged[path].write_bytes(content)

    def withdraw(self, record: Record, successor: Result | None = None) -> None:
        """Want a scan no longer. Its successor's row tells of that, or else its own."""
        del self.by_image[record.image]
        if self.by_id.get(record.id, record).image == record.image:
            self.by_id.pop(record.id, None)
        if record.image not in self.staged:
            self.withdrawn[successor.id or "" if successor else record.id].append(record)
        self.withdraw_files(*record.files)

    def withdraw_files(self, *paths: str) -> None:
        """Want some files no longer, whether they are on disk or only staged."""
        for path in paths:
            self.staged.pop(path, None)
            self.unwanted.update(self.ledger.on_disk(path))

    def discard(self, *paths: str) -> None:
        """Want some copies of our own no longer, as the same scan is filed or held elsewhere."""
        for path in paths:
            self.staged.pop(path, None)
            self.spare.add(path)

    def settle(
        self, row: Result, action: Action, reason: str | None = None, destination: str | None = None
    ) -> None:
        """Give a row its outcome."""
        self.outcomes[row.number] = outcome_of(row, action, reason, destination)

    def refuse(self, row: Result, refusal: Refusal) -> None:
        """Give a row its outcome, and withdraw its scan if that is filed."""
        self.settle(row, refusal.action, refusal.reason)
        if record := self.by_id.get(row.id or ""):
            self.withdraw(record)

    def report(self, withdrawn_to: Path) -> list[Exported]:
        """Return the outcomes, with where the withdrawn scans go. Of copies, the first tells."""
        untold = dict(self.withdrawn)
        outcomes = []
        for outcome in self.outcomes.values():
            reason = sentences(self.remarks.get(outcome.id), outcome.reason)
            action = outcome.action
            if outcome.id and (records := untold.pop(outcome.id, None)):
                action = Action.WITHDRAWN if action is Action.LEFT_OUT else action
                reason = sentences(reason, _moved(records, withdrawn_to))
            outcomes.append(replace(outcome, action=action, reason=reason))
        for scan_id, records in untold.items():
            reason = sentences(self.remarks.get(scan_id), _moved(records, withdrawn_to))
            label = records[0].label
            outcomes.append(Exported(None, Action.WITHDRAWN, label, None, reason, scan_id or None))
        return outcomes


def _moved(records: list[Record], folder: Path) -> str:
    others = f" {len(records) - 1} more went with it." if len(records) > 1 else ""
    return f"{records[0].image} was moved to {folder}/.{others}"
