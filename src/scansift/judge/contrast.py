"""Read what a scan's names and header state of contrast agent. Only pixels can show it."""

# ruff: noqa: RUF001

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from pathlib import PurePath
from typing import Any, Literal

from scansift.classes import T1, T1_POST
from scansift.judge.words import has, labels_in, names_of, split_words, whole
from scansift.records import Scan

# Patterns are for names as `split_words` gives them, so without accents.
_AGENT = (
    r"[ck]ontras\w*|gd|gad\w*|km|mdc|cte|civ|in[jy]\w*(?<!injury)|inie[zt]\w*|dotarem|magnevist|"
    r"clariscan|omniscan|(pro|multi)hance|enh(ance(d|ment))?|varjoaine\w*|tehoste\w*|thuoc"
)
_OTHER_CONTRAST = r"(high|hi|low|phase|tissue|multi|mt|dual|opt|gw|wm|gm) ?contrast|contrast opt\w*"
_NOT_THE_AGENT = r"(?! (op(erative)?|surg\w*|rt|scan|treat\w*|tx|biopsy|resection|sat)\b)"
_WITHOUT = (
    r"no|non|not|un|without|wo|w o|pre|before|ohne|vor|sans|avant|sin|sem|antes( del?| do)?|"
    r"senza|zonder|voor|utan|ud?t?en|fore|ilman|bez|przed|pred|fara|tanpa|khong( tiem)?"
)
_DENIED = (
    rf"({_WITHOUT}) ?(iv )?({_AGENT}|ce?|con|cm|iv|kl?)( de ({_AGENT}))?|ce (no|none)|"
    rf"pre(t1)?{_NOT_THE_AGENT}|nat[iy][fvw]\w*|t1 n|plain|basale?|wo|w o|s c$|"
    r"kontrastsiz|ilacsiz|kontraszt\w* nelkul"
)
_GIVEN = (
    rf"{_AGENT}|\+ (c|k|iv|cm)|[ck] \+|(t1|t1 w|with) c|con$|(ax|sag|cor|tra|fs|c) c$|ce(t1)?|"
    rf"(post?(t1|gad|gd|contrast)?|(?<!\d )cm|pg|apc){_NOT_THE_AGENT}|"
    r"(avec|con|com|met|med) iv|(s|po) k ?l|ilacli|doi quang|can quang"
)
_BOTH = (
    r"(w|with|mit|avec|con|com) ((and|und|et|y|e|\+) )?(wo|w o|without|ohne|sans|sin|sem|senza)|"
    r"(wo|w o|without|ohne|sans|sin|sem|senza) ((and|und|et|y|e|\+) )?(w|with|mit|avec|con|com)|wwo"
)
# In Cyrillic, Greek, Chinese, Japanese, Korean, Arabic, Persian, Hebrew, Devanagari and Thai.
_AGENT_NON_LATIN = (
    r"контраст\w*|\b(ку|кв)\b|усилен\w*|гадо\w+|σκιαγρ\w*|增[强強]|造影|[对對]比[剂劑]|[显顯]影|"
    r"조영(증강|제)?|صبغ[ةه]|تباين|تزریق|کنتراست|ניגוד|גדוליניום|(कं|कॉन्)ट्रास्ट|ฉีด(สี)?"
)
_DENIED_NON_LATIN = (
    rf"(без|бес|\bдо|χωρις|προ|[非未无無不]|비|بدون|قبل|ללא|בלי|बिना|ไม่) ?"
    rf"(в в |введения |חומר |مادة |ال)?({_AGENT_NON_LATIN})( усилен\w*)?|"
    rf"({_AGENT_NON_LATIN})[剤剂]? ?(前|なし|無|전|없|के बिना)|натив\w*|平[扫掃]|単純"
)
_EMPTY_TAG = (
    r"(n|no\b.*|none|n ?a|nil|nein|keine?.*|non|aucun|unknown|0+( 0+)?( \w+)?|нет|无|無|なし)?"
)
# What anonymisers write in the tag, and what is injected but is no agent.
_NO_AGENT = (
    r"anon\w*|removed|redacted|de ?id\w*|deleted|hidden|masked|blinded|dummy|empty|null|x+|off|"
    r"false|unspecified|undefined|(normal )?saline|na ?cl\w*|sodium chloride|kochsalz\w*|water"
)
_AMOUNT = r"\d+|m ?l|cc|iv|flush|solution|only|by \w+|value|data|\*"

AgentOrder = Literal["before", "after"]
"""When a scan was taken, against the first series of its study that had contrast agent."""


class Contrast(Enum):
    """Whether contrast agent is said to have been given."""

    GIVEN = auto()
    NOT_GIVEN = auto()
    OMITTED = auto()  # by a name that says T1
    UNKNOWN = auto()


@dataclass(frozen=True, slots=True)
class ContrastEvidence:
    """What is stated of contrast agent, with the start of a sentence that gives the source."""

    stated: Contrast
    statement: str = ""
    order: AgentOrder | None = None

    @property
    def label_by_order(self) -> str | None:
        """The label that the visit suggests, unless the scan's own header or names speak."""
        if self.order is None or self.stated in (Contrast.GIVEN, Contrast.NOT_GIVEN):
            return None
        return T1 if self.order == "before" else T1_POST

    def objection(self, label: str | None, *, is_sure: bool = True) -> str | None:
        """Return the reason for `review`, if a label contradicts what is stated or the visit."""
        if label == T1:
            seen = "no contrast agent is visible" if is_sure else "it may have no contrast agent"
            is_denied = self.stated is Contrast.GIVEN
        elif label == T1_POST:
            seen = "contrast agent is visible" if is_sure else "it may have contrast agent"
            is_denied = self.stated in (Contrast.NOT_GIVEN, Contrast.OMITTED)
        else:
            return None
        if is_denied:
            return f"{self.statement}, but {seen}."
        if self.label_by_order not in (None, label):
            return f"Taken {self.order} the study's first series with contrast agent, but {seen}."
        return None

    def note(self, label: str | None, *, is_sure: bool = True) -> str | None:
        """Return a note on agent that the header leaves open. It changes no status."""
        if label and label == self.label_by_order and not is_sure:
            return f"Taken {self.order} the study's first series with contrast agent."
        if label == T1_POST and self.stated is Contrast.UNKNOWN and self.statement:
            seen = "Contrast agent is visible" if is_sure else "It may have contrast agent"
            return f"{seen}, though {self.statement}."
        return None


def contrast_evidence(scan: Scan) -> ContrastEvidence:
    """Read what is stated of contrast agent: in a scan's names, or else in its tags."""
    names = names_of(scan)
    named_t1 = next(filter(None, map(labels_in, names)), ()) == (T1,)
    # Pipelines pick BIDS files by name alone, so no sidecar excuses a name without "ce-".
    is_bids = named_t1 and scan.format != "dicom" and PurePath(scan.path).name.startswith("sub-")
    stated = next(filter(None, map(_stated_in, names[:1] if is_bids else names)), None)
    if stated is Contrast.GIVEN:
        return ContrastEvidence(stated, "Named T1w-post" if named_t1 else "Named as with contrast")
    if stated is Contrast.NOT_GIVEN:
        return ContrastEvidence(stated, "Named T1" if named_t1 else "Named as without contrast")
    if stated is Contrast.UNKNOWN:
        return ContrastEvidence(stated)
    if not is_bids and is_tagged(scan.header):
        return ContrastEvidence(Contrast.GIVEN, "The header says T1w-post")
    if named_t1:
        return ContrastEvidence(Contrast.OMITTED, "Named T1")
    unrecorded = "the header does not record it" if scan.header else ""
    return ContrastEvidence(Contrast.UNKNOWN, unrecorded)


@lru_cache(maxsize=1024)
def _stated_in(name: str) -> Contrast | None:
    """Read one name. It is UNKNOWN if it says both, as the name of a whole exam does."""
    if has(_BOTH, name):
        return Contrast.UNKNOWN
    rest = whole(_OTHER_CONTRAST).sub("", name)
    denied = given = False
    scripts = [
        (_DENIED, _GIVEN),
        *([] if name.isascii() else [(_DENIED_NON_LATIN, _AGENT_NON_LATIN)]),
    ]
    for denial, mention in scripts:
        rest, denials = whole(denial).subn("", rest)
        denied, given = denied or denials > 0, given or has(mention, rest)
    if given:
        return Contrast.UNKNOWN if denied else Contrast.GIVEN
    return Contrast.NOT_GIVEN if denied else None


def is_tagged(header: Mapping[str, Any]) -> bool:
    """Say whether a contrast tag holds more than a placeholder or a way of typing "none"."""
    tags = (header.get(f"ContrastBolus{each}") for each in ("Agent", "Ingredient"))
    return any(
        not whole(_EMPTY_TAG).fullmatch(words)
        and not has(_WITHOUT, words.partition(" ")[0])
        and _stated_in(words) is not Contrast.NOT_GIVEN
        and not (has(rf"{_NO_AGENT}|\*", words) and not _without_placeholders(words))
        for words in (split_words(str(tag)) for tag in tags if tag)
    )


def _without_placeholders(words: str) -> str:
    return whole(f"{_NO_AGENT}|{_AMOUNT}").sub("", words).strip()
