"""Give made-up rows the findings that a catalogue would."""

from dataclasses import replace

from scansift.catalogue import Catalogue


def with_findings(row):
    with Catalogue() as catalogue:
        [stored] = catalogue.numbered(catalogue.add([row]))
    return replace(row, findings=stored.findings, seen=stored.seen)
