"""The files in a results folder that show its catalogue."""

from scansift.catalogue import Catalogue
from scansift.catalogue.decision_tables import TABLE
from scansift.outputs.report import NAME, write_catalogue_report
from scansift.outputs.table import LINES, render_rows, write_tables

VIEWS = (TABLE, LINES, NAME)


def publish(catalogue: Catalogue) -> None:
    """Rewrite `results.csv`, `results.jsonl` and `report.html`."""
    write_tables(catalogue)
    write_catalogue_report(catalogue)


def publish_report(catalogue: Catalogue) -> None:
    """Rewrite `report.html` alone."""
    render_rows(catalogue)
    write_catalogue_report(catalogue)
