"""From the paths that a user gives to voxels: walk, identify, group, open."""

from scansift.io.find.contents import identify, is_unreadable, unreadable
from scansift.io.find.discover import INCOMPLETE_MARKER, File, walk
from scansift.io.find.inventory import Inventory, group
from scansift.io.find.lookup import find_scans, scans_at
from scansift.io.find.sources import Sources
from scansift.io.formats.in_memory import is_image
from scansift.io.sidecars import safe_fields
from scansift.io.subjects import pseudonym
from scansift.io.volumes import image_volume, open_volume

__all__ = [
    "INCOMPLETE_MARKER",
    "File",
    "Inventory",
    "Sources",
    "find_scans",
    "group",
    "identify",
    "image_volume",
    "is_image",
    "is_unreadable",
    "open_volume",
    "pseudonym",
    "safe_fields",
    "scans_at",
    "unreadable",
    "walk",
]
