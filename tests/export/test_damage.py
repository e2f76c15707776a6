"""Real vendor series, as transfers and anonymisers leave them, are filed right or not at all."""

import re

import pytest

from benchmarks.damage import TRACELESS, Trial

HARMLESS = re.compile(r"reorder|double$|renew|blank:|scatter")


@pytest.fixture(scope="module")
def trial(shared, runner):
    return Trial(shared / "dicom", runner)


@pytest.fixture(scope="module")
def draws(trial):
    return [trial.draw(seed, further=seed >= 12) for seed in range(16)]


def test_what_is_filed_equals_the_clean_export(draws):
    assert [each for each in draws if each.verdict not in ("same", "stopped", *TRACELESS)] == []


def test_damage_that_loses_nothing_stops_nothing(draws):
    harmless = [each for each in draws if all(map(HARMLESS.match, each.damage))]

    assert len(harmless) >= 4
    assert [each for each in harmless if each.verdict != "same"] == []
