"""Split a scan's path into parts, and say what each part may be."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import PurePath

from scansift.catalogue.subjects.words import NAMES, VISITS, Kind, Token, tokens
from scansift.io.names import DICOMS, split_suffix, without_stack_number

ARCHIVE = re.compile(r"\.(zip|t[gx]z|tbz2|tar(\.(gz|bz2|xz))?)$", re.IGNORECASE)

_UID = re.compile(r"\d+(\.\d+){3,}|[0-9a-f]{32}")
# nnU-Net's imagesTr/case_001_0002 is the third contrast of case 1.
_CHANNEL = re.compile(r"(?<=\d\d)_000\d$")
_SERIES_NUMBER = re.compile(r"[1-9]\d?(\.0+)?|[^\W\d]")


@dataclass(frozen=True, slots=True)
class Part:
    """One folder's or file's name.

    Attributes:
        text: The name, without the suffix of a file or an archive.
        name: The word in it that could be a person's name: `smith` in `smith_t1` or `smith/`.
        names_series: Whether it has a word for a series.
    """

    text: str
    is_file: bool
    tokens: tuple[Token, ...] = ()
    name: Token | None = None
    names_series: bool = False

    def texts(self, *kinds: Kind) -> list[str]:
        """List its tokens of some kinds."""
        return [token.text for token in self.tokens if token.kind in kinds]

    @property
    def visits(self) -> list[str]:
        """List its words for a visit."""
        return self.texts(*VISITS)


def bare_names(path: str) -> list[str]:
    """List the names in a file's path, without the suffixes of archives and of the file."""
    *folders, file = PurePath(without_stack_number(path)).parts
    return [*(ARCHIVE.sub("", each) for each in folders), split_suffix(ARCHIVE.sub("", file))[0]]


def is_dicom(origin: str, format: str | None) -> bool:
    """Tell whether a row is DICOM, whose files' names say nothing. An unreadable one may be."""
    return format == "dicom" if format else split_suffix(origin)[1] in ("", *DICOMS)


def split_path(origin: str, start: int, *, dicom: bool) -> list[Part]:
    """Split an absolute path, of which the parts from `start` on are what was scanned."""
    names = bare_names(origin)
    parts: list[Part] = []
    seen: set[object] = set()
    for at, text in enumerate(names):
        is_file = at == len(names) - 1
        is_pipeline = at > 0 and names[at - 1] == "derivatives" and not text.startswith("sub-")
        # What lies in a dated series of a named folder is only a file's number, as in ADNI.
        is_ended = {Kind.SERIES, Kind.DATE, "name"} <= seen
        if is_pipeline or is_ended or (dicom and (is_file or _UID.fullmatch(text))):
            parts.append(Part(text, is_file))
            continue
        is_channel = is_file and names[at - 1] in ("imagesTr", "imagesTs")
        part = parse(_CHANNEL.sub("_t1", text) if is_channel else text, is_file=is_file)
        parts.append(replace(part, text=text) if is_channel else part)
        if at > start and (part.name or "name" in seen):
            seen |= {"name", *(token.kind for token in part.tokens if not part.name)}
    return parts


@lru_cache(maxsize=1024)
def parse(text: str, *, is_file: bool) -> Part:
    """Read one name of a path."""
    found = tokens(text)
    kinds = [token.kind for token in found]
    series = kinds.index(Kind.SERIES) if Kind.SERIES in kinds else None
    if is_file:  # M0 after a name is a visit. Alone it is a calibration scan, and v2 a version.
        found = tuple(
            token
            for at, token in enumerate(found)
            if token.kind is not Kind.CODE or _is_visit_in_file(token.text, kinds[:at], kinds[at:])
        )
    leading = [token for token in tokens(text)[:series] if token.kind in NAMES]
    if series is not None:
        leading = [token for token in leading if not _SERIES_NUMBER.fullmatch(token.text)]
    elif is_file or (kinds[:1] == [Kind.DATE] and re.search(r"\D-\d{5}$", text)):
        leading = []  # a file's number, or TCIA's date, description and number of a study
    people = [token for token in found if token.kind is Kind.PERSON]
    return Part(text, is_file, found, next(iter(people + leading), None), series is not None)


def _is_visit_in_file(code: str, before: list[Kind], after: list[Kind]) -> bool:
    follows_name = bool(before) and before[-1] in NAMES
    return follows_name or Kind.SERIES in after or (code.isupper() and code != "M0")
