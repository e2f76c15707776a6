"""A file as it was found, and its identity: what its name and first bytes show it to be.

Identities cross processes, and are kept in the cache and in the listings of archives.
"""

from typing import NamedTuple

from msgspec import Struct

from scansift.io.acquisition import Facts
from scansift.io.dicom.index import Part


class _Identity(Struct, array_like=True, tag=True):
    """Each kind is encoded under its class name, so a change of form needs a new cache format."""


class DicomImage(_Identity):
    """A DICOM file with pixels, which has a part for each stack that it adds to."""

    parts: list[Part]


class ImageFile(_Identity):
    """An image in another format, or the header of one."""

    format: str


class VoxelFile(_Identity):
    """Bare voxels, which a header of this format may describe."""

    format: str


class Sidecar(_Identity):
    """A `.json` or `.bval` file. At the root of a BIDS data set, any scan may inherit it."""

    facts: Facts
    at_root: bool


class Ignored(_Identity):
    """A file that gets no row, and is counted under a plural noun such as `documents`."""

    counted_as: str


class Skipped(_Identity):
    """A file that is no scan, and gets a `skipped` row."""

    reason: str


class Unreadable(_Identity):
    """A file that gets an `error` row.

    Attributes:
        facts: Those of a DICOM header that is whole enough to say which series it is of.
    """

    reason: str
    facts: Facts | None = None


Identity = DicomImage | ImageFile | VoxelFile | Sidecar | Ignored | Skipped | Unreadable


def is_unreadable(identity: object) -> bool:
    """Tell an identity that should not be cached, because its cause may pass."""
    return isinstance(identity, Unreadable)


class Archive(NamedTuple):
    """An archive on disk, with its `File.origin` and `File.signature` and its count of members."""

    origin: str
    signature: str
    members: int


class File(NamedTuple):
    """A file as found. `origin` and `signature` together identify its content between runs.

    Attributes:
        path: What a row shows. A member of an archive continues the archive's path.
        origin: The same, made absolute.
        location: Where it can be opened: its origin, or a place in the scratch folder.
        signature: Size, times and inode; for a member, its archive's. Empty if there is a problem.
        named: Whether the user gave this very file.
        problem: Why it cannot be opened.
        incomplete: Why files that belong with it may be missing.
        beside: Whether it was not asked for, but may belong to a stack that was.
        archive: The archive that it was unpacked from.
        identity: What a stored listing of its archive says. It has then not been unpacked.
    """

    path: str
    origin: str
    location: str
    signature: str = ""
    named: bool = False
    problem: str | None = None
    incomplete: str | None = None
    beside: bool = False
    archive: Archive | None = None
    identity: Identity | None = None
