"""A header's acquisition facts in one spelling, whichever vendor or converter wrote them."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from scansift.judge.words import has, split_words

Echo = Literal["spin", "gradient"]
Component = Literal["magnitude", "phase", "imaginary"]
Flag = Literal["angiography", "spin labelling", "single-band reference"]

# The words of ImageType for each part of the complex signal. Dixon's "in phase" is no phase image.
_COMPONENTS: dict[Component, str] = {
    "magnitude": "m|magnitude",
    "phase": "p|(?<!in )(?<!opp )(?<!out )(?<!of )phase(?! contrast m)",
    "imaginary": "i|imaginary",
}
_LABELLING = "(p|c|pc)asl|pulsed|(pseudo)?continuous"
_SPIN_NAMES = r"tse|spc|spi?c?r|tir|fse|cube|memp|haste|ssfse|\b(se|h[23]d)|epse|dwise|seepi"
_GRADIENT_NAMES = r"epfid|\b(t?fl|fm|me|swi|ci|de|pc|tfi)[23_]|[ft]fe|feepi|gre|spgr|bravo|epirt"
_PLANAR_NAMES = r"\b(ep|re_|ez_)|epi|dwise|grase"
_PLANAR_HZ = 900  # Bandwidth per pixel. Single-shot fast spin echo stays below it.
_PLANAR_ECHO_MS = (8, 160)
_FEWEST_PLANAR_ECHOES = 25


@dataclass(frozen=True, slots=True)
class Facts:
    """The header's facts that bear on a scan's label. None, or an empty text, is not known.

    Attributes:
        image_type: As words, with the complex component and the acquisition contrast.
        components: The parts of the complex signal that `image_type` names.
        sequence: The vendor's names for the pulse sequence, in lower case.
        options: The sequence's variants and scan options, as words.
        planar: Whether the readout is echo-planar.
        inverted: Whether an inversion pulse comes first.
        largest_b: In s/mm².
        flags: The kinds of scan that it is marked as, by fields for that purpose.
    """

    modality: str
    sop_class: str
    image_type: str
    components: frozenset[Component]
    body_part: str
    tracer: str
    nuclide: str
    sequence: str
    options: str
    echo: Echo | None
    planar: bool | None
    inverted: bool | None
    dimensions: int | None
    tr_ms: float | None
    te_ms: float | None
    ti_ms: float | None
    flip_degrees: float | None
    thickness_mm: float | None
    largest_b: float | None
    flags: frozenset[Flag]


FIELDS = (
    *("Modality", "SOPClassUID", "Manufacturer", "BodyPart", "BodyPartExamined"),
    *("ImageType", "ImageTypeText", "ComplexImageComponent", "AcquisitionContrast"),
    *("TracerName", "Radiopharmaceutical", "TracerRadionuclide"),
    *("ScanningSequence", "SequenceVariant", "ScanOptions", "SequenceName", "PulseSequenceName"),
    *("MRAcquisitionType", "ArterialSpinLabelingType", "PostLabelingDelay", "SingleBandReference"),
    *("RepetitionTime", "RepetitionTimeExcitation", "RepetitionTimePreparation"),
    *("EchoTime", "InversionTime", "FlipAngle", "SliceThickness", "PixelBandwidth"),
    *("EchoTrainLength", "AngioFlag", "bvals", "DiffusionBValue"),
)
"""Every header field that is read. No name that a person chose is among them."""


def read_facts(header: Mapping[str, Any]) -> Facts:
    """Read a header under BIDS names. A value of the wrong type counts as absent."""

    def text(*keys: str) -> str:
        values = [each for key in keys for each in _listed(header.get(key))]
        return " ".join(each[:256] for each in values if isinstance(each, str)).lower()

    def words(*keys: str) -> str:
        return " ".join(re.findall("[a-z0-9]+", text(*keys)))

    def number(*keys: str) -> float | None:
        return next((each for key in keys for each in _numbers(header.get(key)) if each > 0), None)

    # The asterisk of Siemens' own sequences becomes an underscore in some converters.
    sequence = re.sub(r"(^| )[*_]", r"\1", text("SequenceName", "PulseSequenceName"))
    codes = set(words("ScanningSequence").split()) - {"rm"}
    image_type = words("ImageType", "ImageTypeText", "ComplexImageComponent", "AcquisitionContrast")
    tr, te, ti = _in_ms(
        number("RepetitionTime", "RepetitionTimePreparation", "RepetitionTimeExcitation"),
        number("EchoTime"),
        number("InversionTime"),
    )
    is_philips = "philips" in text("Manufacturer") or has("m (se|ffe)", image_type)
    planar = _is_planar(codes, sequence, is_philips)
    if planar is None:
        planar = _reads_like_planar(number("PixelBandwidth"), number("EchoTrainLength"), te)
    options = words("SequenceVariant", "ScanOptions")
    b_values = [*_numbers(header.get("bvals")), *_numbers(header.get("DiffusionBValue"))]
    flags: dict[Flag, bool] = {
        "angiography": words("AngioFlag") == "y",
        "spin labelling": has(_LABELLING, words("ArterialSpinLabelingType"))
        or number("PostLabelingDelay") is not None,
        "single-band reference": header.get("SingleBandReference") is True,
    }
    return Facts(
        modality=words("Modality").upper(),
        sop_class=text("SOPClassUID"),
        image_type=image_type,
        components=frozenset(part for part, each in _COMPONENTS.items() if has(each, image_type)),
        body_part=split_words(text("BodyPart", "BodyPartExamined")),
        tracer=split_words(text("TracerName", "Radiopharmaceutical")),
        nuclide=words("TracerRadionuclide"),
        sequence=sequence,
        options=options,
        echo=_echo(codes, sequence),
        planar=planar,
        inverted=True if ti else _is_inverted(codes, sequence, options),
        dimensions={"2d": 2, "3d": 3}.get(words("MRAcquisitionType")),
        tr_ms=tr,
        te_ms=te,
        ti_ms=ti,
        flip_degrees=number("FlipAngle"),
        thickness_mm=number("SliceThickness"),
        largest_b=max(b_values, default=None),
        flags=frozenset(flag for flag, is_set in flags.items() if is_set),
    )


def _echo(codes: set[str], sequence: str) -> Echo | None:
    """Find the kind of echo, by the sequence's name first: Siemens codes some GRE EPI as SE."""
    if re.search(_GRADIENT_NAMES, sequence):
        return "gradient"
    if re.search(_SPIN_NAMES, sequence):
        return "spin"
    if ("gr" in codes) != ("se" in codes):
        return "gradient" if "gr" in codes else "spin"
    return None


def _is_planar(codes: set[str], sequence: str, is_philips: bool) -> bool | None:
    if "ep" in codes or re.search(_PLANAR_NAMES, sequence):
        return True
    if "ir" in codes or re.search(f"{_SPIN_NAMES}|{_GRADIENT_NAMES}", sequence):
        return False
    return False if codes and not is_philips else None  # Philips never writes EP


def _reads_like_planar(
    bandwidth_hz: float | None, echoes: float | None, te_ms: float | None
) -> bool | None:
    # Older Philips software gives the bandwidth across the phase direction, which is far lower.
    if bandwidth_hz and te_ms and bandwidth_hz > 60:
        return bandwidth_hz >= _PLANAR_HZ and _PLANAR_ECHO_MS[0] <= te_ms <= _PLANAR_ECHO_MS[1]
    return False if echoes and 1 < echoes < _FEWEST_PLANAR_ECHOES else None


def _is_inverted(codes: set[str], sequence: str, options: str) -> bool | None:
    if "ir" in codes or re.search("tir|spcir|flair", sequence):
        return True
    if "gr" in codes and has("mp", options):
        return True
    return False if codes or re.search(r"\b(tse|spc)", sequence) else None


def _in_ms(*times: float | None) -> tuple[float | None, ...]:
    """Convert repetition, echo and inversion time, which some sidecars already give in ms."""
    tr, te, ti = (each or 0 for each in times)
    in_ms = (tr > 100 or tr > te > 1.2, te > 1.2, ti > 20)
    return tuple(
        time and (time if already else time * 1000)
        for time, already in zip(times, in_ms, strict=True)
    )


def _listed(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _numbers(value: object) -> list[float]:
    return [
        each for each in _listed(value) if isinstance(each, int | float) and math.isfinite(each)
    ]
