"""What one witness says of a scan: a chance for every label."""

from collections.abc import Mapping
from dataclasses import dataclass

from scansift.classes import LABELS
from scansift.records import UNKNOWN

T1, T1_POST, NON_HEAD = "T1w", "T1w-post", "non-head"

Odds = Mapping[str, float]
"""How readily each label gives rise to what was seen, with 1 for the readiest."""

_CLEAR_LEAD = 2.5  # A label is suggested if it is this many times as likely as the next.


@dataclass(frozen=True, slots=True)
class Testimony:
    """A likelihood under a flat prior: labels that the witness cannot tell apart are equal.

    Attributes:
        chances: For every built-in label, `unknown` too. They sum to 1, and none is 0.
        says: The start of a sentence for a row's `reason`, such as "Named FLAIR".
    """

    __test__ = False  # or pytest would take it for a class of tests

    chances: Mapping[str, float]
    says: str

    @classmethod
    def of(cls, odds: Odds, says: str) -> "Testimony":
        """Make chances of odds that cover every label."""
        total = sum(odds.values())
        return cls({label: odds[label] / total for label in LABELS}, says)

    @property
    def label(self) -> str | None:
        """The one label that it suggests, if there is one."""
        leading = leaders(self.chances)
        return leading[0] if len(leading) == 1 and leading != [UNKNOWN] else None

    def support(self, label: str) -> float:
        """Return a label's chance against the likeliest one's: 1 if no other fits better."""
        return self.chances[label] / max(self.chances.values())


def leaders(odds: Odds) -> list[str]:
    """List the labels that are about as likely as the likeliest, in order.

    Most evidence says nothing of the body part or of contrast agent. So `non-head` counts only if
    it is ahead of all others, and of T1w and T1w-post only the likelier counts.
    """
    rivals = {label: odds[label] for label in odds if label != NON_HEAD}
    del rivals[T1 if odds[T1_POST] > odds[T1] else T1_POST]
    best = max(rivals.values())
    if odds[NON_HEAD] >= best * _CLEAR_LEAD:
        return [NON_HEAD]
    close = (label for label in rivals if rivals[label] * _CLEAR_LEAD > best)
    return sorted(close, key=lambda label: -rivals[label])
