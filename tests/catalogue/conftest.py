import pytest

from scansift import Model
from scansift.catalogue import ScanOptions, record
from scansift.catalogue.decision_tables import take_table
from scansift.outputs.table import write_tables
from scansift.results_folder import open_results
from tests.sheets import edit_row


class Study:
    """A results folder `r` in the working folder, and what a data manager does to it."""

    def __init__(self, runner, model):
        self.runner, self.model = runner, model

    def scan(self, *paths, **options):
        with open_results("r", "create") as catalogue:
            record(self.runner, catalogue, paths, self.model, ScanOptions(**options))
            write_tables(catalogue)
        return self.rows()

    def rows(self):
        with open_results("r") as catalogue:
            return {row.path: row for row in catalogue.rows(scans=True)}

    def decide(self, path, **decision):
        number, names = self.rows()[path].number, {"label": "labels", "good": "good"}
        with open_results("r") as catalogue:
            catalogue.decide(**{names[name]: {number: value} for name, value in decision.items()})
        return self.rows()

    def take(self, table):
        with open_results("r") as catalogue:
            take_table(catalogue, table)
        return self.rows()

    def edit(self, path, table="r/results.csv", **cells):
        edit_row(table, path, **cells)


@pytest.fixture(scope="session")
def shipped():
    return Model.load()


@pytest.fixture
def study(runner, shipped, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Study(runner, shipped)
