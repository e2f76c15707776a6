"""The testimony of a scan's names: its file's, and its series'."""

from functools import lru_cache

from scansift.classes import CLASSES, LABELS
from scansift.judge.agent import Stated, agent
from scansift.judge.testimony import NON_HEAD, T1, T1_POST, Testimony, leaders
from scansift.judge.words import body_part_in, hinted_in, labels_in, names_of
from scansift.records import UNKNOWN, Scan

# How readily a scan bears a name, against one of the label that the name gives.
_MISNAMED = 0.005
_MISHINTED = 0.05
_INHERITED = 0.15  # as a map bears the name of its source
_OTHER_KIND = 0.05  # a scan of no label, under a label's name
_OTHER_PART = 0.03
_PHANTOM = 0.1  # what is no head, under a name that says head
_BY_AGENT = {  # T1w, and T1w-post
    Stated.GIVEN: (0.1, 1),
    Stated.NOT_GIVEN: (1, 0.05),
    Stated.OMITTED: (1, 0.35),
    Stated.UNKNOWN: (1, 1),
}


def names(scan: Scan) -> Testimony | None:
    """Weigh a scan's file name and its series' name, or return None if they tell nothing."""
    return _weigh(names_of(scan), agent(scan).stated)


@lru_cache(maxsize=1024)
def _weigh(names: tuple[str, ...], stated: Stated) -> Testimony | None:
    named = _named(names)
    labels = named or next(filter(None, map(hinted_in, names)), ())
    part = next(filter(None, map(body_part_in, names)), None)
    if not labels and part in (None, "head"):
        return None
    odds = _label_odds(labels, _MISNAMED if named else _MISHINTED)
    if T1 in labels:
        odds[T1], odds[T1_POST] = _BY_AGENT[stated]
    odds = with_body_part(odds, part, head=_PHANTOM, other=_OTHER_PART)
    return Testimony.of(odds, _says(leaders(odds), stated))


def with_body_part(
    odds: dict[str, float], part: str | None, *, head: float, other: float
) -> dict[str, float]:
    """Add `non-head`, which any scan of the head could also be, and weigh the body part.

    Args:
        part: As `body_part_in` gives it.
        head: The odds of `non-head`, where the part is said to be the head.
        other: The odds of a head scan, where another part is named.
    """
    anywhere = {label for label, each in CLASSES.items() if each.any_body_part}
    of_head = max(odds[label] for label in odds if label not in anywhere)
    # A localizer of the knee is a localizer first.
    non_head = max(of_head, _INHERITED * odds["localizer"], _INHERITED * odds["MIP"])
    if part in (None, "head"):
        return odds | {NON_HEAD: non_head * (head if part else 1)}
    lessened = {label: odds[label] * other for label in odds if label not in anywhere}
    return odds | lessened | {NON_HEAD: non_head}


def _named(names: tuple[str, ...]) -> tuple[str, ...]:
    """Go by the first telling name, unless a later one shows that the scan is an accessory."""
    found = [labels for labels in map(labels_in, names) if labels]
    return next((each for each in found if CLASSES[each[0]].accessory), found[0] if found else ())


def _label_odds(labels: tuple[str, ...], otherwise: float) -> dict[str, float]:
    if not labels:  # only a body part is named
        return {label: _INHERITED if CLASSES[label].any_body_part else 1 for label in LABELS}
    odds = dict.fromkeys(LABELS, otherwise) | {UNKNOWN: _OTHER_KIND}
    for label, each in CLASSES.items():
        if label in labels:
            odds[label] = 1
        elif not set(each.named_after).isdisjoint(labels):
            odds[label] = _INHERITED
    return odds | {T1_POST: odds[T1]}


def _says(leading: list[str], stated: Stated) -> str:
    if leading == [T1] and stated is not Stated.NOT_GIVEN:
        return "Named T1"
    called = " or ".join(CLASSES[label].called for label in leading[:3])
    return f"Named {called}" if called.startswith(leading[0]) else f"Named as {called}"
