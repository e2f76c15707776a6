import numpy as np
import pytest
import torch
import torchvision
from msgspec.structs import replace

from benchmarks.screening import faults
from scansift.errors import ScansiftError
from scansift.papers.siamese import STAND_IN, SiameseBranch, contrastive_loss
from scansift.screening.baselines import fit_baseline, read_slices
from scansift.screening.recipe import ScreenRecipe
from tests.screening.phantoms import head, spoiled

# AlexNet from random weights, so that nothing is downloaded.
SMALL = {"pretrained": False, "size_px": 64, "slices": 2}


def stacks(recipe, count=5):
    return [read_slices(head(person).volume, recipe) for person in range(count)]


def test_belton2021_has_the_papers_settings():
    recipe = ScreenRecipe.load("belton2021")

    assert (recipe.backbone, recipe.pretrained, recipe.slices) == ("alexnet", True, None)
    assert (recipe.epochs, recipe.learning_rate, recipe.weight_decay) == (6, 1e-5, 0.1)


def test_vector_and_loss_agree_with_plain_loops():
    stack = np.random.default_rng(0).integers(0, 256, (40, 5, 5), np.uint8)
    brightest = max(np.mean((pixels - 100.0) / 50) for pixels in stack)
    expected = 1 / (1 + np.exp(-brightest))

    vector = SiameseBranch(torch.nn.Identity(), 100, 50)(stack)

    assert vector.tolist() == pytest.approx([expected] * 3)
    assert contrastive_loss(vector, torch.zeros(3)).item() == pytest.approx(3 * expected**2 / 2)


def test_training_draws_the_references_together_and_keeps_noise_apart():
    recipes = [replace(ScreenRecipe.load(n), **SMALL) for n in ("untrained", "belton2021")]
    references = stacks(recipes[0])

    untrained, trained = (fit_baseline(references, recipe) for recipe in recipes)

    assert trained.threshold < untrained.threshold
    assert all(trained.score(each) <= trained.threshold for each in references)
    noise = read_slices(spoiled(faults.no_anatomy).volume, recipes[1])
    assert trained.score(noise) > trained.threshold


def test_forest_ranks_noise_above_a_good_scan():
    recipe = replace(ScreenRecipe.load("isolation-forest"), **SMALL)
    forest = fit_baseline(stacks(recipe, 20), recipe)

    good, noise = (read_slices(s.volume, recipe) for s in (head(99), spoiled(faults.no_anatomy)))

    assert forest.score(noise) > forest.score(good)


def test_backbone_that_cannot_be_had_is_explained():
    recipe = ScreenRecipe(method="siamese", backbone="no-such-network", **SMALL)

    with pytest.raises(ScansiftError, match="no-such-network"):
        fit_baseline(stacks(recipe), recipe)


@pytest.mark.parametrize("text", ["false_alarm_rate = 0", "colour = 1", "not toml"])
def test_bad_recipe_is_refused(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text)

    with pytest.raises(ScansiftError, match=r"mine\.toml"):
        ScreenRecipe.load(tmp_path / "mine.toml")


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("epochs = 12", 'method = "siamese"'),
        ('method = "siamese"\nfalse_alarm_rate = 0.05', "sets false_alarm_rate"),
        ('method = "isolation-forest"\nbackbone = "alexnet"', "sets backbone"),
    ],
)
def test_setting_that_the_method_ignores_is_refused(tmp_path, text, advice):
    (tmp_path / "mine.toml").write_text(text)

    with pytest.raises(ScansiftError, match=advice):
        ScreenRecipe.load(tmp_path / "mine.toml")


def test_resnet_stands_in_when_alexnets_weights_cannot_be_had(tmp_path, monkeypatch):
    name = torchvision.models.AlexNet_Weights.IMAGENET1K_V1.url.rpartition("/")[2]
    (tmp_path / "hub/checkpoints").mkdir(parents=True)
    (tmp_path / "hub/checkpoints" / name).write_bytes(b"PK\x03\x04 cut short")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    recipe = replace(ScreenRecipe.load("untrained"), size_px=64, slices=1)
    try:
        expected = fit_baseline(stacks(recipe), replace(recipe, backbone=STAND_IN))
    except ScansiftError:
        pytest.skip("needs ResNet-18's weights")

    with pytest.warns(UserWarning, match=STAND_IN):
        assert fit_baseline(stacks(recipe), recipe).threshold == expected.threshold
