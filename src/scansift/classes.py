"""The built-in labels, as `classes.toml` describes them."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# The labels that rules single out.
T1, T1_POST, NON_HEAD = "T1w", "T1w-post", "non-head"
LOCALIZER, MASK, PICTURE = "localizer", "mask", "picture"
MAP, PERFUSION, SBREF = "map", "perfusion", "SBRef"

IGNORED_IN_SPELLINGS = r"[\s_\-\u2010-\u2015()]"
"""What a typed label loses, after NFKC and case folding. The signs that tell T2* from T2 stay."""


@dataclass(frozen=True, slots=True, kw_only=True)
class LabelInfo:
    """All that is known of one built-in label.

    Attributes:
        meaning: What it stands for, as a user is told.
        called: How a sentence names it: "Named as a field map". By default the label.
        core: Whether it is one of the 13 classes of head scan.
        needs_header: Whether it is `ok` only with the header's support, as pixels cannot show
            it or too few real scans vouch for them. Training may find that enough do.
        serial: Whether one visit may hold any number of them.
        modalities: The values of DICOM's Modality that it comes under.
        spellings: A pattern for all that people type for it.
        words: Patterns for the words that name it in a series' or a file's name.
        hints: Patterns for words that it shares with others. They count where no word does.
        outranks: The labels whose words give way to its own, as T2w's do in "T2 FLAIR".
        accessory: Whether it goes with another scan, so that its words outrank all such scans'.
        named_after: The labels whose name it often bears, as ADC bears its diffusion series'.
        any_body_part: Whether it keeps its label when it is not of the head.
        looks_like: The labels that pixels cannot tell it from. The header may choose it for them.
        any_look: Whether the same holds for all labels, where the scanner states it outright and
            the pixels are sure of nothing.
        bids: Its folder and suffix in a BIDS data set, if it has a place of its own.
    """

    label: str
    meaning: str
    called: str
    spellings: str
    core: bool = False
    needs_header: bool = False
    serial: bool = False
    modalities: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    outranks: tuple[str, ...] = ()
    accessory: bool = False
    named_after: tuple[str, ...] = ()
    any_body_part: bool = False
    looks_like: tuple[str, ...] = ()
    any_look: bool = False
    bids: tuple[str, str] | None = None


def _read() -> dict[str, LabelInfo]:
    def parse(label: str, table: dict[str, Any]) -> LabelInfo:
        frozen: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in table.items()
        }
        return LabelInfo(label=label, called=frozen.pop("called", label), **frozen)

    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {label: parse(label, table) for label, table in tables.items()}


CLASSES: Mapping[str, LabelInfo] = _read()
"""Every built-in label: the 13 classes of head scan, the others, and `unknown` last."""

LABELS = tuple(CLASSES)
"""The names of the built-in labels, in the same order."""

CORE = tuple(label for label, each in CLASSES.items() if each.core)
"""The 13 classes of head scan."""


def proper_label(typed: str, classes: Iterable[str] = ()) -> str:
    """Return the class that a typed label means, or the label itself if it is a new one.

    `t1`, `T1W` and `T1-weighted` all mean `T1w`. One of `classes` wins over a usual spelling.
    """
    folded = _fold(typed)
    own = (label for label in classes if _fold(label) == folded)
    usual = (label for label, each in CLASSES.items() if re.fullmatch(each.spellings, folded))
    return next(own, None) or next(usual, None) or " ".join(typed.split())


def _fold(label: str) -> str:
    return re.sub(IGNORED_IN_SPELLINGS, "", unicodedata.normalize("NFKC", label).casefold())
