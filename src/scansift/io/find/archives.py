"""Get at the members of archives: unpack them within limits, or recall a stored listing."""

import bz2
import copy
import os
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

import msgspec
from isal import igzip

from scansift.errors import ScanError
from scansift.io import limits
from scansift.io.dicom.files import has_preamble, is_dicom
from scansift.io.faults import explain, refuse_placeholder
from scansift.io.find.records import File, Identity, is_unreadable
from scansift.io.names import PAYLOADS, split_suffix

_TARS = (".tar", ".tgz", ".tar.gz", ".tbz2", ".tar.bz2", ".txz", ".tar.xz")
_SINGLES = (".dcm.gz", ".ima.gz")
_SUFFIXES = (".zip", *_TARS, *_SINGLES)
_CHUNK_BYTES = 2**20
_HEAD_BYTES = 64
_SHORT_NAME = 60  # Characters, which in any script fit a file system's 255 bytes.
_ZIP_ENCRYPTED = 0x1
_LZMA_CHUNK_BYTES = 2**12
_LISTINGS_WRITTEN_AT_ONCE = 256


class Member(NamedTuple):
    """A file taken out of an archive. The name is empty for the archive itself."""

    name: str
    location: str = ""
    problem: str | None = None
    is_link: bool = False


@dataclass(slots=True)
class Budget:
    """What an archive and those inside it may still unpack."""

    size: int
    members: int = limits.ARCHIVE_MEMBERS

    @classmethod
    def of(cls, location: str) -> "Budget":
        """Allow in proportion to an archive's size, which lets large ones pass but no zip bomb."""
        packed = Path(location).stat().st_size
        return cls(max(limits.UNPACKED_FLOOR_BYTES, limits.UNPACKED_RATIO * packed))

    def spend(self, size: int, members: int, folder: Path) -> None:
        """Account for bytes and files that are about to be written into `folder`."""
        self.size -= size
        self.members -= members
        if self.size < 0 or self.members < 0:
            raise ScanError(
                f"The archive unpacks past the limit of {limits.UNPACKED_RATIO} times its own size "
                f"or {limits.ARCHIVE_MEMBERS:,} files. If it is sound, unpack it yourself."
            )
        if size > shutil.disk_usage(folder).free:
            raise ScanError(
                "There is no room to unpack the archive. Set TMPDIR to a folder on a larger disk."
            )


def is_archive(name: str) -> bool:
    """Tell an archive by its name, since spreadsheets and model files are zips too."""
    return name.lower().endswith(_SUFFIXES)


def is_single(name: str) -> bool:
    """Tell an archive that is one compressed image."""
    return name.lower().endswith(_SINGLES)


def unpack(location: str, scratch: Path, budget: Budget) -> list[Member]:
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
        members.extend(extract(location, folder, budget))
    except (EOFError, tarfile.ReadError, zipfile.BadZipFile):
        members.append(Member("", problem="The archive is cut short or damaged. Copy it again."))
    except Exception as error:  # Each compression library has error types of its own.
        shutil.rmtree(folder)
        return [Member("", problem=explain(error))]
    return sorted(_with_unique_names(members), key=lambda member: member.name.split("/"))


def _with_unique_names(members: list[Member]) -> Iterator[Member]:
    """Rename members that repeat a name, since each row needs a path of its own."""
    seen: Counter[str] = Counter()
    for member in members:
        seen[member.name] += 1
        repeat = seen[member.name]
        yield member if repeat == 1 else member._replace(name=f"({repeat})/{member.name}")


def _zip(location: str, folder: Path, budget: Budget) -> Iterator[Member]:
    with zipfile.ZipFile(location) as archive:
        entries = [each for each in archive.infolist() if not each.filename.endswith(("/", "\\"))]
        if any(each.flag_bits & _ZIP_ENCRYPTED for each in entries):
            raise ScanError("The archive needs a password. Unpack it yourself.")
        budget.spend(sum(each.file_size for each in entries), len(entries), folder)
        for entry in entries:
            name = _inner_name(entry.filename)
            try:
                yield Member(name, _save(_zip_chunks(archive, entry, name), folder, name))
            except Exception as error:  # Members have their own checksums: the rest are sound.
                yield Member(name, problem=explain(error))


def _zip_chunks(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, name: str) -> Iterator[bytes]:
    """Read a member in bounded steps. `zipfile` bounds only those of deflate itself."""
    if entry.compress_type == zipfile.ZIP_BZIP2:  # A few kilobytes can hold gigabytes.
        packed = copy.copy(entry)
        packed.compress_type, packed.file_size = zipfile.ZIP_STORED, entry.compress_size
        del packed.CRC  # It is that of the content, for which bzip2 has checksums of its own.
        with archive.open(packed) as stream, bz2.open(stream) as source:
            yield from _chunks(source, name, entry.file_size)
    else:
        step = _LZMA_CHUNK_BYTES if entry.compress_type == zipfile.ZIP_LZMA else _CHUNK_BYTES
        with archive.open(entry) as source:
            yield from _chunks(source, name, entry.file_size, step)


def _tar(location: str, folder: Path, budget: Budget) -> Iterator[Member]:
    with tarfile.open(location) as archive:
        saved: dict[str, str] = {}
        for entry in archive:
            name = _inner_name(entry.name)
            budget.spend(entry.size, 1, folder)
            if entry.isfile() and (source := archive.extractfile(entry)):
                try:
                    saved[name] = _save(_chunks(source, name, entry.size), folder, name)
                    yield Member(name, saved[name])
                except ScanError as error:  # It is too large, but the rest are sound.
                    yield Member(name, problem=str(error))
            elif entry.islnk() and (target := saved.get(_inner_name(entry.linkname))):
                yield Member(name, target)
            elif not entry.isdir():
                yield Member(name, "", "Links and devices in an archive are not followed.", True)
        _check_tar_end(archive, folder, budget)


def _check_tar_end(archive: tarfile.TarFile, folder: Path, budget: Budget) -> None:
    """Read to the end: `tarfile` stops silently at a bad header, and before the checksum."""
    assert archive.fileobj is not None
    if archive.fileobj.tell() < archive.offset + tarfile.BLOCKSIZE:
        raise EOFError
    while padding := archive.fileobj.read(_CHUNK_BYTES):
        budget.spend(len(padding), 0, folder)
        if padding.strip(b"\0"):
            raise EOFError


def _single(location: str, folder: Path, budget: Budget) -> Iterator[Member]:
    target = folder / Path(location).stem
    with igzip.open(location) as source, target.open("xb") as sink:  # type: ignore[no-untyped-call]
        for chunk in _chunks(source, target.name):
            budget.spend(len(chunk), 0, folder)
            sink.write(chunk)
    yield Member("", str(target))


def _chunks(
    source: IO[bytes], name: str, stated: int | None = None, step: int = _CHUNK_BYTES
) -> Iterator[bytes]:
    """Read a member within the limit for its kind of file, and the size that its archive states."""
    chunk, size = source.read(step), 0
    # Bare voxels may begin like a DICOM element by chance.
    dicom = has_preamble(chunk) or (is_dicom(chunk) and split_suffix(name)[1] not in PAYLOADS)
    while chunk:
        size += len(chunk)
        limits.check_unpacked(max(size, stated or 0), dicom=dicom)
        if stated is not None and size > stated:
            raise ScanError("The file holds more data than its archive states.")
        yield chunk
        chunk = source.read(step)


def _inner_name(name: str) -> str:
    """Keep only the parts of a member's name that lead downwards, on any system."""
    parts = name.replace("\\", "/").replace(":", "_").split("/")
    return "/".join(part for part in parts if part.strip(". ")) or "unnamed"


def _save(chunks: Iterable[bytes], folder: Path, name: str) -> str:
    target = folder / name
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        sink = target.open("xb")
    except (OSError, ValueError):  # The name is taken, or this file system cannot spell it.
        target = Path(tempfile.mkdtemp(dir=folder), target.name[-_SHORT_NAME:].replace("\0", ""))
        sink = target.open("xb")
    with sink:
        sink.writelines(chunks)
    return str(target)


class _Listed(NamedTuple):
    """A member in a stored listing.

    Attributes:
        numbers: Its number in each archive around it, with which its signature ends.
        tail: What its origin adds to the archive's, in the file system's bytes.
    """

    numbers: list[int]
    tail: bytes
    identity: Identity


class Listings:
    """The members of archives and their identities, so that an unchanged one is not unpacked.

    Args:
        get: Gives the listing that was put for an archive's origin, if it has this signature.
        put: Stores a signature and a listing for each origin.
    """

    def __init__(
        self,
        get: Callable[[str, str], bytes | None],
        put: Callable[[Mapping[str, tuple[str, bytes]]], None],
    ) -> None:
        self._get, self._put = get, put
        self._partial: defaultdict[str, list[_Listed]] = defaultdict(list)
        self._whole: dict[str, tuple[str, bytes]] = {}

    def recall(self, archive: File) -> list[File] | None:
        """Return an unchanged archive's members, identified but not unpacked."""
        packed = self._get(archive.origin, archive.signature)
        if not packed:
            return None
        return [
            archive._replace(
                path=archive.path + os.fsdecode(tail),
                origin=(origin := archive.origin + os.fsdecode(tail)),
                location=origin,
                signature="/".join(map(str, (archive.signature, *numbers))),
                named=archive.named and not tail,
                identity=identity,
            )
            for numbers, tail, identity in _decode_listing(zlib.decompress(packed))
        ]

    def note(self, member: File, identity: Identity) -> None:
        """Add a member to its archive's listing. A failure may pass, so none is stored with one."""
        if member.archive is None or member.problem or is_unreadable(identity):
            return
        origin, signature, count = member.archive
        numbers = [int(number) for number in member.signature.split("/")[1:]]
        tail = os.fsencode(member.origin[len(origin) :])
        self._partial[origin].append(_Listed(numbers, tail, identity))
        if len(self._partial[origin]) == count:
            members = sorted(self._partial.pop(origin), key=lambda each: each.numbers)
            with suppress(UnicodeEncodeError):  # A sidecar's JSON may hold half a character.
                packed = zlib.compress(msgspec.msgpack.encode(members), 1)
                self._whole[origin] = signature, packed
        if len(self._whole) == _LISTINGS_WRITTEN_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        """Store the listings of the archives whose every member was noted."""
        if self._whole:
            self._put(self._whole)
            self._whole = {}


_decode_listing = msgspec.msgpack.Decoder(list[_Listed]).decode
