"""The likelihood of each label, given the names of a scan's file and series."""

from functools import lru_cache

from scansift.classes import CLASSES, LABELS, T1, T1_POST
from scansift.judge.body import HEAD, UNINFORMED, body_part_in, with_body_part
from scansift.judge.contrast import Contrast, contrast_evidence
from scansift.judge.likelihood import Likelihood, likeliest
from scansift.judge.words import hinted_in, labels_in, names_of
from scansift.records import UNKNOWN, Scan

# The likelihood of a name for scans of other labels, where it is 1 for the label that it gives.
_MISNAMED = 0.005
_WRONG_HINT = 0.05
_INHERITED = 0.15  # as a map bears the name of its source
_OTHER_KIND = 0.05  # a scan of no label, under a label's name
_OTHER_PART = 0.03
_PHANTOM = 0.1  # what is no head, under a name that says head
_BY_CONTRAST = {  # T1w, and T1w-post
    Contrast.GIVEN: (0.1, 1),
    Contrast.NOT_GIVEN: (1, 0.05),
    Contrast.OMITTED: (1, 0.35),
    Contrast.UNKNOWN: (1, 1),
}


def name_likelihood(scan: Scan) -> Likelihood | None:
    """Weigh a scan's file name and its series' name, or return None if they tell nothing."""
    return _likelihood(names_of(scan), contrast_evidence(scan).stated)


@lru_cache(maxsize=1024)
def _likelihood(names: tuple[str, ...], stated: Contrast) -> Likelihood | None:
    named = _named(names)
    labels = named or next(filter(None, map(hinted_in, names)), ())
    part = next(filter(None, map(body_part_in, names)), None)
    if not labels and part in (None, HEAD):
        return None
    weights = (
        _label_weights(labels, _MISNAMED if named else _WRONG_HINT) if labels else dict(UNINFORMED)
    )
    if T1 in labels:
        weights[T1], weights[T1_POST] = _BY_CONTRAST[stated]
    weighed = with_body_part(weights, part, head=_PHANTOM, other=_OTHER_PART)
    return Likelihood.of(weighed, _statement(likeliest(weighed), stated))


def _named(names: tuple[str, ...]) -> tuple[str, ...]:
    """Return the labels of the first informative name, or of a later one for an accessory."""
    found = [labels for labels in map(labels_in, names) if labels]
    return next((each for each in found if CLASSES[each[0]].accessory), found[0] if found else ())


def _label_weights(labels: tuple[str, ...], otherwise: float) -> dict[str, float]:
    weights = dict.fromkeys(LABELS, otherwise) | {UNKNOWN: _OTHER_KIND}
    for label, each in CLASSES.items():
        if label in labels:
            weights[label] = 1
        elif not set(each.named_after).isdisjoint(labels):
            weights[label] = _INHERITED
    return weights | {T1_POST: weights[T1]}


def _statement(leading: list[str], stated: Contrast) -> str:
    if leading == [T1] and stated is not Contrast.NOT_GIVEN:
        return "Named T1"
    called = " or ".join(CLASSES[label].called for label in leading[:3])
    return f"Named {called}" if called.startswith(leading[0]) else f"Named as {called}"
