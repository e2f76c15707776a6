"""Unpack zip and tar archives into a scratch folder, within limits."""

import gzip
import shutil
import tarfile
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from scansift.errors import ScanError
from scansift.io import limits
from scansift.io.faults import explain, refuse_placeholder

_TARS = (".tar", ".tgz", ".tar.gz", ".tbz2", ".tar.bz2", ".txz", ".tar.xz")
_SINGLES = (".dcm.gz", ".ima.gz")
_SUFFIXES = (".zip", *_TARS, *_SINGLES)
_CHUNK_BYTES = 2**20
_HEAD_BYTES = 64
_SHORT_NAME = 60  # Characters, which in any script fit a file system's 255 bytes.
_ZIP_ENCRYPTED = 0x1


class Member(NamedTuple):
    """A file taken out of an archive. The name is empty for the archive itself."""

    name: str
    location: str = ""
    problem: str | None = None
    is_link: bool = False


class LimitError(ScanError):
    """An archive is refused whole."""


@dataclass(slots=True)
class Allowance:
    """What an archive and those inside it may still unpack."""

    size: int
    members: int = limits.ARCHIVE_MEMBERS

    @classmethod
    def of(cls, location: str) -> "Allowance":
        """Scale with the archive, so that a large honest one passes and a small bomb does not."""
        packed = Path(location).stat().st_size
        return cls(max(limits.UNPACKED_FLOOR_BYTES, limits.UNPACKED_RATIO * packed))

    def spend(self, size: int, members: int, folder: Path) -> None:
        """Account for bytes and files that are about to be written into `folder`."""
        self.size -= size
        self.members -= members
        if self.size < 0 or self.members < 0:
            raise LimitError(
                f"The archive unpacks past the limit of {limits.UNPACKED_RATIO} times its own size "
                f"or {limits.ARCHIVE_MEMBERS:,} files. If it is sound, unpack it yourself."
            )
        if size > shutil.disk_usage(folder).free:
            raise LimitError(
                "There is no room to unpack the archive. Set TMPDIR to a folder on a larger disk."
            )


def is_archive(name: str) -> bool:
    """Go by the name: spreadsheets and model files are zips too."""
    return name.lower().endswith(_SUFFIXES)


def is_single(name: str) -> bool:
    """Tell an archive that is one compressed image."""
    return name.lower().endswith(_SINGLES)


def unpack(location: str, scratch: Path, allowance: Allowance) -> list[Member]:
    """Write an archive's regular files under `scratch`, and list them by name.

    Members that precede a cut are kept. Nothing is kept of an archive that is past a limit or
    fails its own checksum.
    """
    folder = Path(tempfile.mkdtemp(dir=scratch))
    name = location.lower()
    extract = _tar if name.endswith(_TARS) else _single if is_single(name) else _zip
    members: list[Member] = []
    try:
        with Path(location).open("rb") as file:
            refuse_placeholder(file.read(_HEAD_BYTES))
        members.extend(extract(location, folder, allowance))
    except (EOFError, tarfile.ReadError, zipfile.BadZipFile):
        members.append(Member("", problem="The archive is cut short or damaged. Copy it again."))
    except Exception as error:  # Each compression library has error types of its own.
        shutil.rmtree(folder)
        return [Member("", problem=explain(error))]
    return sorted(_told_apart(members), key=lambda member: member.name.split("/"))


def _told_apart(members: list[Member]) -> Iterator[Member]:
    """An archive may hold one name twice, and each row needs a path of its own."""
    seen: Counter[str] = Counter()
    for member in members:
        seen[member.name] += 1
        repeat = seen[member.name]
        yield member if repeat == 1 else member._replace(name=f"({repeat})/{member.name}")


def _zip(location: str, folder: Path, allowance: Allowance) -> Iterator[Member]:
    with zipfile.ZipFile(location) as archive:
        entries = [each for each in archive.infolist() if not each.filename.endswith(("/", "\\"))]
        if any(each.flag_bits & _ZIP_ENCRYPTED for each in entries):
            raise ScanError("The archive needs a password. Unpack it yourself.")
        allowance.spend(sum(each.file_size for each in entries), len(entries), folder)
        for entry in entries:
            name = _inner_name(entry.filename)
            try:
                yield Member(name, _save(partial(archive.open, entry), folder, name))
            except Exception as error:  # Members have their own checksums: the rest are sound.
                yield Member(name, problem=explain(error))


def _tar(location: str, folder: Path, allowance: Allowance) -> Iterator[Member]:
    with tarfile.open(location) as archive:
        saved: dict[str, str] = {}
        for entry in archive:
            name = _inner_name(entry.name)
            allowance.spend(entry.size, 1, folder)
            if entry.isfile():
                saved[name] = _save(partial(archive.extractfile, entry), folder, name)  # type: ignore[arg-type]
                yield Member(name, saved[name])
            elif entry.islnk() and (target := saved.get(_inner_name(entry.linkname))):
                yield Member(name, target)
            elif not entry.isdir():
                yield Member(name, "", "Links and devices in an archive are not followed.", True)
        _check_tar_end(archive, folder, allowance)


def _check_tar_end(archive: tarfile.TarFile, folder: Path, allowance: Allowance) -> None:
    """`tarfile` stops silently at a bad header, and short of the compression's checksum."""
    assert archive.fileobj is not None
    if archive.fileobj.tell() < archive.offset + tarfile.BLOCKSIZE:
        raise EOFError
    while padding := archive.fileobj.read(_CHUNK_BYTES):
        allowance.spend(len(padding), 0, folder)
        if padding.strip(b"\0"):
            raise EOFError


def _single(location: str, folder: Path, allowance: Allowance) -> Iterator[Member]:
    target = folder / Path(location).stem
    with gzip.open(location) as source, target.open("xb") as sink:
        while chunk := source.read(_CHUNK_BYTES):
            allowance.spend(len(chunk), 0, folder)
            sink.write(chunk)
    yield Member("", str(target))


def _inner_name(name: str) -> str:
    """Keep only the parts of a member's name that lead downwards, on any system."""
    parts = name.replace("\\", "/").replace(":", "_").split("/")
    return "/".join(part for part in parts if part.strip(". ")) or "unnamed"


def _save(open_source: Callable[[], IO[bytes]], folder: Path, name: str) -> str:
    target = folder / name
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        sink = target.open("xb")
    except (OSError, ValueError):  # The name is taken, or this file system cannot spell it.
        target = Path(tempfile.mkdtemp(dir=folder), target.name[-_SHORT_NAME:].replace("\0", ""))
        sink = target.open("xb")
    with sink, open_source() as source:
        shutil.copyfileobj(source, sink, _CHUNK_BYTES)
    return str(target)
