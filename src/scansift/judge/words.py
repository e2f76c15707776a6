"""Split what people and scanners type into words, and find the labels that those name."""

import re
import tomllib
import unicodedata
from functools import cache, lru_cache
from pathlib import Path, PurePath

from scansift.classes import CLASSES, NON_HEAD
from scansift.records import Scan

HEAD = "head"

_LONGEST = 256  # characters that are read of any text
_PLAIN = str.maketrans("\u0131łŁøØđĐ", "ilLoOdD", "".join(map(chr, range(0x300, 0x370))))


def _read_words() -> dict[str, str]:
    patterns: dict[str, str] = {}
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    for name, items in table.items():
        patterns[name] = "|".join(items).format_map(patterns)
    return patterns


WORDS = _read_words()
"""The patterns of `words.toml`."""


def split_words(text: str) -> str:
    """Split at punctuation, after digits, inside camelCase and where the script changes.

    The words come in lower case and without accents, one space apart. `*` and `+` are words.
    """
    plain = text[:_LONGEST]
    if not plain.isascii():
        plain = unicodedata.normalize("NFC", unicodedata.normalize("NFKD", plain).translate(_PLAIN))
        plain = re.sub("[\u0422\u0442\u03a4](?=[12])", "T", plain)  # Cyrillic and Greek keyboards
        plain = re.sub(r"[\u2000-\u206f\u3000-\u3003]", " ", plain)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=[A-Za-z])", " ", plain)
    return " ".join(re.findall(r"[a-z0-9]+|[*+]|[^\x00-\x7f]+", spaced.lower()))


@cache
def whole(pattern: str) -> re.Pattern[str]:
    """Compile a pattern for whole words. Other scripts than Latin match within a word too."""
    return re.compile(f"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])")


def has(pattern: str, words: str) -> bool:
    """Say whether a pattern matches some whole words."""
    return bool(words and pattern and whole(pattern).search(words))


def names_of(scan: Scan) -> tuple[str, ...]:
    """List a scan's names as words, the most deliberate first: its file's, then its series'."""
    # Some vendors give the whole exam one ProtocolName, so it only stands in.
    series = scan.description or scan.header.get("SeriesDescription")
    names = [split_words(str(series or scan.header.get("ProtocolName") or ""))]
    if scan.format != "dicom":
        stem = re.sub(r"(\.[a-z][a-z0-9]*)(\.gz)?$", "", PurePath(scan.path).name, flags=re.I)
        # These BIDS entities hold free text: "ses-post" says nothing of contrast agent.
        words = split_words(re.sub(r"(sub|ses|task|space|desc|label)-[^_]*_", "", stem))
        # "T2_regtoFLAIR" ends with the name of another scan.
        names.insert(0, re.split(r" (?:(?:co)?reg)?(?:to|in) ", words)[0])
    return tuple(name for name in names if name)


@lru_cache(maxsize=1024)
def labels_in(name: str) -> tuple[str, ...]:
    """Return the labels that a name gives, without those that another of them outranks."""
    named = [
        each
        for each in CLASSES.values()
        if each.label != NON_HEAD and has("|".join(each.words), name)
    ]
    named = [each for each in named if each.accessory] or named
    outranked = {label for each in named for label in each.outranks}
    return tuple(each.label for each in named if each.label not in outranked)


def body_part_in(words: str, *, stated: bool = False) -> str | None:
    """Return HEAD, the word for another part, or None if there is neither or there are both.

    Args:
        stated: Whether the words are meant as a body part. In a name, "hand" may be a task.
    """
    body = CLASSES[NON_HEAD]
    other = whole("|".join(body.words + body.hints if stated else body.words)).search(words)
    if has(WORDS["head"], words):
        return None if other or "neck" in words else HEAD
    return other[0] if other else None


def hinted_in(name: str) -> tuple[str, ...]:
    """Return the labels that share some word of a name."""
    return tuple(
        label
        for label, each in CLASSES.items()
        if label != NON_HEAD and has("|".join(each.hints), name)
    )
