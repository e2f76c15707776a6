"""The testimony of a scan's names: its file's, and its series'."""

from functools import lru_cache

from scansift.classes import CLASSES, LABELS
from scansift.judge.agent import Stated, agent
from scansift.judge.body import HEAD, SOME_SCAN, body_part_in, with_body_part
from scansift.judge.testimony import T1, T1_POST, Testimony, leaders
from scansift.judge.words import hinted_in, labels_in, names_of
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
    if not labels and part in (None, HEAD):
        return None
    odds = _label_odds(labels, _MISNAMED if named else _MISHINTED) if labels else dict(SOME_SCAN)
    if T1 in labels:
        odds[T1], odds[T1_POST] = _BY_AGENT[stated]
    weighed = with_body_part(odds, part, head=_PHANTOM, other=_OTHER_PART)
    return Testimony.of(weighed, _says(leaders(weighed), stated))


def _named(names: tuple[str, ...]) -> tuple[str, ...]:
    """Go by the first telling name, unless a later one shows that the scan is an accessory."""
    found = [labels for labels in map(labels_in, names) if labels]
    return next((each for each in found if CLASSES[each[0]].accessory), found[0] if found else ())


def _label_odds(labels: tuple[str, ...], otherwise: float) -> dict[str, float]:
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
