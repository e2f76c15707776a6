"""Make an output folder hold what a plan wants. Nothing else writes to such a folder.

Each step leaves whole files, and the steps come in an order in which the next run completes a run
that was killed.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from filelock import FileLock

from scansift.atomic import explaining_failure, prepare_folder
from scansift.export.ledger import HISTORY, Record, hashed
from scansift.export.plan import Plan


@contextmanager
def locked_staging(state_dir: Path) -> Iterator[Path]:
    """Wait for any other export into a folder, and yield a staging folder on its file system."""
    with FileLock(prepare_folder(state_dir) / "lockfile"):
        for stray in state_dir.glob(".staging-*"):  # of a run that was killed
            shutil.rmtree(stray)
        with TemporaryDirectory(prefix=".staging-", dir=state_dir) as staging:
            yield Path(staging).absolute()


def reconcile(plan: Plan, withdrawn_to: Path) -> None:
    """Apply the difference between a plan and its ledger: withdraw, write, and record."""
    _store(plan, plan.ledger.root / plan.ledger.state_dir / HISTORY, plan.history)
    _withdraw(plan, withdrawn_to)
    waiting = dict(plan.staged)
    for record in plan.by_image.values():
        if record.image in waiting:
            # The record comes first and the image last, so that no file of ours lacks a record.
            _store_record(plan, record)
            for path in reversed(record.files):
                _place(waiting.pop(path), plan.ledger.root / path)
    for path, file in waiting.items():
        _place(file, plan.ledger.root / path)
    for record in plan.by_image.values():
        if record.image not in plan.staged and record != plan.ledger.records[record.image]:
            _store_record(plan, record)


def _withdraw(plan: Plan, folder: Path) -> None:
    ledger = plan.ledger
    leaving = [
        record
        for image, record in ledger.records.items()
        if image not in plan.by_image or image in plan.staged
    ]
    # Only the records tell the next run what else must go, so they and their images go last.
    recorded = [file for each in leaving for path in each.files for file in ledger.on_disk(path)]
    for path in sorted(plan.unwanted.difference(recorded)):
        _move_out(ledger.root, path, folder, leave_copy=path in plan.staged)
    for path in recorded:
        _move_out(ledger.root, path, folder, leave_copy=False)
    for file in (
        *(ledger.root / path for path in plan.spare - plan.unwanted),
        *(ledger.record_files[record.image] for record in leaving),
    ):
        with explaining_failure(file):
            file.unlink(missing_ok=True)
    for path in {*plan.unwanted, *plan.spare, *(record.image for record in leaving)}:
        with suppress(OSError):  # An empty folder would still bear a subject's name.
            for parent in Path(path).parents[:-1]:
                with suppress(FileNotFoundError):
                    (ledger.root / parent).rmdir()


def _move_out(root: Path, path: str, folder: Path, *, leave_copy: bool) -> None:
    """Move a file to a folder that may be on another file system.

    Args:
        leave_copy: Let it also stay until its new version takes its name.
    """
    target = folder / path
    with explaining_failure(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        (shutil.copy2 if leave_copy else shutil.move)(root / path, target)


def _store_record(plan: Plan, record: Record) -> None:
    ledger = plan.ledger
    name = f"{Path(record.image).name.partition('.')[0][:100]}.{hashed(record.image)[:8]}.json"
    file = ledger.record_files.get(record.image, ledger.root / ledger.state_dir / name)
    _store(plan, file, record)


def _store(plan: Plan, file: Path, value: msgspec.Struct) -> None:
    content = msgspec.json.format(msgspec.json.encode(value, order="deterministic")) + b"\n"
    with explaining_failure(file):
        if not file.exists() or file.read_bytes() != content:
            (staged := plan.staging_path()).write_bytes(content)
            staged.replace(file)


def _place(staged: Path, file: Path) -> None:
    with explaining_failure(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        staged.replace(file)
