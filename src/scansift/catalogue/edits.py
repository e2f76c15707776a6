"""Edits to `results.csv`, which are decisions."""

from pathlib import Path

from scansift.catalogue.store import Catalogue

TABLE = "results.csv"


def note_written(catalogue: Catalogue, table: Path) -> None:
    """Remember the table as it was written."""


def take_edits(catalogue: Catalogue) -> None:
    """Record what a person has changed in the table since it was written."""
