"""Take names, ids and dates out of text that someone may have typed."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise, product
from os.path import commonprefix
from typing import NamedTuple

from scansift.io.spelling import Spelled, sound_of, spell

PATIENT = "[patient]"

# A name or an id this long is sought inside other words. A shorter one would be there by chance.
_DISTINCTIVE = 5
_SHORTEST_ID = _SHORTEST_GLUED = 3
# Words that describe scans. One alone says nothing of a patient whose name holds it, and to take
# it out would give that name away.
_TRADE_WORDS_TEXT = """
    t1 t2 pd dwi dti adc fa asl pcasl swi tof mra mr mri fmri ct pet fdg bold rest task flair epi
    mprage se ir gr ep fs nd sp mp ap pa lr rl ce gd ax tra sag cor head brain neck phantom test
    pre post run dir map mask dark ge siemens philips canon toshiba hitachi prisma skyra vida
    dixon loc anat fieldmap spine chest thorax lung breast heart cardiac abdomen liver kidney
    pancreas colon rectum bladder pelvis prostate cervix shoulder knee headneck wholebody
"""
_TRADE_WORDS = frozenset(_TRADE_WORDS_TEXT.split())
_DAY, _MONTH, _YEAR = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:0?[1-9]|1[0-2])", r"(?:19|20)\d\d"
_NTH = rf"{_DAY}(?:st|nd|rd|th)?"
_MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
# Some of these begin words of the trade too, so they count only between a day and a whole year.
_OTHER_MONTH_NAME = r"""(?:jan|jän|ene|gen|f[eé][bv]|m[aä]r|maar|maer|a[pbv]r|ma[yijg]|mei|ju[nli]
    |giu|lug|aug|ao[uû]|ago|se[pt]|o[cktu]t|nov|d[eéi][czs]|sty|lut|kwi|cze|lip|sie|wrz|paź|lis|gru
    |янв|фев|мар|апр|май|мая|июн|июл|авг|сен|окт|ноя|дек)[^\W\d_]{0,9}"""
_DATE = re.compile(
    rf"""(?<!\d)(?:
        {_YEAR}([-/._ ]){_MONTH}\1{_DAY} | {_YEAR}[年년]\ ?{_MONTH}[月월]\ ?{_DAY}[日일]?
      | {_DAY}([-/._ ]|\.\ ){_DAY}\2{_YEAR} | [0-3]\d([-/.])[0-3]\d\3\d\d | {_DAY}/{_DAY}/\d\d
      | {_NTH}(?:\ of)?[-/._ ]*{_MONTH_NAME}[-/._, ]*(?:19|20)?\d\d
      | {_MONTH_NAME}[-/._ ]*(?:{_NTH}[-/._, ]+)?{_YEAR}
      | {_YEAR}[-/._ ]*{_MONTH_NAME}[-/._ ]*{_DAY}
      | {_DAY}(?:\ de)?[-/._ ]*{_OTHER_MONTH_NAME}(?:\ de)?[-/._ ]*{_YEAR}
      | {_YEAR}[01]\d[0-3]\d(?:\d{{4,6}})?
    )(?!\d)""",
    re.IGNORECASE | re.VERBOSE,
)
# Or a UID, or a telephone or insurance number in groups, which unlike b-values are not round.
_LONG_NUMBER = re.compile(
    r"(?<!\d)(?<!\d\.)\d{7,}|\d+(?:\.\d+){6,}|(?<!\d)\d{3}([- ])\d{2,3}\1\d{4}(?<!00)(?!\d)"
)
_PUNCTUATION = re.compile(r"[\s!-/:-@\[-`{-~・‘’‐–]+")  # noqa: RUF001
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})

_Span = tuple[int, int]


class Identifiers(NamedTuple):
    """What a header says of its people and days, as typed. It is never stored or written.

    Attributes:
        places: The institution and its scanner. They are not scrubbed here, as their words may
            be a vendor's too. An export takes them out of the fields that people type.
    """

    names: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    days: tuple[str, ...] = ()
    places: tuple[str, ...] = ()

    def scrub(self, text: str) -> str:
        """Replace any part of these, and whatever else is written as a date or a long number."""
        return _LONG_NUMBER.sub("[number]", _DATE.sub("[date]", self.remove_from(text)))

    def remove_from(self, text: str) -> str:
        """Replace any part of these, whatever its script, letter case, accents and punctuation."""
        normal = unicodedata.normalize("NFKC", text)
        spelled = spell(normal)
        names = _joined(_name_spans(spelled, _names(self)))
        codes = (span for code in _codes(self) for span in _code_spans(spelled, code))
        spans = [
            (spelled.sources[start][0], spelled.sources[end - 1][1])
            for start, end in (*names, *codes)
            if spelled.letters[start:end] not in _TRADE_WORDS
        ]
        for start, end in reversed(_joined(spans)):
            text = normal = normal[:start] + PATIENT + normal[end:]
        return text


def is_date(text: str) -> bool:
    """Tell whether a whole text is a date, in any usual spelling."""
    return bool(_DATE.fullmatch(text))


def _name_spans(text: Spelled, names: frozenset[str]) -> Iterator[_Span]:
    """Find names, leaving any that is only part of a word of the trade."""
    initials = {name[0] for name in names}
    for name in names:
        for start, end in _occurrences(text, name) if len(name) > 1 or not name.isascii() else ():
            first = max(edge for edge in text.edges if edge <= start)
            last = min(edge for edge in text.edges if edge >= end)
            rest = {text.letters[first:start], text.letters[end:last]} - {""}
            if rest and text.letters[first:last] in _TRADE_WORDS:
                continue
            if rest <= names | initials:  # jsmith, annali
                yield first, last
            elif len(name) >= _DISTINCTIVE or (len(name) >= _SHORTEST_GLUED and _is_glue(rest)):
                yield start, end
    for start, end in pairwise(text.edges):
        word = text.letters[start:end]
        if word.isalpha() and word not in _TRADE_WORDS and any(_is_like(word, it) for it in names):
            yield start, end


def _is_glue(rest: set[str]) -> bool:
    """Know Annas, annat1 and annaflair."""
    return all(
        each in ("s", "t") or (each in _TRADE_WORDS and len(each) >= _SHORTEST_GLUED)
        for each in rest
    )


@lru_cache(maxsize=4096)
def _is_like(word: str, name: str) -> bool:
    """Know a name that is spelled another way, declined, or cut off by the end of its field."""
    if min(len(word), len(name)) <= _SHORTEST_GLUED:
        return False
    typed, own = sound_of(word), sound_of(name)
    shared = len(commonprefix([typed, own]))  # noqa: RUF071
    is_near = (
        shared >= max(_DISTINCTIVE, min(len(typed), len(own) - 1)) and len(typed) <= len(own) + 2
    )
    return typed == own or is_near


def _code_spans(text: Spelled, code: str) -> Iterator[_Span]:
    for start, end in _occurrences(text, code):
        if len(code) >= _DISTINCTIVE or {start, end} <= set(text.edges):
            yield start, end


def _occurrences(text: Spelled, sought: str) -> Iterator[_Span]:
    """Find it within one word, or across several where that cannot be chance: not 125 in 1.25."""
    is_code = len(sought) >= _DISTINCTIVE and not sought.isalpha()
    is_short = len(sought) <= _SHORTEST_ID and re.fullmatch("[a-z]+|[0-9]+", sought)
    start = -1
    while (start := text.letters.find(sought, start + 1)) >= 0:
        end = start + len(sought)
        is_one_word = not any(start < edge < end for edge in text.edges)
        is_whole = {start, end} <= set(text.edges)
        has_gaps = any(one[1] < other[0] for one, other in pairwise(text.sources[start:end]))
        if is_one_word or is_code or (is_whole and not (is_short and has_gaps)):
            yield start, end


def _joined(spans: Iterable[_Span]) -> list[_Span]:
    joined: list[_Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            start, end = joined[-1][0], max(end, joined.pop()[1])
        joined.append((start, end))
    return joined


def _letters(text: str) -> str:
    return spell(unicodedata.normalize("NFKC", text)).letters


@lru_cache(maxsize=64)
def _names(known: Identifiers) -> frozenset[str]:
    """List each word of each name, initials too, but no number that is too short or too round."""
    typed = unicodedata.normalize("NFKC", " ".join(known.names)).lower()
    words = set(map(_letters, _PUNCTUATION.split(f"{typed} {typed.translate(_UMLAUTS)}")))
    return frozenset(word for word in words if word and (not word.isdigit() or _can_identify(word)))


@lru_cache(maxsize=64)
def _codes(known: Identifiers) -> frozenset[str]:
    """List ids without punctuation, their long parts, and the days in digits of any order."""
    typed = " ".join(known.ids)
    numbers = re.findall(r"\d+", typed)
    parts = map(_letters, (*_PUNCTUATION.split(typed), *numbers, *(n.lstrip("0") for n in numbers)))
    codes = {*map(_letters, known.ids), *(part for part in parts if len(part) >= _DISTINCTIVE)}
    for year, month, day in filter(None, map(_day_of, known.days)):
        for y, (m, d) in product((year, year[2:]), [(month, day), (int(month), int(day))]):
            codes |= {f"{y}{m}{d}", f"{d}{m}{y}", f"{m}{d}{y}"}
    return frozenset(filter(_can_identify, codes))


def _day_of(text: str) -> tuple[str, str, str] | None:
    """Give the year, and the month and day in either order."""
    if found := re.match(r"\W*(\d\d?)\D(\d\d?)\D(\d{4})", text):
        return found[3], found[2].zfill(2), found[1].zfill(2)
    digits = re.sub(r"\D", "", text)
    return (digits[:4], digits[4:6], digits[6:8]) if len(digits) >= 8 else None


def _can_identify(code: str) -> bool:
    """Tell whether a code could be a person's, unlike the round numbers in b1000 or TE 100."""
    is_round = code.isdigit() and len(code) < _DISTINCTIVE and code.endswith("00")
    return len(code) >= _SHORTEST_ID and not is_round
