from itertools import permutations

import pytest
import torch

from scansift.papers.triplet import hardest_triplets, l1_distances, triplet_loss
from scansift.recipe import Recipe
from scansift.train.batch import Batch
from scansift.train.loop import learning_rate
from scansift.train.losses import total_loss
from scansift.train.networks import Network, Outputs

PAPER = Recipe.load("puch2019")
HARDEST = PAPER.changed(["loss.warm_up=false"]).loss


def drawn(seed):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(12, 5, generator=generator), torch.randint(5, (12,), generator=generator)


def distance(one, other):
    return sum(abs(a - b) for a, b in zip(one.tolist(), other.tolist(), strict=True))


def mined_by_loop(points, classes):
    for anchor, point in enumerate(points):
        gaps = {i: distance(point, other) for i, other in enumerate(points) if i != anchor}
        positives = [i for i in gaps if classes[i] == classes[anchor]]
        negatives = [i for i in gaps if classes[i] != classes[anchor]]
        if positives and negatives:
            yield anchor, max(positives, key=gaps.get), min(negatives, key=gaps.get)


def violations_by_loop(points, classes):
    for a, p, n in permutations(range(len(points)), 3):
        too_near = distance(points[a], points[n]) < distance(points[a], points[p]) + 2
        if classes[a] == classes[p] != classes[n] and too_near:
            yield a, p, n


def loss_by_loop(points, classes, mined=mined_by_loop):
    losses = []
    for triplet in mined(points, classes):
        anchor, positive, negative = (points[i] for i in triplet)
        hinge = max(distance(anchor, positive) - distance(anchor, negative) + 2, 0)
        norms = sum(sum(x * x for x in points[i].tolist()) ** 0.5 for i in triplet)
        losses.append(hinge + 0.05 * norms)
    return sum(losses) / len(losses)


@pytest.mark.parametrize("seed", range(5))
def test_mining_and_loss_match_a_plain_loop(seed):
    points, classes = drawn(seed)

    mined = torch.stack(hardest_triplets(l1_distances(points), classes), dim=1)

    assert list(map(tuple, mined.tolist())) == list(mined_by_loop(points, classes))
    assert triplet_loss(points, classes, HARDEST).item() == pytest.approx(
        loss_by_loop(points, classes)
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_warm_up_mines_all_triplets_only_while_the_classes_are_mixed(seed):
    mixed, classes = drawn(seed)
    apart = 0.1 * mixed + torch.eye(5)[classes]

    assert triplet_loss(mixed, classes, PAPER.loss).item() == pytest.approx(
        loss_by_loop(mixed, classes, violations_by_loop)
    )
    assert triplet_loss(apart, classes, PAPER.loss).item() == pytest.approx(
        loss_by_loop(apart, classes)
    )


def test_a_batch_of_one_class_has_no_loss():
    assert triplet_loss(drawn(0)[0], torch.zeros(12), PAPER.loss) == 0


def test_the_papers_loss_adds_both_penalties_on_the_weights():
    network = Network(PAPER.network, 5, wide=False)
    points, classes = drawn(0)
    batch = Batch.of_prepared(torch.zeros(12, 2, 1, 1), torch.zeros(12, 3), classes)
    kernels = [each.detach().double() for each in network.parameters() if each.ndim > 1]
    penalty = sum(1e-6 * each.abs().sum() + 1e-5 * each.square().sum() for each in kernels)

    loss = total_loss(network, Outputs(points, points, points), batch, HARDEST)

    assert loss.item() == pytest.approx(loss_by_loop(points, classes) + penalty.item(), rel=1e-3)


def test_the_papers_rate_decays_every_thousand_steps():
    rates = [learning_rate(PAPER.training, step) for step in (0, 999, 1000, 2000)]

    assert rates == pytest.approx([1e-3, 1e-3, 9e-4, 8.1e-4])
