"""Keep names and dates out of a data set's sidecars and file names.

The reader has already taken out what a header says of its patient. A name may also stand only in a
folder's name, or only in a series' name, so this goes further with what people type.
"""

import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path, PurePath
from typing import Any, Self

from scansift.export.bids import schema
from scansift.io.fields import TYPED
from scansift.io.scrubbing import Identifiers
from scansift.records import Result

_TERMS_TEXT = Path(__file__).with_name("terms.txt").read_text(encoding="utf-8")
_TERMS = frozenset(re.sub("#.*", "", _TERMS_TEXT).split())
# These are typed too, but no list could hold their harmless words.
_FREE_TEXT = ("TaskName", "B0FieldIdentifier", "B0FieldSource", "MultipartID", "ContrastBolusAgent")
# A site can name its own coils, sequences, reconstructions and tracers.
_NAMED_BY_SITE = re.compile(
    "Coil(Name|String|ActiveElements|Sequence)|Sequence(Name|Details)|BodyPart|ConvolutionKernel"
    "|Recon(MethodName|structionMethod)|TracerName|PharmaceuticalName|Radiopharmaceutical"
)
_WORD = re.compile(r"[^\W\d_]+")
_WORD_OR_NUMBER = re.compile(r"[^\W\d_]+|\d+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=^WIP)|(?=SENSE$|CLEAR$)")
_NUMBER_GROUPS = re.compile(r"(?!(?<=[^\W\d_])\d[\W_])(?<!\d)\d+(?:[\W_]{1,3}\d+)+")  # not T1's 1
_SHORT_DATE = re.compile(r"(?<!\d)\d\d?([\W_]+)\d\d?\1\d\d(?!\d)")
_B_VALUE = re.compile(r"0|50|\d{1,2}[05]0")
_IDENTIFYING_DIGITS = 6
# Any other letter that stands alone may be an initial.
_LETTERS_OF_IMAGING = re.compile(
    r"""(?<=\d)[A-Za-z] | [A-Za-z](?=\d) | (?<![A-Za-z])[a-z](?=[A-Z]{2}|[A-Z][a-z\d])  # 3D, dADC
      | \+\ ?[Cc] | [Cc]\+ | [Ww]/[Oo]? | [bB][-=_\ ]\d | \d\ x\ (?=\d)
      | A[-_>\ ]+P | P[-_>\ ]+A | [RLHF]\ ?>+\ ?[RLHF] | (?<=blip)[AP]""",
    re.VERBOSE,
)
_PARAMETER = re.compile(r"\d\d?|[1-9]\d\d0?")  # as in 64 directions, 256 rows or b = 1000
_ENTITY = re.compile(r"(?<![A-Za-z0-9])([a-z]+)-[A-Za-z0-9+]+")


@dataclass(frozen=True)
class PrivateWords:
    """What must not be written of one scan.

    Attributes:
        stated: The names, ids and days in its header.
        nearby: The words of its path, of its site's names for it, and of its institution.
        institution: The last of those alone, for fields that a folder may be named after.
    """

    stated: Identifiers
    nearby: Identifiers
    institution: Identifiers

    @classmethod
    def of(cls, row: Result | None, stated: Identifiers) -> Self:
        """Gather them, less the terms of imaging and the names that the scan is exported under."""
        texts, exported = list(stated.places), ""
        if row and (own := row.assignment):
            path = _ENTITY.sub(_unless_entity, str(PurePath(row.origin or row.path)))
            texts += [path, own.own_subject or "", own.own_session or ""]
            exported = f"{own.subject} {own.person} {own.session or ''}"
        public = {each.casefold() for each in _tokens([exported])}
        return cls(stated, _private(texts, public), _private(stated.places, public))

    def are_in(self, text: str) -> bool:
        """Tell whether a text holds one of them, or any date or long number."""
        cleaned = (self.stated.scrub(text), self.nearby.remove_from(text), _without_groups(text))
        return any(each != text for each in cleaned)

    def public_entities(self, entities: Mapping[str, str]) -> dict[str, str]:
        """Return the entities of a BIDS name that hold none of them."""
        return {
            key: value
            for key, value in entities.items()
            if re.fullmatch(r"\d{1,3}", value) or not self.are_in(value)
        }

    def public_fields(self, sidecar: Mapping[str, Any]) -> dict[str, Any]:
        """Return a sidecar as it may be written.

        A series' name keeps only terms of imaging. Other typed text is left out if it holds a
        private word. So is the time of acquisition, which would match a hospital's records.
        """
        public = {}
        for name, value in sidecar.items():
            if name in TYPED:
                public[name] = only_terms(self.nearby.scrub(str(value)))
            elif not self._is_private(name, str(value)):
                public[name] = value
        return public

    def _is_private(self, name: str, text: str) -> bool:
        if name in _FREE_TEXT:
            return self.are_in(text) or "[patient]" in text
        if _NAMED_BY_SITE.search(name):
            return self.institution.remove_from(text) != text
        return name == "AcquisitionTime"


def only_terms(name: str) -> str:
    """Replace all in a series' name but the terms of imaging and its parameters."""
    name = _without_groups(name)
    spans = (range(*each.span()) for each in _LETTERS_OF_IMAGING.finditer(name))
    harmless = {at for span in spans for at in span}

    def kept(found: re.Match[str]) -> str:
        parts = _parts(found[0])
        starts = accumulate(map(len, parts), initial=found.start())
        are_terms = all(
            part.lower() in _TERMS or (len(part) == 1 and at in harmless and part.isalpha())
            for part, at in zip(parts, starts, strict=False)
        )
        return found[0] if are_terms or _PARAMETER.fullmatch(found[0]) else "[text]"

    return _WORD_OR_NUMBER.sub(kept, name)


def _without_groups(text: str) -> str:
    """Replace the small numbers that together could be a date, or a person's number."""

    def kept(found: re.Match[str]) -> str:
        groups = re.findall(r"\d+", found[0])
        is_long = len("".join(groups)) >= _IDENTIFYING_DIGITS
        are_b_values = all(map(_B_VALUE.fullmatch, groups))
        is_private = (is_long or _SHORT_DATE.search(found[0])) and not are_b_values
        return "[number]" if is_private else found[0]

    return _NUMBER_GROUPS.sub(kept, text)


def _private(texts: Iterable[str], public: Container[str]) -> Identifiers:
    tokens = [each for each in _tokens(texts) if each.casefold() not in public]
    words = (part for token in tokens for word in _WORD.findall(token) for part in _parts(word))
    names = dict.fromkeys(word for word in words if not _is_term(word))
    return Identifiers(tuple(names), tuple(filter(_is_id, tokens)))


def _is_term(word: str) -> bool:
    return all(each.lower() in _TERMS or re.fullmatch("[A-Za-z]", each) for each in _parts(word))


def _parts(word: str) -> list[str]:
    """Split `JohnSmith` in two, but not `SBRef`."""
    return [word] if word.lower() in _TERMS else list(filter(None, _HUMP.split(word)))


def _tokens(texts: Iterable[str]) -> list[str]:
    return re.findall(r"[^\W_]+", " ".join(texts))


def _is_id(token: str) -> bool:
    """Tell `P07` and `4711` from `T1w`, `b1000` and `64dir`."""
    has_term = any(word.lower() in _TERMS for word in _WORD.findall(token))
    return bool(re.search(r"\d\d", token)) and not has_term and not re.fullmatch(r"b\d+0", token)


def _unless_entity(found: re.Match[str]) -> str:
    """Drop `acq-mb4` from a path's words, or no entity could be kept. Names of visits stay."""
    return "" if found[1] not in ("sub", "ses") and schema.is_entity(found[1]) else found[0]
