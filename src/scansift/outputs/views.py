"""The files in a results folder that show its catalogue."""

from scansift.catalogue import Catalogue
from scansift.outputs.table import write_tables


def publish(catalogue: Catalogue) -> None:
    """Rewrite `results.csv`, `results.jsonl` and `report.html`."""
    from scansift.outputs.report import write_catalogue_report

    write_tables(catalogue)
    write_catalogue_report(catalogue)
