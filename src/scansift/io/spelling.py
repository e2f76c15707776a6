"""Spell text in one alphabet, so that a name is known in whatever script and case it is typed."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

_CYRILLIC = "а=a б=b в=v г=g д=d е=e є=e ж=zh з=z и=i і=i ј=j к=k л=l м=m н=n о=o п=p р=r с=s т=t"  # noqa: RUF001
_CYRILLIC += " у=u ф=f х=kh ц=ts ч=ch ш=sh щ=shch ъ= ы=y ь= э=e ю=yu я=ya"  # noqa: RUF001
_GREEK = "α=a β=v γ=g δ=d ε=e ζ=z η=i θ=th ι=i κ=k λ=l μ=m ν=n ξ=x ο=o π=p ρ=r σ=s τ=t υ=u φ=f"  # noqa: RUF001
_GREEK += " χ=ch ψ=ps ω=o"
_LATIN = dict(pair.split("=") for pair in f"{_CYRILLIC} {_GREEK} ð=d þ=th œ=oe ー=".split())
# Unicode's names spell out the rest: LATIN SMALL LETTER L WITH STROKE, KATAKANA LETTER YA.
_NAMED = re.compile(r"(?:LATIN|HIRAGANA|KATAKANA) .*?LETTER (?:SMALL |DOTLESS )?(\w\w?)(?: |$)")
_UNSPACED = re.compile("[\u0e00-\u0eff\u2e80-\U0003ffff]")  # Thai, and the scripts of East Asia.
_SOUNDS = str.maketrans("yjwcz", "iivks", "h")
_UNHEARD = re.compile(r"(?<=[aou])e|(.)(?=\1)")


class Spelled(NamedTuple):
    """A text's letters and digits, in lower case and in Latin letters where there are such.

    Attributes:
        sources: Where each of them begins and ends in the text.
        edges: Where words meet: at punctuation, at digits, and at camel case's humps.
    """

    letters: str
    sources: tuple[tuple[int, int], ...]
    edges: tuple[int, ...]


@lru_cache(maxsize=4096)
def spell(text: str) -> Spelled:
    """Spell a text that is in the normal form NFKC."""
    letters, edges, before = "", [], ""
    sources: list[tuple[int, int]] = []
    for at, character in enumerate(text):
        if sources and before and unicodedata.category(character).startswith("M"):
            sources[-1] = sources[-1][0], at + 1
        elif not character.isalnum():
            before = ""
        elif latin := _in_latin(character):
            if _is_edge(before, character):
                edges.append(len(letters))
            letters, before = letters + latin, character
            sources += [(at, at + 1)] * len(latin)
    return Spelled(letters, tuple(sources), (*edges, len(letters)))


def sound_of(word: str) -> str:
    """Make Müller and Mueller alike, and Sergey and Sergej, once they are spelled."""
    return _UNHEARD.sub("", word.translate(_SOUNDS))


def _is_edge(before: str, character: str) -> bool:
    return (
        not before
        or before.isdigit() != character.isdigit()
        or (before.islower() and character.isupper())
        or bool(_UNSPACED.search(before + character))
    )


@lru_cache(maxsize=4096)
def _in_latin(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    lower = character.casefold()
    if named := lower != "ss" and _NAMED.match(unicodedata.name(character, "")):
        return named[1].lower()
    if _UNSPACED.match(lower):  # A syllable of Hangul would fall apart.
        return _LATIN.get(lower, lower)
    parts = unicodedata.normalize("NFD", lower)
    return "".join(_LATIN.get(each, each) for each in parts if each.isalnum())
