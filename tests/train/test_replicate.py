import pytest

from scansift import ScansiftError
from scansift.papers.experiments import FEW_SLICES, Run
from scansift.train.replicate import open_experiment, replicate
from scansift.train.training import Setup
from tests.train.test_training import TINY, write_classes

SETTINGS = (*TINY, "training.steps=2", "slices.count=3", "slices.training_count=9")


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = write_classes(tmp_path_factory.mktemp("own"), range(10))
    rows = [f"{file},{file.parent.name},{file.stem}" for file in sorted(folder.glob("*/*.nii"))]
    (folder / "labels.csv").write_text("\n".join(["path,label,subject", *rows]))
    return folder / "labels.csv"


def test_both_tables_are_printed_for_a_users_own_classes(cli, table, tmp_path):
    settings = [f"--set={each}" for each in SETTINGS]

    done = cli("replicate", table, "--rare", "Shells", *settings, "--jobs=1", cwd=tmp_path)

    assert done.returncode == 0, done.stderr
    few_shot, noise = (each.splitlines() for each in done.stdout.split("\n\n"))
    assert few_shot[0].endswith("learning of shells")
    assert [sum("/4)" in line for line in each) for each in (few_shot, noise)] == [5, 18]
    assert not any(tmp_path.iterdir())


def test_only_the_rare_classes_are_limited_and_only_the_cnn_is_starved_of_them(table, tmp_path):
    with open_experiment(table, Setup(work=tmp_path, jobs=1), ["stripes"], SETTINGS) as experiment:
        kept = [
            (each.label, len(each.sample.training)) for each in experiment.training(limited=True)
        ]
        cnn, triplet = (
            Run(each, True).recipe(experiment.rare, SETTINGS).training
            for each in ("CNN", "Triplet")
        )

    slices = {name: sum(count for label, count in kept if label == name) for name, _ in kept}
    assert 0 < slices["stripes"] <= FEW_SLICES < slices["shells"]
    assert (cnn.rare, triplet.rare) == (("stripes",), ())
    assert cnn.rare_share == pytest.approx(750 / (750 + 0.7 * 296_606), abs=1e-4)


@pytest.mark.parametrize(
    ("rare", "message"), [(["PD"], "No scan is labelled PD"), (["shells", "stripes"], "No base")]
)
def test_rare_classes_that_cannot_fill_the_tables_are_refused(table, tmp_path, rare, message):
    with pytest.raises(ScansiftError, match=message):
        replicate(table, Setup(work=tmp_path, jobs=1), rare=rare, settings=SETTINGS)
