"""From the paths that a user gives to voxels: walk, identify, group, open."""

from scansift.io.find.archives import Listings
from scansift.io.find.contents import identify, unreadable
from scansift.io.find.discover import INCOMPLETE_MARKER, walk
from scansift.io.find.engine import Found, find_scans
from scansift.io.find.inventory import Inventory, group
from scansift.io.find.lookup import scans_at
from scansift.io.find.records import File, Identity, is_unreadable
from scansift.io.find.sources import Sources
from scansift.io.formats.in_memory import is_image
from scansift.io.sidecars import safe_fields
from scansift.io.study import StudyIdentifiers, study_identifiers
from scansift.io.subjects import pseudonym
from scansift.io.volumes import image_volume, open_volume

__all__ = [
    "INCOMPLETE_MARKER",
    "File",
    "Found",
    "Identity",
    "Inventory",
    "Listings",
    "Sources",
    "StudyIdentifiers",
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
    "study_identifiers",
    "unreadable",
    "walk",
]
