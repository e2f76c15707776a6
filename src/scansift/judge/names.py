"""The likelihood of each label, given the names of a scan's file and series."""

from functools import lru_cache

from scansift.classes import CLASSES, T1
from scansift.judge.contrast import Contrast, contrast_evidence
from scansift.judge.likelihood import Likelihood, likeliest
from scansift.judge.weighing import Weighing
from scansift.judge.words import HEAD, body_part_in, hinted_in, labels_in, names_of
from scansift.records import Scan


def name_likelihood(scan: Scan, weighing: Weighing | None = None) -> Likelihood | None:
    """Weigh a scan's file name and its series' name, or return None if they tell nothing."""
    stated = contrast_evidence(scan).stated
    return _likelihood(names_of(scan), stated, weighing or Weighing.textbook())


@lru_cache(maxsize=1024)
def _likelihood(names: tuple[str, ...], stated: Contrast, weighing: Weighing) -> Likelihood | None:
    named = _named(names)
    labels = named or next(filter(None, map(hinted_in, names)), ())
    part = next(filter(None, map(body_part_in, names)), None)
    if not labels and part in (None, HEAD):
        return None
    how = "name" if named else "hint"
    cues = tuple(f"{how} {label}" for label in labels)
    found = [f"wrong {how}", *cues, "either T1"] if labels else ["uninformed"]
    found += [f"agent {stated.name.lower()}"] if T1 in labels else []
    found += [
        "any part",
        *([f"name of {'head' if part == HEAD else 'other part'}"] if part else []),
    ]
    weights = weighing.weights(found)
    leading = likeliest(weights, weighing.clear_lead)
    return Likelihood("names", cues, weights, leading, _statement(leading, stated))


def _named(names: tuple[str, ...]) -> tuple[str, ...]:
    """Return the labels of the first informative name, or of a later one for an accessory."""
    found = [labels for labels in map(labels_in, names) if labels]
    return next((each for each in found if CLASSES[each[0]].accessory), found[0] if found else ())


def _statement(leading: tuple[str, ...], stated: Contrast) -> str:
    if leading == (T1,) and stated is not Contrast.NOT_GIVEN:
        return "Named T1"
    called = " or ".join(CLASSES[label].called for label in leading[:3])
    return f"Named {called}" if called.startswith(leading[0]) else f"Named as {called}"
