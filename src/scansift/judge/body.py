"""Find the body part that a header names, and weigh the labels by it."""

from scansift.classes import CLASSES, LABELS, NON_HEAD
from scansift.judge.likelihood import Weights
from scansift.judge.words import has, whole

HEAD = "head"

UNINFORMED: Weights = {label: 0.3 if CLASSES[label].any_body_part else 1 for label in LABELS}
"""The weights where little but the body part is known. A mask or a localizer usually says more."""

_ACCESSORY_WEIGHT = 0.15  # A localizer of the knee is a localizer first.
_HEAD = (
    r"(whole)?brain\w*|head\w*|skull|cran[ei]\w*|cereb\w*|cerv(eau|ello)|en[ck]e(f|ph)al\w*|"
    r"(ge)?hirn|kopf|scha?e?del|tete|beyin|orbits?|iac|sella|pituitary|circle ?of ?willis"
)


def body_part_in(words: str, *, stated: bool = False) -> str | None:
    """Return HEAD, the word for another part, or None if there is neither or there are both.

    Args:
        stated: Whether the words are meant as a body part. In a name, "hand" may be a task.
    """
    if not words:
        return None
    body = CLASSES[NON_HEAD]
    other = whole("|".join(body.words + body.hints if stated else body.words)).search(words)
    if has(_HEAD, words):
        return None if other or "neck" in words else HEAD
    return other[0] if other else None


def with_body_part(weights: Weights, part: str | None, *, head: float, other: float) -> Weights:
    """Add `non-head`, which any scan of the head could also be, and weigh the body part.

    Args:
        part: As `body_part_in` gives it.
        head: The weight of `non-head`, where the part is said to be the head.
        other: The weight of a head scan, where another part is named.
    """
    of_head = {label: each for label, each in weights.items() if not CLASSES[label].any_body_part}
    non_head = max(
        *of_head.values(),
        _ACCESSORY_WEIGHT * weights["localizer"],
        _ACCESSORY_WEIGHT * weights["MIP"],
    )
    if part in (None, HEAD):
        return {**weights, NON_HEAD: non_head * (head if part else 1)}
    lowered = {label: each * other for label, each in of_head.items()}
    return {**weights, **lowered, NON_HEAD: non_head}
