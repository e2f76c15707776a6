"""Take in a person's decisions."""

from scansift.catalogue import Catalogue
from scansift.catalogue.label_tables import take_table
from scansift.io.find.discover import StrPath
from scansift.outputs.views import publish
from scansift.tables.cells import Table


def take_labels(results: StrPath, labels: Table) -> int:
    """Record the decisions in a table, and rewrite the results' tables and report.

    Args:
        results: A results folder.
        labels: A table with the column `path`, and `label`, `good` or both. An empty cell leaves
            any earlier decision as it is.

    Returns:
        How many rows were decided.

    Raises:
        ScansiftError: A row names no scan of these results. Then none is taken.

    Example:
        >>> take_labels("results/", "corrections.csv")
    """
    with Catalogue.open(results) as catalogue:
        decided = take_table(catalogue, labels)
        publish(catalogue)
    return decided
