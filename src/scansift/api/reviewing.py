"""Take in a person's decisions."""

from collections.abc import Iterable

from scansift.api.arguments import as_paths
from scansift.catalogue import presence
from scansift.catalogue.decision_tables import Taken, take_table
from scansift.io.find.discover import StrPath
from scansift.outputs.views import publish
from scansift.results_folder import open_results
from scansift.tables.cells import Table


def take_labels(results: StrPath, labels: Table) -> int:
    """Record the decisions in a table, and rewrite the results' tables and report.

    A decision that would undo a later one, or that was made on a scan which has since been
    replaced, is not applied. It is logged as a warning, and listed in the folder `conflicts`.

    Args:
        results: A results folder.
        labels: A table with the column `path`, and `label`, `good` or both. An empty cell leaves
            any earlier decision as it is, and `undecided` takes it back.

    Returns:
        How many rows now stand as the table has them decided.

    Raises:
        ScansiftError: A row names no scan of these results. Then none is taken.

    Example:
        >>> take_labels("results/", "corrections.csv")
    """
    return take_decisions(results, labels).rows


def take_decisions(results: StrPath, labels: Table) -> Taken:
    """Do what `take_labels` does, and return the conflicts too."""
    with open_results(results, "write") as catalogue:
        taken = take_table(catalogue, labels)
        publish(catalogue)
    return taken


def mark_gone(results: StrPath, paths: StrPath | Iterable[StrPath]) -> int:
    """Stop counting the scans under some paths that cannot be found, and return their number.

    Their decisions are kept, in case they are scanned again.

    Raises:
        ScansiftError: The results lack no scan under one of the paths. Then all still count.
    """
    with open_results(results, "write") as catalogue:
        with catalogue.db.transaction():
            count = presence.mark_gone(catalogue.db, as_paths(paths))
            catalogue.reconcile()
        publish(catalogue)
    return count
