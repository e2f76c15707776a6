"""What a header says of whose scan it is, hashed where it is read."""

import hashlib
import json
import re
import unicodedata
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

_DAY_S = 86_400
_YEAR_DAYS = 365.25
_AGE_UNIT_DAYS = {"D": 1, "W": 7, "M": _YEAR_DAYS / 12, "Y": _YEAR_DAYS, "": _YEAR_DAYS}
_SHIFT_DAYS = 36_500
_RARE_DIGITS = 5
# What anonymisers and scanners write in place of an id, a name or an institution.
_PLACEHOLDER = re.compile(
    r"(anon(ym(ous|i[sz]ed|e)?)?|un(known|named|specified)|de-?id(entified)?|removed|redacted"
    r"|none|null|n-?a|no|not|name|id|patient|subject|dummy|test|default|john-doe|jane-doe"
    r"|doe-john|doe-jane|x|0|-)*"
)


@dataclass(frozen=True, slots=True)
class Patient:
    """Enough to tell two people or visits apart. A placeholder such as `Anonymous` is None.

    Attributes:
        id: A hash of the patient's id, whatever its case and punctuation.
        rare_id: Whether the id has too many digits for two hospitals to hit on it by chance.
        name: A hash of the family and first given name, unless they only repeat the id.
        born: A hash of the birth date together with the id.
        sex: The same for the sex.
        institution: A hash of its name.
        study: A hash of the study's UID. The session's pseudonym is made from it.
        spelling: A hash of the id and name as typed. The subject's pseudonym is made from it.
        day: When the study was made, in days from a start that only the id gives away.
        birth_day: The birth on the same scale, to the precision of the stated age.
        sex_letter: `F` or `M`, to compare patients whose ids differ.
        born_check: For the same purpose, one byte of a hash of the birth date. About 140 dates in
            a century share it.
    """

    id: str | None = None
    rare_id: bool = False
    name: str | None = None
    born: str | None = None
    sex: str | None = None
    institution: str | None = None
    study: str | None = None
    spelling: str | None = None
    day: float | None = None
    birth_day: int | None = None
    sex_letter: str | None = None
    born_check: str | None = None


def hash_patient(
    *,
    id: str = "",
    name: str = "",
    born: str = "",
    sex: str = "",
    age: str = "",
    study: str = "",
    date: str = "",
    time: str = "",
    institution: str = "",
) -> Patient:
    """Hash the fields of a DICOM header or a sidecar, given as their text.

    `date` may hold the time as well, as `AcquisitionDateTime` does.
    """
    code, words = _unless_placeholder(id), re.findall(r"[^\W_]+", name)
    called = _unless_placeholder(_first_and_last(name)) if plain(name) != code else ""
    secret = code or called
    birth, day = _day(born), _day(date)
    if day is not None:
        day += _time_of_day(time or re.sub(r"\D", "", date)[8:])
        day -= int(_hash("shift", secret), 16) % _SHIFT_DAYS
    lived = re.fullmatch(r"0*([1-9]\d{0,2})(?:\.\d*)?([DWMY]?)", age.strip().upper())
    letter = sex.strip().upper()[:1]
    return Patient(
        id=hash_id(id),
        rare_id=is_rare(code),
        name=hash_name(name) if called else None,
        born=_hash("born", secret, str(birth)) if birth else None,
        sex=_hash("sex", secret, letter) if letter in ("F", "M") else None,
        institution=_hash("at", at.replace("-", ""))
        if (at := _unless_placeholder(institution))
        else None,
        study=hash_fields(json.dumps(study).encode()) if study else None,
        spelling=hash_fields(json.dumps([id, words]).encode()) if id or words else None,
        day=day,
        birth_day=round(day - int(lived[1]) * _AGE_UNIT_DAYS[lived[2]]) if day and lived else None,
        sex_letter=letter if letter in ("F", "M") else None,
        born_check=_hash("born", str(birth))[:2] if birth else None,
    )


def hash_fields(*fields: bytes) -> str:
    """Hash header fields where they are read, so that no cache or message ever holds them."""
    return hashlib.blake2b(b"\0".join(fields), digest_size=12).hexdigest()


def hash_id(id: str) -> str | None:
    """Give `Patient.id` for an id from any source: a header, a folder's name or a table."""
    return _hash("id", code) if (code := _unless_placeholder(id)) else None


def hash_name(name: str) -> str | None:
    """Give `Patient.name` for a name from a header or a folder, whatever the order of its words."""
    called = _unless_placeholder(_first_and_last(name))
    return _hash("name", *sorted(called.split("-"))) if called else None


def is_rare(id: str) -> bool:
    """Tell `002_S_0295` from `001`, which every site has."""
    return len(re.sub(r"\D", "", id).lstrip("0")) >= _RARE_DIGITS


@lru_cache(maxsize=4096)
def plain(text: str) -> str:
    """Spell `P_01`, `p 01` and `P01` alike, but keep `1-11` from `11-1`."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    words = "-".join(re.findall(r"[^\W_]+", bare.casefold()))
    return re.sub(r"(?<=\d)-(?=\D)|(?<=\D)-(?=\d)", "", words)


def _unless_placeholder(text: str) -> str:
    spelled = plain(text[:256])
    return "" if _PLACEHOLDER.fullmatch(spelled) else spelled


def _first_and_last(name: str) -> str:
    """Middle names and titles come and go between visits."""
    family, caret, given = name.partition("=")[0].partition("^")
    if caret:
        return " ".join([family, *given.partition("^")[0].split()[:1]])
    words = family.split()
    return family if re.search(r"\d", family) else " ".join(words[:1] + words[1:][-1:])


def _day(text: str) -> float | None:
    try:
        day = date.fromisoformat(re.sub(r"\D", "", text)[:8])
    except ValueError:
        return None
    return day.toordinal() if day > date(1901, 1, 1) else None  # earlier ones stand for no date


def _time_of_day(text: str) -> float:
    digits = re.sub(r"[^0-9]", "", text.partition(".")[0])[:6].ljust(6, "0")
    seconds = int(digits[:2]) * 3600 + int(digits[2:4]) * 60 + int(digits[4:])
    return min(seconds, _DAY_S - 1) / _DAY_S


def _hash(*texts: str) -> str:
    return hash_fields(*(text.encode(errors="replace") for text in texts))
