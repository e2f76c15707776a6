import pytest

from scansift.results_folder import open_results
from tests.export.exports import bids_with, write_results


@pytest.fixture
def export(runner, tmp_path):
    """Export `tmp_path/in` to `tmp_path/out`, and return the outcomes by path within `in`.

    `label_of` is one label for all, or a function of the scan. None reuses the last results.
    """

    def run(label_of="T1w", runner=runner, **options):
        if label_of:
            labeller = label_of if callable(label_of) else lambda _: label_of
            write_results(runner, tmp_path / "in", tmp_path / "results", labeller)
        outcomes = bids_with(runner, tmp_path / "results", tmp_path / "out", **options)
        outcomes = sorted((each for each in outcomes if each.path), key=lambda each: each.path)
        return {each.path.removeprefix(f"{tmp_path}/in/"): each for each in outcomes}

    return run


@pytest.fixture
def decide(tmp_path):
    """Give `label` or `good` for the row whose path ends in a certain way."""

    def run(ending, **decision):
        with open_results(tmp_path / "results") as catalogue:
            (number,) = (row.number for row in catalogue.rows() if row.path.endswith(ending))
            fields = {"label": "labels", "good": "good"}
            catalogue.decide(**{fields[name]: {number: value} for name, value in decision.items()})

    return run
