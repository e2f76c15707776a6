"""Take names, ids and dates out of text that someone may have typed."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

PATIENT = "[patient]"

# A name this long is sought inside other words. A shorter one would be found there by chance.
_TELLING_LETTERS = 6
_TELLING_ID = 5
_SHORTEST_ID = 3
# Words that describe scans. One alone says nothing of a patient whose name holds it, and to take
# it out would give that name away.
_TRADE_WORDS_TEXT = """
    t1 t2 pd dwi dti adc fa asl pcasl swi tof mra mr mri fmri ct pet fdg bold rest task flair epi
    mprage se ir gr ep fs nd sp mp ap pa lr rl ce gd ax tra sag cor head brain neck phantom test
    pre post run dir map mask dark ge siemens philips canon toshiba hitachi prisma skyra vida
"""
_TRADE_WORDS = frozenset(_TRADE_WORDS_TEXT.split())
_DAY, _MONTH, _YEAR = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:0?[1-9]|1[0-2])", r"(?:19|20)\d\d"
_MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DATE = re.compile(
    rf"""(?<!\d)(?:
        {_YEAR}([-/._ ]){_MONTH}\1{_DAY} | {_YEAR}年{_MONTH}月{_DAY}日?
      | {_DAY}([-/._ ]){_DAY}\2{_YEAR} | [0-3]\d([-/.])[0-3]\d\3\d\d
      | {_DAY}[-/._ ]*{_MONTH_NAME}[-/._ ]*(?:19|20)?\d\d
      | {_MONTH_NAME}[-/._ ]*(?:{_DAY}[-/._, ]+)?{_YEAR}
      | {_YEAR}[-/._ ]*{_MONTH_NAME}[-/._ ]*{_DAY}
      | {_YEAR}[01]\d[0-3]\d(?:\d{{4,6}})?
    )(?!\d)""",
    re.IGNORECASE | re.VERBOSE,
)
_LONG_NUMBER = re.compile(r"(?<![\d.])\d{7,}|\d+(?:\.\d+){6,}")  # Or a UID.
_WORD = re.compile(r"[^\W_]+")
_GAP = r"[\W_]*"
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss", "ø": "oe", "å": "aa"})


class Identifiers(NamedTuple):
    """What a header says of its people and days, as typed. It never leaves the reader."""

    names: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    days: tuple[str, ...] = ()

    def scrub(self, text: str) -> str:
        """Replace any part of these, and whatever else is written as a date or a long number."""
        return _LONG_NUMBER.sub("[number]", _DATE.sub("[date]", self.remove_from(text)))

    def remove_from(self, text: str) -> str:
        """Replace any part of these, whatever its letter case, accents and punctuation."""
        plain = _plain(text)
        bare = "".join(_WORD.findall(plain.lower()))
        if not any(clue in bare for clue in _clues(self)):  # Nearly always, and compiling is slow.
            return text
        for found in reversed(list(_pattern(self).finditer(plain))):
            if found[0].lower() not in _TRADE_WORDS:
                text = text[: found.start()] + PATIENT + text[found.end() :]
        return text


def _plain(text: str) -> str:
    """Drop accents, letter for letter."""
    if text.isascii():
        return text
    bases = (unicodedata.normalize("NFKD", letter)[0] for letter in text)
    return "".join(base if base.isascii() else own for base, own in zip(bases, text, strict=True))


def _words(texts: Iterable[str]) -> set[str]:
    lower = " ".join(texts).lower()
    return set(_WORD.findall(_plain(f"{lower} {lower.translate(_UMLAUTS)}")))


def _codes(known: Identifiers) -> set[str]:
    """List ids without punctuation, their telling parts, and the days in digits of any order."""
    codes = {"".join(_WORD.findall(_plain(each).lower())) for each in known.ids}
    parts = _words(known.ids) | set(re.findall(r"\d+", " ".join(known.ids)))
    codes |= {part for part in parts if len(part) >= _TELLING_ID}
    for digits in (re.sub(r"\D", "", each) for each in known.days):
        year, month, day = digits[:4], digits[4:6], digits[6:8]
        for y in (year, year[2:]) if day else ():
            codes |= {y + month + day, day + month + y, month + day + y}
    # Short numbers are the stuff of series' names: b1000, TE 100.
    return {code for code in codes if len(code) >= _shortest(code)}


def _shortest(code: str) -> int:
    return _TELLING_ID if code.isdigit() and code[0] != "0" else _SHORTEST_ID


def _names(known: Identifiers) -> set[str]:
    """Initials and short numbers tell nothing alone, though one Chinese character may."""
    words = _words(known.names)
    return {
        word
        for word in words
        if len(word) >= (_shortest(word) if word.isdigit() else 2 if word.isascii() else 1)
    }


@lru_cache(maxsize=64)
def _clues(known: Identifiers) -> frozenset[str]:
    return frozenset(_names(known) | _codes(known))


@lru_cache(maxsize=64)
def _pattern(known: Identifiers) -> re.Pattern[str]:
    names = sorted(_names(known), key=len, reverse=True)
    codes = sorted(_codes(known), key=len, reverse=True)
    choices = [
        _alone(_GAP.join(code)) if len(code) < _TELLING_ID else _GAP.join(code) for code in codes
    ]
    if rare := "|".join(name for name in names if name not in _TRADE_WORDS):
        some = f"(?:{_GAP}(?:{'|'.join(names)}))"
        choices += [_alone(f"(?:{rare}){some}+"), _alone(f"(?:{'|'.join(names)}){_GAP}(?:{rare})")]
    choices += [_alone(word) for word in _TRADE_WORDS if any(name in word for name in names)]
    choices += [
        name if len(name) >= _TELLING_LETTERS or max(name) > "\u2e7f" else _alone(name)
        for name in names
    ]
    return re.compile("|".join(choices), re.IGNORECASE)


def _alone(pattern: str) -> str:
    """Match only between punctuation, changes from letters to digits, and camel case's humps."""
    edge = r"(?:(?<![^\W_])|(?![^\W_])|(?<=\d)(?=\D)|(?<=\D)(?=\d)|(?-i:(?<=[a-z])(?=[A-Z])))"
    return f"{edge}{pattern}{edge}"
