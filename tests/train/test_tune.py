from pathlib import Path

import pytest

from scansift import ScansiftError
from scansift.api.labelled import LabelledScan
from scansift.papers.experiments import training_grid
from scansift.recipe import Recipe
from scansift.records import Scan
from scansift.tables.labels import Labelled
from scansift.train.examples import TrainingExample
from scansift.train.tune import Split
from tests.train.test_training import TINY, write_classes


def split_of(people, labels=("T1w", "T2w")):
    """Each example carries its person's name in the place of its study."""
    pairs = [(str(person), label) for person in range(people) for label in labels]
    scans = [
        LabelledScan(Scan("", (), ""), Labelled(Path(), label, None, 0, {"subject": person}))
        for person, label in pairs
    ]
    return Split.by_subject(
        scans, [TrainingExample(None, None, label, person, "") for person, label in pairs]
    )


def test_people_are_split_whole_70_10_20():
    people = [{example.study for example in part} for part in split_of(50)]

    assert [len(each) for each in people] == [35, 5, 10]
    assert len(set.union(*people)) == 50


def test_too_few_people_are_refused():
    with pytest.raises(ScansiftError, match="10 people or more, not 9"):
        split_of(9)


def test_the_grid_is_the_papers_and_begins_with_its_choice():
    recipe = Recipe.load("puch2019")

    grid = training_grid(recipe)

    assert grid[0] == recipe
    assert len(set(grid)) == 2 * 3 * 2
    assert len(training_grid(recipe.changed(["training.steps=1000"]))) == 2 * 3


def test_tune_ranks_the_settings_and_names_the_best(cli, tmp_path):
    classes = write_classes(tmp_path / "classes", range(10))
    settings = [f"--set={each}" for each in (*TINY, "training.steps=2", "slices.count=3")]

    done = cli("tune", classes, *settings, "--jobs=1", cwd=tmp_path)

    assert done.returncode == 0, done.stderr
    _, *trials, _, test, advice = (line.split() for line in done.stdout.splitlines())
    scores = [float(each[4]) for each in trials]
    assert scores == sorted(scores, reverse=True)
    assert sorted(int(each[3]) for each in trials) == [3, 6, *[9] * 6, 16]
    assert "/4)" in " ".join(test)
    best = Recipe.load("puch2019").changed([word for word in advice if "=" in word])
    assert [best.training.optimizer, str(best.training.learning_rate)] == trials[0][:2]
    assert [each.name for each in tmp_path.iterdir()] == ["classes"]
