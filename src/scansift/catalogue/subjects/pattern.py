"""`--pattern`: the user's own reading of a tree."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import PurePath

from scansift.catalogue.subjects.entries import Given
from scansift.catalogue.subjects.paths import ARCHIVE, bare_names
from scansift.catalogue.subjects.words import DELIVERIES, tokens
from scansift.errors import ScansiftError

_FIELDS = ("site", "subject", "session")
_END_OF_WORD = r"(?![^\W_])"
_EXAMPLE = "For example: '{site}/{subject}/{session}' or '{subject}_*'."


class Pattern:
    """Names to read from the start of each path below what was scanned."""

    def __init__(self, text: str) -> None:
        fields = [name.strip().lower() for name in re.findall(r"\{([^{}]*)\}", text)]
        if unknown := sorted({*fields} - {*_FIELDS}):
            raise ScansiftError(
                f"The pattern has {{{unknown[0]}}}, which is none of site, subject and session. "
                + _EXAMPLE
            )
        if not fields or re.search("[{}]", re.sub(r"\{[^{}]*\}", "", text)):
            raise ScansiftError(f"The pattern {text!r} lacks a field, or a brace. {_EXAMPLE}")
        parts = [part for part in re.split(r"[/\\]", text.strip()) if part not in ("", ".")]
        self._parts = list(map(_compile, parts))
        self._ends_in_session = parts[-1].lower() == "{session}"

    def read(self, origin: str, root: str) -> Given | None:
        """Return the names in a scan's path, or None if it does not fit."""
        start = len(PurePath(root).parent.parts)
        bare, written = bare_names(origin)[start:], PurePath(origin).parts[start:]
        # An archive often holds one folder of its own name.
        parts = [
            (part, whole)
            for at, (part, whole) in enumerate(zip(bare, written, strict=True))
            if not (at and ARCHIVE.search(written[at - 1]) and part == bare[at - 1])
        ]
        parts = parts[1:] or parts
        given = self._match(parts)
        while given and parts[0][0] in (given.site, given.subject) and _is_delivery(parts[0][0]):
            parts = parts[1:]  # next week's zip, in the tree that the pattern was written for
            given = self._match(parts) or given
        return given

    def _match(self, parts: list[tuple[str, str]]) -> Given | None:
        wanted = self._parts
        if self._ends_in_session and len(parts) == len(wanted):
            wanted = wanted[:-1]  # this person has no folders for visits
        if len(parts) < len(wanted) or not wanted:
            return None
        names: dict[str, str] = {}
        for expression, spellings in zip(wanted, parts, strict=False):
            found = next(filter(None, map(expression.fullmatch, spellings)), None)
            if found is None:
                return None
            names = found.groupdict() | names
        site, subject, session = (own_name(field, names.get(field, "")) for field in _FIELDS)
        return Given(site, subject, session)


def check_pattern(pattern: str) -> None:
    """Refuse a malformed pattern before any scan is read."""
    Pattern(pattern)


def own_name(field: str, text: str) -> str | None:
    """Drop the `sub-` or `ses-` that BIDS would add again, and compose accents."""
    prefix = {"subject": "sub-", "session": "ses-"}.get(field, "")
    return re.sub(f"(?i)^{prefix}(?=.)", "", unicodedata.normalize("NFC", text.strip())) or None


def spell_pattern(name: str, fields: Mapping[str, str]) -> str:
    """Spell the pattern for one name of a path that reads each field's text from it."""
    spans = sorted((name.find(text), field, text) for field, text in fields.items())
    pattern, end = "", 0
    for start, field, text in spans:
        if start < end:
            continue
        pattern += re.sub(r"[^\W_]+", "*", name[end:start])
        end = start + len(text)
        # A field ends at the first gap that fits, so of `BRATS_001_t1` it can take only `001`.
        if (gap := name[end : end + 1]) and gap in text:
            pattern += f"*{gap}" * text.count(gap)
        pattern += f"{{{field}}}"
    return pattern + name[end : end + 1] + "*" * (end < len(name)) if spans else "*"


def _is_delivery(name: str) -> bool:
    found = tokens(name)
    return bool(found) and all(token.kind in DELIVERIES for token in found)


def _compile(part: str) -> re.Pattern[str]:
    start, *pieces = re.split(r"(\{[^{}]*\}|\*+)", part)
    wildcards, texts = pieces[::2], map(re.escape, pieces[1::2])
    expression = re.escape(start)
    for wildcard, text, following in zip(wildcards, texts, [*wildcards[1:], ""], strict=False):
        field, is_before_star = wildcard.strip("{} ").lower(), following.startswith("*")
        if wildcard[0] == "*":
            # The next star can take the rest, so a mismatch need not try this one again.
            expression += f"(?>.*?{text})" if is_before_star else f".*?{text}"
        else:
            expression += f"(?P={field})" if f"<{field}>" in expression else f"(?P<{field}>.+?)"
            expression += text or _END_OF_WORD * is_before_star
    return re.compile(expression, re.IGNORECASE | re.DOTALL)
