"""Keep received instances on disk, and know across any crash which series await judgement.

spool/SERIES/INSTANCE.dcm           what was received
spool/SERIES/INSTANCE-HASH.dcm      other content that came under the same UID
spool/SERIES/.scansift-incomplete   tells every reader of the folder that the series has a gap
spool/.v1/incoming/                 files being written, and series being deleted
spool/.v1/pending/SERIES            on disk before any of its instances, until its rows are
spool/.v1/judged/SERIES             may be deleted; the file's time is that of the judgement
spool/.v1/gaps/SERIES_CAUSE_NAME    a `Gap`

All but the instances are empty files, which a nearly full disk still takes.
"""

import fcntl
import filecmp
import hashlib
import os
import re
import secrets
import shutil
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from scansift.errors import ScansiftError
from scansift.io import INCOMPLETE_MARKER

RETRY_S = 5


class Cause(StrEnum):
    """Why a series may lack instances."""

    MISSING = "missing"  # This instance was refused, or came in part.
    CUT = "cut"  # This transfer brought some of the series, and did not end properly.
    SENDING = "sending"  # This transfer is in the middle of the series.
    OPEN = "open"  # This transfer has moved on. That is no gap unless it is cut.


class Gap(NamedTuple):
    """A reason to think a series incomplete, and the instance or transfer that gives it."""

    cause: Cause
    name: str


@dataclass
class _Activity:
    """What has lately happened to a pending series."""

    writers: int = 0
    last: float = field(default_factory=time.monotonic)


class Spool:
    """A folder of series. Any thread may store; one thread judges and deletes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        parts = [folder / ".v1" / name for name in ("incoming", "pending", "judged", "gaps")]
        self._incoming, self._pending, self._judged, self._gap_files = parts
        shutil.rmtree(self._incoming, ignore_errors=True)
        for each in parts:
            each.mkdir(parents=True, exist_ok=True)
        for each in (self._pending.parent, folder, folder.parent):
            _sync_folder(each)
        self._lock = threading.RLock()
        self._active = {marker.name: _Activity() for marker in self._pending.iterdir()}
        self._gaps: dict[str, frozenset[Gap]] = {}
        self._saved_gaps: dict[str, frozenset[Gap]] = {}
        self._load_gaps()

    def store(self, series: str, instance: str, data: bytes) -> tuple[str, bool]:
        """Write an instance so that it will be judged even if the power fails on return.

        Args:
            series, instance: As `safe_name` gives them.

        Returns:
            The name of its file, and whether the spool lacked it.
        """
        temporary = self._incoming / secrets.token_hex(8)
        try:
            with temporary.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            with self._writing(series) as folder:
                target = folder / f"{instance}.dcm"
                is_new = self._move_unless_taken(temporary, target)
                if not is_new and not filecmp.cmp(temporary, target, shallow=False):
                    target = folder / f"{instance}-{hashlib.sha256(data).hexdigest()[:32]}.dcm"
                    is_new = self._move_unless_taken(temporary, target)
                _sync_folder(folder)
        finally:
            temporary.unlink(missing_ok=True)
        return target.name, is_new

    def judged(self) -> list[Path]:
        """List the series that await no judgement."""
        with self._lock:
            return [each for each in self._folder.glob("[!.]*") if each.name not in self._active]

    def files(self, series: str) -> set[str]:
        """Return the names of a series' files."""
        return {each.name for each in (self._folder / series).glob("*.dcm")}

    def gaps(self, series: str) -> frozenset[Gap]:
        """Return the reasons why a series may be incomplete."""
        return self._gaps.get(series, frozenset())

    def change_gaps(self, series: str, add: Iterable[Gap] = (), remove: Iterable[Gap] = ()) -> None:
        """Note gaps, and have the series judged again if that changes its marker.

        It works on a full disk, but then a series cannot be read until `save_gaps` succeeds.
        """
        with self._lock:
            self._gaps[series] = self.gaps(series).difference(remove).union(add)
            try:
                self.save_gaps(series)
            except OSError:
                self._active.setdefault(series, _Activity())

    def save_gaps(self, series: str) -> None:
        """Write a series' gaps to disk, in an order in which no crash loses a gap."""
        with self._lock:
            gaps, saved = self.gaps(series), self._saved_gaps.get(series, frozenset())
            for gap in gaps - saved:
                (self._gap_files / "_".join([series, *gap])).touch()
            if any(gap.cause is not Cause.SENDING for gap in gaps - saved):
                _sync_folder(self._gap_files)
            self._mark(series, incomplete=any(gap.cause is not Cause.OPEN for gap in gaps))
            for gap in saved - gaps:
                (self._gap_files / "_".join([series, *gap])).unlink(missing_ok=True)
            self._saved_gaps[series] = gaps
            if not gaps:
                del self._saved_gaps[series]
                self._gaps.pop(series, None)

    @property
    def pending(self) -> int:
        """How many series await judgement."""
        return len(self._active)

    def quiet(self, seconds: float, *, limit: int) -> list[Path]:
        """List the first pending series of which nothing has come for so long."""
        with self._lock:
            since = time.monotonic() - seconds
            names = (name for name in self._active if self._is_quiet(name, since))
            return [self._folder / name for name in islice(names, limit)]

    def mark_judged(self, series: Path, began: float, *, deletable: bool) -> None:
        """Note that a series has its rows, unless more of it came after the reading `began`."""
        with self._lock:
            if self._is_quiet(series.name, began):
                if deletable:
                    (self._judged / series.name).touch()
                (self._pending / series.name).unlink(missing_ok=True)
                del self._active[series.name]

    def postpone(self, series: Path) -> None:
        """Leave a series alone for a while, as after a failure that may pass."""
        with self._lock:
            self._active.setdefault(series.name, _Activity()).last = time.monotonic() + RETRY_S

    def delete_judged(self, older_than_s: float) -> None:
        """Delete the series that were judged so long ago, have not grown since, and have no gap."""
        for marker in list(self._judged.iterdir()):
            trash = self._incoming / secrets.token_hex(8)
            with self._lock, suppress(FileNotFoundError):
                if marker.name in self._active or self.gaps(marker.name):
                    continue
                if time.time() - marker.stat().st_mtime >= older_than_s:
                    with suppress(FileNotFoundError):  # the site may have moved it away
                        (self._folder / marker.name).rename(trash)
                    marker.unlink()
            shutil.rmtree(trash, ignore_errors=True)

    def _load_gaps(self) -> None:
        """Read the gaps. A transfer under way when the last receiver died counts as cut."""
        for file in self._gap_files.glob("[!.]*"):
            series, cause, name = file.name.split("_")
            gaps = self.gaps(series) | {Gap(Cause(cause), name)}
            self._gaps[series] = self._saved_gaps[series] = gaps
        for series, gaps in list(self._gaps.items()):
            if live := [gap for gap in gaps if gap.cause in (Cause.OPEN, Cause.SENDING)]:
                self.change_gaps(series, [Gap(Cause.CUT, gap.name) for gap in live], live)

    def _mark(self, series: str, *, incomplete: bool) -> None:
        marker = self._folder / series / INCOMPLETE_MARKER
        if marker.exists() != incomplete:
            with self._writing(series):
                if incomplete:
                    marker.touch()
                else:
                    marker.unlink()

    def _move_unless_taken(self, source: Path, target: Path) -> bool:
        with self._lock:
            if is_free := not target.exists():
                source.rename(target)
        return is_free

    def _is_quiet(self, series: str, since: float) -> bool:
        return not self._active[series].writers and self._active[series].last <= since

    @contextmanager
    def _writing(self, series: str) -> Iterator[Path]:
        """Hold a series open, marked as pending on disk."""
        folder = self._folder / series
        with self._lock:
            if not (self._pending / series).exists():
                (self._pending / series).touch()
                (self._judged / series).unlink(missing_ok=True)
                _sync_folder(self._pending)
            if not folder.is_dir():
                folder.mkdir()
                _sync_folder(self._folder)
            activity = self._active.setdefault(series, _Activity())
            activity.writers += 1
        try:
            yield folder
        finally:
            with self._lock:
                activity.writers -= 1
                activity.last = time.monotonic()


def is_spool(folder: Path) -> bool:
    """Tell whether a receiver has used this folder."""
    return (folder / ".v1").is_dir()


@contextmanager
def open_spool(folder: Path) -> Iterator[Spool]:
    """Open a spool that only this user can read, and that no other receiver is using."""
    folder.mkdir(mode=0o700, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise ScansiftError(
                f"Another receiver is using {folder}. Stop it, or choose another -o."
            ) from error
        yield Spool(folder)


def append_lines(path: Path, lines: Sequence[str]) -> None:
    """Add lines to a file durably, in place of any half line that a crash or full disk left."""
    with path.open("a+b") as file:
        end = file.seek(0, os.SEEK_END)
        while end and os.pread(file.fileno(), 1, end - 1) != b"\n":
            end -= 1
        if end < file.tell():
            file.truncate(end)
        file.write("".join(f"{line}\n" for line in lines).encode())
        file.flush()
        os.fsync(file.fileno())
    _sync_folder(path.parent)


def safe_name(uid: str) -> str:
    """Name a file after a well-formed UID, and after the hash of anything else."""
    if re.fullmatch(r"[0-9][0-9.]{0,63}", uid):
        return uid
    return hashlib.sha256(uid.encode()).hexdigest()[:32]


def _sync_folder(folder: Path) -> None:
    """Flush a folder, without which a new file's name may not be on disk."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
