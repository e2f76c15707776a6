"""What is known of one scan in one place, at each stage of settling whose it is."""

import re
from dataclasses import dataclass, field
from pathlib import PurePath

from scansift.io.names import split_suffix, without_stack_number
from scansift.patient import Patient

ARCHIVE = re.compile(r"\.(zip|t[gx]z|tbz2|tar(\.(gz|bz2|xz))?)$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Sighting:
    """A scan, readable or not, where it was found.

    Attributes:
        origin: Its row's path, made absolute.
        root: The absolute path that the user gave, and that it lies in.
        dicom: Whether it is DICOM, whose files' names say nothing.
        earlier: The subject and session that the first release gave it.
    """

    origin: str
    root: str
    id: str | None
    label: str | None
    dicom: bool = False
    patient: Patient | None = None
    earlier: tuple[str | None, str | None] | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Place:
    """What a scan's path says.

    Attributes:
        folder: The path as far as the person.
        name: The person's name there, if there is one.
        plainly_a_person: Whether the name is one such as `P01` or `patient7`.
        by_default: Whether the folder is the person only because nothing in it is.
        site: The words in the path that plainly name a site.
        home: All the names above the person, but for deliveries and visits.
        branch: Those of them that lie within the tree that was scanned.
        visit_is_sure: Whether `visit` outranks the study in a header.
    """

    folder: str = ""
    name: str | None = None
    plainly_a_person: bool = False
    by_default: bool = False
    bids_subject: str | None = None
    bids_session: str | None = None
    site: str = ""
    home: str = ""
    branch: str = ""
    visit: str | None = None
    visit_is_sure: bool = False


@dataclass(frozen=True, slots=True)
class Given:
    """The names that a user gave, by a pattern or a table.

    Attributes:
        whole: Whether they were given to the person, and not only to some of their scans.
    """

    site: str | None = None
    subject: str | None = None
    session: str | None = None
    whole: bool = True


@dataclass(slots=True, eq=False)
class Entry:
    """A sighting as it is remembered. One that is gone still lends its names to its successors.

    Attributes:
        number: Its place in the order of arrival.
        patterned: What the pattern read in its path.
        subject: The name that it was inferred to have, whatever the user gave it.
        session: Likewise.
        note: Why it was kept apart from a namesake.
        given: The names that overrule the inferred ones.
        person: Equal for the scans that are one person's in the end.
    """

    number: int
    present: bool
    sighting: Sighting
    place: Place = field(default_factory=Place)
    patterned: Given | None = None
    subject: str | None = None
    session: str | None = None
    note: str | None = None
    given: Given | None = None
    person: str | None = None

    @property
    def patient(self) -> Patient:
        """What its header says, which may be nothing."""
        return self.sighting.patient or _NOBODY


_NOBODY = Patient()


def parts_below(folder: PurePath, origin: str) -> list[str]:
    """List the names that lead from a folder to a scan, without the suffixes of files."""
    *folders, file = PurePath(without_stack_number(origin)).parts[len(folder.parts) :] or [""]
    return [*(ARCHIVE.sub("", each) for each in folders), split_suffix(ARCHIVE.sub("", file))[0]]
