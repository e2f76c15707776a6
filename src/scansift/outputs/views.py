"""The files in a results folder that show its catalogue."""

from scansift.catalogue import Catalogue
from scansift.outputs.table import write_tables


def publish(catalogue: Catalogue) -> None:
    """Rewrite `results.csv`, `results.jsonl` and `report.html`."""
    from scansift.outputs.report import write_report

    assert catalogue.folder is not None
    write_tables(catalogue)
    write_report(list(catalogue.rows(scans=True, pictures=True)), catalogue.folder)
