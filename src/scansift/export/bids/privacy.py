"""Keep names and dates out of a data set's sidecars and file names.

The reader has already taken out what a header says of its patient. A name may also stand only in a
folder's name, or only in a series' name, so this goes further with what people type.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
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
_WORD = re.compile(r"[^\W\d_]+")
_WORD_OR_NUMBER = re.compile(r"[^\W\d_]+|\d+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_PARAMETER = re.compile(r"\d\d?|[1-9]\d\d0?")  # as in 64 directions, 256 rows or b = 1000
_ENTITY = re.compile(r"(?<![A-Za-z0-9])([a-z]+)-[A-Za-z0-9+]+")


@dataclass(frozen=True)
class PrivateWords:
    """What must not be written of one scan.

    Attributes:
        stated: The names, ids and days in its header.
        nearby: The words of its path, of its site's names for it, and of its institution.
    """

    stated: Identifiers
    nearby: Identifiers

    @classmethod
    def of(cls, row: Result | None, stated: Identifiers) -> Self:
        """Gather them, less the terms of imaging and the names that the scan is exported under."""
        texts, exported = list(stated.places), ""
        if row and (own := row.assignment):
            path = _ENTITY.sub(_unless_entity, str(PurePath(row.origin or row.path)))
            texts += [path, own.own_subject or "", own.own_session or ""]
            exported = f"{own.subject} {own.person} {own.session or ''}"
        public = {each.casefold() for each in _tokens([exported])}
        tokens = [each for each in _tokens(texts) if each.casefold() not in public]
        words = (part for token in tokens for word in _WORD.findall(token) for part in _parts(word))
        names = dict.fromkeys(word for word in words if not _is_term(word))
        return cls(stated, Identifiers(tuple(names), tuple(filter(_is_id, tokens))))

    def are_in(self, text: str) -> bool:
        """Tell whether a text holds one of them, or any date or long number."""
        return self.stated.scrub(text) != text or self.nearby.remove_from(text) != text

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
                public[name] = _WORD_OR_NUMBER.sub(_if_term, self.nearby.scrub(str(value)))
            elif name in _FREE_TEXT and (self.are_in(str(value)) or "[patient]" in str(value)):
                continue
            elif name != "AcquisitionTime":
                public[name] = value
        return public


def is_term(word: str) -> bool:
    """Tell whether a word, such as `mprage` or `b1000`, is of imaging, and so names nobody."""
    return _WORD_OR_NUMBER.sub(_if_term, word) == word


def _if_term(found: re.Match[str]) -> str:
    return found[0] if _PARAMETER.fullmatch(found[0]) or _is_term(found[0]) else "[text]"


def _is_term(word: str) -> bool:
    return all(each.lower() in _TERMS or re.fullmatch("[A-Za-z]", each) for each in _parts(word))


def _parts(word: str) -> list[str]:
    """Split `JohnSmith` in two, but not `SBRef`."""
    return [word] if word.lower() in _TERMS else _HUMP.split(word)


def _tokens(texts: Iterable[str]) -> list[str]:
    return re.findall(r"[^\W_]+", " ".join(texts))


def _is_id(token: str) -> bool:
    """Tell `P07` and `4711` from `T1w`, `b1000` and `64dir`."""
    has_term = any(word.lower() in _TERMS for word in _WORD.findall(token))
    return bool(re.search(r"\d\d", token)) and not has_term and not re.fullmatch(r"b\d+0", token)


def _unless_entity(found: re.Match[str]) -> str:
    """Drop `acq-mb4` from a path's words, or no entity could be kept. Names of visits stay."""
    return "" if found[1] not in ("sub", "ses") and schema.is_entity(found[1]) else found[0]
