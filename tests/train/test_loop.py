import numpy as np
import pytest
import torch

from scansift.papers.triplet import class_gap
from scansift.prep.sampling import Sample
from scansift.recipe import Recipe
from scansift.train.batch import Batch
from scansift.train.examples import TrainingExample
from scansift.train.loop import TrainingError, fit
from scansift.train.networks import Outputs
from scansift.train.sampler import BatchSampler

QUICK = ["training.steps=300", "training.optimizer=adam", "training.learning_rate=0.02"]


class Linear(torch.nn.Linear):
    """A network that embeds the context, so that hundreds of steps take a second."""

    def forward(self, images, context):
        return Outputs(*[super().forward(context)] * 3)


def overlapping_classes(step):
    """Three clouds whose farthest positives lie beyond their nearest negatives."""
    generator = torch.Generator().manual_seed(step)
    targets = torch.arange(30) % 3
    points = 2 * torch.eye(3)[targets] + torch.randn(30, 3, generator=generator)
    return Batch.of_prepared(torch.zeros(30, 2, 1, 1), points, targets)


def fitted(tmp_path, *settings):
    torch.manual_seed(0)
    recipe, network = Recipe.load("puch2019").changed([*QUICK, *settings]), Linear(3, 8)
    fit(network, overlapping_classes, recipe.training, recipe.loss, tmp_path / "state", print)
    return network


def test_hard_mining_alone_collapses_and_says_so(tmp_path):
    with pytest.raises(TrainingError, match=r"collapsed.*loss\.warm_up=true"):
        fitted(tmp_path, "loss.warm_up=false")


def test_the_papers_recipe_keeps_the_same_classes_apart(tmp_path):
    network, batch = fitted(tmp_path), overlapping_classes(1000)

    assert class_gap(network(batch.images, batch.context)[0], batch.targets) > 2


def share_of_pd(recipe):
    def example(label):
        images, context = np.zeros((5, 2, 4, 4), np.uint8), np.zeros((5, 3), np.float32)
        sample = Sample(images, context, images, context[0], None)
        return TrainingExample(None, sample, label, "", "")

    examples = [example("PD")] + [example("T1w")] * 9
    sampler = BatchSampler(recipe, ["T1w", "PD"], examples, None, torch.device("cpu"))
    return torch.cat([sampler(step).targets for step in range(100)]).float().mean().item()


def test_the_cnn_meets_a_rare_class_as_seldom_as_the_data_or_the_recipe_has_it():
    cnn = Recipe.load("cnn-baseline")
    rarer = cnn.changed(["training.rare=PD", "training.rare_share=0.01"])

    assert share_of_pd(cnn) == pytest.approx(0.1, abs=0.015)
    assert share_of_pd(rarer) == pytest.approx(0.01, abs=0.005)
    assert share_of_pd(Recipe.load("puch2019")) == pytest.approx(0.5, abs=0.03)
