"""What a DICOM header says of its series, under BIDS names and without the patient."""

import re
from typing import Any

from scansift.io.acquisition import Facts, facts
from scansift.io.dicom.elements import Elements, cached_on
from scansift.io.dicom.tags import NUMBERS, TEXTS, Listed, Private, Tag
from scansift.io.fields import tidy

_SEQUENCE_WORDS = {
    (Tag.ECHO_PULSE_SEQUENCE, b"SPIN"): "SE",
    (Tag.ECHO_PULSE_SEQUENCE, b"GRADIENT"): "GR",
    (Tag.ECHO_PULSE_SEQUENCE, b"BOTH"): "SE\\GR",
    (Tag.ECHO_PLANAR, b"YES"): "EP",
    (Tag.INVERSION_RECOVERY, b"YES"): "IR",
}
_B_VALUES = (
    Tag.B_VALUE,
    *(Private.SIEMENS_B_VALUE, Private.GE_B_VALUE, Private.PHILIPS_B_VALUE, Private.UIH_B_VALUE),
)
_SOURCES = (
    *TEXTS.values(),
    *(tag for tag, _ in NUMBERS.values()),
    *_B_VALUES,
    *(Tag.CHARACTER_SET, Tag.FRAME_TYPE, Tag.EFFECTIVE_ECHO_TIME, Tag.INVERSION_TIMES),
    *(Tag.ECHO_PULSE_SEQUENCE, Tag.ECHO_PLANAR, Tag.INVERSION_RECOVERY, Tag.TIME_OF_FLIGHT),
    *(Private.SIEMENS_IMAGE_TYPE, Private.GE_SEQUENCE, Private.GE_COMPONENT),
    *(Private.PHILIPS_TECHNIQUE, Tag.AGENT_ADMINISTERED, Tag.SUPPRESSION, Tag.TRANSFER),
    Tag.ATTENUATION_CORRECTED,
)
_CODED = {
    "ContrastBolusAgent": Listed.CONTRAST_AGENTS,
    "TracerName": Listed.TRACERS,
    "TracerRadionuclide": Listed.RADIONUCLIDES,
}
_GE_COMPONENTS = {0: "MAGNITUDE", 1: "PHASE", 2: "REAL", 3: "IMAGINARY"}
_GE_B_VALUE_FLAG = 10**9  # Some releases add it to the b-value.
_NAMING_SEQUENCE = (Tag.SERIES_DESCRIPTION, Tag.IMAGE_TYPE, Private.GE_SEQUENCE)
_DIFFUSION = re.compile(rb"dw|dti|diff|adc|trace|tensor|epi2|muse", re.IGNORECASE)
_SHORTEST_DIFFUSION_ECHO_MS = 30
_SINGLE_BAND = b"Single-band reference"
_ESCAPE = b"\x1b"
_TEXT_BYTES = 256

_Texts = tuple[tuple[str, bytes], ...]


def series_facts(elements: Elements) -> Facts:
    """Return what is kept of a header. Files that repeat it share one, so never change it."""
    return _facts(elements, _other_texts(elements))


def fields_of(elements: Elements) -> dict[str, Any]:
    """Return the header as a sidecar would have it, patient and all."""
    return _fields(elements, _other_texts(elements))


def echo_time_ms(elements: Elements) -> float | None:
    """Return the echo time of a classic or an enhanced frame."""
    return elements.binary(Tag.EFFECTIVE_ECHO_TIME, "d") or elements.number(Tag.ECHO_TIME)


def b_value(elements: Elements) -> float | None:
    """Return the diffusion weighting from the standard attribute, or from the vendor's own."""
    values = elements.values
    if Tag.B_VALUE in values:
        return elements.binary(Tag.B_VALUE, "d")
    if Private.SIEMENS_B_VALUE in values:
        return elements.number(Private.SIEMENS_B_VALUE)
    if Private.GE_B_VALUE in values:  # Any MR image has it, so only a weighting counts.
        stated = (elements.numbers(Private.GE_B_VALUE, 4) or [0])[0] % _GE_B_VALUE_FLAG
        return stated if stated and _may_be_diffusion(elements) else None
    if Private.PHILIPS_B_VALUE in values:  # Likewise.
        return elements.binary(Private.PHILIPS_B_VALUE, "f") or None
    return elements.binary(Private.UIH_B_VALUE, "d")


def complex_component(elements: Elements) -> str:
    """Return `MAGNITUDE`, `PHASE`, `REAL` or `IMAGINARY`, where an attribute says which."""
    if Private.GE_COMPONENT in elements.values:
        return _GE_COMPONENTS.get(elements.integer(Private.GE_COMPONENT), "")
    return elements.code(Tag.COMPLEX_COMPONENT)


@cached_on(*_NAMING_SEQUENCE, Tag.SCANNING_SEQUENCE, Tag.ECHO_TIME)
def _may_be_diffusion(elements: Elements) -> bool:
    """Tell whether GE's b-value can be believed. Other scans may bear that of an earlier one."""
    if 0 < (elements.number(Tag.ECHO_TIME) or 0) < _SHORTEST_DIFFUSION_ECHO_MS:
        return False
    sequence = elements.raw(Tag.SCANNING_SEQUENCE)
    is_named = _DIFFUSION.search(b" ".join(map(elements.raw, _NAMING_SEQUENCE)))
    return (
        bool(is_named) or sequence in (b"", b"RM") or (b"EP" in sequence and b"GR" not in sequence)
    )


def _other_texts(elements: Elements) -> _Texts:
    others = [
        (name, items[0].raw(Tag.CODE_MEANING))
        for name, tag in _CODED.items()
        if (items := elements.lists.get(tag))
    ]
    if items := elements.lists.get(Listed.OTHER_PATIENT_IDS):
        others.append(("FurtherPatientIDs", b"\\".join(it.raw(Tag.PATIENT_ID) for it in items)))
    if _SINGLE_BAND in elements.values.get(Tag.COMMENTS, b""):  # The rest varies from file to file.
        others.append(("ImageComments", _SINGLE_BAND))
    return tuple(others)


@cached_on(*_SOURCES)
def _facts(elements: Elements, others: _Texts) -> Facts:
    return facts(_fields(elements, others))


def _fields(elements: Elements, others: _Texts) -> dict[str, Any]:
    raw = elements.raw
    texts = [  # A later one overrules an earlier one.
        *others,
        ("PulseSequenceName", raw(Private.GE_SEQUENCE) or raw(Private.PHILIPS_TECHNIQUE)),
        ("ImageTypeText", raw(Private.SIEMENS_IMAGE_TYPE)),
        ("AngioFlag", b"Y" if raw(Tag.TIME_OF_FLIGHT) == b"YES" else b""),
        ("ScanOptions", b"FS" if raw(Tag.SUPPRESSION).startswith(b"FAT") else b""),
        ("CorrectedImage", b"ATTN" if raw(Tag.ATTENUATION_CORRECTED) == b"YES" else b""),
        ("AttenuationCorrection", b"none" if raw(Tag.ATTENUATION_CORRECTED) == b"NO" else b""),
        *((name, raw(tag)) for name, tag in TEXTS.items()),
        ("ImageType", raw(Tag.FRAME_TYPE)),
    ]
    charset = elements.code(Tag.CHARACTER_SET)
    fields: dict[str, Any] = {name: _text(text, charset) for name, text in texts if text}
    if raw(Tag.AGENT_ADMINISTERED) == b"NO":  # An enhanced file lists the agents of the whole exam.
        fields = {name: text for name, text in fields.items() if "ContrastBolus" not in name}
    if transfer := raw(Tag.TRANSFER):
        fields["MTState"] = transfer.endswith(b"_RESONANCE")
    fields["ComplexImageComponent"] = complex_component(elements)
    sequence = (word for (tag, value), word in _SEQUENCE_WORDS.items() if raw(tag) == value)
    fields.setdefault("ScanningSequence", "\\".join(sequence))
    numbers = {name: elements.number(tag) for name, (tag, _) in NUMBERS.items()}
    numbers["EchoTime"] = echo_time_ms(elements)
    numbers["InversionTime"] = numbers["InversionTime"] or elements.binary(Tag.INVERSION_TIMES, "d")
    for name, (_, divisor) in NUMBERS.items():
        if (number := numbers[name]) is not None:
            fields[name] = tidy(round(number / divisor, 9))
    if (weighting := b_value(elements)) is not None:
        fields["DiffusionBValue"] = tidy(round(weighting, 9))
    return fields


def _text(raw: bytes, charset: str) -> str:
    raw = raw[:_TEXT_BYTES]
    if raw.isascii() and _ESCAPE not in raw:
        return raw.decode()
    import scansift.io.dicom.codecs  # noqa: F401

    # isort: split
    from pydicom.charset import convert_encodings, decode_bytes

    return decode_bytes(raw, convert_encodings(charset.split("\\")), set(b"\r\n\t\f\\^="))
