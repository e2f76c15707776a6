"""The body part that a header names, and what it does to the odds of each label."""

from scansift.classes import CLASSES, LABELS
from scansift.judge.testimony import NON_HEAD, Odds
from scansift.judge.words import has, whole

HEAD = "head"

SOME_SCAN: Odds = {label: 0.3 if CLASSES[label].any_body_part else 1 for label in LABELS}
"""The odds where little but the body part is known. A mask or a localizer usually says more."""

_YIELDS = 0.15  # A localizer of the knee is a localizer first.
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


def with_body_part(odds: Odds, part: str | None, *, head: float, other: float) -> Odds:
    """Add `non-head`, which any scan of the head could also be, and weigh the body part.

    Args:
        part: As `body_part_in` gives it.
        head: The odds of `non-head`, where the part is said to be the head.
        other: The odds of a head scan, where another part is named.
    """
    of_head = {label: each for label, each in odds.items() if not CLASSES[label].any_body_part}
    non_head = max(*of_head.values(), _YIELDS * odds["localizer"], _YIELDS * odds["MIP"])
    if part in (None, HEAD):
        return {**odds, NON_HEAD: non_head * (head if part else 1)}
    return {**odds, **{label: each * other for label, each in of_head.items()}, NON_HEAD: non_head}
