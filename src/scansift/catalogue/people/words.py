"""What the words in one folder's or file's name may stand for."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, lru_cache
from itertools import groupby

from scansift.classes import CLASSES


class Sense(Enum):
    """What a stretch of a name looks like. All from `DELIVERY` on may name a person."""

    FILLER = auto()  # nifti, sag, run-2
    SERIES = auto()  # t1, mprage
    SITE = auto()  # siteA
    VISIT = auto()  # baseline, visit2
    WEEK = auto()  # week2, which is a visit or a delivery
    DATE = auto()  # 2021-03-04, likewise
    DELIVERY = auto()  # inbox, batch3
    CODE = auto()  # V1, M3: a visit, unless nothing else names a person
    SLIGHT = auto()  # a, 7
    WORD = auto()  # smith
    NUMBER = auto()  # 07
    ID = auto()  # IXI002, 1001
    LONG_ID = auto()  # 002_S_0295
    PERSON = auto()  # P01, patient_7, sub-01

    @property
    def is_name(self) -> bool:
        """Whether it may name a person."""
        return self.value >= Sense.DELIVERY.value


@dataclass(frozen=True, slots=True)
class Clue:
    """A stretch of a name, as it was written."""

    text: str
    sense: Sense


_GAP = r"[-_ .]?"
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_YEAR_FIRST = r"(?:19|20)\d\d[-_.]?(?:0[1-9]|1[0-2])[-_.]?(?:0[1-9]|[12]\d|3[01])"
_YEAR_LAST = rf"[0-3]\d(?:[-_.][0-3]\d[-_.]|-?(?:{_MONTH})-?)(?:19|20)\d\d"
_TIME = r"(?:[-_ t]?[0-2]\d[-_.:]?[0-5]\d[-_.:]?[0-5]\d(?:\.\d+)?)?"
_PATTERNS = {
    Sense.DATE: rf"(?P<day>{_YEAR_FIRST}|{_YEAR_LAST}){_TIME}",
    Sense.PERSON: rf"sub-[a-z]*\d[a-z\d]*|(?:sub|subj|subject|patient|pat|pt|p|participant|case|pid"
    rf"|volunteer|control|ctrl|hc|anon){_GAP}\d+[a-z]?|(?:patient|subject)(?!s)[-_ ]?[a-z]",
    Sense.SITE: rf"(?:site|cent(?:er|re)|hospital|hosp|clinic|institution)"
    rf"(?:{_GAP}\d+|(?!s|al)[a-z]{{1,2}}|[-_ ][a-z]+)",
    Sense.WEEK: rf"(?:week|wk){_GAP}\d+",
    Sense.VISIT: rf"ses-[a-z\d]+|(?:ses|sess|session|visit|tp|time{_GAP}point|time|wave|cycle|day"
    rf"|month|year|follow{_GAP}up|fu){_GAP}\d{{1,4}}|\d{{1,3}}{_GAP}(?:days?|weeks?|wks?|months?|mo"
    rf"|years?|yrs?)|base{_GAP}line|screening|follow{_GAP}up|(?:pre|post){_GAP}(?:op|operative"
    rf"|surgery|treatment|tx|rt)|end{_GAP}of{_GAP}(?:treatment|study)|eot|eos|bl|fu|retest"
    r"|unscheduled\d*|progression|recurrence|mr\d|d\d{4}(?<=mr_d....)",
    Sense.CODE: r"[vmwdy]\d{1,3}|t0|\d{1,2}[mwy]",
    Sense.DELIVERY: rf"(?:deliver(?:y|ies)|batch|upload|download|transfer|shipment|drop|export|part"
    rf"|disc|disk|cd|dvd|in|inbox|incoming|input|received|archive|backup|copy|sent|resent|resend"
    rf"|again|late|later|new|old|moved|renamed|extra|more|data|dataset"
    rf"|(?:mon|tues|wednes|thurs|fri)day)s?(?:{_GAP}\d{{1,2}}|[-_ ][a-z])?"
    r"|study|trial|project|cohort|exam",
    Sense.SERIES: r"(?:ax|sag|cor|tra|[23]d|[cder])?t[12](?:[a-z]{1,2}|flair|star|post|pre|gad)?"
    r"|(?:me)?mp-?2?rage|(?:ir)?f?spgr|bravo|tirm|ep2d|epi|rest(?:ing)?|rsfmri|swan|trace"
    r"|(?!(?:pd|ct)[-_]\d{3})(?:" + "|".join(each.spellings for each in CLASSES.values()) + ")",
    Sense.FILLER: rf"(?:run|echo|acq|task|rec|dir|ce|part|desc|space)-[a-z\d]+"
    rf"|(?:run|echo|rep|repeat|series|ser|se|mpr){_GAP}\d{{1,2}}|(?:se|st|ser|series)\d+"
    r"|[eb]\d|b\d+00|[234]d|\d(?:\.\d+)?(?:mm|t)|anat\d?|func\d?|perf|mri?|nii|nifti|dicoms?|dcm"
    r"|raw|rawdata|sourcedata|derivatives|bids|(?:images?|labels?)(?:t[rs])?|img|scans?|series"
    r"|files|resources|experiments|subjects|patients|sessions|(?:un|pre)?processed|converted|orig"
    r"|original|structural|anatomical|functional|brain|head|neuro|ax|axial|sag|sagittal|cor"
    r"|coronal|tra|iso|[tf]?se|gre|ffe|tfe|space|cube|fs|norm|nd|ph|gd|gad|contrast|repeat|rescan"
    r"|reg|resampled|defaced|stripped|corrected|final",
}
_IN_A_NAME = (Sense.WORD, Sense.PERSON, Sense.FILLER, Sense.DELIVERY)
_STAGED = re.compile(r"(?:(.*\d)[-_ ])?(pre|post|before|after)", re.IGNORECASE)
_COPY_NUMBER = re.compile(r" ?\(\d+\)$")
# nnU-Net's case_001_0002 is the third contrast of case 1.
_CHANNEL = re.compile(r"(?<=\d\d)_000\d$")
# BraTS-GLI-00002-001 and UPENN-GBM-00002_21 are later visits of patient 2.
_TIME_POINT = re.compile(r"([a-z].*[-_]0\d{4})[-_](\d{2,3})", re.IGNORECASE)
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


@lru_cache(maxsize=8192)
def clues(name: str) -> tuple[Clue, ...]:
    """Split a name, without its suffix, into what may be a person, a visit, a series or a site."""
    if staged := _STAGED.fullmatch(name):
        before = clues(staged[1] or "")
        if all(clue.sense.is_name for clue in before):  # after a series, it speaks of contrast
            return (*before, Clue(staged[2], Sense.VISIT))
    name = _CHANNEL.sub("_t1", _COPY_NUMBER.sub("", name))
    found: list[Clue] = []
    for joined, tokens in groupby(_token().finditer(name), lambda t: _sense(t) in _IN_A_NAME):
        if joined:
            found += _name(list(tokens), after_series=any(c.sense is Sense.SERIES for c in found))
        else:
            found += (Clue(token["day"] or token[0], _sense(token)) for token in tokens)
    return tuple(found)


def is_person(name: str) -> bool:
    """Tell whether a name is nothing but a person's, as `P01` is."""
    return bool(re.fullmatch(_PATTERNS[Sense.PERSON], name, re.IGNORECASE))


@lru_cache(maxsize=1024)
def place_in_time(visit: str) -> tuple[int, str, float] | None:
    """Give a visit's stage, and its scale and value within that. None if its name tells nothing."""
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
def _token() -> re.Pattern[str]:
    known = (rf"(?P<{sense.name}>{pattern})(?![^\W_])" for sense, pattern in _PATTERNS.items())
    return re.compile("|".join([*known, r"(?P<WORD>[^\W_]+)"]), re.IGNORECASE)


def _sense(token: re.Match[str]) -> Sense:
    return Sense[token.lastgroup or "WORD"]


def _name(tokens: list[re.Match[str]], *, after_series: bool) -> list[Clue]:
    """Join a run of words into one name, less the fillers at its ends."""
    senses = list(map(_sense, tokens))
    if after_series:  # Siemens writes the acceleration factor as p2
        senses = [Sense.FILLER if re.fullmatch(r"p\d", t[0]) else _sense(t) for t in tokens]
    telling = [at for at, sense in enumerate(senses) if sense in (Sense.WORD, Sense.PERSON)]
    if not telling:
        return [Clue(token[0], sense) for token, sense in zip(tokens, senses, strict=True)]
    first, last = telling[0], telling[-1]
    if Sense.PERSON in senses:
        last = senses.index(Sense.PERSON)
        while last + 1 < len(tokens) and re.fullmatch(r"\d{2,}", tokens[last + 1][0]):
            last += 1
    elif senses[0] is Sense.DELIVERY and not after_series and tokens[first][0].isdigit():
        first = 0  # study_104 is not 104
    text = tokens[0].string[tokens[first].start() : tokens[last].end()]
    if Sense.PERSON in senses:
        return [Clue(text, Sense.PERSON)]
    if timed := _TIME_POINT.fullmatch(text):
        return [Clue(timed[1], Sense.LONG_ID), Clue(timed[2], Sense.VISIT)]
    return [Clue(text, _look(text))]


def _look(text: str) -> Sense:
    digits = sum(map(str.isdigit, text))
    if digits >= 5:
        return Sense.LONG_ID
    if len(text) == 1:
        return Sense.SLIGHT
    if digits >= 2:
        return Sense.NUMBER if len(text) == 2 else Sense.ID
    return Sense.WORD
