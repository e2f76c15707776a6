import pytest

from scansift.export.bids import export_with
from tests.export.exports import write_results


@pytest.fixture
def export(runner, tmp_path):
    """Export `tmp_path/in` to `tmp_path/out`, and return the outcomes by path within `in`.

    `label_of` is one label for all, or a function of the scan. None reuses the last results.
    """

    def run(label_of="T1w", **options):
        if label_of:
            labeller = label_of if callable(label_of) else lambda _: label_of
            write_results(tmp_path / "in", tmp_path / "results", labeller)
        outcomes = export_with(runner, tmp_path / "results", tmp_path / "out", **options)
        return {each.path.removeprefix(f"{tmp_path}/in/"): each for each in outcomes}

    return run
