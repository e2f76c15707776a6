"""Real vendor series, as transfers and anonymisers leave them, are filed right or not at all."""

import pytest

from benchmarks.damage import TRACELESS, Trial


@pytest.fixture(scope="module")
def trial(shared, runner):
    return Trial(shared / "dicom", runner)


@pytest.mark.parametrize("seed", range(16))
def test_what_is_filed_equals_the_clean_export(trial, seed):
    draw = trial.draw(seed, further=seed >= 12)

    assert draw.verdict in ("same", "stopped", *TRACELESS), draw
