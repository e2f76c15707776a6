"""A header's acquisition facts in one spelling, whichever vendor or converter wrote them."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from scansift.io.components import components_in
from scansift.judge.contrast import is_tagged
from scansift.judge.words import has, split_words

Echo = Literal["spin", "gradient"]

_MODALITIES = {"pet": "pt", "petmr": "pt", "petct": "pt", "mri": "mr", "ot": "", "sc": ""}
_FDG = r"\w*fdg\w*|фдг|\w*(flu|de[sz]?o[xk]).*glu[ck]o[sz]\w*"
_NO_TRACER = r"\d+|f|f18|fluorine|unknown|other|none|n|a|na|solution|not|specified|tracer"
_GRASE_T2_MS = 60  # GRASE is echo-planar as ASL uses it, but with a late echo it is a T2w.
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
        modality: DICOM's code. Where a sidecar has none, its other fields tell.
        image_type: As words, with the complex component and the acquisition contrast.
        components: Such as `magnitude` or `phase`.
        tracer: Its name without its nuclide.
        sequence: The vendor's names for the pulse sequence.
        codes, options: The standard's codes for it, and its variants and scan options.
        planar: Whether the readout is echo-planar.
        inverted: Whether an inversion pulse comes first.
        tr, te, ti, flip, thickness, b: In ms, degrees and mm. The largest b-value is in s/mm².
        flags: What it is marked as, by fields for that purpose.
    """

    modality: str
    sop_class: str
    image_type: str
    components: frozenset[str]
    body_part: str
    tracer: str
    nuclide: str
    sequence: str
    codes: frozenset[str]
    options: str
    echo: Echo | None
    planar: bool | None
    inverted: bool | None
    dimensions: int | None
    tr: float | None
    te: float | None
    ti: float | None
    flip: float | None
    thickness: float | None
    b: float | None
    volumes: int | None
    flags: frozenset[str]


FIELDS = (
    *("Modality", "SOPClassUID", "Manufacturer", "BodyPart", "BodyPartExamined"),
    *("ImageType", "ImageTypeText", "ComplexImageComponent", "AcquisitionContrast"),
    *("TracerName", "Radiopharmaceutical", "TracerRadionuclide"),
    *("ScanningSequence", "SequenceVariant", "ScanOptions", "SequenceName", "PulseSequenceName"),
    *("MRAcquisitionType", "ArterialSpinLabelingType", "PostLabelingDelay", "SingleBandReference"),
    *("RepetitionTime", "RepetitionTimeExcitation", "RepetitionTimePreparation"),
    *("EchoTime", "InversionTime", "FlipAngle", "SliceThickness", "PixelBandwidth"),
    *("EchoTrainLength", "AngioFlag", "bvals", "DiffusionBValue", "MTState"),
    *("ContrastBolusAgent", "ContrastBolusIngredient"),
)
"""Every header field that is read. No name that a person chose is among them."""


def read_facts(header: Mapping[str, Any], volumes: int | None = None) -> Facts:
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
    echo, b = _echo(codes, sequence), max(b_values, default=None)
    if re.search("tgse|grase", sequence) and (te or 0) >= _GRASE_T2_MS and not b:
        echo, planar = "spin", False
    tracer = split_words(text("TracerName", "Radiopharmaceutical"))
    nuclide, modality = words("TracerRadionuclide"), words("Modality")
    implied = "pt" if tracer or nuclide else "mr" if te or tr or echo or b else ""
    named = " ".join(word for word in tracer.split() if not has(_NO_TRACER, word))
    flags = {
        "angiography": words("AngioFlag") == "y",
        "spin labelling": has(_LABELLING, words("ArterialSpinLabelingType"))
        or number("PostLabelingDelay") is not None,
        "single-band reference": header.get("SingleBandReference") is True,
        # Philips writes MTC for other prepulses too.
        "MT pulse": header.get("MTState", has("mtc?", options) and not is_philips) is True,
        "agent": is_tagged(header),
    }
    return Facts(
        modality=_MODALITIES.get(modality, modality) or implied,
        sop_class=text("SOPClassUID"),
        image_type=image_type,
        components=components_in(header),
        body_part=split_words(text("BodyPart", "BodyPartExamined")),
        tracer="fdg" if has(_FDG, tracer) else named,
        nuclide=nuclide,
        sequence=sequence,
        codes=frozenset(codes),
        options=options,
        echo=echo,
        planar=planar,
        inverted=True if ti else _is_inverted(codes, sequence, options),
        dimensions={"2d": 2, "3d": 3}.get(words("MRAcquisitionType")),
        tr=tr,
        te=te,
        ti=ti,
        flip=number("FlipAngle"),
        thickness=number("SliceThickness"),
        b=b,
        volumes=volumes,
        flags=frozenset(flag for flag, is_set in flags.items() if is_set),
    )


def is_derived(header: Mapping[str, Any]) -> bool:
    """Say whether the scanner computed an image from others."""
    return "derived" in str(header.get("ImageType")).lower()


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
