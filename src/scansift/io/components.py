"""Tell which of an acquisition's images a header describes: magnitude, phase, water, fat and so on.

dcm2niix cuts the values of ImageType at underscores, so they are read as one run of words.
"""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

MAGNITUDE = "magnitude"

# Of patterns that begin at one word, the first that matches counts.
_PATTERNS = {
    "": "(max|min|ave|avg) ip|phase contrast",
    "in phase": "in ?phase|ip",
    "opposed phase": "(opp|opposed|out|out of) ?phase|op",
    "water": "w|water",
    "fat": "f|fat",
    "swi": "sw m",
    "swi phase": "sw p",
    MAGNITUDE: "m|magnitude",
    "phase": "p|phase",
    "real": "r|real",
    "imaginary": "i|imaginary",
    "corrected real": "cr",
    "field": "b0( ?map)?|field ?map(hz)?",
    "transmit": "b1",
    "adc": "adc",
    "eadc": "eadc",
    "fa": "fa",
    "t one": "t1 map",
    "t two": "t2 map",
    "t two star": "t2 star map",
    "r two": "r2 map",
    "r two star": "r2 star map",
}
_ANY = re.compile("|".join(rf"\b(?P<_{at}>{each})\b" for at, each in enumerate(_PATTERNS.values())))
_NAMES = {f"_{at}": name for at, name in enumerate(_PATTERNS)}
_FILTERED = {"swi": MAGNITUDE, "swi phase": "phase"}  # what Philips computes for SWI
_FIELDS = ("ImageType", "ImageTypeText", "ComplexImageComponent")


def components_in(header: Mapping[str, Any]) -> frozenset[str]:
    """Name the components that a header or a sidecar states."""
    values = (header.get(name) for name in _FIELDS)
    return components(
        each for value in values for each in (value if isinstance(value, list | tuple) else [value])
    )


def components(values: Iterable[object]) -> frozenset[str]:
    """Name the components among values of ImageType. Dixon's `IN_PHASE` is no phase image."""
    return _components(" ".join(each for each in values if isinstance(each, str)))


@lru_cache(maxsize=256)
def _components(text: str) -> frozenset[str]:
    words = " ".join(re.findall("[a-z0-9]+", text.lower()))
    found = {_NAMES[each.lastgroup or ""] for each in _ANY.finditer(words)} - {""}
    if found & {"in phase", "opposed phase", "swi"} and "p" not in words.split():
        found.discard("phase")  # dcm2niix may add it to these, which are no phase images.
    return frozenset(found | {_FILTERED[each] for each in found if each in _FILTERED})
