"""Give made-up rows the findings that a catalogue would."""

from dataclasses import replace

from scansift.catalogue import Catalogue
from scansift.judge.variants import HEADER_FIELDS


def with_findings(row):
    with Catalogue() as catalogue:
        [stored] = catalogue.numbered(catalogue.add([row]))
    derived = ("findings", "seen", "variants", *HEADER_FIELDS)
    return replace(row, **{name: getattr(stored, name) for name in derived})
