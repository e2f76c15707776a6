"""What has been found of a scan, and the one rule for whether the scan can be used.

`check` and both exports call `obstacle`. The review page is given `RULES`, and applies them to
decisions that are not saved yet.
"""

from collections.abc import Collection, Mapping
from enum import StrEnum, auto
from typing import Literal, NamedTuple, Protocol

UNKNOWN = "unknown"
"""The label of a scan that no class fits."""

Choice = Literal["class", "unknown", "good", "bad"]
"""What a person has said of a scan: any class, the label `unknown`, or a mark of quality."""


class Code(StrEnum):
    """A kind of finding. Results folders store these values."""

    MARKED_BAD = auto()
    UNLISTED = auto()
    FLAGGED = auto()
    LIKE_REJECTED = auto()
    SUBJECT_CONFLICT = auto()
    OTHER_SUBJECT = auto()
    OTHER_VISIT = auto()
    HEAD_OF_TWO = auto()
    OTHER_HEAD = auto()
    MIRRORED = auto()
    ODD_VISIT = auto()
    FACE = auto()
    OTHER_PART = auto()
    NO_SCAN = auto()
    UNREADABLE = auto()
    UNKNOWN_CLASS = auto()
    CLASS_IN_DOUBT = auto()
    FAULTY_GEOMETRY = auto()
    FAULTY_FILES = auto()
    DAMAGED = auto()
    NOT_JUDGED = auto()
    MISSING = auto()
    SUBJECT_NOTE = auto()
    SCREENING_NOTE = auto()
    REMARK = auto()


class Rule(NamedTuple):
    """How a finding keeps a scan from being used.

    Attributes:
        summary: A sentence with no path, name or header text, so that it can be handed over.
        raised_by: The decision that is this finding.
        lifted_by: The decisions that overrule it.
    """

    summary: str
    raised_by: Choice | None = None
    lifted_by: tuple[Choice, ...] = ()


RULES: Mapping[Code, Rule] = {
    Code.MARKED_BAD: Rule("It is marked bad.", raised_by="bad"),
    Code.NO_SCAN: Rule("It is no scan."),
    Code.UNREADABLE: Rule("It cannot be read."),
    Code.UNLISTED: Rule("The table of subjects leaves this person out."),
    Code.FLAGGED: Rule("Screening flagged it.", lifted_by=("good",)),
    Code.LIKE_REJECTED: Rule(
        "It may be a rejected scan in another form. Mark it good if it is sound.",
        lifted_by=("good",),
    ),
    Code.SUBJECT_CONFLICT: Rule("The evidence on whose scan it is conflicts."),
    Code.OTHER_SUBJECT: Rule("The same scan was sent for another person too."),
    Code.OTHER_VISIT: Rule("The same scan was sent for another visit too."),
    Code.HEAD_OF_TWO: Rule("The same head was sent for another person too.", lifted_by=("good",)),
    Code.OTHER_HEAD: Rule("This person's scans show more than one head.", lifted_by=("good",)),
    Code.MIRRORED: Rule("It is the mirror image of another scan of its head.", lifted_by=("good",)),
    Code.ODD_VISIT: Rule(
        "A scan of its visit shows another head, or is mirrored.", lifted_by=("good",)
    ),
    # Only an export makes these two.
    Code.FACE: Rule("It may show a face."),
    Code.OTHER_PART: Rule("It would join two parts of the split, by its head or its person."),
    Code.UNKNOWN_CLASS: Rule("Its label is unknown.", raised_by="unknown"),
    Code.CLASS_IN_DOUBT: Rule("Its class awaits review.", lifted_by=("class",)),
    Code.FAULTY_GEOMETRY: Rule("Slices are missing, or its geometry is in doubt."),
    Code.FAULTY_FILES: Rule("Its files have a fault, such as lost slices.", lifted_by=("good",)),
    Code.DAMAGED: Rule("Some of its slices could not be read.", lifted_by=("class",)),
    Code.NOT_JUDGED: Rule("Screening could not judge it.", lifted_by=("class", "good")),
}
"""The findings that stand in a scan's way, the gravest first. Any other is only a remark."""

REJECTIONS = (Code.MARKED_BAD, Code.FLAGGED)
"""The findings that say that the scan itself is bad."""

OF_FILES = (Code.FAULTY_GEOMETRY, Code.FAULTY_FILES)
"""The findings that come from the reader's doubts, which confirming a class does not end."""

OF_HEADS = (Code.HEAD_OF_TWO, Code.OTHER_HEAD, Code.MIRRORED)
"""The findings that come from comparing heads. Their detail is the other scan's path."""

IDENTITY = (
    *(Code.SUBJECT_CONFLICT, Code.OTHER_SUBJECT, Code.OTHER_VISIT),
    *(Code.HEAD_OF_TWO, Code.OTHER_HEAD, Code.ODD_VISIT),
)
"""The findings that doubt whose scan it is, or of which visit."""

_MEND_COPY = "Mark the wrong one bad, or give both one subject and site with --subjects."
_SENTENCES = {
    Code.OTHER_SUBJECT: f"The same scan is also {{}}, under another person. {_MEND_COPY}",
    Code.OTHER_VISIT: f"The same scan is also {{}}, under another visit. {_MEND_COPY}",
    Code.HEAD_OF_TWO: (
        "The same head is in {}, under another person. Mark the wrong one bad, give both one "
        "subject and site with --subjects, or mark it good."
    ),
    Code.OTHER_HEAD: (
        "It shows another head than {}, under the same person. Mark the wrong one bad, or this "
        "one good."
    ),
    Code.MIRRORED: (
        "Mirrored: its left and right are the other way round in {}. Mark the wrong one bad, or "
        "this one good."
    ),
    Code.ODD_VISIT: (
        "Its visit also has {}, which shows another head or is mirrored. See whether this scan "
        "has the same fault, and mark it good or bad."
    ),
    Code.FAULTY_GEOMETRY: "{} No geometry is made up: mend it, and scan again.",
    Code.FAULTY_FILES: "{} Mark it good to file it as it is.",
    Code.DAMAGED: "Some of its slices could not be read. {}",
}
_REMARKS = {Code.MISSING: "Its files were not found at the last scan."}


class Finding(NamedTuple):
    """One thing that is known of a scan.

    Attributes:
        detail: The path of another row, or the explanation of whatever made the finding.
    """

    code: Code
    detail: str | None = None

    @property
    def summary(self) -> str:
        """The finding in a sentence that holds no path, name or header text."""
        return RULES[self.code].summary if self.code in RULES else _REMARKS.get(self.code, "")

    @property
    def sentence(self) -> str:
        """The finding in full. It may hold a path."""
        return _SENTENCES.get(self.code, "{}").format(self.detail) if self.detail else self.summary


class Reviewable(Protocol):
    """The part of a row that decides whether its scan is usable."""

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What the model, screening and the other rows say of it."""

    @property
    def choices(self) -> frozenset[Choice]:
        """What people have decided of it."""


def obstacle(row: Reviewable, among: Collection[Code] = tuple(RULES)) -> Finding | None:
    """Return the gravest reason why a scan cannot be used, or None if it can.

    Args:
        among: Heed only these findings, to ask a narrower question.
    """
    found, choices = {each.code: each for each in row.findings}, row.choices
    for code, rule in RULES.items():
        stands = code in found or rule.raised_by in choices
        if stands and code in among and choices.isdisjoint(rule.lifted_by):
            return found.get(code, Finding(code))
    return None
