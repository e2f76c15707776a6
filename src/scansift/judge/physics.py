"""The testimony of how a scan was acquired and computed. No name that a person typed is read."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from scansift.classes import CLASSES, CORE, LABELS
from scansift.judge.body import HEAD, SOME_SCAN, body_part_in, with_body_part
from scansift.judge.facts import FIELDS, Facts, read_facts
from scansift.judge.sequences import acquired
from scansift.judge.testimony import NON_HEAD, T1, T1_POST, Odds, Testimony, leaders
from scansift.judge.words import has
from scansift.records import UNKNOWN

# How readily a scan bears a header, against one of the label that the header suggests.
_OTHER_MODALITY = 0.0003
_OTHER_SEQUENCE = 0.003
_OTHER_KIND = 0.05  # a scan of no label
_PHANTOM = 0.3  # what is no head, under a header that says head
_OTHER_PART = 0.04
_NEAR_THE_HEAD = 0.15  # one exam often covers brain and spine, under the first one's body part

_BESIDE_THE_HEAD = r"\w*spine|neck|whole ?body"
_LONGEST_LABELLED_ECHO_MS = 21
_MODALITIES = {"PET": "PT", "PETMR": "PT", "PETCT": "PT", "MRI": "MR"}
_SECONDARY_CAPTURES = ("1.2.840.10008.5.1.4.1.1.7", "1.2.840.10008.5.1.4.1.1.7.4")
_FDG = r"\w*fdg|flu\w*glucose|\w*deoxy ?(d )?glucose"
_NOT_FLUORINE = "c ?11|11 ?c|o ?15|15 ?o|ga ?68|68 ?ga|carbon|oxygen|gallium"
_NO_TRACER = r"\d+|f|f18|fluorine|unknown|other|none|n|a|na|solution|not|specified|tracer"

# What ImageType says that the scanner made of its data. The first that matches counts.
_PRODUCTS: tuple[tuple[str, Odds], ...] = (
    ("screen ?(save|shot)|dose (info|report)|protocol|vrt", {"picture": 1, "MIP": 0.3, "map": 0.1}),
    ("localizer|scout|topogram", {"localizer": 1, "X-ray": 0.1}),
    ("mip|mnip|minip|(max|min) ip|pjn", {"MIP": 1, "SWI": 0.1, "MRA": 0.1}),
    ("field ?map(hz)?|b0 (map|b0)", {"fieldmap": 1}),
    ("asl", {"ASL": 1, "map": 0.05}),
    ("eadc|exp|sub|subtraction|r?(el)?cb[fv]|mtt|ttp|tmax|ttest|glm", {"map": 1, "ASL": 0.1}),
    ("(t1|t2|r2|star|angle|b1|t2star) ?map", {"map": 1, UNKNOWN: 0.2}),
    ("adc", {"ADC": 1, "DWI": 0.02, "map": 0.02}),
    ("fa|diffusion aniso", {"FA": 1, "map": 0.05}),
    ("tensor", {"map": 1, "DWI": 1, "FA": 0.3, UNKNOWN: 1}),
    ("tracew|isodwi|diffusion iso", {"DWI": 1}),
    ("uni", {T1: 1, "MP2RAGE": 0.1}),
    ("swi|sw m", {"SWI": 1, "MIP": 0.05}),
)
_PHASE = "p|(?<!in )(?<!opp )(?<!out )(?<!of )phase(?! contrast m)"
# The odds that a computed image keeps its source's header, by the first value of ImageType.
_COMPUTED = {"original": 0.02, "derived": 0.35}
_COMPUTED_UNSTATED = 0.1


def physics(header: Mapping[str, Any], volumes: int | None = None) -> Testimony | None:
    """Weigh a header's acquisition facts, or return None if it has none.

    T1w and T1w-post always come out equal, since no timing shows contrast agent.

    Args:
        header: Under BIDS names and units, as in `Scan.header`.
        volumes: How many the scan has, if that is known.
    """
    protocol = tuple((key, _hashable(header[key])) for key in FIELDS if key in header)
    return _weigh(protocol, volumes) if protocol else None


def _hashable(value: object) -> object:
    if isinstance(value, list | tuple):
        return tuple(each for each in value if isinstance(each, str | int | float))
    return value if isinstance(value, str | int | float) else None


@lru_cache(maxsize=1024)
def _weigh(protocol: tuple[tuple[str, object], ...], volumes: int | None) -> Testimony | None:
    facts = read_facts(dict(protocol))
    modality = modality_of(facts)
    kinds = [label for label, each in CLASSES.items() if modality in each.modalities]
    part = body_part_in(facts.body_part, stated=True)
    likely = _stated(facts, modality, kinds)
    by_timings = not likely and facts.te_ms is not None
    likely = likely or _inferred(facts, modality, kinds)
    if facts.sop_class in _SECONDARY_CAPTURES:
        likely = _as_captured(likely or SOME_SCAN, facts)
    if not likely and part in (None, HEAD):
        return None
    odds = dict.fromkeys(LABELS, _OTHER_MODALITY if kinds else _OTHER_SEQUENCE)
    odds |= dict.fromkeys(kinds, _OTHER_SEQUENCE) | {UNKNOWN: _OTHER_KIND}
    odds |= _by_volumes(likely or SOME_SCAN, volumes)
    odds[T1_POST] = odds[T1]
    says = _says(leaders(odds | {NON_HEAD: 0}), modality, by_timings)
    if kinds and NON_HEAD not in kinds:
        return Testimony.of(odds, says)
    other = _NEAR_THE_HEAD if has(_BESIDE_THE_HEAD, facts.body_part) else _OTHER_PART
    weighed = with_body_part(odds, part, head=_PHANTOM, other=other)
    if part not in (None, HEAD) and weighed[NON_HEAD] == max(weighed.values()):
        says = f"The header names another body part ({part})"
    return Testimony.of(weighed, says)


def modality_of(facts: Facts) -> str:
    """Return DICOM's code. Many sidecars have none, but only one modality has their fields."""
    if facts.modality not in ("", "OT", "SC"):
        return _MODALITIES.get(facts.modality, facts.modality)
    if facts.tracer or facts.nuclide:
        return "PT"
    return "MR" if facts.te_ms or facts.tr_ms or facts.echo or facts.largest_b else ""


def _stated(facts: Facts, modality: str, kinds: list[str]) -> Odds:
    """Return the labels that the modality or ImageType gives outright, if either does."""
    if kinds and NON_HEAD not in kinds:
        return dict.fromkeys(kinds, 1)
    if modality == "MR" and has(_PHASE, facts.image_type):
        source = acquired(facts)
        if list(source) == ["fieldmap"]:  # a sequence that serves for nothing else
            return {"fieldmap": 1, "phase": 0.2}
        fieldmap = 0 if facts.planar else source.get("fieldmap", 0 if source else 1)
        return {"phase": 1, "fieldmap": max(fieldmap, 0.1), "SWI": 0.03}
    return next((odds for words, odds in _PRODUCTS if has(words, facts.image_type)), {})


def _inferred(facts: Facts, modality: str, kinds: list[str]) -> Odds:
    """Return the labels that such an acquisition gives, or what is computed from it."""
    odds: Odds
    match modality:
        case "MR":
            odds = _magnetic(facts) or {label: SOME_SCAN[label] for label in (*kinds, UNKNOWN)}
        case "PT":
            odds = _tracer(facts)
        case "CT":
            odds = {"CT": 1}
        case "NM":
            odds = {"SPECT": 1}
        case _:
            return {}
    return _with_computed(odds, facts.image_type)


def _as_captured(odds: Odds, facts: Facts) -> Odds:
    """Some programs export whole scans as secondary captures, but those keep their timings."""
    if facts.te_ms or facts.modality not in ("", "OT", "SC", "MR", "CT"):
        return {"picture": 0.3, **odds}
    return {label: each * 0.3 for label, each in odds.items()} | {"picture": 1}


def _magnetic(facts: Facts) -> Odds:
    if has("perfusion", facts.image_type):  # by labelling, or with agent
        is_labelled = facts.is_labelled or (facts.te_ms or 0) < _LONGEST_LABELLED_ECHO_MS
        others = dict.fromkeys(("map", UNKNOWN), 0.2 if is_labelled else 1)
        return {"ASL": 1 if is_labelled else 0.5, "BOLD": 0.05, T1: 0.05, **others}
    odds = dict(acquired(facts))
    if odds and has("i|imaginary", facts.image_type):
        odds[UNKNOWN] = 1
    if "SBRef" in odds and has("mb", facts.image_type):
        odds["SBRef"] = 0.03
    if odds and facts.echo != "spin" and not has("m|magnitude", facts.image_type):
        odds["phase"] = 0.1 * max(odds.values())  # GE marks it only in a private tag
    return odds


def tracer_of(facts: Facts) -> str:
    """Return the tracer's name without its nuclide, or an empty text if none is named."""
    if has(_FDG, facts.tracer):
        return "fdg"
    return " ".join(word for word in facts.tracer.split() if not has(_NO_TRACER, word))


def _tracer(facts: Facts) -> Odds:
    if has(_FDG, facts.tracer):  # which scanners also write when the tracer is not on their list
        return {"FDG-PET": 1, "PET": 0.03}
    is_named = bool(tracer_of(facts))
    return {"PET": 1, "FDG-PET": 0.02 if is_named or has(_NOT_FLUORINE, facts.nuclide) else 1}


def _with_computed(odds: Odds, image_type: str) -> Odds:
    """Allow for images that were computed from such a scan, and do not say what they are."""
    kept = _COMPUTED.get(image_type.partition(" ")[0], _COMPUTED_UNSTATED) * max(odds.values())
    of_diffusion = min(1, 4 * kept) * odds.get("DWI", 0)
    computed = {
        "map": max(kept, of_diffusion),
        "mask": kept / 5,
        "ADC": of_diffusion,
        "FA": of_diffusion,
        # Philips calls a reformat a projection too.
        "MIP": 1 if "projection" in image_type else kept * max(0.3, 2 * odds.get("MRA", 0)),
    }
    raised = {label: each for label, each in computed.items() if each > odds.get(label, 0)}
    return {**odds, **{label: each for label, each in raised.items() if each > _OTHER_SEQUENCE}}


def _by_volumes(odds: Odds, volumes: int | None) -> dict[str, float]:
    if volumes is None:
        factors: Odds = {}
    elif volumes == 1:
        factors = {"BOLD": 0.5}  # a mean, or one volume of a run
    elif volumes <= 10:
        factors = {"SBRef": 0.05, "ADC": 0.2, "FA": 0.2}
    else:
        factors = dict.fromkeys(("SBRef", "ADC", "FA", "fieldmap", "T2w", "FLAIR", "PD"), 0.03)
    # Scans are cut down and stacked for many reasons, so the count only chooses among equals.
    weighed = {label: each * factors.get(label, 1) for label, each in odds.items()}
    scale = max(odds.values()) / max(weighed.values())
    return {label: max(each * scale, _OTHER_MODALITY) for label, each in weighed.items()}


def _says(leading: list[str], modality: str, by_timings: bool) -> str:
    if leading == ["PET"]:
        return "The header names a tracer other than FDG"
    if len(leading) > len(CORE) / 2 or set(leading) == {"FDG-PET", "PET"}:
        return f"The header says {'PET' if modality == 'PT' else modality}"
    called = [CLASSES[label].called for label in leading]
    listed = " or ".join([*called[:2], "the like"] if called[3:] else called)
    return f"The header's timings say {listed}" if by_timings else f"The header says {listed}"
