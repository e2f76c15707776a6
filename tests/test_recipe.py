import pytest

from scansift import ScansiftError
from scansift.recipe import RECIPES, Recipe


def test_settings_can_be_changed():
    changed = Recipe.load().changed(["training.steps = 7", "training.noise=", "network.int8=false"])

    assert (changed.training.steps, changed.training.noise, changed.network.int8) == (7, (), False)


@pytest.mark.parametrize(
    ("setting", "message"),
    [("steps=7", "no setting"), ("training.step=7", "no setting"), ("training.steps=-1", "steps")],
)
def test_a_wrong_setting_is_named(setting, message):
    with pytest.raises(ScansiftError, match=message):
        Recipe.load().changed([setting])


def test_a_recipe_file_is_read_and_checked(tmp_path):
    text = (RECIPES / "default.toml").read_text()
    (tmp_path / "mine.toml").write_text(text, encoding="utf-8-sig")
    (tmp_path / "typo.toml").write_text(text.replace("spread", "spraed"))

    assert Recipe.load(tmp_path / "mine.toml").slices == Recipe.load().slices
    with pytest.raises(ScansiftError, match=r"spraed.*slices"):
        Recipe.load(tmp_path / "typo.toml")


def test_the_classifier_of_the_first_release_is_refused_with_its_replacement():
    with pytest.raises(ScansiftError, match='Use "head"'):
        Recipe.load().changed(["classes.kind=gaussians"])


def test_changing_nothing_keeps_the_text_that_networks_are_filed_under():
    assert repr(Recipe.load().changed([])) == repr(Recipe.load())
