"""The frozen values that pass between reading, encoding, judging and output."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum
from html import escape
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from scansift.findings import UNKNOWN as UNKNOWN
from scansift.findings import Choice, Finding
from scansift.patient import Patient

Floats = NDArray[np.floating[Any]]
Plane = Literal["sagittal", "coronal", "axial"]

Siblings = Literal["", "contrasts", "planes"]

Progress = Callable[[str, int, int | None], None]
"""Is told the stage, how much of it is done, and the total if that is known."""


def no_progress(stage: str, done: int, total: int | None) -> None:
    """Show no progress."""


PLANES: tuple[Plane, Plane, Plane] = ("sagittal", "coronal", "axial")
"""The plane that each RAS axis is normal to."""

READER_VERSION = 2
"""Raise this when the same files would give another `Scan`, `Volume` or `Embedding`.

Results folders and the cache then read their scans again. A new network needs no new version.
"""


class Status(StrEnum):
    """How far a row can be trusted."""

    OK = "ok"
    REVIEW = "review"
    UNKNOWN = "unknown"
    SKIPPED = "skipped"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Scan:
    """One scan's files and header facts, without its pixels.

    Attributes:
        path: What its row shows: the first file, beginning with the path that the user gave.
        files: Where its files can be opened.
        format: Which reader opens it.
        description: The series' name.
        header: Acquisition facts under their BIDS sidecar names and units. No patient fields.
        subject: A pseudonym for the person, or their BIDS label.
        session: The same for the visit.
        patient: What its header says of the patient, as hashes.
        signature: Changes whenever one of its files does, or a file joins or leaves it.
        origins: The absolute paths of `files` as they were found, which may lead into archives.
        file_signatures: The `File.signature` of each of them.
        image: The image itself, if it was given in memory. It then has no files.
        layouts: For DICOM, where this scan's frames lie in each file. Only `io` looks inside.
        siblings: What the other stacks of its series hold, if there are any.
        doubts: Those of `Volume.doubts` that only its neighbours or its source show.
    """

    path: str
    files: tuple[str, ...]
    format: str
    description: str | None = None
    header: Mapping[str, Any] = field(default_factory=dict)
    subject: str | None = None
    session: str | None = None
    patient: Patient | None = field(default=None, repr=False)
    signature: str = ""
    origins: tuple[str, ...] = field(default=(), repr=False)
    file_signatures: tuple[str, ...] = field(default=(), repr=False)
    image: Any = field(default=None, repr=False, compare=False)
    layouts: tuple[str, ...] = field(default=(), repr=False)
    siblings: Siblings = field(default="", repr=False)
    doubts: tuple[str, ...] = field(default=(), repr=False)


@dataclass(frozen=True, slots=True)
class Volume:
    """An opened scan, whose pixels are decoded only when asked for.

    Attributes:
        shape: Columns, rows and slices, as acquired.
        affine: Maps (column, row, slice) to RAS millimetres. None where there is no geometry:
            columns then run left to right on the screen and rows top to bottom.
        read: `read(axis, indices, volume)` gives those slices across `axis` of that volume as
            finite float32 in real units, shaped (len(indices), *the other two axes in order).
        volumes: How many times the positions repeat (time points, b-values).
        assumed: Those doubts and notes that say that the affine is made up or in conflict.
        gradients: For diffusion DICOM, a row for each volume: its b-value, then its direction
            in RAS. That is zeros where there is none, and NaN where the header does not say.
        doubts: Faults that turn `ok` into `review`, as sentences.
        notes: Oddities that change no status, as sentences.
        colour: Whether the stored pixels are in colour. `read` gives their brightness.
        stored: Gives every voxel as the files hold it, undecoded, or checksums of them. A scan's
            `id` is made from these, so they must stay the same from release to release.
        is_excerpt: Whether it is a few slices from the middle of a series, as a note then says.
    """

    shape: tuple[int, int, int]
    affine: Floats | None
    read: Callable[[int, Sequence[int], int], Floats]
    volumes: int = 1
    assumed: tuple[str, ...] = field(default=(), kw_only=True)
    gradients: Floats | None = field(default=None, kw_only=True)
    doubts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    colour: bool = False
    stored: Callable[[], Iterable[Any]] | None = None
    is_excerpt: bool = False


@dataclass(frozen=True, slots=True)
class Embedding:
    """All that is kept of a scan's pixels: enough to judge it and to show it.

    Attributes:
        vectors: Shape (slices, dimensions).
        plane: That of the stored slices.
        slice_plane: That in which the scanner took them, if the axes have been reordered since.
        features: The scan's place among wide features, by which lessons know it.
        scores: The network's log chance of each of its labels, before calibration.
        slices: How many slices those two are means over.
        assumed: As in its `Volume`.
        affine: The first three rows of `Volume.affine`, as twelve numbers.
        fingerprint: A hash of the sampled voxels. Equal scans share it; unequal ones seldom do.
        unfit: Why it can show no anatomy, where the pixels make that plain. It may be a mask.
        thumbnails: Upright JPEG slices in order of position, if they were asked for.
        bolus: Whether the series' time course shows a bolus of contrast agent passing.
    """

    vectors: Floats
    shape: tuple[int, int, int]
    voxel_mm: tuple[float, float, float] | None
    plane: Plane | None
    volumes: int
    fingerprint: str
    unfit: str | None = None
    doubts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    thumbnails: tuple[bytes, ...] = ()
    features: Floats = field(default_factory=lambda: np.empty(0, np.float16))
    scores: Floats = field(default_factory=lambda: np.empty(0, np.float32))
    slices: int = 0
    colour: bool = False
    is_mask: bool = False
    is_excerpt: bool = False
    bolus: bool = False
    slice_plane: Plane | None = None
    affine: tuple[float, ...] | None = None
    assumed: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class SubjectAssignment:
    """The subject and the visit that a scan belongs to.

    Attributes:
        person: Letters and digits that no other person has. It is `subject`, unless that holds
            other signs or another site uses it too.
        order: The visit's place among the person's, from 1. None where nothing tells.
        own_subject: The site's name for the person, where a path or the user gives one. It may
            identify them, so it is for the site and the data manager, and for no export.
        own_session: The same for the visit.
        given_subject: Whether `subject` is a name from the user or from BIDS, and no pseudonym.
        given_session: The same for `session`.
        note: Why it was kept apart from another of that name, and how to decide. It holds no row.
        doubt: Why it cannot be trusted to be this person's. It holds the row until it is mended.
        unlisted: Whether a table of subjects lacks or excludes its person.
        excluded: Whether it excludes them.
    """

    site: str | None = None
    subject: str
    session: str | None = None
    person: str
    order: int | None = None
    own_subject: str | None = None
    own_session: str | None = None
    given_subject: bool = False
    given_session: bool = False
    note: str | None = None
    doubt: str | None = None
    unlisted: bool = False
    excluded: bool = False


class Guess(NamedTuple):
    """What the model said of a scan, before decisions, screening and other rows had their say."""

    status: Status
    label: str | None
    reason: str | None


class Seen(NamedTuple):
    """What a row said when it was shown, by which a later edit of it is told from a stale cell.

    Attributes:
        revision: The step of the last decision on the scan, or 0.
    """

    id: str
    revision: int
    status: Status
    reviewed: bool
    good: bool | None
    label: str

    def __str__(self) -> str:
        marks = _MARKS[self.reviewed] + _MARKS[self.good]
        return f"{self.id}/{self.revision}/{self.status}/{marks}/{self.label}"

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read the column `seen`.

        Raises:
            ValueError: scansift did not write this text.
        """
        scan_id, revision, status, marks, label = text.split("/", 4)
        reviewed, good = (list(_MARKS)[list(_MARKS.values()).index(each)] for each in marks)
        return cls(scan_id, int(revision), Status(status), bool(reviewed), good, label)


_MARKS = {True: "y", False: "n", None: "-"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Result:
    """One row: a scan, or a file that is no scan.

    The fields from `probabilities` on are carried along, and are no columns of the tables.

    Attributes:
        missing: Whether its files were not found at the last scan. It still counts.
        variants: What sets it apart from the plain scan of its class.
        seen: A `Seen` as text.
        variant_rules: The rules of `judge.variants` that it meets, whatever its class.
        stored_plane: The plane of its slices as its file holds them. `plane` is the scanner's.
        former_guess: The model's label when a person first chose one.
        affine, assumed, is_excerpt: As in its `Embedding`.
        stripped, face, same_head: Columns once it is screened. See `ScreenResult`.
        other_picture: A slice of the scan whose head conflicts with its own.
        findings: All that `reason` puts into words. `findings.obstacle` weighs them.
        copy_group: Equal for the rows that are one scan, in any format.
        number: Names the row within its catalogue, for as long as it stays at its path.
        origin: Its path, made absolute.
        root: The path under which it was found, made absolute.
        model: The version of the model that judged it, which begins with its recipe's name.
        guess: Set where the row says something other than the model did.
    """

    path: str
    files: int = 1
    status: Status
    label: str | None = None
    closest: str | None = None
    confidence: float | None = None
    reason: str | None = None
    shape: tuple[int, int, int] | None = None
    voxel_mm: tuple[float, float, float] | None = None
    plane: Plane | None = None
    volumes: int | None = None
    description: str | None = None
    header_label: str | None = None
    duplicate_of: str | None = None
    subject: str | None = None
    session: str | None = None
    id: str | None = None
    pixel_label: str | None = None
    site: str | None = None
    reviewed: bool = False
    good: bool | None = None
    missing: bool = False
    variants: tuple[str, ...] = ()
    manufacturer: str | None = None
    scanner_model: str | None = None
    field_strength_t: float | None = None
    repetition_time_ms: float | None = None
    echo_time_ms: float | None = None
    inversion_time_ms: float | None = None
    seen: str | None = field(default=None, repr=False)
    probabilities: Mapping[str, float] = field(default_factory=dict, repr=False, compare=False)
    variant_rules: tuple[str, ...] = field(default=(), repr=False, compare=False)
    stored_plane: Plane | None = field(default=None, repr=False, compare=False)
    former_guess: str | None = field(default=None, repr=False, compare=False)
    affine: tuple[float, ...] | None = field(default=None, repr=False, compare=False)
    assumed: tuple[str, ...] = field(default=(), repr=False, compare=False)
    is_excerpt: bool = field(default=False, repr=False, compare=False)
    stripped: bool | None = field(default=None, repr=False, compare=False)
    face: bool | None = field(default=None, repr=False, compare=False)
    same_head: str | None = field(default=None, repr=False, compare=False)
    other_picture: bytes | None = field(default=None, repr=False, compare=False)
    findings: tuple[Finding, ...] = field(default=(), repr=False, compare=False)
    copy_group: str | None = field(default=None, repr=False, compare=False)
    assignment: SubjectAssignment | None = field(default=None, repr=False, compare=False)
    number: int | None = field(default=None, repr=False, compare=False)
    origin: str | None = field(default=None, repr=False, compare=False)
    root: str | None = field(default=None, repr=False, compare=False)
    model: str | None = field(default=None, repr=False, compare=False)
    guess: Guess | None = field(default=None, repr=False, compare=False)
    scan: Scan | None = field(default=None, repr=False, compare=False)
    embedding: Embedding | None = field(default=None, repr=False, compare=False)

    @property
    def choices(self) -> frozenset[Choice]:
        """What people have decided of the scan."""
        made: dict[Choice, bool] = {
            "class": self.reviewed,
            "unknown": self.reviewed and self.label == UNKNOWN,
            "good": self.good is True,
            "bad": self.good is False,
        }
        return frozenset(choice for choice, is_made in made.items() if is_made)

    def row(self) -> dict[str, Any]:
        """Return the row's fields in column order, ready for JSON."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.compare}

    def _repr_html_(self) -> str:
        """Show the slices in a notebook."""
        slices = "".join(
            f'<img alt="A slice" src="data:image/jpeg;base64,{b64encode(jpeg).decode()}"> '
            for jpeg in (self.embedding.thumbnails if self.embedding else ())
        )
        caption = " ".join(
            filter(None, [f"{self.path}:", self.label, f"({self.status})", self.reason])
        )
        return f"<figure>{slices}<figcaption>{escape(caption)}</figcaption></figure>"
