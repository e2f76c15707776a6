"""The likelihood of each label, given how a scan was acquired. No typed name is read."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from scansift.classes import CLASSES, CORE, NON_HEAD
from scansift.judge.facts import FIELDS, Facts, read_facts
from scansift.judge.likelihood import Likelihood, Weights, likeliest, scaled
from scansift.judge.rules import rules, stated
from scansift.judge.weighing import Weighing
from scansift.judge.words import HEAD, body_part_in, has
from scansift.records import UNKNOWN

_BESIDE_THE_HEAD = r"\w*spine|neck\w*|whole ?body"


def physics_likelihood(
    header: Mapping[str, Any], volumes: int | None = None, weighing: Weighing | None = None
) -> Likelihood | None:
    """Weigh a header's acquisition facts, or return None if it has none.

    T1w and T1w-post always come out equal, since no timing shows contrast agent.

    Args:
        header: Under BIDS names and units, as in `Scan.header`.
        volumes: How many the scan has, if that is known.
    """
    fields = tuple((key, _hashable(header[key])) for key in FIELDS if key in header)
    return _likelihood(fields, volumes, weighing or Weighing.textbook()) if fields else None


def _hashable(value: object) -> object:
    """Make a header's value fit to be a cache key. One of another type counts as absent."""
    if isinstance(value, list | tuple):
        return tuple(each for each in value if isinstance(each, str | int | float))
    return value if isinstance(value, str | int | float) else None


@lru_cache(maxsize=1024)
def _likelihood(
    fields: tuple[tuple[str, object], ...], volumes: int | None, weighing: Weighing
) -> Likelihood | None:
    facts = read_facts(dict(fields), volumes)
    labels = [label for label, each in CLASSES.items() if facts.modality.upper() in each.modalities]
    is_outright = bool(labels) and NON_HEAD not in labels
    start, cues = (dict.fromkeys(labels, 1.0), []) if is_outright else _product(facts, weighing)
    by_timings = not (start or cues) and facts.te is not None
    if not (start or cues):
        start, cues = _acquisition(facts, labels, weighing)
    capture, part = stated("capture", facts)[:1], body_part_in(facts.body_part, stated=True)
    if not (start or cues):
        if not capture and part in (None, HEAD):
            return None
        cues = ["uninformed"]
    likely = weighing.weights(cues := cues + capture, start)
    # Scans are cut down and stacked for many reasons, so the count only chooses among equals.
    likely = scaled(likely, weighing.weights(stated("volumes", facts), dict.fromkeys(likely, 1)))
    floor = weighing.weights(["other sequence"])
    likely = {label: max(likely.get(label, 0), floor[label]) for label in labels or floor} | {
        label: each for label, each in likely.items() if each > floor[label]
    }
    weights = weighing.weights(["other modality", "no label", "either T1"], likely)
    leading = likeliest(weights | {NON_HEAD: 0}, weighing.clear_lead)
    statement = _statement(leading, cues, facts.modality, by_timings)
    if not is_outright:
        other = "near the head" if has(_BESIDE_THE_HEAD, facts.body_part) else "other part"
        body = ["any part", *([] if part is None else ["head" if part == HEAD else other])]
        weights = weighing.weights(body, weights)
        if part not in (None, HEAD) and weights[NON_HEAD] == max(weights.values()):
            statement = f"The header names another body part ({part})"
    leading = likeliest(weights, weighing.clear_lead)
    return Likelihood("physics", tuple(cues), weights, leading, statement)


def _product(facts: Facts, weighing: Weighing) -> tuple[Weights, list[str]]:
    """Return the starting weights and the cues, if the header says outright what the image is."""
    if facts.modality != "mr" or "phase" not in facts.components:
        return {}, stated("product", facts)[:1]
    source = weighing.weights(_sequence(facts))
    if list(source) == ["fieldmap"]:  # a sequence that serves for nothing else
        return {}, ["phase of a field map"]
    return {"fieldmap": 0 if facts.planar else source.get("fieldmap", not source)}, ["phase"]


def _acquisition(facts: Facts, labels: list[str], weighing: Weighing) -> tuple[Weights, list[str]]:
    """Return the same for the acquisition, and for what may have been computed from it."""
    if not labels:
        return {}, []
    start: Weights = {}
    cues = stated("acquisition", facts)[:1]
    if not cues and (cues := _sequence(facts)):
        cues += stated("component", facts)
    elif not cues:
        uninformed = weighing.weights(["uninformed"])
        start = {label: uninformed[label] for label in (*labels, UNKNOWN)}
    return start, cues + stated("origin", facts)[:1] + stated("relative", facts)


def _sequence(facts: Facts) -> list[str]:
    """List the MR sequence that a header states, or else all those that its timings fit."""
    is_timed = facts.te or facts.ti or facts.planar or (facts.echo and facts.tr)
    fitting = (rule.cue for rule in rules()["sequence"] if is_timed and rule.fits(facts))
    return stated("sequence", facts)[:1] or list(fitting)


def _statement(leading: tuple[str, ...], cues: list[str], modality: str, by_timings: bool) -> str:
    """Word what the header suggests, as the start of a sentence."""
    for rule in (*rules()["product"], *rules()["acquisition"]):
        if rule.says and rule.cue in cues and len(leading) == 1:
            return f"The header {rule.says}"
    if len(leading) > len(CORE) / 2 or set(leading) == {"FDG-PET", "PET"}:
        return f"The header says {'PET' if modality == 'pt' else modality.upper()}"
    called = [CLASSES[label].called for label in leading]
    listed = " or ".join([*called[:2], "the like"] if called[3:] else called)
    return f"The header's timings say {listed}" if by_timings else f"The header says {listed}"
