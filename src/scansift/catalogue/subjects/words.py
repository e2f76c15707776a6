"""Split the name of a folder or a file into words for a person, a visit, a series or a site."""

import re
from collections.abc import Hashable
from enum import Enum, auto
from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple

from scansift.classes import CLASSES
from scansift.patient import is_rare, plain


class Kind(Enum):
    """What a token stands for."""

    FILLER = auto()  # nifti, sag, run-2
    SERIES = auto()  # t1, mprage
    SITE = auto()  # siteA
    VISIT = auto()  # baseline, visit2
    WEEK = auto()  # week2, which is a visit or a delivery
    DATE = auto()  # 2021-03-04, likewise
    CODE = auto()  # V1, M3: a visit, unless nothing else names a person
    DELIVERY = auto()  # inbox, batch3
    PERSON = auto()  # P01, patient_7, sub-01
    NAME = auto()  # anything else: smith, 002_S_0295


class Token(NamedTuple):
    """A stretch of a name, as it was written."""

    text: str
    kind: Kind


NAMES = (Kind.PERSON, Kind.NAME)
DELIVERIES = (Kind.DELIVERY, Kind.WEEK, Kind.DATE)
VISITS = (Kind.VISIT, Kind.WEEK, Kind.DATE, Kind.CODE)

_GAP = r"[-_ .]?"
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_YEAR_FIRST = r"(?:19|20)\d\d[-_.]?(?:0[1-9]|1[0-2])[-_.]?(?:0[1-9]|[12]\d|3[01])"
_YEAR_LAST = rf"[0-3]\d(?:[-_.][0-3]\d[-_.]|-?(?:{_MONTH})-?)(?:19|20)\d\d"
_TIME = r"(?:[-_ t]?[0-2]\d[-_.:]?[0-5]\d[-_.:]?[0-5]\d(?:\.\d+)?)?"
_PATTERNS = {
    Kind.DATE: rf"(?P<day>{_YEAR_FIRST}|{_YEAR_LAST}){_TIME}",
    Kind.PERSON: rf"sub-[a-z]*\d[a-z\d]*|(?:sub|subj|subject|patient|pat|pt|p|participant|case|pid"
    rf"|volunteer|control|ctrl|hc|anon){_GAP}\d+[a-z]?|(?:patient|subject)(?!s)[-_ ]?[a-z]",
    Kind.SITE: rf"(?:site|cent(?:er|re)|hospital|hosp|clinic|institution)"
    rf"(?:{_GAP}\d+|(?!s|al)[a-z]{{1,2}}|[-_ ][a-z]+)",
    Kind.WEEK: rf"(?:week|wk){_GAP}\d+",
    Kind.VISIT: rf"ses-[a-z\d]+|(?:ses|sess|session|visit|tp|time{_GAP}point|time|wave|cycle|day"
    rf"|month|year|follow{_GAP}up|fu){_GAP}\d{{1,4}}|\d{{1,3}}{_GAP}(?:days?|weeks?|wks?|months?|mo"
    rf"|years?|yrs?)|base{_GAP}line|screening|follow{_GAP}up|(?:pre|post){_GAP}(?:op|operative"
    rf"|surgery|treatment|tx|rt)|end{_GAP}of{_GAP}(?:treatment|study)|eot|eos|bl|fu|retest"
    r"|unscheduled\d*|progression|recurrence|mr\d|d\d{4}(?<=mr_d....)",
    Kind.CODE: r"[vmwdy]\d{1,3}|t0|\d{1,2}[mwy]",
    Kind.DELIVERY: rf"(?:deliver(?:y|ies)|batch|upload|download|transfer|shipment|drop|export|part"
    rf"|in|inbox|incoming|input|received|archive|backup|copy|sent|resent|resend"
    rf"|again|late|later|new|old|moved|renamed|extra|more"
    rf"|(?:mon|tues|wednes|thurs|fri)day)s?(?:{_GAP}\d{{1,2}}|[-_ ][a-z])?"
    # With a number these are names, since each study or disc counts its people from 1.
    r"|exam|data|datasets?|dis[ck]s?|cds?|dvds?",
    Kind.SERIES: r"(?:ax|sag|cor|tra|[23]d|[cder])?t[12](?:[a-z]{1,2}|flair|star|post|pre|gad)?"
    r"|(?:me)?mp-?2?rage|(?:ir)?f?spgr|bravo|tirm|ep2d|epi|rest(?:ing)?|rsfmri|swan|trace"
    r"|(?!(?:pd|ct)[-_]\d{3})(?:" + "|".join(each.spellings for each in CLASSES.values()) + ")",
    Kind.FILLER: rf"(?:run|echo|acq|task|rec|dir|ce|part|desc|space)-[a-z\d]+"
    rf"|(?:run|echo|rep|repeat|series|ser|se|mpr){_GAP}\d{{1,2}}|(?:se|st|ser|series)\d+"
    r"|[eb]\d|b\d+00|[234]d|\d(?:\.\d+)?(?:mm|t)|anat\d?|func\d?|perf|mri?|nii|nifti|dicoms?|dcm"
    r"|raw|rawdata|sourcedata|derivatives|bids|(?:images?|labels?)(?:t[rs])?|img|scans?|series"
    r"|files|resources|experiments|subjects|patients|sessions|(?:un|pre)?processed|converted|orig"
    r"|original|structural|anatomical|functional|brain|head|neuro|ax|axial|sag|sagittal|cor"
    r"|coronal|tra|iso|[tf]?se|gre|ffe|tfe|space|cube|fs|norm|nd|ph|gd|gad|contrast|repeat|rescan"
    r"|pre|post|wip|reg|resampled|defaced|stripped|corrected|final",
}
_IN_A_NAME = (Kind.NAME, Kind.PERSON, Kind.FILLER, Kind.DELIVERY)
_STAGED = re.compile(r"(?:(.*\d)[-_ ])?(pre|post|before|after)", re.IGNORECASE)
_COPY_NUMBER = re.compile(r" ?\(\d+\)$")
# BraTS-GLI-00002-001 and UPENN-GBM-00002_21 are later visits of patient 2.
_TIME_POINT = re.compile(r"((?:brats-[a-z]+|upenn-gbm)-\d{5})[-_](\d{2,3})", re.IGNORECASE)
_YEAR = re.compile(r"(^|[a-z]{3}[-_ ]?)(19|20)\d\d(?![-_]?\d)", re.IGNORECASE)
_STAGES = (
    "screening",
    "baseline|bl|pre.*|before",
    "post.*|after",
    r".*\d.*|followup|fu|retest",
    "progression|recurrence",
    "eot|endoftreatment",
    "eos|endofstudy",
)
_UNIT_DAYS = {"d(ays?)?": 1, "w(eeks?|ks?)?": 7, "m(o|onths?)?": 30.4, "y(ears?|rs?)?": 365.25}


@lru_cache(maxsize=1024)
def tokens(name: str) -> tuple[Token, ...]:
    """Split a name, given without its suffix."""
    if staged := _STAGED.fullmatch(name):
        before = tokens(staged[1] or "")
        if all(each.kind in NAMES for each in before):  # after a series, it speaks of contrast
            return (*before, Token(staged[2], Kind.VISIT))
    name = _COPY_NUMBER.sub("", name)
    found: list[Token] = []
    for joined, words in groupby(_word().finditer(name), lambda word: _kind(word) in _IN_A_NAME):
        if joined:
            found += _name(list(words), after_series=any(t.kind is Kind.SERIES for t in found))
        else:
            found += (Token(word["day"] or word[0], _kind(word)) for word in words)
    return tuple(found)


def stem(name: str) -> str:
    """Return `P01` of `P01_Leeds`, or the whole of a name that has no word for a person."""
    ends = (word.end() for word in _word().finditer(name) if _kind(word) is Kind.PERSON)
    return name[: next(ends, None)]


def is_id(name: str) -> bool:
    """Tell an id such as `GB01`, `1001` or `002_S_0295` from `leeds`, `01` or a year."""
    return bool(is_rare(name) or re.search(r".\d\d$", name)) and not _YEAR.search(name)


def same_visit(name: str) -> Hashable:
    """Return a value that is equal for `Month 3`, `M03` and `3m`."""
    place = place_in_time(name)
    return place if place and place[1] in ("days", "date", "visit") else plain(name)


@lru_cache(maxsize=1024)
def place_in_time(visit: str) -> tuple[int, str, float] | None:
    """Return a visit's stage, scale and value on that scale, or None if its name has no time."""
    if re.fullmatch(_YEAR_FIRST, visit):
        return 3, "date", int(re.sub(r"\D", "", visit))
    spelled = re.sub(r"^ses-|[\W_]", "", visit.casefold())
    stage = next((n for n, pattern in enumerate(_STAGES) if re.fullmatch(pattern, spelled)), None)
    numbers = re.findall(r"\d+", visit)
    if stage is None or len(numbers) > 1 or re.fullmatch(_YEAR_LAST, visit, re.IGNORECASE):
        return None
    unit, number = re.sub(r"\d", "", spelled), int(numbers[0]) if numbers else 0
    for pattern, days in _UNIT_DAYS.items():
        if re.fullmatch(pattern, unit):
            return stage, "days", number * days
    return stage, {"v": "visit", "fu": "followup"}.get(unit, unit), number


@cache
def _word() -> re.Pattern[str]:
    known = (rf"(?P<{kind.name}>{pattern})(?![^\W_])" for kind, pattern in _PATTERNS.items())
    return re.compile("|".join([*known, r"(?P<NAME>[^\W_]+)"]), re.IGNORECASE)


def _kind(word: re.Match[str]) -> Kind:
    return Kind[word.lastgroup or "NAME"]


def _name(words: list[re.Match[str]], *, after_series: bool) -> list[Token]:
    """Join a run of words into one name, less the fillers at its ends."""
    kinds = list(map(_kind, words))
    if after_series:  # Siemens writes the acceleration factor as p2
        kinds = [Kind.FILLER if re.fullmatch(r"p\d", each[0]) else _kind(each) for each in words]
    named = [at for at, kind in enumerate(kinds) if kind in NAMES]
    if not named:
        return [Token(word[0], kind) for word, kind in zip(words, kinds, strict=True)]
    first, last = named[0], named[-1]
    if kinds[0] is Kind.DELIVERY and not after_series and words[first][0].isdigit():
        first = 0  # study_104 is not 104
    text = words[0].string[words[first].start() : words[last].end()]
    if timed := _TIME_POINT.fullmatch(text):
        return [Token(timed[1], Kind.NAME), Token(timed[2], Kind.VISIT)]
    # glioma_p2 may be a phase of a trial, but MS_patient01 is a person.
    is_person = kinds[first] is Kind.PERSON or (Kind.PERSON in kinds and is_id(stem(text)))
    return [Token(text, Kind.PERSON if is_person else Kind.NAME)]
