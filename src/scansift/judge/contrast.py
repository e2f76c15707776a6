"""Read what a scan's names and header state of contrast agent. Only pixels can show it."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from pathlib import PurePath
from typing import Any, Literal

from scansift.classes import T1, T1_POST
from scansift.judge.words import WORDS, has, labels_in, names_of, split_words, whole
from scansift.records import Scan

AgentOrder = Literal["before", "after"]
"""When a scan was taken, against the first series of its study that had contrast agent."""


class Contrast(Enum):
    """Whether contrast agent is said to have been given."""

    GIVEN = auto()
    NOT_GIVEN = auto()
    OMITTED = auto()  # by a name that says T1
    UNKNOWN = auto()


@dataclass(frozen=True, slots=True)
class ContrastEvidence:
    """What is stated of contrast agent, with the start of a sentence that gives the source."""

    stated: Contrast
    statement: str = ""
    order: AgentOrder | None = None

    @property
    def label_by_order(self) -> str | None:
        """The label that the visit suggests, unless the scan's own header or names speak."""
        if self.order is None or self.stated in (Contrast.GIVEN, Contrast.NOT_GIVEN):
            return None
        return T1 if self.order == "before" else T1_POST

    def objection(self, label: str | None, *, is_sure: bool = True) -> str | None:
        """Return the reason for `review`, if a label contradicts what is stated or the visit."""
        if label == T1:
            seen = "no contrast agent is visible" if is_sure else "it may have no contrast agent"
            is_denied = self.stated is Contrast.GIVEN
        elif label == T1_POST:
            seen = "contrast agent is visible" if is_sure else "it may have contrast agent"
            is_denied = self.stated in (Contrast.NOT_GIVEN, Contrast.OMITTED)
        else:
            return None
        if is_denied:
            return f"{self.statement}, but {seen}."
        if self.label_by_order not in (None, label):
            return f"Taken {self.order} the study's first series with contrast agent, but {seen}."
        return None

    def note(self, label: str | None, *, is_sure: bool = True) -> str | None:
        """Return a note on agent that the header leaves open. It changes no status."""
        if label and label == self.label_by_order and not is_sure:
            return f"Taken {self.order} the study's first series with contrast agent."
        if label == T1_POST and self.stated is Contrast.UNKNOWN and self.statement:
            seen = "Contrast agent is visible" if is_sure else "It may have contrast agent"
            return f"{seen}, though {self.statement}."
        return None


def contrast_evidence(scan: Scan) -> ContrastEvidence:
    """Read what is stated of contrast agent: in a scan's names, or else in its tags."""
    names = names_of(scan)
    named_t1 = next(filter(None, map(labels_in, names)), ()) == (T1,)
    # Pipelines pick BIDS files by name alone, so no sidecar excuses a name without "ce-".
    is_bids = named_t1 and scan.format != "dicom" and PurePath(scan.path).name.startswith("sub-")
    stated = next(filter(None, map(_stated_in, names[:1] if is_bids else names)), None)
    if stated is Contrast.GIVEN:
        return ContrastEvidence(stated, "Named T1w-post" if named_t1 else "Named as with contrast")
    if stated is Contrast.NOT_GIVEN:
        return ContrastEvidence(stated, "Named T1" if named_t1 else "Named as without contrast")
    if stated is Contrast.UNKNOWN:
        return ContrastEvidence(stated)
    if not is_bids and is_tagged(scan.header):
        return ContrastEvidence(Contrast.GIVEN, "The header says T1w-post")
    if named_t1:
        return ContrastEvidence(Contrast.OMITTED, "Named T1")
    unrecorded = "the header does not record it" if scan.header else ""
    return ContrastEvidence(Contrast.UNKNOWN, unrecorded)


@lru_cache(maxsize=1024)
def _stated_in(name: str) -> Contrast | None:
    """Read one name. It is UNKNOWN if it says both, as the name of a whole exam does."""
    if has(WORDS["both"], name):
        return Contrast.UNKNOWN
    rest = whole(WORDS["other_contrast"]).sub("", name)
    denied = given = False
    scripts = [("denied", "given"), ("denied_non_latin", "agent_non_latin")]
    for denial, mention in scripts[:1] if name.isascii() else scripts:
        rest, denials = whole(WORDS[denial]).subn("", rest)
        denied, given = denied or denials > 0, given or has(WORDS[mention], rest)
    if given:
        return Contrast.UNKNOWN if denied else Contrast.GIVEN
    return Contrast.NOT_GIVEN if denied else None


def is_tagged(header: Mapping[str, Any]) -> bool:
    """Say whether a contrast tag holds more than a placeholder or a way of typing "none"."""
    tags = (header.get(f"ContrastBolus{each}") for each in ("Agent", "Ingredient"))
    placeholders = whole(f"{WORDS['no_agent']}|{WORDS['amount']}")
    return any(
        not whole(WORDS["empty_tag"]).fullmatch(words)
        and not has(WORDS["without"], words.partition(" ")[0])
        and _stated_in(words) is not Contrast.NOT_GIVEN
        and not (has(WORDS["no_agent"], words) and not placeholders.sub("", words).strip())
        for words in (split_words(str(tag).replace("*", "x")) for tag in tags if tag)
    )
