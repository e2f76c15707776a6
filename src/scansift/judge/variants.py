"""Read from a scan's header and names how it was acquired, and how it differs from a plain scan.

Which rules a scan meets does not depend on its class, so a row stores that. Its `variants` are
those of the rules that apply to the class that it has at the moment.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any

import msgspec

from scansift.io.names import split_suffix
from scansift.judge.contrast import Contrast, contrast_evidence, is_tagged
from scansift.judge.facts import Facts, read_facts
from scansift.judge.words import has, names_of, split_words
from scansift.records import Result, Scan

HEADER_FIELDS = (
    *("variant_rules", "manufacturer", "scanner_model", "field_strength_t"),
    *("repetition_time_ms", "echo_time_ms", "inversion_time_ms"),
)
"""The fields of a row that `header_fields` gives."""

_DIXON = r"\w*dixon|ideal|flex|vibe"
_GAUSS_PER_TESLA = 10_000
_STRONGEST_T = 100  # Some old scanners state gauss.

_Texts = tuple[tuple[str, tuple[str, ...]], ...]


class Rule(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One way of knowing a variant, from `variants.toml`.

    Attributes:
        variant: What a row calls it.
        classes: Those whose plain scan it differs from.
        distance: By how much. Of several variants, the nearest to the plain scan is preferred.
        stands_in: Whether it will do for its class where a visit has no plain scan.
        bids: The entity and the label that name it, or `suffix` and its own suffix.
    """

    variant: str
    classes: tuple[str, ...]
    distance: int
    stands_in: bool = True
    bids: tuple[str, str]
    when: tuple[dict[str, str], ...]


RULES = msgspec.toml.decode(Path(__file__).with_suffix(".toml").read_bytes(), type=dict[str, Rule])
VARIANTS = tuple(dict.fromkeys(rule.variant for rule in RULES.values()))


def header_fields(scan: Scan) -> dict[str, Any]:
    """Return those of `HEADER_FIELDS` that a scan states."""
    header, facts = scan.header, read_facts(scan.header)
    tesla = header.get("MagneticFieldStrength")
    tesla = tesla if isinstance(tesla, int | float) and tesla > 0 else 0
    tesla /= _GAUSS_PER_TESLA if tesla > _STRONGEST_T else 1
    numbers = (tesla, facts.tr, facts.te, facts.ti)
    values = (
        _rules_met(_texts(scan, facts)),
        *(str(header.get(name) or "") for name in ("Manufacturer", "ManufacturersModelName")),
        *(each and round(float(each), 6) for each in numbers),
    )
    return {name: value for name, value in zip(HEADER_FIELDS, values, strict=True) if value}


def rules_for(met: Iterable[str], label: str | None) -> list[Rule]:
    """Return those of the rules that a scan meets which apply to its class."""
    return [RULES[name] for name in met if name in RULES and label in RULES[name].classes]


def variants_of(met: Iterable[str], label: str | None) -> tuple[str, ...]:
    """Return the variants of a scan that meets these rules, if it is of this class."""
    return tuple(rule.variant for rule in rules_for(met, label))


def with_label(row: Result, label: str | None) -> Result:
    """Return a row under another class, with the variants that it then has."""
    return replace(row, label=label, variants=variants_of(row.variant_rules, label))


def _texts(scan: Scan, facts: Facts) -> _Texts:
    """Gather the texts that rules are matched against, as words."""

    def stated(*names: str) -> tuple[str, ...]:
        return tuple(split_words(str(scan.header[name])) for name in names if name in scan.header)

    stem = "" if scan.format == "dicom" else split_words(split_suffix(PurePath(scan.path).name)[0])
    # dcm2niix names a file after its protocol, which in CT is that of the whole exam.
    if scan.description and any(name and name in stem for name in stated("ProtocolName")):
        scan = replace(scan, format="dicom")
    # `names_of` cuts a file's name at the word "in", which is Dixon's for in-phase.
    whole_names = (split_words(scan.description or ""), stem)
    texts = {
        "name": names_of(scan),
        "dixon_name": tuple(name for name in whole_names if has(_DIXON, name)),
        "agent": (_agent(scan),),
        "image_type": (facts.image_type,),
        "component": tuple(sorted(facts.components)),
        "options": (facts.options,),
        "maker": stated("Manufacturer"),
        "protocol": stated("ProtocolName"),
        "sequence": (split_words(facts.sequence),),
        "transfer": stated("MTState"),
        "kernel": stated("ConvolutionKernel"),
        "corrections": stated("CorrectedImage"),
        "attenuation": stated("AttenuationCorrection", "AttenuationCorrectionMethod"),
    }
    return tuple(texts.items())


def _agent(scan: Scan) -> str:
    """Say `given`, `given tagged` if the header says so without any name, or `not given`."""
    stated = contrast_evidence(scan).stated
    if stated is not Contrast.GIVEN:
        return "not given" if stated is Contrast.NOT_GIVEN else ""
    return "given tagged" if is_tagged(scan.header) else "given"


@lru_cache(maxsize=1024)
def _rules_met(pairs: _Texts) -> tuple[str, ...]:
    texts = dict(pairs)

    def holds(key: str, pattern: str) -> bool:
        is_found = any(has(pattern, text) for text in texts[key.removeprefix("not_")])
        return is_found != key.startswith("not_")

    return tuple(
        name
        for name, rule in RULES.items()
        if any(all(holds(*each) for each in line.items()) for line in rule.when)
    )
